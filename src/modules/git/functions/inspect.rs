//! The `git.*` functions that only look.

use super::{Access, Caller, Login, Options};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Probe, functions};
use crate::modules::git::system::{Git, redacted};

functions! {
    pub struct Repository {
        /// The repository's folder.
        pub cwd: String,
    }

    /// Return a setting's value, or None.
    pub struct ConfigGet as "git.config_get", Reads => config_get {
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
    pub struct ConfigGetRegexp as "git.config_get_regexp" | "git.config_get_regex", Reads => config_get_regexp {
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
    pub struct CurrentBranch as "git.current_branch", Reads => current_branch { at: Repository, caller: Caller }

    /// Return a revision's name by the nearest tag.
    pub struct Describe as "git.describe", Reads => describe {
        at: Repository,
        /// The revision.
        rev: String = "HEAD",
        caller: Caller,
    }

    /// Return the names of the branches.
    pub struct ListBranches as "git.list_branches", Reads => list_branches {
        at: Repository,
        /// Those of the remotes instead.
        remote: bool = false,
        caller: Caller,
    }

    /// Return the names of the tags.
    pub struct ListTags as "git.list_tags", Reads => list_tags { at: Repository, caller: Caller }

    /// Return the hash of each of a remote's refs.
    pub struct LsRemote as "git.ls_remote" => ls_remote {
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
    pub struct RemoteRefs as "git.remote_refs" => remote_refs {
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
    pub struct RemoteGet as "git.remote_get", Reads => remote_get {
        at: Repository,
        /// The remote.
        remote: String = "origin",
        caller: Caller,
        /// Hide logins in them.
        redact_auth: bool = true,
    }

    /// Return each remote's addresses for fetching and pushing.
    pub struct Remotes as "git.remotes", Reads => git_remotes {
        at: Repository,
        caller: Caller,
        /// Hide logins in them.
        redact_auth: bool = true,
    }

    /// Return what `git rev-parse` prints.
    pub struct RevParse as "git.rev_parse" => rev_parse {
        at: Repository,
        /// The revision.
        rev: Option<String> = None,
        options: Options,
    }

    /// Return a revision's hash.
    pub struct Revision as "git.revision", Reads => revision {
        at: Repository,
        /// The revision.
        rev: String = "HEAD",
        /// Abbreviate it.
        short: bool = false,
        caller: Caller,
    }

    /// Return the files that are modified, new, deleted and untracked.
    pub struct Status as "git.status" => git_status { at: Repository, caller: Caller }

    /// Return git's version.
    pub struct Version as "git.version", Reads => version {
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

fn config_get(args: ConfigGet, cx: &Ctx) -> Result<Option<Value>> {
    let (git, scope) = args.caller.for_settings(cx.host(), args.cwd.as_deref(), args.global)?;
    Ok(git
        .setting(scope, &args.key)?
        .map(|mut values| if args.all { Value::from(values) } else { values.pop().into() }))
}

fn config_get_regexp(args: ConfigGetRegexp, cx: &Ctx) -> Result<Map> {
    let (git, scope) = args.caller.for_settings(cx.host(), args.cwd.as_deref(), args.global)?;
    git.settings(scope, &args.key, args.value_regex.as_deref())
}

fn current_branch(args: CurrentBranch, cx: &Ctx) -> Result<String> {
    args.at.git(cx, &args.caller)?.ask(&["rev-parse", "--abbrev-ref", "HEAD"], &[])
}

fn describe(args: Describe, cx: &Ctx) -> Result<String> {
    args.at.git(cx, &args.caller)?.ask(&["describe", "--always"], &[&args.rev])
}

fn list_branches(args: ListBranches, cx: &Ctx) -> Result<Vec<String>> {
    args.at.git(cx, &args.caller)?.names(if args.remote { "remotes" } else { "heads" })
}

fn list_tags(args: ListTags, cx: &Ctx) -> Result<Vec<String>> {
    args.at.git(cx, &args.caller)?.names("tags")
}

fn ls_remote(args: LsRemote, cx: &Ctx) -> Result<Map> {
    let mut git = args.access.grant(&Probe::new(cx), args.options.git(cx.host(), args.cwd.as_deref())?)?;
    let remote = args.login.give(&mut git, &args.remote)?;
    git.remote_refs(&args.options.opts.0, &[&*remote].into_iter().chain(args.r#ref.as_deref()).collect::<Vec<_>>())
}

fn remote_refs(args: RemoteRefs, cx: &Ctx) -> Result<Map> {
    let mut git = args.access.grant(&Probe::new(cx), args.caller.git(cx.host(), None)?)?;
    let url = args.login.give(&mut git, &args.url)?;
    let kinds = [args.heads.then(|| "--heads".into()), args.tags.then(|| "--tags".into())];
    let operands: Vec<_> = [&*url].into_iter().chain(args.filter.as_deref()).collect();
    git.remote_refs(&kinds.into_iter().flatten().collect::<Vec<_>>(), &operands)
}

fn remote_get(args: RemoteGet, cx: &Ctx) -> Result<Value> {
    remote(&args.at.git(cx, &args.caller)?, &args.remote, args.redact_auth)
}

fn git_remotes(args: Remotes, cx: &Ctx) -> Result<Map> {
    remotes(&args.at.git(cx, &args.caller)?, args.redact_auth)
}

fn rev_parse(args: RevParse, cx: &Ctx) -> Result<String> {
    args.options.run(cx, &args.at, None, &["rev-parse"], args.rev.as_slice())
}

fn revision(args: Revision, cx: &Ctx) -> Result<String> {
    let words = if args.short { &["rev-parse", "--short"][..] } else { &["rev-parse"] };
    args.at.git(cx, &args.caller)?.ask(words, &[&args.rev])
}

fn git_status(args: Status, cx: &Ctx) -> Result<Map> {
    status(&args.at.git(cx, &args.caller)?)
}

fn version(args: Version, cx: &Ctx) -> Result<Value> {
    let said = Git::new(cx.host().actor(None)?, None).ask(&["--version"], &[])?;
    let version = said.split_whitespace().nth(2).unwrap_or("unknown");
    let part = |part: &str| part.parse().map_or_else(|_| part.into(), Value::Int);
    Ok(if args.versioninfo { version.split('.').map(part).collect() } else { Value::from(version) })
}
