//! Turns everything that a running host does with its config folder into jobs, since a disk can be
//! slow. Their results come back in the order in which the jobs were queued.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError, mpsc},
    time::Instant,
};

use super::{
    authentication::{Authenticator, Request, Response},
    client::ClientId,
};
use crate::{Peer, Refusal, quic::Job};

pub(super) enum StoreResult {
    /// The answer to a client's message.
    Response(ClientId, Result<Response, Refusal>),
    /// The peers that are paired now.
    Peers(Result<Vec<Peer>, Refusal>),
}

pub(super) struct StoreJobs {
    /// Only the jobs lock it, and they run one at a time.
    authenticator: Arc<Mutex<Authenticator>>,
    queue: VecDeque<Job>,
    sender: mpsc::Sender<StoreResult>,
    results: mpsc::Receiver<StoreResult>,
}

impl StoreJobs {
    pub fn new(authenticator: Authenticator) -> Self {
        let (sender, results) = mpsc::channel();
        let authenticator = Arc::new(Mutex::new(authenticator));
        Self { authenticator, queue: VecDeque::new(), sender, results }
    }

    pub fn authenticate(&mut self, now: Instant, id: ClientId, request: Request) {
        self.push(move |it| StoreResult::Response(id, it.respond(now, request)));
    }

    pub fn read_peers(&mut self, now: Instant) {
        self.push(move |authenticator| {
            // Asking for the offer deletes one that has expired, even if no player ever connects.
            let _ = authenticator.offer(now);
            StoreResult::Peers(authenticator.keystore.peers().map_err(Refusal::from))
        });
    }

    pub fn poll_job(&mut self) -> Option<Job> {
        self.queue.pop_front()
    }

    pub fn poll_result(&mut self) -> Option<StoreResult> {
        self.results.try_recv().ok()
    }

    fn push(&mut self, work: impl FnOnce(&mut Authenticator) -> StoreResult + Send + 'static) {
        let (authenticator, sender) = (self.authenticator.clone(), self.sender.clone());
        self.queue.push_back(Box::new(move || {
            let result = work(&mut authenticator.lock().unwrap_or_else(PoisonError::into_inner));
            // It fails only if the host is gone.
            let _ = sender.send(result);
        }));
    }
}
