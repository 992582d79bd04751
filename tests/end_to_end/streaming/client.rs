//! A player with no window, which says exactly what a test tells it to and keeps what it is sent.

use std::time::Duration;

use ondine_codec::{Backend, BackendChoice, Picture};
use ondine_stream::sound::{ChannelLayout, Packet};
use ondine_stream::{
    Input, Key, Limits, Offer, Pointer, Receiver, SourceInfo, Status, ToHost, ToPlayer,
};
use ondine_tests::Sandbox;
use ondine_transport::{Keystore, Player, PlayerConfig};

use super::{Host, PIN};

pub struct Client {
    pub player: Player,
    receiver: Receiver,
    pub picture: Option<Picture>,
    /// The size and the description of each epoch so far.
    pub epochs: Vec<((u32, u32), SourceInfo)>,
    pub offer: Option<Offer>,
    pub status: Status,
    pub pointer: Pointer,
    /// Every other message.
    pub messages: Vec<ToPlayer>,
    /// The channels of the last packet of sound.
    pub sound: Option<ChannelLayout>,
}

impl Client {
    /// Connects as a launcher does, and waits for the host's offer.
    pub fn connect(sandbox: &Sandbox, host: &mut Host) -> Self {
        let config = PlayerConfig {
            host: host.address.clone(),
            keystore: Keystore::open(&sandbox.path("player")).unwrap(),
            name: "client".into(),
            pin: PIN.parse().ok(),
        };
        let mut client = Self {
            player: Player::connect(config).unwrap(),
            receiver: Receiver::new(&Backend::open(BackendChoice::Cpu, None, None).unwrap()),
            picture: None,
            epochs: Vec::new(),
            offer: None,
            status: Status::default(),
            pointer: Pointer::InPicture,
            messages: Vec::new(),
            sound: None,
        };
        client.wait_until(host, |client| client.offer.is_some());
        client
    }

    /// Connects, and asks for the stream with no limits.
    pub fn play(sandbox: &Sandbox, host: &mut Host) -> Self {
        let client = Self::connect(sandbox, host);
        client.send(ToHost::Play(Limits::default()));
        client
    }

    pub fn send(&self, message: ToHost) {
        message.send(&self.player).unwrap();
    }

    pub fn tap(&self, key: Key) {
        for down in [true, false] {
            self.send(ToHost::Input(Input::Key { key, down }));
        }
    }

    /// Takes in what `host` sends until `is_done`. The host must not end meanwhile.
    #[track_caller]
    pub fn wait_until(&mut self, host: &mut Host, mut is_done: impl FnMut(&Self) -> bool) {
        host.process.wait_until(|_| {
            self.receive();
            is_done(self).then_some(())
        });
    }

    /// Waits for an RGB picture with this colour exactly, away from the middle, where the pointer starts.
    #[track_caller]
    pub fn wait_for_colour(&mut self, host: &mut Host, colour: [u8; 3]) {
        self.wait_until(host, |client| {
            let place =
                client.epochs.last().map(|((width, height), _)| (width * 3 / 4, height / 8));
            place.is_some_and(|(x, y)| client.colour_at(x as usize, y as usize) == Some(colour))
        });
    }

    pub fn colour_at(&self, x: usize, y: usize) -> Option<[u8; 3]> {
        let picture = self.picture.as_ref()?.view();
        Some([0, 1, 2].map(|component| picture.sample(component, x, y) as u8))
    }

    fn receive(&mut self) {
        while let Some(bytes) = self.player.next_message(Duration::ZERO) {
            match ToPlayer::parse(&bytes).unwrap() {
                ToPlayer::Offer(offer) => self.offer = Some(offer),
                ToPlayer::Status(status) => self.status = status,
                ToPlayer::Pointer(pointer) => self.pointer = pointer,
                message => self.messages.push(message),
            }
        }
        while let Some(bytes) = self.player.next_audio(Duration::ZERO) {
            self.sound = Some(Packet::parse(&bytes).unwrap().layout);
        }
        let Some(frame) = self.player.next_frame(Duration::ZERO) else { return };
        let decoded = self.receiver.receive(&frame, &self.player).unwrap();
        let picture = self.picture.insert(decoded.decoder.picture().unwrap().to_picture());
        if decoded.starts_epoch {
            let size = (picture.format().width, picture.format().height);
            self.epochs.push((size, decoded.description.source));
        }
    }
}
