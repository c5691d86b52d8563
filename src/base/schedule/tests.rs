use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;

use super::*;
use crate::base::testing::{any_text, any_value, seeded};
use crate::base::{Map, Result, Value, map, yaml};

fn zone() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
}

fn at(local: &str) -> Timestamp {
    zone().to_timestamp(local.parse::<DateTime>().unwrap()).unwrap()
}

fn entry(keys: &str) -> Result<Entry> {
    Entry::read("job", &yaml::load(&format!("{{function: test.ping, {keys}}}"), "test").unwrap())
}

fn schedule(text: &str) -> Map {
    yaml::load(text, "test").unwrap().as_map().unwrap().clone()
}

/// A Wednesday.
const NOW: &str = "2030-01-02 12:00";

#[test]
fn each_kind_of_timing_gives_its_next_time() {
    for (keys, next) in [
        ("minutes: 1, seconds: '30'", "2030-01-02 12:01:30"),
        ("days: 1, hours: 1", "2030-01-03 13:00"),
        ("cron: '*/15 * * * *'", "2030-01-02 12:15"),
        ("cron: '0 12 * * *'", "2030-01-03 12:00"),
        ("cron: '5 4 * feb sat-sun'", "2030-02-02 04:05"),
        ("cron: '0 0 * * 7'", "2030-01-06 00:00"),
        ("cron: '0 0 20 * fri'", "2030-01-04 00:00"),
        ("cron: '0 0 29 2 *'", "2032-02-29 00:00"),
        ("cron: '@monthly'", "2030-02-01 00:00"),
        ("cron: '30 2 31 3 *'", "2030-03-31 03:30"),
        ("when: 5:00pm", "2030-01-02 17:00"),
        ("when: 12 AM", "2030-01-03 00:00"),
        ("when: 'Wednesday 12:00'", "2030-01-09 12:00"),
        ("when: [Monday 5:00pm, 'Thu 3:00:05 pm']", "2030-01-03 15:00:05"),
        ("when: 12/31/2030 11:59pm", "2030-12-31 23:59"),
        ("once: '2030-04-22T20:21:00'", "2030-04-22 20:21"),
        ("once: '22.04.2030 20:21', once_fmt: '%d.%m.%Y %H:%M'", "2030-04-22 20:21"),
    ] {
        assert_eq!(entry(keys).unwrap().next_after(at(NOW), &zone()), Some(at(next)), "{keys}");
    }
    assert_eq!(entry("once: '2029-04-22T20:21:00'").unwrap().next_after(at(NOW), &zone()), None);
}

#[test]
fn an_hour_that_repeats_runs_nothing_twice() {
    let repeated = at("2030-10-27 02:10") + SignedDuration::from_hours(1);
    for keys in ["cron: '30 2 * * *'", "when: 2:30am"] {
        assert_eq!(entry(keys).unwrap().next_after(repeated, &zone()), Some(at("2030-10-28 02:30")), "{keys}");
    }
}

#[test]
fn limits_hold_a_job_back() {
    for (keys, is_allowed) in [
        ("range: {start: 8am, end: 12pm}", true),
        ("range: {start: 1pm, end: 5pm}", false),
        ("range: {start: 8am, end: 5pm, invert: true}", false),
        ("range: {start: Thursday 8am, end: Thursday 5pm}", false),
        ("range: {start: 2030-01-01, end: 2030-01-03}", true),
        ("after: 1pm", false),
        ("after: '2030-01-01T13:00:00', until: 1pm", true),
        ("until: 1/2/2030 11:59am", false),
    ] {
        assert_eq!(entry(keys).unwrap().allows(at(NOW), &zone()), is_allowed, "{keys}");
    }
}

#[test]
fn a_fault_is_named() {
    for (keys, complaint) in [
        ("minuts: 1", "did you mean `minutes`?"),
        ("returner: mysql", "`returner` is not supported"),
        ("seconds: 0", "at least a second"),
        ("hours: 0.5", "`hours` must be a whole number"),
        ("seconds: 1, cron: '@daily'", "only one of"),
        ("cron: '0 0 30 2 *'", "matches no day"),
        ("cron: '0 0 L * *'", "cannot read"),
        ("cron: '*/0 * * * *'", "cannot read"),
        ("when: 13pm", "cannot read as a time"),
        ("when: 1020", "in quotes"),
        ("range: {start: 10pm, end: 6am}", "`range`: `end` must be later"),
        ("splay: {start: 9, end: 1}", "`splay`"),
        ("enabled: 'no'", "`enabled` must be true or false"),
    ] {
        let error = entry(keys).unwrap_err().to_string();
        assert!(error.starts_with("the scheduled job job: ") && error.contains(complaint), "{keys}: {error}");
    }
    assert!(check(&schedule("skip_during_range: {start: 1pm, end: 2pm}")).is_err());
    let saved_by_salt = "{enabled: true, __mine_interval: {function: mine.update, x: 1},
        a: {function: test.ping, seconds: 5, name: a, jid_include: true, maxrunning: 1, run: true, splay: null}}";
    assert_eq!(check(&schedule(saved_by_salt)), Ok(()));
}

fn due(timetable: &mut Timetable, time: &str) -> String {
    timetable.take_due(at(time), &zone()).iter().map(|entry| &*entry.name).collect()
}

#[test]
fn a_timetable_follows_the_clock_and_its_schedule() {
    let jobs = "a: {function: f, minutes: 10}\nb: {function: f, when: 12:05pm, splay: {start: 60, end: 70}}";
    let mut timetable = Timetable::new(|| 11);
    let faults = timetable.update(schedule(&format!("{jobs}\nbad: {{}}")), at(NOW), &zone());
    assert_eq!(faults[0].message, "the scheduled job bad: `function` is required");
    let times = ["12:00", "12:05:59", "12:06", "12:07", "12:45"];
    assert_eq!(times.map(|time| due(&mut timetable, &format!("2030-01-02 {time}"))), ["a", "", "b", "", "a"]);

    timetable.update(schedule(&format!("{jobs}\nenabled: false")), at("2030-01-02 12:46"), &zone());
    assert!(timetable.ask_for("b") && !timetable.ask_for("bad"));
    assert_eq!(due(&mut timetable, "2030-01-02 12:55"), "b");
    timetable.update(schedule(jobs), at("2030-01-02 12:56"), &zone());
    assert_eq!(due(&mut timetable, "2030-01-02 12:56"), "");

    // The clock goes back by an hour, and then the machine sleeps through a `when`.
    let times = ["2030-01-02 11:56", "2030-01-02 12:06", "2030-01-03 15:00"];
    assert_eq!(times.map(|time| due(&mut timetable, time)), ["", "a", "a"]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn whatever_is_read_is_next_due_later(
        key in prop::sample::select(vec!["cron", "when", "once", "seconds", "days", "splay", "range", "until"]),
        value in prop_oneof![
            any_value(),
            any_text().prop_map(Value::from),
            "([*0-9]([-/,][0-9]{1,2})? ){5}".prop_map(Value::from),
            "(mon |[0-9]{4}-[0-9]-[0-9]{1,2}T)?[0-9]{1,2}(:[0-9]{2})?(pm)?".prop_map(Value::from),
        ],
    ) {
        match Entry::read("job", &map! { "function" => "f", key => value }.into()) {
            Ok(entry) => prop_assert!(entry.next_after(at(NOW), &zone()).is_none_or(|next| next > at(NOW))),
            Err(error) => prop_assert!(error.message.starts_with("the scheduled job job: ")),
        }
    }

    #[test]
    fn cron_finds_the_first_minute_that_matches(step in 1..60_i8, hour in 0..24_i8, weekday in 0..7_i8) {
        let zone = zone();
        let matches = |time: &Timestamp| {
            let local = zone.to_datetime(*time);
            local.minute() % step == 0 && local.hour() >= hour && local.weekday().to_sunday_zero_offset() == weekday
        };
        let minute = SignedDuration::from_mins(1);
        let first = std::iter::successors(Some(at(NOW) + minute), |time| Some(*time + minute)).find(matches);
        let entry = entry(&format!("cron: '*/{step} {hour}-23 * * {weekday}'")).unwrap();
        prop_assert_eq!(entry.next_after(at(NOW), &zone), first);
    }
}
