//! Asking the window system for the pointer.

use std::sync::Arc;

use windows::Win32::UI::WindowsAndMessaging::{
    CURSOR_SHOWING, CURSORINFO, GetCursorInfo, GetIconInfo, GetSystemMetrics, HCURSOR, ICONINFO,
    SM_MOUSEPRESENT,
};
use windows::core::Owned;

use super::gdi::read_bitmap;
use crate::source::Cursor;
use crate::windows_screen::{PlacedPointer, PointerState, shape};

#[derive(Default)]
pub struct CursorReader {
    /// The last shape, which is read again only when its handle changes.
    known: Option<(HCURSOR, Arc<Cursor>)>,
}

impl CursorReader {
    pub fn read(&mut self) -> PointerState {
        let mut info = CURSORINFO { cbSize: size_of::<CURSORINFO>() as u32, ..Default::default() };
        // SAFETY: the structure gives its size.
        if unsafe { GetCursorInfo(&mut info) }.is_err() {
            return PointerState::Unknown;
        }
        if info.flags.0 & CURSOR_SHOWING.0 == 0 {
            // SAFETY: it takes a constant.
            let has_mouse = unsafe { GetSystemMetrics(SM_MOUSEPRESENT) } != 0;
            return if has_mouse { PointerState::Hidden } else { PointerState::Unknown };
        }
        if info.hCursor.is_invalid() {
            return PointerState::Unknown;
        }
        self.known.take_if(|(handle, _)| *handle != info.hCursor);
        let (_, cursor) = self.known.get_or_insert_with(|| {
            (info.hCursor, Arc::new(read_shape(info.hCursor).unwrap_or_else(Cursor::arrow)))
        });
        let (point, (hot_x, hot_y)) = (info.ptScreenPos, cursor.hotspot);
        let corner = (point.x - hot_x as i32, point.y - hot_y as i32);
        PointerState::Shown(PlacedPointer { cursor: cursor.clone(), corner })
    }
}

pub fn read_shape(handle: HCURSOR) -> Option<Cursor> {
    let mut icon = ICONINFO::default();
    // SAFETY: Windows checks the handle. The bitmaps are copies, which are ours to delete.
    let (mask, colours) = unsafe {
        GetIconInfo(handle.into(), &mut icon).ok()?;
        (Owned::new(icon.hbmMask), Owned::new(icon.hbmColor))
    };
    let (width, mask) = read_bitmap(*mask)?;
    let colours = if colours.is_invalid() { None } else { Some(read_bitmap(*colours)?.1) };
    Some(shape::from_icon(width, (icon.xHotspot, icon.yHotspot), &mask, colours.as_deref()))
}
