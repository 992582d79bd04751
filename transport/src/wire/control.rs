//! Messages on the control stream, and the codes that close a connection.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::{Malformed, PROTOCOL_VERSION, get_array, get_varint, put_varint, require};
use crate::{MAX_MESSAGE_BYTES, name::printable_name};

const HELLO: u8 = 1;
const PIN_WANTED: u8 = 2;
const KEY_SHARE: u8 = 3;
const PROOF: u8 = 4;
const WELCOME: u8 = 5;
const STREAM: u8 = 6;
const MESSAGE: u8 = 7;
const END: u8 = 8;
const CHALLENGE: u8 = 9;
const HOST_KEY: u8 = 10;
const SIGNATURE: u8 = 11;
const CLOSE: u8 = 12;

/// The longest message, without its length: a kind, an epoch and the largest payload.
const MAX_BODY_BYTES: usize = 1 + 8 + MAX_MESSAGE_BYTES;

/// One side's SPAKE2 message.
pub type KeyShare = [u8; 33];
/// An HMAC which shows that its sender derived the same key from the PIN.
pub type Proof = [u8; 32];
/// A browser's public key: an uncompressed point of P-256.
pub type BrowserKey = [u8; 65];
/// A host's public Ed25519 key.
pub type HostKey = [u8; 32];
/// Random bytes that make a signature worthless on any other connection.
pub type Nonce = [u8; 32];
/// By a host's Ed25519 key, or by a browser's ECDSA key as `r` and then `s`.
pub type Signature = [u8; 64];

/// A message on the control stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Control {
    /// The player's first message.
    Hello {
        /// Whether the player has the host's fingerprint stored.
        trusts_host: bool,
        /// The size of the player's socket buffer, which the host's pacing must not overflow.
        receive_buffer_bytes: u32,
        /// The player's name.
        name: String,
    },
    /// A hello of another version of the protocol, of which only the version can be read.
    ForeignHello {
        /// The player's version.
        version: u16,
    },
    /// The host asks the player to pair.
    PinWanted,
    /// The first step of pairing, from each side.
    KeyShare(KeyShare),
    /// The second step of pairing, from each side.
    Proof(Proof),
    /// The host has admitted the player.
    Welcome {
        /// The host's name.
        name: String,
    },
    /// The host starts an epoch.
    Stream {
        /// The number that the epoch's slices carry.
        epoch: u32,
        /// What the player needs to make a decoder.
        parameters: Bytes,
    },
    /// A message of the application, which the transport does not read.
    Message(Bytes),
    /// The host's source has ended, and every frame has been sent.
    End,
    /// A browser's first message, which asks the host to prove its key.
    Challenge {
        /// The browser's key.
        key: BrowserKey,
        /// The browser's nonce.
        nonce: Nonce,
    },
    /// The host proves its key to a browser.
    HostKey {
        /// The host's lasting key.
        key: HostKey,
        /// The host's nonce.
        nonce: Nonce,
        /// Over both keys, both nonces and the connection's certificate.
        signature: Signature,
    },
    /// A browser proves its key. Its hello follows.
    Signature(Signature),
    /// The host tells a browser what it tells a native player by closing the connection.
    Close {
        /// The reason.
        close: Close,
        /// The host's version of the protocol.
        version: u16,
    },
}

impl Control {
    /// Appends the message with its length before it.
    pub fn encode(&self, out: &mut BytesMut) {
        let mut body = Vec::new();
        match self {
            Self::Hello { trusts_host, receive_buffer_bytes, name } => {
                body.put_u8(HELLO);
                body.put_u16(PROTOCOL_VERSION);
                body.put_u8((*trusts_host).into());
                body.put_u32(*receive_buffer_bytes);
                body.put_slice(name.as_bytes());
            }
            Self::ForeignHello { version } => {
                body.put_u8(HELLO);
                body.put_u16(*version);
            }
            Self::PinWanted => body.put_u8(PIN_WANTED),
            Self::KeyShare(share) => body = [&[KEY_SHARE], &share[..]].concat(),
            Self::Proof(proof) => body = [&[PROOF], &proof[..]].concat(),
            Self::Welcome { name } => body = [&[WELCOME], name.as_bytes()].concat(),
            Self::Stream { epoch, parameters } => {
                body.put_u8(STREAM);
                put_varint(&mut body, (*epoch).into());
                body.put_slice(parameters);
            }
            Self::Message(message) => body = [&[MESSAGE], &message[..]].concat(),
            Self::End => body.put_u8(END),
            Self::Challenge { key, nonce } => body = [&[CHALLENGE], &key[..], nonce].concat(),
            Self::HostKey { key, nonce, signature } => {
                body = [&[HOST_KEY], &key[..], nonce, signature].concat();
            }
            Self::Signature(signature) => body = [&[SIGNATURE], &signature[..]].concat(),
            Self::Close { close, version } => {
                body.put_u8(CLOSE);
                body.put_u8(*close as u8);
                body.put_u16(*version);
            }
        }
        out.put_u16(body.len() as u16);
        out.put_slice(&body);
    }

    /// Takes the first message of a known kind off `input`, if all of it is there. Messages of
    /// unknown kinds before it are dropped, so that a later release can add kinds without a new
    /// version of the protocol.
    pub fn take(input: &mut BytesMut) -> Result<Option<Self>, Malformed> {
        while let Some(&prefix) = input.first_chunk() {
            let length = u16::from_be_bytes(prefix).into();
            require((1..=MAX_BODY_BYTES).contains(&length))?;
            let Some(body) = input.get(2..2 + length) else { break };
            // A copy, so that a message that is kept does not hold on to the whole input.
            let body = Bytes::copy_from_slice(body);
            input.advance(2 + length);
            if let Some(message) = Self::parse(body)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// Returns `None` for a message of an unknown kind.
    fn parse(mut body: Bytes) -> Result<Option<Self>, Malformed> {
        let rest = |body: &mut Bytes| {
            require(body.len() <= MAX_MESSAGE_BYTES).map(|()| std::mem::take(body))
        };
        let name = |body: &mut Bytes| {
            rest(body).map(|name| printable_name(&String::from_utf8_lossy(&name)))
        };
        let message = match body.try_get_u8()? {
            HELLO => match body.try_get_u16()? {
                PROTOCOL_VERSION => Self::Hello {
                    trusts_host: body.try_get_u8()? != 0,
                    receive_buffer_bytes: body.try_get_u32()?,
                    name: name(&mut body)?,
                },
                version => return Ok(Some(Self::ForeignHello { version })),
            },
            PIN_WANTED => Self::PinWanted,
            KEY_SHARE => Self::KeyShare(get_array(&mut body)?),
            PROOF => Self::Proof(get_array(&mut body)?),
            WELCOME => Self::Welcome { name: name(&mut body)? },
            STREAM => Self::Stream { epoch: get_varint(&mut body)?, parameters: rest(&mut body)? },
            MESSAGE => Self::Message(rest(&mut body)?),
            END => Self::End,
            CHALLENGE => {
                Self::Challenge { key: get_array(&mut body)?, nonce: get_array(&mut body)? }
            }
            HOST_KEY => Self::HostKey {
                key: get_array(&mut body)?,
                nonce: get_array(&mut body)?,
                signature: get_array(&mut body)?,
            },
            SIGNATURE => Self::Signature(get_array(&mut body)?),
            CLOSE => Self::Close {
                close: Close::from_code(body.try_get_u8()?.into()),
                version: body.try_get_u16()?,
            },
            _ => return Ok(None),
        };
        require(body.is_empty())?;
        Ok(Some(message))
    }
}

/// Why a connection is closed: QUIC's application error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Close {
    /// Nothing is wrong. A player whose host says this connects again.
    Leaving = 0,
    /// The other side broke the protocol.
    Protocol = 1,
    /// The versions differ. The close frame's reason holds the host's version.
    Version = 2,
    /// The player is not paired, and pairing is closed.
    NotPaired = 3,
    /// The player's PIN is wrong.
    WrongPin = 4,
    /// The pairing was removed.
    Removed = 5,
    /// The host has as many players as it takes.
    Full = 6,
    /// The host cannot use its config folder.
    Store = 7,
    /// The host is quitting. The player connects again, in case it comes back.
    Quit = 8,
}

impl Close {
    /// The number on the wire.
    pub fn code(self) -> u32 {
        self as u32
    }

    /// An unknown code counts as [`Self::Protocol`].
    pub fn from_code(code: u64) -> Self {
        use Close::*;
        [Leaving, Version, NotPaired, WrongPin, Removed, Full, Store, Quit]
            .into_iter()
            .find(|close| u64::from(close.code()) == code)
            .unwrap_or(Protocol)
    }
}
