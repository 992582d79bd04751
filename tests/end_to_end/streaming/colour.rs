//! What reaches the window's pixels, through the GPU and without Vulkan.

use std::process::Command;

use ondine_tests::{Run, Sandbox};

use super::display::{Display, Screenshot, distance, key};
use super::{Host, psnr};

const SIZE: (usize, usize) = (256, 96);
const PATCH: usize = 32;
/// In 8 bits. The second row of patches has the colour bars.
const LEVELS: [u16; 8] = [0, 16, 64, 128, 180, 200, 235, 255];
const BARS: [[u16; 3]; 8] = [
    [168, 44, 136],
    [145, 147, 44],
    [133, 63, 52],
    [63, 193, 204],
    [51, 109, 212],
    [28, 212, 120],
    [120, 100, 160],
    [90, 150, 100],
];

#[derive(Clone, Copy, Debug)]
struct Chart {
    depth: u32,
    is_full: bool,
    matrix: &'static str,
    /// FFmpeg's name, and the chroma's offset from the top left luma sample.
    siting: (&'static str, f64, f64),
}

const CHARTS: [Chart; 4] = [
    Chart { depth: 8, is_full: false, matrix: "bt709", siting: ("left", 0.0, 0.5) },
    Chart { depth: 8, is_full: true, matrix: "bt470bg", siting: ("center", 0.5, 0.5) },
    Chart { depth: 10, is_full: false, matrix: "bt2020nc", siting: ("topleft", 0.0, 0.0) },
    Chart { depth: 10, is_full: true, matrix: "smpte240m", siting: ("top", 0.5, 0.0) },
];

/// The third row of patches turns from red to blue over 8 pixels, across on the left and down on the right.
const EDGE_ACROSS: usize = 64;
const EDGE_DOWN: usize = 80;

impl Chart {
    fn sample(&self, plane: usize, x: f64, y: f64) -> u16 {
        let (column, unit) = (x as usize / PATCH, 1 << (self.depth - 8));
        match (y as usize / PATCH, plane) {
            (0, 0) if self.is_full => {
                (f64::from(LEVELS[column]) / 255.0 * f64::from(256 * unit - 1)).round() as u16
            }
            (0, 0) => LEVELS[column] * unit,
            (1, _) => BARS[column][plane] * unit,
            (0, _) | (_, 0) => 128 * unit,
            _ => {
                let past = if x < 128.0 { x - EDGE_ACROSS as f64 } else { y - EDGE_DOWN as f64 };
                let blueness = 12.0 * past.clamp(-4.0, 4.0) * if plane == 1 { 1.0 } else { -1.0 };
                ((128.0 + blueness) * f64::from(unit)) as u16
            }
        }
    }

    /// Makes `chart.mkv`, and returns FFmpeg's conversion of it to RGB.
    fn save(&self, sandbox: &Sandbox, tags: &str) -> Screenshot {
        let (siting, right, down) = self.siting;
        let mut bytes = Vec::new();
        for (plane, step, right, down) in
            [(0, 1, 0.0, 0.0), (1, 2, right, down), (2, 2, right, down)]
        {
            for (y, x) in (0..SIZE.1)
                .step_by(step)
                .flat_map(|y| (0..SIZE.0).step_by(step).map(move |x| (y, x)))
            {
                let sample = self.sample(plane, x as f64 + right, y as f64 + down).to_le_bytes();
                bytes.extend(&sample[..self.depth.div_ceil(8) as usize]);
            }
        }
        sandbox.write("chart.yuv", bytes);
        let format = if self.depth == 8 { "yuv420p" } else { "yuv420p10le" };
        let (range, matrix) = (if self.is_full { "pc" } else { "tv" }, self.matrix);
        let tags = format!(
            "-color_range {range} -colorspace {matrix} -chroma_sample_location {siting} {tags}"
        );
        sandbox.ffmpeg(&format!("-f rawvideo -pix_fmt {format} -s 256x96 -r 10 {tags} -i chart.yuv {tags} -c:v ffv1 chart.mkv"));
        let rgb = sandbox.ffmpeg(
            "-i chart.mkv -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo -",
        );
        Screenshot { size: SIZE, pixels: rgb.as_chunks().0.to_vec() }
    }
}

#[derive(Clone, Copy)]
pub enum Presenter {
    Vulkan,
    Software,
}

impl Presenter {
    pub fn prepare(self, sandbox: &Sandbox, mut player: Command) -> Command {
        match self {
            Self::Vulkan => player
                .args(["--backend", "gpu"])
                .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
                .env(
                    "VK_LAYER_ENABLES",
                    "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
                ),
            Self::Software => {
                // An empty file is found first, and cannot be loaded.
                sandbox.write("libvulkan.so.1", "");
                player.env("LD_LIBRARY_PATH", sandbox.path("."))
            }
        };
        player
    }
}

/// The window once it shows the chart exactly.
fn settled_window(sandbox: &Sandbox, display: &Display, presenter: Presenter) -> Screenshot {
    let host = Host::start(&mut Host::pairing(sandbox, "--source chart.mkv --loop"));
    let mut player =
        display.with(presenter.prepare(sandbox, host.player(sandbox, "--record -"))).start();
    let chart = sandbox.read("chart.yuv");
    player.wait_until(|player| {
        player.stdout().windows(chart.len()).any(|it| it == chart).then_some(())
    });
    let shot = display.wait_for(&mut player, |shot| {
        shot.size == SIZE && shot.at(0, 0) != shot.at(255, 0) && shot.at(255, 95) != [0; 3]
    });
    display.tap_chord(key::Q);
    let finished = player.wait();
    assert!(finished.status.success(), "{finished:?}");
    assert!(
        !finished.text().contains("Validation Error")
            && !finished.stderr.contains("Validation Error"),
        "{}",
        finished.text()
    );
    shot
}

fn check_charts(presenter: Presenter) {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    for chart in CHARTS {
        let expected = chart.save(&sandbox, "-color_primaries bt709");
        let shot = settled_window(&sandbox, &display, presenter);
        for (x, level) in (PATCH / 2..).step_by(PATCH).zip(LEVELS.map(f64::from)) {
            let grey = if chart.is_full { level } else { (level - 16.0) * 255.0 / 219.0 };
            assert!(
                distance(shot.at(x, 16), [grey.round() as u8; 3]) <= 1,
                "{chart:?}: {level} shows as {:?}",
                shot.at(x, 16)
            );
            let (bar, ffmpeg) = (shot.at(x, 48), expected.at(x, 48));
            assert!(distance(bar, ffmpeg) <= 2, "{chart:?}: {bar:?} for {ffmpeg:?}");
        }
        // Half a pixel's shift would tint the middle of an edge by ten code values.
        for [red, _, blue] in [shot.at(EDGE_ACROSS, 80), shot.at(192, EDGE_DOWN)] {
            assert!(red.abs_diff(blue) <= 2, "{chart:?}: the edge has moved");
        }
    }
}

#[test]
fn range_matrix_and_siting_reach_the_screen_through_vulkan() {
    check_charts(Presenter::Vulkan);
}

#[test]
fn range_matrix_and_siting_reach_the_screen_without_vulkan() {
    check_charts(Presenter::Software);
}

#[test]
fn hdr_is_tone_mapped_alike_by_both_presenters() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    // By SMPTE ST 2084 the third and fourth level are 3.26 and 103.4 cd/m², and by BT.2100 for HLG,
    // 7.0 and 53.8. With white at 203 cd/m², those are these values of sRGB.
    for (transfer, dark, middle) in [("smpte2084", 34, 189), ("arib-std-b67", 52, 141)] {
        let unmapped =
            CHARTS[2].save(&sandbox, &format!("-color_primaries bt2020 -color_trc {transfer}"));
        let [vulkan, software] = [Presenter::Vulkan, Presenter::Software]
            .map(|presenter| settled_window(&sandbox, &display, presenter));
        let patches = |shot: &Screenshot, y| -> [[u8; 3]; 8] {
            std::array::from_fn(|patch| shot.at(patch * PATCH + 16, y))
        };
        let greys = patches(&software, 16);
        assert!(
            distance(greys[1], [0; 3]) <= 1
                && distance(greys[2], [dark; 3]) <= 1
                && distance(greys[3], [middle; 3]) <= 1,
            "{greys:?}"
        );
        assert!(
            greys[1..7].is_sorted_by(|a, b| a < b) && greys[6][0] >= 245,
            "highlights are lost: {greys:?}"
        );
        let saturation = |pixel: [u8; 3]| {
            1.0 - f64::from(*pixel.iter().min().unwrap()) / f64::from(*pixel.iter().max().unwrap())
        };
        assert!(
            saturation(patches(&software, 48)[6]) > saturation(patches(&unmapped, 48)[6]) + 0.1,
            "washed out"
        );
        for y in [16, 48] {
            assert!(
                patches(&vulkan, y)
                    .into_iter()
                    .zip(patches(&software, y))
                    .all(|(a, b)| distance(a, b) <= 2)
            );
        }
    }
}

#[test]
fn p3_colours_are_converted_by_both_presenters() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    let tags = "-color_primaries smpte432 -color_trc iec61966-2-1";
    CHARTS[0].save(&sandbox, tags);
    let convert = "colorspace=space=bt709:primaries=bt709:trc=iec61966-2-1:format=yuv444p12";
    let rgb = sandbox.ffmpeg(&format!(
        "-i chart.mkv -vf {convert} -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo -"
    ));
    let expected = Screenshot { size: SIZE, pixels: rgb.as_chunks().0.to_vec() };
    for presenter in [Presenter::Vulkan, Presenter::Software] {
        let shot = settled_window(&sandbox, &display, presenter);
        // The two bars that sRGB can show.
        for x in [6, 7].map(|patch| patch * PATCH + 16) {
            let (found, expected) = (shot.at(x, 48), expected.at(x, 48));
            assert!(distance(found, expected) <= 2, "{found:?} for {expected:?}");
        }
    }
}

#[test]
fn the_window_shows_the_source_and_keeps_its_aspect_at_any_size() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    sandbox
        .ffmpeg("-f lavfi -i mandelbrot=s=320x180:r=5 -frames 1 -pix_fmt bgr0 -c:v ffv1 still.mkv");
    let host = Host::start(&mut Host::pairing(&sandbox, "--source still.mkv --loop --backend gpu"));
    for presenter in [Presenter::Vulkan, Presenter::Software] {
        let mut player =
            display.with(presenter.prepare(&sandbox, host.player(&sandbox, ""))).start();
        let source = sandbox.ffmpeg("-i still.mkv -pix_fmt rgb24 -f rawvideo -");
        display.wait_for(&mut player, |shot| shot.pixels.as_flattened() == source);
        for (window, picture) in [((480, 400), "480:270"), ((300, 72), "128:72")] {
            display.resize_player(window.0 as u32, window.1 as u32);
            let scale = format!(
                "scale={picture}:flags=bicubic+accurate_rnd+full_chroma_int+full_chroma_inp:param0=0:param1=0.5"
            );
            let filter = format!("format=gbrp,{scale},pad={}:{}:-1:-1", window.0, window.1);
            let expected =
                sandbox.ffmpeg(&format!("-i still.mkv -vf {filter} -pix_fmt rgb24 -f rawvideo -"));
            display.wait_for(&mut player, |shot| {
                shot.size == window && psnr(shot.pixels.as_flattened(), &expected) > 40.0
            });
        }
        assert!(!player.output().contains("Validation Error"), "{}", player.output());
        drop(player);
    }
}
