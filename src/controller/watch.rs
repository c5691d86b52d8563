//! `natron ssh --watch`: the hosts' beacons run in their thins, and the reactor runs here.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::fleet::Progress;
use super::steps::RosterHosts;
use super::{HostEvent, capacity};
use crate::base::job::HostResult;
use crate::base::{Error, ErrorKind, Result, Value};
use crate::engine::orchestrator::{MasterAnswer, MasterCall, Step};
use crate::engine::runtime::own_host;
use crate::master::fleet::Fleet;
use crate::master::reactor::{Executor, Reactor};
use crate::master::runners::{self, Run};

const RECONNECT_AFTER: Duration = Duration::from_secs(3);

pub enum News<'a> {
    /// A host's beacons are set.
    Watching(&'a str),
    Event(&'a str),
    /// A host's result of a reaction, and the function.
    Reacted(&'a HostResult, &'a str),
    /// A host is no longer watched; it is tried again if the flag says so.
    Lost(&'a HostResult, bool),
}

pub type Reporter = Arc<dyn Fn(News) + Send + Sync>;

struct OverRoster(Arc<RosterHosts>, Reporter);

impl Executor for OverRoster {
    fn waits_for_hosts(&self) -> bool {
        true
    }

    fn start_job(&self, step: &Step) -> Result<()> {
        let results = self.0.run(step)?.hosts;
        results.iter().for_each(|result| self.1(News::Reacted(result, &step.function)));
        results
            .first()
            .map(drop)
            .ok_or_else(|| Error::execution(format!("no host matches {:.200}", step.target.to_string())))
    }

    fn call(&self, call: MasterCall, run: &mut Run) -> Result<MasterAnswer> {
        runners::call_announced(call, run)
    }
}

struct Watch {
    hosts: Arc<RosterHosts>,
    reactor: Mutex<Reactor>,
    report: Reporter,
    failures: Mutex<usize>,
}

/// Runs until the hosts are interrupted, or none is left. Returns how many could not be watched.
pub fn run(target: Value, target_type: String, hosts: Arc<RosterHosts>, run: Run, report: Reporter) -> Result<usize> {
    let reactor = Reactor::new(run, Box::new(OverRoster(hosts.clone(), report.clone())))?.into();
    let watch = Watch { hosts, reactor, report, failures: 0.into() };
    let step = Step { target, target_type, function: "beacons.watch".into(), ..Step::default() };
    let check = |count| match capacity::hosts_at_once() {
        _ if count == 0 => {
            Err(Error::new(ErrorKind::NoMatch, format!("No matching targets found in roster: {}", step.target)))
        }
        most if count > most => Err(Error::usage(format!("this machine can watch {most} hosts, not {count}"))),
        _ => Ok(()),
    };
    std::thread::scope(|threads| {
        watch.hosts.follow(&step, false, &check, &mut |progress| {
            if let Some(id) = watch.note(progress) {
                let (step, watch) =
                    (Step { target: vec![id].into(), target_type: "list".into(), ..step.clone() }, &watch);
                threads.spawn(move || watch.reconnect(&step));
            }
        })
    })?;
    Ok(watch.failures.into_inner().unwrap_or_else(PoisonError::into_inner))
}

impl Watch {
    /// Returns the id of a host to try again.
    fn note(&self, progress: Progress) -> Option<String> {
        match progress {
            Progress::Event(event) => self.take(&event),
            Progress::Finished(result) if !self.hosts.interrupt.is_raised() => {
                let kind = result.error.as_ref().map(|error| error.kind);
                let may_return =
                    matches!(kind, Some(ErrorKind::ConnectionLost | ErrorKind::Unreachable | ErrorKind::Handshake));
                (self.report)(News::Lost(&result, may_return));
                *self.failures.lock().unwrap_or_else(PoisonError::into_inner) += usize::from(!may_return);
                return may_return.then_some(result.id);
            }
            _ => {}
        }
        None
    }

    fn take(&self, from_host: &HostEvent) {
        if from_host.tag == format!("salt/beacon/{}/watching", from_host.id) {
            return (self.report)(News::Watching(&from_host.id));
        }
        if let Some(event) = from_host.to_event() {
            (self.report)(News::Event(&event.tag));
            self.reactor.lock().unwrap_or_else(PoisonError::into_inner).take(&event.into());
        }
    }

    fn reconnect(&self, step: &Step) {
        let mut goes_on = true;
        while std::mem::take(&mut goes_on) && own_host().sleep(RECONNECT_AFTER).is_ok() {
            let followed =
                self.hosts.follow(step, false, &|_| Ok(()), &mut |progress| goes_on |= self.note(progress).is_some());
            followed.map(drop).unwrap_or_else(|error| log::error!("{} is no longer watched: {error}", step.target));
        }
    }
}
