//! The `git.*` functions that change a repository.

use std::path::Path;

use super::inspect::{Repository, remote};
use super::{Access, Caller, Login, Options, setting_values};
use crate::engine::{Ctx, Function, Lacking, Probe, Words, args};
use crate::host::git::Git;
use crate::host::{Host, Reply};
use crate::modules::file::paths::join;
use crate::value::{Error, Result, Value};

args! {
    /// Stage a file.
    pub struct Add as "git.add" {
        at: Repository,
        /// The file.
        filename: String,
        options: Options,
    }

    /// Run `git branch`.
    pub struct Branch as "git.branch" {
        at: Repository,
        /// The branch.
        name: Option<String> = None,
        options: Options,
    }

    /// Check a revision out.
    pub struct Checkout as "git.checkout" {
        at: Repository,
        /// The revision.
        rev: Option<String> = None,
        /// Discard local changes.
        force: bool = false,
        options: Options,
    }

    /// Clone a repository.
    pub struct CloneRepository as "git.clone" {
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
    pub struct Commit as "git.commit" {
        at: Repository,
        /// The message.
        message: String,
        options: Options,
        /// The file.
        filename: Option<String> = None,
    }

    /// Change a setting, and return its values.
    pub struct ConfigSet as "git.config_set" {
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
    pub struct ConfigUnset as "git.config_unset" {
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
    pub struct Fetch as "git.fetch" {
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
    pub struct Init as "git.init" {
        /// Its folder.
        cwd: String,
        /// Without a working tree.
        bare: bool = false,
        initial: Initial,
        options: Options,
    }

    /// Merge a revision.
    pub struct Merge as "git.merge" {
        at: Repository,
        /// The revision; the upstream branch unless given.
        rev: Option<String> = None,
        options: Options,
        access: Access,
    }

    /// Run `git pull`.
    pub struct Pull as "git.pull" { at: Repository, options: Options, access: Access }

    /// Run `git push`.
    pub struct Push as "git.push" {
        at: Repository,
        /// The remote.
        remote: Option<String> = None,
        /// What to push.
        r#ref: Option<String> = None,
        options: Options,
        access: Access,
    }

    /// Add a remote or change its address, and return its addresses.
    pub struct RemoteSet as "git.remote_set" {
        at: Repository,
        /// The address.
        url: String,
        /// The remote.
        remote: String = "origin",
        caller: Caller,
        /// Another address, for pushing.
        push_url: Option<String> = None,
        _https_user: Lacking = None,
        _https_pass: Lacking = None,
        _push_https_user: Lacking = None,
        _push_https_pass: Lacking = None,
    }

    /// Run `git reset`.
    pub struct Reset as "git.reset" { at: Repository, options: Options, access: Access }

    /// Run `git submodule`.
    pub struct Submodule as "git.submodule" {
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
        // These two take paths, which may start with a dash.
        let tool = git.command(words)?.args(&self.opts.0).flag("--", matches!(words[0], "add" | "commit"));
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

impl Function for ConfigUnset {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let ((git, scope), key) = (self.caller.for_settings(cx.host(), self.cwd.as_deref(), self.global)?, &self.key);
        let operands: Vec<_> = [key.as_str()].into_iter().chain(self.value_regex.as_deref()).collect();
        match git.find(&["config", scope, "--null", "--get-all", "--"], &operands)? {
            None => Err(Error::execution(format!("Key '{key}' does not exist"))),
            Some(values) if !self.all && values.matches('\0').count() > 1 => {
                Err(Error::execution(format!("Multiple values exist for key '{key}'")).hint("add all=True"))
            }
            Some(_) => git.unset(cx.host(), scope, key, self.value_regex.as_deref()).map(|()| true),
        }
    }
}

functions! {
    Add(it, cx) => it.options.run(cx, &it.at, None, &["add", "--verbose"], &[it.filename])?,
    Branch(it, cx) => it.options.run(cx, &it.at, None, &["branch"], it.name.as_slice()).map(|_| true)?,
    Checkout(it, cx) => {
        let words = if it.force { &["checkout", "--force"][..] } else { &["checkout"] };
        let Reply { stdout, stderr, .. } = it.options.reply(cx, &it.at, None, words, it.rev.as_slice())?;
        (stderr + &stdout).trim_end().to_owned()
    },
    CloneRepository(it, cx) => {
        let mut git = it.access.grant(&Probe::new(cx), it.options.git(cx.host(), None)?)?;
        let folder = it.name.iter().fold(absolute(&it.cwd)?, |above, name| join(&above, name));
        let url = it.login.give(&mut git, &it.url)?;
        let tool = git.command(&["clone"])?.args(&it.options.opts.0).args(["--"]).operands([url, folder]);
        git.perform(cx.host(), &tool).map(|_| true)?
    },
    Commit(it, cx) => it.options.run(cx, &it.at, None, &["commit", &format!("--message={}", it.message)], it.filename.as_slice())?,
    ConfigSet(it, cx) => {
        let (git, scope) = it.caller.for_settings(cx.host(), it.cwd.as_deref(), it.global)?;
        git.set(cx.host(), scope, &it.key, &setting_values(it.value.as_deref(), &it.multivar)?, it.add)?;
        git.setting(scope, &it.key)?
    },
    Fetch(it, cx) => {
        let git = it.access.grant(&Probe::new(cx), it.options.git(cx.host(), Some(&it.at.cwd))?)?;
        let options: Vec<_> = it.force.then(|| "--force".into()).into_iter().chain(it.options.opts.0).collect();
        let operands: Vec<_> = it.remote.into_iter().chain(it.refspecs.into_iter().flat_map(|it| it.0)).collect();
        git.fetch(cx.host(), &options, &operands)?
    },
    Init(it, cx) => it.initial.create(cx.host(), &it.options.git(cx.host(), None)?, &it.cwd, it.bare, &it.options.opts.0)?,
    Merge(it, cx) => it.options.run(cx, &it.at, Some(&it.access), &["merge"], it.rev.as_slice())?,
    Pull(it, cx) => it.options.run(cx, &it.at, Some(&it.access), &["pull"], &[])?,
    Push(it, cx) => {
        let operands: Vec<_> = it.remote.into_iter().chain(it.r#ref).collect();
        it.options.run(cx, &it.at, Some(&it.access), &["push"], &operands)?
    },
    RemoteSet(it, cx) => {
        let git = it.at.git(cx, &it.caller)?;
        git.set_remote(cx.host(), &it.remote, &it.url)?;
        match &it.push_url {
            Some(url) => git.change(cx.host(), &["remote", "set-url", "--push"], &[&it.remote, url])?,
            None if git.setting("--local", &format!("remote.{}.pushurl", it.remote))?.is_none() => {}
            None => git.unset(cx.host(), "--local", &format!("remote.{}.pushurl", it.remote), None)?,
        }
        remote(&git, &it.remote, true)?
    },
    Reset(it, cx) => it.options.run(cx, &it.at, Some(&it.access), &["reset"], &[])?,
    Submodule(it, cx) => {
        if it.command.starts_with('-') {
            return Err(Error::invocation("'command' must be one of git submodule's commands"));
        }
        it.options.run(cx, &it.at, Some(&it.access), &["submodule", &it.command], &[])?
    },
}
