//! Entry points for fuzzing, property tests and benchmarks. They are not part of the API.
//!
//! Each fuzzing function takes any bytes, and panics only if an invariant is broken.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, BytesMut};

use crate::{
    Content, Frame, MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, ReceivedFrame,
    clock::Clock,
    quic::web,
    receive::{Inbox, Receiver},
    send::{
        Path, Sender, largest_budget,
        repair::Protection,
        slicer::{OwnedFrame, SlicedFrame, stride_for},
    },
    sim::{Media, Noise},
    wire::{
        control::Control,
        downlink::{Downlink, SliceLayout},
        feedback::{Feedback, MAX_REPORTED, Sample},
    },
};

const EPOCH: u32 = 1;

/// Gives the bytes to each parser that a browser reaches before it has proved a key. Each must decide
/// within its limit, since the host keeps the bytes until it has.
pub fn fuzz_web(input: &[u8]) {
    assert!(web::offers_http3(input).is_some() || input.len() < 1 << 14);
    assert!(web::check_request(input).is_some() || input.len() < 8 << 10);
    for is_bidirectional in [false, true] {
        assert!(web::stream_kind(input, is_bidirectional).is_some() || input.len() < 16);
    }
}

/// A frame's datagrams, with this many parity slices for all of it and for its coarse bytes.
pub fn slice(
    frame: &Frame,
    datagram_bytes: usize,
    parity: usize,
    coarse_parity: usize,
) -> Vec<Bytes> {
    let owned = OwnedFrame::new(frame).expect("a valid frame");
    let stride = stride_for(datagram_bytes);
    let coarse = frame.coarse_bytes.div_ceil(stride);
    let parity = parity.min(SliceLayout::max_parity(frame.bytes.len().div_ceil(stride)));
    let coarse_parity = coarse_parity.min(coarse).min(parity);
    let protection = Protection { parity, coarse, coarse_parity, resend: false };
    let clock = Clock::new(frame.captured);
    let sliced = SlicedFrame::new(frame.encoded, clock, EPOCH, &owned, stride, protection);
    sliced.shards.compute_parity();
    (0..).map_while(|index| sliced.datagram(index, index as u16, false)).collect()
}

/// A player's receiving half on a clock of its own.
pub struct Sink {
    now: Instant,
    receiver: Receiver,
    inbox: Inbox,
}

impl Default for Sink {
    fn default() -> Self {
        let (now, mut inbox) = (Instant::now(), Inbox::default());
        let mut receiver = Receiver::new(now, Duration::from_millis(1));
        receiver.on_stream(EPOCH, Bytes::new(), &mut inbox);
        Self { now, receiver, inbox }
    }
}

impl Sink {
    /// Takes a datagram, and returns the newest frame that it finished.
    pub fn push(&mut self, datagram: Bytes) -> Option<ReceivedFrame> {
        self.receiver.on_datagram(self.now, self.now, datagram, 0, &mut self.inbox);
        assert!(self.held_bytes() <= 2 * MAX_FRAME_BYTES);
        self.inbox.frame.take()
    }

    /// Lets time pass, and returns the newest frame that was given up on.
    pub fn wait(&mut self, time: Duration) -> Option<ReceivedFrame> {
        self.now += time;
        self.receiver.advance(self.now, &mut self.inbox);
        if let Some(feedback) = self.receiver.poll_feedback(self.now) {
            let datagram = feedback.encode();
            assert!(datagram.len() <= 1100);
            assert_eq!(Feedback::parse(datagram), Ok(feedback));
        }
        assert!(self.receiver.next_wake() > self.now);
        self.inbox.frame.take()
    }

    /// More of the start of the frame that is arriving.
    pub fn take_leading_bytes(&mut self) -> Option<crate::LeadingBytes> {
        self.receiver.take_leading_bytes()
    }

    /// The bytes of unfinished frames.
    pub fn held_bytes(&self) -> usize {
        self.receiver.held_bytes()
    }
}

/// Datagrams of any bytes, each after its length and a pause, through the parser and reassembly.
pub fn fuzz_slices(mut input: &[u8]) {
    let mut sink = Sink::default();
    let mut last = None;
    while let (Ok(length), Ok(pause)) = (input.try_get_u16(), input.try_get_u8()) {
        let datagram = input.copy_to_bytes(usize::from(length % 2200).min(input.len()));
        let parsed = Downlink::parse(datagram.clone());
        match &parsed {
            Ok(Downlink::Slice(slice)) => assert_eq!(Downlink::parse(slice.encode()), parsed),
            Ok(Downlink::Status(status)) => assert_eq!(Downlink::parse(status.encode()), parsed),
            _ => {}
        }
        let frames = [sink.push(datagram), sink.wait(Duration::from_millis(pause.into()))];
        sink.take_leading_bytes();
        for frame in frames.into_iter().flatten() {
            assert!(last.replace(frame.number) < Some(frame.number));
            let times = frame.times;
            let order = [times.captured, times.encoded, times.sent, times.arrived, times.assembled];
            assert!(order.is_sorted());
            match frame.content {
                Content::Whole(bytes) => assert_eq!(bytes.len(), frame.length),
                Content::Fragments(parts) => {
                    assert!(
                        parts.iter().map(|part| part.bytes.len()).sum::<usize>() < frame.length
                    );
                }
            }
        }
    }
}

/// A script of real frames whose slices are lost, repeated, delayed and cut short. No byte may then
/// reach the player in the wrong frame or at the wrong place.
pub fn fuzz_reassembly(mut script: &[u8]) {
    let (mut sink, mut noise) = (Sink::default(), Noise::new(0, 0));
    let (mut waiting, mut number, mut last) = (Vec::<Bytes>::new(), 0, None);
    while let (Ok(action), Ok(amount)) = (script.try_get_u8(), script.try_get_u8()) {
        let (variant, amount) = (usize::from(action >> 3), usize::from(amount));
        let mut shown = Vec::new();
        match (action & 7, waiting.len()) {
            (0, ..200) => {
                number += 1 + variant as u64 % 3;
                let coded = noise.encode(number, 1 + amount * amount / 2 + variant, &[]);
                let frame = coded.frame(number, sink.now, sink.now);
                waiting.extend(slice(&frame, 1150 + variant * 9, variant % 8, variant / 8));
            }
            (1, _) | (_, 0) => shown.extend(sink.wait(Duration::from_micros(500) * amount as u32)),
            (2, count) => drop(waiting.remove(amount % count)),
            (3, count) => shown.extend(sink.push(waiting[amount % count].clone())),
            (4, count) => {
                let whole = &waiting[amount % count];
                shown.extend(sink.push(whole.slice(..whole.len() * variant / 32)));
            }
            (5, count) => shown.extend(sink.push(waiting.remove(amount % count))),
            (_, count) => {
                shown.extend(waiting.drain(..count.min(1 + variant)).flat_map(|it| sink.push(it)));
            }
        }
        for frame in shown {
            assert!(last.replace(frame.number) < Some(frame.number));
            noise.decode(&frame, Duration::ZERO);
            assert_eq!(noise.corrupt, 0);
        }
    }
}

/// A control stream of any bytes, in pieces whose size the first byte gives.
pub fn fuzz_control(input: &[u8]) {
    let Some((&piece, stream)) = input.split_first() else { return };
    let mut buffer = BytesMut::new();
    for piece in stream.chunks(1 + usize::from(piece) * 16) {
        buffer.extend_from_slice(piece);
        loop {
            let Ok(message) = Control::take(&mut buffer) else { return };
            let Some(message) = message else { break };
            if let Control::Hello { name, .. } | Control::Welcome { name } = &message {
                assert!(!name.is_empty() && !name.contains(char::is_control));
            }
            let mut again = BytesMut::new();
            message.encode(&mut again);
            assert_eq!(Control::take(&mut again), Ok(Some(message)));
        }
        assert!(buffer.len() < MAX_MESSAGE_BYTES + 16);
    }
}

/// A sender whose player reports anything: raw bytes, or well-formed lies. Budgets must stay within
/// their bounds, and no frame that was not sent may be confirmed.
pub fn fuzz_feedback(mut script: &[u8]) {
    const CEILING: f64 = 1e6;
    let (mut now, mut noise) = (Instant::now(), Noise::new(640, 360));
    let mut path = Path { datagram_bytes: 1400, overhead_bytes: 50 };
    let mut sender = Sender::new(now, path, Duration::from_millis(2), CEILING, 200_000);
    sender.set_stream(noise.stream());
    let budgets = noise.stream.minimum_bytes..=largest_budget(&noise.stream, CEILING);
    let (mut number, mut end, mut clock) = (0, 0u16, 0u32);
    while let (Ok(action), Ok(amount)) = (script.try_get_u8(), script.try_get_u8()) {
        match action & 7 {
            0 | 1 => {
                if let Some(budget) = sender.budget(now) {
                    assert!(budgets.contains(&budget));
                    let coded = noise.encode(number, budget, &[]);
                    let frame = OwnedFrame::new(&coded.frame(number, now, now));
                    frame.and_then(|frame| sender.push_frame(now, frame)).expect("a valid frame");
                    number += 1;
                }
            }
            2 => {
                let datagram = script.copy_to_bytes(usize::from(amount).min(script.len()));
                if let Ok(feedback) = Feedback::parse(datagram) {
                    sender.on_feedback(now, now, &feedback);
                }
            }
            3 => {
                path.datagram_bytes = 1150 + usize::from(amount);
                sender.set_path(now, path);
            }
            _ => {
                let lie = script.try_get_u32().unwrap_or(0);
                clock = clock.wrapping_add(lie >> (action >> 3));
                let count = usize::from(amount).clamp(2, MAX_REPORTED);
                let samples =
                    [count, 1].map(|back| Sample { back: back as u16, age_us: lie % 9000 });
                let received = (0..count).map(|at| lie >> (at % 32) & 3 != 1).collect();
                let confirmed = vec![u64::from(lie % 64)];
                let feedback =
                    Feedback { clock, end, received, samples: samples.into(), confirmed };
                sender.on_feedback(now, now, &feedback);
            }
        }
        for _ in 0..4 {
            now += Duration::from_micros(40) * amount.into();
            while let Some(datagram) = {
                sender.awaited_parity().inspect(|shards| shards.compute_parity());
                sender.poll_datagram(now)
            } {
                assert!(datagram.len() <= path.datagram_bytes);
                sender.on_wire(datagram.len() + path.overhead_bytes);
                end = end.wrapping_add(1);
            }
        }
        assert!(sender.take_confirmations().iter().all(|&confirmed| confirmed < number));
    }
}
