//! The forms in which Salt takes an option's value. An error completes a sentence that starts with the option's name.

use crate::base::{Map, Value, map};

pub type Reading<T> = Result<T, String>;

/// A list, or text with commas.
pub fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::List(items) => items.clone(),
        Value::Str(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect(),
        one => vec![one.clone()],
    }
}

pub fn text(value: &Value) -> Reading<String> {
    match value {
        Value::List(_) | Value::Map(_) => Err(format!("needs text where it has {}", value.kind())),
        scalar => Ok(scalar.to_string()),
    }
}

pub fn texts(value: &Value) -> Reading<Vec<String>> {
    items(value).iter().map(text).collect()
}

/// A map, or items that are each a map or `key=value`. A key alone has no value.
pub fn pairs(value: &Value, delimiter: char) -> Vec<(String, Value)> {
    let of_item = |item: Value| match item {
        Value::Map(map) => map.into_iter().map(|(key, value)| (key.to_string(), value)).collect(),
        other => vec![match other.to_string().split_once(delimiter) {
            Some((key, value)) => (key.trim().into(), value.trim().into()),
            None => (other.to_string(), Value::Null),
        }],
    };
    items(value).into_iter().flat_map(of_item).collect()
}

/// The same as a map of texts, as the engine wants labels and options.
pub fn text_map(value: &Value) -> Map {
    let as_text = |value: Value| if value.is_null() { String::new() } else { value.to_string() };
    pairs(value, '=').into_iter().map(|(key, value)| (key.into(), as_text(value).into())).collect()
}

/// Each filter's values as a list of texts.
pub fn filters(given: &Map) -> Value {
    let word = |item: &Value| item.as_bool().map_or_else(|| item.to_string(), |flag| flag.to_string());
    let all: Map = given.iter().map(|(name, value)| (name.clone(), items(value).iter().map(word).collect())).collect();
    if all.is_empty() { Value::Null } else { all.into() }
}

pub fn integer(value: &Value) -> Reading<i64> {
    value.as_int().or_else(|| value.as_str()?.trim().parse().ok()).ok_or_else(|| "must be a whole number".into())
}

/// `512m`, `1.5G`, `1kb`.
pub fn bytes(value: &Value) -> Reading<i64> {
    let text = value.to_string().to_lowercase();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power = ["", "k", "m", "g", "t"].iter().position(|unit| *unit == text[digits.len()..].trim_end_matches('b'));
    let size = digits.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    size.map(|size| size as i64).ok_or_else(|| "must be a size, such as 512m".into())
}

/// Ports or ranges of them, each with its protocol: `80`, `8000-8002/udp`.
pub fn ports(spec: &str) -> Reading<Vec<String>> {
    let (range, protocol) = spec.split_once('/').unwrap_or((spec, "tcp"));
    let protocol = protocol.to_lowercase();
    if !matches!(&*protocol, "tcp" | "udp" | "sctp") {
        return Err(format!("has the unknown protocol in '{spec}'"));
    }
    Ok(port_range(range)?.map(|port| format!("{port}/{protocol}")).collect())
}

fn port_range(range: &str) -> Reading<std::ops::RangeInclusive<u16>> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err(format!("has '{range}', which is no port or range of ports; YAML needs quotes around '22:22'")),
    }
}

/// `80`, `8080:80`, `127.0.0.1:8080:80/udp`, or a map from the container's port to the host's.
pub fn port_bindings(value: &Value) -> Reading<Map> {
    let mut specs = Vec::new();
    for item in items(value) {
        let Value::Map(map) = item else {
            specs.push(text(&item)?);
            continue;
        };
        for (port, outside) in map {
            let all = outside.as_list().unwrap_or(std::slice::from_ref(&outside));
            let is_address = all.first().is_some_and(|first| first.to_string().parse::<std::net::IpAddr>().is_ok());
            let spec = |outside: &Value| match outside.as_list().unwrap_or(std::slice::from_ref(outside)) {
                [Value::Null] => port.to_string(),
                [address] if is_address => format!("{address}::{port}"),
                parts => parts.iter().chain([&port]).map(Value::to_string).collect::<Vec<_>>().join(":"),
            };
            if is_address { specs.push(spec(&outside)) } else { specs.extend(all.iter().map(spec)) }
        }
    }
    let mut bindings = Map::new();
    for spec in specs {
        let mut parts = spec.rsplitn(3, ':').map(str::trim);
        let [inside, outside, address] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (inside, address) = (ports(inside)?, address.trim_matches(['[', ']']));
        if !address.is_empty() && address.parse::<std::net::IpAddr>().is_err() {
            return Err(format!("has '{address}', which is no IP address"));
        }
        let outside: Vec<_> = match outside {
            "" => vec![String::new(); inside.len()],
            range => port_range(range)?.map(|port| port.to_string()).collect(),
        };
        if outside.len() != inside.len() {
            return Err(format!("has ranges of different lengths in '{spec}'"));
        }
        for (inside, outside) in inside.into_iter().zip(outside) {
            if let Value::List(all) = bindings.entry(inside.into()).or_insert(Value::List(Vec::new())) {
                all.push(map! { "HostIp" => address, "HostPort" => outside }.into());
            }
        }
    }
    Ok(bindings)
}

/// `source:target:mode`, or a map from the source to its `bind` and `mode`.
pub fn binds(value: &Value) -> Reading<Vec<String>> {
    let Value::Map(map) = value else { return texts(value) };
    let bind = |(source, about): (&Value, &Value)| {
        let usual = if about.get("ro").is_some_and(Value::is_truthy) { "ro" } else { "rw" };
        let mode = about.get("mode").map_or(usual.into(), Value::to_string);
        Ok(format!("{source}:{}:{mode}", text(about.get("bind").unwrap_or(about))?))
    };
    map.iter().map(bind).collect()
}

/// Items that are maps pass as they are. The others have a part for each name, between colons.
pub fn records(value: &Value, [first, second]: [&str; 2], read: fn(&Value) -> Reading<i64>) -> Reading<Vec<Value>> {
    let record = |item: Value| {
        if item.as_map().is_some() {
            return Ok(item);
        }
        let text = item.to_string();
        let (name, number) = text.split_once(':').unwrap_or((&text, "0"));
        Ok(map! { first => name.trim(), second => read(&number.into())? }.into())
    };
    items(value).into_iter().map(record).collect()
}

/// `nofile=1024:2048`
pub fn ulimits(value: &Value) -> Reading<Vec<Value>> {
    let limit = |item: Value| {
        if let Value::Map(map) = item {
            return Ok(map.into_iter().map(|(key, value)| (capitalised(&key).into(), value)).collect::<Map>().into());
        }
        let text = item.to_string();
        let (name, limits) = text.split_once('=').ok_or("needs the form name=soft:hard")?;
        let (soft, hard) = limits.split_once(':').unwrap_or((limits, limits));
        Ok(map! { "Name" => name.trim(), "Soft" => integer(&soft.into())?, "Hard" => integer(&hard.into())? }.into())
    };
    items(value).into_iter().map(limit).collect()
}

/// `start_period` becomes `StartPeriod`.
pub fn capitalised(key: &Value) -> String {
    let word = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    key.to_string().split('_').filter_map(word).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;
    use crate::base::yaml;

    fn bound(given: &str) -> String {
        let all = port_bindings(&yaml::load(given, "test").unwrap()).unwrap();
        let one =
            |port: &Value, it: &Value| format!("{}:{}>{port}", it.get("HostIp").unwrap(), it.get("HostPort").unwrap());
        let all = all.iter().flat_map(|(port, all)| all.as_list().unwrap().iter().map(move |it| one(port, it)));
        all.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ports_are_bound_in_every_form() {
        assert_eq!(
            bound("['80', '81:82/UDP', '[::1]:83:84', '10.0.0.1::85']"),
            ":>80/tcp :81>82/udp ::1:83>84/tcp 10.0.0.1:>85/tcp"
        );
        assert_eq!(bound("'1-2:3-4, 5:3'"), ":1>3/tcp :5>3/tcp :2>4/tcp");
        assert_eq!(
            bound("{1: 2, 3: [10.0.0.1, 4], 5/udp: [6, 7], 8: null}"),
            ":2>1/tcp 10.0.0.1:4>3/tcp :6>5/udp :7>5/udp :>8/tcp"
        );
        assert!(port_bindings(&"1-2:3".into()).is_err());
    }

    #[test]
    fn sizes_have_units() {
        assert_eq!(
            ["512", "1k", "1.5G", "2mb", "-1"].map(|it| bytes(&it.into()).unwrap()),
            [512, 1024, 3 << 29, 2 << 20, -1]
        );
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_binding_is_refused_or_names_a_protocol(text in "[-0-9:/,.\\[\\]udpé]{0,9}") {
            for port in port_bindings(&text.into()).unwrap_or_default().keys() {
                prop_assert!(port.to_string().ends_with("/tcp") || port.to_string().ends_with("/udp"));
            }
        }
    }
}
