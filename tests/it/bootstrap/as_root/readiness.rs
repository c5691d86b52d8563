//! What a successful bootstrap promises: every master has the key, and the very next job is answered.

use super::site::*;
use crate::support::{Kind, Lab, Master};

/// Salt's client, already started: its command line would give the minion another second.
const PINGER: &str = "
import sys, salt.client
client = salt.client.LocalClient(sys.argv[1])
print('ready', flush=True)
for line in sys.stdin:
    print('round', line.strip(), 'gave', client.cmd('fresh', 'test.ping', timeout=30), flush=True)
";

/// Each round starts a new minion. Every fifth begins with a bare host, and with the rotation that its removal asks for.
fn bootstrap_and_ping(master: &Master, ping: impl Fn(usize)) {
    let rounds = std::env::var("NATRON_ROUNDS").map_or(2, |count| count.parse().unwrap());
    let lab = Lab::up(Kind::BusyBox, 1);
    let host = Host { id: "fresh", lab: &lab, number: 1 };
    let user = User::new(&[host]);
    for round in 0..rounds {
        if round % 5 == 1 {
            user.bootstrap(master, &["*", "--remove"]).success();
        }
        user.0.roster(host.entry(&[&format!("grains: {{round: {round}}}")]));
        user.bootstrap(master, &["*"]).success().stdout_has("start natron-minion");
        ping(round);
    }
}

#[test]
fn a_ping_at_once_is_answered_under_natrons_master() {
    // With filtering, even natron's master needs the subscription. Bootstrap must also have the minion sign.
    let master = Master::builder(Master::V3008)
        .setting("zmq_filtering: true")
        .setting("require_minion_sign_messages: true")
        .start_natron();
    bootstrap_and_ping(&master, |_| drop(master.natron("exec", &["-t30", "fresh", "test.ping"]).run().success()));
}

#[test]
fn a_ping_at_once_is_answered_under_salt_master() {
    let master = Master::start(Master::V3008);
    let python = master.salt.program("python", &master.files).args(["-c", PINGER]);
    let pinger = python.arg(master.files.path("config/master")).spawn_on_terminal();
    pinger.wait_for_stdout("ready");
    bootstrap_and_ping(&master, |round| {
        pinger.type_text(&format!("{round}\n"));
        pinger.wait_for_stdout(&format!("round {round} gave {{'fresh': True}}"));
    });
}

#[test]
fn it_fails_until_each_master_has_the_key() {
    let first = Master::builder(Master::V3008).start_natron();
    let mut second = Master::builder(Master::V3008).stopped();
    std::fs::create_dir_all(second.pki("")).unwrap();
    for file in ["master.pem", "master.pub"] {
        std::fs::copy(first.pki(file), second.pki(file)).unwrap();
    }
    let lab = Lab::up(Kind::BusyBox, 1);
    let host = Host { id: "both", lab: &lab, number: 1 };
    let user = User::new(&[]);
    user.0.trust(&lab.known_hosts());
    user.0.roster(host.entry(&[&format!("minion_opts: {{master_port: {}}}", first.ret_port())]));
    let names = [&first, &second].map(|master| format!("--master=127.0.0.1:{}", master.ret_port()));
    let run = |on: &Master| user.command(on, &["*"]).args(&names).run();
    let lacking = format!("port {}: ", second.ret_port());

    run(&first).exits(20).stdout_has(&format!("{lacking}Connection refused"));
    second.start_natron();
    run(&first).exits(20).stdout_has(&format!("{lacking}it has not accepted the key"));
    first.natron("exec", &["-t30", "both", "test.ping"]).run().success();
    run(&second).success();
    assert_eq!(key_in(&second, "minions", "both"), key_in(&first, "minions", "both"));
    assert_eq!(changes(&run(&first).success(), "both"), [""; 0]);
}
