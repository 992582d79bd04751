//! Getting 5.1 sound to devices that have other channels, or the same in another order.

use std::f32::consts::FRAC_1_SQRT_2;

/// Mixes 5.1 to stereo with the weights of ITU-R BS.775, and the bass at half.
pub fn mix_down(surround: &[f32], stereo: &mut [f32]) {
    for (output, &[left, right, rear_left, rear_right, centre, bass]) in
        stereo.as_chunks_mut().0.iter_mut().zip(surround.as_chunks().0)
    {
        let side = |front: f32, rear: f32| front + FRAC_1_SQRT_2 * (centre + rear) + bass / 2.0;
        *output = [side(left, rear_left), side(right, rear_right)].map(|it| it.clamp(-1.0, 1.0));
    }
}

/// Turns 5.1 from the stream's order into that of Windows, or back. Windows has the centre and the bass
/// before the rear pair, and the stream has them after it.
#[cfg(any(windows, test))]
pub fn swap_wave_order(surround: &mut [f32]) {
    surround.as_chunks_mut::<6>().0.iter_mut().for_each(|frame| frame[2..].rotate_left(2));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn centre_and_bass_come_before_the_rear_pair_on_windows() {
        let (left, right, rear_left, rear_right, centre, bass) = (1.0, 2.0, 3.0, 4.0, 5.0, 6.0);
        let ours = [left, right, rear_left, rear_right, centre, bass].repeat(2);
        let mut samples = ours.clone();
        swap_wave_order(&mut samples);
        assert_eq!(samples, [left, right, centre, bass, rear_left, rear_right].repeat(2));
        swap_wave_order(&mut samples);
        assert_eq!(samples, ours);
    }

    #[test]
    fn every_channel_is_mixed_to_its_own_side() {
        let half = FRAC_1_SQRT_2;
        let sides = [[1.0, 0.0], [0.0, 1.0], [half, 0.0], [0.0, half], [half, half], [0.5, 0.5]];
        for (channel, expected) in sides.into_iter().enumerate() {
            let (mut surround, mut stereo) = ([0.0; 6], [9.0; 2]);
            surround[channel] = 1.0;
            mix_down(&surround, &mut stereo);
            assert_eq!(stereo, expected);
        }
    }
}
