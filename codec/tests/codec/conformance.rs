//! Streams that every decoder, now and later, must decode to the same samples.
//!
//! `conformance/README.md` describes the files.

use std::path::Path;

use ondine_codec::*;

use crate::support::*;

#[test]
fn each_stream_decodes_to_its_hashes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance");
    let listing = std::fs::read_to_string(folder.join("hashes.txt")).unwrap();
    assert!(listing.lines().count() >= 30);
    for line in listing.lines() {
        let (name, hashes) = line.split_once(' ').unwrap();
        let stream = std::fs::read(folder.join(name)).unwrap();
        for backend in backends() {
            let mut decoder =
                Decoder::new(&backend, &Parameters::parse(&stream[4..]).unwrap()).unwrap();
            let (mut rest, mut decoded) = (&stream[..], Vec::new());
            while let Some((&size, after)) = rest.split_first_chunk() {
                let frame;
                (frame, rest) = after.split_at(u32::from_le_bytes(size) as usize);
                decoder.decode(frame).unwrap();
                decoded.push(format!(
                    "{:08x}",
                    crc32fast::hash(decoder.picture().unwrap().to_picture().bytes())
                ));
            }
            assert_eq!(decoded.join(" "), hashes, "{name} on {backend}");
        }
    }
}
