//! Runs that are cut short, and runs that meet.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, thread};

use rustix::process::Signal;

use super::site::*;
use crate::support::{Kind, Lab, Master, Running, wait_until};

/// Spares each run an upload.
const KEEP_CACHE: &str = "disable_wipe: true";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    /// The host never hears of the step.
    Before,
    During,
    /// The controller never hears the answer.
    After,
}

#[derive(Clone, Copy, Debug)]
enum Means {
    CtrlC,
    Kill,
    LostConnection,
}

/// Stands between natron and sshd, and holds all traffic once natron's log shows a step.
struct Relay {
    log: PathBuf,
    step: String,
    moment: Moment,
    passed_on: AtomicBool,
    held: AtomicBool,
    released: AtomicBool,
}

impl Relay {
    fn pump(&self, mut from: TcpStream, mut to: TcpStream, to_host: bool) {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let is_step = to_host && fs::read_to_string(&self.log).is_ok_and(|log| log.contains(&self.step));
            let is_answer = !to_host && self.passed_on.load(SeqCst);
            if (is_step && self.moment == Moment::Before) || is_answer {
                self.held.store(true, SeqCst);
                wait_until("the relay is released", || self.released.load(SeqCst));
            }
            self.passed_on.fetch_or(is_step, SeqCst);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
            self.held.fetch_or(is_step && self.moment == Moment::During, SeqCst);
        }
        let _ = to.shutdown(Shutdown::Both);
    }
}

/// A run that stands still at this moment of this step.
struct Stalled {
    run: Running,
    relay: Arc<Relay>,
    sockets: [TcpStream; 2],
    _user: User,
}

impl Stalled {
    fn at(master: &Master, host: Host, args: &[&str], step: &str, moment: Moment) -> Self {
        let (user, listener) = (User::new(&[host]), TcpListener::bind("127.0.0.1:0").unwrap());
        let (port, log) = (listener.local_addr().unwrap().port(), user.0.path("log"));
        user.0.roster(host.entry(&[&format!("port: {port}"), KEEP_CACHE]));
        user.0
            .trust(&host.lab.known_hosts().replace(&format!("]:{}", host.lab.port(host.number)), &format!("]:{port}")));
        let command = user.command(master, &["*", "--master=127.0.0.1", "--log-file-level=debug", "--log-file"]);
        let run = command.arg(&log).args(args).spawn();
        let [passed_on, held, released] = [false; 3].map(AtomicBool::new);
        let relay = Arc::new(Relay { log, step: format!(": step {step}\n"), moment, passed_on, held, released });
        let sockets =
            [listener.accept().unwrap().0, TcpStream::connect(("127.0.0.1", host.lab.port(host.number))).unwrap()];
        for (from, to) in [(0, 1), (1, 0)] {
            sockets[to].set_nodelay(true).unwrap();
            let (relay, ends) = (relay.clone(), [from, to].map(|end| sockets[end].try_clone().unwrap()));
            let [source, sink] = ends;
            thread::spawn(move || relay.pump(source, sink, from == 0));
        }
        wait_until(&format!("step {step}"), || relay.held.load(SeqCst));
        Self { run, relay, sockets, _user: user }
    }

    fn cut(self, means: Means) {
        match means {
            Means::CtrlC => {
                self.run.signal(Signal::INT);
                self.run.wait_for_stderr("Stopping the work");
            }
            Means::Kill => self.run.signal(Signal::KILL),
            Means::LostConnection => {}
        }
        if !matches!(means, Means::CtrlC) {
            self.sockets.iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        }
        self.relay.released.store(true, SeqCst);
        let output = self.run.wait();
        assert_ne!(output.status, 0, "{output}");
    }
}

#[test]
fn a_cut_at_any_step_leaves_no_key_without_its_host_and_a_rerun_completes_it() {
    let (master, lab) = (shared_master(), Lab::up(Kind::BusyBox, 1));
    let host = Host { id: "cut", lab: &lab, number: 1 };
    let user = User::new(&[host]);
    user.0.roster(host.entry(&[KEEP_CACHE]));
    user.bootstrap(master, &["*", "--remove"]).success();
    let bare = host.disk();
    let steps = [("inspect", "inspect"), ("make-key", "retire"), ("install", "remove")];
    for (row, (installing, removing)) in steps.into_iter().enumerate() {
        for (column, moment) in [Moment::Before, Moment::During, Moment::After].into_iter().enumerate() {
            // Each step and each moment meets each means.
            let means = [Means::CtrlC, Means::Kill, Means::LostConnection][(row + column) % 3];
            let cut = |args: &[&str], step| {
                Stalled::at(master, host, args, step, moment).cut(means);
                let accepted = key_in(master, "minions", host.id);
                assert!(accepted.is_empty() || accepted == host.public_key(), "{means:?} {moment:?} {step}");
            };
            cut(&[], installing);
            let key = host.public_key();
            user.bootstrap(master, &["*"]).success();
            assert!(key.is_empty() || key == host.public_key());
            assert_eq!(key_in(master, "minions", host.id), host.public_key());
            assert_eq!(host.status()["masters"][0]["state"], "connected");

            cut(&["--remove"], removing);
            user.bootstrap(master, &["*", "--remove"]).success();
            host.assert_disk_is(&bare);
            assert_eq!((key_in(master, "minions", host.id), host.minions()), (String::new(), String::new()));
        }
    }
    assert_never_pending(master, host.id);
}

#[test]
fn a_second_run_waits_for_the_first() {
    let (master, lab) = (shared_master(), Lab::up(Kind::BusyBox, 1));
    let host = Host { id: "twice", lab: &lab, number: 1 };
    let user = User::new(&[host]);
    let first = Stalled::at(master, host, &[], "install", Moment::Before);
    let second = user.command(master, &["*", "--master=127.0.0.1"]).spawn();
    second.wait_for_stderr("waiting for another bootstrap");
    first.relay.released.store(true, SeqCst);
    first.run.wait().success().stdout_has("start natron-minion");
    assert_eq!(changes(&second.wait().success(), host.id), [""; 0]);
}

#[test]
fn a_step_outlives_its_controller_and_a_killed_step_is_made_good() {
    let (master, lab) = (shared_master(), Lab::up(Kind::BusyBox, 1));
    let host = Host { id: "halfway", lab: &lab, number: 1 };
    let user = User::new(&[host]);
    // The installer calls it when the files are written, and the minion is not yet started.
    let tool = r"#!/bin/sh\n[ -e /hold ] && echo $PPID >/held\nwhile [ -e /hold ]; do sleep 0.1; done\n";
    host.sh(&format!("printf '{tool}' >/bin/chkconfig; chmod +x /bin/chkconfig"));
    let start_and_hold = || {
        host.sh("rm -f /held; touch /hold");
        let run = user.command(master, &["*", "--master=127.0.0.1"]).spawn();
        wait_until("the installer is held", || !host.sh("cat /held 2>/dev/null || true").is_empty());
        run
    };

    let run = start_and_hold();
    run.signal(Signal::KILL);
    wait_until("the login is gone", || host.sh("grep -ls '^/opt/dropbear' /proc/[0-9]*/cmdline").lines().count() == 1);
    host.sh("rm /hold");
    host.wait_until_connected(master.ret_port());

    user.0.roster(host.entry(&["grains: {role: new}"]));
    let run = start_and_hold();
    host.sh("kill -9 $(cat /held); rm /hold");
    run.wait().exits(20);
    assert_eq!(
        changes(&user.bootstrap(master, &["*"]).success(), host.id),
        ["enable natron-minion", "restart natron-minion"]
    );
    assert_eq!(ask(master, &[host.id], &["grains.get", "role"])[host.id], "new");
}
