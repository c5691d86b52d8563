//! What is remembered of one syndic, and its file.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::{Error, Map, Result, Value, json, map, text};
use crate::pki;

const FORMAT: i32 = 1;

#[derive(Debug, Default, PartialEq)]
pub struct Record {
    /// Each with the longest route on which it was announced. `None` if it has only returned.
    pub minions: BTreeMap<String, Option<String>>,
    /// A minion with the same key takes jobs from this master too.
    pub is_minion: bool,
    pub is_natrons: bool,
    pub is_saved: bool,
}

impl Record {
    pub fn load(file: &Path) -> Result<Self> {
        let text = text::read_file(file)?;
        // Salt's is empty.
        if text.trim().is_empty() {
            return Ok(Self { is_saved: true, ..Self::default() });
        }
        let read = |stored: Value| {
            let minions = stored.get("minions")?.as_map()?.iter();
            Some(Self {
                minions: minions.map(|(id, route)| (id.to_string(), route.as_str().map(Into::into))).collect(),
                is_minion: stored.get("is_minion")?.as_bool()?,
                is_natrons: stored.get("is_natrons")?.as_bool()?,
                is_saved: true,
            })
        };
        let stored = json::parse(&text).ok().filter(|stored| stored.get("version") == Some(&FORMAT.into()));
        stored.and_then(read).ok_or_else(|| {
            Error::config(format!("{} is not a syndic's file of version {FORMAT}", file.display()))
                .hint("remove it; it is learned anew")
        })
    }

    pub fn save(&mut self, file: &Path) -> Result<()> {
        let minions: Map = self.minions.iter().map(|(id, route)| (id.into(), route.as_deref().into())).collect();
        let stored = map! {
            "version" => FORMAT, "is_minion" => self.is_minion, "is_natrons" => self.is_natrons, "minions" => minions,
        };
        pki::write_key(file, &json::to_string(&stored.into(), &json::Style::default()), 0o644)?;
        self.is_saved = true;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::testing::seeded(32))]

        #[test]
        fn it_is_read_as_it_was_saved(
            minions in prop::collection::btree_map("\\PC{1,9}", prop::option::of("[a-z/]{0,9}"), 0..5),
            (is_minion, is_natrons) in any::<(bool, bool)>(),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let (mut record, file) = (Record { minions, is_minion, is_natrons, is_saved: false }, folder.path().join("a"));
            record.save(&file).unwrap();
            prop_assert_eq!(Record::load(&file).unwrap(), record);
        }
    }
}
