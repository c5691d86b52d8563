//! `transport: tcp`, with Salt at either end.

use std::io::Read;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use super::outage::Top;
use super::*;
use crate::support::{Ports, stdout_of, wait_until};

/// The minions' certificate is of version 1, as the steps in Salt's manual make it.
fn certificates() -> Sandbox {
    let (files, key) = (Sandbox::new(), "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes");
    let script = format!(
        "for name in ca stranger; do openssl req -x509 {key} -subj /CN=$name -keyout $name.key -out $name.crt; done
        echo subjectAltName=IP:127.0.0.1 >master.ext
        for name in master minion; do
          openssl req {key} -subj /CN=$name -keyout $name.key |
            openssl x509 -req -CA ca.crt -CAkey ca.key -out $name.crt $([ $name = minion ] || echo -extfile master.ext)
        done"
    );
    stdout_of(Command::new("sh").args(["-ec", &script]).current_dir(files.path("")));
    files
}

fn ssl(files: &Sandbox, own: &str, authority: &str) -> String {
    let [certificate, key, authority] =
        [format!("{own}.crt"), format!("{own}.key"), format!("{authority}.crt")].map(|it| files.text_path(&it));
    format!("ssl: {{certfile: {certificate}, keyfile: {key}, ca_certs: {authority}, cert_reqs: CERT_REQUIRED}}")
}

fn serve_a_state(top: &Top, ids: &[&str], minions: &[Minion]) {
    let large = "0123456789".repeat(130_000);
    top.master.files.write("srv/salt/large", &large);
    top.master
        .files
        .write("srv/salt/a.sls", "{{ grains.scratch }}/{{ pillar.name }}: {file.managed: [source: 'salt://large']}");
    top.master.files.write("srv/pillar/top.sls", "base: {'*': [a]}");
    top.master.files.write("srv/pillar/a.sls", "name: {{ grains.id }}");
    top.ask(&["-L", &ids.join(","), "state.apply", "a"]);
    assert!(ids.iter().zip(minions).all(|(id, minion)| minion.files.read(&format!("root/{id}")) == large));
}

#[test]
fn our_master_serves_both_transports_and_checks_certificates() {
    let (pki, ports) = (certificates(), Ports::reserve(2));
    let own = format!("publish_port: {}, ret_port: {}", ports.first(), ports.first() + 1);
    let mut top = Top::start(NATRON, &format!("transport_opts: {{tcp: {{{own}, {}}}}}", ssl(&pki, "master", "ca")));
    let by_tcp = |id, kind, ssl: String| {
        let settings = format!("master: 127.0.0.1\nmaster_port: {}\ntransport: tcp\n{ssl}", ports.first() + 1);
        Minion::start_in(Sandbox::new(), id, kind, &settings)
    };
    let ids = ["ours", "s3006", "s3008", "zeromq"];
    let mut minions = Vec::from_iter(
        [NATRON, Master::V3006, Master::V3008]
            .into_iter()
            .zip(ids)
            .map(|(kind, id)| by_tcp(id, kind, ssl(&pki, "minion", "ca"))),
    );
    minions.push(Minion::start("zeromq", NATRON, &top.master, ""));
    let logs = || minions.iter().map(Minion::log).collect::<Vec<_>>().join("\n---\n");
    top.wait_for(&ids, logs);
    serve_a_state(&top, &ids, &minions);
    top.master.rotate_aes_key();
    assert_eq!(top.ask(&["-L", &ids.join(","), "test.ping"]), for_each(&ids, json!(true)));
    top.outlast(&["ours", "zeromq"], logs, Top::is_killed);
    top.wait_for(&ids, logs);
    // A salt-minion drops a return that is ready while it has no master.
    top.outlast(&ids, logs, |top, end_job| {
        top.is_killed(&|| ());
        top.wait_for(&ids, logs);
        end_job();
    });

    let refused = [
        (by_tcp("unknown", NATRON, ssl(&pki, "stranger", "ca")), "UnknownCA"),
        (by_tcp("doubting", NATRON, ssl(&pki, "minion", "stranger")), "the TLS handshake failed"),
        (by_tcp("plain", NATRON, String::new()), "the same `transport` and `ssl`"),
    ];
    for (minion, why) in &refused {
        assert!(eventually(|| minion.log().contains(why)), "{why}: {}", minion.log());
    }
    assert_eq!(fs::read_dir(top.master.pki("minions")).unwrap().count(), ids.len());
}

#[test]
fn a_job_reaches_only_the_subscribers_that_it_names() {
    let top = Top::start(NATRON, "transport: tcp");
    let minions = ["a", "b"].map(|id| Minion::start(id, NATRON, &top.master, "transport: tcp"));
    top.wait_for(&["a", "b"], || minions[0].log());
    let mut stranger = TcpStream::connect(("127.0.0.1", top.master.publish_port())).unwrap();
    // Under a new key, whoever hears a job signs in again.
    let sign_ins = |id| top.master.log().matches(&format!("{id} has signed in")).count();
    top.master.rotate_aes_key();
    assert_eq!(top.ask(&["a", "test.ping"]), json!({"a": true}));
    assert_eq!([sign_ins("a"), sign_ins("b")], [2, 1]);
    assert_eq!(top.ask(&["-G", "id:b", "test.ping"]), json!({"b": true}));
    stranger.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
    assert!(stranger.read(&mut [0]).is_err());
    wait_until("b has signed in again", || sign_ins("b") == 2);
}

fn our_minion_works_under(version: &'static str) {
    let pki = certificates();
    // With `ssl`, 3008.4 cannot reach its own pools of workers.
    let mut top =
        Top::start(version, &format!("transport: tcp\nworker_pools_enabled: false\n{}", ssl(&pki, "master", "ca")));
    let minions =
        [Minion::start("ours", NATRON, &top.master, &format!("transport: tcp\n{}", ssl(&pki, "minion", "ca")))];
    wait_until("it has connected", || minions[0].log().contains("Connected to"));
    top.wait_for(&["ours"], || minions[0].log());
    serve_a_state(&top, &["ours"], &minions);
    top.outlast(&["ours"], || minions[0].log(), Top::is_killed);
}

#[test]
fn our_minion_works_under_salt_3008() {
    our_minion_works_under(Master::V3008);
}

#[test]
fn our_minion_works_under_salt_3006() {
    our_minion_works_under(Master::V3006);
}
