use std::io::Write;

use proptest::prelude::*;

use super::backend::{Action, Step};
use super::*;
use crate::base::testing::{any_text, seeded};

fn on(manager: Manager) -> Packages {
    Packages::new(manager, if manager == Manager::Apt { "amd64" } else { "x86_64" }.into(), Rc::default())
}

fn shown(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").replace('"', "")
}

#[test]
fn dpkgs_status_tells_installed_from_broken_and_removed() {
    let record = |name, status, architecture| {
        format!(
            "Package: {name}\nStatus: {status}\nArchitecture: {architecture}\nVersion: 1\nDescription: x\n Version: 9\n\n"
        )
    };
    let status = [
        record("bash", "install ok installed", "amd64"),
        record("libc6", "hold ok installed\nProvides: libc (= 1), c", "i386"),
        record("old", "deinstall ok config-files", "all"),
        record("half", "install ok installed", "all"),
        record("half", "install reinstreq half-installed", "all"),
        record("never", "hold ok not-installed", "all"),
    ];
    let inventory = dpkg::read_status(&on(Manager::Apt), &status.concat());
    assert_eq!(shown(&inventory.installed), "{bash: [1], libc6:i386: [1]}");
    assert_eq!(shown((&inventory.broken, &inventory.removed)), "({half: [1]}, {old: [1]})");
    assert_eq!(shown(&inventory.provisions), "[(libc, libc6:i386), (c, libc6:i386)]");
    assert_eq!(inventory.selections["never"], "hold");
}

#[test]
fn rpms_listing_gives_each_version() {
    let listing = "kernel|(none):5.14-10|x86_64\nkernel|0:5.14-9|x86_64\ngpg-pubkey|(none):a-b|(none)\nvim|2:9-1|i686";
    assert_eq!(shown(rpm::read_listing(&on(Manager::Dnf), listing)), "{kernel: [5.14-9, 5.14-10], vim.i686: [2:9-1]}");
}

#[test]
fn yum_and_dnf5_have_formats_of_their_own() {
    let folded = "Loaded plugins: x\nUpdated Packages\nlong-name.x86_64\n     1:2-1.el7   updates\nb.src 1-1 source\n";
    assert_eq!(shown(dnf::read_list(&on(Manager::Dnf), folded)), "{long-name: [1:2-1.el7]}");
    let names = |holds: Vec<Hold>| shown(holds.into_iter().map(|hold| hold.name).collect::<Vec<_>>());
    assert_eq!(names(dnf::read_locks("# x\n0:a-b-1-1.*\nc-d-2:1-1.*\n!e-0:1-1.*\nf-g-h\n")), "[a-b, c-d, f-g-h]");
    let table =
        |name, sign| format!("[[packages]]\nname = \"{name}\"\n[[packages.conditions]]\ncomparator = \"{sign}\"\n");
    assert_eq!(names(dnf::read_toml_locks(&(table("a", "=") + &table("b", "!=")))), "[a]");
}

#[test]
fn tdnf_lists_without_a_heading() {
    let listing = "Loaded plugin: tdnfrepogpgcheck\nRefreshing metadata for: 'Photon 5.0 (x86_64)'\n\
        curl.x86_64    8.1.2-1.ph5    photon-release\ncurl.x86_64    8.7.1-2.ph5    photon-updates\n";
    assert_eq!(shown(dnf::read_tdnf_list(&on(Manager::Dnf), listing)), "{curl: [8.1.2-1.ph5, 8.7.1-2.ph5]}");
}

#[test]
fn each_managers_plan_names_what_it_removes() {
    let dnf5 = "Upgrading:\n a  x86_64 2-1 tiny\n   replacing a x86_64 1-1 tiny\n   replacing old x86_64 1-1 tiny\n\
        Removing dependent packages:\n a-long-name\n      noarch 1-1 @tiny 0\n\nTransaction Summary:\n Removing: 1";
    assert_eq!(dnf::read_removals(dnf5), ["old", "a-long-name"]);
    assert_eq!(dnf::read_removals("\nRemoving:\nb   x86_64 1-1 @System\n\nTotal installed size: 1k"), ["b"]);
    assert_eq!(apk::read_removals("(1/2) Purging a (1-r0)\n(2/2) Purging b@edge (1-r0)\nOK: 7 MiB"), ["a", "b"]);
}

#[test]
fn apk_takes_from_a_tagged_repository_only_what_is_pinned_to_it() {
    let policy = |name| {
        format!(
            "{name} policy:\n  1-r0:\n    lib/apk/db/installed\n  2-r0:\n    http://main\n  3-r0:\n    @edge http://edge\n"
        )
    };
    let offered = apk::read_policy(&(policy("a") + &policy("b")), "a\nb@edge>1\n");
    assert_eq!(shown(offered), "[(a, 2-r0), (b, 2-r0), (b, 3-r0)]");
}

#[test]
fn apks_database_and_listings_are_read() {
    let database =
        "C:Q1x\nP:busybox\nV:1.36.1-r15\np:cmd:sh=1 /bin/sh\nF:bin\nR:busybox\nF:etc\nR:a b\n\nP:bad\nV:1-r0\nf:s\n";
    let inventory = apk::read_database(database);
    assert_eq!(shown((&inventory.installed, &inventory.broken)), "({busybox: [1.36.1-r15]}, {bad: [1-r0]})");
    assert_eq!(shown(&inventory.provisions), "[(cmd:sh, busybox), (/bin/sh, busybox)]");
    assert_eq!(shown(apk::read_files(database).collect::<Vec<_>>()), "[(busybox, /bin/busybox), (busybox, /etc/a b)]");
    let upgrades = "Installed:       Available:\nmusl-utils-1.2.4-r1     < 1.2.4-r2 \n";
    assert_eq!(shown(apk::read_upgrades(upgrades)), "{musl-utils: 1.2.4-r2}");
    let update = "fetch file:///main/APKINDEX.tar.gz\nv3.19.1 [file:///main]\nOK: 1 distinct packages available\n";
    assert_eq!(Value::from(apk::read_update(update)).to_string(), "{'file:///main': True}");
}

#[test]
fn an_apk_file_is_read_past_its_signature() {
    let mut package = Vec::new();
    for (name, text) in [(".SIGN.RSA.key", "signature"), (".PKGINFO", "pkgname = tiny\npkgver = 1.0-r0\n")] {
        let (mut header, mut segment) = (tar::Header::new_ustar(), tar::Builder::new(Vec::new()));
        header.set_size(text.len() as u64);
        segment.append_data(&mut header, name, text.as_bytes()).unwrap();
        let mut stream = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        stream.write_all(segment.get_ref()).unwrap();
        package.extend(stream.finish().unwrap());
    }
    assert_eq!(apk::read_package(&package[..]).unwrap(), ("tiny".into(), "1.0-r0".into()));
    assert!(apk::read_package(&b"not a package"[..]).is_err());
}

#[test]
fn apks_commands() {
    let (mut on, apk) = (on(Manager::Apk), Manager::Apk.backend());
    let steps = [Step { name: "a b".into(), version: Some("1-r0".into()), file: None }];
    assert_eq!(apk.install(&on, Action::Downgrade, &steps).words(), ["apk", "add", "--no-progress", "a b=1-r0"]);
    assert_eq!(
        apk.install(&on, Action::Reinstall, &steps).words(),
        ["apk", "fix", "--no-progress", "--reinstall", "a b"]
    );
    assert_eq!(apk.remove(&on, &steps, true).words(), ["apk", "del", "--no-progress", "--purge", "a b"]);
    (on.options.skip_verify, on.options.from_repos) = (true, vec!["-x".into()]);
    assert_eq!(
        apk.upgrade(&on, &[]).words(),
        ["apk", "upgrade", "--no-progress", "--allow-untrusted", "--repository=-x"]
    );
}

#[test]
fn a_name_is_never_an_order() {
    for name in ["", "-y", "vim-", "!vim", "~i", "?installed", "a\nb", " a"] {
        assert!(require_name(name).is_err(), "{name:?}");
    }
    for name in ["g++", "libc6:i386", "perl(JSON::PP)", "@Development Tools", "python3.11"] {
        assert_eq!(require_name(name), Ok(()));
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_description_adds_no_package(text in any_text()) {
        let folded = text.replace('\n', "\n ");
        let status = format!("Package: a\nDescription: {folded}.\nStatus: install ok installed\nVersion: 1\n");
        prop_assert_eq!(shown(dpkg::read_status(&on(Manager::Apt), &status).installed), "{a: [1]}");
    }

    #[test]
    fn no_listing_panics(pieces in prop::collection::vec((any_text(), 0..MARKS.len()), 0..8)) {
        let text: String = pieces.iter().flat_map(|(text, mark)| [MARKS[*mark], text.as_str()]).collect();
        let (debian, red_hat) = (on(Manager::Apt), on(Manager::Dnf));
        let counts = [
            dpkg::read_status(&debian, &text).installed.len(),
            apt::read_policy(&text).len(),
            apt::read_records(&debian, &text).len(),
            apt::read_dump(&debian, &text).len(),
            apt::simulated(&text, "Conf").count(),
            rpm::read_listing(&red_hat, &text).len(),
            dnf::read_list(&red_hat, &text).len(),
            dnf::read_locks(&text).len(),
            dnf::read_toml_locks(&text).len(),
            zypper::read_elements(&red_hat, &text, "update").len(),
            zypper::read_information(&text).len(),
            zypper::read_locks(&text).len(),
            apk::read_database(&text).installed.len(),
            apk::read_files(&text).count(),
            apk::read_upgrades(&text).len(),
            apk::read_update(&text).len(),
        ];
        prop_assert!(counts.iter().all(|count| *count <= text.len()));
    }
}

const MARKS: [&str; 14] = [
    "\n\nPackage: ",
    "\nVersion: ",
    "\nStatus: a b ",
    "\n  Candidate: ",
    "\nConf ",
    "|",
    "\nAvailable Packages\n",
    "[[packages]]\nname=",
    "<update kind=\"package\" name=\"",
    "Information for package \nName:",
    "\nsolvable_name:",
    "\nP:",
    "\nR:",
    "-1-r0 <",
];
