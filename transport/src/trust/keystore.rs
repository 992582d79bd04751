//! This side's identity and its paired peers, in a config folder or in memory.
//!
//! The folder is also how `peers add` and `peers remove` reach a running host, which reads it anew
//! for each player that connects and four times a second.

use std::{
    fmt, io,
    net::SocketAddr,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Fingerprint, Identity, Offer, Pin, Role, folder::Folder};
use crate::{Error, Result, name::printable_name};

const KEY_FILE: &str = "identity.key";
const PEERS_FILE: &str = "peers.json";
/// The format version of [`PEERS_FILE`]. A newer file is refused, since rewriting it would lose
/// what it adds.
const VERSION: u64 = 1;

/// A paired machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// The name that it gave, with a number added if another had it already.
    pub name: String,
    /// What it is to us.
    pub role: Role,
    /// Its key.
    pub fingerprint: Fingerprint,
    /// Where a host last admitted this player.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<SocketAddr>,
    /// Whether it is a player in a web page.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_browser: bool,
}

/// What became of the last [`Keystore::invite`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Invitation {
    /// The PIN can still be used.
    Open,
    /// The player of this name used it.
    Paired(String),
    /// It ran out of time or guesses, or there was none.
    Closed,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct PeerList {
    peers: Vec<Peer>,
    offer: Option<Offer>,
    /// Who used the last offer.
    invited: Option<String>,
    /// How many offers have been made. A host that was started with a PIN of its own watches this
    /// count, to notice that a newer PIN has replaced it.
    #[serde(default)]
    offers: u64,
}

/// What [`PEERS_FILE`] holds.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    contents: T,
}

impl PeerList {
    fn load(folder: &Folder) -> Result<Self> {
        let Some(json) = folder.read(PEERS_FILE)? else { return Ok(Self::default()) };
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json);
        let malformed = |cause| Error::MalformedStore { path: folder.path(PEERS_FILE), cause };
        let stored: Versioned<IgnoredAny> = serde_json::from_slice(json).map_err(malformed)?;
        if stored.version > VERSION {
            return Err(Error::NewerStore(folder.path(PEERS_FILE)));
        }
        // It is parsed anew, and not from a value, so that an error has its line.
        let mut list: Self = serde_json::from_slice(json).map_err(malformed)?;
        for peer in &mut list.peers {
            peer.name = printable_name(&peer.name);
        }
        Ok(list)
    }

    /// If the disk has no room for a new file, a list that has not grown is written over the old one.
    fn save(&self, folder: &Folder) -> Result<()> {
        let stored = Versioned { version: VERSION, contents: self };
        let malformed = |cause| Error::MalformedStore { path: folder.path(PEERS_FILE), cause };
        let pretty = serde_json::to_vec_pretty(&stored).map_err(malformed)?;
        folder.replace(PEERS_FILE, &pretty).or_else(|error| {
            let compact = serde_json::to_vec(&stored).map_err(malformed)?;
            let fits = |json: &[u8]| folder.overwrite(PEERS_FILE, json).is_ok();
            if fits(&pretty) || fits(&compact) { Ok(()) } else { Err(error) }
        })
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        let removed = self.peers.extract_if(.., |peer| peer.name == name).count();
        if removed > 0 { Ok(()) } else { Err(Error::UnknownPeer(name.into())) }
    }

    fn add(
        &mut self,
        role: Role,
        fingerprint: &Fingerprint,
        name: &str,
        is_browser: bool,
    ) -> String {
        self.peers.retain(|peer| (peer.role, &peer.fingerprint) != (role, fingerprint));
        let is_taken = |name: &str| {
            self.peers.iter().any(|peer| peer.name == name && peer.fingerprint != *fingerprint)
        };
        let stem: String = name.chars().take(40).collect();
        let mut name = name.to_owned();
        for number in 2.. {
            if !is_taken(&name) {
                break;
            }
            name = format!("{stem}-{number}");
        }
        self.peers.push(Peer {
            name: name.clone(),
            role,
            fingerprint: fingerprint.clone(),
            address: None,
            is_browser,
        });
        name
    }
}

/// The state of pairing in a store.
pub(crate) struct StoredOffer {
    pub open: Option<Offer>,
    /// How many offers have ever been made.
    pub count: u64,
}

enum Storage {
    Memory(Mutex<PeerList>),
    Folder(Folder),
}

/// This side's identity and its paired peers. Clones share them.
#[derive(Clone)]
pub struct Keystore {
    identity: Arc<Identity>,
    storage: Arc<Storage>,
}

impl Keystore {
    /// Opens a config folder, and makes it and an identity if they are missing. Only their owner can
    /// read the files.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = Folder::new(folder);
        folder.create()?;
        let key = folder.read_or_create(KEY_FILE, Identity::generate_key)?;
        let identity = Identity::from_key(key).ok_or(Error::DamagedStore(folder.path(KEY_FILE)))?;
        let store =
            Self { identity: Arc::new(identity), storage: Arc::new(Storage::Folder(folder)) };
        store.offer()?;
        Ok(store)
    }

    /// A new identity with no peers, of which nothing is ever stored.
    pub fn in_memory() -> Result<Self> {
        let identity = Identity::from_key(Identity::generate_key())
            .ok_or_else(|| Error::System(io::Error::other("cannot make a certificate")))?;
        Ok(Self {
            identity: Arc::new(identity),
            storage: Arc::new(Storage::Memory(Mutex::default())),
        })
    }

    /// The key by which peers know this side.
    pub fn fingerprint(&self) -> &Fingerprint {
        &self.identity.fingerprint
    }

    /// The paired peers, oldest first.
    pub fn peers(&self) -> Result<Vec<Peer>> {
        Ok(self.read()?.peers)
    }

    /// Forgets a peer. A running host that serves it stops within a quarter of a second.
    pub fn remove(&self, name: &str) -> Result<()> {
        match &*self.storage {
            Storage::Memory(_) => self.change(|list| list.remove(name))?,
            Storage::Folder(folder) => Self::remove_from(folder.root(), name),
        }
    }

    /// Forgets a paired host. If that machine is also paired as a player, it stays so.
    pub fn remove_host(&self, host: &Fingerprint) -> Result<()> {
        let is_kept = |peer: &Peer| (peer.role, &peer.fingerprint) != (Role::Host, host);
        self.change(|list| list.peers.retain(is_kept))
    }

    /// Forgets a peer without opening the config folder, so it works with a damaged key or a full disk.
    pub fn remove_from(folder: &Path, name: &str) -> Result<()> {
        let folder = Folder::new(folder);
        // Revoking must work even where the lock's file cannot be made, so it then goes unlocked.
        let _lock = folder.lock();
        let mut list = PeerList::load(&folder)?;
        list.remove(name)?;
        list.save(&folder)
    }

    /// Opens pairing on any host that uses this store, now or in the next five minutes.
    pub fn invite(&self, pin: &Pin) -> Result<()> {
        self.change(|list| {
            list.offer = Some(Offer::new(pin.clone(), SystemTime::now()));
            list.invited = None;
            list.offers = list.offers.wrapping_add(1);
        })
    }

    /// What became of the last invitation.
    pub fn invitation(&self) -> Result<Invitation> {
        Ok(match self.read()? {
            PeerList { invited: Some(name), .. } => Invitation::Paired(name),
            PeerList { offer: Some(offer), .. } if offer.is_open(SystemTime::now()) => {
                Invitation::Open
            }
            _ => Invitation::Closed,
        })
    }

    /// The bytes of a further private file in the config folder. `make` gives them if the file is
    /// missing or `is_stale`, and every time for a store in memory.
    pub fn secret_file(
        &self,
        name: &str,
        is_stale: impl Fn(&[u8]) -> bool,
        make: impl Fn() -> Vec<u8>,
    ) -> Result<Vec<u8>> {
        let Storage::Folder(folder) = &*self.storage else { return Ok(make()) };
        let mut bytes = folder.read_or_create(name, &make)?;
        if is_stale(&bytes) {
            bytes = make();
            folder.replace(name, &bytes)?;
        }
        Ok(bytes)
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The name of this peer, if it is paired in this role.
    pub(crate) fn find(&self, role: Role, fingerprint: &Fingerprint) -> Result<Option<String>> {
        let mut peers = self.peers()?.into_iter();
        let peer = peers.find(|peer| (peer.role, &peer.fingerprint) == (role, fingerprint));
        Ok(peer.map(|peer| peer.name))
    }

    /// Returns the name that the peer is stored under.
    pub(crate) fn add(&self, role: Role, fingerprint: &Fingerprint, name: &str) -> Result<String> {
        self.change(|list| list.add(role, fingerprint, name, false))
    }

    /// Like [`Self::add`], for a player in a web page.
    pub(crate) fn add_browser(&self, fingerprint: &Fingerprint, name: &str) -> Result<String> {
        self.change(|list| list.add(Role::Player, fingerprint, name, true))
    }

    /// Notes where a paired host is. The file is written only if that has changed.
    pub(crate) fn remember_address(&self, host: &Fingerprint, address: SocketAddr) -> Result<()> {
        let has_moved = |peer: &Peer| {
            (peer.role, &peer.fingerprint) == (Role::Host, host) && peer.address != Some(address)
        };
        if !self.peers()?.iter().any(has_moved) {
            return Ok(());
        }
        self.change(|list| {
            for peer in list.peers.iter_mut().filter(|peer| has_moved(peer)) {
                peer.address = Some(address);
            }
        })
    }

    /// An offer that has expired is deleted, so that setting the clock back cannot open it again.
    pub(crate) fn offer(&self) -> Result<StoredOffer> {
        let is_over = |offer: &mut Offer| !offer.is_open(SystemTime::now());
        let mut list = self.read()?;
        if list.offer.take_if(is_over).is_some() {
            // It is closed in any case, so a folder that cannot be written keeps no player out.
            let _ = self.change(|list| list.offer.take_if(is_over));
        }
        Ok(StoredOffer { open: list.offer, count: list.offers })
    }

    /// Ends any open offer, and returns how many have been made.
    pub(crate) fn withdraw(&self) -> Result<u64> {
        match self.offer()? {
            StoredOffer { open: None, count } => Ok(count),
            _ => self.change(|list| {
                list.offer = None;
                list.offers
            }),
        }
    }

    /// See [`Offer::count_guess`]. The count is on disk before the player hears the result.
    pub(crate) fn count_guess(&self, tried: &Offer, correct: bool) -> Result<bool> {
        let now = SystemTime::now();
        self.change(|list| {
            let counts = list.offer.as_mut().is_some_and(|it| it.count_guess(tried, correct, now));
            list.offer.take_if(|offer| !offer.is_open(now));
            counts
        })
    }

    pub(crate) fn note_invited(&self, name: &str) -> Result<()> {
        self.change(|list| list.invited = Some(name.into()))
    }

    fn read(&self) -> Result<PeerList> {
        match &*self.storage {
            Storage::Memory(list) => {
                Ok(list.lock().unwrap_or_else(PoisonError::into_inner).clone())
            }
            // A file that is being written in place may not parse until its writer lets go.
            Storage::Folder(folder) => PeerList::load(folder).or_else(|_| {
                let _lock = folder.lock();
                PeerList::load(folder)
            }),
        }
    }

    fn change<T>(&self, edit: impl FnOnce(&mut PeerList) -> T) -> Result<T> {
        match &*self.storage {
            Storage::Memory(list) => {
                Ok(edit(&mut list.lock().unwrap_or_else(PoisonError::into_inner)))
            }
            Storage::Folder(folder) => {
                let _lock = folder.lock()?;
                let mut list = PeerList::load(folder)?;
                let result = edit(&mut list);
                list.save(folder)?;
                Ok(result)
            }
        }
    }
}

impl fmt::Debug for Keystore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Keystore").field(self.fingerprint()).finish()
    }
}
