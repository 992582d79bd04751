//! Fitting HDR and wide-gamut pictures to an ordinary display. `present_light.glsl` does the same.

use super::{ColourSpace, Gamut, Transfer};

/// What ITU-R BT.2408 takes for the white of paper in HDR, in cd/m².
const REFERENCE_WHITE: f32 = 203.0;
/// Light up to this share of reference white is left alone. Brighter light is compressed into the rest
/// of the display's range.
const KNEE: f32 = 0.5;
const BT2020_TO_BT709: [[f32; 3]; 3] =
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]];
const P3_TO_BT709: [[f32; 3]; 3] =
    [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]];
const ENCODING_STEPS: usize = 1 << 14;

/// Maps pixels to 8-bit sRGB, with both curves in tables.
pub struct ToneMap {
    space: ColourSpace,
    linear: Vec<f32>,
    encoded: Vec<u8>,
}

impl ToneMap {
    pub fn new(space: ColourSpace, max_sample: u16) -> Self {
        let linear = |code| linear(space.transfer, f32::from(code) / f32::from(max_sample));
        let encoded = |step| (255.0 * srgb(step as f32 / ENCODING_STEPS as f32)).round() as u8;
        Self {
            space,
            linear: (0..=max_sample).map(linear).collect(),
            encoded: (0..=ENCODING_STEPS).map(encoded).collect(),
        }
    }

    pub fn map(&self, rgb: [u16; 3]) -> [u8; 3] {
        let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let mut rgb = rgb.map(|code| self.linear[usize::from(code)]);
        if self.space.transfer == Transfer::Hlg {
            // BT.2100's system gamma, for a display of 1000 cd/m².
            let gain = dot([0.2627, 0.6780, 0.0593], rgb).powf(0.2) * 1000.0 / REFERENCE_WHITE;
            rgb = rgb.map(|light| light * gain);
        }
        rgb = match self.space.gamut {
            Gamut::Display => rgb,
            Gamut::Bt2020 => BT2020_TO_BT709.map(|row| dot(row, rgb)),
            Gamut::P3 => P3_TO_BT709.map(|row| dot(row, rgb)),
        };
        let peak = rgb[0].max(rgb[1]).max(rgb[2]);
        if self.space.transfer != Transfer::Display && peak > KNEE {
            // One gain for all three keeps the hue.
            let excess = (peak - KNEE) / (1.0 - KNEE);
            let gain = (KNEE + (1.0 - KNEE) * excess / (1.0 + excess)) / peak;
            rgb = rgb.map(|light| light * gain);
        }
        rgb.map(|light| {
            self.encoded[(light.clamp(0.0, 1.0) * ENCODING_STEPS as f32 + 0.5) as usize]
        })
    }
}

/// Light as a share of white; for HLG, the scene's light. The curves and their constants are those of
/// IEC 61966-2-1 (sRGB) and ITU-R BT.2100 (PQ and HLG).
fn linear(transfer: Transfer, value: f32) -> f32 {
    match transfer {
        Transfer::Display if value <= 0.04045 => value / 12.92,
        Transfer::Display => ((value + 0.055) / 1.055).powf(2.4),
        Transfer::Pq => {
            let power = value.powf(1.0 / 78.84375);
            let ratio = (power - 0.835_937_5).max(0.0) / (18.851_563 - 18.6875 * power);
            ratio.powf(1.0 / 0.159_301_76) * 10_000.0 / REFERENCE_WHITE
        }
        Transfer::Hlg if value <= 0.5 => value * value / 3.0,
        Transfer::Hlg => (((value - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0,
    }
}

fn srgb(light: f32) -> f32 {
    if light <= 0.003_130_8 { 12.92 * light } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 }
}
