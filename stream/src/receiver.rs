//! The player's side of a stream: from what arrived of each frame to a decoded picture.

use ondine_codec::{Backend, Decoder, Fragment, Parameters};
use ondine_transport::{Content, LeadingBytes, ReceivedFrame};

use crate::sound::ChannelLayout;
use crate::{Description, Error, PlayerLink, ToHost};

type MakeDecoder = dyn Fn(&Parameters) -> Result<Decoder, ondine_codec::Error> + Send;

/// Decodes the frames of one host, through changes of format and reconnections.
pub struct Receiver {
    make_decoder: Box<MakeDecoder>,
    epoch: Option<Epoch>,
    /// The epoch of the last frame, even if no decoder could be made for it.
    latest: Option<u64>,
    /// The epoch whose decoder was given up.
    obsolete: Option<u64>,
}

/// A run of frames that share one description and one decoder.
struct Epoch {
    id: u64,
    description: Description,
    decoder: Decoder,
    /// The number of the picture that the decoder holds.
    picture: Option<u64>,
    has_announced_ready: bool,
}

/// A frame that has just been decoded.
#[non_exhaustive]
pub struct Decoded<'a> {
    /// Holds the picture.
    pub decoder: &'a mut Decoder,
    /// Says how to show it.
    pub description: &'a Description,
    /// The picture's number at the source.
    pub picture: u64,
    /// Whether nothing had to be concealed.
    pub whole: bool,
    /// Whether this is the first frame under this description.
    pub starts_epoch: bool,
    /// Whether the frame before had the same picture number, so that this one only refines it.
    pub repeats_picture: bool,
}

impl Receiver {
    /// A receiver that decodes on `backend`.
    pub fn new(backend: &Backend) -> Self {
        let backend = backend.clone();
        Self::with_decoders(move |parameters| Decoder::new(&backend, parameters))
    }

    /// A receiver that calls `make` for each epoch's decoder, such as one that writes Vulkan images.
    pub fn with_decoders(
        make: impl Fn(&Parameters) -> Result<Decoder, ondine_codec::Error> + Send + 'static,
    ) -> Self {
        Self { make_decoder: Box::new(make), epoch: None, latest: None, obsolete: None }
    }

    /// Lets the decoder work on a frame that is still arriving, so that [`Self::receive`] takes less time.
    /// It changes no picture, and may be left out.
    pub fn prepare(&mut self, leading: &LeadingBytes) {
        if let Some(epoch) = self.epoch.as_mut().filter(|epoch| epoch.id == leading.epoch) {
            epoch.decoder.prepare(leading.offset, &leading.bytes);
        }
    }

    /// Decodes `frame`, conceals what is missing from it, and confirms it if nothing is.
    pub fn receive(
        &mut self,
        frame: &ReceivedFrame,
        link: &impl PlayerLink,
    ) -> Result<Decoded<'_>, Error> {
        self.latest = Some(frame.epoch);
        let epoch = match self.epoch.take().filter(|epoch| epoch.id == frame.epoch) {
            Some(epoch) => epoch,
            None => self.start_epoch(frame)?,
        };
        let Epoch { description, decoder, picture: last_picture, .. } = self.epoch.insert(epoch);
        let whole = decode(decoder, frame)?;
        if whole {
            link.confirm(frame);
        }
        let picture = description.source.numbering.picture_of(frame.number);
        let previous = last_picture.replace(picture);
        Ok(Decoded {
            decoder,
            description,
            picture,
            whole,
            starts_epoch: previous.is_none(),
            repeats_picture: previous == Some(picture),
        })
    }

    /// Asks for `sound`, if any, and tells the host that a frame has been shown. A host holds a file
    /// at its first frame until then. Call it after showing any frame: it sends once in each epoch.
    pub fn announce_ready(&mut self, link: &impl PlayerLink, sound: Option<ChannelLayout>) {
        let Some(epoch) = self.epoch.as_mut().filter(|epoch| !epoch.has_announced_ready) else {
            return;
        };
        epoch.has_announced_ready = true;
        for message in sound.map(ToHost::Listen).into_iter().chain([ToHost::Ready]) {
            // If the connection is down, the next one starts a new epoch and these are sent again.
            link.send_message(&message.to_bytes()).ok();
        }
    }

    /// Gives up the decoder, as when its GPU [is lost](ondine_codec::Error::is_device_lost), and asks the
    /// host for a new epoch. The pictures that the old one's frames are predicted from are gone, so skip
    /// those that are [obsolete](Self::is_obsolete) until the new one starts.
    pub fn restart(&mut self, link: &impl PlayerLink) {
        (self.epoch, self.obsolete) = (None, self.latest);
        // If the connection is down, the next one starts a new epoch anyway.
        link.send_message(&ToHost::Refresh.to_bytes()).ok();
    }

    /// Whether `frame` is of an epoch that was given up by [`Self::restart`].
    pub fn is_obsolete(&self, frame: &ReceivedFrame) -> bool {
        self.obsolete == Some(frame.epoch)
    }

    /// The decoder that holds the last picture, once a frame has come.
    pub fn decoder(&mut self) -> Option<&mut Decoder> {
        self.epoch.as_mut().map(|epoch| &mut epoch.decoder)
    }

    fn start_epoch(&self, frame: &ReceivedFrame) -> Result<Epoch, Error> {
        let description = Description::parse(&frame.parameters)?;
        let decoder = (self.make_decoder)(&description.parameters)?;
        Ok(Epoch {
            id: frame.epoch,
            description,
            decoder,
            picture: None,
            has_announced_ready: false,
        })
    }
}

/// Decodes what arrived of `frame`, and returns whether that was all of it, undamaged.
fn decode(decoder: &mut Decoder, frame: &ReceivedFrame) -> Result<bool, ondine_codec::Error> {
    match &frame.content {
        Content::Whole(bytes) => match decoder.decode(bytes) {
            Err(ondine_codec::Error::Damaged(_)) => decoder.salvage(bytes).map(|()| false),
            result => result.map(|()| true),
        },
        Content::Fragments(fragments) => {
            let fragments = fragments
                .iter()
                .map(|part| Fragment { first_tile: part.first_tile, bytes: &part.bytes });
            decoder.decode_fragments(frame.tag, fragments).map(|()| false)
        }
    }
}
