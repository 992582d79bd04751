//! Programs that use the `ondine-stream` crate at one end, with `ondine` at the other.

#[expect(dead_code, reason = "only the example's host is run here")]
#[path = "../../../examples/stream/main.rs"]
mod rendering_example;

use std::time::Duration;

use ondine_codec::{Backend, BackendChoice};
use ondine_media::VideoReader;
use ondine_stream::Receiver;
use ondine_tests::{Run, Sandbox};
use ondine_transport::{Keystore, Player, PlayerConfig};

use self::rendering_example::renderer::{HEIGHT, SQUARE, WIDTH, square_at};
use super::{Host, PIN, shown_frames};

/// Long enough for a heavily loaded machine. Only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(180);

#[test]
fn ondine_play_shows_the_stream_of_the_rendering_example() {
    let sandbox = Sandbox::new();
    let host = rendering_example::listen(PIN.parse().unwrap()).unwrap();
    let words =
        format!("play {} --pin {PIN} --headless --record - --stats out.json", host.local_addr());
    let mut player = sandbox.ondine(&words).start();
    let serving = std::thread::spawn(move || rendering_example::serve(&host));
    player.wait_until(|player| (player.output().matches("FRAME\n").count() > 5).then_some(()));
    player.signal("INT");
    let finished = player.wait();
    assert!(finished.status.success(), "{finished:?}");
    serving.join().unwrap().unwrap();

    sandbox.write("out.y4m", finished.stdout);
    let luma = sandbox.ffmpeg("-i out.y4m -vf extractplanes=y -f rawvideo -");
    let frames = shown_frames(&sandbox, "out.json");
    let pictures = luma.chunks((WIDTH * HEIGHT) as usize);
    assert_eq!(pictures.len(), frames.len());
    let whole: Vec<_> =
        frames.iter().zip(pictures).filter(|(frame, _)| frame["whole"] == true).collect();
    assert!(whole.len() > 1);
    for (frame, picture) in whole {
        let (x, y) = square_at(frame["number"].as_u64().unwrap());
        let luma = |x: u32| picture[((y + SQUARE / 2) * WIDTH + x) as usize];
        assert!(luma(x + 4) > 200 && luma(x - 4) < 100, "{frame}");
    }
}

#[test]
fn a_host_refines_a_files_frame_until_it_is_exact_and_skips_unknown_messages() {
    let sandbox = Sandbox::new();
    // The second frame is due long after any test has ended.
    sandbox.ffmpeg("-f lavfi -i testsrc2=s=160x96:r=1/1000 -frames 2 -pix_fmt yuv420p slow.y4m");
    let backend = Backend::open(BackendChoice::Cpu, None, None).unwrap();
    let first = VideoReader::open(&sandbox.path("slow.y4m"), &backend).unwrap().read().unwrap();
    let first = first.unwrap().picture().to_picture();
    let host = Host::start(&mut Host::pairing(&sandbox, "--source slow.y4m"));
    let player = Player::connect(PlayerConfig {
        host: host.address.clone(),
        keystore: Keystore::in_memory().unwrap(),
        name: "embedded".into(),
        pin: PIN.parse().ok(),
    })
    .unwrap();

    while player.connection_number() == 0 {
        player.wait_state(&player.state(), std::time::Duration::from_millis(10));
    }
    ondine_stream::ToHost::Play(Default::default()).send(&player).unwrap();
    let mut receiver = Receiver::new(&backend);
    for passes in 0.. {
        let frame = player.next_frame(TIMEOUT).expect("the picture was not refined");
        let decoded = receiver.receive(&frame, &player).unwrap();
        assert_eq!((decoded.picture, decoded.repeats_picture), (0, passes > 0));
        if decoded.decoder.picture().unwrap().to_picture() == first {
            assert!(passes > 0, "the first frame must not be exact already");
            break;
        }
        player.send_message(b"\x7f a message of a later release").unwrap();
        receiver.announce_ready(&player, None);
    }
}
