//! One host's entries in the mine, wherever they are kept.

use crate::base::target::{Kind, KnownGrains, Target};
use crate::base::{Map, Result, Value, target};
use crate::engine::{Identity, MineRequest};

/// How Salt marks an entry that only some hosts may read.
pub const ACL_MARK: &str = "__saltmine_acl__";

pub const ACL_DATA: &str = "__data__";

/// Parses the target of `mine.get`, or of `allow_tgt`.
pub fn target(target: &Value, kind: &str, options: &target::Options) -> Result<Target> {
    let joined = |ids: &[Value]| ids.iter().map(Value::to_string).collect::<Vec<_>>().join(",");
    Target::parse(&target.as_list().map_or_else(|| target.to_string(), joined), Kind::from_name(kind)?, options)
}

/// Carries out a request on one host's entries.
pub fn change(entries: &mut Map, request: MineRequest) {
    match request {
        MineRequest::Get { .. } => {}
        MineRequest::Store { data, clear: true } => *entries = data,
        MineRequest::Store { data, .. } => entries.extend(data),
        MineRequest::Delete { function } => drop(entries.shift_remove(&*function)),
        MineRequest::Flush => entries.clear(),
    }
}

/// An entry of the mine.
pub struct Stored<'a>(pub &'a Value);

impl<'a> Stored<'a> {
    /// Its value, unless its `allow_tgt` leaves `reader` out.
    pub fn open_to(&self, reader: &Identity, options: &target::Options) -> Option<&'a Value> {
        let grains = KnownGrains { values: &reader.grains, complete: false };
        self.open_if(options, |allowed| allowed.matches(&reader.id, &grains) == Ok(Some(true)))
    }

    /// Its value, if it has no `allow_tgt` or one that `admits` the reader.
    pub fn open_if(&self, options: &target::Options, admits: impl Fn(&Target) -> bool) -> Option<&'a Value> {
        if self.0.get(ACL_MARK).is_none() {
            return Some(self.0);
        }
        let kind = self.0.get("allow_tgt_type").and_then(Value::as_str).unwrap_or("glob");
        let allowed = target(self.0.get("allow_tgt")?, kind, options).ok()?;
        self.0.get(ACL_DATA).filter(|_| admits(&allowed))
    }
}
