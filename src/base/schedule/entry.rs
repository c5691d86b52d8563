//! One job of a schedule.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::cron::Cron;
use super::times::{Day, Range, When};
use crate::base::fields::{Fields, mismatch, required};
use crate::base::{Error, Map, Result, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub function: String,
    pub args: Vec<Value>,
    pub kwargs: Map,
    pub is_enabled: bool,
    /// `None` for any number.
    pub most_running: Option<u32>,
    pub return_job: ReturnJob,
    pub metadata: Option<Map>,
    pub runs_on_start: bool,
    /// The least and the most seconds by which a run is put off.
    pub splay: Option<(u32, u32)>,
    pub(super) timing: Timing,
    range: Option<Range>,
    after: Option<When>,
    until: Option<When>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReturnJob {
    Yes,
    No,
    /// The master announces the return, and does not keep it.
    NoCache,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Timing {
    Every(SignedDuration),
    Cron(Cron),
    /// With none, only `run_on_start` and `schedule.run_job` start it.
    At(Vec<When>),
}

pub(super) fn splay(value: Option<Value>) -> Result<Option<(u32, u32)>> {
    let Some(value) = value.filter(Value::is_truthy) else { return Ok(None) };
    if let Ok(most) = value.to_string().parse() {
        return Ok(Some((1.min(most), most)));
    }
    let read = || {
        let mut fields = Fields::of(&value)?;
        let ends = fields.count("start")?.zip(fields.count("end")?).filter(|(start, end)| start <= end);
        fields.finish()?;
        ends.map(Some).ok_or_else(|| Error::config("it needs a `start`, and an `end` that is no less"))
    };
    read().map_err(|error| error.at("`splay`"))
}

fn timing(fields: &mut Fields) -> Result<Timing> {
    let (mut given, mut interval) = (Vec::new(), None);
    for (key, length) in [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400)] {
        if let Some(count) = fields.count(key)? {
            *interval.get_or_insert(0) += i64::from(count) * length;
        }
    }
    if interval == Some(0) {
        return Err(Error::config("its interval must be at least a second"));
    }
    given.extend(interval.map(|seconds| Timing::Every(SignedDuration::from_secs(seconds))));
    given.extend(fields.text("cron")?.map(|line| Cron::parse(&line)).transpose()?.map(Timing::Cron));
    if let Some(when) = fields.take("when") {
        let times = when.as_list().unwrap_or(std::slice::from_ref(&when)).iter().map(|time| When::read("when", time));
        given.push(Timing::At(times.collect::<Result<_>>()?));
    }
    let format = fields.text("once_fmt")?.unwrap_or_else(|| "%Y-%m-%dT%H:%M:%S".into());
    if let Some(once) = fields.text("once")? {
        let time = DateTime::strptime(&format, &once)
            .map_err(|_| Error::config(format!("`once` has {once:?}, which is not of the form {format}")))?;
        given.push(Timing::At(vec![When { day: Day::Date(time.date()), time: time.time() }]));
    }
    if given.len() > 1 {
        return Err(Error::config("it may have only one of an interval, `cron`, `when` and `once`"));
    }
    Ok(given.pop().unwrap_or(Timing::At(Vec::new())))
}

fn limit(fields: &mut Fields, key: &'static str) -> Result<Option<When>> {
    match fields.take(key).map(|value| When::read(key, &value)).transpose()? {
        Some(When { day: Day::Weekday(_), .. }) => Err(Error::config(format!("`{key}` cannot have a weekday"))),
        limit => Ok(limit),
    }
}

impl Entry {
    pub fn read(name: &str, value: &Value) -> Result<Self> {
        Self::from_map(name, value).map_err(|error| error.at(format_args!("the scheduled job {name}")))
    }

    fn from_map(name: &str, value: &Value) -> Result<Self> {
        let mut given = Fields::of(value)?.rest();
        // Salt saves its own notes with each job.
        given.retain(|key, value| {
            !value.is_null() && !key.as_str().is_some_and(|key| key.starts_with('_') || key == "run")
        });
        let mut fields = Fields::new(given);
        let function = fields.text("function")?.or(fields.text("func")?).or(fields.text("fun")?);
        let timing = timing(&mut fields)?;
        let most_running = fields.count("maxrunning")?.unwrap_or(1);
        if most_running == 0 {
            return Err(Error::config("`maxrunning` must be at least 1"));
        }
        fields.take("name");
        let entry = Self {
            name: name.into(),
            function: function.unwrap_or_default(),
            args: fields.list("args")?.unwrap_or_default(),
            kwargs: fields.map("kwargs")?.unwrap_or_default(),
            is_enabled: fields.flag("enabled")?.unwrap_or(true),
            most_running: fields.flag("jid_include")?.unwrap_or(true).then_some(most_running),
            return_job: match fields.take("return_job") {
                None | Some(Value::Bool(true)) => ReturnJob::Yes,
                Some(Value::Bool(false)) => ReturnJob::No,
                Some(Value::Str(word)) if word == "nocache" => ReturnJob::NoCache,
                Some(other) => return Err(mismatch("return_job", "true, false or nocache", &other)),
            },
            metadata: fields.map("metadata")?,
            runs_on_start: fields.flag("run_on_start")?.unwrap_or(matches!(timing, Timing::Every(_))),
            splay: splay(fields.take("splay"))?,
            timing,
            range: fields.take("range").map(|it| Range::read(&it)).transpose().map_err(|error| error.at("`range`"))?,
            after: limit(&mut fields, "after")?,
            until: limit(&mut fields, "until")?,
        };
        fields.finish()?;
        if entry.function.is_empty() { Err(required("function")) } else { Ok(entry) }
    }

    /// The first of its times that is later than `time`, without the splay. [`Self::allows`] has the last word.
    pub fn next_after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let local = zone.to_datetime(time);
        // Where the clocks go back, a local time means its first occurrence, so nothing runs twice.
        let if_later = |local: DateTime| zone.to_timestamp(local).ok().filter(|next| *next > time);
        match &self.timing {
            Timing::Every(interval) => time.checked_add(*interval).ok(),
            Timing::Cron(cron) => cron.times_after(local).find_map(if_later),
            Timing::At(times) => {
                let days = [Some(local.date()), local.date().tomorrow().ok()];
                times.iter().flat_map(|when| days.iter().flatten().map(|day| when.on(*day))).filter_map(if_later).min()
            }
        }
    }

    /// Whether `range`, `after` and `until` let it run then.
    pub fn allows(&self, time: Timestamp, zone: &TimeZone) -> bool {
        // A run that is due at the very end of a range starts a moment later.
        let time = zone.to_datetime(Timestamp::from_second(time.as_second()).unwrap_or(time));
        self.range.as_ref().is_none_or(|range| range.contains(time))
            && self.after.is_none_or(|after| time >= after.on(time.date()))
            && self.until.is_none_or(|until| time < until.on(time.date()))
    }
}
