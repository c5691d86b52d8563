//! Every case in this folder gives what real Salt gave, over SSH, masterless, and on a minion of a real master.

mod files;
mod line_edits;
mod reactions;
mod runner;
mod safeguards;

use serde_json::{Value, json};

use crate::minion::{Minion, publish};
use crate::support::states::{Answer, Case, Job, Stage, cases};
use crate::support::{Cmd, Master, Salt, Sandbox, Sshd};

#[test]
fn over_ssh() {
    check_over_ssh(&cases(false));
}

#[test]
fn masterless() {
    check_masterless(&cases(false));
}

#[test]
fn on_a_minion() {
    check_on_a_minion(&cases(false));
}

mod as_root {
    use super::*;

    #[test]
    fn over_ssh() {
        check_over_ssh(&cases(true));
    }

    #[test]
    fn masterless() {
        check_masterless(&cases(true));
    }

    #[test]
    fn on_a_minion() {
        check_on_a_minion(&cases(true));
    }
}

fn each(jobs: &[Job], command: impl Fn() -> Cmd) -> Vec<Answer> {
    let answer = |job| {
        let output = command().args(["--out=jsonl", "state.apply"]).args(job).run();
        let record = output.json();
        (record["return"].clone(), record["retcode"].as_i64().unwrap_or_else(|| panic!("{job:?}: {output}")))
    };
    jobs.iter().map(answer).collect()
}

/// A user's machine with `web1` in its roster. The host's grains file and cache are in the server's scratch folder.
fn controller_of(server: &Sshd) -> Sandbox {
    let (conf_file, cachedir) = (server.files.text_path("config/minion"), server.files.text_path("cache"));
    server.sandbox(&[&format!("minion_opts: {{conf_file: {conf_file}, cachedir: {cachedir}}}")])
}

fn check_over_ssh(cases: &[Case]) {
    let server = Sshd::start();
    let files = controller_of(&server);
    Stage::new(cases, &files).agrees_with_salt(|jobs| each(jobs, || files.ssh(&["web1"])));
}

fn masterless_minion() -> Sandbox {
    let files = Sandbox::new();
    files.write("config/minion", files.read("config/master") + "id: web1\nenable_fqdns_grains: false\n");
    files
}

fn call(files: &Sandbox) -> Cmd {
    files.natron(&["call", "--local", "-c"]).arg(files.path("config"))
}

fn check_masterless(cases: &[Case]) {
    if std::env::var_os("RECORD_STATES").is_some() {
        record(cases);
    }
    let files = masterless_minion();
    Stage::new(cases, &files).agrees_with_salt(|jobs| each(jobs, || call(&files)));
}

fn check_on_a_minion(cases: &[Case]) {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start();
    let stage = Stage::new(cases, &master.files);
    let mut minion = Minion::new(&[master.ret_port()], "");
    minion.start();
    minion.wait_for(0, "connected", "");
    stage.agrees_with_salt(|jobs| {
        let answers = publish(&master, jobs.iter().map(|job| json!({"fun": "state.apply", "arg": job})).collect());
        answers.iter().map(|answer| (answer["return"].clone(), answer["retcode"].as_i64().unwrap_or(-1))).collect()
    });
}

fn record(cases: &[Case]) {
    let (salt, files) = (Salt::reference(), masterless_minion());
    let seen = Stage::new(cases, &files).play(|jobs| {
        let python = salt.program("python", &files).args(["-c", include_str!("salt_call.py")]);
        let output = python.arg(files.path("config/minion")).stdin(Value::from(jobs).to_string()).run().success();
        output.json_documents().into_iter().map(|answer| serde_json::from_value(answer).unwrap()).collect()
    });
    cases.iter().zip(&seen).for_each(|(case, seen)| case.record(seen));
}
