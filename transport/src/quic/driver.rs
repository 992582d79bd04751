//! The thread that joins a node to a socket and the real clock.

use std::{
    fs, io,
    net::{Ipv4Addr, UdpSocket},
    path::PathBuf,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use quinn_proto::Transmit;
use rustix::event::{PollFd, PollFlags, poll};

use super::{
    Node,
    socket::{self, Socket},
};

/// How long a node may take to leave in good order.
const LINGER: Duration = Duration::from_secs(1);
/// Reads in a row, before timers and the application get their turn.
const MAX_READS: usize = 64;
/// Time spent sending, likewise.
const MAX_SENDING: Duration = Duration::from_millis(2);

/// A node, shared between its thread and the application's.
pub(crate) struct Shared<N> {
    node: Mutex<N>,
    news: Condvar,
    /// Connected to itself: a datagram on it ends the thread's wait.
    bell: UdpSocket,
    rung: AtomicBool,
    leave_by: OnceLock<Instant>,
    /// Where Linux keeps the thread's processor time.
    accounts: OnceLock<PathBuf>,
}

impl<N> Shared<N> {
    pub fn lock(&self) -> MutexGuard<'_, N> {
        self.node.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the node and has the thread act on it.
    pub fn change<T>(&self, change: impl FnOnce(&mut N, Instant) -> T) -> T {
        let result = change(&mut self.lock(), Instant::now());
        self.ring();
        result
    }

    pub fn processor_time(&self) -> Option<Duration> {
        let accounts = fs::read_to_string(self.accounts.get()?).ok()?;
        Some(Duration::from_nanos(accounts.split(' ').next()?.parse().ok()?))
    }

    fn ring(&self) {
        if !self.rung.swap(true, Ordering::AcqRel) && self.bell.send(&[0]).is_err() {
            self.rung.store(false, Ordering::Release);
        }
    }

    /// Waits until `take` gives something.
    pub fn wait<T>(
        &self,
        timeout: Duration,
        mut take: impl FnMut(&mut N) -> Option<T>,
    ) -> Option<T> {
        let mut taken = None;
        drop(self.news.wait_timeout_while(self.lock(), timeout, |node| {
            taken = take(node);
            taken.is_none()
        }));
        taken
    }
}

/// Owns the thread. Dropping it takes leave of the peers.
pub(crate) struct Driver<N> {
    pub shared: Arc<Shared<N>>,
    thread: Option<JoinHandle<()>>,
}

impl<N: Node + Send + 'static> Driver<N> {
    pub fn start(node: N, socket: Socket) -> io::Result<Self> {
        let bell = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        bell.connect(bell.local_addr()?)?;
        bell.set_nonblocking(true)?;
        let shared = Arc::new(Shared {
            node: Mutex::new(node),
            news: Condvar::new(),
            bell,
            rung: AtomicBool::new(false),
            leave_by: OnceLock::new(),
            accounts: OnceLock::new(),
        });
        let thread = thread::Builder::new().name("ondine-network".into()).spawn({
            let shared = shared.clone();
            move || run(&shared, socket)
        })?;
        Ok(Self { shared, thread: Some(thread) })
    }
}

impl<N> Drop for Driver<N> {
    fn drop(&mut self) {
        self.shared.leave_by.get_or_init(|| Instant::now() + LINGER);
        self.shared.ring();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn run<N: Node>(shared: &Shared<N>, mut socket: Socket) {
    if let Ok(thread) = fs::canonicalize("/proc/thread-self") {
        shared.accounts.get_or_init(|| thread.join("schedstat"));
    }
    let mut buffer = Vec::new();
    let mut blocked = None;
    loop {
        let mut node = shared.lock();
        let news = node.news();
        // Reading comes first, so that no deadline passes on what has in fact arrived.
        let mut now = Instant::now();
        for _ in 0..MAX_READS {
            let more = socket.receive(|read_at, packet| {
                now = read_at;
                node.receive(now, packet);
            });
            if !more {
                break;
            }
        }
        node.advance(now);
        blocked = transmit(&mut *node, &socket, &mut buffer, blocked);
        let leave_by = shared.leave_by.get().copied();
        if leave_by.is_some_and(|deadline| node.leave(Instant::now(), now >= deadline)) {
            transmit(&mut *node, &socket, &mut buffer, blocked);
            shared.news.notify_all();
            return;
        }
        let wake = crate::clock::earliest([node.next_wake(), leave_by]);
        let has_news = node.news() != news;
        drop(node);
        if has_news {
            shared.news.notify_all();
        }
        sleep(shared, &socket, wake, blocked.is_some());
    }
}

/// Sends all that is due, and returns what the socket has no room for yet.
fn transmit(
    node: &mut impl Node,
    socket: &Socket,
    buffer: &mut Vec<u8>,
    mut blocked: Option<Transmit>,
) -> Option<Transmit> {
    let started = Instant::now();
    loop {
        let now = Instant::now();
        // A processor too slow for the pace must still read feedback and let go of the lock.
        if now - started > MAX_SENDING && node.next_wake().is_some_and(|wake| wake <= now) {
            return blocked;
        }
        let transmit = blocked.take().or_else(|| {
            buffer.clear();
            node.poll_transmit(now, socket.max_batch(), buffer)
        })?;
        match socket.send(&transmit, buffer) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Some(transmit),
            Err(error) => {
                tracing::debug!("cannot send to {}: {error}", transmit.destination);
                node.on_refused(now, &transmit, socket::failure(&error));
            }
        }
    }
}

fn sleep<N>(shared: &Shared<N>, socket: &Socket, wake: Option<Instant>, is_blocked: bool) {
    let mut timeout = wake.map(|wake| wake.saturating_duration_since(Instant::now()));
    let mut wanted = PollFlags::IN;
    if is_blocked {
        wanted |= PollFlags::OUT;
        timeout = timeout.map(|timeout| timeout.max(Duration::from_millis(1)));
    }
    let mut sockets = [PollFd::new(&socket.udp, wanted), PollFd::new(&shared.bell, PollFlags::IN)];
    // A signal only ends the wait early.
    let _ = poll(&mut sockets, timeout.and_then(|timeout| timeout.try_into().ok()).as_ref());
    if !sockets[1].revents().is_empty() {
        let _ = shared.bell.recv(&mut [0]);
        shared.rung.store(false, Ordering::Release);
    }
}
