//! The steps of Salt's `file.managed`, which states in Python build on. Here the state does their work.

use std::os::unix::fs::MetadataExt;

use super::checksum::{self, Subject, Sum};
use super::encoding::encode;
use super::owner::{Mode, Owner, group_name, mode_text, user_name};
use super::paths::{Name, text};
use crate::base::job::Argument;
use crate::base::text::random_hex;
use crate::base::value::merge;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::{self, Ctx, Ignored, Keywords, Outcome, Unsupported, Url, functions, registry};
use crate::host::files::ScratchFolder;
use crate::host::{Follow, Ownership};

functions! {
    struct Permissions {
        /// The owner's name or id.
        user: Value = None,
        /// The group's name or id.
        group: Value = None,
        /// Octal digits.
        mode: Option<String> = None,
        /// The file's `chattr` letters.
        attrs: Option<String> = None,
    }

    struct Selinux {
        _seuser: Unsupported = None,
        _serole: Unsupported = None,
        _setype: Unsupported = None,
        _serange: Unsupported = None,
    }

    /// Return a source's copy on the host, its checksum, and what went wrong. A rendered copy lasts as long as the job.
    struct GetManaged as "file.get_managed" => get_managed {
        /// The file that it is for.
        name: Name,
        /// Render it with this engine.
        template: Value,
        /// A `salt://`, http(s) or local source.
        source: Option<String>,
        /// Its checksum, as for `file.managed`.
        source_hash: Option<String>,
        /// The name by which a file of checksums lists it.
        source_hash_name: Option<String>,
        permissions: Permissions,
        /// The source's environment.
        saltenv: String = "base",
        /// Variables for the template.
        context: Option<Map> = None,
        /// Variables that `context` may override.
        defaults: Option<Map> = None,
        /// Accept an http(s) source without a checksum.
        skip_verify: bool = false,
        /// If false, accept any certificate of an https server.
        verify_ssl: bool = true,
        /// Accept one too, if there is no `source_hash`.
        use_etag: bool = false,
        _source_hash_sig: Unsupported = None,
        _signed_by_any: Unsupported = None,
        _signed_by_all: Unsupported = None,
        _keyring: Unsupported = None,
        _gnupghome: Unsupported = None,
        _sig_backend: Unsupported = "gpg",
        /// Further variables for the template.
        kwargs: Keywords,
    }

    /// Give a file its content, owner and mode, and return a state's report.
    struct ManageFile as "file.manage_file" => manage_file {
        /// The file.
        name: Name,
        /// The source's copy on the host, from `file.get_managed`; or nothing.
        sfn: Option<String>,
        /// A report to add to; or nothing.
        ret: Value,
        /// The source; or nothing.
        source: Option<String>,
        /// Its `hsum` and `hash_type`; or nothing.
        source_sum: Value,
        permissions: Permissions,
        /// The source's environment.
        saltenv: String = "base",
        /// As for `file.managed`.
        backup: Value = None,
        /// Make the directories above the file.
        makedirs: bool = false,
        _template: Ignored = None,
        /// If false, the report holds none of the content.
        show_changes: bool = true,
        /// The content itself.
        contents: Value = None,
        /// The mode of those directories.
        dir_mode: Option<String> = None,
        /// If false, replace a link with the file.
        follow_symlinks: Option<bool> = None,
        /// Do not check `source_sum`.
        skip_verify: bool = false,
        /// Take the source's mode.
        keep_mode: bool = false,
        /// The encoding of `contents`.
        encoding: Option<String> = None,
        /// What to do with a character that it lacks.
        encoding_errors: String = "strict",
        _selinux: Selinux,
        /// Further arguments of `file.managed`.
        kwargs: Keywords,
    }

    /// Return what `file.manage_file` would change.
    struct CheckFileMeta as "file.check_file_meta", Reads => check_file_meta {
        /// The file.
        name: Name,
        /// The source's copy on the host; or nothing.
        sfn: Option<String>,
        /// The source; or nothing.
        source: Option<String>,
        /// Its `hsum` and `hash_type`; or nothing.
        source_sum: Value,
        permissions: Permissions,
        /// The source's environment.
        saltenv: String = "base",
        /// The content itself.
        contents: Value = None,
        _selinux: Selinux,
        /// Further arguments of `file.managed`.
        kwargs: Keywords,
    }

    struct Comparison {
        /// The file.
        name: Name,
        /// A source, or a list of them; or nothing.
        source: Value,
        /// Its checksum, as for `file.managed`.
        source_hash: Option<String>,
        /// The name by which a file of checksums lists it.
        source_hash_name: Option<String>,
        permissions: Permissions,
        /// Render the source with this engine.
        template: Value = None,
        /// Variables for the template.
        context: Value = None,
        /// Variables that `context` may override.
        defaults: Value = None,
        /// The source's environment.
        saltenv: String = "base",
        /// The content itself.
        contents: Value = None,
        /// Accept an http(s) source without a checksum.
        skip_verify: bool = false,
        /// Take the source's mode.
        keep_mode: bool = false,
        _selinux: Selinux,
        /// Further arguments of `file.managed`.
        kwargs: Keywords,
    }

    /// Return the result and the comment of a dry run.
    struct CheckManaged as "file.check_managed", Reads => check_managed { comparison: Comparison }

    /// Return the changes of a dry run, or false and what went wrong.
    struct CheckManagedChanges as "file.check_managed_changes", Reads => check_managed_changes { comparison: Comparison }

    /// Give a path its owner and mode. Return a state's report, and what they were.
    struct CheckPerms as "file.check_perms" => check_perms {
        /// The path.
        name: Name,
        /// A report to add to; or nothing.
        ret: Value,
        /// The owner's name or id.
        user: Value,
        /// The group's name or id.
        group: Value,
        /// Octal digits.
        mode: Mode,
        _attrs: Unsupported = None,
        /// Change what a link leads to.
        follow_symlinks: bool = false,
        _selinux: Selinux,
    }

    /// Return the first of some sources that exists, and its `source_hash`.
    struct SourceList as "file.source_list", Reads => source_list {
        /// A source, or a list of them, each alone or as `SOURCE: HASH`.
        source: Value,
        /// The checksum of one that has none of its own.
        source_hash: Value,
        /// The environment of `salt://` sources.
        saltenv: String,
    }
}

impl Permissions {
    fn arguments(&self) -> Map {
        let Self { user, group, mode, attrs } = self;
        map! { "user" => user.clone(), "group" => group.clone(), "mode" => mode.clone(), "attrs" => attrs.clone() }
    }
}

/// Runs `file.managed` with those of the arguments that have a value.
fn managed(cx: &Ctx, saltenv: &str, arguments: impl IntoIterator<Item = Map>, dry_run: bool) -> Result<Outcome> {
    let state = registry::state("file.managed").ok_or_else(|| Error::unsupported("there is no file.managed"))?;
    let all: Map = arguments.into_iter().flatten().filter(|(_, value)| !value.is_null()).collect();
    let arguments = all.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value)).collect();
    let before = cx.set_saltenv(saltenv);
    let outcome = state.run(arguments, cx, engine::Mode { dry_run, reacting: false }, &|| Ok(()));
    cx.set_saltenv(&before);
    outcome
}

/// The arguments with which the state neither adds a last newline nor takes one off.
fn exact_contents(contents: &Value, encoding: Option<&str>, errors: &str) -> Result<Option<Map>> {
    let bytes = match contents {
        Value::Null => return Ok(None),
        Value::Bytes(bytes) => bytes.clone(),
        other => encode(other.to_string(), encoding, errors)?,
    };
    Ok(Some(map! { "contents_newline" => bytes.ends_with(b"\n"), "contents" => Value::Bytes(bytes) }))
}

fn source_arguments(copy: Option<&str>, source: Option<&str>, sum: &Value) -> Map {
    let hash = sum.get("hsum").filter(|digits| digits.is_truthy()).cloned();
    map! { "source" => [copy, source].into_iter().flatten().find(|it| !it.is_empty()), "source_hash" => hash }
}

fn add_to_report(report: Value, name: &Name, outcome: Outcome) -> Map {
    let mut report = match report {
        Value::Map(report) if !report.is_empty() => report,
        _ => map! { "name" => &name.0, "changes" => Map::new(), "comment" => "", "result" => true },
    };
    let mut changes = report.get("changes").and_then(Value::as_map).cloned().unwrap_or_default();
    changes.extend(outcome.changes);
    report.insert("changes".into(), changes.into());
    report.extend((!outcome.comment.is_empty()).then(|| ("comment".into(), outcome.comment.into())));
    report.extend((outcome.result != Some(true)).then(|| ("result".into(), outcome.result.into())));
    report.extend(outcome.extra);
    report
}

impl GetManaged {
    /// The copy, and its checksum.
    fn fetch(self, cx: &Ctx, source: &str) -> Result<(String, Option<Sum>)> {
        let (url, saltenv) = (Url::parse(source, &self.saltenv)?, &self.saltenv);
        let hash_name = self.source_hash_name.as_deref().unwrap_or_default();
        let subject = Subject { hash_name, file: &self.name.0, source: &url };
        let given = self.source_hash.as_ref().filter(|hash| !hash.is_empty() && !self.skip_verify);
        let sum = match (&url, given) {
            (Url::Web(_) | Url::Local(_), Some(hash)) => Some(Sum::read(hash, &subject, &cx.files, saltenv)?),
            (Url::Web(_), None) if self.skip_verify || self.use_etag => None,
            (Url::Web(_), None) => {
                return Err(Error::execution(format!(
                    "Unable to verify upstream hash of source file {url}, please set source_hash or set skip_verify to True"
                )));
            }
            _ => {
                let missing = || match &url {
                    Url::Local(_) => format!("Local file source {url} does not exist"),
                    _ => format!("Source file {source} not found in saltenv '{saltenv}'"),
                };
                let info = cx.files.hash(&url)?.ok_or_else(|| Error::execution(missing()))?;
                Some(Sum { kind: "sha256", digits: info.sha256 })
            }
        };
        let copy = match &url {
            Url::Local(path) => text(path),
            Url::Salt { .. } => String::new(),
            Url::Web(_) => cx.call("cp.cache_file", [source, saltenv].map(Argument::positional).into())?.to_string(),
        };
        if let Some(Sum { kind, digits }) = sum.as_ref().filter(|_| !copy.is_empty()) {
            let actual = checksum::of_file(cx.host(), copy.as_ref(), kind)?;
            if actual != *digits {
                return Err(Error::execution(format!(
                    "Specified {kind} checksum for {url} ({digits}) does not match actual checksum ({actual})"
                )));
            }
        }
        if !self.template.is_truthy() {
            return Ok((copy, sum));
        }
        let (from, rendered) = (if copy.is_empty() { url } else { Url::Local(copy.into()) }, random_hex(8)?);
        let content =
            cx.files.load(&from)?.ok_or_else(|| Error::execution(format!("Source file '{from}' not found")))?;
        let mut variables = map! { "name" => &self.name.0, "source" => source };
        variables.extend(self.permissions.arguments().into_iter().chain(self.kwargs.into_map()));
        variables.extend(merge::shallow(self.defaults.as_ref(), self.context.as_ref()));
        let result = cx.render_source(&self.template.to_string(), &from, &content, saltenv, variables)?;
        let path = ScratchFolder::of_job()?.join(rendered);
        cx.host().write_file(&path, Follow::Trusted, Ownership::default(), result.as_bytes())?;
        Ok((text(&path), Some(Sum { kind: "sha256", digits: checksum::of_file(cx.host(), &path, "sha256")? })))
    }
}

fn get_managed(mut args: GetManaged, cx: &Ctx) -> Result<Vec<Value>> {
    let fetched = match args.source.take().filter(|source| !source.is_empty()) {
        Some(source) => cx.files.verifying(args.verify_ssl, || args.fetch(cx, &source)),
        None => Ok(Default::default()),
    };
    let ((copy, sum), comment) = match fetched {
        Ok(fetched) => (fetched, String::new()),
        Err(error) if error.kind == ErrorKind::Unsupported => return Err(error),
        Err(error) => (Default::default(), cx.failing(error.to_string())),
    };
    Ok(vec![copy.into(), sum.map(Sum::into_map).unwrap_or_default().into(), comment.into()])
}

fn manage_file(args: ManageFile, cx: &Ctx) -> Result<Map> {
    let content = exact_contents(&args.contents, args.encoding.as_deref(), &args.encoding_errors)?;
    let content =
        content.unwrap_or_else(|| source_arguments(args.sfn.as_deref(), args.source.as_deref(), &args.source_sum));
    let source = args.source.as_ref().filter(|source| args.keep_mode && !source.starts_with("http"));
    let mode = source.map(|source| cx.call("cp.stat_file", [source, &args.saltenv].map(Argument::positional).into()));
    let own = map! {
        "name" => &args.name.0, "backup" => args.backup, "makedirs" => args.makedirs, "dir_mode" => args.dir_mode,
        "show_changes" => args.show_changes, "follow_symlinks" => args.follow_symlinks,
        "skip_verify" => args.skip_verify, "mode" => mode.transpose()?,
    };
    let all = [args.kwargs.into_map(), args.permissions.arguments(), own, content];
    let outcome = managed(cx, &args.saltenv, all, cx.is_dry_run())?;
    cx.set_retcode((outcome.result == Some(false)).into());
    Ok(add_to_report(args.ret, &args.name, outcome))
}

fn check_file_meta(args: CheckFileMeta, cx: &Ctx) -> Result<Map> {
    let content = exact_contents(&args.contents, None, "strict")?;
    let content =
        content.unwrap_or_else(|| source_arguments(args.sfn.as_deref(), args.source.as_deref(), &args.source_sum));
    let all = [args.kwargs.into_map(), args.permissions.arguments(), map! { "name" => &args.name.0 }, content];
    let outcome = managed(cx, &args.saltenv, all, true)?;
    if outcome.result == Some(false) { Err(Error::execution(outcome.comment)) } else { Ok(outcome.changes) }
}

impl Comparison {
    fn dry_run(self, cx: &Ctx) -> Result<Outcome> {
        let content = exact_contents(&self.contents, None, "strict")?.unwrap_or_else(|| {
            map! {
                "source" => self.source, "source_hash" => self.source_hash, "source_hash_name" => self.source_hash_name,
                "template" => self.template, "context" => self.context, "defaults" => self.defaults,
                "skip_verify" => self.skip_verify, "mode" => self.keep_mode.then_some("keep"),
            }
        });
        let all = [self.kwargs.into_map(), self.permissions.arguments(), map! { "name" => &self.name.0 }, content];
        managed(cx, &self.saltenv, all, true)
    }
}

fn check_managed(args: CheckManaged, cx: &Ctx) -> Result<Vec<Value>> {
    let name = args.comparison.name.clone();
    let Outcome { result, comment, changes, .. } = args.comparison.dry_run(cx)?;
    let comment = match result {
        Some(false) => cx.failing(comment),
        Some(true) => format!("The file {name} is in the correct state"),
        None => changes.iter().fold("The following values are set to be changed:\n".into(), |text, (key, value)| {
            format!("{text}{key}: {value}\n")
        }),
    };
    Ok(vec![result.into(), comment.into()])
}

fn check_managed_changes(args: CheckManagedChanges, cx: &Ctx) -> Result<Value> {
    let Outcome { result, comment, changes, .. } = args.comparison.dry_run(cx)?;
    Ok(if result == Some(false) { cx.failing(Value::List(vec![false.into(), comment.into()])) } else { changes.into() })
}

fn check_perms(args: CheckPerms, cx: &Ctx) -> Result<Vec<Value>> {
    let (host, name) = (cx.host(), &args.name);
    let now =
        host.info(name, args.follow_symlinks)?.ok_or_else(|| Error::execution(format!("Path not found: {name}")))?;
    let owner = Owner::new(host, &args.user, &args.group, args.mode.bits.filter(|_| !now.is_symlink()));
    let changes = owner.changes(Ownership::of(&now));
    let mut old = map! {
        "luser" => if args.user.as_int::<u32>().is_some() { now.uid().into() } else { user_name(host, now.uid()) },
        "lgroup" => if args.group.as_int::<u32>().is_some() { now.gid().into() } else { group_name(host, now.gid()) },
        "lmode" => mode_text(now.mode()),
    };
    old.extend(changes.iter().map(|(key, new)| (format!("c{key}").into(), new.clone())));
    let outcome = match owner.lack() {
        _ if changes.is_empty() => Outcome::settled(true, "", changes),
        _ if cx.is_dry_run() => Outcome::pending("", changes),
        Some(why) => cx.failing(Outcome::settled(false, why, Map::new())),
        None => {
            // A new owner would clear the set-id bits.
            let mode = owner.ids.mode.or((!now.is_symlink()).then_some(now.mode() & 0o7777));
            host.set_ownership(
                name,
                Follow::from_argument(Some(args.follow_symlinks)),
                Ownership { mode, ..owner.ids },
            )?;
            Outcome::settled(true, "", changes)
        }
    };
    Ok(vec![add_to_report(args.ret, name, outcome).into(), old.into()])
}

fn source_list(args: SourceList, cx: &Ctx) -> Result<Vec<Value>> {
    let Some(sources) = args.source.as_list() else { return Ok(vec![args.source, args.source_hash]) };
    for item in sources {
        let (source, hash) = item.as_map().and_then(Map::first).unwrap_or((item, &Value::Null));
        let exists = match Url::parse(&source.to_string(), &args.saltenv) {
            Ok(Url::Local(path)) => cx.host().exists(path),
            Ok(url @ Url::Web(_)) => cx.files.hash(&url).is_ok(),
            Ok(ref url @ Url::Salt { ref saltenv, ref path }) => {
                cx.files.hash(url)?.is_some() || cx.files.listing_of(saltenv, path)?.has_dir(path)
            }
            Err(error) if error.kind == ErrorKind::Unsupported => return Err(error),
            Err(_) => false,
        };
        if exists {
            return Ok(vec![source.clone(), if hash.is_truthy() { hash.clone() } else { args.source_hash }]);
        }
    }
    Err(Error::execution("none of the specified sources were found"))
}
