//! IP addresses and networks, as Python's `ipaddress` reads them.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::call::{Call, fault, items, text, within_limit};
use super::{Table, table};
use crate::base::{Map, Result, Value};

pub const FILTERS: Table = table! {
    "is_ip"("options") => |call| Ok(accepted(call.value, None, call)?.is_some().into()),
    "is_ipv4"("options") => |call| Ok(accepted(call.value, Some(4), call)?.is_some().into()),
    "is_ipv6"("options") => |call| Ok(accepted(call.value, Some(6), call)?.is_some().into()),
    "ipaddr"("options") => |call| each(call, None, |address| Ok(address.to_string().into())),
    "ipv4"("options") => |call| each(call, Some(4), |address| Ok(address.to_string().into())),
    "ipv6"("options") => |call| each(call, Some(6), |address| Ok(address.to_string().into())),
    "ip_host"("options", "version") => |call| {
        each_or_none(call, |address| Ok(Address { has_prefix: true, ..address.clone() }.to_string().into()))
    },
    "network_hosts"("options", "version") => |call| each_or_none(call, hosts),
    "network_size"("options", "version") => |call| each_or_none(call, |address| {
        let size = 2_i128.checked_pow(address.host_bits());
        size.map(Value::Int).ok_or_else(|| fault("the network has too many addresses to count"))
    }),
    "ipwrap"() => |call| Ok(match call.value {
        Value::List(items) => items.iter().map(bracketed).collect(),
        one => bracketed(one),
    }),
    "filter_by_networks"("networks") => within_networks,
    "mac_str_to_bytes"() => |call| {
        let mac = text(call.value)?;
        let digits = mac.get(2..3).filter(|_| mac.len() == 17).map_or_else(|| mac.into(), |mark| mac.replace(mark, ""));
        let octets = hex::decode(digits).ok().filter(|octets| octets.len() == 6);
        octets.map(Value::Bytes).ok_or_else(|| fault(format!("'{mac}' is not a MAC address")))
    },
};

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

/// An address, perhaps with the length of its network's prefix.
#[derive(Clone)]
pub struct Address {
    pub net: IpNet,
    has_prefix: bool,
    /// Empty, or such as `%eth0`.
    zone: String,
}

impl Address {
    /// After a slash comes a length, a netmask or a hostmask.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
        let (address, zone) =
            address.split_at(address.find('%').filter(|_| text.contains(':')).unwrap_or(address.len()));
        let address: IpAddr = address.parse().ok()?;
        let net = match prefix {
            None => address.into(),
            Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                IpNet::new(address, digits.parse().ok()?).ok()?
            }
            Some(mask) => {
                let mask: Ipv4Addr = mask.parse().ok().filter(|_| address.is_ipv4())?;
                [mask, !mask].into_iter().find_map(|mask| IpNet::with_netmask(address, mask.into()).ok())?
            }
        };
        Some(Self { net, has_prefix: prefix.is_some(), zone: zone.into() })
    }

    fn host_bits(&self) -> u32 {
        (self.net.max_prefix_len() - self.net.prefix_len()).into()
    }

    fn is(&self, kind: &str) -> bool {
        let address = self.net.addr();
        match kind {
            "global" | "public" => !is_private(address),
            "private" => is_private(address),
            "link-local" | "linklocal" | "link_local" | "ll" => is_in("169.254.0.0/16 fe80::/10", address),
            "site-local" | "site_local" | "sl" => is_in("fec0::/10", address),
            "loopback" | "lo" => address.is_loopback(),
            "multicast" => address.is_multicast(),
            "reserved" => is_in(RESERVED, address),
            "unspecified" => address.is_unspecified(),
            _ => true,
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.net.addr(), self.zone)?;
        if self.has_prefix { write!(f, "/{}", self.net.prefix_len()) } else { Ok(()) }
    }
}

pub fn plain_address(text: &str) -> Result<IpAddr> {
    let address = Address::parse(text).filter(|address| !address.has_prefix);
    address.map(|address| address.net.addr()).ok_or_else(|| fault(format!("'{text}' is not an IP address")))
}

/// Refuses one whose host bits are set.
pub fn exact_network(text: &str) -> Result<IpNet> {
    let net = Address::parse(text).map(|address| address.net).filter(|net| net.trunc() == *net);
    net.ok_or_else(|| fault(format!("'{text}' is not a network")).hint("write it like 192.0.2.0/24"))
}

pub fn is_private(address: IpAddr) -> bool {
    is_in(PRIVATE, address.to_canonical())
}

fn is_in(networks: &str, address: IpAddr) -> bool {
    networks.split(' ').any(|network| network.parse::<IpNet>().is_ok_and(|network| network.contains(&address)))
}

fn accepted(value: &Value, version: Option<usize>, call: &Call) -> Result<Option<Address>> {
    let address = match value {
        Value::Str(text) => Address::parse(text),
        number => {
            let short = number.as_int().map(|bits| Ipv4Addr::from_bits(bits).to_string());
            let text = short.or_else(|| number.as_int().map(|bits| Ipv6Addr::from_bits(bits).to_string()));
            text.and_then(|text| Address::parse(&text))
        }
    };
    let options = call.text_or("options", "")?;
    Ok(address.filter(|address| {
        version.is_none_or(|version| version == if address.net.addr().is_ipv4() { 4 } else { 6 })
            && options.split(',').all(|option| address.is(option.trim()))
    }))
}

/// Converts one address, or those of a list with IPv4 first.
fn each(call: &Call, version: Option<usize>, convert: fn(&Address) -> Result<Value>) -> Result<Value> {
    match call.value {
        Value::Str(_) => accepted(call.value, version, call)?.map_or(Ok(Value::Null), |address| convert(&address)),
        Value::List(items) => {
            let addresses = items.iter().filter_map(|item| accepted(item, version, call).transpose());
            let (v4, v6) =
                addresses.collect::<Result<Vec<_>>>()?.into_iter().partition::<Vec<_>, _>(|a| a.net.addr().is_ipv4());
            v4.iter().chain(&v6).map(convert).collect()
        }
        _ => Ok(Value::Null),
    }
}

fn each_or_none(call: &Call, convert: fn(&Address) -> Result<Value>) -> Result<Value> {
    let found = each(call, call.count("version")?, convert)?;
    Ok(if found.is_truthy() { found } else { Value::Null })
}

fn hosts(address: &Address) -> Result<Value> {
    within_limit(2_usize.saturating_pow(address.host_bits()))?;
    // In IPv6 the first address is the routers'.
    let skipped = usize::from(address.net.addr().is_ipv6() && address.host_bits() > 1);
    Ok(address.net.hosts().skip(skipped).map(|host| format!("{host}{}", address.zone)).collect())
}

fn bracketed(value: &Value) -> Value {
    let address = value.as_str().and_then(Address::parse);
    let address = address.filter(|address| address.net.addr().is_ipv6() && !address.has_prefix);
    address.map_or_else(|| value.clone(), |address| format!("[{address}]").into())
}

fn within_networks(call: &Call) -> Result<Value> {
    let networks = call.required("networks")?;
    if networks.is_null() {
        return Ok(call.value.clone());
    }
    let networks = items(networks)?.iter().map(|network| exact_network(text(network)?)).collect::<Result<Vec<_>>>()?;
    let sift = |addresses: &Value| {
        let mut kept = Vec::new();
        for item in &*items(addresses)? {
            let address = plain_address(text(item)?)?;
            kept.extend(networks.iter().filter(|network| network.contains(&address)).map(|_| item.clone()));
        }
        Ok(Value::List(kept))
    };
    let Value::Map(lists) = call.value else { return sift(call.value) };
    lists.iter().map(|(name, addresses)| Ok((name.clone(), sift(addresses)?))).collect::<Result<Map>>().map(Value::Map)
}
