//! Reading the screen, and other bitmaps, through GDI.

use std::ptr::null_mut;

use ondine_stream::Size;
use scopeguard::ScopeGuard;
use windows::Win32::Graphics::Gdi::{
    BI_RGB, BITMAP, BITMAPINFO, BITMAPINFOHEADER, BitBlt, CreateCompatibleDC, CreateDIBSection,
    DIB_RGB_COLORS, DeleteDC, GdiFlush, GetDC, GetDIBits, GetObjectW, HBITMAP, HDC, ReleaseDC,
    SRCCOPY, SelectObject,
};
use windows::core::{Error, Owned, Result};

/// A device-independent bitmap: GDI draws into it, and we read its memory.
pub struct Dib {
    bitmap: Owned<HBITMAP>,
    bytes: *const u8,
    size: Size,
}

impl Dib {
    pub fn new(size: Size) -> Result<Self> {
        let mut bytes = null_mut();
        // SAFETY: the description is whole, and the bitmap is ours to delete.
        let bitmap = unsafe {
            Owned::new(CreateDIBSection(None, &bgra(size), DIB_RGB_COLORS, &mut bytes, None, 0)?)
        };
        Ok(Self { bitmap, bytes: bytes.cast(), size })
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// Fills it from the virtual desktop, from this corner on.
    pub fn copy_screen(&mut self, left: i32, top: i32) -> Result<&[u8]> {
        let Size { width, height } = self.size;
        // A context does not outlast a change of desktop or mode, so each copy takes new ones.
        let screen = screen_context()?;
        // SAFETY: the contexts are used on this thread and released. The bitmap has four bytes for each
        // pixel, and after the flush nothing writes to them until `self` is next borrowed for a copy.
        unsafe {
            let memory = scopeguard::guard(CreateCompatibleDC(Some(*screen)), |context| {
                let _ = DeleteDC(context);
            });
            SelectObject(*memory, (*self.bitmap).into());
            // The compositor's picture already has the layered windows. `CAPTUREBLT`, which used to
            // add them, makes the pointer flicker.
            BitBlt(*memory, 0, 0, width as i32, height as i32, Some(*screen), left, top, SRCCOPY)?;
            let _ = GdiFlush();
            Ok(std::slice::from_raw_parts(self.bytes, 4 * width as usize * height as usize))
        }
    }
}

/// The width of a bitmap of any depth, and its pixels as BGRA.
pub fn read_bitmap(bitmap: HBITMAP) -> Option<(usize, Vec<[u8; 4]>)> {
    let screen = screen_context().ok()?;
    let mut header = BITMAP::default();
    // SAFETY: the header has the size that is given. A failure leaves it empty.
    unsafe {
        GetObjectW(bitmap.into(), size_of::<BITMAP>() as i32, Some((&raw mut header).cast()))
    };
    let (width, height) = (header.bmWidth.unsigned_abs(), header.bmHeight.unsigned_abs());
    let mut pixels = vec![[0; 4]; width as usize * height as usize];
    let (target, mut info) = (Some(pixels.as_mut_ptr().cast()), bgra(Size { width, height }));
    // SAFETY: there is room for the pixels that `info` describes, and that depth has no palette.
    let rows = unsafe { GetDIBits(*screen, bitmap, 0, height, target, &mut info, DIB_RGB_COLORS) };
    (rows > 0 && !pixels.is_empty()).then_some((width as usize, pixels))
}

/// The device context of the whole virtual desktop.
fn screen_context() -> Result<ScopeGuard<HDC, impl FnOnce(HDC)>> {
    // SAFETY: it takes no window.
    let context = unsafe { GetDC(None) };
    if context.is_invalid() {
        return Err(Error::from_thread());
    }
    Ok(scopeguard::guard(context, |context| {
        // SAFETY: the context came from `GetDC`, and is not used again.
        unsafe { ReleaseDC(None, context) };
    }))
}

fn bgra(Size { width, height }: Size) -> BITMAPINFO {
    let header = BITMAPINFOHEADER {
        biSize: size_of::<BITMAPINFOHEADER>() as u32,
        biWidth: width as i32,
        // A negative height puts the top row first.
        biHeight: -(height as i32),
        biPlanes: 1,
        biBitCount: 32,
        biCompression: BI_RGB.0,
        ..Default::default()
    };
    BITMAPINFO { bmiHeader: header, ..Default::default() }
}
