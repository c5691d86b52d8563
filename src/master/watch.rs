//! Follows a job until each expected minion has returned, or none that is left is still working on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::{Instant, sleep_until};

use super::Master;
use super::jobs::Started;
use super::order::Timeouts;
use super::targeting::Selection;
use crate::base::{Error, Result, Value, map};
use crate::master::bus::{Event, Subscription};

pub struct Watch {
    master: Arc<Master>,
    job: Started,
    user: Value,
    time_limit: Timeouts,
    /// Once [`Self::next`] has ended: those that did not return.
    pub waiting: BTreeSet<String>,
    deadline: Instant,
    inquiry: Option<Inquiry>,
}

pub enum Heard {
    Return(Arc<Event>),
    Output(Arc<Event>),
}

struct Inquiry {
    answers: Subscription<Event>,
    working: BTreeSet<String>,
}

fn sender(event: &Event) -> &str {
    event.tag.rsplit('/').next().unwrap_or_default()
}

impl Watch {
    pub fn new(master: Arc<Master>, job: Started, user: Value, expected: Vec<String>, time_limit: Timeouts) -> Self {
        let (waiting, deadline) = (expected.into_iter().collect(), Instant::now() + time_limit.timeout);
        Self { master, job, user, time_limit, waiting, deadline, inquiry: None }
    }

    /// The next return, or the next piece of streamed output.
    pub async fn next(&mut self) -> Result<Option<Heard>> {
        while !self.waiting.is_empty() {
            let answer = async {
                match &mut self.inquiry {
                    Some(inquiry) => inquiry.answers.next().await,
                    None => std::future::pending().await,
                }
            };
            let output = async {
                match &mut self.job.output {
                    Some(output) => output.next().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                // A reader that falls behind loses the stream, and still gets the returns.
                event = output => match event {
                    Some(event) => return Ok(Some(Heard::Output(event))),
                    None => self.job.output = None,
                },
                event = self.job.returns.next() => {
                    let event = event.ok_or_else(|| self.fell_behind())?;
                    self.waiting.remove(sender(&event));
                    // Minions that are fetching a new key return little by little.
                    self.deadline = self.deadline.max(Instant::now() + self.time_limit.timeout);
                    return Ok(Some(Heard::Return(event)));
                }
                answer = answer => {
                    let answer = answer.ok_or_else(|| self.fell_behind())?;
                    let is_working = answer.data()?.get("return").is_some_and(|job| job.get("jid").is_some());
                    if let Some(inquiry) = self.inquiry.as_mut().filter(|_| is_working) {
                        inquiry.working.insert(sender(&answer).into());
                    }
                }
                // One that is not working may have its return on the way, so the time for answers is never cut short.
                () = sleep_until(self.deadline) => match self.inquiry.take() {
                    Some(inquiry) if inquiry.working.is_disjoint(&self.waiting) => break,
                    _ => self.inquire().await?,
                },
            }
        }
        let (master, jid) = (self.master.clone(), self.job.jid.clone());
        let end = move || {
            master.safeguards.end(&jid);
            Ok(None)
        };
        if self.waiting.is_empty() { Ok(None) } else { self.master.pools.jobs.run(end).await }
    }

    async fn inquire(&mut self) -> Result<()> {
        let (master, ids) = (self.master.clone(), Vec::from_iter(self.waiting.clone()));
        let job = map! {
            "fun" => "saltutil.find_job", "arg" => vec![&self.job.jid], "tgt" => ids.clone(), "tgt_type" => "list",
            "user" => self.user.clone(),
        };
        let publish = move || {
            master.survey_keys()?;
            master.publish(job, &Selection { certain: Vec::new(), expected: ids, missing: Vec::new() }, None)
        };
        self.inquiry =
            Some(Inquiry { answers: self.master.pools.jobs.run(publish).await?.returns, working: BTreeSet::new() });
        self.deadline = Instant::now() + self.time_limit.gather;
        Ok(())
    }

    fn fell_behind(&self) -> Error {
        Error::execution("the returns came faster than they were read")
    }
}
