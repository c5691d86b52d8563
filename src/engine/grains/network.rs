//! Names, addresses, routes and the resolver. Only `fqdn`, `domain`, `fqdn_ip4`, `fqdn_ip6` and `fqdns` may ask DNS.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use indexmap::IndexMap;

use super::{Found, Group, HostGrains};
use crate::base::{Map, Value, map};
use crate::host::network::{Interface, hardware_text};

pub(super) const GROUPS: &[Group] = &[
    Group { names: "host", gather: short_name },
    Group { names: "fqdn domain", gather: full_name },
    Group { names: "fqdn_ip4", gather: |facts, found| found.set("fqdn_ip4", own_addresses(facts, "ipv4")) },
    Group { names: "fqdn_ip6", gather: |facts, found| found.set("fqdn_ip6", own_addresses(facts, "ipv6")) },
    Group { names: "fqdns", gather: reverse_names },
    Group {
        names: "ipv4 ipv6 ip_interfaces ip4_interfaces ip6_interfaces hwaddr_interfaces",
        gather: |facts, found| interfaces(&facts.host.interfaces(), found),
    },
    Group {
        names: "ip_gw ip4_gw ip6_gw",
        gather: |facts, found| {
            let [ipv4, ipv6] =
                ["/proc/net/route", "/proc/net/ipv6_route"].map(|path| facts.read(path).unwrap_or_default());
            gateways(&ipv4, &ipv6, found);
        },
    },
    Group {
        names: "dns",
        gather: |facts, found| {
            let text = facts.read("/run/systemd/resolve/resolv.conf").or_else(|| facts.read("/etc/resolv.conf"));
            found.set_if_any("dns", text.as_deref().map(resolver));
        },
    },
];

fn short_name(facts: &HostGrains, found: &mut Found) {
    let nodename = facts.core_text("nodename");
    found.set("host", facts.host.listed_name(nodename).as_deref().unwrap_or(nodename).split('.').next());
}

fn full_name(facts: &HostGrains, found: &mut Found) {
    let nodename = facts.core_text("nodename");
    let fqdn = facts.host.canonical_name(nodename).unwrap_or_else(|| nodename.into());
    found.set("domain", fqdn.split_once('.').map_or("", |(_, domain)| domain));
    found.set("fqdn", fqdn);
}

fn listed<'a>(addresses: impl IntoIterator<Item = &'a IpAddr>) -> Value {
    addresses.into_iter().map(IpAddr::to_string).collect()
}

/// What `fqdn` resolves to, in a family that the machine uses.
fn own_addresses(facts: &HostGrains, family: &str) -> Value {
    if !facts.core(family).is_some_and(Value::is_truthy) {
        return Value::List(Vec::new());
    }
    listed(&facts.host.addresses_of(facts.core_text("fqdn"), family == "ipv6"))
}

fn reverse_names(facts: &HostGrains, found: &mut Found) {
    let all = facts.host.interfaces().into_values().flat_map(|interface| interface.addresses);
    let is_wanted = facts.switch("enable_fqdns_grains") == Some(true);
    let addresses: Vec<_> =
        all.map(|(address, _)| address).filter(|address| is_wanted && !address.is_loopback()).collect();
    found.set("fqdns", facts.host.names_of(&addresses));
}

pub(super) fn interfaces(interfaces: &IndexMap<String, Interface>, found: &mut Found) {
    let mut all = Vec::new();
    let [mut both, mut ipv4, mut ipv6, mut hardware] = <[Found; 4]>::default();
    for (name, interface) in interfaces {
        let addresses = primary_first(&interface.addresses);
        both.set(name, listed(&addresses));
        ipv4.set(name, listed(addresses.iter().filter(|address| address.is_ipv4())));
        ipv6.set(name, listed(addresses.iter().filter(|address| address.is_ipv6())));
        hardware.set_if_any(name, hardware_text(&interface.hardware_address));
        all.extend(addresses);
    }
    all.sort();
    all.dedup();
    found.set("ipv4", listed(all.iter().filter(|address| address.is_ipv4())));
    found.set("ipv6", listed(all.iter().filter(|address| address.is_ipv6())));
    found.set("ip_interfaces", both.0);
    found.set("ip4_interfaces", ipv4.0);
    found.set("ip6_interfaces", ipv6.0);
    found.set("hwaddr_interfaces", hardware.0);
}

/// An IPv4 address in the subnet of an earlier one is secondary. Salt lists those after the IPv6 addresses.
fn primary_first(addresses: &[(IpAddr, IpAddr)]) -> Vec<IpAddr> {
    let (mut primary, mut secondary, mut subnets) = (Vec::new(), Vec::new(), Vec::new());
    for pair in addresses {
        match *pair {
            (IpAddr::V4(address), IpAddr::V4(mask)) if subnets.contains(&(address & mask, mask)) => {
                secondary.push(pair.0)
            }
            (IpAddr::V4(address), IpAddr::V4(mask)) => {
                subnets.push((address & mask, mask));
                primary.push(pair.0);
            }
            _ => primary.push(pair.0),
        }
    }
    primary.append(&mut secondary);
    primary
}

/// Each family's grain is the gateway's address, `True` for a default route without one, or `False`.
pub(super) fn gateways(ipv4_routes: &str, ipv6_routes: &str, found: &mut Found) {
    const REJECT: u32 = 0x200;
    let default_route = |line: &str| -> Option<IpAddr> {
        let (gateway, flags) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "00000000", gateway, flags, _, _, _, "00000000", ..] => {
                (Ipv4Addr::from(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes()).into(), flags)
            }
            [_, "00", _, _, gateway, _, _, _, flags, _] => {
                (Ipv6Addr::from(u128::from_str_radix(gateway, 16).ok()?).into(), flags)
            }
            _ => return None,
        };
        (u32::from_str_radix(flags, 16).ok()? & REJECT == 0).then_some(gateway)
    };
    let [ipv4, ipv6] = [ipv4_routes, ipv6_routes].map(|routes| routes.lines().find_map(default_route));
    found.set("ip_gw", ipv4.or(ipv6).is_some());
    for (grain, gateway) in [("ip4_gw", ipv4), ("ip6_gw", ipv6)] {
        match gateway.filter(|address| !address.is_unspecified()) {
            Some(address) => found.set(grain, address.to_string()),
            None => found.set(grain, gateway.is_some()),
        }
    }
}

pub(super) fn resolver(resolv_conf: &str) -> Map {
    let [mut servers, mut sortlist, mut search, mut options] = <[Vec<String>; 4]>::default();
    let mut domain = "";
    for line in resolv_conf.lines() {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';'])).collect();
        let [directive, arguments @ ..] = &words[..] else { continue };
        let (list, items): (_, Vec<_>) = match (&*directive.to_lowercase(), arguments) {
            ("nameserver", [server, ..]) => (&mut servers, name_server(server).into_iter().collect()),
            ("sortlist", _) => (&mut sortlist, arguments.iter().filter_map(|network| with_netmask(network)).collect()),
            ("options", _) => (&mut options, arguments.iter().map(|option| (*option).into()).collect()),
            ("search", _) => {
                search = arguments.iter().map(|name| (*name).into()).collect();
                continue;
            }
            ("domain", [name, ..]) => {
                domain = name;
                continue;
            }
            _ => continue,
        };
        for item in items {
            if !list.contains(&item) {
                list.push(item);
            }
        }
    }
    let (ipv6, ipv4): (Vec<_>, Vec<_>) = servers.iter().cloned().partition(|server| server.contains(':'));
    map! {
        "nameservers" => servers,
        "ip4_nameservers" => ipv4,
        "ip6_nameservers" => ipv6,
        "sortlist" => sortlist,
        "domain" => domain,
        "search" => search,
        "options" => options,
    }
}

/// The address in its shortest form, with any `%zone`.
fn name_server(text: &str) -> Option<String> {
    let (address, zone) = text.split_at(text.find('%').unwrap_or(text.len()));
    Some(format!("{}{zone}", address.parse::<IpAddr>().ok()?))
}

/// An IPv4 network as `address/netmask`. Without a mask it has that of its class.
fn with_netmask(text: &str) -> Option<String> {
    let (address, mask) = text.split_once('/').unwrap_or((text, ""));
    let address: Ipv4Addr = address.parse().ok()?;
    let bits = match (mask, address.octets()[0]) {
        ("", ..128) => Some(8),
        ("", ..192) => Some(16),
        ("", _) => Some(24),
        _ => mask.parse().ok().filter(|bits| *bits <= 32),
    };
    let mask = bits.map(|bits: u32| u32::MAX.unbounded_shl(32 - bits).into()).or(mask.parse::<Ipv4Addr>().ok())?;
    Some(format!("{}/{mask}", address & mask))
}
