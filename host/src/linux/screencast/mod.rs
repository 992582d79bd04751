//! Frames from a PipeWire video node, lent to the encoder in the compositor's own buffers.

mod buffer;
#[cfg(test)]
mod compositor;
mod linear;
mod metadata;
mod params;
mod repaint;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ondine_codec::vulkan::ash::vk;
use ondine_codec::vulkan::{self, Device};
use ondine_stream::DisplayTransform;
use pipewire::properties::properties;
use pipewire::spa::param::ParamType;
use pipewire::spa::sys::{SPA_META_Cursor, SPA_META_VideoTransform};
use pipewire::stream::{Stream, StreamListener, StreamState};
use pipewire::sys::pw_buffer;

use self::buffer::{Buffer, Import};
use self::linear::PictureCopy;
use self::metadata::CursorTracker;
use self::params::{Agreed, Offer};
use self::repaint::RepaintTimer;
use super::pipewire::{Connection, InputStream, PipeWireError, update_params};
use crate::error::Cause;
use crate::source::{Frame, PointerSink, Source, SourceState, Wishes};
use crate::{Error, POLL_INTERVAL};

pub struct Capture {
    _listener: StreamListener<Rc<RefCell<Arrivals>>>,
    arrivals: Rc<RefCell<Arrivals>>,
    /// The newest picture, kept back so that a still screen can be coded again.
    held: Option<Picture>,
    /// Whether that has yet to be given to the encoder.
    is_new: bool,
    imports: HashMap<*mut pw_buffer, Import>,
    copy: PictureCopy,
    input: InputStream,
    node: u32,
    /// The GPU that buffers are imported on.
    device: Option<Arc<Device>>,
    /// There is none until the stream has been connected.
    offer: Option<Offer>,
    number: u64,
    can_repaint: bool,
}

/// What the stream's callbacks have found since they were last asked.
struct Arrivals {
    agreed: Option<Agreed>,
    newest: Option<Picture>,
    /// How many buffers the stream has.
    buffers: usize,
    /// Buffers that no longer exist.
    removed: Vec<*mut pw_buffer>,
    cursor: CursorTracker,
    repaint: RepaintTimer,
    on_pointer: PointerSink,
}

/// A buffer, with the format that it was filled in.
struct Picture {
    buffer: Buffer,
    agreed: Agreed,
    transform: DisplayTransform,
}

impl Capture {
    /// A capture of `node`, through the portal's `remote` or else through the user's own daemon.
    pub fn new(remote: Option<OwnedFd>, node: u32, on_pointer: PointerSink) -> Result<Self, Error> {
        Self::open(remote, node, on_pointer).map_err(Error::Screencast)
    }

    /// Says that the compositor sends its whole screen whenever the stream starts to run again.
    pub fn allow_repaints(&mut self) {
        self.can_repaint = true;
    }

    fn open(remote: Option<OwnedFd>, node: u32, on_pointer: PointerSink) -> Result<Self, Cause> {
        let properties = properties! {
            "node.name" => "ondine",
            "media.type" => "Video",
            "media.category" => "Capture",
            "media.role" => "Screen",
        };
        let input = InputStream::new(Connection::new(remote)?, properties)?;
        let (cursor, removed, repaint) = Default::default();
        let arrivals = Arrivals {
            agreed: None,
            newest: None,
            buffers: 0,
            removed,
            cursor,
            repaint,
            on_pointer,
        };
        let arrivals = Rc::new(RefCell::new(arrivals));
        let listener = input
            .stream
            .add_local_listener_with_user_data(arrivals.clone())
            .param_changed(|stream, arrivals, id, format| {
                if id == ParamType::Format.as_raw() {
                    let agreed = format.and_then(Agreed::parse);
                    arrivals.borrow_mut().agreed = agreed;
                    if let Some(Err(error)) =
                        agreed.map(|it| update_params(stream, it.buffer_params()))
                    {
                        tracing::debug!("cannot ask for buffers: {error}");
                    }
                }
            })
            .add_buffer(|_, arrivals, _| arrivals.borrow_mut().buffers += 1)
            .remove_buffer(|_, arrivals, removed| {
                let mut arrivals = arrivals.borrow_mut();
                arrivals.newest.take_if(|picture| picture.buffer.raw() == removed);
                arrivals.buffers = arrivals.buffers.saturating_sub(1);
                arrivals.removed.push(removed);
            })
            .process(|stream, arrivals| arrivals.borrow_mut().keep_newest(stream))
            .register()?;
        Ok(Self {
            _listener: listener,
            arrivals,
            held: None,
            is_new: false,
            imports: HashMap::new(),
            copy: PictureCopy::default(),
            input,
            node,
            device: None,
            offer: None,
            number: 0,
            can_repaint: false,
        })
    }

    /// Offers what `device` can import, unless that has been done.
    fn use_device(&mut self, device: Option<&Arc<Device>>) -> Result<(), Cause> {
        if self.offer.is_some() && device.map(Arc::as_ptr) == self.device.as_ref().map(Arc::as_ptr)
        {
            return Ok(());
        }
        self.device = device.cloned();
        self.imports.clear();
        self.is_new |= self.held.is_some();
        let offer = Offer::new(device);
        match self.offer.replace(offer.clone()) {
            None => self.input.connect(self.node, offer.to_params()),
            Some(old) if old != offer => update_params(&self.input.stream, offer.to_params()),
            Some(_) => Ok(()),
        }
    }

    /// Catches up with the callbacks. That must follow every dispatch, which may have removed the buffer
    /// that is held.
    fn take_arrivals(&mut self) {
        let mut arrivals = self.arrivals.borrow_mut();
        for removed in arrivals.removed.drain(..) {
            self.held.take_if(|picture| picture.buffer.raw() == removed);
            self.imports.remove(&removed);
        }
        let Some(newest) = arrivals.newest.take() else { return };
        drop(arrivals);
        self.is_new = true;
        // The encoder waits for its work, so the GPU is done with the old one.
        if let Some(old) = self.held.replace(newest) {
            give_back(&self.input.stream, old.buffer);
        }
    }

    /// Pauses the stream for an instant if a picture may have been lost.
    fn repaint_if_due(&self) -> Result<(), Cause> {
        let (stream, now) = (&self.input.stream, Instant::now());
        if !self.can_repaint || stream.state() != StreamState::Streaming {
            return Ok(());
        }
        let mut arrivals = self.arrivals.borrow_mut();
        if self.held.is_none() {
            arrivals.repaint.doubt(now);
        }
        let is_due = arrivals.repaint.take_due(now);
        drop(arrivals);
        if is_due {
            stream.set_active(false)?;
            stream.set_active(true)?;
        }
        Ok(())
    }

    /// Makes the held picture readable, and returns whether there is one that is. A dma-buf that cannot be
    /// imported or mapped, as one from another GPU may not, is no longer offered. In the end that leaves memory.
    fn import_held(&mut self) -> Result<bool, Error> {
        let Some(Picture { buffer, agreed, .. }) = &self.held else { return Ok(false) };
        let import = match (self.imports.entry(buffer.raw()), agreed.dma_buf) {
            (Entry::Occupied(entry), _) => entry.into_mut(),
            (Entry::Vacant(entry), None) => entry.insert(buffer.map().map_err(Error::Screencast)?),
            (Entry::Vacant(entry), Some(dma_buf)) => {
                let extent =
                    vk::Extent2D { width: agreed.format.width, height: agreed.format.height };
                let import = match self.device.as_ref().map(|it| buffer.import(it, dma_buf, extent))
                {
                    None => buffer.map_dma_buf(dma_buf.1),
                    Some(Err(lost @ vulkan::Error::DeviceLost)) => {
                        return Err(Error::Codec(lost.into()));
                    }
                    Some(import) => import.map_err(Into::into),
                };
                match import {
                    Ok(import) => entry.insert(import),
                    Err(error) => {
                        tracing::debug!("cannot import a dma-buf of {dma_buf:x?}: {error}");
                        return self.withdraw(dma_buf).map(|()| false).map_err(Error::Screencast);
                    }
                }
            }
        };
        if let Import::Memory(memory) = import {
            memory.import_on(self.device.as_ref());
        }
        Ok(true)
    }

    fn withdraw(&mut self, dma_buf: (vk::Format, u64)) -> Result<(), Cause> {
        if let Some(useless) = self.held.take() {
            give_back(&self.input.stream, useless.buffer);
        }
        let offer = self.offer.get_or_insert_default();
        if offer.withdraw(dma_buf) {
            update_params(&self.input.stream, offer.to_params())
        } else {
            Ok(())
        }
    }
}

impl Source for Capture {
    fn wait(&mut self, deadline: Instant, wishes: &Wishes<'_>) -> Result<SourceState, Error> {
        self.use_device(wishes.device).map_err(Error::Screencast)?;
        if self.copy.take_is_too_slow() {
            tracing::debug!("dma-bufs are too slow to read");
            let memory_only = self.offer.insert(Offer::default());
            update_params(&self.input.stream, memory_only.to_params())
                .map_err(Error::Screencast)?;
        }
        loop {
            let is_ready = self.is_new && self.held.is_some();
            self.repaint_if_due().map_err(Error::Screencast)?;
            let left = deadline.saturating_duration_since(Instant::now()).min(POLL_INTERVAL);
            let dispatched = self.input.dispatch(if is_ready { Duration::ZERO } else { left });
            self.take_arrivals();
            dispatched.map_err(Error::Screencast)?;
            match self.import_held()? {
                true if self.is_new => return Ok(SourceState::NewPicture),
                _ if Instant::now() < deadline => {}
                true => return Ok(SourceState::Unchanged),
                false => return Ok(SourceState::NoPicture),
            }
        }
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        let held =
            self.held.as_ref().and_then(|it| Some((it, self.imports.get(&it.buffer.raw())?)));
        let (picture, import) = held.ok_or(Error::Screencast(PipeWireError::NoPicture.into()))?;
        if let (Import::Linear(mapped), true) = (import, self.is_new) {
            picture.buffer.copy_linear(mapped, &mut self.copy).map_err(Error::Screencast)?;
        }
        let pixels = picture.buffer.pixels(import, &self.copy, &picture.agreed);
        let pixels = pixels.map_err(Error::Screencast)?;
        self.is_new = false;
        self.number += 1;
        Ok(Frame { pixels, number: self.number - 1 })
    }

    fn transform(&self) -> DisplayTransform {
        self.held.as_ref().map_or(DisplayTransform::IDENTITY, |picture| picture.transform)
    }
}

impl Arrivals {
    /// Takes the cursor from every buffer that has come, and keeps the last that has a picture.
    #[expect(unsafe_code, reason = "the safe wrapper cannot keep a buffer between calls")]
    fn keep_newest(&mut self, stream: &Stream) {
        // The capture holds one more.
        let mut taken = 1 + usize::from(self.newest.is_some());
        // SAFETY: `give_back` consumes a buffer, and one that is removed is dropped before its next use.
        while let Some(buffer) = unsafe { Buffer::new(stream.dequeue_raw_buffer()) } {
            taken += 1;
            let Some(agreed) = self.agreed else {
                give_back(stream, buffer);
                continue;
            };
            let transform = metadata::transform(buffer.metadata(SPA_META_VideoTransform));
            let sides = [agreed.format.width, agreed.format.height];
            let shown_width = sides[usize::from(transform.quarter_turns % 2)];
            if let Some(pointer) = self.cursor.update(buffer.metadata(SPA_META_Cursor), shown_width)
            {
                (self.on_pointer)(pointer);
            }
            let spare = match buffer.has_picture() {
                true => {
                    self.repaint.picture_arrived(Instant::now());
                    self.newest.replace(Picture { buffer, agreed, transform }).map(|old| old.buffer)
                }
                false => {
                    self.repaint.doubt(Instant::now());
                    Some(buffer)
                }
            };
            if let Some(spare) = spare {
                give_back(stream, spare);
            }
        }
        if taken >= self.buffers {
            self.repaint.doubt(Instant::now());
        }
    }
}

#[expect(unsafe_code, reason = "the safe wrapper cannot keep a buffer between calls")]
fn give_back(stream: &Stream, buffer: Buffer) {
    // SAFETY: every buffer here was dequeued from the capture's one stream, and this consumes it.
    unsafe { stream.queue_raw_buffer(buffer.raw()) };
}
