//! What a minion does with messages that no honest master sends.

use std::fs;

use super::{CACHE, Minion, PKI};
use crate::support::{Ports, Salt, Sandbox};

#[test]
fn bad_messages_are_refused_with_their_reason_and_the_minion_goes_on() {
    let (ports, files) = (Ports::reserve(2), Sandbox::new());
    let python = Salt::reference().program("python", &files).args(["-c", include_str!("mock_master.py")]);
    let mock = python.args([ports.first(), ports.first() + 1].map(|port| port.to_string())).spawn_on_terminal();
    let order = |statement: &str| mock.type_text(&format!("{statement}\n"));
    let answers = |jid: &str| {
        order(&format!("send(frame('{jid}'))"));
        mock.wait_for_stdout(&format!("got _return {jid}."));
    };
    mock.wait_for_stdout("ready");
    let mut minion = Minion::new(&[ports.first() + 1], "");
    minion.start();

    minion.wait_for(0, "connecting", "a message cannot be read");
    for (manner, state, reason) in [
        ("unsigned", "connecting", "the reply is not signed"),
        ("replayed", "connecting", "the reply answers another request"),
        ("forged", "refused", "not signed by the key in it"),
    ] {
        order(&format!("sign_in = '{manner}'"));
        minion.wait_for(0, state, reason);
        minion.wait_for_log(reason);
    }
    assert!(!minion.files.path(PKI).join("minion_master.pub").exists());
    order("sign_in = 'honest'");
    minion.wait_for(0, "connected", "");
    mock.wait_for_stdout("got _minion_event minion_start.");
    mock.wait_for_stdout("got _minion_event salt/minion/web1/start.");
    order("kept = frame('first'); send(kept)");
    mock.wait_for_stdout("got _return first.");

    for (statement, reason) in [
        ("send(kept)", "job first: it is a replay"),
        ("send(frame('bad1', signer=stranger))", "it is not signed by the master's key"),
        ("send(frame('bad2', signer=None))", "it is not signed; hint: leave `sign_pub_messages` on"),
        ("send(frame('bad3', key=unknown_key))", "a key that is no longer in use"),
        ("send(frame('../bad4'))", "no valid `jid`"),
        ("send(frame('bad5', serial=None))", "no valid `serial`"),
        ("send(frame('bad6', fun=7))", "no valid `fun`"),
        (r"send(frame('bad7', tgt_type='x\n[ERROR'))", r"the type 'x\n[ERROR' are not supported"),
        ("send(frame('bad8', tgt='not (', tgt_type='compound'))", "the compound target ends"),
        ("send(frame('bad9')[:-9])", "it is cut short"),
        (r"send(b'\x91' * 100000)", "nested more than 200 deep"),
        (r"send(b'\xdd\xff\xff\xff\xff')", "more than 2000000 values"),
        ("send(frame('first'))", "Job first has run already"),
    ] {
        order(statement);
        minion.wait_for_log(reason);
    }
    answers("second");

    // The return is sent again after each of these, until a reply is the master's own.
    order(r"instead += [b'\xc1', msgpack.packb('bad load'), msgpack.packb(b'\xff' * 80)]");
    answers("third");
    minion.wait_for_log("The return of job third is kept for later");

    let connections = |minion: &Minion| minion.log().matches("Connected to").count();
    order("send(bytes(65 << 20))");
    minion.wait_for_log("the connection was lost: message too large");
    minion.wait_until("a new connection", || connections(&minion) == 2);
    answers("fourth");

    minion.stop();
    minion.start();
    minion.wait_for(0, "connected", "");
    order("send(kept)");
    minion.wait_until("the replay to be refused", || minion.log().matches("job first: it is a replay").count() == 2);
    answers("fifth");
    let log = minion.log();
    let ran: Vec<_> =
        log.lines().filter(|line| line.contains(" runs ")).filter_map(|line| line.split("Job ").nth(1)).collect();
    let ran: Vec<_> = ran.iter().filter_map(|rest| rest.split(' ').next()).collect();
    assert_eq!(ran, ["first", "second", "third", "fourth", "fifth"]);

    // Returns get through when a job has cleared the cache, and when they cannot be written.
    let cache = minion.files.path(CACHE);
    order(&format!("send(frame('clear', fun='cmd.run', arg=['rm -rf {}; echo cleared']))", cache.display()));
    mock.wait_for_stdout("got _return cleared.");
    minion.wait_until("the outbox to empty", || minion.listed("returns").is_empty());
    minion.wait_for(0, "connected", "");
    fs::remove_dir(cache.join("returns")).unwrap();
    fs::write(cache.join("returns"), "").unwrap();
    answers("unsaved");
}
