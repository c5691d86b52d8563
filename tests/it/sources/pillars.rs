//! The external pillars `stack` and `nodegroups`, `sdb://`, `master_tops` and nacl.

use serde_json::json;

use super::{agreed, call, configure, value};
use crate::support::{Sandbox, Sshd};

const PILLAR: &[&str] = &["pillar.items", "unmask=True"];

#[test]
fn a_stack_merges_as_salts_does() {
    let sandbox = Sandbox::new();
    for (name, text) in [
        ("stack.cfg", "core.yml\nos/{{ __grains__['kernel'] }}.yml\nmissing.yml\n\nhosts/{{ minion_id }}*.yml"),
        ("core.yml", "users: {a: 1, b: 2}\nlists: {last: [1], first: [1], less: [1, 2], new: [1]}\nold: {a: 1}"),
        ("os/Linux.yml", "users: {__: remove, a: ~}\nold: {__: overwrite, b: {{ stack.users.b }} }"),
        ("hosts/web1-c.yml", "key: |\n  x\n  y\n"),
        ("hosts/web1-a.yml", "lists: {last: [2], first: [__: merge-first, 2], less: [__: remove, 1]}"),
        ("hosts/web1-b.yml", "lists: {new: [__: overwrite, 2]}\nran: {{ __salt__['cmd.run']('echo yes') }}"),
    ] {
        sandbox.write(&format!("stack/{name}"), text);
    }
    configure(&sandbox, &format!("ext_pillar: [stack: {}]", sandbox.text_path("stack/stack.cfg")));
    let lists = json!({"last": [1, 2], "first": [2, 1], "less": [2], "new": [2]});
    assert_eq!(
        agreed(&sandbox, PILLAR),
        json!({"users": {"b": 2}, "lists": lists, "old": {"b": 2}, "ran": true, "key": "x\ny"})
    );
    sandbox.write("stack/core.yml", "a: [");
    call(&sandbox, &["state.apply"]).exits(1).stderr_has("core.yml");
}

#[test]
fn a_host_learns_its_nodegroups() {
    let sandbox = Sandbox::new();
    let groups = "nodegroups: {web: 'web*', db: 'db*', linux: 'G@kernel:Linux and N@web'}";
    configure(&sandbox, &format!("{groups}\next_pillar: [nodegroups: {{pillar_name: groups}}]"));
    assert_eq!(value(&sandbox, PILLAR), json!({"groups": ["web", "linux"]}));
}

#[test]
fn sdb_serves_templates_settings_and_the_roster() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["port: sdb://vars/THE_PORT"]);
    let file = sandbox.write("values.yml", "db: {host: far, password: hunter22}");
    sandbox.master(&format!("vars: {{driver: env}}\nvalues: {{driver: yaml, files: [{}]}}", file.display()));
    sandbox.write("srv/salt/a.sls", "{{ salt['sdb.get']('sdb://values/db:host') }}: test.nop");
    let applied = sandbox.ssh(&["web1", "state.apply", "a"]).env("THE_PORT", server.port().to_string()).run();
    applied.success().stdout_has("ID: far");
    sandbox.ssh(&["web1", "test.ping"]).run().exits(1).stderr_has("sdb://vars/THE_PORT has no value");

    configure(&sandbox, "shown: sdb://values/db:host");
    assert_eq!(agreed(&sandbox, &["sdb.get", "sdb://values/db:host"]), "far");
    assert_eq!(agreed(&sandbox, &["config.get", "shown"]), "far");
    call(&sandbox, &["sdb.get", "sdb://absent/a"]).exits(1).stderr_has("no profile 'absent'");
}

#[test]
fn a_classifier_adds_to_the_top_file_or_fails_the_run() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    for (name, text) in [("top", "base: {'*': [a]}"), ("a", "a: test.nop"), ("web1", "b: test.nop")] {
        sandbox.write(&format!("srv/salt/{name}.sls"), text);
    }
    let script = sandbox.write("classify", "echo \"classes: {$1: ~}\"");
    sandbox.master(&format!("master_tops: {{ext_nodes: sh {}}}", script.display()));
    let job = |function| sandbox.ssh(&["--out=json", "web1", function]).run();
    assert_eq!(job("state.show_top").json(), json!({"web1": {"base": ["a", "web1"]}}));
    job("state.apply").success().stdout_has("test_|-a").stdout_has("test_|-b");
    sandbox.write("classify", "echo the inventory is down >&2; exit 1");
    assert_ne!(job("state.apply").stdout_has("the inventory is down").lacks("test_|-a").status, 0);
}

#[test]
fn nacl_decrypts_and_the_secret_is_masked() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "");
    let keys = value(&sandbox, &["nacl.keygen"]);
    configure(&sandbox, &format!("nacl.config: {keys}"));
    let sealed = value(&sandbox, &["nacl.enc", "hunter22"]);
    sandbox.write("srv/pillar/top.sls", "base: {'*': [a]}");
    sandbox.write("srv/pillar/a.sls", format!("#!yaml|nacl\nword: NACL[{}]", sealed.as_str().unwrap()));
    sandbox.write("srv/salt/a.sls", "a: {test.show_notification: [text: it is {{ pillar.word }}]}");
    assert_eq!(value(&sandbox, PILLAR), json!({"word": "hunter22"}));
    call(&sandbox, &["state.apply", "a"]).success().stdout_has("it is ****").lacks("hunter22");
    configure(&sandbox, &format!("nacl.config: {}", value(&sandbox, &["nacl.keygen"])));
    call(&sandbox, &["state.apply", "a"]).exits(1);
}
