//! A rule's text: built from a state's arguments, and compared with what nft lists.

use super::Family;
use crate::base::{Error, Map, Result, Value};
use crate::host::lines::one_line;

/// One statement of nft's language, and no more.
#[derive(Clone)]
pub struct Rule(pub(super) String);

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self> {
        one_line("A rule", text)?;
        if text.split('"').step_by(2).any(|unquoted| unquoted.contains([';', '#']))
            || text.matches('"').count() % 2 == 1
        {
            return Err(Error::execution(format!("A rule cannot hold ';', '#' or an open quote: {text}")));
        }
        Ok(Self(text.trim().into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn build(family: &Family, mut options: Map) -> Result<Self> {
        let has_counter = options.shift_remove("counter").is_some();
        let has_rejection = options.contains_key("reject-with");
        let mut take = |keys: &[&str]| -> Result<Option<String>> {
            let given: Vec<_> = keys.iter().filter_map(|key| options.shift_remove(*key)).collect();
            let Some(value) = given.first() else { return Ok(None) };
            let items: Vec<_> = value.as_list().unwrap_or(&given[..1]).iter().map(Value::to_string).collect();
            Self::parse(&items.join(", ")).map(|text| Some(text.0))
        };
        let (protocol, mut parts) = (take(&["proto"])?, Vec::new());
        let mut names_protocol = false;
        for (key, lead) in [("if", "meta iifname"), ("of", "meta oifname")] {
            parts.extend(
                take(&[key])?.map(|value| single(key, &value).map(|()| format!("{lead} {value}"))).transpose()?,
            );
        }
        let sets = [
            ("connstate", "ct state"),
            ("icmp-type", "icmp type"),
            ("icmpv6-type", "icmpv6 type"),
            ("pkttype", "meta pkttype"),
        ];
        for (key, lead) in sets {
            let Some(value) = take(&[key])? else { continue };
            names_protocol |= key.starts_with("icmp");
            parts.push(format!("{lead} {}", set(key, &value)?));
        }
        parts.extend(has_counter.then(|| "counter".into()));
        for keys in [["saddr", "source"], ["daddr", "destination"]] {
            let Some(value) = take(&keys)? else { continue };
            single(keys[1], &value)?;
            let is_ip6 = family.name == "ip6" || (family.name != "ip" && value.contains(':'));
            parts.push(format!("{} {} {value}", if is_ip6 { "ip6" } else { "ip" }, keys[0]));
        }
        for key in ["dport", "sport", "dports", "sports"] {
            let Some(mut value) = take(&[key])? else { continue };
            if key.ends_with('s') {
                let mut ports: Vec<_> = value.split(',').map(str::trim).collect();
                ports.sort_by_key(|port| std::cmp::Reverse(port.parse::<u16>().ok()));
                value = ports.join(", ");
            }
            let protocol = protocol.as_deref().ok_or_else(|| Error::execution(format!("'{key}' needs 'proto'")))?;
            names_protocol = true;
            parts.push(format!(
                "{} {} {}",
                super::identifier(protocol)?,
                &key[..5],
                set(key, &value.replace(':', "-"))?
            ));
        }
        if let Some(protocol) = protocol.filter(|_| !names_protocol) {
            single("proto", &protocol)?;
            parts.push(format!("meta l4proto {protocol}"));
        }
        // The verdict is free text, such as `log prefix "x" drop`.
        parts.extend(take(&["target", "jump", "j"])?.filter(|verdict| verdict != "reject" || !has_rejection));
        let endings: [(&[&str], _); 4] = [
            (&["redirect-to", "to-port"], "redirect to "),
            (&["to-source"], ""),
            (&["to-destination"], ""),
            (&["reject-with"], "reject with "),
        ];
        for (keys, lead) in endings {
            parts.extend(take(keys)?.map(|value| format!("{lead}{value}")));
        }
        // nft loads no modules, and Salt leaves comments out of the rule.
        match options.keys().find(|key| !matches!(key.as_str(), Some("match" | "comment"))) {
            Some(key) => {
                Err(Error::unsupported(format!("natron does not support the argument '{key}' in an nftables rule")))
            }
            None => Self::parse(&parts.join(" ")),
        }
    }
}

fn set(key: &str, value: &str) -> Result<String> {
    if value.contains(['{', '}']) {
        return Err(Error::execution(format!("'{key}' takes values between commas, without braces")));
    }
    Ok(format!("{{ {value} }}"))
}

/// Refuses a value that would add further matches or a verdict.
fn single(key: &str, value: &str) -> Result<()> {
    let value = value.trim_start_matches("!=").trim();
    let inside = |open, close| value.strip_prefix(open).and_then(|rest: &str| rest.strip_suffix(close));
    let is_one = match (inside('{', '}'), inside('"', '"')) {
        (Some(items), _) => !items.contains(['{', '}']),
        (_, Some(text)) => !text.contains('"'),
        _ => !value.is_empty() && !value.contains(|c: char| c.is_whitespace() || "{}\"".contains(c)),
    };
    if is_one { Ok(()) } else { Err(Error::execution(format!("'{key}' takes one value, or a set in braces: {value}"))) }
}

/// A rule's words, less the differences between what nft is told and what it lists. `services` is /etc/services.
pub(super) fn essence(text: &str, services: &str) -> Vec<String> {
    let spaced = text.replace('{', " { ").replace('}', " } ").replace(',', " , ");
    let (mut words, mut tokens) = (Vec::<String>::new(), spaced.split_whitespace().peekable());
    while let Some(token) = tokens.next() {
        let mut items = vec![token];
        if token == "{" {
            items = tokens.by_ref().take_while(|token| *token != "}").filter(|token| *token != ",").collect();
        }
        while tokens.next_if_eq(&",").is_some() {
            items.extend(tokens.next());
        }
        let is_port = words.last().is_some_and(|word| word == "dport" || word == "sport");
        let mut items: Vec<_> =
            items.into_iter().map(|item| plain(item, if is_port { services } else { "" })).collect();
        items.sort();
        match (token, words.last().map(String::as_str)) {
            ("meta", _) => {}
            ("packets" | "bytes", Some("counter")) => drop(tokens.next()),
            _ => words.push(items.join(",")),
        }
    }
    words
}

fn plain<'t>(item: &'t str, services: &'t str) -> &'t str {
    let item = item.trim_matches('"');
    let port = services.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == item).then(|| words.next()?.split('/').next()).flatten()
    });
    port.or(item.strip_suffix(if item.contains(':') { "/128" } else { "/32" })).unwrap_or(item)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn a_rule_is_known_in_nfts_spelling() {
        let told = "meta iifname eth0 ct state { related,established } counter ip saddr 10.0.0.1/32 \
            tcp dport { 443, ssh } accept";
        let listed = "iifname \"eth0\" ct state established,related counter packets 3 bytes 9 ip saddr 10.0.0.1 \
            tcp dport { 22, 443 } accept";
        assert_eq!(essence(told, "ssh\t22/tcp"), essence(listed, ""));
        assert_ne!(essence("accept", ""), essence("tcp dport 22 accept", ""));
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_value_never_starts_another_command(value in any_text()) {
            let options = map! { "if" => &value, "jump" => format!("{value}; flush ruleset") };
            prop_assert!(Rule::build(&Family::parse("ip").unwrap(), options).is_err());
            prop_assert!(essence(&value, &value).len() <= value.len());
        }
    }
}
