//! Target expressions.

use crate::base::target::{ANY_GRAIN, Kind, KnownGrains, Options, Target};
use crate::base::{Map, Result, yaml};

const GRAINS: &str = "{os: Debian, cpus: 4, roles: [web, {tier: db}], ipv4: [10.0.0.5], ipv6: ['fe80::1%eth0'], \
                      site: {rack: {a: 1}, 80: http, 'x:y': z}, empty: {}, none: null}";

fn map_of(text: &str) -> Map {
    yaml::load(text, "f").ok().and_then(|value| value.as_map().cloned()).unwrap_or_default()
}

/// The input's lines are a `tgt_type`, an expression and an id. The rest is `nodegroups`, as YAML.
pub fn targets(input: &[u8]) {
    thread_local! {
        static ALL: Map = map_of(GRAINS);
    }
    let Ok(text) = str::from_utf8(input) else { return };
    let [kind, expression, id, groups] = text.splitn(4, '\n').collect::<Vec<_>>()[..] else { return };
    let Ok(kind) = Kind::from_name(kind) else { return };
    let options = Options { nodegroups: map_of(groups), ..Options::default() };
    let Ok(target) = Target::parse(expression, kind, &options) else { return };

    ALL.with(|all| {
        let ask = |target: &Target, values: &Map, complete| -> Result<Option<bool>> {
            let pillar = KnownGrains { values: all, complete: true };
            target.matches_with_pillar(id, &KnownGrains { values, complete }, &pillar)
        };
        let Ok(answer) = ask(&target, all, true) else { return };
        let answer = answer.expect("there is an answer once every grain is known");

        if let Ok(Some(early)) = ask(&target, &Map::new(), false) {
            assert_eq!(early, answer, "the answer without grains was wrong");
        }
        let (names, mut named) = (target.grain_names(), all.clone());
        named.retain(|key, _| names.iter().any(|name| name == ANY_GRAIN || key.as_str() == Some(name)));
        assert_eq!(ask(&target, &named, true), Ok(Some(answer)), "it reads more than {names:?}");

        if kind == Kind::Compound {
            match Target::parse(&format!("not ( {expression} )"), kind, &options) {
                Ok(opposite) => assert_eq!(ask(&opposite, all, true), Ok(Some(!answer))),
                Err(error) => assert!(error.message.contains("nested more than"), "{error}"),
            }
        }
    });
}
