//! Accepting players, and giving each a thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use ondine_transport::{Host, HostEvent};

use crate::apps::Apps;
use crate::session::{self, HostState};
use crate::{Error, POLL_INTERVAL, Settings, Warn, Warning};

/// Streams to every player that joins `host`. It returns when `stop` is set, or when the source is
/// a file that can no longer be read and no other player is being served. Other troubles go to `warn`.
///
/// Each player has its own source, encoder and threads, so a slow one holds back no other.
pub fn serve(settings: &Settings, host: &Host, stop: &AtomicBool, warn: Warn) -> Result<(), Error> {
    let apps = Apps::new(&settings.apps, warn);
    let state = &HostState { settings, apps, closing: Arc::default(), warn };
    let (closing, players) = (&state.closing, &AtomicUsize::new(0));
    let (report, failures) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let mut failure = None;
        while failure.is_none() && !stop.load(Ordering::Relaxed) {
            match host.next_event(POLL_INTERVAL) {
                Some(HostEvent::Joined(session)) => {
                    players.fetch_add(1, Ordering::Relaxed);
                    let report = report.clone();
                    scope.spawn(move || {
                        let result = session::run(state, &session);
                        let was_last = players.fetch_sub(1, Ordering::Relaxed) == 1;
                        match result {
                            Ok(()) => {}
                            // Closing ends a stalled pipe, which then seems to be empty or cut.
                            Err(_) if closing.load(Ordering::Relaxed) => {}
                            Err(error @ (Error::Media(_) | Error::EmptyFile(_))) if was_last => {
                                drop(report.send(error))
                            }
                            Err(cause) => {
                                warn(Warning::CannotServe { player: session.name().into(), cause });
                                session.finish();
                            }
                        }
                    });
                }
                Some(HostEvent::Paired { name }) => tracing::info!("Paired with {name}"),
                Some(HostEvent::Refused { address, refusal }) => {
                    warn(Warning::Refused { address, refusal });
                }
                None => {}
            }
            state.apps.poll();
            failure = failures.try_recv().ok();
        }
        closing.store(true, Ordering::Relaxed);
        failure.map_or(Ok(()), Err)
    })
}
