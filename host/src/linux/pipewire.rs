//! A PipeWire connection whose loop runs only while its owner waits, so that it needs no thread.

use std::cell::{Cell, RefCell};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use ondine_audio::EventLoop;
use pipewire::core::{CoreRc, PW_ID_CORE};
use pipewire::properties::PropertiesBox;
use pipewire::spa::pod::serialize::PodSerializer;
use pipewire::spa::pod::{Object, Pod, Value};
use pipewire::spa::utils::Direction;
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
    #[error("its buffers are of a kind that cannot be read")]
    UnreadableBuffer,
    #[error("its picture is never finished")]
    NeverDrawn,
    #[error("PipeWire no longer has it")]
    NodeGone,
    /// The stream failed, for a reason that PipeWire gives only as text.
    #[error("{0}")]
    Stream(String),
}

pub struct Connection {
    pub core: CoreRc,
    pub event_loop: EventLoop,
}

impl Connection {
    /// Connects through `remote`, or else to the user's daemon.
    pub fn new(remote: Option<OwnedFd>) -> Result<Self, Cause> {
        let event_loop = EventLoop::new()?;
        let context = event_loop.context().map_err(|_| PipeWireError::NotInstalled)?;
        let core = match remote {
            Some(remote) => context.connect_fd_rc(remote, None),
            None => context.connect_rc(None),
        };
        Ok(Self { core: core.map_err(|_| PipeWireError::NoAnswer)?, event_loop })
    }
}

/// A stream from another node. Listeners on it must be dropped first.
pub struct InputStream {
    _listener: StreamListener<()>,
    watch: Option<NodeWatch>,
    pub stream: StreamRc,
    failure: Rc<RefCell<Option<PipeWireError>>>,
    connection: Connection,
}

/// Finds that a node has gone, or never was. A stream from it might otherwise only fall silent.
struct NodeWatch {
    _globals: pipewire::registry::Listener,
    _core: pipewire::core::Listener,
    _registry: pipewire::registry::RegistryRc,
}

impl NodeWatch {
    fn new(
        core: &CoreRc,
        node: u32,
        failure: &Rc<RefCell<Option<PipeWireError>>>,
    ) -> Result<Self, Cause> {
        let fail = |error: PipeWireError| {
            let failure = failure.clone();
            move || *failure.borrow_mut() = Some(error.clone())
        };
        let (removed, absent) = (fail(PipeWireError::NodeGone), fail(PipeWireError::NodeGone));
        let closed = fail(PipeWireError::Closed);
        let (registry, is_listed) = (core.get_registry_rc()?, Rc::new(Cell::new(false)));
        let listed = is_listed.clone();
        let globals = registry
            .add_listener_local()
            .global(move |global| listed.update(|it| it || global.id == node))
            .global_remove(move |id| {
                if id == node {
                    removed();
                }
            })
            .register();
        // The daemon answers this once it has listed all that there is.
        let listing = core.sync(0)?;
        let core = core
            .add_listener_local()
            .done(move |id, answered| {
                if (id, answered) == (PW_ID_CORE, listing) && !is_listed.get() {
                    absent();
                }
            })
            .error(move |id, _, code, _| {
                if id == PW_ID_CORE && -code == rustix::io::Errno::PIPE.raw_os_error() {
                    closed();
                }
            })
            .register();
        Ok(Self { _globals: globals, _core: core, _registry: registry })
    }
}

/// Replaces those of the stream's parameters that are of the same kinds as these.
pub fn update_params(stream: &Stream, params: Vec<Object>) -> Result<(), Cause> {
    with_pods(params, |pods| stream.update_params(pods))
}

/// Makes a call that takes these parameters as PipeWire lays them out.
pub fn with_pods(
    params: Vec<Object>,
    call: impl FnOnce(&mut [&Pod]) -> Result<(), pipewire::Error>,
) -> Result<(), Cause> {
    let serialise = |param| {
        let written =
            PodSerializer::serialize(std::io::Cursor::new(Vec::new()), &Value::Object(param));
        written.map(|(bytes, _)| bytes.into_inner())
    };
    let bytes = params.into_iter().map(serialise).collect::<Result<Vec<_>, _>>()?;
    let pods: Option<Vec<_>> = bytes.iter().map(|bytes| Pod::from_bytes(bytes)).collect();
    Ok(call(&mut pods.ok_or(PipeWireError::MalformedFormat)?)?)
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
        Ok(Self { _listener: listener, watch: None, stream, failure, connection })
    }

    /// Asks `node` for buffers in one of these formats, best first.
    pub fn connect(&mut self, node: u32, formats: Vec<Object>) -> Result<(), Cause> {
        self.watch = Some(NodeWatch::new(&self.connection.core, node, &self.failure)?);
        // When the node goes, the session manager would otherwise link another: a camera, say.
        let flags = StreamFlags::AUTOCONNECT | StreamFlags::DONT_RECONNECT;
        with_pods(formats, |pods| self.stream.connect(Direction::Input, Some(node), flags, pods))
    }

    /// Waits up to `timeout` for events, and runs their callbacks.
    pub fn dispatch(&self, timeout: Duration) -> Result<(), Cause> {
        self.connection.event_loop.dispatch(timeout);
        self.failure.borrow().clone().map_or(Ok(()), |reason| Err(reason.into()))
    }
}
