//! The capture on a scripted Windows, whose clock moves only while the capture waits.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::Mutex;

use ondine_codec::{Layout, PictureRef, PlaneRef};
use ondine_media::Ratio;
use ondine_stream::{Pointer, Size};

use super::*;
use crate::source::{Source, SourceState, Wishes, screen_format};

const SECOND: Duration = Duration::from_secs(1);
/// Every byte of a duplicated picture. GDI's are [`Machine::gdi_shade`].
const DUPLICATED: u8 = 200;
const PRIMARY: Area = Area { left: 0, top: 0, width: 8, height: 6 };
const LEFT: Area = Area { left: -4, top: -2, width: 4, height: 8 };

struct Machine {
    now: Instant,
    is_secure: bool,
    monitors: Vec<Monitor>,
    pointer: PointerState,
    last_input: u32,
    gdi_shade: u8,
    /// What opening a duplication gives.
    duplicates: Result<(), DuplicationError>,
    /// Whether a new duplication starts with a picture.
    has_first_picture: bool,
    /// What the open duplication reports.
    progress: Result<Progress, DuplicationError>,
    draws: Result<(), DuplicationError>,
    // The rest is what the capture has done.
    copies: Vec<Area>,
    tries: Vec<String>,
    has_duplicated: bool,
    drawn: Vec<Option<(i32, i32)>>,
    warnings: Vec<String>,
}

#[derive(Clone)]
struct Fake {
    machine: Rc<RefCell<Machine>>,
    screen: Vec<u8>,
}

struct FakeDuplication {
    machine: Rc<RefCell<Machine>>,
    seen: Progress,
}

impl System for Fake {
    type Duplication = FakeDuplication;

    fn now(&self) -> Instant {
        self.machine.borrow().now
    }

    fn sleep(&self, time: Duration) {
        self.machine.borrow_mut().now += time;
    }

    fn attach_to_desktop(&self) -> Result<(), Error> {
        if self.machine.borrow().is_secure { Err(Error::SecureDesktop) } else { Ok(()) }
    }

    fn monitors(&self) -> Vec<Monitor> {
        self.machine.borrow().monitors.clone()
    }

    fn pointer(&mut self) -> PointerState {
        self.machine.borrow().pointer.clone()
    }

    fn last_input(&self) -> u32 {
        self.machine.borrow().last_input
    }

    fn copy_screen(&mut self, area: Area) -> Result<&[u8], Error> {
        let mut machine = self.machine.borrow_mut();
        if machine.is_secure {
            return Err(Error::WindowsScreen("the handle is invalid".into()));
        }
        machine.copies.push(area);
        self.screen = vec![machine.gdi_shade; (4 * area.width * area.height) as usize];
        Ok(&self.screen)
    }

    fn duplicate(&self, monitor: &Monitor) -> Result<FakeDuplication, DuplicationError> {
        let mut machine = self.machine.borrow_mut();
        machine.tries.push(monitor.name.clone());
        machine.duplicates?;
        machine.has_duplicated = true;
        let pictures = machine.has_first_picture.into();
        machine.progress = Ok(Progress { pictures, ..Progress::default() });
        Ok(FakeDuplication { machine: self.machine.clone(), seen: Progress::default() })
    }

    fn has_duplicated(&self) -> bool {
        self.machine.borrow().has_duplicated
    }

    fn warn(&self, warning: Warning) {
        let (warnings, text) = (&mut self.machine.borrow_mut().warnings, warning.to_string());
        if !warnings.contains(&text) {
            warnings.push(text);
        }
    }
}

impl Duplication for FakeDuplication {
    fn update(&mut self, timeout: Duration) -> Result<Progress, DuplicationError> {
        let mut machine = self.machine.borrow_mut();
        let progress = machine.progress.clone()?;
        if std::mem::replace(&mut self.seen, progress.clone()) == progress {
            machine.now += timeout;
        }
        Ok(progress)
    }

    fn draw(
        &mut self,
        pointer: Option<&PlacedPointer>,
        _: Option<&Arc<Device>>,
    ) -> Result<(), DuplicationError> {
        let mut machine = self.machine.borrow_mut();
        machine.drawn.push(pointer.map(|it| it.corner));
        machine.draws
    }

    fn pixels(&self) -> Result<Pixels<'_>, Error> {
        let format = screen_format(Size { width: 1, height: 1 }, Layout::Bgra);
        let plane = PlaneRef { bytes: &[DUPLICATED; 4], stride: 4 };
        Ok(Pixels::Memory(PictureRef::new(format, Layout::Bgra, &[plane])?, None))
    }
}

/// The blue of each pixel, in rows.
type Shades = Vec<Vec<u8>>;

/// A capture, driven as the video loop drives one.
struct Rig {
    machine: Rc<RefCell<Machine>>,
    capture: Capture<Fake>,
    shapes: Arc<Mutex<Vec<Pointer>>>,
    local_pointer: bool,
}

impl Rig {
    fn new(wanted: Option<&str>, duplicates: Result<(), DuplicationError>) -> Self {
        let machine = Rc::new(RefCell::new(Machine {
            now: Instant::now(),
            is_secure: false,
            monitors: vec![
                Monitor::new("DISPLAY2", LEFT, false),
                Monitor::new("DISPLAY1", PRIMARY, true),
            ],
            pointer: PointerState::Hidden,
            last_input: 0,
            gdi_shade: 1,
            duplicates,
            has_first_picture: true,
            progress: Ok(Progress::default()),
            draws: Ok(()),
            copies: Vec::new(),
            tries: Vec::new(),
            has_duplicated: false,
            drawn: Vec::new(),
            warnings: Vec::new(),
        }));
        let shapes = Arc::<Mutex<Vec<_>>>::default();
        let sink = shapes.clone();
        let on_pointer = Arc::new(move |shape| sink.lock().unwrap().push(shape));
        let system = Fake { machine: machine.clone(), screen: Vec::new() };
        let capture = Capture::new(system, wanted, on_pointer).unwrap();
        Self { machine, capture, shapes, local_pointer: false }
    }

    /// One that has been showing duplicated pictures for a while.
    fn duplicating() -> Self {
        let mut rig = Self::new(None, Ok(()));
        assert_eq!(rig.shades(2 * SECOND), [DUPLICATED]);
        rig
    }

    fn gdi(wanted: Option<&str>) -> Self {
        Self::new(wanted, Err(DuplicationError::NotImplemented))
    }

    fn machine(&self) -> RefMut<'_, Machine> {
        self.machine.borrow_mut()
    }

    fn report(&self, change: impl FnOnce(&mut Progress)) {
        change(self.machine().progress.as_mut().unwrap());
    }

    fn wait(&mut self, time: Duration) -> Result<SourceState, Error> {
        let (rate, local_pointer) = (Ratio::new(50, 1).unwrap(), self.local_pointer);
        let deadline = self.machine().now + time;
        self.capture.wait(deadline, &Wishes { device: None, rate, sampling: None, local_pointer })
    }

    fn frame(&mut self) -> Shades {
        let Pixels::Memory(picture, _) = self.capture.frame().unwrap().pixels else { panic!() };
        picture.rows(0).map(|row| row.iter().step_by(4).copied().collect()).collect()
    }

    /// The new pictures that come within `time`.
    fn run(&mut self, time: Duration) -> Result<Vec<Shades>, Error> {
        let (end, mut pictures) = (self.machine().now + time, Vec::new());
        while self.machine().now < end {
            if self.wait(crate::POLL_INTERVAL)? == SourceState::NewPicture {
                pictures.push(self.frame());
            }
        }
        Ok(pictures)
    }

    /// The first pixel of each.
    fn shades(&mut self, time: Duration) -> Vec<u8> {
        self.run(time).unwrap().iter().map(|picture| picture[0][0]).collect()
    }

    fn take_shapes(&self) -> Vec<Pointer> {
        std::mem::take(&mut self.shapes.lock().unwrap())
    }
}

/// A white square of two pixels, which points with its bottom right one.
fn square() -> Arc<Cursor> {
    Arc::new(Cursor { width: 2, hotspot: (1, 1), pixels: vec![[255; 4]; 4] })
}

fn square_at(corner: (i32, i32)) -> PointerState {
    PointerState::Shown(PlacedPointer { cursor: square(), corner })
}

fn white_pixels(picture: &Shades) -> Vec<(usize, usize)> {
    let places = (0..picture.len()).flat_map(|y| (0..picture[y].len()).map(move |x| (x, y)));
    places.filter(|&(x, y)| picture[y][x] == 255).collect()
}

#[test]
fn a_working_duplication_gives_each_picture_once_and_gdi_is_never_used() {
    let mut rig = Rig::duplicating();
    rig.report(|it| it.pictures += 3);
    assert_eq!(rig.shades(SECOND), [DUPLICATED]);
    // A refinement takes the picture that was drawn.
    rig.frame();
    let machine = rig.machine();
    assert_eq!((machine.drawn.len(), machine.tries.len(), machine.copies.len()), (2, 1, 0));
    assert_eq!(machine.warnings, [""; 0]);
}

#[test]
fn a_change_of_mode_passes_without_gdi_or_a_warning() {
    let mut rig = Rig::duplicating();
    for _ in 0..20 {
        rig.machine().progress = Err(DuplicationError::Lost);
        rig.machine().duplicates = Err(DuplicationError::Unsupported);
        assert_eq!(rig.wait(SECOND / 10).unwrap(), SourceState::NoPicture);
        rig.machine().duplicates = Ok(());
        assert_eq!(rig.shades(2 * SECOND), [DUPLICATED]);
    }
    assert_eq!(rig.machine().copies, []);
    assert_eq!(rig.machine().warnings, [""; 0]);
}

#[test]
fn a_capture_that_starts_during_a_change_of_mode_waits_for_its_end() {
    for error in [DuplicationError::Unsupported, DuplicationError::NoOutput] {
        let mut rig = Rig::new(None, Err(error));
        rig.machine().has_duplicated = true;
        assert_eq!(rig.wait(SECOND / 10).unwrap(), SourceState::NoPicture);
        rig.machine().duplicates = Ok(());
        assert_eq!(rig.shades(SECOND), [DUPLICATED]);
        assert_eq!(rig.machine().warnings, [""; 0]);
    }
}

#[test]
fn a_lasting_failure_falls_to_gdi_with_a_warning_until_duplication_returns() {
    use DuplicationError::*;
    for error in [Unsupported, NoOutput, Denied, Busy, Lost, DeviceRemoved, Other(0x8000_4005)] {
        let mut rig = Rig::duplicating();
        rig.machine().progress = Err(DeviceRemoved);
        rig.machine().duplicates = Err(error);
        assert_eq!(rig.shades(SECOND / 2), [1]);
        rig.machine().gdi_shade = 2;
        assert_eq!(rig.shades(120 * SECOND), [2]);
        assert_eq!(rig.machine().warnings, [Warning::NoDuplication(error).to_string()]);
        assert!(rig.machine().tries.len() < 25);

        rig.machine().duplicates = Ok(());
        assert_eq!(rig.shades(16 * SECOND), [DUPLICATED]);
        rig.machine().copies.clear();
        rig.run(SECOND).unwrap();
        assert_eq!(rig.machine().copies, []);
    }
}

#[test]
fn where_duplication_cannot_work_gdi_starts_at_once() {
    use DuplicationError::*;
    for (error, tries) in [(NotImplemented, 1), (Unsupported, 3), (NoOutput, 3)] {
        let mut rig = Rig::new(None, Err(error));
        assert_eq!(rig.wait(Duration::ZERO).unwrap(), SourceState::NewPicture);
        assert_eq!(rig.machine().warnings, [Warning::NoDuplication(error).to_string()]);
        rig.run(40 * SECOND).unwrap();
        assert_eq!(rig.machine().tries.len(), tries);
    }
}

#[test]
fn a_duplication_that_opens_but_cannot_draw_does_not_stop_the_pictures() {
    let mut rig = Rig::new(None, Ok(()));
    rig.machine().draws = Err(DuplicationError::Other(0x8007_000e));
    let shades = rig.shades(60 * SECOND);
    assert!((1..20).contains(&shades.len()) && shades.iter().all(|&it| it == 1), "{shades:?}");
    assert!(rig.machine().warnings[0].contains("0x8007000e"));
}

#[test]
fn gdi_gives_the_first_picture_of_a_still_screen_if_duplication_does_not() {
    let mut rig = Rig::new(None, Ok(()));
    rig.machine().has_first_picture = false;
    assert_eq!(rig.shades(SECOND / 2), [1]);
    rig.report(|it| it.pictures += 1);
    assert_eq!(rig.shades(SECOND), [DUPLICATED]);
    assert_eq!(rig.machine().warnings, [""; 0]);
}

#[test]
fn the_secure_desktop_is_named_whichever_way_it_is_met() {
    let rig = Rig::duplicating();
    rig.machine().progress = Err(DuplicationError::Lost);
    let mut gdi = Rig::gdi(None);
    gdi.run(SECOND / 10).unwrap();
    for mut rig in [rig, gdi] {
        rig.machine().is_secure = true;
        assert!(matches!(rig.run(SECOND / 10), Err(Error::SecureDesktop)));
        let system = Fake { machine: rig.machine.clone(), screen: Vec::new() };
        assert!(matches!(Capture::new(system, None, Arc::new(drop)), Err(Error::SecureDesktop)));
    }
}

#[test]
fn protected_video_is_mentioned_and_the_pictures_go_on() {
    let mut rig = Rig::duplicating();
    rig.report(|it| (it.pictures, it.has_masked_content) = (2, true));
    assert_eq!(rig.shades(SECOND), [DUPLICATED]);
    assert_eq!(rig.machine().warnings, [Warning::ProtectedContent.to_string()]);
}

#[test]
fn the_capture_follows_its_monitor() {
    let mut rig = Rig::gdi(Some("display2"));
    assert_eq!(rig.run(SECOND).unwrap(), [vec![vec![1; 4]; 8]]);
    assert_eq!(rig.machine().copies.last(), Some(&LEFT));
    rig.machine().monitors[0].area = Area { left: -8, top: 0, width: 8, height: 4 };
    assert_eq!(rig.run(SECOND).unwrap(), [vec![vec![1; 8]; 4]]);
    rig.machine().monitors.remove(0);
    assert!(matches!(rig.run(SECOND), Err(Error::NoMonitor { .. })));

    let mut rig = Rig::duplicating();
    rig.machine().monitors.iter_mut().for_each(|it| it.is_primary = !it.is_primary);
    assert_eq!(rig.shades(SECOND), [DUPLICATED]);
    assert_eq!(rig.machine().tries, ["DISPLAY1", "DISPLAY2"]);
}

#[test]
fn gdi_keeps_the_rate_and_slows_down_until_there_is_input() {
    let mut rig = Rig::gdi(None);
    let copies_in_a_second = |rig: &mut Rig| {
        rig.machine().copies.clear();
        rig.run(SECOND).unwrap();
        rig.machine().copies.len()
    };
    assert!((50..=53).contains(&copies_in_a_second(&mut rig)));
    assert!(rig.shades(2 * SECOND).is_empty());
    assert!((9..=11).contains(&copies_in_a_second(&mut rig)));
    rig.machine().last_input += 1;
    rig.machine().gdi_shade = 2;
    assert_eq!(rig.wait(SECOND / 50).unwrap(), SourceState::NewPicture);
    assert!((49..=53).contains(&copies_in_a_second(&mut rig)));
}

#[test]
fn gdi_draws_the_pointer_on_its_monitor_and_leaves_no_trail() {
    let mut rig = Rig::gdi(Some("DISPLAY2"));
    let mut show = |pointer| {
        rig.machine().pointer = pointer;
        let pictures = rig.run(SECOND / 5).unwrap();
        // A refinement gets the same picture, though the screen has been copied since.
        assert!(pictures.last().is_none_or(|last| *last == rig.frame()));
        pictures.iter().map(white_pixels).collect::<Vec<_>>()
    };
    assert_eq!(show(square_at((-3, 0))), [[(1, 2), (2, 2), (1, 3), (2, 3)]]);
    assert_eq!(show(square_at((-5, -3))), [[(0, 0)]]);
    assert_eq!(show(square_at((-1, 5))), [[(3, 7)]]);
    assert_eq!(show(square_at((0, 0))), [[]]);
    // Movement on another monitor sends nothing.
    assert!(show(square_at((5, 5))).is_empty());
}

#[test]
fn a_player_that_draws_the_pointer_gets_its_shape_and_no_picture_for_it() {
    let mut rig = Rig::gdi(None);
    rig.machine().pointer = square_at((2, 2));
    assert_eq!(white_pixels(&rig.run(SECOND).unwrap()[0]).len(), 4);
    rig.local_pointer = true;
    assert_eq!(white_pixels(&rig.run(SECOND).unwrap()[0]), []);
    for pointer in [square_at((3, 3)), PointerState::Hidden, PointerState::Unknown] {
        rig.machine().pointer = pointer;
        assert!(rig.shades(SECOND).is_empty());
    }
    // The player scales a shape by the screen's width.
    rig.machine().monitors[1].area.width = 16;
    rig.run(SECOND).unwrap();
    let (square, arrow) = (square().to_pointer(8), Cursor::arrow());
    let expected = [square, Pointer::Hidden, arrow.to_pointer(8), arrow.to_pointer(16)];
    assert_eq!(rig.take_shapes(), expected);
}

#[test]
fn a_duplicated_pointer_redraws_the_picture_only_while_it_is_drawn_in() {
    let mut rig = Rig::duplicating();
    // Until the duplication speaks of it, the window system is believed.
    rig.machine().pointer = square_at((1, 1));
    rig.run(SECOND).unwrap();
    let move_to = |rig: &mut Rig, corner, is_visible| {
        let position = Some(PointerPosition { corner, is_visible });
        rig.report(|it| (it.cursor, it.position) = (Some(square()), position));
        rig.run(SECOND).unwrap();
    };
    move_to(&mut rig, (4, 2), true);
    // Windows now draws it itself, and it must not be there twice.
    move_to(&mut rig, (0, 0), false);
    rig.local_pointer = true;
    move_to(&mut rig, (5, 2), true);
    move_to(&mut rig, (6, 2), true);
    assert_eq!(rig.machine().drawn, [None, Some((1, 1)), Some((4, 2)), None]);
    let shown = square().to_pointer(8);
    assert_eq!(rig.take_shapes(), [Pointer::Hidden, shown.clone(), Pointer::Hidden, shown]);
}
