//! Processors, memory, firmware, disks and graphics cards.

use std::collections::{BTreeMap, BTreeSet};

use super::{Found, Group, HostGrains};
use crate::base::{Map, Value, map};

pub(super) const GROUPS: &[Group] = &[
    Group {
        names: "num_cpus cpu_model cpu_flags",
        gather: |facts, found| processors(&facts.read("/proc/cpuinfo").unwrap_or_default(), found),
    },
    Group {
        names: "mem_total swap_total",
        gather: |facts, found| memory(&facts.read("/proc/meminfo").unwrap_or_default(), found),
    },
    Group {
        names: "biosversion biosvendor biosreleasedate boardname manufacturer productname serialnumber uuid",
        gather: firmware,
    },
    Group { names: "efi efi-secure-boot", gather: efi },
    Group { names: "disks ssds fibre_channel_host", gather: disks },
    Group {
        names: "mdadm",
        gather: |facts, found| found.set_if_any("mdadm", facts.read("/proc/mdstat").as_deref().map(arrays)),
    },
    Group { names: "lvm", gather: volume_groups },
    Group { names: "num_gpus gpus", gather: graphics },
];

/// The `key: value` lines of a text.
fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(key, value)| (key.trim(), value.trim()))
}

fn field<'a>(text: &'a str, wanted: &str) -> &'a str {
    fields(text).find(|(key, _)| *key == wanted).map_or("", |(_, value)| value)
}

pub(super) fn processors(cpuinfo: &str, found: &mut Found) {
    let (mut count, mut model, mut flags) = (0_u64, "Unknown", "");
    for (key, value) in fields(cpuinfo) {
        match key {
            "processor" => count = count.saturating_add(1),
            // s390 states the number, and POWER names its model `cpu`.
            "# processors" => count = value.parse().unwrap_or(count),
            "vendor_id" | "model name" | "cpu" => model = value,
            "Processor" => model = value.split('-').next().unwrap_or(value),
            "flags" | "Features" => flags = value,
            _ => {}
        }
    }
    found.set("num_cpus", count.max((!cpuinfo.is_empty()).into()));
    found.set("cpu_model", model);
    found.set("cpu_flags", Value::from_iter(flags.split_whitespace()));
}

pub(super) fn memory(meminfo: &str, found: &mut Found) {
    for (grain, key) in [("mem_total", "MemTotal"), ("swap_total", "SwapTotal")] {
        found.set(grain, field(meminfo, key).trim_end_matches(" kB").parse::<u64>().unwrap_or_default() / 1024);
    }
}

fn firmware(facts: &HostGrains, found: &mut Found) {
    let dmi = |file| facts.read(&format!("/sys/class/dmi/id/{file}"));
    let tree = |file| Some(facts.read(&format!("/proc/device-tree/{file}"))?.trim_end_matches('\0').to_owned());
    found.set_if_any("biosversion", dmi("bios_version"));
    found.set_if_any("biosvendor", dmi("bios_vendor"));
    found.set_if_any("biosreleasedate", dmi("bios_date"));
    found.set_if_any("boardname", dmi("board_name"));
    // A board without DMI has a model such as "fsl,MPC8349EMITX", or a product name alone.
    let model = tree("model");
    let maker_and_product = model.as_deref().and_then(|model| model.split_once(','));
    found.set_if_any("manufacturer", dmi("sys_vendor").or(maker_and_product.map(|(maker, _)| maker.into())));
    let product = maker_and_product.map(|(_, product)| product.into());
    found.set_if_any("productname", dmi("product_name").or(product).or(model));
    found.set_if_any("serialnumber", dmi("product_serial").or_else(|| tree("serial-number")));
    found.set_if_any("uuid", dmi("product_uuid").map(|uuid| uuid.to_lowercase()));
}

fn efi(facts: &HostGrains, found: &mut Found) {
    const SECURE_BOOT: &str = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
    found.set("efi", facts.host.exists("/sys/firmware/efi/efivars") || facts.host.exists("/sys/firmware/efi/vars"));
    found.set("efi-secure-boot", facts.host.peek(SECURE_BOOT).is_some_and(|variable| variable.ends_with('\x01')));
}

fn disks(facts: &HostGrains, found: &mut Found) {
    let mut devices = facts.host.list("/sys/block");
    devices.retain(|name| !facts.host.exists(format!("/sys/devices/virtual/block/{name}")));
    for (grain, flag) in [("disks", "1"), ("ssds", "0")] {
        let is_one =
            |name: &&String| facts.read(&format!("/sys/block/{name}/queue/rotational")).as_deref() == Some(flag);
        found.set(grain, Value::from_iter(devices.iter().filter(is_one)));
    }
    found.set("fibre_channel_host", facts.host.exists("/sys/class/fc_host"));
}

pub(super) fn arrays(mdstat: &str) -> Vec<String> {
    let names =
        mdstat.lines().filter_map(|line| Some(line.split_once(" : ")?.0)).filter(|name| *name != "Personalities");
    let mut names: Vec<_> = names.map(Into::into).collect();
    names.sort();
    names
}

fn volume_groups(facts: &HostGrains, found: &mut Found) {
    if facts.host.which("lvm").is_some() {
        // `lvm` scans the disks each time that it starts, so it is not asked group by group.
        let list = |what, columns| facts.ask(&["lvm", what, "--noheadings", "-o", columns]).unwrap_or_default();
        let groups = list("vgs", "vg_name");
        let volumes = if groups.is_empty() { String::new() } else { list("lvs", "vg_name,lv_name") };
        found.set("lvm", logical_volumes(&format!("{groups}\n{volumes}")));
    }
}

/// From lines of a group's name, and perhaps that of one of its volumes.
pub(super) fn logical_volumes(table: &str) -> Map {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for mut words in table.lines().map(str::split_whitespace) {
        if let Some(group) = words.next() {
            groups.entry(group).or_default().extend(words);
        }
    }
    groups.into_iter().map(|(group, volumes)| (group.into(), volumes.into_iter().collect())).collect()
}

fn graphics(facts: &HostGrains, found: &mut Found) {
    let is_wanted = ["enable_lspci", "enable_gpu_grains"].iter().all(|name| facts.switch(name) != Some(false));
    let cards = graphics_cards(&is_wanted.then(|| facts.ask(&["lspci", "-vmm"])).flatten().unwrap_or_default());
    found.set("num_gpus", cards.len());
    found.set("gpus", cards);
}

pub(super) fn graphics_cards(lspci: &str) -> Vec<Value> {
    const CLASSES: [&str; 4] =
        ["3d controller", "display controller", "processing accelerators", "vga compatible controller"];
    const VENDORS: [&str; 7] = ["nvidia", "amd", "ati", "intel", "vmware", "matrox", "aspeed"];
    let describe = |device| {
        let maker = field(device, "Vendor").to_lowercase();
        let is_named = |vendor: &&str| maker.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == *vendor);
        let vendor = VENDORS.into_iter().find(is_named).unwrap_or("unknown");
        map! { "vendor" => vendor, "model" => field(device, "Device") }.into()
    };
    lspci
        .split("\n\n")
        .filter(|device| CLASSES.contains(&&*field(device, "Class").to_lowercase()))
        .map(describe)
        .collect()
}
