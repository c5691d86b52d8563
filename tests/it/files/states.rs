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
fn calls_from_a_template_need_no_login_and_no_round_trip() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    let each = "s{{ n }}-{{ salt['file.file_exists']('/etc/passwd') }}: test.nop";
    sandbox.write("srv/salt/app.sls", format!("{{% for n in range(5) %}}\n{each}\n{{% endfor %}}"));
    let output = run(&sandbox, &["state.apply", "app"]).success().stdout_has("s4-True");
    assert_eq!((server.logins(), requests(&output).len()), (1, 1), "{:?}", requests(&output));
}

#[test]
fn a_highstate_of_many_files_takes_few_round_trips() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    sandbox.master("state_top: start.sls");
    sandbox.write("srv/pillar/start.sls", "base: {'*': [app]}");
    sandbox.write("srv/pillar/app.sls", "port: 80");
    sandbox.write("srv/salt/start.sls", "base: {'*': ['app*']}");
    // Too much for the whole tree to be sent at once.
    (0..5).for_each(|n| drop(sandbox.write(&format!("srv/salt/unused/{n}.sls"), "#".repeat(60_000))));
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
