//! For tests: a real PipeWire daemon, and a video node that negotiates and fills buffers as Mutter does.

#![expect(unsafe_code, reason = "the safe wrapper cannot allocate buffers or fill in metadata")]
#![expect(clippy::undocumented_unsafe_blocks, reason = "each buffer is the stream's own")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use ondine_codec::Picture;
use ondine_tests::{Run, Running};
use pipewire::spa::param::ParamType;
use pipewire::spa::param::format::{FormatProperties, MediaSubtype, MediaType};
use pipewire::spa::param::video::{VideoFormat, VideoInfoRaw};
use pipewire::spa::pod::{
    ChoiceValue, Object, Pod, Property, PropertyFlags, Value, object, property,
};
use pipewire::spa::sys;
use pipewire::spa::utils::{
    Choice, ChoiceEnum, ChoiceFlags, Direction, Fraction, Id, Rectangle, SpaTypes,
};
use pipewire::stream::{Stream, StreamFlags, StreamListener, StreamRc, StreamState};
use pipewire::sys::pw_buffer;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use crate::linux::pipewire::{Connection, update_params};

/// Wider than any row, as compositors pad theirs.
const STRIDE: usize = 1024;
const BUFFER_BYTES: usize = 128 * STRIDE;
const LINEAR: i64 = 0;
const CURSOR_BYTES: i32 = 28 + 20 + 4 * 384 * 384;

/// What a monitor offers.
#[derive(Clone, Copy)]
pub struct Mode {
    pub format: VideoFormat,
    pub size: (u32, u32),
    /// The least of the limits on the rate that it takes. Old versions of Mutter have 1, and new ones 0.
    pub least_limit: u32,
    pub has_dma_bufs: bool,
}

/// What one buffer carries.
#[derive(Default)]
pub struct Contents<'a> {
    pub picture: Option<&'a Picture>,
    pub transform: u32,
    /// The words of a `spa_meta_cursor`, and of what follows it.
    pub cursor: &'a [u32],
    /// Whether the stride is given as too large for the buffer.
    pub is_misdescribed: bool,
}

struct State {
    mode: Mode,
    /// The limit on the rate that was agreed on, and whether buffers are dma-bufs.
    agreed: Option<(u32, bool)>,
    /// How often the stream has started to run.
    starts: usize,
    /// The memory of each buffer, and the dma-buf over it.
    buffers: HashMap<*mut pw_buffer, (File, Option<OwnedFd>)>,
}

pub struct Compositor {
    _listener: StreamListener<Rc<RefCell<State>>>,
    stream: StreamRc,
    connection: Connection,
    state: Rc<RefCell<State>>,
    _daemon: Running,
    folder: tempfile::TempDir,
}

impl Compositor {
    pub fn new(mode: Mode) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut daemon = command(&folder, "pipewire").start();
        let socket =
            daemon.wait_until(|_| UnixStream::connect(folder.path().join("pipewire-0")).ok());
        let connection = Connection::new(Some(socket.into())).unwrap();
        let properties = pipewire::properties::properties! { "media.class" => "Video/Source", "node.name" => "monitor" };
        let stream = StreamRc::new(connection.core.clone(), "monitor", properties).unwrap();
        let state =
            Rc::new(RefCell::new(State { mode, agreed: None, starts: 0, buffers: HashMap::new() }));
        let listener = stream
            .add_local_listener_with_user_data(state.clone())
            .param_changed(|stream, state, id, format| {
                if let Some(format) = format.filter(|_| id == ParamType::Format.as_raw()) {
                    answer(stream, state, format);
                }
            })
            .state_changed(|_, state, _, new| {
                if new == StreamState::Streaming {
                    state.borrow_mut().starts += 1;
                }
            })
            .add_buffer(|_, state, buffer| state.borrow_mut().allocate(buffer))
            .remove_buffer(|_, state, buffer| drop(state.borrow_mut().buffers.remove(&buffer)))
            .register()
            .unwrap();
        let flags = StreamFlags::DRIVER | StreamFlags::ALLOC_BUFFERS;
        crate::linux::pipewire::with_pods(formats(mode, false), |pods| {
            stream.connect(Direction::Output, None, flags, pods)
        })
        .unwrap();
        let compositor =
            Self { _listener: listener, stream, connection, state, _daemon: daemon, folder };
        while compositor.node() == u32::MAX {
            compositor.connection.event_loop.dispatch(Duration::from_secs(1));
        }
        compositor
    }

    pub fn node(&self) -> u32 {
        self.stream.node_id()
    }

    pub fn remote(&self) -> OwnedFd {
        UnixStream::connect(self.folder.path().join("pipewire-0")).unwrap().into()
    }

    /// Links the capture to the monitor, as a session manager would. That fails until both are there.
    pub fn start_linking(&self) -> Running {
        command(&self.folder, "pw-link").args(["monitor", "ondine"]).start()
    }

    pub fn dispatch(&self) {
        while self.connection.event_loop.dispatch(Duration::ZERO) {}
    }

    /// The limit on the rate that was agreed on, and whether buffers are dma-bufs.
    pub fn agreed(&self) -> Option<(u32, bool)> {
        self.state.borrow().agreed
    }

    /// How often the stream has started to run. Mutter sends its whole screen each time.
    pub fn starts(&self) -> usize {
        self.state.borrow().starts
    }

    pub fn set_mode(&self, mode: Mode) {
        let mut state = self.state.borrow_mut();
        (state.mode, state.agreed) = (mode, None);
        drop(state);
        update_params(&self.stream, formats(mode, false)).unwrap();
    }

    pub fn close(&self) {
        self.stream.disconnect().unwrap();
    }

    /// Sends a buffer, if the stream runs and has one free.
    pub fn send(&self, contents: &Contents<'_>) {
        if self.stream.state() != StreamState::Streaming || self.agreed().is_none() {
            return;
        }
        let raw = unsafe { self.stream.dequeue_raw_buffer() };
        if let Some((memory, _)) = self.state.borrow().buffers.get(&raw) {
            for (y, row) in contents.picture.iter().flat_map(|it| it.view().rows(0)).enumerate() {
                memory.write_all_at(row, (y * STRIDE) as u64).unwrap();
            }
            unsafe {
                let buffer = &*(*raw).buffer;
                let is_empty = contents.picture.is_none();
                *(*buffer.datas).chunk = sys::spa_chunk {
                    offset: 0,
                    size: if is_empty { 0 } else { BUFFER_BYTES as u32 },
                    stride: (STRIDE * if contents.is_misdescribed { 64 } else { 1 }) as i32,
                    flags: if is_empty { sys::SPA_CHUNK_FLAG_CORRUPTED as i32 } else { 0 },
                };
                for meta in std::slice::from_raw_parts(buffer.metas, buffer.n_metas as usize) {
                    let words = match meta.type_ {
                        sys::SPA_META_VideoTransform => &[contents.transform],
                        sys::SPA_META_Cursor if contents.cursor.is_empty() => &[0],
                        sys::SPA_META_Cursor => contents.cursor,
                        _ => &[],
                    };
                    meta.data.cast::<u32>().copy_from(words.as_ptr(), words.len());
                }
                self.stream.queue_raw_buffer(raw);
            }
        }
        self.stream.trigger_process().unwrap();
    }
}

fn command(folder: &tempfile::TempDir, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("XDG_RUNTIME_DIR", folder.path()).env("XDG_CONFIG_HOME", folder.path());
    command.env_remove("PIPEWIRE_RUNTIME_DIR").env("DISABLE_RTKIT", "1");
    command
}

/// The formats of a mode, after one with a chosen modifier if that `is_fixed`.
fn formats(
    Mode { format, size: (width, height), least_limit, has_dma_bufs }: Mode,
    is_fixed: bool,
) -> Vec<Object> {
    let rate = |num| Fraction { num, denom: 1 };
    let memory = object!(
        SpaTypes::ObjectParamFormat,
        ParamType::EnumFormat,
        property!(FormatProperties::MediaType, Id, MediaType::Video),
        property!(FormatProperties::MediaSubtype, Id, MediaSubtype::Raw),
        property!(FormatProperties::VideoFormat, Id, format),
        property!(FormatProperties::VideoSize, Rectangle, Rectangle { width, height }),
        property!(FormatProperties::VideoFramerate, Fraction, rate(0)),
        property!(
            FormatProperties::VideoMaxFramerate,
            Choice,
            Range,
            Fraction,
            rate(60),
            rate(least_limit),
            rate(60)
        ),
    );
    let with_modifier = |flags, value| {
        let mut format = memory.clone();
        let flags = PropertyFlags::MANDATORY | PropertyFlags::from_bits_retain(flags);
        format.properties.push(Property {
            key: FormatProperties::VideoModifier.as_raw(),
            flags,
            value,
        });
        format
    };
    // The first stands for a tiling that the host's device does not know.
    let choice = ChoiceEnum::Enum {
        default: 0x0300_0000_0060_6014,
        alternatives: vec![0x0300_0000_0060_6014, LINEAR],
    };
    let any = Value::Choice(ChoiceValue::Long(Choice(ChoiceFlags::empty(), choice)));
    let fixed = is_fixed.then(|| with_modifier(0, Value::Long(LINEAR)));
    let open = has_dma_bufs.then(|| with_modifier(sys::SPA_POD_PROP_FLAG_DONT_FIXATE, any));
    fixed.into_iter().chain(open).chain([memory.clone()]).collect()
}

/// Fixes the modifier if that is still open, and otherwise describes the buffers.
fn answer(stream: &Stream, state: &RefCell<State>, format: &Pod) {
    let modifier =
        format.as_object().unwrap().find_prop(Id(FormatProperties::VideoModifier.as_raw()));
    if modifier.is_some_and(|it| it.flags().bits() & sys::SPA_POD_PROP_FLAG_DONT_FIXATE != 0) {
        let mode = state.borrow().mode;
        return update_params(stream, formats(mode, true)).unwrap();
    }
    let mut info = VideoInfoRaw::new();
    info.parse(format).unwrap();
    state.borrow_mut().agreed = Some((info.max_framerate().num, modifier.is_some()));
    let kind = if modifier.is_some() { sys::SPA_DATA_DmaBuf } else { sys::SPA_DATA_MemFd };
    let kinds =
        Choice(ChoiceFlags::empty(), ChoiceEnum::Flags { default: 1 << kind, flags: Vec::new() });
    let buffers = object!(
        SpaTypes::ObjectParamBuffers,
        ParamType::Buffers,
        Property::new(sys::SPA_PARAM_BUFFERS_buffers, Value::Int(3)),
        Property::new(sys::SPA_PARAM_BUFFERS_blocks, Value::Int(1)),
        Property::new(sys::SPA_PARAM_BUFFERS_dataType, Value::Choice(ChoiceValue::Int(kinds))),
    );
    let meta = |kind, size| {
        object!(
            SpaTypes::ObjectParamMeta,
            ParamType::Meta,
            Property::new(sys::SPA_PARAM_META_type, Value::Id(Id(kind))),
            Property::new(sys::SPA_PARAM_META_size, Value::Int(size)),
        )
    };
    let params = vec![
        buffers,
        meta(sys::SPA_META_VideoTransform, 4),
        meta(sys::SPA_META_Cursor, CURSOR_BYTES),
    ];
    update_params(stream, params).unwrap();
}

impl State {
    fn allocate(&mut self, buffer: *mut pw_buffer) {
        let memory = File::from(
            memfd_create("monitor", MemfdFlags::ALLOW_SEALING | MemfdFlags::CLOEXEC).unwrap(),
        );
        memory.set_len(BUFFER_BYTES as u64).unwrap();
        fcntl_add_seals(&memory, SealFlags::SHRINK).unwrap();
        let data = unsafe { &mut *(*(*buffer).buffer).datas };
        let dma_buf = (data.type_ & 1 << sys::SPA_DATA_DmaBuf != 0).then(|| udmabuf(&memory));
        data.type_ = if dma_buf.is_some() { sys::SPA_DATA_DmaBuf } else { sys::SPA_DATA_MemFd };
        data.fd = dma_buf.as_ref().map_or(memory.as_raw_fd(), AsRawFd::as_raw_fd).into();
        (data.flags, data.mapoffset, data.maxsize) =
            (sys::SPA_DATA_FLAG_READABLE, 0, BUFFER_BYTES as u32);
        self.buffers.insert(buffer, (memory, dma_buf));
    }
}

/// Has the kernel make a real dma-buf of `memory`.
fn udmabuf(memory: &File) -> OwnedFd {
    const UDMABUF_CREATE: libc::Ioctl = 0x4018_7542;
    let device = File::options().read(true).write(true).open("/dev/udmabuf").unwrap();
    // The file and the flags, then the offset and the size, as 64-bit words of two halves each.
    let request = [memory.as_raw_fd() as u32, 0, 0, 0, BUFFER_BYTES as u32, 0];
    let fd = unsafe { libc::ioctl(device.as_raw_fd(), UDMABUF_CREATE, &request) };
    assert!(fd >= 0, "{}", std::io::Error::last_os_error());
    unsafe { OwnedFd::from_raw_fd(fd) }
}
