//! What works alike with agents and without.

use super::*;

#[test]
fn exec_takes_the_flags_of_ssh() {
    let master = natron_master("auto_accept: true");
    let minions = ["a", "b"].map(|id| Minion::start(id, NATRON, &master, ""));
    wait_for_answers(&master, &["a", "b"], &minions);
    let plain = |args: &[&str]| master.natron("exec", &["--timeout=30"]).args(args).run();

    let fails_on_b = ["cmd.run", "echo ran; test {{ grains.id }} != b", "template=jinja", "python_shell=True"];
    plain(&[&["*", "--stream", "--report=page.html"], &fails_on_b[..]].concat()).exits(1).stdout_has("a: ran\n");
    assert!(master.files.read("home/page.html").contains("ran"));
    plain(&[&["*", "--retry-failed", "--preview-target"], &fails_on_b[..]].concat()).success().stdout_is("- b\n");
    plain(&[&["*", "--retry-failed", "--out=txt"], &fails_on_b[..]].concat()).exits(1).stdout_is("b: ran\n");
    plain(&["*", "cmd.run", "exit 1", "--batch-size=1", "--max-failures=1"]).exits(1).stderr_has("1 failed, 1 skipped");
    plain(&["a", "cmd.run", "sleep 600", "--deadline=1"]).exits(1).stderr_has("the deadline of 1s passed");
    assert_eq!(ask(&master, &["a", "saltutil.running"]), json!({"a": []}));

    master
        .files
        .write("srv/salt/a.sls", "x: test.succeed_with_changes\ny: {test.succeed_with_changes: [onchanges: [x]]}");
    plain(&["a", "state.apply", "a"]).success().lacks("__notes__").stderr_has("onchanges: 'x'");
}

#[test]
fn call_uses_the_master_once_its_key_is_accepted() {
    let (master, files) = (natron_master(""), Sandbox::new());
    let (root, port) = (files.text_path("root"), master.ret_port());
    files
        .write("config/minion", format!("root_dir: {root}\nid: web1\nmaster: 127.0.0.1\nmaster_port: {port}\n{QUICK}"));
    master.files.write("srv/pillar/top.sls", "base: {web1: [a]}");
    master.files.write("srv/pillar/a.sls", "word: hello");
    master.files.write("srv/salt/a.txt", "{{ pillar.word }}");
    master
        .files
        .write("srv/salt/a.sls", format!("{root}/a: {{file.managed: [source: 'salt://a.txt', template: jinja]}}"));
    let call = || files.natron(&["call", "state.apply", "a"]).run();

    call().exits(1).stderr_has("accept");
    master.natron("exec", &["web*", "test.ping"]).run().exits(2).stderr_has("The key of web1 is pending");
    master.natron("key", &["-y", "-a", "web1"]).run().success();
    call().success();
    assert_eq!(files.read("root/a"), "hello");
    assert!(run(&master, &["jobs.list_jobs"]).to_string().contains("state.apply"));
}
