//! The state compiler and the `state.*` functions.
//!
//! `answers.jsonl` holds what salt-call answered to each command line, on the files in `tree.txt`. After ` | `, a line
//! has a setting. To record again, or after adding a line: `RECORD_SALT=1 cargo test --test it compiles_as_salt`.

mod exclusion;

use serde_json::{Value, json};

use crate::support::{Cmd, Kind, Lab, Salt, Sandbox, Sshd};

const ANSWERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/compile/answers.jsonl");

fn tree() -> Sandbox {
    let sandbox = Sandbox::new();
    for part in concat!("\n", include_str!("tree.txt")).split("\n== ").skip(1) {
        let (path, text) = part.split_once('\n').unwrap();
        sandbox.write(path, format!("{text}\n"));
    }
    sandbox
}

/// Completes `salt-call` or `natron call`.
fn local(program: Cmd, sandbox: &Sandbox, setting: &str) -> Cmd {
    let [root, base, dev, qa, config] = ["root", "base", "dev", "qa", "config"].map(|name| sandbox.text_path(name));
    let roots =
        format!("root_dir: {root}\npillar_roots: {{}}\nfile_roots: {{base: [{base}], dev: [{dev}], qa: [{qa}]}}");
    let identity = "id: web1\ngrains: {role: web}\nenable_fqdns_grains: false";
    sandbox.write("config/minion", format!("{identity}\n{roots}\n{setting}\n"));
    program.args(["--local", "-c", &config, "--out=json", "--retcode-passthrough"])
}

fn call(sandbox: &Sandbox, words: &[&str]) -> Cmd {
    local(sandbox.natron(&["call"]), sandbox, "").args(words)
}

fn ask(program: Cmd, sandbox: &Sandbox, line: &str) -> Value {
    let (words, setting) = line.split_once(" | ").unwrap_or((line, ""));
    let output = local(program, sandbox, setting).args(words.split(' ')).run();
    let mut answer = output.json()["local"].take();
    for result in answer.as_object_mut().into_iter().flat_map(|all| all.values_mut()).filter_map(Value::as_object_mut) {
        result.retain(|key, _| key != "duration" && key != "start_time");
    }
    json!({ "line": line, "status": output.status, "answer": answer })
}

#[test]
fn compiles_as_salt() {
    let sandbox = tree();
    let text = std::fs::read_to_string(ANSWERS).unwrap();
    // There is no master here whose log could say more.
    let text = text.replace("Please see master log for details.", "Give this host a line in top.sls.");
    let mut cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    if std::env::var_os("RECORD_SALT").is_some() {
        let salt = Salt::reference();
        for case in &mut cases {
            *case = ask(salt.program("salt-call", &sandbox), &sandbox, case["line"].as_str().unwrap());
        }
        std::fs::write(ANSWERS, cases.iter().map(|case| case.to_string() + "\n").collect::<String>()).unwrap();
    }
    let differences = cases.iter().filter_map(|salt| {
        let ours = ask(sandbox.natron(&["call"]), &sandbox, salt["line"].as_str().unwrap());
        (ours != *salt).then(|| format!("salt:   {salt}\nnatron: {ours}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

/// salt-call gives the same data, but takes it for failed results.
#[test]
fn show_highstate_is_show_sls_of_what_the_top_file_gives() {
    let sandbox = tree();
    let expected = call(&sandbox, &["state.show_sls", "from_dev_top", "saltenv=dev"]).run().success().stdout;
    call(&sandbox, &["state.show_highstate", "saltenv=dev"]).run().success().stdout_is(&expected);
}

#[test]
fn a_compile_error_changes_nothing() {
    let sandbox = tree();
    sandbox.write("base/touch.sls", format!("touch {}:\n  cmd.run: [{{order: 1}}]\n", sandbox.text_path("touched")));
    for bad in ["missing", "bad.shapes", "bad.declarations", "bad.missing", "bad.cycle", "bad.extend", "bad.inverse"] {
        call(&sandbox, &["state.apply", &format!("touch,{bad}")]).run().exits(1);
    }
    for typo in ["tset=True", "dry_run=True"] {
        call(&sandbox, &["state.apply", "touch", typo]).run().exits(1).stderr_has("did you mean test=");
    }
    call(&sandbox, &["state.apply", "touch", "localconfig=/x"]).run().exits(1).stderr_has("'localconfig'");
    call(&sandbox, &["state.apply", "touch", r#"pillar={"test": true}"#]).run().success();
    assert!(!sandbox.path("touched").exists());
    call(&sandbox, &["state.apply", "touch", "state_output=terse"]).run().success();
    assert!(sandbox.path("touched").exists());
}

#[test]
fn faults_that_salt_hides_or_crashes_on_are_named() {
    let sandbox = tree();
    let check = |path: &str, text: &str, words: &[&str], message: &str| {
        sandbox.write(path, text);
        call(&sandbox, words).run().exits(1).stdout_has(message);
    };
    check("base/a.sls", "include: [5]", &["state.apply", "a"], "The include 5 within SLS 'base:a' is not");
    check("base/a.sls", "a: {test.nop: [{names: [{x: }]}]}", &["state.apply", "a"], "'names' argument in state 'a'");
    check("base/a.sls", "", &["state.apply", "bad.list"], "SLS bad.list does not render to a dictionary");
    check("base/a.sls", "exclude: 5", &["state.apply", "a"], "Exclude Declaration in SLS a");
    check("base/top.sls", "base: {{ nothing }}", &["state.show_top"], "Unable to render top file 'base:top.sls'");
    check("base/top.sls", "base: {'*': [missing]}", &["state.show_lowstate"], "No matching sls found for 'missing'");
    (0..=200).for_each(|n| drop(sandbox.write(&format!("base/deep{n}.sls"), format!("include: [deep{}]", n + 1))));
    call(&sandbox, &["state.apply", "deep0"]).run().exits(1).stdout_has("more than 200 deep");
    call(&sandbox, &["state.sls_id", "stop", "prereq"]).run().exits(1).stderr_has("without its prereq, 'deploy'");
}

#[test]
fn files_saved_on_windows_compile_alike() {
    let sandbox = tree();
    let clean = call(&sandbox, &["state.show_sls", "ordering"]).run().success().stdout;
    sandbox.write("base/ordering.sls", format!("\u{feff}{}", sandbox.read("base/ordering.sls").replace('\n', "\r\n")));
    call(&sandbox, &["state.show_sls", "ordering"]).run().stdout_is(&clean);
}

#[test]
fn templates_see_the_run_s_settings() {
    let sandbox = tree();
    sandbox.write("dev/a.sls", "{{ opts.test }}-{{ opts.saltenv }}-{{ salt['state.sls_exists']('none') }}: test.nop");
    call(&sandbox, &["state.test", "a", "saltenv=dev"]).run().success().stdout_has("True-dev-False");
}

#[test]
fn disabled_states_do_not_run() {
    let sandbox = tree();
    for (rule, words) in [
        ("pkg.c", &["state.apply", "pkg.c"][..]),
        ("test.*", &["state.apply", "pkg.c"]),
        ("highstate", &["state.apply"]),
    ] {
        call(&sandbox, &["state.disable", rule]).run().success();
        call(&sandbox, words).run().exits(1).stdout_has(&format!("run state.enable {rule}."));
        call(&sandbox, &["state.enable", rule]).run().success();
    }
    call(&sandbox, &["state.apply", "pkg.c"]).run().success();
}

#[test]
fn a_tree_without_python_has_nothing_to_sync() {
    let sandbox = tree();
    let sls = "a: {saltutil.sync_all: [{refresh: true}]}\nb: {module.run: [{saltutil.sync_grains: []}]}";
    sandbox.write("base/a.sls", sls);
    call(&sandbox, &["state.apply", "a"]).run().success().stdout_has("No updates to sync");
}

#[test]
fn long_chains_and_cycles_need_no_deep_stack() {
    let sandbox = tree();
    let states = "{% for n in range(1, 10000) %}\ns{{ n }}: {test.nop: [{name: n{{ n }}}, {require_in: [{test: n{{ n - 1 }}}]}]}\n{% endfor %}";
    sandbox.write("base/a.sls", format!("s0: {{test.nop: [{{name: n0}}]}}\n{states}"));
    sandbox.write("base/top.sls", "base: {'*': [a]}");
    let chunks = call(&sandbox, &["state.show_lowstate", "saltenv=base"]).run().success().json();
    assert_eq!([&chunks["local"][0]["__id__"], &chunks["local"][9999]["__id__"]], ["s9999", "s0"]);
    sandbox.write("base/a.sls", format!("s0: {{test.nop: [{{name: n0}}, {{require_in: [s9999]}}]}}\n{states}"));
    call(&sandbox, &["state.show_lowstate", "saltenv=base"]).run().exits(1).stdout_has("Recursive requisites");
}

#[test]
fn a_requisite_on_a_large_file_sees_each_of_its_states() {
    let sandbox = tree();
    let states = |body: &str| format!("{{% for n in range(2000) %}}\n{body}\n{{% endfor %}}");
    sandbox.write("base/a.sls", states("a{{ n }}: test.{{ 'fail_without_changes' if n in [7, 1999] else 'nop' }}"));
    sandbox.write("base/b.sls", "include: [a]\n".to_owned() + &states("b{{ n }}: {test.nop: [require: [a7, sls: a]]}"));
    let results = call(&sandbox, &["state.apply", "b", "concurrent=True"]).run().exits(2).json();
    for id in ["b0", "b1999"] {
        let comment = &results["local"][format!("test_|-{id}_|-{id}_|-nop")]["comment"];
        assert_eq!(comment, "One or more requisite failed: a.a7, a.a1999");
    }
}

/// Salt's issues 64514 and 28300.
#[test]
fn render_errors_and_failed_states_do_not_exit_0() {
    let server = Sshd::builder().start();
    let sandbox = server.sandbox(&[]);
    sandbox.write("srv/salt/undefined.sls", "a: test.nop\n{{ nothing }}: test.nop\n");
    sandbox.write("srv/salt/failing.sls", "a: test.fail_without_changes\n");
    for function in ["state.apply", "state.show_sls", "state.show_low_sls"] {
        let output = sandbox.ssh(&["web1", function, "undefined"]).run().exits(20).lacks("Traceback");
        output.stdout_has("undefined.sls").stdout_has("line 2").stdout_has("'nothing' is undefined");
    }
    sandbox.ssh(&["web1", "state.apply", "failing"]).run().exits(20);
    sandbox.ssh(&["web1", "state.apply"]).run().exits(20).stdout_has("No Top file");
}

mod as_root {
    use super::*;

    #[test]
    fn the_example_tree_applies() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&[]);
        let roster = sandbox.text_path("config/roster");
        let apply = |more: &[&str]| {
            let words = ["ssh", "-c", "examples", "--roster-file", &roster, "*", "state.apply", "--out=json"];
            let output = sandbox.natron(&words).args(more).current_dir(env!("CARGO_MANIFEST_DIR")).run().success();
            let results = output.json()["web1"].take();
            results.as_object().unwrap().values().filter(|result| result["changes"] != json!({})).count()
        };
        assert_eq!(apply(&["test=True"]), 4);
        lab.sh(1, "test ! -e /tmp/natron-example");
        assert_eq!(apply(&[]), 4);
        let page = lab.sh(1, "cat /tmp/natron-example/web1/site.conf");
        assert!(page.contains("listen 8080") && page.contains("allow bob"), "{page}");
        assert_eq!(apply(&[]), 0);
        assert_eq!(apply(&[r#"pillar={"site": {"port": 81}}"#]), 2);
    }
}
