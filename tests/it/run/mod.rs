//! `natron ssh` from end to end. A number in a comment is that of a report in Salt's issue tracker.

mod control;
mod data;
mod fallback;
mod kept;
mod no_trace;
mod program;
mod raw;
mod relay;
mod stream;
mod sudo;
mod thin;

use std::path::Path;

use serde_json::Value;

use crate::support::{Output, Sshd, wait_until};

/// The `--out=jsonl` record of one host.
#[track_caller]
fn record(output: &Output, id: &str) -> Value {
    let mut records = output.json_documents().into_iter().filter(|record| record["id"] == id);
    let found = records.next().unwrap_or_else(|| panic!("no record of {id}: {output}"));
    assert!(records.next().is_none(), "two records of {id}: {output}");
    found
}

/// A command that never ends by itself: a shell, its child, and a grandchild in a session of its own.
struct Endless<'a>(&'a Sshd);

impl Endless<'_> {
    fn command(&self) -> String {
        let pids = self.0.files.text_path("pids");
        format!("setsid sleep 600 & a=$!; sleep 600 & echo $$ $a $! >{pids}.new; mv {pids}.new {pids}; wait")
    }

    fn await_start(&self) {
        wait_until("the command has started", || self.0.files.path("pids").exists());
    }

    fn await_end(&self) {
        let is_running = |pid: &str| {
            std::fs::read_to_string(Path::new("/proc").join(pid).join("stat")).is_ok_and(|stat| !stat.contains(") Z "))
        };
        wait_until("its processes are gone", || !self.0.files.read("pids").split_whitespace().any(is_running));
    }
}
