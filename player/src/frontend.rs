//! The window with the gamepads and the clipboard, which last from the launcher through each stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use crate::clipboard::{self, Job};
use crate::controls::{Controls, Target};
use crate::viewer::Viewer;
use crate::window::{self, Command, Message};
use crate::{Error, Options, SaveSettings, Settings, Warn, pad_router};

pub struct Frontend<'a> {
    pub viewer: Viewer,
    pub controls: &'a Controls,
    clipboard: Option<Sender<Job>>,
    stop: &'a AtomicBool,
    save: Option<SaveSettings<'a>>,
}

/// Runs `work` on a thread beside the window's. Only a launcher has settings to `save`.
pub fn run(
    options: &Options<'_>,
    save: Option<SaveSettings<'_>>,
    work: impl FnOnce(&mut Frontend<'_>) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let (controls, finished) = (Arc::new(Controls::default()), AtomicBool::new(false));
    window::run(options.window(save.is_some()), Some(&controls), |window| {
        std::thread::scope(|scope| {
            // A panic too must end the other threads, or the scope would wait for them for ever.
            scopeguard::defer!(finished.store(true, Ordering::Relaxed));
            let clipboard = window.as_ref().map(|it| clipboard::start(it, controls.clone()));
            if let Some(commands) = window.as_ref().map(|handle| handle.sender.clone()) {
                let (controls, finished) = (&controls, &finished);
                scope.spawn(move || pad_router::serve(controls, &commands, finished));
            }
            let viewer =
                Viewer::new(window, Some(&options.backend), options.settings, options.warn)?;
            work(&mut Frontend { viewer, controls: &controls, clipboard, stop: options.stop, save })
        })
    })
}

impl Frontend<'_> {
    /// Whether the user has closed the window or stopped the program.
    pub fn is_closed(&self) -> bool {
        self.viewer.is_closed() || self.stop.load(Ordering::Relaxed)
    }

    pub fn has_launcher(&self) -> bool {
        self.save.is_some()
    }

    pub fn set_target(&self, target: Target) {
        if self.controls.set_target(target) {
            self.viewer.tell_window(Message::Wake);
        }
    }

    pub fn use_clipboard(&self, job: Job) {
        self.clipboard.as_ref().map(|clipboard| clipboard.send(job));
    }

    /// Takes up the settings as a page has left them.
    pub fn change_settings(&mut self, settings: Settings) -> Result<(), Error> {
        let old = self.viewer.settings();
        if settings != old
            && let Some(Err(cause)) = self.save.map(|save| save(&old, &settings))
        {
            self.warn(format!("The setting is not saved: {cause}"));
        }
        self.viewer.set_settings(settings)
    }

    /// `warn`, for another thread to call. A launcher shows the error too, as it may have no terminal.
    pub fn warner(&self, warn: Warn) -> impl Fn(Error) + Clone + Send + use<> {
        let window = self.viewer.command_sender().filter(|_| self.has_launcher());
        move |error| {
            window.as_ref().map(|window| window.send(Command::Notice(error.sentence())));
            warn(error);
        }
    }

    /// Says `text` in the window and in the terminal, since the user may be looking at either.
    pub fn warn(&mut self, text: String) {
        tracing::warn!("{text}");
        self.viewer.announce(text);
    }
}
