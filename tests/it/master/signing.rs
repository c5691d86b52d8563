//! Certificates that another host, the master or the controller signs.

use serde_json::json;

use super::*;
use crate::support::{Kind, Lab};

/// Makes an authority, and returns its policies: `web` for `asker` alone, and `other` for nobody.
fn authority(files: &Sandbox, asker: &str) -> String {
    let [key, certificate] = ["ca.key", "ca.crt"].map(|name| files.text_path(name));
    let words = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=ca"];
    files.program("openssl").args(words).args(["-keyout", &key, "-out", &certificate]).run().success();
    let (key, certificate) = (files.read("ca.key"), files.read("ca.crt"));
    let policy =
        |minions| json!({"minions": minions, "signing_private_key": key, "signing_cert": certificate, "O": "Set"});
    json!({"web": policy(asker), "other": policy("nobody")}).to_string()
}

fn states(folder: &str, server: &str, policy: &str) -> String {
    format!(
        "{folder}/key: {{x509.private_key_managed: [algo: ec]}}\n{folder}/{server}-{policy}.crt: {{x509.certificate_managed:
        [ca_server: {server}, signing_policy: {policy}, private_key: {folder}/key, CN: a, O: Asked]}}"
    )
}

/// The certificate state's comment.
fn comment(reports: &Value) -> &str {
    let mut all = reports.as_object().unwrap_or_else(|| panic!("{reports}")).iter();
    all.find(|(tag, _)| tag.contains("certificate_managed")).unwrap().1["comment"].as_str().unwrap()
}

#[test]
fn a_minion_or_the_master_signs_for_those_that_a_policy_names() {
    let scratch = Sandbox::new();
    let policies = format!("x509_signing_policies: {}", authority(&scratch, "L@ours,s3008"));
    let master =
        natron_master(&format!("auto_accept: true\npeer: {{'.*': [ca: [x509.sign_remote_certificate]]}}\n{policies}"));
    let minions = [("ca", NATRON, &*policies), ("ours", NATRON, &policies), ("s3008", Master::V3008, "")];
    let minions = minions.map(|(id, kind, settings)| Minion::start(id, kind, &master, settings));
    wait_for_answers(&master, &["ca", "ours", "s3008"], &minions);
    let apply = |id: &str, server, policy| {
        master.files.write("srv/salt/a.sls", states("{{ grains.scratch }}", server, policy));
        comment(&exec(&master, &[id, "state.apply", "a"]).run().json()[id]).to_owned()
    };
    for (id, server) in [("ours", "ca"), ("s3008", "ca"), ("ours", "controller")] {
        assert_eq!(apply(id, server, "web"), "The certificate has been created");
        assert_eq!(apply(id, server, "web"), "The certificate is in the correct state");
    }
    let issued = ask(&master, &["ours", "x509.read_certificate", &minions[1].files.text_path("root/ca-web.crt")]);
    assert_eq!([&issued["ours"]["subject_str"], &issued["ours"]["issuer_str"]], ["CN=a,O=Set", "CN=ca"]);
    assert!(apply("ours", "ca", "other").contains("minion not permitted"));
    // Whether the master answered would tell whether some minion's pillar matches.
    let guess = ["s3008", "publish.publish", "a:b", "x509.sign_remote_certificate", "arg=[web]", "tgt_type=pillar"];
    exec(&master, &guess).run();
    assert!(master.log().contains("s3008 may not target other minions by pillar"));
    assert!(apply("ca", "ours", "web").contains("`peer` setting must allow"));
}

mod as_root {
    use super::*;

    #[test]
    fn over_ssh_a_host_or_the_controller_signs_and_keeps_its_key() {
        let lab = Lab::up(Kind::Debian, 2);
        let sandbox = lab.sandbox(&[]);
        let policies = format!("x509_signing_policies: {}\n", authority(&sandbox, "web1"));
        sandbox.write("srv/pillar/top.sls", "base: {web2: [ca]}");
        sandbox.write("srv/pillar/ca.sls", &policies);
        let apply = |server, policy| {
            sandbox.write("srv/salt/a.sls", states("/srv", server, policy));
            comment(&sandbox.ssh(&["--out=json", "web1", "state.apply", "a"]).run().json()["web1"]).to_owned()
        };
        assert!(apply("web2", "web").contains("`peer` setting must allow"));
        sandbox.append("config/master", format!("\npeer: {{web1: [x509.sign_remote_certificate]}}\n{policies}"));
        for server in ["web2", "controller"] {
            assert_eq!(apply(server, "web"), "The certificate has been created");
            assert_eq!(apply(server, "web"), "The certificate is in the correct state");
            assert!(apply(server, "other").contains("minion not permitted"));
            let policy = sandbox.ssh(&["--out=json", "web1", "x509.get_signing_policy", "web", server]).run().json();
            assert_eq!(policy["web1"], json!({"signing_cert": sandbox.read("ca.crt"), "O": "Set"}));
        }
        let settings = sandbox.ssh(&["--out=json", "web1", "config.get", "x509_signing_policies"]).run().json();
        assert_eq!(settings["web1"], "");
    }
}
