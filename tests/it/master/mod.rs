//! `natron master` and its commands, with minions of Salt's and our own.

mod api;
mod as_root;
mod commands;
mod habits;
mod interop;
mod operation;
mod orchestration;
mod outage;
mod proxies;
mod reactor;
mod safeguards;
mod salts_commands;
mod secrets;
mod services;
mod signing;
mod ssh;
mod syndics;
mod tcp;
mod undo;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Cleanup, Cmd, Master, Running, Salt, Sandbox, eventually};

const NATRON: &str = "natron";
/// Short waits, and no work that the tests do not need.
const QUICK: &str = "\
acceptance_wait_time: 1
acceptance_wait_time_max: 1
recon_default: 100
recon_max: 400
random_reauth_delay: 0
enable_fqdns_grains: false
enable_gpu_grains: false
log_level: quiet
log_level_logfile: info
sock_dir: /sock
";

/// A running minion. Its kind is [`NATRON`] or a release of Salt.
struct Minion {
    _process: (Cleanup, Running),
    files: Sandbox,
}

impl Minion {
    fn start(id: &str, kind: &str, master: &Master, settings: &str) -> Self {
        Self::start_in(
            Sandbox::new(),
            id,
            kind,
            &format!("master: 127.0.0.1\nmaster_port: {}\n{settings}", master.ret_port()),
        )
    }

    fn start_in(files: Sandbox, id: &str, kind: &str, settings: &str) -> Self {
        let (root, user) = (files.text_path("root"), crate::support::user_name());
        files.write(
            "config/minion",
            format!("root_dir: {root}\nid: {id}\nuser: {user}\ngrains: {{scratch: {root}}}\n{QUICK}{settings}\n"),
        );
        Self { _process: daemon(kind, "minion", &files, &[]), files }
    }

    fn log(&self) -> String {
        let log = fs::read_to_string(self.files.path("root/var/log/salt/minion")).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }
}

/// `natron ROLE` or `salt-ROLE`, killed with all its processes when it is dropped.
fn daemon(kind: &str, role: &str, files: &Sandbox, args: &[&str]) -> (Cleanup, Running) {
    let program = if kind == NATRON {
        files.natron(&[role])
    } else {
        Salt::version(kind).program(&format!("salt-{role}"), files)
    };
    let process = program.arg("-c").arg(files.path("config")).args(args).spawn();
    (Cleanup::new(&["kill", "-s", "KILL", "--", &format!("-{}", process.pid())]), process)
}

fn natron_master(settings: &str) -> Master {
    Master::builder(Master::V3008).setting(settings).start_natron()
}

/// `natron exec`, answering in one JSON document.
fn exec(master: &Master, args: &[&str]) -> Cmd {
    master.natron("exec", &["--out=json", "--static"]).args(args)
}

#[track_caller]
fn ask(master: &Master, args: &[&str]) -> Value {
    exec(master, &["--timeout=30"]).args(args).run().success().json()
}

#[track_caller]
fn run(master: &Master, args: &[&str]) -> Value {
    master.natron("run", &["--out=json"]).args(args).run().success().json()
}

fn for_each(ids: &[&str], value: Value) -> Value {
    ids.iter().map(|id| (*id, value.clone())).collect()
}

/// A minion that is still connecting misses a job, so this asks until all have answered one.
#[track_caller]
fn wait_for_answers(master: &Master, ids: &[&str], minions: &[Minion]) {
    master.files.write("config/Saltfile", "salt: {gather_job_timeout: 1}");
    let ping = || {
        exec(
            master,
            &["-t2", "--saltfile", &master.files.text_path("config/Saltfile"), "-L", &ids.join(","), "test.ping"],
        )
        .run()
    };
    let answered = eventually(|| {
        Some(ping()).is_some_and(|output| output.status == 0 && output.json() == for_each(ids, json!(true)))
    });
    assert!(
        answered,
        "{}\n{}\n{}",
        ping(),
        master.log(),
        minions.iter().map(Minion::log).collect::<Vec<_>>().join("\n---\n")
    );
}

/// `natron run state.event`, once it listens.
fn listen(command: Cmd) -> Running {
    let listener = command.args(["-l", "info", "state.event"]).spawn();
    listener.wait_for_stderr("Listening for events");
    listener
}
