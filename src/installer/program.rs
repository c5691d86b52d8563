//! The `main` of the minion payload, and the order in which steps may come.

use std::process::ExitCode;

use super::plan::Plan;
use super::record::{Lock, Record};
use super::steps::{FUNCTION, Step};
use super::{install, remove};
use crate::job::Return;
use crate::thin::protocol::Wire;
use crate::thin::{self, Link};
use crate::value::{Error, ErrorKind, Result, Value};
use crate::{minion, runtime};

pub fn main() -> ExitCode {
    if !std::env::args_os().nth(1).is_some_and(|word| word == "install" || word == "serve") {
        return minion::main();
    }
    let mut installer = Installer::default();
    thin::main_with(|request, identity, link| {
        if request.function != FUNCTION {
            return runtime::run(request, identity, link);
        }
        let step = request.arguments.first().and_then(|argument| Step::unpack(argument.value.clone()));
        let value = installer.take(step.ok_or_else(out_of_turn)?, link)?;
        Ok(Return { value, retcode: 0, masked: None })
    })
}

#[derive(Default)]
struct Installer {
    lock: Option<Lock>,
    plan: Option<Plan>,
}

impl Installer {
    fn take(&mut self, step: Step, link: &Link) -> Result<Value> {
        match step {
            Step::Inspect { order } => {
                self.begin(order.test)?;
                Ok(self.plan.insert(Plan::draw_up(order)?).survey().pack())
            }
            Step::InspectForRemoval { roster_id, force, test } => {
                self.begin(test)?;
                Record::read()?.map(|record| remove::survey(&record, &roster_id, force)).transpose().map(Wire::pack)
            }
            _ if self.lock.is_none() => Err(out_of_turn()),
            Step::MakeKey => link.uninterrupted(|| install::make_key(self.plan()?)).map(Wire::pack),
            Step::Install { newly_accepted } => {
                link.uninterrupted(|| install::install(self.plan()?, newly_accepted)).map(Wire::pack)
            }
            Step::Retire => {
                link.uninterrupted(|| Record::read()?.as_ref().map_or(Ok(()), remove::retire)).map(|()| Value::Null)
            }
            Step::Remove => link.uninterrupted(|| {
                Record::read()?.map_or(Ok(()), remove::remove)?;
                self.lock.take().map_or(Ok(()), Lock::remove).map(|()| Value::Null)
            }),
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

    fn plan(&mut self) -> Result<&mut Plan> {
        self.plan.as_mut().ok_or_else(out_of_turn)
    }
}

fn out_of_turn() -> Error {
    Error::protocol("a bootstrap step came out of turn")
}
