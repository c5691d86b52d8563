//! Starting and stopping, and serving on whatever arrives.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::time::Duration;

use rustix::process::Signal;

use super::*;
use crate::support::wait_until;

#[test]
fn what_keeps_it_from_starting_is_named() {
    let mut master = natron_master("");
    let start = |master: &Master| master.natron("master", &["-d"]).run().exits(1);
    start(&master).stderr_has(&format!("port {} of 127.0.0.1 is in use", master.publish_port()));
    master.stop();

    let key = master.pki("master.pem");
    fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();
    start(&master).stderr_has(&format!("chmod 0400 {}", key.display()));
    fs::remove_file(&key).unwrap();
    start(&master).stderr_has("master.pem is missing");
    assert!(!key.exists());
    for (setting, cause) in [
        ("transport: ws", "zeromq or tcp"),
        ("ssl: true", "needs `transport: tcp`"),
        ("transport_opts: {tcp: {user: x}}", "cannot differ"),
        ("engines: [a]", "no engine would run"),
        ("schedule: {a: {seconds: 1}}", "the scheduled job a"),
        ("reactor: [a]", "a list of tags"),
        ("open_mode: true", "always checked"),
        ("interface: here", "an IP address"),
        ("user: nobody-at-all", "no such user"),
    ] {
        master.files.write("config/master.d/test.conf", setting);
        start(&master).stderr_has("test.conf:1").stderr_has(cause);
    }
}

#[test]
fn it_tells_systemd_and_stops_cleanly() {
    let master = Master::builder(Master::V3008).setting("worker_thread: 2").stopped();
    let (systemd, pid_file) = (UnixDatagram::bind(master.files.path("notify")).unwrap(), master.files.text_path("pid"));
    let daemon =
        master.natron("master", &["--pid-file", &pid_file]).env("NOTIFY_SOCKET", master.files.path("notify")).spawn();
    let mut message = [0; 7];
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    systemd.recv(&mut message).unwrap();
    assert_eq!((&message, master.files.read("pid")), (b"READY=1", format!("{}\n", daemon.pid())));
    daemon.signal(Signal::HUP);
    assert!(master.answers());
    daemon.signal(Signal::TERM);
    daemon.wait().success().stderr_has("did you mean `worker_threads`?");
    assert!(master.log().contains("The master stops") && !master.files.path("pid").exists());
    assert_eq!(fs::read_dir(master.files.path("root/sock")).unwrap().count(), 0);
}

fn shake_hands(port: u16, kind: &str) -> TcpStream {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL".to_vec();
    greeting.resize(64, 0);
    stream
        .write_all(&[&greeting, &b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03"[..], kind.as_bytes()].concat())
        .unwrap();
    stream.set_write_timeout(Some(Duration::from_millis(50))).unwrap();
    stream
}

fn peak_megabytes(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[test]
fn it_serves_on_within_bounded_memory_whatever_arrives() {
    let master = natron_master("auto_accept: true");
    let minions = [Minion::start("a", NATRON, &master, "")];
    wait_for_answers(&master, &["a"], &minions);
    let announce = |length: u64| [&b"\x01\0\x02"[..], &length.to_be_bytes()].concat();

    let mut held = Vec::new();
    for port in [master.publish_port(), master.ret_port()] {
        for noise in [&b""[..], b"GET / HTTP/1.1\r\n\r\n", &[0xff; 300]] {
            let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            stream.write_all(noise).unwrap();
            held.push(stream);
        }
        for kind in ["REQ", "SUB", "PUB"] {
            for frames in [
                announce(u64::MAX),
                vec![1; 9000],
                b"\x06\xff\xff\xff\xff\xff\xff\xff\xff".into(),
                b"\x01\0\0\x01\xc1".repeat(500),
            ] {
                held.push(shake_hands(port, kind));
                let _ = held.last().unwrap().write_all(&frames);
            }
        }
    }
    // A subscriber and a listener that never read, and 600 MB of messages that never end.
    held.push(shake_hands(master.publish_port(), "SUB"));
    let _listener = UnixStream::connect(master.files.path("root/sock/master_event_pub.ipc")).unwrap();
    let nearly_all = [announce(30 << 20), vec![0x90; (30 << 20) - 1]].concat();
    let hogs: Vec<_> = (0..20)
        .map(|_| shake_hands(master.ret_port(), "REQ"))
        .inspect(|mut hog| drop(hog.write_all(&nearly_all)))
        .collect();
    assert_eq!(ask(&master, &["a", "test.ping"]), json!({"a": true}));
    drop(hogs);
    for _ in 0..3 {
        assert_eq!(
            ask(&master, &["a", "cmd.run", "head -c 400000 /dev/zero | tr '\\0' x"])["a"].as_str().unwrap().len(),
            400_000
        );
    }
    assert!(peak_megabytes(master.pid()) < 300, "{} MB", peak_megabytes(master.pid()));

    let mut oversized = shake_hands(master.ret_port(), "REQ");
    oversized.set_write_timeout(None).unwrap();
    oversized.write_all(&[announce(65 << 20), vec![0; 65 << 20]].concat()).unwrap();
    let mut heard = Vec::new();
    wait_until("it says why", || {
        let mut piece = [0; 256];
        let count = oversized.read(&mut piece).unwrap();
        heard.extend(&piece[..count]);
        heard.ends_with(b"too large")
    });
}
