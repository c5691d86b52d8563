//! Salt's own `salt`, `salt-run` and `LocalClient`, against our master.

use super::outage::Top;
use super::*;

#[test]
fn they_publish_and_read_their_returns() {
    let mut top = Top::start(NATRON, "publisher_acl_blacklist: {modules: [test.fib]}");
    let minions = ["a", "b"].map(|id| Minion::start(id, NATRON, &top.master, ""));
    top.wait_for(&["a", "b"], || minions[0].log());
    let salt = |master: &Master, args: &[&str]| master.salt(&["--out=json", "--static"]).args(args).run();
    let master = &top.master;
    assert_eq!(
        salt(master, &["-t1", "*", "cmd.run", "sleep 2; echo late"]).success().json(),
        json!({"a": "late", "b": "late"})
    );
    master.salt(&["a", "cmd.run", "exit 3"]).run().exits(1);
    master.salt(&["-b1", "*", "test.echo", "x"]).run().success().stdout_has("a:\n    x").stdout_has("b:\n    x");
    master.salt(&["c", "test.ping"]).run().exits(2).stdout_has("No minions matched");
    assert_ne!(salt(master, &["a", "test.fib", "3"]).status, 0);
    assert_eq!(master.program("salt-run", &["--out=json", "manage.up"]).run().success().json(), json!(["a", "b"]));

    let script = "import json, sys, time, salt.client, salt.config, salt.runner
client = salt.client.LocalClient(sys.argv[1])
print(json.dumps(client.cmd(['b'], ['test.echo', 'test.arg'], [['x'], ['k=1']], tgt_type='list')['b']['test.echo']))
jid = client.cmd_async('a', 'test.echo', ['kept'])
while not client.get_cache_returns(jid): time.sleep(0.1)
print(json.dumps(salt.runner.RunnerClient(salt.config.master_config(sys.argv[1])).cmd('jobs.lookup_jid', [jid], print_event=False)))
for change in [{'eauth': 'pam', 'username': 'u', 'password': 'p'}, {}]:
    client.key = client.key if change else 'wrong'
    try: client.pub('a', 'cmd.run', ['touch ' + sys.argv[2]], **change)
    except Exception as error: print(json.dumps(str(error)[:24]))";
    let (config, mark) = (master.files.text_path("config/master"), master.files.text_path("mark"));
    let printed = master.salt.program("python", &master.files).args(["-c", script, &config, &mark]).run().success();
    let expected =
        [json!("x"), json!({"a": "kept"}), json!("natron's master does not"), json!("Salt's commands work onl")];
    assert_eq!(printed.json_documents(), expected);
    assert!(!master.files.path("mark").exists());

    top.is_killed(&|| ());
    top.wait_for(&["a", "b"], || minions[0].log());
    assert_eq!(salt(&top.master, &["b", "test.ping"]).success().json(), json!({"b": true}));
}
