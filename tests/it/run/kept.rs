//! `--persist` and `natron connections`. A keeper ends by itself once its sandbox is removed.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::relay::Relay;
use super::{Endless, record};
use crate::support::{Cmd, Sandbox, Sshd, wait_until};

/// Prints the process that waits for commands on the host: the parent of the one that runs the job.
const RESIDENT: &str = "cut -d' ' -f4 /proc/$PPID/stat";

fn kept(sandbox: &Sandbox, words: &[&str]) -> Cmd {
    sandbox.ssh(&["--persist", "10m", "--out=json", "web1"]).args(words)
}

#[track_caller]
fn answer(command: Cmd) -> Value {
    command.run().success().json()["web1"].clone()
}

#[track_caller]
fn resident(sandbox: &Sandbox) -> Value {
    answer(kept(sandbox, &["cmd.run", RESIDENT]))
}

fn connections(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.natron(&["connections", "--out=json"]).run().success().json().as_array().unwrap().clone()
}

fn pid(value: &Value) -> Pid {
    Pid::from_raw(value.to_string().trim_matches('"').parse().unwrap()).unwrap()
}

#[track_caller]
fn await_exit(process: &Value) {
    let stat = format!("/proc/{}/stat", pid(process).as_raw_pid());
    wait_until("the process has ended", || !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z ")));
}

#[test]
fn later_commands_use_the_login_and_the_thin_until_they_are_closed() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let thin = resident(&sandbox);
    assert_eq!(answer(kept(&sandbox, &["-r", "echo raw"]))["stdout"], "raw\n");
    assert_eq!(resident(&sandbox), thin);
    let plain = sandbox.ssh(&["web1", "cmd.run", RESIDENT, "--out=json", "-l", "info"]).run().success();
    assert_eq!((&plain.json()["web1"], server.logins()), (&thin, 1));
    assert_ne!(answer(kept(&sandbox, &["cmd.run", RESIDENT, "--persist=0"])), thin);
    assert_eq!(server.logins(), 2);

    let [row] = &connections(&sandbox)[..] else { panic!() };
    assert_eq!([&row["id"], &row["state"], &row["uses"]], [&json!("web1"), &json!("idle"), &json!(4)]);
    plain.stderr_has(&format!("by key; the host key is {}", row["host_key"].as_str().unwrap()));
    let keeper = format!("/proc/{}", row["keeper_pid"]);
    assert_eq!(fs::read_link(format!("{keeper}/cwd")).unwrap().to_str(), Some("/"));
    sandbox.natron(&["connections"]).run().success().stdout_has("CLOSES IN").stdout_has("web1");
    sandbox.natron(&["connections", "close", "db*"]).run().success().stderr_has("No connection to db* is kept");
    sandbox.natron(&["connections", "close", "web*"]).run().success().stdout_is("web1: closed\n");
    await_exit(&thin);
    await_exit(&row["keeper_pid"]);
    assert_eq!(fs::read_dir(sandbox.path("run/natron")).unwrap().count(), 0);

    sandbox.master("ssh_persist: 1");
    await_exit(&answer(sandbox.ssh(&["web1", "cmd.run", RESIDENT, "--out=json"])));
    wait_until("the idle keeper is gone", || fs::read_dir(sandbox.path("run/natron")).unwrap().count() == 0);
}

#[test]
fn each_job_starts_clean() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let (out, home) = (server.files.text_path("out"), server.files.text_path("home"));
    sandbox.write("srv/pillar/top.sls", "base: {'*': [p]}");
    sandbox.write("srv/salt/s.sls", format!("{out}: {{file.managed: [source: salt://t, template: jinja]}}"));
    sandbox.roster(server.entry("web1", &[&format!("minion_opts: {{conf_file: {home}/minion}}")]));
    for round in ["1", "2"] {
        sandbox.write("srv/pillar/p.sls", format!("p: {round}"));
        sandbox.write("srv/salt/t", format!("{round} {{{{ pillar.p }}}} {{{{ grains.g }}}}"));
        server.files.write("home/grains", format!("g: {round}"));
        answer(kept(&sandbox, &["state.apply", "s"]));
        assert_eq!(server.files.read("out").trim(), [round; 3].join(" "));
    }
    answer(kept(&sandbox, &["environ.setval", "LEFT", "over"]));
    assert_eq!(answer(kept(&sandbox, &["cmd.run", "echo a$LEFT"])), "a");

    let large: String = (0..400_000).map(|number| format!("{number}\n")).collect();
    sandbox.write("srv/salt/large", &large);
    answer(kept(&sandbox, &["cp.get_file", "salt://large", &out]));
    assert!(answer(kept(&sandbox, &["cmd.run", &format!("cat {out}"), "rstrip=False"])) == large);
    kept(&sandbox, &["cmd.run", "false"]).run().exits(20);
    kept(&sandbox, &["-G", "test.ping"]).args(["--delimiter", "b"]).run().exits(2);
    kept(&sandbox, &["state.apply", "s"]).spawn_on_terminal().wait().success();
    assert_eq!(server.logins(), 1);
}

#[test]
fn a_changed_entry_key_known_hosts_or_program_logs_in_afresh() {
    let server = Sshd::start();
    let sandbox = Sandbox::new();
    let use_key = |name: &str| {
        let key = sandbox.key(name, &[]);
        fs::copy(&key.path, sandbox.path("home/key")).unwrap();
        key
    };
    let logins_after_ping = || {
        answer(kept(&sandbox, &["test.ping", "--accept-new-host-keys"]));
        server.logins()
    };
    server.authorize(&use_key("first"));
    sandbox.roster(server.entry("web1", &["priv: ./key"]));
    assert_eq!([logins_after_ping(), logins_after_ping()], [1, 1]);
    sandbox.trust(&server.known_hosts().replace("127.0.0.1", "another"));
    assert_eq!(logins_after_ping(), 1);
    sandbox.roster(server.entry("web1", &["priv: ./key", "cmd_umask: 0077"]));
    assert_eq!(logins_after_ping(), 2);
    server.authorize(&use_key("second"));
    assert_eq!((logins_after_ping(), connections(&sandbox).len()), (3, 1));

    let newer = sandbox.path("natron");
    sandbox.program("cp").arg(env!("CARGO_BIN_EXE_natron")).arg(&newer).run().success();
    answer(sandbox.program(newer).args([
        "ssh",
        "--persist=10m",
        "--accept-new-host-keys",
        "--out=json",
        "*",
        "test.ping",
    ]));
    assert_eq!((server.logins(), connections(&sandbox).len()), (4, 2));

    use_key("unknown");
    kept(&sandbox, &["test.ping", "--accept-new-host-keys"]).run().exits(20).stderr_has("login refused");
    server.authorize(&use_key("third"));
    assert_eq!(logins_after_ping(), 5);
    sandbox.trust(&format!("@revoked {}", server.known_hosts()));
    kept(&sandbox, &["test.ping", "--accept-new-host-keys"]).run().exits(20).stderr_has("host key revoked");
}

#[test]
fn what_has_died_is_replaced_and_no_job_is_sent_twice() {
    let server = Sshd::start();
    let relay = Relay::to(server.port(), i64::MAX);
    let sandbox = server.sandbox(&[&relay.port_key()]);
    sandbox.trust(&relay.known_hosts(&server.known_hosts()));
    let note = format!("echo ran >>{}", server.files.text_path("runs"));
    let logins_after_job = || {
        answer(kept(&sandbox, &["cmd.run", &note]));
        server.logins()
    };
    kill_process(pid(&resident(&sandbox)), Signal::KILL).unwrap();
    assert_eq!(logins_after_job(), 1);
    relay.hang_up();
    assert_eq!(logins_after_job(), 2);
    relay.fall_silent();
    assert_eq!(logins_after_job(), 3);
    let keeper = connections(&sandbox)[0]["keeper_pid"].clone();
    kill_process(pid(&keeper), Signal::KILL).unwrap();
    await_exit(&keeper);
    assert_eq!(logins_after_job(), 4);

    let endless = Endless(&server);
    let running = kept(&sandbox, &["cmd.run", &format!("{note}; {}", endless.command()), "--out=jsonl"]).spawn();
    endless.await_start();
    relay.hang_up();
    let output = running.wait().exits(20).stderr_has("the job may have run in part");
    assert_eq!(record(&output, "web1")["error"], "connection_lost");
    endless.await_end();
    assert_eq!((server.files.read("runs").lines().count(), server.logins()), (5, 4));
}

#[test]
fn the_job_stops_with_its_command_and_spares_earlier_jobs_daemons() {
    let server = Sshd::start();
    let (sandbox, endless) = (server.sandbox(&[]), Endless(&server));
    let daemon = answer(kept(&sandbox, &["cmd.run_bg", "exec sleep 180"]))["pid"].clone();
    let piped =
        format!("(sh -c 'echo $$ >{}; exec sleep 180' | cat) >/dev/null 2>&1 &", server.files.text_path("piped"));
    for (job, signal, logins) in [("cmd.run", Signal::INT, 1), ("-r", Signal::INT, 1), ("cmd.run", Signal::KILL, 2)] {
        if job == "-r" {
            answer(kept(&sandbox, &["-r", &piped]));
        }
        let running = kept(&sandbox, &[job, &endless.command()]).spawn();
        endless.await_start();
        running.signal(signal);
        let output = running.wait();
        if signal == Signal::INT {
            output.exits(130).stderr_has("the work on the host was stopped");
        }
        endless.await_end();
        fs::remove_file(server.files.path("pids")).unwrap();
        resident(&sandbox);
        assert_eq!(server.logins(), logins);
    }
    for daemon in [daemon, serde_json::from_str(&server.files.read("piped")).unwrap()] {
        let stat = fs::read_to_string(format!("/proc/{daemon}/stat")).unwrap();
        assert!(!stat.contains(") Z "), "{stat}");
        kill_process(pid(&daemon), Signal::KILL).unwrap();
    }
}

#[test]
fn commands_at_once_share_one_keeper_and_each_has_a_login() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    answer(kept(&sandbox, &["test.ping", "--persist=0"]));
    for round in ["first", "second"] {
        let folder = server.files.text_path(round);
        let meet = format!("mkdir -p {folder}/$$; until [ $(ls {folder} | wc -l) = 3 ]; do sleep 0.1; done");
        for running in [(); 3].map(|()| kept(&sandbox, &["cmd.run", &meet]).spawn()) {
            running.wait().success();
        }
        let rows = connections(&sandbox);
        assert!(rows.len() == 3 && rows.iter().all(|row| row["keeper_pid"] == rows[0]["keeper_pid"]), "{rows:?}");
        assert_eq!(server.logins(), 4);
    }
}

#[test]
fn the_command_asks_for_a_passphrase_once() {
    let server = Sshd::start();
    let key = server.files.key("locked", &["-N", "sesame", "-a", "1"]);
    server.authorize(&key);
    let sandbox = server.sandbox(&[&format!("priv: {}", key.path.display())]);
    let first = kept(&sandbox, &["-r", "true"]).spawn_on_terminal();
    first.answer("Enter passphrase", "sesame");
    first.wait().success().lacks("sesame");
    kept(&sandbox, &["-r", "true"]).run().success();
    sandbox.natron(&["connections", "close"]).run().success();
    kept(&sandbox, &["-r", "true"]).run().exits(20).stderr_has("needs its passphrase");
}

#[test]
fn each_command_brings_its_own_agent() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["priv: agent-forwarding"]);
    sandbox.append("config/roster", server.entry("other", &[]));
    sandbox.ssh(&["other", "--persist=10m", "-r", "true"]).run().success();
    let socket = sandbox.text_path("agent");
    let _agent = sandbox.program("ssh-agent").args(["-D", "-a", &socket]).spawn();
    wait_until("the agent listens", || sandbox.path("agent").exists());
    let with_agent = |command: Cmd| command.env("SSH_AUTH_SOCK", &socket).run();
    with_agent(sandbox.program("ssh-add").arg(&server.key.path)).success();
    for _ in 0..2 {
        with_agent(kept(&sandbox, &["-r", "true"])).success();
    }
    assert_eq!(server.logins(), 2);
    with_agent(sandbox.program("ssh-add").arg("-D")).success();
    with_agent(kept(&sandbox, &["-r", "true"])).exits(20).stderr_has("login refused");
}

#[test]
fn other_routes_and_servers_are_kept_too() {
    let (server, dropbear) = (Sshd::builder().setting("MaxSessions 1").start(), Sshd::builder().start_dropbear());
    let jump = format!("ssh_options: ['ProxyJump={}@127.0.0.1:{}']", crate::support::user_name(), server.port());
    let ways = [(&server, "ssh_transport: openssh", 1), (&server, &jump, 2), (&dropbear, "timeout: 60", 1)];
    for (server, way, logins) in ways {
        let (sandbox, before) = (server.sandbox(&[way]), server.logins());
        assert_eq!(resident(&sandbox), resident(&sandbox));
        assert_eq!(server.logins() - before, logins, "{way}");
    }
    let sandbox = server.sandbox(&[]);
    resident(&sandbox);
    answer(kept(&sandbox, &["-r", "true"]));
    resident(&sandbox);
    assert_eq!(connections(&sandbox)[0]["uses"], 3);
}

#[test]
fn what_must_not_be_kept_is_not() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    kept(&sandbox, &["test.ping", "--wipe"]).run().exits(64).stderr_has("which --wipe forbids");
    kept(&sandbox, &["test.ping", "--read-only"]).run().exits(64).stderr_has("which --read-only forbids");
    kept(&sandbox, &["test.ping", "--persist=soon"]).run().exits(64).stderr_has("such as 30s");
    let forward = ["-r", "true", "--remote-port-forwards", "0:127.0.0.1:9"];
    kept(&sandbox, &forward).run().success().stderr_has("not kept: it forwards ports");
    sandbox.write("home/.ssh/known_hosts", format!("[127.0.0.1]:{} {}\n", server.port(), server.key.public()));
    kept(&sandbox, &["-r", "true", "-i"]).run().success().stderr_has("IDENTIFICATION HAS CHANGED");
    assert_eq!(connections(&sandbox), [] as [Value; 0]);

    sandbox.write("home/.ssh/known_hosts", server.known_hosts());
    sandbox.master("ssh_persist: 10m");
    for flags in [&["--wipe"][..], &["--wipe", "-W"], &["--wipe", "--read-only"]] {
        let thin = resident(&sandbox);
        sandbox.ssh(&["web1", "test.ping"]).args(flags).run().success();
        assert_eq!(connections(&sandbox), [] as [Value; 0]);
        await_exit(&thin);
    }
}

#[test]
fn the_systems_ssh_logs_in_afresh_after_any_edit_of_its_configuration() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["ssh_transport: openssh"]);
    for (domain, logins) in [("a", 1), ("a", 1), ("b", 2)] {
        sandbox.write("home/.ssh/config", format!("CanonicalDomains {domain}.invalid\n"));
        resident(&sandbox);
        assert_eq!(server.logins(), logins);
    }
}

#[test]
fn a_pre_flight_script_runs_once_after_the_thins_folder_is_removed() {
    let server = Sshd::start();
    let script = server.files.write("script", format!("echo run >>{}", server.files.text_path("runs")));
    let sandbox = server.sandbox(&[&format!("ssh_pre_flight: {}", script.display())]);
    resident(&sandbox);
    fs::remove_dir_all(server.thin_dir()).unwrap();
    assert_eq!(resident(&sandbox), resident(&sandbox));
    assert_eq!(server.files.read("runs"), "run\nrun\n");
}

#[test]
fn the_socket_needs_a_private_folder_with_a_short_path() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    fs::create_dir(sandbox.path("run/natron")).unwrap();
    fs::set_permissions(sandbox.path("run/natron"), fs::Permissions::from_mode(0o777)).unwrap();
    kept(&sandbox, &["-r", "true"]).run().success().stderr_has("is not a folder of your own with mode 0700");
    assert_eq!(fs::read_dir(sandbox.path("run/natron")).unwrap().count(), 0);

    let deep = sandbox.path(&"d".repeat(120));
    fs::create_dir(&deep).unwrap();
    for _ in 0..2 {
        // The keeper must not hold this further copy of the output open.
        let script = r#"exec "$0" ssh --persist 10m web1 -r true 7>&1"#;
        let command = sandbox.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_natron")]);
        command.env("XDG_RUNTIME_DIR", &deep).run().success();
    }
    assert_eq!(server.logins(), 2);
}

mod as_root {
    use super::*;
    use crate::support::{Kind, Lab};

    #[test]
    fn sudo_is_passed_once_and_nothing_listens() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(1, "echo 'Defaults:deploy requiretty' >/etc/sudoers.d/tty");
        let password = format!("passwd: {}", lab.password());
        for keys in [&["user: ops", "-priv", &password, "sudo: true"][..], &["user: deploy", "sudo: true"]] {
            let sandbox = lab.sandbox(keys);
            let thin = resident(&sandbox);
            assert_eq!(answer(kept(&sandbox, &["cmd.run", "id -un"])), "root");
            assert_eq!(resident(&sandbox), thin);
            let folder = format!("/proc/{}", thin.as_str().unwrap());
            assert!(!lab.sh(1, &format!("ls -l {folder}/fd")).contains("socket:"));
            sandbox.natron(&["connections", "close"]).run().success();
            wait_until("the thin has ended", || lab.try_sh(1, &format!("test -e {folder}/exe")).status != 0);
        }
    }

    #[test]
    fn another_user_cannot_use_the_socket_whatever_its_mode() {
        let server = Sshd::start();
        let sandbox = server.sandbox(&[]);
        answer(kept(&sandbox, &["-r", "true"]));
        let socket = fs::read_dir(sandbox.path("run/natron")).unwrap().next().unwrap().unwrap().path();
        sandbox.program("chmod").arg("-R").arg("a+rwX").arg(sandbox.path("")).run().success();
        let ask = "import os, socket, sys; os.seteuid(int(sys.argv[2])); s = socket.socket(socket.AF_UNIX)
s.connect(sys.argv[1])
try: s.send(b'\\0\\0\\0\\x0b\\x81\\xa4List\\x91\\x92\\xa1*\\xc0'); print(b'web1' in s.recv(999))
except OSError: print(False)";
        for (uid, is_answered) in [("0", "True\n"), ("65534", "False\n")] {
            sandbox.program("python3").args(["-c", ask]).arg(&socket).arg(uid).run().success().stdout_is(is_answered);
        }
    }
}
