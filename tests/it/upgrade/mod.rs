//! What commit fa7ee5a stored opens whole. The files beside this one are its own, and are never made again.
//! `bootstrap::as_root::upgrade` has the test of `minion.tar`.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn its_job_cache_has_every_job_and_return() {
    let sandbox = Sandbox::new();
    sandbox.master("keep_jobs_seconds: 0");
    sandbox.write("root/var/cache/salt/master/natron-jobs/jobs.sqlite", include_bytes!("jobs.sqlite"));
    sandbox.write("root/var/cache/salt/master/natron-jobs/jobs.sqlite-wal", include_bytes!("jobs.sqlite-wal"));
    let run = |words: &[&str]| {
        sandbox.natron(&["run", "--out=json", "-c", &sandbox.text_path("config")]).args(words).run().success().json()
    };
    let jobs = run(&["jobs.list_jobs"]);
    let jobs = jobs.as_object().unwrap().iter();
    let found: Vec<_> = jobs.map(|(jid, job)| json!([job["Arguments"][0], run(&["jobs.lookup_jid", jid])])).collect();
    let expected = json!([
        ["echo over-ssh", {"up1": "over-ssh"}],
        ["echo on-minion", {"up1": "on-minion"}],
        ["sleep 3; echo kept-return", {}],
    ]);
    assert_eq!(json!(found), expected);
}

#[test]
fn its_audit_log_is_intact_and_can_go_on() {
    let sandbox = Sandbox::new();
    let (log, old) = (sandbox.text_path("home/audit.jsonl"), include_str!("audit.jsonl"));
    sandbox.write("home/audit.jsonl", old);
    let verify = || sandbox.natron(&["audit", "verify", &log]).run().success();
    verify().stdout_has("Records: 8. Runs: 2.");
    sandbox.natron(&["ssh", "--demo", "--audit-log", &log, "web1", "test.ping"]).run().success();
    verify().stdout_has("Records: 12. Runs: 3.");
    assert!(sandbox.read("home/audit.jsonl").starts_with(old));
}
