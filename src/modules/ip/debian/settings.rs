//! Debian's global settings, which are spread over three files.

use crate::base::{Result, Value};
use crate::engine::OneOrMany;
use crate::host::lines::{assigned, joined, with_assignment};
use crate::host::{Observer, TextFile};
use crate::modules::ip::edit::{Edit, YES_NO, check_plain};
use crate::modules::options::Options;

const SWITCH: &str = "CONFIGURE_INTERFACES";

fn resolver_setting<'t>(text: &'t str, key: &str) -> Vec<&'t str> {
    let line = text.lines().rev().find(|line| line.split_whitespace().next() == Some(key));
    line.unwrap_or_default().split_whitespace().skip(1).take_while(|word| !word.starts_with(['#', ';'])).collect()
}

/// The resolver heeds the last of `domain` and `search`, so a new `domain` goes first and a new `search` last.
fn with_resolver_setting(text: &str, key: &str, words: &[&str]) -> String {
    if resolver_setting(text, key) == words {
        return text.into();
    }
    let (new, is_it) = (format!("{key} {}", words.join(" ")), |line: &str| line.split_whitespace().next() == Some(key));
    let mut lines: Vec<_> = text.lines().map(|line| if is_it(line) { &new } else { line }).collect();
    if !text.lines().any(is_it) {
        lines.insert(if key == "domain" { 0 } else { lines.len() }, &new);
    }
    joined(lines)
}

fn shown([defaults, hostname, resolver]: [&str; 3]) -> Vec<String> {
    let search =
        Some(resolver_setting(resolver, "search")).filter(|it| !it.is_empty()).map(|it| Value::from(it).repr());
    let all = [
        ("NETWORKING", assigned(defaults, SWITCH)),
        ("HOSTNAME", hostname.lines().next()),
        ("DOMAIN", resolver_setting(resolver, "domain").first().copied()),
        ("SEARCH", search.as_deref()),
    ];
    all.iter().filter_map(|(key, value)| Some(format!("{key}={}\n", value.filter(|it| !it.is_empty())?))).collect()
}

pub fn settings(host: &Observer, options: &mut Options) -> Result<Edit> {
    let open = |path| TextFile::open(host, path);
    let files = [open("/etc/default/networking")?, open("/etc/hostname")?, open("/etc/resolv.conf")?];
    let [mut defaults, mut hostname, mut resolver] = files.each_ref().map(|file| file.text.clone());
    let old = shown([&defaults, &hostname, &resolver]);
    if let Some(value) = options.switch("enabled", YES_NO)?.filter(|it| assigned(&defaults, SWITCH) != Some(it)) {
        defaults = with_assignment(&defaults, SWITCH, &value);
    }
    if let Some(name) = options.text("hostname")? {
        check_plain("hostname", &name)?;
        let (short, domain) = name.split_once('.').unwrap_or((&name, ""));
        if ![short, &name].contains(&hostname.trim()) {
            hostname = format!("{short}\n");
        }
        if !domain.is_empty() {
            resolver = with_resolver_setting(&resolver, "domain", &[domain]);
        }
    }
    let search = options.take::<OneOrMany<String>>("search")?.map(|it| it.0.join(" ")).unwrap_or_default();
    let domains: Vec<_> = search.split_whitespace().collect();
    domains.iter().try_for_each(|domain| check_plain("search", domain))?;
    if !domains.is_empty() {
        resolver = with_resolver_setting(&resolver, "search", &domains);
    }
    let new = shown([&defaults, &hostname, &resolver]);
    let files = files.into_iter().zip([defaults, hostname, resolver]).filter(|(file, text)| file.text != *text);
    Ok(Edit { old, new, files: files.collect(), ..Edit::default() })
}
