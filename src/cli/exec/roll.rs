//! `--undo-on-failure` with batches: a minion's success counts only once the roll has ended.

use crate::base::config::Settings;
use crate::base::job::{self, Argument, HostResult, Request};
use crate::base::{Error, ErrorKind, Result};
use crate::cli::{evidence, screen, undoable};
use crate::engine::{undo, verdict};
use crate::master::client::Client;
use crate::master::order::Job;

pub struct Roll {
    /// Each batch is a job of its own, but all journals have this.
    jid: String,
    held: Vec<HostResult>,
    failures: usize,
}

impl Roll {
    pub fn begin(job: &mut Job, request: &Request, settings: &Settings) -> Result<Option<Self>> {
        if !settings.is_on(undoable::ON_FAILURE)? || verdict::is_dry_run(request) {
            return Ok(None);
        }
        if !evidence::applies_states(&request.function) {
            return Err(Error::usage("--undo-on-failure with batches takes one function"));
        }
        let jid = job::new_jid();
        screen::say(&format!("The journals of this roll have the jid {jid}."));
        job.calls[0].1.push(Argument::named("undo_jid", &jid));
        Ok(Some(Self { jid, held: Vec::new(), failures: 0 }))
    }

    /// Returns a failure.
    pub fn hold(&mut self, result: HostResult) -> Option<HostResult> {
        match &result.error {
            Some(error) => {
                self.failures += usize::from(error.kind != ErrorKind::Skipped);
                Some(result)
            }
            None => {
                self.held.push(result);
                None
            }
        }
    }

    pub fn end(mut self, client: &Client, max_failures: Option<usize>) -> Vec<HostResult> {
        if self.held.is_empty() || max_failures.is_none_or(|most| self.failures < most.max(1)) {
            return self.held;
        }
        let job = Job::default().narrowed(&Vec::from_iter(self.held.iter().map(|result| result.id.clone())));
        let answers = client.follow(job.calling(undo::UNDO, undo::arguments(&self.jid, false)));
        for result in &mut self.held {
            let undone = answers.as_ref().map_err(Error::clone).and_then(|all| {
                let own = all.iter().find(|answer| answer.id == result.id).map(|answer| &answer.value);
                let why = || Error::execution(own.map_or("it has not answered".into(), ToString::to_string));
                own.filter(|value| value.as_map().is_some()).cloned().ok_or_else(why)
            });
            undo::note_rollback(result, undone);
        }
        self.held
    }
}
