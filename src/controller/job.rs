//! What a command asks of the hosts.

use super::bootstrap::Bootstrap;
use super::copy::FileCopy;
use super::interactive::Console;
use crate::base::job::{Argument, Request};
use crate::master::audit::secrets::RAW;

pub struct Job {
    pub jid: String,
    pub target: String,
    /// Salt's `tgt_type`.
    pub target_type: String,
    pub work: Work,
}

pub enum Work {
    Function(Request),
    /// A command for the login shell. It goes through sudo only if `sudo` is set here as well as for the host.
    Raw {
        command: String,
        sudo: bool,
        /// It must not outlast its connection, so the host needs `/bin/sh`.
        watched: bool,
    },
    Bootstrap(Box<Bootstrap>),
    Copy(FileCopy),
    Shell(std::sync::Arc<dyn Console>),
}

impl Job {
    /// As a function would have it, for logs and reports. A dry run has `test=True`.
    pub fn describe(&self) -> Request {
        let (function, arguments) = match &self.work {
            Work::Function(request) => (request.function.clone(), request.arguments.clone()),
            Work::Raw { command, .. } => (RAW.into(), vec![Argument::positional(command)]),
            Work::Bootstrap(bootstrap) => bootstrap.describe(),
            Work::Copy(copy) => copy.describe(),
            Work::Shell(_) => ("natron.shell".into(), Vec::new()),
        };
        Request { jid: self.jid.clone(), function, arguments }
    }
}
