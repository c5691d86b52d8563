//! `ps.*`: finding and signalling processes.

mod details;
mod machine;

use self::details::{CPU_TIMES, MEMORY, detail};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, Seconds, functions};
use crate::host::procfs::{Stat, Task};
use crate::host::{Host, Observer, Tool};
use crate::modules::common::named;
use crate::modules::file::functions::owner::uid_of;

functions! {
    /// List the ids of all processes.
    struct PidList as "ps.get_pid_list", Reads => pid_list {}

    /// Describe a process.
    struct ProcInfo as "ps.proc_info", Reads => proc_info {
        /// Its id.
        pid: i32,
        /// Only these facts, such as `name` or `cmdline`.
        attrs: OneOrMany<String> = None,
    }

    /// List the ids of the processes whose name holds a text, or return `None`.
    struct Pgrep as "ps.pgrep", Reads => pgrep {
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
    struct Pkill as "ps.pkill" => pkill {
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
    struct KillPid as "ps.kill_pid" => kill_pid {
        /// Its id.
        pid: i32,
        /// The signal's number.
        signal: i32 = 15,
    }

    /// List the id and name of each process in a state.
    struct Status as "ps.status", Reads => status {
        /// Such as `running`, `sleeping`, `stopped` or `zombie`.
        status: String,
    }

    /// List the processes that use most processor time.
    struct Top as "ps.top", Reads => top {
        /// How many.
        num_processes: u32 = 5,
        /// How long to watch them.
        interval: Seconds = 3,
    }

    /// Return the lines of `ps aux` that match, and their count.
    struct Psaux as "ps.psaux", Reads => psaux {
        /// A regular expression.
        name: String,
    }

    /// Return what `lsof` says of the processes with a name.
    struct Lsof as "ps.lsof", Reads => lsof {
        /// The start of the name.
        name: String,
    }

    /// Return the lines of `netstat -nap` that hold a text.
    struct Netstat as "ps.netstat", Reads => netstat {
        /// The text.
        name: String,
    }

    /// Return the lines of `ss -neap` that hold a text.
    struct Ss as "ps.ss", Reads => ss {
        /// The text.
        name: String,
    }
}

fn pid_list(_: PidList, cx: &Ctx) -> Result<Value> {
    Ok(Value::from_iter(cx.host().tasks()?.iter().map(|task| task.pid)))
}

fn proc_info(args: ProcInfo, cx: &Ctx) -> Result<Map> {
    let missing = || Error::execution(format!("process PID not found (pid={})", args.pid));
    details::describe(cx.host(), &cx.host().task(args.pid).ok_or_else(missing)?, &args.attrs.0)
}

fn pgrep(args: Pgrep, cx: &Ctx) -> Result<Option<Vec<i32>>> {
    let ids: Vec<_> = args.find(cx.host())?.iter().map(|task| task.pid).collect();
    Ok(Some(ids).filter(|ids| !ids.is_empty()))
}

fn pkill(args: Pkill, cx: &Ctx) -> Result<Option<Map>> {
    args.signal(cx.host())
}

fn kill_pid(args: KillPid, cx: &Ctx) -> Result<bool> {
    cx.host().task(args.pid).map_or(Ok(false), |task| cx.host().signal_task(&task, args.signal))
}

fn status(args: Status, cx: &Ctx) -> Result<Value> {
    let tasks = cx.host().tasks()?.into_iter().filter(|task| task.state() == args.status);
    Ok(Value::from_iter(tasks.map(|task| map! { "pid" => task.pid, "name" => task.name() })))
}

fn top(args: Top, cx: &Ctx) -> Result<Value> {
    let before = cx.host().tasks()?;
    cx.sleep(args.interval.0)?;
    Ok(Value::from_iter(
        busiest(cx.host(), &before).iter().take(args.num_processes as usize).map(|task| usage(cx.host(), task)),
    ))
}

fn psaux(args: Psaux, cx: &Ctx) -> Result<Value> {
    let (pattern, own) = (Regex::new(&args.name)?, cx.host().own_pid().to_string());
    let is_wanted =
        |line: &str| Ok(pattern.occurs_in(line)? && !line.split_whitespace().take(2).any(|word| word == own));
    let lines = lines_of(cx.host(), ["ps", "aux"], &is_wanted)?;
    let count = format!("{} occurrence(s).", lines.len());
    Ok(Value::List(vec![args.name.into(), lines.into(), count.into()]))
}

fn lsof(args: Lsof, cx: &Ctx) -> Result<Vec<String>> {
    let reply = cx.host().query(Tool::new("lsof").args(["-c"]).operands([&args.name]))?;
    Ok(vec![args.name, reply.stdout.trim_end().to_owned()])
}

fn netstat(args: Netstat, cx: &Ctx) -> Result<Vec<Value>> {
    lines_holding(cx.host(), ["netstat", "-nap"], args.name)
}

fn ss(args: Ss, cx: &Ctx) -> Result<Vec<Value>> {
    lines_holding(cx.host(), ["ss", "-neap"], args.name)
}

impl Pgrep {
    /// The job's own process is left out: its command line may hold the pattern.
    fn find(&self, host: &Observer) -> Result<Vec<Task>> {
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

/// The processes whose command line holds the text.
pub fn matching(host: &Observer, text: &str, user: &Value) -> Result<Vec<Task>> {
    Pgrep { pattern: text.into(), user: user.clone(), full: true, pattern_is_regex: false }.find(host)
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
    used.sort_by_key(|(ticks, task)| (-ticks, task.pid));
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
