//! Fills egui's triangles into a bitmap. egui has already smoothed their edges, with thin triangles
//! that fade out, so a pixel is simply in a triangle or not.

use std::ops::Range;
use std::sync::Arc;

use egui::epaint::{Primitive, Vertex};
use egui::{ClippedPrimitive, ImageData, Pos2, Rect, TexturesDelta};

use crate::present::{Bitmap, Layer, Pixel, over};

/// Holds the coverage of egui's glyphs, which is the only texture in use.
#[derive(Default)]
pub struct Rasterizer {
    atlas: Vec<u8>,
    atlas_size: [usize; 2],
}

impl Rasterizer {
    pub fn update_atlas(&mut self, changes: TexturesDelta) {
        for (_, change) in changes.set {
            let ImageData::Color(image) = change.image;
            if change.pos.is_none() {
                (self.atlas, self.atlas_size) = (vec![0; image.pixels.len()], image.size);
            }
            let [left, top] = change.pos.unwrap_or_default();
            let rows = self.atlas.chunks_mut(self.atlas_size[0]).skip(top);
            for (row, new) in rows.zip(image.pixels.chunks(image.width().max(1))) {
                row[left..].iter_mut().zip(new).for_each(|(texel, new)| *texel = new.a());
            }
        }
    }

    /// The smallest layer that holds whatever of `primitives` lies in a window of `size` pixels.
    pub fn draw(
        &self,
        primitives: &[ClippedPrimitive],
        scale: f32,
        size: [u32; 2],
    ) -> Option<Layer> {
        let window = Rect::from_min_max(Pos2::ZERO, size.map(|side| side as f32).into());
        let meshes = primitives.iter().filter_map(|clipped| match &clipped.primitive {
            Primitive::Mesh(mesh) => Some((mesh, (clipped.clip_rect * scale).intersect(window))),
            Primitive::Callback(_) => None,
        });
        let covered = meshes.clone().map(|(mesh, clip)| clip.intersect(mesh.calc_bounds() * scale));
        let bounds = covered.filter(Rect::is_positive).reduce(Rect::union)?;
        let bounds = Rect::from_min_max(bounds.min.floor(), bounds.max.ceil());
        let size = [bounds.width() as u32, bounds.height() as u32];
        let mut bitmap = Bitmap { size, pixels: vec![[0; 4]; (size[0] * size[1]) as usize] };
        let offset = bounds.min.to_vec2();
        for (mesh, clip) in meshes {
            let clip = clip.intersect(bounds).translate(-offset);
            for triangle in mesh.triangles() {
                let corners = triangle.map(|index| {
                    let vertex = mesh.vertices[index as usize];
                    Vertex { pos: vertex.pos * scale - offset, ..vertex }
                });
                self.fill(&mut bitmap, clip, corners);
            }
        }
        Some(Layer { bitmap: Arc::new(bitmap), corner: [offset.x as i32, offset.y as i32] })
    }

    fn fill(&self, bitmap: &mut Bitmap, clip: Rect, mut corners: [Vertex; 3]) {
        // With the corners in order, two triangles find the same places along an edge that they share.
        corners.sort_by(|a, b| a.pos.y.total_cmp(&b.pos.y));
        let [top, middle, bottom] = corners.map(|corner| corner.pos);
        let (to_middle, to_bottom) = (middle - top, bottom - top);
        let area = to_middle.x * to_bottom.y - to_bottom.x * to_middle.y;
        if area == 0.0 {
            return;
        }
        let [at_top, at_middle, at_bottom] = corners.map(|corner| self.attributes(corner));
        let is_flat = at_top == at_middle && at_top == at_bottom;
        let flat_colour = is_flat.then(|| self.shade(at_top));
        let colour_at = |x: f32, y: f32| {
            let (right, down) = (x - top.x, y - top.y);
            let middle_weight = (right * to_bottom.y - down * to_bottom.x) / area;
            let bottom_weight = (down * to_middle.x - right * to_middle.y) / area;
            self.shade(std::array::from_fn(|i| {
                at_top[i]
                    + middle_weight * (at_middle[i] - at_top[i])
                    + bottom_weight * (at_bottom[i] - at_top[i])
            }))
        };
        for row in centres_between(top.y.max(clip.top()), bottom.y.min(clip.bottom())) {
            let y = row as f32 + 0.5;
            let cross = |a: Pos2, b: Pos2| a.x + (y - a.y) * (b.x - a.x) / (b.y - a.y);
            let long = cross(top, bottom);
            let short = if y < middle.y { cross(top, middle) } else { cross(middle, bottom) };
            let (left, right) = (long.min(short), long.max(short));
            let columns = centres_between(left.max(clip.left()), right.min(clip.right()));
            let row = &mut bitmap.pixels[row * bitmap.size[0] as usize..];
            let Some(span) = row.get_mut(columns.clone()) else { continue };
            match flat_colour {
                Some(colour @ [.., u8::MAX]) => span.fill(colour),
                Some(colour) => span.iter_mut().for_each(|pixel| *pixel = over(colour, *pixel)),
                None => columns.zip(span).for_each(|(column, pixel)| {
                    *pixel = over(colour_at(column as f32 + 0.5, y), *pixel);
                }),
            }
        }
    }

    /// Blue, green, red and alpha, and then the place in the atlas, in texels.
    fn attributes(&self, Vertex { color, uv, .. }: Vertex) -> [f32; 6] {
        let [red, green, blue, alpha] = color.to_array().map(f32::from);
        let [width, height] = self.atlas_size.map(|side| side as f32);
        [blue, green, red, alpha, uv.x * width, uv.y * height]
    }

    /// egui puts glyphs on whole pixels, so the nearest texel is the right one.
    fn shade(&self, [blue, green, red, alpha, u, v]: [f32; 6]) -> Pixel {
        let texel = self.atlas.get(v as usize * self.atlas_size[0] + u as usize);
        let coverage = f32::from(texel.copied().unwrap_or(0)) / 255.0;
        [blue, green, red, alpha].map(|part| (part * coverage + 0.5) as u8)
    }
}

/// The pixels whose centres lie from `start` up to, but not at, `end`.
fn centres_between(start: f32, end: f32) -> Range<usize> {
    (start - 0.5).ceil() as usize..(end - 0.5).ceil() as usize
}

#[cfg(test)]
mod tests {
    use egui::{Color32, Mesh, pos2};

    use super::*;

    #[test]
    fn triangles_that_share_an_edge_cover_each_pixel_once_and_stay_in_the_window() {
        let mut mesh = Mesh::default();
        let rect = Rect::from_min_max(pos2(1.0, -7.0), pos2(13.0, 5.0));
        mesh.add_colored_rect(rect, Color32::from_rgba_premultiplied(90, 60, 30, 128));
        let clipped =
            ClippedPrimitive { clip_rect: Rect::EVERYTHING, primitive: Primitive::Mesh(mesh) };
        let rasterizer = Rasterizer { atlas: vec![255], atlas_size: [1, 1] };
        let layer = rasterizer.draw(&[clipped], 2.0, [20, 30]).unwrap();
        assert_eq!((layer.corner, layer.bitmap.size), ([2, 0], [18, 10]));
        assert!(layer.bitmap.pixels.iter().all(|&pixel| pixel == [30, 60, 90, 128]));
    }
}
