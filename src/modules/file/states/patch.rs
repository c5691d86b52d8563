//! `file.patch`.

use std::path::Path;

use super::source::{Verifying, served};
use super::{fail, require_absolute};
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::host::{Aspect, Follow, Observer, Tool};
use crate::modules::file::functions::paths::Name;
use crate::modules::file::functions::tools::{aim, patcher, report, split_options};

/// The state needs these for itself.
const RESERVED: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];

const REJECTED: &str = "Patch would not apply cleanly, no changes made. Results of dry-run are below.";

states! {
    /// Apply a patch with GNU `patch`, unless it has been applied. If any of it would fail, nothing is changed.
    pub struct Patch as "file.patch" {
        /// The file or directory to patch.
        name: Name,
        /// The patch: a `salt://`, http(s) or local file; or a list of them, of which the first that exists is taken.
        source: Value = None,
        verifying: Verifying,
        /// Render the patch with this engine: `jinja`.
        template: Option<String> = None,
        /// Variables for the template.
        context: Option<Map> = None,
        /// Variables that `context` may override.
        defaults: Option<Map> = None,
        /// More options of `patch`.
        options: OneOrMany<String> = None,
        /// Write the parts that would fail to this file.
        reject_file: Option<Name> = None,
        /// For a directory, how many leading parts to drop from the patch's paths.
        strip: Option<u32> = None,
        /// Ignored, as in Salt.
        kwargs: Keywords,
    }
}

pub enum PatchPlan {
    Apply(Tool),
    /// Write the rejects, and fail with this comment.
    Reject(Tool, String),
}

impl Patch {
    fn options(&self, host: &Observer) -> Result<Vec<String>> {
        let mut options = split_options(&self.options.0)?;
        let reserved = options.iter().filter(|word| RESERVED.iter().any(|option| word.starts_with(option)));
        if let Some(list) = reserved.cloned().reduce(|list, word| format!("{list}, {word}")) {
            return fail(format!("The following CLI options are not allowed: {list}"));
        }
        // The last counts, and one among the options wins.
        options.splice(..0, self.strip.filter(|_| host.is_dir(&self.name)).map(|parts| format!("-p{parts}")));
        Ok(options)
    }

    fn text(&self, probe: &Probe) -> Result<Vec<u8>> {
        if !self.source.is_truthy() {
            return Err(Error::execution("A patch is required").hint("name it in source"));
        }
        let unable = |error: Error| error.at("Unable to manage file");
        let source = self.verifying.choose(probe, &self.name, &self.source).map_err(unable)?;
        let fetched = self.verifying.fetch(probe, &self.name, &source).map_err(unable)?;
        let content = match (fetched.mismatch, &self.template) {
            (Some(mismatch), _) => return fail(mismatch),
            (None, Some(engine)) => {
                let variables = merge::shallow(self.defaults.as_ref(), self.context.as_ref());
                source.render(probe, engine, &fetched.content, variables)?
            }
            (None, None) => fetched.content,
        };
        let mut text = Vec::new();
        content.write_to(probe.files(), &mut text).map(|()| text)
    }

    fn check_paths(&self, host: &Observer) -> Result<()> {
        let name = &self.name;
        match &self.reject_file {
            _ if host.which("patch").is_none() => Err(Error::absent("patch executable not found on minion")),
            _ if name.0.is_empty() => fail("A file/directory to be patched is required"),
            _ if require_absolute(name, "patch").is_err() => fail(format!("{name} is not an absolute path")),
            _ if !host.exists(&**name) => Err(Error::absent(format!("{name} does not exist"))),
            Some(file) if !file.is_absolute() => fail(format!("'{file}' is not an absolute path")),
            Some(file) if !file.parent().is_some_and(|folder| host.is_dir(folder)) => {
                fail(format!("Parent directory for reject_file '{file}' either does not exist, or is not a directory"))
            }
            _ => Ok(()),
        }
    }
}

impl State for Patch {
    type Plan = PatchPlan;

    fn check(&self, probe: &Probe) -> Result<Check<PatchPlan>> {
        let (host, name): (_, &Path) = (probe.host(), &self.name);
        self.check_paths(host)?;
        let tool = patcher(host, name, &self.options(host)?)?;
        let tool = tool.stdin(probe.files().verifying(self.verifying.verify_ssl, || self.text(probe))?);
        let try_out = |more: &[&str]| host.query(aim(host, tool.clone().first("--dry-run").args(more), name));
        let trial = try_out(&[])?;
        if trial.succeeded() {
            let preview = Outcome::pending("The patch would be applied", report(&trial));
            return Ok(Check::Change(PatchPlan::Apply(tool), preview));
        }
        if trial.status != 1 {
            return fail(trial.complaint());
        }
        // Salt reverses only the parts that failed, and so takes half a patch for the whole.
        if try_out(&["--reverse", "--force"])?.succeeded() {
            return Ok(Check::Satisfied("Patch was already applied".into()));
        }
        let advice = " Run state again using the reject_file option to save rejects to a persistent file.";
        let comment = format!(
            "{REJECTED}{}\n\n{}",
            if self.reject_file.is_none() { advice } else { "" },
            trial.stdout.trim_end()
        );
        Ok(Check::Change(PatchPlan::Reject(tool, comment.clone()), Outcome::settled(false, comment, Map::new())))
    }

    fn apply(&self, plan: PatchPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let host = cx.host();
        match plan {
            PatchPlan::Apply(tool) => {
                let patch = || host.perform(aim(host, tool, &self.name));
                let reply = match host.is_file(&self.name) {
                    true => host
                        .note_file(&self.name, Follow::Trusted, Aspect::Whole)
                        .and_then(|()| host.without_notes(patch))?,
                    false => patch()?,
                };
                *changes = report(&reply);
                if reply.succeeded() { Ok("Patch successfully applied".into()) } else { fail("Failed to apply patch") }
            }
            PatchPlan::Reject(tool, comment) => {
                let Some(file) = &self.reject_file else { return fail(comment) };
                // What would have become of the files goes to standard output, and the messages to standard error.
                let tool = tool.args(["--no-backup-if-mismatch", "-o", "-", "-r", &file.0]);
                let messages = host.perform(aim(host, tool, &self.name))?.stderr;
                fail(format!("{REJECTED}\n\n{}", messages.trim_end()))
            }
        }
    }

    fn extra_keys(&self) -> Map {
        let is_given = |name: &&str| self.kwargs.0.iter().any(|given| given.name.as_deref() == Some(name));
        let retired = ["hash", "dry_run_first"].into_iter().filter(is_given);
        let warnings: Vec<_> =
            retired.map(|name| format!("The '{name}' argument is no longer used and has been ignored.")).collect();
        if warnings.is_empty() {
            Map::new()
        } else {
            map! { "warnings" => warnings }
        }
    }

    fn sources(&self) -> Vec<String> {
        served(&self.source)
    }
}
