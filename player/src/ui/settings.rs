//! The settings, as the launcher and the menu both show them.

use egui::{Id, Rect, Ui};
use ondine_codec::Sampling;
use ondine_stream::{Fraction, Limits, Size};

use super::page::{Page, PageResponse};
use super::rows::{choice, switch};
use crate::{ChannelLayout, Settings};

const MEGABITS: [u64; 13] = [5, 10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 500, 1000];
const FRAME_RATES: [u32; 8] = [30, 40, 60, 90, 120, 144, 165, 240];
const SIZES: [[u32; 2]; 6] =
    [[960, 540], [1280, 720], [1280, 800], [1920, 1080], [2560, 1440], [3840, 2160]];

/// Shows the page in `area`, with a sentence under its title about the setting that has the focus.
pub fn page(ui: &mut Ui, area: Rect, settings: &mut Settings) -> PageResponse {
    let id = Id::new("help with a setting");
    let text = ui.data(|data| data.get_temp(id)).unwrap_or(" ");
    let page =
        Page { id: "settings", title: "Settings", text, is_warning: false, back: Some("Back") };
    page.show(ui, area, |ui| {
        let help = rows(ui, settings);
        ui.data_mut(|data| data.insert_temp(id, help));
    })
}

fn rows(ui: &mut Ui, settings: &mut Settings) -> &'static str {
    ui.spacing_mut().item_spacing.y = 6.0;
    let Settings { limits, sound, clipboard, microphone, fullscreen, vsync, overlay } = settings;
    let Limits { bitrate, frame_rate, size, sampling, .. } = limits;
    let per_second = |rate: Fraction| f64::from(rate.numerator) / f64::from(rate.denominator);

    let rates = MEGABITS.map(|megabits| megabits * 1_000_000);
    let rates = with_own(&rates, *bitrate, |&rate| rate);
    let frame_rates = FRAME_RATES.map(Fraction::whole);
    let frame_rates = with_own(&frame_rates, *frame_rate, |&rate| (1e3 * per_second(rate)) as u64);
    let sizes = SIZES.map(|[width, height]| Size { width, height });
    let sizes = with_own(&sizes, *size, |size| u64::from(size.width) * u64::from(size.height));
    let samplings = with_own(&[Sampling::Yuv420, Sampling::Yuv444], *sampling, |&it| it as u64);
    let sounds = [None, Some(ChannelLayout::Stereo), Some(ChannelLayout::Surround)];

    let rows = [
        (
            choice(ui, "Bit rate", bitrate, &rates, |rate| {
                rate.map_or("Automatic".into(), |rate| format!("{} Mbit/s", rate as f64 / 1e6))
            }),
            "The most that the host may send. A busy network gets less.",
        ),
        (
            choice(ui, "Frame rate", frame_rate, &frame_rates, |rate| {
                let rounded = rate.map(|rate| (100.0 * per_second(rate)).round() / 100.0);
                rounded.map_or("As this screen".into(), |rate| format!("{rate} fps"))
            }),
            "The most pictures in a second, within the host's own limit.",
        ),
        (
            choice(ui, "Picture size", size, &sizes, |size| {
                size.map_or("As this screen".into(), |it| format!("{} × {}", it.width, it.height))
            }),
            "The host shrinks a larger picture to fit, and never enlarges one.",
        ),
        (
            choice(ui, "Colour detail", sampling, &samplings, |sampling| match sampling {
                None => "As the host".into(),
                Some(Sampling::Yuv420) => "Reduced (4:2:0)".into(),
                Some(Sampling::Yuv422) => "Half (4:2:2)".into(),
                Some(_) => "Full (4:4:4)".into(),
            }),
            "Full keeps coloured text sharp. Reduced needs fewer bits.",
        ),
        (
            choice(ui, "Sound", sound, &sounds, |sound| match sound {
                None => "Off".into(),
                Some(ChannelLayout::Stereo) => "Stereo".into(),
                Some(ChannelLayout::Surround) => "5.1 surround".into(),
            }),
            "The channels that the host sends.",
        ),
        (
            switch(ui, "Fullscreen", fullscreen),
            "In fullscreen, keys such as Alt+Tab and Super go to the host.",
        ),
        (switch(ui, "Vertical sync", vsync), "Stops tearing, for up to a frame more delay."),
        (
            switch(ui, "Share the clipboard", clipboard),
            "Copied text goes both ways while this window has the focus.",
        ),
        (
            switch(ui, "Send the microphone", microphone),
            "The host hears this machine's microphone throughout a stream.",
        ),
        (
            switch(ui, "Show statistics", overlay),
            "Rate, loss and latency, in a corner of the stream.",
        ),
    ];
    rows.into_iter().find_map(|(has_focus, help)| has_focus.then_some(help)).unwrap_or(" ")
}

/// No limit, and then the `usual` ones with the user's `own` in its place among them.
fn with_own<T: Copy + PartialEq>(
    usual: &[T],
    own: Option<T>,
    rank: impl Fn(&T) -> u64,
) -> Vec<Option<T>> {
    let mut values = usual.to_vec();
    values.extend(own.filter(|own| !usual.contains(own)));
    values.sort_by_key(rank);
    std::iter::once(None).chain(values.into_iter().map(Some)).collect()
}
