//! The `git.*` functions that only look.

use super::{Access, Caller, Login, Options};
use crate::engine::{Ctx, Probe, args};
use crate::host::git::{Git, redacted};
use crate::value::{Error, Map, Result, Value};

args! {
    pub struct Repository {
        /// The repository's folder.
        pub cwd: String,
    }

    /// Return a setting's value, or None.
    pub struct ConfigGet as "git.config_get", Reads {
        /// The setting, such as `user.name`.
        key: String,
        /// The repository's folder.
        cwd: Option<String> = None,
        caller: Caller,
        /// Read the user's own settings.
        global: bool = false,
        /// Return a list of all its values.
        all: bool = false,
    }

    /// Return the values of the settings that match.
    pub struct ConfigGetRegexp as "git.config_get_regexp" | "git.config_get_regex", Reads {
        /// A regular expression for their names.
        key: String,
        /// One for their values.
        value_regex: Option<String> = None,
        /// The repository's folder.
        cwd: Option<String> = None,
        caller: Caller,
        /// Read the user's own settings.
        global: bool = false,
    }

    /// Return the branch that is checked out, or `HEAD`.
    pub struct CurrentBranch as "git.current_branch", Reads { at: Repository, caller: Caller }

    /// Return a revision's name by the nearest tag.
    pub struct Describe as "git.describe", Reads {
        at: Repository,
        /// The revision.
        rev: String = "HEAD",
        caller: Caller,
    }

    /// Return the names of the branches.
    pub struct ListBranches as "git.list_branches", Reads {
        at: Repository,
        /// Those of the remotes instead.
        remote: bool = false,
        caller: Caller,
    }

    /// Return the names of the tags.
    pub struct ListTags as "git.list_tags", Reads { at: Repository, caller: Caller }

    /// Return the hash of each of a remote's refs.
    pub struct LsRemote as "git.ls_remote" {
        /// The repository's folder; not needed with an address.
        cwd: Option<String> = None,
        /// A remote's name or address.
        remote: String = "origin",
        /// Only the refs that match this.
        r#ref: Option<String> = None,
        options: Options,
        access: Access,
        login: Login,
    }

    /// Return the hash of each ref at an address.
    pub struct RemoteRefs as "git.remote_refs" {
        /// The address.
        url: String,
        /// Only branches.
        heads: bool = false,
        /// Only tags.
        tags: bool = false,
        caller: Caller,
        access: Access,
        login: Login,
        /// Only the refs that match this.
        filter: Option<String> = None,
    }

    /// Return a remote's addresses for fetching and pushing.
    pub struct RemoteGet as "git.remote_get", Reads {
        at: Repository,
        /// The remote.
        remote: String = "origin",
        caller: Caller,
        /// Hide logins in them.
        redact_auth: bool = true,
    }

    /// Return each remote's addresses for fetching and pushing.
    pub struct Remotes as "git.remotes", Reads {
        at: Repository,
        caller: Caller,
        /// Hide logins in them.
        redact_auth: bool = true,
    }

    /// Return what `git rev-parse` prints.
    pub struct RevParse as "git.rev_parse" {
        at: Repository,
        /// The revision.
        rev: Option<String> = None,
        options: Options,
    }

    /// Return a revision's hash.
    pub struct Revision as "git.revision", Reads {
        at: Repository,
        /// The revision.
        rev: String = "HEAD",
        /// Abbreviate it.
        short: bool = false,
        caller: Caller,
    }

    /// Return the files that are modified, new, deleted and untracked.
    pub struct Status as "git.status" { at: Repository, caller: Caller }

    /// Return git's version.
    pub struct Version as "git.version", Reads {
        /// As a list of its numbers.
        versioninfo: bool = false,
    }
}

impl Repository {
    pub fn git(&self, cx: &Ctx, caller: &Caller) -> Result<Git> {
        caller.git(cx.host(), Some(&self.cwd))
    }
}

fn remotes(git: &Git, redacts: bool) -> Result<Map> {
    let mut all = Map::new();
    for line in git.ask(&["remote", "--verbose"], &[])?.lines() {
        let parts = line.split_once('\t').and_then(|(name, rest)| Some((name, rest.rsplit_once(" (")?)));
        if let Some((name, (url, action))) = parts
            && let Value::Map(urls) = all.entry(name.into()).or_insert(Map::new().into())
        {
            urls.insert(action.split(')').next().into(), if redacts { redacted(url).into() } else { url.into() });
        }
    }
    Ok(all)
}

pub fn remote(git: &Git, name: &str, redacts: bool) -> Result<Value> {
    let cwd = git.cwd.as_deref().unwrap_or_default();
    let missing = || Error::execution(format!("Remote '{name}' not present in git checkout located at {cwd}"));
    remotes(git, redacts)?.swap_remove(name).ok_or_else(missing)
}

fn status(git: &Git) -> Result<Map> {
    let (listing, mut all) = (git.ask(&["status", "-z", "--porcelain"], &[])?, Map::new());
    let mut items = listing.split('\0');
    while let Some((code, name)) = items.next().and_then(|item| item.split_at_checked(3)) {
        // A renamed or copied file is followed by its old name.
        if code.contains(['R', 'C']) {
            items.next();
        }
        let names = [("M", "modified"), ("A", "new"), ("D", "deleted"), ("??", "untracked")];
        let kind = names.iter().find(|(known, _)| *known == code.trim()).map_or(code.trim(), |(_, kind)| kind);
        if let Value::List(files) = all.entry(kind.into()).or_insert(Value::List(Vec::new())) {
            files.push(name.into());
        }
    }
    Ok(all)
}

functions! {
    ConfigGet(it, cx) => {
        let (git, scope) = it.caller.for_settings(cx.host(), it.cwd.as_deref(), it.global)?;
        git.setting(scope, &it.key)?.map(|mut values| if it.all { Value::from(values) } else { values.pop().into() })
    },
    ConfigGetRegexp(it, cx) => {
        let (git, scope) = it.caller.for_settings(cx.host(), it.cwd.as_deref(), it.global)?;
        git.settings(scope, &it.key, it.value_regex.as_deref())?
    },
    CurrentBranch(it, cx) => it.at.git(cx, &it.caller)?.ask(&["rev-parse", "--abbrev-ref", "HEAD"], &[])?,
    Describe(it, cx) => it.at.git(cx, &it.caller)?.ask(&["describe", "--always"], &[&it.rev])?,
    ListBranches(it, cx) => it.at.git(cx, &it.caller)?.names(if it.remote { "remotes" } else { "heads" })?,
    ListTags(it, cx) => it.at.git(cx, &it.caller)?.names("tags")?,
    LsRemote(it, cx) => {
        let mut git = it.access.grant(&Probe::new(cx), it.options.git(cx.host(), it.cwd.as_deref())?)?;
        let remote = it.login.give(&mut git, &it.remote)?;
        git.remote_refs(&it.options.opts.0, &[&*remote].into_iter().chain(it.r#ref.as_deref()).collect::<Vec<_>>())?
    },
    RemoteRefs(it, cx) => {
        let mut git = it.access.grant(&Probe::new(cx), it.caller.git(cx.host(), None)?)?;
        let url = it.login.give(&mut git, &it.url)?;
        let kinds = [it.heads.then(|| "--heads".into()), it.tags.then(|| "--tags".into())];
        let operands: Vec<_> = [&*url].into_iter().chain(it.filter.as_deref()).collect();
        git.remote_refs(&kinds.into_iter().flatten().collect::<Vec<_>>(), &operands)?
    },
    RemoteGet(it, cx) => remote(&it.at.git(cx, &it.caller)?, &it.remote, it.redact_auth)?,
    Remotes(it, cx) => remotes(&it.at.git(cx, &it.caller)?, it.redact_auth)?,
    RevParse(it, cx) => it.options.run(cx, &it.at, None, &["rev-parse"], it.rev.as_slice())?,
    Revision(it, cx) => {
        let words = if it.short { &["rev-parse", "--short"][..] } else { &["rev-parse"] };
        it.at.git(cx, &it.caller)?.ask(words, &[&it.rev])?
    },
    Status(it, cx) => status(&it.at.git(cx, &it.caller)?)?,
    Version(it, cx) => {
        let said = Git::new(cx.host().actor(None)?, None).ask(&["--version"], &[])?;
        let version = said.split_whitespace().nth(2).unwrap_or("unknown");
        let part = |part: &str| part.parse().map_or_else(|_| part.into(), Value::Int);
        if it.versioninfo { version.split('.').map(part).collect() } else { Value::from(version) }
    },
}
