//! The decoding thread's side of the window, which may be no window at all.

use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use ondine_codec::Backend;
use ondine_stream::DisplayTransform;

use crate::present::{Geometry, Image, Presenter, Scene};
use crate::ui::figures::Statistics;
use crate::ui::notices::Notices;
use crate::ui::{Surface, Viewport, menu_button};
use crate::window::{Command, Handle, Message, Request, WindowState};
use crate::{Error, Settings, Warn};

/// The figures, and a page that gets no input, are drawn afresh this often.
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// When no frame has come for this long, the window is drawn for the figures alone.
const IDLE_INTERVAL: Duration = Duration::from_millis(500);

pub struct Viewer {
    pub statistics: Statistics,
    pub transform: DisplayTransform,
    settings: Settings,
    /// The presenter is dropped before the window closes.
    presenter: Option<Presenter>,
    window: Option<Handle>,
    backend: Option<Backend>,
    warn: Warn,
    /// The picture that the window was last told of.
    geometry: Option<Geometry>,
    notices: Notices,
    /// The layers over the picture, which exist only while they show.
    figures: Option<(Surface, Instant)>,
    page: Option<(Surface, Option<Instant>)>,
    notice_layer: Option<(Surface, Notices, Viewport)>,
    menu_button: Option<(Surface, Viewport)>,
    presented: Instant,
    is_stale: bool,
    has_new_figures: bool,
    is_awake: bool,
    is_closed: bool,
}

impl Viewer {
    /// A viewer for what `backend` decodes, or else for pictures in host memory.
    pub fn new(
        window: Option<Handle>,
        backend: Option<&Backend>,
        settings: Settings,
        warn: Warn,
    ) -> Result<Self, Error> {
        let mut viewer = Self {
            statistics: Statistics::default(),
            transform: DisplayTransform::IDENTITY,
            settings,
            presenter: None,
            window,
            backend: backend.cloned(),
            warn,
            geometry: None,
            notices: Notices::default(),
            figures: None,
            page: None,
            notice_layer: None,
            menu_button: None,
            presented: Instant::now(),
            is_stale: true,
            has_new_figures: false,
            is_awake: false,
            is_closed: false,
        };
        viewer.open_presenter()?;
        Ok(viewer)
    }

    fn open_presenter(&mut self) -> Result<(), Error> {
        // A window takes one presenter at a time.
        self.presenter = None;
        if let Some(handle) = &self.window {
            let (backend, vsync) = (self.backend.as_ref(), self.settings.vsync);
            self.presenter =
                Some(Presenter::new(handle.window.clone(), backend, vsync, self.warn)?);
        }
        self.is_stale = true;
        Ok(())
    }

    /// As they are now: the user's keys change some of them too.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        let old = std::mem::replace(&mut self.settings, settings);
        if settings.fullscreen != old.fullscreen {
            self.tell_window(Message::Fullscreen(settings.fullscreen));
        }
        if settings.vsync == old.vsync { Ok(()) } else { self.open_presenter() }
    }

    pub fn window_state(&self) -> Option<WindowState> {
        self.window.as_ref().map(|handle| handle.state)
    }

    pub fn tell_window(&self, message: Message) {
        self.window.as_ref().inspect(|handle| handle.send(message));
    }

    /// What another thread can send commands by.
    pub fn command_sender(&self) -> Option<Sender<Command>> {
        self.window.as_ref().map(|handle| handle.sender.clone())
    }

    pub fn keep_awake(&mut self, is_wanted: bool) {
        if std::mem::replace(&mut self.is_awake, is_wanted) != is_wanted {
            self.tell_window(Message::KeepAwake(is_wanted));
        }
    }

    /// Acts on what the user asked of the window, and returns the next request that is not the
    /// window's to meet. It waits up to `timeout` for something to happen, unless a page is busy.
    pub fn poll(&mut self, mut timeout: Duration) -> Option<Request> {
        let handle = self.window.as_mut()?;
        if self.page.as_ref().is_some_and(|(page, _)| page.is_busy()) {
            timeout = Duration::ZERO;
        }
        while let Ok(command) = handle.commands.recv_timeout(std::mem::take(&mut timeout)) {
            match command {
                Command::Redraw => self.is_stale = true,
                Command::Resize(size) => {
                    (handle.size, self.is_stale) = (size, true);
                    self.page.iter_mut().for_each(|(_, drawn)| *drawn = None);
                }
                Command::State(state) => {
                    if state.is_fullscreen != handle.state.is_fullscreen {
                        self.settings.fullscreen = state.is_fullscreen;
                    }
                    handle.state = state;
                }
                Command::ToggleStatistics => self.settings.overlay ^= true,
                Command::Close => self.is_closed = true,
                Command::Page(event) => {
                    if let Some((page, _)) = &mut self.page {
                        page.push(event);
                    }
                }
                Command::Notice(text) => self.notices.add(text, Instant::now()),
                Command::Request(request) => return Some(request),
            }
        }
        // This comes between two frames, so that it delays neither.
        self.draw_figures();
        None
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn has_window(&self) -> bool {
        self.window.is_some()
    }

    /// Shows `notice` until it is replaced.
    pub fn set_notice(&mut self, notice: Option<String>) {
        self.notices.lasting = notice;
    }

    /// Shows `text` for a few seconds.
    pub fn announce(&mut self, text: impl Into<String>) {
        self.notices.add(text.into(), Instant::now());
    }

    /// Takes away everything of a stream that has ended.
    pub fn clear(&mut self) {
        (self.statistics, self.notices) = Default::default();
        self.keep_awake(false);
        self.close_page();
    }

    /// Shows the launcher or the menu, which `contents` lay out. Call it often while the page is open.
    pub fn show_page(&mut self, contents: impl FnMut(&mut egui::Ui)) {
        let Some(viewport) = self.viewport() else { return };
        if self.page.is_none() {
            // They would cover the foot of the page.
            self.notices.dismiss();
        }
        let (page, drawn) = self.page.get_or_insert_default();
        if page.is_busy() || drawn.is_none_or(|drawn| drawn.elapsed() >= REDRAW_INTERVAL) {
            self.is_stale |= page.draw(viewport, contents);
            *drawn = Some(Instant::now());
        }
    }

    pub fn close_page(&mut self) {
        self.is_stale |= self.page.take().is_some();
    }

    /// Draws `image` again if something else in the window has changed.
    pub fn refresh(&mut self, image: Option<&mut Image<'_>>) -> Result<(), Error> {
        self.draw_notices();
        self.draw_menu_button();
        if self.is_stale || self.has_new_figures && self.presented.elapsed() > IDLE_INTERVAL {
            self.present(image)
        } else {
            Ok(())
        }
    }

    pub fn present(&mut self, image: Option<&mut Image<'_>>) -> Result<(), Error> {
        self.draw_notices();
        self.draw_menu_button();
        let (Some(presenter), Some(handle)) = (&mut self.presenter, &self.window) else {
            return Ok(());
        };
        let image = image.map(|image| (Geometry::new(image.format(), self.transform), image));
        let geometry = image.as_ref().map(|(geometry, _)| *geometry);
        if std::mem::replace(&mut self.geometry, geometry) != geometry {
            handle.send(Message::Picture(geometry));
        }
        let surfaces = [
            self.figures.as_ref().map(|(surface, _)| surface),
            self.page.as_ref().map(|(surface, _)| surface),
            self.notice_layer.as_ref().map(|(surface, ..)| surface),
            self.menu_button.as_ref().map(|(surface, _)| surface),
        ];
        let layers: Vec<_> = surfaces.into_iter().filter_map(|it| it?.layer().cloned()).collect();
        let scene = Scene { size: handle.size.into(), image, layers: &layers };
        self.is_stale = !presenter.present(scene)?;
        handle.wake();
        (self.presented, self.has_new_figures) = (Instant::now(), false);
        Ok(())
    }

    fn viewport(&self) -> Option<Viewport> {
        let Handle { size, state, .. } = self.window.as_ref()?;
        let size = [size.width.max(1), size.height.max(1)];
        Some(Viewport { size, scale_factor: state.scale_factor })
    }

    fn draw_figures(&mut self) {
        let is_shown = self.settings.overlay && !self.statistics.is_empty();
        let Some(viewport) = self.viewport().filter(|_| is_shown) else {
            self.is_stale |= self.figures.take().is_some();
            return;
        };
        let now = Instant::now();
        self.is_stale |= self.figures.is_none();
        let (surface, due) = self.figures.get_or_insert_with(|| (Surface::default(), now));
        if now >= *due {
            self.has_new_figures |=
                surface.draw(viewport, |ui| self.statistics.show(ui.painter(), now));
            *due = now + REDRAW_INTERVAL;
        }
    }

    fn draw_menu_button(&mut self) {
        let is_shown = self.window_state().is_some_and(|state| state.shows_menu_button);
        let wanted = self.viewport().filter(|_| is_shown);
        if wanted != self.menu_button.as_ref().map(|(_, viewport)| *viewport) {
            self.is_stale = true;
            self.menu_button = wanted.map(|viewport| {
                let mut surface = Surface::default();
                surface.draw(viewport, |ui| menu_button::paint(ui));
                (surface, viewport)
            });
        }
    }

    fn draw_notices(&mut self) {
        self.notices.expire(Instant::now());
        let Some(viewport) = self.viewport().filter(|_| !self.notices.is_empty()) else {
            self.is_stale |= self.notice_layer.take().is_some();
            return;
        };
        let (surface, drawn, drawn_for) = self
            .notice_layer
            .get_or_insert_with(|| (Surface::default(), Notices::default(), viewport));
        if (&*drawn, *drawn_for) != (&self.notices, viewport) {
            self.is_stale |= surface.draw(viewport, |ui| self.notices.show(ui));
            (*drawn, *drawn_for) = (self.notices.clone(), viewport);
        }
    }
}
