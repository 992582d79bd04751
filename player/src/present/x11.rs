//! Windows that both presenters can draw in, on an X screen of any depth.

use winit::event_loop::ActiveEventLoop;
use winit::platform::x11::{ActiveEventLoopExtX11, WindowAttributesExtX11};
use winit::raw_window_handle::{HasWindowHandle, RawWindowHandle};
use winit::window::{Window, WindowAttributes};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, Screen, VisualClass, Visualid};

/// On a screen of depth 30 or 16, gives the window a visual with 8 bits a component, which the server
/// then converts. softbuffer can draw in no other, and it must be able to take over from a GPU at any time.
pub fn with_usable_visual(
    attributes: WindowAttributes,
    event_loop: &ActiveEventLoop,
) -> WindowAttributes {
    if !event_loop.is_x11() {
        return attributes;
    }
    let Ok((connection, screen)) = x11rb::connect(None) else { return attributes };
    match visual_of_8_bits(&connection.setup().roots[screen]) {
        Some(visual) => attributes.with_x11_visual(visual),
        None => attributes,
    }
}

/// The bits in a pixel of `window`, if that is an X window.
pub(super) fn depth(window: &Window) -> Option<u8> {
    let RawWindowHandle::Xlib(handle) = window.window_handle().ok()?.as_raw() else { return None };
    let (connection, _) = x11rb::connect(None).ok()?;
    let geometry = connection.get_geometry(handle.window.try_into().ok()?).ok()?.reply().ok()?;
    Some(geometry.depth)
}

/// Unless the screen's own is one. A server with the Composite extension always has one with alpha.
fn visual_of_8_bits(screen: &Screen) -> Option<Visualid> {
    let of_depth = |wanted| {
        let depths = screen.allowed_depths.iter().filter(move |it| it.depth == wanted);
        depths.flat_map(|depth| &depth.visuals)
    };
    let mut visuals = of_depth(24).chain(of_depth(32)).filter(|_| screen.root_depth != 24);
    let visual = visuals.find(|it| it.class == VisualClass::TRUE_COLOR && it.red_mask == 0xff_0000);
    visual.map(|visual| visual.visual_id)
}
