//! The user on whose behalf a tool runs.

use std::path::PathBuf;

use super::process::{Credentials, Environment};
use super::{Observer, Tool};
use crate::base::{Error, Result};

#[derive(Clone)]
pub struct Actor {
    /// `None` for natron's own user.
    credentials: Option<Credentials>,
    variables: Environment,
    /// Where a tool starts unless it is given a folder.
    folder: PathBuf,
}

impl Observer {
    /// A user with the environment of their login, or else natron's own.
    pub fn actor(&self, name: Option<&str>) -> Result<Actor> {
        let (host, own) = (Observer, self.own_ids().0);
        let usable = |home: Option<PathBuf>| home.filter(|home| self.is_dir(home)).unwrap_or_else(|| "/".into());
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            // A daemon may have no HOME, and git keeps its settings there.
            let home = host.variable("HOME").map(PathBuf::from).or_else(|| Some(self.user_by_id(own)?.home));
            let variables = home.iter().map(|home| ("HOME".into(), home.into())).collect();
            return Ok(Actor { credentials: None, variables, folder: usable(home) });
        };
        let user = self.user(name).ok_or_else(|| Error::execution(format!("User '{name}' is not available")))?;
        let (credentials, mut variables) = if user.uid == own {
            (None, Environment::new())
        } else if own == 0 {
            let credentials = Credentials { uid: user.uid, gid: user.gid, groups: host.groups_of(&user) };
            (Some(credentials), host.login_environment(&user, "/bin/sh")?)
        } else {
            let error = Error::execution(format!("Only root can act as the user {name}"));
            return Err(error.hint("log in as root, or set `sudo: true` for this host"));
        };
        variables.retain(|name, _| name != "LC_ALL" && name != "LANGUAGE");
        variables.extend([("USER".into(), user.name.into()), ("HOME".into(), user.home.clone().into())]);
        Ok(Actor { credentials, variables, folder: usable(Some(user.home)) })
    }
}

impl Actor {
    /// For the owner of a scratch file that the user must read.
    pub fn uid(&self) -> Option<u32> {
        self.credentials.as_ref().map(|credentials| credentials.uid)
    }

    pub fn tool(&self, program: &str, cwd: Option<&str>) -> Result<Tool> {
        let cwd = cwd.filter(|cwd| !cwd.is_empty()).map_or_else(|| self.folder.clone(), PathBuf::from);
        if !cwd.is_absolute() || !Observer.is_dir(&cwd) {
            let cwd = cwd.display();
            return Err(Error::execution(format!("Specified cwd '{cwd}' either not absolute or does not exist")));
        }
        Ok(Tool::new(program).with(|command| {
            command.env.extend(self.variables.clone());
            (command.credentials, command.cwd) = (self.credentials.clone(), Some(cwd));
        }))
    }
}
