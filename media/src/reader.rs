//! The pictures of any file.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use ondine_codec::{Backend, Sampling};

use crate::cursor::Cursor;
use crate::frame::Pixels;
use crate::input::Input;
use crate::read_options::OtherTracks;
use crate::{
    CodedReader, Converter, Error, Frame, ReadOptions, Result, VideoInfo, demuxed, ffmpeg, png,
    pyrowave, y4m,
};
use crate::{image_files, images};

/// Reads the pictures of anything that FFmpeg decodes, an Ondine or PyroWave file, Y4M, an image, a
/// folder of images or a numbered pattern such as `frame%04d.png`. A pipe, or `-` for standard input,
/// may carry Y4M, Matroska or NUT.
pub struct VideoReader {
    pub(crate) info: VideoInfo,
    pub(crate) cursor: Cursor<Pixels>,
    chroma: Option<Sampling>,
    converter: Converter,
}

impl VideoReader {
    /// Opens `path`. The `backend` decodes it if it is an Ondine or PyroWave file.
    pub fn open(path: &Path, backend: &Backend) -> Result<Self> {
        Self::open_with(path, backend, &ReadOptions::default())
    }

    /// Opens `path` with `options`.
    pub fn open_with(path: &Path, backend: &Backend, options: &ReadOptions) -> Result<Self> {
        let (info, cursor) = open(path, backend, options, OtherTracks::Discard)?;
        Ok(Self { info, cursor, chroma: None, converter: Converter::default() })
    }

    /// What the file says about its video.
    pub fn info(&self) -> &VideoInfo {
        &self.info
    }

    /// Gives every later frame this sampling, but for grey ones. RGB frames keep their samples and
    /// an RGB layout, for the encoder to convert.
    pub fn set_chroma(&mut self, sampling: Sampling) {
        self.chroma = Some(sampling);
        if self.info.format.sampling != Sampling::Grey {
            self.info.format.sampling = sampling;
        }
    }

    /// The next frame. A file that is cut short gives its whole frames, then [`Error::Cut`], and
    /// damage that hides the rest gives [`Error::Broken`].
    pub fn read(&mut self) -> Result<Option<Frame>> {
        let mut frame = self.cursor.read()?;
        if let (Some(frame), Some(sampling)) = (&mut frame, self.chroma) {
            self.converter.set_chroma(frame, sampling)?;
        }
        Ok(frame)
    }

    /// Makes the frame that shows at `time` the next one read.
    pub fn seek(&mut self, time: Duration) -> Result<()> {
        self.cursor.seek(time)
    }

    /// Goes back to the first frame.
    pub fn rewind(&mut self) -> Result<()> {
        self.seek(Duration::ZERO)
    }
}

/// Picks the reader for `path`.
pub(crate) fn open(
    path: &Path,
    backend: &Backend,
    options: &ReadOptions,
    other_tracks: OtherTracks,
) -> Result<(VideoInfo, Cursor<Pixels>)> {
    if path != "-" && path.is_dir() {
        return images::open(path, image_files::in_folder(path)?, options.rate);
    }
    if let Some(pattern) = image_files::input_pattern(path) {
        return images::open(path, pattern.files()?, options.rate);
    }
    if options.raw.is_none() {
        if let Some((info, cursor)) = pyrowave::open(path, options.rate)? {
            return CodedReader { info, cursor }.into_pictures(backend);
        }
        let mut input = Input::open(path, options.stop.clone())?;
        if path == "-" || input.length.is_none() {
            return open_pipe(path, input, backend, options, other_tracks);
        }
        let signature = input.signature().map_err(Error::reading(path))?;
        if signature.starts_with(y4m::SIGNATURE) {
            if let Some(opened) = y4m::open(path, &[], input, options.rate)? {
                return Ok(opened);
            }
        } else if signature.starts_with(png::SIGNATURE) && !png::is_animated(input) {
            return images::open(path, vec![path.into()], options.rate);
        }
    }
    demuxed_pictures(ffmpeg::open(path, options, other_tracks)?, backend, options)
}

/// Picks the reader for a `pipe`, and hands it the bytes that were read to tell its kind.
fn open_pipe(
    path: &Path,
    mut pipe: Input,
    backend: &Backend,
    options: &ReadOptions,
    other_tracks: OtherTracks,
) -> Result<(VideoInfo, Cursor<Pixels>)> {
    let mut signature = Vec::new();
    let mut start = (&mut pipe).take(y4m::SIGNATURE.len() as u64);
    start.read_to_end(&mut signature).map_err(Error::reading(path))?;
    if signature.is_empty() {
        return Err(Error::Empty { path: path.into() });
    } else if signature == y4m::SIGNATURE {
        let opened = y4m::open(path, &signature, pipe, options.rate)?;
        return Ok(opened.expect("only a file is left to FFmpeg"));
    }
    let demuxer = ffmpeg::open_pipe(path, signature, pipe, options, other_tracks)?;
    demuxed_pictures(demuxer, backend, options)
}

fn demuxed_pictures(
    demuxer: ffmpeg::Demuxer,
    backend: &Backend,
    options: &ReadOptions,
) -> Result<(VideoInfo, Cursor<Pixels>)> {
    if demuxer.holds_ondine() {
        return CodedReader::from_matroska(demuxer)?.into_pictures(backend);
    }
    demuxed::pictures(demuxer, options)
}
