//! What the samples of a picture mean, in the terms that a presenter's shaders take.

use ondine_codec::{Colour, Format, Range, Sampling};

/// How RGB values stand for light, numbered as in the shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// As on the display.
    Display = 0,
    /// The perceptual quantiser of ITU-R BT.2100.
    Pq = 1,
    /// The hybrid log-gamma of ITU-R BT.2100.
    Hlg = 2,
}

/// The primaries, numbered as in the shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gamut {
    /// The display's, or those of television, which are near enough.
    Display = 0,
    /// Those of ITU-R BT.2020.
    Bt2020 = 1,
    /// Those of DCI-P3 and Display P3.
    P3 = 2,
}

/// What a picture's values mean, and so what must be done to show them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColourSpace {
    /// How the values stand for light.
    pub transfer: Transfer,
    /// The primaries.
    pub gamut: Gamut,
}

impl ColourSpace {
    /// What a display shows as it is.
    pub const DISPLAY: Self = Self { transfer: Transfer::Display, gamut: Gamut::Display };
    /// HDR10 video.
    pub const HDR10: Self = Self { transfer: Transfer::Pq, gamut: Gamut::Bt2020 };

    /// The space that these tags name. Tags that are not known count as the display's.
    pub fn of(colour: &Colour) -> Self {
        // The code points of ITU-T H.273.
        const TRANSFER_PQ: u8 = 16;
        const TRANSFER_HLG: u8 = 18;
        const PRIMARIES_UNSPECIFIED: u8 = 2;
        const PRIMARIES_BT2020: u8 = 9;
        const PRIMARIES_DCI_P3: u8 = 11;
        const PRIMARIES_DISPLAY_P3: u8 = 12;
        let transfer = match colour.transfer {
            TRANSFER_PQ => Transfer::Pq,
            TRANSFER_HLG => Transfer::Hlg,
            _ => Transfer::Display,
        };
        let gamut = match colour.primaries {
            PRIMARIES_BT2020 => Gamut::Bt2020,
            PRIMARIES_UNSPECIFIED if transfer != Transfer::Display => Gamut::Bt2020,
            PRIMARIES_DCI_P3 | PRIMARIES_DISPLAY_P3 => Gamut::P3,
            _ => Gamut::Display,
        };
        Self { transfer, gamut }
    }
}

/// The way from a format's code values to R, G and B from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToRgb {
    /// What luma, and each plane of RGB, is multiplied by.
    pub luma_gain: f32,
    /// What is added after that.
    pub luma_offset: f32,
    /// The code value of no chroma.
    pub neutral: f32,
    /// What a code value of chroma adds: Cr to red, Cb and Cr to green, and Cb to blue.
    pub factors: [f32; 4],
}

impl ToRgb {
    /// The numbers for this format's depth, range and matrix.
    pub fn of(format: &Format) -> Self {
        let (unit, most) = (f32::from(1u16 << (format.depth - 8)), f32::from(format.max_sample()));
        let is_full = format.colour.range == Range::Full || format.sampling == Sampling::Rgb;
        let [black, luma_span, chroma_span] = if is_full {
            [0.0, most, most]
        } else {
            [16.0, 219.0, 224.0].map(|level| level * unit)
        };
        let (red, blue) = format.colour.matrix.red_and_blue();
        let [red, blue] = [red, blue].map(|share| share as f32 / 1e4);
        let (to_red, to_blue, green) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue), 1.0 - red - blue);
        let factors = [to_red, -blue * to_blue / green, -red * to_red / green, to_blue];
        Self {
            luma_gain: luma_span.recip(),
            luma_offset: -black / luma_span,
            neutral: 128.0 * unit,
            factors: factors.map(|factor| factor / chroma_span),
        }
    }
}
