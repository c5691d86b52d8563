//! Starting and stopping, with no master to answer.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixDatagram;

use rustix::process::{Pid, Signal, kill_process};

use super::{CACHE, Minion, PKI};
use crate::support::Ports;

#[test]
fn it_goes_into_the_background_alone_and_stops_cleanly() {
    struct Stop(Pid);
    impl Drop for Stop {
        fn drop(&mut self) {
            let _ = kill_process(self.0, Signal::TERM);
        }
    }
    let ports = Ports::reserve(1);
    let minion = Minion::new(&[ports.first()], "");
    minion.command().args(["-d", "--pid-file", "run/pid"]).run().success();
    let pid: i32 = minion.files.read("home/run/pid").trim().parse().unwrap();
    let daemon = Stop(Pid::from_raw(pid).unwrap());
    minion.wait_for(0, "connecting", &format!("at 127.0.0.1 port {}: Connection refused", ports.first()));
    assert_eq!(minion.status()["pid"], pid);

    minion.command().run().exits(1).stderr_has(&format!("another minion (pid {pid}) is using"));
    minion.configure(&[ports.first()], "cachedir: /other");
    minion.command().run().exits(1).stderr_has(&format!("is using {}", minion.files.text_path(PKI)));

    drop(daemon);
    minion.wait_until("the pid file to go", || !minion.files.path("home/run/pid").exists());
    assert!(!minion.files.path(CACHE).join("status.json").exists());
}

#[test]
fn as_salt_minion_it_tells_systemd_and_names_what_is_wrong() {
    let ports = Ports::reserve(2);
    let (silent, chatty) = (ports.first(), ports.first() + 1);
    let listeners = [silent, chatty].map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap());
    // A folder too deep for a socket's path.
    let cache = "deep/".repeat(25);
    let settings = format!("auth_timeout: 1\nsnapper_states: true\ncachedir: /{cache}");
    let minion = Minion::new(&[silent, chatty], &settings);
    minion.files.write("config/grains", "[");
    minion.files.natron(&["links", "bin"]).run().success();
    let systemd = UnixDatagram::bind(minion.files.path("run/notify")).unwrap();
    let linked = minion.files.program(minion.files.path("home/bin/salt-minion"));
    let process = linked.env("NOTIFY_SOCKET", minion.files.path("run/notify")).spawn();

    process.wait_for_stderr("`snapper_states` is not supported");
    process.wait_for_stderr("Targets that depend on grains will not match");
    let mut word = [0; 7];
    systemd.recv(&mut word).unwrap();
    assert_eq!(&word, b"READY=1");
    let (mut caller, _) = listeners[1].accept().unwrap();
    caller.write_all(&b"HTTP/1.1 400 Bad Request\r\n".repeat(4)).unwrap();
    process.wait_for_stderr(&format!("port {chatty}: the ZeroMQ handshake failed"));
    process.wait_for_stderr(&format!("port {silent}: no answer within 1 s"));
    process.signal(Signal::HUP);
    process.signal(Signal::TERM);
    process.wait().success();
}

#[test]
fn it_does_not_start_on_settings_that_it_cannot_honour() {
    let ports = Ports::reserve(1);
    for (settings, complaint) in [
        ("schedule: {nightly: {}}", "test.conf:1: `schedule`: the scheduled job nightly: `function` is required"),
        ("beacons: {sh: []}", "test.conf:1: `beacons`: the beacon sh: natron has no sh beacon"),
        ("whitelist_module: [test]", "did you mean `whitelist_modules`?"),
        ("id: ../x", "not a safe file name"),
        ("verify_master_pubkey_sign: true", "master_sign.pub"),
    ] {
        Minion::new(&[ports.first()], settings).command().run().exits(1).stderr_has(complaint);
    }
}
