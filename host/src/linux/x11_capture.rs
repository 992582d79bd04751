//! Capturing an X11 monitor into shared memory whenever it is damaged or the cursor changes.

use std::time::{Duration, Instant};

use memmap2::MmapMut;
use ondine_codec::{Colour, Format, Layout, PictureRef, PlaneRef, Sampling};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use x11rb::connection::Connection;
use x11rb::errors::ReplyError;
use x11rb::protocol::damage::{ConnectionExt as _, Damage, ReportLevel};
use x11rb::protocol::randr::{ConnectionExt as _, NotifyMask};
use x11rb::protocol::shm::{ConnectionExt as _, Seg};
use x11rb::protocol::xfixes::{ConnectionExt as _, CursorNotifyMask, GetCursorImageReply};
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConnectionExt as _, EventMask, ImageFormat, Rectangle,
};
use x11rb::protocol::{ErrorKind, Event};

use super::x11::{Screen, overlap};
use crate::Error;
use crate::source::{Frame, Source, SourceState};

/// X has no event for every way in which the pointer can move, so it is asked this often.
const POINTER_POLL: Duration = Duration::from_millis(4);

pub struct Capture {
    screen: Screen,
    damage: Damage,
    image: Image,
    pointer: (i16, i16),
    changed: bool,
    number: u64,
}

/// Memory that the server copies an area into.
struct Image {
    area: Rectangle,
    segment: Seg,
    pixels: MmapMut,
}

impl Capture {
    pub fn new(monitor: Option<&str>) -> Result<Self, Error> {
        let screen = Screen::connect(monitor)?;
        let Screen { connection, root, .. } = &screen;
        let depth = connection.get_geometry(*root)?.reply()?.depth;
        if !matches!(depth, 24 | 32) {
            return Err(Error::ScreenDepth(depth));
        }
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
        let image = Image::new(&screen, screen.area()?)?;
        Ok(Self { screen, damage, image, pointer: (0, 0), changed: true, number: 0 })
    }

    fn read_events(&mut self) -> Result<(), Error> {
        while let Some(event) = self.screen.connection.poll_for_event()? {
            self.changed |= match event {
                Event::DamageNotify(damage) => overlap(damage.area, self.image.area).is_some(),
                _ => true,
            };
        }
        Ok(())
    }

    /// Copies the monitor, at whatever size it now has.
    fn copy(&mut self) -> Result<(), Error> {
        let Screen { connection, root, .. } = &self.screen;
        loop {
            let area = self.screen.area()?;
            let Rectangle { x, y, width, height } = area;
            if (width, height) != (self.image.area.width, self.image.area.height) {
                connection.shm_detach(self.image.segment)?;
                self.image = Image::new(&self.screen, area)?;
            }
            self.image.area = area;
            connection.damage_subtract(self.damage, x11rb::NONE, x11rb::NONE)?;
            let (format, segment) = (ImageFormat::Z_PIXMAP.into(), self.image.segment);
            let copy =
                connection.shm_get_image(*root, x, y, width, height, !0, format, segment, 0)?;
            match copy.reply() {
                // The screen shrank between the question and the copy.
                Err(ReplyError::X11Error(error))
                    if error.error_kind == ErrorKind::Match
                        && sides(self.screen.area()?) != sides(area) => {}
                other => return Ok(other.map(drop)?),
            }
        }
    }
}

fn sides(area: Rectangle) -> (i16, i16, u16, u16) {
    (area.x, area.y, area.width, area.height)
}

impl Source for Capture {
    fn wait(&mut self, deadline: Instant) -> Result<SourceState, Error> {
        loop {
            let pointer = self.screen.connection.query_pointer(self.screen.root)?.reply()?;
            let pointer = (pointer.root_x, pointer.root_y);
            self.changed |= std::mem::replace(&mut self.pointer, pointer) != pointer;
            self.read_events()?;
            let left = deadline.saturating_duration_since(Instant::now());
            if self.changed || left.is_zero() {
                return Ok(if self.changed {
                    SourceState::NewPicture
                } else {
                    SourceState::Unchanged
                });
            }
            let timeout =
                Timespec { tv_sec: 0, tv_nsec: left.min(POINTER_POLL).subsec_nanos().into() };
            let socket = PollFd::new(self.screen.connection.stream(), PollFlags::IN);
            // A signal only ends the wait early, and a broken socket fails the next request.
            poll(&mut [socket], Some(&timeout)).ok();
        }
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        self.read_events()?;
        self.changed = false;
        self.copy()?;
        // Some servers have no cursor until a program sets one.
        if let Ok(cursor) = self.screen.connection.xfixes_get_cursor_image()?.reply() {
            self.image.draw(&cursor);
        }
        let (width, height) = (self.image.area.width.into(), self.image.area.height.into());
        let format =
            Format { width, height, depth: 8, sampling: Sampling::Rgb, colour: Colour::SRGB };
        let plane = PlaneRef { bytes: &self.image.pixels, stride: 4 * width as usize };
        self.number += 1;
        Ok(Frame {
            picture: PictureRef::new(format, Layout::Bgra, &[plane])?,
            number: self.number - 1,
        })
    }
}

impl Image {
    #[expect(unsafe_code, reason = "maps the X server's memory")]
    fn new(screen: &Screen, area: Rectangle) -> Result<Self, Error> {
        let segment = screen.connection.generate_id()?;
        let size = (u32::from(area.width) * u32::from(area.height)).saturating_mul(4);
        let file = screen.connection.shm_create_segment(segment, size, false)?.reply()?.shm_fd;
        // SAFETY: only the server shares this memory, and it writes only during `Capture::copy`,
        // which borrows the image exclusively and waits for the server's reply.
        let pixels =
            unsafe { MmapMut::map_mut(&file) }.map_err(|error| Error::X11(error.into()))?;
        Ok(Self { area, segment, pixels })
    }

    /// Blends in the cursor, whose colours are multiplied by their alpha already.
    fn draw(&mut self, cursor: &GetCursorImageReply) {
        let left = i32::from(cursor.x) - i32::from(cursor.xhot) - i32::from(self.area.x);
        let top = i32::from(cursor.y) - i32::from(cursor.yhot) - i32::from(self.area.y);
        let (width, height) = (i32::from(self.area.width), i32::from(self.area.height));
        for (y, row) in (top..).zip(cursor.cursor_image.chunks(cursor.width.max(1).into())) {
            for (x, pixel) in (left..).zip(row) {
                if (0..width).contains(&x) && (0..height).contains(&y) {
                    let [colour @ .., alpha] = pixel.to_le_bytes();
                    let behind = &mut self.pixels[4 * (y * width + x) as usize..][..3];
                    for (behind, colour) in behind.iter_mut().zip(colour) {
                        let showing = u32::from(*behind) * u32::from(!alpha) / 255;
                        *behind = colour.saturating_add(showing as u8);
                    }
                }
            }
        }
    }
}
