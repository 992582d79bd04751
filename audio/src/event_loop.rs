//! PipeWire's loop, for a thread that runs it only now and then.

#![expect(unsafe_code, reason = "the bindings have no safe form of these calls")]

use std::time::Duration;

use pipewire::context::ContextRc;
use pipewire::loop_::Timeout;
use pipewire::main_loop::MainLoopRc;

/// A loop whose callbacks run only in [`EventLoop::dispatch`], on the thread that made it.
///
/// While no thread has entered a loop, PipeWire runs a stream's `process` callback straight from its
/// data thread, where it would race with the stream's owner. So this stays entered until it is dropped,
/// which must be after its streams are.
pub struct EventLoop(MainLoopRc);

impl EventLoop {
    /// This also initialises PipeWire's library, and keeps it from writing to the terminal unless the
    /// user has set `PIPEWIRE_DEBUG`. Its failures still reach the caller as errors.
    pub fn new() -> Result<Self, pipewire::Error> {
        static STARTED: std::sync::Once = std::sync::Once::new();
        STARTED.call_once(|| {
            pipewire::init();
            if std::env::var_os("PIPEWIRE_DEBUG").is_none() {
                // SAFETY: the library is initialised, and this only sets its level to one that it defines.
                unsafe { pipewire::sys::pw_log_set_level(pipewire::spa::sys::SPA_LOG_LEVEL_NONE) };
            }
        });
        let main_loop = MainLoopRc::new(None)?;
        // SAFETY: dropping leaves the loop, and does so on this thread since the loop is not `Send`.
        unsafe { main_loop.loop_().enter() };
        Ok(Self(main_loop))
    }

    /// A context from which to connect to a daemon.
    pub fn context(&self) -> Result<ContextRc, pipewire::Error> {
        ContextRc::new(&self.0, None)
    }

    /// Waits up to `timeout` for events, runs their callbacks, and returns whether there were any.
    pub fn dispatch(&self, timeout: Duration) -> bool {
        // PipeWire counts whole milliseconds, and rounding down would spin.
        let timeout = Duration::from_millis(timeout.as_micros().div_ceil(1000) as u64);
        self.0.loop_().iterate(Timeout::Finite(timeout)) > 0
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        // SAFETY: this thread entered the loop in `new`.
        unsafe { self.0.loop_().leave() };
    }
}
