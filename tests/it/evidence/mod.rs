//! The audit log, read-only mode and reports.

mod audit;
mod read_only;
mod report;
mod verify;

use serde_json::Value;

use crate::support::Sandbox;

/// Relative to the working folder of a sandbox's programs.
const LOG: &str = "audit.jsonl";

/// The log's lines with this event.
fn events(sandbox: &Sandbox, event: &str) -> Vec<Value> {
    let log = sandbox.read(&format!("home/{LOG}"));
    log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).filter(|it| it["event"] == event).collect()
}
