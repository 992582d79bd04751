//! Opening a file with FFmpeg. A name is always a local file, and never a URL or a pattern.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::ptr;

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::media::Type;
use ffmpeg_next::{Dictionary, Stream, ffi};
use ondine_codec::Format;

use super::{check, lacks_memory, log, probe};
use crate::container::Validator;
use crate::container::mp4::{Correction, Mp4};
use crate::error::{FfmpegError, NotVideo, Unsupported};
use crate::{Error, Ratio, ReadOptions, Result, playlist};

/// Demuxers that draw a text file as if it were video.
const TEXT_ART: [&str; 5] = ["tty", "bin", "xbin", "adf", "idf"];
/// The limit that FFmpeg's decoders are given. They include their padding in the count, so it is
/// looser than the codec's own limit, which is checked later.
pub const MAX_PIXELS: u64 = 2 * Format::MAX_AREA;

/// An open file whose streams are known.
pub struct Opened {
    pub input: Input,
    /// The index of the video stream.
    pub video: usize,
    /// The check of the container, which has got as far as the demuxer has.
    pub validator: Validator,
    /// The files that a playlist names.
    pub listed: Vec<PathBuf>,
    /// What the demuxer found wrong while reading ahead.
    pub logged_error: Option<FfmpegError>,
}

pub fn open(path: &Path, options: &ReadOptions) -> Result<Opened> {
    // This says what is wrong with a missing, forbidden or empty file better than FFmpeg does.
    let file = crate::input::Input::open(path, options.stop.clone())?;
    open_from(path, Vec::new(), file, options)
}

/// Goes on with a `file` that is open. If it is a pipe, its `start` may have been read already.
pub fn open_from(
    path: &Path,
    start: Vec<u8>,
    file: crate::input::Input,
    options: &ReadOptions,
) -> Result<Opened> {
    if let Some(raw) = &options.raw {
        check_size(path, raw.width, raw.height)?;
        if raw.pixel_format.parse::<ffmpeg_next::format::Pixel>().is_err() {
            return Err(Error::unsupported(
                path,
                Unsupported::PixelFormat(raw.pixel_format.clone()),
            ));
        }
    }
    let listed = if options.raw.is_some() { Vec::new() } else { playlist::files(path) };
    if let Some(path) = listed.iter().find(|path| !corrections(path).is_empty()) {
        return Err(Error::unsupported(path, Unsupported::PcmInPlaylist));
    }
    let (reader, pipe_validator) = reader(path, start, file, options);
    let failed = |error, logged: log::LoggedErrors| match check_readable(&listed) {
        _ if lacks_memory(error) => Error::OutOfMemory,
        Err(unreadable) => unreadable,
        Ok(()) => not_video(path, logged.explain(error).into()),
    };
    let (input, logged) = log::capture(|| open_header(path, reader.transpose()?, options));
    let mut input = input.map_err(|error| failed(error, logged))?;
    if TEXT_ART.contains(&input.format().name()) {
        return Err(not_video(path, NotVideo::Text));
    }
    check_claimed_size(path, &input)?;
    let (found, logged) = log::capture(|| match (&pipe_validator, main_video(&input)) {
        (Some(_), Some(video)) => probe::find_streams_of_pipe(&mut input, video),
        _ => probe::find_streams(&mut input),
    });
    let logged_error = logged.container.clone();
    found.map_err(|error| failed(error, logged))?;
    check_claimed_size(path, &input)?;

    let Some(video) = main_video(&input) else {
        let has_audio = input.streams().any(|stream| stream.parameters().medium() == Type::Audio);

        return Err(
            unreadable_still(path).unwrap_or(Error::NoVideo { path: path.into(), has_audio })
        );
    };
    let mut validator = match (pipe_validator, input.format().name()) {
        (Some(validator), "matroska,webm") => validator,
        (None, "mpegts") => Validator::of_transport_stream(path).map_err(Error::reading(path))?,
        (None, "matroska,webm" | "mov,mp4,m4a,3gp,3g2,mj2" | "avi" | "flv" | "ogg") => {
            Validator::of_file(path).map_err(Error::reading(path))?
        }
        _ => Validator::default(),
    };
    if validator.is_matroska() {
        validator.read_to(position(&input)).map_err(Error::reading(path))?;
    }
    Ok(Opened { input, video, validator, listed, logged_error })
}

/// The error for a file in which FFmpeg finds no picture.
pub fn not_video(path: &Path, cause: NotVideo) -> Error {
    unreadable_still(path).unwrap_or(Error::NotVideo { path: path.into(), cause })
}

/// FFmpeg 5.1 reads only the simplest AVIF and no HEIF, and refuses the rest as invalid data.
fn unreadable_still(path: &Path) -> Option<Error> {
    mp4(path).filter(|mp4| mp4.is_still_picture() && !mp4.is_cut())?;
    Some(Error::unsupported(path, Unsupported::AvifOrHeif))
}

/// Fails for the first of a playlist's files that cannot be opened.
pub fn check_readable(listed: &[PathBuf]) -> Result<()> {
    let mut files = listed.iter().filter(|path| path.is_file() || !path.exists());
    files.try_for_each(|path| crate::input::Input::open(path, None).map(drop))
}

/// The offset of the next byte that the demuxer will read.
pub fn position(input: &Input) -> u64 {
    // SAFETY: the context is open. Asking for the position changes nothing, and accepts no reader.
    let position = unsafe { ffi::avio_seek((*input.as_ptr()).pb, 0, ffi::SEEK_CUR) };
    position.try_into().unwrap_or(0)
}

fn mp4(path: &Path) -> Option<Mp4> {
    Mp4::open((path != "-" && path.is_file()).then(|| File::open(path))?.ok()?)
}

fn corrections(path: &Path) -> Vec<Correction> {
    mp4(path).map_or(Vec::new(), |mp4| mp4.corrections())
}

/// Returns the custom I/O that FFmpeg must read through, or `None` if it can open `path` itself.
/// For a pipe, it also returns the validator that sees the pipe's bytes.
fn reader(
    path: &Path,
    start: Vec<u8>,
    file: crate::input::Input,
    options: &ReadOptions,
) -> (Option<Result<StreamIo, ffmpeg_next::Error>>, Option<Validator>) {
    if path == "-" || file.length.is_none() {
        // FFmpeg's own reader would wait for a stalled pipe for ever.
        let (validator, tee) = Validator::of_pipe(io::Cursor::new(start).chain(file));
        let validator = if options.raw.is_some() { Validator::default() } else { validator };
        return (Some(StreamIo::from_read(tee)), Some(validator));
    }
    let corrections = if options.raw.is_some() { Vec::new() } else { corrections(path) };
    let is_needed = !corrections.is_empty();
    (is_needed.then(|| StreamIo::from_read_seek(Corrected { file, corrections })), None)
}

/// A file that reads as if its corrections had been made.
struct Corrected {
    file: crate::input::Input,
    corrections: Vec<Correction>,
}

impl Read for Corrected {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.file.stream_position()?;
        let count = self.file.read(buffer)?;
        for Correction { offset, bytes } in &self.corrections {
            for (at, &byte) in (*offset..).zip(bytes) {
                if (start..start + count as u64).contains(&at) {
                    buffer[(at - start) as usize] = byte;
                }
            }
        }
        Ok(count)
    }
}

impl Seek for Corrected {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

fn open_header(
    path: &Path,
    mut reader: Option<StreamIo>,
    options: &ReadOptions,
) -> Result<Input, ffmpeg_next::Error> {
    // The `file:` prefix keeps a name with a colon from being taken as a URL. Below, the protocol
    // whitelist keeps a playlist off the network, and the pattern type keeps a percent sign from
    // standing for a number.
    let url = [b"file:", path.as_os_str().as_encoded_bytes()].concat();
    let url = CString::new(url).map_err(|_| ffmpeg_next::Error::InvalidData)?;
    let mut settings = Dictionary::new();
    // A playlist that comes through a pipe may open no files at all. We could not list them
    // beforehand, and so could not check that none of them is also an output.
    settings.set("protocol_whitelist", if reader.is_some() { "none" } else { "file" });
    settings.set("pattern_type", "none");
    // With this, each packet of an ffconcat list says when its file starts to play.
    settings.set("segment_time_metadata", "1");
    if let Some(raw) = &options.raw {
        settings.set("video_size", &format!("{}x{}", raw.width, raw.height));
        settings.set("pixel_format", &raw.pixel_format);
    }
    if options.raw.is_some() || options.rate.is_some() || crate::image_files::is_image(path) {
        settings.set("framerate", &options.rate.unwrap_or(Ratio::DEFAULT_RATE).to_string());
    }
    // SAFETY: every pointer is valid for the call. FFmpeg frees the context when it fails, and
    // leaves the unused settings and a reader of ours for us to free. The input keeps that reader.
    unsafe {
        let format = match options.raw {
            Some(_) => ffi::av_find_input_format(c"rawvideo".as_ptr()),
            None => ptr::null(),
        };
        let mut context = ffi::avformat_alloc_context();
        let no_memory = ffmpeg_next::Error::Other { errno: ffmpeg_next::error::ENOMEM };
        context.as_mut().ok_or(no_memory)?.pb =
            reader.as_mut().map_or(ptr::null_mut(), StreamIo::as_mut_ptr);
        let mut settings = settings.disown();
        let result = ffi::avformat_open_input(&mut context, url.as_ptr(), format, &mut settings);
        let unused = Dictionary::own(settings);
        check(result)?;
        if options.rate.is_some() && unused.get("framerate").is_some() {
            tracing::warn!(
                "the frame rate that was given has no effect on a file that has timestamps"
            );
        }
        Ok(match reader {
            Some(reader) => Input::wrap_with_custom_io(context, reader),
            None => Input::wrap(context),
        })
    }
}

/// The first video stream that is not cover art.
fn main_video(input: &Input) -> Option<usize> {
    let moving = |stream: &Stream| {
        stream.parameters().medium() == Type::Video
            && !stream.disposition().contains(Disposition::ATTACHED_PIC)
    };
    input.streams().find(moving).map(|stream| stream.index())
}

fn check_claimed_size(path: &Path, input: &Input) -> Result<()> {
    let Some(stream) = main_video(input).and_then(|index| input.stream(index)) else {
        return Ok(());
    };
    // Zero means that the size is not known yet.
    let parameters = codec_parameters(&stream);
    check_size(path, parameters.width.max(1) as u32, parameters.height.max(1) as u32)
}

fn check_size(path: &Path, width: u32, height: u32) -> Result<()> {
    let (sampling, colour) = (ondine_codec::Sampling::Grey, ondine_codec::Colour::BT709);
    Format { width, height, depth: 8, sampling, colour }.check().map_err(Error::picture_in(path))
}

/// The fields that ffmpeg-next has no methods for.
pub fn codec_parameters<'a>(stream: &'a Stream) -> &'a ffi::AVCodecParameters {
    // SAFETY: a stream always has parameters, which change only through `&mut` of its file.
    unsafe { &*(*stream.as_ptr()).codecpar }
}

/// Replaces the codec-specific header of `parameters`.
pub fn set_extradata(parameters: &mut ffmpeg_next::codec::Parameters, bytes: &[u8]) {
    // SAFETY: the buffer is FFmpeg's own, padded as it requires, and the struct takes it over.
    unsafe {
        let buffer =
            ffi::av_mallocz(bytes.len() + ffi::AV_INPUT_BUFFER_PADDING_SIZE as usize).cast::<u8>();
        assert!(!buffer.is_null(), "out of memory");
        buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        let fields = &mut *parameters.as_mut_ptr();
        ffi::av_free(fields.extradata.cast());
        (fields.extradata, fields.extradata_size) = (buffer, bytes.len() as i32);
    }
}

/// The stream's codec-specific header.
pub fn extradata(parameters: &ffi::AVCodecParameters) -> &[u8] {
    if parameters.extradata.is_null() {
        return &[];
    }
    // SAFETY: FFmpeg keeps the size true, and the bytes live as long as the parameters.
    unsafe { std::slice::from_raw_parts(parameters.extradata, parameters.extradata_size as usize) }
}
