//! Syndics of either kind, under masters of either kind.

use super::outage::{Top, log_of};
use super::*;
use crate::support::{Sshd, user_name, wait_until};

const ORDERS: &str = "order_masters: true\nsyndic_wait: 2";

/// A master with a syndic and one minion, which is named after it.
struct Site {
    syndic: Option<(Cleanup, Running)>,
    minion: Minion,
    lower: Top,
    kind: &'static str,
}

/// The syndic takes its id from the minion's file.
fn write_identity(files: &Sandbox, id: &str) {
    files.write(
        "config/minion",
        format!("root_dir: {}\nid: {id}\nuser: {}\n{QUICK}", files.text_path("root"), user_name()),
    );
}

fn above(higher: &Master) -> String {
    format!(
        "syndic_master: 127.0.0.1\nsyndic_master_port: {}\nsyndic_log_file: /var/log/salt/syndic",
        higher.ret_port()
    )
}

impl Site {
    fn start(id: &str, kind: &'static str, higher: &Master, settings: &str) -> Self {
        let lower = Top::start(kind, &format!("{}\n{settings}", above(higher)));
        write_identity(&lower.master.files, id);
        // Salt's syndic would take the port of its own master.
        lower.master.files.append("config/minion", format!("publish_port: {}\n", higher.publish_port()));
        let minion = Minion::start(&format!("{id}-web"), NATRON, &lower.master, "");
        let mut site = Self { syndic: None, minion, lower, kind };
        site.start_syndic();
        site
    }

    fn start_syndic(&mut self) {
        self.syndic = Some(daemon(self.kind, "syndic", &self.lower.master.files, &[]));
    }

    fn logs(&self) -> String {
        log_of(&self.lower.master.files, "master") + &log_of(&self.lower.master.files, "syndic") + &self.minion.log()
    }
}

#[test]
fn ours_works_under_salts_master() {
    let rules = "external_auth: {sharedsecret: {ann: [{'*-web': [test.echo]}]}}\nsharedsecret: planted";
    let mut top = Top::start(Master::V3008, &format!("{ORDERS}\n{rules}"));
    let site = Site::start("east", NATRON, &top.master, "");
    site.lower.master.files.write(&format!("{}/minions/east-db", Master::PKI), top.master.public_pem());
    wait_until("the syndic has connected", || site.logs().matches("Connected to").count() > 1);
    top.wait_for(&["east-web"], || site.logs());
    top.outlast(&["east-web"], || site.logs(), Top::is_killed);
    assert_eq!(top.ask(&["-G", "id:east-web", "test.echo", "hello"])["east-web"], "hello");
    let as_ann = ["-a", "sharedsecret", "--username=ann", "--password=planted"];
    let echo = |target| top.master.salt(&as_ann).args(["-t1", target, "test.echo", "x"]).run();
    echo("*-web").stdout_has("east-web:\n    x");
    echo("east-db").stdout_has("the user ann may not run test.echo");
}

/// The syndic of 3008.4 hangs in its first request, under Salt's master too.
#[test]
fn salts_works_under_our_master() {
    let mut top = Top::start(NATRON, ORDERS);
    let site = Site::start("east", Master::V3006, &top.master, "");
    top.wait_for(&["east-web"], || site.logs());
    assert_eq!(top.ask(&["*", "test.ping"]), json!({"east-web": true}));
    assert_eq!(
        top.exec(&["-t1", "*", "cmd.run", "sleep 4; echo late"]).run().success().json(),
        json!({"east-web": "late"})
    );
    top.outlast(&["east-web"], || site.logs(), Top::is_killed);
}

#[test]
fn three_levels_lose_nothing_and_name_what_is_down() {
    let mut top = Top::start(NATRON, ORDERS);
    let own = Minion::start("own", NATRON, &top.master, "");
    let middle = Site::start("middle", NATRON, &top.master, ORDERS);
    let low = std::cell::RefCell::new(Site::start(
        "low",
        NATRON,
        &middle.lower.master,
        "publisher_acl_blacklist: {modules: [test.fib]}",
    ));
    let (ids, logs) = (["low-web", "middle-web", "own"], || middle.logs() + &low.borrow().logs() + &own.log());
    top.wait_for(&ids, logs);
    assert_eq!(top.ask(&["*", "test.ping"]), for_each(&ids, json!(true)));
    assert_eq!(top.ask(&["-G", "id:low-*", "test.echo", "x"]), json!({"low-web": "x"}));
    top.exec(&["nobody", "test.ping"]).run().exits(2);
    top.exec(&["-L", "low-web,nobody", "test.ping"]).run().exits(1).stderr_has("no key is accepted");
    top.exec(&["low-web", "test.fib", "3"]).run().exits(1).stdout_has("The syndic has not passed the job on");
    let events = listen(top.master.natron("run", &[]));
    top.ask(&["low-web", "event.send", "deploy/done"]);
    events.wait_for_stdout("\ndeploy/done\t");
    events.wait_for_stdout("syndic/middle/syndic/low/deploy/done\t");

    top.outlast(&ids, logs, Top::is_killed);
    top.outlast(&ids, logs, |_, end_job| low.borrow_mut().lower.is_killed(end_job));
    top.outlast(&ids, logs, |top, end_job| {
        low.borrow_mut().syndic = None;
        end_job();
        let output = top.exec(&["-t1", "*", "test.ping"]).run().exits(1);
        assert_eq!(output.json()["low-web"], "Minion did not return. [Not connected]");
        low.borrow_mut().start_syndic();
    });

    // A minion that is gone for good is forgotten.
    low.borrow().lower.master.natron("key", &["-yd", "low-web"]).run().success();
    assert_eq!(middle.lower.ask(&["*", "test.ping"]), json!({"middle-web": true}));
    assert_eq!(top.ask(&["*", "test.ping"]), json!({"middle-web": true, "own": true}));
}

#[test]
fn a_rosters_hosts_answer_beside_the_minions() {
    let (mut top, server) = (Top::start(NATRON, "order_masters: true\nsyndic_wait: 60"), Sshd::start());
    let agent = Minion::start("agent", NATRON, &top.master, "");
    let files = server.sandbox(&[]);
    files.master(&(above(&top.master) + "\nlog_level_logfile: info"));
    write_identity(&files, "ssh");
    // A host that was bootstrapped is still in the roster.
    files.roster(["agent", "bare"].map(|id| server.entry(id, &[])).concat());
    files.write("srv/salt/a.sls", "a: test.succeed_with_changes");
    wait_until("the minion has its key", || top.master.pki("minions/agent").exists());
    let _syndic = daemon(NATRON, "syndic", &files, &["--roster"]);
    let logs = || log_of(&files, "syndic") + &agent.log();
    wait_until("the syndic has connected", || logs().matches("Connected to").count() > 1);
    top.wait_for(&["agent", "bare"], logs);
    assert_eq!(top.ask(&["bare", "state.apply", "a"])["bare"].as_object().unwrap().len(), 1);
    assert_eq!(
        top.exec(&["-t1", "bare", "cmd.run", "sleep 4; echo late"]).run().success().json(),
        json!({"bare": "late"})
    );
    assert_eq!(top.ask(&["-G", "kernel:Linux", "test.ping"]), json!({"agent": true, "bare": true}));
    top.exec(&["-G", "kernel:Other", "test.ping"]).run().exits(2).stdout_has("The syndics know of none");
    for targeting in [&["-L", "agent,bare"][..], &["-b1", "*"]] {
        assert_eq!(top.ask(&[targeting, &["test.ping"]].concat()), json!({"agent": true, "bare": true}));
    }
    assert_eq!(top.exec(&["--preview-target", "-G", "kernel:Other"]).run().json(), json!(["bare"]));
    assert!(top.master.pki("minions/ssh-roster").exists());
    top.exec(&["bare", "test.ping,test.echo", ",", "x"]).run().exits(1).stdout_has("not supported over SSH");
    top.exec(&["--deadline=2", "bare", "cmd.run", "sleep 100"]).run().exits(1).stderr_has("deadline");
    top.outlast(&["agent", "bare"], logs, Top::is_killed);
    drop(server);
    top.exec(&["bare", "test.ping"]).run().exits(1).stdout_has("Connection refused");
}
