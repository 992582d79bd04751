//! A PipeWire connection whose loop runs only while its owner waits, so that it needs no thread.

use std::cell::RefCell;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use pipewire::context::ContextRc;
use pipewire::core::CoreRc;
use pipewire::loop_::Timeout;
use pipewire::main_loop::MainLoopRc;
use pipewire::properties::PropertiesBox;
use pipewire::spa::param::ParamType;
use pipewire::spa::pod::serialize::PodSerializer;
use pipewire::spa::pod::{Object, Pod, Property, Value};
use pipewire::spa::utils::{Direction, SpaTypes};
use pipewire::stream::{Stream, StreamFlags, StreamListener, StreamRc, StreamState};

use crate::error::Cause;

/// The failures for which PipeWire's own bindings have no telling error.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PipeWireError {
    #[error("PipeWire is not installed")]
    NotInstalled,
    #[error("PipeWire does not answer")]
    NoAnswer,
    #[error("the format is malformed")]
    MalformedFormat,
    #[error("PipeWire closed it")]
    Closed,
    #[error("it sent no picture")]
    NoPicture,
    /// The stream failed, for a reason that PipeWire gives only as text.
    #[error("{0}")]
    Stream(String),
}

pub struct Connection {
    core: CoreRc,
    main_loop: MainLoopRc,
}

impl Connection {
    /// Connects through `remote`, or else to the user's daemon.
    pub fn new(remote: Option<OwnedFd>) -> Result<Self, Cause> {
        pipewire::init();
        let main_loop = MainLoopRc::new(None)?;
        let context = ContextRc::new(&main_loop, None).map_err(|_| PipeWireError::NotInstalled)?;
        let core = match remote {
            Some(remote) => context.connect_fd_rc(remote, None),
            None => context.connect_rc(None),
        };
        Ok(Self { core: core.map_err(|_| PipeWireError::NoAnswer)?, main_loop })
    }
}

/// A stream from another node. Listeners on it must be dropped first.
pub struct InputStream {
    _listener: StreamListener<()>,
    pub stream: StreamRc,
    failure: Rc<RefCell<Option<PipeWireError>>>,
    connection: Connection,
}

impl InputStream {
    pub fn new(connection: Connection, properties: PropertiesBox) -> Result<Self, Cause> {
        let stream = StreamRc::new(connection.core.clone(), "ondine", properties)?;
        let failure = Rc::new(RefCell::new(None));
        let noted = failure.clone();
        let changed = move |_: &Stream, (): &mut (), _, state| match state {
            StreamState::Error(reason) => *noted.borrow_mut() = Some(PipeWireError::Stream(reason)),
            StreamState::Unconnected => *noted.borrow_mut() = Some(PipeWireError::Closed),
            _ => {}
        };
        let listener = stream.add_local_listener().state_changed(changed).register()?;
        Ok(Self { _listener: listener, stream, failure, connection })
    }

    /// Asks for buffers in mapped memory from `node`, in a format that has the properties given.
    pub fn connect(&self, node: Option<u32>, properties: Vec<Property>) -> Result<(), Cause> {
        let (type_, id) = (SpaTypes::ObjectParamFormat.as_raw(), ParamType::EnumFormat.as_raw());
        let format = Value::Object(Object { type_, id, properties });
        let bytes =
            PodSerializer::serialize(std::io::Cursor::new(Vec::new()), &format)?.0.into_inner();
        let format = Pod::from_bytes(&bytes).ok_or(PipeWireError::MalformedFormat)?;
        let mut flags = StreamFlags::AUTOCONNECT | StreamFlags::MAP_BUFFERS;
        // When a chosen node goes, the session manager would otherwise link another: a camera, say.
        flags.set(StreamFlags::DONT_RECONNECT, node.is_some());
        Ok(self.stream.connect(Direction::Input, node, flags, &mut [format])?)
    }

    /// Waits up to `timeout` for events, and runs their callbacks.
    pub fn dispatch(&self, timeout: Duration) -> Result<(), Cause> {
        // PipeWire counts whole milliseconds, and rounding down would spin.
        let timeout = Duration::from_millis(timeout.as_micros().div_ceil(1000) as u64);
        self.connection.main_loop.loop_().iterate(Timeout::Finite(timeout));
        self.failure.borrow().clone().map_or(Ok(()), |reason| Err(reason.into()))
    }
}
