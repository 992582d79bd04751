//! Slices that are lost, repeated, stale, cut and false.

use std::time::{Duration, Instant};

use ondine_transport::{
    Boundary, Bytes, Content, Fragment, MAX_FRAME_BYTES, ReceivedFrame,
    harness::{self, Sink},
    sim::{Coded, Media, Noise},
};
use proptest::{collection::vec, prelude::*, sample::subsequence, test_runner::RngSeed};

/// What fits a 1200-byte packet, and the frame's share of it.
const DATAGRAM: usize = 1170;
const STRIDE: usize = 1114;
const LONG: Duration = Duration::from_secs(1);

fn slices(coded: &Coded, number: u64, parity: usize, coarse_parity: usize) -> Vec<Bytes> {
    let now = Instant::now();
    harness::slice(&coded.frame(number, now, now), DATAGRAM, parity, coarse_parity)
}

fn noise(number: u64, bytes: usize) -> Coded {
    Noise::new(0, 0).encode(number, bytes, &[])
}

/// The last frame that these datagrams and a long wait give.
fn receive<'a>(datagrams: impl IntoIterator<Item = &'a Bytes>) -> Option<ReceivedFrame> {
    let mut sink = Sink::default();
    let finished = datagrams.into_iter().filter_map(|datagram| sink.push(datagram.clone())).last();
    sink.wait(LONG).or(finished)
}

fn fragments(frame: Option<ReceivedFrame>) -> Vec<Fragment> {
    match frame.expect("a frame is shown").content {
        Content::Fragments(fragments) => fragments,
        Content::Whole(_) => panic!("the frame cannot be whole"),
    }
}

#[test]
fn after_any_number_of_lost_frames_the_next_shows_and_none_mix() {
    let (mut sink, mut number) = (Sink::default(), 0);
    for lost in (1..=1000).chain([65_535, 65_536, (1 << 32) - 1, 1 << 32]) {
        // The start of one frame, and then the rest of a later one of the same size first.
        let stale = slices(&noise(number, 3000), number, 0, 0);
        assert_eq!(sink.push(stale[0].clone()), None);
        number += lost;
        let coded = noise(number, 3000);
        let shown: Vec<_> =
            slices(&coded, number, 0, 0).into_iter().rev().flat_map(|it| sink.push(it)).collect();
        assert_eq!(shown.len(), 1);
        assert_eq!(
            (shown[0].number, &shown[0].content),
            (number, &Content::Whole(coded.bytes.into()))
        );
        assert!(stale.into_iter().all(|late| sink.push(late).is_none()));
        number += 1;
    }
    assert_eq!((sink.wait(LONG), sink.held_bytes()), (None, 0));
}

#[test]
fn an_encoder_that_takes_seconds_is_charged_with_them() {
    let (coded, captured, encoding) = (noise(0, 100), Instant::now(), Duration::from_secs(5));
    let datagrams = harness::slice(&coded.frame(0, captured, captured + encoding), DATAGRAM, 0, 0);
    let mut sink = Sink::default();
    sink.wait(2 * encoding);
    let times = sink.push(datagrams[0].clone()).unwrap().times;
    assert_eq!(times.encoded - times.captured, encoding);
}

#[test]
fn no_single_datagram_is_essential() {
    let coded = noise(5, 30_000);
    for parity in [0, 1] {
        let all = slices(&coded, 5, parity, 0);
        for lost in 0..all.len() {
            let frame = receive(all[..lost].iter().chain(&all[lost + 1..])).unwrap();
            let mut checker = Noise::new(0, 0);
            assert_eq!((checker.decode(&frame, LONG), checker.corrupt), (parity == 1, 0));
            if parity == 0 {
                let kept: usize = fragments(Some(frame)).iter().map(|it| it.bytes.len()).sum();
                assert!(kept > 30_000 - STRIDE - 211, "only the tiles that it touches are lost");
            }
        }
    }
}

#[test]
fn tiles_larger_than_a_datagram_arrive_and_a_loss_costs_only_its_own() {
    let boundaries = (0..4).map(|tile| Boundary { offset: 10 + tile * 5000, tile: tile * 70_000 });
    let coded = Coded { boundaries: boundaries.collect(), ..noise(0, 20_000) };
    let bytes = Bytes::from(coded.bytes.clone());
    let mut all = slices(&coded, 0, 0, 0);
    assert!(all.iter().all(|datagram| datagram.len() <= DATAGRAM));
    assert_eq!(receive(&all).unwrap().content, Content::Whole(bytes.clone()));
    all.remove(5);
    let expected = [
        Fragment { first_tile: 0, bytes: bytes.slice(10..5 * STRIDE) },
        Fragment { first_tile: 140_000, bytes: bytes.slice(10_010..) },
    ];
    assert_eq!(fragments(receive(&all)), expected);
}

#[test]
fn coarse_bytes_survive_a_burst_that_the_frame_does_not() {
    let coded = noise(0, 100 * STRIDE);
    let all = slices(&coded, 0, 12, 9);
    let parts = fragments(receive(&all[30..]));
    assert_eq!(parts[0].first_tile, 0);
    assert!(parts[0].bytes.starts_with(&coded.bytes[..coded.coarse_bytes]));
}

#[test]
fn a_slice_cut_anywhere_or_lengthened_is_ignored() {
    for slice in slices(&noise(0, 1500), 0, 1, 0) {
        let longer = Bytes::from([&slice[..], &[0]].concat());
        let wrong: Vec<_> =
            (0..slice.len()).map(|end| slice.slice(..end)).chain([longer]).collect();
        assert_eq!(receive(&wrong), None);
    }
}

#[test]
fn slices_that_contradict_the_first_are_ignored() {
    let (coded, other) = (noise(1, 5000), Coded { tag: 9, ..noise(2, 9000) });
    let (real, contrary) = (slices(&coded, 1, 0, 0), slices(&other, 1, 2, 0));
    let frame = receive(real[..1].iter().chain(&contrary).chain(&real[1..])).unwrap();
    assert_eq!(frame.content, Content::Whole(coded.bytes.into()));
}

#[test]
fn memory_follows_what_arrives_and_not_what_is_claimed() {
    let largest = slices(&noise(0, MAX_FRAME_BYTES), 0, 0, 0);
    assert!(receive(&largest).unwrap().is_whole());
    let renumbered = |datagram: &Bytes, number| {
        let mut bytes = datagram.to_vec();
        bytes[6] = number;
        Bytes::from(bytes)
    };
    let mut sink = Sink::default();
    for number in 0..60 {
        sink.push(renumbered(&largest[0], number));
        sink.push(renumbered(&largest[0], number));
        assert!((1..10 * DATAGRAM).contains(&sink.held_bytes()));
    }
    // Frames that never finish: `push` checks the bound.
    for number in 60..63 {
        for datagram in &largest[1..] {
            assert!(!sink.push(renumbered(datagram, number)).is_some_and(|it| it.is_whole()));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_slices_as_many_as_the_data_give_the_frame(
        (bytes, parity, kept) in (1..40_000usize, 0..5usize).prop_flat_map(|(bytes, parity)| {
            let data = bytes.div_ceil(STRIDE);
            let kept = subsequence((0..data + parity).collect::<Vec<_>>(), data).prop_shuffle();
            (Just(bytes), Just(parity), kept)
        })
    ) {
        let coded = noise(3, bytes);
        let all = slices(&coded, 3, parity, 0);
        let frame = receive(kept.iter().map(|&index| &all[index])).unwrap();
        prop_assert_eq!(frame.content, Content::Whole(coded.bytes.into()));
    }

    #[test]
    fn no_order_of_slices_puts_a_byte_in_the_wrong_place(script in vec(any::<u8>(), 0..600)) {
        harness::fuzz_reassembly(&script);
    }

    #[test]
    fn damaged_headers_break_no_invariant(damage in vec((0..12usize, 0..36usize, any::<u8>()), 0..8)) {
        let mut datagrams: Vec<_> = slices(&noise(0, 9000), 0, 3, 1).iter().map(|it| it.to_vec()).collect();
        for (datagram, at, byte) in damage {
            datagrams[datagram][at] = byte;
        }
        let framed = datagrams.iter().map(|it| [&(it.len() as u16).to_be_bytes()[..], &[1], it].concat());
        harness::fuzz_slices(&framed.collect::<Vec<_>>().concat());
    }

    #[test]
    fn control_messages_of_any_bytes_are_read_or_refused(
        piece in any::<u8>(),
        messages in vec((1..14u8, vec(prop_oneof![0..2u8, any::<u8>()], 0..40)), 1..4)
    ) {
        let framed = messages.iter().map(|(kind, body)| [&[0, 1 + body.len() as u8, *kind], &body[..]].concat());
        harness::fuzz_control(&[vec![piece], framed.collect::<Vec<_>>().concat()].concat());
    }

    #[test]
    fn no_feedback_takes_a_budget_out_of_bounds(script in vec(any::<u8>(), 0..2000)) {
        harness::fuzz_feedback(&script);
    }
}

/// In this script a frame is within microseconds of its deadline when a report falls due.
#[test]
fn forgetting_reordering_leaves_no_deadline_in_the_past() {
    harness::fuzz_reassembly(
        b"\x42\x42\x42\x42\x80\x99\x42\x90\x42\x90\xf6\x42\x42\x42\x42\x42\x80\x99\x42\x90\xf6\x42\
          \x25\x00\x00\x00\xe4\x64\x60\x60\xe4\x00\xf7\x00\xf7\xf6\xf9\xf5\xf6\xf9\x42\x42\x42\x42\
          \x80\x99\x42\x90\xf6\x42\x90\xf6\x42\x42\x42\x90\xf6\x42\x42\x42\x42\x42\x80\x99\xe0\xe0\
          \xe0\x42\x90\xf6\x42\x90\xf6\x42\x42\xf6\x42\x90\xf6\x42\x42\x42\x42\x42\xff\xff\xff\x26",
    );
}

#[test]
fn the_leading_bytes_of_a_frame_are_handed_over_in_order_while_it_arrives() {
    let coded = noise(5, 200_000);
    let mut datagrams = slices(&coded, 5, 0, 0);
    // Nothing beyond a gap is handed over until that is filled.
    datagrams[40..100].rotate_left(1);
    let (mut sink, mut leading, mut whole) = (Sink::default(), Vec::new(), None);
    for (index, datagram) in datagrams.into_iter().enumerate() {
        whole = sink.push(datagram);
        if let Some(more) = sink.take_leading_bytes() {
            assert!(!(40..99).contains(&index) && more.offset == leading.len());
            leading.extend(more.bytes);
        }
    }
    assert!(coded.bytes.starts_with(&leading) && coded.bytes.len() - leading.len() < 35_000);
    assert_eq!(whole.unwrap().content, Content::Whole(coded.bytes.into()));
}
