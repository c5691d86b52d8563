//! Compares one file with what it should be, and makes it so. `managed`, `recurse` and `serialize` share this.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::content::Content;
use super::fail;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Probe, args};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::backups;
use crate::modules::file::functions::changes::{HIDDEN, OBFUSCATED, are_obfuscated};
use crate::modules::file::functions::encoding::encode;
use crate::modules::file::functions::owner::{Mode, Owner, folder_mode, mode_text};
use crate::modules::file::functions::paths::{Name, text};

args! {
    #[derive(Clone)]
    pub struct Writing {
        /// Make the directories above the file, with its owner.
        pub makedirs: bool = false,
        /// Their mode. Unless given, whoever has a right to the file may enter them.
        pub dir_mode: Mode = None,
        /// `minion`, or any other word, keeps the old content in `file_backup` below the cache directory.
        pub backup: Value = None,
        /// If false, the report holds none of the content.
        pub show_changes: bool = true,
        /// Report a new file's content as a diff.
        pub new_file_diff: bool = false,
        /// A command that gets the path of a copy of the new content. If it fails, the file stays as it is.
        pub check_cmd: Option<String> = None,
        /// Where that copy goes.
        pub tmp_dir: Option<Name> = None,
        /// The end of that copy's name.
        pub tmp_ext: Option<String> = None,
        /// The file's `chattr` letters, such as `ai`.
        pub attrs: Option<String> = None,
        /// If false, replace a link with the file. Unless it is given as true, a planted link is refused.
        pub follow_symlinks: Option<bool> = None,
        /// The encoding of content that is given as text or data, or that a template makes.
        pub encoding: Option<String> = None,
        /// What to do with a character that it lacks: strict, ignore, replace or xmlcharrefreplace.
        pub encoding_errors: String = "strict",
    }
}

pub struct Update {
    name: Name,
    owner: Owner,
    writing: Writing,
    /// What is there now; for a link that is to be replaced, the link.
    pub old: Option<Metadata>,
    /// `None` leaves the content alone, or makes an empty file.
    content: Option<Content>,
    /// Salt reports the mode of a new file that came from a source, even if none was asked for.
    pub is_from_source: bool,
    /// As a real run reports them for a file that exists.
    pub changes: Map,
}

impl Writing {
    pub fn follow(&self) -> Follow {
        Follow::from_argument(self.follow_symlinks)
    }

    /// A template's result in `encoding`. Binary data passes as it is.
    pub fn encoded(&self, content: Content) -> Result<Content> {
        match (&content, self.encoding.as_deref()) {
            (Content::Bytes(bytes), Some(encoding)) => match str::from_utf8(bytes) {
                Ok(text) => encode(text.into(), Some(encoding), &self.encoding_errors).map(Content::of),
                Err(_) => Ok(content),
            },
            _ => Ok(content),
        }
    }

    /// Keeps a copy of the file at `path`, if copies are wanted.
    pub fn back_up(&self, cx: &Ctx, path: &Path) -> Result<()> {
        let kind = Some(&self.backup).filter(|kind| kind.is_truthy()).or(cx.opts.get("backup_mode"));
        // Salt keeps nothing for `True`, `master` or `.bak`, and says nothing.
        if kind.is_some_and(Value::is_truthy) { backups::keep(cx, path) } else { Ok(()) }
    }

    pub fn compare(&self, probe: &Probe, name: &Name, owner: Owner, mut content: Option<Content>) -> Result<Update> {
        let (host, mut owner, mut changes) = (probe.host(), owner, Map::new());
        host.refuse_planted(name, self.follow())?;
        let old = host.info(name, self.follow().reaches_target())?;
        let file = host.info(name, true)?.filter(Metadata::is_file);
        let is_link = old.as_ref().is_some_and(Metadata::is_symlink);
        if let Some(new) = &mut content {
            if old.is_some() && file.is_none() && !is_link {
                return fail(format!("Specified target {name} is not a regular file"));
            }
            let is_same = file.as_ref().map_or(Ok(false), |file| new.is_in(host, name, file.len()))?;
            let diff = match &file {
                _ if is_link && (is_same || file.is_none()) => Some("Replace symbolic link with regular file".into()),
                _ if is_same || (old.is_none() && !self.new_file_diff) => None,
                _ if are_obfuscated(probe.opts()) => Some(OBFUSCATED.into()),
                _ if !self.show_changes => Some(HIDDEN.into()),
                file => Some(new.describe(probe, file.as_ref().map(|file| (&**name, file.len())))?),
            };
            changes.extend(diff.map(|diff| ("diff".into(), diff.into())));
            if is_same && !is_link {
                content = None;
            }
        }
        match (&old, &file) {
            (Some(link), _) if is_link && content.is_none() => {
                owner = owner.with_mode(None);
                changes.extend(owner.changes(Ownership::of(link)));
            }
            (_, Some(file)) if is_link => {
                // What the link led to must not lend its set-id bits to other content.
                let like = Ownership { mode: Some(file.mode() & 0o777), ..Ownership::of(file) };
                changes.extend(owner.changes(like));
                owner.ids = owner.ids.or(like);
            }
            (Some(old), _) => changes.extend(owner.changes(Ownership::of(old))),
            (None, _) => {}
        }
        if let (Some(wanted), Some(_), false) = (&self.attrs, &file, is_link) {
            let now = host.file_flags(name)?;
            if now.chars().any(|flag| flag != 'e' && !wanted.contains(flag))
                || wanted.chars().any(|flag| !now.contains(flag))
            {
                changes.insert("attrs".into(), map! { "old" => now, "new" => wanted }.into());
            }
        }
        content.iter().for_each(|content| probe.intend(|| content.sha256()));
        Ok(Update { name: name.clone(), owner, writing: self.clone(), old, content, is_from_source: false, changes })
    }
}

impl Update {
    pub fn is_needed(&self) -> bool {
        self.old.is_none() || !self.changes.is_empty()
    }

    /// The changes as a dry run reports them.
    pub fn preview(&self) -> Map {
        let mut changes = self.changes.clone();
        if self.old.is_none() && changes.is_empty() {
            changes.insert("newfile".into(), (&self.name.0).into());
        }
        if let Some(attrs) = changes.get_mut("attrs") {
            *attrs = self.writing.attrs.clone().into();
        }
        changes
    }

    /// What a file that does not exist yet is to hold. Salt shows none of it, so keys are kept in such files.
    pub fn new_content(&self, probe: &Probe) -> Option<String> {
        let is_shown = self.writing.show_changes && !self.writing.new_file_diff && !are_obfuscated(probe.opts());
        let content = self.content.as_ref().filter(|_| self.old.is_none() && is_shown)?;
        let modes = self.folder().ancestors().filter_map(|it| Some(probe.host().info(it, true).ok()??.mode()));
        let is_shut_in = modes.chain(self.writing.dir_mode.bits).any(|mode| mode & 0o001 == 0);
        if is_shut_in || self.owner.ids.mode.is_some_and(|mode| mode & 0o004 == 0) {
            return Some("the new file is private, so its content is not shown".into());
        }
        content.excerpt(probe.files())
    }

    /// The old text and the new, if the file exists and both are text. They are empty if it keeps its content.
    pub fn texts(&self, probe: &Probe) -> Result<Option<[String; 2]>> {
        match (&self.content, self.old.as_ref().filter(|old| old.is_file())) {
            (_, None) => Ok(None),
            (None, _) => Ok(Some(Default::default())),
            (Some(new), Some(old)) => new.texts(probe, &self.name, old.len()),
        }
    }

    /// What an earlier state would have to supply.
    pub fn lack(&self, probe: &Probe) -> Option<String> {
        let has_folder = self.writing.makedirs || probe.host().is_dir(self.folder());
        self.owner.lack().or_else(|| (!has_folder).then(|| "Parent directory not present".into()))
    }

    fn folder(&self) -> &Path {
        self.name.parent().unwrap_or(&self.name)
    }

    /// Returns the comment.
    pub fn perform(self, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, name, follow, ids) = (cx.host(), &self.name, self.writing.follow(), self.owner.ids);
        if let (Some(command), Some(content)) = (&self.writing.check_cmd, &self.content) {
            host.without_notes(|| self.try_out(cx, command, content))?;
        }
        if self.old.is_none() && self.writing.makedirs {
            let mode = self.writing.dir_mode.bits.or(ids.mode.map(folder_mode));
            host.make_folders(self.folder(), follow, Ownership { mode, ..ids })?;
        }
        let mut done = self.changes.clone();
        let new_flags = done.shift_remove("attrs");
        let mut flags = self.writing.attrs.as_ref().filter(|_| new_flags.is_some());
        if self.content.is_none() && self.old.is_some() {
            // A new owner would clear the set-id bits.
            let mode = ids.mode.or(self.old.as_ref().map(|old| old.mode() & 0o7777));
            host.set_ownership(name, follow, Ownership { mode, ..ids })?;
        } else {
            let write = || {
                let mut draft = host.draft(name, follow, ids)?;
                self.content.iter().try_for_each(|content| content.write_to(&cx.files, &mut draft))?;
                self.writing.back_up(cx, name)?;
                draft.commit()
            };
            write().map_err(|error: Error| error.at("Failed to commit change"))?;
            flags = self.writing.attrs.as_ref();
        }
        changes.extend(done);
        if self.old.is_none() {
            self.report_creation(cx, changes)?;
        }
        if let Some(flags) = flags {
            let before = host.file_flags(name)?;
            host.set_file_flags(name, follow, flags)?;
            let is_new = self.old.is_none() && host.file_flags(name)? != before;
            let report = new_flags.or(is_new.then(|| map! { "old" => before, "new" => flags }.into()));
            changes.extend(report.map(|report| ("attrs".into(), report)));
        }
        Ok(if self.old.is_none() && self.content.is_none() {
            "Empty file".into()
        } else {
            format!("File {name} updated")
        })
    }

    /// Salt makes the file first, and then reports what it had to correct.
    fn report_creation(&self, cx: &Ctx, changes: &mut Map) -> Result<()> {
        let (host, name) = (cx.host(), &self.name);
        match self.content {
            None => drop(changes.insert("new".into(), format!("file {name} created").into())),
            Some(_) => drop(changes.entry("diff".into()).or_insert("New file".into())),
        }
        let (uid, gid) = host.own_ids();
        let folder = host.info(self.folder(), true)?.filter(|folder| folder.mode() & 0o2000 != 0);
        let gid = folder.map_or(gid, |folder| folder.gid());
        changes.extend(self.owner.changes(Ownership { uid: Some(uid), gid: Some(gid), mode: Some(0o600) }));
        let mode = host.info(name, true)?.map(|info| info.mode() & 0o7777);
        if let Some(mode) = mode.filter(|mode| self.is_from_source && *mode != 0o600) {
            changes.insert("mode".into(), mode_text(mode).into());
        }
        Ok(())
    }

    fn try_out(&self, cx: &Ctx, command: &str, content: &Content) -> Result<()> {
        let Writing { tmp_dir, tmp_ext, .. } = &self.writing;
        let copy = cx.host().scratch_path(tmp_dir.as_deref(), tmp_ext.as_deref().unwrap_or_default())?;
        let like = self.old.as_ref().filter(|old| old.is_file()).map(Ownership::of).unwrap_or_default();
        let ids = self.owner.ids.or(like).or(Ownership { mode: Some(0o600), ..Ownership::default() });
        let mut draft = cx.host().draft(&copy.path, Follow::Folders, ids)?;
        content.write_to(&cx.files, &mut draft)?;
        draft.commit()?;
        let path = text(&copy.path);
        let quoted = shlex::try_quote(&path).map_err(|_| Error::invocation("tmp_ext holds a zero byte"))?;
        let ran = cx.call("cmd.run_all", vec![Argument::positional(format!("{command} {quoted}"))])?;
        if ran.get("retcode") == Some(&Value::Int(0)) {
            return Ok(());
        }
        let printed = ["stdout", "stderr"].into_iter().filter_map(|stream| ran.get(stream)?.as_str());
        let printed = printed.filter(|text| !text.is_empty());
        fail(["check_cmd execution failed"].into_iter().chain(printed).collect::<Vec<_>>().join("\n"))
    }
}
