//! Capturing an X11 monitor into shared memory whenever it is damaged or the cursor changes.
//!
//! While a game keeps every core busy, a round trip to the server is slow, because both sides wait for a core.
//! So a damaged screen is captured with only one.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ondine_codec::vulkan::Device;
use ondine_codec::{Layout, PictureRef, PlaneRef};
use ondine_stream::Size;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use x11rb::connection::Connection;
use x11rb::errors::ReplyError;
use x11rb::protocol::damage::{ConnectionExt as _, Damage, ReportLevel};
use x11rb::protocol::randr::{ConnectionExt as _, NotifyMask};
use x11rb::protocol::shm::{ConnectionExt as _, Seg};
use x11rb::protocol::xfixes::{ConnectionExt as _, CursorNotifyMask};
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConnectionExt as _, EventMask, ImageFormat, Rectangle,
};
use x11rb::protocol::{ErrorKind, Event};

use super::shared_memory::SharedMemory;
use super::x11::{Screen, overlap};
use crate::Error;
use crate::source::{
    Cursor, Frame, Pixels, PointerSink, Source, SourceState, Wishes, screen_format,
};

/// X has no event for every way in which the pointer can move, so it is asked this often.
const POINTER_POLL: Duration = Duration::from_millis(4);

/// A point on the root window.
type Place = (i16, i16);

pub struct Capture {
    screen: Screen,
    layout: Layout,
    damage: Damage,
    image: Image,
    /// Whether an event has come that may mean a change to the monitors, since the image's area was read.
    area_may_be_stale: bool,
    /// The GPU that the image is to be imported on.
    device: Option<Arc<Device>>,
    cursor: Cursor,
    /// Whether the cursor must be read again, and passed on.
    has_new_cursor: bool,
    on_pointer: PointerSink,
    draws_pointer: bool,
    /// When to ask next whether the pointer has moved.
    next_poll: Instant,
    /// Where the cursor is drawn in, if it is.
    pointer: Option<Place>,
    /// Whether the image is out of date.
    changed: bool,
    number: u64,
}

/// Memory that the server copies an area into.
struct Image {
    area: Rectangle,
    segment: Seg,
    memory: SharedMemory,
}

impl Capture {
    pub fn new(monitor: Option<&str>, on_pointer: PointerSink) -> Result<Self, Error> {
        let screen = Screen::connect(monitor)?;
        let layout = root_layout(&screen)?;
        let Screen { connection, root, .. } = &screen;
        connection.xfixes_query_version(5, 0)?.reply()?;
        connection.xfixes_select_cursor_input(*root, CursorNotifyMask::DISPLAY_CURSOR)?;
        connection
            .randr_select_input(*root, NotifyMask::SCREEN_CHANGE | NotifyMask::CRTC_CHANGE)?;
        // A change to the list of monitors comes only as this event.
        let events = ChangeWindowAttributesAux::new().event_mask(EventMask::STRUCTURE_NOTIFY);
        connection.change_window_attributes(*root, &events)?;
        connection.damage_query_version(1, 1)?.reply()?;
        let damage = connection.generate_id()?;
        connection.damage_create(damage, *root, ReportLevel::BOUNDING_BOX)?.check()?;
        Ok(Self {
            image: Image::new(&screen, screen.area()?)?,
            area_may_be_stale: false,
            screen,
            layout,
            damage,
            device: None,
            cursor: Cursor::default(),
            has_new_cursor: true,
            on_pointer,
            draws_pointer: false,
            next_poll: Instant::now(),
            pointer: None,
            changed: true,
            number: 0,
        })
    }

    fn read_events(&mut self) -> Result<(), Error> {
        while let Some(event) = self.screen.connection.poll_for_event()? {
            match event {
                Event::DamageNotify(damage) => {
                    self.changed |= overlap(damage.area, self.image.area).is_some();
                }
                Event::XfixesCursorNotify(_) => self.has_new_cursor = true,
                _ => (self.changed, self.area_may_be_stale) = (true, true),
            }
        }
        Ok(())
    }

    fn read_cursor(&mut self) -> Result<(), Error> {
        self.cursor = match self.screen.connection.xfixes_get_cursor_image()?.reply() {
            Ok(image) => Cursor {
                width: image.width.into(),
                hotspot: (image.xhot.into(), image.yhot.into()),
                // Each word holds alpha, red, green and blue from the top down.
                pixels: image
                    .cursor_image
                    .iter()
                    .map(|it| it.rotate_left(8).to_be_bytes())
                    .collect(),
            },
            // The server refuses to show a cursor whose maker has exited, as `xsetroot` does at once.
            Err(ReplyError::X11Error(_)) => Cursor::arrow(),
            Err(error) => return Err(error.into()),
        };
        self.changed |= self.pointer.is_some();
        (self.on_pointer)(self.cursor.to_pointer(self.image.area.width.into()));
        Ok(())
    }

    /// Asks where the pointer is, if it is drawn. The function that this returns waits for the answer.
    fn query_pointer(&self) -> Result<impl FnOnce() -> Result<Option<Place>, ReplyError>, Error> {
        let Screen { connection, root, .. } = &self.screen;
        let query = self.draws_pointer.then(|| connection.query_pointer(*root)).transpose()?;
        Ok(|| {
            let place = query.map(|query| query.reply()).transpose()?;
            Ok(place.map(|it| (it.root_x, it.root_y)).filter(|&place| self.shows_cursor(place)))
        })
    }

    /// Whether any of the cursor lies on the monitor, if the pointer is at this place.
    fn shows_cursor(&self, (x, y): Place) -> bool {
        let Cursor { width, hotspot, .. } = self.cursor;
        let cursor = Rectangle {
            x: x.saturating_sub(hotspot.0 as i16),
            y: y.saturating_sub(hotspot.1 as i16),
            width: width as u16,
            height: self.cursor.height() as u16,
        };
        overlap(cursor, self.image.area).is_some()
    }

    /// Moves the image to where the monitor now lies, and returns whether that is another place or size.
    fn read_area(&mut self) -> Result<bool, Error> {
        let (old, new) = (self.image.area, self.screen.area()?);
        if (new.width, new.height) != (old.width, old.height) {
            self.screen.connection.shm_detach(self.image.segment)?;
            self.image = Image::new(&self.screen, new)?;
            // A player scales the pointer by the screen's width.
            self.has_new_cursor = true;
        }
        self.image.area = new;
        Ok(sides(new) != sides(old))
    }

    /// Copies the monitor, at whatever size it now has, and notes where the pointer is.
    fn copy(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.area_may_be_stale) {
            self.read_area()?;
        }
        loop {
            let Screen { connection, root, .. } = &self.screen;
            let Image { area: Rectangle { x, y, width, height }, segment, .. } = self.image;
            connection.damage_subtract(self.damage, x11rb::NONE, x11rb::NONE)?;
            let (pointer, format) = (self.query_pointer()?, ImageFormat::Z_PIXMAP.into());
            let copy = connection
                .shm_get_image(*root, x, y, width, height, !0, format, segment, 0)?
                .reply();
            self.pointer = pointer()?;
            match copy {
                // The screen has shrunk, and the event that says so was still on its way.
                Err(ReplyError::X11Error(error))
                    if error.error_kind == ErrorKind::Match && self.read_area()? => {}
                other => return Ok(other.map(drop)?),
            }
        }
    }
}

fn sides(area: Rectangle) -> (i16, i16, u16, u16) {
    (area.x, area.y, area.width, area.height)
}

/// How the root window's pixels lie in an image of it.
fn root_layout(Screen { connection, root, .. }: &Screen) -> Result<Layout, Error> {
    let depth = connection.get_geometry(*root)?.reply()?.depth;
    let visual = connection.get_window_attributes(*root)?.reply()?.visual;
    let setup = connection.setup();
    let depths = setup.roots.iter().flat_map(|screen| &screen.allowed_depths);
    let visual = depths.flat_map(|depth| &depth.visuals).find(|it| it.visual_id == visual);
    let format = setup.pixmap_formats.iter().find(|format| format.depth == depth);
    match format.zip(visual).map(|(format, visual)| (format.bits_per_pixel, visual.red_mask)) {
        Some((32, 0xff_0000)) => Ok(Layout::Bgra),
        Some((32, 0xff)) => Ok(Layout::Rgba),
        Some((32, 0x3ff0_0000)) => Ok(Layout::Bgr10),
        Some((32, 0x3ff)) => Ok(Layout::Rgb10),
        _ => Err(Error::ScreenDepth(depth)),
    }
}

impl Source for Capture {
    fn wait(&mut self, deadline: Instant, wishes: &Wishes<'_>) -> Result<SourceState, Error> {
        self.device = wishes.device.cloned();
        self.draws_pointer = !wishes.local_pointer;
        loop {
            self.read_events()?;
            if !self.changed && self.next_poll <= Instant::now() {
                self.next_poll = Instant::now() + POINTER_POLL;
                let pointer = self.query_pointer()?()?;
                self.changed = pointer != self.pointer;
                // Events that came in with a reply would not end the wait below.
                self.read_events()?;
            }
            if std::mem::take(&mut self.has_new_cursor) {
                self.read_cursor()?;
                self.read_events()?;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if self.changed {
                return Ok(SourceState::NewPicture);
            } else if left.is_zero() {
                return Ok(SourceState::Unchanged);
            }
            let is_polling = self.draws_pointer || self.has_new_cursor;
            let until_poll = self.next_poll.saturating_duration_since(Instant::now());
            let left = if is_polling { left.min(until_poll) } else { left };
            let timeout = Timespec::try_from(left).ok();
            let socket = PollFd::new(self.screen.connection.stream(), PollFlags::IN);
            // A signal only ends the wait early, and a broken socket fails the next read.
            poll(&mut [socket], timeout.as_ref()).ok();
        }
    }

    #[expect(unsafe_code, reason = "reads the X server's memory")]
    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        // A screen that has not changed is refined from the image that there is.
        let is_new = self.changed;
        if is_new {
            self.read_events()?;
            self.changed = false;
            self.copy()?;
        }
        let (Image { area, memory, .. }, layout) = (&mut self.image, self.layout);
        let size = Size { width: area.width.into(), height: area.height.into() };
        let format = screen_format(size, layout);
        // SAFETY: the server writes only during `copy`, which borrows `self` and waits for its reply.
        let bytes = unsafe { memory.bytes_mut() };
        if let Some(((x, y), bytes)) = self.pointer.filter(|_| is_new).zip(bytes) {
            let place = (i32::from(x) - i32::from(area.x), i32::from(y) - i32::from(area.y));
            self.cursor.draw(bytes, &format, layout, place);
        }
        memory.import_on(self.device.as_ref());
        // SAFETY: as above.
        let plane = PlaneRef { bytes: unsafe { memory.bytes() }, stride: 4 * size.width as usize };
        let pixels = Pixels::Memory(PictureRef::new(format, layout, &[plane])?, memory.import());
        self.number += 1;
        Ok(Frame { pixels, number: self.number - 1 })
    }
}

impl Image {
    fn new(screen: &Screen, area: Rectangle) -> Result<Self, Error> {
        let segment = screen.connection.generate_id()?;
        let size = (u32::from(area.width) * u32::from(area.height)).saturating_mul(4);
        let file = screen.connection.shm_create_segment(segment, size, false)?.reply()?.shm_fd;
        let memory = SharedMemory::map(file.as_fd(), 0, size as usize);
        Ok(Self { area, segment, memory: memory.map_err(|error| Error::X11(error.into()))? })
    }
}
