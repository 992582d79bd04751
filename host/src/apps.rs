//! The programs that players may start and end.
//!
//! A player only ever names one. Its command comes from the host's own settings.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use ondine_stream::{App, AppFailure, AppName};

use crate::{POLL_INTERVAL, ProcessGroup, Warn, Warning, lock};

/// An app that exits with an error within this time has failed to start. Later errors are only
/// logged, because many games exit with one when they are closed.
const STARTING_TIME: Duration = Duration::from_secs(30);
/// How long an app that was asked to end has to save its state, before it is killed.
const ENDING_TIME: Duration = Duration::from_secs(5);

/// Each app's program and arguments, in the order in which players see them.
pub type AppCommands = Vec<(AppName, Vec<String>)>;
/// Tells the player that asked for an app that it did not start.
pub type OnFailure = Box<dyn FnOnce(AppFailure) + Send>;

/// A host's apps, which all its players share. Those still running when it is dropped go on running.
pub struct Apps<'a> {
    commands: &'a AppCommands,
    running: Mutex<BTreeMap<AppName, RunningApp>>,
    changes: AtomicU64,
    warn: Warn,
}

struct RunningApp {
    processes: ProcessGroup,
    started: Instant,
    on_failure: Option<OnFailure>,
    /// When it will be killed, once it has been asked to end.
    kill_at: Option<Instant>,
    /// A request to start it that came while it was ending.
    restart: Option<OnFailure>,
}

impl<'a> Apps<'a> {
    pub fn new(commands: &'a AppCommands, warn: Warn) -> Self {
        Self { commands, running: Mutex::default(), changes: AtomicU64::new(0), warn }
    }

    pub fn list(&self) -> Vec<App> {
        let running = self.running();
        let app = |name: &AppName| App { name: name.clone(), running: running.contains_key(name) };
        self.commands.iter().map(|(name, _)| app(name)).collect()
    }

    /// A count that rises whenever [`Self::list`] changes.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// Starts the app, unless it is running.
    pub fn start(&self, name: &AppName, on_failure: OnFailure) {
        let Some((_, command)) = self.commands.iter().find(|(listed, _)| listed == name) else {
            return on_failure(AppFailure::NotListed);
        };
        let mut running = self.running();
        if let Some(app) = running.get_mut(name) {
            app.restart = app.kill_at.and(Some(on_failure));
            return;
        }
        match ProcessGroup::spawn(command) {
            Ok(processes) => {
                tracing::info!("Started {name}");
                let (started, on_failure) = (Instant::now(), Some(on_failure));
                let app =
                    RunningApp { processes, started, on_failure, kill_at: None, restart: None };
                running.insert(name.clone(), app);
                self.changes.fetch_add(1, Ordering::Relaxed);
            }
            Err(cause) => {
                on_failure((&cause).into());
                let program = command.first().cloned().unwrap_or_default();
                (self.warn)(Warning::CannotStartApp { name: name.clone(), program, cause });
            }
        }
    }

    /// Asks all of the app's processes to end, and returns whether it ran and had not been asked before.
    pub fn end(&self, name: &AppName) -> bool {
        let mut running = self.running();
        let Some(app) = running.get_mut(name) else { return false };
        app.restart = None;
        let is_news = app.kill_at.is_none();
        if is_news {
            app.processes.terminate();
            app.kill_at = Some(Instant::now() + ENDING_TIME);
        }
        is_news
    }

    /// Notices apps that have ended, and kills those that have outstayed their time.
    pub fn poll(&self) {
        let has_ended = |name: &AppName, app: &mut RunningApp| app.poll(name, self.warn);
        let ended: Vec<_> = self.running().extract_if(.., has_ended).collect();
        for (name, app) in ended {
            tracing::info!("{name} has ended");
            self.changes.fetch_add(1, Ordering::Relaxed);
            if let Some(on_failure) = app.restart {
                self.start(&name, on_failure);
            }
        }
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<AppName, RunningApp>> {
        lock(&self.running)
    }
}

impl RunningApp {
    /// Whether the app has ended. A launcher may exit and leave its game running, so that is only
    /// when the last of its processes has.
    fn poll(&mut self, name: &AppName, warn: Warn) -> bool {
        if self.kill_at.is_some_and(|time| time <= Instant::now()) {
            self.processes.kill();
        }
        let Some(exit) = self.processes.leader_exit() else { return false };
        if let (Err(failure), Some(on_failure), None) = (exit, self.on_failure.take(), self.kill_at)
        {
            if self.started.elapsed() < STARTING_TIME {
                on_failure(failure);
            }
            warn(Warning::AppFailed { name: name.clone(), failure });
        }
        self.processes.has_ended()
    }
}

impl Drop for Apps<'_> {
    /// Sees to the end those apps that were asked to end.
    fn drop(&mut self) {
        self.running().values_mut().for_each(|app| app.restart = None);
        while self.running().values().any(|app| app.kill_at.is_some()) {
            std::thread::sleep(POLL_INTERVAL);
            self.poll();
        }
    }
}
