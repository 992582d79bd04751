//! Reed-Solomon parity over a group of shards.

use bytes::Bytes;
use reed_solomon_simd::ReedSolomonDecoder;
#[cfg(feature = "quic")]
use reed_solomon_simd::ReedSolomonEncoder;

use crate::wire::downlink::Group;

/// Builds the library's tables, which would otherwise delay the first frame that needs them.
#[cfg(feature = "quic")]
pub(crate) fn warm_up() {
    let group = Group { data: 2, parity: 2..3 };
    let shards = [Bytes::from_static(&[0; 2]), Bytes::from_static(&[1; 2])];
    let parity = protect(&group, &shards);
    restore(&group, 2, [(0, &shards[0]), (2, &parity[0])].into_iter());
}

/// The group's parity shards. Its data shards are all of one even size.
#[cfg(feature = "quic")]
pub(crate) fn protect(group: &Group, shards: &[Bytes]) -> Vec<Bytes> {
    if group.data == 1 || group.parity.is_empty() {
        return vec![shards[0].clone(); group.parity.len()];
    }
    let encode = || {
        let mut encoder = ReedSolomonEncoder::new(group.data, group.parity.len(), shards[0].len())?;
        for shard in &shards[..group.data] {
            encoder.add_original_shard(shard)?;
        }
        let parity = encoder.encode()?.recovery_iter().map(Bytes::copy_from_slice).collect();
        Ok::<_, reed_solomon_simd::Error>(parity)
    };
    encode().expect("a valid layout stays within the code's limits")
}

/// The data shards that `present` lacks, padded, with their indices. It needs `group.data` shards.
pub(crate) fn restore<'a>(
    group: &Group,
    padded_bytes: usize,
    mut present: impl Iterator<Item = (usize, &'a Bytes)>,
) -> Option<Vec<(usize, Bytes)>> {
    if group.data == 1 {
        return Some(vec![(0, present.next()?.1.clone())]);
    }
    let mut decoder = ReedSolomonDecoder::new(group.data, group.parity.len(), padded_bytes).ok()?;
    for (index, shard) in present {
        if index >= group.data {
            decoder.add_recovery_shard(index - group.parity.start, shard).ok()?;
        } else if shard.len() == padded_bytes {
            decoder.add_original_shard(index, shard).ok()?;
        } else {
            let mut padded = shard.to_vec();
            padded.resize(padded_bytes, 0);
            decoder.add_original_shard(index, padded).ok()?;
        }
    }
    let restored = decoder.decode().ok()?;
    let shards = restored.restored_original_iter();
    Some(shards.map(|(index, shard)| (index, Bytes::copy_from_slice(shard))).collect())
}
