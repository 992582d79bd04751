//! One egui context, and the bitmap that it last drew.

use std::collections::VecDeque;
use std::time::Instant;

use egui::epaint::ClippedShape;
use egui::{Context, Event, RawInput, Rect, Ui, Vec2, ViewportId};

use super::fonts::Fonts;
use super::input::UiEvent;
use super::raster::Rasterizer;
use super::theme;
use crate::present::Layer;

/// The size in points that pages are designed for. A larger window enlarges them, since a large
/// screen is usually a distant one.
const DESIGN_SIZE: [f32; 2] = [1280.0, 800.0];
/// In a small window, text shrinks no further than this share of its usual size.
const LEAST_SCALE: f32 = 0.75;
/// The scale moves in steps of this size, so that resizing a window seldom needs new glyphs.
const SCALE_STEP: f32 = 1.0 / 16.0;
/// A change of page takes egui a few passes, to move the focus and then scroll to it.
const MOST_PASSES: usize = 8;

/// The window that a surface is drawn for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    pub size: [u32; 2],
    /// The desktop's own pixels to a point.
    pub scale_factor: f32,
}

impl Viewport {
    /// How much larger than their size in points things are drawn.
    pub fn pixels_per_point(self) -> f32 {
        let [across, down] = [0, 1].map(|axis| self.size[axis] as f32 / DESIGN_SIZE[axis]);
        let scale = across.min(down).max(LEAST_SCALE * self.scale_factor.max(1.0));
        (scale / SCALE_STEP).floor() * SCALE_STEP
    }
}

pub struct Surface {
    context: Context,
    fonts: Fonts,
    rasterizer: Rasterizer,
    start: Instant,
    events: VecDeque<UiEvent>,
    is_animating: bool,
    /// What `layer` shows.
    drawn: Option<(Viewport, Vec<ClippedShape>)>,
    layer: Option<Layer>,
}

impl Default for Surface {
    fn default() -> Self {
        let context = Context::default();
        theme::apply(&context);
        Self {
            fonts: Fonts::install(&context),
            context,
            rasterizer: Rasterizer::default(),
            start: Instant::now(),
            events: VecDeque::new(),
            is_animating: false,
            drawn: None,
            layer: None,
        }
    }
}

impl Surface {
    pub fn layer(&self) -> Option<&Layer> {
        self.layer.as_ref()
    }

    pub fn push(&mut self, event: UiEvent) {
        // A fast mouse would otherwise queue up more passes than can be run.
        let is_move = |event: &UiEvent| matches!(event.event, Event::PointerMoved(_));
        self.events.pop_back_if(|last| is_move(last) && is_move(&event));
        self.events.push_back(event);
    }

    /// Whether input or scrolling waits for [`Surface::draw`].
    pub fn is_busy(&self) -> bool {
        self.is_animating || !self.events.is_empty()
    }

    /// Runs `contents` for the next event, and returns whether the layer has changed. Taking one
    /// event at a time lets each act on the page that the one before has led to.
    pub fn draw(&mut self, viewport: Viewport, mut contents: impl FnMut(&mut Ui)) -> bool {
        let scale = viewport.pixels_per_point();
        let mut event = self.events.pop_front().map(|event| event.deliver(&self.context, scale));
        let mut last = (Vec::new(), None);
        for _ in 0..MOST_PASSES {
            let has_event = event.is_some();
            let shapes = self.pass(viewport, event.take(), &mut contents);
            let has_new_font = self.fonts.cover(&self.context, &shapes);
            let state = (shapes, self.context.memory(|memory| memory.focused()));
            let is_settled = state == last && !has_event && !has_new_font;
            last = state;
            if is_settled {
                break;
            }
        }
        let wanted = (viewport, last.0);
        if self.drawn.as_ref() == Some(&wanted) {
            return false;
        }
        let meshes = self.context.tessellate(wanted.1.clone(), scale);
        self.layer = self.rasterizer.draw(&meshes, scale, viewport.size);
        self.drawn = Some(wanted);
        true
    }

    fn pass(
        &mut self,
        viewport: Viewport,
        event: Option<Event>,
        contents: impl FnMut(&mut Ui),
    ) -> Vec<ClippedShape> {
        let scale = viewport.pixels_per_point();
        let size = Vec2::from(viewport.size.map(|side| side as f32)) / scale;
        let mut input = RawInput {
            screen_rect: Some(Rect::ZERO.with_max_x(size.x).with_max_y(size.y)),
            time: Some(self.start.elapsed().as_secs_f64()),
            events: event.into_iter().collect(),
            ..RawInput::default()
        };
        input.viewports.entry(ViewportId::ROOT).or_default().native_pixels_per_point = Some(scale);
        let output = self.context.run_ui(input, contents);
        self.rasterizer.update_atlas(output.textures_delta);
        self.is_animating = self.context.input(|input| input.smooth_scroll_delta != Vec2::ZERO)
            || self.context.requested_repaint_last_pass();
        output.shapes
    }
}
