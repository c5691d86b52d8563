//! `natron doctor`.

use crate::support::{Output, Sandbox, Sshd, project_path};

fn doctor(sandbox: &Sandbox, words: &[&str]) -> Output {
    sandbox.natron(&["doctor"]).args(words).current_dir(sandbox.path("srv")).run()
}

/// Each file, and a part of the one error that it must get.
const FAULTS: &[(&str, &str, &str)] = &[
    ("salt/a.sls", "/a:\n  file.managed:\n    - mdoe: 644", "salt/a.sls:3: "),
    ("salt/a.sls", "/a:\n  file.managed:\n    - source: salt://gone", "a.sls:3: there is no source salt://gone"),
    (
        "salt/a.sls",
        "web: test.nop\nb:\n  test.nop:\n  - require:\n    - test: wbe",
        "a.sls:5: the requisite `test: wbe`",
    ),
    ("salt/a.sls", "{% if grains.os == 'AIX' %}\na:\n  lxd.init\n{% endif %}", "a.sls:3: natron has no state lxd.init"),
    ("salt/a.sls", "\n{% set a = salt['cmd.rnu']('x') %}", "a.sls:2: natron has no function cmd.rnu"),
    ("salt/a.sls", "\n\n{{ 1 | nonsense }}", "a.sls:3: "),
    ("salt/a.sls", "\n{% if %}", "a.sls:2: "),
    ("salt/a.sls", "a: b\n c: [", "a.sls:2: "),
    ("salt/a.sls", "include:\n  - fien", "a.sls:2: there is no SLS file fien"),
    ("salt/a.sls", "{% from 'map.jinja' import a %}", "a.sls:1: there is no file map.jinja"),
    ("salt/a.sls", "a:\n  cmd.run:\n    - user: ann", "a.sls:3: Salt ignores `user`"),
    ("salt/a.sls", "/a:\n  file.managed:\n    - contents:a", "a.sls:3: an argument needs a space"),
    ("salt/a.sls", "/a:\n  file.managed:\n    contents: a", "a.sls:2: the arguments of file.managed are not a list"),
    ("salt/a.sls", "{% set a = 1 %}\na: b\n c: [", "a.sls:3: "),
    ("salt/a/b.sls", "{% from tpldir ~ '/map.jinja' import a %}", "b.sls:1: there is no file a/map.jinja"),
    (
        "salt/a/b.sls",
        "/a:\n  file.managed:\n  - source: salt://{{ slspath }}/f",
        "b.sls:3: there is no source salt://a/f",
    ),
    ("salt/top.sls", "base:\n  '%a':\n    - match: range", "top.sls:3: "),
    ("pillar/a.sls", "include:\n  - gone", "a.sls:2: there is no pillar file gone"),
    (
        "../config/master.d/a.conf",
        "ext_pillar:\n  - vault: secret/a",
        "a.conf:2: this machine's settings have no `vault",
    ),
    ("../config/master.d/a.conf", "master_tops:\n  ext_nodes: /gone", "a.conf:2: there is no program /gone"),
    ("salt/a.sls", "#!mako|yaml\n", "a.sls:1: "),
    ("salt/top.sls", "base:\n  '*':\n    - gone", "top.sls:3: there is no SLS file gone"),
    ("salt/_modules/a.py", "\nprint 'old'", "a.py:2: it is not Python 3"),
    ("salt/_modules/a.py", "\nimport salt.utils.cloud", "a.py:2: natron does not provide salt.utils.cloud"),
    ("salt/_engines/a.py", "", "does not run the extensions in _engines"),
    ("pillar/top.sls", "base:\n  '*':\n    - gone", "top.sls:3: there is no pillar file gone"),
    ("../config/master.d/a.conf", "\nhgfs_remotes: [a]", "a.conf:2: `hgfs_remotes`"),
    ("../config/master.d/a.conf", "ext_pillar:\n  - mongo: {}", "a.conf:2: natron has no pillar module 'mongo'"),
    ("../config/master.d/a.conf", "fileserver_backend: [roots, git]\ngitfs_remotes: [/nowhere]", "cannot be fetched"),
    ("../config/roster", "web1:\n  host: a\n  port: many", "roster:3: "),
];

#[test]
fn each_fault_is_named_with_its_file_and_line() {
    for (file, text, error) in FAULTS {
        let sandbox = Sandbox::new();
        sandbox.write("srv/salt/fine.sls", "fine: test.nop");
        sandbox.write(&format!("srv/{file}"), text);
        doctor(&sandbox, &[]).exits(1).stdout_has(error);
    }
}

#[test]
fn a_sound_tree_passes_and_nothing_of_it_runs() {
    let sandbox = Sandbox::new();
    let sls = "{% do salt['cmd.run']('touch ran') %}\n{% for name in pillar.names %}\nuser-{{ name }}:\n  user.present:\n    \
        - uid: {{ loop.index }}\n{% endfor %}\nb:\n  own.thing:\n    - require:\n      - user: user-ann";
    sandbox.write("srv/salt/a.sls", sls);
    sandbox.write("srv/salt/b/init.sls", "{{ pillar.admin }}: user.present");
    sandbox.write("srv/salt/c.sls", "include: [b.init]\nc: {test.nop: [require: [sls: b.init]]}");
    sandbox.write("srv/salt/d.sls", "/d: {file.managed: [source: salt://d, template: jinja, require: [user: bob]]}");
    sandbox.write("srv/salt/d", b"\0\xff");
    sandbox.write("srv/salt/pillar/a.sls", "admin: bob\nsites: {example.org: []}");
    sandbox.write("config/master.d/a.conf", "pillar_roots: {base: [salt/pillar]}");
    sandbox.write("srv/salt/test/example.sls", "cron: {enabled: true, users: [root]}");
    sandbox.write("srv/salt/_states/own.py", "\u{feff}import requests\nopen('ran', 'w')\ndef thing(name): pass");
    doctor(&sandbox, &[]).success().stdout_has("note: salt/_states/own.py:1: it imports requests");
    assert!(!sandbox.path("srv/ran").exists());
    assert_eq!(doctor(&sandbox, &["--out=json"]).json()["safe"], true);
    let tree = project_path("tests/it/extensions/tree");
    sandbox.natron(&["doctor", "--lint", "--file-root"]).arg(tree).current_dir(sandbox.path("srv")).run().success();
}

#[test]
fn hosts_are_contacted_only_when_asked() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.write("srv/salt/top.sls", "base: {'*': [a]}");
    sandbox.write("srv/salt/a.sls", "a: {{ 'lxd' ~ '.init' }}");
    doctor(&sandbox, &[]).success().stdout_has("hosts 1");
    assert_eq!(server.logins(), 0);
    doctor(&sandbox, &["--hosts", "*"]).exits(1).stdout_has("lxd.init");
}

#[test]
fn a_masterless_configuration_is_sound() {
    let sandbox = crate::extensions::with_files(&[("a.sls", "a: test.nop")]);
    doctor(&sandbox, &["--local"]).success();
}

#[test]
fn other_branches_and_imported_files_are_read() {
    let sandbox = Sandbox::new();
    let script = r#"save top.sls 'base: {}'; git checkout -qb dev; save top.sls 'dev: {web: [b]}'
        save b.sls '{%% import "c.j2" as c %%}'; save c.j2 '{{ salt["lxd.list"]() }}'"#;
    let remote = crate::sources::repository(&sandbox, "remote", script);
    sandbox.write("srv/salt/a.sls", "");
    let stack = sandbox.write("stack/stack.cfg", "{{ __salt__['lxd.list']() }}");
    for (settings, place) in [
        (format!("fileserver_backend: [git]\ngitfs_remotes: [{remote}]"), "salt://c.j2"),
        (format!("ext_pillar: [git: [master {remote}, dev {remote}]]"), "dev:c.j2"),
        (format!("ext_pillar: [stack: {}]", stack.display()), "stack.cfg"),
    ] {
        sandbox.master(&settings);
        doctor(&sandbox, &[]).exits(1).stdout_has(&format!("{place}:1: natron has no function lxd.list"));
    }
}
