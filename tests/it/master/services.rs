//! Peers, presence, the cache's runners, and returners.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;

use super::*;
use crate::support::wait_until;

#[test]
fn minions_publish_and_run_what_the_master_allows() {
    let master = natron_master(
        "auto_accept: true\npresence_events: true\nloop_interval: 1\npeer: {'.*': [test.echo]}\npeer_run: {'.*': [manage.present]}",
    );
    let (events, ids) = (listen(master.natron("run", &[])), ["ours", "salts"]);
    let minions = [Minion::start("ours", NATRON, &master, ""), Minion::start("salts", Master::V3008, &master, "")];
    wait_for_answers(&master, &ids, &minions);
    assert_eq!(ask(&master, &["*", "publish.publish", "ours", "test.echo", "a"]), for_each(&ids, json!({"ours": "a"})));
    assert_eq!(ask(&master, &["*", "publish.runner", "manage.present"]), for_each(&ids, json!(ids)));
    for refused in [&["publish.publish", "*", "test.ping"][..], &["publish.runner", "jobs.list_jobs"]] {
        exec(&master, &["ours"]).args(refused).run().exits(1).stdout_has("`peer");
    }
    events.wait_for_stdout(r#"salt/presence/present	{"present": ["ours", "salts"]"#);

    assert_eq!(run(&master, &["cache.grains", "ours"])["ours"]["id"], "ours");
    assert_eq!(run(&master, &["cache.clear_grains", "ours"]), true);
    let grains = run(&master, &["cache.grains", "*"]);
    assert_eq!([&grains["ours"], &grains["salts"]["id"]], [&json!({}), &json!("salts")]);
    assert_eq!(run(&master, &["manage.not_present"]), json!([]));
}

#[test]
fn events_reach_a_file_and_wait_for_an_endpoint_without_their_secrets() {
    let (files, endpoint) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let master = natron_master(&format!(
        "auto_accept: true\nevent_return: [rawfile_json, webhook]\nevent_return_whitelist: ['salt/job/*/ret/*', first]
rawfile_json.filename: {}\nwebhook: {{url: 'http://{}/in', token: the-token}}",
        files.text_path("events"),
        endpoint.local_addr().unwrap()
    ));
    run(&master, &["event.send", "first"]);
    for status in ["503 Busy", "204 No Content"] {
        let (mut reader, mut head) = (BufReader::new(endpoint.accept().unwrap().0), String::new());
        while reader.read_line(&mut head).unwrap() > 2 {}
        let head = head.to_lowercase();
        let mut body = vec![0; head.split("content-length: ").nth(1).unwrap().lines().next().unwrap().parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        assert!(
            head.contains("bearer the-token") && serde_json::from_slice::<Value>(&body).unwrap()[0]["tag"] == "first"
        );
        write!(reader.get_mut(), "HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").unwrap();
    }

    master.files.write("srv/pillar/top.sls", "base: {'*': [a]}");
    master.files.write("srv/pillar/a.sls", "password: planted-word");
    let syslog = UnixDatagram::bind(files.path("log")).unwrap();
    let minions = [Minion::start(
        "web1",
        NATRON,
        &master,
        &format!("syslog.socket: {}\nsyslog.level: LOG_ERR", files.text_path("log")),
    )];
    wait_for_answers(&master, &["web1"], &minions);
    assert_eq!(
        ask(&master, &["--return=syslog", "web1", "pillar.get", "password", "unmask=True"])["web1"],
        "planted-word"
    );
    let mut line = vec![0; 4096];
    let length = syslog.recv(&mut line).unwrap();
    let line = String::from_utf8_lossy(&line[..length]);
    assert!(line.starts_with("<11>salt: {") && line.contains("pillar.get") && !line.contains("planted-word"), "{line}");
    wait_until("the return is stored", || files.read("events").contains("pillar.get"));
    assert!(!files.read("events").contains("planted-word") && !files.read("events").contains("salt/auth"));
}

mod as_root {
    use crate::support::{Kind, Lab};

    #[test]
    fn results_reach_postgresql() {
        let program = std::path::Path::new(env!("CARGO_BIN_EXE_natron"));
        let lab = Lab::start_with(Kind::Isolated, 1, "postgresql", program.parent().unwrap().to_str().unwrap());
        let stored = lab.sh(
            1,
            &format!(
                r#"pg_ctlcluster 15 main start; cd /; mkdir /srv/c
                echo "returner.pgjsonb: {{host: 127.0.0.1, pass: \"it's\"}}" >/srv/c/minion
                su postgres -c psql >/dev/null <<'END'
CREATE USER salt PASSWORD 'it''s'; CREATE DATABASE salt OWNER salt;
\c salt
SET ROLE salt;
CREATE TABLE salt_returns (fun text, jid text, return jsonb, id text, success varchar(10), full_ret jsonb);
END
                {} call --local -c /srv/c --return pgjsonb cmd.run "printf \"a');\\\\\\\\b\"" python_shell=True >/dev/null
                su postgres -c 'psql -At salt' <<'END'
SELECT fun, success, left(return #>> '{{}}', 4) FROM salt_returns;
END"#,
                program.display()
            ),
        );
        assert_eq!(stored, "cmd.run|true|a');");
    }
}
