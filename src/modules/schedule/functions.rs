//! `schedule.*`

use super::edits::{self, Saving, job, open};
use crate::base::schedule::{self, is_job};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Keywords, Probe, Refresh, functions};
use crate::host::minion_socket::Request;
use crate::modules::tables::{answer, difference, to_yaml};

functions! {
    struct Changing {
        /// Only say what would be done.
        test: bool = false,
        saving: Saving,
    }

    struct Named {
        /// The job's name.
        name: String,
    }

    /// List the scheduled jobs.
    struct List as "schedule.list", Reads => list {
        /// Also those that a salt-minion saved for its housekeeping. natron does not run them.
        show_all: bool = false,
        /// Also those that are disabled.
        show_disabled: bool = true,
        /// Only those of the `opts`, or of the `pillar`.
        r#where: Option<String> = None,
        /// Return YAML text, and not a map.
        return_yaml: bool = true,
        /// List the configuration, for a minion that is not running.
        offline: bool = false,
    }

    /// Return a job, or without a name whether the schedule is enabled.
    struct IsEnabled as "schedule.is_enabled", Reads => is_enabled {
        /// The job's name.
        name: Option<String> = None,
    }

    /// Return the local time at which a job is next due.
    struct ShowNextFireTime as "schedule.show_next_fire_time", Reads => show_next_fire_time { job: Named }

    /// Return a job as `schedule.add` would save it.
    struct Build as "schedule.build_schedule_item", Reads => build {
        job: Named,
        /// As for `schedule.add`.
        keys: Keywords,
    }

    /// Add a job.
    struct Add as "schedule.add" => add {
        job: Named,
        changing: Changing,
        /// The keys of a job, with `job_args` and `job_kwargs` for its arguments.
        keys: Keywords,
    }

    /// Replace a job. Only its `function` stays unless it is given again.
    struct Modify as "schedule.modify" => modify {
        job: Named,
        changing: Changing,
        /// As for `schedule.add`.
        keys: Keywords,
    }

    /// Remove a job.
    struct Delete as "schedule.delete" => delete { job: Named, changing: Changing }

    /// Remove every job but those of the pillar.
    struct Purge as "schedule.purge" => purge { changing: Changing }

    /// Let a job run.
    struct EnableJob as "schedule.enable_job" => enable_job { job: Named, changing: Changing }

    /// Keep a job from running.
    struct DisableJob as "schedule.disable_job" => disable_job { job: Named, changing: Changing }

    /// Let the schedule run.
    struct Enable as "schedule.enable" => enable { changing: Changing }

    /// Keep every job from running.
    struct Disable as "schedule.disable" => disable { changing: Changing }

    /// Have the minion start a job now, unless its `maxrunning` is reached.
    struct RunJob as "schedule.run_job" => run_job {
        job: Named,
        /// Even if it is disabled.
        force: bool = false,
    }

    /// Write the changes that were made with `persist=False` to `minion.d/_schedule.conf`.
    struct Save as "schedule.save" => save {
        /// Only say what would be done.
        test: bool = false,
    }

    /// Read the schedule again from the configuration and the pillar. Changes that were not saved are lost.
    struct Reload as "schedule.reload" => reload {}
}

fn missing(name: &str) -> Map {
    answer(false, format!("Job {name} does not exist."))
}

fn list(args: List, cx: &Ctx) -> Result<Value> {
    let probe = &Probe::new(cx);
    let entries = open(probe, args.offline)?;
    let mut all = match args.r#where.as_deref() {
        None => entries.listing.merged(),
        Some("opts") => entries.listing.own.clone(),
        Some("pillar") => entries.listing.pillar.clone(),
        Some(other) => return Err(Error::invocation(format!("where must be opts or pillar, not {other}"))),
    };
    all.retain(|name, item| {
        (args.show_all || !name.to_string().starts_with("__")) && (args.show_disabled || edits::is_enabled(item))
    });
    let saved = args.return_yaml.then(|| entries.configured(probe)).transpose()?;
    for (name, item) in &mut all {
        let is_saved = saved.as_ref().map(|saved| saved.get(name) == Some(&*item));
        if let (Value::Map(keys), true) = (item, is_job(&name.to_string())) {
            keys.retain(|_, value| !value.is_null());
            keys.entry("enabled".into()).or_insert(true.into());
            keys.entry("name".into()).or_insert(name.clone());
            keys.extend(is_saved.map(|is_saved| ("saved".into(), is_saved.into())));
        }
    }
    if args.return_yaml { to_yaml("schedule", all).map(Into::into) } else { Ok(all.into()) }
}

fn is_enabled(args: IsEnabled, cx: &Ctx) -> Result<Value> {
    let all =
        list(List { show_all: false, show_disabled: true, r#where: None, return_yaml: false, offline: false }, cx)?;
    Ok(match args.name {
        Some(name) => all.get(&name).cloned().unwrap_or_else(|| Map::new().into()),
        None => edits::is_enabled(&all).into(),
    })
}

fn show_next_fire_time(ShowNextFireTime { job: Named { name } }: ShowNextFireTime, cx: &Ctx) -> Result<Map> {
    let entries = open(&Probe::new(cx), false)?;
    Ok(match entries.listing.next_times.get(&*name) {
        Some(time) => map! { "result" => true, "next_fire_time" => time.clone() },
        None if job(&entries, &name).is_none() => missing(&name),
        None => answer(true, "next fire time not available."),
    })
}

fn build(args: Build, _: &Ctx) -> Result<Value> {
    edits::build(&args.job.name, args.keys.into_map())
}

fn add(Add { job: Named { name }, changing, keys }: Add, cx: &Ctx) -> Result<Map> {
    let item = edits::build(&name, keys.into_map())?;
    let entries = open(&Probe::new(cx), changing.saving.offline)?;
    if job(&entries, &name).is_some() {
        return Ok(answer(false, format!("Job {name} already exists in schedule.")));
    }
    changing.saving.put(entries, &name, item)?.answer(cx, changing.test)
}

fn modify(Modify { job: Named { name }, changing, keys }: Modify, cx: &Ctx) -> Result<Map> {
    let entries = open(&Probe::new(cx), changing.saving.offline)?;
    let Some(old) = job(&entries, &name) else {
        return Ok(answer(false, format!("Job {name} does not exist in schedule.")));
    };
    let mut keys = keys.into_map();
    keys.entry("function".into()).or_insert(old.get("function").cloned().into());
    let item = edits::build(&name, keys)?;
    if edits::is_same(&name, old, &item) {
        return Ok(answer(true, format!("Job {name} in correct state")).with("changes", Map::new().into()));
    }
    changing.saving.put(entries, &name, item)?.answer(cx, changing.test)
}

fn delete(Delete { job: Named { name }, changing }: Delete, cx: &Ctx) -> Result<Map> {
    let entries = open(&Probe::new(cx), changing.saving.offline)?;
    if job(&entries, &name).is_none() {
        return Ok(missing(&name));
    }
    changing.saving.delete(entries, &name)?.answer(cx, changing.test)
}

fn purge(Purge { changing: Changing { test, saving } }: Purge, cx: &Ctx) -> Result<Map> {
    let entries = open(&Probe::new(cx), saving.offline)?;
    let jobs = |table: &Map| table.keys().filter(|name| is_job(&name.to_string())).cloned().collect::<Vec<_>>();
    let (own, kept) = (jobs(&entries.listing.own), jobs(&entries.listing.pillar));
    let each = |value: Value| own.iter().map(|name| (name.clone(), value.clone())).collect::<Map>();
    if !test && !own.is_empty() {
        entries.change(cx, each(Value::Null), saving.persist)?;
    }
    let deleted = own.iter().map(|name| match test {
        true => format!("Job: {name} would be deleted from schedule."),
        false => format!("Deleted job: {name} from schedule."),
    });
    let comment = deleted.chain(kept.iter().map(|name| format!("Job {name} stays, it is configured in pillar.")));
    let changes = if test { Map::new() } else { each("removed".into()) };
    Ok(answer(true, comment.collect::<Value>()).with("changes", changes.into()))
}

impl Changing {
    fn switch_job(&self, cx: &Ctx, name: &str, is_on: bool) -> Result<Map> {
        let entries = open(&Probe::new(cx), self.saving.offline)?;
        if job(&entries, name).is_none() {
            return Ok(missing(name));
        }
        self.saving.switch(entries, name, is_on)?.answer(cx, self.test)
    }

    fn switch_all(&self, cx: &Ctx, is_on: bool) -> Result<Map> {
        let (word, title) = if is_on { ("enabled", "Enabled") } else { ("disabled", "Disabled") };
        let mut edit =
            open(&Probe::new(cx), self.saving.offline)?.edit("enabled", is_on.into(), self.saving.persist)?;
        (edit.pending, edit.done) = (format!("Schedule would be {word}."), format!("{title} schedule on minion."));
        edit.changes = map! { "schedule" => word };
        edit.answer(cx, self.test)
    }
}

fn enable_job(args: EnableJob, cx: &Ctx) -> Result<Map> {
    args.changing.switch_job(cx, &args.job.name, true)
}

fn disable_job(args: DisableJob, cx: &Ctx) -> Result<Map> {
    args.changing.switch_job(cx, &args.job.name, false)
}

fn enable(args: Enable, cx: &Ctx) -> Result<Map> {
    args.changing.switch_all(cx, true)
}

fn disable(args: Disable, cx: &Ctx) -> Result<Map> {
    args.changing.switch_all(cx, false)
}

fn run_job(RunJob { job: Named { name }, force }: RunJob, cx: &Ctx) -> Result<Map> {
    let entries = open(&Probe::new(cx), false)?;
    Ok(match job(&entries, &name) {
        None => missing(&name),
        Some(item) if !force && !edits::is_enabled(item) => answer(false, format!("Job {name} is disabled.")),
        Some(_) => {
            entries.tell(cx, &Request::RunJob { name: name.clone() })?;
            answer(true, format!("Scheduling Job {name} on minion."))
        }
    })
}

fn save(args: Save, cx: &Ctx) -> Result<Map> {
    let entries = open(&Probe::new(cx), false)?;
    if args.test {
        return Ok(answer(true, "Schedule would be saved."));
    }
    entries.save_all(cx).map(|()| answer(true, "Schedule (non-pillar items) saved."))
}

fn reload(_: Reload, cx: &Ctx) -> Result<Map> {
    let probe = &Probe::new(cx);
    let entries = open(probe, false)?;
    let configured = entries.configured(probe)?;
    schedule::check(&configured)?;
    entries.change(cx, difference(&entries.listing.own, &configured), false)?;
    cx.upstream.refresh(Refresh { grains: false, pillar: true, clean_cache: false })?;
    Ok(answer(true, vec!["Reloaded schedule on minion."]))
}
