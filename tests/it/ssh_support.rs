//! What the `ssh_*` tests share.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::support::{Key, Output, Sandbox, tool, wait_until};

/// Runs `echo in` on every host of the roster.
pub fn log_in(sandbox: &Sandbox, flags: &[&str]) -> Output {
    sandbox.ssh(flags).args(["--out=jsonl", "-r", "*", "echo in"]).run()
}

pub trait Verdicts {
    /// Every host ran the command of `log_in`.
    fn got_in(self) -> Self;
    /// Every host failed with this kind of error.
    fn failed_as(self, kind: &str) -> Self;
}

impl Verdicts for Output {
    #[track_caller]
    fn got_in(self) -> Self {
        let output = self.success();
        let records = output.json_documents();
        assert!(
            !records.is_empty() && records.iter().all(|record| record["return"]["stdout"] == "in\n"),
            "{records:?}"
        );
        output
    }

    #[track_caller]
    fn failed_as(self, kind: &str) -> Self {
        let output = self.exits(20);
        let records = output.json_documents();
        assert!(!records.is_empty() && records.iter().all(|record| record["error"] == kind), "{records:?}");
        output
    }
}

/// The roster line for these ssh options.
pub fn options(items: &[&str]) -> String {
    format!("ssh_options: {}", serde_json::json!(items))
}

pub fn fingerprint(sandbox: &Sandbox, key: &Key) -> String {
    let listed = sandbox.program("ssh-keygen").arg("-lf").arg(key.public_path()).run().success();
    listed.stdout.split(' ').nth(1).unwrap().to_owned()
}

/// Writes `KEY-cert.pub`, and returns its path.
pub fn certify(sandbox: &Sandbox, authority: &Key, key: &Key, terms: &[&str]) -> String {
    let keygen = sandbox.program("ssh-keygen").args(["-I", "test", "-s"]).arg(&authority.path);
    keygen.args(terms).arg(key.public_path()).run().success();
    format!("{}-cert.pub", key.path.display())
}

/// A real ssh-agent.
pub struct Agent {
    process: Child,
    pub socket: PathBuf,
}

impl Agent {
    pub fn holding(sandbox: &Sandbox, keys: &[&Key]) -> Self {
        let socket = sandbox.path("run/agent");
        let process = Command::new(tool("ssh-agent")).arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap();
        let agent = Self { process, socket };
        wait_until("the agent listens", || std::os::unix::net::UnixStream::connect(&agent.socket).is_ok());
        let add = sandbox.program("ssh-add").env("SSH_AUTH_SOCK", &agent.socket);
        add.args(keys.iter().map(|key| &key.path)).run().success();
        agent
    }

    pub fn option(&self) -> String {
        format!("IdentityAgent={}", self.socket.display())
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
