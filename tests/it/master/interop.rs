//! Unmodified salt-minions, and changing between the two masters.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::{SigningKey, wait_until};

const KINDS: [(&str, &str); 3] = [("ours", NATRON), ("s3006", Master::V3006), ("s3008", Master::V3008)];
const IDS: [&str; 3] = ["ours", "s3006", "s3008"];

const STATES: &str = "\
{% from 'site/map.jinja' import folder with context %}
{{ folder }}/conf:
  file.managed: [source: 'salt://site/conf.jinja', template: jinja, makedirs: true]
{{ folder }}/large:
  file.managed: [source: 'salt://site/large', mode: keep]
{{ folder }}/tree:
  file.recurse: [source: 'salt://site/tree', include_empty: true]
deploy/done:
  event.wait: [data: {version: 7}, watch: [file: {{ folder }}/conf]]
";

fn write_site(files: &Sandbox) -> Vec<u8> {
    files.write("srv/pillar/top.sls", "base: {'*': [own]}");
    files.write(
        "srv/pillar/own.sls",
        "secret: only for {{ grains.id }}\nmine_functions: {test.echo: [{{ grains.id }}]}",
    );
    files.write("srv/salt/top.sls", "base: {'*': [site]}");
    files.write("srv/salt/site/init.sls", STATES);
    files.write("srv/salt/site/map.jinja", "{% set folder = grains.scratch ~ '/site' %}");
    files.write("srv/salt/site/conf.jinja", "{{ pillar.secret }}\n");
    files.write("srv/salt/site/tree/a/b.txt", "grüße");
    fs::create_dir(files.path("srv/salt/site/tree/empty")).unwrap();
    let large: Vec<u8> = (0..1_300_000_u32).map(|n| (n % 251) as u8).collect();
    files.write("srv/salt/site/large", &large);
    large
}

#[test]
fn minions_of_each_kind_live_their_whole_life() {
    let mut master = natron_master("nodegroups: {salts: 'L@s3006,s3008'}");
    let large = write_site(&master.files);
    let events = listen(master.natron("run", &[]));
    let minions = KINDS.map(|(id, kind)| Minion::start(id, kind, &master, ""));

    wait_until("all are pending", || IDS.iter().all(|id| master.pki("minions_pre").join(id).exists()));
    exec(&master, &["*", "test.ping"]).run().exits(2);
    master.natron("key", &["-Ay"]).run().success();
    wait_for_answers(&master, &IDS, &minions);
    let each = |value: fn(&str) -> Value| IDS.iter().map(|id| (*id, value(id))).collect::<Value>();
    assert_eq!(ask(&master, &["*", "pillar.raw", "secret"]), each(|id| format!("only for {id}").into()));
    assert_eq!(
        ask(&master, &["-C", "N@salts and I@secret:*3008 or G@id:ours", "test.ping"]),
        json!({"ours": true, "s3008": true})
    );

    for changes in [true, false] {
        for (id, reports) in ask(&master, &["*", "state.apply"]).as_object().unwrap() {
            let as_expected = |report: &Value| report["result"] == true && (report["changes"] != json!({})) == changes;
            assert_eq!(
                reports.as_object().unwrap().values().filter(|report| as_expected(report)).count(),
                4,
                "{id}: {reports:#}"
            );
        }
    }
    master.files.write("home/text", "a=b\n");
    let copies = master.files.text_path("home/copies");
    fs::create_dir(&copies).unwrap();
    for (id, minion) in IDS.iter().zip(&minions) {
        assert_eq!(minion.files.read("root/site/conf"), format!("only for {id}\n"));
        assert_eq!(minion.files.read("root/site/tree/a/b.txt"), "grüße");
        assert!(
            minion.files.path("root/site/tree/empty").is_dir()
                && fs::read(minion.files.path("root/site/large")).unwrap() == large
        );
        events.wait_for_stdout(&format!("salt/minion/{id}/start\t"));
    }
    for id in ["ours", "s3008"] {
        master.natron("cp", &[id, "text", &format!("{copies}/{id}")]).run().success();
        master.natron("cp", &["-C", id, "../srv/salt/site/large", &format!("{copies}/{id}.d/")]).run().success();
        assert_eq!(master.files.read(&format!("home/copies/{id}")), "a=b\n");
        assert!(fs::read(format!("{copies}/{id}.d/large")).unwrap() == large);
    }
    ask(&master, &["*", "mine.update"]);
    wait_until("the mine is full", || run(&master, &["mine.get", "*", "test.echo"]) == each(|id| id.into()));
    assert_eq!(ask(&master, &["*", "mine.get", "*", "test.echo"]), for_each(&IDS, each(|id| id.into())));
    assert_eq!(
        exec(&master, &["-t1", "*", "cmd.run", "sleep 3; echo late"]).run().success().json(),
        for_each(&IDS, json!("late"))
    );
    let versions = json!({"Up to date": {"ours": "3008.4", "s3008": "3008.4"}, "Minion requires update": {"s3006": "3006.28"}, "Master": "3008.4"});
    let mut seen = run(&master, &["manage.versions", "-t30"]);
    assert_eq!(
        seen.as_object_mut().unwrap().remove("natron").unwrap()["Minions"],
        json!({"ours": env!("CARGO_PKG_VERSION")})
    );
    assert_eq!(seen, versions);
    ["salt/auth\t", "salt/key\t", "/new\t", "/ret/s3006\t", "deploy/done\t"]
        .iter()
        .for_each(|tag| events.wait_for_stdout(tag));

    master.stop();
    master.start_natron();
    wait_for_answers(&master, &IDS, &minions);

    // The first job after a rotation reaches all, without being sent again.
    master.rotate_aes_key();
    assert_eq!(ask(&master, &["*", "test.ping"]), for_each(&IDS, json!(true)));
    assert_eq!(master.log().matches("The publish key was made anew").count(), 1);

    // A key that comes back as another's must not let the first holder hear its jobs.
    let other = SigningKey::generate().public_pem;
    master.natron("key", &["-Dy"]).run().success();
    IDS.iter().for_each(|id| fs::write(master.pki("minions").join(id), &other).unwrap());
    master.files.append("config/master.d/test.conf", "gather_job_timeout: 1\n");
    exec(&master, &["-t1", "*", "cmd.run", &format!("touch {copies}/heard")])
        .run()
        .exits(1)
        .stdout_has("Minion did not return");
    wait_until("all were denied", || IDS.iter().all(|id| master.pki("minions_denied").join(id).exists()));
    assert!(!master.files.path("home/copies/heard").exists());
}

#[test]
fn minions_fail_over_between_masters_that_share_a_signing_key() {
    let key = SigningKey::generate();
    let mut first = Master::builder(Master::V3008).setting("auto_accept: true").signing_key(&key).start_natron();
    // Salt looks for its master's connection by the publish port, so both have the same.
    let ports = format!("ret_port: {}\npublish_port: {}", first.ret_port(), first.publish_port());
    let second = Master::builder(Master::V3008).setting(&format!("auto_accept: true\ninterface: 127.0.0.2\n{ports}"));
    let second = second.setting("master_use_pubkey_signature: true").signing_key(&key).stopped();
    // This one has only the signature, as a master should that is not trusted with the signing key.
    second.natron("key", &["--gen-keys=master", "--gen-keys-dir"]).arg(second.pki("")).run().success();
    second.natron("key", &["--gen-signature"]).run().success();
    fs::remove_file(second.pki("master_sign.pem")).unwrap();
    let serving = second.natron("master", &["--log-level=info"]).spawn();
    serving.wait_for_stderr("is the master on 127.0.0.2");

    let settings = format!(
        "master: [127.0.0.1, 127.0.0.2]\nmaster_type: failover\nverify_master_pubkey_sign: true\n{}\n\
        master_alive_interval: 2\nmaster_tries: -1\nretry_dns: 0\nauth_timeout: 2\nauth_tries: 1",
        ports.replace("ret_port", "master_port")
    );
    let minions = KINDS.map(|(id, kind)| {
        let files = Sandbox::new();
        files.write("root/etc/salt/pki/minion/master_sign.pub", &key.public_pem);
        Minion::start_in(files, id, kind, &settings)
    });
    wait_for_answers(&first, &IDS, &minions);
    first.stop();
    wait_for_answers(&second, &IDS, &minions);
    assert_ne!(first.public_pem(), second.public_pem());
}

fn serve_by_turns(release: &str, kinds: &[(&str, &str)]) {
    let mut master = Master::builder(release).setting("auto_accept: true").start();
    master.files.write("srv/pillar/top.sls", "base: {}");
    let ids: Vec<_> = kinds.iter().map(|(id, _)| *id).collect();
    let mine = "mine_functions: {test.echo: [kept]}";
    let minions: Vec<_> = kinds.iter().map(|(id, kind)| Minion::start(id, kind, &master, mine)).collect();
    let answer_salt = |master: &Master| {
        let answers = || master.salt(&["--out=json", "--static", "-t2", "*", "test.ping"]).run().stdout;
        wait_until("the minions answer salt-master", || {
            serde_json::from_str(&answers()).ok() == Some(for_each(&ids, json!(true)))
        });
    };
    answer_salt(&master);
    wait_until("Salt has the mine", || {
        run(&master, &["mine.get", "os:*", "test.echo", "grain"]) == for_each(&ids, json!("kept"))
    });
    let keys = |master: &Master| {
        (master.public_pem(), Vec::from_iter(ids.iter().map(|id| fs::read(master.pki("minions").join(id)).unwrap())))
    };
    let before = keys(&master);

    master.stop();
    master.files.write("config/master.d/test.conf", "auto_accept: false\n");
    master.start_natron();
    wait_for_answers(&master, &ids, &minions);

    master.stop();
    master.start_again();
    answer_salt(&master);
    assert_eq!(keys(&master), before);
}

#[test]
fn one_key_folder_is_served_by_salt_3008_then_natron_then_salt() {
    serve_by_turns(Master::V3008, &[KINDS[0], KINDS[2]]);
}

#[test]
fn one_key_folder_is_served_by_salt_3006_then_natron_then_salt() {
    serve_by_turns(Master::V3006, &KINDS[..2]);
}
