//! A run that fails or is cut short: what it reports, and what the next one still owes.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::runner::{apply, apply_with, by_id, minion_with};
use super::{call, controller_of};
use crate::support::{Sandbox, Sshd, wait_until};

const REACTING: &str = "conf: {file.managed: [name: @DIR@/conf, contents: new]}
watches: {cmd.wait: [name: test -e mended && echo watches >>log, cwd: @DIR@, watch: [conf]]}
on-changes: {cmd.run: [name: test -e mended && echo on-changes >>log, cwd: @DIR@, onchanges: [conf]]}
listens: {cmd.wait: [name: test -e mended && echo listens >>log, cwd: @DIR@, listen: [conf]]}";

const SLOW: &str = "conf: {file.managed: [name: @DIR@/conf, contents: new]}
slow: {cmd.run: [name: test -e started || (touch started; sleep 100), cwd: @DIR@]}
reload: {cmd.run: [name: touch reloaded, cwd: @DIR@, onchanges: [conf]]}";

fn reactions(reports: &Value) -> [Value; 3] {
    ["watches", "on-changes", "listener_listens"].map(|id| reports[id]["result"].clone())
}

fn controller_with(server: &Sshd, sls: &str) -> Sandbox {
    let controller = controller_of(server);
    controller.write("srv/salt/web.sls", sls.replace("@DIR@", &server.files.text_path("home")));
    controller
}

#[track_caller]
fn assert_cut_at_slow(reports: &Value) {
    assert!(reports["conf"]["result"] == true && reports["conf"]["changes"] != json!({}), "{reports}");
    assert_eq!(["slow", "reload"].map(|id| &reports[id]["__cut_short__"]), ["in_flight", "not_reached"], "{reports}");
    assert_eq!(["slow", "reload"].map(|id| &reports[id]["result"]), [false, false]);
}

#[test]
fn a_failed_reaction_is_tried_until_it_succeeds() {
    let files = minion_with(REACTING);
    for _ in 0..2 {
        assert_eq!(reactions(&apply(&files)), [false, false, false]);
    }
    files.write("home/mended", "");
    for harmless in ["mock=True", "test=True"] {
        let reports = apply_with(&files, &[harmless]);
        for id in ["watches", "on-changes", "listener_listens"] {
            assert!(reports[id]["comment"].as_str().unwrap().contains("still owed"), "{reports}");
        }
    }
    assert!(!files.path("home/log").exists());
    assert_eq!(reactions(&apply(&files)), [true, true, true]);
    assert_eq!(reactions(&apply(&files)), [json!(true), json!(true), Value::Null]);
    assert_eq!(files.read("home/log"), "watches\non-changes\nlistens\n");
}

#[test]
fn a_reaction_is_owed_though_its_command_was_mended_and_only_by_the_name_that_failed() {
    let sls = |command: &str| {
        format!(
            "conf: {{file.managed: [name: @DIR@/conf, contents: new]}}
typo: {{cmd.run: [name: {command} fixed, cwd: @DIR@, onchanges: [conf]]}}
two: {{cmd.run: [names: [echo a >>log, test -e fixed && echo b >>log], cwd: @DIR@, onchanges: [conf]]}}"
        )
    };
    let files = minion_with(&sls("tuoch"));
    apply(&files);
    files.write("srv/salt/web.sls", sls("touch").replace("@DIR@", &files.text_path("home")));
    call(&files).args(["state.apply", "web"]).run().success();
    assert_eq!(files.read("home/log"), "a\nb\n");
}

#[test]
fn a_reaction_is_owed_though_its_list_of_names_has_grown_or_shrunk() {
    let sls = |names: &str| {
        format!(
            "conf: {{file.managed: [name: @DIR@/conf, contents: new]}}
reload: {{cmd.run: [names: [{names}test -e mended && touch done], cwd: @DIR@, onchanges: [conf]]}}"
        )
    };
    for (before, after) in [("", "echo, "), ("echo, ", "")] {
        let files = minion_with(&sls(before));
        apply(&files);
        files.write("home/mended", "");
        files.write("srv/salt/web.sls", sls(after).replace("@DIR@", &files.text_path("home")));
        apply(&files);
        std::fs::remove_file(files.path("home/done")).unwrap();
        apply(&files);
        assert!(!files.path("home/done").exists());
    }
}

#[test]
fn a_run_that_is_killed_after_a_change_and_before_its_report_still_owes_the_reaction() {
    let server = Sshd::start();
    let controller = controller_with(
        &server,
        "conf: {file.append: [name: @DIR@/conf, text: a, check_cmd: ['test -e @DIR@/mended || kill -9 $PPID']]}
reload: {cmd.run: [name: echo once >>@DIR@/log, onchanges: [conf]]}",
    );
    let run = || controller.ssh(&["web1", "state.apply", "web"]).run();
    run().exits(20);
    server.files.write("home/mended", "");
    run().success().stdout_has("still owed");
    run().success();
    assert_eq!(server.files.read("home/log"), "once\n");
}

#[test]
fn a_run_in_which_a_state_has_nothing_to_react_to_leaves_it_owing() {
    let files =
        minion_with("include: [service]\nconf: {file.managed: [name: @DIR@/conf, contents: a, watch_in: [reload]]}");
    let service = "reload: {cmd.wait: [name: test -e mended && touch reloaded, cwd: @DIR@]}
other: {test.nop: [onchanges: [reload]]}";
    files.write("srv/salt/service.sls", service.replace("@DIR@", &files.text_path("home")));
    assert_eq!(apply(&files)["reload"]["result"], false);
    files.write("home/mended", "");
    call(&files).args(["state.apply", "service"]).run().success();
    assert!(!files.path("home/reloaded").exists());
    apply(&files);
    assert!(files.path("home/reloaded").exists());
}

#[test]
fn a_change_by_a_state_that_then_fails_is_reacted_to_once_it_succeeds() {
    let files = minion_with(
        "conf: {file.append: [name: @DIR@/conf, text: a, check_cmd: [test -e @DIR@/mended]]}
reload: {cmd.run: [name: touch @DIR@/reloaded, onchanges: [conf]]}",
    );
    for _ in 0..2 {
        assert_eq!(apply(&files)["conf"]["result"], false);
    }
    assert!(!files.path("home/reloaded").exists());
    files.write("home/mended", "");
    apply(&files);
    assert!(files.path("home/reloaded").exists());
}

#[test]
fn an_account_hides_secrets_that_were_met_later_or_only_on_the_controller() {
    let server = Sshd::start();
    let controller = controller_with(
        &server,
        "{% do salt['slsutil.renderer']('salt://map.sls') %}
early: {cmd.run: [name: printf %s-%s- late word; printf %s-%s map word]}
page: {file.managed: [name: @DIR@/page, source: salt://page, template: jinja]}
end: {cmd.run: [name: kill -9 $PPID]}",
    );
    controller.write("srv/salt/map.sls", "{% do salt['cmd.run']('true', env={'DB_PASSWORD': 'map-word'}) %}");
    controller.write("srv/salt/page", "{% do salt['cmd.run']('true', password='late-word') %}");
    let output = controller.ssh(&["web1", "state.apply", "web"]).run().exits(20);
    output.stdout_has("**********-**********").lacks("late-word").lacks("map-word");
}

#[test]
fn a_wiped_run_says_what_it_forgets() {
    let server = Sshd::start();
    let controller = controller_with(&server, REACTING);
    let output = controller.ssh(&["web1", "state.apply", "web", "--wipe"]).run().exits(20);
    output.stderr_has("cmd.run 'on-changes' has not reacted to a change, and the next run will not know");
    assert!(!server.files.path("cache").exists());
}

#[test]
fn a_deadline_leaves_an_account_and_the_next_run_reacts() {
    let server = Sshd::start();
    let controller = controller_with(&server, SLOW);
    controller.ssh(&["web1", "test.ping"]).run().success();
    let flags = ["--out=json", "--deadline=10", "--audit-log=audit.jsonl"];
    assert_cut_at_slow(&by_id(
        &controller.ssh(&["web1", "state.apply", "web"]).args(flags).run().exits(20).json()["web1"],
    ));
    let lines = controller.read("home/audit.jsonl");
    let host = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).find(|it| it["event"] == "host");
    let host = host.unwrap();
    assert_eq!(
        (&host["states"]["changed"], &host["cut_short"]),
        (&json!(1), &json!({"in_flight": 1, "not_reached": 1}))
    );

    controller.ssh(&["web1", "state.apply", "web"]).run().success();
    assert!(server.files.path("home/reloaded").exists());
}

#[test]
fn a_signal_leaves_an_account() {
    let server = Sshd::start();
    let (local, controller) = (minion_with(SLOW), controller_with(&server, SLOW));
    for (host, command, id) in [(&local, call(&local), "local"), (&server.files, controller.ssh(&["web1"]), "web1")] {
        let running = command.args(["--out=json", "state.apply", "web"]).spawn();
        wait_until("the state starts", || host.path("home/started").exists());
        running.signal(Signal::INT);
        assert_cut_at_slow(&by_id(&running.wait().exits(130).json()[id]));
    }
}

#[test]
fn a_thin_that_is_killed_leaves_an_account() {
    let server = Sshd::start();
    let controller =
        controller_with(&server, &SLOW.replace("test -e started || (touch started; sleep 100)", "kill -9 $PPID"));
    let output = controller.ssh(&["web1", "state.apply", "web", "--out=json"]).run().exits(20);
    assert_cut_at_slow(&by_id(&output.json()["web1"]));
}

#[test]
fn a_result_that_is_too_large_still_tells_of_each_state() {
    let server = Sshd::start();
    let sls = "{% for n in range(5) %}\nloud{{ n }}: {cmd.run: [name: seq {{ 15000 + n }}]}\n{% endfor %}";
    let controller = controller_with(&server, sls);
    let output = controller.ssh(&["web1", "state.apply", "web", "--out=json", "--max-output=200K"]).run().exits(20);
    let reports = by_id(&output.stderr_has("output too large").json()["web1"]);
    assert_eq!([0, 4].map(|n| &reports[format!("loud{n}")]["result"]), [true, true], "{reports}");
}

#[test]
fn many_states_may_name_a_large_file_in_an_inverse_requisite() {
    let each = |line: &str| format!("{{% for n in range(60) %}}\n{line}\n{{% endfor %}}\n");
    let state = "a{{ n }}: {test.configurable_test_state: [result: {{ n != 59 }}, require_in: [sls: later]]}";
    let files = minion_with(&format!("include: [later]\n{}", each(state)));
    files.write("srv/salt/later.sls", each("b{{ n }}: {test.nop: [require: [test: '*a7']]}"));
    let reports = apply(&files);
    for n in 0..60 {
        assert_eq!(reports[format!("b{n}")]["comment"], "One or more requisite failed: web.a59");
    }
}
