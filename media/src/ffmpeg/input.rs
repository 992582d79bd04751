//! Opening a file with FFmpeg, as a file and nothing else.

use std::ffi::CString;
use std::path::Path;
use std::ptr;

use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::media::Type;
use ffmpeg_next::{Dictionary, Stream, ffi};
use ondine_codec::Format;

use super::{check, log};
use crate::{Error, Ratio, ReadOptions, Result};

/// Demuxers that draw a text file as if it were video.
const TEXT_ART: [&str; 5] = ["tty", "bin", "xbin", "adf", "idf"];
/// Decoders count their padding, so this is looser than the codec's limit, which is checked later.
pub const MOST_PIXELS: u64 = 2 * Format::MAX_AREA;

/// An open file whose streams are known.
pub struct Opened {
    pub input: Input,
    /// The index of the video stream.
    pub video: usize,
    /// What the demuxer found wrong while reading ahead.
    pub complaint: Option<String>,
}

pub fn open(path: &Path, options: &ReadOptions) -> Result<Opened> {
    if path.is_file() || !path.exists() && path != "-" {
        // Says what is wrong with a missing, forbidden or empty file better than FFmpeg does.
        crate::input::Input::open(path, None)?;
    }
    let not_video = |detail| Error::NotVideo { path: path.into(), detail };
    if let Some(raw) = &options.raw {
        check_size(path, raw.width, raw.height)?;
        if raw.pixel_format.parse::<ffmpeg_next::format::Pixel>().is_err() {
            let name = &raw.pixel_format;
            let detail = format!("{name} is not a pixel format; `ffmpeg -pix_fmts` lists them");
            return Err(Error::Unsupported { path: path.into(), detail });
        }
    }
    let (input, complaints) = log::capture(|| open_header(path, options));
    let mut input =
        input.map_err(|error| not_video(complaints.first.unwrap_or(error.to_string())))?;
    if TEXT_ART.contains(&input.format().name()) {
        return Err(not_video("it seems to be text".into()));
    }
    check_claimed_size(path, &input)?;
    let (found, complaints) = log::capture(|| find_streams(&mut input));
    found.map_err(|error| not_video(complaints.first.unwrap_or(error.to_string())))?;
    check_claimed_size(path, &input)?;

    let Some(video) = main_video(&input) else {
        let has_audio = input.streams().any(|stream| stream.parameters().medium() == Type::Audio);
        let holds = if has_audio { "audio" } else { "text or data" };
        return Err(Error::NoVideo { path: path.into(), holds });
    };
    Ok(Opened { input, video, complaint: complaints.container })
}

fn open_header(path: &Path, options: &ReadOptions) -> Result<Input, ffmpeg_next::Error> {
    // The prefix keeps a name with a colon from being a URL, the list keeps a playlist off the
    // network, and the pattern type keeps a percent sign from being a number.
    let (url, protocol) = match path == "-" {
        true => (b"pipe:0".into(), "pipe"),
        false => ([b"file:", path.as_os_str().as_encoded_bytes()].concat(), "file"),
    };
    let url = CString::new(url).map_err(|_| ffmpeg_next::Error::InvalidData)?;
    let mut settings = Dictionary::new();
    settings.set("protocol_whitelist", protocol);
    settings.set("pattern_type", "none");
    if let Some(raw) = &options.raw {
        settings.set("video_size", &format!("{}x{}", raw.width, raw.height));
        settings.set("pixel_format", &raw.pixel_format);
    }
    if options.raw.is_some() || options.rate.is_some() || crate::images::is_image(path) {
        settings.set("framerate", &options.rate.unwrap_or(Ratio::DEFAULT_RATE).to_string());
    }
    // SAFETY: every pointer is valid for the call. FFmpeg frees the context when it fails, and
    // leaves the unused settings for us to free.
    unsafe {
        let format = match options.raw {
            Some(_) => ffi::av_find_input_format(c"rawvideo".as_ptr()),
            None => ptr::null(),
        };
        let (mut context, mut settings) = (ptr::null_mut(), settings.disown());
        let result = ffi::avformat_open_input(&mut context, url.as_ptr(), format, &mut settings);
        let unused = Dictionary::own(settings);
        check(result)?;
        if options.rate.is_some() && unused.get("framerate").is_some() {
            tracing::warn!("--fps has no effect on a file that has timestamps");
        }
        Ok(Input::wrap(context))
    }
}

/// Reads ahead to learn what the header leaves out, with the trial decoders bounded in memory.
fn find_streams(input: &mut Input) -> Result<(), ffmpeg_next::Error> {
    let bounded = |_| [("max_pixels", MOST_PIXELS.to_string().as_str())].into_iter().collect();
    let settings = (0..input.nb_streams()).map(bounded);
    // SAFETY: there is one dictionary for each stream, and each is freed once, afterwards.
    unsafe {
        let mut settings: Vec<_> = settings.map(|owned: Dictionary| owned.disown()).collect();
        let result = ffi::avformat_find_stream_info(input.as_mut_ptr(), settings.as_mut_ptr());
        settings.into_iter().for_each(|unused| drop(Dictionary::own(unused)));
        check(result)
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

/// The stream's codec-specific header.
pub fn extradata(parameters: &ffi::AVCodecParameters) -> &[u8] {
    if parameters.extradata.is_null() {
        return &[];
    }
    // SAFETY: FFmpeg keeps the size true, and the bytes live as long as the parameters.
    unsafe { std::slice::from_raw_parts(parameters.extradata, parameters.extradata_size as usize) }
}
