//! What is refused before any host is contacted.

use crate::support::{Master, Ports, Sandbox, SigningKey};

/// A master's files, with no master running. Nothing listens at the roster's port.
fn site(settings: &str, roster: &[(&str, &str)]) -> (Sandbox, Ports) {
    let (sandbox, ports) = (Sandbox::new(), Ports::reserve(1));
    sandbox.master(settings);
    sandbox.write(&format!("{}/master.pub", Master::PKI), SigningKey::generate().public_pem);
    let entry = |(id, more): &(&str, &str)| format!("{id}: {{host: 127.0.0.1, port: {}, {more}}}\n", ports.first());
    sandbox.roster(roster.iter().map(entry).collect::<String>());
    (sandbox, ports)
}

#[test]
fn wrong_flags_are_usage_errors() {
    let sandbox = Sandbox::new();
    let refused =
        |args: &[&str], cause| sandbox.natron(&["bootstrap", "web1"]).args(args).run().exits(64).stderr_has(cause);
    refused(&[], "--master");
    refused(&["--master", "tcp://127.0.0.1"], "a name or an address");
    refused(&["--master", "--test"], "a name or an address");
    refused(&["--remove", "--adopt"], "cannot be used with");
}

#[test]
fn a_master_that_cannot_be_served_is_refused() {
    let install = |sandbox: &Sandbox| sandbox.natron(&["bootstrap", "*", "--master=127.0.0.1"]).run().exits(1);
    install(&Sandbox::new()).stderr_has("master.pub does not exist");
    Sandbox::new().natron(&["bootstrap", "*", "--remove"]).run().exits(1).stderr_has("master.pub does not exist");
    for (setting, cause) in [
        ("transport: ws", "zeromq or tcp"),
        ("master_sign_pubkey: true", "master_sign.pub does not exist"),
        ("master_sign_key_name: ../x", "not a safe file name"),
        ("keys.cache_driver: redis", "keys.cache_driver"),
    ] {
        install(&site(setting, &[("web1", "")]).0).stderr_has(cause);
    }
}

#[test]
fn unsafe_ids_and_options_fail_their_own_host() {
    let roster = [
        ("../master.pub", ""),
        ("a/b", ""),
        (".hidden", ""),
        ("moved", "minion_opts: {pki_dir: /x}"),
        ("renamed", "minion_opts: {id: other}"),
        ("port", "minion_opts: {master_port: many}"),
        ("fit", "minion_opts: {id: fit}"),
    ];
    let (sandbox, _ports) = site("", &roster);
    let output = sandbox.natron(&["bootstrap", "*", "--master=127.0.0.1", "--out=json", "--static"]).run().exits(20);
    let causes = ["not a safe file name"; 3].into_iter().chain(["`pki_dir`", "`id`", "`master_port`", "refused"]);
    for ((id, _), cause) in roster.iter().zip(causes) {
        assert!(output.json()[id].to_string().contains(cause), "{id}: {output}");
    }
}
