//! The network thread, which runs a node on a socket and the real clock.
//!
//! The application's threads share the node with it through one lock. The network thread holds that
//! lock only to change the node's state. It reads and writes the socket and runs the node's jobs
//! with the lock released, so that one player's work does not hold up the threads of the others.

use std::{
    io,
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use quinn_proto::Transmit;

use super::{
    Node, Packet,
    platform::{Poller, Waker},
    socket::{self, Socket},
};
use crate::clock::earliest;

/// How long a node may take to finish its streams once its driver is dropped.
const LINGER: Duration = Duration::from_secs(1);
/// The most reads in a row, so that a flood of packets cannot starve the timers and the sending.
const MAX_READS: usize = 64;
/// The longest time spent sending, so that a processor too slow for the pace still reads feedback.
const MAX_SENDING: Duration = Duration::from_millis(2);
/// While the socket is full the pacer is always due, so a shorter wait would be a busy loop.
const MIN_BLOCKED_WAIT: Duration = Duration::from_millis(1);

/// A node, shared between the network thread and the application's.
pub(crate) struct Shared<N> {
    node: Mutex<N>,
    /// Notified when the node has something new for the application.
    has_events: Condvar,
    waker: Waker,
    shut_down_by: OnceLock<Instant>,
    /// The file in which Linux keeps the network thread's processor time.
    #[cfg(feature = "sim")]
    schedstat: Option<std::path::PathBuf>,
}

impl<N> Shared<N> {
    pub fn lock(&self) -> MutexGuard<'_, N> {
        self.node.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the node and wakes the network thread to act on it.
    pub fn change<T>(&self, change: impl FnOnce(&mut N, Instant) -> T) -> T {
        let result = change(&mut self.lock(), Instant::now());
        self.waker.wakeup();
        result
    }

    /// Waits until `take` returns something.
    pub fn wait<T>(
        &self,
        timeout: Duration,
        mut take: impl FnMut(&mut N) -> Option<T>,
    ) -> Option<T> {
        let mut taken = None;
        drop(self.has_events.wait_timeout_while(self.lock(), timeout, |node| {
            taken = take(node);
            taken.is_none()
        }));
        taken
    }

    /// The processor time that the network thread has used, where the system tells.
    #[cfg(feature = "sim")]
    pub fn processor_time(&self) -> Option<Duration> {
        let fields = std::fs::read_to_string(self.schedstat.as_ref()?).ok()?;
        Some(Duration::from_nanos(fields.split(' ').next()?.parse().ok()?))
    }
}

/// Owns the network thread. Dropping it closes the node's connections.
pub(crate) struct Driver<N> {
    pub shared: Arc<Shared<N>>,
    thread: Option<JoinHandle<()>>,
}

impl<N: Node + Send + 'static> Driver<N> {
    pub fn start(node: N, socket: Socket) -> io::Result<Self> {
        // A poller cannot move between threads, so the new thread makes it and reports back.
        let (report, started) = mpsc::channel();
        let thread = thread::Builder::new().name("ondine-network".into()).spawn(move || {
            match NetworkThread::new(node, socket) {
                Ok(thread) => {
                    drop(report.send(Ok(thread.shared.clone())));
                    thread.run();
                }
                Err(error) => drop(report.send(Err(error))),
            }
        })?;
        Ok(Self { shared: started.recv().map_err(io::Error::other)??, thread: Some(thread) })
    }
}

impl<N> Drop for Driver<N> {
    fn drop(&mut self) {
        self.shared.shut_down_by.get_or_init(|| Instant::now() + LINGER);
        self.shared.waker.wakeup();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

struct NetworkThread<N> {
    shared: Arc<Shared<N>>,
    socket: Socket,
    poller: Poller,
    received: Vec<Packet>,
    send_buffer: Vec<u8>,
    /// The batch in `send_buffer`, if the socket had no room for it.
    blocked: Option<Transmit>,
}

impl<N: Node> NetworkThread<N> {
    fn new(node: N, socket: Socket) -> io::Result<Self> {
        let poller = Poller::new(&socket.udp)?;
        let shared = Arc::new(Shared {
            node: Mutex::new(node),
            has_events: Condvar::new(),
            waker: poller.waker(),
            shut_down_by: OnceLock::new(),
            #[cfg(feature = "sim")]
            schedstat: std::fs::canonicalize("/proc/thread-self/schedstat").ok(),
        });
        let (received, send_buffer) = (Vec::new(), Vec::new());
        Ok(Self { shared, socket, poller, received, send_buffer, blocked: None })
    }

    fn run(mut self) {
        loop {
            // Reading comes first, so that no deadline passes for a packet that has in fact arrived.
            let now = self.receive();
            Self::update(&self.shared, |node| node.advance(now));
            self.transmit();
            let deadline = self.shared.shut_down_by.get().copied();
            if deadline.is_some_and(|it| self.shared.lock().shut_down(Instant::now(), now >= it)) {
                self.transmit();
                self.shared.has_events.notify_all();
                return;
            }
            let wake = earliest([self.shared.lock().next_wake(), deadline]);
            self.sleep(wake);
        }
    }

    /// Changes the node, and wakes the application if that gave it something new.
    fn update(shared: &Shared<N>, change: impl FnOnce(&mut N)) {
        let mut node = shared.lock();
        let before = node.event_count();
        change(&mut node);
        let has_events = node.event_count() != before;
        drop(node);
        if has_events {
            shared.has_events.notify_all();
        }
    }

    /// Gives the node the packets that are waiting, and returns the time of the last read.
    fn receive(&mut self) -> Instant {
        let mut now = Instant::now();
        for _ in 0..MAX_READS {
            let may_have_more = self.socket.receive(|read_at, packet| {
                now = read_at;
                self.received.push(packet);
            });
            if !self.received.is_empty() {
                Self::update(&self.shared, |node| {
                    self.received.drain(..).for_each(|packet| node.receive(now, packet));
                });
            }
            if !may_have_more {
                break;
            }
        }
        now
    }

    /// Runs the node's jobs and sends all that is due, until the socket is full.
    fn transmit(&mut self) {
        let started = Instant::now();
        loop {
            let mut node = self.shared.lock();
            let now = Instant::now();
            if let Some(job) = node.poll_job() {
                drop(node);
                job();
                Self::update(&self.shared, |node| node.advance(Instant::now()));
                continue;
            }
            if now - started > MAX_SENDING && node.next_wake().is_some_and(|wake| wake <= now) {
                return;
            }
            let transmit = self.blocked.take().or_else(|| {
                self.send_buffer.clear();
                node.poll_transmit(now, self.socket.max_batch(), &mut self.send_buffer)
            });
            drop(node);
            let Some(transmit) = transmit else { return };
            match self.socket.send(&transmit, &self.send_buffer) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.blocked = Some(transmit);
                    return;
                }
                Err(error) => {
                    tracing::debug!("cannot send to {}: {error}", transmit.destination);
                    self.shared.lock().on_send_failed(now, &transmit, socket::failure(&error));
                }
            }
        }
    }

    fn sleep(&mut self, wake: Option<Instant>) {
        let is_blocked = self.blocked.is_some();
        let least = if is_blocked { MIN_BLOCKED_WAIT } else { Duration::ZERO };
        let timeout = wake.map(|wake| wake.saturating_duration_since(Instant::now()).max(least));
        // A failed wait only ends early, and the next turn of the loop tries again.
        if let Err(error) = self.poller.wait(timeout, is_blocked) {
            tracing::debug!("cannot wait for the socket: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::{super::Job, *};

    /// A node with no timer, which has a job only when a test gives it one.
    struct Idle(Option<Job>);

    impl Node for Idle {
        fn receive(&mut self, _: Instant, _: Packet) {}

        fn advance(&mut self, _: Instant) {}

        fn poll_job(&mut self) -> Option<Job> {
            self.0.take()
        }

        fn poll_transmit(&mut self, _: Instant, _: usize, _: &mut Vec<u8>) -> Option<Transmit> {
            None
        }

        fn next_wake(&mut self) -> Option<Instant> {
            None
        }
    }

    #[test]
    fn a_change_wakes_the_thread_and_its_job_runs_with_the_node_unlocked() {
        let socket = Socket::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let driver = Driver::start(Idle(None), socket).unwrap();
        for _ in 0..100 {
            let (shared, (report, was_unlocked)) = (driver.shared.clone(), mpsc::channel());
            let job = move || report.send(shared.node.try_lock().is_ok()).unwrap();
            driver.shared.change(|node, _| node.0 = Some(Box::new(job)));
            assert_eq!(was_unlocked.recv_timeout(Duration::from_secs(60)), Ok(true));
        }
    }

    #[test]
    #[cfg(unix)]
    fn only_a_blocked_wait_ends_when_the_socket_has_room() {
        let socket = std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let mut poller = Poller::new(&socket).unwrap();
        for _ in 0..2 {
            poller.wait(None, true).unwrap();
            let (started, timeout) = (Instant::now(), Duration::from_millis(2));
            poller.wait(Some(timeout), false).unwrap();
            assert!(started.elapsed() >= timeout);
        }
    }
}
