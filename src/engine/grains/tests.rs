use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::map;
use crate::host::network::Interface;

fn found(gather: impl FnOnce(&mut Found)) -> Value {
    let mut found = Found::default();
    gather(&mut found);
    found.0.into()
}

#[track_caller]
fn check(actual: impl Into<Value>, expected: &str) {
    assert_eq!(actual.into(), yaml::load(expected, "expected").unwrap());
}

/// An identity whose grains file lies in `folder`.
fn identity(folder: &Path, grains: Map) -> Identity {
    Identity {
        id: "web1".into(),
        grains,
        opts: map! { "conf_file" => folder.join("minion").display().to_string() },
        ..Identity::default()
    }
}

#[test]
fn distributions_are_named_as_salt_names_them() {
    let cases = yaml::load(include_str!("distributions.yml"), "distributions.yml").unwrap();
    for case in cases.as_list().unwrap() {
        for line_end in ["\n", " \r\n\r\n"] {
            let file = |key| case.get(key).map(|text| text.to_string().replace('\n', line_end)).unwrap_or_default();
            let [os_release, lsb_release, banner, debian_version] =
                ["os_release", "lsb_release", "banner", "debian_version"].map(file);
            let files = os::Files { os_release, lsb_release, banner, debian_version };
            let actual = found(|found| os::distribution(&files, found));
            assert_eq!(Some(&actual), case.get("grains"), "{actual}");
        }
    }
}

#[test]
fn only_the_groups_that_are_needed_are_gathered() {
    let folder = tempfile::tempdir().unwrap();
    let identity = identity(folder.path(), map! { "fqdn" => "given" });
    let grains = HostGrains::new(&identity);
    for name in ["fqdn", "no_such_grain", "host"] {
        grains.get(name).unwrap();
    }
    let gathered = groups().zip(&grains.gathered.groups).filter(|(_, cell)| cell.get().is_some());
    assert_eq!(gathered.filter_map(|(group, _)| group.names.split(' ').next()).collect::<Vec<_>>(), ["kernel", "host"]);
}

#[test]
fn groups_declare_what_they_find_and_the_manual_lists_it() {
    const ASK_DNS: [&str; 4] = ["fqdn domain", "fqdn_ip4", "fqdn_ip6", "fqdns"];
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md")).unwrap();
    let identity = Identity::default();
    let grains = HostGrains::new(&identity);
    let mut seen = Vec::new();
    for (group, cell) in groups().zip(&grains.gathered.groups) {
        for name in group.names.split(' ') {
            assert!(!seen.contains(&name), "{name} is in two groups");
            assert!(manual.contains(&format!("`{name}`")), "docs/functions.md lacks {name}");
            seen.push(name);
        }
        if !ASK_DNS.contains(&group.names) {
            let is_declared = |name: &Value| group.names.split(' ').any(|known| name.as_str() == Some(known));
            assert!(grains.gather(group, cell).keys().all(is_declared), "{}", group.names);
        }
    }
}

#[test]
fn maps_merge_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("grains"), "\u{feff}site: {a: 1, b: 1}\r\nlocale_info: {timezone: X}\r\n").unwrap();
    let mut identity = identity(folder.path(), map! { "site" => map! { "b" => 2 } });
    check(HostGrains::new(&identity).get("site").unwrap(), "{b: 2}");
    identity.opts.insert("grains_deep_merge".into(), true.into());
    check(HostGrains::new(&identity).get("site").unwrap(), "{a: 1, b: 2}");
    let locale = HostGrains::new(&identity).get("locale_info").unwrap().unwrap();
    assert_eq!((locale.get("timezone"), locale.as_map().unwrap().len()), (Some(&"X".into()), 4));
}

#[test]
fn a_change_is_planned_on_what_another_run_has_just_stored() {
    let folder = tempfile::tempdir().unwrap();
    let identity = identity(folder.path(), Map::new());
    let [first, second] = [(); 2].map(|()| HostGrains::new(&identity));
    assert_eq!(second.get("count"), Ok(None));
    for grains in [&first, &second] {
        let count = || Ok(grains.get("count")?.and_then(|count| count.as_int::<i32>()).unwrap_or_default());
        grains
            .store(&Host::for_tests(), &mut || count().map(|count| vec![("count".into(), Some((count + 1).into()))]))
            .unwrap();
    }
    assert_eq!(fs::read_to_string(folder.path().join("grains")).unwrap(), "count: 2\n");
    check(second.get("count").unwrap(), "2");
}

#[test]
fn processors_and_memory() {
    let x86 =
        "processor\t: 0\nvendor_id\t: GenuineIntel\nmodel name\t: Xeon @ 2GHz\nflags\t\t: fpu sse\n\nprocessor\t: 1\n";
    check(
        found(|found| hardware::processors(x86, found)),
        "{num_cpus: 2, cpu_model: Xeon @ 2GHz, cpu_flags: [fpu, sse]}",
    );
    let arm = "processor\t: 0\nFeatures\t: fp asimd\nCPU part\t: 0xd0c\n";
    check(found(|found| hardware::processors(arm, found)), "{num_cpus: 1, cpu_model: Unknown, cpu_flags: [fp, asimd]}");
    let meminfo = "MemTotal:       16384500 kB\nMemFree: 1 kB\nSwapTotal:       2097148 kB\n";
    check(found(|found| hardware::memory(meminfo, found)), "{mem_total: 16000, swap_total: 2047}");
    let lspci =
        "Class:\tHost bridge\nVendor:\tIntel\n\nClass:\t3D controller\nVendor:\tNVIDIA Corporation\nDevice:\tT4\n";
    check(hardware::graphics_cards(lspci), "[{vendor: nvidia, model: T4}]");
}

#[test]
fn kernel_parameters_and_locales() {
    let parameters = system::parse_kernel_parameters("ro  root=UUID=12-ab acpi_osi=\"Windows 2020\" x=\n");
    check(parameters, "[[ro, null], [root, UUID=12-ab], [acpi_osi, Windows 2020], [x, '']]");
    let locales = ["", "C.UTF-8", "de_DE.utf8@euro", "fr_FR"].map(system::parse_locale);
    assert_eq!(locales, [("en_US", "UTF-8"), ("en_US", "UTF-8"), ("de_DE", "UTF-8"), ("fr_FR", "ISO8859-1")]);
}

#[test]
fn secondary_addresses_come_last_and_totals_are_sorted() {
    let addresses = ["10.0.0.10", "10.0.0.9", "10.0.1.1", "fe80::1"]
        .map(|address| (address.parse().unwrap(), [255, 255, 255, 0].into()));
    let interfaces = [
        ("eth0".into(), Interface { addresses: addresses.into(), hardware_address: vec![2, 0, 0, 0, 0, 0xab] }),
        ("sit0".into(), Interface { addresses: Vec::new(), hardware_address: vec![0; 4] }),
        ("wg0".into(), Interface::default()),
    ];
    let expected = "
        ipv4: [10.0.0.9, 10.0.0.10, 10.0.1.1]
        ipv6: ['fe80::1']
        ip_interfaces: {eth0: [10.0.0.10, 10.0.1.1, 'fe80::1', 10.0.0.9], sit0: [], wg0: []}
        ip4_interfaces: {eth0: [10.0.0.10, 10.0.1.1, 10.0.0.9], sit0: [], wg0: []}
        ip6_interfaces: {eth0: ['fe80::1'], sit0: [], wg0: []}
        hwaddr_interfaces: {eth0: '02:00:00:00:00:ab', sit0: 0.0.0.0}";
    check(found(|found| network::interfaces(&interfaces.into(), found)), expected);
}

#[test]
fn default_routes() {
    let any = "0".repeat(32);
    let ipv4 = |gateway, mask| format!("eth0\t00000000\t{gateway:08X}\t0003\t0\t0\t100\t{mask}\t0\t0\t0\n");
    let ipv6 = |gateway: &str, flags| format!("{any} 00 {any} 00 {gateway} 00000400 00000001 00000000 {flags} eth0\n");
    let routes = ipv4(1, "00000080") + &ipv4(u32::from_ne_bytes([192, 0, 2, 1]), "00000000");
    let gateways = |ipv4: &str, ipv6: &str| found(|found| network::gateways(ipv4, ipv6, found));
    check(gateways(&routes, &ipv6(&any, "00200200")), "{ip_gw: true, ip4_gw: 192.0.2.1, ip6_gw: false}");
    let link_local = ipv6(&format!("fe80{:028}", 1), "00000003");
    check(gateways(&ipv4(0, "00000000"), &link_local), "{ip_gw: true, ip4_gw: true, ip6_gw: 'fe80::1'}");
    check(gateways("", ""), "{ip_gw: false, ip4_gw: false, ip6_gw: false}");
}

#[test]
fn the_resolver() {
    let text = "# made by hand\nnameserver 192.0.2.1 # first\nNameserver 2001:DB8:0::1\nnameserver 192.0.2.1\n\
        nameserver junk\nnameserver\nsearch old\nsearch a.org b.org ;c\ndomain a.org\noptions ndots:2 rotate\n\
        sortlist 130.155.160.0/255.255.240.0 130.155.0.0 10.1.0.0/16\n";
    let expected = "
        nameservers: [192.0.2.1, '2001:db8::1']
        ip4_nameservers: [192.0.2.1]
        ip6_nameservers: ['2001:db8::1']
        sortlist: [130.155.160.0/255.255.240.0, 130.155.0.0/255.255.0.0, 10.1.0.0/255.255.0.0]
        domain: a.org
        search: [a.org, b.org]
        options: ['ndots:2', rotate]";
    check(network::resolver(text), expected);
}

#[test]
fn lists_raid_arrays_and_logical_volumes() {
    let mdstat =
        "Personalities : [raid1]\nmd1 : active raid1 sdb2[1]\n  9 blocks\nmd0 : active\nunused devices: <none>\n";
    assert_eq!(hardware::arrays(mdstat), ["md0", "md1"]);
    let groups = Value::from(hardware::logical_volumes("  vg0 swap\n  vg0 root\n  vg0\n  spare   \n"));
    assert_eq!(groups.to_string(), "{'spare': [], 'vg0': ['root', 'swap']}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_system_file_gives_the_grains_that_always_exist(
        text in r#"((NAME=|VERSION=|VERSION_ID=|CPE_NAME=cpe:|DISTRIB_ID=|sortlist |nameserver |processor:|)([ "'\\().:/%=İé0-9]|Linux|suse){0,9}\n){0,6}"#,
    ) {
        let [os_release, lsb_release, banner, debian_version] = [(); 4].map(|()| text.clone());
        let grains = found(|found| {
            os::distribution(&os::Files { os_release, lsb_release, banner, debian_version }, found);
            hardware::processors(&text, found);
            hardware::memory(&text, found);
            network::gateways(&text, &text, found);
            found.set("dns", network::resolver(&text));
            found.set("kernelparams", system::parse_kernel_parameters(&text));
        });
        for name in ["os", "os_family", "osrelease", "num_cpus", "mem_total", "ip_gw"] {
            prop_assert!(grains.get(name).is_some());
        }
    }

    #[test]
    fn stored_text_is_read_back_unchanged(name in "[a-z0-9_:. ]{1,6}", text in r"0644|no|~|1e3|12:30|\PC{0,12}|[ \n#:'-]{0,6}") {
        let stored = map! { name => text };
        let written = yaml::dump::to_string(&stored.clone().into(), &yaml::dump::Style::default()).unwrap();
        prop_assert_eq!(parse_file(&written, Path::new("grains")), Ok(stored));
    }
}

#[test]
fn fixed_grains_are_not_gathered_again_and_can_still_be_overridden() {
    let mut identity = Identity::default();
    let fixed = HostGrains::new(&identity).fixed();
    assert!(fixed.contains_key("virtual") && fixed.contains_key("osarch") && !fixed.contains_key("os"));
    identity.fixed_grains = crate::base::map! { "virtual" => "earlier", "osarch" => "earlier" };
    identity.grains = crate::base::map! { "osarch" => "own" };
    let grains = HostGrains::new(&identity);
    assert_eq!(["virtual", "osarch"].map(|name| grains.get(name).unwrap().unwrap().to_string()), ["earlier", "own"]);
}
