//! Streams that every decoder, now and later, must decode to the same samples.
//!
//! `conformance/README.md` describes the files.

use std::path::Path;

use ondine_codec::*;

use crate::support::*;

pub struct Stream {
    pub name: String,
    pub frames: Vec<Vec<u8>>,
    /// Each frame's [`checksum`].
    pub hashes: Vec<String>,
}

pub fn streams() -> Vec<Stream> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance");
    let listing = std::fs::read_to_string(folder.join("hashes.txt")).unwrap();
    assert!(listing.lines().count() >= 30);
    let read = |line: &str| {
        let (name, hashes) = line.split_once(' ').unwrap();
        let stream = std::fs::read(folder.join(name)).unwrap();
        let (mut rest, mut frames) = (&stream[..], Vec::new());
        while let Some((&size, after)) = rest.split_first_chunk() {
            let frame;
            (frame, rest) = after.split_at(u32::from_le_bytes(size) as usize);
            frames.push(frame.to_vec());
        }
        let hashes: Vec<_> = hashes.split(' ').map(String::from).collect();
        assert_eq!(frames.len(), hashes.len(), "{name}");
        Stream { name: name.into(), frames, hashes }
    };
    listing.lines().map(read).collect()
}

/// The hash of the last picture, as `hashes.txt` writes it.
pub fn checksum(decoder: &mut Decoder) -> String {
    format!("{:08x}", crc32fast::hash(decoder.picture().unwrap().to_picture().bytes()))
}

#[test]
fn each_stream_decodes_to_its_hashes() {
    for Stream { name, frames, hashes } in streams() {
        for backend in backends() {
            let mut decoder =
                Decoder::new(&backend, &Parameters::parse(&frames[0]).unwrap()).unwrap();
            let decoded = frames.iter().map(|frame| {
                decoder.decode(frame).unwrap();
                checksum(&mut decoder)
            });
            assert_eq!(decoded.collect::<Vec<_>>(), hashes, "{name} on {backend}");
        }
    }
}
