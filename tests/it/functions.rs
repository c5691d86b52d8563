//! The execution functions, through `natron call`, and over SSH where they need a host of their own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Cmd, Kind, Lab, Output, Sandbox, wait_until};

const GETENT_ANSWERS: &str = "case $1 in
    hosts) echo $2 short reverse.example ;;
    ahosts | ahostsv4) echo 192.0.2.1 STREAM forward.example; echo 192.0.2.1 DGRAM ;;
    ahostsv6) echo ::ffff:192.0.2.1 STREAM forward.example ;;
    *) exit 2 ;;
esac";

/// A masterless minion. Its `getent` asks no DNS, and notes each question in `questions`.
struct Minion(Sandbox);

impl Minion {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let [root, files, questions] = ["root", "srv/salt", "questions"].map(|name| sandbox.text_path(name));
        sandbox.write("config/minion", format!("root_dir: {root}\nid: web1\nfile_roots: {{base: [{files}]}}\n"));
        let getent = format!("#!/bin/sh\necho \"$*\" >>{questions}\n{GETENT_ANSWERS}");
        fs::set_permissions(sandbox.write("bin/getent", getent), fs::Permissions::from_mode(0o755)).unwrap();
        Self(sandbox)
    }

    fn bare(&self, args: &[&str]) -> Cmd {
        let path = format!("{}:/usr/bin:/bin", self.0.text_path("bin"));
        self.0.natron(&["call", "-c"]).arg(self.0.path("config")).args(args).env("PATH", path)
    }

    fn command(&self, args: &[&str]) -> Cmd {
        self.bare(&["--local", "--out=json"]).args(args)
    }

    #[track_caller]
    fn run(&self, args: &[&str]) -> Output {
        self.command(args).run()
    }

    #[track_caller]
    fn value(&self, args: &[&str]) -> Value {
        self.run(args).success().json()["local"].take()
    }

    /// The ids that a command has written to `pids` in its home folder.
    fn pids(&self) -> Vec<String> {
        fs::read_to_string(self.0.path("home/pids")).unwrap_or_default().lines().map(Into::into).collect()
    }
}

fn is_running(pid: &String) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn without_ids(value: &mut Value) {
    for (key, inner) in value.as_object_mut().into_iter().flatten() {
        if ["pid", "__pub_pid", "__pub_jid"].contains(&key.as_str()) { *inner = json!(0) } else { without_ids(inner) }
    }
}

/// Each line is what `salt-call --local` 3008.4 answered, in this order and with these files.
#[test]
fn answers_are_those_of_salt_call() {
    let minion = Minion::new();
    minion.0.append("config/minion", "grains: {both: configured}\n");
    minion.0.write("config/grains", "os: Custom\nboth: file\nroles: [web, db]\nsite: {rack: 7, row: b}\n");
    minion.0.write("srv/salt/args.sh", "#!/bin/sh\nprintf \"<%s>\" \"$@\"; cat; echo err >&2; exit ${STATUS:-0}\n");
    minion.0.write("srv/salt/plain.sh", "echo plain\n");
    let mut differences = Vec::new();
    for line in include_str!("functions.jsonl").lines() {
        let salt: Value = serde_json::from_str(line).unwrap();
        let words: Vec<_> = salt["call"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
        let output = minion.run(&words);
        let mut natron = json!({ "call": words, "exit": output.status });
        if output.stdout.is_empty() {
            natron["stderr"] = output.stderr.split("\nhint: ").next().unwrap().trim().into();
        } else {
            natron["local"] = output.json()["local"].take();
        }
        without_ids(&mut natron);
        if natron != salt {
            differences.push(format!("salt:   {salt}\nnatron: {natron}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert_eq!(fs::read_dir(minion.0.path("tmp")).unwrap().count(), 0, "a script was left behind");
}

#[test]
fn a_command_runs_as_typed() {
    let minion = Minion::new();
    assert_eq!(minion.value(&["cmd.run", "true"]), "");
    assert_eq!(minion.value(&["cmd.run", "A=1 printenv A"]), "1");
    assert_eq!(minion.value(&["cmd.run", "{ echo a; }"]), "a");
    assert_eq!(minion.value(&["cmd.retcode", "[ -d / ]"]), 0);
    minion.run(&["cmd.run", "false"]).exits(1);
    minion.run(&["cmd.run", "name=echo hello"]).exits(1).stderr_has("hint: did you mean cmd=...?");
    minion.run(&["cmd.run", "ls", "/no/such"]).exits(1).stderr_has("does not exist");
    minion.command(&["cmd.run", "echo $0"]).env("SHELL", "/usr/sbin/nologin").run().success().stdout_has("/bin/sh");
}

#[test]
fn what_is_not_supported_runs_nothing() {
    let minion = Minion::new();
    for keyword in ["timout=1", "output_encoding=cp1252", "env=A=1"] {
        minion.run(&["cmd.run", "touch ran", keyword]).exits(1).stderr_has(keyword.split('=').next().unwrap());
    }
    let unused = crate::support::Ports::reserve(1);
    minion.0.append("config/minion", format!("master_port: {}\n", unused.first()));
    minion.bare(&["--master=127.0.0.1", "cmd.run", "touch ran"]).run().exits(1).stderr_has("--local");
    minion.run(&["cmd.script", "s3://bucket/a.sh"]).exits(1).stderr_has("s3://");
    minion.0.append("config/minion", "cmd_blacklist_glob: ['touch *']\n");
    minion.run(&["cmd.run", "touch ran"]).exits(1).stderr_has("not permitted");
    assert!(!minion.0.path("home/ran").exists());
}

/// Notes five processes: the shell, a child, one in its own session, a daemon, and one that ignores TERM.
const TREE: &str = "echo $$ >>pids
    sleep 600 & echo $! >>pids
    setsid sleep 600 & echo $! >>pids
    (setsid sleep 600 >/dev/null 2>&1 & echo $! >>pids)
    sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 600'";

#[test]
fn a_timeout_stops_the_whole_tree_and_fails() {
    let minion = Minion::new();
    minion
        .run(&["cmd.run", TREE, "timeout=3", "ignore_retcode=True"])
        .exits(1)
        .stdout_has(": Timed out after 3 seconds");
    assert_eq!(minion.pids().iter().map(is_running).collect::<Vec<_>>(), [false; 5]);
}

#[test]
fn a_signal_stops_the_whole_tree_and_removes_the_script() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let minion = Minion::new();
        let running = minion.command(&["cmd.exec_code", "sh", TREE]).spawn();
        wait_until("the tree has started", || minion.pids().len() == 5);
        running.signal(signal);
        running.wait().exits(status).stdout_is("");
        assert_eq!(minion.pids().iter().map(is_running).collect::<Vec<_>>(), [false; 5]);
        assert_eq!(fs::read_dir(minion.0.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn background_work_outlives_the_job() {
    let minion = Minion::new();
    let work = "for i in $(seq 1800); do [ -e go ] && break; sleep 0.1; done; echo $$ >>pids";
    minion.0.write("srv/salt/work.sh", work);
    minion.value(&["cmd.run", work, "bg=True"]);
    minion.value(&["cmd.script", "salt://work.sh", "bg=True"]);
    minion.value(&["cmd.run", &format!("({work}) >/dev/null 2>&1 &")]);
    let pid = minion.value(&["cmd.run_bg", work])["pid"].to_string();
    minion.0.write("home/go", "");
    wait_until("all four have finished", || minion.pids().len() == 4);
    assert!(minion.pids().contains(&pid));
    wait_until("the script is removed", || fs::read_dir(minion.0.path("tmp")).unwrap().count() == 0);
}

#[test]
fn a_daemon_that_was_stopped_vanishes() {
    let restart = "(sleep 600 >/dev/null 2>&1 & echo $! >pids); kill $(cat pids)
        while kill -0 $(cat pids) 2>/dev/null; do sleep 0.05; done; echo gone";
    assert_eq!(Minion::new().value(&["cmd.run", restart]), "gone");
}

#[test]
fn large_output_is_whole_or_an_error() {
    let minion = Minion::new();
    let text = minion.value(&["cmd.run", "seq 500000"]);
    assert!(text.as_str().unwrap().lines().eq((1..=500_000).map(|number| number.to_string())));
    minion.run(&["--max-output=1M", "cmd.run", "yes"]).exits(1).stderr_has("more than 1048576 bytes").stdout_is("");
    minion.run(&["--max-output=1M", "--out=jsonl", "cmd.run", "yes"]).exits(1).stdout_has("output_too_large");
}

#[test]
fn a_script_that_cannot_run_says_why() {
    let minion = Minion::new();
    minion.0.write("srv/salt/crlf.sh", "#!/bin/sh\r\necho a\r\n");
    minion.0.write("srv/salt/bom.sh", "\u{feff}#!/bin/sh\necho a\n");
    minion.run(&["cmd.script", "salt://crlf.sh"]).exits(1).stderr_has("salt://crlf.sh").stderr_has("CRLF");
    minion.run(&["cmd.script", "salt://bom.sh"]).exits(1).stderr_has("byte order mark");
    minion.run(&["cmd.script", "salt://none.sh"]).exits(1).stdout_has("cache_error").stderr_has("not found");
    minion.run(&["cmd.script", "salt://../../config/minion"]).exits(1).stderr_has("outside file_roots");
    minion.0.write("home/own/crlf.sh", "echo own");
    assert_eq!(minion.value(&["--file-root", "own", "cmd.script", "salt://crlf.sh"])["stdout"], "own");
}

#[test]
fn only_the_fqdn_grains_ask_for_names() {
    let minion = Minion::new();
    minion.value(&["test.ping"]);
    minion.value(&["grains.item", "id", "os", "host", "nodename", "ipv4", "dns", "virtual"]);
    assert!(!minion.0.path("questions").exists());
    let all = minion.value(&["-g"]);
    for name in ["os", "osarch", "kernel", "fqdn", "fqdns", "fqdn_ip4", "num_cpus", "mem_total", "ipv4", "virtual"] {
        assert!(!all[name].is_null(), "{name}");
    }
    let mut names: Vec<_> = all.as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(minion.value(&["grains.ls"]), json!(names));
}

#[test]
fn a_broken_grains_file_is_named_and_kept() {
    let minion = Minion::new();
    for (text, complaint) in [("a: 1\nb: [\n", "config/grains:"), ("role:web\n", "a space after the colon")] {
        minion.0.write("config/grains", text);
        minion.run(&["grains.get", "os"]).exits(1).stderr_has(complaint);
        minion.run(&["grains.setval", "c", "1"]).exits(1).stderr_has(complaint);
        assert_eq!(minion.0.read("config/grains"), text);
        assert_eq!(minion.value(&["test.ping"]), true);
    }
}

#[test]
fn no_change_of_grains_is_lost() {
    let minion = Minion::new();
    let runs: Vec<_> =
        (0..8).map(|item| minion.command(&["grains.append", "roles", &item.to_string()]).spawn()).collect();
    runs.into_iter().for_each(|run| drop(run.wait().success()));
    assert_eq!(minion.value(&["grains.get", "roles"]).as_array().unwrap().len(), 8);

    minion.value(&["grains.setvals", "{ports: {80: [a], 443: b}, disks: [{size: 1}], plain: 1}"]);
    assert_eq!(minion.value(&["grains.append", "ports:80", "c"])["ports"]["80"], json!(["a", "c"]));
    assert_eq!(minion.value(&["grains.set", "disks:0:size", "2"])["changes"], json!({ "disks": [{ "size": 2 }] }));
    minion.run(&["grains.append", "plain", "x"]).exits(1).stdout_has("The key plain is not a valid list");
    minion.run(&["grains.append", "plain:below", "x"]).exits(1);
}

#[test]
fn numbers_and_failures_for_testing() {
    let minion = Minion::new();
    assert_eq!(minion.value(&["test.fib", "10"])[0], 55);
    assert_eq!(minion.value(&["test.collatz", "3"])[0], json!([3, 10, 5.0, 16.0, 8.0, 4.0, 2.0]));
    minion.run(&["test.fib", "185"]).exits(1).stderr_has("184");
    minion.run(&["test.collatz", "0"]).exits(1);
    minion.run(&["test.exception", "oh no"]).exits(1).stderr_has("oh no");
    minion.run(&["test.raise_exception", "ValueError", "bad"]).exits(1).stderr_has("ValueError: bad");
    minion.run(&["test.assertion", "False"]).exits(1);
    minion.run(&["--retcode-passthrough", "test.retcode", "256"]).exits(1);
    minion.run(&["test.versions"]).success().stdout_has("Salt: 3008.4").stdout_has(env!("CARGO_PKG_VERSION"));
}

#[test]
fn salt_calls_flags_and_configuration() {
    let minion = Minion::new();
    minion.bare(&["--local", "test.ping"]).run().success().stdout_is("local:\n    True\n");
    assert_eq!(minion.value(&["--id", "007", "grains.get", "id"]), "007");
    minion.bare(&["-d", "cmd.run_a"]).run().success().stdout_has("cmd.run_all:\nRun a command").lacks("cmd.script");
    assert!(minion.value(&["sys.doc", "cmd.run"])["cmd.run"].as_str().unwrap().contains("timeout=None"));
    minion.bare(&["--local"]).run().exits(64);

    minion.0.write("config/minion", format!("root_dir: {}\n", minion.0.text_path("root")));
    minion.0.write("config/minion.d/local.conf", "file_client: local\n");
    minion.0.write("root/etc/salt/minion_id", "\u{feff}kept \r\n");
    let link = minion.0.path("salt-call");
    std::os::unix::fs::symlink(Path::new(env!("CARGO_BIN_EXE_natron")), &link).unwrap();
    minion.0.program(link).args(["grains.get", "id", "--out=txt"]).run().success().stdout_is("local: kept\n");
}

mod as_root {
    use super::*;

    #[track_caller]
    fn value(sandbox: &Sandbox, args: &[&str]) -> Value {
        sandbox.ssh(&["--out=json", "web1"]).args(args).run().success().json()["web1"].take()
    }

    #[test]
    fn names_that_no_file_has_come_from_getent() {
        let minion = Minion::new();
        minion.0.append("config/minion", "enable_fqdns_grains: true\n");
        let script = "hostname natron-unlisted; ip link set lo up; ip address add 192.0.2.1/24 dev lo
            PATH=$(realpath ../bin):$PATH exec $0 call --local --out=json \"$@\"";
        let names = ["grains.item", "fqdn", "domain", "fqdn_ip4", "fqdn_ip6", "fqdns"];
        let alone = minion.0.program("unshare").args(["--net", "--uts", "sh", "-ec", script]);
        let expected = json!({
            "fqdn": "forward.example", "domain": "example", "fqdn_ip4": ["192.0.2.1"], "fqdn_ip6": [],
            "fqdns": ["reverse.example"],
        });
        assert_eq!(alone.arg(env!("CARGO_BIN_EXE_natron")).args(names).run().success().json()["local"], expected);
    }

    #[test]
    fn runas_gives_the_users_ids_home_and_login_environment() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(1, "usermod -aG adm ops; echo 'echo Welcome; export FROM_PROFILE=yes' >>/home/ops/.profile");
        let sandbox = lab.sandbox(&[]);
        let identity = lab.sh(1, "id ops");
        let probe = "id; echo $PWD $HOME $USER $FROM_PROFILE; umask";
        let expected = format!("{identity}\n/home/ops /home/ops ops yes\n0027");
        assert_eq!(value(&sandbox, &["cmd.run", probe, "runas=ops", "umask=027"]), *expected);
        assert_eq!(value(&sandbox, &["cmd.run", "id -un; id -gn", "runas=nobody", "group=adm"]), "nobody\nadm");
        assert_eq!(value(&sandbox, &["cmd.exec_code", "sh", "stat -c '%U %a' $0", "runas=ops"]), "ops 500");

        let unprivileged = lab.sandbox(&["user: deploy"]);
        unprivileged.ssh(&["web1", "cmd.exec_code", "sh", "id", "runas=ops"]).run().exits(20).stdout_has("Only root");
        let refused = unprivileged.ssh(&["web1", "grains.setval", "a", "1"]).run();
        refused.exits(20).stdout_has("cannot write /etc/salt/grains");
    }

    #[test]
    fn scripts_run_where_temporary_folders_are_noexec() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(1, "for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o noexec,mode=1777 none $folder; done");
        let sandbox = lab.sandbox(&[]);
        sandbox.write("srv/salt/hello.sh", "#!/bin/bash -e\necho \"$(id -un) ${BASH_VERSION:+bash} $-\" \"$1\"\n");
        for user in ["root", "ops"] {
            let result = value(&sandbox, &["cmd.script", "salt://hello.sh", "'a b' c", &format!("runas={user}")]);
            assert_eq!(result["stdout"], *format!("{user} bash ehB a b"));
        }
        assert_eq!(lab.sh(1, "find /tmp /var/tmp /dev/shm -name '*.sh'"), "");
    }

    #[test]
    fn secrets_are_in_no_process_list_and_a_timeout_leaves_nothing() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&[]);
        let listing = "ps -efww; echo $TOKEN | tr a-z A-Z";
        let shown = value(&sandbox, &["cmd.run", listing, "env={TOKEN: hunter2}", "stdin=hunter2", "runas=ops"]);
        assert!(shown.as_str().is_some_and(|text| text.ends_with("HUNTER2") && !text.contains("hunter2")), "{shown}");

        sandbox.ssh(&["web1", "cmd.run", TREE, "timeout=3"]).run().exits(20).stdout_has("Timed out after 3 seconds");
        assert_eq!(lab.sh(1, "wc -l </root/pids; pgrep -cx sleep -r RS || true"), "5\n0");
    }

    #[test]
    fn grains_need_no_libc_and_the_roster_overrides_the_file() {
        let lab = Lab::up(Kind::BusyBox, 1);
        let name = lab.hostname(1);
        lab.sh(1, &format!("rm -f /etc/hosts; echo '127.0.1.1 {name}.lab.example {name}' >/etc/hosts"));
        let sandbox = lab.sandbox(&["grains: {role: roster}"]);
        value(&sandbox, &["grains.setvals", "{role: file, rack: 7}"]);
        assert_eq!(lab.sh(1, "cat /etc/salt/grains"), "rack: 7\nrole: file");
        let expected = json!({
            "id": "web1", "role": "roster", "rack": 7, "os": "BusyBox", "username": "root", "groupname": "root",
            "host": name, "domain": "lab.example", "fqdn_ip4": ["127.0.1.1"], "ip4_interfaces:lo:0": "127.0.0.1",
        });
        let all = value(
            &sandbox,
            &[&["grains.item"], &*Vec::from_iter(expected.as_object().unwrap().keys().map(|k| &**k))].concat(),
        );
        assert_eq!(all, expected);
    }
}
