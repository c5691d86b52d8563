//! The mine of a roster, and of a masterless host.

use serde_json::json;

use super::{run, value};
use crate::support::{Ports, Sandbox, Sshd};

// 65645
#[test]
fn a_peer_that_is_down_is_reported_and_can_fail_the_caller() {
    let (server, closed) = (Sshd::start(), Ports::reserve(1));
    let sandbox = server.sandbox(&[]);
    sandbox.roster(server.entry("web1", &[]) + &server.entry("down", &[&format!("port: {}", closed.first())]));
    let output = run(&sandbox, &["mine.get", "*", "test.ping"]).success().stderr_has("no 'test.ping' from down (");
    assert_eq!(output.json()["web1"], json!({"web1": true}));
    run(&sandbox, &["mine.get", "down", "test.ping", "require_all=True"]).exits(20).stdout_has("from down (");
}

#[test]
fn peers_run_only_their_mine_functions_and_only_once() {
    let (server, peer) = (Sshd::start(), Sshd::start());
    let sandbox = server.sandbox(&[]);
    sandbox.trust(&peer.known_hosts());
    let own = "mine_functions: {name: [{mine_function: test.echo}, db]}";
    sandbox.roster(
        server.entry("web1", &[]) + &server.entry("web2", &[]) + &peer.entry("db1", &[own, "grains: {role: db}"]),
    );
    sandbox.master("mine_functions: {closed: {mine_function: test.ping, allow_tgt: web2}}");
    sandbox.write("srv/pillar/top.sls", "base: {db1: [mine]}");
    sandbox.write("srv/pillar/mine.sls", "mine_functions: {grains.get: [role]}");
    let calls = "{% for name in ['name', 'grains.get', 'closed', 'grains.items'] %}\
        {{ salt['mine.get']('db* and G@kernel:Linux', name, 'compound') | json }}{% endfor %}";
    sandbox.write("srv/salt/page", calls);
    let dest = sandbox.text_path("page");
    let output = sandbox.ssh(&["web*", "cp.get_template", "salt://page", &dest]).run().success();
    output.stderr_has("'grains.items' is not among its mine_functions");
    assert_eq!(peer.logins(), 1);

    value(&sandbox, &["cp.get_template", "salt://page", &dest]);
    assert_eq!(sandbox.read("page"), r#"{"db1": "db"}{"db1": "db"}{}{}"#);
    let allowed = sandbox.ssh(&["web2", "mine.get", "db1", "closed", "--out=json"]).run().success();
    assert_eq!(allowed.json()["web2"], json!({"db1": true}));
    assert_eq!(value(&sandbox, &["mine.get", "db1", "test.true"]), json!({"db1": true}));
}

#[test]
fn a_masterless_mine_lasts_between_calls() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "config/minion",
        format!("id: me\nroot_dir: {}\nmine_functions: {{test.ping: []}}", sandbox.text_path("root")),
    );
    let call = |words: &[&str]| {
        let command = sandbox.natron(&["call", "--local", "--out=json", "-c"]).arg(sandbox.path("config"));
        command.args(words).run().success().json()["local"].clone()
    };
    assert_eq!(call(&["mine.update"]), true);
    assert_eq!(call(&["mine.send", "word", "mine_function=test.echo", "hello"]), true);
    assert_eq!(call(&["mine.get", "*", "word,test.ping"]), json!({"word": {"me": "hello"}, "test.ping": {"me": true}}));
    assert_eq!(call(&["mine.get", "other", "word"]), json!({}));
    call(&["mine.delete", "word"]);
    assert_eq!(call(&["mine.get", "*", "word,test.ping"]), json!({"test.ping": {"me": true}}));
    call(&["mine.flush"]);
    assert_eq!(call(&["mine.get", "*", "test.ping"]), json!({}));
}
