//! Networks, and the containers on them.

use super::compare::tidy;
use super::values::{pairs, text_map, texts};
use super::{Engine, escaped};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::FromArgument;
use crate::host::Host;

/// Options that the engine or its settings give every network.
const USUAL_OPTIONS: [&str; 4] =
    ["com.docker.network.enable_ipv4", "com.docker.network.enable_ipv6", "com.docker.network.driver.mtu", "isolate"];

fn unknown(kind: &str, name: &str) -> Error {
    Error::unsupported(format!("natron does not support the {kind} option '{name}'"))
}

fn invalid(name: &str) -> impl Fn(String) -> Error {
    move |why| Error::invocation(format!("'{name}' {why}"))
}

/// Adds an option to a pool of addresses.
fn add_to_pool(pool: &mut Map, name: &str, value: &Value) -> Result<()> {
    let (field, value) = match name {
        "subnet" => ("Subnet", value.clone()),
        "gateway" => ("Gateway", value.clone()),
        "iprange" | "ip_range" => ("IPRange", value.clone()),
        "aux_addresses" | "aux_address" => ("AuxiliaryAddresses", text_map(value).into()),
        _ => return Err(unknown("network", name)),
    };
    pool.insert(field.into(), value);
    Ok(())
}

/// The body of the request to create a network.
pub fn request(name: &str, options: &Map) -> Result<Map> {
    let (mut body, mut ipam) = (map! { "Name" => name, "CheckDuplicate" => true }, map! { "Driver" => "default" });
    let (mut pools, mut pool) = (Vec::new(), Map::new());
    for (name, value) in options.iter().filter(|(_, value)| !value.is_null()) {
        let name = &*name.to_string();
        let flag = || bool::from_argument(value.clone(), None).map_err(invalid(name));
        match name {
            "driver" => body.extend(map! { "Driver" => value.to_string() }),
            "scope" => body.extend(map! { "Scope" => value.to_string() }),
            "options" | "driver_opts" | "driver_opt" => body.extend(map! { "Options" => option_map(value) }),
            "labels" => body.extend(map! { "Labels" => text_map(value) }),
            "check_duplicate" => body.extend(map! { "CheckDuplicate" => flag()? }),
            "enable_ipv6" | "ipv6" => body.extend(map! { "EnableIPv6" => flag()? }),
            "internal" => body.extend(map! { "Internal" => flag()? }),
            "attachable" => body.extend(map! { "Attachable" => flag()? }),
            "ingress" => body.extend(map! { "Ingress" => flag()? }),
            "ipam" => ipam.extend(Map::from_argument(value.clone(), None).map_err(invalid(name))?),
            "ipam_driver" => ipam.extend(map! { "Driver" => value.to_string() }),
            "ipam_opts" => ipam.extend(map! { "Options" => text_map(value) }),
            "ipam_pools" => {
                for given in value.as_list().unwrap_or(std::slice::from_ref(value)) {
                    let mut pool = Map::new();
                    pairs(given, '=').iter().try_for_each(|(name, value)| add_to_pool(&mut pool, name, value))?;
                    pools.push(pool);
                }
            }
            _ => add_to_pool(&mut pool, name, value)?,
        }
    }
    pools.extend((!pool.is_empty()).then_some(pool));
    ipam.entry("Config".into()).or_insert(pools.into());
    Ok(body.with("IPAM", ipam.into()))
}

/// Drivers read `true`, and not Python's `True`.
fn option_map(value: &Value) -> Map {
    let word = |(key, it): (Value, Value)| match it.as_str() {
        Some(word @ ("True" | "False")) => (key, word.to_lowercase().into()),
        _ => (key, it),
    };
    text_map(value).into_iter().map(word).collect()
}

/// How a network differs from a [`request`].
pub fn differences(network: &Value, wanted: &Map) -> Map {
    let (mut found, wanted) = (Map::new(), Value::from(wanted.clone()));
    let both = |path: &str| [network, &wanted].map(|it| tidy(it.traverse(path, ":").cloned().unwrap_or_default()));
    let change = |[old, new]: [Value; 2]| Value::from(map! { "old" => old, "new" => new });
    for key in ["Driver", "Scope", "EnableIPv6", "Internal", "Attachable", "Ingress", "Labels"] {
        let [old, new] = match (key, both(key)) {
            ("Driver", [old, Value::Null]) => [old, "bridge".into()],
            ("Scope", [_, Value::Null]) => continue,
            (_, both) => both,
        };
        if old != new && (old.is_truthy() || new.is_truthy()) {
            found.insert(key.into(), change([old, new]));
        }
    }
    let [old, new] = both("Options").map(|it| option_map(&it));
    let keys = old.keys().filter(|key| !USUAL_OPTIONS.contains(&&*key.to_string())).chain(new.keys());
    let changed = keys.map(|key| (key.clone(), [&old, &new].map(|it| it.get(key).cloned().unwrap_or_default())));
    let options: Map = changed.filter(|(_, [old, new])| old != new).map(|(key, both)| (key, change(both))).collect();
    found.extend((!options.is_empty()).then(|| ("Options".into(), options.into())));

    let (mut ipam, pools) = (Map::new(), both("IPAM:Config"));
    let [old, new] = pools.each_ref().map(|it| it.as_list().unwrap_or_default());
    // The engine chooses a subnet for each family that was given none, and a gateway for each subnet.
    let is_v6 = |pool: &Value| pool.get("Subnet").is_some_and(|subnet| subnet.to_string().contains(':'));
    let fits = |old: &Value, new: &Value| {
        let is_same = |key| old.get(key) == new.get(key) || (key == "Gateway" && new.get(key).is_none());
        ["Subnet", "Gateway", "IPRange", "AuxiliaryAddresses"].into_iter().all(is_same)
    };
    let is_wanted =
        |pool: &Value| new.iter().any(|it| fits(pool, it)) || !new.iter().any(|it| is_v6(it) == is_v6(pool));
    if !old.iter().all(is_wanted) || !new.iter().all(|pool| old.iter().any(|it| fits(it, pool))) {
        ipam.insert("Config".into(), change(pools.clone()));
    }
    let driver = both("IPAM:Driver");
    ipam.extend((driver[0] != driver[1]).then(|| ("Driver".into(), change(driver))));
    let options = both("IPAM:Options");
    ipam.extend((options[1].is_truthy() && options[0] != options[1]).then(|| ("Options".into(), change(options))));
    found.extend((!ipam.is_empty()).then(|| ("IPAM".into(), ipam.into())));
    found
}

/// A container's options on one network, in the form of `compare::endpoints`.
pub fn endpoint(options: &Value) -> Result<Value> {
    let (mut endpoint, mut addresses) = (Map::new(), Map::new());
    for (name, value) in pairs(options, '=') {
        let list = || texts(&value).map_err(invalid(&name));
        match &*name {
            _ if value.is_null() => return Err(invalid(&name)("is missing a value".into())),
            "aliases" => endpoint.extend(map! { "Aliases" => list()? }),
            "links" => endpoint.extend(map! { "Links" => list()? }),
            "ipv4_address" => addresses.extend(map! { "IPv4Address" => value.to_string() }),
            "ipv6_address" => addresses.extend(map! { "IPv6Address" => value.to_string() }),
            "link_local_ips" => addresses.extend(map! { "LinkLocalIPs" => list()? }),
            _ => return Err(unknown("endpoint", &name)),
        }
    }
    Ok(tidy(endpoint.with("IPAMConfig", addresses.into()).into()))
}

/// The `networks` argument: names, each perhaps with options.
pub fn endpoints(networks: &Value) -> Result<Map> {
    pairs(networks, '=').into_iter().map(|(name, options)| Ok((name.into(), endpoint(&options)?))).collect()
}

/// The ids and names of the running containers on it.
pub fn members(network: &Value) -> Vec<(String, String)> {
    let all = network.get("Containers").and_then(Value::as_map).into_iter().flatten();
    all.filter_map(|(id, about)| Some((id.to_string(), about.get("Name")?.to_string()))).collect()
}

impl Engine {
    /// By its name or id, but not by a short start of an id.
    pub fn network(&self, name: &str) -> Result<Option<Value>> {
        let found = self.look_up(&format!("/networks/{}", escaped(name)))?;
        Ok(found.filter(|about| about.get("Name") == Some(&name.into()) || name.len() >= 12))
    }

    pub fn existing_network(&self, name: &str) -> Result<Value> {
        self.network(name)?.ok_or_else(|| Error::execution(format!("Error 404: network {name} not found")))
    }

    pub fn remove_network(&self, host: &Host, name: &str) -> Result<()> {
        self.existing_network(name)?;
        self.delete(host, &format!("/networks/{}", escaped(name)))
    }

    pub fn connect(&self, host: &Host, container: &str, network: &str, endpoint: &Value) -> Result<()> {
        let body = map! { "Container" => container, "EndpointConfig" => endpoint.clone() };
        self.post(host, &format!("/networks/{}/connect", escaped(network)), body).map(drop)
    }

    pub fn disconnect(&self, host: &Host, container: &str, network: &str) -> Result<()> {
        self.post(host, &format!("/networks/{}/disconnect", escaped(network)), map! { "Container" => container })
            .map(drop)
    }

    pub fn volume(&self, name: &str) -> Result<Option<Value>> {
        Ok(self
            .look_up(&format!("/volumes/{}", escaped(name)))?
            .filter(|about| about.get("Name") == Some(&name.into())))
    }

    pub fn create_volume(&self, host: &Host, name: &str, driver: Option<&str>, options: &Value) -> Result<Value> {
        self.post(
            host,
            "/volumes/create",
            map! { "Name" => name, "Driver" => driver, "DriverOpts" => text_map(options) },
        )
    }

    pub fn remove_volume(&self, host: &Host, name: &str) -> Result<()> {
        self.volume(name)?.ok_or_else(|| Error::execution(format!("Error 404: no such volume: {name}")))?;
        self.delete(host, &format!("/volumes/{}", escaped(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    const BRIDGE: &str =
        "{Driver: bridge, Scope: local, Internal: false, Options: {com.docker.network.enable_ipv4: 'true', a: 'true'},
        IPAM: {Driver: default, Config: [{Subnet: 10.0.0.0/24, Gateway: 10.0.0.1, IPRange: ''}]}}";

    fn differing(options: &str) -> Vec<String> {
        let wanted = request("n", yaml::load(options, "test").unwrap().as_map().unwrap()).unwrap();
        differences(&yaml::load(BRIDGE, "test").unwrap(), &wanted).keys().map(Value::to_string).collect()
    }

    #[test]
    fn what_the_engine_chose_is_no_difference() {
        assert!(differing("{options: [a: true]}").is_empty());
        assert!(differing("{options: a=true, ipam_pools: [{subnet: 10.0.0.0/24}]}").is_empty());
        assert_eq!(
            differing("{internal: true, subnet: 10.0.0.0/24, gateway: 10.0.0.2}"),
            ["Internal", "Options", "IPAM"]
        );
    }
}
