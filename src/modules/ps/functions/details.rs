//! The facts of one process, under psutil's names.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::base::{Error, Map, Result, Value};
use crate::host::Observer;
use crate::host::procfs::{Stat, Task, number_after};
use crate::modules::file::functions::owner::user_name;
use crate::modules::file::functions::paths::text;

const ALL: &str = "cmdline cpu_affinity cpu_num cpu_percent cpu_times create_time cwd environ exe gids io_counters \
    memory_info memory_percent name nice num_ctx_switches num_fds num_threads open_files pid ppid status terminal \
    threads uids username";
pub(super) const CPU_TIMES: &str = "user system children_user children_system iowait";
pub(super) const MEMORY: &str = "rss vms shared text lib data dirty";

pub(super) fn describe(host: &Observer, task: &Task, wanted: &[String]) -> Result<Map> {
    if let Some(name) = wanted.iter().find(|name| ALL.split(' ').all(|known| known != *name)) {
        let error = Error::unsupported(format!("natron does not support the attribute '{name}'"));
        return Err(error.hint(format!("there are: {ALL}")));
    }
    let names = ALL.split(' ').filter(|name| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name));
    Ok(names.map(|name| (name.into(), detail(host, task, name).into())).collect())
}

/// `None` if it may not be read.
pub(super) fn detail(host: &Observer, task: &Task, name: &str) -> Option<Value> {
    use Stat::*;

    let three_ids = |title| Value::from_iter(task.status(title).into_iter().take(3));
    let counts = |text: &str, titles: &str| Value::from_iter(titles.split(' ').map(|title| number_after(text, title)));
    Some(match name {
        "cmdline" => task.command_line().into(),
        "cpu_affinity" => task.affinity().into(),
        "cpu_num" => task.stat(Processor).into(),
        // psutil counts from its previous look, and there is none.
        "cpu_percent" => 0.0.into(),
        "cpu_times" => [UserTicks, SystemTicks, ChildrensUserTicks, ChildrensSystemTicks, DiskWaitTicks]
            .into_iter()
            .map(|field| task.seconds(field))
            .collect(),
        "create_time" => (number_after(&host.peek("/proc/stat")?, "btime") as f64 + task.seconds(StartTicks)).into(),
        "cwd" | "exe" => text(&task.link(name)?).into(),
        "environ" => {
            let pair = |entry: &str| entry.split_once('=').map(|(name, value)| (name.into(), value.into()));
            task.file("environ")?.split('\0').filter_map(pair).collect::<Map>().into()
        }
        "gids" => three_ids("Gid"),
        "io_counters" => counts(&task.file("io")?, "syscr syscw read_bytes write_bytes rchar wchar"),
        "memory_info" => memory(host, task)?.into(),
        "memory_percent" => {
            let total = number_after(&host.peek("/proc/meminfo")?, "MemTotal") * 1024;
            (*memory(host, task)?.first()? as f64 / total.max(1) as f64 * 100.0).into()
        }
        "name" => task.name().into(),
        "nice" => task.stat(Nice).into(),
        "num_ctx_switches" => counts(&task.file("status")?, "voluntary_ctxt_switches nonvoluntary_ctxt_switches"),
        // The same right shows a process's folder and its descriptors.
        "num_fds" => task.link("cwd").map(|_| task.descriptors().len())?.into(),
        "num_threads" => task.stat(Threads).into(),
        "open_files" => {
            task.link("cwd")?;
            task.descriptors().iter().filter_map(|(number, path)| open_file(host, task, *number, path)).collect()
        }
        "pid" => task.pid.into(),
        "ppid" => task.stat(Parent).into(),
        "status" => task.state().into(),
        "terminal" => terminal(host, u64::try_from(task.stat(Terminal)).ok().filter(|device| *device != 0)?)?.into(),
        "threads" => {
            let times = |it: &Task| {
                Value::List(vec![it.pid.into(), it.seconds(UserTicks).into(), it.seconds(SystemTicks).into()])
            };
            task.threads().iter().map(times).collect()
        }
        "uids" => three_ids("Uid"),
        "username" => user_name(host, *task.status("Uid").first()? as u32).to_string().into(),
        _ => return None,
    })
}

/// In bytes, in the order of [`MEMORY`].
fn memory(host: &Observer, task: &Task) -> Option<Vec<u64>> {
    let pages = task.file("statm")?;
    let bytes = pages.split_whitespace().map(|count| Some(count.parse::<u64>().ok()? * host.page_size()));
    let mut bytes: Vec<_> = bytes.collect::<Option<_>>()?;
    bytes.get_mut(..2)?.reverse();
    Some(bytes)
}

fn open_file(host: &Observer, task: &Task, number: u32, path: &Path) -> Option<Value> {
    let info = task.file(&format!("fdinfo/{number}")).filter(|_| path.is_absolute() && host.is_file(path))?;
    let flags = i32::from_str_radix(&number_after(&info, "flags").to_string(), 8).ok()?;
    let mode = match (flags & 3, flags & libc::O_APPEND != 0) {
        (libc::O_RDONLY, _) => "r",
        (libc::O_WRONLY, false) => "w",
        (libc::O_WRONLY, true) => "a",
        (_, false) => "r+",
        (_, true) => "a+",
    };
    let position = number_after(&info, "pos");
    Some(Value::List(vec![text(path).into(), number.into(), position.into(), mode.into(), flags.into()]))
}

fn terminal(host: &Observer, device: u64) -> Option<String> {
    let mut nodes =
        ["/dev/pts", "/dev"].into_iter().flat_map(|folder| host.children(folder.as_ref()).unwrap_or_default());
    let is_it = |info: &std::fs::Metadata| {
        std::os::unix::fs::FileTypeExt::is_char_device(&info.file_type()) && info.rdev() == device
    };
    nodes.find(|(_, info)| is_it(info)).map(|(path, _)| text(&path))
}
