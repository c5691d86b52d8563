//! From the flags for batches to the pace of a run.

use crate::base::config::Settings;
use crate::base::{Error, Result};
use crate::cli::{flags, undoable};
use crate::controller::Pace;

pub fn read(settings: &Settings, hosts: usize, is_dry_run: bool) -> Result<Pace> {
    let shares = flags::read(settings, "ssh_batch_size", flags::shares)?.unwrap_or_default();
    let mut canaries: Vec<_> = shares.iter().map(|share| share.of(hosts)).collect();
    let at_once = [settings.number("ssh_max_procs")?, canaries.pop()].into_iter().flatten().min();
    let max_failures = flags::read(settings, "ssh_max_failures", flags::share)?.map(|share| share.of(hosts));
    for (flag, is_given) in
        [("max-failures", max_failures.is_some()), ("batch-wait", settings.was_typed("ssh_batch_wait"))]
    {
        if is_given && at_once.is_none() {
            return Err(
                Error::usage(format!("--{flag} needs --batch-size")).hint("without it, all hosts start at once")
            );
        }
    }
    let rolls_back = undoable::rolls_back(settings, "ssh_batch_size")? && !is_dry_run;
    let max_failures = max_failures.or(rolls_back.then_some(1));
    Ok(Pace {
        at_once,
        canaries,
        max_failures,
        rolls_back,
        wait: settings.seconds("ssh_batch_wait")?.unwrap_or_default(),
    })
}
