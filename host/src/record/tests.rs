//! The capture and the coder, with a clock and a screen that the tests control.

use std::cell::{Cell, RefCell};
use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use ondine_codec::vulkan::Device;
use ondine_codec::{Cpu, Decoder, InstructionSet, Layout, Parameters, Picture, is_key_frame};
use ondine_stream::DisplayTransform;

use super::capture::{Consumer, Receipt, Shot};
use super::schedule::Clock;
use super::writer::Coded;
use super::*;
use crate::screen::Screen;
use crate::source::{Frame, Pixels, Source, SourceState, Wishes, screen_format};

/// A screen and a clock. Times are seconds from the start.
struct World {
    start: Instant,
    now: Cell<f64>,
    /// When the screen shows its first picture, its second, and so on.
    changes: Vec<f64>,
    /// While the monitor is unplugged. It comes back wider.
    unplugged: Range<f64>,
    /// While the capture's thread gets no processor.
    frozen: Range<f64>,
}

impl World {
    fn new(changes: impl IntoIterator<Item = f64>) -> Self {
        let (start, changes) = (Instant::now(), [0.0].into_iter().chain(changes).collect());
        Self { start, now: Cell::new(0.0), changes, unplugged: 0.0..0.0, frozen: 0.0..0.0 }
    }

    fn advance_to(&self, time: f64) {
        let time = time.max(self.now.get());
        self.now.set(if self.frozen.contains(&time) { self.frozen.end } else { time });
    }

    fn showing(&self) -> usize {
        self.changes.partition_point(|&change| change <= self.now.get()) - 1
    }

    fn check_plugged(&self) -> Result<(), Error> {
        if self.unplugged.contains(&self.now.get()) { Err(Error::MonitorOff) } else { Ok(()) }
    }
}

impl Clock for World {
    fn now(&self) -> Instant {
        self.start + Duration::from_secs_f64(self.now.get())
    }

    fn sleep_until(&self, time: Instant) {
        self.advance_to((time - self.start).as_secs_f64());
    }
}

/// Its pictures have their number in the red and green of their first pixel, and are not black.
struct FakeScreen {
    world: Rc<World>,
    given: Option<usize>,
    picture: Picture,
}

impl Source for FakeScreen {
    fn wait(&mut self, deadline: Instant, _: &Wishes<'_>) -> Result<SourceState, Error> {
        let world = &self.world;
        if self.given == Some(world.showing()) {
            let change = world.changes.get(world.showing() + 1).copied().unwrap_or(f64::MAX);
            world.advance_to(change.min((deadline - world.start).as_secs_f64()));
        }
        world.check_plugged()?;
        let is_new = self.given != Some(world.showing());
        Ok(if is_new { SourceState::NewPicture } else { SourceState::Unchanged })
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        let number = *self.given.insert(self.world.showing());
        self.picture.bytes_mut()[..2].copy_from_slice(&(number as u16).to_le_bytes());
        Ok(Frame { pixels: Pixels::Memory(self.picture.view(), None), number: 0 })
    }
}

/// The real pipeline, whose other threads are run in turn after each offer.
struct Stepped<'a> {
    pipeline: Pipeline<'a>,
    step: &'a dyn Fn(),
}

impl Consumer for Stepped<'_> {
    fn import_device(&self) -> Option<&Arc<Device>> {
        None
    }

    fn prepare(
        &mut self,
        pixels: Pixels<'_>,
        transform: DisplayTransform,
    ) -> Result<Format, Error> {
        self.pipeline.prepare(pixels, transform)
    }

    fn is_refining(&self) -> bool {
        self.pipeline.is_refining()
    }

    fn offer(&mut self, shot: Shot, pixels: Pixels<'_>) -> Result<Receipt, Error> {
        self.pipeline.offer(shot, pixels).inspect(|_| (self.step)())
    }

    fn recover(&mut self, error: Error) -> Result<(), Error> {
        self.pipeline.recover(error)
    }

    fn count_dropped(&mut self, frames: u64) {
        self.pipeline.count_dropped(frames);
    }
}

/// A recording, as a decoder sees it.
struct Recorded {
    frames: Vec<Coded>,
    /// For each frame, the number of the screen's picture. There is none if it is black.
    shown: Vec<Option<usize>>,
    dropped: u64,
}

impl Recorded {
    fn slots(&self) -> Vec<u64> {
        self.frames.iter().map(|frame| frame.slot).collect()
    }

    fn key_slots(&self) -> Vec<u64> {
        self.frames.iter().filter(|it| is_key_frame(&it.packet)).map(|it| it.slot).collect()
    }

    fn shown_at(&self, slot: u64) -> Option<usize> {
        self.shown[self.frames.partition_point(|frame| frame.slot <= slot) - 1]
    }
}

/// What else happens during a recording.
#[derive(Default)]
struct Events {
    stop: Option<f64>,
    encoder_stall: Range<f64>,
    output_stall: Range<f64>,
}

fn options(seconds: f64) -> Options {
    Options {
        rate: Rate::Lossless,
        frame_rate: Ratio::DEFAULT_RATE,
        keyframes: KeyframeLimits::default(),
        size: None,
        sampling: None,
        duration: Some(Duration::from_secs_f64(seconds)),
        shows_pointer: true,
        sound: Vec::new(),
        keeps_awake: false,
    }
}

fn record(world: World, options: &Options, events: Events) -> Recorded {
    let cpu = Cpu::new(InstructionSet::best(), NonZeroUsize::new(1)).unwrap();
    let (world, backend) = (Rc::new(world), Backend::Cpu(cpu));
    let open = || {
        world.check_plugged()?;
        let is_back = !world.unplugged.is_empty() && world.now.get() >= world.unplugged.end;
        let format =
            screen_format(Size { width: 8 << u32::from(is_back), height: 8 }, Layout::Rgba);
        let texture = |plane, x, y| 1 + ((plane + 3) * (x + 1) * (y + 7) * 37 % 255) as u16;
        let picture = Picture::from_fn(format, Layout::Rgba, texture)?;
        Ok(Screen::new(FakeScreen { world: world.clone(), given: None, picture }))
    };
    let shared = Shared::new(&backend, options);
    let ((jobs, queued_jobs), (output, coded)) = (mpsc::channel(), mpsc::channel());
    let frames = RefCell::new(Vec::new());
    let step = || {
        if !events.encoder_stall.contains(&world.now.get()) {
            shared.code_jobs(queued_jobs.try_iter(), &output, &*world).unwrap();
        }
        if !events.output_stall.contains(&world.now.get()) {
            let written =
                coded.try_iter().inspect(|it| shared.output_backlog.finish(it.packet.len()));
            frames.borrow_mut().extend(written);
        }
    };
    let pipeline = Pipeline::new(&shared, &backend, jobs, output.clone());
    let is_over = || events.stop.is_some_and(|stop| world.now.get() >= stop);
    let (feed, consumer) = (Feed::new(&open, drop), Stepped { pipeline, step: &step });
    let mut capture = Capture::new(options, &*world, feed, consumer, &is_over);
    capture.prepare().unwrap();
    let schedule = Schedule::starting_now(&*world, shared.grid, options.duration);
    capture.run(schedule, &AtomicBool::new(false)).unwrap();
    world.advance_to(1e6);
    step();

    let (frames, mut decoder) = (frames.take(), None::<Decoder>);
    assert!(frames.is_sorted_by(|a, b| a.slot < b.slot));
    let show = |frame: &Coded| {
        let parameters = Parameters::parse(&frame.packet).unwrap();
        decoder.take_if(|decoder| *decoder.parameters() != parameters);
        let decoder = decoder.get_or_insert_with(|| Decoder::new(&backend, &parameters).unwrap());
        assert_eq!(decoder.recover(&frame.packet).unwrap(), None, "slot {}", frame.slot);
        let picture = decoder.picture().unwrap();
        let [low, high, blue] = [0, 1, 2].map(|plane| usize::from(picture.sample(plane, 0, 0)));
        (blue > 0).then_some(high << 8 | low)
    };
    let shown = frames.iter().map(show).collect();
    Recorded { frames, shown, dropped: shared.dropped.load(Ordering::Relaxed) }
}

/// A screen that changes at `rate` for `seconds`, up to 6 ms late.
fn moving(rate: f64, seconds: f64) -> World {
    World::new(
        (1..(rate * seconds) as u32).map(|it| f64::from(it) / rate + f64::from(it * 5 % 7) * 1e-3),
    )
}

#[test]
fn a_still_screen_is_coded_twice_and_has_a_key_frame_a_minute_and_its_length() {
    let recorded = record(World::new([]), &options(126.2), Events::default());
    assert_eq!(recorded.slots(), Vec::from_iter((0..=7560).step_by(30).chain([7571])));
    assert_eq!(recorded.key_slots(), [0, 3600, 7200]);
    let is_repeat = |it: &Coded| {
        recorded.frames[..2].iter().any(|first| Arc::ptr_eq(&first.packet, &it.packet))
    };
    assert!(recorded.frames.iter().all(is_repeat));

    let stopped =
        record(World::new([]), &options(9.0), Events { stop: Some(1.24), ..Events::default() });
    assert_eq!(stopped.slots(), [0, 30, 60, 75]);
}

/// Every two seconds, whether or not the picture changes.
fn regular_keyframes() -> KeyframeLimits {
    KeyframeLimits { still_time: None, ..KeyframeLimits::default() }
}

#[test]
fn a_key_frame_that_is_due_waits_for_a_change_unless_they_are_to_be_regular() {
    let key_slots = |keyframes, changes: &[f64]| {
        let options = Options { keyframes, ..options(9.0) };
        record(World::new(changes.iter().copied()), &options, Events::default()).key_slots()
    };
    let by_default = |changes| key_slots(KeyframeLimits::default(), changes);
    assert_eq!(by_default(&[0.99]), [0, 120]);
    assert_eq!(by_default(&[4.99]), [0, 300]);
    assert_eq!(by_default(&[4.99, 5.2]), [0, 300, 360]);
    assert_eq!(key_slots(regular_keyframes(), &[4.99]), [0, 120, 240, 360, 480]);
    assert_eq!(key_slots(KeyframeLimits::every(8.try_into().unwrap()), &[]), [0, 240, 480]);
}

#[test]
fn a_change_at_any_time_after_a_repeated_key_frame_decodes_and_is_on_time() {
    let counted = [1, 2, 4].map(|frames| KeyframeLimits::every(NonZeroU32::new(frames).unwrap()));
    for keyframes in [KeyframeLimits::default(), regular_keyframes()].into_iter().chain(counted) {
        for change in [1.995, 2.01, 2.025, 2.2, 2.49, 2.6] {
            let options = Options { keyframes, ..options(4.1) };
            let recorded = record(World::new([change]), &options, Events::default());
            let first = recorded.shown.iter().position(|&shown| shown == Some(1)).unwrap();
            assert!(
                recorded.shown.iter().enumerate().all(|(at, &it)| it == Some((at >= first).into()))
            );
            // Slot 0 starts a quarter of a period before the world does.
            let error = recorded.frames[first].slot as f64 - (change * 60.0 + 0.25);
            assert!(error.abs() <= 0.75, "{error} at {change}");
            let most = keyframes.frames.map_or(usize::MAX, |frames| frames.get() as usize);
            let mut groups = recorded.frames.chunk_by(|_, next| !is_key_frame(&next.packet));
            assert!(groups.all(|group| group.len() <= most));
        }
    }
}

#[test]
fn a_jittery_game_at_about_the_rate_loses_no_frame_and_a_faster_one_fills_every_slot() {
    for rate in [60.0, 59.5] {
        let mut recorded = record(moving(rate, 5.0), &options(5.1), Events::default());
        recorded.shown.dedup();
        let missing = (rate * 5.0) as usize - recorded.shown.len();
        // A slower game's phase passes through every value, and it is looked for in vain once in each pass.
        assert!(missing <= if rate == 60.0 { 1 } else { 3 }, "{missing} at {rate}");
        assert_eq!((recorded.dropped, recorded.key_slots()), (0, vec![0, 120, 240]));
    }
    let recorded = record(moving(144.0, 3.0), &options(2.0), Events::default());
    assert_eq!((recorded.slots(), recorded.dropped), (Vec::from_iter(0..120), 0));
}

#[test]
fn what_a_stall_costs_is_counted_and_the_rest_decodes() {
    let stalls = |encoder_stall, output_stall| Events { stop: None, encoder_stall, output_stall };
    for (rate, seconds, frozen, events, lost) in [
        (60u32, 2, 1.0..1.51, Events::default(), 30..32),
        (60, 2, 0.0..0.0, stalls(1.0..1.2, 0.0..0.0), 0..1),
        (60, 3, 0.0..0.0, stalls(1.0..2.0, 0.0..0.0), 44..48),
        (60, 2, 0.0..0.0, stalls(1.0..9.0, 0.0..0.0), 42..48),
        (4, 40, 0.0..0.0, stalls(0.0..0.0, 1.0..36.0), 19..22),
    ] {
        let slots = u64::from(rate * seconds);
        let changes = (0..slots).map(|slot| (slot as f64 + 0.3) / f64::from(rate));
        let frame_rate = Ratio::new(rate.into(), 1).unwrap();
        let options = Options { frame_rate, ..options(seconds.into()) };
        let recorded = record(World { frozen, ..World::new(changes) }, &options, events);
        assert_eq!(recorded.slots().last(), Some(&(slots - 1)));
        assert!(lost.contains(&recorded.dropped), "{} of {lost:?}", recorded.dropped);
        assert_eq!(recorded.frames.len() as u64 + recorded.dropped, slots);
    }

    // A picture that only comes late is not lost, and neither is one that never changed.
    let events = stalls(0.1..2.0, 0.0..0.0);
    let recorded = record(World { frozen: 2.5..2.9, ..World::new([1.0]) }, &options(3.0), events);
    assert_eq!((recorded.dropped, recorded.shown_at(125)), (0, Some(1)));
}

#[test]
fn a_picture_that_is_lost_to_a_late_look_is_counted() {
    let slots = |slots: f64| slots / 60.0;
    for (step, late, lost) in [(1, 0.6, 0), (1, 0.8, 1), (1, 1.8, 2), (2, 0.8, 0)] {
        let changes = (0..119).step_by(step).map(|slot| slots(f64::from(slot) + 0.7));
        let world = World { frozen: slots(49.9)..slots(50.0 + late), ..World::new(changes) };
        let pictures = world.changes.len() as u64;
        let mut recorded = record(world, &options(2.1), Events::default());
        recorded.shown.dedup();
        let missing = pictures - recorded.shown.len() as u64;
        assert_eq!((missing, recorded.dropped), (lost, lost), "{step}, {late}");
    }
}

#[test]
fn an_awaited_picture_that_is_taken_late_is_not_counted_as_lost() {
    let slots = |slots: f64| slots / 60.0;
    let changes = (1..=50).map(|slot| slots(f64::from(slot) + 0.4));
    let world = World { frozen: slots(50.3)..slots(50.9), ..World::new(changes) };
    let mut recorded = record(world, &options(1.0), Events::default());
    recorded.shown.dedup();
    assert_eq!((recorded.shown.len(), recorded.dropped), (51, 0));
}

#[test]
fn a_monitor_that_is_gone_is_black_and_may_come_back_with_another_size() {
    let world = World { unplugged: 1.1..4.2, ..World::new([]) };
    let recorded = record(world, &options(5.0), Events::default());
    assert_eq!(
        [70, 90, 240, 270].map(|slot| recorded.shown_at(slot)),
        [Some(0), None, None, Some(0)]
    );
    assert!(recorded.frames.is_sorted_by(|a, b| b.slot - a.slot <= 30));
    assert_eq!(recorded.key_slots()[..2], [0, 120]);
    assert_eq!(recorded.key_slots().len(), 3);
    let last = Parameters::parse(&recorded.frames.last().unwrap().packet).unwrap();
    assert_eq!(last.format.width, 16);

    let world = World { unplugged: 1.0..9.0, ..World::new([]) };
    assert_eq!(record(world, &options(1.1), Events::default()).slots().last(), Some(&65));
}

#[test]
fn a_budget_goes_on_refining_a_still_screen_and_is_never_exceeded() {
    let options = Options { rate: Rate::Budget(200), ..options(2.5) };
    let recorded = record(World::new([]), &options, Events::default());
    assert_eq!(recorded.slots()[..2], [0, 1]);
    assert!(recorded.frames.iter().all(|frame| frame.packet.len() <= 200));
    assert_eq!(recorded.key_slots(), [0]);
}
