//! The hypervisor or container, if there is one.

use super::{Found, Group, HostGrains};

pub(super) const GROUPS: &[Group] = &[Group { names: "virtual virtual_subtype", gather }];

/// Each line is a text to look for, the `virtual` grain and the `virtual_subtype` grain. An empty one says nothing.
type Signs = &'static str;

const SYSTEMD: Signs = "\
    qemu|qemu|\nkvm|kvm|\noracle|oracle|\nxen|xen|\nbochs|bochs|\nchroot|chroot|\numl|uml|\n\
    systemd-nspawn|systemd-nspawn|\nvmware|VMware|\nmicrosoft|VirtualPC|\nlxc|container|LXC\n\
    podman|container|Podman\ndocker|container|Docker\namazon|Nitro|Amazon EC2";
const VIRT_WHAT: Signs = "\
    lxc|container|LXC\ndocker|container|Docker\nnutanix|kvm|Nutanix AHV\nvmware|VMware|\nparallels|Parallels|\n\
    kvm|kvm|\nqemu|qemu|\numl|uml|\nxen|xen|\nhyperv|HyperV|\nlpar_shared|LPAR|shared\nlpar_dedicated|LPAR|dedicated";
const FIRMWARE: Signs = "\
    VMware|VMware|\nVirtual Machine|VirtualPC|\nParallels|Parallels|\nNutanix|kvm|Nutanix AHV\nQEMU|kvm|\n\
    Bochs|kvm|\nSeaBIOS|kvm|";
const PRODUCT: Signs =
    "VirtualBox|VirtualBox|\nRHEV Hypervisor|kvm|rhev\noVirt Node|kvm|ovirt\nGoogle|gce|\nBHYVE|bhyve|";
const CGROUP: Signs = "\
    :/lxc/|container|LXC\n:/kubepods/||kubernetes\n:/libpod_parent/||libpod\n\
    :/system.slice/docker|container|Docker\n:/docker/|container|Docker\n:/docker-ce/|container|Docker";

#[derive(Default)]
struct Verdict {
    kind: &'static str,
    subtype: &'static str,
}

impl Verdict {
    /// The first sign that the evidence shows overrules what was known.
    fn weigh(&mut self, signs: Signs, evidence: Option<&str>) {
        let shown = signs.lines().find_map(|line| {
            let (sign, meaning) = line.split_once('|')?;
            evidence?.contains(sign).then_some(meaning)?.split_once('|')
        });
        let (kind, subtype) = shown.unwrap_or_default();
        if !kind.is_empty() {
            self.kind = kind;
        }
        if !subtype.is_empty() {
            self.subtype = subtype;
        }
    }
}

fn gather(facts: &HostGrains, found: &mut Found) {
    let (maker, product) = (facts.core_text("manufacturer"), facts.core_text("productname"));
    let mut verdict = Verdict::default();
    match facts.ask(&["virt-what"]) {
        Some(answer) => verdict.weigh(VIRT_WHAT, Some(&answer)),
        None => verdict.weigh(SYSTEMD, facts.ask(&["systemd-detect-virt"]).as_deref()),
    }
    if verdict.kind.is_empty() {
        verdict.weigh(FIRMWARE, Some(&format!("{maker} {product} {}", facts.core_text("biosvendor"))));
    }
    if facts.host.is_chrooted() {
        verdict.subtype = "chroot";
    }
    if facts.host.exists("/proc/vz/veinfo") {
        verdict.kind = if facts.host.exists("/proc/vz/version") { "openvzhn" } else { "openvzve" };
    }
    if let Some(subtype) = xen_domain(facts, product) {
        verdict = Verdict { kind: "xen", subtype };
    }
    verdict.weigh("QEMU Virtual CPU|kvm|", Some(facts.core_text("cpu_model")));
    verdict.weigh(PRODUCT, Some(product));
    verdict.weigh(CGROUP, facts.read("/proc/1/cgroup").as_deref());
    verdict.weigh("container=lxc|container|LXC", facts.read("/proc/1/environ").as_deref());

    let (kind, subtype) = match (verdict.kind, verdict.subtype) {
        ("qemu" | "kvm", _) if maker == "Amazon EC2" => ("Nitro", format!("{maker} ({product})")),
        ("", "") => ("physical", String::new()),
        ("", subtype) => ("virtual", subtype.into()),
        (kind, subtype) => (kind, subtype.into()),
    };
    found.set("virtual", kind);
    found.set_if_any("virtual_subtype", Some(subtype).filter(|subtype| !subtype.is_empty()));
}

fn xen_domain(facts: &HostGrains, product: &str) -> Option<&'static str> {
    let capabilities = facts.read("/proc/xen/capabilities");
    if facts.host.exists("/proc/xen/xsd_kva") || capabilities.as_ref().is_some_and(|list| list.contains("control_d")) {
        Some("Xen Dom0")
    } else if product == "HVM domU" {
        Some("Xen HVM DomU")
    } else {
        (capabilities.is_some() || facts.host.exists("/sys/bus/xen/drivers/xenconsole")).then_some("Xen PV DomU")
    }
}
