//! How two containers differ, as the engine describes them.

use crate::base::{Map, Value, map};

/// The engine gives these in no fixed order.
const UNORDERED: &str = "Binds CapAdd CapDrop Devices Env ExtraHosts GroupAdd Links Ulimits";
/// Podman fills these in by itself. Images are compared by their ids.
const ENGINES_OWN: &str = "Annotations ContainerIDFile Image";

fn steady(container: &Value, part: &str, key: &str) -> Value {
    let value = container.get(part).and_then(|part| part.get(key)).cloned().unwrap_or_default();
    let (Value::List(items), true) = (&value, UNORDERED.split(' ').any(|it| it == key)) else { return value };
    let own_name = container.get("Name").map(|name| format!(":{name}/")).unwrap_or_default();
    let link =
        |item: &Value| if key == "Links" { item.to_string().replace(&own_name, ":").into() } else { item.clone() };
    let mut items: Vec<_> = items.iter().map(link).collect();
    items.sort_by_key(Value::to_string);
    items.into()
}

/// Podman adds these two when a container starts, unless they were given.
fn without_added_variables(old: &Value, new: &Value) -> Value {
    let new = new.as_list().unwrap_or_default();
    let has = |item: &Value, name| item.to_string().starts_with(name);
    let is_added = |item: &Value| {
        new.contains(&"container=podman".into())
            && ["HOME=", "HOSTNAME="].iter().any(|name| has(item, name) && !new.iter().any(|it| has(it, name)))
    };
    old.as_list().unwrap_or_default().iter().filter(|item| !is_added(item)).cloned().collect()
}

/// By part and field, each with `old` and `new`.
pub fn differences(old: &Value, new: &Value, ignored: &[&str]) -> Map {
    let mut found = Map::new();
    for part in ["Config", "HostConfig"] {
        let keys = [old, new].into_iter().filter_map(|it| it.get(part)?.as_map()).flat_map(|it| it.keys());
        let keys = keys.filter_map(Value::as_str);
        let mut fields = Map::new();
        for key in keys.filter(|key| !ignored.contains(key) && !ENGINES_OWN.split(' ').any(|it| it == *key)) {
            let [was, is] = [old, new].map(|container| steady(container, part, key));
            let was = if key == "Env" { without_added_variables(&was, &is) } else { was };
            if was != is && (was.is_truthy() || is.is_truthy()) {
                fields.insert(key.into(), map! { "old" => was, "new" => is }.into());
            }
        }
        found.extend((!fields.is_empty()).then(|| (part.into(), fields.into())));
    }
    found
}

/// The networks that a container is on, each with what was asked for there.
pub fn endpoints(container: &Value) -> Map {
    let id = container.get("Id").map(Value::to_string).unwrap_or_default();
    let automatic = [id.get(..12).map(Value::from), container.traverse("Config:Hostname", ":").cloned()];
    let asked = |endpoint: &Value| {
        let mut aliases = endpoint.get("Aliases").and_then(Value::as_list).unwrap_or_default().to_vec();
        aliases.retain(|alias| !automatic.iter().flatten().any(|it| it == alias));
        let field = |key| endpoint.get(key).cloned().unwrap_or_default();
        tidy(map! { "Aliases" => aliases, "Links" => field("Links"), "IPAMConfig" => field("IPAMConfig") }.into())
    };
    let all = container.traverse("NetworkSettings:Networks", ":").and_then(Value::as_map).into_iter().flatten();
    all.map(|(name, endpoint)| (name.clone(), asked(endpoint))).collect()
}

/// Without empty fields, and with sorted lists.
pub fn tidy(value: Value) -> Value {
    match value {
        Value::Map(map) => {
            Value::Map(map.into_iter().map(|(key, it)| (key, tidy(it))).filter(|(_, it)| it.is_truthy()).collect())
        }
        Value::List(items) => {
            let mut items: Vec<_> = items.into_iter().map(tidy).collect();
            items.sort_by_key(Value::to_string);
            items.into()
        }
        other => other,
    }
}

/// By network, between two results of [`endpoints`].
pub fn endpoint_differences(old: &Map, new: &Map) -> Map {
    let mut found = Map::new();
    for network in old.keys().chain(new.keys()) {
        let [was, is] = [old, new].map(|all| all.get(network));
        let mut fields = Map::new();
        for key in ["Aliases", "Links", "IPAMConfig"] {
            let [was, is] = [was, is].map(|endpoint| endpoint.and_then(|it| it.get(key)).cloned());
            fields.extend((was != is).then(|| (key.into(), map! { "old" => was, "new" => is }.into())));
        }
        if was.is_none() != is.is_none() && !fields.contains_key("IPAMConfig") {
            let [was, is] = [was, is].map(|endpoint| endpoint.map_or("not connected", |_| "automatic"));
            fields.insert("IPConfiguration".into(), map! { "old" => was, "new" => is }.into());
        }
        found.extend((!fields.is_empty()).then(|| (network.clone(), fields.into())));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    fn load(text: &str) -> Value {
        yaml::load(text, "test").unwrap()
    }

    #[test]
    fn order_own_names_and_empty_values_are_no_difference() {
        let old = load("{Name: /a, Config: {Env: [B=1, A=1]}, HostConfig: {Links: ['/db:/a/db'], Dns: [], Memory: 1}}");
        let new =
            load("{Name: /b, Config: {Env: [A=1, B=1]}, HostConfig: {Links: ['/db:/b/db'], Dns: null, Memory: 0}}");
        assert_eq!(Value::from(differences(&old, &new, &[])), load("{HostConfig: {Memory: {old: 1, new: 0}}}"));
    }

    #[test]
    fn a_network_differs_by_what_was_asked_for() {
        let old = load(
            "{Id: 0123456789abcdef, NetworkSettings: {Networks: {a: {Aliases: [0123456789ab], IPAMConfig: {}}, b: {}}}}",
        );
        let new = load("{a: {}, c: {IPAMConfig: {IPv4Address: 10.0.0.2}}}");
        let expected = "{b: {IPConfiguration: {old: automatic, new: not connected}},
            c: {IPAMConfig: {old: null, new: {IPv4Address: 10.0.0.2}}}}";
        assert_eq!(Value::from(endpoint_differences(&endpoints(&old), new.as_map().unwrap())), load(expected));
    }
}
