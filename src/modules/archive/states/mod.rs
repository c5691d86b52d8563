//! `archive.extracted`.

mod etag;
mod layout;
mod options;
mod source;

use std::path::{Path, PathBuf};

use layout::Layout;
use options::Options;
use source::{Origin, Source};

use super::functions::{Listing, trim_limit, trimmed};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, Outcome, Probe, State, states};
use crate::host::archive::{Archive, Format, Member, Unpacking};
use crate::host::{Follow, Observer, Ownership};
use crate::modules::file::functions::owner::Owner;
use crate::modules::file::functions::paths::normpath;
use crate::modules::file::functions::tree::{refuse_to_lose, with_paths_cleared};
use crate::modules::file::states::candidates;

const PRESENT: &str = "All files in archive are already present";

states! {
    /// Have the members of a tar or zip archive in a folder. It is extracted when one of them is missing.
    ///
    /// Example:
    ///
    ///     /opt/app:
    ///       archive.extracted:
    ///         - source: salt://app/app.tar.gz
    struct Extracted as "archive.extracted", Reads {
        /// The folder.
        name: String,
        origin: Origin,
        /// `tar` or `zip`, if the source's name does not say.
        archive_format: Option<String> = None,
        /// A zip archive's password.
        password: Option<String> = None,
        /// Options as tar or unzip takes them, such as `--strip-components=1`.
        options: Option<String> = None,
        /// Remove what stands where a member of another type belongs.
        force: bool = false,
        /// Extract on every run.
        overwrite: bool = false,
        /// Before extracting, remove the archive's top-level names from the folder.
        clean: bool = false,
        /// Before extracting, remove the folder.
        clean_parent: bool = false,
        /// The owner of the top-level members and all below them.
        user: Value = None,
        /// Their group.
        group: Value = None,
        /// Give `user` and `group` to this path in the folder instead.
        enforce_ownership_on: Option<PathBuf> = None,
        /// Do nothing if this path exists.
        if_missing: Option<PathBuf> = None,
        /// Report at most this many names; 100 if True.
        trim_output: Value = false,
        /// Give a zip archive's files their modes.
        extract_perms: bool = true,
        /// Refuse an archive that does not keep all in one top-level folder.
        enforce_toplevel: bool = true,
        _use_cmd_unzip: Ignored = None,
        /// Passed over, as in Salt.
        _kwargs: Keywords,
    }
}

struct Job {
    source: Source,
    archive: Archive,
    how: Unpacking,
    owner: Ownership,
}

/// What the archive on this host and the destination say.
struct Survey {
    members: Vec<Member>,
    /// The end of the comment; `None` if nothing has to be extracted.
    reason: Option<&'static str>,
    /// Members that are there as something else.
    obstacles: Vec<String>,
    /// For the record, if that is out of date.
    fingerprint: Option<String>,
}

fn fail<T>(comment: impl Into<String>) -> Result<T> {
    Err(Error::execution(comment))
}

impl Extracted {
    /// With one slash at its end, as Salt reports it.
    fn shown(&self) -> String {
        format!("{}/", self.name.trim_end_matches('/'))
    }

    fn folder(&self) -> &Path {
        Path::new(&self.name).components().as_path()
    }

    fn validate(&self, host: &Observer) -> Result<()> {
        let is_relative = |path: &Option<PathBuf>| path.as_ref().is_some_and(|path| !path.is_absolute());
        let plain = |path: &Path| PathBuf::from(normpath(&path.to_string_lossy()));
        if self.origin.skip_files_list_verify && self.origin.skip_verify {
            fail(r#"Only one of "skip_files_list_verify" and "skip_verify" can be set to True"#)
        } else if !self.folder().is_absolute() {
            fail(format!("{} is not an absolute path", self.name))
        } else if host.is_file(self.folder()) {
            fail(format!("{} exists and is not a directory", self.folder().display()))
        } else if is_relative(&self.if_missing) {
            fail("Value for 'if_missing' is not an absolute path")
        } else if is_relative(&self.enforce_ownership_on) {
            fail("Value for 'enforce_ownership_on' is not an absolute path")
        } else if self.enforce_ownership_on.as_ref().is_some_and(|path| !plain(path).starts_with(plain(self.folder())))
        {
            fail(format!("Value for 'enforce_ownership_on' must be within {}", self.shown()))
        } else if self.clean && self.clean_parent {
            fail("Only one of 'clean' and 'clean_parent' can be set to True")
        } else {
            trim_limit(&self.trim_output).map(drop)
        }
    }

    fn format(&self, source: &Source) -> Result<Format> {
        let name = source.url.file_name();
        match self.archive_format.as_deref().filter(|format| !format.is_empty()) {
            given if given.map_or(name.ends_with(".rar"), |given| given == "rar") => {
                Err(Error::unsupported("natron does not support rar archives"))
            }
            Some(given) => Format::named(given).ok_or_else(|| {
                Error::execution(format!(
                    "Invalid archive_format '{}'. Either set it to a supported value (tar, zip) or remove this \
                     argument and the archive format will be guessed based on file extension.",
                    given.to_lowercase()
                ))
            }),
            None => Format::guess(name).ok_or_else(|| {
                Error::execution(
                    "Could not guess archive_format from the value of the 'source' argument. Please set this \
                     archive_format to one of the following: tar, zip",
                )
            }),
        }
    }

    fn job(&self, probe: &Probe) -> Result<Job> {
        let owner = Owner::new(probe.host(), &self.user, &self.group, None);
        match owner.unknown() {
            [true, _] => return Err(Error::absent(format!("User {} does not exist", self.user))),
            [_, true] => return Err(Error::absent(format!("Group {} does not exist", self.group))),
            _ => {}
        }
        let source = self.origin.find(probe, &self.shown())?;
        let (format, password) = (self.format(&source)?, self.password.clone().filter(|it| !it.is_empty()));
        if password.is_some() && format != Format::Zip {
            return fail("The 'password' argument is only supported for zip archives");
        }
        let Options { selection, unpacking } = Options::parse(self.options.as_deref().unwrap_or_default(), format)?;
        let how = Unpacking { modes: self.extract_perms || format == Format::Tar, ..unpacking };
        Ok(Job {
            archive: Archive { path: source.path.clone(), format, password, selection },
            source,
            how,
            owner: owner.ids,
        })
    }

    fn members(&self, Job { source, archive, .. }: &Job) -> Result<Vec<Member>> {
        if archive.format == Format::Zip && archive.password.is_none() && archive.is_encrypted()? {
            return fail(format!(
                "Archive {} is password-protected, but no password was specified. Please set the 'password' argument.",
                source.shown
            ));
        }
        let members = archive.members()?;
        if members.is_empty() {
            return fail(format!("No files were extracted from {}", source.shown));
        }
        let listing = Listing::of(&members, archive.format);
        let ([folders, files, _], name) = (listing.top_level(), self.shown());
        if self.enforce_toplevel && (folders.len() > 1 || !files.is_empty()) {
            return fail(format!(
                "Archive does not have a single top-level directory. To allow this archive to be extracted, set \
                 'enforce_toplevel' to False. To avoid a '{}-bomb' it may also be advisable to set a top-level \
                 directory by adding it to the 'name' value (for example, setting 'name' to {name}some_dir instead of \
                 {name}).",
                archive.format.name()
            ));
        }
        Ok(members)
    }

    fn obstacle_comment(&self, advice: &str, obstacles: &[String]) -> String {
        let list: String = obstacles.iter().map(|name| format!("\n- {name}")).collect();
        format!(
            "The below paths (relative to {}) exist, but are the incorrect type (file instead of directory, symlink \
             instead of file, etc.). {advice}\n{list}",
            self.shown()
        )
    }

    fn survey(&self, job: &Job, host: &Observer) -> Result<Survey> {
        let (source, members) = (&job.source, self.members(job)?);
        let layout = Layout { folder: self.folder(), members: &members };
        let (is_incomplete, obstacles) = layout.compare(host)?;
        let obstacles: Vec<_> = obstacles.into_iter().map(String::from).collect();
        if !(obstacles.is_empty() || self.force || self.clean || self.clean_parent) {
            const ADVICE: &str = "To proceed with extraction, set 'force' to True. Note that this will remove these \
                                  paths before extracting.";
            return fail(self.obstacle_comment(ADVICE, &obstacles));
        }
        let fingerprint = if self.origin.source_hash_update { source.fingerprint(host)? } else { None };
        let recorded = source.recorded(host);
        let sha256 = |record: &String| record.split(' ').next().map(str::to_owned);
        let is_other = || match (&recorded, &fingerprint) {
            (_, None) => Ok(false),
            (Some(old), Some(new)) => Ok(sha256(old) != sha256(new)),
            // The files may be those of another version, whose source had another name.
            (None, Some(_)) => job.archive.differs_from(self.folder()),
        };
        let reason = match () {
            () if is_incomplete => Some(", due to absence of one or more files/dirs"),
            () if self.overwrite || !obstacles.is_empty() => Some(""),
            () => is_other()?.then_some(", due to source_hash update"),
        };
        // A download has been checked already. A local archive is checked before it is used or recorded.
        if source.is_local()
            && (reason.is_some() || fingerprint.is_some())
            && let Some((_, wanted)) = source.mismatch(host)?
        {
            return fail(format!("{} does not match the desired source_hash {wanted}", source.shown));
        }
        Ok(Survey { members, reason, obstacles, fingerprint: fingerprint.filter(|new| recorded.as_ref() != Some(new)) })
    }

    fn strays(&self, job: &Job, members: &[Member], host: &Observer) -> Result<Vec<(PathBuf, Ownership)>> {
        if job.owner == Ownership::default() {
            return Ok(Vec::new());
        }
        Layout { folder: self.folder(), members }.strays(host, self.enforce_ownership_on.as_deref(), job.owner)
    }

    /// `None` if there is nothing at all to do.
    fn preview(&self, job: &Job, survey: &Survey, host: &Observer) -> Result<Option<Outcome>> {
        let Some(reason) = survey.reason else {
            if !self.strays(job, &survey.members, host)?.is_empty() {
                let comment = format!("{PRESENT}. Ownership would be updated on one or more files/directories.");
                return Ok(Some(Outcome::pending(comment, map! { "updated ownership" => true })));
            }
            let has_chores = survey.fingerprint.is_some() || !(job.source.is_local() || self.origin.keeps_source());
            return Ok(has_chores.then(|| Outcome::settled(true, PRESENT, Map::new())));
        };
        let comment = if self.clean && !survey.obstacles.is_empty() {
            const ADVICE: &str = "Since the 'clean' option is enabled, the destination paths would be cleared and the \
                                  archive would be extracted.";
            self.obstacle_comment(ADVICE, &survey.obstacles)
        } else {
            let cleaning = if self.clean { ", after cleaning destination path(s)" } else { "" };
            format!("Archive {} would be extracted to {}{cleaning}{reason}", job.source.shown, self.shown())
        };
        Ok(Some(Outcome::pending(comment, Map::new())))
    }

    /// Extracts in place of what has to go. After a failure that is back, and nothing new is left to pass for the whole.
    fn replace(&self, job: &Job, survey: &Survey, cx: &Ctx, changes: &mut Map) -> Result<()> {
        let (host, shown, layout) =
            (cx.host(), self.shown(), Layout { folder: self.folder(), members: &survey.members });
        let doomed = match () {
            () if self.clean_parent => vec![(String::new(), PathBuf::new())],
            () if self.clean => layout.tops(),
            () => survey.obstacles.iter().map(|name| (name.clone(), layout.path_of(name))).collect(),
        };
        // Nothing is removed for an archive that then turns out to be damaged.
        if !doomed.is_empty() && job.archive.format == Format::Zip {
            job.archive.verify()?;
        }
        doomed.iter().try_for_each(|(_, path)| refuse_to_lose(host, &job.archive.path, &self.folder().join(path)))?;
        let (mut paths, mut removed) = (Vec::new(), Vec::new());
        for (name, path) in doomed {
            let path = self.folder().join(path).components().collect::<PathBuf>();
            if !self.clean_parent {
                layout.refuse_escape(host, path.parent().unwrap_or(&path))?;
            }
            removed.extend(host.info(&path, false)?.map(|_| format!("{shown}{name}")));
            paths.push(path);
        }
        let tops = layout.tops().into_iter().map(|(_, top)| self.folder().join(top));
        let marker = self.if_missing.clone().filter(|path| path.starts_with(self.folder()));
        paths.extend(tops.chain(marker).filter(|path| host.info(path, false).is_ok_and(|info| info.is_none())));
        if self.clean_parent && !removed.is_empty() {
            changes.insert("removed".into(), format!("Directory {shown} was removed prior to the extraction").into());
        } else if !removed.is_empty() {
            changes.insert("removed".into(), removed.into());
        }
        let home = self.folder().parent().filter(|_| self.clean_parent).unwrap_or(self.folder());
        let extracted = with_paths_cleared(host, &paths, home, || self.extract(job, cx, changes));
        extracted.inspect_err(|_| drop(changes.shift_remove("removed")))
    }

    fn extract(&self, job: &Job, cx: &Ctx, changes: &mut Map) -> Result<()> {
        if !cx.host().is_dir(self.folder()) {
            cx.host().make_folders(self.folder(), Follow::Trusted, Ownership { gid: None, ..job.owner })?;
            changes.insert("directories_created".into(), vec![self.shown()].into());
        }
        let (mut done, limit) = (Vec::new(), trim_limit(&self.trim_output)?);
        let unpacked = cx.host().unpack(&job.archive, self.folder(), job.how, &mut done);
        let names = done.into_iter().map(|member| member.name);
        // Salt has these from three programs, each with its own habits.
        let names = match (job.archive.format, &self.options) {
            (Format::Zip, _) => trimmed(names.collect(), limit),
            (_, Some(_)) => names.take(limit.unwrap_or(usize::MAX)).collect(),
            (_, None) => {
                names.take(limit.unwrap_or(usize::MAX)).map(|name| name.trim_end_matches('/').into()).collect()
            }
        };
        changes.extend((!names.is_empty()).then(|| ("extracted_files".into(), names.into())));
        unpacked
    }
}

impl State for Extracted {
    /// Without a survey, the archive has yet to be fetched.
    type Plan = (Job, Option<Survey>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let host = probe.host();
        self.validate(host)?;
        if let Some(path) = self.if_missing.as_ref().filter(|path| host.exists(path)) {
            return Ok(Check::Satisfied(format!("Path {} exists", path.display())));
        }
        let job = self.job(probe)?;
        let Source { shown, .. } = &job.source;
        if self.origin.skip_files_list_verify && job.source.is_recorded_sum(host) {
            return Ok(Check::Satisfied(format!(
                "Archive {shown} existing source sum is the same as the expected one and skip_files_list_verify \
                 argument was set to True. Extraction is not needed"
            )));
        }
        if !job.source.is_local() && !job.source.is_cached(probe)? {
            if host.exists(self.folder()) {
                probe.withhold("the download of an archive")?;
            }
            let comment = format!(
                "Archive {shown} would be cached (if necessary) and checked to discover if extraction is needed"
            );
            return Ok(Check::Change((job, None), Outcome::pending(comment, Map::new())));
        }
        let survey = self.survey(&job, host)?;
        Ok(match self.preview(&job, &survey, host)? {
            Some(preview) => Check::Change((job, Some(survey)), preview),
            None => Check::Satisfied(PRESENT.into()),
        })
    }

    fn apply(&self, (job, survey): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, source, mut comment) = (cx.host(), &job.source, PRESENT.to_owned());
        let survey = match survey {
            Some(survey) => survey,
            None => self.origin.fetch(source, cx).and_then(|()| self.survey(&job, host))?,
        };
        if survey.reason.is_some() {
            self.origin.verify_signature(source, cx)?;
        }
        if let Some(reason) = survey.reason {
            self.replace(&job, &survey, cx, changes)?;
            comment = format!("{} extracted to {}{reason}", source.shown, self.shown());
            if let Some(limit) = trim_limit(&self.trim_output)? {
                comment += &format!(". Output was trimmed to {limit} number of lines");
            }
        }
        for (path, wanted) in self.strays(&job, &survey.members, host)? {
            host.set_ownership(&path, Follow::Folders, wanted)?;
            changes.insert("updated ownership".into(), true.into());
        }
        if let Some(fingerprint) = &survey.fingerprint {
            source.record(host, fingerprint)?;
        }
        if !source.is_local() && !self.origin.keeps_source() {
            host.remove(&source.path)?;
        }
        Ok(comment)
    }

    fn extra_keys(&self) -> Map {
        const IDLE: &str = "The 'source_hash_update' argument is ignored when 'source_hash' is not also specified.";
        let is_idle = self.origin.source_hash_update && self.origin.source_hash.is_none();
        if is_idle {
            map! { "warnings" => vec![IDLE] }
        } else {
            Map::new()
        }
    }

    fn sources(&self) -> Vec<String> {
        candidates(&self.origin.source).into_iter().map(|(place, _)| place).collect()
    }
}
