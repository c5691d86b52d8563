//! One minion's life with one real master. A master is costly, so each release gets one test in several parts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use super::{CACHE, Minion, PKI, ping, publish};
use crate::support::{Master, SigningKey};

#[test]
fn with_salt_3008() {
    live_with(Master::V3008, "");
}

#[test]
fn with_salt_3006() {
    live_with(Master::V3006, "zmq_filtering: true");
}

fn live_with(version: &str, setting: &str) {
    // With `order_masters`, the master publishes even what it believes to match nobody.
    let settings = format!(
        "order_masters: true\nfile_recv: true\nfile_recv_max_size: 1\nnodegroups: {{front: 'G@roles:web and web*'}}\n{setting}"
    );
    let mut master = Master::builder(version).setting(&settings).stopped();
    master.files.write("srv/pillar/top.sls", "base: {'roles:web': [{match: grain}, app]}");
    master.files.write("srv/pillar/app.sls", "tier: front\nsince: 2024-02-29 01:02:03");
    master.files.write("srv/salt/a/page", "{{ pillar.tier }}");
    master.start_again();
    let mut minion = Minion::new(
        &[master.ret_port()],
        "grains: {roles: [web]}\nnodegroups: {own: 'L@web1'}\nmine_functions: {grains.get: [roles]}",
    );

    is_pending_until_accepted(&master, &mut minion);
    matches_targets(&master, &minion);
    returns_as_salt_does(&master, &minion);
    refreshes_grains_and_pillar(&master, &minion);
    uses_the_masters_files_pillar_and_mine(&master, &minion);
    signals_whole_jobs(&master, &minion);
    a_stopped_run_tells_how_far_it_got(&master, &minion);
    a_run_is_paused_and_ended(&master, &minion);
    pushes_files(&master, &minion);
    master.rotate_aes_key();
    ping(&master);
    a_job_outlives_the_daemon(&master, &mut minion);
    a_return_outlives_the_master(&mut master, &mut minion);
    refuses_another_master_key(&master, &mut minion);

    master.salt_key(&["-y", "--include-accepted", "-r", "web1"]).run().success();
    minion.stop();
    minion.start();
    minion.wait_for(0, "rejected", "it has rejected our key");
}

fn is_pending_until_accepted(master: &Master, minion: &mut Minion) {
    minion.start();
    minion.wait_for(0, "pending", "run `salt-key -a web1`");
    master.salt_key(&["-y", "-a", "web1"]).run().success();
    minion.wait_for(0, "connected", "");
    assert_eq!(minion.files.read(&format!("{PKI}/minion_master.pub")).trim(), master.public_pem().trim());
    let answer = master.salt(&["web1", "cmd.run", "echo $A", "env={A: hello}", "-t60", "--out=json"]).run().success();
    assert_eq!(answer.json(), json!({"web1": "hello"}));
}

fn matches_targets(master: &Master, minion: &Minion) {
    let targets = [
        ("glob", json!("w?b*"), json!("db*")),
        ("pcre", json!(r"web\d$"), json!("eb1")),
        ("list", json!(["db1", "web1"]), json!(["web10"])),
        ("grain", json!("kernel:linux"), json!("roles:db")),
        ("grain_pcre", json!("roles:(db|web)"), json!("roles:d.")),
        ("pillar", json!("since:2024-02-29 01*"), json!("tier:back")),
        ("pillar_pcre", json!("tier:fr.nt"), json!("tier:ront")),
        ("pillar_exact", json!("tier:front"), json!("tier:fr*")),
        ("ipcidr", json!("127.0.0.0/8"), json!("203.0.113.0/24")),
        ("compound", json!("I@tier:front and not J@tier:b.* and ( db* or S@127.0.0.1 )"), json!("not G@roles:web")),
    ];
    let job =
        |kind: &str, target: &Value, wait| json!({"fun": "test.ping", "tgt": target, "tgt_type": kind, "wait": wait});
    let mut jobs: Vec<_> = targets.iter().map(|(kind, _, other)| job(kind, other, false)).collect();
    jobs.extend(targets.iter().map(|(kind, ours, _)| job(kind, ours, true)));
    jobs.push(job("nodegroup", &json!("front"), true));
    jobs.push(json!({"fun": "test.ping", "tgt": "roles|web", "tgt_type": "grain", "delimiter": "|"}));
    let answers = publish(master, jobs.clone().into());
    let log = minion.log();
    for (job, answer) in jobs.iter().zip(&answers) {
        if job["wait"] == false {
            assert!(!log.contains(answer["jid"].as_str().unwrap()), "{job} ran");
        } else {
            assert_eq!((&answer["return"], &answer["expected"]), (&json!(true), &json!(["web1"])), "{job}");
        }
    }
    assert!(!log.contains("Refused"), "{log}");
}

/// The expected fields are those that salt-minion 3008.4 sends.
fn returns_as_salt_does(master: &Master, minion: &Minion) {
    // Larger than the master's chunk, and not text.
    let script = [b"#!/bin/sh\nwc -c < \"$0\"\nexit\n".as_slice(), &[0xff; 1_500_000]].concat();
    master.files.write("srv/salt/large.sh", &script);
    let failure = |text: &str| json!({"return": text, "retcode": 1, "success": false, "out": "nested"});
    let cases = [
        (
            json!({"fun": "test.echo", "arg": ["é"], "metadata": {"a": 1}}),
            json!({"return": "é", "retcode": 0, "success": true, "out": null, "fun_args": ["é"], "metadata": {"a": 1}}),
        ),
        (
            json!({"fun": "cmd.run", "arg": ["exit 3"]}),
            json!({"return": "", "retcode": 3, "success": false, "out": null}),
        ),
        (json!({"fun": "cmd.run", "arg": ["pwd", "cwd=/dev"]}), json!({"return": "/dev"})),
        (json!({"fun": "cmd.run", "arg": ["cat"], "kwarg": {"stdin": "in"}}), json!({"return": "in"})),
        (json!({"fun": "grains.item", "arg": ["roles"]}), json!({"return": {"roles": ["web"]}, "out": "nested"})),
        (json!({"fun": "nope.x"}), failure("'nope.x' is not available.")),
        (
            json!({"fun": "test.echo", "arg": ["a"], "kwarg": {"zz": 1}}),
            failure("ERROR executing 'test.echo': The following keyword arguments are not valid: zz=1"),
        ),
        (
            json!({"fun": "test.ping", "module_executors": ["nope"]}),
            failure("ERROR executing 'test.ping': Executor 'nope' is not available"),
        ),
        (
            json!({"fun": ["test.ping", "cmd.run"], "arg": [[], ["echo a; exit 2"]]}),
            json!({
                "return": {"test.ping": true, "cmd.run": "a"},
                "retcode": {"test.ping": 0, "cmd.run": 2},
                "success": {"test.ping": true, "cmd.run": false},
            }),
        ),
    ];
    let mut jobs: Vec<_> = cases.iter().map(|(job, _)| job.clone()).collect();
    jobs.extend(["large.sh", "none.sh"].map(|name| json!({"fun": "cmd.script", "arg": [format!("salt://{name}")]})));
    jobs.extend([json!({"fun": "test.arg"}), json!({"fun": "test.ech"})]);
    let answers = publish(master, jobs.into());
    for ((job, expected), answer) in cases.iter().zip(&answers) {
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&answer[field], value, "{field} of {job}\n{}", minion.log());
        }
    }
    let [large, none, arg, partial] = &answers[cases.len()..] else { panic!("{answers:?}") };
    assert_eq!(large["return"]["stdout"], script.len().to_string(), "{large}");
    assert_eq!(none["return"]["cache_error"], true, "{none}");
    assert_eq!(arg["return"]["kwargs"]["__pub_tgt"], "web1");
    assert!(partial["return"]["test.echo"].is_string(), "{partial}");
}

fn refreshes_grains_and_pillar(master: &Master, minion: &Minion) {
    minion.files.append("config/minion.d/more.conf", "grains: {rack: r7}");
    master.files.append("srv/pillar/app.sls", "\nlate: true");
    let aimed = |kind, target| json!({"fun": "test.ping", "tgt": target, "tgt_type": kind});
    let jobs = json!([
        {"fun": "saltutil.refresh_grains", "kwarg": {"refresh_pillar": false}},
        aimed("grain", "rack:r7"),
        {"fun": "saltutil.refresh_pillar"},
        aimed("pillar", "late:true"),
        {"fun": "grains.setvals", "arg": [{"minion_blackout": true, "minion_blackout_whitelist": ["grains.delkey"]}]},
        {"fun": "test.ping"},
        {"fun": "grains.delkey", "arg": ["minion_blackout"]},
        aimed("grain", "minion_blackout_whitelist:grains.delkey"),
    ]);
    let answers = publish(master, jobs);
    assert!([0, 1, 2, 3, 7].iter().all(|index| answers[*index]["return"] == true), "{answers:#?}");
    assert!(answers[5]["return"].as_str().unwrap().contains("Minion in blackout mode"), "{}", answers[5]);
}

fn uses_the_masters_files_pillar_and_mine(master: &Master, minion: &Minion) {
    let large = "0123456789abcdef".repeat(150_000);
    master.files.write("srv/salt/large", &large);
    let [page, copy] = ["page", "copy"].map(|name| minion.files.text_path(name));
    let calls = [
        (json!(["cp.envs"]), json!(["base"])),
        (json!(["cp.list_master", "base", "a"]), json!(["a/page"])),
        (json!(["cp.list_master_dirs"]), json!(["a"])),
        (json!(["cp.hash_file", "salt://none"]), json!("")),
        (json!(["cp.get_template", "salt://a/page", page]), json!(page)),
        (json!(["cp.get_file", "salt://large", copy]), json!(copy)),
        (json!(["mine.get", "web*", "grains.get"]), json!({"web1": ["web"]})),
        (json!(["mine.send", "test.echo", "hi"]), json!(true)),
        (json!(["mine.delete", "grains.get"]), json!(true)),
        (json!(["mine.get", "*", "test.echo,grains.get"]), json!({"test.echo": {"web1": "hi"}})),
        (json!(["mine.flush"]), json!(true)),
        (json!(["mine.get", "*", "test.echo"]), json!({})),
    ];
    let jobs = calls.iter().map(|(call, _)| json!({"fun": call[0], "arg": call.as_array().unwrap()[1..]}));
    for ((call, expected), answer) in calls.iter().zip(publish(master, jobs.collect())) {
        assert_eq!(answer["return"], *expected, "{call}");
    }
    assert_eq!((minion.files.read("page"), minion.files.read("copy")), ("front".into(), large));
}

/// Starts a job and returns its id, once its command has begun. `hold NAME` waits for the file NAME.
fn start_job(master: &Master, minion: &Minion, name: &str, command: &str, then: Option<(&str, &str)>) -> String {
    let home = minion.files.text_path("home");
    // The sandbox's removal ends it too, should the test fail.
    let hold = format!("hold() {{ while [ -d {home} ] && [ ! -e $1 ]; do sleep 0.1; done; }}");
    let command = format!("cd {home}; {hold}; echo $$ > {name}.began; {command}");
    let job = match then {
        None => json!({"fun": "cmd.run", "arg": [command], "wait": false}),
        Some((function, word)) => json!({"fun": ["cmd.run", function], "arg": [[command], [word]], "wait": false}),
    };
    let jid = publish(master, json!([job]))[0]["jid"].as_str().unwrap().to_owned();
    minion.wait_until("the job to begin", || minion.files.path(&format!("home/{name}.began")).exists());
    jid
}

fn is_alive(pid_file: &Path) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", fs::read_to_string(pid_file).unwrap().trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn signals_whole_jobs(master: &Master, minion: &Minion) {
    for (function, signal) in [("saltutil.term_job", 15), ("saltutil.kill_job", 9)] {
        let daemon =
            format!("(setsid sh -c 'trap \"\" TERM; echo $$ > {signal}.daemon; exec sleep 200' > /dev/null 2>&1 &)");
        let jid = start_job(master, minion, &signal.to_string(), &format!("{daemon}; hold never"), None);
        let pid_files = ["daemon", "began"].map(|name| minion.files.path(&format!("home/{signal}.{name}")));
        minion.wait_until("the daemon", || fs::metadata(&pid_files[0]).is_ok_and(|file| file.len() > 0));
        let jobs = json!([
            {"fun": "saltutil.find_job", "arg": [jid]},
            {"fun": "saltutil.running"},
            {"fun": "saltutil.is_running", "arg": ["test.*"]},
            {"fun": "saltutil.signal_job", "arg": [jid, 18]},
            {"fun": function, "arg": [jid]},
            {"collect": jid},
            {"fun": "saltutil.find_job", "arg": [jid]},
        ]);
        let answers: Vec<_> = publish(master, jobs).into_iter().map(|answer| answer["return"].clone()).collect();
        let pid = &answers[0]["pid"];
        assert_eq!((&answers[0]["jid"], &answers[0]["fun"]), (&json!(jid), &json!("cmd.run")));
        assert_eq!((&answers[1], &answers[2]), (&json!([answers[0]]), &json!([])));
        assert_eq!(answers[3], format!("Signal 18 sent to job {jid} at pid {pid}"));
        assert_eq!(answers[4], format!("Signal {signal} sent to job {jid} at pid {pid}"));
        assert!(answers[5].as_str().unwrap().contains(&format!("stopped by signal {signal}")), "{}", answers[5]);
        assert_eq!(answers[6], json!({}));
        assert!(!pid_files.iter().any(|file| is_alive(file)), "{function} left a process");
    }
}

fn a_stopped_run_tells_how_far_it_got(master: &Master, minion: &Minion) {
    let began = minion.files.text_path("home/slow.began");
    let sls = format!("done: test.nop\nslow: {{cmd.run: [name: touch {began}; sleep 100]}}\nlater: test.nop");
    master.files.write("srv/salt/cut.sls", sls);
    let jid = publish(master, json!([{"fun": "state.apply", "arg": ["cut"], "wait": false}]))[0]["jid"].take();
    minion.wait_until("the state to begin", || Path::new(&began).exists());
    let answers = publish(master, json!([{"fun": "saltutil.term_job", "arg": [jid]}, {"collect": jid}]));
    let reports = answers[1]["return"].as_object().unwrap_or_else(|| panic!("{}", answers[1]));
    let of = |id: &str| reports.values().find(|report| report["__id__"] == id).unwrap();
    assert_eq!([&of("done")["result"], &of("slow")["result"]], [true, false]);
    assert_eq!(of("later")["__cut_short__"], "not_reached");
}

fn a_run_is_paused_and_ended(master: &Master, minion: &Minion) {
    let (home, has) =
        (minion.files.text_path("home"), |name: &str| minion.files.path(&format!("home/{name}")).exists());
    let hold = format!("while [ -d {home} ] && [ ! -e first.go ]; do sleep 0.1; done; touch first.done");
    let commands =
        [("first", &*format!("touch first.began; {hold}")), ("second", "touch second"), ("third", "touch third")];
    let states = commands.map(|(id, command)| format!("{id}: {{cmd.run: [name: '{command}', cwd: {home}]}}\n"));
    master.files.write("srv/salt/paused.sls", states.concat());
    let jid = publish(master, json!([{"fun": "state.apply", "arg": ["paused"], "wait": false}]))[0]["jid"].take();
    minion.wait_until("the state to begin", || has("first.began"));
    let jobs = json!([
        {"fun": "state.pause", "arg": [jid, "second"]},
        {"fun": "state.soft_kill", "arg": [jid, "third"]},
        {"fun": "state.pause", "arg": ["1"]},
    ]);
    assert!(publish(master, jobs)[2]["return"].as_str().unwrap().contains("No job 1 is running"));
    minion.files.write("home/first.go", "");
    minion.wait_until("the state to end", || has("first.done"));
    let pauses = publish(master, json!([{"fun": "state.get_pauses"}])).remove(0);
    assert_eq!(pauses["return"][jid.as_str().unwrap()], json!({"second": {}, "third": {"kill": true}}));
    assert!(!has("second"));
    let answer = publish(master, json!([{"fun": "state.resume", "arg": [jid, "second"]}, {"collect": jid}])).remove(1);
    assert_eq!((has("second"), has("third"), &answer["retcode"]), (true, false, &json!(2)), "{answer}");
}

fn pushes_files(master: &Master, minion: &Minion) {
    let (folder, long) = (minion.files.text_path("home/out"), "0123456789".repeat(60_000));
    for (name, content) in [("long.log", &*long), ("in/empty.log", ""), ("note", "hi"), ("huge", &long.repeat(2))] {
        minion.files.write(&format!("home/out/{name}"), content);
    }
    let jobs = json!([
        {"fun": "cp.push_dir", "arg": [folder, "*.log", "/logs"]},
        {"fun": "cp.push", "arg": [format!("{folder}/note"), false, "/note", true]},
        {"fun": "cp.push", "arg": [format!("{folder}/huge"), false, "/huge", true]},
    ]);
    let answers: Vec<_> = publish(master, jobs).iter().map(|answer| answer["return"].clone()).collect();
    assert_eq!(answers, [true, true, false]);
    let stored = |name: &str| master.files.read(&format!("{}/minions/web1/files/{name}", Master::CACHE));
    assert_eq!(["logs/long.log", "logs/in/empty.log", "note"].map(stored), [&*long, "", "hi"]);
    assert_eq!(["note", "huge"].map(|name| Path::new(&folder).join(name).exists()), [false, true]);
}

fn a_job_outlives_the_daemon(master: &Master, minion: &mut Minion) {
    master.files.write("srv/salt/late.sh", "#!/bin/sh\necho fetched\n");
    let survivor = start_job(master, minion, "survivor", "hold go", Some(("cmd.script", "salt://late.sh")));
    let victim = start_job(master, minion, "victim", "hold never", None);
    minion.stop();
    minion.files.write("home/go", "");
    minion.start();
    minion.wait_for(0, "connected", "");
    let jobs = json!([{"collect": survivor}, {"fun": "saltutil.kill_job", "arg": [victim]}, {"collect": victim}]);
    let answers = publish(master, jobs);
    assert_eq!(answers[0]["return"]["cmd.script"]["stdout"], "fetched", "{}", answers[0]);
    assert!(answers[2]["return"].as_str().unwrap().contains("was killed"), "{}", answers[2]);
}

fn a_return_outlives_the_master(master: &mut Master, minion: &mut Minion) {
    let jid = start_job(master, minion, "kept", "hold finish; echo kept", None);
    master.stop();
    minion.wait_for(0, "connecting", &format!("127.0.0.1 port {}: Connection refused", master.ret_port()));
    minion.files.write("home/finish", "");
    minion.wait_until("the return", || minion.listed("returns").contains(&jid));
    let kept = minion.files.path(CACHE).join("returns").join(&jid);
    assert_eq!(fs::metadata(kept).unwrap().permissions().mode() & 0o777, 0o600);
    minion.stop();
    minion.start();
    master.start_again();
    minion.wait_for(0, "connected", "");
    let answers = publish(master, json!([{"collect": jid}, {"fun": "test.ping"}]));
    assert_eq!((&answers[0]["return"], &answers[1]["return"]), (&json!("kept"), &json!(true)));
    minion.wait_until("nothing is left", || minion.listed("returns").is_empty() && minion.listed("jobs").is_empty());
}

fn refuses_another_master_key(master: &Master, minion: &mut Minion) {
    let pinned = format!("{PKI}/minion_master.pub");
    minion.stop();
    let other = SigningKey::generate().public_pem;
    minion.files.write(&pinned, &other);
    minion.configure(&[master.ret_port()], "");
    minion.start();
    minion.wait_for(0, "refused", "the master's key has changed");
    assert_eq!(minion.files.read(&pinned), other);

    minion.stop();
    fs::remove_file(minion.files.path(&pinned)).unwrap();
    minion.configure(&[master.ret_port()], "master_finger: 'aa:bb'");
    minion.start();
    minion.wait_for(0, "refused", "not that in `master_finger`");
    assert!(!minion.files.path(&pinned).exists());

    minion.stop();
    let script = "import sys, salt.utils.crypt as crypt; print(crypt.pem_finger(sys.argv[1]))";
    let finger = master.salt.program("python", &master.files).args(["-c", script]).arg(master.pki("master.pub"));
    let algorithms = "encryption_algorithm: OAEP-SHA224\nsigning_algorithm: PKCS1v15-SHA224";
    let settings = format!("master_finger: '{}'\n{algorithms}", finger.run().success().stdout.trim());
    minion.configure(&[master.ret_port()], &settings);
    minion.start();
    minion.wait_for(0, "connected", "");
    ping(master);
}
