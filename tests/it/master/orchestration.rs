//! Orchestration, on minions and over SSH.

use std::os::unix::fs::symlink;

use rustix::process::Signal;

use super::*;
use crate::support::recorded::steady;
use crate::support::{Output, Sshd, project_path, wait_until};

const TIERS: [&str; 4] = ["app1", "app2", "db1", "lb1"];

/// A controller whose roster has these ids, all on one server.
pub fn controller(server: &Sshd, ids: &[&str]) -> Sandbox {
    let files = server.sandbox(&[]);
    let opts = format!("minion_opts: {{cachedir: {}}}", server.files.text_path("cache"));
    files.roster(ids.iter().map(|id| server.entry(id, &[&opts])).collect::<String>());
    files
}

/// The steps' reports, without what differs between any two runs.
fn steps(output: &Output) -> Value {
    fn tidy(value: &mut Value) {
        let Some(map) = value.as_object_mut() else { return };
        map.retain(|key, _| !["__jid__", "__state_ran__", "__sls__"].contains(&&**key));
        map.values_mut().for_each(tidy);
    }
    let mut steps =
        output.json()["data"].as_object().unwrap_or_else(|| panic!("{output}")).values().next().unwrap().clone();
    steady(&mut steps);
    tidy(&mut steps);
    steps
}

fn step<'s>(steps: &'s Value, id: &str) -> &'s Value {
    let mut all = steps.as_object().unwrap_or_else(|| panic!("{steps}")).values();
    all.find(|report| report["__id__"] == id).unwrap_or_else(|| panic!("no step {id}: {steps}"))
}

/// Deploys the example so that the second `app` host fails. Returns the reports, and who got the release.
fn deploy(files: &Sandbox, shop: &Sandbox, command: impl Fn(&[&str]) -> Cmd) -> (Value, Vec<&'static str>) {
    for name in ["init.sls", "release.sls"] {
        files.write(
            &format!("srv/salt/deploy/{name}"),
            fs::read(project_path("examples/salt/deploy").join(name)).unwrap(),
        );
    }
    let _ = fs::remove_dir_all(shop.path("shop"));
    for (own, other) in [("app1", "app2"), ("app2", "app1")] {
        fs::create_dir_all(shop.path(&format!("shop/{own}"))).unwrap();
        symlink(format!("../{other}/release"), shop.path(&format!("shop/{own}/maintenance"))).unwrap();
    }
    let pillar = format!("pillar={}", json!({"release": "2.0", "folder": shop.text_path("shop")}));
    let steps = steps(&command(&["--out=json", "deploy", &pillar]).run().exits(1));
    (steps, TIERS.into_iter().filter(|id| shop.path(&format!("shop/{id}/release")).exists()).collect())
}

fn deploy_on_minions(master: &Master, shop: &Sandbox, run: impl Fn() -> Cmd) -> (Value, Vec<&'static str>) {
    let minions = TIERS.map(|id| Minion::start(id, NATRON, master, ""));
    let all_answer = || {
        run().args(["--out=json", "manage.up", "timeout=1", "gather_job_timeout=1"]).run().stdout.matches('"').count()
            == 8
    };
    assert!(eventually(all_answer), "{}", minions[0].log());
    deploy(&master.files, shop, |words| run().arg("state.orchestrate").args(words))
}

#[test]
fn a_rolling_deploy_fails_alike_under_salt_under_our_master_and_over_ssh() {
    let (shop, server) = (Sandbox::new(), Sshd::start());
    let ours = natron_master("auto_accept: true");
    let on_minions = deploy_on_minions(&ours, &shop, || ours.natron("run", &[]));
    assert_eq!(on_minions.1, ["app1", "db1"]);
    assert_eq!(["database", "application"].map(|id| step(&on_minions.0, id)["result"] == true), [true, false]);

    let files = controller(&server, &TIERS);
    assert_eq!(deploy(&files, &shop, |words| files.ssh(&["--orchestrate"]).args(words)), on_minions);
    assert_eq!(server.logins(), 3);

    let salts = Master::builder(Master::V3008).setting("auto_accept: true").start();
    let mut under_salt = deploy_on_minions(&salts, &shop, || salts.program("salt-run", &[]));
    // Salt starts with whichever answers its ping first.
    if under_salt.1 == ["app2", "db1"] {
        let swapped = under_salt.0.to_string().replace("app1", "\0").replace("app2", "app1").replace('\0', "app2");
        under_salt = (serde_json::from_str(&swapped).unwrap(), vec!["app1", "db1"]);
    }
    assert_eq!(under_salt, on_minions);
}

#[test]
fn steps_without_hosts_look_as_salts() {
    let master = Master::builder(Master::V3008).setting("id: main\nstate_output_profile: false").stopped();
    let inner =
        "{out: highstate, ret: {web1: {'a_|-b_|-c_|-d': {result: true, comment: e, __run_num__: 0, changes: {f: g}}}}}";
    master.files.write("srv/salt/inner.sls", "a: test.succeed_with_changes");
    master.files.write("srv/salt/_states/shown.py", format!("import yaml\ndef hosts(name):\n return dict(name=name, result=True, comment='', changes=yaml.safe_load({inner:?}))"));
    master
        .files
        .write("srv/salt/o.sls", "hosts: shown.hosts\nnested: {salt.runner: [name: state.orchestrate, mods: inner]}");
    fs::create_dir_all(master.files.path(Master::CACHE).join("proc")).unwrap();
    master.program("salt-run", &["saltutil.sync_states"]).run().success();
    let salts = master.program("salt-run", &["state.orchestrate", "o"]).run().success().stdout;
    let ours = master
        .natron("run", &["state.orchestrate", "o"])
        .env("PATH", format!("{}:/usr/bin:/bin", Salt::reference().path("").display()));
    let untimed =
        |text: &str| text.lines().filter(|line| !line.contains("Total run time")).collect::<Vec<_>>().join("\n");
    assert_eq!(untimed(&ours.run().success().stdout), untimed(&salts));
}

#[test]
fn a_silent_host_fails_its_step_unless_the_file_allows_it() {
    let (server, unused) = (Sshd::start(), crate::support::Ports::reserve(1));
    let files = controller(&server, &["web1"]);
    files.append("config/roster", server.entry("web2", &[&format!("port: {}", unused.first())]));
    files.write("srv/salt/a.sls", "a: test.succeed_with_changes");
    files.write(
        "srv/salt/o.sls",
        "silent: {salt.function: [name: test.ping, tgt: 'web*', ssh: true]}
states: {salt.state: [sls: a, tgt: 'web*', ssh: true]}
unknown: {salt.state: [sls: a, tgt: [web1, web9], tgt_type: list, ssh: true]}
nobody: {salt.state: [sls: a, tgt: localhost, ssh: true]}
no master: {salt.function: [name: test.ping, tgt: '*']}
judged: {salt.function: [name: test.echo, arg: [''], tgt: web1, ssh: true, fail_function: test.echo]}
excused: {salt.function: [name: test.ping, tgt: 'web*', ssh: true, fail_minions: web2]}
counted: {salt.state: [sls: a, tgt: 'web*', ssh: true, allow_fail: 1]}
unexpected: {salt.state: [sls: a, tgt: 'web*', ssh: true, expect_minions: false]}
some: {salt.function: [name: test.ping, tgt: 'web*', ssh: true, subset: 1]}",
    );
    let run = |test| {
        steps(
            &files
                .natron(&["run", "--out=json", "-c"])
                .arg(files.path("config"))
                .args(["state.orch", "o", test])
                .run()
                .exits(1),
        )
    };
    let real = run("test=False");
    for id in ["silent", "states", "unknown", "nobody", "no master", "judged"] {
        assert_eq!(step(&real, id)["result"], false, "{}", step(&real, id));
    }
    assert_eq!(step(&real, "nobody")["comment"], "No minions returned");
    for id in ["excused", "counted", "unexpected"] {
        let report = step(&real, id);
        assert!(report["result"] == true && report["warnings"][0].as_str().unwrap().starts_with("web2: "), "{report}");
    }
    assert_eq!(step(&real, "some")["changes"], json!({"ret": {"web1": true}}));
    assert_eq!(server.logins(), 1);
    let dry = run("test=True");
    assert_eq!([&step(&dry, "silent")["result"], &step(&dry, "counted")["result"]], [&Value::Null; 2]);
    assert!(step(&dry, "counted")["changes"].to_string().contains("If we weren't testing"));
}

#[test]
fn ctrl_c_stops_an_orchestration_and_says_how_far_it_got() {
    let server = Sshd::start();
    let (files, started) = (controller(&server, &["web1"]), server.files.text_path("started"));
    let sls = format!(
        "first: {{salt.function: [name: test.ping, tgt: web1]}}
second: {{salt.function: [name: cmd.run, tgt: web1, arg: ['touch {started}; sleep 600']]}}
third: {{salt.function: [name: file.remove, tgt: web1, arg: [{started}]]}}"
    );
    files.write("srv/salt/o.sls", sls);
    let running = files.ssh(&["--out=json", "--orchestrate", "o"]).spawn();
    wait_until("the second step", || server.files.path("started").exists());
    let listed = || files.natron(&["run", "--out=json", "jobs.master", "-c"]).arg(files.path("config")).run().json();
    assert_eq!([&listed()[0]["fun"], &listed()[0]["pid"]], [&json!("runner.state.orchestrate"), &json!(running.pid())]);
    running.signal(Signal::INT);
    let steps = steps(&running.wait().exits(130));
    assert_eq!(["first", "second", "third"].map(|id| step(&steps, id)["result"] == true), [true, false, false]);
    assert!(server.files.path("started").exists() && listed() == json!([]));
}

#[test]
fn steps_call_runners_and_wheel_functions_and_wait_for_events() {
    let master = natron_master("auto_accept: true");
    let minions = [Minion::start("web1", NATRON, &master, "")];
    wait_for_answers(&master, &["web1"], &minions);
    master.files.write("srv/salt/inner.sls", "a: test.fail_without_changes");
    master.files.write(
        "srv/salt/o.sls",
        "waiting: {salt.wait_for_event: [name: 'salt/job/*/ret/*', id_list: [web1], timeout: 30, parallel: true]}
late: {salt.wait_for_event: [name: never, id_list: [web1], timeout: 0.3]}
up: {salt.function: [name: test.echo, tgt: {{ salt.saltutil.runner('manage.up')[0] }}, arg: [a]]}
made: {salt.wheel: [name: key.gen_accept, id_: db1]}
rejected: {salt.wheel: [name: key.reject, match: 'db*', include_accepted: true]}
odd: {salt.wheel: [name: key.gen_accept, id_: 'web*']}
only odd: {salt.wheel: [name: key.delete, match: 'web*']}
several: {salt.parallel_runners: [runners: {a: [name: manage.up], b: [name: state.orch, kwarg: {mods: inner}]}]}",
    );
    let output = master.natron("run", &["--out=json", "state.orch", "o"]).run().exits(1);
    let steps = steps(&output);
    assert_eq!(step(&steps, "waiting")["changes"], json!({"minions_seen": ["web1"]}));
    assert_eq!(step(&steps, "late")["comment"], "Timeout value reached.");
    assert_eq!(step(&steps, "up")["changes"], json!({"ret": {"web1": "a"}}));
    assert_eq!(step(&steps, "rejected")["changes"], json!({"return": {"minions_rejected": ["db1"]}}));
    assert!(master.pki("minions/web1").exists() && !master.pki("minions/web*").exists());
    assert_eq!(step(&steps, "several")["comment"], "Runner b failed.");
    assert!(run(&master, &["jobs.list_jobs"]).to_string().contains("runner.state.orch"));
    let jobs = run(&master, &["jobs.list_jobs", "search_function=runner.state.orch"]);
    let kept = master.natron("run", &["jobs.lookup_jid", jobs.as_object().unwrap().keys().next().unwrap()]).run();
    kept.stdout_has("minions_rejected").lacks("PRIVATE KEY");

    master.files.write("srv/pillar/top.sls", "base: {web1: [a]}");
    master.files.write("srv/pillar/a.sls", "envs: {{ salt['saltutil.runner']('fileserver.envs') | json }}");
    assert_eq!(
        ask(&master, &["web1", "pillar.items", "unmask=True"])["web1"],
        json!({"envs": ["base"]}),
        "{}",
        master.log()
    );
}

#[test]
fn safe_accept_takes_only_the_key_that_the_host_has() {
    let (master, server) = (natron_master(""), Sshd::start());
    let minions = ["true", "false"].map(|id| Minion::start(&format!("web_{id}"), NATRON, &master, ""));
    wait_until("both are pending", || {
        ["web_true", "web_false"].iter().all(|id| master.pki(&format!("minions_pre/{id}")).exists())
    });
    let opts = format!("minion_opts: {{pki_dir: {}}}", minions[0].files.text_path("root/etc/salt/pki/minion"));
    master.files.trust(&server.known_hosts());
    master.files.roster(["web_true", "web_false", "web_none"].map(|id| server.entry(id, &[&opts])).concat());
    let answer = master.natron("run", &["--out=json", "manage.safe_accept", "web*"]).run().exits(1).json();
    assert_eq!(answer[0], master.natron("key", &["--out=json", "-f", "web_true"]).run().json()["minions"]);
    assert!(answer[1]["web_false"].as_str().unwrap().starts_with("the pending key is"), "{answer}");
    assert_eq!(answer[1]["web_none"], "no key is pending under this id");
    assert!(master.pki("minions_pre/web_false").exists());
}
