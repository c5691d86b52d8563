//! Apache's programs, Debian's links, and the text of a configuration.

use std::path::Path;

use crate::base::{Error, Map, Result, Value};
use crate::host::{Observer, Reply, Tool};

/// What Debian enables by a link.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Module,
    Site,
    Conf,
}

impl Part {
    /// As in `a2enmod`.
    pub fn short_name(self) -> &'static str {
        ["mod", "site", "conf"][self as usize]
    }

    pub fn is_enabled(self, name: &str) -> bool {
        let (folder, ending) = [("mods", ".load"), ("sites", ".conf"), ("conf", ".conf")][self as usize];
        let file =
            if name.ends_with(ending) || name.ends_with(".conf") { name.into() } else { format!("{name}{ending}") };
        let is_linked =
            |start| Observer.link_target(Path::new(&format!("/etc/apache2/{folder}-enabled/{start}{file}"))).is_some();
        is_linked("") || (self == Self::Site && name == "default" && is_linked("000-"))
    }

    pub fn switch(self, name: &str, is_on: bool) -> Tool {
        Tool::new(format!("a2{}{}", if is_on { "en" } else { "dis" }, self.short_name())).operands([name])
    }
}

pub fn control() -> Tool {
    Tool::new(if Observer.which("apache2ctl").is_some() { "apache2ctl" } else { "apachectl" })
}

pub fn describe(flag: &'static str) -> Result<String> {
    Observer.consult(control().args([flag])).and_then(Reply::checked)
}

fn section(name: &str, label: &Value, entries: Vec<(&Value, &Value)>) -> Result<String> {
    let inner = entries.into_iter().filter(|(key, _)| key.as_str() != Some("this"));
    let lines: Result<String> = inner.map(|(key, value)| Ok(directive(&key.to_string(), value)? + "\n")).collect();
    Ok(format!("<{name} {label}>\n{}</{name}>\n", lines?))
}

/// A map, or a list of maps, with the key `this` is a section. Salt drops a number, which here is written.
fn directive(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::Map(entries) => {
            let unlabelled =
                || Error::execution(format!("the section <{name}> needs the key `this`, for its argument"));
            section(name, entries.get("this").ok_or_else(unlabelled)?, entries.iter().collect())
        }
        Value::List(items) => match items.iter().rev().find_map(|item| item.get("this")) {
            Some(label) => section(name, label, items.iter().filter_map(Value::as_map).flatten().collect()),
            None => items.iter().map(|item| Ok(directive(name, item)? + "\n")).collect(),
        },
        Value::Bool(_) | Value::Null => Err(Error::execution(format!("YAML has read the value of {name} as {value}"))
            .hint("put `On` or `Off` in quotes")),
        scalar => Ok(format!("{name} {scalar}")),
    }
}

pub fn text_of(config: &[Map]) -> Result<String> {
    let parts = config.iter().flatten().map(|(name, value)| directive(&name.to_string(), value));
    Ok(parts.collect::<Result<Vec<_>>>()?.join("\n"))
}
