//! How the pointer looks. With the host's shape on this machine's own pointer, it moves with no delay.

use std::sync::Arc;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x4;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ondine_stream::{Pointer, PointerShape, Size};
use winit::event_loop::ActiveEventLoop;
use winit::window::{CursorIcon, CustomCursor, Window};

/// In a small window the pointer shrinks no further than this, so that it can still be seen.
const LEAST_SCALE: f64 = 0.5;

#[derive(Clone, Default, PartialEq)]
pub enum Look {
    /// The desktop's own arrow.
    #[default]
    Arrow,
    Hidden,
    /// What the host says of its pointer, and the width at which its screen is shown.
    Host(Arc<Pointer>, u32),
}

impl Look {
    pub fn apply(&self, window: &Window, event_loop: &ActiveEventLoop, premultiplies: bool) {
        let shape = match self {
            Self::Arrow => None,
            Self::Host(pointer, shown_width) => match &**pointer {
                Pointer::Shape(shape) => Some((shape, *shown_width)),
                Pointer::InPicture | Pointer::Hidden => return window.set_cursor_visible(false),
            },
            Self::Hidden => return window.set_cursor_visible(false),
        };
        let source = shape.and_then(|(shape, shown_width)| {
            let Scaled { mut rgba, size: [width, height], hotspot: [x, y] } =
                scale(shape, shown_width)?;
            if premultiplies {
                rgba.chunks_exact_mut(4).for_each(premultiply);
            }
            CustomCursor::from_rgba(rgba, width, height, x, y).ok()
        });
        match source {
            Some(source) => window.set_cursor(event_loop.create_custom_cursor(source)),
            None => window.set_cursor(CursorIcon::Default),
        }
        window.set_cursor_visible(true);
    }
}

fn premultiply(pixel: &mut [u8]) {
    let alpha = u16::from(pixel[3]);
    for colour in &mut pixel[..3] {
        *colour = ((u16::from(*colour) * alpha + 127) / 255) as u8;
    }
}

struct Scaled {
    rgba: Vec<u8>,
    size: [u16; 2],
    hotspot: [u16; 2],
}

fn scale(shape: &PointerShape, shown_width: u32) -> Option<Scaled> {
    let (Size { width, height }, (x, y)) = (shape.size(), shape.hotspot());
    let largest = f64::from(PointerShape::MAX_SIDE) / f64::from(width.max(height));
    let factor = f64::from(shown_width) / f64::from(shape.screen_width().max(1));
    let factor = factor.clamp(LEAST_SCALE, largest);
    let size = [width, height].map(|side| (f64::from(side) * factor).round().max(1.0) as u16);
    let place = |at: u32, side: u16| (((f64::from(at) + 0.5) * factor) as u16).min(side - 1);

    let source = TypedImageRef::<U8x4>::from_buffer(width, height, shape.rgba()).ok()?;
    let mut rgba = vec![0; 4 * usize::from(size[0]) * usize::from(size[1])];
    let mut target = TypedImage::from_buffer(size[0].into(), size[1].into(), &mut rgba).ok()?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    Resizer::new().resize_typed(&source, &mut target, &options).ok()?;
    Some(Scaled { rgba, size, hotspot: [place(x, size[0]), place(y, size[1])] })
}

#[test]
fn a_shape_scales_with_the_picture_within_bounds() {
    let rgba = [200, 100, 50, 255].repeat(32 * 16);
    let shape = PointerShape::new(Size { width: 32, height: 16 }, (31, 4), 1000, rgba).unwrap();
    for (shown_width, size, hotspot) in [
        (1000, [32, 16], [31, 4]),
        (2000, [64, 32], [63, 9]),
        (1, [16, 8], [15, 2]),
        (u32::MAX, [256, 128], [252, 36]),
    ] {
        let scaled = scale(&shape, shown_width).unwrap();
        assert_eq!((scaled.size, scaled.hotspot), (size, hotspot));
        assert!(scaled.rgba.chunks(4).all(|pixel| pixel == [200, 100, 50, 255]));
    }
}
