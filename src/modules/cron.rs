//! `cron.*`: users' crontabs.

use std::path::PathBuf;

use crate::engine::{Ctx, Entry, args};
use crate::host::settings::crontab::{self, Crontab, Effect, FIELDS, Job};
use crate::host::{Host, Reply};
use crate::value::{Error, Map, Result, Value, map, text};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<RawCron>(),
    Entry::of::<ListTab>(),
    Entry::of::<GetEntry>(),
    Entry::of::<SetJob>(),
    Entry::of::<SetSpecial>(),
    Entry::of::<RmJob>(),
    Entry::of::<RmSpecial>(),
    Entry::of::<SetEnv>(),
    Entry::of::<RmEnv>(),
    Entry::of::<WriteCronFile>(),
    Entry::of::<WriteCronFileVerbose>(),
];

args! {
    /// Return a user's crontab as text.
    struct RawCron as "cron.raw_cron", Reads {
        /// The user.
        user: String,
    }

    /// Return a user's own lines, jobs and variables.
    struct ListTab as "cron.list_tab" | "cron.ls", Reads {
        /// The user.
        user: String,
    }

    /// Return one job, or False.
    struct GetEntry as "cron.get_entry", Reads {
        /// The user.
        user: String,
        /// The job's identifier.
        identifier: Option<String> = None,
        /// Its command, if no identifier is given.
        cmd: Option<String> = None,
    }

    /// Add or change a job. Returns `new`, `updated` or `present`.
    struct SetJob as "cron.set_job" {
        /// The user.
        user: String,
        /// The minute. Each time may also be `random`, or `LOW:HIGH` for a random one in that range.
        minute: String,
        /// The hour.
        hour: String,
        /// The day of the month.
        daymonth: String,
        /// The month.
        month: String,
        /// The day of the week.
        dayweek: String,
        details: Details,
    }

    /// Add or change a job that runs `@daily`, `@reboot` or the like.
    struct SetSpecial as "cron.set_special" {
        /// The user.
        user: String,
        /// When it runs.
        special: String,
        details: Details,
    }

    struct Details {
        /// The command.
        cmd: String,
        /// Write the job as a comment, so that it does not run.
        commented: bool = false,
        /// A comment above the job.
        comment: Option<String> = None,
        /// What the job is known by, so that its command can change.
        identifier: Option<String> = None,
    }

    /// Remove a job. Returns `removed` or `absent`.
    struct RmJob as "cron.rm_job" | "cron.rm" {
        /// The user.
        user: String,
        /// The command.
        cmd: String,
        /// Only if it has this minute.
        minute: Option<String> = None,
        /// Only if it has this hour.
        hour: Option<String> = None,
        /// Only if it has this day of the month.
        daymonth: Option<String> = None,
        /// Only if it has this month.
        month: Option<String> = None,
        /// Only if it has this day of the week.
        dayweek: Option<String> = None,
        /// The job's identifier.
        identifier: Option<String> = None,
    }

    /// Remove a job that runs `@daily`, `@reboot` or the like.
    struct RmSpecial as "cron.rm_special" {
        /// The user.
        user: String,
        /// The command.
        cmd: String,
        /// Only if it runs then.
        special: Option<String> = None,
        /// The job's identifier.
        identifier: Option<String> = None,
    }

    /// Set a variable in a crontab.
    struct SetEnv as "cron.set_env" {
        /// The user.
        user: String,
        /// The variable.
        name: String,
        /// Its value.
        value: Option<String> = None,
    }

    /// Remove a variable from a crontab.
    struct RmEnv as "cron.rm_env" {
        /// The user.
        user: String,
        /// The variable.
        name: String,
    }

    /// Install a file as a user's crontab, and tell whether that worked.
    struct WriteCronFile as "cron.write_cron_file" {
        file: CronFile,
    }

    /// Install a file as a user's crontab, and return what `crontab` said.
    struct WriteCronFileVerbose as "cron.write_cron_file_verbose" {
        file: CronFile,
    }

    struct CronFile {
        /// The user.
        user: String,
        /// The file.
        path: PathBuf,
    }
}

functions! {
    RawCron(it, cx) => text::lossy(crontab::raw(cx.host(), &it.user)?),
    ListTab(it, cx) => listing(crontab::read(cx.host(), &it.user)?),
    GetEntry(it, cx) => {
        let is_it = |job: &&Job| match it.identifier {
            Some(_) => job.identifier == it.identifier,
            None => it.cmd.as_ref() == Some(&job.command),
        };
        crontab::read(cx.host(), &it.user)?.jobs().find(is_it).map_or(Value::Bool(false), describe)
    },
    SetJob(it, cx) => it.details.set(cx, &it.user, vec![it.minute, it.hour, it.daymonth, it.month, it.dayweek])?,
    SetSpecial(it, cx) => it.details.set(cx, &it.user, vec![it.special])?,
    RmJob(it, cx) => {
        let times = [it.minute, it.hour, it.daymonth, it.month, it.dayweek];
        remove(cx, &it.user, &it.cmd, it.identifier.as_deref(), &times)?
    },
    RmSpecial(it, cx) => remove(cx, &it.user, &it.cmd, it.identifier.as_deref(), &[it.special])?,
    SetEnv(it, cx) => edit(cx, &it.user, "present", &|tab| tab.set_variable(&it.name, it.value.as_deref()))?,
    RmEnv(it, cx) => edit(cx, &it.user, "absent", &|tab| Ok(tab.remove_variable(&it.name)))?,
    WriteCronFile(it, cx) => it.file.install(cx.host())?.succeeded(),
    WriteCronFileVerbose(it, cx) => report(&it.file.install(cx.host())?),
}

pub fn report(reply: &Reply) -> Map {
    map! { "retcode" => reply.status, "stdout" => reply.stdout.trim_end(), "stderr" => reply.stderr.trim_end() }
}

fn edit(cx: &Ctx, user: &str, unchanged: &str, change: &dyn Fn(&mut Crontab) -> Result<Effect>) -> Result<Value> {
    Ok(Value::from(match crontab::edit(cx.host(), user, change)? {
        Effect::Unchanged => unchanged,
        Effect::Added => "new",
        Effect::Updated => "updated",
        Effect::Removed => "removed",
    }))
}

fn remove(cx: &Ctx, user: &str, command: &str, identifier: Option<&str>, times: &[Option<String>]) -> Result<Value> {
    // Salt finds no job that has an identifier unless that is given, and `cron.present` gives every job one.
    let is_meant = |job: &Job| job.is(command, identifier) || (identifier.is_none() && job.command == command);
    edit(cx, user, "absent", &|tab| Ok(tab.remove_jobs(|job| is_meant(job) && job.runs_at(times))))
}

impl Details {
    fn set(self, cx: &Ctx, user: &str, schedule: Vec<String>) -> Result<Value> {
        let Self { cmd: command, commented: is_disabled, comment, identifier } = self;
        let job = Job { schedule, command, identifier, comment, is_disabled };
        edit(cx, user, "present", &|tab| tab.set_job(&job))
    }
}

impl CronFile {
    fn install(&self, host: &Host) -> Result<Reply> {
        let missing = || Error::execution(format!("File not found: {}", self.path.display()));
        crontab::install(host, &self.user, host.read(&self.path)?.ok_or_else(missing)?)
    }
}

fn describe(job: &Job) -> Value {
    let keys = if job.is_special() { &["spec"][..] } else { &FIELDS };
    let mut all: Map = keys.iter().zip(&job.schedule).map(|(key, time)| ((*key).into(), time.into())).collect();
    all.extend(map! {
        "identifier" => job.identifier.clone(),
        "cmd" => &job.command,
        "comment" => job.comment.clone(),
        "commented" => job.is_disabled,
    });
    all.into()
}

fn listing(crontab: Crontab) -> Map {
    let jobs = |special| crontab.jobs().filter(|job| job.is_special() == special).map(describe).collect::<Value>();
    let variables = crontab.variables().map(|(name, value)| map! { "name" => name, "value" => value });
    let variables: Value = variables.collect();
    map! { "pre" => crontab.own.clone(), "crons" => jobs(false), "special" => jobs(true), "env" => variables }
}
