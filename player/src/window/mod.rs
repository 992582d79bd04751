//! The window's event loop on the main thread, and what it and the decoding thread tell each other.

mod cursor;
mod keys;
#[cfg(target_os = "linux")]
mod linux;
mod menu_gestures;
mod open;
mod pointer;
#[cfg(windows)]
mod windows;
#[cfg(any(windows, test))]
mod windows_keys;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use ondine_stream::{Fraction, Pointer, Size};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{DeviceEvent, DeviceId, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop, EventLoopProxy};
use winit::window::{Window, WindowId};

#[cfg(target_os = "linux")]
use self::linux::Platform;
use self::open::OpenWindow;
#[cfg(windows)]
use self::windows::Platform;
#[cfg(windows)]
pub use self::windows::clipboard_changes;
use crate::Error;
use crate::controls::Controls;
use crate::present::Geometry;
use crate::ui::input::UiEvent;

/// What the decoding thread is told.
#[derive(Debug)]
pub enum Command {
    Redraw,
    Resize(PhysicalSize<u32>),
    State(WindowState),
    ToggleStatistics,
    Close,
    Page(UiEvent),
    Notice(String),
    Request(Request),
}

/// What the user asks of whatever is playing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Seek(Seek),
    ToggleMenu,
    /// A second tap may come before the menu has opened, and must not close it.
    OpenMenu,
    PasteOnHost,
    /// Ctrl+V, which must not reach the host even if the page has closed meanwhile.
    PasteOnPage,
    /// Ends the stream, but not a launcher that started it.
    Leave,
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

/// What the window has of the desktop.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WindowState {
    /// The pixels of the monitor that it is on.
    pub screen_size: Option<Size>,
    pub refresh_rate: Option<Fraction>,
    pub scale_factor: f32,
    pub is_fullscreen: bool,
    /// Whether the pointer is captured whenever a stream has the focus.
    pub captures_pointer: bool,
    /// Whether the desktop's shortcuts come to the window.
    pub has_keyboard: bool,
    /// Whether the user has called up the button that opens a stream's menu.
    pub shows_menu_button: bool,
}

/// What the decoding thread tells the window.
pub enum Message {
    Picture(Option<Geometry>),
    HostPointer(Arc<Pointer>),
    Title(String),
    Fullscreen(bool),
    CapturePointer(bool),
    KeepAwake(bool),
    /// See [`Handle::wake`].
    Wake,
    Finished,
}

/// How the window starts.
pub struct WindowOptions<'a> {
    pub title: &'a str,
    pub fullscreen: bool,
    /// Whether it is sized for the launcher, and not for the first picture.
    pub is_launcher: bool,
}

/// The decoding thread's hold on the window, which closes when this is dropped.
pub struct Handle {
    pub window: Arc<Window>,
    /// As last told. Asking the window would panic if another program had just destroyed it.
    pub size: PhysicalSize<u32>,
    pub state: WindowState,
    pub commands: Receiver<Command>,
    /// Lets further threads send commands.
    pub sender: Sender<Command>,
    messages: EventLoopProxy<Message>,
}

impl Handle {
    pub fn send(&self, message: Message) {
        self.messages.send_event(message).ok();
    }

    /// Has the window look for events. Call it after each use of the display. On X11 both threads share
    /// one connection, and while this one waits for a reply it also reads any events off the socket. The
    /// window sleeps on that socket, so it would not notice them until the next event came.
    pub fn wake(&self) {
        self.send(Message::Wake);
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.send(Message::Finished);
    }
}

/// Runs `work` beside a window, or alone if there are no `options`. Input goes where `controls` say,
/// and without them the keys are those of a file player.
pub fn run(
    options: Option<WindowOptions<'_>>,
    controls: Option<&Controls>,
    work: impl FnOnce(Option<Handle>) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let Some(options) = options else { return work(None) };
    // winit's own message is mostly the path of its source.
    let events = EventLoop::with_user_event().build().map_err(|_| Error::NoDisplay)?;
    let (opened, opening) = channel::<Result<Handle, Error>>();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || work(Some(opening.recv().map_err(Error::window)??)));
        let mut app =
            App { options, controls, messages: events.create_proxy(), opened, open: None };
        let result = events.run_app(&mut app).map_err(Error::window);
        drop(app);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(result)
    })
}

struct App<'a> {
    options: WindowOptions<'a>,
    controls: Option<&'a Controls>,
    messages: EventLoopProxy<Message>,
    opened: Sender<Result<Handle, Error>>,
    open: Option<OpenWindow<'a>>,
}

impl ApplicationHandler<Message> for App<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let (sender, commands) = channel();
        let open = OpenWindow::new(event_loop, &self.options, self.controls, sender.clone());
        let handle = open.map(|open| {
            let OpenWindow { window, size, state, .. } = self.open.insert(open);
            let (window, messages) = (window.clone(), self.messages.clone());
            Handle { window, size: *size, state: *state, commands, sender, messages }
        });
        if handle.is_err() {
            event_loop.exit();
        }
        self.opened.send(handle).ok();
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, message: Message) {
        match (message, &mut self.open) {
            (Message::Finished, _) => event_loop.exit(),
            (message, Some(open)) => open.receive(message),
            (_, None) => {}
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        // Any request about a window that another program has destroyed would fail.
        self.open.take_if(|_| event == WindowEvent::Destroyed);
        if let Some(open) = &mut self.open {
            open.handle(event);
        }
    }

    fn device_event(&mut self, _: &ActiveEventLoop, _: DeviceId, event: DeviceEvent) {
        if let Some(open) = &mut self.open {
            open.pointer.note_raw(&event);
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if let Some(open) = &mut self.open {
            open.settle(event_loop);
        }
    }
}
