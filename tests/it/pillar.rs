//! The pillar, beside real Salt's and over SSH.

use serde_json::json;

use crate::support::{Salt, Sandbox, Sshd};

const TREE: [(&str, &str); 17] = [
    (
        "pillar/top.sls",
        "include: [more_top]
base:
  '*': [common, 'app.*', {order: 1}]
  'role:web': [{match: grain}, web]
  'web\\d': [{match: pcre}, absent, {ignore_missing: true}]
  front: [{match: nodegroup}, grouped]
  'db* or G@role:db': [secret]
dev:
  '*': [common]",
    ),
    ("pillar/more_top.sls", "base: {'L@web1,x': [listed]}"),
    ("pillar/listed.sls", "listed: 0"),
    ("pillar/grouped.sls", "grouped: yes"),
    ("pillar/secret.sls", "password: for-db"),
    (
        "pillar/common.sls",
        "{% from 'macros.jinja' import shout %}\nid: {{ shout(grains.id) }}\nshared: {a: 1, list: [1, 2]}",
    ),
    ("pillar/macros.jinja", "{% macro shout(text) %}{{ text | upper }}{% endmacro %}"),
    ("pillar/app/a.sls", "shared: {b: {{ salt['grains.get']('role') }}, list: [2, 3]}\nsls: {{ sls }} {{ tpldir }}"),
    (
        "pillar/app/b/init.sls",
        "empty: ''\nnothing: null\nthere: {{ [salt.pillar.file_exists('app/a.sls'), salt.pillar.file_exists('app/a.sls', 'dev')] }}",
    ),
    (
        "pillar/web/init.sls",
        "include: [.port, {web.user: {defaults: {who: ops}, key: 'users:first'}}]\nport: 80\nshared: {c: 3}\nseen: {{ pillar.get('outside', 'no') }}",
    ),
    ("pillar/web/port.sls", "include: [web, ..listed]\nport: 8080\ntls: false"),
    ("pillar/web/user.sls", "name: {{ who }}"),
    ("dev/top.sls", "dev: {'*': [common]}"),
    ("dev/common.sls", "shared: {a: dev}"),
    ("tree/hosts/web1/keys/one.pem", "line\n"),
    ("tree/hosts/web1/top", "kept\n"),
    ("tree/hosts/db1/keys/two.pem", "not web1's\n"),
];

fn furnish(sandbox: &Sandbox, more: &str) -> String {
    for (path, text) in TREE {
        sandbox.write(&format!("srv/{path}"), format!("{text}{}", if path.starts_with("tree") { "" } else { "\n" }));
    }
    let srv = sandbox.text_path("srv");
    let more = more.replace("SRV", &srv);
    format!("pillar_roots: {{base: [{srv}/pillar], dev: [{srv}/dev]}}\nnodegroups: {{front: 'web*'}}\n{more}\n")
}

#[test]
fn it_compiles_as_in_salt() {
    const EXTERNAL: &str = r#"ext_pillar:
  - cmd_yaml: "echo 'outside: %s'"
  - cmd_json: "echo '{\"port\": 1}'""#;
    // A masterless Salt compiles `pillar.items` on top of the pillar that it started with.
    let all = &["pillar.raw"][..];
    let cases = [
        ("", &["pillar.items"][..]),
        ("pillarenv: dev", &["pillar.items", "unmask=True", "pillar={shared: {z: 1}}"]),
        ("pillar_merge_lists: true", &["pillar.get", "shared", "{list: [9], z: 0}", "merge=True", "unmask=True"]),
        ("pillar_source_merging_strategy: overwrite\npillar_includes_override_sls: true", all),
        ("pillar_source_merging_strategy: none", all),
        ("env_order: [dev, base]", &["pillar.item", "shared:a", "no:such", "unmask=True"]),
        (EXTERNAL, all),
        (&format!("ext_pillar_first: true\n{EXTERNAL}"), all),
    ];
    for (settings, job) in cases {
        let sandbox = Sandbox::new();
        let own = format!(
            "root_dir: {}\nid: web1\ngrains: {{role: web}}\nenable_fqdns_grains: false",
            sandbox.text_path("root")
        );
        sandbox.write(
            "config/minion",
            format!("{own}\nuser: {}\n{}", crate::support::user_name(), furnish(&sandbox, settings)),
        );
        let flags = ["-c", &sandbox.text_path("config"), "--local", "--out=json"];
        let salt = Salt::reference().program("salt-call", &sandbox).args(flags).args(job).run().success();
        let ours = sandbox.natron(&["call"]).args(flags).args(job).run().success();
        assert_eq!(ours.json(), salt.json(), "{settings} {job:?}");
    }
}

fn fleet(server: &Sshd, more: &str) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    sandbox.write("config/master", format!("root_dir: {}\n{}", sandbox.text_path("root"), furnish(&sandbox, more)));
    sandbox.roster(
        server.entry("web1", &["grains: {role: web, id: db1}"]) + &server.entry("db1", &["grains: {role: db}"]),
    );
    sandbox
}

#[test]
fn each_host_gets_its_own_and_can_be_targeted_by_it() {
    let server = Sshd::start();
    let sandbox = fleet(&server, "ext_pillar: [file_tree: {root_dir: SRV/tree, keep_newline: ['keys/*']}]");
    let run = |words: &[&str]| sandbox.ssh(words).arg("--out=json").run();
    let own = run(&["*", "pillar.item", "id", "password", "unmask=True"]).success().json();
    assert_eq!(own, json!({"web1": {"id": "WEB1", "password": ""}, "db1": {"id": "DB1", "password": "for-db"}}));
    assert_eq!(run(&["db1", "pillar.get", "password"]).success().json(), json!({"db1": "**********"}));
    let tree = run(&["web1", "pillar.item", "keys", "top", "unmask=True"]).success().json();
    assert_eq!(tree["web1"], json!({"keys": {"one.pem": "line\n"}, "top": "kept"}));
    for _ in 0..2 {
        assert_eq!(run(&["-I", "users:first:name:o*", "test.ping"]).success().json(), json!({"web1": true}));
    }
    assert_eq!(run(&["-C", "G@kernel:Linux and not J@port:\\d+", "test.ping"]).success().json(), json!({"db1": true}));
    run(&["-I", "port:1", "test.ping"]).exits(2);
}

#[test]
fn a_broken_pillar_fails_whatever_reads_it() {
    let server = Sshd::start();
    let sandbox = fleet(&server, "");
    sandbox.write("srv/pillar/secret.sls", "a: 1\npassword: for-db {{ typo }}\n");
    for job in [&["db1", "pillar.get", "a"][..], &["db1", "pillar.items"], &["-C", "db1 and not I@a:1", "test.ping"]] {
        let output = sandbox.ssh(job).run().exits(20).stdout_has("Rendering SLS 'secret' failed").stderr_has("typo");
        assert!(!output.stdout.contains("for-db"), "{output}");
    }
    sandbox.ssh(&["web1", "pillar.get", "id"]).run().success();

    for (external, why) in [("cmd_yaml: exit 3", "exited with status 3"), ("hg: [x]", "'hg' is not supported")] {
        let sandbox = fleet(&server, &format!("ext_pillar: [{external}]\npillar_safe_render_error: false"));
        sandbox.ssh(&["web1", "pillar.get", "id"]).run().exits(20).stdout_has(why);
    }
}
