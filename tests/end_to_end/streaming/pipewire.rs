//! Sound through real PipeWire daemons.

use ondine_tests::{Run, Running, Sandbox};

use super::Host;
use super::display::Display;

/// A machine's session: a message bus, and PipeWire with one output that leads nowhere.
pub struct Session {
    sound_server: Vec<Running>,
    _bus: Running,
    pub sandbox: Sandbox,
}

const BUS: &str = r#"<busconfig><type>session</type><listen>unix:runtime=yes</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"#;
/// Long periods keep the sound unbroken on a loaded machine, without real-time priority.
const OUTPUT: &str = r#"context.properties = { default.clock.min-quantum = 2048 }
context.objects = [ { factory = adapter, args = {
    factory.name = support.null-audio-sink, node.name = speakers, media.class = Audio/Sink,
    audio.position = [ SPEAKERS ] } } ]"#;
/// The speakers of 5.1 in WAV's order, which is not the order on the wire.
pub const SURROUND: &str = "FL,FR,FC,LFE,RL,RR";
/// A pitch for each of those speakers, in hertz.
const PITCHES: [u32; 6] = [400, 700, 1000, 60, 1300, 1600];
/// The amplitude of each tone. All six together stay below full scale.
const LEVEL: f64 = 0.125;
pub const MONITOR: &str = "-P {stream.capture.sink=true}";

/// Which of the [`PITCHES`] each speaker plays, by their places there.
pub type Mix<'a> = &'a [&'a [usize]];
pub const EACH_ITS_OWN: Mix = &[&[0], &[1], &[2], &[3], &[4], &[5]];
pub const MIXED_TO_STEREO: Mix = &[&[0, 2, 3, 4], &[1, 2, 3, 5]];

impl Session {
    pub fn new() -> Self {
        Self::with_speakers(SURROUND)
    }

    pub fn with_speakers(speakers: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("bus.conf", BUS);
        let mut bus = sandbox.command("dbus-daemon", "--config-file bus.conf --nofork").start();
        bus.wait_until(|_| sandbox.path("bus").exists().then_some(()));
        std::fs::create_dir_all(sandbox.path(".config/pipewire/pipewire.conf.d")).unwrap();
        // The policy alone, which leaves the machine's real devices be. Version 0.5 names it otherwise.
        std::fs::create_dir_all(sandbox.path(".config/wireplumber/policy.lua.d")).unwrap();
        let defaults = r#"load_module("metadata") load_module("default-nodes", {})"#;
        sandbox.write(".config/wireplumber/policy.lua.d/05-defaults.lua", defaults);
        let mut session = Self { sound_server: Vec::new(), _bus: bus, sandbox };
        session.restart_sound_server(speakers);
        session
    }

    pub fn restart_sound_server(&mut self, speakers: &str) {
        let sandbox = &self.sandbox;
        self.sound_server.clear();
        std::fs::remove_file(sandbox.path("pipewire-0")).ok();
        let output = OUTPUT.replace("SPEAKERS", speakers);
        sandbox.write(".config/pipewire/pipewire.conf.d/output.conf", output);
        let mut pipewire = sandbox.command("pipewire", "").start();
        pipewire.wait_until(|_| sandbox.path("pipewire-0").exists().then_some(()));
        let is_old = std::path::Path::new("/usr/share/wireplumber/policy.conf").exists();
        let mut manager = sandbox
            .command("wireplumber", if is_old { "-c policy.conf" } else { "-p policy" })
            .start();
        manager.wait_until(|_| {
            sandbox.command("pw-metadata", "").succeeds().text().contains("speakers").then_some(())
        });
        self.sound_server = vec![manager, pipewire];
    }

    /// Lets programs that speak PulseAudio play too, as Wine does.
    pub fn start_pulse(&self) -> Running {
        let mut pulse = self.sandbox.command("pipewire-pulse", "").start();
        pulse.wait_until(|_| self.sandbox.path("pulse/native").exists().then_some(()));
        pulse
    }

    /// Plays each of the first [`PITCHES`] on its own one of `speakers`.
    pub fn play_chord(&self, speakers: &str) -> Running {
        let count = speakers.split(',').count();
        self.sandbox.ffmpeg(&format!("{} -t 200 -c:a pcm_u8 chord.wav", chord(count)));
        self.sandbox.command("pw-play", &format!("--channel-map {speakers} chord.wav")).start()
    }

    /// Records `source` until each of `speakers` plays its tones of `mix` and no others. A tone that
    /// one speaker plays alone must have its full level.
    #[track_caller]
    pub fn hears(&self, player: &mut Running, source: &str, speakers: &str, mix: Mix) {
        const SAMPLES: usize = 2400;
        let channels = mix.len();
        let words = format!(
            "--channels {channels} --channel-map {speakers} --rate 48000 --format s16 {source} heard.wav"
        );
        std::fs::remove_file(self.sandbox.path("heard.wav")).ok();
        let _recorder = self.sandbox.command("pw-record", &words).start();
        player.wait_until(|_| {
            let heard = std::fs::read(self.sandbox.path("heard.wav")).ok()?;
            let start = heard.windows(4).position(|tag| tag == b"data")? + 8;
            let frames = heard.get(start..)?.chunks_exact(2 * channels);
            let recent = frames.clone().skip(frames.len().checked_sub(SAMPLES)?);
            let share_of_level = |channel: usize, pitch: u32| {
                let step = std::f64::consts::TAU * f64::from(pitch) / 48_000.0;
                let (a, b) = recent.clone().zip(0..).fold((0.0, 0.0), |(a, b), (frame, index)| {
                    let sample = f64::from(i16::from_le_bytes(frame.as_chunks().0[channel]));
                    let (sin, cos) = (step * f64::from(index)).sin_cos();
                    (a + sample * sin, b + sample * cos)
                });
                f64::hypot(a, b) * 2.0 / SAMPLES as f64 / 32768.0 / LEVEL
            };
            let is_right = |(channel, tones): (usize, &&[usize])| {
                PITCHES.into_iter().enumerate().all(|(tone, pitch)| {
                    let expected = match (tones.contains(&tone), tones.len()) {
                        (false, _) => 0.0..0.05,
                        (true, 1) => 0.9..1.1,
                        (true, _) => 0.15..1.1,
                    };
                    expected.contains(&share_of_level(channel, pitch))
                })
            };
            mix.iter().enumerate().all(is_right).then_some(())
        });
    }
}

/// FFmpeg's input for the first `count` of the [`PITCHES`], each on a channel of its own.
fn chord(count: usize) -> String {
    let tones = PITCHES.map(|pitch| format!("{LEVEL}*sin({pitch}*2*PI*t)"))[..count].join("|");
    format!("-f lavfi -i aevalsrc={tones}:s=48000:d=1,aloop=-1:48000")
}

#[test]
fn every_channel_reaches_its_speaker_or_is_mixed_down_through_restarts_at_both_ends() {
    let (mut there, mut here) = (Session::new(), Session::new());
    let display = Display::new(&there.sandbox, 64, 64);
    let host = Host::start(&mut display.with(Host::pairing(&there.sandbox, "")));
    let chord = there.play_chord(SURROUND);
    let mut player = host.player(&here.sandbox, "--headless --surround").start();
    here.hears(&mut player, MONITOR, SURROUND, EACH_ITS_OWN);
    for (speakers, mix) in [("MONO", &[&[0, 1, 2, 3, 4, 5][..]][..]), ("FL,FR", MIXED_TO_STEREO)] {
        here.restart_sound_server(speakers);
        here.hears(&mut player, MONITOR, speakers, mix);
    }

    drop(player);
    let mut player = host.player(&here.sandbox, "--headless").start();
    here.hears(&mut player, MONITOR, "FL,FR", MIXED_TO_STEREO);
    drop(chord);
    there.restart_sound_server("FL,FR");
    let _chord = there.play_chord("FL,FR");
    here.hears(&mut player, MONITOR, "FL,FR", &EACH_ITS_OWN[..2]);
}

/// With no other input, the player's default microphone is the monitor of its speakers.
#[test]
fn the_players_microphone_is_a_source_on_the_host() {
    let (there, here) = (Session::with_speakers("FL,FR"), Session::with_speakers("FL,FR"));
    let display = Display::new(&there.sandbox, 64, 64);
    let host = Host::start(&mut display.with(Host::pairing(&there.sandbox, "")));
    let _chord = here.play_chord("FL,FR");
    let mut player = host.player(&here.sandbox, "--headless --mute --microphone").start();
    let has_source =
        || there.sandbox.command("pw-link", "-o").succeeds().text().contains("ondine-microphone");
    player.wait_until(|_| has_source().then_some(()));
    there.hears(&mut player, "--target ondine-microphone", "FL,FR", &EACH_ITS_OWN[..2]);
    player.signal("INT");
    let mut host = host.process;
    host.wait_until(|_| (!has_source()).then_some(()));
}

#[test]
fn a_files_sound_is_played_and_streamed_and_video_needs_no_sound_device() {
    let here = Session::with_speakers("FL,FR");
    let (sandbox, stereo) = (&here.sandbox, &EACH_ITS_OWN[..2]);
    sandbox.ffmpeg(&format!(
        "-f lavfi -i color=s=32x32:r=1/4 {} -t 200 -c:v ffv1 -c:a pcm_u8 film.mkv",
        chord(2)
    ));
    sandbox.ondine("encode film.mkv -o coded.mkv").succeeds();
    here.hears(&mut sandbox.ondine("play coded.mkv --headless").start(), MONITOR, "FL,FR", stereo);
    let host = Host::start(&mut Host::pairing(sandbox, "--source film.mkv"));
    here.hears(&mut host.player(sandbox, "--headless").start(), MONITOR, "FL,FR", stereo);

    // Neither library has a configuration, which each would complain of by itself.
    let mut deaf = host.player(sandbox, "--headless --record -");
    let mut deaf = deaf.env("PIPEWIRE_CONFIG_DIR", sandbox.path("far/away")).start();
    deaf.wait_for_line("playing without sound");
    deaf.wait_for_line("FRAME");
    let output = deaf.output();
    assert!(!output.contains("ALSA lib") && !output.contains("pw.conf"), "{output}");
}
