//! `ps.*`: finding and signalling processes.

mod details;
pub mod machine;

use self::details::{CPU_TIMES, MEMORY, detail};
use super::answers::answers;
use super::file::owner::uid_of;
use super::status::named;
use crate::engine::{OneOrMany, Seconds, args};
use crate::host::procfs::{Stat, Task};
use crate::host::{Host, Observer, Tool};
use crate::value::pattern::Regex;
use crate::value::{Error, Map, Result, Sorting, Value, map};

args! {
    /// List the ids of all processes.
    struct PidList as "ps.get_pid_list", Reads {}

    /// Describe a process.
    struct ProcInfo as "ps.proc_info", Reads {
        /// Its id.
        pid: i32,
        /// Only these facts, such as `name` or `cmdline`.
        attrs: OneOrMany<String> = None,
    }

    /// List the ids of the processes whose name holds a text, or return `None`.
    struct Pgrep as "ps.pgrep", Reads {
        /// The text.
        pattern: String,
        /// Only this user's.
        user: Value = None,
        /// Search the whole command line.
        full: bool = false,
        /// The text is a regular expression.
        pattern_is_regex: bool = false,
    }

    /// Signal the processes whose name holds a text. Return their ids under `killed`, or `None`.
    struct Pkill as "ps.pkill" {
        /// The text.
        pattern: String,
        /// Only this user's.
        user: Value = None,
        /// The signal's number.
        signal: i32 = 15,
        /// Search the whole command line.
        full: bool = false,
    }

    /// Signal a process, and return whether there was one.
    struct KillPid as "ps.kill_pid" {
        /// Its id.
        pid: i32,
        /// The signal's number.
        signal: i32 = 15,
    }

    /// List the id and name of each process in a state.
    struct Status as "ps.status", Reads {
        /// Such as `running`, `sleeping`, `stopped` or `zombie`.
        status: String,
    }

    /// List the processes that use most processor time.
    struct Top as "ps.top", Reads {
        /// How many.
        num_processes: u32 = 5,
        /// How long to watch them.
        interval: Seconds = 3,
    }

    /// Return the lines of `ps aux` that match, and their count.
    struct Psaux as "ps.psaux", Reads {
        /// A regular expression.
        name: String,
    }

    /// Return what `lsof` says of the processes with a name.
    struct Lsof as "ps.lsof", Reads {
        /// The start of the name.
        name: String,
    }

    /// Return the lines of `netstat -nap` that hold a text.
    struct Netstat as "ps.netstat", Reads {
        /// The text.
        name: String,
    }

    /// Return the lines of `ss -neap` that hold a text.
    struct Ss as "ps.ss", Reads {
        /// The text.
        name: String,
    }
}

answers! {
    PidList(_, cx) => Value::from_iter(cx.host().tasks()?.iter().map(|task| task.pid)),
    ProcInfo(it, cx) => {
        let missing = || Error::execution(format!("process PID not found (pid={})", it.pid));
        details::describe(cx.host(), &cx.host().task(it.pid).ok_or_else(missing)?, &it.attrs.0)?
    },
    Pgrep(it, cx) => {
        let ids: Vec<_> = it.find(cx.host())?.iter().map(|task| task.pid).collect();
        Some(ids).filter(|ids| !ids.is_empty())
    },
    Pkill(it, cx) => it.signal(cx.host())?,
    KillPid(it, cx) => cx.host().task(it.pid).map_or(Ok(false), |task| cx.host().signal_task(&task, it.signal))?,
    Status(it, cx) => {
        let tasks = cx.host().tasks()?.into_iter().filter(|task| task.state() == it.status);
        Value::from_iter(tasks.map(|task| map! { "pid" => task.pid, "name" => task.name() }))
    },
    Top(it, cx) => {
        let before = cx.host().tasks()?;
        cx.sleep(it.interval.0)?;
        Value::from_iter(busiest(cx.host(), &before).iter().take(it.num_processes as usize).map(|task| usage(cx.host(), task)))
    },
    Psaux(it, cx) => {
        let (pattern, own) = (Regex::new(&it.name)?, cx.host().own_pid().to_string());
        let is_wanted = |line: &str| Ok(pattern.occurs_in(line)? && !line.split_whitespace().take(2).any(|word| word == own));
        let lines = lines_of(cx.host(), ["ps", "aux"], &is_wanted)?;
        let count = format!("{} occurrence(s).", lines.len());
        Value::List(vec![it.name.into(), lines.into(), count.into()])
    },
    Lsof(it, cx) => {
        let reply = cx.host().query(Tool::new("lsof").args(["-c"]).operands([&it.name]))?;
        vec![it.name, reply.stdout.trim_end().to_owned()]
    },
    Netstat(it, cx) => lines_holding(cx.host(), ["netstat", "-nap"], it.name)?,
    Ss(it, cx) => lines_holding(cx.host(), ["ss", "-neap"], it.name)?,
}

impl Pgrep {
    /// The job's own process is left out: its command line may hold the pattern.
    fn find(&self, host: &Host) -> Result<Vec<Task>> {
        let regex = self.pattern_is_regex.then(|| Regex::new(&self.pattern)).transpose()?;
        let uid = (!self.user.is_null()).then(|| uid_of(host, &self.user).map(u64::from));
        let mut found = Vec::new();
        for task in host.tasks()?.into_iter().filter(|task| task.pid != host.own_pid().cast_signed()) {
            let line = if self.full { task.command_line().join(" ") } else { task.name() };
            let is_named = regex.as_ref().map_or(Ok(line.contains(&self.pattern)), |regex| regex.occurs_in(&line))?;
            if is_named && uid.is_none_or(|uid| uid.is_some() && task.status("Uid").first().copied() == uid) {
                found.push(task);
            }
        }
        Ok(found)
    }
}

impl Pkill {
    fn signal(self, host: &Host) -> Result<Option<Map>> {
        let Self { pattern, user, signal, full } = self;
        if pattern.trim().is_empty() && user.is_null() {
            return Err(Error::invocation("An empty pattern would signal every process").hint("give a name or a user"));
        }
        let mut killed = Vec::new();
        for task in (Pgrep { pattern, user, full, pattern_is_regex: false }).find(host)? {
            if host.signal_task(&task, signal)? {
                killed.push(task.pid);
            }
        }
        Ok((!killed.is_empty()).then(|| map! { "killed" => killed }))
    }
}

/// The processes that are still there, by the time that they have used since.
fn busiest(host: &Observer, before: &[Task]) -> Vec<Task> {
    let ticks = |task: &Task| task.stat(Stat::UserTicks) + task.stat(Stat::SystemTicks);
    let since = |then: &Task| host.task(then.pid).map(|now| (ticks(&now) - ticks(then), now));
    let mut used: Vec<_> = before.iter().filter_map(since).collect();
    used.arrange_by_key(|(ticks, task)| (-ticks, task.pid));
    used.into_iter().map(|(_, task)| task).collect()
}

fn usage(host: &Observer, task: &Task) -> Map {
    let fact = |name| detail(host, task, name).unwrap_or_default();
    let parts = |names, name| named(names, fact(name).as_list().unwrap_or_default().to_vec());
    map! {
        "cmd" => Some(fact("cmdline")).filter(Value::is_truthy).unwrap_or_else(|| fact("name")),
        "user" => fact("username"),
        "status" => task.state(),
        "pid" => task.pid,
        "create_time" => fact("create_time"),
        "cpu" => parts(CPU_TIMES, "cpu_times"),
        "mem" => parts(MEMORY, "memory_info"),
    }
}

fn lines_of(
    host: &Observer,
    [tool, flags]: [&str; 2],
    is_wanted: &dyn Fn(&str) -> Result<bool>,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for line in host.query(Tool::new(tool).args([flags]))?.checked()?.lines() {
        found.extend(is_wanted(line)?.then(|| line.to_owned()));
    }
    Ok(found)
}

fn lines_holding(host: &Observer, command: [&str; 2], text: String) -> Result<Vec<Value>> {
    let lines = lines_of(host, command, &|line| Ok(line.contains(&text)))?;
    Ok(vec![text.into(), lines.into()])
}
