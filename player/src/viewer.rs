//! The decoding thread's side of the window, which may be no window at all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ondine_codec::Backend;
use ondine_stream::DisplayTransform;

use crate::overlay::{self, Statistics};
use crate::present::{Bitmap, Geometry, Image, Layer, Presenter, Scene};
use crate::window::{Command, Handle, Seek};
use crate::{Error, Warn, WindowOptions};

/// While frames come, the figures are drawn afresh this often.
const STATISTICS_INTERVAL: Duration = Duration::from_millis(100);
/// When none has come for this long, the window is drawn for the figures alone.
const IDLE_INTERVAL: Duration = Duration::from_millis(500);
/// The figures' distance from the window's corner.
const MARGIN: i32 = 12;

pub struct Viewer {
    pub statistics: Statistics,
    pub transform: DisplayTransform,
    /// Whether the picture holds a cursor that follows this machine's.
    pub has_cursor: bool,
    window: Option<(Presenter, Handle)>,
    notice: Option<String>,
    shows_statistics: bool,
    /// The figures as last drawn, and when.
    panel: Option<(Arc<Bitmap>, Instant)>,
    presented: Instant,
    is_stale: bool,
    is_closed: bool,
}

impl Viewer {
    /// A viewer for what `backend` decodes, or else for pictures in host memory.
    pub fn new(
        window: Option<(Handle, &WindowOptions)>,
        backend: Option<&Backend>,
        warn: Warn,
    ) -> Result<Self, Error> {
        let shows_statistics = window.as_ref().is_some_and(|(_, options)| options.overlay);
        let open = |(handle, options): (Handle, &WindowOptions)| {
            Presenter::new(handle.window.clone(), backend, options.vsync, warn)
                .map(|presenter| (presenter, handle))
        };
        Ok(Self {
            statistics: Statistics::default(),
            transform: DisplayTransform::IDENTITY,
            has_cursor: false,
            window: window.map(open).transpose()?,
            notice: None,
            shows_statistics,
            panel: None,
            presented: Instant::now(),
            is_stale: true,
            is_closed: false,
        })
    }

    /// Acts on what the user asked of the window, and returns the next request that is about time.
    pub fn poll(&mut self) -> Option<Seek> {
        let (_, handle) = self.window.as_mut()?;
        for command in handle.commands.try_iter() {
            match command {
                Command::Redraw => self.panel = None,
                Command::Resize(size) => (handle.size, self.panel) = (size, None),
                Command::ToggleStatistics => self.shows_statistics ^= true,
                Command::Close => self.is_closed = true,
                Command::Seek(seek) => return Some(seek),
            }
            self.is_stale = true;
        }
        None
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn has_window(&self) -> bool {
        self.window.is_some()
    }

    /// Shows `notice` in place of the figures, until it is replaced.
    pub fn set_notice(&mut self, notice: Option<String>) {
        self.is_stale |= self.notice != notice;
        self.notice = notice;
    }

    /// Draws `image` again if something else in the window has changed.
    pub fn refresh(&mut self, image: Option<&mut Image<'_>>) -> Result<(), Error> {
        let is_idle = self.presented.elapsed() > IDLE_INTERVAL;
        if self.is_stale || is_idle && self.statistics_are_due() {
            self.present(image)
        } else {
            Ok(())
        }
    }

    fn statistics_are_due(&self) -> bool {
        let is_current =
            self.panel.as_ref().is_some_and(|(_, drawn)| drawn.elapsed() < STATISTICS_INTERVAL);
        self.shows_statistics && self.notice.is_none() && !is_current
    }

    pub fn present(&mut self, image: Option<&mut Image<'_>>) -> Result<(), Error> {
        let statistics_are_due = self.statistics_are_due();
        let Some((presenter, handle)) = &mut self.window else { return Ok(()) };
        let image = image.map(|image| (Geometry::new(image.format(), self.transform), image));
        if let Some((geometry, _)) = image {
            handle.describe(geometry, self.has_cursor);
        }
        let (size, scale) = (handle.size, handle.window.scale_factor());
        if statistics_are_due {
            let panel = self.statistics.draw(scale, Instant::now()).into_bitmap();
            self.panel = Some((panel.into(), Instant::now()));
        }
        let notice = self.notice.as_ref().map(|text| overlay::notice(text, scale).into_bitmap());
        let layer = match (notice, &self.panel) {
            (Some(notice), _) => {
                let left = size.width.saturating_sub(notice.size[0]) / 2;
                let top = size.height.saturating_sub(notice.size[1]) * 7 / 8;
                Some(Layer { bitmap: notice.into(), corner: [left as i32, top as i32] })
            }
            (None, Some((panel, _))) if self.shows_statistics => {
                Some(Layer { bitmap: panel.clone(), corner: [MARGIN; 2] })
            }
            _ => None,
        };
        let layers = layer.as_slice();
        self.is_stale = !presenter.present(Scene { size: size.into(), image, layers })?;
        handle.wake();
        self.presented = Instant::now();
        Ok(())
    }
}
