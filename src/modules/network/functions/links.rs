//! `network.*`: interfaces, routes and neighbours, as `ip` shows them.

use std::net::IpAddr;

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions};
use crate::host::Observer;
use crate::host::network::hardware_text;
use crate::modules::network::system::netlink::{Link, LinkAddress, Route};
use crate::render::salt_filters::network::plain_address;

functions! {
    /// Describe every interface, as `ip address` does.
    struct Interfaces as "network.interfaces", Reads => network_interfaces {}

    /// Describe an interface's IPv4 addresses.
    struct Interface as "network.interface", Reads => interface {
        /// The interface.
        iface: String,
    }

    /// List the interfaces that have an IPv4 address which starts with a text.
    struct IfaceStartsWith as "network.ifacestartswith", Reads => iface_starts_with {
        /// The text, such as `10.0`.
        cidr: String,
    }

    /// List the routes.
    struct Routes as "network.routes", Reads => network_routes {
        /// Only `inet` or `inet6`.
        family: Option<String> = None,
    }

    /// List the default routes.
    struct DefaultRoute as "network.default_route", Reads => default_route {
        /// Only `inet` or `inet6`.
        family: Option<String> = None,
    }

    /// Return the gateway, interface and source address by which an address is reached.
    struct GetRoute as "network.get_route", Reads => get_route {
        /// The address.
        ip: String,
    }

    /// Return the IPv4 address of each known neighbour, by its hardware address.
    struct Neighbours as "network.ip_neighs" | "network.ipneighs" | "network.arp", Reads => ip_neighs {}

    /// Return the IPv6 address of each known neighbour, by its hardware address.
    struct Neighbours6 as "network.ip_neighs6" | "network.ipneighs6", Reads => neighbours6 {}
}

fn network_interfaces(_: Interfaces, cx: &Ctx) -> Result<Map> {
    interfaces(cx.host())
}

fn interface(args: Interface, cx: &Ctx) -> Result<Value> {
    let all = interfaces(cx.host())?;
    let unknown = || super::unknown_interface(&args.iface, all.keys().filter_map(Value::as_str));
    Ok(all.get(args.iface.as_str()).ok_or_else(unknown)?.get("inet").cloned().unwrap_or_else(|| "".into()))
}

fn iface_starts_with(args: IfaceStartsWith, cx: &Ctx) -> Result<Value> {
    let primary = cx.host().link_addresses()?.into_iter().filter(|it| it.net.addr().is_ipv4() && !it.is_secondary);
    Ok(Value::from_iter(primary.filter(|own| own.net.addr().to_string().starts_with(&args.cidr)).map(|own| own.label)))
}

fn network_routes(args: Routes, cx: &Ctx) -> Result<Vec<Map>> {
    routes(cx.host(), args.family.as_deref(), false)
}

fn default_route(args: DefaultRoute, cx: &Ctx) -> Result<Vec<Map>> {
    routes(cx.host(), args.family.as_deref(), true)
}

fn get_route(args: GetRoute, cx: &Ctx) -> Result<Map> {
    let route = cx.host().route_to(plain_address(&args.ip)?)?;
    let [gateway, source] = [route.gateway, route.source].map(|address| address.map(|it| it.to_string()));
    let interface = name_of(&cx.host().links()?, route.link);
    Ok(map! { "destination" => args.ip, "gateway" => gateway, "interface" => interface, "source" => source })
}

fn ip_neighs(_: Neighbours, cx: &Ctx) -> Result<Map> {
    neighbours(cx.host(), false)
}

fn neighbours6(_: Neighbours6, cx: &Ctx) -> Result<Map> {
    neighbours(cx.host(), true)
}

fn name_of(links: &[Link], index: u32) -> String {
    links.iter().find(|link| link.index == index).map(|link| link.name.clone()).unwrap_or_default()
}

fn interfaces(host: &Observer) -> Result<Map> {
    let (links, addresses) = (host.links()?, host.link_addresses()?);
    let describe = |link: &Link| {
        let mut description = map! { "up" => link.is_up };
        let parent = link.parent.map(|parent| match parent {
            (0, _) => "NONE".into(),
            (index, true) => format!("if{index}"),
            (index, false) => name_of(&links, index),
        });
        description.extend(parent.map(|name| ("parent".into(), name.into())));
        description.extend(hardware_text(&link.hardware_address).map(|text| ("hwaddr".into(), text.into())));
        for (list, entry) in addresses.iter().filter(|address| address.link == link.index).map(described) {
            if let Value::List(entries) = description.entry(list.into()).or_insert_with(|| Value::List(Vec::new())) {
                entries.push(entry.into());
            }
        }
        ((&link.name).into(), description.into())
    };
    Ok(links.iter().map(describe).collect())
}

/// The list that an address goes into, and its entry there.
fn described(own: &LinkAddress) -> (&'static str, Map) {
    let address = own.net.addr().to_string();
    if own.net.addr().is_ipv6() {
        let scope = match own.scope {
            0 => "global".into(),
            200 => "site".into(),
            253 => "link".into(),
            254 => "host".into(),
            other => other.to_string(),
        };
        let length = own.net.prefix_len().to_string();
        return ("inet6", map! { "address" => address, "prefixlen" => length, "scope" => scope });
    }
    let mut entry = map! {
        "address" => address,
        "netmask" => own.net.netmask().to_string(),
        "broadcast" => own.broadcast.map(|address| address.to_string()),
        "label" => &own.label,
    };
    if own.is_secondary {
        entry.shift_insert(0, "type".into(), "inet".into());
    }
    (if own.is_secondary { "secondary" } else { "inet" }, entry)
}

fn routes(host: &Observer, family: Option<&str>, only_default: bool) -> Result<Vec<Map>> {
    if let Some(other) = family.filter(|family| !["inet", "inet6"].contains(family)) {
        return Err(Error::execution(format!("Invalid address family {other}")).hint("use inet or inet6"));
    }
    let family_of = |route: &Route| if route.destination.addr().is_ipv6() { "inet6" } else { "inet" };
    let (links, mut routes) = (host.links()?, host.routes()?);
    // Salt lists the main table for IPv4, and every table for IPv6.
    routes.retain(|route| family_of(route) == "inet6" || (route.is_in_main_table && !route.is_local));
    routes.retain(|route| family.is_none_or(|family| family == family_of(route)));
    routes.retain(|route| !only_default || route.destination.prefix_len() == 0);
    let describe = |route: &Route| {
        let net = route.destination;
        let (destination, netmask, no_gateway) = match net.addr() {
            IpAddr::V4(address) => (address.to_string(), net.netmask().to_string(), "0.0.0.0"),
            IpAddr::V6(_) => (net.to_string(), String::new(), "::"),
        };
        map! {
            "addr_family" => family_of(route),
            "destination" => destination,
            "gateway" => route.gateway.map_or(no_gateway.into(), |address| address.to_string()),
            "netmask" => netmask,
            "flags" => if route.gateway.is_some() { "UG" } else { "U" },
            "interface" => name_of(&links, route.link),
        }
    };
    Ok(routes.iter().map(describe).collect())
}

fn neighbours(host: &Observer, ipv6: bool) -> Result<Map> {
    let known = host.neighbours()?.into_iter().filter(|(address, _)| address.is_ipv6() == ipv6);
    Ok(known
        .filter_map(|(address, octets)| Some((hardware_text(&octets)?.into(), address.to_string().into())))
        .collect())
}
