//! Reads what iptables-save writes.

use indexmap::IndexMap;

use crate::base::{Map, Value, map};

/// Each rule's line with its table, sorted by table and chain, less any counters.
pub fn rule_lines(dump: &str) -> Vec<(&str, &str)> {
    let (mut table, mut rules) = ("", Vec::new());
    for line in dump.lines().map(str::trim) {
        table = line.strip_prefix('*').unwrap_or(table);
        let line = line.split_once("] ").filter(|_| line.starts_with('[')).map_or(line, |(_, rule)| rule);
        rules.extend(line.strip_prefix("-A ").map(|rule| (table, rule)));
    }
    rules.sort_by_key(|(table, rule)| (*table, rule.split(' ').next()));
    rules
}

/// Tables, their chains, and each chain's policy, counters and rules, in the shape of `iptables.get_rules`.
pub fn parse(dump: &str) -> Map {
    let (mut tables, mut table, rules) = (IndexMap::<&str, Map>::new(), "", rule_lines(dump));
    for line in dump.lines().map(str::trim) {
        if let Some(name) = line.strip_prefix('*') {
            table = name;
            tables.entry(table).or_default();
        } else if let Some(line) = line.strip_prefix(':') {
            let mut words = line.split([' ', '[', ']']).filter(|word| !word.is_empty());
            let (Some(name), Some(policy)) = (words.next(), words.next()) else { continue };
            let (packets, bytes) = words.next().and_then(|it| it.split_once(':')).unwrap_or(("0", "0"));
            let own = rules.iter().filter(|it| it.0 == table).filter_map(|it| it.1.strip_prefix(name));
            let own: Vec<_> = own.filter(|rest| rest.is_empty() || rest.starts_with(' ')).map(options).collect();
            let by_comment = |rule: &Map| Some((rule.get("comment")?.as_list()?.first()?.clone(), rule.clone().into()));
            let commented: Map = own.iter().filter_map(by_comment).collect();
            let chain = map! {
                "policy" => policy,
                "packet count" => packets,
                "byte count" => bytes,
                "rules" => own,
                "rules_comment" => commented,
            };
            tables.entry(table).or_default().insert(name.into(), chain.into());
        }
    }
    tables.into_iter().map(|(name, chains)| (name.into(), chains.into())).collect()
}

/// Each option's long name, with a text for each time that it is given.
fn options(rule: &str) -> Map {
    let (mut all, mut negated) = (Vec::<(String, Vec<String>)>::new(), false);
    for word in shlex::split(rule).unwrap_or_default() {
        let awaits_text = all.last().is_some_and(|(name, words)| name == "comment" && words.is_empty());
        match word.as_str() {
            "!" if !awaits_text => negated = true,
            option if option.starts_with('-') && !awaits_text => {
                all.push((
                    long_name(option).into(),
                    std::mem::take(&mut negated).then(|| "!".into()).into_iter().collect(),
                ));
            }
            _ => all.last_mut().into_iter().for_each(|(_, words)| words.push(word.clone())),
        }
    }
    let mut grouped = IndexMap::<_, Vec<_>>::new();
    all.into_iter().for_each(|(name, words)| grouped.entry(name).or_default().push(words.join(" ")));
    grouped.into_iter().map(|(name, values)| (name.into(), Value::from(values))).collect()
}

pub(super) fn long_name(option: &str) -> &str {
    match option {
        "-p" => "protocol",
        "-s" => "source",
        "-d" => "destination",
        "-j" => "jump",
        "-g" => "goto",
        "-i" => "in-interface",
        "-o" => "out-interface",
        "-f" => "fragment",
        "-m" => "match",
        "--sport" => "source_port",
        "--dport" => "destination_port",
        "--sports" => "source-ports",
        "--dports" => "destination-ports",
        other => other.trim_start_matches('-'),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn noise_hides_no_rule(noise in any_text()) {
            let dump =
                format!("{noise}\n*nat\n:A - [1:2]\n:AB - [0:0]\n[3:4] -A A ! -s 10.0.0.1 -j AB\n-A AB {noise}\n");
            let rules = Value::from(parse(&dump)).traverse("nat:A:rules", ":").unwrap().repr();
            prop_assert_eq!(rules, "[{'source': ['! 10.0.0.1'], 'jump': ['AB']}]");
        }
    }
}
