//! `natron history`.

use super::hosts;
use crate::support::{Sshd, wait_until};

#[test]
fn runs_are_listed_and_shown_and_their_summaries_outlive_their_results() {
    let server = Sshd::start();
    let sandbox = hosts(&server, 2);
    sandbox.write("srv/salt/site.sls", "conf: {test.configurable_test_state: [changes: {{ grains.id == 'h2' }}]}");
    let commit = "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a; git rev-parse --short HEAD";
    let revision = sandbox.program("sh").args(["-ec", commit]).current_dir(sandbox.path("srv")).run().success().stdout;
    sandbox.ssh(&["h1", "test.echo", "planted"]).run().success();
    sandbox.ssh(&["*", "state.apply", "site"]).run().success();
    let history = |words: &[&str]| sandbox.natron(&["history"]).args(words).run();

    let line = format!("*       state.apply site  {}   1 unchanged, 1 changed", revision.trim());
    history(&["--since", "yesterday"]).success().stdout_has("test.echo").stdout_has(&line);
    history(&["--host", "h2", "--since=1h"]).stdout_has("  1 changed").lacks("test.echo").lacks("unchanged");
    history(&["--since", "2999-01-01"]).success().stdout_is("");
    history(&["--since", "soon"]).exits(64);
    let shown = history(&["last", "--report", "run.html"]).success();
    shown.stdout_has("h1:\n    States: 1 unchanged\nh2:\n    changed: conf");
    assert!(sandbox.read("home/run.html").contains("state.apply site"));

    sandbox.master("keep_jobs_seconds: 1");
    wait_until("the results expire", || history(&["last"]).stderr.contains("its results have expired"));
    let file = "root/var/cache/salt/master/natron-jobs/history.jsonl";
    sandbox.append(file, "\n{\"version\": 2}");
    let runs =
        history(&["--out=json"]).success().stderr_has("history.jsonl:4 is damaged, or from a newer natron").json();
    assert_eq!((&runs[0]["job"], &runs[1]["hosts"]["changed"][0]), (&"test.echo".into(), &"h2".into()));
    sandbox.ssh(&["h1", "state.apply", "pillar = {a: planted}"]).run().exits(20);
    assert!(!sandbox.read(file).contains("planted"));
}
