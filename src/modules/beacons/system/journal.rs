//! Reads systemd's journal, through `journalctl`.

use crate::base::{Map, Result, Value, json};
use crate::host::{Observer, Tool};

#[derive(Default)]
pub struct Journal {
    has_looked: bool,
    /// Of the last entry that was seen.
    cursor: Option<String>,
}

impl Journal {
    /// The entries since the last call; the first gives none.
    pub fn read(&mut self, host: &Observer) -> Result<Vec<Map>> {
        let tool = Tool::new("journalctl").args(["--output=json", "--all", "--quiet", "--no-pager"]);
        let tool = tool.flag("--lines=1", !self.has_looked).option("--after-cursor", self.cursor.as_ref());
        let text = host.consult(tool)?.checked()?;
        let entries: Vec<_> = text.lines().filter_map(|line| json::parse(line).ok()?.as_map().cloned()).collect();
        if let Some(last) = entries.last() {
            self.cursor = last.get("__CURSOR").map(Value::to_string);
        }
        Ok(if std::mem::replace(&mut self.has_looked, true) { entries } else { Vec::new() })
    }
}
