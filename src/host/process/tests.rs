//! `stop_all` and `adopt_orphans` change the whole process, so the tests of the program cover them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::tree::{Process, Tree, parse_stat};
use super::*;

fn shell(line: &str) -> Command {
    Command::new(["sh", "-c", line])
}

#[test]
fn input_and_both_outputs_flow_at_once() {
    let input: Vec<u8> = (0..3_000_000_u32).map(|index| index.to_le_bytes()[1]).collect();
    let command = Command { stdin: Some(input.clone()), ..shell("head -c 300000 /dev/zero >&2; cat; exit 3") };
    let output = Host::for_tests().run(&command).unwrap();
    assert!(output.stdout == input);
    assert_eq!((output.stderr.len(), output.status), (300_000, Some(3)));
}

#[test]
fn input_need_not_be_read() {
    let command = Command { stdin: Some(vec![0; 1 << 20]), ..shell("echo done") };
    assert_eq!(Host::for_tests().run(&command).unwrap().stdout, b"done\n");
}

#[test]
fn the_limit_counts_both_outputs() {
    let run = |line| {
        Host { max_output: Some(10), ..Host::for_tests() }
            .run(&shell(line))
            .map(|output| output.status)
            .map_err(|e| e.kind)
    };
    assert_eq!(run("printf 12345; printf 12345 >&2"), Ok(Some(0)));
    assert_eq!(run("printf 12345; printf 123456 >&2"), Err(ErrorKind::OutputTooLarge));
    assert_eq!(run("yes"), Err(ErrorKind::OutputTooLarge));
}

#[test]
fn a_timeout_holds_after_the_output_is_closed() {
    let command = Command { timeout: Some(Duration::from_millis(50)), ..shell("exec sleep 600 >&- 2>&-") };
    assert_eq!(Host::for_tests().run(&command).unwrap().status, None);
}

#[test]
fn what_cannot_start_is_named_either_way() {
    for umask in [None, Some(0o22)] {
        for program in ["natron-no-such-program", "/no/such"] {
            let error = Host::for_tests().run(&Command { umask, ..Command::new([program]) }).unwrap_err();
            assert_eq!(error.message, format!("Unable to run command '{program}': No such file or directory"));
        }
        assert!(Host::for_tests().run(&Command { umask, ..shell("echo \0") }).is_err());
    }
}

#[test]
fn a_tree_has_its_daemons_but_not_those_of_earlier_commands() {
    const US: i32 = 10;
    let table = [
        (1, 0, 1, 0),
        (US, 1, 9, 100),
        // An earlier command's service, its late worker, and a worker that lost its parent.
        (20, US, 20, 200),
        (40, 20, 20, 400),
        (41, US, 20, 400),
        // The leader, in the same tick as the service; a child; one with a session of its own; a daemon and its child.
        (30, US, 30, 200),
        (31, 30, 30, 300),
        (32, 31, 32, 300),
        (34, US, 33, 300),
        (5, 34, 33, 300),
        // A stranger.
        (50, 1, 50, 300),
    ]
    .map(|(pid, parent, session, started)| Process { pid, parent, session, started, has_ended: false });
    let members = |adopter| Vec::from_iter(Tree::new([30].into(), adopter, &table).members(&table));
    assert_eq!(members(Some(US)), [5, 30, 31, 32, 34]);
    assert_eq!(members(None), [30, 31, 32]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_process_name_confuses_the_table(name in r"[a-z0-9 ()\nZ]{0,15}", junk in r"[0-9 ()Z]{0,60}") {
        let stat = format!("7 ({name}) S 6 5 4 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 1234 8192 100\n");
        let expected = Process { pid: 7, parent: 6, session: 4, started: 1234, has_ended: false };
        prop_assert_eq!(parse_stat(&stat), Some(expected));
        prop_assert!(parse_stat(&junk).is_none() || junk.contains(')'));
    }
}
