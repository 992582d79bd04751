//! Cutting a frame into datagrams and putting it together, with and without repair.
#![allow(missing_docs, reason = "criterion's macros make undocumented items")]

use std::{hint::black_box, time::Instant};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ondine_transport::{
    harness::{Sink, slice},
    sim::{Media, Noise},
};

const DATAGRAM_BYTES: usize = 1422;

fn slicer(criterion: &mut Criterion) {
    // A frame of a 60 Hz stream at 150 Mbit/s and at 1 Gbit/s.
    for bytes in [290_000, 2_000_000] {
        let coded = Noise::new(1920, 1080).encode(0, bytes, &[]);
        let frame = coded.frame(0, Instant::now(), Instant::now());
        let mut group = criterion.benchmark_group(format!("{} kB", bytes / 1000));
        group.throughput(Throughput::Bytes(bytes as u64));
        for percent in [0, 10] {
            let parity = bytes / DATAGRAM_BYTES * percent / 100;
            group.bench_function(format!("slice, {percent}% parity"), |bencher| {
                bencher.iter(|| slice(black_box(&frame), DATAGRAM_BYTES, parity, parity / 6));
            });
            let mut datagrams = slice(&frame, DATAGRAM_BYTES, parity, parity / 6);
            if percent > 0 {
                let mut index = 0..;
                datagrams.retain(|_| index.next().is_some_and(|index| index % 20 != 7));
            }
            group.bench_function(format!("reassemble, {}% lost", percent / 2), |bencher| {
                bencher.iter(|| {
                    let mut sink = Sink::default();
                    let frame = datagrams.iter().find_map(|datagram| sink.push(datagram.clone()));
                    assert!(frame.is_some_and(|frame| frame.is_whole()));
                });
            });
        }
        group.finish();
    }
}

criterion_group!(benches, slicer);
criterion_main!(benches);
