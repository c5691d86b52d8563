//! Between a master's publish port and the minion: what is missed, held up or sent again.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::json;

use super::{Minion, ping, publish};
use crate::support::{Master, Ports, wait_until};

const GREETING_BYTES: usize = 64;
const READY: &[u8] = b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03SUB";

/// Stands in for the publish port.
struct Relay {
    port: Ports,
    /// Of what comes after the handshake: from the minion, and from the master.
    holds: [AtomicBool; 2],
    minion: Mutex<Option<TcpStream>>,
}

impl Relay {
    fn to(master: &Master) -> Arc<Self> {
        let relay = Arc::new(Self { port: Ports::reserve(1), holds: Default::default(), minion: Mutex::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, relay.port.first())).unwrap();
        let (shared, port) = (relay.clone(), master.publish_port());
        thread::spawn(move || {
            for minion in listener.incoming().flatten() {
                let Ok(master) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) else { continue };
                *shared.minion.lock().unwrap() = minion.try_clone().ok();
                for (way, (from, to)) in [(&minion, &master), (&master, &minion)].into_iter().enumerate() {
                    let (relay, from, to) = (shared.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || relay.pass(way, from, to));
                }
            }
        });
        relay
    }

    fn pass(&self, way: usize, mut from: TcpStream, mut to: TcpStream) {
        let _ = std::io::copy(&mut (&from).take((GREETING_BYTES + READY.len()) as u64), &mut to);
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            wait_until("the relay goes on", || !self.holds[way].load(Ordering::SeqCst));
            let _ = to.write_all(&bytes[..count]);
        }
        let _ = to.shutdown(Shutdown::Both);
    }

    fn minion(&self, master: &Master, settings: &str) -> Minion {
        Minion::new(&[master.ret_port()], &format!("publish_port: {}\n{settings}", self.port.first()))
    }
}

fn read_frame(stream: &mut TcpStream) -> Vec<u8> {
    let mut read = |count| {
        let mut bytes = vec![0; count];
        stream.read_exact(&mut bytes).map(|()| bytes).unwrap()
    };
    let flags = read(1);
    let length = read(if flags[0] & 2 == 0 { 1 } else { 8 });
    let body = read(length.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)));
    [flags, length, body].concat()
}

/// The job that `publish` sends, as it is on the wire.
fn record(master: &Master, publish: impl FnOnce()) -> Vec<u8> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, master.publish_port())).unwrap();
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL".to_vec();
    greeting.resize(GREETING_BYTES, 0);
    stream.write_all(&greeting).unwrap();
    stream.read_exact(&mut greeting).unwrap();
    stream.write_all(READY).unwrap();
    read_frame(&mut stream);
    stream.write_all(b"\0\x01\x01\x04\x07\x04PING\0\0").unwrap();
    read_frame(&mut stream);
    publish();
    read_frame(&mut stream)
}

fn a_missed_job_is_not_run(master: &Master, ping: impl Fn(), start_job: impl FnOnce(&str)) {
    let relay = Relay::to(master);
    let mut minion = relay.minion(master, "");
    minion.start();
    minion.wait_for(0, "connected", "");
    (0..3).for_each(|_| ping());
    minion.stop();
    let mark = master.files.text_path("mark");
    let missed = record(master, || start_job(&format!("touch {mark}")));

    minion.start();
    minion.wait_for(0, "connected", "");
    relay.minion.lock().unwrap().as_ref().unwrap().write_all(&missed).unwrap();
    ping();
    assert!(minion.log().contains("it was published before this minion connected"), "{}", minion.log());
    assert!(!minion.log().contains("runs cmd.run"), "{}", minion.log());
}

#[test]
fn a_job_that_was_missed_cannot_be_sent_again_under_natrons_master() {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start_natron();
    let exec = |words: &[&str]| drop(master.natron("exec", &["-t60", "web1"]).args(words).run().success());
    a_missed_job_is_not_run(&master, || exec(&["test.ping"]), |line| exec(&["--async", "cmd.run", line]));
}

#[test]
fn a_job_that_was_missed_cannot_be_sent_again_under_salt_master() {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start();
    // The minion takes a job from the last moments before it connects, so a second client puts some time between them.
    let start_job = |line: &str| {
        publish(&master, json!([{"fun": "cmd.run", "arg": [line], "wait": false}]));
        publish(&master, json!([{"fun": "test.ping", "wait": false}]));
    };
    a_missed_job_is_not_run(&master, || ping(&master), start_job);
}

#[test]
fn it_is_connected_only_once_the_master_has_its_subscription() {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start();
    let relay = Relay::to(&master);
    relay.holds[0].store(true, Ordering::SeqCst);
    let mut minion = relay.minion(&master, "auth_timeout: 3");
    minion.start();
    let gave_up = format!("port {}: no answer", relay.port.first());
    minion.wait_until("an outcome", || [&gave_up, "Connected to"].iter().any(|text| minion.log().contains(text)));
    assert!(!minion.log().contains("Connected to"), "{}", minion.log());
    relay.holds[0].store(false, Ordering::SeqCst);
    minion.wait_for(0, "connected", "");
    ping(&master);
}

#[test]
fn a_job_outlasts_the_next_rotation_of_natrons_master() {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start_natron();
    let relay = Relay::to(&master);
    let mut minions = [relay.minion(&master, ""), Minion::new(&[master.ret_port()], "id: web2")];
    for minion in &mut minions {
        minion.start();
        minion.wait_for(0, "connected", "");
    }
    relay.holds[1].store(true, Ordering::SeqCst);
    for word in ["first", "second"] {
        master.rotate_aes_key();
        master.natron("exec", &["--async", "web1", "file.touch", &master.files.text_path(word)]).run().success();
        master.natron("exec", &["-t60", "web2", "test.ping"]).run().success();
    }
    relay.holds[1].store(false, Ordering::SeqCst);
    master.natron("exec", &["-t60", "web1", "test.ping"]).run().success();
    assert_eq!(minions[0].log().matches("runs file.touch").count(), 2, "{}", minions[0].log());
}
