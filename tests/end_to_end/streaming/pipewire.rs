//! Sound through real PipeWire daemons.

use ondine_tests::{Run, Running, Sandbox};

use super::Host;
use super::display::Display;

/// A machine's session: a message bus, and PipeWire with one 5.1 output that leads nowhere.
pub struct Session {
    _daemons: [Running; 3],
    pub sandbox: Sandbox,
}

const BUS: &str = r#"<busconfig><type>session</type><listen>unix:runtime=yes</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"#;
/// Long periods keep the sound unbroken on a loaded machine, without real-time priority.
const OUTPUT: &str = r#"context.properties = { default.clock.min-quantum = 2048 }
context.objects = [ { factory = adapter, args = {
    factory.name = support.null-audio-sink, node.name = speakers, media.class = Audio/Sink,
    audio.position = [ FL FR RL RR FC LFE ] } } ]"#;

impl Session {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("bus.conf", BUS);
        let bus = sandbox.command("dbus-daemon", "--config-file bus.conf --nofork").start();
        std::fs::create_dir_all(sandbox.path(".config/pipewire/pipewire.conf.d")).unwrap();
        sandbox.write(".config/pipewire/pipewire.conf.d/output.conf", OUTPUT);
        let mut pipewire = sandbox.command("pipewire", "").start();
        pipewire.wait_until(|_| {
            (sandbox.path("pipewire-0").exists() && sandbox.path("bus").exists()).then_some(())
        });
        // The policy alone, which leaves the machine's real devices be. Version 0.5 names it otherwise.
        std::fs::create_dir_all(sandbox.path(".config/wireplumber/policy.lua.d")).unwrap();
        let defaults = r#"load_module("metadata") load_module("default-nodes", {})"#;
        sandbox.write(".config/wireplumber/policy.lua.d/05-defaults.lua", defaults);
        let is_old = std::path::Path::new("/usr/share/wireplumber/policy.conf").exists();
        let mut manager = sandbox
            .command("wireplumber", if is_old { "-c policy.conf" } else { "-p policy" })
            .start();
        manager.wait_until(|_| {
            sandbox.command("pw-metadata", "").succeeds().text().contains("speakers").then_some(())
        });
        Self { _daemons: [manager, pipewire, bus], sandbox }
    }

    /// Waits until the output plays 1 kHz on `channel`, in WAV's order, and nothing on the others.
    #[track_caller]
    fn hears_tone(&self, player: &mut Running, channel: usize) {
        const SAMPLES: usize = 2400;
        let words = "--channels 6 --channel-map FL,FR,FC,LFE,RL,RR --rate 48000 --format s16 -P {stream.capture.sink=true} heard.wav";
        std::fs::remove_file(self.sandbox.path("heard.wav")).ok();
        let _recorder = self.sandbox.command("pw-record", words).start();
        player.wait_until(|_| {
            let heard = std::fs::read(self.sandbox.path("heard.wav")).ok()?;
            let start = heard.windows(4).position(|tag| tag == b"data")? + 8;
            let frames: &[[u8; 12]] = heard.get(start..)?.as_chunks().0;
            let recent = frames.last_chunk::<SAMPLES>()?;
            let amplitudes = (0..6).map(|channel| {
                let samples = recent.iter().map(|frame| {
                    f64::from(i16::from_le_bytes([frame[2 * channel], frame[2 * channel + 1]]))
                });
                let turns =
                    (0..).map(|index| (f64::from(index) * std::f64::consts::TAU / 48.0).sin_cos());
                let (a, b) = samples.zip(turns).fold((0.0, 0.0), |(a, b), (sample, (sin, cos))| {
                    (a + sample * sin, b + sample * cos)
                });
                f64::hypot(a, b) * 2.0 / SAMPLES as f64 / 32768.0
            });
            let expected = |index| if index == channel { 0.5 } else { 0.0 };
            amplitudes
                .enumerate()
                .all(|(index, amplitude)| (amplitude - expected(index)).abs() < 0.05)
                .then_some(())
        });
    }
}

/// FFmpeg's input for a tone at half of full scale on one `channel` of `layout`.
fn tone(layout: &str, channel: usize) -> String {
    format!("-f lavfi -i sine=1000:r=48000:d=1,pan={layout}|c{channel}=4*c0")
}

#[test]
fn a_tone_on_the_host_comes_out_of_the_players_same_speaker() {
    let (there, here) = (Session::new(), Session::new());
    let display = Display::new(&there.sandbox, 64, 64);
    let host = Host::start(&mut display.with(Host::pairing(&there.sandbox, "")));
    for (words, channel) in
        [("--headless", 0), ("--headless --surround", 2), ("--headless --surround", 5)]
    {
        there.sandbox.ffmpeg(&format!(
            "{} -af aloop=-1:48000 -t 200 -c:a pcm_u8 tone.wav",
            tone("5.1", channel)
        ));
        let _tone =
            there.sandbox.command("pw-play", "--channel-map FL,FR,FC,LFE,RL,RR tone.wav").start();
        here.hears_tone(&mut host.player(&here.sandbox, words).start(), channel);
    }
}

#[test]
fn a_files_sound_is_played_and_streamed_and_video_needs_no_sound_device() {
    let here = Session::new();
    let sandbox = &here.sandbox;
    sandbox.ffmpeg(&format!("-f lavfi -i color=s=32x32:r=1/4 {} -af aloop=-1:48000 -t 200 -c:v ffv1 -c:a pcm_u8 film.mkv", tone("stereo", 1)));
    sandbox.ondine("encode film.mkv -o coded.mkv").succeeds();
    here.hears_tone(&mut sandbox.ondine("play coded.mkv --headless").start(), 1);
    let host = Host::start(&mut Host::pairing(sandbox, "--source film.mkv"));
    here.hears_tone(&mut host.player(sandbox, "--headless").start(), 1);

    let mut deaf = host
        .player(sandbox, "--headless --record -")
        .env("XDG_RUNTIME_DIR", sandbox.path("far/away"))
        .start();
    deaf.wait_for_line("playing without sound");
    deaf.wait_for_line("FRAME");
}
