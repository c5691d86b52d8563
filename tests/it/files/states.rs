//! What a state run asks of the controller.

use serde_json::Value;

use super::{requests, run, sandbox, value};
use crate::support::Sshd;

fn changed(report: &Value) -> usize {
    report.as_object().unwrap().values().filter(|state| state["changes"] != serde_json::json!({})).count()
}

// 31531
#[test]
fn a_managed_template_imports_any_file() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    let state = "file.managed: [source: 'salt://app/page', template: jinja]";
    sandbox.write("srv/salt/app/init.sls", format!("{}: {{{state}}}", sandbox.text_path("page")));
    sandbox.write("srv/salt/app/page", "{% from 'map.jinja' import v %}{{ v }} {% include 'far/' ~ v %}");
    sandbox.write("srv/salt/map.jinja", "{% set v = 'away' %}");
    sandbox.write("srv/salt/far/away", "too");
    value(&sandbox, &["state.apply", "app"]);
    assert_eq!(sandbox.read("page"), "away too");
}

// 57960
#[test]
fn calls_from_a_template_need_no_login() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    let each = "s{{ n }}-{{ salt['file.file_exists']('/etc/passwd') }}: test.nop";
    sandbox.write("srv/salt/app.sls", format!("{{% for n in range(5) %}}\n{each}\n{{% endfor %}}"));
    let output = run(&sandbox, &["state.apply", "app"]).success().stdout_has("s4-True");
    assert_eq!((server.logins(), requests(&output).len()), (1, 6), "{:?}", requests(&output));
}

#[test]
fn what_needs_no_host_costs_no_round_trip() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    let calls = "{{ grains.os }} {{ salt['grains.get']('roles', 'x') }} {{ salt['pillar.get']('a', 'b') }} \
        {{ salt['config.get']('c', 'd') }} {{ salt['log.warning']('noted') }} {{ salt['slsutil.file_exists']('app.sls') }}";
    sandbox.write("srv/salt/app.sls", format!("{calls}: test.nop"));
    let output = run(&sandbox, &["state.apply", "app"]).success().stdout_has(" x b d True True");
    assert_eq!(requests(&output.stderr_has("] web1: noted")).len(), 1);
}

#[test]
fn an_sls_file_sees_the_host_and_never_the_controller() {
    let server = Sshd::builder().env("PATH", "{dir}/bin:/usr/bin:/bin").env("TZ", "XYZ-9").start();
    let sandbox = sandbox(&server, &[]);
    server
        .files
        .program("install")
        .args(["-D", "/bin/true", &server.files.text_path("bin/only-there")])
        .run()
        .success();
    // Each side of the connection has its own.
    let facts = "{% import_text '/proc/self/comm' as program %}{{ program.startswith('thin') }} \
        {{ 'only-there' | which is string }} {{ 0 | strftime('%H') }} {{ salt['cmd.run']('echo $TZ', python_shell=True) }} \
        {{ salt['cp.get_file_str']('/proc/self/comm')[:4] }}";
    sandbox.write("srv/salt/app.sls", format!("facts: {{test.nop: [name: {facts}]}}"));
    run(&sandbox, &["state.apply", "app"]).success().stdout_has("True True 09 XYZ-9 thin");
}

#[test]
fn a_grain_that_a_template_stores_is_seen_by_the_rest_of_it() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[&format!("minion_opts: {{conf_file: {}}}", server.files.text_path("minion"))]);
    let name = "{{ salt['grains.get']('tier', 'none') }}{% do salt['grains.setval']('tier', 'web') %}-{{ salt['grains.get']('tier') }}";
    sandbox.write("srv/salt/app.sls", format!("{name}-{{{{ grains.num_cpus > 0 }}}}: test.nop"));
    run(&sandbox, &["state.apply", "app"]).success().stdout_has("none-web-True");
}

#[test]
fn templates_with_imports_of_their_own_take_few_round_trips() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    let state = "file.managed: [source: 'salt://page/{{ n }}', template: jinja, context: {n: {{ n }} }]";
    let each = format!("{}{{{{ n }}}}: {{ {state} }}", sandbox.text_path("page"));
    sandbox.write("srv/salt/app.sls", format!("{{% for n in range(100) %}}\n{each}\n{{% endfor %}}"));
    for n in 0..100 {
        sandbox.write(&format!("srv/salt/page/{n}"), "{% include 'part/' ~ n %}");
        sandbox.write(&format!("srv/salt/part/{n}"), format!("part {n}"));
    }
    let output = run(&sandbox, &["state.apply", "app"]).success();
    assert!(requests(&output).len() <= 4, "{:#?}", requests(&output));
    assert_eq!(sandbox.read("page99"), "part 99");
}

#[test]
fn a_highstate_of_many_files_takes_few_round_trips() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    sandbox.master("state_top: start.sls");
    sandbox.write("srv/pillar/start.sls", "base: {'*': [app]}");
    sandbox.write("srv/pillar/app.sls", "port: 80");
    sandbox.write("srv/salt/start.sls", "base: {'*': ['app*']}");
    for n in 0..100 {
        let state = |kind: &str, more: &str| {
            let dest = sandbox.text_path(&format!("out/{kind}{n}"));
            format!("{dest}: {{file.managed: [source: 'salt://{kind}/{n}', makedirs: true{more}]}}\n")
        };
        sandbox.write(&format!("srv/salt/app{n}/init.sls"), state("plain", "") + &state("page", ", template: jinja"));
        sandbox.write(&format!("srv/salt/plain/{n}"), format!("{n}"));
        sandbox.write(&format!("srv/salt/page/{n}"), format!("{n}:{{{{ pillar.port }}}}"));
    }
    for (most, changes) in [(7, 200), (5, 0)] {
        let output = run(&sandbox, &["state.apply"]).success();
        assert!(requests(&output).len() <= most, "{:#?}", requests(&output));
        assert_eq!(changed(&output.json()["web1"]), changes);
    }
    assert_eq!((sandbox.read("out/page99"), sandbox.read("out/plain99")), ("99:80".into(), "99".into()));
}
