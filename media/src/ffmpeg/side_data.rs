//! Facts that FFmpeg attaches to a whole stream: HDR levels, 3D layout and rotation.

use ffmpeg_next::codec::packet::side_data::Type;
use ffmpeg_next::frame::side_data::Type as FrameType;
use ffmpeg_next::{Frame, Stream, StreamMut, ffi};

use crate::Orientation;

/// What Matroska holds. A frame's and a stream's forms of each are the same plain struct.
const KEPT: [(Type, FrameType); 4] = [
    (Type::MasteringDisplayMetadata, FrameType::MasteringDisplayMetadata),
    (Type::ContentLightLevel, FrameType::ContentLightLevel),
    (Type::Stereo3d, FrameType::Stereo3D),
    (Type::DataSpherical, FrameType::Spherical),
];
/// 1 in the first two columns of a display matrix, which are 16.16 fixed point.
const ONE: i32 = 1 << 16;
/// 1 in its last column, which is 2.30 fixed point.
const LAST_COLUMN_ONE: i32 = 1 << 30;
/// An angle within this many quarter turns of a right angle counts as one.
const ANGLE_TOLERANCE: f64 = 0.01;

/// One of FFmpeg's side data structs, as bytes.
#[derive(Clone, PartialEq)]
pub struct SideData {
    pub kind: Type,
    pub bytes: Vec<u8>,
}

/// What is worth keeping from the container or, as with HEVC's HDR levels, from the first frame.
pub fn kept(stream: &Stream, first_frame: Option<&Frame>) -> Vec<SideData> {
    let find = |(kind, frame_kind)| {
        let in_frame = || Some(first_frame?.side_data(frame_kind)?.data().into());
        Some(SideData { kind, bytes: of_stream(stream, kind).or_else(in_frame)? })
    };
    KEPT.into_iter().filter_map(find).collect()
}

pub fn of_stream(stream: &Stream, kind: Type) -> Option<Vec<u8>> {
    stream.side_data().find(|data| data.kind() == kind).map(|data| data.data().into())
}

pub fn add(stream: &mut StreamMut, SideData { kind, bytes }: &SideData) {
    // SAFETY: FFmpeg gives a buffer of the size asked for, owned by the stream, or null.
    unsafe {
        #[cfg(not(ffmpeg_6_1))]
        let buffer =
            ffi::av_stream_new_side_data(stream.as_mut_ptr(), (*kind).into(), bytes.len() as _);
        #[cfg(ffmpeg_6_1)]
        let buffer = {
            let parameters = &mut *(*stream.as_mut_ptr()).codecpar;
            let (list, count) =
                (&mut parameters.coded_side_data, &mut parameters.nb_coded_side_data);
            let entry = ffi::av_packet_side_data_new(list, count, (*kind).into(), bytes.len(), 0);
            entry.as_ref().map_or(std::ptr::null_mut(), |entry| entry.data)
        };
        assert!(!buffer.is_null(), "out of memory");
        buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
    }
}

/// The orientation that a display matrix describes, unless it turns by an odd angle.
pub fn orientation(matrix: &[u8]) -> Option<Orientation> {
    let entries = matrix.as_chunks().0;
    let entry = |index: usize| Some(f64::from(i32::from_ne_bytes(*entries.get(index)?)));
    // The picture's x axis goes to (a, b) and its y axis to (c, d).
    let (a, b, c, d) = (entry(0)?, entry(1)?, entry(3)?, entry(4)?);
    let turns = f64::atan2(-c, d).to_degrees() / 90.0;
    let quarter_turns = turns.round().rem_euclid(4.0) as u8;
    let square = (turns - turns.round()).abs() < ANGLE_TOLERANCE;
    square.then_some(Orientation { quarter_turns, mirrored: a * d < b * c })
}

pub fn display_matrix(orientation: Orientation) -> SideData {
    let (cosine, sine) = [(1, 0), (0, 1), (-1, 0), (0, -1)][usize::from(orientation.quarter_turns)];
    let across = if orientation.mirrored { -ONE } else { ONE };
    let matrix =
        [across * cosine, across * sine, 0, -ONE * sine, ONE * cosine, 0, 0, 0, LAST_COLUMN_ONE];
    SideData { kind: Type::DisplayMatrix, bytes: matrix.map(i32::to_ne_bytes).concat() }
}

#[test]
fn orientations_agree_with_ffmpeg() {
    for (quarter_turns, mirrored) in (0..4).flat_map(|turns| [(turns, false), (turns, true)]) {
        let expected = Orientation { quarter_turns, mirrored };
        assert_eq!(orientation(&display_matrix(expected).bytes), Some(expected));
    }
    let mut matrix = [0; 9];
    // SAFETY: the matrix has nine entries.
    unsafe { ffi::av_display_rotation_set(matrix.as_mut_ptr(), 90.0) };
    let clockwise = Orientation { quarter_turns: 1, mirrored: false };
    assert_eq!(orientation(&matrix.map(i32::to_ne_bytes).concat()), Some(clockwise));
}
