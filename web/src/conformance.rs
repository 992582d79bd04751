//! The decoder alone, so that the very module that the page loads can be tested and timed.

use ondine_codec::{Decoder, Fragment, Parameters};
use wasm_bindgen::prelude::*;

/// Decodes the frames of one stream. The methods are those of the codec's `Decoder`, and throw its errors.
#[wasm_bindgen]
pub struct FrameDecoder(Decoder);

#[wasm_bindgen]
impl FrameDecoder {
    /// A decoder for the stream that starts with this frame.
    #[wasm_bindgen(constructor)]
    pub fn new(frame: &[u8]) -> Result<Self, JsError> {
        Ok(Self(Decoder::new(&crate::threads::backend(), &Parameters::parse(frame)?)?))
    }

    /// Names the instruction set and the number of threads.
    pub fn backend(&self) -> String {
        self.0.backend().to_string()
    }

    /// Decodes a whole frame.
    pub fn decode(&mut self, frame: &[u8]) -> Result<(), JsError> {
        Ok(self.0.decode(frame)?)
    }

    /// Decodes what it can of a damaged frame.
    pub fn salvage(&mut self, frame: &[u8]) -> Result<(), JsError> {
        Ok(self.0.salvage(frame)?)
    }

    /// Decodes the fragments that arrived of a frame. They lie one after another in `bytes`.
    #[wasm_bindgen(js_name = decodeFragments)]
    pub fn decode_fragments(
        &mut self,
        tag: u32,
        first_tiles: &[u32],
        lengths: &[usize],
        mut bytes: &[u8],
    ) -> Result<(), JsError> {
        let fragments = first_tiles.iter().zip(lengths).map_while(|(&first_tile, &length)| {
            Some(Fragment { first_tile, bytes: bytes.split_off(..length)? })
        });
        Ok(self.0.decode_fragments(tag, fragments)?)
    }

    /// The CRC-32 of the last picture's rows, plane after plane.
    pub fn checksum(&mut self) -> Result<u32, JsError> {
        let (picture, mut hasher) = (self.0.picture()?, crc32fast::Hasher::new());
        for plane in 0..picture.planes().len() {
            picture.rows(plane).for_each(|row| hasher.update(row));
        }
        Ok(hasher.finalize())
    }
}
