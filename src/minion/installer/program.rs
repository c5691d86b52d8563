//! The `main` of the payload, which is the thin, the installer or the minion by how it is started.

use std::process::ExitCode;

use super::plan::InstallPlan;
use super::record::{Lock, Record};
use super::steps::{FUNCTION, Step};
use super::{install, remove};
use crate::base::job::{Argument, Return};
use crate::base::message::to_bytes;
use crate::base::{Error, ErrorKind, Result, Value, message};
use crate::engine::runtime;
use crate::minion;
use crate::thin::{self, Link};

pub fn main() -> ExitCode {
    if !std::env::args_os().nth(1).is_some_and(|word| word == "install" || word == "serve") {
        return minion::main();
    }
    let mut installer = Installer::default();
    thin::main(|request, identity, link| {
        // A user's job has a jid.
        if request.function != FUNCTION || !request.jid.is_empty() {
            return runtime::run(request, identity, link);
        }
        let [Argument { value: Value::Bytes(step), .. }] = &request.arguments[..] else { return Err(out_of_turn()) };
        let value = Value::Bytes(installer.take(message::read(step)?, link)?);
        Ok(Return { value, retcode: 0, masked: None })
    })
}

#[derive(Default)]
struct Installer {
    lock: Option<Lock>,
    plan: Option<InstallPlan>,
}

impl Installer {
    fn take(&mut self, step: Step, link: &Link) -> Result<Vec<u8>> {
        match step {
            Step::Inspect { order } => {
                self.begin(order.test)?;
                to_bytes(&self.plan.insert(InstallPlan::draw_up(order)?).survey())
            }
            Step::InspectForRemoval { roster_id, force, test } => {
                self.begin(test)?;
                to_bytes(&Record::read()?.map(|record| remove::survey(&record, &roster_id, force)).transpose()?)
            }
            _ if self.lock.is_none() => Err(out_of_turn()),
            Step::MakeKey => to_bytes(&link.uninterrupted(|| install::make_key(self.plan()?))?),
            Step::Install { newly_accepted } => {
                to_bytes(&link.uninterrupted(|| install::install(self.plan()?, newly_accepted))?)
            }
            Step::Retire => to_bytes(&link.uninterrupted(|| Record::read()?.as_ref().map_or(Ok(()), remove::retire))?),
            Step::Remove => to_bytes(&link.uninterrupted(|| {
                Record::read()?.map_or(Ok(()), remove::remove)?;
                self.lock.take().map_or(Ok(()), Lock::remove)
            })?),
        }
    }

    fn begin(&mut self, test: bool) -> Result<()> {
        if !rustix::process::geteuid().is_root() {
            return Err(Error::new(
                ErrorKind::Sudo,
                "installing or removing a minion needs root, and this login is not root",
            )
            .hint("log in as root, or use --sudo or the roster's `sudo: true`, with no sudo_user"));
        }
        rustix::process::umask(rustix::fs::Mode::from_bits_truncate(0o022));
        self.lock = (!test).then(Lock::take).transpose()?;
        Ok(())
    }

    fn plan(&mut self) -> Result<&mut InstallPlan> {
        self.plan.as_mut().ok_or_else(out_of_turn)
    }
}

fn out_of_turn() -> Error {
    Error::protocol("a bootstrap step came out of turn")
}
