//! Requests to a Wayland compositor, on winit's connection but with an event queue of their own.

#![expect(unsafe_code, reason = "borrows winit's display and surface by their pointers")]

use std::sync::Arc;

use wayland_client::backend::{Backend, ObjectId};
use wayland_client::globals::{GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_keyboard::{self, WlKeyboard};
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_seat::{self, Capability, WlSeat};
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, WEnum, delegate_noop};
use wayland_protocols::wp::idle_inhibit::zv1::client::{
    zwp_idle_inhibit_manager_v1::ZwpIdleInhibitManagerV1 as IdleManager,
    zwp_idle_inhibitor_v1::ZwpIdleInhibitorV1 as IdleInhibitor,
};
use wayland_protocols::wp::keyboard_shortcuts_inhibit::zv1::client::{
    zwp_keyboard_shortcuts_inhibit_manager_v1::ZwpKeyboardShortcutsInhibitManagerV1 as ShortcutsManager,
    zwp_keyboard_shortcuts_inhibitor_v1::{
        Event as ShortcutsEvent, ZwpKeyboardShortcutsInhibitorV1 as ShortcutsInhibitor,
    },
};
use winit::raw_window_handle::{
    HasDisplayHandle, HasWindowHandle, RawDisplayHandle, RawWindowHandle,
};
use winit::window::Window;

use super::Result;

pub struct Wayland {
    queue: EventQueue<State>,
    state: State,
    surface: WlSurface,
    seat: Option<WlSeat>,
    shortcuts_manager: Option<ShortcutsManager>,
    shortcuts_inhibitor: Option<ShortcutsInhibitor>,
    idle_manager: Option<IdleManager>,
    idle_inhibitor: Option<IdleInhibitor>,
    /// Keeps the display and the surface alive, so it is dropped last.
    _window: Arc<Window>,
}

#[derive(Default)]
struct State {
    keyboard: Option<WlKeyboard>,
    /// Known only while the window has the focus.
    locked_modifiers: Option<u32>,
    /// The compositor may ask the user first, and has a key of its own that ends it.
    inhibits_shortcuts: bool,
}

impl Wayland {
    pub fn new(window: Arc<Window>) -> Result<Self> {
        let handles = (window.display_handle()?.as_raw(), window.window_handle()?.as_raw());
        let (RawDisplayHandle::Wayland(display), RawWindowHandle::Wayland(handle)) = handles else {
            return Err("the window is not Wayland's".into());
        };
        // SAFETY: both pointers are the window's, which outlives everything that is made from them.
        let (backend, surface) = unsafe {
            (
                Backend::from_foreign_display(display.display.as_ptr().cast()),
                ObjectId::from_ptr(WlSurface::interface(), handle.surface.as_ptr().cast())?,
            )
        };
        let connection = Connection::from_backend(backend);
        let (globals, queue) = registry_queue_init(&connection)?;
        let handle = queue.handle();
        Ok(Self {
            queue,
            state: State::default(),
            surface: WlSurface::from_id(&connection, surface)?,
            seat: globals.bind(&handle, 3..=5, ()).ok(),
            shortcuts_manager: globals.bind(&handle, 1..=1, ()).ok(),
            shortcuts_inhibitor: None,
            idle_manager: globals.bind(&handle, 1..=1, ()).ok(),
            idle_inhibitor: None,
            _window: window,
        })
    }

    /// winit reads and writes the socket for this queue too, and notices if the connection breaks.
    pub fn dispatch(&mut self) {
        self.queue.dispatch_pending(&mut self.state).ok();
    }

    pub fn locked_modifiers(&mut self) -> Option<u32> {
        self.dispatch();
        self.state.locked_modifiers
    }

    pub fn inhibit_shortcuts(&mut self, is_wanted: bool) -> bool {
        if let Some(inhibitor) = self.shortcuts_inhibitor.take_if(|_| !is_wanted) {
            inhibitor.destroy();
            self.state.inhibits_shortcuts = false;
        } else if let (true, None, Some(manager), Some(seat)) =
            (is_wanted, &self.shortcuts_inhibitor, &self.shortcuts_manager, &self.seat)
        {
            self.shortcuts_inhibitor =
                Some(manager.inhibit_shortcuts(&self.surface, seat, &self.queue.handle(), ()));
        }
        self.state.inhibits_shortcuts
    }

    pub fn inhibit_idle(&mut self, is_wanted: bool) {
        self.idle_inhibitor.take().inspect(|inhibitor| inhibitor.destroy());
        if let (true, Some(manager)) = (is_wanted, &self.idle_manager) {
            self.idle_inhibitor =
                Some(manager.create_inhibitor(&self.surface, &self.queue.handle(), ()));
        }
    }
}

impl Dispatch<WlSeat, ()> for State {
    fn event(
        state: &mut Self,
        seat: &WlSeat,
        event: wl_seat::Event,
        (): &(),
        _: &Connection,
        queue: &QueueHandle<Self>,
    ) {
        if let wl_seat::Event::Capabilities { capabilities: WEnum::Value(capabilities) } = event {
            if capabilities.contains(Capability::Keyboard) {
                state.keyboard.get_or_insert_with(|| seat.get_keyboard(queue, ()));
            } else if let Some(keyboard) = state.keyboard.take() {
                keyboard.release();
            }
        }
    }
}

impl Dispatch<WlKeyboard, ()> for State {
    fn event(
        state: &mut Self,
        _: &WlKeyboard,
        event: wl_keyboard::Event,
        (): &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            wl_keyboard::Event::Modifiers { mods_locked, .. } => {
                state.locked_modifiers = Some(mods_locked);
            }
            wl_keyboard::Event::Leave { .. } => state.locked_modifiers = None,
            _ => {}
        }
    }
}

impl Dispatch<ShortcutsInhibitor, ()> for State {
    fn event(
        state: &mut Self,
        _: &ShortcutsInhibitor,
        event: ShortcutsEvent,
        (): &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        state.inhibits_shortcuts = matches!(event, ShortcutsEvent::Active);
    }
}

impl Dispatch<WlRegistry, GlobalListContents> for State {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

delegate_noop!(State: ShortcutsManager);
delegate_noop!(State: IdleManager);
delegate_noop!(State: IdleInhibitor);
