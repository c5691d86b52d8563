//! Undoable runs, `--confirm` and reviewed plans, on scratch folders.

mod as_root;
mod kills;
mod plans;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::support::{Cmd, Sandbox, Sshd, wait_until};

/// Hosts that each have a folder of their own, which states know as `DIR`.
struct Site {
    files: Sandbox,
    server: Sshd,
}

impl Site {
    fn new(ids: &[&str]) -> Self {
        let server = Sshd::start();
        let files = server.sandbox(&[]);
        let entry = |id: &&str| {
            files.write(&format!("hosts/{id}/old"), "one\ntwo\n");
            server.entry(id, &[&format!("minion_opts: {{cachedir: {}}}", files.text_path(&format!("caches/{id}")))])
        };
        files.roster(ids.iter().map(entry).collect::<String>());
        Self { files, server }
    }

    fn states(&self, sls: &str) {
        self.files.write("srv/salt/a.sls", sls.replace("DIR", &(self.files.text_path("hosts") + "/{{ grains.id }}")));
    }

    fn apply(&self, target: &str, flags: &[&str]) -> Cmd {
        self.files.ssh(flags).args([target, "state.apply", "a", "queue=True"])
    }

    fn undo(&self, words: &[&str]) -> Cmd {
        self.files.natron(&["undo", "-c", &self.files.text_path("config")]).args(words).arg("queue=True")
    }

    fn tree(&self, id: &str) -> Vec<String> {
        tree(&self.files.path(&format!("hosts/{id}")))
    }
}

/// All that an undo restores.
fn tree(folder: &Path) -> Vec<String> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let describe = |path: std::path::PathBuf| {
        let info = path.symlink_metadata().unwrap();
        let head = format!("{} {:o} {}", path.display(), info.mode(), info.uid());
        match () {
            () if info.is_dir() => [vec![head], tree(&path)].concat(),
            () if info.is_file() => {
                vec![format!("{head} {:?} {:?}", info.modified().unwrap(), fs::read_to_string(&path))]
            }
            () => vec![format!("{head} {:?}", path.read_link().ok())],
        }
    };
    paths.into_iter().flat_map(describe).collect()
}

const EDIT: &str = "edit: {file.managed: [name: 'DIR/old', contents: [one, three]]}
new: {file.managed: [name: 'DIR/deep/new', makedirs: true, contents: x]}\n";

#[test]
fn the_newest_run_is_shown_and_then_reverted_where_it_was_made() {
    let site = Site::new(&["a", "b"]);
    let first = site.tree("b");
    site.states("older: {file.managed: [name: 'DIR/older', contents: x]}");
    site.apply("b", &["--undoable"]).run().success();
    let before = [site.tree("a"), site.tree("b")];
    site.states(EDIT);
    for _ in 0..2 {
        site.apply("a", &["--undoable"]).run().success();
    }
    let changed = site.tree("a");
    site.undo(&["*", "test=True"])
        .run()
        .success()
        .stdout_has("-three")
        .stdout_has("+two")
        .stdout_has("would be removed");
    assert_eq!(site.tree("a"), changed);
    site.undo(&["*"]).run().success().stderr_has("on 1 of 2 hosts");
    assert_eq!([site.tree("a"), site.tree("b")], before);
    site.undo(&["*"]).run().success();
    assert_eq!(site.tree("b"), first);
    site.undo(&["*"]).run().exits(1).stderr_has("no run that is left to undo");
    site.undo(&["a", "123"]).run().exits(20).stdout_has("no journal of 123");

    let runs =
        site.files.natron(&["undo", "-c", &site.files.text_path("config"), "a", "--runs", "--out=json"]).run().json();
    let statuses: Vec<_> = runs["a"].as_array().unwrap().iter().map(|run| &run["status"]).collect();
    assert_eq!(statuses, ["no changes", "undone"]);
    let modes = tree(&site.files.path("caches/a/undo"));
    assert!(modes.iter().all(|line| line.contains(" 100600 ")), "{modes:?}");
}

#[test]
fn what_has_changed_since_is_kept_unless_it_is_forced() {
    let site = Site::new(&["a"]);
    let before = site.tree("a");
    site.states(EDIT);
    site.apply("a", &["--undoable"]).run().success();
    site.files.write("hosts/a/old", "by hand");
    site.files.write("hosts/a/deep/data", "precious");
    site.undo(&["a"]).run().exits(20).stdout_has("it has changed since the run").stdout_has("not in the journal");
    assert_eq!(site.files.read("hosts/a/old"), "by hand");
    assert!(!site.files.path("hosts/a/deep/new").exists());
    site.undo(&["a", "--force"]).run().exits(20);
    assert!(tree(&site.files.path("caches/a/file_backup")).last().unwrap().contains("by hand"));
    fs::remove_file(site.files.path("hosts/a/deep/data")).unwrap();
    site.undo(&["a"]).run().success();
    assert_eq!(site.tree("a"), before);
}

#[test]
fn what_lasts_is_named_before_and_after() {
    let site = Site::new(&["a"]);
    site.states(
        "lasts: {cmd.run: [name: 'touch DIR/lasting']}
own: {cmd.run: [name: 'touch own', cwd: 'DIR', undo: 'rm own']}
skipped: {cmd.run: [name: 'false', unless: 'true', undo: 'touch DIR/wrong']}
checked: {file.managed: [name: 'DIR/old', contents: x, check_cmd: 'true']}
rewritten: {cmd.run: [name: 'echo more >>DIR/old', undo: 'true']}",
    );
    let foreseen = site.apply("a", &["--undoable", "--dry-run"]).run().success();
    assert_eq!(foreseen.stdout.matches("An undo would not revert this").count(), 1, "{foreseen}");
    site.apply("a", &["--undoable"]).run().success().stderr_has("An undo would not revert cmd.run 'lasts'\n");
    let reports = site.undo(&["a", "--out=json"]).run().exits(20).json();
    let failed: Vec<_> = reports["a"].as_object().unwrap().values().filter(|it| it["result"] == false).collect();
    assert_eq!(Vec::from_iter(failed.iter().map(|it| &it["__id__"])), ["lasts"], "{reports:#}");
    assert_eq!(site.tree("a").len(), 2);
    assert_eq!(site.files.read("hosts/a/old"), "one\ntwo\n");
    assert!(tree(&site.files.path("caches/a/file_backup")).last().unwrap().contains("more"));

    site.states("taken: {cmd.run: [name: 'mkdir DIR/old', undo: 'rm -r DIR/old']}");
    site.apply("a", &["--undo-on-failure"]).run().exits(20).stdout_has("its undo command is not run");
    assert!(site.files.path("hosts/a/old").exists());
}

#[test]
fn a_diff_shows_no_more_than_the_run_did() {
    let site = Site::new(&["a"]);
    site.files.write("srv/pillar/top.sls", "base: {'*': [p]}");
    site.files.write("srv/pillar/p.sls", "password: planted-word");
    ["quiet", "secret"].iter().for_each(|name| drop(site.files.write(&format!("hosts/a/{name}"), "planted-before\n")));
    site.files.write("hosts/a/ini", "[s]\nport = 1\nword = planted-beside\n");
    site.states(
        "a: {file.managed: [name: 'DIR/quiet', contents: planted-quiet, show_changes: false]}
b: {file.managed: [name: 'DIR/secret', contents: 'is {{ pillar.password }}']}
i: {ini.options_present: [name: 'DIR/ini', sections: {s: {port: 2}}]}
c: {cmd.run: [name: 'true', undo: 'echo {{ pillar.password }}']}",
    );
    site.apply("a", &["--undoable"]).run().success();
    site.undo(&["a", "test=True"]).run().success().lacks("planted");
    site.undo(&["a"]).run().success().lacks("planted");
}

#[test]
fn the_journal_has_limits_and_comes_first() {
    let site = Site::new(&["a"]);
    site.files.write("hosts/a/big", "x".repeat(20_000));
    let journals = || fs::read_dir(site.files.path("caches/a/undo")).unwrap().count();
    site.files.master("undoable: true\nundo_max_size: 10K");
    site.states("'DIR/big': file.absent");
    site.apply("a", &[]).run().exits(20).stdout_has("so the change is not made");
    assert!(site.files.path("hosts/a/big").exists());
    site.states("a: test.nop");
    site.apply("a", &[]).run().success();
    assert_eq!(journals(), 2);
    site.files.master("undoable: true\nundo_max_size: 1");
    site.apply("a", &[]).run().success();
    assert_eq!(journals(), 1);
    site.files.master("undoable: true\nundo_max_age: 1ms");
    site.apply("a", &[]).run().success();
    assert_eq!(journals(), 1);

    fs::set_permissions(site.files.path("caches/a/undo"), fs::Permissions::from_mode(0o777)).unwrap();
    site.states(EDIT);
    site.apply("a", &[]).run().exits(20).stdout_has("cannot write the undo journal");
    assert_eq!(site.files.read("hosts/a/old"), "one\ntwo\n");
}

#[test]
fn a_failure_reverts_its_host_and_a_failed_roll_the_others() {
    let site = Site::new(&["a", "b", "c", "d"]);
    let trees = || ["a", "b", "c", "d"].map(|id| site.tree(id));
    let before = trees();
    site.states(&format!("{EDIT}last: test.{{{{ 'fail' if grains.id == 'c' else 'succeed' }}}}_without_changes"));
    let output = site.apply("*", &["--undo-on-failure", "-b1,1,10", "--max-procs=1", "--out=jsonl"]).run().exits(20);
    let errors: Vec<_> = output.json_documents().iter().map(|it| format!("{} {}", it["id"], it["error"])).collect();
    assert_eq!(errors.len(), 4, "{output}");
    assert!(errors.iter().all(|error| !error.ends_with("null")), "{errors:?}");
    assert_eq!(trees(), before);
    site.files.write("srv/pillar/top.sls", "base: {'*': [p]}");
    site.files.write("srv/pillar/p.sls", "test: true");
    site.apply("*", &["--undo-on-failure"]).arg("test=False").run().exits(20);
    assert_eq!(Vec::from_iter(trees().iter().zip(&before).map(|(now, old)| now == old)), [false, false, true, false]);
}

#[test]
fn a_run_is_kept_only_after_a_new_login_and_its_check() {
    let site = Site::new(&["a"]);
    let before = site.tree("a");
    site.states(EDIT);
    site.apply("a", &["--confirm=600", "--check=echo not well; false"]).run().exits(20).stdout_has("not well");
    assert_eq!(site.tree("a"), before);

    let logins = site.server.logins();
    site.apply("a", &["--confirm=600", "--check=true"]).run().success().stdout_has("is confirmed");
    assert_eq!(site.server.logins(), logins + 2);
    site.undo(&["a"]).run().success();

    site.apply("a", &[]).arg("confirm=600").run().success();
    site.apply("a", &[]).run().exits(20).stdout_has("awaits its confirmation here");
    site.undo(&["a"]).run().success();

    site.apply("a", &[]).arg("confirm=1").run().success().stdout_has("is reverted unless");
    wait_until("the host has reverted it", || {
        site.files.ssh(&["--out=json", "a", "state.undo_list"]).run().json()["a"][0]["status"] == "undone"
    });
    assert_eq!(site.tree("a"), before);
    site.files.ssh(&["--confirm=9", "a", "cmd.run", "true"]).run().exits(64).stderr_has("--confirm cannot be used");
}

#[test]
fn wiping_leaves_no_journal() {
    let site = Site::new(&["a"]);
    let before = site.tree("a");
    site.states(EDIT);
    site.apply("a", &["--wipe", "--undoable"]).run().exits(20).stdout_has("--wipe forbids");
    let jid = format!("wiped{}", site.server.port());
    let is_left =
        || fs::read_dir("/var/tmp").unwrap().any(|it| it.unwrap().file_name().to_string_lossy().contains(&jid));
    site.apply("a", &["--wipe", "--jid", &jid, "--confirm=600", "--check=false"]).run().exits(20);
    assert_eq!((site.tree("a"), is_left()), (before, false));
    site.apply("a", &["--wipe", "--jid", &jid, "--confirm=600", "--undo-on-failure"]).run().success();
    assert!(!is_left() && !site.files.path("caches/a").exists());
}

/// Made by natron 0.1.0. Its run has removed a file and run two commands.
#[test]
fn a_journal_of_version_1_opens() {
    let site = Site::new(&["a"]);
    site.files.write("caches/a/undo/7.00000000", include_bytes!("journal-1"));
    fs::set_permissions(site.files.path("caches/a/undo"), fs::Permissions::from_mode(0o700)).unwrap();
    let output = site.undo(&["a", "7", "test=True"]).run().exits(20).stdout_has("Not reverted: what sh did");
    output.stdout_has("/tmp/natron-journal-1/removed would be put back").stdout_has("Its undo command would be run");
}
