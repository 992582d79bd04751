//! A `.pwv` or `.wave` file of any bytes, such as `ondine encode` makes for seeds. The reference and
//! the CPU back end must make the same of its frames, and the assembler must agree with the parser.
#![no_main]

use ondine_codec::pyrowave::{Assembler, FileHeader, renumber, verify};
use ondine_codec::{Damage, Decoder, Error, Parameters};
use ondine_fuzz::{backends, frames};

/// Larger pictures would only make each run slower.
const LONGEST_SIDE: u32 = 160;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok((FileHeader { parameters, .. }, length)) = FileHeader::parse(input) else { return };
    assert_eq!(Parameters::parse(&parameters.to_bytes()).unwrap(), parameters);
    if parameters.format.width.max(parameters.format.height) > LONGEST_SIDE {
        return;
    }
    let frames: Vec<_> = frames(&input[length..]).collect();

    let mut assembler = Assembler::new(&parameters);
    for packet in &frames {
        let _ = (assembler.push(packet), Parameters::of_pyrowave_frame(packet, 8));
        match verify(&parameters, assembler.frame()) {
            Ok(()) => assert!(assembler.is_whole()),
            Err(Error::Damaged(Damage::Incomplete)) => assert!(!assembler.is_whole()),
            Err(error) => assert!(matches!(error, Error::Damaged(Damage::Record(_)))),
        }
    }

    let Some(&frame) = frames.last() else { return };
    renumber(&mut frame.to_vec(), 5);
    let pictures = backends(input).iter().map(|backend| {
        let mut decoder = Decoder::new(backend, &parameters).unwrap();
        let whole = decoder.decode(frame).is_ok();
        assert_eq!(whole, verify(&parameters, frame).is_ok());
        if !whole {
            assert!(matches!(decoder.salvage(frame), Ok(()) | Err(Error::FormatChanged)));
        }
        decoder.picture().unwrap().to_picture()
    });
    let pictures: Vec<_> = pictures.collect();
    assert_eq!(pictures.first(), pictures.last());
});
