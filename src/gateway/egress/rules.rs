//! Which hosts and addresses a sandbox may reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::config::Selection;

#[derive(Clone, Debug)]
pub struct Reach {
    /// The loop's `network`.
    pub hosts: Selection,
    /// The operator's exceptions to the rule that an address must be public.
    pub private_hosts: Vec<String>,
}

impl Reach {
    /// Asked before the name is looked up, since a look-up carries data out too.
    pub fn allows_host(&self, host: &str, port: u16) -> bool {
        match &self.hosts {
            Selection::None => false,
            Selection::All => true,
            Selection::Only(patterns) => is_listed(patterns, host, port),
        }
    }

    /// Whether `address`, which `host` resolved to, may be connected to.
    pub fn allows_address(&self, host: &str, port: u16, address: IpAddr) -> bool {
        is_public(address)
            || is_listed(&self.private_hosts, host, port)
            || is_listed(
                &self.private_hosts,
                &address.to_canonical().to_string(),
                port,
            )
    }
}

/// `host` without an IPv6 address's brackets.
pub fn unbracketed(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

fn is_listed(patterns: &[String], host: &str, port: u16) -> bool {
    let normal = |host: &str| unbracketed(host).trim_end_matches('.').to_ascii_lowercase();
    let host = normal(host);
    patterns.iter().any(|pattern| {
        let (name, only_port) = match pattern.rsplit_once(':') {
            Some((name, port)) if unbracketed(pattern).parse::<Ipv6Addr>().is_err() => {
                (name, Some(port))
            }
            _ => (pattern.as_str(), None),
        };
        let name = normal(name);
        let fits = match name.strip_prefix("*.") {
            Some(domain) => host
                .strip_suffix(domain)
                .is_some_and(|start| start.ends_with('.')),
            None => name == host,
        };
        fits && only_port.is_none_or(|only| only.parse() == Ok(port))
    })
}

/// Whether `address` is on the internet at large, by IANA's registries of special addresses.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 reaches the IPv4 address in the last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32))
            }
            // Teredo and other protocols, documentation, 6to4.
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0 | 224.., ..] // "this network", multicast, reserved
            | [100, 64..128, ..] // carrier-grade NAT, and many VPNs
            | [192, 0, 0, _] // protocol assignments
            | [198, 18 | 19, ..] // benchmarking
            | [168, 63, 129, 16] // Azure's host services
    );
    !(special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}
