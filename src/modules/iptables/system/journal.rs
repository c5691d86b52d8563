//! A table's rules, as the undo journal has them.

use crate::base::{Result, Value};
use crate::host::{Host, Observer, Tool};

/// A subject's name is the program and the table, as in `ip6tables filter`.
pub const KIND: &str = "iptables";

/// Without the counters and the comments, which change by themselves.
pub fn state(host: &Observer, name: &str) -> Result<Value> {
    let (program, table) = name.split_once(' ').unwrap_or_default();
    let dump = host.consult(Tool::new(format!("{program}-save")).args(["-t", table]))?.checked()?;
    let lines = dump.lines().filter(|line| line.starts_with([':', '-']));
    let plain =
        lines.map(|line| if line.starts_with(':') { line.rsplit_once(" [").map_or(line, |it| it.0) } else { line });
    Ok(plain.flat_map(|line| [line, "\n"]).collect::<String>().into())
}

pub fn restore(host: &Host, name: &str, state: &Value) -> Result<()> {
    let (program, table) = name.split_once(' ').unwrap_or_default();
    let tool = Tool::new(format!("{program}-restore")).args(["--wait"]).stdin(format!("*{table}\n{state}COMMIT\n"));
    host.perform(tool)?.checked().map(drop)
}
