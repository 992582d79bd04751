//! What a compositor says about a buffer beside its pixels. The bytes are checked, not trusted.

use std::mem::offset_of;

use ondine_stream::{DisplayTransform, Pointer};
use pipewire::spa::param::video::VideoFormat;
use pipewire::spa::sys::{
    SPA_META_HEADER_FLAG_CORRUPTED, spa_meta_bitmap, spa_meta_cursor, spa_meta_header,
};

use crate::source::Cursor;

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

/// Whether a `spa_meta_header` says that the pixels are not to be used.
pub fn is_corrupted(header: &[u8]) -> bool {
    word(header, offset_of!(spa_meta_header, flags))
        .is_some_and(|flags| flags & SPA_META_HEADER_FLAG_CORRUPTED != 0)
}

/// What undoes a `spa_meta_videotransform`.
///
/// That counts the anticlockwise quarter turns that were applied to the buffer, from four on after a
/// mirroring. Mirroring and then turning is its own inverse, and our turns go clockwise.
pub fn transform(meta: &[u8]) -> DisplayTransform {
    let (mirrored, quarter_turns) = match word(meta, 0) {
        Some(turns @ 0..4) => (false, turns as u8),
        Some(turns @ 4..8) => (true, (8 - turns as u8) % 4),
        _ => (false, 0),
    };
    DisplayTransform { mirrored, quarter_turns, ..DisplayTransform::IDENTITY }
}

/// Follows the `spa_meta_cursor` of one buffer after another.
#[derive(Default)]
pub struct CursorTracker {
    /// There is none until the compositor has spoken of a cursor, which it never does if it draws it in.
    cursor: Option<Cursor>,
    /// What was last reported: whether it showed, and the screen's width.
    reported: Option<(bool, u32)>,
}

impl CursorTracker {
    /// How the pointer now looks, if that has changed.
    pub fn update(&mut self, meta: &[u8], screen_width: u32) -> Option<Pointer> {
        // Mutter and KWin give no id while the pointer is hidden or on another monitor, and give the
        // image only when it changes.
        let is_shown = word(meta, offset_of!(spa_meta_cursor, id))? != 0;
        if is_shown {
            let image = read_image(meta).or_else(|| self.cursor.is_none().then(Cursor::arrow));
            if image.is_some() && image != self.cursor {
                (self.cursor, self.reported) = (image, None);
            }
        }
        let (cursor, state) = (self.cursor.as_ref()?, (is_shown, screen_width));
        let has_changed = self.reported.replace(state) != Some(state);
        has_changed
            .then(|| if is_shown { cursor.to_pointer(screen_width) } else { Pointer::Hidden })
    }
}

/// The cursor's image, if the metadata has one that can be read.
fn read_image(meta: &[u8]) -> Option<Cursor> {
    let start = word(meta, offset_of!(spa_meta_cursor, bitmap_offset))? as usize;
    let bitmap = meta.get(start..).filter(|_| start >= size_of::<spa_meta_cursor>())?;
    let field = |offset| word(bitmap, offset).map(|value| value as usize);
    let width = field(offset_of!(spa_meta_bitmap, size.width))?;
    let height = field(offset_of!(spa_meta_bitmap, size.height))?;
    let stride = field(offset_of!(spa_meta_bitmap, stride))?;
    let offset = field(offset_of!(spa_meta_bitmap, offset))?;
    if width == 0 || height == 0 || offset == 0 {
        return Some(Cursor::default());
    }
    // Where red, green, blue and alpha lie in a pixel.
    let places = match VideoFormat::from_raw(word(bitmap, offset_of!(spa_meta_bitmap, format))?) {
        VideoFormat::RGBA => [0, 1, 2, 3],
        VideoFormat::BGRA => [2, 1, 0, 3],
        VideoFormat::ARGB => [1, 2, 3, 0],
        VideoFormat::ABGR => [3, 2, 1, 0],
        _ => return None,
    };
    let rows =
        bitmap.get(offset..)?.get(..stride.checked_mul(height)?).filter(|_| stride / 4 >= width)?;
    let pixels = rows.chunks(stride).flat_map(|row| &row.as_chunks::<4>().0[..width]);
    let hot =
        |offset, side: usize| Some((word(meta, offset)? as i32).clamp(0, side as i32 - 1) as u32);
    Some(Cursor {
        width,
        hotspot: (
            hot(offset_of!(spa_meta_cursor, hotspot.x), width)?,
            hot(offset_of!(spa_meta_cursor, hotspot.y), height)?,
        ),
        pixels: pixels.map(|pixel| places.map(|place| pixel[place])).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A cursor's id, flags, position, hot spot and the offset of its bitmap, and then `bitmap`.
    fn meta(id: u32, bitmap: &[u32]) -> Vec<u8> {
        let cursor = [id, 0, 50, 60, 1, 0, if bitmap.is_empty() { 0 } else { 28 }];
        cursor.iter().chain(bitmap).flat_map(|word| word.to_ne_bytes()).collect()
    }

    #[test]
    fn the_pointer_is_reported_only_when_its_look_changes() {
        let (blue, clear) = (u32::from_ne_bytes([255, 0, 0, 255]), 0);
        let image = [VideoFormat::BGRA.as_raw(), 2, 1, 8, 20, blue, clear];
        let mut tracker = CursorTracker::default();
        let mut update = |id, bitmap: &[u32]| tracker.update(&meta(id, bitmap), 1280);
        assert_eq!(update(0, &[]), None);
        let shown = update(1, &image);
        let Some(Pointer::Shape(shape)) = &shown else { panic!("{shown:?}") };
        assert_eq!((shape.hotspot(), shape.rgba()), ((1, 0), &[0, 0, 255, 255, 0, 0, 0, 0][..]));
        assert_eq!((update(1, &[]), update(1, &image)), (None, None));
        assert_eq!(update(0, &[]), Some(Pointer::Hidden));
        assert_eq!(update(1, &[]), shown);
        // An image that overruns its room is ignored.
        assert_eq!(update(1, &[image[0], 2, u32::MAX, 8, 20, blue, blue]), None);
        assert_eq!(update(1, &[0; 5]), Some(Pointer::Hidden));
    }
}
