//! The open window: where each of its events goes, and what it takes from the desktop.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use ondine_stream::{Fraction, Input, Size, ToHost};
use winit::dpi::{LogicalSize, PhysicalSize};
use winit::event::{KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow};
use winit::keyboard::ModifiersState;
use winit::monitor::MonitorHandle;
use winit::window::{Fullscreen, Window};

use super::cursor::Look;
use super::keys::{self, Action};
use super::menu_gestures::{MenuGestures, MouseUse};
use super::pointer::{self, Pointer};
use super::{Command, Message, Platform, Request, WindowOptions, WindowState};
use crate::Error;
use crate::controls::{Activation, Controls, Target};
use crate::present::Geometry;
use crate::ui::Viewport;
use crate::ui::input::{self as page_input, Mouse};

const FIRST_SIZE: LogicalSize<u32> = LogicalSize::new(1280, 720);
const LAUNCHER_SIZE: LogicalSize<u32> = LogicalSize::new(1280, 800);
/// The window does not shrink to fit a picture that is shorter than this on both sides.
const TINY: u32 = 256;
/// A monitor that claims less is a stand-in for one that the server could not describe.
const LEAST_MONITOR_SIDE: u32 = 64;
/// winit does not wake when another program lets go of the keyboard, or when a compositor grants it.
const GRAB_RETRY_INTERVAL: Duration = Duration::from_millis(100);

pub struct OpenWindow<'a> {
    pub window: Arc<Window>,
    pub size: PhysicalSize<u32>,
    /// As the decoding thread was last told.
    pub state: WindowState,
    pub pointer: Pointer,
    platform: Platform,
    commands: Sender<Command>,
    controls: Option<&'a Controls>,
    mouse: Mouse,
    menu_gestures: MenuGestures,
    modifiers: ModifiersState,
    picture: Option<Geometry>,
    host_pointer: Option<Arc<ondine_stream::Pointer>>,
    look: Look,
    /// The spell of control for which the host has been told the lock keys.
    locks_told: Option<Activation>,
    /// The size to go back to from fullscreen, where no window manager remembers it.
    windowed_size: Option<PhysicalSize<u32>>,
    is_focused: bool,
    was_exposed: bool,
    was_fitted: bool,
}

impl<'a> OpenWindow<'a> {
    pub fn new(
        event_loop: &ActiveEventLoop,
        options: &WindowOptions<'_>,
        controls: Option<&'a Controls>,
        commands: Sender<Command>,
    ) -> Result<Self, Error> {
        let attributes = Window::default_attributes()
            .with_title(title(options.title))
            .with_inner_size(if options.is_launcher { LAUNCHER_SIZE } else { FIRST_SIZE })
            .with_fullscreen(options.fullscreen.then_some(Fullscreen::Borderless(None)));
        let (window, platform) = Platform::open(event_loop, attributes).map_err(Error::window)?;
        let mut open = Self {
            size: window.inner_size(),
            state: WindowState::default(),
            pointer: Pointer::new(window.clone()),
            window,
            platform,
            commands,
            controls,
            mouse: Mouse::default(),
            menu_gestures: MenuGestures::default(),
            modifiers: ModifiersState::empty(),
            picture: None,
            host_pointer: None,
            look: Look::Arrow,
            locks_told: None,
            windowed_size: None,
            is_focused: false,
            was_exposed: false,
            was_fitted: options.fullscreen || options.is_launcher,
        };
        open.read_desktop();
        if options.fullscreen {
            open.set_fullscreen(true);
        } else if let Some(PhysicalSize { width, height }) = open.room()
            && (options.is_launcher || cfg!(windows))
            && (open.size.width > width || open.size.height > height)
        {
            open.resize(PhysicalSize::new(
                open.size.width.min(width),
                open.size.height.min(height),
            ));
        }
        open.platform.keep_on_screen();
        Ok(open)
    }

    pub fn receive(&mut self, message: Message) {
        match message {
            Message::Picture(picture) => {
                self.picture = picture;
                self.place_picture();
                if let Some(geometry) = picture {
                    self.fit_once(geometry);
                }
            }
            Message::HostPointer(pointer) => self.host_pointer = Some(pointer),
            Message::Title(name) => self.window.set_title(&title(&name)),
            Message::Fullscreen(is_wanted) => self.set_fullscreen(is_wanted),
            Message::CapturePointer(captures_pointer) => {
                self.set_state(WindowState { captures_pointer, ..self.state });
            }
            Message::KeepAwake(is_wanted) => self.platform.keep_awake(is_wanted),
            Message::Wake | Message::Finished => {}
        }
    }

    pub fn handle(&mut self, event: WindowEvent) {
        let for_page = self.mouse.translate(&event);
        if self.target() == Target::Page {
            for_page.into_iter().flatten().for_each(|it| self.command(Command::Page(it.into())));
        }
        if self.opens_menu(&event) {
            return self.command(Command::Request(Request::OpenMenu));
        }
        match event {
            WindowEvent::CloseRequested => self.command(Command::Close),
            WindowEvent::Resized(size) => {
                self.size = size;
                self.place_picture();
                self.read_desktop();
                self.command(Command::Resize(size));
            }
            WindowEvent::Moved(_) | WindowEvent::ScaleFactorChanged { .. } => self.read_desktop(),
            WindowEvent::RedrawRequested => {
                if !std::mem::replace(&mut self.was_exposed, true) {
                    self.platform.claim_focus();
                }
                self.command(Command::Redraw);
            }
            WindowEvent::CursorEntered { .. } if !self.is_focused => self.platform.claim_focus(),
            WindowEvent::Focused(is_focused) => {
                self.is_focused = is_focused;
                self.controls.inspect(|controls| controls.set_focused(is_focused));
                tracing::debug!("the window has the focus: {is_focused}");
                // On Wayland, no event says that the window has come to another monitor.
                self.read_desktop();
            }
            WindowEvent::ModifiersChanged(modifiers) => self.modifiers = modifiers.state(),
            // A key that was down before the focus came, as in Alt+Tab, was not meant for us.
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } => self.key(&event),
            WindowEvent::CursorMoved { position, .. } => self.pointer.moved_to(position),
            WindowEvent::MouseInput { state, button, .. } => {
                if state.is_pressed() {
                    self.pointer.repeat_place();
                }
                self.send(pointer::button(button, state));
            }
            WindowEvent::MouseWheel { delta, .. } => {
                self.pointer.repeat_place();
                let turn = self.pointer.wheel(delta);
                self.send(turn);
            }
            _ => {}
        }
    }

    /// Brings the grabs and the pointer into line, once the events that came together are handled.
    /// Grabbing the keyboard on X11 takes the focus away and gives it back, and acting on the first
    /// half of that would undo the grab.
    pub fn settle(&mut self, event_loop: &ActiveEventLoop) {
        self.platform.update();
        self.send(None);
        let target = self.target();
        let is_active = self.is_focused && target == Target::Host;
        let WindowState { captures_pointer, is_fullscreen, .. } = self.state;
        self.pointer.set_captured(is_active && captures_pointer);
        let wants_keyboard = is_active && (captures_pointer || is_fullscreen);
        let has_keyboard = self.platform.grab_keyboard(wants_keyboard);
        let now = Instant::now();
        if target == Target::Page {
            self.menu_gestures.reset();
        }
        let shows_menu_button = self.menu_gestures.shows_button(now);
        let retry = (wants_keyboard && !has_keyboard).then(|| now + GRAB_RETRY_INTERVAL);
        let wake = retry.into_iter().chain(self.menu_gestures.next_change()).min();
        event_loop.set_control_flow(wake.map_or(ControlFlow::Wait, ControlFlow::WaitUntil));
        self.set_state(WindowState { has_keyboard, shows_menu_button, ..self.state });

        let look = match (&self.host_pointer, self.pointer.picture) {
            _ if self.pointer.is_captured() => Look::Hidden,
            // The host may hide its pointer, but the button cannot be clicked without one.
            (Some(pointer), Some(picture)) if is_active && !shows_menu_button => {
                Look::Host(pointer.clone(), picture.size[0])
            }
            _ => Look::Arrow,
        };
        if look != self.look {
            look.apply(&self.window, event_loop, self.platform.needs_premultiplied_cursor());
            self.look = look;
        }
    }

    fn target(&self) -> Target {
        self.controls.map_or(Target::Nobody, Controls::target)
    }

    fn opens_menu(&mut self, event: &WindowEvent) -> bool {
        // A file has no menu.
        let Some(target) = self.controls.map(Controls::target) else { return false };
        let mouse = match target {
            Target::Host if self.pointer.is_captured() => MouseUse::Captured,
            Target::Host => MouseUse::Pointing,
            Target::Nobody | Target::Page => MouseUse::Nothing,
        };
        let viewport = Viewport { size: self.size.into(), scale_factor: self.state.scale_factor };
        let opens = self.menu_gestures.handle(event, mouse, viewport, Instant::now());
        if opens {
            self.menu_gestures.reset();
        }
        opens && target != Target::Page
    }

    fn key(&mut self, event: &KeyEvent) {
        let action = keys::action(event.physical_key, self.modifiers, self.controls.is_none());
        match action.filter(|_| event.state.is_pressed()) {
            Some(action) if event.repeat && !action.repeats() => {}
            Some(Action::Command(command)) => self.command(command),
            Some(Action::ToggleCapture)
                if self.target() != Target::Host && !self.state.captures_pointer => {}
            Some(Action::ToggleCapture) => {
                self.receive(Message::CapturePointer(!self.state.captures_pointer));
            }
            Some(Action::ToggleFullscreen) => self.set_fullscreen(!self.state.is_fullscreen),
            None if self.target() != Target::Page => {
                Platform::key_inputs(event).into_iter().for_each(|input| self.send(Some(input)));
            }
            None if page_input::is_paste(event, self.modifiers) => {
                self.command(Command::Request(Request::PasteOnPage));
            }
            None => {
                let for_page = page_input::key(event, self.modifiers);
                for_page.into_iter().for_each(|it| self.command(Command::Page(it.into())));
            }
        }
    }

    /// Sends what the host has not heard yet, and then `input`, so that a key has the right case and
    /// a click lands where it was made.
    fn send(&mut self, input: Option<Input>) {
        let Some(controls) = self.controls else { return };
        let activation = controls.activation();
        if activation.is_some()
            && activation != self.locks_told
            && let Some(locks) = self.platform.locks()
        {
            controls.send_message(&ToHost::Locks(locks));
            self.locks_told = activation;
        }
        let movement = self.pointer.take_movement();
        movement.into_iter().chain(input).for_each(|input| controls.send(input));
    }

    fn command(&self, command: Command) {
        self.commands.send(command).ok();
    }

    fn set_state(&mut self, state: WindowState) {
        if std::mem::replace(&mut self.state, state) != state {
            self.command(Command::State(state));
        }
    }

    fn monitor(&self) -> Option<MonitorHandle> {
        // On Wayland a window is on no monitor until it has been drawn.
        let monitor = self.window.current_monitor().or(self.window.available_monitors().next())?;
        (monitor.size().width.min(monitor.size().height) >= LEAST_MONITOR_SIDE).then_some(monitor)
    }

    fn read_desktop(&mut self) {
        let monitor = self.monitor();
        let size = monitor.as_ref().map(MonitorHandle::size);
        let millihertz = monitor.and_then(|monitor| monitor.refresh_rate_millihertz());
        let hertz = millihertz.map(|rate| (rate + 500) / 1000).filter(|&rate| rate > 0);
        self.set_state(WindowState {
            screen_size: size.map(|size| Size { width: size.width, height: size.height }),
            refresh_rate: hertz.map(Fraction::whole),
            scale_factor: self.window.scale_factor() as f32,
            is_fullscreen: self.window.fullscreen().is_some(),
            ..self.state
        });
    }

    fn set_fullscreen(&mut self, is_fullscreen: bool) {
        self.window.set_fullscreen(is_fullscreen.then_some(Fullscreen::Borderless(None)));
        self.set_state(WindowState { is_fullscreen, ..self.state });
        if let Some(size) = self.windowed_size.take_if(|_| !is_fullscreen) {
            self.resize(size);
        } else if is_fullscreen
            && self.platform.is_unmanaged()
            && let Some(monitor) = self.monitor()
        {
            self.windowed_size.get_or_insert(self.size);
            self.window.set_outer_position(monitor.position());
            self.resize(monitor.size());
        }
    }

    fn place_picture(&mut self) {
        self.pointer.picture = self.picture.map(|geometry| geometry.place(self.size.into()));
    }

    /// Takes the first picture's own size, or as much of it as the monitor holds.
    fn fit_once(&mut self, geometry: Geometry) {
        let mut size = geometry.natural_size();
        let is_settled = std::mem::replace(&mut self.was_fitted, true) || self.state.is_fullscreen;
        if is_settled || size.iter().all(|&side| side < TINY) {
            return;
        }
        if let Some(PhysicalSize { width, height }) = self.room()
            && (size[0] > width || size[1] > height)
        {
            size = geometry.place([width, height]).size;
        }
        self.resize(size.into());
        self.platform.keep_on_screen();
    }

    /// The largest size that the window takes by itself.
    fn room(&self) -> Option<PhysicalSize<u32>> {
        let screen = self.state.screen_size.map(|it| PhysicalSize::new(it.width, it.height));
        self.platform.room().or(screen)
    }

    fn resize(&mut self, size: PhysicalSize<u32>) {
        // Wayland resizes at once, and then sends no event.
        if let Some(size) = self.window.request_inner_size(size) {
            self.handle(WindowEvent::Resized(size));
        }
    }
}

impl Drop for OpenWindow<'_> {
    fn drop(&mut self) {
        self.command(Command::Close);
    }
}

fn title(playing: &str) -> String {
    if playing.is_empty() { "ondine".into() } else { format!("ondine: {playing}") }
}
