//! What a recording cannot show: output, progress, signals, and where natron departs from Salt.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{call, controller_of, masterless_minion};
use crate::support::{Sandbox, Sshd, wait_until};

/// `@DIR@` is the sandbox's home.
pub fn minion_with(sls: &str) -> Sandbox {
    let files = masterless_minion();
    files.write("srv/salt/web.sls", sls.replace("@DIR@", &files.text_path("home")));
    files
}

/// The reports by id.
pub fn apply(files: &Sandbox) -> Value {
    apply_with(files, &[])
}

pub fn apply_with(files: &Sandbox, arguments: &[&str]) -> Value {
    by_id(&call(files).args(["--out=json", "state.apply", "web"]).args(arguments).run().json()["local"])
}

pub fn by_id(results: &Value) -> Value {
    let reports = results.as_object().unwrap_or_else(|| panic!("{results}"));
    reports.iter().map(|(tag, report)| (tag.split("_|-").nth(1).unwrap(), report.clone())).collect()
}

#[test]
fn runs_are_shown_as_highstate_unless_another_format_is_chosen() {
    let sls = "same: test.nop\nchanged: test.succeed_with_changes\n";
    let (local, server) = (minion_with(sls), Sshd::start());
    let controller = controller_of(&server);
    controller.write("srv/salt/web.sls", sls);
    for command in [&(|| call(&local)) as &dyn Fn() -> _, &|| controller.ssh(&["web1"])] {
        let apply = |flags: &[&str]| command().args(flags).args(["state.apply", "web"]).run();
        apply(&[]).success().stdout_has("          ID: same\n").stdout_has("Succeeded: 2 (changed=1)\n");
        let terse = apply(&["--state-output=terse", "--state-verbose=False"]).success();
        terse.stdout_has("  Name: changed - Function: test.succeed_with_changes - Result: Changed").lacks("same");
        apply(&["--out=nested"]).stdout_has("__run_num__").lacks("Summary");
        apply(&["--state-output=ters"]).stderr_has("'ters'").lacks("Summary");
        command().args(["--out=highstate", "test.arg_repr", "a"]).run().success().lacks("Summary");
    }
}

#[test]
fn a_terminal_shows_the_running_state() {
    let server = Sshd::start();
    let (local, controller) = (masterless_minion(), controller_of(&server));
    for (files, command) in [(&local, call(&local)), (&controller, controller.ssh(&["web1"]))] {
        let wait = format!("until test -e {}; do sleep 0.1; done", files.text_path("go"));
        files.write("srv/salt/web.sls", format!("first: test.nop\nslow: {{cmd.run: [name: '{wait}']}}"));
        let running = command.args(["state.apply", "web"]).spawn_on_terminal();
        running.wait_for_stdout("2/2 cmd.run slow");
        files.write("go", "");
        running.wait().success();
    }
}

#[test]
fn a_stopped_job_starts_no_further_state() {
    let files = minion_with(
        "aside: {cmd.run: [name: sleep 100, parallel: true]}
slow: {cmd.run: [name: touch @DIR@/started; sleep 100, retry: {interval: 0}]}
next: {grains.present: [value: 1]}",
    );
    let running = call(&files).args(["state.apply", "web"]).spawn();
    wait_until("the state starts", || files.path("home/started").exists());
    running.signal(Signal::TERM);
    assert_ne!(running.wait().status, 0);
    assert!(!files.path("config/grains").exists());
}

#[test]
fn what_a_state_lacks_fails_it_by_name() {
    let files = minion_with(
        "misspelt: {cmd.run: [name: touch @DIR@/ran, unles: 'true', check_cmd: 'true']}
misplaced: {cmd.run: [name: touch @DIR@/ran, cdw: /, template: jinja]}
idle: {cmd.run: [name: 'true', show_changes: false]}
lacking: {cmd.run: [name: touch @DIR@/ran, root: /mnt, check_cmd: 'true']}
other-user: {cmd.run: [name: touch @DIR@/ran, user: nobody]}
bad-slot: {cmd.run: [name: touch @DIR@/ran, cwd: '__slot__:salt:test.none()']}
bad-condition: {cmd.run: [name: touch @DIR@/ran, unless: [fun: test.none]]}
stray: {module.run: [name: cmd.run, cmd: touch @DIR@/ran, colour: red]}
dry: {cmd.run: [name: touch @DIR@/ran, test: true]}",
    );
    let reports = apply(&files);
    for (id, comment) in [
        ("misspelt", "'unles' is not an argument of this state, and nothing reads it\nhint: did you mean unless?"),
        ("misplaced", "did you mean cwd?"),
        ("lacking", "'root'"),
        ("other-user", "runas: nobody"),
        ("bad-slot", "'test.none' is not available"),
        ("bad-condition", "unless: 'test.none' is not available"),
        ("stray", "'colour'"),
    ] {
        let report = &reports[id];
        assert!(report["result"] == false && report["comment"].as_str().unwrap().contains(comment), "{report}");
    }
    assert_eq!([&reports["dry"]["result"], &reports["idle"]["result"]], [&Value::Null, &true.into()]);
    assert!(!files.path("home/ran").exists());
}

#[test]
fn parallel_states_keep_their_own_settings_and_order() {
    let files = minion_with(
        "private: {cmd.run: [name: 'until test -e go; do sleep 0.1; done; umask', cwd: @DIR@, umask: 77, parallel: true]}
after-private: {cmd.run: [name: umask, require: [private], parallel: true]}
last: {test.nop: [require: [after-private]]}
times-out: {cmd.run: [name: sleep 100, timeout: 0.5, parallel: true]}
survives: {cmd.run: [name: 'until test -e go; do sleep 0.1; done', cwd: @DIR@, parallel: true]}
releases: {cmd.run: [name: touch go; umask, cwd: @DIR@, onfail: [times-out]]}",
    );
    let reports = apply(&files);
    let umask = |id: &str| reports[id]["changes"]["stdout"].clone();
    assert_eq!(umask("private"), "0077");
    assert!(umask("releases") != "0077" && umask("releases") == umask("after-private"), "{reports}");
    assert_eq!(["times-out", "survives", "last"].map(|id| &reports[id]["result"]), [false, true, true]);
    assert!(reports["last"]["__run_num__"].as_i64() > reports["releases"]["__run_num__"].as_i64());
}

#[test]
fn later_states_see_reloaded_grains_and_pillar() {
    let files = minion_with(
        "before: {test.nop: [onlyif: [{fun: grains.get, key: fresh}], unless: [{fun: pillar.get, key: fresh}]]}
writes:
  cmd.run:
    - name: 'echo fresh: true | tee @DIR@/../config/grains @DIR@/../srv/pillar/app.sls'
    - reload_grains: true
    - reload_pillar: true
after: {test.succeed_with_changes: [onlyif: [{fun: grains.get, key: fresh}, {fun: pillar.get, key: fresh}]]}",
    );
    files.write("srv/pillar/top.sls", "base: {'*': [app]}");
    files.write("srv/pillar/app.sls", "fresh: 0");
    let reports = apply(&files);
    assert_eq!(reports["before"]["comment"], "onlyif condition is false\nunless condition is false");
    assert_eq!(reports["after"]["comment"], "Success!");
}

#[test]
fn long_chains_of_requisites_need_no_deep_stack() {
    const LENGTH: usize = 3_000;
    let link = |n| format!("s{n}: {{test.succeed_with_changes: [prereq: [s{}]]}}\n", n + 1);
    let sls = (0..LENGTH).map(link).collect::<String>() + &format!("s{LENGTH}: test.succeed_with_changes");
    let reports = apply(&minion_with(&sls));
    assert!((0..=LENGTH).all(|n| reports[format!("s{n}")]["__run_num__"] == n));
}

#[test]
fn states_are_listed_and_described() {
    let files = masterless_minion();
    let ask = |words: &[&str]| call(&files).arg("--out=json").args(words).run().success().json()["local"].take();
    assert_eq!(ask(&["sys.list_state_functions", "module"]), json!(["module.run", "module.wait", "module.watch"]));
    assert_eq!(ask(&["sys.list_state_modules", "cm*", "test"]), json!(["cmd", "test"]));
    assert!(ask(&["sys.state_doc", "cmd.run"])["cmd.run"].as_str().unwrap().contains("stateful=False"));
}

#[test]
fn no_spelling_of_a_dry_run_makes_a_real_one() {
    let files = minion_with("@DIR@/kept: file.absent\n");
    let kept = files.write("home/kept", "");
    let single = |word: &str| call(&files).args(["state.single", "file.absent"]).arg(&kept).arg(word).run();
    let apply = |word: &str| call(&files).args(["state.apply", "web", word]).run();
    for run in [&single as &dyn Fn(&str) -> _, &apply] {
        run("Test=True").success().stdout_has("is set for removal");
        run("dry_run=True").exits(1).stderr_has("did you mean test=");
    }
    apply("other").exits(1).stderr_has("put commas between SLS names");
    assert!(kept.exists());
}

#[test]
fn clean_spares_what_a_glob_or_a_bare_id_requires() {
    let files = minion_with(
        "conf-a: {file.managed: [name: @DIR@/d/a, contents: a]}\nother: {file.managed: [name: @DIR@/d/b, contents: b]}\n\
         @DIR@/d: {file.directory: [clean: true, require: [file: conf-*, other]]}\n\
         loop: {file.symlink: [name: @DIR@/d/a, target: a, force: true]}\n",
    );
    let stray = files.write("home/d/stray", "");
    assert!(apply(&files)["loop"]["comment"].as_str().unwrap().ends_with("would point to itself"));
    assert_eq!((files.read("home/d/a"), files.read("home/d/b"), stray.exists()), ("a\n".into(), "b\n".into(), false));
}

#[test]
fn a_top_file_is_read_as_salt_reads_it() {
    let files = minion_with("a: test.nop\n");
    let top = |text: &str| {
        files.write("srv/salt/top.sls", text);
        call(&files).args(["--out=json", "state.show_top"]).run()
    };
    let glued = top("base: {'web* and not (G@os:Alpine or db*)': [web]}").success().stderr_has("put spaces around");
    assert_eq!(glued.json()["local"], json!({"base": ["web"]}));
    top("base: {'*': [web, 7]}").exits(1).stdout_has("The top file lists 7 under '*'");
}

#[test]
fn a_merge_never_discards_a_file() {
    let files = minion_with("@DIR@/list: {file.serialize: [dataset: {a: 1}, merge_if_exists: true]}\n");
    files.write("home/list", "- keep\n");
    call(&files).args(["state.apply", "web"]).run().exits(1).stdout_has("must be maps");
    assert_eq!(files.read("home/list"), "- keep\n");
}
