//! What can go wrong in a stream.

/// A failure to send or to receive.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The encoder or the decoder failed.
    #[error("{0}")]
    Codec(#[from] ondine_codec::Error),
    /// The transport refused a stream or a frame, or the connection has closed.
    #[error("{0}")]
    Transport(#[from] ondine_transport::Error),
    /// The description of a stream breaks the protocol.
    #[error("the stream's description is not valid: {0}")]
    Description(#[from] Malformed),
}

impl Error {
    /// Whether the only trouble is that the other side has gone.
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Transport(ondine_transport::Error::Closed))
    }
}

/// Why some bytes are not a description or a message that this version can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    /// The bytes end before the last field.
    #[error("it is too short")]
    TooShort,
    /// The message's kind is not known. It may come from a later release.
    #[error("its kind, {0}, is not known")]
    UnknownKind(u8),
    /// A field holds a value that is not allowed, or not known.
    #[error("its {field} cannot be {value}")]
    OutOfRange {
        /// The field's name in `docs/protocol.md`.
        field: &'static str,
        /// What it holds.
        value: u32,
    },
    /// A field that should be text is not UTF-8, or is a name with a control character.
    #[error("its {field} is not plain text")]
    NotText {
        /// The field's name in `docs/protocol.md`.
        field: &'static str,
    },
}

impl Malformed {
    /// Refuses a count or a length that is not `allowed`.
    pub(crate) fn check_range(
        field: &'static str,
        value: usize,
        allowed: std::ops::RangeInclusive<usize>,
    ) -> Result<(), Self> {
        let refusal = Self::OutOfRange { field, value: value.try_into().unwrap_or(u32::MAX) };
        if allowed.contains(&value) { Ok(()) } else { Err(refusal) }
    }
}

impl From<bytes::TryGetError> for Malformed {
    fn from(_: bytes::TryGetError) -> Self {
        Self::TooShort
    }
}
