//! The addresses at which other machines are likely to reach this one.

use std::net::{IpAddr, Ipv4Addr};

/// Those of a socket that listens at `listening`, with the likeliest first. There is at least one.
pub fn reachable(listening: IpAddr) -> Vec<IpAddr> {
    if !listening.is_unspecified() {
        return vec![listening.to_canonical()];
    }
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let usable =
        interfaces.filter(|it| it.is_oper_up() && !it.is_loopback() && !it.is_link_local());
    rank(usable.map(|it| it.ip()).filter(|ip| ip.is_ipv4() || listening.is_ipv6()).collect())
}

/// Home routers give out 192.168.x.x or 10.x.x.x, while containers and VPNs mostly use other ranges.
/// IPv6 addresses are many, long and often temporary, so they are named only if there is no other.
fn rank(mut addresses: Vec<IpAddr>) -> Vec<IpAddr> {
    if addresses.iter().any(IpAddr::is_ipv4) {
        addresses.retain(IpAddr::is_ipv4);
    }
    addresses.sort_by_key(|ip| match ip {
        IpAddr::V4(ip) if ip.octets().starts_with(&[192, 168]) => 0,
        IpAddr::V4(ip) if ip.octets().starts_with(&[10]) => 1,
        _ => 2,
    });
    if addresses.is_empty() { vec![Ipv4Addr::LOCALHOST.into()] } else { addresses }
}

#[test]
fn the_address_on_the_home_network_comes_first() {
    let parse = |list: &str| list.split_whitespace().map(|ip| ip.parse().unwrap()).collect();
    for (found, ranked) in [
        ("172.17.0.1 fd00::2 10.8.0.2 192.168.1.5", "192.168.1.5 10.8.0.2 172.17.0.1"),
        ("fd00::2", "fd00::2"),
        ("", "127.0.0.1"),
    ] {
        assert_eq!(parse(ranked), rank(parse(found)));
    }
}
