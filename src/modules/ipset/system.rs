//! ipset itself.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use crate::base::{Error, Result};
use crate::host::{Host, Observer, Tool};
use crate::modules::options::Options;

pub fn ask(host: &Observer, action: &str, words: &[&str]) -> Result<String> {
    host.consult(Tool::new("ipset").args(action.split(' ')).operands(words))?.checked()
}

pub fn change(host: &Host, action: &str, words: &[impl AsRef<std::ffi::OsStr>]) -> Result<()> {
    host.perform(Tool::new("ipset").args(action.split(' ')).operands(words))?.checked().map(drop)
}

pub fn exists(host: &Observer, name: &str) -> Result<bool> {
    Ok(ask(host, "list -name", &[])?.lines().any(|line| line == name))
}

/// The words for options that have a value, and for those that are only on or off.
fn option_words(options: &mut Options, valued: &str, flags: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for name in valued.split(' ') {
        words.extend(options.text(name)?.into_iter().flat_map(|value| [name.into(), value]));
    }
    for name in flags.split(' ') {
        words.extend(options.is_set(name)?.then(|| name.into()));
    }
    options.refuse_rest("ipset").map(|()| words)
}

/// What follows `ipset create`.
pub fn definition(name: &str, kind: &str, family: &str, mut options: Options) -> Result<Vec<String>> {
    let family = match family {
        "ipv4" | "ip4" => "inet",
        "ipv6" | "ip6" => "inet6",
        _ => return Err(Error::execution(format!("'family' cannot be {family}")).hint("use ipv4 or ipv6")),
    };
    let mut words = vec![name.into(), kind.into()];
    if kind.starts_with("hash:") && kind != "hash:mac" {
        words.extend(["family".into(), family.into()]);
    }
    words.extend(option_words(
        &mut options,
        "range netmask markmask hashsize maxelem size timeout",
        "counters comment skbinfo",
    )?);
    Ok(words)
}

/// An element, and then its options.
pub struct Entry(pub Vec<String>);

impl Entry {
    /// An option in the text wins over a keyword.
    pub fn new(text: &str, mut options: Options) -> Result<Self> {
        let words = shlex::split(text).filter(|words| !words.is_empty());
        let mut words = words.ok_or_else(|| Error::execution(format!("'{text}' is no ipset entry")))?;
        options.0.retain(|name, _| !words.contains(&name.to_string()));
        words.extend(option_words(&mut options, "timeout packets bytes skbmark skbprio skbqueue comment", "nomatch")?);
        Ok(Self(words))
    }

    pub fn element(&self) -> &str {
        &self.0[0]
    }

    fn comment(&self) -> Option<&String> {
        self.0.iter().skip(1).skip_while(|word| *word != "comment").nth(1)
    }

    fn is_exception(&self) -> bool {
        self.0.iter().any(|word| word == "nomatch")
    }

    pub fn add(&self, host: &Host, set: &str) -> Result<()> {
        change(host, "add -exist", &[&[set.into()], &self.0[..]].concat())
    }
}

/// The single values in one part of an element. ipset adds a range, but cannot test for one.
fn singles(kind: &str, part: &str) -> Option<Vec<String>> {
    let address = |text: &str| text.parse::<Ipv4Addr>().ok().map(u32::from);
    if kind == "port" {
        let (protocol, ports) = part.split_at(part.find(':').map_or(0, |at| at + 1));
        let (first, last) = ports.split_once('-')?;
        return Some(
            (first.parse::<u16>().ok()?..=last.parse().ok()?).map(|port| format!("{protocol}{port}")).collect(),
        );
    }
    let (first, last) = match part.split_once('/').filter(|_| kind == "ip") {
        Some((network, bits)) => {
            let hosts = u32::MAX.checked_shr(bits.parse().ok()?).unwrap_or(0);
            (address(network)? & !hosts, address(network)? | hosts)
        }
        None => part.split_once('-').and_then(|(first, last)| address(first).zip(address(last)))?,
    };
    (last.checked_sub(first)? <= 0xffff).then(|| (first..=last).map(|it| Ipv4Addr::from(it).to_string()).collect())
}

pub struct Set {
    name: String,
    pub kind: String,
    /// `inet` or `inet6`, if its kind has one.
    pub family: Option<String>,
    pub members: HashMap<String, Entry>,
}

impl Set {
    pub fn read(host: &Observer, name: &str) -> Result<Option<Self>> {
        exists(host, name)?.then(|| Ok(Self::parse(name, &ask(host, "save", &[name])?))).transpose()
    }

    pub fn existing(host: &Observer, name: &str) -> Result<Self> {
        Self::read(host, name)?.ok_or_else(|| Error::execution(format!("Set {name} does not exist")))
    }

    fn parse(name: &str, saved: &str) -> Self {
        let after_name = |line: &str, verb: &str| {
            let rest = line.strip_prefix(verb)?.strip_prefix(name)?;
            // A comment is in quotes, and has no escapes.
            let pieces = rest.split('"').enumerate();
            let words =
                pieces.flat_map(|(at, it)| if at % 2 == 1 { vec![it] } else { it.split_whitespace().collect() });
            Some(Entry(words.map(Into::into).collect())).filter(|entry| !entry.0.is_empty())
        };
        let kind = after_name(saved, "create ").map(|entry| entry.element().into()).unwrap_or_default();
        let words = saved.lines().next().unwrap_or_default().split(' ');
        let family = words.skip(2).skip_while(|word| *word != "family").nth(1).map(Into::into);
        let members = saved.lines().filter_map(|line| after_name(line, "add ")).map(|it| (it.element().into(), it));
        Self { name: name.into(), kind, family, members: members.collect() }
    }

    fn elements(&self, entry: &Entry) -> Vec<String> {
        let mut kinds = self.kind.split([':', ',']).skip(1);
        let mut all = vec![String::new()];
        for part in entry.element().split(',') {
            let values = kinds.next().and_then(|kind| singles(kind, part));
            let values =
                values.filter(|it| (1..=0x10000).contains(&(it.len() * all.len()))).unwrap_or(vec![part.into()]);
            all = all.iter().flat_map(|start| values.iter().map(move |value| format!("{start},{value}"))).collect();
        }
        all.iter().map(|element| element[1..].into()).collect()
    }

    /// The kernel decides for an element that it would spell in another way.
    fn test(&self, host: &Observer, element: &str, is_exception: bool) -> Result<bool> {
        let reply = host
            .consult(Tool::new("ipset").args(["test"]).operands([&self.name, element]).flag("nomatch", is_exception))?;
        if reply.stderr.contains("is NOT in set") { Ok(false) } else { reply.checked().map(|_| true) }
    }

    pub fn has_all(&self, host: &Observer, entry: &Entry) -> Result<bool> {
        for element in self.elements(entry) {
            let has_it = match self.members.get(&element) {
                Some(it) => {
                    it.is_exception() == entry.is_exception() && entry.comment().or(it.comment()) == it.comment()
                }
                None => self.test(host, &element, entry.is_exception())?,
            };
            if !has_it {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn has_any(&self, host: &Observer, entry: &Entry) -> Result<bool> {
        for element in self.elements(entry) {
            if self.members.contains_key(&element) || self.test(host, &element, entry.is_exception())? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    #[test]
    fn ranges_are_spelled_out_except_for_networks() {
        let elements =
            |kind, element: &str| Set::parse("s", &format!("create s {kind}")).elements(&Entry(vec![element.into()]));
        assert_eq!(elements("hash:net", "10.0.0.0/31"), ["10.0.0.0/31"]);
        assert_eq!(
            elements("hash:ip,port", "10.0.0.1/31,udp:1-2"),
            ["10.0.0.0,udp:1", "10.0.0.0,udp:2", "10.0.0.1,udp:1", "10.0.0.1,udp:2"]
        );
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn any_comment_is_read_back(comment in r"[a-z '\\#é]{0,12}") {
            let set = Set::parse("s", &format!("create s hash:ip comment\nadd s 10.0.0.1 timeout 3 comment \"{comment}\"\n"));
            prop_assert_eq!((&*set.kind, set.members["10.0.0.1"].comment()), ("hash:ip", Some(&comment)));
        }
    }
}
