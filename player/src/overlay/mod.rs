//! What is drawn over the picture: a notice, or the stream's figures with a graph of its latency.

mod canvas;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ondine_codec::{Backend, Format};
use ondine_transport::LinkStats;

pub use self::canvas::Canvas;
use crate::present::Pixel;
use crate::stats::{FrameStats, STAGES};

const WHITE: Pixel = [240, 240, 240, 255];
const GREY: Pixel = [175, 165, 160, 255];
const RED: Pixel = [70, 70, 255, 255];
const FAINT: Pixel = [22, 22, 22, 22];
/// One for each of [`STAGES`], told apart with any colour vision.
const STAGE_COLOURS: [Pixel; 4] =
    [[233, 180, 86, 255], [0, 159, 230, 255], [140, 200, 40, 255], [190, 140, 225, 255]];
const COLUMNS: usize = 52;
const GRAPH_FRAMES: usize = 120;
const GRAPH_ROWS: usize = 5;
/// The figures are means over this long, which is slow enough to read.
const AVERAGING: Duration = Duration::from_secs(1);

/// One line of text in a panel of its own.
pub fn notice(text: &str, scale: f64) -> Canvas {
    let mut canvas = Canvas::new(text.chars().count(), 1, scale);
    canvas.text(0, 0, text, WHITE);
    canvas
}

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

    pub fn add(&mut self, frame: FrameStats, now: Instant) {
        self.recent.push_back((now, frame));
        while self.recent.len() > GRAPH_FRAMES && self.recent[0].0 + AVERAGING < now {
            self.recent.pop_front();
        }
    }

    pub fn draw(&self, scale: f64, now: Instant) -> Canvas {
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

        let legend_row = 1 + lines.len();
        let mut canvas = Canvas::new(COLUMNS, legend_row + 1 + GRAPH_ROWS, scale);
        canvas.text(0, 0, &self.heading.chars().take(COLUMNS).collect::<String>(), GREY);
        for (row, line) in (1..).zip(&lines) {
            canvas.text(0, row, line, WHITE);
        }
        let mut column = 0;
        for (stage, name) in STAGES.iter().enumerate() {
            let time = mean_ms(&|frame| frame.stages_us()[stage]);
            let label = format!("{name} {time:.*} ", usize::from(time < 99.0));
            canvas.text(column, legend_row, &label, STAGE_COLOURS[stage]);
            column += label.len();
        }
        self.draw_graph(&mut canvas, legend_row + 1);
        canvas
    }

    /// A stacked bar for each frame, the newest on the right, with a red foot if it was not whole.
    fn draw_graph(&self, canvas: &mut Canvas, row: usize) {
        let (left, top) = canvas.corner(0, row);
        let (right, bottom) = canvas.corner(COLUMNS, row + GRAPH_ROWS);
        canvas.fill(left..right, top..bottom, FAINT);
        let frames = || self.recent.iter().rev().take(GRAPH_FRAMES).map(|(_, frame)| frame);
        let longest_ms = frames().map(|frame| frame.latency_us.div_ceil(1000)).max().unwrap_or(0);
        let full_ms = longest_ms.max(2).next_power_of_two() as usize;
        let level = |time_us: usize| {
            bottom - (time_us * (bottom - top) / (1000 * full_ms)).min(bottom - top)
        };
        let edge = |age: usize| right - age * (right - left) / GRAPH_FRAMES;
        for (age, frame) in frames().enumerate() {
            let bar = edge(age + 1)..edge(age);
            let mut below = 0;
            for (time, colour) in frame.stages_us().into_iter().zip(STAGE_COLOURS) {
                canvas.fill(bar.clone(), level(below + time as usize)..level(below), colour);
                below += time as usize;
            }
            if !frame.whole {
                canvas.fill(bar, bottom + 1..bottom + 5, RED);
            }
        }
        canvas.text(0, row, &format!("{full_ms} ms"), WHITE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let canvas = figures.draw(1.0, now);
        let newest =
            canvas.pixels.iter().skip(canvas.corner(COLUMNS, 0).0 - 1).step_by(canvas.width);
        let heights =
            STAGE_COLOURS.map(|colour| newest.clone().filter(|&&pixel| pixel == colour).count());
        assert_eq!(heights, [20, 40, 10, 10]);
    }

    #[test]
    fn any_name_fits_and_is_only_drawn() {
        assert!(notice(&"\u{1b}[2J映像\n".repeat(1000), 4.0).pixels.len() <= 1 << 20);
        assert_eq!(notice("a\u{1b}\n", 1.0).pixels, notice("a??", 1.0).pixels);
    }
}
