//! A stream of sound to or from a device, which is opened again whenever it fails.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ondine_stream::sound::{ChannelLayout, DEVICE_SAMPLES};

use crate::Error;

/// The pause before a device that has failed is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// The longest that a running stream goes without checking whether it should stop.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The period of a recording that nobody listens to live. A longer one wakes the sound server less often,
/// but would also delay the sound of every program that leaves the choice to others.
const RECORDING_PERIOD: u32 = 512;

/// What a stream is connected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// The default output, which it plays on.
    Speakers,
    /// The default input, which it records.
    Microphone,
    /// Whatever the default output plays, which it records. This needs PipeWire or Windows.
    Monitor,
    /// A new microphone for other programs to record, which it plays into. This needs PipeWire.
    VirtualMicrophone,
}

impl Endpoint {
    pub(crate) fn is_output(self) -> bool {
        matches!(self, Self::Speakers | Self::VirtualMicrophone)
    }
}

/// Plays or records until it is dropped.
pub struct Stream {
    /// Nothing is ever sent. The thread stops when this is dropped.
    running: Option<mpsc::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Stream {
    /// Starts a stream at [`ondine_stream::sound::RATE`]. `process` gets each period's interleaved
    /// samples, to fill if the stream plays and to read if it records. `report` is told when the
    /// stream starts to run, and once for each time that it cannot.
    pub fn start(
        endpoint: Endpoint,
        layout: ChannelLayout,
        mut process: impl FnMut(&mut [f32]) + Send + 'static,
        report: impl FnMut(Result<(), Error>) + Send + 'static,
    ) -> Self {
        Self::spawn(endpoint, layout, DEVICE_SAMPLES, move |samples, _| process(samples), report)
    }

    /// The same for a recording that must stay in step with a picture. `collect` is also told when each
    /// period's first sample was heard. That time is late by however long the thread took to wake.
    pub fn record(
        endpoint: Endpoint,
        layout: ChannelLayout,
        mut collect: impl FnMut(&[f32], Instant) + Send + 'static,
        report: impl FnMut(Result<(), Error>) + Send + 'static,
    ) -> Self {
        let process = move |samples: &mut [f32], age| {
            let now = Instant::now();
            collect(samples, now.checked_sub(age).unwrap_or(now));
        };
        Self::spawn(endpoint, layout, RECORDING_PERIOD, process, report)
    }

    fn spawn(
        endpoint: Endpoint,
        layout: ChannelLayout,
        period: u32,
        process: impl FnMut(&mut [f32], Duration) + Send + 'static,
        report: impl FnMut(Result<(), Error>) + Send + 'static,
    ) -> Self {
        let (running, stop) = mpsc::channel();
        let process = Process(Arc::new(Mutex::new(process)));
        let report = Box::new(report);
        let worker = Worker { endpoint, layout, period, process, report, is_running: None, stop };
        Self { running: Some(running), thread: Some(std::thread::spawn(move || worker.run())) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.running = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}

type ProcessFn = dyn FnMut(&mut [f32], Duration) + Send;

/// The caller's function for each period, shared by the devices that are opened one after another.
#[derive(Clone)]
pub(crate) struct Process(Arc<Mutex<ProcessFn>>);

impl Process {
    pub fn call(&self, samples: &mut [f32]) {
        self.call_recorded(samples, Duration::ZERO);
    }

    /// Passes on recorded samples, of which the first was heard `age` ago.
    pub fn call_recorded(&self, samples: &mut [f32], age: Duration) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)(samples, age);
    }
}

/// The state of a stream's thread.
pub(crate) struct Worker {
    pub endpoint: Endpoint,
    pub layout: ChannelLayout,
    /// How many samples of each channel to ask the device for at a time.
    #[cfg_attr(windows, expect(dead_code, reason = "Windows chooses the period itself"))]
    pub period: u32,
    pub process: Process,
    report: Box<dyn FnMut(Result<(), Error>) + Send>,
    /// What was last reported.
    is_running: Option<bool>,
    stop: mpsc::Receiver<()>,
}

impl Worker {
    fn run(mut self) {
        #[cfg(not(windows))]
        let mut needs_pipewire =
            !matches!(self.endpoint, Endpoint::Speakers | Endpoint::Microphone);
        loop {
            #[cfg(not(windows))]
            let result = self.run_on_unix(&mut needs_pipewire);
            #[cfg(windows)]
            let result = crate::wasapi::run(&mut self);
            let Err(error) = result else { return };
            self.report(Err(error));
            if self.is_stopped_within(RETRY_INTERVAL) {
                return;
            }
        }
    }

    #[cfg(not(windows))]
    fn run_on_unix(&mut self, needs_pipewire: &mut bool) -> Result<(), Error> {
        #[cfg(target_os = "linux")]
        let result = crate::pipewire::run(self);
        #[cfg(not(target_os = "linux"))]
        let result = Err(Error::NoServer);
        // While PipeWire restarts, taking the sound card directly would keep it from PipeWire.
        *needs_pipewire |= self.is_running == Some(true);
        if result.is_err() && !*needs_pipewire { crate::system::run(self) } else { result }
    }

    /// Passes on a state that differs from the last.
    pub fn report(&mut self, state: Result<(), Error>) {
        if self.is_running.replace(state.is_ok()) != Some(state.is_ok()) {
            (self.report)(state);
        }
    }

    pub fn is_stopped_within(&self, time: Duration) -> bool {
        self.stop.recv_timeout(time) != Err(RecvTimeoutError::Timeout)
    }
}
