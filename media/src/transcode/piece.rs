//! A piece is an encode or a cut of one span of a source. Its tag says where that span lies, so that `join`
//! can put the pieces back in order with their original times.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

/// The name of the file's tag.
pub const TAG: &str = "ONDINE_PIECE";
/// A tag with a later time is ignored, so that no sum of its times can overflow.
const MAX_TIME_MS: i64 = 1 << 48;

/// Where a piece lies in its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The source's [`fingerprint`].
    pub source: u64,
    /// The span that was asked for, from the source's first frame.
    pub from_ms: i64,
    pub to_ms: Option<i64>,
    /// What to add to the piece's times to get those of an encode of the whole source.
    pub shift_ms: i64,
    /// How long before its span a cut starts, at the key frame that it needs.
    pub lead_ms: i64,
}

impl Piece {
    pub fn parse(text: &str) -> Option<Self> {
        let field = |name: &str| text.split(' ').find_map(|word| word.strip_prefix(name));

        let time =
            |text: &str| text.parse().ok().filter(|time: &i64| (0..MAX_TIME_MS).contains(time));
        Some(Self {
            source: field("source=")?.parse().ok()?,
            from_ms: time(field("from=")?)?,
            to_ms: field("to=").and_then(time),
            shift_ms: time(field("shift=")?)?,
            lead_ms: field("lead=").and_then(time).unwrap_or(0),
        })
    }
}

/// A number that identifies a source on any machine and under any name. It comes from the size of
/// the files and a sample of their bytes. A pipe offers neither, so all pipes get the same number.
pub fn fingerprint(files: &[PathBuf]) -> io::Result<u64> {
    const PLACES: u64 = 4;
    const BYTES_PER_PLACE: u64 = 64 << 10;
    let (mut sampled, mut size) = (Vec::new(), files.len() as u64);
    let stride = files.len().div_ceil(PLACES as usize).max(1);
    for path in files.iter().step_by(stride).filter(|&path| path != "-" && path.is_file()) {
        let mut file = File::open(path)?;
        let length = file.metadata()?.len();
        size += length;
        for place in 0..PLACES {
            file.seek(SeekFrom::Start(length / PLACES * place))?;
            (&file).take(BYTES_PER_PLACE).read_to_end(&mut sampled)?;
        }
    }
    Ok(u64::from(crc32fast::hash(&sampled)) << 32 ^ size)
}

impl fmt::Display for Piece {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, from_ms, to_ms, shift_ms, lead_ms } = self;
        write!(formatter, "source={source} from={from_ms} shift={shift_ms}")?;
        if *lead_ms > 0 {
            write!(formatter, " lead={lead_ms}")?;
        }
        to_ms.map_or(Ok(()), |to_ms| write!(formatter, " to={to_ms}"))
    }
}
