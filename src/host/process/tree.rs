//! Stops sessions together with every process that descends from them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

/// How long a process has between TERM and KILL.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(10);

/// Returns when all are gone, or have withstood KILL for as long again as the grace.
pub fn stop(leaders: &[Pid]) {
    let mut tree = Tree { leaders, sessions: leaders.iter().map(|leader| leader.as_raw_pid()).collect() };
    // A suspended process acts on TERM only once it continues.
    if leaders.is_empty() || !tree.signal(&[Signal::TERM, Signal::CONT]) {
        return;
    }
    let start = Instant::now();
    loop {
        std::thread::sleep(PAUSE);
        let signals: &[Signal] = if start.elapsed() < GRACE { &[] } else { &[Signal::KILL] };
        if !tree.signal(signals) || start.elapsed() > GRACE * 2 {
            return;
        }
    }
}

struct Tree<'a> {
    leaders: &'a [Pid],
    /// A descendant's own session is remembered, since its line of descent is lost when its parent dies.
    sessions: BTreeSet<i32>,
}

impl Tree<'_> {
    /// Signals every member; `false` if there is none.
    fn signal(&mut self, signals: &[Signal]) -> bool {
        let table = process_table();
        if table.is_empty() {
            // Without /proc, process groups are all that can be found.
            for (leader, signal) in self.leaders.iter().flat_map(|leader| signals.iter().map(move |s| (leader, s))) {
                let _ = kill_process_group(*leader, *signal);
            }
            return self.leaders.iter().any(|leader| test_kill_process_group(*leader).is_ok());
        }
        let members = self.members(&table);
        for signal in signals {
            for member in members.iter().filter_map(|member| Pid::from_raw(*member)) {
                let _ = kill_process(member, *signal);
            }
        }
        !members.is_empty()
    }

    fn members(&mut self, table: &[Process]) -> BTreeSet<i32> {
        let mut members = BTreeSet::new();
        loop {
            let known = members.len();
            for process in table {
                if self.sessions.contains(&process.session) || members.contains(&process.parent) {
                    members.insert(process.pid);
                    self.sessions.insert(process.session);
                }
            }
            if members.len() == known {
                return members;
            }
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Process {
    pub(super) pid: i32,
    pub(super) parent: i32,
    pub(super) session: i32,
}

fn process_table() -> Vec<Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .filter_map(|entry| parse_stat(&String::from_utf8_lossy(&std::fs::read(entry.path().join("stat")).ok()?)))
        .collect()
}

/// Reads /proc/PID/stat; `None` for a process that has ended. The name in brackets may hold any character.
pub(super) fn parse_stat(stat: &str) -> Option<Process> {
    let pid = stat.split_once(' ')?.0.parse().ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    Some(Process { pid, parent: fields.next()?.parse().ok()?, session: fields.nth(1)?.parse().ok()? })
}
