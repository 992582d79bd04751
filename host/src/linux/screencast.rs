//! Frames from a PipeWire video node, lent to the encoder in the compositor's own memory.

#![expect(unsafe_code, reason = "the safe wrapper cannot keep a buffer between calls")]

use std::cell::Cell;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ondine_codec::{Colour, Format, Layout, PictureRef, PlaneRef, Sampling};
use pipewire::properties::properties;
use pipewire::spa::param::ParamType;
use pipewire::spa::param::format::{FormatProperties, MediaSubtype, MediaType};
use pipewire::spa::param::video::{VideoFormat, VideoInfoRaw};
use pipewire::spa::pod::{Pod, property};
use pipewire::spa::sys::SPA_CHUNK_FLAG_CORRUPTED;
use pipewire::stream::{Stream, StreamListener};
use pipewire::sys::pw_buffer;

use super::pipewire::{Connection, InputStream, PipeWireError};
use crate::Error;
use crate::error::Cause;
use crate::source::{Frame, Source, SourceState};

pub struct Capture {
    _listener: StreamListener<Rc<Shared>>,
    input: InputStream,
    shared: Rc<Shared>,
    number: u64,
}

/// What the stream's callbacks tell the source.
#[derive(Default)]
struct Shared {
    format: Cell<Option<(Format, Layout)>>,
    /// The newest buffer, kept back so that a still screen can be coded again.
    held: Cell<Option<HeldBuffer>>,
    /// Whether that buffer has yet to be given to the encoder.
    fresh: Cell<bool>,
}

/// A buffer that has been dequeued from the stream, with the format that it was filled in.
#[derive(Clone, Copy)]
struct HeldBuffer {
    buffer: NonNull<pw_buffer>,
    format: Format,
    layout: Layout,
}

impl Capture {
    pub fn new(remote: OwnedFd, node: u32) -> Result<Self, Error> {
        Self::connect(remote, node).map_err(Error::Screencast)
    }

    fn connect(remote: OwnedFd, node: u32) -> Result<Self, Cause> {
        let properties = properties! {
            "media.type" => "Video",
            "media.category" => "Capture",
            "media.role" => "Screen",
        };
        let input = InputStream::new(Connection::new(Some(remote))?, properties)?;
        let shared = Rc::new(Shared::default());
        let listener = input
            .stream
            .add_local_listener_with_user_data(shared.clone())
            .param_changed(|_, shared, id, format| {
                if id == ParamType::Format.as_raw() {
                    shared.format.set(format.and_then(parse_format));
                }
            })
            .remove_buffer(|_, shared, removed| {
                shared.held.update(|held| held.filter(|held| held.buffer.as_ptr() != removed));
            })
            .process(|stream, shared| shared.keep_newest(stream))
            .register()?;
        let format = vec![
            property!(FormatProperties::MediaType, Id, MediaType::Video),
            property!(FormatProperties::MediaSubtype, Id, MediaSubtype::Raw),
            property!(
                FormatProperties::VideoFormat,
                Choice,
                Enum,
                Id,
                VideoFormat::BGRx,
                VideoFormat::BGRx,
                VideoFormat::BGRA,
                VideoFormat::RGBx,
                VideoFormat::RGBA
            ),
        ];
        input.connect(Some(node), format)?;
        Ok(Self { _listener: listener, input, shared, number: 0 })
    }
}

impl Source for Capture {
    fn wait(&mut self, deadline: Instant) -> Result<SourceState, Error> {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let is_ready = self.shared.fresh.get() && self.shared.held.get().is_some();
            self.input
                .dispatch(if is_ready { Duration::ZERO } else { left })
                .map_err(Error::Screencast)?;
            match self.shared.held.get() {
                Some(_) if self.shared.fresh.get() => return Ok(SourceState::NewPicture),
                _ if Instant::now() < deadline => {}
                Some(_) => return Ok(SourceState::Unchanged),
                None => return Ok(SourceState::NoPicture),
            }
        }
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        let missing = || Error::Screencast(PipeWireError::NoPicture.into());
        let HeldBuffer { buffer, format, layout } = self.shared.held.get().ok_or_else(missing)?;
        // SAFETY: a held buffer is given back or removed only by callbacks, which run in `wait`,
        // and that cannot be called while the frame borrows `self`.
        let plane = unsafe { plane(buffer) }.ok_or_else(missing)?;
        self.shared.fresh.set(false);
        self.number += 1;
        Ok(Frame { picture: PictureRef::new(format, layout, &[plane])?, number: self.number - 1 })
    }
}

impl Shared {
    fn keep_newest(&self, stream: &Stream) {
        // SAFETY: each buffer is dequeued from this stream, read only while it is out, and queued
        // once. One that the stream removes is forgotten by the `remove_buffer` callback.
        unsafe {
            while let Some(buffer) = NonNull::new(stream.dequeue_raw_buffer()) {
                let spare = match (self.format.get(), plane(buffer)) {
                    (Some((format, layout)), Some(plane))
                        if PictureRef::new(format, layout, &[plane]).is_ok() =>
                    {
                        self.fresh.set(true);
                        self.held
                            .replace(Some(HeldBuffer { buffer, format, layout }))
                            .map(|old| old.buffer)
                    }
                    _ => Some(buffer),
                };
                if let Some(spare) = spare {
                    stream.queue_raw_buffer(spare.as_ptr());
                }
            }
        }
    }
}

fn parse_format(pod: &Pod) -> Option<(Format, Layout)> {
    let mut info = VideoInfoRaw::new();
    info.parse(pod).ok()?;
    let layout = match info.format() {
        VideoFormat::BGRx | VideoFormat::BGRA => Layout::Bgra,
        VideoFormat::RGBx | VideoFormat::RGBA => Layout::Rgba,
        _ => return None,
    };
    let (width, height) = (info.size().width, info.size().height);
    Some((
        Format { width, height, depth: 8, sampling: Sampling::Rgb, colour: Colour::SRGB },
        layout,
    ))
}

/// The pixels of `buffer`, if it has any: compositors send empty ones when only the cursor moves.
///
/// # Safety
///
/// `buffer` must stay dequeued, and its stream must keep it, for all of `'a`.
unsafe fn plane<'a>(buffer: NonNull<pw_buffer>) -> Option<PlaneRef<'a>> {
    // SAFETY: a dequeued buffer has `n_datas` blocks, each with a chunk, and a block that is mapped
    // has `maxsize` bytes, which the producer leaves alone until it gets the buffer back.
    let (chunk, bytes) = unsafe {
        let buffer = buffer.as_ref().buffer.as_ref().filter(|buffer| buffer.n_datas > 0)?;
        let data = buffer.datas.as_ref().filter(|data| !data.data.is_null())?;
        (*data.chunk.as_ref()?, std::slice::from_raw_parts(data.data.cast(), data.maxsize as usize))
    };
    if chunk.size == 0 || chunk.flags & SPA_CHUNK_FLAG_CORRUPTED as i32 != 0 {
        return None;
    }
    Some(PlaneRef {
        bytes: bytes.get(chunk.offset as usize..)?,
        stride: chunk.stride.try_into().ok()?,
    })
}
