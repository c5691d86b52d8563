//! `status.*`: the state of the host, from /proc.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Rest, functions};
use crate::host::procfs::{Stat, Task};
use crate::host::{Observer, Tool};
use crate::modules::common::named;
use crate::modules::file::functions::owner::user_name;
use crate::render::salt_filters::format_now;

functions! {
    /// Return the local time.
    struct Time as "status.time", Reads => time {
        /// As for `strftime`.
        format: String = "%A, %d. %B %Y %I:%M%p",
    }

    /// Return how long the host has run, and how many are logged in.
    ///
    /// Example:
    ///
    ///     natron ssh '*' status.uptime
    struct Uptime as "status.uptime", Reads => status_uptime {}

    /// Return the load over 1, 5 and 15 minutes.
    struct Loadavg as "status.loadavg", Reads => status_loadavg {}

    /// Return each figure of /proc/meminfo, with its unit.
    struct Meminfo as "status.meminfo", Reads => status_meminfo {}

    /// Describe the last processor.
    struct Cpuinfo as "status.cpuinfo", Reads => status_cpuinfo {}

    /// Return the kernel's counts of processor time, interrupts and processes.
    struct Cpustats as "status.cpustats", Reads => status_cpustats {}

    /// Return each block device's counts of reads and writes.
    struct Diskstats as "status.diskstats", Reads => status_diskstats {}

    /// Return the total and available bytes of file systems.
    struct Diskusage as "status.diskusage", Reads => status_diskusage {
        /// Paths, and globs for types such as `ext?`. With none, every mount.
        args: Rest<String>,
    }

    /// Return the counts of /proc/vmstat.
    struct Vmstats as "status.vmstats", Reads => status_vmstats {}

    /// Return each network interface's counts of bytes, packets and errors.
    struct Netdev as "status.netdev", Reads => status_netdev {}

    /// Return the counts of /proc/net/netstat.
    struct Netstats as "status.netstats", Reads => status_netstats {}

    /// Return how many processors the job may use.
    struct Nproc as "status.nproc", Reads => nproc {}

    /// Return the ids of the processes that match, one a line.
    struct Pid as "status.pid", Reads => pid {
        /// A regular expression, sought in `USER PID PPID COMMAND`.
        sig: String,
    }

    /// Return each process's user and command line, by id.
    struct Procs as "status.procs", Reads => procs {}

    /// List who is logged in and what they do, as `w` finds it.
    struct W as "status.w", Reads => w {}

    /// Return the kernel's version line.
    struct Version as "status.version", Reads => version {}

    /// Return most of `status.*` at once.
    struct AllStatus as "status.all_status", Reads => all_status {}
}

fn time(args: Time, _: &Ctx) -> Result<Value> {
    format_now(&args.format)
}

fn status_uptime(_: Uptime, cx: &Ctx) -> Result<Map> {
    uptime(cx.host())
}

fn status_loadavg(_: Loadavg, cx: &Ctx) -> Result<Map> {
    Ok(loadavg(&cx.host().kernel_file("/proc/loadavg")?))
}

fn status_meminfo(_: Meminfo, cx: &Ctx) -> Result<Map> {
    Ok(meminfo(&cx.host().kernel_file("/proc/meminfo")?))
}

fn status_cpuinfo(_: Cpuinfo, cx: &Ctx) -> Result<Map> {
    Ok(cpuinfo(&cx.host().kernel_file("/proc/cpuinfo")?))
}

fn status_cpustats(_: Cpustats, cx: &Ctx) -> Result<Map> {
    Ok(cpustats(&cx.host().kernel_file("/proc/stat")?))
}

fn status_diskstats(_: Diskstats, cx: &Ctx) -> Result<Map> {
    Ok(diskstats(&cx.host().kernel_file("/proc/diskstats")?))
}

fn status_diskusage(args: Diskusage, cx: &Ctx) -> Result<Map> {
    diskusage(cx.host(), args.args.0)
}

fn status_vmstats(_: Vmstats, cx: &Ctx) -> Result<Map> {
    Ok(vmstats(&cx.host().kernel_file("/proc/vmstat")?))
}

fn status_netdev(_: Netdev, cx: &Ctx) -> Result<Map> {
    Ok(netdev(&cx.host().kernel_file("/proc/net/dev")?))
}

fn status_netstats(_: Netstats, cx: &Ctx) -> Result<Map> {
    Ok(netstats(&cx.host().kernel_file("/proc/net/netstat")?))
}

fn nproc(_: Nproc, cx: &Ctx) -> Result<usize> {
    Ok(cx.host().task(cx.host().own_pid().cast_signed()).map_or(0, |task| task.affinity().len()))
}

fn pid(args: Pid, cx: &Ctx) -> Result<String> {
    Ok(matching_ids(cx.host(), &Regex::new(&args.sig)?)?.join("\n"))
}

fn procs(_: Procs, cx: &Ctx) -> Result<Map> {
    let describe =
        |(task, user, cmd): Listed| (task.pid.to_string().into(), map! { "user" => user, "cmd" => cmd }.into());
    Ok(listed(cx.host())?.into_iter().map(describe).collect::<Map>())
}

fn w(_: W, cx: &Ctx) -> Result<Vec<Map>> {
    logins(cx.host())
}

fn version(_: Version, cx: &Ctx) -> Result<String> {
    Ok(cx.host().kernel_file("/proc/version")?.trim().into())
}

fn all_status(_: AllStatus, cx: &Ctx) -> Result<Map> {
    let mut all = Map::new();
    for name in "cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats".split(' ') {
        all.insert(name.into(), cx.call(&format!("status.{name}"), Vec::new())?);
    }
    all.insert("w".into(), logins(cx.host()).unwrap_or_default().into());
    Ok(all)
}

fn number(text: &str) -> Value {
    text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Float)).unwrap_or_else(|_| text.into())
}

fn numbers<'a>(words: &'a [&str]) -> impl Iterator<Item = Value> + 'a {
    words.iter().map(|word| number(word))
}

/// A map with the entry that each line's words give, if any.
fn by_line(text: &str, entry: fn(&[&str]) -> Option<(Value, Value)>) -> Map {
    text.lines().filter_map(|line| entry(&line.split_whitespace().collect::<Vec<_>>())).collect()
}

fn uptime(host: &Observer) -> Result<Map> {
    let seconds: u32 = host.kernel_file("/proc/uptime")?.split('.').next().and_then(|it| it.parse().ok()).unwrap_or(0);
    let boot = Timestamp::now().as_microsecond() - i64::from(seconds) * 1_000_000;
    let boot = Timestamp::from_microsecond(boot).unwrap_or_default();
    let mut report = map! {
        "seconds" => seconds,
        "since_iso" => boot.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string(),
        "since_t" => boot.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    // Where there is no utmp any more, `who` asks systemd.
    let users = match host.query(Tool::new("who")).and_then(|reply| reply.checked()) {
        Ok(lines) => lines.lines().count(),
        Err(_) => host.logins().unwrap_or_default().len(),
    };
    report.insert("users".into(), users.into());
    Ok(report)
}

pub fn loadavg(text: &str) -> Map {
    named("1-min 5-min 15-min", text.split(' ').map(number))
}

fn meminfo(text: &str) -> Map {
    by_line(text, |words| {
        let (title, rest) = words.split_first()?;
        Some((title.trim_end_matches(':').into(), named("value unit", rest.iter().copied()).into()))
    })
}

fn cpuinfo(text: &str) -> Map {
    let entry = |(key, value): (&str, &str)| match key.trim() {
        "flags" => ("flags".into(), value.split_whitespace().collect()),
        key => (key.into(), value.trim().into()),
    };
    text.lines().filter_map(|line| line.split_once(':')).map(entry).collect()
}

fn cpustats(text: &str) -> Map {
    by_line(text, |words| {
        let [title, first, rest @ ..] = words else { return None };
        let value = match *title {
            "cpu" => named("user nice system idle iowait irq softirq steal", numbers(&words[1..])).into(),
            "intr" => map! { "total" => number(first), "irqs" => Value::from_iter(numbers(rest)) }.into(),
            "softirq" => map! { "total" => number(first), "softirqs" => Value::from_iter(numbers(rest)) }.into(),
            _ => number(first),
        };
        Some(((*title).into(), value))
    })
}

fn diskstats(text: &str) -> Map {
    const NAMES: &str = "major minor device reads_issued reads_merged sectors_read ms_spent_reading writes_completed \
        writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io";
    by_line(text, |words| Some(((*words.get(2)?).into(), named(NAMES, numbers(words)).into())))
}

fn vmstats(text: &str) -> Map {
    by_line(text, |words| Some(((*words.first()?).into(), number(words.get(1)?))))
}

pub fn netdev(text: &str) -> Map {
    const NAMES: &str = "iface rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast \
        tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";
    let entry = |(name, counts): (&str, &str)| {
        let values = [name.trim().into()].into_iter().chain(counts.split_whitespace().map(number));
        (name.trim().into(), named(NAMES, values).into())
    };
    text.lines().filter_map(|line| line.rsplit_once(':')).map(entry).collect()
}

/// Each line of names is followed by one of counts.
fn netstats(text: &str) -> Map {
    let lines: Vec<_> = text.lines().filter_map(|line| line.split_once(": ")).collect();
    let entry = |[(title, names), (_, counts)]: &[(&str, &str); 2]| {
        ((*title).into(), named(names, counts.split(' ').map(number)).into())
    };
    lines.as_chunks().0.iter().map(entry).collect()
}

fn diskusage(host: &Observer, wanted: Vec<String>) -> Result<Map> {
    let (mut paths, kinds): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|word| word.starts_with('/'));
    let takes_all = paths.is_empty() && kinds.is_empty();
    let mut volumes = host.volumes()?;
    volumes.retain(|volume| takes_all || kinds.iter().any(|kind| glob_matches(kind, &volume.kind)));
    paths.extend(volumes.into_iter().map(|volume| volume.path));
    let describe = |path: &String| {
        let bytes =
            host.space(path.as_ref()).ok().map(|it| [it.f_bavail, it.f_blocks].map(|n| n.saturating_mul(it.f_frsize)));
        (path.into(), named("available total", bytes.map_or([None; 2], |bytes| bytes.map(Some))).into())
    };
    Ok(paths.iter().filter(|path| host.exists(path)).map(describe).collect())
}

/// A process, its user and its command, as `ps -ef` shows them.
type Listed = (Task, String, String);

fn listed(host: &Observer) -> Result<Vec<Listed>> {
    let mut names = HashMap::new();
    let describe = |task: Task| {
        let effective_uid = *task.status("Uid").get(1)? as u32;
        let user = names.entry(effective_uid).or_insert_with(|| user_name(host, effective_uid).to_string()).clone();
        let command = match task.command_line().join(" ").split_whitespace().collect::<Vec<_>>().join(" ") {
            line if !line.is_empty() => line,
            _ if task.state() == "zombie" => format!("[{}] <defunct>", task.name()),
            _ => format!("[{}]", task.name()),
        };
        Some((task, user, command))
    };
    Ok(host.tasks()?.into_iter().filter_map(describe).collect())
}

pub fn matching_ids(host: &Observer, pattern: &Regex) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for (task, user, command) in listed(host)? {
        let line = format!("{user} {} {} {command}", task.pid, task.stat(Stat::Parent));
        if task.pid != host.own_pid().cast_signed() && pattern.occurs_in(&line)? {
            ids.push(task.pid.to_string());
        }
    }
    Ok(ids)
}

fn logins(host: &Observer) -> Result<Vec<Map>> {
    Ok(parse_w(&host.query(Tool::new("w"))?.checked()?))
}

/// Whether `w` has a column for the origin depends on how it was built. Only the heading tells.
fn parse_w(table: &str) -> Vec<Map> {
    let mut lines = table.lines().skip_while(|line| !line.starts_with("USER"));
    let has_origin = lines.next().is_some_and(|heading| heading.contains("FROM"));
    let describe = |line: &str| {
        let mut words: Vec<_> = line.split_whitespace().collect();
        // A session without a terminal leaves that column blank.
        if words.len() > 1 && line.get(9..17).is_some_and(|terminal| terminal.trim().is_empty()) {
            words.insert(1, "");
        }
        if has_origin && words.len() > 2 {
            words.remove(2);
        }
        let what = words.get(6..)?.join(" ");
        Some(named("user tty login idle jcpu pcpu what", words[..6].iter().copied().chain([&*what])))
    };
    lines.filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn the_origin_of_a_login_is_passed_over() {
        let with = " 09:00 up\nUSER     TTY      FROM   LOGIN@ IDLE JCPU PCPU WHAT\nann      pts/0    ::1 08:00 1.00s 0.1s 0.2s vi a\n";
        let without = with.replace("FROM", "").replace("::1", "");
        let expected =
            named("user tty login idle jcpu pcpu what", ["ann", "pts/0", "08:00", "1.00s", "0.1s", "0.2s", "vi a"]);
        assert_eq!([parse_w(with), parse_w(&without)], [[expected.clone()], [expected]]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn no_text_gives_more_entries_than_it_has_lines(parts in prop::collection::vec(any_text(), 0..6)) {
            let text = parts.join(" 1: ");
            for parse in [meminfo, cpuinfo, cpustats, diskstats, vmstats, netdev, netstats] {
                prop_assert!(parse(&text).len() <= text.lines().count());
            }
            let logins = parse_w(&format!("USER FROM\n{text}"));
            prop_assert!(logins.len() <= text.lines().count());
        }
    }
}
