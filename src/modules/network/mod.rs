//! `network.*`: the host's addresses, and sums on networks.

pub mod hostname;
pub mod links;
pub mod reach;

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::engine::{Ctx, Entry, Function, OneOrMany, args};
use crate::host::network::Interface;
use crate::render::salt_filters::network::{Address, exact_network, is_private, plain_address};
use crate::value::pattern::glob_matches;
use crate::value::{Error, Result, Value, map};

args! {
    struct Selection {
        /// Only these interfaces. Names may hold wildcards.
        interface: OneOrMany<String> = None,
        /// List loopback addresses too.
        include_loopback: bool = false,
        /// Only the addresses in this network.
        cidr: Option<String> = None,
    }

    /// List the host's IPv4 addresses.
    struct IpAddrs as "network.ip_addrs" | "network.ipaddrs", Reads {
        selection: Selection,
        /// Only the `public` or the `private` ones.
        r#type: Option<String> = None,
    }

    /// List the host's IPv6 addresses.
    struct IpAddrs6 as "network.ip_addrs6" | "network.ipaddrs6", Reads { selection: Selection }

    /// Return an interface's first IPv4 address.
    struct InterfaceIp as "network.interface_ip", Reads {
        /// The interface.
        iface: String,
    }

    /// Return an interface's hardware address.
    struct HwAddr as "network.hw_addr" | "network.hwaddr", Reads {
        /// The interface.
        iface: String,
    }

    /// List the IPv4 networks that the host is in.
    struct Subnets as "network.subnets", Reads {
        /// Only those of these interfaces.
        interfaces: OneOrMany<String> = None,
    }

    /// List the IPv6 networks that the host is in.
    struct Subnets6 as "network.subnets6", Reads {}

    struct Networks {
        /// Only those of these interfaces. Names may hold wildcards.
        interface: OneOrMany<String> = None,
        /// List loopback networks too.
        include_loopback: bool = false,
        /// Give each one's mask and size.
        verbose: bool = false,
    }

    /// List the IPv4 networks of some interfaces.
    struct IpNetworks as "network.ip_networks", Reads { networks: Networks }

    /// List the IPv6 networks of some interfaces.
    struct IpNetworks6 as "network.ip_networks6", Reads { networks: Networks }

    /// Return an address in hex digits.
    struct IpHexVal as "network.iphexval", Reads {
        /// The address.
        ip: String,
    }

    /// Return the names that the host's addresses resolve to, under `fqdns`.
    struct Fqdns as "network.fqdns", Reads {}

    /// Tell whether the host has an address in a network.
    struct InSubnet as "network.in_subnet", Reads {
        /// The network.
        cidr: String,
    }

    /// Tell whether an address is in a network.
    struct IpInSubnet as "network.ip_in_subnet", Reads {
        /// The address, or a list of which any may be.
        ip_addr: OneOrMany<String>,
        /// The network.
        cidr: String,
    }

    /// Return the network that an address is in.
    struct CalcNet as "network.calc_net", Reads {
        /// The address, perhaps with a slash and its mask.
        ip_addr: String,
        /// The mask, or its length.
        netmask: Option<String> = None,
    }

    /// Return a network's first address, mask and broadcast address.
    struct ConvertCidr as "network.convert_cidr", Reads {
        /// The network.
        cidr: String,
    }

    /// Tell whether an address is a private one.
    struct IsPrivate as "network.is_private", Reads {
        /// The address.
        ip_addr: String,
    }

    /// Tell whether an address is a loopback one.
    struct IsLoopback as "network.is_loopback", Reads {
        /// The address.
        ip_addr: String,
    }

    /// Return the name of an address's PTR record.
    struct ReverseIp as "network.reverse_ip", Reads {
        /// The address.
        ip_addr: String,
    }

    /// Return the host's name.
    struct GetHostname as "network.get_hostname", Reads {}

    /// Return the host's full name.
    struct GetFqdn as "network.get_fqdn", Reads {}
}

macro_rules! functions {
    ($($type:ident => $body:expr,)*) => {
        pub const FUNCTIONS: &[Entry] = &[$(Entry::of::<$type>()),*];
        $(impl Function for $type {
            type Output = Value;

            fn call(self, cx: &Ctx) -> Result<Value> {
                let body: fn(Self, &Ctx) -> Result<Value> = $body;
                body(self, cx)
            }
        })*
    };
}

functions! {
    IpAddrs => |given, cx| {
        let kind = given.r#type.as_deref().filter(|kind| given.selection.cidr.is_none() && ["public", "private"].contains(kind));
        let is_wanted = |address: IpAddr| address.is_ipv4() && kind.is_none_or(|kind| is_private(address) == (kind == "private"));
        Ok(given.selection.addresses(cx, &is_wanted))
    },
    IpAddrs6 => |given, cx| Ok(given.selection.addresses(cx, &|address| address.is_ipv6())),
    InterfaceIp => |given, cx| {
        let address = interface(cx, &given.iface)?.addresses.into_iter().find(|(address, _)| address.is_ipv4());
        Ok(address.map(|(address, _)| address.to_string()).unwrap_or_default().into())
    },
    HwAddr => |given, cx| {
        let octets = interface(cx, &given.iface)?.hardware_address;
        Ok(octets.iter().map(|octet| format!("{octet:02x}")).collect::<Vec<_>>().join(":").into())
    },
    Subnets => |given, cx| Ok(subnets(cx, &given.interfaces.0, false)),
    Subnets6 => |_, cx| Ok(subnets(cx, &[], true)),
    IpNetworks => |given, cx| Ok(given.networks.list(cx, false)),
    IpNetworks6 => |given, cx| Ok(given.networks.list(cx, true)),
    IpHexVal => |given, _| Ok(Value::Str(match plain_address(&given.ip)? {
        IpAddr::V4(address) => hex::encode_upper(address.octets()),
        IpAddr::V6(address) => hex::encode_upper(address.octets()),
    })),
    Fqdns => |_, cx| {
        let addresses: Vec<_> = own(cx, &[]).iter().map(IpNet::addr).filter(|address| !address.is_loopback()).collect();
        Ok(map! { "fqdns" => cx.host().names_of(&addresses) }.into())
    },
    InSubnet => |given, cx| {
        Ok(own(cx, &[]).iter().any(|net| !net.addr().is_loopback() && is_within(net.addr(), &given.cidr)).into())
    },
    IpInSubnet => |given, _| {
        let addresses = given.ip_addr.0.iter().map(|text| plain_address(text)).collect::<Result<Vec<_>>>()?;
        Ok(addresses.into_iter().any(|address| is_within(address, &given.cidr)).into())
    },
    CalcNet => |given, _| {
        let whole = given.netmask.iter().fold(given.ip_addr, |address, mask| format!("{address}/{mask}"));
        Ok(network_around(&whole)?.to_string().into())
    },
    ConvertCidr => |given, _| {
        let net = network_around(&given.cidr)?;
        let [first, mask, last] = [net.network(), net.netmask(), net.broadcast()].map(|address| address.to_string());
        Ok(map! { "network" => first, "netmask" => mask, "broadcast" => last }.into())
    },
    IsPrivate => |given, _| Ok(is_private(plain_address(&given.ip_addr)?).into()),
    IsLoopback => |given, _| Ok(plain_address(&given.ip_addr)?.is_loopback().into()),
    ReverseIp => |given, _| Ok(Value::Str(match plain_address(&given.ip_addr)? {
        IpAddr::V4(address) => address.octets().iter().rev().map(|octet| format!("{octet}.")).collect::<String>() + "in-addr.arpa",
        IpAddr::V6(address) => hex::encode(address.octets()).chars().rev().flat_map(|digit| [digit, '.']).collect::<String>() + "ip6.arpa",
    })),
    GetHostname => |_, cx| Ok(cx.host().uname().nodename.into()),
    GetFqdn => |_, cx| Ok(cx.grains.get("fqdn")?.into()),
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
