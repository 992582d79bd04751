//! Advice for errors of the network and of pairing.

use std::io::ErrorKind;

use ondine_transport::{Error, MIN_BITRATE, Refusal};

use super::Cure;

pub fn cure(error: &Error) -> Option<Cure> {
    let advice = match error {
        Error::PortBusy(_) => "stop that program or choose another port with --listen",
        Error::Listen { .. } => "give --listen an address of this machine and a port above 1023",
        Error::Resolve { .. } => "check the name, or give its IP address",
        Error::Port(_) => "give a number from 1 to 65535 after the colon",
        Error::Store { cause, .. } => match cause.kind() {
            ErrorKind::PermissionDenied => "fix its permissions or choose another --config-dir",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                "free some space there or choose another --config-dir"
            }
            _ => "choose another --config-dir",
        },
        Error::DamagedStore(_) => "restore it from a backup, or delete it and pair again",
        Error::MalformedStore { .. } => "correct it in an editor, as JSON in UTF-8",
        Error::NewerStore(_) => "upgrade, or choose another --config-dir",
        Error::UnknownPeer(_) => "`ondine peers` lists them",
        Error::Bitrate(_) => {
            return Some(format!("give a --bitrate of at least {}k", MIN_BITRATE / 1000).into());
        }
        Error::Backlog => "try again later",
        _ => return None,
    };
    Some(advice.into())
}

pub fn cure_refusal(refusal: &Refusal) -> Option<Cure> {
    let advice = match refusal {
        Refusal::NoAnswer { address } => {
            let port = address.port();
            let advice = format!(
                "check that `ondine host` runs there and that no firewall blocks UDP port {port}"
            );
            return Some(advice.into());
        }
        Refusal::OtherHost { wanted, .. } => {
            let advice = format!(
                "switch {wanted} on or, if that host has replaced it, run `ondine peers remove {wanted}`"
            );
            return Some(advice.into());
        }
        Refusal::NotPaired => {
            "run `ondine peers add` on the host and give the player the PIN that it shows"
        }
        Refusal::WrongPin => {
            "give the one that the host shows (after three wrong guesses, run `ondine peers add` on the host for a new one)"
        }
        Refusal::Removed => "run `ondine peers add` on the host to pair again",
        Refusal::Version { .. } => "update the older one",
        Refusal::Full => "close another player first",
        Refusal::Store(error) => return cure(error.error()),
        Refusal::HostStore => "see its messages",
        Refusal::ForeignPage => "open the player at the address that `ondine host --web` shows",
        Refusal::Protocol => "check the address and port",
        _ => return None,
    };
    Some(advice.into())
}

#[cfg(feature = "streaming")]
pub fn cure_web(error: &ondine_host::WebError) -> Option<Cure> {
    use ondine_host::WebError::*;
    let advice = match error {
        PortBusy(_) => "stop the program that has it, or choose another port with --listen",
        Store(error) => return cure(error),
        DamagedOwn(_) => "delete it, and accept the new certificate in each browser",
        NoCertificate(_) => "give --web-certificate a file such as fullchain.pem",
        NoKey(_) => "give --web-key a file such as privkey.pem",
        EncryptedKey(_) => {
            "`openssl pkey -in FILE -out plain.key` writes it without its passphrase"
        }
        UnsupportedKey(_) => "get a certificate with such a key",
        WrongKey { .. } => "give --web-key its key, and put the server's own certificate first",
        _ => return None,
    };
    Some(advice.into())
}

#[test]
fn advice_for_the_transport_is_found_through_every_wrapper() {
    let address = ([127, 0, 0, 1], 9).into();
    let (busy, absent) = (|| Error::PortBusy(address), || Refusal::NoAnswer { address });
    let errors: [(anyhow::Error, _); _] = [
        (busy().into(), "--listen"),
        #[cfg(feature = "streaming")]
        (ondine_stream::Error::from(busy()).into(), "--listen"),
        (absent().into(), "`ondine host` runs there"),
        (Refusal::NotPaired.into(), "ondine peers add"),
        (Refusal::from(Error::NewerStore("peers.json".into())).into(), "--config-dir"),
        #[cfg(feature = "streaming")]
        (ondine_host::Error::Stream(busy().into()).into(), "--listen"),
        #[cfg(feature = "streaming")]
        (ondine_host::Warning::Refused { address, refusal: Refusal::Full }.into(), "close another"),
        #[cfg(feature = "streaming")]
        (ondine_player::Error::from(busy()).into(), "--listen"),
        #[cfg(feature = "streaming")]
        (ondine_player::Error::from(absent()).into(), "UDP port 9"),
    ];
    for (error, advice) in errors {
        assert!(super::find(&error).is_some_and(|cure| cure.contains(advice)), "{error:?}");
    }
}
