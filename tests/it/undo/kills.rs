//! Random file states, with the run and the undo killed at random points.

use std::fs;
use std::os::unix::fs::symlink;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use rustix::process::Signal;

use super::tree;
use crate::support::{Cmd, Sandbox};

const JOURNALS: &str = "root/var/cache/salt/minion/undo";
const PATHS: &[&str] = &["a", "b", "d", "d/a", "d/e", "d/e/f", "link", "link/a", "new", "new/deep/x"];
const STATES: &[&str] = &[
    "file.managed: [name: ONE, contents: 'text N', makedirs: true]",
    "file.managed: [name: ONE, replace: false, mode: '640']",
    "file.append: [name: ONE, text: 'line N', makedirs: true]",
    "file.replace: [name: ONE, pattern: e, repl: E]",
    "file.absent: [name: ONE]",
    "file.directory: [name: ONE, force: true, makedirs: true]",
    "file.directory: [name: ONE, dir_mode: '750', file_mode: '604', recurse: [mode]]",
    "file.symlink: [name: ONE, target: TWO, force: true, makedirs: true]",
    "file.rename: [name: ONE, source: TWO, force: true, makedirs: true]",
    "file.copy: [name: ONE, source: TWO, force: true, makedirs: true]",
    "file.touch: [name: ONE, mtime: N]",
    "file.hardlink: [name: ONE, target: TWO, force: true]",
    "file.recurse: [name: ONE, source: salt://folder, clean: true]",
];

/// Kills it once the journal has grown by that much.
fn run_until(files: &Sandbox, command: Cmd, growth: u64) {
    let size = || -> u64 {
        let journals = fs::read_dir(files.path(JOURNALS)).into_iter().flatten();
        journals.map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
    };
    let (end, mut running) = (size() + growth, command.spawn());
    while !running.has_ended() {
        if size() >= end {
            running.signal(Signal::KILL);
            break;
        }
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
    running.wait();
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 20, ..Config::default() })]

    #[test]
    fn the_first_tree_always_comes_back(
        states in vec((select(STATES), select(PATHS), select(PATHS)), 1..14),
        run_growth in 100..4000_u64,
        undo_growths in vec(1..300_u64, 0..3),
    ) {
        let files = Sandbox::new();
        for path in ["tree/a", "tree/b", "tree/d/a", "tree/d/e/f", "srv/salt/folder/a", "srv/salt/folder/e/g"] {
            files.write(path, format!("the file {path}\n"));
        }
        symlink("d", files.path("tree/link")).unwrap();
        let line = |(index, (state, one, two)): (usize, &(&str, &str, &str))| {
            let path = |name| files.text_path(&format!("tree/{name}"));
            let state = state.replace("ONE", "\0").replace('N', &(index + 1).to_string());
            format!("s{index}: {{{}}}\n", state.replace("TWO", &path(two)).replace('\0', &path(one)))
        };
        files.write("srv/salt/a.sls", states.iter().enumerate().map(line).collect::<String>());
        let [root, served] = ["root", "srv/salt"].map(|it| files.text_path(it));
        files.write("config/minion", format!("root_dir: {root}\nid: a\nfile_roots: {{base: [{served}]}}"));
        let natron = |command| files.natron(&[command, "--local", "-c", &files.text_path("config")]);
        let first = tree(&files.path("tree"));

        run_until(&files, natron("call").args(["state.apply", "a", "--undoable", "undo_jid=1", "concurrent=True"]), run_growth);
        prop_assert!(files.path(JOURNALS).is_dir());
        let undo = || natron("undo").args(["1", "queue=True"]);
        undo_growths.iter().for_each(|growth| run_until(&files, undo(), *growth));
        let output = undo().run();
        prop_assert_eq!(tree(&files.path("tree")), first, "{}", output);
        output.success();
    }
}
