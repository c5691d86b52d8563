use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;

use super::{Folder, seeded};
use crate::base::Secret;
use crate::roster::{Host, update};
use crate::ssh::Login;

fn host(id: &str, password: &str) -> Host {
    let password = Some(Secret::new(password));
    let login =
        Login { host: "192.0.2.1".into(), port: Some(2), user: Some("no".into()), password, ..Login::default() };
    Host { id: id.into(), login, sudo: true, ..Host::default() }
}

fn mode(folder: &Folder) -> u32 {
    folder.path("roster").metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn the_file_keeps_its_bytes_and_a_readable_one_gets_no_password() {
    let before = "\u{feff}# mine\r\na: x";
    let folder = Folder::with(&[("roster", before)]);
    fs::set_permissions(folder.path("roster"), Permissions::from_mode(0o644)).unwrap();
    for _ in 0..2 {
        update(&folder.settings(), &host("b", "hunter2")).unwrap();
    }
    let after = fs::read_to_string(folder.path("roster")).unwrap();
    assert!(after.starts_with(&format!("{before}\r\n# Added")), "{after}");
    assert!(
        after.ends_with("\r\nb:\r\n  host: 192.0.2.1\r\n  port: 2\r\n  user: \"no\"\r\n  sudo: true\r\n"),
        "{after}"
    );
    assert_eq!((folder.hosts().len(), mode(&folder)), (2, 0o644));
}

#[test]
fn a_file_that_cannot_be_appended_to_is_left_alone() {
    for before in ["{a: x}\n", "  a: x\n", "a: x\n...\n"] {
        let folder = Folder::with(&[("roster", before)]);
        assert!(update(&folder.settings(), &host("b", "p")).unwrap_err().message.contains("its layout"));
        assert_eq!(fs::read_to_string(folder.path("roster")).unwrap(), before);
    }
}

#[test]
fn simultaneous_updates_all_land() {
    let folder = Folder::with(&[]);
    let settings = &folder.settings();
    std::thread::scope(|threads| {
        for n in 0..8 {
            threads.spawn(move || update(settings, &host(&format!("h{n}"), "p")).unwrap());
        }
    });
    assert_eq!((folder.hosts().len(), mode(&folder)), (8, 0o600));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn what_is_added_reads_back(id in "[a-z0-9.:-]{1,5}", password in r#"([ -~é\t\n😀]|\{\{|\{%|null|007){1,6}"#) {
        let (folder, added) = (Folder::with(&[]), host(&id, &password));
        update(&folder.settings(), &added).unwrap();
        prop_assert_eq!(folder.hosts(), [added]);
    }
}
