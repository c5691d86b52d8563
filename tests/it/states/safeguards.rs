//! Where Salt reports success for work not done, or loses data on the way.

use std::os::unix::fs::symlink;

use serde_json::Value;

use super::runner::{apply, apply_with, minion_with};
use super::{call, controller_of};
use crate::support::Sshd;

#[track_caller]
fn assert_fails(reports: &Value, id: &str, comment: &str) {
    let report = &reports[id];
    assert!(report["result"] == false && report["comment"].as_str().unwrap().contains(comment), "{id}: {report}");
}

#[test]
fn a_near_miss_fails_its_state_unless_a_template_reads_it() {
    let files = minion_with(
        "content: {file.managed: [name: @DIR@/no, contnets: a]}
mode: {file.managed: [name: @DIR@/no, contents: a, mdoe: '0600']}
order: {file.managed: [name: @DIR@/no, contents: a, requrie: [mode]]}
unread: {file.managed: [name: @DIR@/no, source: salt://plain, template: jinja, usre: nobody]}
read: {file.managed: [name: @DIR@/yes, source: salt://reads, template: jinja, users: all]}
other: {file.managed: [name: @DIR@/also, contents: a, node: one]}",
    );
    files.write("srv/salt/plain", "text");
    files.write("srv/salt/reads", "{{ users }}");
    let reports = apply(&files);
    for (id, meant) in [("content", "contents"), ("mode", "mode"), ("order", "require"), ("unread", "user")] {
        assert_fails(&reports, id, &format!("did you mean {meant}?"));
    }
    assert!(!files.path("home/no").exists());
    assert_eq!((files.read("home/yes").as_str(), files.read("home/also").as_str()), ("all", "a\n"));
}

#[test]
fn a_condition_that_gave_no_answer_fails_its_state() {
    let files = minion_with(
        "no-user: {cmd.run: [name: touch @DIR@/no, runas: natron-nobody, onlyif: 'true']}
slow: {cmd.run: [name: touch @DIR@/no, timeout: 0.2, unless: sleep 30]}
killed: {cmd.run: [name: touch @DIR@/no, unless: kill -9 $$]}
not-text: {cmd.run: [name: touch @DIR@/no, onlyif: [grep a: b]]}
decided: {cmd.run: [name: touch @DIR@/no, onlyif: false]}",
    );
    let reports = apply(&files);
    for (id, why) in [("no-user", "natron-nobody"), ("slow", "timeout"), ("killed", "signal 9"), ("not-text", "quote")]
    {
        assert_fails(&reports, id, why);
    }
    assert_eq!(reports["decided"]["comment"], "onlyif condition is false");
    assert_eq!(apply_with(&files, &["test=True"])["no-user"]["result"], Value::Null);
    assert!(!files.path("home/no").exists());
}

#[test]
fn nothing_done_is_no_success() {
    let files = minion_with(
        "fetch: {module.run: [name: cp.get_file, path: salt://none, dest: @DIR@/none]}
sync: saltutil.sync_engines",
    );
    files.write("srv/salt/_engines/own.py", "");
    let reports = apply(&files);
    assert_eq!(["fetch", "sync"].map(|id| &reports[id]["result"]), [false, false], "{reports}");
    call(&files).args(["cp.get_file", "salt://none", &files.text_path("home/none")]).run().exits(1);
    call(&files).args(["state.apply", "web", "exclude=wbe"]).run().exits(1).stdout_has("exclude=wbe matches nothing");
}

#[test]
fn a_root_that_does_not_exist_is_not_taken_for_empty() {
    let server = Sshd::start();
    let controller = controller_of(&server);
    controller.write("srv/salt/web.sls", "same: test.nop");
    std::fs::remove_dir_all(controller.path("srv/pillar")).unwrap();
    controller.ssh(&["web1", "state.apply", "web"]).run().exits(20).stderr_has("srv/pillar, which is not a folder");
    std::fs::remove_dir_all(controller.path("srv/salt")).unwrap();
    controller.ssh(&["web1", "cp.list_master"]).run().exits(20).stdout_has("srv/salt, which is not a folder");
    controller.ssh(&["web1", "test.ping"]).run().success();
}

#[test]
fn a_formula_that_is_linked_in_is_served() {
    let server = Sshd::start();
    let controller = controller_of(&server);
    let copy = server.files.text_path("copy");
    controller.write("formulas/app/init.sls", format!("{copy}: {{file.recurse: [source: salt://app/files]}}"));
    controller.write("formulas/app/files/conf", "text");
    symlink(controller.path("formulas/app"), controller.path("srv/salt/app")).unwrap();
    controller.ssh(&["web1", "state.apply", "app"]).run().success();
    assert_eq!(server.files.read("copy/conf"), "text");
}

#[test]
fn a_bare_id_in_an_inverse_requisite_reaches_all_its_states() {
    let files = minion_with(
        "both: {test.nop: [], cmd.run: [name: touch @DIR@/no]}
guard: {test.fail_without_changes: [require_in: [both]]}",
    );
    apply(&files);
    assert!(!files.path("home/no").exists());
}

#[test]
fn old_content_outlives_what_would_replace_it() {
    let files = minion_with(
        "own-template: {file.managed: [name: @DIR@/template, source: @DIR@/template, template: jinja]}
half-copy: {file.copy: [name: @DIR@/old, source: @DIR@/new, force: true]}
kept: {file.managed: [name: @DIR@/conf, contents: new, backup: true]}",
    );
    files.write("home/template", "{{ 1 + 1 }}");
    files.write("home/old/file", "old");
    files.write("home/new/file", "new");
    files.write("home/conf", "old");
    let _uncopiable = std::os::unix::net::UnixListener::bind(files.path("home/new/socket")).unwrap();
    let reports = apply(&files);
    assert_fails(&reports, "own-template", "cannot be the same");
    assert_eq!(reports["half-copy"]["result"], false, "{reports}");
    assert_eq!([files.read("home/template"), files.read("home/old/file")], ["{{ 1 + 1 }}", "old"]);
    call(&files).args(["file.list_backups", &files.text_path("home/conf")]).run().success().stdout_has("file_backup");
}

#[test]
fn classes_in_a_pattern_are_ascii_as_in_salt() {
    let files = minion_with(r"edit: {file.replace: [name: @DIR@/conf, pattern: '^\w+=\d', repl: x=1]}");
    files.write("home/conf", "caf\u{e9}=2\nx=\u{663}\ny=2\n");
    apply(&files);
    assert_eq!(files.read("home/conf"), "caf\u{e9}=2\nx=\u{663}\nx=1\n");
}

mod as_root {
    use serde_json::json;

    use super::*;
    use crate::support::one_host::OneHost;
    use crate::support::{Kind, Lab, Ports};

    #[test]
    fn another_users_link_leads_nowhere() {
        let files = minion_with("");
        let (secret, link) = (files.write("secret", "hidden"), files.path("srv/salt/link"));
        symlink(secret, &link).unwrap();
        std::os::unix::fs::lchown(link, Some(65534), None).unwrap();
        let output = call(&files).args(["cp.get_file_str", "salt://link"]).run();
        output.exits(1).stderr_has("another user's link").lacks("hidden");
    }

    #[test]
    fn the_system_keeps_what_no_state_named() {
        let lab = Lab::up(Kind::Debian, 1);
        lab.sh(1, r#"useradd -c "$(printf 'Ren\351,1')" rene && echo a=1 >/etc/app && touch /mnt/app"#);
        lab.sh(1, "mount --bind /etc/app /mnt/app");
        let sandbox = lab.sandbox(&[]);
        sandbox.write(
            "srv/salt/web.sls",
            "rene: {user.present: [roomnumber: '2']}\n/etc/app: {file.replace: [pattern: a=1, repl: a=2]}",
        );
        sandbox.ssh(&["web1", "state.apply", "web"]).run().success();
        lab.sh(1, r#"LC_ALL=C grep -q "$(printf ':Ren\351,2')" /etc/passwd && grep -q a=2 /mnt/app"#);
    }

    #[test]
    fn commands_read_no_bashrc_and_downloads_try_every_address() {
        let (lab, ports) = (Lab::up(Kind::Debian, 1), Ports::reserve(2));
        let (port, sandbox) = (ports.first(), lab.sandbox(&[]));
        lab.sh(1, "echo 'echo noise' >/root/.bashrc; printf '127.0.0.1 both\\n::1 both\\n' >>/etc/hosts");
        let run = |words: &[&str]| sandbox.ssh(&["--out=txt", "web1"]).args(words).run();
        run(&["cmd.run", "echo quiet", "shell=/bin/bash"]).success().stdout_is("web1: quiet\n");
        run(&["cmd.run", "env"]).success().lacks("SSH_");

        lab.sh(1, &format!("cd /etc; setsid python3 -m http.server --bind ::1 {port} >/dev/null 2>&1 </dev/null &"));
        lab.sh(1, &format!("until bash -c ': </dev/tcp/::1/{port}' 2>/dev/null; do sleep 0.1; done"));
        let address = format!("http://both:{port}/hosts");
        run(&["cp.get_url", &address, "/tmp/hosts"]).success();

        let proxy = format!("socks5://127.0.0.1:{}", port + 1);
        let states = format!(
            "ALL_PROXY: {{environ.setenv: [value: '{proxy}']}}\n\
            /tmp/by-proxy: {{file.managed: [source: '{address}', skip_verify: true]}}"
        );
        sandbox.write("srv/salt/web.sls", states);
        run(&["state.apply", "web"]).exits(20).stdout_has("Connection refused");
    }

    #[test]
    fn what_is_written_gets_its_selinux_context_and_what_is_edited_keeps_it() {
        let host = OneHost::new(Lab::up(Kind::Debian, 1));
        host.sh(r#"printf '#!/bin/sh\nshift; printf "%%s\\n" "$@" >>/tmp/restored\n' >/sbin/restorecon
            chmod +x /sbin/restorecon; cd /srv; echo a | tee old edited packed; tar cf /srv/a.tar packed"#);
        host.converge(
            "/srv/new/file: {file.managed: [contents: a, makedirs: true]}
/srv/old: {file.managed: [contents: b]}
/srv/link: {file.symlink: [target: old]}
/srv/edited: {file.replace: [pattern: a, repl: b, backup: false]}
/srv/new: {archive.extracted: [source: /srv/a.tar, enforce_toplevel: false]}",
        );
        let restored = host.sh("grep ^/srv /tmp/restored | sort -u | xargs");
        assert_eq!(restored, "/srv/link /srv/new /srv/new/file /srv/new/packed /srv/old");
    }

    #[test]
    fn a_package_transaction_outlasts_its_connection() {
        let lab = Lab::up(Kind::Debian, 1);
        lab.sh(
            1,
            r"mkdir -p /tmp/slow/DEBIAN && cd /tmp/slow/DEBIAN &&
            printf 'Package: slow\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: slow\n' >control &&
            printf '#!/bin/sh\ntouch /tmp/started; sleep 4\n' >postinst && chmod 755 postinst && dpkg -b /tmp/slow",
        );
        let sandbox = lab.sandbox(&[]);
        let sources = format!("sources={}", json!([{"slow": "/tmp/slow.deb"}]));
        let running = sandbox.ssh(&["web1", "pkg.install", &sources]).spawn();
        lab.sh(1, "until test -e /tmp/started; do sleep 0.1; done");
        running.signal(rustix::process::Signal::KILL);
        lab.sh(1, "while grep -qx dpkg /proc/*/comm; do sleep 0.1; done; dpkg -s slow | grep -q 'ok installed'");
    }
}
