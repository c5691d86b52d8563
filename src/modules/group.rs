//! `group.*`: look groups up.

use crate::engine::{Ctx, Entry, Function, Lacking, args};
use crate::value::{Map, Result, map};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<Info>()];

args! {
    /// Return a group's id and members, or an empty map if there is none.
    struct Info as "group.info" {
        /// The group's name.
        name: String,
        _root: Lacking = None,
    }
}

impl Function for Info {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let Some(group) = cx.host().group(&self.name) else { return Ok(Map::new()) };
        Ok(map! { "name" => group.name, "passwd" => group.password, "gid" => group.gid, "members" => group.members })
    }
}
