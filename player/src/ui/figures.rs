//! The stream's figures, with a graph of its latency.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use egui::{Align2, Color32, FontId, Mesh, Painter, Pos2, Rect, pos2, vec2};
use ondine_codec::{Backend, Format};
use ondine_transport::LinkStats;

use super::theme::{self, GAP, fit, put};
use crate::stats::{FrameStats, STAGES};

const FONT: FontId = FontId::monospace(14.0);
const RED: Color32 = Color32::from_rgb(255, 70, 70);
/// One for each of [`STAGES`], told apart with any colour vision.
const STAGE_COLOURS: [Color32; 4] = [
    Color32::from_rgb(86, 180, 233),
    Color32::from_rgb(230, 159, 0),
    Color32::from_rgb(40, 200, 140),
    Color32::from_rgb(225, 140, 190),
];
/// The top left corner of the text, and its width.
const CORNER: Pos2 = pos2(24.0, 24.0);
const WIDTH: f32 = 480.0;
const LINE_HEIGHT: f32 = 20.0;
const GRAPH_FRAMES: usize = 120;
const GRAPH_HEIGHT: f32 = 80.0;
/// The figures are means over this long, which is slow enough to read.
const AVERAGING: Duration = Duration::from_secs(1);

/// The recent past of what is being played.
#[derive(Default)]
pub struct Statistics {
    /// What is playing, and on what.
    heading: String,
    pub link: Option<LinkStats>,
    /// The share of the picture that equals the source's.
    pub exact_share: Option<f32>,
    recent: VecDeque<(Instant, FrameStats)>,
}

impl Statistics {
    pub fn set_heading(&mut self, format: &Format, backend: &Backend) {
        self.heading = format!("{}, {backend}", ondine_media::describe(format));
    }

    pub fn is_empty(&self) -> bool {
        self.recent.is_empty()
    }

    pub fn add(&mut self, frame: FrameStats, now: Instant) {
        self.recent.push_back((now, frame));
        while self.recent.len() > GRAPH_FRAMES && self.recent[0].0 + AVERAGING < now {
            self.recent.pop_front();
        }
    }

    pub fn show(&self, painter: &Painter, now: Instant) {
        let last_second = self.recent.iter().filter(|(shown, _)| *shown + AVERAGING > now);
        let frames: Vec<_> = last_second.map(|(_, frame)| frame).collect();
        // A still screen sends no frames, and then the last one's times stand.
        let timed = || self.recent.iter().rev().take(frames.len().max(1));
        let mean_ms = |part: &dyn Fn(&FrameStats) -> u32| {
            let total: u64 = timed().map(|(_, frame)| u64::from(part(frame))).sum();
            total as f64 / timed().count().max(1) as f64 / 1e3
        };
        let megabits = frames.iter().map(|frame| frame.bytes).sum::<usize>() as f64 * 8e-6;
        let exact =
            self.exact_share.map(|share| format!("   {:.0}% exact", (100.0 * share).floor()));
        let mut lines = vec![format!(
            "{} fps   {megabits:.1} Mbit/s{}",
            frames.len(),
            exact.unwrap_or_default()
        )];
        if let Some(link) = &self.link {
            let (round_trip, allowed) =
                (link.round_trip.as_secs_f64() * 1e3, link.target_bitrate as f64 / 1e6);
            lines.push(format!("link {allowed:.0} Mbit/s   round trip {round_trip:.1} ms"));
            lines.push(format!(
                "loss {:.1}%   parity {:.0}%   resent {}",
                100.0 * link.loss,
                100.0 * link.parity,
                link.slices_resent
            ));
            lines.push(format!(
                "frames repaired {}   partial {}   dropped {}",
                link.frames_repaired, link.frames_partial, link.frames_dropped
            ));
        }
        lines.push(format!("latency {:.1} ms", mean_ms(&|frame| frame.latency_us)));

        let row = |index: usize| CORNER + vec2(0.0, index as f32 * LINE_HEIGHT);
        let graph = Rect::from_min_size(row(lines.len() + 2), vec2(WIDTH, GRAPH_HEIGHT));
        let panel = Rect::from_min_max(CORNER, graph.max).expand(1.5 * GAP);
        painter.rect_filled(panel, GAP, theme::PANEL);
        let write = |text: &str, at: Pos2, colour: Color32| {
            put(painter, fit(painter, text, FONT, WIDTH, 1), Align2::LEFT_TOP, at, colour)
        };
        write(&self.heading, row(0), theme::MUTED);
        for (index, line) in (1..).zip(&lines) {
            write(line, row(index), theme::TEXT);
        }
        let mut at = row(lines.len() + 1);
        for (stage, name) in STAGES.iter().enumerate() {
            let time = mean_ms(&|frame| frame.stages_us()[stage]);
            let label = format!("{name} {time:.*}", usize::from(time < 99.0));
            at.x = write(&label, at, STAGE_COLOURS[stage]).right() + 1.5 * GAP;
        }
        let full_ms = self.graph(painter, graph);
        write(&format!("{full_ms} ms"), graph.min, theme::TEXT);
    }

    /// A stacked bar for each frame, the newest on the right, with a red foot if it was not whole.
    /// Returns the milliseconds that the full height stands for.
    fn graph(&self, painter: &Painter, area: Rect) -> u32 {
        let frames = || self.recent.iter().rev().take(GRAPH_FRAMES).map(|(_, frame)| frame);
        let longest_ms = frames().map(|frame| frame.latency_us.div_ceil(1000)).max().unwrap_or(0);
        let full_ms = longest_ms.max(2).next_power_of_two();
        let level = |time_us: f32| {
            area.bottom() - area.height() * (time_us / (1e3 * full_ms as f32)).min(1.0)
        };
        let edge = |age: usize| area.right() - age as f32 * area.width() / GRAPH_FRAMES as f32;
        // A mesh has hard edges, so the bars meet with no seams.
        let mut bars = Mesh::default();
        bars.add_colored_rect(area, theme::CARD);
        for (age, frame) in frames().enumerate() {
            let mut add = |top: f32, bottom: f32, colour| {
                let bar = Rect::from_x_y_ranges(edge(age + 1)..=edge(age), top..=bottom);
                bars.add_colored_rect(bar, colour);
            };
            let mut below = 0.0;
            for (time, colour) in frame.stages_us().into_iter().zip(STAGE_COLOURS) {
                add(level(below + time as f32), level(below), colour);
                below += time as f32;
            }
            if !frame.whole {
                add(area.bottom() + 1.0, area.bottom() + 5.0, RED);
            }
        }
        painter.add(bars);
        full_ms
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::{Surface, Viewport};

    #[test]
    fn the_graph_gives_each_stage_its_share() {
        let now = Instant::now();
        let (encode_us, network_us, decode_us, present_us) = (2000, 4000, 1000, 1000);
        let frame = FrameStats {
            latency_us: 8000,
            encode_us,
            network_us,
            decode_us,
            present_us,
            ..FrameStats::default()
        };
        let mut figures = Statistics::default();
        figures.add(frame, now);
        let mut surface = Surface::default();
        let viewport = Viewport { size: [1280, 800], scale_factor: 1.0 };
        surface.draw(viewport, |ui| figures.show(ui.painter(), now));
        let layer = surface.layer().unwrap();
        let column = (CORNER.x + WIDTH) as usize - 1 - layer.corner[0] as usize;
        let newest = layer.bitmap.pixels[column..].iter().step_by(layer.bitmap.size[0] as usize);
        let heights = STAGE_COLOURS.map(|colour| {
            let wanted = [colour.b(), colour.g(), colour.r(), 255];
            newest.clone().filter(|&&pixel| pixel == wanted).count()
        });
        assert_eq!(heights, [20, 40, 10, 10]);
    }
}
