//! firewall-cmd, and what it prints.

use std::path::PathBuf;

use crate::base::{Error, Map, Result, Value};
use crate::host::{Follow, Host, Observer, Ownership, Tool};

/// What a command is about: a zone or a service, in the saved configuration or the running one.
#[derive(Clone)]
pub struct Scope(Tool);

impl Scope {
    pub fn new(permanent: bool) -> Self {
        Self(Tool::new("firewall-cmd").flag("--permanent", permanent))
    }

    /// Without a name, the default zone.
    pub fn zone(name: Option<&str>, permanent: bool) -> Self {
        Self(Self::new(permanent).0.args(name.map(|name| format!("--zone={name}"))))
    }

    pub fn service(name: &str) -> Self {
        Self(Self::new(true).0.args([format!("--service={name}")]))
    }

    pub fn ask(&self, host: &Observer, option: &str) -> Result<String> {
        Ok(host.consult(self.0.clone().args([option]))?.checked()?.trim_end().into())
    }

    pub fn words(&self, host: &Observer, option: &str) -> Result<Vec<String>> {
        Ok(self.ask(host, option)?.split_whitespace().map(Into::into).collect())
    }

    /// For a `--query` option.
    pub fn has(&self, host: &Observer, option: &str) -> Result<bool> {
        let reply = host.consult(self.0.clone().args([option]))?;
        if reply.stdout.trim() == "no" { Ok(false) } else { reply.checked().map(|_| true) }
    }

    pub fn change(&self, host: &Host, option: &str) -> Result<String> {
        // A reload also drops what was changed only in the running configuration.
        host.run_after_undo(&["firewall-cmd".into(), "--reload".into()])?;
        let change = || host.without_notes(|| host.perform(self.0.clone().args([option])));
        Ok(host.noting_rows(KIND, &|| files(host), change)?.checked()?.trim_end().into())
    }
}

/// In the undo journal, a subject's name is the path of one of firewalld's files, and its state the content.
pub const KIND: &str = "firewalld";

pub fn files(host: &Observer) -> Result<Map> {
    let (mut folders, mut files) = (vec![PathBuf::from("/etc/firewalld")], Map::new());
    while let Some(folder) = folders.pop().filter(|folder| host.is_dir(folder)) {
        for (path, info) in host.children(&folder)? {
            if info.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|ending| ending == "xml" || ending == "conf") {
                files.extend(
                    host.read(&path)?.map(|content| (path.display().to_string().into(), Value::Bytes(content))),
                );
            }
        }
    }
    Ok(files)
}

pub fn restore(host: &Host, path: &str, state: &Value) -> Result<()> {
    match state {
        Value::Bytes(content) => host.write_file(path.as_ref(), Follow::Trusted, Ownership::default(), content),
        _ => host.remove(path.as_ref()).map(drop),
    }
}

pub fn reload(host: &Host) -> Result<String> {
    Scope::new(false).change(host, "--reload")
}

/// By zone and then by setting: the rest of the setting's line, and each line below it.
pub fn zones(printed: &str) -> Map {
    type Settings<'t> = Vec<(&'t str, Vec<&'t str>)>;
    let mut zones: Vec<(&str, Settings)> = Vec::new();
    for line in printed.lines().filter(|line| !line.trim().is_empty()) {
        match zones.last_mut() {
            Some((_, settings)) if line.starts_with('\t') => {
                settings.last_mut().into_iter().for_each(|(_, values)| values.push(line.trim()));
            }
            Some((_, settings)) if line.starts_with(' ') => {
                settings.extend(line.split_once(':').map(|(key, value)| (key.trim(), vec![value.trim()])));
            }
            _ => zones.push((line.trim_end(), Vec::new())),
        }
    }
    let settings = |all: Settings| all.into_iter().map(|(key, it)| (key.into(), it.into())).collect::<Map>();
    zones.into_iter().map(|(name, all)| (name.into(), settings(all).into())).collect()
}

pub fn forward([from, to, protocol, address]: [&str; 4]) -> String {
    format!("port={from}:proto={protocol}:toport={to}:toaddr={address}")
}

/// From Salt's `80:8080:tcp`, which may end in an address.
pub fn parse_forward(text: &str) -> Result<String> {
    match text.splitn(4, ':').collect::<Vec<_>>()[..] {
        [from, to, protocol] => Ok(forward([from, to, protocol, ""])),
        [from, to, protocol, address] => Ok(forward([from, to, protocol, address])),
        _ => Err(Error::execution(format!("'{text}' is no port forward")).hint("write it as 80:8080:tcp")),
    }
}

pub fn describe_forward(text: &str) -> Value {
    let values = text.splitn(4, ':').map(|part| part.split_once('=').unwrap_or_default().1.into());
    let keys = ["Source port", "Protocol", "Destination port", "Destination address"];
    keys.into_iter().map(Value::from).zip(values).collect::<Map>().into()
}

/// Whether the list has all of a port or range. firewalld merges those that touch.
pub fn covers(all: &[String], wanted: &str) -> bool {
    fn range(text: &str) -> Option<(u32, u32, &str)> {
        let (ports, protocol) = text.split_once('/')?;
        let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
        let [first, last] = [first.parse::<u16>().ok()?, last.parse().ok()?].map(u32::from);
        Some((first.min(last), first.max(last), protocol))
    }
    let Some((first, last, protocol)) = range(wanted) else { return all.iter().any(|it| it == wanted) };
    let mut ranges: Vec<_> = all.iter().filter_map(|it| range(it)).filter(|it| it.2 == protocol).collect();
    ranges.sort_unstable();
    ranges.iter().fold(first, |next, it| if it.0 <= next { next.max(it.1 + 1) } else { next }) > last
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_range_is_covered_if_each_port_is(all in prop::collection::vec((0..20, 0..6), 0..6), (first, more) in (0..20, 0..6)) {
            let text = |(first, more): &(i32, i32)| format!("{first}-{}/tcp", first + more);
            let expected = (first..=first + more).all(|port| all.iter().any(|(it, more)| (*it..=it + more).contains(&port)));
            let all: Vec<_> = all.iter().map(text).chain(["0-99/udp".into()]).collect();
            prop_assert_eq!(covers(&all, &text(&(first, more))), expected);
        }

        #[test]
        fn any_rich_rule_is_read_back(rule in "r[a-z :=\"é]{0,20}t") {
            let expected = map! { "a (active)" => map! { "ports" => vec!["1/tcp"], "rich rules" => vec!["", &rule] } };
            prop_assert_eq!(zones(&format!("a (active)\n  ports: 1/tcp\n  rich rules: \n\t{rule}\n\n")), expected);
        }
    }
}
