//! `sys.coverage` names what a tree needs and natron lacks, and changes nothing.

use serde_json::json;

use crate::support::{Sandbox, Sshd};

const WEB: &str = "\
{% if grains.kernel == 'Windows' %}{% set x = salt['reg.read_value']('a') %}{% endif %}
include: [broken]
db: {zpool.present: [require: [made-by-broken]]}
page:
  file.managed: [name: @OUT@, source: 'salt://page.j2', template: jinja, win_owner: me, selinux: {seuser: u}]
old: {file.managed: [name: @OUT@, template: mako, contents: x]}
typo: {cmd.run: [name: touch @OUT@, cwdd: /, unless: [fun: lxc.list]]}
calls: {module.run: [test.ping: [], zfs.list: []]}
older: {module.run: [name: zpool.status]}
slot: {test.nop: [name: '__slot__:salt:venafi.request(a)']}
wrong: {file.directory: [name: @OUT@, makedirs: [1]]}
";

fn tree(sandbox: &Sandbox) {
    sandbox.write("srv/salt/top.sls", "base: {'*': [web]}");
    sandbox.write("srv/salt/web.sls", WEB.replace("@OUT@", &sandbox.text_path("out")));
    sandbox.write("srv/salt/broken.sls", "{{ salt.custom.one() }}\n{{ salt.custom.two() }}");
    sandbox.write("srv/salt/page.j2", "{% import 'lib.j2' as lib %}{{ salt['pillar.get']('a') }}");
    sandbox.write("srv/salt/lib.j2", "\n{{ salt['consul.get']('a') }}");
    sandbox.write("srv/salt/_engines/custom.py", "");
}

#[test]
fn lists_every_gap_with_its_place() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    tree(&sandbox);
    let output = sandbox.ssh(&["web1", "sys.coverage", "--out=json"]).run();
    assert_ne!(output.status, 0, "{output}");
    let report = &output.json()["web1"];
    assert_eq!(report["missing_states"], json!({"zpool.present": ["web: db"]}), "{output}");
    let functions = json!({
        "consul.get": ["salt://lib.j2:2"],
        "custom.one": ["salt://broken.sls:1"],
        "custom.two": ["salt://broken.sls:2"],
        "lxc.list": ["web: typo"],
        "reg.read_value": ["salt://web.sls:1"],
        "venafi.request": ["web: slot"],
        "zfs.list": ["web: calls"],
        "zpool.status": ["web: older"],
    });
    assert_eq!(report["missing_functions"], functions);
    let arguments = json!({
        "cmd.run: cwdd": ["web: typo"],
        "file.managed: selinux": ["web: page"],
        "file.managed: template=mako": ["web: old"],
    });
    assert_eq!(report["missing_arguments"], arguments);
    assert_eq!((&report["python_modules"], &report["states_checked"]), (&json!(["_engines/custom.py"]), &json!(8)));
    output.stdout_has("Rendering SLS 'base:broken' failed").stdout_has("web: wrong: ").stdout_has("'makedirs' must be");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_covered_tree_succeeds_and_an_empty_one_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("config/minion", sandbox.read("config/master") + "id: web1\nenable_fqdns_grains: false\n");
    sandbox.write("srv/salt/a.sls", "{{ salt['test.echo']('a') }}: test.nop");
    sandbox.write("srv/salt/b.sls", "b: test.nop");
    let call = |words: &[&str]| sandbox.natron(&["call", "--local", "--out=json", "sys.coverage"]).args(words).run();
    for mods in [&["a", "b"][..], &["a,b"], &["*"]] {
        let report = &call(mods).success().json()["local"];
        assert_eq!((&report["result"], &report["states_checked"]), (&json!(true), &json!(2)));
    }
    call(&[]).exits(1).stdout_has("No top file names an SLS");
    call(&["absent"]).exits(1).stdout_has("No matching sls found for 'absent'");
}

#[test]
fn a_missing_state_gets_near_names() {
    let sandbox = Sandbox::new();
    sandbox.write("srv/salt/a.sls", "a: test.succeed_without_change");
    sandbox.write("config/minion", sandbox.read("config/master") + "id: web1\nenable_fqdns_grains: false\n");
    let output = sandbox.natron(&["call", "--local", "state.apply", "a", "concurrent=True"]).run().exits(1);
    output.stdout_has("is not available").stdout_has("did you mean test.succeed_without_changes?");
}
