//! Renders on its own Vulkan device, codes each image in the same command buffer, and streams it to a
//! player on loopback.
//!
//! `cargo run -p ondine-examples --example stream`

#![allow(unsafe_code, reason = "a renderer calls Vulkan")]

mod renderer;

use std::time::{Duration, Instant};

use ondine_codec::{
    Backend, BackendChoice, Colour, Decoder, Encoder, Format, Fragment, Gpu, Layout, Parameters,
    Sampling, Work,
};
use ondine_transport::{
    Boundary, Bytes, Content, Frame, Host, HostConfig, HostEvent, Keystore, Pin, Player,
    PlayerConfig, Session, StreamConfig,
};

use crate::renderer::{HEIGHT, Renderer, SQUARE, WIDTH, square_at};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const FORMAT: Format = Format {
    width: WIDTH,
    height: HEIGHT,
    depth: 8,
    sampling: Sampling::Yuv420,
    colour: Colour::SRGB,
};
const INTERVAL: Duration = Duration::from_micros(16_667);
const FRAMES_TO_WATCH: usize = 20;
/// A software driver on a busy machine can take this long to compile the shaders.
const PATIENCE: Duration = Duration::from_secs(600);

fn main() -> Result<()> {
    let pin = Pin::random();
    let host = Host::listen(HostConfig {
        listen: Some("127.0.0.1:0".parse()?),
        keystore: Keystore::in_memory()?,
        name: "game".into(),
        bitrate: 20_000_000,
        pin: Some(pin.clone()),
    })?;
    let player = Player::connect(PlayerConfig {
        host: host.local_addr().to_string(),
        keystore: Keystore::in_memory()?,
        name: "viewer".into(),
        pin: Some(pin),
    })?;
    let session = loop {
        if let HostEvent::Joined(session) = host.next_event(PATIENCE).ok_or("no player came")? {
            break session;
        }
    };

    let watching = std::thread::spawn(move || watch(&player));
    serve(&session, || watching.is_finished())?;
    watching.join().map_err(|_| "the player saw a wrong picture")?
}

/// The host's side.
fn serve(session: &Session, done: impl Fn() -> bool) -> Result<()> {
    let renderer = Renderer::new()?;
    let Renderer { entry, instance, physical, device, family, queue, .. } = &renderer;
    // SAFETY: the renderer enabled the codec's features, is dropped last, and shares this thread.
    let gpu = unsafe { Gpu::borrow(entry, instance, *physical, device, *family, *queue) }?;

    let ceiling = session.set_stream(StreamConfig {
        parameters: Bytes::copy_from_slice(&Parameters::new(FORMAT)?.to_bytes()),
        frame_interval: INTERVAL,
        minimum_bytes: Encoder::minimum_budget(&FORMAT),
        usable_bytes: (WIDTH * HEIGHT / 100) as usize,
    })?;
    let mut encoder = Encoder::for_stream(&Backend::Gpu(gpu), FORMAT, Layout::Rgba, ceiling)?;

    while !done() {
        std::thread::sleep(INTERVAL);
        // There is no budget while the link is still busy with the last frame.
        let Some(budget) = session.budget() else { continue };
        encoder.set_budget(budget)?;
        session.take_confirmations().into_iter().for_each(|number| encoder.confirm(number));

        let (number, captured) = (encoder.next_frame(), Instant::now());
        renderer.draw(number, |commands, image| {
            // SAFETY: `draw` describes its image truly, submits the commands once and waits for them.
            Ok(unsafe { encoder.encode_image(&[image], Work::Record(commands)) }?)
        })?;
        let frame = encoder.collect()?;

        let boundaries: Vec<_> =
            frame.boundaries().map(|at| Boundary { offset: at.offset, tile: at.tile }).collect();
        let sent = session.send_frame(&Frame {
            number,
            bytes: frame.bytes(),
            tag: frame.tag(),
            boundaries: &boundaries,
            coarse_bytes: frame.coarse_bytes(),
            captured,
            encoded: Instant::now(),
        });
        match sent {
            Err(ondine_transport::Error::Closed) => break,
            other => other?,
        }
    }
    Ok(())
}

/// The player's side, which looks for the square in each whole frame.
fn watch(player: &Player) -> Result<()> {
    let backend = Backend::open(BackendChoice::Cpu, None, None)?;
    let mut frame = player.next_frame(PATIENCE).ok_or("no frame came")?;
    // A longer-lived player makes a new decoder whenever `frame.epoch` changes.
    let mut decoder = Decoder::new(&backend, &Parameters::parse(&frame.parameters)?)?;
    let mut seen = 0;
    loop {
        match &frame.content {
            Content::Whole(bytes) => {
                decoder.decode(bytes)?;
                player.confirm(&frame);
                let (picture, (x, y)) = (decoder.picture()?, square_at(frame.number));
                let luma = |x: u32| picture.sample(0, x as usize, (y + SQUARE / 2) as usize);
                assert!(luma(x + 4) > 200 && luma(x - 4) < 100, "frame {}", frame.number);
                seen += 1;
            }
            Content::Fragments(parts) => decoder.decode_fragments(
                frame.tag,
                parts
                    .iter()
                    .map(|part| Fragment { first_tile: part.first_tile, bytes: &part.bytes }),
            )?,
        }
        if seen == FRAMES_TO_WATCH {
            println!("saw the square where it was drawn in {seen} frames");
            return Ok(());
        }
        frame = player.next_frame(PATIENCE).ok_or("the stream stopped")?;
    }
}
