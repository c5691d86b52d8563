//! Follows a job until each expected minion has returned, or none that is left is still working on it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tokio::time::{Instant, sleep_until};

use super::Master;
use super::jobs::Started;
use super::order::Timeouts;
use super::syndics::Announcement;
use super::targeting::{Below, Selection};
use crate::base::{Error, Result, Value, map};
use crate::master::bus::{Event, Subscription};

pub struct Watch {
    master: Arc<Master>,
    job: Started,
    user: Value,
    time_limit: Timeouts,
    /// Once [`Self::next`] has ended: those that did not return.
    pub waiting: BTreeSet<String>,
    /// Once it has ended too: those that were named, and that nobody knows.
    pub missing: BTreeSet<String>,
    /// Those that the target names one by one.
    listed: HashSet<String>,
    deadline: Instant,
    inquiry: Option<Inquiry>,
    /// Those that have returned, or that a syndic has named.
    heard_of: HashSet<String>,
    /// The syndic of each that is expected on its word alone.
    added_by: HashMap<String, String>,
    /// The known syndics. Once they have had their time, only those that should have spoken and have not.
    below: BTreeMap<String, Below>,
    /// Those that have spoken, and whether that was all.
    spoken: BTreeMap<String, bool>,
    /// When they have had their time.
    syndics_time: Option<Instant>,
}

pub enum Heard {
    Return(Arc<Event>),
    Output(Arc<Event>),
    /// A syndic has passed the job on to these too.
    Expected(Vec<String>),
}

struct Inquiry {
    answers: Subscription<Event>,
    working: BTreeSet<String>,
}

fn sender(event: &Event) -> &str {
    event.tag.rsplit('/').next().unwrap_or_default()
}

impl Watch {
    pub fn new(master: Arc<Master>, job: Started, user: Value, selection: Selection, time_limit: Timeouts) -> Self {
        let Selection { expected, missing, below, listed, .. } = selection;
        Self {
            syndics_time: master.syndics.wait.map(|wait| Instant::now() + wait),
            spoken: BTreeMap::new(),
            below,
            waiting: expected.into_iter().collect(),
            missing: missing.into_iter().collect(),
            listed: listed.into_iter().collect(),
            deadline: Instant::now() + time_limit.timeout,
            inquiry: None,
            heard_of: HashSet::new(),
            added_by: HashMap::new(),
            master,
            job,
            user,
            time_limit,
        }
    }

    /// The next return, or the next piece of streamed output.
    pub async fn next(&mut self) -> Result<Option<Heard>> {
        while !self.waiting.is_empty() || self.syndics_time.is_some() {
            let answer = next_of(self.inquiry.as_mut().map(|inquiry| &mut inquiry.answers));
            let (output, announcement) = (next_of(self.job.output.as_mut()), next_of(self.job.announcements.as_mut()));
            let syndics_time = self.syndics_time;
            tokio::select! {
                biased;
                // A reader that falls behind loses the stream, and still gets the returns.
                event = output => match event {
                    Some(event) => return Ok(Some(Heard::Output(event))),
                    None => self.job.output = None,
                },
                event = announcement => {
                    let announcement = Announcement::read(&*event.ok_or_else(fell_behind)?);
                    let more = announcement.map(|it| self.note(it)).unwrap_or_default();
                    if !more.is_empty() {
                        return Ok(Some(Heard::Expected(more)));
                    }
                }
                event = self.job.returns.next() => {
                    let event = event.ok_or_else(fell_behind)?;
                    self.waiting.remove(sender(&event));
                    self.missing.remove(sender(&event));
                    self.heard_of.insert(sender(&event).into());
                    // Minions that are fetching a new key return little by little.
                    self.deadline = self.deadline.max(Instant::now() + self.time_limit.timeout);
                    return Ok(Some(Heard::Return(event)));
                }
                answer = answer => {
                    let answer = answer.ok_or_else(fell_behind)?;
                    let is_working = answer.data()?.get("return").is_some_and(|job| job.get("jid").is_some());
                    if let Some(inquiry) = self.inquiry.as_mut().filter(|_| is_working) {
                        inquiry.working.insert(sender(&answer).into());
                    }
                }
                () = sleep_until(syndics_time.unwrap_or(self.deadline)), if syndics_time.is_some() => {
                    let more = self.settle();
                    if !more.is_empty() {
                        return Ok(Some(Heard::Expected(more)));
                    }
                }
                // One that is not working may have its return on the way, so the time for answers is never cut short.
                () = sleep_until(self.deadline), if syndics_time.is_none() => match self.inquiry.take() {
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
        let has_ended_itself = self.waiting.is_empty() && self.master.syndics.wait.is_none();
        if has_ended_itself { Ok(None) } else { self.master.pools.jobs.run(end).await }
    }

    /// Returns the minions that are new.
    fn note(
        &mut self,
        Announcement { syndic, route, mut minions, unmatched, is_complete, .. }: Announcement,
    ) -> Vec<String> {
        for id in unmatched.iter().filter(|id| self.added_by.get(*id) == Some(&syndic)) {
            self.waiting.remove(id);
        }
        if route.is_empty() {
            *self.spoken.entry(syndic.clone()).or_default() |= is_complete;
            if self.syndics_time.is_none() {
                let presumed = self.below.remove(&syndic).unwrap_or_default().undecided;
                presumed.iter().filter(|id| !self.heard_of.contains(*id)).for_each(|id| drop(self.waiting.take(id)));
            } else if !self.below.is_empty() && self.below.keys().all(|known| self.spoken.get(known) == Some(&true)) {
                self.syndics_time = Some(Instant::now());
            }
        }
        minions.iter().for_each(|id| drop(self.missing.take(id)));
        minions.retain(|id| self.heard_of.insert(id.clone()) && self.waiting.insert(id.clone()));
        self.added_by.extend(minions.iter().map(|id| (id.clone(), syndic.clone())));
        if !minions.is_empty() {
            (self.deadline, self.inquiry) = (Instant::now() + self.time_limit.timeout, None);
        }
        minions
    }

    /// Stops waiting for minions that are gone. Returns those that a silent syndic may have kept the job from.
    fn settle(&mut self) -> Vec<String> {
        self.syndics_time = None;
        for id in self.below.values().flat_map(|below| &below.certain) {
            if !self.heard_of.contains(id) && !self.master.syndics.remembers(id) {
                self.waiting.remove(id);
                self.missing.extend(self.listed.take(id));
            }
        }
        self.below.retain(|syndic, below| below.always_speaks && !self.spoken.contains_key(syndic));
        let undecided = self.below.values().flat_map(|below| &below.undecided);
        undecided.filter(|id| !self.heard_of.contains(*id) && self.waiting.insert((*id).clone())).cloned().collect()
    }

    async fn inquire(&mut self) -> Result<()> {
        let (master, ids) = (self.master.clone(), Vec::from_iter(self.waiting.clone()));
        let job = map! {
            "fun" => "saltutil.find_job", "arg" => vec![&self.job.jid], "tgt" => ids.clone(), "tgt_type" => "list",
            "user" => self.user.clone(),
        };
        let publish = move || {
            master.survey_keys()?;
            master.publish(job, &Selection { expected: ids, ..Selection::default() }, None)
        };
        self.inquiry =
            Some(Inquiry { answers: self.master.pools.jobs.run(publish).await?.returns, working: BTreeSet::new() });
        self.deadline = Instant::now() + self.time_limit.gather;
        Ok(())
    }
}

async fn next_of(events: Option<&mut Subscription<Event>>) -> Option<Arc<Event>> {
    match events {
        Some(events) => events.next().await,
        None => std::future::pending().await,
    }
}

fn fell_behind() -> Error {
    Error::execution("the returns came faster than they were read")
}
