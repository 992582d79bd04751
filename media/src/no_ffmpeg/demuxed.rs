//! Stands in for the `demuxed` module in a build without FFmpeg, where no demuxer can exist.

use crate::cursor::Cursor;
use crate::ffmpeg::Demuxer;
use crate::{Coded, Pixels, ReadOptions, Result, VideoInfo};

pub fn packets(demuxer: Demuxer) -> Result<(VideoInfo, Cursor<Coded>)> {
    match demuxer {}
}

pub fn pictures(demuxer: Demuxer, _: &ReadOptions) -> Result<(VideoInfo, Cursor<Pixels>)> {
    match demuxer {}
}
