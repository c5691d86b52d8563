//! Stops commands together with every process that descends from them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process, kill_process_group, test_kill_process_group, waitid,
    waitpid,
};

/// How long a process has between TERM and KILL.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(10);

/// Returns `true` when all are gone, or `false` once some have withstood KILL for as long again as the grace.
pub fn stop(leaders: &[Pid], with_orphans: bool) -> bool {
    if leaders.is_empty() {
        return true;
    }
    let table = process_table();
    let adopter = (with_orphans && adopts_orphans()).then(|| std::process::id().cast_signed());
    let mut tree = Tree::new(leaders.iter().map(|leader| leader.as_raw_pid()).collect(), adopter, &table);
    // A suspended process acts on TERM only once it continues.
    let mut is_alive = signal(&mut tree, leaders, &table, &[Signal::TERM, Signal::CONT]);
    let start = Instant::now();
    while is_alive && start.elapsed() < GRACE * 2 {
        std::thread::sleep(PAUSE);
        let signals: &[Signal] = if start.elapsed() < GRACE { &[] } else { &[Signal::KILL] };
        is_alive = signal(&mut tree, leaders, &process_table(), signals);
    }
    !is_alive
}

/// Like [`stop`], for every process below this one, including what earlier commands left running.
pub fn stop_descendants() -> bool {
    end_descendants(rustix::process::getpid(), GRACE)
}

/// TERM, then KILL once `grace` is over.
fn end_descendants(ancestor: Pid, grace: Duration) -> bool {
    let start = Instant::now();
    let mut is_alive =
        signal_descendants(ancestor, if grace.is_zero() { &[Signal::KILL] } else { &[Signal::TERM, Signal::CONT] });
    while is_alive && start.elapsed() < grace + GRACE {
        std::thread::sleep(PAUSE);
        is_alive = signal_descendants(ancestor, if start.elapsed() < grace { &[] } else { &[Signal::KILL] });
    }
    !is_alive
}

/// `job` adopts orphans, so all that it started is below it for as long as it lives.
pub(super) fn signal_job(job: Pid, signal: Signal) -> rustix::io::Result<()> {
    if signal == Signal::KILL {
        // Suspended, it starts nothing new and reports nothing.
        kill_process(job, Signal::STOP)?;
        end_descendants(job, Duration::ZERO);
    } else if super::STOP_SIGNALS.contains(&signal.as_raw()) {
        // The job passes these on by itself. If its command died first, it would go on to the next.
        kill_process(job, signal)?;
        return kill_process(job, Signal::CONT).or(Ok(()));
    } else {
        signal_descendants(job, &[signal]);
    }
    kill_process(job, signal)
}

/// `false` if there is none.
fn signal_descendants(ancestor: Pid, signals: &[Signal]) -> bool {
    let (table, mut family) = (process_table(), BTreeSet::from([ancestor.as_raw_pid()]));
    let mut known = 0;
    while known != family.len() {
        known = family.len();
        let children: Vec<_> =
            table.iter().filter(|p| family.contains(&p.parent) && !p.has_ended).map(|p| p.pid).collect();
        family.extend(children);
    }
    family.retain(|pid| ![ancestor.as_raw_pid(), std::process::id().cast_signed()].contains(pid));
    for signal in signals {
        for member in family.iter().filter_map(|pid| Pid::from_raw(*pid)) {
            let _ = kill_process(member, *signal);
        }
    }
    !family.is_empty()
}

/// Signals every member; `false` if there is none.
fn signal(tree: &mut Tree, leaders: &[Pid], table: &[Process], signals: &[Signal]) -> bool {
    if table.is_empty() {
        // Without /proc, process groups are all that can be found.
        for (leader, signal) in leaders.iter().flat_map(|leader| signals.iter().map(move |s| (leader, s))) {
            let _ = kill_process_group(*leader, *signal);
        }
        return leaders.iter().any(|leader| test_kill_process_group(*leader).is_ok());
    }
    let members = tree.members(table);
    for signal in signals {
        for member in members.iter().filter_map(|member| Pid::from_raw(*member)) {
            let _ = kill_process(member, *signal);
        }
    }
    !members.is_empty()
}

/// From now on, a command's processes that lose their parent become our children instead of init's, so that even a
/// daemon can be traced to its command. For a process that runs one command at a time, and starts no other children.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Processes that lose their parent during `work` go to init.
pub(super) fn without_adoption<T>(work: impl FnOnce() -> T) -> T {
    let adopted = adopts_orphans();
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(None);
    let result = work();
    if adopted {
        adopt_orphans();
    }
    result
}

#[cfg(target_os = "linux")]
fn adopts_orphans() -> bool {
    rustix::process::child_subreaper().is_ok_and(|flag| flag.is_some())
}

#[cfg(not(target_os = "linux"))]
fn adopts_orphans() -> bool {
    false
}

/// Does init's work for adopted processes that have ended: a script may be waiting for one to vanish.
pub(super) fn reap_orphans(leaders: &[Pid]) {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if !adopts_orphans() || !waitid(WaitId::All, only_look).is_ok_and(|ended| ended.is_some()) {
        return;
    }
    let own = std::process::id().cast_signed();
    let ended = process_table().into_iter().filter(|process| process.has_ended && process.parent == own);
    for orphan in ended.filter_map(|process| Pid::from_raw(process.pid)).filter(|pid| !leaders.contains(pid)) {
        let _ = waitpid(Some(orphan), WaitOptions::NOHANG);
    }
}

pub(super) struct Tree {
    /// A descendant's own session is remembered, since its line of descent is lost when its parent dies.
    sessions: BTreeSet<i32>,
    /// Our own process, if it adopts orphans, and the age of the oldest leader.
    adoption: Option<(i32, Age)>,
}

impl Tree {
    pub(super) fn new(leaders: BTreeSet<i32>, adopter: Option<i32>, table: &[Process]) -> Self {
        let oldest = table.iter().filter(|process| leaders.contains(&process.pid)).map(Process::age).min();
        Self { sessions: leaders, adoption: adopter.zip(oldest) }
    }

    /// The members that still run.
    pub(super) fn members(&mut self, table: &[Process]) -> BTreeSet<i32> {
        if let Some((adopter, oldest)) = self.adoption {
            // What an earlier command left behind, such as a service, has a session with an older process in it.
            let earlier: BTreeSet<_> = table.iter().filter(|p| p.age() < oldest).map(|p| p.session).collect();
            let adopted = table.iter().filter(|p| p.parent == adopter && !earlier.contains(&p.session));
            self.sessions.extend(adopted.map(|process| process.session));
        }
        let mut members = BTreeSet::new();
        loop {
            let known = members.len();
            for process in table.iter().filter(|process| !process.has_ended) {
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

/// The clock tick at which a process started, then its id, which orders those of one tick.
type Age = (u64, i32);

#[derive(Debug, PartialEq)]
pub(super) struct Process {
    pub(super) pid: i32,
    pub(super) parent: i32,
    pub(super) session: i32,
    pub(super) started: u64,
    pub(super) has_ended: bool,
}

impl Process {
    fn age(&self) -> Age {
        (self.started, self.pid)
    }
}

fn process_table() -> Vec<Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .filter_map(|entry| parse_stat(&String::from_utf8_lossy(&std::fs::read(entry.path().join("stat")).ok()?)))
        .collect()
}

/// Reads /proc/PID/stat. The name in brackets may hold any character.
pub(super) fn parse_stat(stat: &str) -> Option<Process> {
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some(Process {
        pid: stat.split_once(' ')?.0.parse().ok()?,
        parent: fields.get(1)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
        // A process whose first thread has ended shows as a zombie while its other threads run.
        has_ended: matches!(fields[0], "Z" | "X") && matches!(fields[17], "0" | "1"),
    })
}
