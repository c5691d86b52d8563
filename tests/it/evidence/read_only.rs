//! `--read-only`, on the controller and on the host.

use serde_json::Value;

use super::{LOG, events};
use crate::support::{Output, Sandbox, Sshd};

/// Each id starts with what must be reported of it. `@TOUCH@` is a command that must not run.
const STATES: &str = r#"
right-file: {file.exists: [name: /]}
right-by-function: {cmd.run: [name: '@TOUCH@', unless: [{fun: file.directory_exists, path: /}]]}
right-by-creates: {cmd.run: [name: '@TOUCH@', creates: /]}
right-despite-unless: {cmd.run: [name: '@TOUCH@', creates: /, unless: '@TOUCH@']}
right-after-unknown: {test.nop: [require: [unknown-unless]]}
drifted-command: {cmd.run: [name: '@TOUCH@', test: False]}
drifted-module: {module.run: [cmd.run: ['@TOUCH@']]}
drifted-despite-check: {file.directory: [name: '@FILE@', check_cmd: ['@TOUCH@']]}
drifted-template: {file.managed: [name: '@FILE@', template: jinja, contents: "{{ salt['test.echo']('a') }}"]}
unknown-unless: {cmd.run: [name: 'true', unless: '@TOUCH@']}
unknown-onlyif: {test.nop: [onlyif: '@TOUCH@', parallel: True]}
unknown-function: {test.nop: [onlyif: [{fun: file.touch, name: '@FILE@'}]]}
unknown-check: {test.nop: [check_cmd: ['@TOUCH@']]}
unknown-slot: {test.nop: [name: '__slot__:salt:file.touch(@FILE@)']}
unknown-stateful: {cmd.run: [name: 'true', stateful: [test_name: '@TOUCH@']]}
unknown-template: {file.managed: [name: '@FILE@', template: jinja, contents: "{{ salt['cmd.run']('@TOUCH@') }}"]}
unknown-nested: {test.nop: [onlyif: [{fun: state.single, args: [cmd.run, '@TOUCH@'], test: False}]]}
unknown-find: {test.nop: [onlyif: [{fun: file.find, path: /, maxdepth: 0, exec: '@TOUCH@'}]]}
unknown-undeclared: {pip.installed: [name: six]}
unknown-onchanges: {cmd.run: [name: '@TOUCH@', onchanges: [unknown-unless]]}
unknown-in-turn: {cmd.wait: [name: '@TOUCH@', watch: [unknown-onchanges]]}
unknown-prereq: {cmd.run: [name: '@TOUCH@', prereq: [unknown-function]]}
right-listener: {cmd.wait: [name: '@TOUCH@', listen: [unknown-onlyif]]}
"#;

fn read_only(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.ssh(&["--read-only", "--out=jsonl", "web1"]).args(args).run()
}

/// Returns how many states there were.
#[track_caller]
fn assert_judged_as_named(output: &Output) -> usize {
    let record = output.json();
    let reports = record["return"].as_object().unwrap_or_else(|| panic!("{output}"));
    for report in reports.values() {
        let seen = match (&report["result"], report["__not_known__"] == true) {
            (Value::Bool(true), false) => "right-",
            (Value::Null, false) => "drifted-",
            (Value::Null, true) => "unknown-",
            _ => "failed-",
        };
        let id = report["__id__"].as_str().unwrap().replace("listener_right", "unknown");
        assert!(id.starts_with(seen), "{report:#}");
    }
    reports.len()
}

#[test]
fn what_may_change_a_host_is_refused_before_any_login() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let cases: [(&[&str], &str); 7] = [
        (&["cmd.run", "true"], "does not run cmd.run"),
        (&["file.remove", "/none", "test=True"], "does not run file.remove"),
        (&["state.apply"], "without test=True"),
        (&["state.apply", "test=False", "pillar={test: true}"], "without test=True"),
        (&["-r", "true"], "does not run -r"),
        (&["test.ping", "--key-deploy", "--passwd=x"], "does not run --key-deploy"),
        (&["test.ping", "--pre-flight"], "does not run --pre-flight"),
    ];
    for (args, why) in cases {
        read_only(&sandbox, &[args, &["--audit-log", LOG]].concat()).exits(1).stderr_has(why);
    }
    assert_eq!(events(&sandbox, "refused").len(), cases.len());

    sandbox.master("read_only: true");
    sandbox.ssh(&["web1", "cmd.run", "true"]).run().exits(1).stderr_has("read-only");
    sandbox.ssh(&["--demo", "web1", "cmd.run", "true"]).run().exits(1).stderr_has("read-only");
    for (lifting, why) in [("false", "Saltfile:2: `read_only` cannot lift what"), ("", "does not run cmd.run")] {
        sandbox.write("home/Saltfile", format!("salt-ssh:\n  read_only: {lifting}\n"));
        sandbox.ssh(&["web1", "cmd.run", "true"]).run().exits(1).stderr_has(why);
    }
    assert_eq!(server.logins(), 0);
}

#[test]
fn no_indirect_call_runs_and_its_state_is_not_known() {
    let server = Sshd::start();
    let file = server.files.text_path("touched");
    let touch = format!("touch {file}");
    let script = server.files.write("script", &touch);
    let sandbox = server.sandbox(&[
        &format!("ssh_pre_hook: {touch}"),
        &format!("ssh_pre_flight: {}", script.display()),
        &format!("mine_functions: {{cmd.run: [{touch}]}}"),
        "minion_opts: {read_only: false, test: false}",
    ]);
    sandbox.write("srv/salt/all.sls", format!("#!yaml{}", STATES.replace("@TOUCH@", &touch).replace("@FILE@", &file)));
    let output = read_only(&sandbox, &["state.apply", "all", "test=True", "concurrent=True"]).success();
    assert_eq!(assert_judged_as_named(&output), STATES.trim().lines().count() + 1);
    output
        .stdout_has("Not known: read-only mode does not run the command of `unless`")
        .stderr_has("leaves out ssh_pre_flight")
        .stderr_has("could not judge: 14");

    sandbox.write("srv/salt/jinja.sls", format!("a: {{test.nop: [name: '{{{{ salt['cmd.run']('{touch}') }}}}']}}"));
    read_only(&sandbox, &["state.test", "jinja", "concurrent=True"]).exits(20).stdout_has("does not run cmd.run");
    read_only(&sandbox, &["mine.get", "*", "cmd.run"]).exits(20).stdout_has("does not run the mine function");
    let crossed = read_only(&sandbox, &["test.cross_test", "file.touch", &format!("[{file}]")]).exits(20);
    assert_eq!(crossed.json()["error"], "read_only");
    assert!(!server.files.path("touched").exists());
}

mod as_root {
    use super::*;
    use crate::support::{Key, Kind, Lab};

    const SERVER: &str = "#!yaml
right-package: {pkg.installed: [name: sudo]}
drifted-package: {pkg.installed: [name: natron-probe]}
drifted-newest: {pkg.latest: [name: natron-probe, refresh: True]}
right-upgrades: {pkg.uptodate: []}
drifted-removal: {pkg.purged: [name: cron]}
drifted-repository: {pkgrepo.managed: [name: 'deb file:/srv/other ./', file: /etc/apt/sources.list.d/other.list]}
unknown-archive: {archive.extracted: [name: /srv, source: salt://a.tar]}
drifted-archive: {archive.extracted: [name: /srv/new, source: salt://a.tar]}
drifted-by-the-real-cache: {file.not_cached: [name: salt://kept]}
drifted-file: {file.managed: [name: /etc/motd, contents: hello]}
drifted-line: {file.append: [name: /etc/passwd, text: '#']}
drifted-folder: {file.directory: [name: /srv/a/b, makedirs: True]}
drifted-absence: {file.absent: [name: /etc/cron.d]}
drifted-cache: {file.cached: [name: salt://server.sls]}
drifted-user: {user.present: [name: ann]}
drifted-group: {group.present: [name: staff2]}
drifted-job: {cron.present: [name: 'true']}
drifted-host: {host.present: [name: db, ip: 192.0.2.1]}
drifted-grain: {grains.present: [name: role, value: web]}
drifted-zone: {timezone.system: [name: Asia/Tokyo]}
drifted-service: {service.running: [name: cron]}
unknown-guarded: {cmd.run: [name: touch /a, unless: touch /b]}
";
    const REPOSITORY: &str =
        "mkdir /srv/repo; rm -rf /etc/apt/sources.list.d/* /var/cache/apt/*.bin /etc/apt/apt.conf.d/docker*
        printf 'Package: natron-probe\nVersion: 1\nArchitecture: all\nFilename: a.deb\nSize: 1\n' >/srv/repo/Packages
        echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list
        echo 'APT::Update::Post-Invoke {\"touch /hooked\";};' >/etc/apt/apt.conf.d/hook";
    /// Every path, and when each that is no folder last changed in any way.
    const DISK: &str = r"find / -xdev \( -type d -printf '%p %m %U\n' -o -printf '%p %s %C@\n' \) | sort";

    #[test]
    fn the_disk_is_the_same_afterwards() {
        let lab = Lab::up(Kind::Debian, 1);
        let sandbox = lab.sandbox(&["minion_opts: {enable_fqdns_grains: false}"]);
        sandbox.write("srv/salt/server.sls", SERVER);
        sandbox.write("srv/salt/a.tar", [0; 1024]);
        sandbox.write("srv/salt/kept", "text");
        lab.sh(1, REPOSITORY);
        sandbox.ssh(&["web1", "cp.cache_file", "salt://kept"]).run().success();
        let before = lab.sh(1, DISK);
        assert!(before.contains("/etc/passwd ") && before.contains("/var/tmp "));

        let output = read_only(&sandbox, &["state.apply", "server", "test=True"]).success();
        assert_eq!(assert_judged_as_named(&output), SERVER.lines().count() - 1);
        read_only(&sandbox, &["pkg.list_upgrades"]).exits(20).stderr_has("add refresh=False");
        read_only(&sandbox, &["pkg.list_upgrades", "refresh=False"]).success();

        let master = Key::generate(sandbox.path("master"), &["-t", "rsa", "-b", "2048", "-m", "PEM"]);
        let public = sandbox.program("openssl").args(["rsa", "-pubout", "-in"]).arg(&master.path).run().success();
        sandbox.write("root/etc/salt/pki/master/master.pub", public.stdout);
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        sandbox.master(&format!("ret_port: {0}\npublish_port: {0}", listener.local_addr().unwrap().port()));
        let bootstrap =
            || sandbox.natron(&["bootstrap", "web1", "--master=127.0.0.1", "--read-only", "--audit-log", LOG]);
        bootstrap().run().exits(1).stderr_has("does not run bootstrap without --test");
        bootstrap().arg("--test").run().success().stdout_has("planned");
        assert_eq!(events(&sandbox, "intent")[0]["kwargs"], serde_json::json!({"master": ["127.0.0.1"], "test": true}));
        sandbox.natron(&["-V"]).run().stdout_has(events(&sandbox, "host")[0]["thin"].as_str().unwrap());

        let after = lab.sh(1, DISK);
        let [before, after] =
            [&before, &after].map(|listing| listing.lines().collect::<std::collections::BTreeSet<_>>());
        assert_eq!(Vec::from_iter(before.symmetric_difference(&after)), Vec::<&&str>::new());
    }
}
