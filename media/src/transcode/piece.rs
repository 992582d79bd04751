//! The tag by which a piece says where it was cut from.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

/// The name of the file's tag.
pub const TAG: &str = "ONDINE_PIECE";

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
}

impl Piece {
    pub fn parse(text: &str) -> Option<Self> {
        let field = |name: &str| text.split(' ').find_map(|word| word.strip_prefix(name));
        // Bounded, so that no sum of these overflows.
        let time = |text: &str| text.parse().ok().filter(|time: &i64| (0..1 << 48).contains(time));
        Some(Self {
            source: field("source=")?.parse().ok()?,
            from_ms: time(field("from=")?)?,
            to_ms: field("to=").and_then(time),
            shift_ms: time(field("shift=")?)?,
        })
    }
}

/// Tells sources apart on any machine and under any name, from their size and a few of their bytes.
/// A pipe has neither.
pub fn fingerprint(files: &[PathBuf]) -> io::Result<u64> {
    const PLACES: u64 = 4;
    const BYTES_A_PLACE: u64 = 64 << 10;
    let (mut sampled, mut size) = (Vec::new(), files.len() as u64);
    let stride = files.len().div_ceil(PLACES as usize).max(1);
    for path in files.iter().step_by(stride).filter(|&path| path != "-" && path.is_file()) {
        let mut file = File::open(path)?;
        let length = file.metadata()?.len();
        size += length;
        for place in 0..PLACES {
            file.seek(SeekFrom::Start(length / PLACES * place))?;
            (&file).take(BYTES_A_PLACE).read_to_end(&mut sampled)?;
        }
    }
    Ok(u64::from(crc32fast::hash(&sampled)) << 32 ^ size)
}

impl fmt::Display for Piece {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, from_ms, to_ms, shift_ms } = self;
        write!(formatter, "source={source} from={from_ms} shift={shift_ms}")?;
        to_ms.map_or(Ok(()), |to_ms| write!(formatter, " to={to_ms}"))
    }
}
