//! `ps.*`: the use of processors, memory, disks and the network.

use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Seconds, functions};
use crate::host::Observer;
use crate::host::procfs::{TICKS_A_SECOND, number_after, numbers_after};
use crate::modules::common::named;
use crate::modules::file::functions::paths::Name;
use crate::modules::status::functions::netdev;
use crate::render::salt_filters::format_time;

functions! {
    /// Return how busy the processors are, in percent.
    struct CpuPercent as "ps.cpu_percent", Reads => cpu_percent {
        /// How long to watch them.
        interval: Seconds = "0.1",
        /// Return a figure for each.
        per_cpu: bool = false,
    }

    /// Return the seconds that the processors have spent on each kind of work.
    struct CpuTimes as "ps.cpu_times", Reads => cpu_times {
        /// Return figures for each.
        per_cpu: bool = false,
    }

    /// Return how many processors are online.
    struct NumCpus as "ps.num_cpus", Reads => num_cpus {}

    /// Return the use of memory, in bytes.
    struct VirtualMemory as "ps.virtual_memory", Reads => ps_virtual_memory {}

    /// Return the use of swap, in bytes.
    struct SwapMemory as "ps.swap_memory", Reads => ps_swap_memory {}

    /// Return the size of memory, in bytes.
    struct TotalMemory as "ps.total_physical_memory", Reads => total_memory {}

    /// List the mounted file systems.
    struct Partitions as "ps.disk_partitions", Reads => disk_partitions {
        /// Also those that have no device.
        all: bool = false,
    }

    /// List the mounted file systems with their use, in bytes.
    struct PartitionUsage as "ps.disk_partition_usage", Reads => partition_usage {
        /// Also those that have no device.
        all: bool = false,
    }

    /// Return the use of the file system that a path is on, in bytes.
    struct DiskUsage as "ps.disk_usage", Reads => ps_disk_usage {
        /// The path.
        path: Name,
    }

    /// Return the counts of reads and writes of all disks.
    struct DiskCounters as "ps.disk_io_counters", Reads => disk_io_counters {
        /// Only this device, such as `sda1`; `False` if there is none.
        device: Option<String> = None,
    }

    /// Return the counts of bytes, packets and errors of all network interfaces.
    struct NetworkCounters as "ps.network_io_counters", Reads => network_io_counters {
        /// Only this interface; `False` if there is none.
        interface: Option<String> = None,
    }

    /// Return when the host started, in seconds since 1970.
    struct BootTime as "ps.boot_time", Reads => boot_time {
        /// Return the local time in this `strftime` format.
        time_format: Option<String> = None,
    }

    /// List who is logged in, from utmp.
    struct Users as "ps.get_users", Reads => users {}
}

fn cpu_percent(args: CpuPercent, cx: &Ctx) -> Result<Value> {
    let before = ticks(cx.host(), args.per_cpu)?;
    cx.sleep(args.interval.0)?;
    let after = ticks(cx.host(), args.per_cpu)?;
    Ok(one_or_each(
        before.iter().zip(&after).map(|(before, after)| busy_percent(before, after).into()).collect(),
        args.per_cpu,
    ))
}

fn cpu_times(args: CpuTimes, cx: &Ctx) -> Result<Value> {
    const KINDS: &str = "user nice system idle iowait irq softirq steal guest guest_nice";
    let seconds = |ticks: &Vec<u64>| named(KINDS, ticks.iter().map(|ticks| *ticks as f64 / TICKS_A_SECOND)).into();
    Ok(one_or_each(ticks(cx.host(), args.per_cpu)?.iter().map(seconds).collect(), args.per_cpu))
}

fn num_cpus(_: NumCpus, cx: &Ctx) -> Result<usize> {
    Ok(ticks(cx.host(), true)?.len())
}

fn ps_virtual_memory(_: VirtualMemory, cx: &Ctx) -> Result<Map> {
    Ok(virtual_memory(&cx.host().kernel_file("/proc/meminfo")?))
}

fn ps_swap_memory(_: SwapMemory, cx: &Ctx) -> Result<Map> {
    swap_memory(cx.host())
}

fn total_memory(_: TotalMemory, cx: &Ctx) -> Result<u64> {
    Ok(number_after(&cx.host().kernel_file("/proc/meminfo")?, "MemTotal") * 1024)
}

fn disk_partitions(args: Partitions, cx: &Ctx) -> Result<Vec<Map>> {
    partitions(cx.host(), args.all, false)
}

fn partition_usage(args: PartitionUsage, cx: &Ctx) -> Result<Vec<Map>> {
    partitions(cx.host(), args.all, true)
}

fn ps_disk_usage(args: DiskUsage, cx: &Ctx) -> Result<Map> {
    disk_usage(cx.host(), &args.path.0)
}

fn disk_io_counters(args: DiskCounters, cx: &Ctx) -> Result<Value> {
    disk_counters(cx.host(), args.device.as_deref())
}

fn network_io_counters(args: NetworkCounters, cx: &Ctx) -> Result<Value> {
    network_counters(cx.host(), args.interface.as_deref())
}

fn boot_time(args: BootTime, cx: &Ctx) -> Result<Value> {
    let seconds = Value::from(number_after(&cx.host().kernel_file("/proc/stat")?, "btime"));
    Ok(match args.time_format.filter(|format| !format.is_empty()) {
        Some(format) => format_time(&seconds, &format)?,
        None => seconds,
    })
}

fn users(_: Users, cx: &Ctx) -> Result<Value> {
    Ok(Value::from_iter(cx.host().logins()?.into_iter().map(|login| {
        map! {
            "name" => login.user,
            "terminal" => Some(login.terminal).filter(|terminal| !terminal.is_empty()),
            "host" => if matches!(&*login.origin, ":0" | ":0.0") { "localhost".into() } else { login.origin },
            "started" => f64::from(login.started),
            "pid" => login.pid,
        }
    })))
}

fn one_or_each(figures: Vec<Value>, per_cpu: bool) -> Value {
    if per_cpu { figures.into() } else { figures.into_iter().next().into() }
}

/// The counts of each processor, or else their sums.
fn ticks(host: &Observer, per_cpu: bool) -> Result<Vec<Vec<u64>>> {
    let stat = host.kernel_file("/proc/stat")?;
    let titled = stat.lines().filter_map(|line| Some((line, line.split(' ').next()?)));
    let wanted = titled.filter(|(_, title)| title.starts_with("cpu") && (*title != "cpu") == per_cpu);
    Ok(wanted.map(|(line, title)| numbers_after(line, title)).collect())
}

/// To one decimal.
fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 1000.0).round() / 10.0 }
}

fn busy_percent(before: &[u64], after: &[u64]) -> f64 {
    // The counts after the eighth are for guests, whose time is in the first two as well.
    let spent: Vec<_> = before.iter().zip(after).take(8).map(|(before, after)| after.saturating_sub(*before)).collect();
    let (all, idle): (u64, u64) = (spent.iter().sum(), spent.iter().skip(3).take(2).sum());
    percent(all - idle, all)
}

fn virtual_memory(meminfo: &str) -> Map {
    let bytes = |title| number_after(meminfo, title) * 1024;
    let (total, free, cached) = (bytes("MemTotal"), bytes("MemFree"), bytes("Cached") + bytes("SReclaimable"));
    let available = match bytes("MemAvailable") {
        0 => free + cached,
        known => known,
    };
    // A container may be shown its own total, and the whole machine's other figures.
    let available = if available > total { free.min(total) } else { available };
    map! {
        "total" => total,
        "available" => available,
        "percent" => percent(total - available, total),
        "used" => total - available,
        "free" => free,
        "active" => bytes("Active"),
        "inactive" => bytes("Inactive"),
        "buffers" => bytes("Buffers"),
        "cached" => cached,
        "shared" => bytes("Shmem"),
        "slab" => bytes("Slab"),
    }
}

fn swap_memory(host: &Observer) -> Result<Map> {
    let (meminfo, vmstat) = (host.kernel_file("/proc/meminfo")?, host.peek("/proc/vmstat").unwrap_or_default());
    let [total, free] = ["SwapTotal", "SwapFree"].map(|title| number_after(&meminfo, title) * 1024);
    let [read, written] = ["pswpin", "pswpout"].map(|title| number_after(&vmstat, title) * host.page_size());
    let used = total.saturating_sub(free);
    Ok(
        map! { "total" => total, "used" => used, "free" => free, "percent" => percent(used, total), "sin" => read, "sout" => written },
    )
}

fn disk_usage(host: &Observer, path: &str) -> Result<Map> {
    let space = host.space(path.as_ref())?;
    let blocks = [space.f_blocks, space.f_blocks.saturating_sub(space.f_bfree), space.f_bavail];
    let [total, used, free] = blocks.map(|count| count.saturating_mul(space.f_frsize));
    Ok(map! { "total" => total, "used" => used, "free" => free, "percent" => percent(used, used.saturating_add(free)) })
}

fn partitions(host: &Observer, takes_all: bool, with_usage: bool) -> Result<Vec<Map>> {
    let (known, mut found) = (host.kernel_file("/proc/filesystems")?, Vec::new());
    // The kinds that need no device are marked `nodev` before the tab.
    let has_device = |kind: &str| kind == "zfs" || known.lines().any(|line| line.strip_prefix('\t') == Some(kind));
    for volume in host.volumes()? {
        let device = if volume.device == "none" { "" } else { &volume.device };
        if takes_all || (!device.is_empty() && has_device(&volume.kind)) {
            let mut partition =
                named("device mountpoint fstype opts", [device, &volume.path, &volume.kind, &volume.options]);
            if with_usage {
                partition.extend(disk_usage(host, &volume.path)?);
            }
            found.push(partition);
        }
    }
    Ok(found)
}

/// The sums of the rows; `False` if there is none.
fn summed<const N: usize>(names: &str, rows: impl Iterator<Item = [u64; N]>) -> Value {
    let sums = rows.reduce(|sums, row| std::array::from_fn(|column| sums[column].saturating_add(row[column])));
    sums.map_or(false.into(), |sums| named(names, sums).into())
}

fn disk_counters(host: &Observer, device: Option<&str>) -> Result<Value> {
    const NAMES: &str = "read_count write_count read_bytes write_bytes read_time write_time read_merged_count \
        write_merged_count busy_time";
    const SECTOR: u64 = 512;
    let row = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.nth(2)?;
        let is_whole_disk = || host.exists(format!("/sys/block/{}", name.replace('/', "!")));
        let it: Vec<u64> = words.filter_map(|word| word.parse().ok()).collect();
        (it.len() > 9 && device.map_or_else(is_whole_disk, |device| device == name))
            .then(|| [it[0], it[4], it[2] * SECTOR, it[6] * SECTOR, it[3], it[7], it[1], it[5], it[9]])
    };
    Ok(summed(NAMES, host.kernel_file("/proc/diskstats")?.lines().filter_map(row)))
}

fn network_counters(host: &Observer, interface: Option<&str>) -> Result<Value> {
    const NAMES: &str = "bytes_sent bytes_recv packets_sent packets_recv errin errout dropin dropout";
    const COLUMNS: [&str; 8] =
        ["tx_bytes", "rx_bytes", "tx_packets", "rx_packets", "rx_errs", "tx_errs", "rx_drop", "tx_drop"];
    let all = netdev(&host.kernel_file("/proc/net/dev")?);
    let wanted = all.iter().filter(|(name, _)| interface.is_none() || name.as_str() == interface);
    let row = |counts: &Value| COLUMNS.map(|column| counts.get(column).and_then(Value::as_int).unwrap_or_default());
    Ok(summed(NAMES, wanted.map(|(_, counts)| row(counts))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_a_disk_is_idle_and_guests_count_once() {
        assert_eq!(busy_percent(&[5; 10], &[25, 5, 15, 55, 15, 5, 5, 5, 25, 5]), 33.3);
    }

    #[test]
    fn used_memory_is_what_is_not_available() {
        let figures =
            virtual_memory("MemTotal: 8 kB\nMemFree: 1 kB\nMemAvailable: 6 kB\nSwapCached: 9 kB\nCached: 2 kB\n");
        let figures = ["used", "percent", "cached"].map(|name| figures[name].to_string());
        assert_eq!(figures, ["2048", "25.0", "2048"]);
    }
}
