//! Decoding to a video file, all of whose pictures have one format.
//!
//! That format must hold the chroma and the depth of every frame. Finding it takes a pass over the
//! input, yet it is nearly always the first frame's. So the job starts with the first frame's
//! format, and only if it meets a wider one does it make that pass and start again.

use std::num::NonZeroUsize;

use ondine_codec::{Format, PictureRef, Sampling};

use super::frames::{Frames, Request};
use super::options::DecodeOptions;
use crate::ffmpeg::{CopiedPacket, Metadata};
use crate::fixed_format::{FixedFormat, widened};
use crate::read_options::OtherTracks;
use crate::transcode::report::Report;
use crate::transcode::selection::{Selection, Tail};
use crate::{CodedPacket, CodedReader, Error, OutputFile, Result, VideoInfo};

/// The writer of one kind of video file.
pub trait VideoSink: Send {
    /// Whether the file takes a copy of the input's audio and subtitles.
    const OTHER_TRACKS: OtherTracks;

    /// The format in which this kind of file stores pictures of `format`.
    fn stored_format(format: &Format, options: &DecodeOptions) -> Format;

    /// Warns of whatever this kind of file cannot keep of the video.
    fn warn_of_losses(info: &VideoInfo, options: &DecodeOptions);

    /// Writes nothing yet, because the first picture gives the file its format.
    fn new(options: SinkOptions) -> Self;

    /// Writes the `copied` packets and then `picture`, at the time of `packet`. The picture is
    /// planar, and is to be converted to the file's `format`, which never changes.
    fn write(
        &mut self,
        picture: &PictureRef,
        format: Format,
        packet: &CodedPacket,
        copied: Vec<CopiedPacket>,
    ) -> Result<()>;

    /// Writes the `tail` and ends the file, which may have had no picture.
    fn finish(&mut self, tail: Tail) -> Result<()>;

    /// How many frames are in the file, if a failure can lose some that `write` has taken.
    fn frames_written(&self) -> Option<u64> {
        None
    }
}

/// What a [`VideoSink`] is made from.
pub struct SinkOptions {
    pub file: OutputFile,
    /// What the input says about its video. The pictures may have a wider format than this.
    pub info: VideoInfo,
    pub metadata: Metadata,
    /// What to add to the input's times to get the output's.
    pub shift_ms: i64,
    /// One for each core unless given.
    pub threads: Option<NonZeroUsize>,
    pub decode: DecodeOptions,
}

pub fn decode<S: VideoSink>(request: Request) -> Result<Report> {
    match attempt::<S>(request, None) {
        Err(Error::FormatWidens) => attempt::<S>(request, widest_format::<S>(request)?),
        result => result,
    }
}

/// Decodes to `format`. The first attempt has none, and takes that of the first frame.
fn attempt<S: VideoSink>(request: Request, mut format: Option<Format>) -> Result<Report> {
    let (Request { input, job, options, .. }, is_first_attempt) = (request, format.is_none());
    let CodedReader { info, cursor } =
        CodedReader::open_with(input, &job.read_options(), S::OTHER_TRACKS)?;
    let mut outputs = job.outputs(&[input]);
    let file = outputs.create_binary(job.output)?;
    let can_read_again = input != "-" && input.is_file();
    let can_restart = is_first_attempt && can_read_again && file.is_seekable();
    // What has gone into a pipe cannot be taken back. Video that starts grey would lose all of its
    // later colour, which is bad enough to justify the extra pass beforehand.
    if can_read_again && !file.is_seekable() && info.format.sampling == Sampling::Grey {
        format = widest_format::<S>(request)?;
    }
    let mut frames = Frames::new(request, &info, cursor)?;
    if is_first_attempt {
        S::warn_of_losses(&info, &options);
    }

    let (metadata, shift_ms) = (frames.selection.metadata(), frames.selection.shift_ms);
    let mut sink = S::new(SinkOptions {
        file,
        info,
        metadata,
        shift_ms,
        threads: job.threads,
        decode: options,
    });
    let mut fixed = FixedFormat::new(format, "a name such as frame%05d.png keeps each as it is");
    let written = frames.write_pictures(|picture, packet, copied| {
        let stored = S::stored_format(picture.format(), &options);
        if can_restart && fixed.is_too_narrow(&stored) {
            return Err(Error::FormatWidens);
        }
        sink.write(picture, fixed.format_for(stored, packet.number), packet, copied)
    });
    frames.finish(outputs, written, |tail, _, count| {
        let finished = sink.finish(tail);
        *count = sink.frames_written().unwrap_or(*count);
        finished
    })
}

/// The size of the span's first frame, with the most chroma and depth that any of its frames has.
fn widest_format<S: VideoSink>(
    Request { input, options, job, .. }: Request,
) -> Result<Option<Format>> {
    let cursor = CodedReader::open_with(input, &job.read_options(), OtherTracks::Discard)?.cursor;
    let mut selection =
        Selection::passing(cursor, options.span, options.start_in_pause(), &job.stop, |_| Ok(()))?;
    let formats =
        std::iter::from_fn(|| Some(S::stored_format(&selection.read()?.frame.format(), &options)));
    Ok(formats.reduce(|widest, format| widened(widest, &format)))
}
