//! From a source picture to one of the size and the sampling that are coded.

use super::Grid;
use crate::scale::{Filter, Scaling, WEIGHT_BITS};
use crate::{Error, Format, Picture, PictureRef};

/// The picture in `coded`, with the layout that it has.
pub fn scale(source: &PictureRef<'_>, scaling: &Scaling, coded: Format) -> Result<Picture, Error> {
    let layout = source.layout();
    let holds_rgb = layout.holds_rgb(&coded);
    let max = i32::from(coded.max_sample());
    let apply = |filter: &Filter, index: usize, sample: &dyn Fn(usize) -> i32| {
        let taps = (filter.firsts[index]..).zip(filter.weights(index));
        let sum: i32 = taps.map(|(place, &weight)| i32::from(weight) * sample(place)).sum();
        ((sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS).clamp(0, max)
    };
    let scale_component = |component: usize| {
        let [across, down] = scaling.of(component);
        let source_width = source.format().plane_size(if holds_rgb { 0 } else { component }).0;
        let columns = Grid::from_fn((source_width, down.firsts.len()), |x, y| {
            apply(down, y, &|row| source.sample(component, x, row).into())
        });
        Grid::from_fn((across.firsts.len(), columns.height), |x, y| {
            apply(across, x, &|column| columns.at(column, y))
        })
    };
    let components = if holds_rgb { 3 } else { coded.sampling.planes() };
    let scaled: Vec<_> = (0..components).map(scale_component).collect();
    Picture::from_fn(coded, layout, |component, x, y| scaled[component].at(x, y) as u16)
}
