//! An interface's static routes: scripts on Debian, lists on RHEL.

use super::edit::{Edit, Family, check_name, check_plain};
use super::redhat::SCRIPTS;
use crate::base::{Error, Map, Result};
use crate::engine::OneOrMany;
use crate::host::Observer;
use crate::host::lines::one_line;
use crate::modules::options::Options;

pub fn files(family: Family, name: &str) -> Result<[String; 2]> {
    check_name(name)?;
    Ok(match family {
        // run-parts passes over a name with a dot.
        Family::Debian => {
            ["up", "down"].map(|when| format!("/etc/network/if-{when}.d/route-{}", name.replace('.', "_")))
        }
        Family::RedHat { .. } => ["route", "route6"].map(|kind| format!("{SCRIPTS}/{kind}-{name}")),
    })
}

pub fn edit(host: &Observer, family: Family, name: &str, mut options: Options) -> Result<Edit> {
    const ACTIONS: [&str; 2] = ["add", "del"];
    let routes: OneOrMany<Map> = options.take("routes")?.ok_or_else(|| {
        Error::execution(format!(
            "Invalid option -- Route interface: {name}, Option: routes, Expected: [List of routes]"
        ))
    })?;
    options.refuse_rest("network.routes")?;
    let is_debian = family == Family::Debian;
    let header = |action| format!("#!/bin/sh\n# {action}\ntest \"${{IFACE}}\" = \"{name}\" || exit 0\n");
    let mut texts = if is_debian { ACTIONS.map(header) } else { Default::default() };
    for mut route in routes.0 {
        route.retain(|_, value| !value.is_null());
        let mut route = Options(route);
        let title = route.text("name")?.map(|title| format!("# {title}")).unwrap_or_default();
        one_line("A route's name", &title)?;
        let mut part = |key, before: &str| {
            let text = route.text(key)?.filter(|text| text != "0" || key != "metric");
            text.map_or(Ok(String::new()), |text| check_plain(key, &text).map(|()| format!("{before}{text}")))
        };
        let (address, mask) = (part("ipaddr", "")?, part("netmask", "/")?);
        let (via, metric) = (part("gateway", "via ")?, part("metric", " metric ")?);
        route.refuse_rest("A route")?;
        if address.is_empty() {
            return Err(Error::execution("ipaddr is a required setting for a route"));
        }
        if is_debian {
            let title = if title.is_empty() { title } else { title + "\n" };
            for (text, action) in texts.iter_mut().zip(ACTIONS) {
                *text += &format!("{title}ip route {action} {address}{mask} {via} dev {name}{metric}\n");
            }
        } else {
            let is_ipv6 = address.contains(':') || (address == "default" && via.contains(':'));
            let way = if via.is_empty() { format!("dev {name}") } else { via };
            texts[usize::from(is_ipv6)] += &format!("{title}\n{address}{mask} {way}{metric}\n");
        }
    }
    let edit = Edit::replacing(host, family, files(family, name)?.into_iter().zip(texts).collect())?;
    Ok(Edit { mode: is_debian.then_some(0o755), ..edit })
}
