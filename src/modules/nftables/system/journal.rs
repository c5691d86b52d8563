//! A table, as the undo journal has it.

use crate::base::{Result, Value};
use crate::host::{Host, Observer, Tool};

/// A subject's name is the family and the table, as in `inet filter`.
pub const KIND: &str = "nftables";

pub fn state(host: &Observer, name: &str) -> Result<Value> {
    let list = |what: &str| host.consult(Tool::new("nft").args(["--stateless", "--", "list", what]))?.checked();
    let table = format!("table {name}");
    Ok(list("tables")?.lines().any(|line| line == table).then(|| list(&table)).transpose()?.into())
}

/// In one transaction.
pub fn restore(host: &Host, name: &str, state: &Value) -> Result<()> {
    let script = format!("add table {name}\ndelete table {name}\n{}", state.as_str().unwrap_or_default());
    host.perform(Tool::new("nft").args(["-f", "-"]).stdin(script))?.checked().map(drop)
}
