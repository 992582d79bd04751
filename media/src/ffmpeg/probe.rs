//! Reading ahead to learn what a container's header leaves out.

use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Dictionary, ffi};

use super::input::MAX_PIXELS;
use super::{FOURCC, check};

/// Fills in the parameters of every stream, with the trial decoders bounded in memory.
pub fn find_streams(input: &mut Input) -> Result<(), ffmpeg_next::Error> {
    let bounded = |_| [("max_pixels", MAX_PIXELS.to_string().as_str())].into_iter().collect();
    let settings = (0..input.nb_streams()).map(bounded);
    // SAFETY: there is one dictionary for each stream, and each is freed once, afterwards.
    unsafe {
        let mut settings: Vec<_> = settings.map(|owned: Dictionary| owned.disown()).collect();
        let result = ffi::avformat_find_stream_info(input.as_mut_ptr(), settings.as_mut_ptr());
        settings.into_iter().for_each(|unused| drop(Dictionary::own(unused)));
        check(result)
    }
}

/// The same for a pipe, whose first frame must not wait for later ones that tell nothing new about the
/// `video`.
pub fn find_streams_of_pipe(input: &mut Input, video: usize) -> Result<(), ffmpeg_next::Error> {
    use ffi::AVCodecID::{AV_CODEC_ID_DAALA, AV_CODEC_ID_NONE};
    let mut stream = input.stream_mut(video).expect("the video stream was just found");
    let states_rate = stream.rate().numerator() > 0;
    // SAFETY: a stream keeps its parameters in one place for as long as its file is open, and the
    // caller may set these fields before probing.
    unsafe {
        let parameters = (*stream.as_mut_ptr()).codecpar;
        // FFmpeg would otherwise measure the rate over 20 frames or more.
        if states_rate {
            (*input.as_mut_ptr()).fps_probe_size = 0;
        }
        if ((*parameters).codec_tag, (*parameters).codec_id) != (FOURCC, AV_CODEC_ID_NONE) {
            return find_streams(input);
        }
        // FFmpeg reads five seconds of a codec that it does not know, but asks nothing of one that it
        // knows and has no decoder for. So Ondine passes for one of those meanwhile.
        (*parameters).codec_id = AV_CODEC_ID_DAALA;
        let found = find_streams(input);
        (*parameters).codec_id = AV_CODEC_ID_NONE;
        found
    }
}
