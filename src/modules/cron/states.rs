//! `cron.*`: jobs and variables in users' crontabs.

use super::system::{self, Crontab, Effect, Job};
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, Unsupported, states};
use crate::modules::file::functions::changes;
use crate::modules::file::functions::paths::Name;
use crate::modules::file::states::Verifying;

states! {
    /// Have a job in a user's crontab.
    ///
    /// Example:
    ///
    ///     /usr/local/bin/backup:
    ///       cron.present:
    ///         - identifier: backup
    ///         - hour: 3
    ///         - minute: 0
    struct Present as "cron.present", Reads {
        /// The command.
        name: String,
        /// Whose crontab.
        user: String = "root",
        /// The minute. Each time may also be `random`, or `'LOW:HIGH'` for a random one in that range.
        minute: String = "*",
        /// The hour.
        hour: String = "*",
        /// The day of the month.
        daymonth: String = "*",
        /// The month.
        month: String = "*",
        /// The day of the week.
        dayweek: String = "*",
        /// A comment above the job.
        comment: Option<String> = None,
        /// Write the job as a comment, so that it does not run.
        commented: bool = false,
        /// What the job is known by, so that its command can change; the command unless given.
        identifier: Value = false,
        /// A word such as `'@daily'` in place of the five times.
        special: Option<String> = None,
    }

    /// Keep a job out of a user's crontab.
    struct Absent as "cron.absent", Reads {
        /// The command.
        name: String,
        /// Whose crontab.
        user: String = "root",
        /// What the job is known by; the command unless given.
        identifier: Value = false,
        /// For a job that runs `'@daily'` or the like, that word.
        special: Option<String> = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Set a variable in a user's crontab.
    struct EnvPresent as "cron.env_present", Reads {
        /// The variable.
        name: String,
        /// Its value.
        value: Option<String> = None,
        /// Whose crontab.
        user: String = "root",
    }

    /// Keep a variable out of a user's crontab.
    struct EnvAbsent as "cron.env_absent", Reads {
        /// The variable.
        name: String,
        /// Whose crontab.
        user: String = "root",
    }

    /// Make a file a user's whole crontab.
    struct File as "cron.file", Reads {
        /// A `salt://`, http(s) or local file.
        name: String,
        verifying: Verifying,
        /// Whose crontab.
        user: String = "root",
        /// Render the file with this engine: `jinja`.
        template: Option<String> = None,
        /// Variables for the template.
        context: Option<Map> = None,
        /// If false, a crontab that exists is left as it is.
        replace: bool = true,
        /// Variables that `context` may override.
        defaults: Option<Map> = None,
        _backup: Unsupported = "",
        /// Further variables for the template.
        kwargs: Keywords,
    }
}

/// A change to one entry of a crontab.
trait Edit {
    const KIND: &'static str;
    const REMOVES: bool;

    /// The entry's name, and whose it is.
    fn subject(&self) -> (&str, &str);

    fn change(&self, crontab: &mut Crontab, probe: &Probe) -> Result<Effect>;
}

macro_rules! edits {
    ($($state:ty: $kind:literal, removes $removes:literal, |$it:ident, $crontab:ident, $probe:pat_param| $change:expr;)*) => {$(
        impl Edit for $state {
            const KIND: &'static str = $kind;
            const REMOVES: bool = $removes;

            fn subject(&self) -> (&str, &str) {
                (self.name.trim(), &self.user)
            }

            fn change(&self, $crontab: &mut Crontab, $probe: &Probe) -> Result<Effect> {
                let $it = self;
                $change
            }
        }

        impl State for $state {
            type Plan = ();

            fn check(&self, probe: &Probe) -> Result<Check<()>> {
                check(self, probe)
            }

            fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
                apply(self, cx, changes)
            }

            fn extra_keys(&self) -> Map {
                map! { "name" => self.name.trim() }
            }
        }
    )*};
}

edits! {
    Present: "Cron", removes false, |it, crontab, _| crontab.set_job(&it.job());
    Absent: "Cron", removes true, |it, crontab, probe| it.remove(crontab, probe);
    EnvPresent: "Cron env", removes false, |it, crontab, _| crontab.set_variable(it.name.trim(), it.value.as_deref());
    EnvAbsent: "Cron env", removes true, |it, crontab, _| Ok(crontab.remove_variable(it.name.trim()));
}

fn identifier(given: &Value, name: &str) -> Option<String> {
    match given {
        Value::Bool(false) => Some(name.trim().into()),
        given => given.is_truthy().then(|| given.to_string()),
    }
}

impl Absent {
    fn remove(&self, crontab: &mut Crontab, probe: &Probe) -> Result<Effect> {
        let (command, wanted) = (self.name.trim(), identifier(&self.identifier, &self.name));
        let is_kept = |job: &Job| {
            let is_its = |low: &Map| low.get("identifier").map(Value::to_string) == job.identifier;
            probe.run_data().states("cron", "present").any(is_its)
        };
        // Salt finds no job that has an identifier unless that is given.
        let is_known_by_command = |job: &Job| !self.identifier.is_truthy() && job.command == command && !is_kept(job);
        let is_on_time = |job: &Job| self.special.is_none() || job.runs_at(std::slice::from_ref(&self.special));
        let effect = crontab
            .remove_jobs(|job| (job.is(command, wanted.as_deref()) || is_known_by_command(job)) && is_on_time(job));
        if !self.identifier.is_truthy() && crontab.has_unmanaged(command) {
            return Err(Error::execution(format!(
                "Cron {command} stands above the lines that Salt manages, and still runs"
            ))
            .hint("remove it with `crontab -e`"));
        }
        Ok(effect)
    }
}

impl Present {
    fn job(&self) -> Job {
        let times = || [&self.minute, &self.hour, &self.daymonth, &self.month, &self.dayweek].map(String::clone).into();
        Job {
            schedule: self.special.clone().map_or_else(times, |special| vec![special]),
            command: self.name.trim().into(),
            identifier: identifier(&self.identifier, &self.name),
            comment: self.comment.clone(),
            is_disabled: self.commented,
        }
    }
}

fn check<E: Edit>(edit: &E, probe: &Probe) -> Result<Check<()>> {
    let (name, user) = edit.subject();
    let said = |what| format!("{} {name} {what}", E::KIND);
    let pending = |what| Check::Change((), Outcome::pending(said(what), Map::new()));
    let old = system::read(probe.host(), user)?;
    let mut new = old.clone();
    let effect = edit.change(&mut new, probe)?;
    probe.note_preview(|| changed_lines(&old, &new));
    Ok(match effect {
        // A real run words this in its own way.
        Effect::Unchanged if E::REMOVES => Check::Change((), Outcome::settled(true, said("is absent"), Map::new())),
        Effect::Unchanged => Check::Satisfied(said("already present")),
        Effect::Added => pending("is set to be added"),
        Effect::Updated => pending("is set to be updated"),
        Effect::Removed => pending("is set to be removed"),
    })
}

/// A diff without the lines around the change, which are other jobs'.
fn changed_lines(old: &Crontab, new: &Crontab) -> Option<String> {
    let diff = changes::describe(old.to_string().as_bytes(), new.to_string().as_bytes());
    let lines = diff.lines().skip(2).filter(|line| !line.starts_with(' '));
    let lines: Vec<_> = lines.map(crate::base::secrets::hide_labelled).collect();
    (!lines.is_empty()).then(|| format!("crontab:\n{}", lines.join("\n")))
}

fn apply<E: Edit>(edit: &E, cx: &Ctx, changes: &mut Map) -> Result<String> {
    let ((name, user), kind) = (edit.subject(), E::KIND);
    let effect = system::edit(cx.host(), user, &|crontab| edit.change(crontab, &Probe::new(cx))).map_err(|error| {
        Error::execution(format!("{kind} {name} for user {user} failed to commit with error \n{error}"))
    })?;
    if effect != Effect::Unchanged {
        *changes = map! { user => name };
    }
    Ok(match effect {
        Effect::Unchanged => format!("{kind} {name} already {}", if E::REMOVES { "absent" } else { "present" }),
        Effect::Added => format!("{kind} {name} added to {user}'s crontab"),
        Effect::Updated => format!("{kind} {name} updated"),
        Effect::Removed => format!("{kind} {name} removed from {user}'s crontab"),
    })
}

impl File {
    fn content(&self, probe: &Probe) -> Result<Vec<u8>> {
        let name = Name(format!("the crontab of {}", self.user));
        let source = self.verifying.choose(probe, &name, &self.name.as_str().into())?;
        let fetched = self.verifying.fetch(probe, &name, &source)?;
        let content = match (fetched.mismatch, &self.template) {
            (Some(mismatch), _) => return Err(Error::execution(mismatch)),
            (None, None) => fetched.content,
            (None, Some(engine)) => {
                let mut variables = map! { "source" => &self.name, "user" => &self.user };
                variables.extend(self.kwargs.0.iter().map(|given| (given.name.clone().into(), given.value.clone())));
                variables.extend(merge::shallow(self.defaults.as_ref(), self.context.as_ref()));
                source.render(probe, engine, &fetched.content, variables)?
            }
        };
        let mut bytes = Vec::new();
        content.write_to(probe.files(), &mut bytes).map(|()| bytes)
    }
}

impl State for File {
    /// The crontab, and how it differs from the old.
    type Plan = (Vec<u8>, String);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (user, old) = (&self.user, system::raw(probe.host(), &self.user)?);
        if probe.host().user(user).is_none() {
            return Err(Error::execution(format!("Could not identify group for user {user}")));
        }
        if !self.replace && !old.is_empty() {
            return Ok(Check::Satisfied(format!("User {user} already has a crontab. No changes made")));
        }
        let new = probe.files().verifying(self.verifying.verify_ssl, || self.content(probe))?;
        if new == old {
            return Ok(Check::Satisfied(format!("Crontab for user {user} is in the correct state")));
        }
        // Salt shows a missing crontab as one blank line.
        let diff = changes::describe(if old.is_empty() { b"\n" } else { &old }, &new);
        let preview =
            Outcome::pending(format!("The following values are set to be changed:\ndiff: {diff}\n"), Map::new());
        Ok(Check::Change((new, diff), preview))
    }

    fn apply(&self, (content, diff): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (user, reply) = (&self.user, system::install(cx.host(), &self.user, content)?);
        if !reply.succeeded() {
            return Err(Error::execution(format!(
                "Unable to update user {user} crontab. Error: {}",
                reply.complaint()
            )));
        }
        *changes = map! { "diff" => diff };
        Ok(format!("Crontab for user {user} was updated"))
    }

    fn sources(&self) -> Vec<String> {
        Vec::from_iter(self.name.starts_with("salt://").then(|| self.name.clone()))
    }
}
