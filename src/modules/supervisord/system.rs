//! supervisorctl.

use std::path::PathBuf;

use crate::base::{Error, Result};
use crate::engine::args;
use crate::host::{Host, Observer, Tool};
use crate::modules::common::Given;

args! {
    pub struct Control {
        /// The user who runs supervisorctl.
        user: Given<String> = None,
        /// Supervisor's configuration.
        conf_file: Given<String> = None,
        /// supervisorctl, or a virtual environment that has it.
        bin_env: Given<PathBuf> = None,
    }
}

pub struct Process {
    pub name: String,
    pub state: String,
    pub reason: String,
}

/// A group is `name:` or `name:*`.
pub fn plain(name: &str) -> &str {
    name.strip_suffix(":*").map_or(name, |_| &name[..name.len() - 1])
}

fn process(line: &str) -> Option<Process> {
    let (name, rest) = line.split_once(' ')?;
    let (state, reason) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
    let known = ["STOPPED", "STARTING", "RUNNING", "BACKOFF", "STOPPING", "EXITED", "FATAL", "UNKNOWN"];
    known.contains(&state).then(|| Process { name: name.into(), state: state.into(), reason: reason.trim().into() })
}

impl Control {
    fn tool(&self, words: &[&str]) -> Result<Tool> {
        let program = match &self.bin_env.0 {
            Some(folder) if Observer.is_dir(folder) => folder.join("bin/supervisorctl"),
            other => other.clone().unwrap_or("supervisorctl".into()),
        };
        let tool = Tool::new(program).option("-c", self.conf_file.0.as_ref()).operands(words);
        self.user.0.as_ref().map_or(Ok(tool.clone()), |user| tool.run_by_logged_in(user))
    }

    /// Its status is 3 when some program does not run, which is no failure here.
    pub fn status_text(&self, name: Option<&str>) -> Result<String> {
        let reply = Observer.consult(self.tool(&["status"].into_iter().chain(name).collect::<Vec<_>>())?)?;
        if reply.stdout.lines().all(|line| process(line).is_some() || line.contains("(no such "))
            && reply.stderr.is_empty()
        {
            return Ok(reply.stdout.trim_end().into());
        }
        reply.checked()
    }

    pub fn processes(&self, name: Option<&str>) -> Result<Vec<Process>> {
        Ok(self.status_text(name)?.lines().filter_map(process).collect())
    }

    /// Older releases tell of a failure only in their output.
    pub fn order(&self, host: &Host, words: &[&str]) -> Result<String> {
        let reply = host.perform(self.tool(words)?)?;
        let errors: Vec<_> = reply.stdout.lines().filter(|line| line.contains("ERROR")).collect();
        let is_harmless =
            |line: &&str| ["already started", "not running", "already active"].iter().any(|it| line.contains(it));
        match errors.iter().all(is_harmless) && (reply.succeeded() || !errors.is_empty()) {
            true => Ok(reply.stdout.trim_end().into()),
            false => Err(Error::execution(reply.complaint())),
        }
    }
}
