//! The window and its events, on the main thread.

mod keys;
mod pointer;
#[cfg(target_os = "linux")]
mod x11;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use ondine_stream::Input;
use winit::application::ApplicationHandler;
use winit::dpi::{LogicalSize, PhysicalSize};
use winit::event::{DeviceEvent, DeviceId, KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop, EventLoopProxy};
use winit::keyboard::ModifiersState;
use winit::window::{Fullscreen, Window, WindowId};

use self::keys::Action;
use self::pointer::Pointer;
use crate::controls::Controls;
use crate::present::Geometry;
use crate::{Error, WindowOptions};

const FIRST_SIZE: LogicalSize<u32> = LogicalSize::new(1280, 720);
/// The window does not shrink to fit a picture that is shorter than this on both sides.
const TINY: u32 = 256;

/// What the user asks of the decoding thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Redraw,
    Resize(PhysicalSize<u32>),
    ToggleStatistics,
    Close,
    Seek(Seek),
}

/// A request about where a file is playing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seek {
    TogglePause,
    NextFrame,
    PreviousFrame,
    Start,
    Forward(Duration),
    Back(Duration),
}

/// What the decoding thread tells the window.
enum WindowMessage {
    Picture {
        geometry: Geometry,
        has_cursor: bool,
    },
    /// See [`Handle::wake`].
    Wake,
    Finished,
}

/// The decoding thread's hold on the window, which closes when this is dropped.
pub struct Handle {
    pub window: Arc<Window>,
    /// As last told. Asking the window would panic if another program had just destroyed it.
    pub size: PhysicalSize<u32>,
    pub commands: Receiver<Command>,
    messages: EventLoopProxy<WindowMessage>,
    described: Option<(Geometry, bool)>,
}

impl Handle {
    /// Tells the window what it shows, so that it can take its size and aim the pointer.
    pub fn describe(&mut self, geometry: Geometry, has_cursor: bool) {
        if self.described.replace((geometry, has_cursor)) != self.described {
            self.messages.send_event(WindowMessage::Picture { geometry, has_cursor }).ok();
        }
    }

    /// Has the window look for events. Call it after each use of the display. On X11 both threads share
    /// one connection, and while this one waits for a reply it also reads any events off the socket. The
    /// window sleeps on that socket, so it would not notice them until the next event came.
    pub fn wake(&self) {
        self.messages.send_event(WindowMessage::Wake).ok();
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.messages.send_event(WindowMessage::Finished).ok();
    }
}

/// Runs `work` beside a window, or alone if there are no `options`. Input goes to `controls`, and
/// without them the keys are those of a file player.
pub fn run(
    options: Option<&WindowOptions>,
    controls: Option<&Controls>,
    work: impl FnOnce(Option<(Handle, &WindowOptions)>) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let Some(options) = options else { return work(None) };
    // winit's own message is mostly the path of its source.
    let events = EventLoop::with_user_event().build().map_err(|_| Error::NoDisplay)?;
    let (opened, opening) = channel::<Result<Handle, Error>>();
    std::thread::scope(|scope| {
        let worker =
            scope.spawn(move || work(Some((opening.recv().map_err(Error::window)??, options))));
        let mut app =
            App { options, controls, messages: events.create_proxy(), opened, open: None };
        let result = events.run_app(&mut app).map_err(Error::window);
        drop(app);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(result)
    })
}

struct App<'a> {
    options: &'a WindowOptions,
    controls: Option<&'a Controls>,
    messages: EventLoopProxy<WindowMessage>,
    opened: Sender<Result<Handle, Error>>,
    open: Option<Open<'a>>,
}

struct Open<'a> {
    window: Arc<Window>,
    commands: Sender<Command>,
    controls: Option<&'a Controls>,
    pointer: Pointer,
    modifiers: ModifiersState,
    was_exposed: bool,
    was_fitted: bool,
}

impl ApplicationHandler<WindowMessage> for App<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let attributes = Window::default_attributes()
            .with_title(format!("ondine: {}", self.options.title))
            .with_inner_size(FIRST_SIZE)
            .with_fullscreen(self.options.fullscreen.then_some(Fullscreen::Borderless(None)));
        #[cfg(target_os = "linux")]
        let attributes = winit::platform::wayland::WindowAttributesExtWayland::with_name(
            attributes, "ondine", "ondine",
        );
        #[cfg(target_os = "linux")]
        let attributes = crate::present::x11::with_usable_visual(attributes, event_loop);
        let handle = event_loop.create_window(attributes).map_err(Error::window).map(|window| {
            let (window, (sender, commands)) = (Arc::new(window), channel());
            self.open = Some(Open {
                window: window.clone(),
                commands: sender,
                controls: self.controls,
                pointer: Pointer::new(window.clone()),
                modifiers: ModifiersState::empty(),
                was_exposed: false,
                was_fitted: self.options.fullscreen,
            });
            Handle {
                size: window.inner_size(),
                window,
                commands,
                messages: self.messages.clone(),
                described: None,
            }
        });
        if handle.is_err() {
            event_loop.exit();
        }
        self.opened.send(handle).ok();
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, message: WindowMessage) {
        match (message, &mut self.open) {
            (WindowMessage::Picture { geometry, has_cursor }, Some(open)) => {
                open.pointer.set_picture(geometry, has_cursor);
                open.fit_once(geometry);
            }
            (WindowMessage::Wake, _) => {}
            _ => event_loop.exit(),
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        if let Some(open) = &mut self.open {
            open.handle(event);
        }
    }

    fn device_event(&mut self, _: &ActiveEventLoop, _: DeviceId, event: DeviceEvent) {
        if let Some(open) = &mut self.open {
            open.pointer.note_raw(&event);
        }
    }

    fn about_to_wait(&mut self, _: &ActiveEventLoop) {
        if let Some(open) = &mut self.open {
            open.send(None);
        }
    }
}

impl Open<'_> {
    fn handle(&mut self, event: WindowEvent) {
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => self.command(Command::Close),
            WindowEvent::Resized(size) => {
                self.pointer.set_window_size(size);
                self.command(Command::Resize(size));
            }
            WindowEvent::RedrawRequested => {
                if !std::mem::replace(&mut self.was_exposed, true) {
                    self.claim_focus();
                }
                self.command(Command::Redraw);
            }
            WindowEvent::CursorEntered { .. } => self.claim_focus(),
            WindowEvent::Focused(focused) => {
                self.pointer.set_focused(focused);
                self.controls.inspect(|controls| controls.set_focused(focused));
            }
            WindowEvent::ModifiersChanged(modifiers) => self.modifiers = modifiers.state(),
            // A key that was down before the focus came, as in Alt+Tab, was not meant for us.
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } => self.key(&event),
            WindowEvent::CursorMoved { position, .. } => self.pointer.moved_to(position),
            WindowEvent::MouseInput { state, button, .. } => {
                self.send(pointer::button(button, state))
            }
            WindowEvent::MouseWheel { delta, .. } => {
                let turn = self.pointer.wheel(delta);
                self.send(turn);
            }
            _ => {}
        }
    }

    fn key(&mut self, event: &KeyEvent) {
        let action = keys::action(event.physical_key, self.modifiers, self.controls.is_none());
        match action.filter(|_| event.state.is_pressed()) {
            Some(action) if event.repeat && !action.repeats() => {}
            Some(Action::Command(command)) => self.command(command),
            Some(Action::ToggleCapture) => self.pointer.toggle_capture(),
            Some(Action::ToggleFullscreen) => {
                let is_windowed = self.window.fullscreen().is_none();
                self.window.set_fullscreen(is_windowed.then_some(Fullscreen::Borderless(None)));
            }
            None => self.send(keys::input(event)),
        }
    }

    /// Sends the pointer's movement so far, and then `input`, so that a click lands where it was made.
    fn send(&mut self, input: Option<Input>) {
        if let Some(controls) = self.controls {
            self.pointer
                .take_movement()
                .into_iter()
                .chain(input)
                .for_each(|input| controls.send(input));
        }
    }

    fn command(&self, command: Command) {
        self.commands.send(command).ok();
    }

    /// Takes the first picture's own size, or as much of it as the monitor holds.
    fn fit_once(&mut self, geometry: Geometry) {
        let mut size = geometry.natural_size();
        if std::mem::replace(&mut self.was_fitted, true) || size.iter().all(|&side| side < TINY) {
            return;
        }
        if let Some(monitor) = self.window.current_monitor().map(|monitor| monitor.size())
            && (size[0] > monitor.width || size[1] > monitor.height)
            && monitor.width.min(monitor.height) >= TINY
        {
            size = geometry.place(monitor.into()).size;
        }
        // Wayland resizes at once, and then sends no event.
        if let Some(size) = self.window.request_inner_size(PhysicalSize::<u32>::from(size)) {
            self.handle(WindowEvent::Resized(size));
        }
    }

    fn claim_focus(&self) {
        #[cfg(target_os = "linux")]
        if let Err(error) = x11::focus_if_unmanaged(&self.window) {
            tracing::debug!("cannot take the focus: {error}");
        }
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.command(Command::Close);
    }
}
