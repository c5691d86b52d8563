//! `git.*`, and the arguments that the git states share with them.

mod change;
mod history;
mod inspect;

use crate::engine::args;
pub use change::Initial;

use std::rc::Rc;

use super::system::Git;
use crate::base::{Error, Result, Value};
use crate::engine::{FromArgument, Ignored, OneOrMany, Probe, Unsupported, Url};
use crate::host::Observer;
use crate::host::files::Scratch;
use crate::modules::file::functions::paths::{Name, text};

args! {
    pub struct Caller {
        /// The user that runs git.
        user: Option<String> = None,
        _password: Ignored = None,
        _ignore_retcode: Ignored = false,
        _output_encoding: Unsupported = None,
    }

    struct Options {
        /// Options for the subcommand.
        opts: CommandWords = None,
        /// Options for git itself.
        git_opts: CommandWords = None,
        caller: Caller,
    }

    pub struct Access {
        /// Private SSH keys to try: paths on the host, or `salt://` sources.
        pub identity: OneOrMany<Name> = None,
        /// The environment of a `salt://` key.
        saltenv: Option<String> = None,
    }

    pub struct Login {
        /// The user at an https address.
        https_user: Option<String> = None,
        /// That user's password or token. It is not stored in the repository.
        https_pass: Option<String> = None,
    }
}

/// A list, or text that is split as a shell would.
struct CommandWords(Vec<String>);

impl FromArgument for CommandWords {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let mut words = match value {
            Value::Null | Value::List(_) => OneOrMany::from_argument(value, None)?.0,
            one => shlex::split(&String::from_argument(one, spelling)?).ok_or("has a quote that is not closed")?,
        };
        words.pop_if(|last| last == "--");
        Ok(Self(words))
    }
}

impl Caller {
    pub fn git(&self, host: &Observer, cwd: Option<&str>) -> Result<Git> {
        Ok(Git::new(host.actor(self.user.as_deref())?, cwd))
    }

    /// Git for reading or writing settings, and the option that names their file.
    pub fn for_settings(&self, host: &Observer, cwd: Option<&str>, is_global: bool) -> Result<(Git, &'static str)> {
        match cwd.filter(|cwd| !cwd.is_empty()) {
            _ if is_global => Ok((self.git(host, None)?, "--global")),
            Some(cwd) => Ok((self.git(host, Some(cwd))?, "--local")),
            None => Err(Error::invocation("'cwd' argument required unless global=True")),
        }
    }
}

impl Options {
    fn git(&self, host: &Observer, cwd: Option<&str>) -> Result<Git> {
        let mut git = self.caller.git(host, cwd)?;
        git.options.clone_from(&self.git_opts.0);
        Ok(git)
    }
}

impl Access {
    pub fn grant(&self, probe: &Probe, mut git: Git) -> Result<Git> {
        for Name(given) in &self.identity.0 {
            git.identities.push(if given.starts_with("salt://") {
                let url = Url::parse(given, &self.saltenv.clone().unwrap_or_else(|| probe.saltenv()))?;
                let missing = || Error::execution(format!("identity '{given}' does not exist."));
                let key = probe.files().load(&url)?.ok_or_else(missing)?;
                let copy = Scratch::private(&key, git.actor.uid())?;
                (text(&copy.path), Some(Rc::new(copy)))
            } else if given.starts_with('/') {
                (given.clone(), None)
            } else {
                return Err(Error::execution(format!("identity '{given}' is not an absolute path")));
            });
        }
        Ok(git)
    }
}

impl Login {
    /// Returns the address for git's arguments.
    pub fn give(&self, git: &mut Git, url: &str) -> Result<String> {
        git.log_in(url, self.https_user.as_deref(), self.https_pass.as_deref())
    }
}

/// The values of a `value` or a `multivar` argument.
pub fn setting_values(value: Option<&str>, multivar: &Value) -> Result<Vec<String>> {
    match (value, multivar) {
        (Some(value), Value::Null) => Ok(vec![value.into()]),
        (Some(_), _) => Err(Error::execution("Only one of 'value' and 'multivar' is permitted")),
        (None, Value::List(items)) if !items.is_empty() => Ok(items.iter().map(Value::to_string).collect()),
        (None, Value::Null | Value::List(_)) => Err(Error::execution("One of 'value' and 'multivar' is required")),
        (None, text) => Ok(text.to_string().split(',').map(Into::into).collect()),
    }
}
