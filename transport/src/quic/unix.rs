//! What the network thread needs from Linux and macOS.

use std::{io, net::UdpSocket, time::Duration};

use calloop::{
    EventLoop, Interest, LoopSignal, Mode, PostAction, RegistrationToken, generic::Generic,
};
use quinn_udp::UdpSocketState;
use rustix::io::Errno;

/// These systems need no option that the others lack.
pub(super) fn prepare_to_bind(_: &socket2::Socket) -> io::Result<()> {
    Ok(())
}

/// Turns on offload and the facts that come with each packet. It never returns `None` here.
pub(super) fn socket_state(socket: &UdpSocket) -> io::Result<Option<UdpSocketState>> {
    UdpSocketState::new(socket.into()).map(Some)
}

/// Whether sending failed because the packets are larger than the interface takes.
pub(super) fn is_too_large(error: &io::Error) -> bool {
    // Older kernels call a batch of packets that are too large an invalid argument.
    matches!(Errno::from_io_error(error), Some(Errno::MSGSIZE | Errno::INVAL))
}

pub(super) type Waker = LoopSignal;

/// Waits for the socket, for a timeout or for another thread.
///
/// The pacer needs timeouts well under a millisecond, which calloop keeps and mio rounds up.
pub(super) struct Poller {
    events: EventLoop<'static, ()>,
    /// Enabled only during a wait for room in the socket, which otherwise nearly always has some.
    writable: RegistrationToken,
}

impl Poller {
    pub fn new(socket: &UdpSocket) -> io::Result<Self> {
        let events = EventLoop::try_new()?;
        let watch = |interest| {
            let source = Generic::new(socket.try_clone()?, interest, Mode::Level);
            let token = events.handle().insert_source(source, |_, _, _| Ok(PostAction::Continue));
            token.map_err(|failure| io::Error::from(failure.error))
        };
        watch(Interest::READ)?;
        let writable = watch(Interest::WRITE)?;
        events.handle().disable(&writable)?;
        Ok(Self { events, writable })
    }

    /// With it any thread can end the present wait, or else the next one.
    pub fn waker(&self) -> Waker {
        self.events.get_signal()
    }

    /// Waits until the socket can be read, or also until it can be written if `is_blocked`.
    pub fn wait(&mut self, timeout: Option<Duration>, is_blocked: bool) -> io::Result<()> {
        if is_blocked {
            self.events.handle().enable(&self.writable)?;
        }
        let waited = self.events.dispatch(timeout, &mut ());
        if is_blocked {
            self.events.handle().disable(&self.writable)?;
        }
        Ok(waited?)
    }
}
