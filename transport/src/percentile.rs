//! The one definition of a percentile behind the latency figures of players and benchmarks.

/// The least value that `percent` of the samples do not exceed (the nearest-rank method), or none
/// if there are no samples.
///
/// `counts` gives values in rising order, each with the number of samples that have it.
pub fn percentile<T>(
    percent: usize,
    counts: impl Iterator<Item = (T, usize)> + Clone,
) -> Option<T> {
    let total: usize = counts.clone().map(|(_, count)| count).sum();
    let mut so_far = 0;
    counts.into_iter().find_map(|(value, count)| {
        so_far += count;
        (100 * so_far >= percent * total).then_some(value)
    })
}

#[test]
fn a_percentile_is_the_sample_of_the_nearest_rank() {
    let of = |percent, samples| percentile(percent, (1..=samples).map(|value| (value, 1)));
    assert_eq!([of(50, 200), of(95, 200), of(100, 200)], [Some(100), Some(190), Some(200)]);
    assert_eq!([of(50, 3), of(95, 3), of(50, 0)], [Some(2), Some(3), None]);
    let counts = [('a', 98), ('b', 1), ('c', 1)];
    let found = [98, 99].map(|percent| percentile(percent, counts.into_iter()));
    assert_eq!(found, [Some('a'), Some('b')]);
}
