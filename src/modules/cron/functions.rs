//! `cron.*`: users' crontabs.

use std::path::PathBuf;

use super::system::{self, Crontab, Effect, FIELDS, Job};
use crate::base::{Error, Map, Result, Value, map, text};
use crate::engine::{Ctx, functions};
use crate::host::{Host, Reply};

functions! {
    /// Return a user's crontab as text.
    struct RawCron as "cron.raw_cron", Reads => raw_cron {
        /// The user.
        user: String,
    }

    /// Return a user's own lines, jobs and variables.
    struct ListTab as "cron.list_tab" | "cron.ls", Reads => list_tab {
        /// The user.
        user: String,
    }

    /// Return one job, or False.
    struct GetEntry as "cron.get_entry", Reads => get_entry {
        /// The user.
        user: String,
        /// The job's identifier.
        identifier: Option<String> = None,
        /// Its command, if no identifier is given.
        cmd: Option<String> = None,
    }

    /// Add or change a job. Returns `new`, `updated` or `present`.
    struct SetJob as "cron.set_job" => set_job {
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
    struct SetSpecial as "cron.set_special" => set_special {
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
    struct RmJob as "cron.rm_job" | "cron.rm" => rm_job {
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
    struct RmSpecial as "cron.rm_special" => rm_special {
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
    struct SetEnv as "cron.set_env" => set_env {
        /// The user.
        user: String,
        /// The variable.
        name: String,
        /// Its value.
        value: Option<String> = None,
    }

    /// Remove a variable from a crontab.
    struct RmEnv as "cron.rm_env" => rm_env {
        /// The user.
        user: String,
        /// The variable.
        name: String,
    }

    /// Install a file as a user's crontab, and tell whether that worked.
    struct WriteCronFile as "cron.write_cron_file" => write_cron_file {
        file: CronFile,
    }

    /// Install a file as a user's crontab, and return what `crontab` said.
    struct WriteCronFileVerbose as "cron.write_cron_file_verbose" => write_cron_file_verbose {
        file: CronFile,
    }

    struct CronFile {
        /// The user.
        user: String,
        /// The file.
        path: PathBuf,
    }
}

fn raw_cron(args: RawCron, cx: &Ctx) -> Result<String> {
    Ok(text::lossy(system::raw(cx.host(), &args.user)?))
}

fn list_tab(args: ListTab, cx: &Ctx) -> Result<Map> {
    Ok(listing(system::read(cx.host(), &args.user)?))
}

fn get_entry(args: GetEntry, cx: &Ctx) -> Result<Value> {
    let is_it = |job: &&Job| match args.identifier {
        Some(_) => job.identifier == args.identifier,
        None => args.cmd.as_ref() == Some(&job.command),
    };
    Ok(system::read(cx.host(), &args.user)?.jobs().find(is_it).map_or(Value::Bool(false), describe))
}

fn set_job(args: SetJob, cx: &Ctx) -> Result<Value> {
    args.details.set(cx, &args.user, vec![args.minute, args.hour, args.daymonth, args.month, args.dayweek])
}

fn set_special(args: SetSpecial, cx: &Ctx) -> Result<Value> {
    args.details.set(cx, &args.user, vec![args.special])
}

fn rm_job(args: RmJob, cx: &Ctx) -> Result<Value> {
    let times = [args.minute, args.hour, args.daymonth, args.month, args.dayweek];
    remove(cx, &args.user, &args.cmd, args.identifier.as_deref(), &times)
}

fn rm_special(args: RmSpecial, cx: &Ctx) -> Result<Value> {
    remove(cx, &args.user, &args.cmd, args.identifier.as_deref(), &[args.special])
}

fn set_env(args: SetEnv, cx: &Ctx) -> Result<Value> {
    edit(cx, &args.user, "present", &|tab| tab.set_variable(&args.name, args.value.as_deref()))
}

fn rm_env(args: RmEnv, cx: &Ctx) -> Result<Value> {
    edit(cx, &args.user, "absent", &|tab| Ok(tab.remove_variable(&args.name)))
}

fn write_cron_file(args: WriteCronFile, cx: &Ctx) -> Result<bool> {
    Ok(args.file.install(cx.host())?.succeeded())
}

fn write_cron_file_verbose(args: WriteCronFileVerbose, cx: &Ctx) -> Result<Map> {
    Ok(report(&args.file.install(cx.host())?))
}

pub fn report(reply: &Reply) -> Map {
    map! { "retcode" => reply.status, "stdout" => reply.stdout.trim_end(), "stderr" => reply.stderr.trim_end() }
}

fn edit(cx: &Ctx, user: &str, unchanged: &str, change: &dyn Fn(&mut Crontab) -> Result<Effect>) -> Result<Value> {
    Ok(Value::from(match system::edit(cx.host(), user, change)? {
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
        system::install(host, &self.user, host.read(&self.path)?.ok_or_else(missing)?)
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
