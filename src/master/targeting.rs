//! Which minions a target means, as far as the master can tell, and the form in which minions can match it.

use std::collections::{BTreeMap, HashSet};

use super::minion_data::{Bank, MinionData};
use crate::base::secrets::MASK;
use crate::base::target::{Kind, KnownGrains, Options, Target};
use crate::base::{Error, Map, Result, Value};

/// By its id alone. `None` if that does not settle it.
pub fn matches_id(target: &Target, id: &str) -> Result<Option<bool>> {
    target.matches(id, &KnownGrains { values: &Map::new(), complete: false })
}

/// `None` if it hangs on grains or pillar that the master has not seen.
pub fn matches(target: &Target, id: &str, data: &MinionData) -> Result<Option<bool>> {
    fn known<'a>(values: &'a Option<Map>, nothing: &'a Map) -> KnownGrains<'a> {
        let complete = values.as_ref().is_some_and(|values| !values.contains_key("_errors"));
        KnownGrains { values: values.as_ref().unwrap_or(nothing), complete }
    }
    if let Some(verdict) = matches_id(target, id)? {
        return Ok(Some(verdict));
    }
    // A proxy whose device is down has only placeholders.
    let (grains, nothing) = (data.read(Bank::Grains, id)?.filter(|it| !it.contains_key("_errors")), Map::new());
    if let Some(verdict) = target.matches(id, &known(&grains, &nothing))? {
        return Ok(Some(verdict));
    }
    // Only the minion can tell whether a masked value matches.
    let pillar = data.pillar_for_targets(id)?.filter(|pillar| !names_a_mask(target.expression(), pillar));
    target.matches_with_pillar(id, &known(&grains, &nothing), &known(&pillar, &nothing))
}

fn names_a_mask(expression: &str, pillar: &Map) -> bool {
    let is_masked = |value: &Value| value.as_str().is_some_and(|text| text.contains(MASK));
    let named = pillar.iter().filter(|(key, _)| expression.contains(&key.to_string())).map(|(_, value)| value);
    named
        .flat_map(|value| value.as_list().unwrap_or(std::slice::from_ref(value)))
        .any(|value| is_masked(value) || value.as_map().is_some_and(|below| names_a_mask(expression, below)))
}

/// Reads `tgt`, `tgt_type` and `delimiter`.
pub fn parse(job: &Map, options: &Options) -> Result<Target> {
    let text = |key| job.get(key).and_then(Value::as_str);
    let kind = Kind::from_name(text("tgt_type").unwrap_or("glob"))?;
    let joined = |words: &[Value], between| words.iter().map(|word| format!("{word}{between}")).collect::<String>();
    let expression = match job.get("tgt") {
        Some(Value::List(ids)) if kind == Kind::List => joined(ids, ","),
        Some(Value::List(words)) if kind == Kind::Compound => joined(words, " "),
        Some(word @ (Value::Str(_) | Value::Int(_))) => word.to_string(),
        _ => return Err(Error::usage("the target is missing, or is not text")),
    };
    let delimiter = text("delimiter").unwrap_or(&options.delimiter).into();
    Target::parse(&expression, kind, &Options { delimiter, ..options.clone() })
}

#[derive(Default)]
pub struct Selection {
    pub certain: Vec<String>,
    /// The certain ones, and those that only they themselves can rule out.
    pub expected: Vec<String>,
    /// Named in a list, but without an accepted key.
    pub missing: Vec<String>,
    /// All that a list names.
    pub listed: Vec<String>,
    /// By syndic.
    pub below: BTreeMap<String, Below>,
}

/// The remembered minions of one syndic that a target may mean.
#[derive(Default)]
pub struct Below {
    pub certain: Vec<String>,
    /// Only their own master knows their grains and pillar.
    pub undecided: Vec<String>,
    /// Salt's syndic is silent if nobody matches.
    pub always_speaks: bool,
}

impl Selection {
    /// Several syndics may have a minion.
    pub fn deduplicate(&mut self) {
        for ids in [&mut self.certain, &mut self.expected] {
            let mut seen = HashSet::new();
            ids.retain(|id| seen.insert(id.clone()));
        }
    }

    pub fn undecided_below(&self) -> Vec<String> {
        self.below.values().flat_map(|below| &below.undecided).cloned().collect()
    }
}

pub fn select(target: &Target, accepted: &[String], data: &MinionData) -> Result<Selection> {
    let (mut certain, mut expected) = (Vec::new(), Vec::new());
    for id in accepted {
        let verdict = matches(target, id, data)?;
        certain.extend((verdict == Some(true)).then(|| id.clone()));
        expected.extend((verdict != Some(false)).then(|| id.clone()));
    }
    let mut missing = target.listed_ids();
    if !missing.is_empty() {
        let accepted: HashSet<_> = accepted.iter().collect();
        // `not L@gone` asks nothing of it.
        missing.retain(|id| !accepted.contains(id) && matches_id(target, id) != Ok(Some(false)));
    }
    Ok(Selection { certain, expected, missing, listed: target.listed_ids(), below: BTreeMap::new() })
}

/// Minions do not know the master's nodegroups, and take a list only as a list. `job` has passed [`parse`].
pub fn spell_out(job: &mut Map, target: &Target, options: &Options) {
    let (tgt, kind): (Value, _) = match job.get("tgt_type").and_then(Value::as_str) {
        Some("list") => (target.listed_ids().into(), "list"),
        Some("nodegroup") => (options.group_as_compound(target.expression()).into(), "compound"),
        Some("compound") => (options.without_groups(target.expression().split_whitespace()).into(), "compound"),
        _ => return,
    };
    job.insert("tgt".into(), tgt);
    job.insert("tgt_type".into(), kind.into());
}
