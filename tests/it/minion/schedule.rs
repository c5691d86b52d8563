//! The minion's schedule.

use serde_json::{Value, json};

use super::{Events, Minion, publish};
use crate::support::{Master, Ports};

/// The result, whether there are changes, and the comment.
pub fn apply(minion: &Minion, state: &str) -> (Value, bool, String) {
    let words: Vec<_> = ["state.single", "queue=True"].into_iter().chain(state.split(' ')).collect();
    let reports = minion.call(&words);
    let report = reports.as_object().and_then(|all| all.values().next()).unwrap_or_else(|| panic!("{reports}"));
    (report["result"].clone(), report["changes"] != json!({}), report["comment"].as_str().unwrap().into())
}

/// A dry run foresees a change, a run makes it, and a second run has none.
#[track_caller]
pub fn converge(minion: &Minion, state: &str) {
    let runs = [&format!("{state} test=True"), state, state].map(|state| apply(minion, state));
    let seen = runs.clone().map(|(result, has_changes, _)| (result, has_changes));
    assert_eq!(seen, [(json!(null), true), (json!(true), true), (json!(true), false)], "{runs:?}");
}

#[test]
fn jobs_run_on_time_and_return_to_salt_master() {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start();
    let (events, at) = (Events::of_salt(&master), master.files.text_path("home"));
    master.files.write("srv/pillar/top.sls", "base: {'*': [jobs]}");
    let of_pillar = "{function: test.arg, args: [a=b], kwargs: {c: 1}, seconds: 1, metadata: {team: web}}";
    master.files.write("srv/pillar/jobs.sls", format!("schedule: {{tick: {of_pillar}}}"));
    let settings = format!(
        "schedule:
          slow: {{function: cmd.run, args: ['echo >>{at}/slow; while [ -d {at} ]; do sleep 0.1; done'], seconds: 1}}
          quiet: {{function: cmd.run, args: ['echo >>{at}/quiet'], seconds: 1, return_job: false}}
          late: {{function: test.echo, args: [late], days: 1, run_on_start: false}}
          over: {{function: test.ping, seconds: 1, until: '2020-01-01'}}"
    );
    let mut minion = Minion::new(&[master.ret_port()], &settings);
    minion.start();
    let of_job = |name: &str| format!(r#""schedule": "{name}""#);
    let tick = events.wait_for("salt/job/2", &of_job("tick"));
    assert_eq!(json!([tick["return"]["args"], tick["return"]["kwargs"]["c"]]), json!([["a=b"], 1]));
    assert_eq!(
        [&tick["fun"], &tick["success"], &tick["metadata"]["team"]],
        [&json!("test.arg"), &json!(true), &json!("web")]
    );

    let soon = (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(4)).as_second();
    let soon = minion.files.program("date").args([&format!("--date=@{soon}"), "+%FT%T"]).run().stdout;
    assert_eq!(
        minion.call(&["schedule.add", "soon", "function=test.ping", &format!("once={}", soon.trim())])["result"],
        true
    );
    assert_eq!(minion.call(&["schedule.show_next_fire_time", "soon"])["next_fire_time"], soon.trim());

    // A job that an earlier daemon started counts towards `maxrunning`.
    minion.stop();
    minion.start();
    events.wait_for("salt/job/2", &of_job("soon"));
    assert!(master.files.read("home/quiet").len() > 1);
    assert_eq!(master.files.read("home/slow"), "\n");
    assert_eq!(["quiet", "late", "over"].map(|name| events.all("salt/job/", &of_job(name)).len()), [0; 3]);

    master.files.write("srv/pillar/jobs.sls", "schedule: {bad: {function: test.ping, minuts: 1}}");
    let jobs = json!([
        {"fun": "schedule.delete", "arg": ["tick"]},
        {"fun": "schedule.run_job", "arg": ["late"]},
        {"fun": "saltutil.is_running", "arg": ["cmd.run"]},
        {"fun": "schedule.reload"},
    ]);
    let answers = publish(&master, jobs);
    assert_eq!(answers[0]["return"], "ERROR: Cannot change tick, it is configured in pillar.");
    assert!(answers[2]["return"][0]["jid"].as_str().unwrap().starts_with('2'), "{}", answers[2]);
    assert_eq!(events.wait_for("salt/job/2", &of_job("late"))["return"], "late");
    minion.wait_for_log("the scheduled job bad: `minuts` is not supported");
    assert_eq!(minion.call(&["schedule.is_enabled", "tick"]), json!({}));
}

#[test]
fn changes_are_saved_or_refused() {
    let ports = Ports::reserve(1);
    let mut minion = Minion::new(&[ports.first()], "");
    minion.files.append("config/minion", "schedule: {main: {function: test.ping, days: 1}}");
    let names = |minion: &Minion| {
        let listed = minion.call(&["schedule.list", "return_yaml=False"]);
        let mut names: Vec<_> = listed.as_object().unwrap().keys().cloned().collect();
        names.sort();
        names.join(" ")
    };
    minion.call_command(&["schedule.list"]).run().exits(1).stderr_has("no natron minion is running");
    converge(&minion, "schedule.present name=early function=test.ping hours=1 offline=True");
    minion.files.write("config/minion.d/other.conf", "schedule: {other: {function: test.ping, days: 1}}");
    minion.start();
    minion.wait_for(0, "connecting", "");

    converge(&minion, "schedule.present name=a function=test.echo job_args=[x] minutes=5");
    converge(&minion, "schedule.present name=a function=test.echo job_args=[x] when=5pm");
    converge(&minion, "schedule.disabled name=a");
    assert_eq!(minion.call(&["schedule.run_job", "a"])["comment"], "Job a is disabled.");
    converge(&minion, "schedule.enabled name=a");
    converge(&minion, "schedule.absent name=early");
    assert_eq!(apply(&minion, "schedule.enabled name=early").0, false);
    let saved = minion.files.read("config/minion.d/_schedule.conf");
    assert!(apply(&minion, "schedule.absent name=other").2.contains("the rest of the configuration overrides it"));
    assert_eq!(minion.files.read("config/minion.d/_schedule.conf"), saved);

    for words in ["add brief function=test.ping cron=@daily persist=False", "modify a hours=2", "disable"] {
        let line = format!("schedule.{words}");
        assert_eq!(minion.call(&line.split(' ').collect::<Vec<_>>())["result"], true, "{line}");
    }
    assert_eq!(names(&minion), "a brief enabled main other");
    minion.stop();
    minion.start();
    minion.wait_for(0, "connecting", "");
    assert_eq!(names(&minion), "a enabled main other");
    assert_eq!(minion.call(&["schedule.is_enabled"]), false);
    let job = json!({"name": "a", "function": "test.echo", "hours": 2, "enabled": true, "jid_include": true, "maxrunning": 1});
    assert_eq!(minion.call(&["schedule.is_enabled", "a"]), job);
    assert_eq!(minion.call(&["schedule.build_schedule_item", "a", "function=test.echo", "hours=2"]), job);

    minion.files.write("config/minion.d/other.conf", "");
    assert_eq!(minion.call(&["schedule.purge", "persist=False"])["changes"]["main"], "removed");
    assert_eq!(minion.call(&["schedule.save"])["result"], true);
    assert_eq!(minion.call(&["schedule.list", "offline=True"]), "schedule:\n  enabled: false\n");
}
