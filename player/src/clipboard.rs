//! This machine's clipboard, on a thread of its own, since reading it waits for another program.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use ondine_stream::{ClipboardText, ToHost};
use winit::window::Window;

use crate::controls::Controls;
use crate::window::{Command, Handle};

/// How often a shared clipboard is read, as no event says that it has changed.
const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// On Windows, writing fails while another program has the clipboard open.
const WRITE_PATIENCE: Duration = Duration::from_secs(3);
const WRITE_PAUSE: Duration = Duration::from_millis(10);

pub enum Job {
    /// Starts or stops sending each new text to the host.
    Share(bool),
    /// The connection is new, so the host has none of our text.
    Forget,
    /// Takes the host's text.
    Store(ClipboardText),
    PasteOnHost,
    PasteOnPage,
}

/// Starts the thread, which ends when the returned sender is dropped.
pub fn start(handle: &Handle, controls: Arc<Controls>) -> Sender<Job> {
    let (window, commands, (sender, jobs)) =
        (handle.window.clone(), handle.sender.clone(), channel());
    std::thread::spawn(move || match Worker::new(&window, &controls, commands) {
        Ok(worker) => worker.run(&jobs),
        Err(error) => tracing::warn!("cannot use the clipboard ({error})"),
    });
    sender
}

struct Worker<'a> {
    clipboard: window_clipboard::Clipboard,
    controls: &'a Controls,
    commands: Sender<Command>,
    is_shared: bool,
    /// The text that last went either way, which need not go again.
    synced: Option<String>,
    /// The text that was last read, with the count of the clipboard's changes then.
    #[cfg(windows)]
    last_read: Option<(u32, String)>,
}

impl<'a> Worker<'a> {
    #[expect(unsafe_code, reason = "on Wayland the clipboard uses the window's own connection")]
    fn new(
        window: &'a Window,
        controls: &'a Controls,
        commands: Sender<Command>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        // SAFETY: the worker cannot outlive the window, which keeps its display open.
        let clipboard = unsafe { window_clipboard::Clipboard::connect(window) }?;
        Ok(Self {
            clipboard,
            controls,
            commands,
            is_shared: false,
            synced: None,
            #[cfg(windows)]
            last_read: None,
        })
    }

    fn run(mut self, jobs: &Receiver<Job>) {
        loop {
            match jobs.recv_timeout(POLL_INTERVAL) {
                Ok(job) => self.work(job),
                Err(RecvTimeoutError::Timeout) => self.send_if_new(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn work(&mut self, job: Job) {
        match job {
            Job::Share(is_shared) => {
                self.is_shared = is_shared;
                self.send_if_new();
            }
            Job::Forget => self.synced = None,
            Job::Store(text) => {
                // After a failure our old text must not count as news, and replace the host's.
                let text = text.into_native();
                match self.write(&text) {
                    Ok(()) => self.synced = Some(text),
                    Err(error) => self.notify(&format!("Cannot set the clipboard ({error})")),
                }
            }
            Job::PasteOnHost => match self.read() {
                Some(text) => _ = self.send(text, ToHost::Paste),
                None => self.notify("The clipboard holds no text"),
            },
            Job::PasteOnPage => {
                let paste = egui::Event::Paste(self.read().unwrap_or_default());
                self.commands.send(Command::Page(paste.into())).ok();
            }
        }
    }

    fn send_if_new(&mut self) {
        if self.is_shared
            && let Some(text) = self.read().filter(|text| Some(text) != self.synced.as_ref())
            && self.send(text.clone(), ToHost::Clipboard)
        {
            self.synced = Some(text);
        }
    }

    /// Returns false if it is worth trying again.
    fn send(&self, text: String, message: fn(ClipboardText) -> ToHost) -> bool {
        let Ok(text) = ClipboardText::from_native(text) else {
            let limit = ClipboardText::MAX_BYTES >> 20;
            self.notify(&format!("The clipboard's text is over {limit} MiB, so it was not sent"));
            return true;
        };
        self.controls.send_message(&message(text))
    }

    fn write(&mut self, text: &str) -> Result<(), Box<dyn std::error::Error>> {
        let deadline = Instant::now() + WRITE_PATIENCE;
        loop {
            match self.clipboard.write(text.into()) {
                Err(_) if cfg!(windows) && Instant::now() < deadline => {
                    std::thread::sleep(WRITE_PAUSE);
                }
                result => return result,
            }
        }
    }

    /// It fails when the clipboard is empty or holds no text.
    #[cfg(not(windows))]
    fn read(&mut self) -> Option<String> {
        self.clipboard.read().ok().filter(|text| !text.is_empty())
    }

    /// While one program has Windows' clipboard open no other can use it, so a text is read only once.
    #[cfg(windows)]
    fn read(&mut self) -> Option<String> {
        let changes = crate::window::clipboard_changes();
        if self.last_read.as_ref().is_none_or(|(read_at, _)| *read_at != changes) {
            self.last_read = self.clipboard.read().ok().map(|text| (changes, text));
        }
        self.last_read.as_ref().map(|(_, text)| text.clone()).filter(|text| !text.is_empty())
    }

    fn notify(&self, text: &str) {
        self.commands.send(Command::Notice(text.into())).ok();
    }
}
