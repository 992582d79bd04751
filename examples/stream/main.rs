//! Renders on its own Vulkan device, codes each image in the same command buffer, and streams it.
//!
//! `cargo run -p ondine-examples --example stream` streams to a player in the same process. With
//! `-- --serve` it prints the `ondine play` command that shows the stream, and waits for that player.

#![allow(unsafe_code, reason = "a renderer calls Vulkan")]

pub(crate) mod renderer;

use std::time::Duration;

use ondine_codec::{Backend, BackendChoice, Colour, Format, Gpu, Layout, Sampling, Work};
use ondine_stream::{Fraction, Purpose, Receiver, Sender, SourceInfo, ToHost};
use ondine_transport::{
    Host, HostConfig, HostEvent, Keystore, Pin, Player, PlayerConfig, SessionEvent,
};

use self::renderer::{HEIGHT, Renderer, SQUARE, WIDTH, square_at};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const FORMAT: Format = Format {
    width: WIDTH,
    height: HEIGHT,
    depth: 8,
    sampling: Sampling::Yuv420,
    colour: Colour::SRGB,
};
const FRAME_RATE: u32 = 60;
const FRAMES_TO_WATCH: usize = 20;
/// A software driver on a busy machine can take this long to compile the shaders.
const TIMEOUT: Duration = Duration::from_secs(600);

fn main() -> Result<()> {
    let pin = Pin::random();
    let host = listen(pin.clone())?;
    if std::env::args().any(|argument| argument == "--serve") {
        println!("ondine play {} --pin {pin}", host.local_addr());
        return serve(&host);
    }

    let player = Player::connect(PlayerConfig {
        host: host.local_addr().to_string(),
        keystore: Keystore::in_memory()?,
        name: "viewer".into(),
        pin: Some(pin),
    })?;
    // The player is dropped when its thread ends, and that closes the session.
    let watching = std::thread::spawn(move || watch(&player));
    serve(&host)?;
    watching.join().map_err(|_| "the player saw a wrong picture")?
}

/// A host on loopback that one player can pair with.
pub fn listen(pin: Pin) -> Result<Host> {
    Ok(Host::listen(HostConfig {
        listen: Some("127.0.0.1:0".parse()?),
        keystore: Keystore::in_memory()?,
        name: "game".into(),
        bitrate: 20_000_000,
        pin: Some(pin),
    })?)
}

/// The host's side: waits for a player, and streams until it leaves.
pub fn serve(host: &Host) -> Result<()> {
    let session = loop {
        if let HostEvent::Joined(session) = host.next_event(TIMEOUT).ok_or("no player came")? {
            break session;
        }
    };
    let renderer = Renderer::new()?;
    let Renderer { entry, instance, physical, device, family, queue, .. } = &renderer;
    // SAFETY: the renderer enabled the codec's features, is dropped last, and shares this thread.
    let gpu = unsafe { Gpu::borrow(entry, instance, *physical, device, *family, *queue) }?;
    let source = SourceInfo::new(Fraction::whole(FRAME_RATE));
    let mut sender = Sender::new(session.clone(), &Backend::Gpu(gpu), source);

    for number in (0..).take_while(|_| !session.is_closed()) {
        std::thread::sleep(Duration::from_secs(1) / FRAME_RATE);
        while let Some(SessionEvent::Message(message)) = session.next_event(Duration::ZERO) {
            // A player that has lost its GPU shows nothing more until the stream starts afresh.
            if matches!(ToHost::parse(&message), Ok(ToHost::Refresh)) {
                sender.restart();
            }
        }
        // There is no permit while the link is still busy with the last frame.
        let Some(permit) = sender.reserve(Purpose::NewPicture) else { continue };
        let sent: Result<()> = permit.send_with(number, FORMAT, Layout::Rgba, |encoder| {
            renderer.draw(number, |commands, image| {
                // SAFETY: `draw` describes its image truly, submits the commands once and waits for them.
                Ok(unsafe { encoder.encode_image(&[image], Work::Record(commands)) }?)
            })?;
            Ok(encoder.collect()?)
        });
        if !session.is_closed() {
            sent?;
        }
    }
    Ok(())
}

/// The player's side, which looks for the square in each whole frame.
fn watch(player: &Player) -> Result<()> {
    let mut receiver = Receiver::new(&Backend::open(BackendChoice::Cpu, None, None)?);
    let mut seen = 0;
    while seen < FRAMES_TO_WATCH {
        let frame = player.next_frame(TIMEOUT).ok_or("the stream stopped")?;
        let decoded = receiver.receive(&frame, player)?;
        if decoded.whole {
            let (picture, (x, y)) = (decoded.decoder.picture()?, square_at(decoded.picture));
            let luma = |x: u32| picture.sample(0, x as usize, (y + SQUARE / 2) as usize);
            assert!(luma(x + 4) > 200 && luma(x - 4) < 100, "picture {}", decoded.picture);
            seen += 1;
        }
    }
    println!("saw the square where it was drawn in {seen} frames");
    Ok(())
}
