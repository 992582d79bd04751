//! Starting sessions of the portal with as few dialogs as can be, and without waiting for any.
//!
//! The portal uses up a restore token as soon as it is shown one, and gives the next only when the
//! session has started. So requests run one at a time, and each runs to its end on a thread of its
//! own, even if the player that wanted it has left.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::tokens::StoredToken;
use crate::{Error, Permission};

/// The portal does not say whether it shows a dialog. A request that takes this long is taken to.
const DIALOG_DELAY: Duration = Duration::from_secs(1);
/// The same for a request with a token, which seldom needs one.
const RESTORED_DIALOG_DELAY: Duration = Duration::from_secs(5);
/// A session that nobody has taken by this time is no longer wanted, and is closed.
const UNCLAIMED_TIME: Duration = Duration::from_secs(2);
const ANSWER_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A session that the portal has started. Dropping it closes it.
pub trait PortalSession: Send + Sync + 'static {
    /// What the user allows by it.
    const PERMISSION: Permission;

    /// Whether the desktop has closed it.
    fn is_closed(&self) -> bool;

    fn restore_token(&self) -> Option<&str>;
}

/// The user's consent to one kind of session.
pub struct Consent<S>(Arc<Mutex<State<S>>>);

struct State<S> {
    token: StoredToken,
    request: Request<S>,
    /// A session that came with no token. It stays open and serves every player, because another
    /// would need a dialog.
    kept: Option<Arc<S>>,
}

enum Request<S> {
    Idle,
    Running { shows_dialog_from: Instant },
    Answered { at: Instant, answer: Result<Arc<S>, Error> },
    Refused,
}

impl<S: PortalSession> Consent<S> {
    pub fn new(token: StoredToken) -> Self {
        Self(Arc::new(Mutex::new(State { token, request: Request::Idle, kept: None })))
    }

    /// A session, if one is ready. Otherwise this has `start` make one from the token, and fails with
    /// [`Error::Starting`] or [`Error::AwaitingConsent`] until it is called after that has finished.
    pub fn poll(
        &self,
        start: impl FnOnce(Option<&str>) -> Result<S, Error> + Send + 'static,
    ) -> Result<Arc<S>, Error> {
        let mut state = lock(&self.0);
        state.kept.take_if(|session| session.is_closed());
        match (std::mem::replace(&mut state.request, Request::Idle), &state.kept) {
            (Request::Answered { answer, .. }, _) => answer,
            (Request::Idle, Some(session)) => Ok(session.clone()),
            (Request::Idle, None) => {
                let token = state.token.get();
                let delay = if token.is_some() { RESTORED_DIALOG_DELAY } else { DIALOG_DELAY };
                state.request = Request::Running { shows_dialog_from: Instant::now() + delay };
                let state = self.0.clone();
                std::thread::spawn(move || deliver(&state, start(token.as_deref())));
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
            (Request::Refused, _) => {
                state.request = Request::Refused;
                Err(Error::PortalRefused(S::PERMISSION))
            }
        }
    }

    /// Whether a session can be started without a dialog.
    pub fn is_remembered(&self) -> bool {
        lock(&self.0).token.get().is_some()
    }

    /// Whether the user said no, after which nothing is asked before [`Self::ask_again`].
    pub fn is_refused(&self) -> bool {
        matches!(lock(&self.0).request, Request::Refused)
    }

    pub fn ask_again(&self) {
        let mut state = lock(&self.0);
        if matches!(state.request, Request::Refused) {
            state.request = Request::Idle;
        }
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
    }
}

/// Leaves a request's answer for the next poll.
fn deliver<S: PortalSession>(shared: &Mutex<State<S>>, answer: Result<S, Error>) {
    let (answer, answered) = (answer.map(Arc::new), Instant::now());
    let mut state = lock(shared);
    if let Ok(session) = &answer {
        state.token.set(session.restore_token().map(Into::into));
        state.kept = session.restore_token().is_none().then(|| session.clone());
    }
    let had_dialog = matches!(state.request,
        Request::Running { shows_dialog_from } if shows_dialog_from <= answered);
    state.request = match answer {
        Err(Error::PortalRefused(_)) => Request::Refused,
        // GNOME reports a dialog that its user has closed as a failure, and not as cancelled.
        Err(Error::Portal(cause))
            if had_dialog && matches!(cause.downcast_ref(), Some(ashpd::Error::Response(_))) =>
        {
            Request::Refused
        }
        answer => Request::Answered { at: answered, answer },
    };
    drop(state);

    std::thread::sleep(UNCLAIMED_TIME);
    let mut state = lock(shared);
    if matches!(state.request, Request::Answered { at, .. } if at == answered) {
        state.request = Request::Idle;
    }
}

fn lock<S>(state: &Mutex<State<S>>) -> MutexGuard<'_, State<S>> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
