//! Host addresses as people type them.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroU16,
};

use crate::{DEFAULT_PORT, Error, Result};

/// Each address gets its own connection attempt, and a name seldom has more than this.
const MAX_ADDRESSES: usize = 8;

/// Takes `HOST`, `HOST:PORT`, an IPv6 address, or one in brackets with or without a port.
pub(super) fn resolve(name: &str) -> Result<Vec<SocketAddr>> {
    let text = name.trim();
    let has_port = text.contains("]:") || text.matches(':').count() == 1;
    if let Some((_, port)) = text.rsplit_once(':').filter(|_| has_port)
        && port.parse::<NonZeroU16>().is_err()
    {
        return Err(Error::Port(port.into()));
    }
    let found = if has_port {
        text.to_socket_addrs()
    } else {
        (text.trim_start_matches('[').trim_end_matches(']'), DEFAULT_PORT).to_socket_addrs()
    };
    let failure = |cause| Error::Resolve { name: name.into(), cause };
    let mut addresses = Vec::new();
    for mut address in found.map_err(failure)? {
        // A host that listens everywhere shows such an address, which then gets pasted.
        match address.ip() {
            ip if !ip.is_unspecified() => {}
            std::net::IpAddr::V4(_) => address.set_ip(std::net::Ipv4Addr::LOCALHOST.into()),
            std::net::IpAddr::V6(_) => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
        }
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    addresses.truncate(MAX_ADDRESSES);
    if addresses.is_empty() {
        return Err(failure(io::Error::other("it has no address")));
    }
    Ok(addresses)
}

/// Those of the addresses that a socket of this family reaches, in the form that it needs.
pub(super) fn fit(addresses: Vec<SocketAddr>, is_ipv6: bool) -> Vec<SocketAddr> {
    let fitted = |address| match address {
        SocketAddr::V4(v4) if is_ipv6 => Some((v4.ip().to_ipv6_mapped(), v4.port()).into()),
        SocketAddr::V6(_) if !is_ipv6 => None,
        address => Some(address),
    };
    addresses.into_iter().filter_map(fitted).take(MAX_ADDRESSES).collect()
}

/// The reverse of [`fit`]: an IPv4 address in its usual form.
pub(super) fn canonical(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_an_address_is_read() {
        for (typed, meant) in [
            ("127.0.0.1", "127.0.0.1:47820"),
            (" 127.0.0.1:9\n", "127.0.0.1:9"),
            ("0.0.0.0:9", "127.0.0.1:9"),
            ("::1", "[::1]:47820"),
            ("[::1]", "[::1]:47820"),
            ("[::1]:9", "[::1]:9"),
            ("[::]:9", "[::1]:9"),
        ] {
            assert_eq!(resolve(typed).unwrap(), [meant.parse().unwrap()], "{typed}");
        }
    }

    #[test]
    fn a_bad_port_is_not_taken_for_a_bad_name() {
        for host in ["127.0.0.1", "localhost", "[::1]"] {
            for port in ["0", "65536", "", "-1", "http", "47820/"] {
                let result = resolve(&format!("{host}:{port}"));
                assert!(matches!(&result, Err(Error::Port(it)) if it == port), "{result:?}");
            }
        }
    }
}
