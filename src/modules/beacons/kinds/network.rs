//! The beacon `network_settings`.

use std::collections::HashMap;
use std::net::IpAddr;

use super::{Built, polled};
use crate::base::fields::Fields;
use crate::base::pattern::Regex;
use crate::base::{Map, Result, Value, map};
use crate::host::Observer;

/// Salt's name for each, and its file in /sys/class/net.
const ATTRIBUTES: [(&str, &str); 14] = [
    ("address", "address"),
    ("broadcast", "broadcast"),
    ("carrier", "carrier"),
    ("carrier_changes", "carrier_changes"),
    ("group", "netdev_group"),
    ("ifi_type", "type"),
    ("ifname", ""),
    ("index", "ifindex"),
    ("ipaddr", ""),
    ("linkmode", "link_mode"),
    ("mtu", "mtu"),
    ("operstate", "operstate"),
    ("promiscuity", "flags"),
    ("txqlen", "tx_queue_len"),
];

struct Wanted {
    /// An interface, or else a pattern for some.
    name: String,
    pattern: Regex,
    /// Each with its file, and the only value that is of interest.
    attributes: Vec<(&'static str, &'static str, Option<Value>)>,
}

impl Wanted {
    fn read(name: String, given: &Value) -> Result<Self> {
        let (mut fields, mut attributes) = (Fields::of(given)?, Vec::new());
        for (key, file) in ATTRIBUTES {
            let mut options = Fields::of(&fields.take(key).unwrap_or_default())?;
            let only = options.take("onvalue");
            options.finish()?;
            attributes.extend(given.get(key).map(|_| (key, file, only)));
        }
        fields.finish()?;
        Ok(Self { pattern: Regex::new(&name)?, name, attributes })
    }
}

fn attribute(host: &Observer, interface: &str, addresses: &[(IpAddr, IpAddr)], key: &str, file: &str) -> Value {
    let with_prefix = |(address, mask): &(IpAddr, IpAddr)| {
        vec![Value::from(address.to_string()), ipnet::ip_mask_to_prefix(*mask).ok().map(u32::from).into()]
    };
    let text = || host.peek(format!("/sys/class/net/{interface}/{file}")).unwrap_or_default().trim().to_owned();
    match key {
        "ifname" => interface.into(),
        "ipaddr" => addresses.iter().map(with_prefix).collect(),
        "address" | "broadcast" => text().into(),
        "operstate" => text().to_uppercase().into(),
        "promiscuity" => {
            let flags = i32::from_str_radix(text().trim_start_matches("0x"), 16).unwrap_or(0);
            i32::from(flags & libc::IFF_PROMISC != 0).into()
        }
        // The carrier of an interface that is down cannot be read.
        _ => text().parse::<i64>().unwrap_or(0).into(),
    }
}

pub fn network_settings(fields: &mut Fields) -> Built {
    let all_wanted = fields.each("interfaces", Wanted::read)?;
    let coalesces = fields.flag("coalesce")?.unwrap_or(false);
    let mut last: Option<HashMap<(String, &str), Value>> = None;
    polled(move |cx, events| {
        let (interfaces, mut now, mut changes) = (cx.host().interfaces(), HashMap::new(), Map::new());
        for (name, interface) in &interfaces {
            let mut change = Map::new();
            for wanted in &all_wanted {
                let is_meant = match interfaces.contains_key(&wanted.name) {
                    true => wanted.name == *name,
                    false => wanted.pattern.occurs_in(name)?,
                };
                for (key, file, only) in wanted.attributes.iter().filter(|_| is_meant) {
                    let (place, value) =
                        ((name.clone(), *key), attribute(cx.host(), name, &interface.addresses, key, file));
                    let is_new = last.as_ref().is_some_and(|last| last.get(&place) != Some(&value));
                    if is_new && only.as_ref().is_none_or(|only| *only == value) {
                        change.insert((*key).into(), value.clone());
                    }
                    now.insert(place, value);
                }
            }
            changes.extend((!change.is_empty()).then(|| (name.into(), change.into())));
        }
        last = Some(now);
        if coalesces {
            events.extend((!changes.is_empty()).then(|| map! { "tag" => "result", "changes" => changes }));
        } else {
            let event = |(name, change): (Value, Value)| map! { "tag" => name.clone(), "interface" => name, "change" => change };
            events.extend(changes.into_iter().map(event));
        }
        Ok(())
    })
}
