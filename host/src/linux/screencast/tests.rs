//! The capture against a real PipeWire daemon.

use std::sync::mpsc::{Receiver, channel};

use ondine_codec::vulkan::Instance;
use ondine_codec::{Backend, Encoder, Format, Gpu, Layout, Picture, Rate, Sampling};
use ondine_media::Ratio;
use ondine_stream::{Pointer, Size};
use pipewire::spa::param::video::VideoFormat;

use super::compositor::{Compositor, Contents, Mode};
use super::*;
use crate::source::{Pixels, screen_format};

const MODE: Mode =
    Mode { format: VideoFormat::BGRx, size: (150, 90), least_limit: 0, has_dma_bufs: false };
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

struct Cast {
    capture: Capture,
    compositor: Compositor,
    pointers: Receiver<Pointer>,
    device: Option<Arc<Device>>,
}

impl Cast {
    fn new(mode: Mode, device: Option<Arc<Device>>) -> Self {
        let (compositor, (sender, pointers)) = (Compositor::new(mode), channel());
        let owner = std::thread::current().id();
        let sink = Arc::new(move |pointer| {
            assert_eq!(std::thread::current().id(), owner, "a callback races with the capture");
            sender.send(pointer).unwrap();
        });
        let capture = Capture::new(Some(compositor.remote()), compositor.node(), sink).unwrap();
        let mut cast = Self { capture, compositor, pointers, device };
        let mut linker = cast.compositor.start_linking();
        cast.until(|cast, state| {
            assert_eq!(state.unwrap(), SourceState::NoPicture);
            if linker.child.try_wait().unwrap().is_some_and(|status| !status.success()) {
                linker = cast.compositor.start_linking();
            }
            cast.compositor.agreed().is_some()
        });
        cast
    }

    /// Runs both ends until `is_done`, which is given what each wait found.
    #[track_caller]
    fn until(&mut self, mut is_done: impl FnMut(&mut Self, Result<SourceState, Error>) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            self.compositor.dispatch();
            // An emulated or busy processor is slow at everything, which must not change the offer.
            self.capture.copy.take_is_too_slow();
            let (device, rate) = (self.device.as_ref(), Ratio::DEFAULT_RATE);
            let wishes = Wishes { device, rate, sampling: None, local_pointer: true };
            let state = self.capture.wait(Instant::now() + Duration::from_millis(10), &wishes);
            if is_done(self, state) {
                return;
            }
        }
        panic!("waited in vain");
    }

    /// Sends `contents` until the capture has a new picture that `is_right`.
    #[track_caller]
    fn show(&mut self, contents: &Contents<'_>, mut is_right: impl FnMut(Pixels<'_>) -> bool) {
        self.until(|cast, state| {
            let is_shown = state.unwrap() == SourceState::NewPicture
                && is_right(cast.capture.frame().unwrap().pixels);
            if !is_shown {
                cast.compositor.send(contents);
            }
            is_shown
        });
    }
}

fn picture((width, height): (u32, u32), layout: Layout, seed: usize) -> Picture {
    let format = screen_format(Size { width, height }, layout);
    let sample = |component, x: usize, y: usize| (seed + 7 * x + y * y + 300 * component) as u16;
    Picture::from_fn(format, layout, |at, x, y| sample(at, x, y) & format.max_sample()).unwrap()
}

fn holds(pixels: Pixels<'_>, expected: &Picture) -> bool {
    matches!(pixels, Pixels::Memory(picture, _) if picture.to_picture() == *expected)
}

#[test]
fn a_cast_follows_its_monitor_through_formats_and_turns_until_it_goes() {
    let mut cast = Cast::new(MODE, None);
    for (format, layout, size, least_limit, transform, shown) in [
        (VideoFormat::BGRx, Layout::Bgra, MODE.size, 0, 0, (false, 0)),
        (VideoFormat::BGR, Layout::Bgr, (91, 120), 1, 1, (false, 1)),
        (VideoFormat::xRGB_210LE, Layout::Bgr10, (64, 48), 0, 5, (true, 3)),
        (VideoFormat::xBGR_210LE, Layout::Rgb10, (64, 48), 0, 6, (true, 2)),
    ] {
        if format != MODE.format {
            cast.compositor.set_mode(Mode { format, size, least_limit, ..MODE });
        }
        let picture = picture(size, layout, 0);
        let contents = Contents { picture: Some(&picture), transform, ..Contents::default() };
        cast.show(&contents, |pixels| holds(pixels, &picture));
        let DisplayTransform { mirrored, quarter_turns, .. } = cast.capture.transform();
        assert_eq!((mirrored, quarter_turns), shown);
        // There is no limit on the rate where that is allowed, and otherwise the monitor's own.
        assert_eq!(cast.compositor.agreed(), Some((60 * least_limit, false)));
    }
    assert!(cast.pointers.try_recv().is_err());

    cast.compositor.close();
    cast.until(|_, state| matches!(state, Err(Error::Screencast(_))));
    cast.capture = Capture::new(Some(cast.compositor.remote()), 9999, Arc::new(drop)).unwrap();
    cast.until(|_, state| state.is_err_and(|error| error.to_string().contains("no longer has it")));
}

#[test]
fn a_buffer_with_only_a_cursor_is_no_picture() {
    let mut cast = Cast::new(MODE, None);
    let picture = picture(MODE.size, Layout::Bgra, 0);
    cast.show(&Contents { picture: Some(&picture), ..Contents::default() }, |it| {
        holds(it, &picture)
    });
    let shape = [1, 0, 5, 5, 0, 0, 28, VideoFormat::RGBA.as_raw(), 1, 1, 4, 20, u32::MAX];
    for (index, cursor) in [&shape[..], &[0], &shape].into_iter().enumerate() {
        cast.until(|cast, state| {
            // Copies of the picture may have been on their way until the first shape came.
            assert!(index == 0 || state.unwrap() == SourceState::Unchanged);
            assert!(holds(cast.capture.frame().unwrap().pixels, &picture));
            cast.compositor.send(&Contents { cursor, ..Contents::default() });
            let Ok(pointer) = cast.pointers.try_recv() else { return false };
            assert_eq!(pointer == Pointer::Hidden, index == 1, "{pointer:?}");
            true
        });
    }
}

#[test]
fn a_picture_that_may_have_been_lost_is_asked_for_again() {
    let mut cast = Cast::new(MODE, None);
    cast.capture.allow_repaints();
    cast.until(|cast, _| cast.compositor.starts() >= 2);
    let picture = picture(MODE.size, Layout::Bgra, 0);
    cast.show(&Contents { picture: Some(&picture), ..Contents::default() }, |it| {
        holds(it, &picture)
    });
    let starts = cast.compositor.starts();
    cast.until(|cast, _| {
        cast.compositor.send(&Contents::default());
        cast.compositor.starts() > starts
    });
    assert!(holds(cast.capture.frame().unwrap().pixels, &picture));
}

#[test]
fn shared_memory_is_imported_on_the_device_that_is_wished_for() {
    let open = || Device::open(Instance::new().unwrap().choose(Some("llvmpipe")).unwrap()).unwrap();
    let mut cast = Cast::new(MODE, Some(open()));
    for seed in 0..2 {
        let (picture, device) =
            (picture(MODE.size, Layout::Bgra, seed), cast.device.clone().unwrap());
        cast.show(&Contents { picture: Some(&picture), ..Contents::default() }, |pixels| {
            let Pixels::Memory(shown, Some(memory)) = pixels else { panic!("it is not imported") };
            assert!(Arc::ptr_eq(memory.device(), &device));
            assert!(memory.address_of(shown.planes()[0].bytes).is_some());
            holds(pixels, &picture)
        });
        // As after a loss.
        cast.device = Some(open());
    }
}

#[test]
#[ignore = "needs udmabuf: run scripts/test-dma-buf"]
fn dma_bufs_are_mapped_if_no_gpu_encodes() {
    let mut cast = Cast::new(Mode { has_dma_bufs: true, ..MODE }, None);
    for seed in 0..6 {
        let picture = picture(MODE.size, Layout::Bgra, seed);
        cast.show(&Contents { picture: Some(&picture), ..Contents::default() }, |it| {
            holds(it, &picture)
        });
        assert_eq!(cast.compositor.agreed(), Some((0, true)));
    }
}

#[test]
#[ignore = "needs udmabuf, and a driver that imports dma-bufs: run scripts/test-dma-buf"]
fn dma_bufs_are_coded_where_they_lie_and_memory_takes_over_if_they_cannot_be() {
    let instance = Instance::with_validation().unwrap();
    let device = Device::open(instance.choose(None).unwrap()).unwrap();
    // This skips the check of decoding, whose shaders an emulated processor takes minutes to compile.
    let gpu = Backend::Gpu(Gpu::emulating(device.clone(), 8));
    let mut cast = Cast::new(Mode { has_dma_bufs: true, ..MODE }, Some(device));
    let source = *picture(MODE.size, Layout::Bgra, 0).format();
    let coded = Format { width: 100, height: 60, sampling: Sampling::Yuv420, ..source };
    let [mut encoder, mut twin] = [&gpu, &Backend::Reference].map(|backend| {
        let mut encoder = Encoder::new(backend, coded, Layout::Bgra, Rate::Lossless).unwrap();
        encoder.set_source_format(source).unwrap();
        encoder
    });
    // There are more pictures than buffers, so some imports are used again.
    for seed in 0..6 {
        let picture = picture(MODE.size, Layout::Bgra, seed);
        let expected = twin.encode(&picture.view()).unwrap().bytes();
        cast.show(&Contents { picture: Some(&picture), ..Contents::default() }, |pixels| {
            let Pixels::Image(image, ..) = pixels else { panic!("it is not an image") };
            encoder.encode_imported_image(image).unwrap().bytes() == expected
        });
    }
    assert_eq!(cast.compositor.agreed(), Some((0, true)));
    assert!(cast.capture.imports.len() <= 3);

    let picture = picture(MODE.size, Layout::Bgra, 9);
    cast.until(|cast, state| {
        state.unwrap();
        // Imports that are kept would hide the fault.
        cast.capture.imports.clear();
        let is_misdescribed = cast.compositor.agreed() == Some((0, true));
        cast.compositor.send(&Contents {
            picture: Some(&picture),
            is_misdescribed,
            ..Contents::default()
        });
        cast.compositor.agreed() == Some((0, false))
    });
    cast.show(&Contents { picture: Some(&picture), ..Contents::default() }, |it| {
        holds(it, &picture)
    });
    drop((cast, encoder, gpu));
    // Debian 12's layer takes an image that was drawn outside Vulkan to be undefined. Acquiring it from
    // that layout would silence the layer, but would let a driver discard the picture.
    const FOREIGN_LAYOUT: &str =
        "VK_IMAGE_LAYOUT_GENERAL--instead, current layout is VK_IMAGE_LAYOUT_UNDEFINED";
    let mut messages = instance.validation_messages();
    messages.retain(|message| !message.contains(FOREIGN_LAYOUT));
    assert_eq!(messages, [""; 0]);
}
