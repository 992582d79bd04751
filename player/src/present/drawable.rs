//! The window as the decoding thread draws in it.

use std::sync::Arc;

use winit::raw_window_handle::{
    DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, WindowHandle,
};
use winit::window::Window;

/// A window that gives its handle to any thread. On Windows, winit's own gives it only to the main one.
#[derive(Clone)]
pub struct Drawable(pub Arc<Window>);

impl HasDisplayHandle for Drawable {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        self.0.display_handle()
    }
}

impl HasWindowHandle for Drawable {
    #[cfg(not(windows))]
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        self.0.window_handle()
    }

    #[cfg(windows)]
    #[expect(unsafe_code, reason = "winit cannot know what the handle is used for")]
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        use winit::platform::windows::WindowExtWindows;
        // SAFETY: only Vulkan and softbuffer get the handle, and both may draw from any thread. They may
        // send the window messages, which the main thread answers for as long as a presenter exists.
        unsafe { self.0.window_handle_any_thread() }
    }
}
