//! The recap, the formats for many hosts, dry runs and batches.

use super::hosts;
use crate::support::{Ports, Sshd};

const SITE: &str = "
same: test.nop
conf: {test.configurable_test_state: [changes: {{ grains.id != 'h1' }}, comment: '{{ grains.id }} is done']}
{% if grains.id == 'h4' %}
restart: {cmd.run: [name: 'echo no such unit >&2; false']}
check: {test.nop: [require: [restart]]}
{% endif %}";

#[test]
fn a_state_run_is_grouped_and_recapped() {
    let (server, unused) = (Sshd::start(), Ports::reserve(1));
    let sandbox = hosts(&server, 4);
    sandbox.append("config/roster", server.entry("h5", &[&format!("port: {}", unused.first())]));
    sandbox.write("srv/salt/site.sls", SITE);
    let output = sandbox.ssh(&["h*", "state.apply", "site", "--out=grouped"]).run().exits(20);
    let groups = "\
h[2-3] (2 hosts):
    changed: conf (test.configurable_test_state), for example on h2
        h2 is done
";
    assert!(output.stdout.starts_with(groups), "{output}");
    let output = output
        .stdout_has("h1:\n    States: 2 unchanged\n")
        .stdout_has("    States: 1 unchanged, 1 changed, 2 failed\n");
    let recap = r#"  failed (1): h4
    restart (cmd.run): Command "echo no such unit >&2; false" run: no such unit
"#;
    let retry = format!(" ssh -c {} 'h*' state.apply site --out=grouped --retry-failed\n", sandbox.text_path("config"));
    let output =
        output.stderr_has(recap).stderr_has("Hosts: 1 unchanged, 2 changed, 1 failed, 1 unreachable\nTo retry them: ");
    assert!(output.stderr.ends_with(&retry) && !output.stderr.contains("check (test.nop)"), "{output}");

    let with_secret = sandbox.ssh(&["h5", "state.apply", "pillar={password: planted}"]).run();
    with_secret.stderr_has("To retry them, add --retry-failed.").lacks("planted");
    sandbox
        .ssh(&["h[12]", "state.apply", "absent"])
        .run()
        .stderr_has("(2): h1, h2\n    No matching sls found for 'absent'");
    assert_eq!(sandbox.ssh(&["h1", "state.apply", "site", "--out=json"]).run().success().stderr, "");
}

#[test]
fn a_dry_run_changes_nothing_and_drift_has_a_status() {
    let server = Sshd::start();
    let (sandbox, made) = (hosts(&server, 1), server.files.text_path("made"));
    sandbox.write("srv/salt/a.sls", format!("{made}: file.directory"));
    sandbox.write("config/minion", sandbox.read("config/master") + "id: h1\nenable_fqdns_grains: false\n");
    let apply = |flags: &[&str]| sandbox.ssh(&["h1", "state.apply", "a"]).args(flags).run();
    let call = || sandbox.natron(&["call", "--local", "state.apply", "a", "--dry-run", "--fail-on-drift"]).run();
    apply(&["--dry-run"]).success();
    apply(&["--dry-run", "--fail-on-drift", "--out=quiet"]).exits(3).stderr_has("Hosts: 1 would change");
    call().exits(3);
    apply(&["--dry-run", "test=False"]).exits(64).stderr_has("--dry-run cannot go with test=False");
    sandbox
        .ssh(&["h1", "file.mkdir", &made, "--dry-run"])
        .run()
        .exits(64)
        .stderr_has("--dry-run cannot be used with file.mkdir");
    sandbox.write("home/Saltfile", "salt-ssh: {dry_run: true}");
    apply(&[]).success().stderr_has("Hosts: 1 would change");
    sandbox
        .ssh(&["h1", "-r", "mkdir", &made])
        .run()
        .exits(64)
        .stderr_has("Saltfile:1: --dry-run cannot be used with -r");
    sandbox.write("home/Saltfile", "");
    sandbox.ssh(&["h1", "-r", "mkdir", &made, "--dry-run"]).run().exits(64);
    sandbox.write("srv/salt/o.sls", "a: {salt.state: [sls: a, tgt: h1]}");
    sandbox.ssh(&["--orchestrate", "o", "--dry-run"]).run().success();
    assert!(!server.files.path("made").exists());
    apply(&["--fail-on-drift"]).exits(3).stderr_has("Hosts: 1 changed");
    apply(&["--dry-run", "--fail-on-drift"]).success().stderr_has("Hosts: 1 unchanged");
    call().success();
}

#[test]
fn a_table_has_a_row_for_each_host() {
    let server = Sshd::start();
    let sandbox = hosts(&server, 2);
    sandbox.write("srv/pillar/top.sls", "base: {'*': [a]}");
    sandbox.write(
        "srv/pillar/a.sls",
        "db: {name: {{ grains.id }}-shop}\n{% if grains.id == 'h2' %}ports: [80, \"\\e\"]{% endif %}",
    );
    let output = sandbox.ssh(&["*", "pillar.items", "unmask=True", "--out=table"]).run().success();
    assert!(output.stdout.starts_with("host  db:name  ports\nh1    h1-shop  -\nh2    h2-shop  80, "), "{output}");
    output.lacks("\x1b");
}

#[test]
fn canaries_go_first_and_a_failed_one_stops_the_rest() {
    let server = Sshd::start();
    let (sandbox, log) = (hosts(&server, 4), server.files.text_path("order"));
    let roll = |fails: &str, flags: &[&str]| {
        server.files.write("order", "");
        let command = format!("n=${{PATH%%:*}}; echo $n >>{log}; [ $n != /{fails} ]");
        (sandbox.ssh(&["*", "cmd.run", &command]).args(flags).run(), server.files.read("order"))
    };
    let (output, ran) = roll("h2", &["-b", "1,1,50%"]);
    output.exits(20).stderr_has("a canary failed").stderr_has("Hosts: 1 succeeded, 1 failed, 2 skipped");
    assert_eq!(ran, "/h1\n/h2\n");
    let (output, ran) = roll("none", &["-b", "1,2", "--batch-wait=0.1"]);
    assert!(output.status == 0 && ran.starts_with("/h1\n") && ran.lines().count() == 4, "{output}");
    assert_eq!(roll("none", &["--subset=3"]).1.lines().count(), 3);
    let (output, ran) = roll("none", &["--preview-target"]);
    assert_eq!((&*output.success().stdout, &*ran), ("- h1\n- h2\n- h3\n- h4\n", ""));
}
