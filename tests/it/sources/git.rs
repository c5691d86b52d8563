//! `gitfs_remotes` and the `git` pillar.

use serde_json::json;

use super::{agreed, call, configure, repository, value};
use crate::support::{Master, Sandbox, Sshd, wait_until};

const STATES: &str = "save top.sls 'base: {web1: [web]}'; save web.sls 'one: test.nop'; git tag v1
    git checkout -qb dev; save web.sls 'dev: test.nop'; git checkout -q master; save web.sls 'two: test.nop'";
const PILLAR: &str = "save top.sls '{{ saltenv }}: {web1: [data]}'; save data.sls 'from: master'
    git checkout -qb dev; save data.sls 'from: dev'; git checkout -q master";

fn ids(shown: &serde_json::Value) -> Vec<&str> {
    shown.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn branches_and_tags_are_environments() {
    let sandbox = Sandbox::new();
    let states = repository(&sandbox, "states", STATES);
    let formula =
        repository(&sandbox, "formula", "git checkout -qb main; save README no; save src/init.sls 'f: test.nop'");
    sandbox.write("srv/salt/web.sls", "folder: test.nop");
    let remotes = format!("gitfs_remotes:\n- {states}\n- {formula}: [root: src, mountpoint: 'salt://f', base: main]");
    configure(&sandbox, &format!("fileserver_backend: [gitfs, roots]\n{remotes}"));
    assert_eq!(agreed(&sandbox, &["cp.list_master"]), json!(["f/init.sls", "top.sls", "web.sls"]));
    for (saltenv, id) in [("base", "two"), ("dev", "dev"), ("v1", "one")] {
        assert_eq!(ids(&value(&sandbox, &["state.show_sls", "web", &format!("saltenv={saltenv}")])), [id]);
    }
    assert_eq!(ids(&value(&sandbox, &["state.show_sls", "f"])), ["f"]);
    configure(&sandbox, &format!("fileserver_backend: [roots, git]\n{remotes}"));
    assert_eq!(ids(&agreed(&sandbox, &["state.show_sls", "web"])), ["folder"]);
}

#[test]
fn each_run_over_ssh_sees_the_last_commit() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let (states, pillar) = (repository(&sandbox, "states", STATES), repository(&sandbox, "pillar", PILLAR));
    let pillar = format!("ext_pillar: [git: [master {pillar}, dev {pillar}]]");
    sandbox.master(&format!("fileserver_backend: [gitfs]\ngitfs_remotes: [{states}]\n{pillar}"));
    let job = |words: &[&str]| sandbox.ssh(&["--out=json", "web1"]).args(words).run().success();
    job(&["state.apply"]).stdout_has("test_|-two");
    let template = format!("{}: {{file.managed: [source: salt://t, template: jinja]}}", sandbox.text_path("made"));
    repository(&sandbox, "states", &format!("save web.sls '{template}'; save t '{{{{ pillar[\"from\"] }}}}'"));
    job(&["state.apply", "pillarenv=base"]);
    assert_eq!(sandbox.read("made"), "master");
    job(&["state.apply", "pillarenv=dev"]);
    assert_eq!(sandbox.read("made"), "dev");
    let killed = "for copy in $(find . -name origin); do touch $copy/master.lock; done";
    sandbox.program("sh").args(["-ec", killed]).current_dir(sandbox.path("")).run().success();
    repository(&sandbox, "states", "save _modules/a.py 'def f(): return 7'");
    assert_eq!(job(&["a.f"]).json(), json!({"web1": 7}));
}

#[test]
fn the_pillar_follows_its_environment() {
    let sandbox = Sandbox::new();
    let remote = repository(&sandbox, "pillar", PILLAR);
    for (settings, from) in [("", "master"), ("pillarenv: dev", "dev")] {
        configure(&sandbox, &format!("ext_pillar: [git: [__env__ {remote}]]\n{settings}"));
        assert_eq!(value(&sandbox, &["pillar.items", "unmask=True"]), json!({"from": from}));
    }
    configure(&sandbox, &format!("ext_pillar: [git: [main {remote}]]"));
    call(&sandbox, &["state.apply"]).exits(1).stderr_has("has no branch or tag 'main'");
}

#[test]
fn a_remote_out_of_reach_is_never_an_empty_tree() {
    let sandbox = Sandbox::new();
    let (states, pillar) = (repository(&sandbox, "states", STATES), repository(&sandbox, "pillar", PILLAR));
    sandbox.write("srv/salt/top.sls", "base: {}");
    let settings = [
        format!("fileserver_backend: [git, roots]\ngitfs_remotes: [{states}]"),
        format!("ext_pillar: [git: [master {pillar}]]"),
    ];
    let run = |settings: &str| {
        configure(&sandbox, settings);
        call(&sandbox, &["state.show_highstate"])
    };
    settings.iter().for_each(|settings| drop(run(settings).success()));
    ["states", "pillar"].iter().for_each(|name| std::fs::remove_dir_all(sandbox.path(name)).unwrap());
    for settings in settings {
        let failed = run(&settings);
        assert!(failed.status != 0 && failed.to_string().contains("cannot be fetched"), "{failed}");
        run(&format!("{settings}\ngit_allow_stale: true")).success().stderr_has("its last copy is used");
        let other = format!("{settings}\ngit_allow_stale: true").replace("file://", "file:///nowhere");
        assert_ne!(run(&other).status, 0);
    }
}

#[test]
fn a_master_serves_its_copy_and_fetches_when_told() {
    let remotes = Sandbox::new();
    let (states, pillar) = (repository(&remotes, "states", STATES), repository(&remotes, "pillar", PILLAR));
    let pillar = format!("ext_pillar: [git: [master {pillar}]]");
    let settings = format!("auto_accept: true\nfileserver_backend: [git]\ngitfs_remotes: [{states}]\n{pillar}");
    let master = Master::builder(Master::V3008).setting(&settings).start_natron();
    let mut minion = crate::minion::Minion::new(&[master.ret_port()], "");
    minion.start();
    let job = |words: &[&str]| master.natron("exec", &["--out=json", "-t20", "web1"]).args(words).run();
    wait_until("the minion", || master.natron("exec", &["-t2", "web1", "test.ping"]).run().status == 0);
    let run = |words: &[&str]| master.natron("run", &["--out=json"]).args(words).run();
    job(&["state.apply"]).success().stdout_has("test_|-two");
    assert_eq!(run(&["fileserver.envs"]).json(), json!(["base", "dev", "v1"]));

    repository(&remotes, "states", "save web.sls '{{ pillar[\"from\"] }}: test.nop'");
    repository(&remotes, "pillar", "save data.sls 'from: later'");
    run(&["fileserver.update"]).success();
    run(&["git_pillar.update"]).success();
    job(&["state.apply"]).success().stdout_has("test_|-later");

    drop(remotes);
    assert_ne!(run(&["fileserver.update"]).status, 0);
    job(&["state.apply"]).success().stdout_has("test_|-later");
}
