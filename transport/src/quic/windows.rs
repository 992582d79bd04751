//! What the network thread needs from Windows.

#![allow(unsafe_code, reason = "no safe binding has these socket options or a precise timer")]

use std::{
    io,
    net::UdpSocket,
    os::windows::io::{AsRawHandle, AsRawSocket, FromRawHandle, OwnedHandle},
    sync::Arc,
    time::Duration,
};

use quinn_udp::UdpSocketState;
use windows::Win32::{
    Foundation::{HANDLE, WAIT_FAILED},
    Networking::WinSock::{
        FD_READ, FD_WRITE, SIO_UDP_CONNRESET, SIO_UDP_NETRESET, SO_EXCLUSIVEADDRUSE, SOCKET,
        SOL_SOCKET, WSAEMSGSIZE, WSAEOPNOTSUPP, WSAEVENT, WSAEnumNetworkEvents, WSAEventSelect,
        WSAIoctl, WSANETWORKEVENTS, setsockopt,
    },
    System::Threading::{
        CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CreateEventW, CreateWaitableTimerExW, INFINITE,
        SetEvent, SetWaitableTimer, TIMER_ALL_ACCESS, WaitForMultipleObjects,
    },
};

/// The unit of a timer's due time.
const TICK_NANOSECONDS: u128 = 100;

/// Keeps the port for this socket alone, and keeps ICMP errors away from its reads.
pub(super) fn prepare_to_bind(socket: &socket2::Socket) -> io::Result<()> {
    // Otherwise a second host could bind one address of the same port, and take its packets.
    let on = 1i32.to_ne_bytes();
    // SAFETY: the socket is open, and the option takes an int.
    check(unsafe { setsockopt(raw(socket), SOL_SOCKET, SO_EXCLUSIVEADDRUSE, Some(&on)) })?;
    // By default, a packet that found nobody at its address makes a later read fail. That would only
    // delay the packets behind it, so a network provider that lacks these controls is tolerated.
    for control in [SIO_UDP_CONNRESET, SIO_UDP_NETRESET] {
        let (off, mut returned) = (0i32, 0);
        let (input, size) = (Some((&raw const off).cast()), size_of_val(&off) as u32);
        // SAFETY: each control reads one BOOL and has no output.
        unsafe { WSAIoctl(raw(socket), control, input, size, None, 0, &mut returned, None, None) };
    }
    Ok(())
}

/// Turns on offload and the facts that come with each packet. It returns `None` for an IPv4 socket
/// under Wine, which refuses an IPv6 option that quinn-udp reads from every socket.
pub(super) fn socket_state(socket: &UdpSocket) -> io::Result<Option<UdpSocketState>> {
    match UdpSocketState::new(socket.into()) {
        Err(error) if error.raw_os_error() == Some(WSAEOPNOTSUPP.0) => {
            socket.set_nonblocking(true).map(|()| None)
        }
        state => state.map(Some),
    }
}

/// Whether sending failed because the packets are larger than the interface takes.
pub(super) fn is_too_large(error: &io::Error) -> bool {
    error.raw_os_error() == Some(WSAEMSGSIZE.0)
}

/// An event that resets itself when it ends a wait.
#[derive(Clone)]
pub(super) struct Waker(Arc<OwnedHandle>);

impl Waker {
    pub fn wakeup(&self) {
        // SAFETY: the event is open, which is also all that the call needs to succeed.
        let _ = unsafe { SetEvent(handle(&self.0)) };
    }
}

/// Waits for the socket, for a timeout or for another thread.
///
/// The timeout of a wait is rounded up to the system's tick, which is 15.6 ms by default and would
/// make the pacer send whole frames in bursts. A high-resolution timer keeps to about half a
/// millisecond whatever the tick is.
pub(super) struct Poller {
    /// The network thread keeps it open for as long as it has the poller.
    socket: SOCKET,
    socket_event: OwnedHandle,
    waker: Waker,
    timer: OwnedHandle,
}

impl Poller {
    pub fn new(socket: &UdpSocket) -> io::Result<Self> {
        let socket = raw(socket);
        let own = |made: windows::core::Result<HANDLE>| {
            // SAFETY: the handle is new, so nothing else closes it.
            made.map(|made| unsafe { OwnedHandle::from_raw_handle(made.0) })
        };
        // SAFETY: these calls take no pointers.
        let (socket_event, wake_event, timer) = unsafe {
            let precise = CREATE_WAITABLE_TIMER_HIGH_RESOLUTION;
            (
                own(CreateEventW(None, true, false, None))?,
                own(CreateEventW(None, false, false, None))?,
                own(CreateWaitableTimerExW(None, None, precise, TIMER_ALL_ACCESS.0))?,
            )
        };
        let (event, interest) = (Some(network_event(&socket_event)), (FD_READ | FD_WRITE) as i32);
        // SAFETY: the socket and the event are open.
        check(unsafe { WSAEventSelect(socket, event, interest) })?;
        Ok(Self { socket, socket_event, waker: Waker(wake_event.into()), timer })
    }

    /// With it any thread can end the present wait, or else the next one.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Waits until the socket can be read, or has room again after refusing a packet. Windows
    /// reports room only after such a refusal, so it need not be told of one.
    pub fn wait(&mut self, timeout: Option<Duration>, _is_blocked: bool) -> io::Result<()> {
        let all = [&self.socket_event, &self.waker.0, &self.timer].map(handle);
        let (handles, limit) = match timeout {
            None => (&all[..2], INFINITE),
            Some(Duration::ZERO) => (&all[..2], 0),
            Some(timeout) => {
                // A negative due time counts from now.
                let ticks = timeout.as_nanos().div_ceil(TICK_NANOSECONDS);
                let due = -i64::try_from(ticks).unwrap_or(i64::MAX);
                // SAFETY: the timer is open, and no completion routine is given.
                unsafe { SetWaitableTimer(handle(&self.timer), &due, 0, None, None, false) }?;
                (&all[..], INFINITE)
            }
        };
        // SAFETY: the handles are open.
        if unsafe { WaitForMultipleObjects(handles, false, limit) } == WAIT_FAILED {
            return Err(io::Error::last_os_error());
        }
        // This resets the socket's event. Each read sets it again if more packets are waiting.
        let (event, mut happened) =
            (network_event(&self.socket_event), WSANETWORKEVENTS::default());
        // SAFETY: the socket and the event are open.
        check(unsafe { WSAEnumNetworkEvents(self.socket, event, &mut happened) })
    }
}

fn raw(socket: &impl AsRawSocket) -> SOCKET {
    SOCKET(socket.as_raw_socket() as usize)
}

fn handle(owned: &OwnedHandle) -> HANDLE {
    HANDLE(owned.as_raw_handle())
}

fn network_event(owned: &OwnedHandle) -> WSAEVENT {
    WSAEVENT(owned.as_raw_handle() as isize)
}

fn check(result: i32) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
