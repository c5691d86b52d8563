//! Publishing a job, and taking its returns.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::ports::Publication;
use super::safeguards::Submission;
use super::targeting::{self, Selection};
use super::{Master, lock, masking, syndics};
use crate::base::config::Settings;
use crate::base::secrets::MASKED_RETURN;
use crate::base::target::Target;
use crate::base::{Error, Map, Result, Value, job, map, msgpack};
use crate::master::bus::{self, Event, Subscription};
use crate::master::jobcache::{JobCache, Origin};
use crate::pki;
use crate::transport::publish::{self, TOPIC_OF_ALL, TOPIC_OF_SYNDICS};

const MOST_JOBS_AT_HAND: usize = 64;
/// With its envelope, it must stay below what a minion takes.
const MAX_JOB_BYTES: u64 = 48 << 20;
/// What one minion may put into the cache in a period, in returns that this master did not ask for.
const UNASKED_BYTES: u64 = 64 << 20;
const UNASKED_PERIOD: Duration = Duration::from_secs(3600);
const ROW_BYTES: u64 = 4096;

pub struct Jobs {
    pub cache: Mutex<JobCache>,
    /// So that thousands of returns do not each read and parse their job.
    at_hand: Mutex<IndexMap<String, Arc<Known>>>,
    /// For each minion, when its period began and what it has spent.
    unasked: Mutex<HashMap<String, (Instant, u64)>>,
}

pub struct Known {
    origin: Origin,
    pub target: Option<Target>,
    /// What a return's event says of the job, whatever the minion says.
    facts: Map,
    is_from_salts_command: bool,
}

pub struct Started {
    pub jid: String,
    pub returns: Subscription<Event>,
    /// With `--stream`.
    pub output: Option<Subscription<Event>>,
    /// With `order_masters`.
    pub announcements: Option<Subscription<Event>>,
}

impl Jobs {
    pub fn open(settings: &Settings) -> Result<Self> {
        Ok(Self { cache: JobCache::open(settings)?.into(), at_hand: Mutex::default(), unasked: Mutex::default() })
    }

    /// `false`, and nothing is spent, if the minion has not that much left.
    fn spend(&self, id: &str, bytes: u64) -> bool {
        let mut unasked = lock(&self.unasked);
        let (_, spent) = unasked.entry(id.into()).or_insert((Instant::now(), 0));
        let fits = spent.saturating_add(bytes) <= UNASKED_BYTES;
        *spent += if fits { bytes } else { 0 };
        fits
    }
}

impl Master {
    /// `job` has `fun`, `arg`, `tgt`, `tgt_type` and `user`, and perhaps its `jid`. The caller has checked who may run it, and has surveyed
    /// the keys. If it cannot be recorded, it is not published. Only the master's own inquiries have no `submission`.
    pub fn publish(&self, mut job: Map, selection: &Selection, submission: Option<&Submission>) -> Result<Started> {
        if msgpack::encoded_len(&job.clone().into()).is_ok_and(|bytes| bytes > MAX_JOB_BYTES) {
            return Err(Error::usage(format!("a job may have at most {} MiB", MAX_JOB_BYTES >> 20)));
        }
        if let Some(id) = &self.config.master_id {
            job.entry("master_id".into()).or_insert_with(|| id.into());
        }
        let given_jid = job.shift_remove("jid").map(|jid| jid.to_string());
        let mut record = job.clone();
        record.extend(map! { "minions" => selection.expected.clone(), "missing" => selection.missing.clone() });
        masking::hide_in_record(&mut record);
        let jid = match given_jid {
            Some(jid) => self.record_under(jid, &record)?,
            None => self.record_under_new_jid(Origin::Master, &record)?,
        };
        submission.map_or(Ok(()), |submission| self.safeguards.begin(submission, &jid, &selection.expected))?;
        let returns = self.bus.listen(bus::return_tag(&jid, ""));
        let output = job.contains_key(publish::STREAMS).then(|| self.bus.listen(bus::output_tag(&jid)));
        let has_syndics = self.syndics.wait.is_some();
        let announcements = has_syndics.then(|| self.bus.listen_between(syndics::TAGS.into(), bus::new_job_tag(&jid)));
        self.sources.forget_listings();

        let is_by_id = matches!(job.get("tgt_type").and_then(Value::as_str), Some("glob" | "pcre" | "list"));
        let topics = self.config.filters_by_topic.then(|| match is_by_id {
            true => {
                let own = selection.expected.iter().map(|id| publish::topic_of(id));
                own.chain(has_syndics.then(|| TOPIC_OF_SYNDICS.into())).collect()
            }
            false => BTreeSet::from([TOPIC_OF_ALL.into()]),
        });
        let recipients = (is_by_id && !has_syndics).then(|| selection.expected.iter().cloned().collect());
        log::info!("Job {jid} of the user {} runs {} on {} minions", job["user"], job["fun"], selection.expected.len());
        job.entry("ret".into()).or_insert_with(|| "".into());
        // Held until it is queued, so that serials rise.
        let mut shared = self.publish_key()?;
        let body = shared.key.publish(job.with("jid", (&jid).into()), self.config.signing, &self.keys.private)?;
        self.bus.fire(Event::new(bus::new_job_tag(&jid), record.with("jid", (&jid).into())));
        self.subscribers.send(Publication { topics, recipients, body });
        Ok(Started { jid, returns, output, announcements })
    }

    fn record_under(&self, jid: String, record: &Map) -> Result<String> {
        pki::check_id(&jid).map_err(|error| error.at("the jid"))?;
        let (mut at_hand, cache) = (lock(&self.jobs.at_hand), lock(&self.jobs.cache));
        if !cache.add_job(&jid, Origin::Master, record.clone())? {
            let earlier = cache.job(&jid)?.filter(|job| job.origin == Origin::Master);
            let whole = earlier.and_then(|job| with_batch(job.load, record));
            cache.replace_load(&jid, whole.ok_or_else(|| Error::usage(format!("there is a job {jid} already")))?)?;
            at_hand.shift_remove(&jid);
        }
        Ok(jid)
    }

    fn record_under_new_jid(&self, origin: Origin, record: &Map) -> Result<String> {
        let cache = lock(&self.jobs.cache);
        loop {
            let jid = job::new_jid();
            if cache.add_job(&jid, origin, record.clone())? {
                return Ok(jid);
            }
        }
    }

    /// `false` if the minion had no part in that job. `syndic` has passed the return on, and may speak for `id`.
    pub fn take_return(&self, id: &str, syndic: Option<&str>, mut load: Map) -> Result<bool> {
        let mut jid = load.get("jid").map(Value::to_string).unwrap_or_default();
        let refuse = |why: &str| {
            self.warnings.note(format_args!("Refused a return from {id}: {why}"));
            Ok(false)
        };
        if pki::check_id(&jid).is_err() || !load.contains_key("return") {
            return refuse("it has no valid jid, or no value");
        }
        self.masking.mask_return(id, &masking::requests(&load, "fun_args"), &mut load);
        // Only the event has a secret that was asked for: that is how it reaches the user.
        let masked = load.get(MASKED_RETURN).cloned();
        let shown = masked.and_then(|masked| load.insert("return".into(), masked));
        let fields = ["return", "retcode", "success", "out"];
        let result =
            Value::Map(fields.iter().filter_map(|key| Some(((*key).into(), load.swap_remove(*key)?))).collect());
        // A minion's own jobs have no jid yet, or ask not to be kept.
        let mut known = if matches!(jid.as_str(), "req" | "nocache") { None } else { self.known_job(&jid)? };
        // For our own jobs, the record's arguments take the place of these.
        if known.as_ref().is_none_or(|job| job.origin != Origin::Master) {
            ["arg", "fun_args"].iter().for_each(|key| masking::hide_arguments(&mut load, key));
        }
        let mut is_kept = jid != "nocache";
        if is_kept && known.as_ref().is_none_or(|job| job.origin == Origin::Elsewhere) {
            let job = job_of_return(id, &load);
            let size = |value: &Value| msgpack::encoded_len(value).unwrap_or(UNASKED_BYTES);
            is_kept = self.jobs.spend(syndic.unwrap_or(id), size(&result) + size(&job.clone().into()) + ROW_BYTES);
            if !is_kept {
                let limit = UNASKED_BYTES >> 20;
                self.warnings.note(format_args!("A return of {id} is not kept: it sent {limit} MiB unasked this hour"));
            }
            if jid == "req" {
                jid = if is_kept { self.record_under_new_jid(Origin::Elsewhere, &job)? } else { job::new_jid() };
            } else if is_kept && known.is_none() {
                // After a failover, a return comes to another master than its job did.
                lock(&self.jobs.cache).add_job(&jid, Origin::Elsewhere, job)?;
                known = self.known_job(&jid)?;
            }
        }
        let is_syndics_own = syndic.is_some() && load.contains_key(bus::NOT_PASSED_ON);
        let could_be_meant = |target: &Target| is_syndics_own || targeting::matches_id(target, id) != Ok(Some(false));
        let takes_it =
            |job: &Arc<Known>| job.origin == Origin::Elsewhere || job.target.as_ref().is_some_and(could_be_meant);
        if !known.as_ref().is_none_or(takes_it) {
            return refuse(&format!("job {jid} was not for it"));
        }
        match is_kept.then(|| lock(&self.jobs.cache).add_return(&jid, id, &result)) {
            Some(Ok(false)) => return Ok(true),
            // Whoever waits for it should have it all the same.
            Some(Err(error)) => log::error!("The return of {id} for job {jid} is not kept: {error}"),
            _ => {}
        }
        if known.as_ref().is_some_and(|job| job.is_from_salts_command) {
            self.salt_commands.cache.add_return(&jid, id, &result).unwrap_or_else(|error| log::error!("{error}"));
        }
        let address = self.sessions.address_of(syndic.unwrap_or(id));
        self.safeguards.note_return(&jid, id, address.map(|address| address.to_string()), &result);
        load.retain(|key, _| {
            matches!(
                key.as_str(),
                Some(
                    "cmd"
                        | "id"
                        | "fun"
                        | "fun_args"
                        | "metadata"
                        | "master_id"
                        | "schedule"
                        | MASKED_RETURN
                        | bus::NOT_PASSED_ON
                )
            )
        });
        load.extend(known.iter().flat_map(|job| job.facts.clone()));
        if let Value::Map(result) = result {
            load.extend(result);
        }
        load.extend(shown.map(|shown| ("return".into(), shown)));
        self.bus.fire(Event::new(bus::return_tag(&jid, id), load.with("jid", (&jid).into())));
        Ok(true)
    }

    pub fn known_job(&self, jid: &str) -> Result<Option<Arc<Known>>> {
        let mut at_hand = lock(&self.jobs.at_hand);
        if let Some(known) = at_hand.get(jid) {
            return Ok(Some(known.clone()));
        }
        let Some(job) = lock(&self.jobs.cache).job(jid)? else { return Ok(None) };
        let is_ours = job.origin == Origin::Master;
        let target = is_ours.then(|| targeting::parse(&job.load, &self.sources.target_options)).transpose()?;
        let fact = |(from, to): (&str, &str)| Some((to.into(), job.load.get(from).filter(|_| is_ours)?.clone()));
        let facts = [("fun", "fun"), ("arg", "fun_args"), ("user", "user")].into_iter().filter_map(fact).collect();
        if at_hand.len() >= MOST_JOBS_AT_HAND {
            at_hand.shift_remove_index(0);
        }
        let known = Known {
            origin: job.origin,
            target,
            facts,
            is_from_salts_command: is_ours && self.salt_commands.cache.has(jid),
        };
        Ok(Some(at_hand.entry(jid.into()).or_insert(known.into()).clone()))
    }

    pub fn expire_jobs(&self) -> Result<()> {
        lock(&self.jobs.at_hand).clear();
        lock(&self.jobs.unasked).retain(|_, (since, _)| since.elapsed() < UNASKED_PERIOD);
        let lifetime = lock(&self.jobs.cache).lifetime;
        self.salt_commands.cache.expire(lifetime);
        lock(&self.jobs.cache).expire()
    }
}

/// Salt's `salt -b` publishes all its batches under one jid. `None` if `batch` is not a further one of `job`.
fn with_batch(mut job: Map, batch: &Map) -> Option<Map> {
    let (earlier, later) = (job.get("tgt")?.as_list()?, batch.get("tgt")?.as_list()?);
    let is_same = ["fun", "arg", "user", "tgt_type"].iter().all(|key| job.get(*key) == batch.get(*key));
    if !is_same || job.get("tgt_type") != Some(&"list".into()) || later.iter().any(|id| earlier.contains(id)) {
        return None;
    }
    for key in ["tgt", "minions", "missing"] {
        let all: Value = job.get(key)?.as_list()?.iter().chain(batch.get(key)?.as_list()?).cloned().collect();
        job.insert(key.into(), all);
    }
    Some(job)
}

/// The job that a minion says it has run.
fn job_of_return(id: &str, load: &Map) -> Map {
    let arguments =
        ["arg", "fun_args"].iter().find_map(|name| load.get(*name)).filter(|given| given.as_list().is_some());
    map! {
        "fun" => load.get("fun").cloned(), "arg" => arguments.cloned().unwrap_or(Value::List(Vec::new())),
        "tgt" => id, "tgt_type" => "glob", "user" => format!("minion {id}"), "minions" => vec![id],
    }
}
