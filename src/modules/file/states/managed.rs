//! `file.managed`.

use std::os::unix::fs::MetadataExt;

use super::content::{Content, as_lines};
use super::ignoring::Ignoring;
use super::source::{Verifying, served};
use super::update::{Update, Writing};
use super::{Windows, fail, user_or_owner};
use crate::base::job::Argument;
use crate::base::value::merge;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::notes::suggest_key;
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Outcome, Probe, State, Unsupported, Url, states};
use crate::modules::file::functions::encoding::encode;
use crate::modules::file::functions::owner::{Mode, Owner, mode_text};
use crate::modules::file::functions::paths::Name;
use crate::render::Template;

const PREFIX: &str = "Unable to manage file";
const CONTENTS: &str = "'contents', 'contents_pillar', or 'contents_grains'";

states! {
    /// Give a file its content, owner and mode. It is replaced in one step, and keeps its extended attributes.
    ///
    /// Example:
    ///
    ///     /etc/nginx/nginx.conf:
    ///       file.managed:
    ///         - source: salt://nginx/nginx.conf
    ///         - template: jinja
    ///         - mode: '0644'
    pub struct Managed as "file.managed", Reads {
        /// The file.
        name: Name,
        /// A `salt://`, http(s) or local file; or a list of them, of which the first that exists is taken.
        source: Value = None,
        /// Octal digits, or `keep` for the source's mode.
        mode: Mode = None,
        /// The content itself: text, or a list of lines.
        contents: Value = None,
        /// The pillar key, or keys, that hold the content.
        contents_pillar: Value = None,
        /// The grain, or grains, that hold the content.
        contents_grains: Value = None,
        /// If false, the content does not end with a newline.
        contents_newline: bool = true,
        /// What separates the parts of those keys.
        contents_delimiter: String = ":",
        /// If false, empty content is a failure.
        allow_empty: bool = true,
        ignoring: Ignoring,
        shared: Shared,
    }

    pub struct Shared {
        /// The owner's name or id.
        user: Value = None,
        /// The group's name or id.
        group: Value = None,
        /// Render the content with this engine: `jinja`.
        pub template: Option<String> = None,
        /// Variables for the template.
        context: Value = None,
        /// Variables that `context` may override.
        defaults: Value = None,
        /// If false, a file that exists keeps its content.
        pub replace: bool = true,
        /// If false, a file that is missing stays so.
        create: bool = true,
        pub writing: Writing,
        verifying: Verifying,
        _selinux: Unsupported = None,
        _windows: Windows,
        /// Further variables for the template.
        pub kwargs: Keywords,
    }
}

pub struct ManagedPlan {
    update: Update,
    /// Whether the content was never in question, which Salt reports in other words.
    is_content_kept: bool,
}

impl State for Managed {
    type Plan = ManagedPlan;

    fn check(&self, probe: &Probe) -> Result<Check<ManagedPlan>> {
        if self.name.0.is_empty() {
            return fail("Destination file name is required");
        }
        let given =
            [&self.contents, &self.contents_pillar, &self.contents_grains].iter().filter(|it| !it.is_null()).count();
        match given {
            1.. if self.source.is_truthy() => {
                return fail(format!("'source' cannot be used in combination with {CONTENTS}"));
            }
            1.. if self.mode.is_kept => {
                return fail(format!("Mode preservation cannot be used in combination with {CONTENTS}"));
            }
            2.. => return fail("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"),
            _ => {}
        }
        let contents = self.given_contents(probe)?.map(|contents| self.prepare(probe, contents)).transpose()?;
        let owner = self.shared.owner(probe, self.mode.bits);
        let check = || {
            let check = self.shared.check(probe, &self.name, &self.source, contents, owner, self.mode.is_kept)?;
            if let Check::Change(ManagedPlan { update, is_content_kept: false }, _) = &check
                && self.ignoring.is_wanted()
                && update.is_needed()
                && let Some([old, new]) = update.texts(probe)?
            {
                self.ignoring.weigh(&old, &new);
            }
            Ok(check)
        };
        probe.files().verifying(self.shared.verifying.verify_ssl, check)
    }

    fn apply(&self, plan: ManagedPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        cx.files.verifying(self.shared.verifying.verify_ssl, || plan.apply(&self.name, cx, changes))
    }

    fn extra_keys(&self) -> Map {
        let warning = "The 'file_mode' argument will be ignored.  Please use 'mode' instead to set file permissions.";
        let mut extra_keys = self.ignoring.extra_keys();
        extra_keys.extend(self.shared.has_keyword("file_mode").then(|| ("warnings".into(), vec![warning].into())));
        extra_keys
    }

    fn sources(&self) -> Vec<String> {
        served(&self.source)
    }
}

impl Managed {
    fn given_contents(&self, probe: &Probe) -> Result<Option<Value>> {
        let (keys, title, argument) = match (&self.contents_pillar, &self.contents_grains) {
            (Value::Null, Value::Null) if self.contents.is_null() => return Ok(None),
            (Value::Null, Value::Null) => return self.unless_empty(self.contents.clone(), "'contents'"),
            (Value::Null, keys) => (keys, "Grain", "contents_grains"),
            (keys, _) => (keys, "Pillar", "contents_pillar"),
        };
        let look_up = |key: &Value| {
            let (key, delimiter) = (key.to_string(), &self.contents_delimiter);
            let found = if title == "Grain" {
                probe.grain(&key, delimiter)?
            } else {
                probe.pillar()?.traverse(&key, delimiter).inspect(|found| probe.secrets().add_all(found)).cloned()
            };
            if found.is_none() && title == "Pillar" {
                probe.note_failure(|| suggest_key(&*probe.pillar().ok()?, &key, delimiter));
            }
            found.ok_or_else(|| Error::execution(format!("{title} {key} does not exist")))
        };
        let contents = match keys.as_list() {
            Some(keys) => {
                keys.iter().map(|key| Ok(look_up(key)?.to_string())).collect::<Result<Vec<_>>>()?.join("\n").into()
            }
            None => look_up(keys)?,
        };
        if contents.is_null() && self.allow_empty {
            Ok(None)
        } else {
            self.unless_empty(contents, &format!("{argument} {keys}"))
        }
    }

    fn unless_empty(&self, contents: Value, origin: &str) -> Result<Option<Value>> {
        if !self.allow_empty && !contents.is_truthy() {
            return fail(format!(
                "{origin} value would result in empty contents. Set allow_empty to True to allow the managed file to be empty."
            ));
        }
        if contents.as_list().is_some_and(<[_]>::is_empty) {
            return fail("The contents are an empty list, where text or a list of lines is needed");
        }
        Ok(Some(contents))
    }

    fn prepare(&self, probe: &Probe, contents: Value) -> Result<Content> {
        let Shared { template, writing, .. } = &self.shared;
        let mut text = match (as_lines(&contents), contents) {
            (Some(text), _) => text,
            (None, Value::Bytes(bytes)) if template.is_none() => return Ok(Content::of(bytes)),
            (None, _) => return fail("The contents are binary data, which cannot be a template"),
        };
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if let Some(engine) = template.as_deref().filter(|engine| is_engine(engine)) {
            let (saltenv, variables) = (probe.saltenv(), self.shared.variables()?);
            let template =
                Template { text: &text, origin: "contents", saltenv: &saltenv, variables, ..Template::default() };
            text = probe.render_text(engine, &template).map_err(|mut error| {
                // The error quotes the template's lines.
                if !self.contents_pillar.is_null() || !writing.show_changes {
                    error.message = error.message.lines().next().unwrap_or_default().into();
                }
                error
            })?;
        }
        if !self.contents_pillar.is_null() {
            // A template, a list or a map gives other lines than the pillar has.
            probe.secrets().add(text.as_bytes());
        }
        encode(text, writing.encoding.as_deref(), &writing.encoding_errors).map(Content::of)
    }
}

/// `template: False` and `template: ''` name none.
fn is_engine(name: &str) -> bool {
    !matches!(name, "" | "False")
}

impl Shared {
    pub fn owner(&self, probe: &Probe, mode: Option<u32>) -> Owner {
        Owner::new(probe.host(), user_or_owner(&self.user, &self.kwargs), &self.group, mode)
    }

    pub fn has_keyword(&self, name: &str) -> bool {
        self.kwargs.0.iter().any(|given| given.name.as_deref() == Some(name))
    }

    fn variables(&self) -> Result<Map> {
        match (&self.context, &self.defaults) {
            (context, _) if !context.is_null() && context.as_map().is_none() => {
                fail("Context must be formed as a dict")
            }
            (_, defaults) if defaults.is_truthy() && defaults.as_map().is_none() => {
                fail("Defaults must be formed as a dict")
            }
            (context, defaults) => Ok(merge::shallow(defaults.as_map(), context.as_map())),
        }
    }

    pub fn check(
        &self,
        probe: &Probe,
        name: &Name,
        source: &Value,
        contents: Option<Content>,
        owner: Owner,
        keeps_mode: bool,
    ) -> Result<Check<ManagedPlan>> {
        let host = probe.host();
        if !self.create && !host.is_file(name) {
            return Ok(Check::Satisfied(format!("File {name} is not present and is not set for creation")));
        }
        super::require_absolute(name, "managed")?;
        if host.is_dir(name) || name.0.ends_with('/') {
            return fail(format!("Specified target {name} is a directory"));
        }
        let variables = self.variables()?;
        let exists = host.info(name, self.replace || self.writing.follow().reaches_target())?.is_some();
        if contents.is_none() && source.as_list().is_some_and(<[_]>::is_empty) && !exists {
            return fail(format!("{PREFIX}: none of the specified sources were found"));
        }
        if exists && (!self.replace || (contents.is_none() && !source.is_truthy())) {
            return self.keep_content(probe, name, owner);
        }
        if !source.is_truthy() {
            return Ok(conclude(probe, name, self.writing.compare(probe, name, owner, contents)?, None));
        }
        let source = self.verifying.choose(probe, name, source).map_err(|error| error.at(PREFIX))?;
        let engine = self.template.as_deref().filter(|engine| is_engine(engine));
        if engine.is_some() && matches!(&source.url, Url::Local(path) if host.real_path(path) == host.real_path(name)) {
            return Err(Error::execution(format!("{PREFIX}: Source file cannot be the same as destination"))
                .hint("its result would overwrite the template; keep that under another name"));
        }
        if exists && engine.is_none() && self.verifying.is_in_place(probe, name, &source) {
            return self.keep_content(probe, name, owner);
        }
        let fetched = match self.verifying.fetch(probe, name, &source) {
            Err(error) if error.kind == ErrorKind::Unsupported => return Err(error),
            Err(error) => {
                let why = owner.lack().unwrap_or_else(|| format!("{PREFIX}: {error}"));
                return Ok(Check::Unmet { why, preview: Outcome::failed_preview(error) });
            }
            Ok(fetched) => fetched,
        };
        let content = match (engine, &fetched.mismatch) {
            // A template can run commands, so one that fails its checksum is not rendered even for a dry run.
            (Some(_), Some(mismatch)) => return fail(mismatch),
            (Some(engine), None) => {
                let mut all = map! {
                    "name" => &name.0,
                    "source" => &source.text,
                    "user" => owner.user.clone(),
                    "group" => owner.group.clone(),
                    "mode" => owner.ids.mode.map(mode_text),
                    "attrs" => self.writing.attrs.clone(),
                };
                let extra = self.kwargs.0.iter().filter(|given| given.name.as_deref() != Some("env"));
                all.extend(extra.map(|Argument { name, value, .. }| (name.clone().into(), value.clone())));
                all.extend(variables);
                if let Some(accumulators) = probe.run_data().accumulators.get(&name.0) {
                    let texts = accumulators.iter().map(|(name, it)| (name.into(), it.texts.iter().cloned().collect()));
                    all.insert("accumulator".into(), texts.collect::<Map>().into());
                }
                let rendered = source.render(probe, engine, &fetched.content, all).map_err(|error| error.at(PREFIX))?;
                self.writing.encoded(rendered)?
            }
            (None, _) => fetched.content,
        };
        let owner = if keeps_mode { owner.with_mode(fetched.mode) } else { owner };
        let mut update = self.writing.compare(probe, name, owner, Some(content))?;
        update.is_from_source = true;
        Ok(conclude(probe, name, update, fetched.mismatch))
    }

    fn keep_content(&self, probe: &Probe, name: &Name, owner: Owner) -> Result<Check<ManagedPlan>> {
        let update = self.writing.compare(probe, name, owner, None)?;
        let comment = match update.changes.get("mode").zip(update.old.as_ref()) {
            Some((new, old)) => {
                let old = mode_text(old.mode());
                format!("File {name} will be updated with permissions {new} from its current state of {old}")
            }
            None => format!("File {name} not updated"),
        };
        let preview = Outcome {
            result: (!update.is_needed()).then_some(true),
            ..Outcome::pending(comment, update.changes.clone())
        };
        Ok(match update.lack(probe) {
            Some(why) => Check::Unmet { why, preview },
            None => Check::Change(ManagedPlan { update, is_content_kept: true }, preview),
        })
    }
}

pub fn conclude(probe: &Probe, name: &Name, update: Update, mismatch: Option<String>) -> Check<ManagedPlan> {
    probe.note_preview(|| update.new_content(probe).filter(|_| mismatch.is_none()));
    let note = "Note: No changes made, actual changes may\nbe different due to other states.";
    let preview = Outcome::pending(format!("The file {name} is set to be changed\n{note}"), update.preview());
    let is_right = || Outcome::settled(true, format!("The file {name} is in the correct state"), Map::new());
    let preview = if update.is_needed() { preview } else { is_right() };
    match mismatch.or_else(|| update.lack(probe)) {
        Some(why) => Check::Unmet { why, preview },
        None => Check::Change(ManagedPlan { update, is_content_kept: false }, preview),
    }
}

impl ManagedPlan {
    /// A real run words "nothing to do" unlike a dry run, so that case comes here too.
    pub fn apply(self, name: &Name, cx: &Ctx, changes: &mut Map) -> Result<String> {
        match (self.update.is_needed(), self.is_content_kept) {
            (false, false) => Ok(format!("File {name} is in the correct state")),
            (false, true) => Ok(format!("File {name} exists with proper permissions. No changes made.")),
            (true, false) => self.update.perform(cx, changes),
            (true, true) => self.update.perform(cx, changes).map(|_| String::new()),
        }
    }
}

states! {
    /// Collect text for a file whose state comes later. Its template finds it in `accumulator[name]`.
    pub struct Accumulated as "file.accumulated", Reads {
        /// The accumulator's name.
        name: String,
        /// The file that it is for.
        filename: String,
        /// Text, or a list of texts. Repeats are dropped.
        text: OneOrMany<Value>,
        /// The file's state must be named here or in `watch_in`.
        require_in: OneOrMany<Value> = None,
        /// See `require_in`.
        watch_in: OneOrMany<Value> = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }
}

impl State for Accumulated {
    type Plan = std::convert::Infallible;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let Self { name, filename, .. } = self;
        let readers = self.require_in.0.iter().chain(&self.watch_in.0);
        let readers: Vec<_> = readers
            .filter_map(|state| state.get("file").or(state.get("id")).or(state.as_str().map(|_| state)))
            .collect();
        if self.text.0.is_empty() {
            return fail("No text supplied for accumulator");
        }
        if readers.is_empty() {
            return Err(
                Error::execution(format!("Orphaned accumulator {name}")).hint("name the file's state in require_in")
            );
        }
        let mut run_data = probe.run_data();
        let accumulator = run_data.accumulators.entry(filename.clone()).or_default().entry(name.clone()).or_default();
        let before = accumulator.texts.len();
        accumulator.readers.extend(readers.into_iter().cloned());
        accumulator.texts.extend(self.text.0.iter().cloned());
        let comment = format!("Accumulator {name} for file {filename} was charged by text");
        Ok(Check::Satisfied(if accumulator.texts.len() > before { comment } else { String::new() }))
    }

    fn apply(&self, never: Self::Plan, _: &Ctx, _: &mut Map) -> Result<String> {
        match never {}
    }
}
