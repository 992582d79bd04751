//! Starting sessions of the portal with as few dialogs as can be, and without waiting for any.
//!
//! The portal uses up a restore token as soon as it is shown one, and gives the next only when the
//! session has started. So requests run one at a time, and each runs to its end on a thread of its
//! own, even if the player that wanted it has left. That thread then watches how the session ends.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use super::stop::StopDetector;
use super::tokens::StoredToken;
use crate::{Error, POLL_INTERVAL, Permission};

/// The portal does not say whether it shows a dialog. A request that takes this long is taken to.
const DIALOG_DELAY: Duration = Duration::from_secs(1);
/// The same for a request with a token, which seldom needs one.
const RESTORED_DIALOG_DELAY: Duration = Duration::from_secs(5);
/// A session that nobody has had for this long is closed. It is not closed at once, because its picture
/// ends before the portal says that the user has stopped it.
const UNUSED_TIME: Duration = Duration::from_secs(2);
const ANSWER_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A session that the portal has started. Dropping it closes it.
pub trait PortalSession: Send + Sync + 'static {
    /// What the user allows by it.
    const PERMISSION: Permission;

    /// Whether the desktop has closed it, or it has lost a service.
    fn is_closed(&self) -> bool;

    /// Whether the portal or PipeWire has quit.
    fn has_lost_service(&self) -> bool;

    fn restore_token(&self) -> Option<&str>;
}

/// How often the user has stopped a session. Stopping one of any kind takes back every consent.
pub type StopCount = Arc<AtomicU64>;

/// The user's consent to one kind of session.
pub struct Consent<S>(Arc<Mutex<State<S>>>);

struct State<S> {
    token: StoredToken,
    request: Request<S>,
    /// A session that came with no token. It stays open and serves every player, because another
    /// would need a dialog.
    kept: Option<Arc<S>>,
    /// The sessions that are open, or of which it is not yet known why they closed.
    watched: Vec<Weak<S>>,
    /// It stands until the user says yes in a dialog. The token is not used meanwhile.
    denial: Option<Denial>,
    /// Whether that dialog may be shown.
    may_ask_again: bool,
    stops: StopCount,
    /// How many of those have been acted on.
    seen_stops: u64,
}

/// How the user said no.
#[derive(Clone, Copy, PartialEq)]
pub enum Denial {
    /// In a dialog.
    Refused,
    /// With the desktop's button that stops the sharing.
    Stopped,
}

enum Request<S> {
    Idle,
    Running { shows_dialog_from: Instant },
    Answered { at: Instant, answer: Result<Arc<S>, Error> },
}

impl<S: PortalSession> Consent<S> {
    pub fn new(token: StoredToken, stops: StopCount) -> Self {
        Self(Arc::new(Mutex::new(State {
            token,
            request: Request::Idle,
            kept: None,
            watched: Vec::new(),
            denial: None,
            may_ask_again: false,
            stops,
            seen_stops: 0,
        })))
    }

    /// A session, if one is ready. Otherwise this has `start` make one from the token, and fails with
    /// [`Error::Starting`] or [`Error::AwaitingConsent`] until it is called after that has finished.
    pub fn poll(
        &self,
        start: impl FnOnce(Option<&str>) -> Result<S, Error> + Send + 'static,
    ) -> Result<Arc<S>, Error> {
        let mut state = lock(&self.0);
        if !state.may_ask_again {
            state.check()?;
        }
        if state.watched.iter().filter_map(Weak::upgrade).any(|session| session.is_closed()) {
            return Err(Error::Starting);
        }
        match (std::mem::replace(&mut state.request, Request::Idle), &state.kept) {
            (Request::Answered { answer, .. }, _) => answer,
            (Request::Idle, Some(session)) => Ok(session.clone()),
            (Request::Idle, None) => {
                let token = state.token.get().filter(|_| state.denial.is_none());
                let delay = if token.is_some() { RESTORED_DIALOG_DELAY } else { DIALOG_DELAY };
                state.request = Request::Running { shows_dialog_from: Instant::now() + delay };
                let (shared, stops) = (self.0.clone(), state.seen_stops);
                std::thread::spawn(move || run_request(&shared, stops, || start(token.as_deref())));
                Err(Error::Starting)
            }
            (running @ Request::Running { shows_dialog_from }, _) => {
                state.request = running;
                let has_dialog = shows_dialog_from <= Instant::now();
                Err(if has_dialog {
                    Error::AwaitingConsent(S::PERMISSION)
                } else {
                    Error::Starting
                })
            }
        }
    }

    /// Whether a session can be started without a dialog.
    pub fn is_remembered(&self) -> bool {
        lock(&self.0).token.get().is_some()
    }

    /// Fails from when the user says no until the user says yes.
    pub fn check(&self) -> Result<(), Error> {
        lock(&self.0).check()
    }

    /// Lets the dialog be shown once more, if the user has said no in one of these ways.
    pub fn ask_again_after(&self, denials: &[Denial]) {
        let mut state = lock(&self.0);
        state.may_ask_again = state.denial.is_some_and(|denial| denials.contains(&denial));
    }

    /// Stops giving out `session`, if it is the one that is kept open.
    pub fn discard(&self, session: &Arc<S>) {
        lock(&self.0).kept.take_if(|kept| Arc::ptr_eq(kept, session));
    }
}

impl<S> Drop for Consent<S> {
    /// A host that quit in the middle of a request would lose the token.
    fn drop(&mut self) {
        while matches!(lock(&self.0).request,
            Request::Running { shows_dialog_from } if Instant::now() < shows_dialog_from)
        {
            std::thread::sleep(ANSWER_POLL_INTERVAL);
        }
        lock(&self.0).kept = None;
    }
}

impl<S: PortalSession> State<S> {
    fn check(&self) -> Result<(), Error> {
        match self.denial {
            None => Ok(()),
            Some(Denial::Refused) => Err(Error::PortalRefused(S::PERMISSION)),
            Some(Denial::Stopped) => Err(Error::SharingStopped),
        }
    }

    /// Leaves the answer for the next poll. Its request began after `stops` stops.
    fn deliver(&mut self, answer: Result<Arc<S>, Error>, stops: u64, at: Instant) {
        let had_dialog = matches!(std::mem::replace(&mut self.request, Request::Idle),
            Request::Running { shows_dialog_from } if shows_dialog_from <= at);
        let is_refusal = match &answer {
            Err(Error::PortalRefused(_)) => true,
            // GNOME reports a dialog that its user has closed as a failure, and not as cancelled.
            Err(Error::Portal(cause)) => {
                had_dialog && matches!(cause.downcast_ref(), Some(ashpd::Error::Response(_)))
            }
            _ => false,
        };
        if let Ok(session) = &answer {
            self.token.set(session.restore_token().map(Into::into));
        }
        if is_refusal {
            (self.denial, self.may_ask_again) = (Some(Denial::Refused), false);
        } else if stops == self.seen_stops {
            if let Ok(session) = &answer {
                self.kept = session.restore_token().is_none().then(|| session.clone());
                self.watched.push(Arc::downgrade(session));
                self.denial = None;
            }
            // An answer that nobody claims is soon closed, while a kept session waits for its players.
            if self.kept.is_none() {
                self.request = Request::Answered { at, answer };
            }
        }
    }
}

/// Starts a session, and stays until it has ended and nobody can be given it any more.
fn run_request<S: PortalSession>(
    shared: &Mutex<State<S>>,
    stops: u64,
    start: impl FnOnce() -> Result<S, Error>,
) {
    let mut detector = StopDetector::new();
    let (answer, answered) = (start().map(Arc::new), Instant::now());
    let session = answer.as_ref().ok().cloned();
    lock(shared).deliver(answer, stops, answered);
    let withdraw_answer = || {
        let mut state = lock(shared);
        if matches!(state.request, Request::Answered { at, .. } if at == answered) {
            state.request = Request::Idle;
        }
    };
    let Some(session) = session else {
        std::thread::sleep(UNUSED_TIME);
        return withdraw_answer();
    };

    let mut last_used = answered;
    while !session.is_closed() && last_used.elapsed() < UNUSED_TIME {
        detector.iter_mut().for_each(StopDetector::update);
        std::thread::sleep(POLL_INTERVAL);
        let state = lock(shared);
        let is_unclaimed = matches!(state.request, Request::Answered { at, .. } if at == answered);
        if !is_unclaimed && Arc::strong_count(&session) > 1 {
            last_used = Instant::now();
        }
    }
    let was_stopped =
        session.is_closed() && detector.is_some_and(|detector| detector.was_stopped(&*session));
    withdraw_answer();
    let mut state = lock(shared);
    // A stop closes several sessions, and counts once.
    if was_stopped {
        state.stops.fetch_max(stops + 1, Ordering::Relaxed);
    }
    state.kept.take_if(|kept| Arc::ptr_eq(kept, &session));
    state.watched.retain(|watched| watched.as_ptr() != Arc::as_ptr(&session));
}

/// This also acts on a stop, which may have come from a session of another kind.
fn lock<S>(state: &Mutex<State<S>>) -> MutexGuard<'_, State<S>> {
    let mut state = crate::lock(state);
    let stops = state.stops.load(Ordering::Relaxed);
    if std::mem::replace(&mut state.seen_stops, stops) != stops {
        state.denial.get_or_insert(Denial::Stopped);
        (state.may_ask_again, state.kept) = (false, None);
        if matches!(state.request, Request::Answered { .. }) {
            state.request = Request::Idle;
        }
    }
    state
}
