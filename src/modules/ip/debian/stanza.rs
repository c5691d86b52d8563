//! From Salt's options to ifupdown's stanzas.

use std::net::{IpAddr, Ipv4Addr};

use super::file::{Definition, OPTIONS, Stanza, is_in};
use crate::base::{Error, Result, Value};
use crate::engine::{FromArgument, OneOrMany};
use crate::host::lines::one_line;
use crate::modules::ip::bond;
use crate::modules::ip::edit::{Family, Interface, ON_OFF, link_settings};
use crate::modules::options::Options;

const ONLY_FOR: [&str; 2] = [
    "metric pointopoint hostname leasehours leasetime vendor client bootfile server dstaddr provider unit options network",
    "autoconf privext dhcp media accept_ra preferred-lifetime dad-attempts dad-interval",
];
const METHODS: [&str; 2] = ["bootp dhcp static manual loopback ppp", "auto loopback static manual dhcp v4tunnel 6to4"];
const FAMILIES: [&str; 2] = ["inet", "inet6"];

fn key_of(option: &str) -> String {
    match option {
        "dns" => "dns-nameservers".into(),
        "search" => "dns-search".into(),
        "hwaddr" => "hwaddress".into(),
        "ipaddr" | "addr" => "address".into(),
        "ipaddrs" | "addrs" | "ipaddresses" => "addresses".into(),
        "accept_ra" => option.into(),
        _ => option.trim_end_matches("_cmds").replace('_', "-"),
    }
}

fn suits(family: usize, key: &str, value: &str) -> bool {
    let address = value.split('/').next().and_then(|it| it.parse::<IpAddr>().ok());
    let number = value.parse::<u32>().ok();
    match key {
        _ if is_in(ONLY_FOR[1 - family], key) => false,
        "proto" => is_in(METHODS[family], value),
        "address" | "addresses" | "gateway" => address.is_some_and(|it| usize::from(it.is_ipv6()) == family),
        "broadcast" => family == 0,
        "netmask" if family == 0 => number.is_some_and(|it| it <= 32) || value.parse::<Ipv4Addr>().is_ok(),
        "netmask" => number.is_some_and(|it| it <= 128),
        "mtu" | "metric" | "ttl" | "autoconf" | "privext" | "dhcp" | "accept_ra" => number.is_some(),
        _ => true,
    }
}

fn items(option: &str, value: Value) -> Result<Vec<String>> {
    let value = value.as_bool().map_or(value, |is_on| Value::Int(is_on.into()));
    let items =
        OneOrMany::<String>::from_argument(value, None).map_err(|why| Error::execution(format!("'{option}' {why}")));
    Ok(items?.0.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect())
}

/// The options that come with a kind of interface. Both families get them.
fn of_kind(Interface { name, kind, .. }: &Interface, options: &mut Options) -> Result<Vec<(String, String)>> {
    let mut all = Vec::new();
    let members = |options: &mut Options, option| {
        let missing = || Error::execution(format!("{option} is a required setting for {kind} interfaces"));
        Ok::<_, Error>(items(option, options.take(option)?.ok_or_else(missing)?)?.join(" "))
    };
    match *kind {
        "eth" => {}
        "slave" => {
            all.push(("bond-master".into(), options.required("master", "slave interfaces")?));
            options.0.insert("proto".into(), "manual".into());
        }
        "vlan" => {
            let given = options.text("vlan-raw-device")?.or(options.text("vlan_raw_device")?);
            all.push((
                "vlan-raw-device".into(),
                given.unwrap_or(name.rsplit_once('.').map_or(*name, |it| it.0).into()),
            ));
        }
        "bond" => {
            all.push(("bond-slaves".into(), members(options, "slaves")?));
            all.extend(
                bond::settings(Family::Debian, options)?.into_iter().map(|(key, it)| (format!("bond-{key}"), it)),
            );
        }
        "bridge" => {
            all.push(("bridge_ports".into(), members(options, "ports")?));
            all.extend(options.switch("stp", ON_OFF)?.map(|value| ("bridge_stp".into(), value)));
            for key in "ageing fd gcint hello maxage bridgeprio maxwait hw pathcost portprio waitport".split(' ') {
                all.extend(options.text(key)?.map(|value| (format!("bridge_{key}"), value)));
            }
        }
        _ => return Err(Error::execution(format!("natron does not support interfaces of type {kind} on this system"))),
    }
    for (key, value) in link_settings(options)? {
        let group = match key {
            "speed" | "duplex" => "link",
            "autoneg" => "ethernet",
            _ => "offload",
        };
        all.push((format!("{group}-{key}"), value));
    }
    Ok(all)
}

/// Leaves in `options` those that it does not know.
pub fn wanted(interface: &Interface, options: &mut Options) -> Result<Definition> {
    let (common, is_hotplug) = (of_kind(interface, options)?, options.is_set("hotplug")?);
    let is_off = [options.take("enable_ipv4")? == Some(false), options.take("enable_ipv6")? == Some(false)];
    let mut given = Vec::new();
    for (option, value) in std::mem::take(&mut options.0) {
        let name = option.to_string();
        let family = ["ipv4", "ipv6"].iter().position(|prefix| name.starts_with(prefix));
        let key = key_of(name[if family.is_some() { 4 } else { 0 }..].trim_start_matches('_'));
        if !is_in(OPTIONS, &key) && !is_in("proto addresses", &key) {
            options.0.insert(option, value);
            continue;
        }
        let mut values = items(&name, value)?;
        if key.starts_with("dns-") && !values.is_empty() {
            values = vec![values.join(" ").split_whitespace().collect::<Vec<_>>().join(" ")];
        }
        given.push((family.or(is_in("address gateway proto", &key).then_some(0)), key, name, values));
    }
    // The method comes first, a family's own option before one for both, and the main address before the others.
    given.sort_by_key(|(family, key, ..)| (key != "proto", key == "addresses", family.is_none()));
    let (mut stanzas, mut own): ([Option<Stanza>; 2], Vec<_>) = Default::default();
    for (family, key, name, values) in &given {
        own.extend(family.map(|family| (family, key)));
        for value in values {
            let mut suited = (0..2).filter(|at| family.is_none_or(|it| it == *at) && suits(*at, key, value)).peekable();
            let (is_valid, mut is_placed) = (suited.peek().is_some(), false);
            for at in suited {
                if is_off[at] || (family.is_none() && key != "addresses" && own.contains(&(at, key))) {
                    is_placed = true;
                } else if key == "proto" {
                    stanzas[at] = Some(Stanza { header: format!("{} {value}", FAMILIES[at]), options: common.clone() });
                    is_placed = true;
                } else if let Some(stanza) = &mut stanzas[at] {
                    stanza.options.push((key.replace("addresses", "address"), value.clone()));
                    is_placed = true;
                }
            }
            if !is_valid {
                return Err(Error::execution(format!("'{name}' cannot be {value}")));
            } else if !is_placed {
                return Err(
                    Error::execution(format!("'{name}' needs a method")).hint("set proto, or ipv6proto for IPv6")
                );
            }
        }
    }
    let stanzas: Vec<_> = stanzas.into_iter().flatten().collect();
    if stanzas.is_empty() {
        return Err(Error::execution("proto or ipv6proto is a required setting on this system"));
    }
    for (key, value) in stanzas.iter().flat_map(|stanza| &stanza.options) {
        one_line(key, value)?;
        if value.ends_with('\\') {
            return Err(Error::execution(format!("{key} ends in a backslash, which would join it to the next line")));
        }
    }
    Ok(Definition { is_auto: interface.is_enabled, is_hotplug, stanzas })
}
