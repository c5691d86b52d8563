//! The `git.*` functions that change a repository.

use std::path::Path;

use super::inspect::{Repository, remote};
use super::{Access, Caller, Login, Options, setting_values};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Probe, Unsupported, Words, functions};
use crate::host::{Host, Reply};
use crate::modules::file::functions::paths::join;
use crate::modules::git::system::Git;

functions! {
    /// Stage a file.
    pub struct Add as "git.add" => add {
        at: Repository,
        /// The file.
        filename: String,
        options: Options,
    }

    /// Run `git branch`.
    pub struct Branch as "git.branch" => branch {
        at: Repository,
        /// The branch.
        name: Option<String> = None,
        options: Options,
    }

    /// Check a revision out.
    pub struct Checkout as "git.checkout" => checkout {
        at: Repository,
        /// The revision.
        rev: Option<String> = None,
        /// Discard local changes.
        force: bool = false,
        options: Options,
    }

    /// Clone a repository.
    pub struct CloneRepository as "git.clone" => clone_repository {
        /// The folder to clone to.
        cwd: String,
        /// The address.
        url: String,
        /// Clone to a folder of this name inside `cwd`.
        name: Option<String> = None,
        options: Options,
        access: Access,
        login: Login,
    }

    /// Commit what is staged, or one file.
    pub struct Commit as "git.commit" => commit {
        at: Repository,
        /// The message.
        message: String,
        options: Options,
        /// The file.
        filename: Option<String> = None,
    }

    /// Change a setting, and return its values.
    pub struct ConfigSet as "git.config_set" => config_set {
        /// The setting, such as `user.name`.
        key: String,
        /// Its value.
        value: Option<String> = None,
        /// Several values: a list, or text with commas between.
        multivar: Value = None,
        /// The repository's folder.
        cwd: Option<String> = None,
        caller: Caller,
        /// Change the user's own settings.
        global: bool = false,
        /// Keep the values that it has.
        add: bool = false,
    }

    /// Remove a setting.
    pub struct ConfigUnset as "git.config_unset" => config_unset {
        /// The setting, such as `user.name`.
        key: String,
        /// Only the values that match this.
        value_regex: Option<String> = None,
        /// The repository's folder.
        cwd: Option<String> = None,
        caller: Caller,
        /// Change the user's own settings.
        global: bool = false,
        /// Remove several values.
        all: bool = false,
    }

    /// Fetch, and return the branches and tags that are new or updated.
    pub struct Fetch as "git.fetch" => fetch {
        at: Repository,
        /// The remote.
        remote: Option<String> = None,
        /// Update refs that cannot be fast-forwarded.
        force: bool = false,
        /// What to fetch.
        refspecs: Option<Words> = None,
        options: Options,
        access: Access,
    }

    pub struct Initial {
        /// The folder of template files.
        pub template: Option<String> = None,
        /// Keep git's own files here.
        pub separate_git_dir: Option<String> = None,
        /// Who may write to it: `group`, `all`, or a mode.
        shared: Value = None,
    }

    /// Make an empty repository.
    pub struct Init as "git.init" => init {
        /// Its folder.
        cwd: String,
        /// Without a working tree.
        bare: bool = false,
        initial: Initial,
        options: Options,
    }

    /// Merge a revision.
    pub struct Merge as "git.merge" => merge {
        at: Repository,
        /// The revision; the upstream branch unless given.
        rev: Option<String> = None,
        options: Options,
        access: Access,
    }

    /// Run `git pull`.
    pub struct Pull as "git.pull" => pull { at: Repository, options: Options, access: Access }

    /// Run `git push`.
    pub struct Push as "git.push" => push {
        at: Repository,
        /// The remote.
        remote: Option<String> = None,
        /// What to push.
        r#ref: Option<String> = None,
        options: Options,
        access: Access,
    }

    /// Add a remote or change its address, and return its addresses.
    pub struct RemoteSet as "git.remote_set" => remote_set {
        at: Repository,
        /// The address.
        url: String,
        /// The remote.
        remote: String = "origin",
        caller: Caller,
        /// Another address, for pushing.
        push_url: Option<String> = None,
        _https_user: Unsupported = None,
        _https_pass: Unsupported = None,
        _push_https_user: Unsupported = None,
        _push_https_pass: Unsupported = None,
    }

    /// Run `git reset`.
    pub struct Reset as "git.reset" => reset { at: Repository, options: Options, access: Access }

    /// Run `git submodule`.
    pub struct Submodule as "git.submodule" => submodule {
        at: Repository,
        /// Its command, such as `update`.
        command: String,
        options: Options,
        access: Access,
    }
}

impl Options {
    fn reply(
        &self,
        cx: &Ctx,
        at: &Repository,
        access: Option<&Access>,
        words: &[&str],
        rest: &[String],
    ) -> Result<Reply> {
        let mut git = self.git(cx.host(), Some(&at.cwd))?;
        if let Some(access) = access {
            git = access.grant(&Probe::new(cx), git)?;
        }
        // These take paths, which may start with a dash.
        let tool = git.command(words)?.args(&self.opts.0).flag("--", matches!(words[0], "add" | "commit" | "rm"));
        git.perform(cx.host(), &tool.operands(rest))
    }

    /// Returns what git prints.
    pub(super) fn run(
        &self,
        cx: &Ctx,
        at: &Repository,
        access: Option<&Access>,
        words: &[&str],
        rest: &[String],
    ) -> Result<String> {
        Ok(self.reply(cx, at, access, words, rest)?.stdout.trim_end().into())
    }
}

impl Initial {
    pub fn create(&self, host: &Host, git: &Git, folder: &str, is_bare: bool, options: &[String]) -> Result<String> {
        let shared = match &self.shared {
            Value::Null => None,
            Value::Int(digits) => Some(format!("--shared=0{digits}")),
            other => Some(format!("--shared={}", other.to_string().to_lowercase())),
        };
        let tool = git.command(&["init"])?.flag("--bare", is_bare).option("--template", self.template.as_ref());
        let tool = tool.option("--separate-git-dir", self.separate_git_dir.as_ref()).args(shared).args(options);
        Ok(git.perform(host, &tool.args(["--"]).operands([absolute(folder)?]))?.stdout.trim_end().into())
    }
}

fn absolute(path: &str) -> Result<String> {
    if Path::new(path).is_absolute() {
        return Ok(path.into());
    }
    Err(Error::invocation(format!("Path '{path}' is not absolute")))
}

fn config_unset(args: ConfigUnset, cx: &Ctx) -> Result<bool> {
    let ((git, scope), key) = (args.caller.for_settings(cx.host(), args.cwd.as_deref(), args.global)?, &args.key);
    let operands: Vec<_> = [key.as_str()].into_iter().chain(args.value_regex.as_deref()).collect();
    match git.find(&["config", scope, "--null", "--get-all", "--"], &operands)? {
        None => Err(Error::execution(format!("Key '{key}' does not exist"))),
        Some(values) if !args.all && values.matches('\0').count() > 1 => {
            Err(Error::execution(format!("Multiple values exist for key '{key}'")).hint("add all=True"))
        }
        Some(_) => git.unset(cx.host(), scope, key, args.value_regex.as_deref()).map(|()| true),
    }
}

fn add(args: Add, cx: &Ctx) -> Result<String> {
    args.options.run(cx, &args.at, None, &["add", "--verbose"], &[args.filename])
}

fn branch(args: Branch, cx: &Ctx) -> Result<bool> {
    args.options.run(cx, &args.at, None, &["branch"], args.name.as_slice()).map(|_| true)
}

fn checkout(args: Checkout, cx: &Ctx) -> Result<String> {
    let words = if args.force { &["checkout", "--force"][..] } else { &["checkout"] };
    let Reply { stdout, stderr, .. } = args.options.reply(cx, &args.at, None, words, args.rev.as_slice())?;
    Ok((stderr + &stdout).trim_end().to_owned())
}

fn clone_repository(args: CloneRepository, cx: &Ctx) -> Result<bool> {
    let mut git = args.access.grant(&Probe::new(cx), args.options.git(cx.host(), None)?)?;
    let folder = args.name.iter().fold(absolute(&args.cwd)?, |above, name| join(&above, name));
    let url = args.login.give(&mut git, &args.url)?;
    let tool = git.command(&["clone"])?.args(&args.options.opts.0).args(["--"]).operands([url, folder]);
    git.perform(cx.host(), &tool).map(|_| true)
}

fn commit(args: Commit, cx: &Ctx) -> Result<String> {
    args.options.run(cx, &args.at, None, &["commit", &format!("--message={}", args.message)], args.filename.as_slice())
}

fn config_set(args: ConfigSet, cx: &Ctx) -> Result<Option<Vec<String>>> {
    let (git, scope) = args.caller.for_settings(cx.host(), args.cwd.as_deref(), args.global)?;
    git.set(cx.host(), scope, &args.key, &setting_values(args.value.as_deref(), &args.multivar)?, args.add)?;
    git.setting(scope, &args.key)
}

fn fetch(args: Fetch, cx: &Ctx) -> Result<Map> {
    let git = args.access.grant(&Probe::new(cx), args.options.git(cx.host(), Some(&args.at.cwd))?)?;
    let options: Vec<_> = args.force.then(|| "--force".into()).into_iter().chain(args.options.opts.0).collect();
    let operands: Vec<_> = args.remote.into_iter().chain(args.refspecs.into_iter().flat_map(|it| it.0)).collect();
    git.fetch(cx.host(), &options, &operands)
}

fn init(args: Init, cx: &Ctx) -> Result<String> {
    args.initial.create(cx.host(), &args.options.git(cx.host(), None)?, &args.cwd, args.bare, &args.options.opts.0)
}

fn merge(args: Merge, cx: &Ctx) -> Result<String> {
    args.options.run(cx, &args.at, Some(&args.access), &["merge"], args.rev.as_slice())
}

fn pull(args: Pull, cx: &Ctx) -> Result<String> {
    args.options.run(cx, &args.at, Some(&args.access), &["pull"], &[])
}

fn push(args: Push, cx: &Ctx) -> Result<String> {
    let operands: Vec<_> = args.remote.into_iter().chain(args.r#ref).collect();
    args.options.run(cx, &args.at, Some(&args.access), &["push"], &operands)
}

fn remote_set(args: RemoteSet, cx: &Ctx) -> Result<Value> {
    let git = args.at.git(cx, &args.caller)?;
    git.set_remote(cx.host(), &args.remote, &args.url)?;
    match &args.push_url {
        Some(url) => git.change(cx.host(), &["remote", "set-url", "--push"], &[&args.remote, url])?,
        None if git.setting("--local", &format!("remote.{}.pushurl", args.remote))?.is_none() => {}
        None => git.unset(cx.host(), "--local", &format!("remote.{}.pushurl", args.remote), None)?,
    }
    remote(&git, &args.remote, true)
}

fn reset(args: Reset, cx: &Ctx) -> Result<String> {
    args.options.run(cx, &args.at, Some(&args.access), &["reset"], &[])
}

fn submodule(args: Submodule, cx: &Ctx) -> Result<String> {
    if args.command.starts_with('-') {
        return Err(Error::invocation("'command' must be one of git submodule's commands"));
    }
    args.options.run(cx, &args.at, Some(&args.access), &["submodule", &args.command], &[])
}
