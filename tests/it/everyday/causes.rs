//! Notes, hints, the debug log, and looking at a tree.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use super::hosts;
use crate::support::{Sshd, one_host::OneHost};

const SITE: &str = "
conf: {file.managed: [name: '{{ opts.cachedir }}.conf', contents: 'port 80']}
key: {file.managed: [name: '{{ opts.cachedir }}.key', contents: planted, mode: 600]}
reload: {cmd.run: [name: echo again, onchanges: [file: conf]]}
once: {cmd.run: [name: 'false', unless: test -d /]}";

#[test]
fn notes_say_why_on_stderr_alone() {
    let server = Sshd::start();
    let sandbox = hosts(&server, 2);
    sandbox.write("srv/salt/site.sls", SITE);
    let apply = |flags: &[&str]| sandbox.ssh(&["*", "state.apply", "site"]).args(flags).run().success();
    let open_up = |mode| std::fs::set_permissions(server.files.path("."), Permissions::from_mode(mode)).unwrap();
    open_up(0o700);
    apply(&["--dry-run"]).lacks("port 80");
    open_up(0o755);
    let output = apply(&["--dry-run"]).lacks("__notes__");
    sandbox.natron(&["run", "jobs.last_run"]).run().success().stdout_has("reload").lacks("__notes__");
    let notes = "\
Notes:
  conf (file.managed) on h[1-2]:
    new file:
    +port 80
  key (file.managed) on h[1-2]:
    the new file is private, so its content is not shown
  reload (cmd.run) on h[1-2]:
    onchanges: 'conf' (file.managed) would change
  once (cmd.run) on h[1-2]:
    unless gave status 0: test -d /
Hosts: 2 would change
";
    assert_eq!(output.stderr, notes);
    assert_eq!(apply(&["--dry-run", "--out=json"]).lacks("__notes__").stderr, "");
    let debug = apply(&["-l", "debug", "--stream", "--out=quiet"]).lacks("planted");
    debug
        .stdout_has("h1: again\n")
        .stdout_has("h2: changed: reload (cmd.run)\n")
        .stderr_has("h1: Rendering salt://site.sls")
        .stderr_has("h1: State [3/4] reload (cmd.run)")
        .stderr_has("h1: Command gave status 0: ")
        .stderr_has("sh -c test -d /\n");
}

#[test]
fn each_kind_of_mistake_is_told_once_with_its_place() {
    let server = Sshd::start();
    let sandbox = hosts(&server, 2);
    sandbox.write("srv/salt/motd.txt", "");
    sandbox.write("srv/pillar/top.sls", "base: {'*': [data]}");
    sandbox.write("srv/pillar/data.sls", "greeting: hello");
    let missing_source =
        format!("m:\n  file.managed: [name: {}, source: 'salt://mtod.txt']", sandbox.text_path("motd"));
    let cases = [
        ("include: [sote]", "hint: there is no SLS 'sote'; did you mean 'site'?\n"),
        (
            "conf: test.nop\nx:\n  test.nop:\n    - require:\n      - test: cnof",
            "    Referenced state does not exist for requisite [require: (test: cnof)] in state [x] in SLS [site]
    hint: salt://site.sls:5: no state is called 'cnof'; did you mean 'conf'?\n",
        ),
        (
            "a: {test.nop: [require: [b]]}\nb: {test.nop: [require: [a]]}",
            "    hint: salt://site.sls:2: 'b' waits for 'a'\n    hint: salt://site.sls:1: 'a' waits for 'b'\n",
        ),
        (
            "conf: test.nop\nextend:\n  cnof: {test.nop: []}",
            "site.sls:3: no state is called 'cnof'; did you mean 'conf'?\n",
        ),
        ("{{ pillar.greting }}: test.nop", "no attribute 'greting'; did you mean 'greeting'?; line 1\n"),
        (&missing_source, "    salt://mtod.txt does not exist; did you mean salt://motd.txt?\n"),
    ];
    let told = |sls: &str, text: &str| {
        let output = sandbox.ssh(&["*", "state.apply", sls]).run().exits(20).stderr_has("failed (2): h1, h2\n");
        assert!(output.stderr.matches(text).count() == 1 && !output.stdout.contains("hint"), "{text}\n{output}");
        output.lacks("master log");
    };
    for (sls, text) in cases {
        sandbox.write("srv/salt/site.sls", sls);
        told("site", text);
    }
    told(
        "sote",
        "    No matching sls found for 'sote' in env 'base'\n    hint: there is no SLS 'sote'; did you mean 'site'?\n",
    );
    sandbox.write("srv/pillar/data.sls", "a: 1\n{{ nope( }}");
    told("site", "in data.sls:2");
}

#[test]
fn a_file_is_rendered_and_its_requisites_are_drawn() {
    let server = Sshd::start();
    let sandbox = hosts(&server, 1);
    sandbox.write(
        "srv/salt/site.sls",
        "# {{ grains.id }} {{ pillar.get('a') }}\na: test.nop\nb: {test.nop: [watch: [a]]}\n",
    );
    let rendered = sandbox.natron(&["render", "h1", "site", "pillar={a: 1}"]).run().success();
    rendered.stdout_is("# h1 1\na: test.nop\nb: {test.nop: [watch: [a]]}\n");
    sandbox.natron(&["render", "h1", "sote"]).run().exits(20).stderr_has("did you mean 'site'");
    let graph = sandbox.ssh(&["h1", "state.graph", "site", "--out=bare"]).run().success();
    assert!(graph.stdout.starts_with("digraph G {\n"), "{graph}");
    graph.stdout_has(r#""test_|-a_|-a_|-nop" -> "test_|-b_|-b_|-nop" [label="watch"];"#);
}

mod as_root {
    use super::*;
    use crate::support::{Kind, Lab};

    #[test]
    fn a_dry_run_allows_for_what_a_package_will_bring() {
        let host = OneHost::new(Lab::up(Kind::Debian, 1));
        let edit = "file.replace: [name: /etc/hello.conf, pattern: a, repl: b";
        let sls = format!(
            "early: {{{edit}]}}\nhello: {{pkg.installed: [refresh: false]}}\nlate: {{{edit}, require: [hello]]}}"
        );
        let reports = host.apply(&sls, true);
        assert!(reports["early"]["result"] == false && reports["late"]["result"].is_null(), "{reports:#}");
        let comment = "This state depends on 'hello' (pkg.installed), which has yet to run. For now: /etc/hello.conf: file not found";
        assert_eq!(reports["late"]["comment"], comment);
    }

    #[test]
    fn a_dry_run_shows_old_and_new_values() {
        let lab = Lab::up(Kind::Debian, 1);
        let sandbox = lab.sandbox(&[]);
        lab.sh(1, r"printf '# Lines below here are managed by Salt, do not edit\n# SALT_CRON_IDENTIFIER:job\n0 3 * * * old\n' | crontab -");
        let sls =
            "deploy: {user.present: [shell: /bin/sh]}\nnew: {cron.present: [identifier: job, minute: 0, hour: 4]}";
        sandbox.write("srv/salt/a.sls", sls);
        let output = sandbox.ssh(&["web1", "state.apply", "a", "--dry-run"]).run().success();
        output.stderr_has("/bin/bash").stderr_has("-0 3 * * * old\n").stderr_has("+0 4 * * * new\n");
    }
}
