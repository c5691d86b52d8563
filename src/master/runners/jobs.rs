//! `jobs.*`: the job cache, in Salt's shapes.

use jiff::civil::DateTime;

use super::{Entry, Run, Runner};
use crate::base::pattern::glob_matches;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::{Ignored, OneOrMany, Unsupported, args, notes};
use crate::host::Observer;
use crate::master::client::Client;
use crate::master::jobcache::{Job, JobCache};
use crate::master::order;
use crate::transport::publish::status_of;

pub(super) const RUNNERS: &[Entry] = &[
    Entry::of::<Active>(),
    Entry::of::<OnMaster>(),
    Entry::of::<LookUp>(),
    Entry::of::<ListJob>(),
    Entry::of::<PrintJob>(),
    Entry::of::<ExitSuccess>(),
    Entry::of::<ListJobs>(),
    Entry::of::<ListLatest>(),
    Entry::of::<LastRun>(),
];

args! {
    /// Ask all minions which jobs they are running.
    struct Active as "jobs.active" { _display_progress: Ignored = false }

    /// List the orchestrations that are running on this machine.
    struct OnMaster as "jobs.master" {}

    /// Return what each host returned for a job.
    struct LookUp as "jobs.lookup_jid" {
        /// The job's id.
        jid: String,
        _ext_source: Unsupported = None,
        /// Show the hosts that returned.
        returned: bool = true,
        /// Show those that did not.
        missing: bool = false,
        _display_progress: Ignored = false,
    }

    /// Describe a job, with its results.
    struct ListJob as "jobs.list_job" {
        /// The job's id.
        jid: String,
        _ext_source: Unsupported = None,
        _display_progress: Ignored = false,
    }

    /// The same, under the job's id.
    struct PrintJob as "jobs.print_job" {
        /// The job's id.
        jid: String,
        _ext_source: Unsupported = None,
    }

    /// Tell for each host whether it returned from a job without failure.
    struct ExitSuccess as "jobs.exit_success" {
        /// The job's id.
        jid: String,
        _ext_source: Unsupported = None,
    }

    /// List the jobs in the cache.
    struct ListJobs as "jobs.list_jobs" {
        _ext_source: Unsupported = None,
        _outputter: Unsupported = None,
        /// Only those whose metadata has one of these entries.
        search_metadata: Option<Map> = None,
        /// Only those of these functions; globs, in a list or between commas.
        search_function: Option<OneOrMany<String>> = None,
        /// Only those with these targets, likewise.
        search_target: Option<OneOrMany<String>> = None,
        /// Only those since this time in UTC, such as `2026-12-25 08:00`.
        start_time: Option<String> = None,
        /// Only those until this time.
        end_time: Option<String> = None,
        _display_progress: Ignored = false,
    }

    /// List the latest jobs.
    struct ListLatest as "jobs.list_jobs_filter" {
        /// How many.
        count: u32,
        /// Leave out `saltutil.find_job`.
        filter_find_job: bool = true,
        _ext_source: Unsupported = None,
        _outputter: Unsupported = None,
        _display_progress: Ignored = false,
    }

    /// Describe the latest job, with its results.
    struct LastRun as "jobs.last_run" {
        _ext_source: Unsupported = None,
        _outputter: Unsupported = None,
        /// As `search_metadata` of `jobs.list_jobs`.
        metadata: Option<Map> = None,
        /// As its `search_function`.
        function: Option<OneOrMany<String>> = None,
        /// As its `search_target`.
        target: Option<OneOrMany<String>> = None,
        _display_progress: Ignored = false,
    }
}

fn cache(run: &Run) -> Result<JobCache> {
    if !JobCache::is_enabled(&run.settings)? {
        return Err(Error::config("no jobs are kept").hint("`job_cache` is off"));
    }
    JobCache::open(&run.settings)
}

fn find(run: &Run, jid: &str) -> Result<(Job, Map)> {
    let cache = cache(run)?;
    let unknown = || {
        Error::new(ErrorKind::NoMatch, format!("there is no job {jid}"))
            .hint("it may be older than `keep_jobs_seconds`")
    };
    let (job, mut returns) = (cache.job(jid)?.ok_or_else(unknown)?, cache.returns(jid)?);
    for record in returns.values_mut() {
        if let Value::Map(record) = record {
            notes::remove_from_return(job.load.get("fun"), record);
        }
    }
    Ok((job, returns))
}

fn start_of(jid: &str) -> Option<DateTime> {
    DateTime::strptime("%Y%m%d%H%M%S%.f", format!("{}.{}", jid.get(..14)?, jid.get(14..20)?)).ok()
}

fn summary(jid: &str, load: &Map) -> Map {
    let fields = [
        ("Function", "fun"),
        ("Arguments", "arg"),
        ("Target", "tgt"),
        ("Target-type", "tgt_type"),
        ("User", "user"),
        ("Metadata", "metadata"),
    ];
    let known: Map = fields.iter().filter_map(|(name, key)| Some(((*name).into(), load.get(*key)?.clone()))).collect();
    known.with(
        "StartTime",
        start_of(jid).map(|time| time.strftime("%Y, %b %d %H:%M:%S.%6f").to_string()).unwrap_or_default().into(),
    )
}

fn with_results((job, returns): (Job, Map)) -> Map {
    summary(&job.jid, &job.load).with("Minions", expected(&job).collect()).with("Result", returns.into())
}

fn expected(job: &Job) -> impl Iterator<Item = Value> {
    job.load.get("minions").and_then(Value::as_list).unwrap_or_default().iter().cloned()
}

impl Runner for Active {
    fn run(self, run: &mut Run) -> Result<Value> {
        let (cache, mut active) = (JobCache::open(&run.settings)?, indexmap::IndexMap::new());
        for result in Client::new(&run.settings)?.ask("saltutil.running", order::Job::new("*", "glob"))? {
            for job in result.value.as_list().unwrap_or_default().iter().filter_map(Value::as_map) {
                let jid = job.get("jid").map(Value::to_string).unwrap_or_default();
                let (_, running) = active.entry(jid.clone()).or_insert_with(|| (summary(&jid, job), Vec::new()));
                running.push(map! { &result.id => job.get("pid").cloned() });
            }
        }
        let describe = |(jid, (summary, running)): (String, (Map, Vec<Map>))| {
            let returned = cache.returns(&jid)?.into_keys().collect();
            Ok((jid.into(), summary.with("Running", running.into()).with("Returned", returned).into()))
        };
        active.into_iter().map(describe).collect::<Result<Map>>().map(Into::into)
    }
}

impl Runner for OnMaster {
    fn run(self, run: &mut Run) -> Result<Value> {
        let running = Observer.running_jobs(run.settings.cache_dir());
        Ok(running.into_iter().map(|job| job.load.with("pid", job.pid.into())).collect())
    }
}

impl Runner for LookUp {
    fn run(self, run: &mut Run) -> Result<Value> {
        let (job, returns) = find(run, &self.jid)?;
        run.returns_of = job.load.get("fun").and_then(Value::as_str).map(Into::into);
        let silent: Vec<_> = expected(&job).filter(|id| self.missing && !returns.contains_key(id)).collect();
        let values = returns
            .into_iter()
            .filter(|_| self.returned)
            .map(|(id, result)| (id, result.get("return").cloned().into()));
        Ok(Value::Map(values.chain(silent.into_iter().map(|id| (id, "Minion did not return".into()))).collect()))
    }
}

impl Runner for ListJob {
    fn run(self, run: &mut Run) -> Result<Value> {
        Ok(Value::Map(map! { "jid" => &self.jid }.into_iter().chain(with_results(find(run, &self.jid)?)).collect()))
    }
}

impl Runner for PrintJob {
    fn run(self, run: &mut Run) -> Result<Value> {
        Ok(map! { &self.jid => with_results(find(run, &self.jid)?) }.into())
    }
}

impl Runner for ExitSuccess {
    fn run(self, run: &mut Run) -> Result<Value> {
        let (job, returns) = find(run, &self.jid)?;
        let is_good = |result: &Value| status_of(result) == 0 && result.get("return") != Some(&false.into());
        let verdicts = returns.into_iter().map(|(id, result)| (id, is_good(&result).into()));
        Ok(Value::Map(expected(&job).map(|id| (id, false.into())).chain(verdicts).collect()))
    }
}

type Globs = Option<OneOrMany<String>>;

fn search(run: &Run, metadata: Option<Map>, functions: Globs, targets: Globs) -> Result<Vec<Job>> {
    let fits = |globs: &Globs, value: Option<&Value>| {
        let texts = value.map(|value| value.as_list().unwrap_or(std::slice::from_ref(value))).unwrap_or_default();
        let fits = |glob: &str| texts.iter().any(|text| glob_matches(glob.trim(), &text.to_string()));
        globs.as_ref().is_none_or(|globs| globs.0.iter().flat_map(|globs| globs.split(',')).any(fits))
    };
    let mut jobs = cache(run)?.jobs()?;
    jobs.retain(|Job { load, .. }| {
        let has = |(key, value): (&Value, &Value)| {
            load.get("metadata").and_then(Value::as_map).and_then(|own| own.get(key)) == Some(value)
        };
        metadata.as_ref().is_none_or(|wanted| wanted.iter().any(has))
            && fits(&functions, load.get("fun"))
            && fits(&targets, load.get("tgt"))
    });
    Ok(jobs)
}

fn read_time(text: &str) -> Result<DateTime> {
    let as_printed =
        || ["%Y, %b %d %H:%M:%S%.f", "%Y, %b %d %H:%M"].iter().find_map(|form| DateTime::strptime(form, text).ok());
    text.parse()
        .ok()
        .or_else(as_printed)
        .ok_or_else(|| Error::invocation(format!("'{text}' is not a time")).hint("write it like 2026-12-25 08:00"))
}

impl Runner for ListJobs {
    fn run(self, run: &mut Run) -> Result<Value> {
        let [since, until] = [self.start_time, self.end_time].map(|text| text.as_deref().map(read_time).transpose());
        let span = since?.unwrap_or(DateTime::MIN)..=until?.unwrap_or(DateTime::MAX);
        let jobs = search(run, self.search_metadata, self.search_function, self.search_target)?;
        let jobs = jobs.iter().filter(|job| span.contains(&start_of(&job.jid).unwrap_or(DateTime::MIN)));
        Ok(Value::Map(jobs.map(|job| ((&job.jid).into(), summary(&job.jid, &job.load).into())).collect()))
    }
}

impl Runner for ListLatest {
    fn run(self, run: &mut Run) -> Result<Value> {
        let mut jobs = cache(run)?.jobs()?;
        jobs.retain(|job| !self.filter_find_job || job.load.get("fun") != Some(&"saltutil.find_job".into()));
        let latest = &jobs[jobs.len().saturating_sub(self.count as usize)..];
        Ok(latest.iter().map(|job| summary(&job.jid, &job.load).with("JID", (&job.jid).into())).collect())
    }
}

impl Runner for LastRun {
    fn run(self, run: &mut Run) -> Result<Value> {
        match search(run, self.metadata, self.function, self.target)?.pop() {
            Some(job) => Ok(map! { &job.jid => with_results(find(run, &job.jid)?) }.into()),
            None => Ok(false.into()),
        }
    }
}
