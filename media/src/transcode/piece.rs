//! The tag by which a piece says where it was cut from.

use std::fmt;

/// The name of the file's tag.
pub const TAG: &str = "ONDINE_PIECE";

/// Where a piece lies in its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The source's size in bytes, which tells sources apart on any machine and under any name.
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

impl fmt::Display for Piece {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, from_ms, to_ms, shift_ms } = self;
        write!(formatter, "source={source} from={from_ms} shift={shift_ms}")?;
        to_ms.map_or(Ok(()), |to_ms| write!(formatter, " to={to_ms}"))
    }
}
