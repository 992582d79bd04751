//! Codes an RGBA picture in memory, in either syntax, and gets it back.
//!
//! `cargo run -p ondine-examples --example memory`

use ondine_codec::*;

const WIDTH: usize = 640;
const HEIGHT: usize = 360;
const BUDGET: usize = 20_000;

fn main() -> Result<(), Error> {
    let pixel = |x: usize, y: usize| [(x * 255 / WIDTH) as u8, (y * 255 / HEIGHT) as u8, 128, 255];
    let pixels: Vec<u8> = (0..WIDTH * HEIGHT).flat_map(|i| pixel(i % WIDTH, i / WIDTH)).collect();

    // The format says what is coded, and the layout how the caller holds it.
    let format = Format {
        width: WIDTH as u32,
        height: HEIGHT as u32,
        depth: 8,
        sampling: Sampling::Yuv420,
        colour: Colour::SRGB,
    };
    let plane = PlaneRef { bytes: &pixels, stride: 4 * WIDTH };
    let picture = PictureRef::new(format, Layout::Rgba, &[plane])?;
    let backend = Backend::open(BackendChoice::Auto, None, None)?;

    for syntax in [Syntax::Ondine, Syntax::PyroWave] {
        let rate = Rate::Budget(BUDGET);
        let mut encoder = Encoder::with_syntax(&backend, syntax, format, Layout::Rgba, rate)?;
        let parameters = encoder.parameters().to_bytes();
        let frame = encoder.encode(&picture)?.bytes();

        // The receiver needs only the parameters and the frame.
        let mut decoder = Decoder::new(&backend, &Parameters::parse(&parameters)?)?;
        decoder.decode(frame)?;
        let mut decoded = Picture::new(format, Layout::Rgba)?;
        convert(&decoder.picture()?, &mut decoded)?;

        let errors = pixels.iter().zip(decoded.bytes()).map(|(&a, &b)| a.abs_diff(b));
        let worst = errors.fold(0, u8::max);
        println!("{syntax:?} on {backend}: {} bytes, at most {worst} code values off", frame.len());
        assert!(frame.len() <= BUDGET && worst <= 4);
    }
    Ok(())
}
