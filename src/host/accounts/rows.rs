//! The rows of the account files, as the undo journal has them.

use std::collections::BTreeMap;
use std::path::Path;

use super::table::Lock;
use crate::base::{Map, Result, Value};
use crate::host::{Host, Observer};

/// A subject's name is `FILE:NAME`, and its state the lines that start with that name.
pub const KIND: &str = "account";
const FILES: [&str; 6] = ["group", "gshadow", "passwd", "shadow", "subuid", "subgid"];

impl Observer {
    pub fn account_rows(&self) -> Result<Map> {
        let mut rows = BTreeMap::<_, Vec<u8>>::new();
        for file in FILES {
            let text = self.read(&Path::new("/etc").join(file))?.unwrap_or_default();
            for line in text.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
                let name = String::from_utf8_lossy(line.split(|byte| *byte == b':').next().unwrap_or_default());
                rows.entry(format!("{file}:{name}")).or_default().extend([line, b"\n"].concat());
            }
        }
        Ok(rows.into_iter().map(|(name, lines)| (name.into(), Value::Bytes(lines))).collect())
    }
}

impl Host {
    pub(super) fn noting_accounts(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        self.noting_rows(KIND, &|| self.account_rows(), || self.without_notes(change))
    }

    pub fn restore_account_row(&self, subject: &str, state: &Value) -> Result<()> {
        let (file, name) = subject.split_once(':').unwrap_or_default();
        let lines = if let Value::Bytes(lines) = state { &lines[..] } else { &[] };
        Lock::take(self)?.edit(file, &mut |table| table.replace(name, lines))
    }
}
