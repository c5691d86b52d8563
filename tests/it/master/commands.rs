//! `natron exec`, `cp` and `run`, with our own minions.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::wait_until;

const IDS: [&str; 3] = ["a", "b", "c"];

fn fleet(settings: &str) -> (Master, [Minion; 3]) {
    let master = natron_master(&format!("auto_accept: true\n{settings}"));
    let minions = IDS.map(|id| Minion::start(id, NATRON, &master, ""));
    wait_for_answers(&master, &IDS, &minions);
    (master, minions)
}

#[test]
fn exec_has_salts_output_and_statuses() {
    let (master, [_a, _b, c]) = fleet("");
    let plain = |args: &[&str]| master.natron("exec", args).run();
    plain(&["a", "test.ping"]).success().stdout_is("a:\n    True\n");
    plain(&["a", "cmd.run", "exit 3"]).exits(1).stderr_has("ERROR: Minions returned with non-zero exit code");
    plain(&["a", "no.such"]).exits(1).stdout_has("'no.such' is not available.");
    plain(&["x*", "test.ping"]).exits(2).stdout_has("No minions matched the target.");
    plain(&["-C", "a and", "test.ping"]).exits(64).stderr_has("the compound target ends");
    let single = |words: &[&str]| plain(&[&["a", "state.single", "--dry-run", "--fail-on-drift"], words].concat());
    single(&["test.nop", "x"]).success();
    single(&["grains.present", "x", "value=1"]).exits(3).stderr_has("Hosts: 1 would change");
    plain(&["a", "state.template_str", "a: test.nop", "--dry-run"]).exits(64);
    plain(&["-N", "none", "test.ping"]).exits(2).stderr_has("there is no nodegroup 'none'");
    plain(&["--config-dump", "a", "test.ping"]).exits(1).stderr_has("does not support --config-dump");
    plain(&["-L", "a,typo", "test.ping"]).exits(1).stdout_has("typo:\n    Minion did not return. [Not connected]");
    plain(&["--preview-target", "-E", "a|c"]).success().stdout_is("- a\n- c\n");
    plain(&["-v", "a", "state.single", "test.succeed_with_changes", "x"])
        .success()
        .stdout_has("Executing job with jid 2")
        .stdout_has("Summary for a");
    assert_eq!(plain(&["-d", "*", "test.ping"]).success().stdout.matches("test.ping:").count(), 1);
    assert_eq!(ask(&master, &["a", "test.echo,test.arg", "x", ",", "1", "k=[2]"])["a"]["test.arg"]["args"], json!([1]));
    exec(&master, &["a", "test.ping,cmd.run", ",", "exit 1"]).run().exits(1);
    plain(&["--subset=0", "*", "test.ping"]).exits(64).stderr_has("at least 1");
    assert_eq!(ask(&master, &["--subset=2", "*", "test.ping"]).as_object().unwrap().len(), 2);

    // It waits while minions work, and names the one that has gone.
    drop(c);
    master.files.append("config/master.d/test.conf", "gather_job_timeout: 3\n");
    let output = plain(&["-t1", "--summary", "*", "cmd.run", "sleep 5; echo late"]).exits(1);
    let output = output.stdout_has("a:\n    late").stdout_has("c:\n    Minion did not return. [No response]");
    output.stdout_has(
        "targeted: 3\n# of minions returned: 2\n# of minions that did not return: 1\n# of minions with errors: 0",
    );
    assert_eq!(run(&master, &["manage.status", "timeout=1"]), json!({"up": ["a", "b"], "down": ["c"]}));
}

#[test]
fn batches_keep_their_size_and_stop_at_a_failure() {
    let (master, _minions) = fleet("zmq_filtering: true");
    let log = master.files.text_path("order");
    let command = format!("echo in >>{log}; sleep 0.2; echo out >>{log}");
    master
        .natron("exec", &["-b", "34%", "*", "cmd.run", &command])
        .run()
        .success()
        .stdout_has("Executing run on ['b']");
    assert_eq!(master.files.read("order"), "in\nout\n".repeat(3));

    let failing = format!("echo ran >{log}.$$; exit 7");
    let output =
        exec(&master, &["-b1", "--failhard", "*", "cmd.run", &failing]).run().exits(7).stderr_has("skipped (2): b, c");
    assert_eq!(output.json()["c"], "The job was not sent.");
    let ran = fs::read_dir(master.files.path(""))
        .unwrap()
        .filter(|file| file.as_ref().unwrap().file_name().to_string_lossy().starts_with("order."));
    assert_eq!(ran.count(), 1);
    exec(&master, &["--batch-safe-limit=3", "--batch-safe-size=2", "*", "test.ping"])
        .run()
        .success()
        .stderr_has("run on ['a', 'b']");
}

#[test]
fn jobs_survive_a_killed_master_and_expire() {
    let (mut master, minions) = fleet("");
    let gate = master.files.text_path("gate");
    let command = format!("until [ -e {gate} ]; do sleep 0.1; done; echo through");
    let waiting =
        master.natron("exec", &["--show-jid", "--metadata={ticket: 7}", "-L", "a,b", "cmd.run", &command]).spawn();
    waiting.wait_for_stdout("jid: ");
    let jid = run(&master, &["jobs.list_jobs", "search_metadata={ticket: 7}"])
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap()
        .clone();
    wait_until("both run it", || {
        run(&master, &["jobs.active"])[&jid]["Running"].as_array().is_some_and(|on| on.len() == 2)
    });
    assert_eq!(
        run(&master, &["jobs.lookup_jid", &jid, "missing=True"]),
        for_each(&["a", "b"], json!("Minion did not return"))
    );

    master.stop();
    waiting.wait().exits(1).stderr_has(&format!("natron run jobs.lookup_jid {jid}"));
    exec(&master, &["*", "test.ping"]).run().exits(1).stderr_has("start it with `natron master`");
    master.files.write("gate", "");
    master.start_natron();
    wait_until("the returns come", || {
        run(&master, &["jobs.lookup_jid", &jid]) == for_each(&["a", "b"], json!("through"))
    });
    let job = run(&master, &["jobs.list_job", &jid]);
    assert_eq!(
        (&job["Function"], &job["Minions"], &job["Result"]["a"]["retcode"]),
        (&json!("cmd.run"), &json!(["a", "b"]), &json!(0))
    );
    assert!(job["StartTime"].as_str().unwrap().starts_with(&format!("{}, ", &jid[..4])));

    wait_for_answers(&master, &IDS, &minions);
    let started = master.natron("exec", &["--async", "c", "cmd.run", "echo no; exit 1"]).run().success();
    let failed = started.stdout.trim().strip_prefix("Executed command with job ID: ").unwrap();
    wait_until("it returns", || run(&master, &["jobs.last_run"])[failed]["Result"]["c"]["return"] == "no");
    assert_eq!(run(&master, &["jobs.exit_success", failed]), json!({"c": false}));
    let stopped = master.natron("exec", &["--show-jid", "c", "test.sleep", "60"]).spawn();
    stopped.wait_for_stdout("jid: ");
    stopped.signal(Signal::INT);
    stopped.wait().exits(130).stderr_has("The job goes on.");
    ask(&master, &["c", "saltutil.kill_all_jobs"]);

    master.files.append("config/master.d/test.conf", "keep_jobs_seconds: 1\n");
    wait_until("they expire", || run(&master, &["jobs.list_jobs"]) == json!({}));
    master.natron("run", &["jobs.lookup_jid", &jid]).run().exits(2).stderr_has("keep_jobs_seconds");
}

#[test]
fn cp_tells_of_every_file_that_did_not_arrive() {
    let master = natron_master("auto_accept: true\nsalt_cp_chunk_size: 4");
    let minions = [Minion::start("a", NATRON, &master, "")];
    wait_for_answers(&master, &["a"], &minions);
    let (files, to) = (&master.files, master.files.text_path("to"));
    let tool = files.write("home/tree/bin/tool", b"\xff2345678");
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o750)).unwrap();
    files.write("home/tree/nothing", "");
    fs::create_dir(files.path("home/tree/empty")).unwrap();
    let cp = |args: &[&str]| master.natron("cp", &["--out=json"]).args(args).run();

    cp(&["a", "tree/bin/tool", &to]).exits(64).stderr_has("--chunked");
    cp(&["-C", "a", "tree", "absent", &to]).exits(1).stderr_has("cannot read absent");
    files.write("home/nothing", "");
    cp(&["a", "nothing", "tree/nothing", &to]).exits(64).stderr_has("would both become nothing");
    cp(&["-C", "a", "nothing", "tree/", &to]).exits(64).stderr_has("would both become");
    cp(&["a", "tree/nothing", &format!("{to}/x")]).exits(1).stdout_has("Destination unavailable");
    assert_eq!(cp(&["-C", "a", "tree", &to]).success().json()["a"].as_object().unwrap().len(), 3);
    assert_eq!(fs::read(files.path("to/tree/bin/tool")).unwrap(), b"\xff2345678");
    assert_eq!(files.path("to/tree/bin/tool").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(files.path("to/tree/empty").is_dir() && files.read("to/tree/nothing").is_empty());
    cp(&["-Cn", "a", "tree/bin/tool", &format!("{to}/tree/nothing/below")]).exits(1).stdout_has("ERROR");
}

#[test]
fn runners_show_files_and_pillars_without_a_master() {
    let master = Master::builder(Master::V3008).stopped();
    master.files.write("srv/salt/a/b.sls", "");
    fs::create_dir(master.files.path("srv/salt/empty")).unwrap();
    std::os::unix::fs::symlink("a/b.sls", master.files.path("srv/salt/link")).unwrap();
    master.files.write("srv/pillar/top.sls", "base: {'web*': [own], bad: [absent]}");
    master.files.write("srv/pillar/own.sls", "os: {{ grains.os }}");
    for (runner, answer) in [
        ("fileserver.envs", json!(["base"])),
        ("fileserver.file_list", json!(["a/b.sls", "link"])),
        ("fileserver.dir_list", json!(["a", "empty"])),
        ("fileserver.empty_dir_list", json!(["empty"])),
        ("fileserver.symlink_list", json!({"link": "a/b.sls"})),
        ("fileserver.update", json!(true)),
        ("pillar.show_pillar web1 os=Plan9", json!({"os": "Plan9"})),
        ("pillar.show_top", json!({"base": {"web*": ["own"], "bad": ["absent"]}})),
    ] {
        assert_eq!(run(&master, &runner.split(' ').collect::<Vec<_>>()), answer, "{runner}");
    }
    master.natron("run", &["pillar.show_pillar", "bad"]).run().exits(1).stdout_has("_errors");
    master.natron("run", &["fileserver.update", "backend=hg"]).run().exits(1).stderr_has("hg is not supported");
    master.natron("run", &["manage.bootstrap"]).run().exits(1).stderr_has("`natron bootstrap`");
    master.natron("run", &["jobs.list_jbos"]).run().exits(1).stderr_has("did you mean jobs.list_jobs?");
    master.files.natron(&["run", "-d", "manage"]).run().success().stdout_has("manage.down:");
}

#[test]
fn the_caches_banks_are_salts_and_nothing_else_is_flushed() {
    let master = Master::builder(Master::V3008).stopped();
    fs::create_dir_all(master.files.path(Master::CACHE).join("proc")).unwrap();
    master.natron("run", &["cache.store", "own/a", "ours", "{b: [1]}"]).run().success();
    assert_eq!(
        master.program("salt-run", &["--out=json", "cache.fetch", "own/a", "ours"]).run().json(),
        json!({"b": [1]})
    );
    master.program("salt-run", &["cache.store", "own/a", "salts", "text"]).run().success();
    let other = master.files.write(&format!("{}/own/other", Master::CACHE), "");
    for (runner, answer) in [
        ("cache.list own/a", json!(["ours", "salts"])),
        ("cache.fetch own/a salts", json!("text")),
        ("cache.flush own/a salts", json!(true)),
        ("cache.flush own/a salts", json!(false)),
        ("cache.fetch own/a salts", json!({})),
        ("cache.flush own", json!(true)),
        ("cache.list own", json!(["other"])),
    ] {
        assert_eq!(run(&master, &runner.split(' ').collect::<Vec<_>>()), answer, "{runner}");
    }
    for bank in ["..", "/etc", "."] {
        master.natron("run", &["cache.flush", bank]).run().exits(1).stderr_has("names nothing inside the cache");
    }
    assert!(other.exists());
}
