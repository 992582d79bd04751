//! Bringing decoded sound to one rate and one set of channels, through swresample.

use std::ptr::{self, NonNull};

use ffmpeg_next::ffi::{self, AVSampleFormat};
use ffmpeg_next::frame::Audio;

use crate::ffmpeg::channels::Channels;
use crate::ffmpeg::check;

/// Gives interleaved floats. It follows a source whose format changes in mid-track.
pub struct Resampler {
    rate: u32,
    channels: Channels,
    prepared: Option<(Source, Context)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Source {
    sample: AVSampleFormat,
    rate: u32,
    channels: Channels,
}

impl Resampler {
    pub fn new(rate: u32, channels: Channels) -> Self {
        Self { rate, channels, prepared: None }
    }

    pub fn rate(&self) -> u32 {
        self.rate
    }

    pub fn channels(&self) -> Channels {
        self.channels
    }

    /// Converts a frame. With `None`, returns the few samples that the filter has held back.
    pub fn convert(&mut self, frame: Option<&Audio>) -> Result<Vec<f32>, ffmpeg_next::Error> {
        let (mut planes, mut count) = (ptr::null_mut(), 0);
        if let Some(frame) = frame {
            // SAFETY: an `Audio` always holds a valid frame.
            let fields = unsafe { &*frame.as_ptr() };
            let channels = Channels::of(&fields.ch_layout);
            let source = Source { sample: frame.format().into(), rate: frame.rate(), channels };
            if self.prepared.as_ref().is_none_or(|(prepared, _)| *prepared != source) {
                self.prepared = Some((source, Context::new(source, self.rate, self.channels)?));
            }
            (planes, count) = (fields.extended_data, fields.nb_samples);
        }
        let Some((_, Context(context))) = &self.prepared else { return Ok(Vec::new()) };
        // SAFETY: the context was made for the frame's format, and the buffer has `room` for that many
        // samples of each channel.
        unsafe {
            let room = ffi::swr_get_out_samples(context.as_ptr(), count);
            check(room)?;
            let mut samples = vec![0.0f32; room as usize * self.channels.count()];
            let mut output = samples.as_mut_ptr().cast::<u8>();
            let made =
                ffi::swr_convert(context.as_ptr(), &raw mut output, room, planes.cast(), count);
            check(made)?;
            samples.truncate(made as usize * self.channels.count());
            Ok(samples)
        }
    }
}

struct Context(NonNull<ffi::SwrContext>);

// SAFETY: a context has no tie to the thread that made it.
unsafe impl Send for Context {}

impl Context {
    fn new(from: Source, rate: u32, channels: Channels) -> Result<Self, ffmpeg_next::Error> {
        let (mut made, mut output, mut input) =
            (ptr::null_mut(), channels.layout(), from.channels.layout());
        // SAFETY: the layouts are valid and are only copied. A failure leaves no context.
        unsafe {
            check(ffi::swr_alloc_set_opts2(
                &mut made,
                &raw mut output,
                AVSampleFormat::AV_SAMPLE_FMT_FLT,
                rate as i32,
                &raw mut input,
                from.sample,
                from.rate as i32,
                0,
                ptr::null_mut(),
            ))?;
            let context = Self(NonNull::new(made).expect("it succeeded"));
            // Without this, channels that are mixed together could pass full scale.
            check(ffi::av_opt_set_double(made.cast(), c"rematrix_maxval".as_ptr(), 1.0, 0))?;
            check(ffi::swr_init(made))?;
            Ok(context)
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is ours and is not used again.
        unsafe { ffi::swr_free(&mut self.0.as_ptr()) };
    }
}
