//! A tree's Python. `tree` has an extension of each kind, and every way to run a job must give what Salt gives.

mod as_root;
mod faults;

use serde_json::{Value, json};

use crate::support::{Cmd, Master, Output, Salt, Sandbox, conda_package, project_path};

/// What `all.sls` leaves, as `SHOW_FILES` prints it.
const FILES: &str = "\
called:by a function
dsl:by pydsl
lines:by a renderer
note:shelf0 on r7 added in base, 1 init
objects/inner:r7
python:kinds.python shelf0 ran
serialized:a=one
serialized:b=two
template:port 80 of r7
woken:waiting";
const SHOW_FILES: &str = "grep -r . * | sort";

fn fixture(folder: &str) -> String {
    project_path("tests/it/extensions").join(folder).display().to_string()
}

/// For whatever serves the tree and compiles the pillar.
fn master_settings() -> String {
    let roots = format!("file_roots: {{base: [{}]}}\npillar_roots: {{base: [{}]}}", fixture("tree"), fixture("pillar"));
    format!("{roots}\next_pillar: [{{inventory: {{site: north}}}}]\nmaster_tops: {{everyone: true}}\n")
}

fn host_settings(folder: &str) -> String {
    format!("id: web1\ngrains: {{scratch: {folder}}}\nbackwards: {{driver: mirror, prefix: '>'}}\n")
}

/// The one host's answer.
#[track_caller]
fn answer(output: Output) -> Value {
    output.success().json().as_object().unwrap().values().next().unwrap().clone()
}

/// `job` prints JSON, and `files` gives what `SHOW_FILES` prints in the host's scratch folder.
#[track_caller]
fn check_each_kind(job: &dyn Fn(&[&str]) -> Output, files: &dyn Fn() -> String) {
    let world = json!({
        "salt": "hello", "own": ["shelf0"], "grain": "r7", "pillar": "green", "opts": "web1", "context": 1,
        "utils": 120, "merged": {"a": {"b": 1, "c": true}}, "found": 2,
    });
    for (words, expected) in [
        (&["store.world"][..], world),
        (&["store.list", "count=3"], json!(["shelf0", "shelf1", "shelf2"])),
        (&["disk.percent"], json!("replaced")),
        (&["test.echo", "kept"], json!("kept")),
        (&["test.shout", "added"], json!("ADDED")),
        (&["grains.get", "rack"], json!("r7")),
        (&["config.get", "inventory"], json!("web1 at north in green")),
        (&["sdb.get", "sdb://backwards/abc"], json!(">cba")),
        (&["sys.list_functions", "store"], json!(["store.extend", "store.list", "store.refuse", "store.world"])),
    ] {
        assert_eq!(answer(job(words)), expected, "{words:?}");
    }
    let refused = job(&["store.refuse"]);
    assert!(refused.status != 0 && refused.to_string().contains("the shop is shut"), "{refused}");

    let changed =
        |reports: Value| reports.as_object().unwrap().values().filter(|report| report["changes"] != json!({})).count();
    assert_eq!(changed(answer(job(&["state.apply", "all"]))), 10);
    assert_eq!(files(), FILES);
    assert_eq!(changed(answer(job(&["state.apply", "all"]))), 0);
}

/// A masterless minion with the fixture's tree.
fn masterless() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("scratch")).unwrap();
    let own = format!("root_dir: {}\nmaster: 127.0.0.1\nfile_client: local\n", sandbox.text_path("root"));
    sandbox.write("config/minion", own + &master_settings() + &host_settings(&sandbox.text_path("scratch")));
    sandbox
}

fn files_in(sandbox: &Sandbox) -> String {
    sandbox.program("sh").args(["-c", SHOW_FILES]).current_dir(sandbox.path("scratch")).run().stdout.trim().into()
}

fn call(sandbox: &Sandbox, words: &[&str]) -> Cmd {
    sandbox.natron(&["call", "--out=json"]).args(words)
}

/// Later releases have no pydsl.
#[test]
fn salt_gives_what_is_expected() {
    let (sandbox, salt) = (masterless(), Salt::version(Master::V3006));
    let job = |words: &[&str]| {
        salt.program("salt-call", &sandbox).args(["--out=json", "-c"]).arg(sandbox.path("config")).args(words).run()
    };
    job(&["saltutil.sync_all"]).success();
    check_each_kind(&job, &|| files_in(&sandbox));
}

#[test]
fn each_kind_runs_without_a_sync() {
    let sandbox = masterless();
    call(&sandbox, &["state.apply", "all", "test=True"]).run().success().stdout_has("woken");
    assert_eq!(files_in(&sandbox), "");
    check_each_kind(&|words| call(&sandbox, words).run(), &|| files_in(&sandbox));
    assert_eq!(answer(call(&sandbox, &["state.show_top"]).run()), json!({"base": ["plain"]}));
    call(&sandbox, &["--return=ledger", "test.ping"]).run().success();
    assert_eq!(sandbox.read("scratch/ledger"), "web1 test.ping True\n");
    call(&sandbox, &["elsewhere.ping"]).run().exits(255).stderr_has("it needs a mainframe");
}

#[test]
fn the_oldest_python_from_conda_serves() {
    let sandbox = masterless();
    let python = conda_package("python=3.6").join("python3");
    sandbox.append("config/minion", format!("python_interpreter: {}\n", python.display()));
    check_each_kind(&|words| call(&sandbox, words).run(), &|| files_in(&sandbox));
}

#[test]
fn salts_own_package_serves_where_it_is_installed() {
    let sandbox = masterless();
    sandbox.append("config/minion", format!("python_interpreter: {}\n", Salt::reference().path("python").display()));
    check_each_kind(&|words| call(&sandbox, words).run(), &|| files_in(&sandbox));
}

#[test]
fn common_idioms_work_as_in_salt() {
    let state = "def relay(name):\n    return __states__['test.show_notification'](name, 'relayed')";
    let sls = "probe: {module.run: [idioms.probe: []]}\n'{{ '%s-%s' % salt['idioms.pair']() }}': own.relay";
    let sandbox = with_files(&[
        ("_modules/idioms.py", include_str!("idioms.py")),
        ("_states/own.py", state),
        ("_grains/facts.py", "import json\ndef facts():\n    return json.loads('{\"osrel' + 'ease\": \"99\"}')"),
        ("a.sls", sls),
    ]);
    let salt = Salt::version(Master::V3006);
    let by_salt = |words: &[&str]| answer(salt.program("salt-call", &sandbox).arg("--out=json").args(words).run());
    by_salt(&["saltutil.sync_all"]);
    for words in [&["idioms.everything"][..], &["grains.get", "osrelease"]] {
        assert_eq!(answer(call(&sandbox, words).run()), by_salt(words));
    }
    let reports = answer(call(&sandbox, &["state.apply", "a"]).run());
    assert_eq!(reports["own_|-1-2_|-1-2_|-relay"]["comment"], "relayed");
}

#[test]
fn a_sync_lists_what_has_changed() {
    let sandbox = with_files(&[("_modules/a.py", "def f(): return 1"), ("_states/b.py", "")]);
    let job = |words: &[&str]| answer(call(&sandbox, words).run());
    let first = job(&["saltutil.sync_all"]);
    assert_eq!([&first["modules"], &first["states"]], [&json!(["modules.a"]), &json!(["states.b"])]);
    assert_eq!(job(&["saltutil.sync_modules"]), json!([]));
    sandbox.write("srv/salt/_modules/a.py", "def f(): return 2");
    assert_eq!(job(&["saltutil.sync_modules"]), json!(["modules.a"]));
    assert_eq!(job(&["saltutil.list_extmods"]), json!({"modules": ["a"], "states": ["b"]}));
}

#[test]
fn folders_of_the_settings_are_read() {
    let sandbox = with_files(&[]);
    sandbox.write("a/modules/one.py", "def f(): return 1");
    sandbox.write("b/modules/two.py", "def f(): return __utils__['three.f']() - 1");
    sandbox.write("c/three.py", "def f(): return 3");
    let [a, b, c] = ["a", "b", "c"].map(|folder| sandbox.text_path(folder));
    sandbox.append("config/minion", format!("module_dirs: [{a}]\nextension_modules: {b}\nutils_dirs: [{c}]\n"));
    assert_eq!(["one.f", "two.f"].map(|function| answer(call(&sandbox, &[function]).run())), [1, 2]);
}

/// A masterless minion with a tree of these files.
pub fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("config/minion", sandbox.read("config/master") + "id: web1\nmaster: 127.0.0.1\nfile_client: local\n");
    files.iter().for_each(|(path, text)| drop(sandbox.write(&format!("srv/salt/{path}"), text)));
    sandbox
}
