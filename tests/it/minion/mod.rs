//! `natron minion`, against real masters and a mock one.

mod beacons;
mod daemon;
mod delivery;
mod forgery;
mod jobs;
mod masters;
mod names;
mod schedule;
mod settings;

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Cmd, Master, Running, Sandbox, eventually};

const PKI: &str = "root/etc/salt/pki/minion";
const CACHE: &str = "root/var/cache/salt/minion/natron";
/// Short waits, and a log that tells of every job.
const QUICK: &str = "\
acceptance_wait_time: 0.3
recon_default: 100
recon_max: 400
random_reauth_delay: 0
log_level: info
";

/// The minion `web1`.
pub struct Minion {
    process: Option<Running>,
    files: Sandbox,
}

impl Minion {
    /// Its masters are on these loopback ports.
    pub fn new(ports: &[u16], settings: &str) -> Self {
        let minion = Self { process: None, files: Sandbox::new() };
        minion.configure(ports, settings);
        minion
    }

    fn configure(&self, ports: &[u16], settings: &str) {
        let masters: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let root = self.files.text_path("root");
        self.files.write("config/minion", format!("root_dir: {root}\nid: web1\nmaster: {masters:?}\n{QUICK}"));
        self.files.write("config/minion.d/test.conf", settings);
    }

    fn command(&self) -> Cmd {
        self.files.natron(&["minion", "-c"]).arg(self.files.path("config"))
    }

    /// What `natron call --local` returns beside it, whether or not it succeeds.
    #[track_caller]
    fn call(&self, words: &[&str]) -> Value {
        let output = self.call_command(words).run();
        assert!(!output.stdout.is_empty(), "{}", output.stderr);
        output.json()["local"].take()
    }

    fn call_command(&self, words: &[&str]) -> Cmd {
        self.files.natron(&["call", "--local", "--out=json", "-c"]).arg(self.files.path("config")).args(words)
    }

    pub fn start(&mut self) {
        self.process = Some(self.command().spawn());
    }

    #[track_caller]
    fn stop(&mut self) {
        let process = self.process.take().unwrap();
        process.signal(Signal::TERM);
        process.wait().success();
    }

    fn log(&self) -> String {
        fs::read_to_string(self.files.path("root/var/log/salt/minion")).unwrap_or_default()
    }

    #[track_caller]
    fn wait_until(&self, what: &str, done: impl FnMut() -> bool) {
        assert!(eventually(done), "gave up waiting for {what}\n{}\n{}", self.status(), self.log());
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        self.wait_until(text, || self.log().contains(text));
    }

    fn status(&self) -> Value {
        let text = fs::read(self.files.path(CACHE).join("status.json")).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    /// Waits until it stands so with the master at `index`, and has an error that holds `cause`.
    #[track_caller]
    pub fn wait_for(&self, index: usize, state: &str, cause: &str) {
        self.wait_until(&format!("{state} {cause}"), || {
            let master = &self.status()["masters"][index];
            master["state"] == state && master["error"].as_str().unwrap_or_default().contains(cause)
        });
    }

    /// The ids of the jobs in one of its folders, `jobs` or `returns`.
    fn listed(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.files.path(CACHE).join(folder)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| !name.starts_with('.')).collect()
    }
}

/// Publishes each job with Salt's own client, in one process. See `client.py`.
#[track_caller]
pub fn publish(master: &Master, jobs: Value) -> Vec<Value> {
    let client = master.salt.program("python", &master.files).args(["-c", include_str!("client.py")]);
    client.arg(master.files.path("config/master")).stdin(jobs.to_string()).run().success().json_documents()
}

/// The events on a master's bus, from now on.
struct Events {
    _listener: Running,
    file: PathBuf,
}

impl Events {
    fn of_salt(master: &Master) -> Self {
        let file = master.files.write("events", "");
        let listener = master.salt.program("python", &master.files).args(["-c", include_str!("events.py")]);
        let listener = listener.arg(master.files.path("config/master")).arg(&file).spawn();
        listener.wait_for_stdout("listening");
        Self { _listener: listener, file }
    }

    /// The data of those whose tag starts so, and whose line holds `text`.
    fn all(&self, tag: &str, text: &str) -> Vec<Value> {
        let lines = fs::read_to_string(&self.file).unwrap();
        let meant = lines.lines().filter(|line| line.starts_with(tag) && line.contains(text));
        meant.filter_map(|line| serde_json::from_str(line.split_once('\t')?.1).ok()).collect()
    }

    /// The first of them, without its stamp.
    #[track_caller]
    fn wait_for(&self, tag: &str, text: &str) -> Value {
        let has_come = eventually(|| !self.all(tag, text).is_empty());
        assert!(has_come, "no event {tag} with {text} in:\n{}", fs::read_to_string(&self.file).unwrap());
        let mut data = self.all(tag, text).remove(0);
        data.as_object_mut().unwrap().remove("_stamp");
        data
    }
}

#[track_caller]
fn ping(master: &Master) {
    assert_eq!(publish(master, json!([{"fun": "test.ping"}]))[0]["return"], true);
}
