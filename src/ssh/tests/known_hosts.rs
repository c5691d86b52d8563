use proptest::prelude::*;

use super::{Scratch, seeded};
use crate::ssh::known_hosts::{KnownHosts, fingerprint};
use crate::ssh::plain_hosts;

const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";

fn our_lines(scratch: &Scratch, name: &str) -> Vec<usize> {
    KnownHosts::load(&scratch.path("known")).unwrap().find(name).iter().map(|entry| entry.line).collect()
}

fn ssh_keygens_lines(scratch: &Scratch, name: &str) -> Vec<usize> {
    let printed = String::from_utf8(scratch.try_run("ssh-keygen", &["-F", name, "-f", "known"]).stdout).unwrap();
    printed.lines().filter_map(|line| line.split_once("found: line ")?.1.split(' ').next()?.parse().ok()).collect()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn finds_the_lines_that_ssh_keygen_finds(
        starts in prop::collection::vec(
            r" ?(|@revoked |@cert-authority |# )(!?([abA*?]{1,2}|\[[ab*]\]:[2*]),){0,2}([ab*]{1,2}|\[[ab]\]:2)[ \t]",
            1..12,
        ),
        name in r"[ab]{1,2}|\[[ab]\]:2",
    ) {
        let scratch = Scratch::new();
        scratch.write("known", &starts.iter().map(|start| format!("{start}{KEY} note\n")).collect::<String>());
        prop_assert_eq!(our_lines(&scratch, &name), ssh_keygens_lines(&scratch, &name));
    }

    #[test]
    fn a_damaged_line_hides_no_other(damaged in r"[|1@a-c=,!* \t\[\]é]{0,40}") {
        let scratch = Scratch::new();
        scratch.write("known", &format!("{damaged}\nweb {KEY}\n"));
        prop_assert!(our_lines(&scratch, "web").contains(&2));
    }
}

#[test]
fn hashed_names_are_ssh_keygens() {
    let scratch = Scratch::new();
    scratch.write("known", &format!("web {KEY}\n[db]:2 {KEY}\n"));
    scratch.run("ssh-keygen -H -f known");
    assert_eq!(
        [our_lines(&scratch, "web"), our_lines(&scratch, "[db]:2"), our_lines(&scratch, "db")],
        [vec![1], vec![2], vec![]]
    );

    let mut known = KnownHosts::load(&scratch.path("known")).unwrap();
    let key = known.find("web").remove(0).key;
    known.record("[new]:2", "ssh-ed25519", &key, true).unwrap();
    assert_eq!(ssh_keygens_lines(&scratch, "[new]:2"), [3]);
    assert_eq!(plain_hosts(&scratch.path("known")).unwrap(), []);
    assert!(scratch.run("ssh-keygen -l -f known").contains(&fingerprint(&key)));
}

#[test]
fn runs_that_record_at_once_write_each_host_once() {
    let scratch = Scratch::new();
    let path = scratch.write("known", &format!("\u{feff}crlf {KEY}\r\nunfinished {KEY}"));
    std::thread::scope(|scope| {
        for mut known in (0..4).map(|_| KnownHosts::load(&path).unwrap()).collect::<Vec<_>>() {
            scope.spawn(move || {
                let key = known.find("crlf").remove(0).key;
                (0..50).for_each(|host| known.record(&format!("h{host}"), "ssh-ed25519", &key, false).unwrap());
                assert_eq!(known.find("h49").len(), 1);
            });
        }
    });
    assert_eq!(std::fs::read_to_string(&path).unwrap().lines().count(), 52);
    assert_eq!((ssh_keygens_lines(&scratch, "unfinished"), ssh_keygens_lines(&scratch, "h49")), (vec![2], vec![52]));
}

#[test]
fn lists_the_hosts_that_are_spelled_out() {
    let scratch = Scratch::new();
    let text = format!("a,[::1]:2,*.b,!c {KEY}\na {KEY}\n@revoked d {KEY}\n@cert-authority e {KEY}\n# f {KEY}\n");
    assert_eq!(plain_hosts(&scratch.write("known", &text)).unwrap(), [("a".into(), None), ("::1".into(), Some(2))]);
}

#[test]
fn a_file_that_cannot_be_read_is_not_an_empty_one() {
    let scratch = Scratch::new();
    assert!(KnownHosts::load(&scratch.path("absent")).unwrap().find("web").is_empty());
    assert!(KnownHosts::load(&scratch.path("")).is_err_and(|error| error.message.ends_with("Is a directory")));
}
