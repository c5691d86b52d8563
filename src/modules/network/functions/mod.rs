//! `network.*`: the host's addresses, and sums on networks.

mod hostname;
mod links;
mod reach;

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::base::pattern::glob_matches;
use crate::base::{Error, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, functions};
use crate::host::network::Interface;
use crate::render::salt_filters::network::{Address, exact_network, is_private, plain_address};

functions! {
    struct Selection {
        /// Only these interfaces. Names may hold wildcards.
        interface: OneOrMany<String> = None,
        /// List loopback addresses too.
        include_loopback: bool = false,
        /// Only the addresses in this network.
        cidr: Option<String> = None,
    }

    /// List the host's IPv4 addresses.
    ///
    /// Example:
    ///
    ///     natron ssh '*' network.ip_addrs eth0
    struct IpAddrs as "network.ip_addrs" | "network.ipaddrs", Reads => ip_addrs {
        selection: Selection,
        /// Only the `public` or the `private` ones.
        r#type: Option<String> = None,
    }

    /// List the host's IPv6 addresses.
    struct IpAddrs6 as "network.ip_addrs6" | "network.ipaddrs6", Reads => ip_addrs6 { selection: Selection }

    /// Return an interface's first IPv4 address.
    struct InterfaceIp as "network.interface_ip", Reads => interface_ip {
        /// The interface.
        iface: String,
    }

    /// Return an interface's hardware address.
    struct HwAddr as "network.hw_addr" | "network.hwaddr", Reads => hw_addr {
        /// The interface.
        iface: String,
    }

    /// List the IPv4 networks that the host is in.
    struct Subnets as "network.subnets", Reads => network_subnets {
        /// Only those of these interfaces.
        interfaces: OneOrMany<String> = None,
    }

    /// List the IPv6 networks that the host is in.
    struct Subnets6 as "network.subnets6", Reads => subnets6 {}

    struct Networks {
        /// Only those of these interfaces. Names may hold wildcards.
        interface: OneOrMany<String> = None,
        /// List loopback networks too.
        include_loopback: bool = false,
        /// Give each one's mask and size.
        verbose: bool = false,
    }

    /// List the IPv4 networks of some interfaces.
    struct IpNetworks as "network.ip_networks", Reads => ip_networks { networks: Networks }

    /// List the IPv6 networks of some interfaces.
    struct IpNetworks6 as "network.ip_networks6", Reads => ip_networks6 { networks: Networks }

    /// Return an address in hex digits.
    struct IpHexVal as "network.iphexval", Reads => ip_hex_val {
        /// The address.
        ip: String,
    }

    /// Return the names that the host's addresses resolve to, under `fqdns`.
    struct Fqdns as "network.fqdns", Reads => fqdns {}

    /// Tell whether the host has an address in a network.
    struct InSubnet as "network.in_subnet", Reads => in_subnet {
        /// The network.
        cidr: String,
    }

    /// Tell whether an address is in a network.
    struct IpInSubnet as "network.ip_in_subnet", Reads => ip_in_subnet {
        /// The address, or a list of which any may be.
        ip_addr: OneOrMany<String>,
        /// The network.
        cidr: String,
    }

    /// Return the network that an address is in.
    struct CalcNet as "network.calc_net", Reads => calc_net {
        /// The address, perhaps with a slash and its mask.
        ip_addr: String,
        /// The mask, or its length.
        netmask: Option<String> = None,
    }

    /// Return a network's first address, mask and broadcast address.
    struct ConvertCidr as "network.convert_cidr", Reads => convert_cidr {
        /// The network.
        cidr: String,
    }

    /// Tell whether an address is a private one.
    struct IsPrivate as "network.is_private", Reads => network_is_private {
        /// The address.
        ip_addr: String,
    }

    /// Tell whether an address is a loopback one.
    struct IsLoopback as "network.is_loopback", Reads => is_loopback {
        /// The address.
        ip_addr: String,
    }

    /// Return the name of an address's PTR record.
    struct ReverseIp as "network.reverse_ip", Reads => reverse_ip {
        /// The address.
        ip_addr: String,
    }

    /// Return the host's name.
    struct GetHostname as "network.get_hostname", Reads => get_hostname {}

    /// Return the host's full name.
    struct GetFqdn as "network.get_fqdn", Reads => get_fqdn {}
}

fn ip_addrs(args: IpAddrs, cx: &Ctx) -> Result<Value> {
    let kind =
        args.r#type.as_deref().filter(|kind| args.selection.cidr.is_none() && ["public", "private"].contains(kind));
    let is_wanted =
        |address: IpAddr| address.is_ipv4() && kind.is_none_or(|kind| is_private(address) == (kind == "private"));
    Ok(args.selection.addresses(cx, &is_wanted))
}

fn ip_addrs6(args: IpAddrs6, cx: &Ctx) -> Result<Value> {
    Ok(args.selection.addresses(cx, &|address| address.is_ipv6()))
}

fn interface_ip(args: InterfaceIp, cx: &Ctx) -> Result<Value> {
    let address = interface(cx, &args.iface)?.addresses.into_iter().find(|(address, _)| address.is_ipv4());
    Ok(address.map(|(address, _)| address.to_string()).unwrap_or_default().into())
}

fn hw_addr(args: HwAddr, cx: &Ctx) -> Result<Value> {
    let octets = interface(cx, &args.iface)?.hardware_address;
    Ok(octets.iter().map(|octet| format!("{octet:02x}")).collect::<Vec<_>>().join(":").into())
}

fn network_subnets(args: Subnets, cx: &Ctx) -> Result<Value> {
    Ok(subnets(cx, &args.interfaces.0, false))
}

fn subnets6(_: Subnets6, cx: &Ctx) -> Result<Value> {
    Ok(subnets(cx, &[], true))
}

fn ip_networks(args: IpNetworks, cx: &Ctx) -> Result<Value> {
    Ok(args.networks.list(cx, false))
}

fn ip_networks6(args: IpNetworks6, cx: &Ctx) -> Result<Value> {
    Ok(args.networks.list(cx, true))
}

fn ip_hex_val(args: IpHexVal, _: &Ctx) -> Result<Value> {
    Ok(Value::Str(match plain_address(&args.ip)? {
        IpAddr::V4(address) => hex::encode_upper(address.octets()),
        IpAddr::V6(address) => hex::encode_upper(address.octets()),
    }))
}

fn fqdns(_: Fqdns, cx: &Ctx) -> Result<Value> {
    let addresses: Vec<_> = own(cx, &[]).iter().map(IpNet::addr).filter(|address| !address.is_loopback()).collect();
    Ok(map! { "fqdns" => cx.host().names_of(&addresses) }.into())
}

fn in_subnet(args: InSubnet, cx: &Ctx) -> Result<Value> {
    Ok(own(cx, &[]).iter().any(|net| !net.addr().is_loopback() && is_within(net.addr(), &args.cidr)).into())
}

fn ip_in_subnet(args: IpInSubnet, _: &Ctx) -> Result<Value> {
    let addresses = args.ip_addr.0.iter().map(|text| plain_address(text)).collect::<Result<Vec<_>>>()?;
    Ok(addresses.into_iter().any(|address| is_within(address, &args.cidr)).into())
}

fn calc_net(args: CalcNet, _: &Ctx) -> Result<Value> {
    let whole = args.netmask.iter().fold(args.ip_addr, |address, mask| format!("{address}/{mask}"));
    Ok(network_around(&whole)?.to_string().into())
}

fn convert_cidr(args: ConvertCidr, _: &Ctx) -> Result<Value> {
    let net = network_around(&args.cidr)?;
    let [first, mask, last] = [net.network(), net.netmask(), net.broadcast()].map(|address| address.to_string());
    Ok(map! { "network" => first, "netmask" => mask, "broadcast" => last }.into())
}

fn network_is_private(args: IsPrivate, _: &Ctx) -> Result<Value> {
    Ok(is_private(plain_address(&args.ip_addr)?).into())
}

fn is_loopback(args: IsLoopback, _: &Ctx) -> Result<Value> {
    Ok(plain_address(&args.ip_addr)?.is_loopback().into())
}

fn reverse_ip(args: ReverseIp, _: &Ctx) -> Result<Value> {
    Ok(Value::Str(match plain_address(&args.ip_addr)? {
        IpAddr::V4(address) => {
            address.octets().iter().rev().map(|octet| format!("{octet}.")).collect::<String>() + "in-addr.arpa"
        }
        IpAddr::V6(address) => {
            hex::encode(address.octets()).chars().rev().flat_map(|digit| [digit, '.']).collect::<String>() + "ip6.arpa"
        }
    }))
}

fn get_hostname(_: GetHostname, cx: &Ctx) -> Result<Value> {
    Ok(cx.host().uname().nodename.into())
}

fn get_fqdn(_: GetFqdn, cx: &Ctx) -> Result<Value> {
    Ok(cx.grains.get("fqdn")?.into())
}

/// The addresses of the interfaces that any of the globs matches, or of all if there is no glob.
fn own(cx: &Ctx, globs: &[String]) -> Vec<IpNet> {
    let is_named =
        |name: &str| globs.iter().flat_map(|list| list.split(',')).any(|glob| glob_matches(glob.trim(), name));
    let interfaces = cx.host().interfaces().into_iter().filter(|(name, _)| globs.is_empty() || is_named(name));
    let addresses = interfaces.flat_map(|(_, interface)| interface.addresses);
    addresses.filter_map(|(address, mask)| IpNet::with_netmask(address, mask).ok()).collect()
}

impl Selection {
    fn addresses(&self, cx: &Ctx, is_wanted: &dyn Fn(IpAddr) -> bool) -> Value {
        let mut addresses: BTreeSet<_> = own(cx, &self.interface.0).iter().map(IpNet::addr).collect();
        addresses.retain(|address| is_wanted(*address) && (self.include_loopback || !address.is_loopback()));
        addresses.retain(|address| self.cidr.as_ref().is_none_or(|cidr| is_within(*address, cidr)));
        addresses.iter().map(ToString::to_string).collect()
    }
}

fn subnets(cx: &Ctx, interfaces: &[String], ipv6: bool) -> Value {
    let nets = own(cx, interfaces).into_iter().filter(|net| net.addr().is_ipv6() == ipv6 && !net.addr().is_loopback());
    nets.map(|net| net.trunc()).collect::<BTreeSet<_>>().iter().map(ToString::to_string).collect()
}

/// As in Salt, a faulty network is logged and holds nothing.
fn is_within(address: IpAddr, cidr: &str) -> bool {
    exact_network(cidr).inspect_err(|error| log::error!("{error}")).is_ok_and(|network| network.contains(&address))
}

fn network_around(text: &str) -> Result<IpNet> {
    let address =
        Address::parse(text).ok_or_else(|| Error::execution(format!("'{text}' is not an address or network")))?;
    Ok(address.net.trunc())
}

fn unknown_interface<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let names = known.collect::<Vec<_>>().join("\", \"");
    Error::execution(format!("Interface \"{name}\" not in available interfaces: \"{names}\""))
}

fn interface(cx: &Ctx, name: &str) -> Result<Interface> {
    let mut all = cx.host().interfaces();
    all.shift_remove(name).ok_or_else(|| unknown_interface(name, all.keys().map(String::as_str)))
}

impl Networks {
    fn list(&self, cx: &Ctx, ipv6: bool) -> Value {
        let mut nets: BTreeSet<_> = own(cx, &self.interface.0).iter().map(IpNet::trunc).collect();
        nets.retain(|net| net.addr().is_ipv6() == ipv6 && (self.include_loopback || !net.addr().is_loopback()));
        let describe = |net: &IpNet| {
            let facts = map! {
                "address" => net.addr().to_string(),
                "netmask" => net.netmask().to_string(),
                "num_addresses" => 2_i128.saturating_pow((net.max_prefix_len() - net.prefix_len()).into()),
                "prefixlen" => u32::from(net.prefix_len()),
            };
            (net.to_string().into(), facts.into())
        };
        if self.verbose {
            Value::Map(nets.iter().map(describe).collect())
        } else {
            nets.iter().map(ToString::to_string).collect()
        }
    }
}
