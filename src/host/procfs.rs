//! What /proc says of the machine and of each process, and who is logged in.

use std::path::PathBuf;

use super::{Host, Observer};
use crate::base::{Context, Error, Result, text};

/// The kernel counts processor time in these.
pub const TICKS_A_SECOND: f64 = 100.0;

/// Fields of /proc/PID/stat, by their numbers in proc(5).
#[derive(Clone, Copy)]
pub enum Stat {
    Parent = 4,
    Terminal = 7,
    UserTicks = 14,
    SystemTicks = 15,
    ChildrensUserTicks = 16,
    ChildrensSystemTicks = 17,
    Nice = 19,
    Threads = 20,
    StartTicks = 22,
    Processor = 39,
    DiskWaitTicks = 42,
}

/// A process as it was when it was found. What is read later is empty if it has ended, or is another user's secret.
pub struct Task {
    pub pid: i32,
    short_name: String,
    /// From the third.
    fields: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Login {
    pub user: String,
    pub terminal: String,
    pub origin: String,
    pub started: u32,
    pub pid: u32,
}

impl Task {
    /// The name in brackets may hold any character.
    fn parse(stat: &str) -> Option<Self> {
        let (head, fields) = stat.rsplit_once(") ")?;
        let (pid, name) = head.split_once(" (")?;
        let fields = fields.split_whitespace().map(Into::into).collect();
        Some(Self { pid: pid.parse().ok()?, short_name: name.into(), fields })
    }

    pub fn stat(&self, field: Stat) -> i64 {
        self.fields.get(field as usize - 3).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub fn seconds(&self, field: Stat) -> f64 {
        self.stat(field) as f64 / TICKS_A_SECOND
    }

    pub fn state(&self) -> &'static str {
        match self.fields.first().map_or("", String::as_str) {
            "R" => "running",
            "S" => "sleeping",
            "D" => "disk-sleep",
            "T" => "stopped",
            "t" => "tracing-stop",
            "Z" => "zombie",
            "X" => "dead",
            "I" => "idle",
            "P" => "parked",
            _ => "?",
        }
    }

    /// A file in its folder of /proc.
    pub fn file(&self, name: &str) -> Option<String> {
        Observer.peek(format!("/proc/{}/{name}", self.pid))
    }

    pub fn link(&self, name: &str) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/{name}", self.pid)).ok()
    }

    /// The numbers on the line of its `status` that has this title.
    pub fn status(&self, title: &str) -> Vec<u64> {
        numbers_after(&self.file("status").unwrap_or_default(), title)
    }

    pub fn command_line(&self) -> Vec<String> {
        let line = self.file("cmdline").unwrap_or_default();
        // A program that rewrites its title leaves one word, with spaces in it.
        let line = line.strip_suffix('\0').unwrap_or(&line);
        line.split(if line.contains('\0') { '\0' } else { ' ' }).filter(|_| !line.is_empty()).map(Into::into).collect()
    }

    /// The kernel keeps 15 bytes of it; the command line may have the rest.
    pub fn name(&self) -> String {
        let whole = || Some(self.command_line().first()?.rsplit('/').next()?.to_owned());
        let whole = (self.short_name.len() >= 15).then(whole).flatten();
        whole.filter(|whole| whole.starts_with(&self.short_name)).unwrap_or_else(|| self.short_name.clone())
    }

    /// Each open descriptor's number, and what it leads to.
    pub fn descriptors(&self) -> Vec<(u32, PathBuf)> {
        let numbers = Observer.list(&format!("/proc/{}/fd", self.pid));
        let describe = |number: &String| Some((number.parse().ok()?, self.link(&format!("fd/{number}"))?));
        let mut all: Vec<_> = numbers.iter().filter_map(describe).collect();
        all.sort_by_key(|(number, _)| *number);
        all
    }

    /// The processors that it may run on.
    pub fn affinity(&self) -> Vec<u32> {
        let status = self.file("status").unwrap_or_default();
        let mut allowed =
            processor_list(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or_default());
        if let Some(online) = Observer.peek("/sys/devices/system/cpu/online").as_deref().map(processor_list) {
            allowed.retain(|processor| online.contains(processor));
        }
        allowed
    }

    pub fn threads(&self) -> Vec<Self> {
        let ids = Observer.list(&format!("/proc/{}/task", self.pid));
        ids.iter().filter_map(|id| Self::parse(&self.file(&format!("task/{id}/stat"))?)).collect()
    }
}

/// The numbers on the line that starts with a title, which a colon may follow.
pub fn numbers_after(text: &str, title: &str) -> Vec<u64> {
    let rest = text.lines().find_map(|line| line.trim_start().strip_prefix(title)?.strip_prefix([':', ' ']));
    rest.unwrap_or_default().split_whitespace().map_while(|word| word.parse().ok()).collect()
}

/// The first of those, or 0.
pub fn number_after(text: &str, title: &str) -> u64 {
    numbers_after(text, title).first().copied().unwrap_or_default()
}

/// From glibc's utmp records.
fn logins(utmp: &[u8]) -> Vec<Login> {
    const USER_PROCESS: u16 = 7;
    // Ports that never had a 32-bit form keep the session and time in 64 bits.
    let (length, time) = if cfg!(target_arch = "aarch64") { (400, 344) } else { (384, 340) };
    let login = |record: &[u8]| {
        let number = |at: usize| record[at..].first_chunk().copied().map_or(0, u32::from_ne_bytes);
        let word = |at: usize, room: usize| {
            text::lossy(record[at..at + room].iter().copied().take_while(|byte| *byte != 0).collect())
        };
        Login {
            user: word(44, 32),
            terminal: word(8, 32),
            origin: word(76, 256),
            started: number(time),
            pid: number(4),
        }
    };
    utmp.chunks_exact(length).filter(|record| record[..2] == USER_PROCESS.to_ne_bytes()).map(login).collect()
}

impl Observer {
    /// The text of a file that every Linux has.
    pub fn kernel_file(&self, path: &str) -> Result<String> {
        let read = std::fs::read(path).context(|| format!("cannot read {path}"));
        read.map(text::lossy).map_err(|error| error.hint("is /proc mounted?"))
    }

    pub fn task(&self, pid: i32) -> Option<Task> {
        Task::parse(&self.peek(format!("/proc/{pid}/stat"))?)
    }

    /// By id.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        self.kernel_file("/proc/self/stat")?;
        let mut all: Vec<_> = self.list("/proc").iter().filter_map(|name| self.task(name.parse().ok()?)).collect();
        all.sort_by_key(|task| task.pid);
        Ok(all)
    }

    pub fn logins(&self) -> Result<Vec<Login>> {
        Ok(logins(&self.read("/var/run/utmp".as_ref())?.unwrap_or_default()))
    }

    pub fn page_size(&self) -> u64 {
        // SAFETY: it only returns a number.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.try_into().unwrap_or(4096)
    }
}

impl Host {
    /// `false` if the process has ended, even if another has its id by now.
    pub fn signal_task(&self, task: &Task, number: i32) -> Result<bool> {
        self.note_lasting("a signal")?;
        if !(0..=64).contains(&number) {
            return Err(Error::invocation(format!("{number} is not the number of a signal")));
        }
        if self.task(task.pid).is_none_or(|now| now.stat(Stat::StartTicks) != task.stat(Stat::StartTicks)) {
            return Ok(false);
        }
        // SAFETY: it takes only numbers. The id came from /proc, so it is no group's.
        if unsafe { libc::kill(task.pid, number) } == 0 {
            return Ok(true);
        }
        match std::io::Error::last_os_error() {
            cause if cause.raw_os_error() == Some(libc::ESRCH) => Ok(false),
            cause => Err(cause).context(|| format!("cannot signal process {}", task.pid)),
        }
    }
}

/// The processors in a list such as `0-3,8`.
fn processor_list(text: &str) -> Vec<u32> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u16>().ok()?..=last.parse().ok()?)
    };
    text.trim().split(',').filter_map(range).flatten().map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn a_title_is_matched_whole() {
        let text = "cpu  1 2\ncpu0 3 4\nMemTotal:   5 kB\n  eth0:6 7\n";
        let found = ["cpu", "cpu0", "MemTotal", "eth0", "Mem"].map(|title| numbers_after(text, title));
        assert_eq!(found, [vec![1, 2], vec![3, 4], vec![5], vec![6, 7], vec![]]);
        assert_eq!(processor_list("\t0-2,8\n"), [0, 1, 2, 8]);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_process_may_have_any_name(name in any_text()) {
            let task = Task::parse(&format!("7 () {name} (x) Z 3) S 42 0\n")).unwrap();
            prop_assert_eq!((task.pid, task.state(), task.stat(Stat::Parent)), (7, "sleeping", 42));
        }

        #[test]
        fn any_utmp_is_read(bytes in prop::collection::vec(prop_oneof![Just(7), Just(0), any::<u8>()], 0..1300)) {
            prop_assert!(logins(&bytes).len() <= bytes.len() / 384);
        }
    }
}
