//! A `.pwv` or `.wave` file of any bytes, such as `ondine encode` makes for seeds. The reference and
//! the CPU back end must make the same of its frames, and the assembler must agree with the parser.
#![no_main]

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use ondine_codec::pyrowave::{Assembler, FileHeader, renumber, verify};
use ondine_codec::{Backend, BackendChoice, Damage, Decoder, Error, Parameters};

/// Larger pictures would only make each run slower.
const LONGEST_SIDE: u32 = 160;

static BACKENDS: LazyLock<[Backend; 2]> = LazyLock::new(|| {
    [BackendChoice::Reference, BackendChoice::Cpu]
        .map(|choice| Backend::open(choice, None, NonZeroUsize::new(1)).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok((FileHeader { parameters, .. }, length)) = FileHeader::parse(input) else { return };
    assert_eq!(Parameters::parse(&parameters.to_bytes()).unwrap(), parameters);
    if parameters.format.width.max(parameters.format.height) > LONGEST_SIDE {
        return;
    }
    let (mut rest, mut frames) = (&input[length..], Vec::new());
    while let Some((&size, after)) = rest.split_first_chunk() {
        let frame;
        (frame, rest) = after.split_at(after.len().min(u32::from_le_bytes(size) as usize));
        frames.push(frame);
    }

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
    let [expected, actual] = BACKENDS.each_ref().map(|backend| {
        let mut decoder = Decoder::new(backend, &parameters).unwrap();
        let whole = decoder.decode(frame).is_ok();
        assert_eq!(whole, verify(&parameters, frame).is_ok());
        if !whole {
            assert!(matches!(decoder.salvage(frame), Ok(()) | Err(Error::FormatChanged)));
        }
        decoder.picture().unwrap().to_picture()
    });
    assert_eq!(actual, expected);
});
