//! FFmpeg's log, whose lines give the detail that its error codes lack. They are quoted in
//! messages, but no decision depends on their wording.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use ffmpeg_next::ffi;

use crate::error::FfmpegError;

#[cfg(all(target_arch = "x86_64", not(windows)))]
type Arguments = *mut ffi::__va_list_tag;
#[cfg(not(all(target_arch = "x86_64", not(windows))))]
type Arguments = ffi::va_list;

/// A damaged file can make a decoder complain about every block.
const MAX_WARNINGS: u32 = 10;
/// Longer lines are truncated.
const MAX_LINE_BYTES: usize = 512;
/// The higher bits of a line's level hold the colour to print it in.
const LEVEL_MASK: c_int = 0xff;

/// The first errors that FFmpeg logged.
#[derive(Default)]
pub struct LoggedErrors {
    /// From anything.
    pub first: Option<FfmpegError>,
    /// From a demuxer or a muxer, as opposed to a codec.
    pub container: Option<FfmpegError>,
}

impl LoggedErrors {
    /// `error`, described by the first logged line if there is one, since that says more.
    pub fn explain(self, error: ffmpeg_next::Error) -> FfmpegError {
        match self.first {
            Some(logged) => FfmpegError { code: Some(error.into()), ..logged },
            None => error.into(),
        }
    }
}

static CODEC_LINES: AtomicU64 = AtomicU64::new(0);

/// How many lines all codecs have logged, on any thread, above the verbose level.
pub fn codec_lines() -> u64 {
    CODEC_LINES.load(Ordering::Relaxed)
}

thread_local! {
    static CAPTURED: RefCell<Option<LoggedErrors>> = const { RefCell::new(None) };
}

/// Runs `call`, keeping the errors that it logs on this thread. All others become warnings.
pub fn capture<T>(call: impl FnOnce() -> T) -> (T, LoggedErrors) {
    start();
    let outer = CAPTURED.replace(Some(LoggedErrors::default()));
    let result = call();
    (result, CAPTURED.replace(outer).unwrap_or_default())
}

/// Takes over FFmpeg's log.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        ffmpeg_next::error::register_all();
        // SAFETY: `receive` may be called from any thread, for as long as the process lives.
        unsafe { ffi::av_log_set_callback(Some(receive)) };
    });
}

unsafe extern "C" fn receive(
    context: *mut c_void,
    level: c_int,
    format: *const c_char,
    arguments: Arguments,
) {
    let level = level & LEVEL_MASK;
    if level > ffi::AV_LOG_INFO {
        return;
    }
    let (mut line, mut with_prefix) = ([0; MAX_LINE_BYTES], 0);
    // SAFETY: the arguments are FFmpeg's own, and it ends the line with a zero inside the buffer.
    // A context is null or starts with a pointer to its class.
    let (text, from_container, from_codec) = unsafe {
        let (start, size) = (line.as_mut_ptr(), line.len() as c_int);
        ffi::av_log_format_line(context, level, format, arguments, start, size, &mut with_prefix);
        let class = context.cast::<*const ffi::AVClass>().as_ref();
        let is = |kind| class == Some(&kind);
        let text = CStr::from_ptr(start).to_string_lossy();
        (text, is(ffi::avformat_get_class()), is(ffi::avcodec_get_class()))
    };
    CODEC_LINES.fetch_add(from_codec.into(), Ordering::Relaxed);
    let text = text.trim().trim_end_matches(['.', '!']);
    if level > ffi::AV_LOG_ERROR || text.is_empty() {
        return tracing::debug!("FFmpeg: {text}");
    }
    let kept = CAPTURED.try_with(|captured| {
        let mut captured = captured.borrow_mut();
        let logged = captured.as_mut()?;
        let error = || FfmpegError { code: None, message: text.into() };
        logged.first.get_or_insert_with(error);
        if from_container {
            logged.container.get_or_insert_with(error);
        }
        Some(())
    });
    static WARNINGS: AtomicU32 = AtomicU32::new(0);
    if kept != Ok(Some(())) && WARNINGS.fetch_add(1, Ordering::Relaxed) < MAX_WARNINGS {
        tracing::warn!("FFmpeg: {text}");
    } else {
        tracing::debug!("FFmpeg: {text}");
    }
}
