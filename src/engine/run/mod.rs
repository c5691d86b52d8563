//! Runs ordered chunks: each when its requisites allow, then the listeners.

mod arguments;
mod call;
mod causes;
pub mod conditions;
mod events;
pub mod foresight;
mod listen;
pub mod misspelling;
mod owed;
mod parallel;
pub mod pauses;
pub mod remote;
mod requisites;
mod retry;
mod slots;
mod unknown;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use indexmap::IndexSet;

pub use self::arguments::{Function, saltenv};
use self::call::{Order, Performed};
use self::events::Reporter;
pub use self::listen::pairs as listening_pairs;
use self::owed::{Owed, Reaction};
use self::parallel::Parallel;
use self::requisites::{Digests, Verdict};
use super::compile::{Chunk, Requisite};
use crate::base::job::Argument;
use crate::base::{Map, Result, Value, secrets};
use crate::engine::extensions::Kind;
use crate::engine::{Ctx, Expect, RunData, Url, notes};
use crate::host::process::refuse_if_stopped;

const RETCODE_STATE_FAILED: i32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// A dry run.
    pub test: bool,
    /// Report success for each state, and call none.
    pub mock: bool,
    /// The dry run is for a reviewed plan.
    pub plans: bool,
    /// It is that of an undoable run.
    pub is_undoable: bool,
}

/// Returns each state's report under its tag, and sets the job's retcode. It fails only if the job is stopped.
pub fn run(chunks: &[Chunk], cx: &Ctx, options: Options) -> Result<Map> {
    let cleans = chunks.iter().any(|chunk| is_set(&chunk.low, "clean"));
    let is_read_by_python = cx.index().modules(Kind::States, "").any(|file| file.reads_run);
    let known = chunks.iter().filter(|chunk| is_read_by_python || RunData::keeps(&chunk.state, &chunk.fun, cleans));
    let lowstate = known.map(|chunk| chunk.low.clone()).collect();
    let outer =
        cx.run_data.replace(RunData { lowstate, reports: is_read_by_python.then(Map::new), ..RunData::default() });
    let results = run_all(chunks, cx, options);
    cx.run_data.replace(outer);
    results
}

fn run_all(chunks: &[Chunk], cx: &Ctx, options: Options) -> Result<Map> {
    chunks.iter().for_each(|chunk| note_secrets(chunk, cx));
    chunks.iter().for_each(|chunk| prefetch(chunk, cx));
    let mut shared = Shared { count: 0, owed: Owed::load(chunks, cx, options), reporter: Reporter::new(cx) };
    let reports = Run::new(chunks, cx, options, &mut shared).finish()?;
    let has_failed = has_unhandled_failure(chunks, &reports);
    let is_owed = |chunk: &Chunk| shared.owed.is_inherited(Reaction::Listen, chunk);
    let (listeners, faults) = listen::gather(chunks, &reports, "changes", &is_owed);
    let unsure = unknown::listeners(chunks, &reports, cx);
    let causes = causes::of_listeners(chunks, &reports, cx);
    let mut results = in_order(chunks, reports);

    shared.owed.expect_no_more_triggers();
    let mut later = in_order(&listeners, Run::new(&listeners, cx, options, &mut shared).finish()?);
    for (tag, causes) in causes {
        if let Some(Value::Map(report)) = later.get_mut(tag.as_str()) {
            notes::add(report, causes);
        }
    }
    let Shared { mut count, owed, .. } = shared;
    owed.warn_of_forgotten();
    for (tag, mut report) in faults.into_iter().chain(unsure) {
        if later.get(tag.as_str()).is_some_and(|known| known.get("result") != Some(&true.into())) {
            continue;
        }
        report.insert("__run_num__".into(), count.into());
        later.insert(tag.into(), report.into());
        count += 1;
    }
    let has_failed = has_failed || later.values().filter_map(Value::as_map).any(is_failure);
    results.extend(later);
    if cx.upstream.controller().is_none() {
        notes::suggest_sources(&mut results, &mut |saltenv| cx.files.listing(saltenv).ok().map(|it| (*it).clone()));
    }
    cx.set_retcode(if has_failed { RETCODE_STATE_FAILED } else { 0 });
    Ok(results)
}

/// Before any state runs, since an earlier one may show them, and this one may be skipped.
fn note_secrets(chunk: &Chunk, cx: &Ctx) {
    chunk.low.iter().for_each(|(name, value)| cx.secrets.add_argument(name.as_str().unwrap_or_default(), value));
    let delimiter = chunk.low.get("contents_delimiter").and_then(Value::as_str).unwrap_or(":");
    for key in chunk.low.get("contents_pillar").filter(|keys| keys.is_truthy()).into_iter().flat_map(items) {
        // The state itself tells of a pillar that fails.
        let _ = cx.pillar().map(|all| all.traverse(&key.to_string(), delimiter).map(|it| cx.secrets.add_all(it)));
    }
    // Other states' comments name this one by its id.
    if is_set(&chunk.low, "no_log") && chunk.name().as_str() == Some(&chunk.id) && !secrets::is_label(&chunk.id) {
        cx.secrets.add(chunk.id.as_bytes());
    }
}

/// Names the files that the state will need, so that all of a run's come together.
fn prefetch(chunk: &Chunk, cx: &Ctx) {
    let urls = sources(chunk, &saltenv(chunk, cx));
    let is_only_compared = chunk.function() == "file.managed" && !is_set(&chunk.low, "template");
    cx.files.prefetch(&urls, if is_only_compared { Expect::Hash } else { Expect::Content });
}

fn sources(chunk: &Chunk, saltenv: &str) -> Vec<Url> {
    let Ok(function @ Function { entry: Some(entry), .. }) = &Function::of(chunk) else { return Vec::new() };
    let sources = entry.sources(function.arguments(chunk).unwrap_or_default());
    sources.iter().filter_map(|source| Url::parse(source, saltenv).ok()).collect()
}

/// The functions that its conditions, its slots or `module.run` call, each with its arguments.
pub fn calls(chunk: &Chunk) -> Vec<(String, Vec<Argument>)> {
    let mut calls = conditions::calls(&chunk.low);
    chunk.low.values().for_each(|value| slots::find_calls(value, &mut calls));
    if let Ok(function @ Function { entry: Some(entry), .. }) = &Function::of(chunk) {
        calls.extend(entry.calls(function.sort_arguments(chunk).0));
    }
    calls
}

fn in_order(chunks: &[Chunk], reports: Vec<Option<Map>>) -> Map {
    let mut done: Vec<_> = chunks.iter().zip(reports).filter_map(|(chunk, report)| Some((chunk, report?))).collect();
    done.sort_by_cached_key(|(_, report)| report.get("__run_num__").and_then(Value::as_int::<usize>));
    done.into_iter().map(|(chunk, report)| (chunk.tag().into(), report.into())).collect()
}

/// `None` while changes are pending.
fn result_of(report: &Map) -> Option<bool> {
    report.get("result").and_then(Value::as_bool)
}

fn is_failure(report: &Map) -> bool {
    result_of(report) == Some(false)
}

fn is_set(map: &Map, key: &str) -> bool {
    map.get(key).is_some_and(Value::is_truthy)
}

/// A list's items, or else the one value.
fn items(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

/// A misspelt `failhard` fails its state, and must still keep the later ones from running.
fn fails_hard(chunk: &Chunk, cx: &Ctx) -> bool {
    let meant =
        || chunk.low.iter().find(|(key, _)| super::misspelling::is_near(&key.to_string(), "failhard")).map(|it| it.1);
    chunk.low.get("failhard").or_else(meant).or(cx.opts.get("failhard")).is_some_and(Value::is_truthy)
}

/// A failure is handled by an `onfail` state with `onfail_stop: False` that succeeded.
fn has_unhandled_failure(chunks: &[Chunk], reports: &[Option<Map>]) -> bool {
    let all = || chunks.iter().zip(reports).enumerate().filter_map(|(at, (chunk, it))| Some((at, chunk, it.as_ref()?)));
    let mut seen = HashSet::new();
    let handled: HashSet<usize> = all()
        .filter(|(_, chunk, report)| chunk.low.get("onfail_stop") == Some(&false.into()) && is_set(report, "result"))
        .flat_map(|(_, chunk, _)| &chunk.requisites)
        .filter(|(kind, targets)| *kind == Requisite::Onfail && seen.insert(targets.as_ptr()))
        .flat_map(|(_, targets)| targets.iter().copied())
        .collect();
    all().any(|(index, _, report)| is_failure(report) && !handled.contains(&index))
}

/// What passes from the states' run to that of their listeners.
struct Shared<'s, 'a> {
    /// The next `__run_num__`.
    count: usize,
    owed: Owed<'s, 'a>,
    reporter: Reporter<'s, 'a>,
}

struct Run<'r, 's, 'a> {
    chunks: &'r [Chunk],
    cx: &'r Ctx<'a>,
    options: Options,
    shared: &'r mut Shared<'s, 'a>,
    reports: Vec<Option<Map>>,
    /// The dry runs that answer `prereq`.
    previews: Vec<Option<Map>>,
    digests: Digests,
    ready: BinaryHeap<Reverse<usize>>,
    /// Chunks that were passed over, under the parallel one that they wait for.
    deferred: HashMap<usize, Vec<usize>>,
    settled: usize,
    has_failed_hard: bool,
}

impl<'r, 's, 'a> Run<'r, 's, 'a> {
    fn new(chunks: &'r [Chunk], cx: &'r Ctx<'a>, options: Options, shared: &'r mut Shared<'s, 'a>) -> Self {
        shared.reporter.plan(chunks);
        Self {
            chunks,
            cx,
            options,
            shared,
            reports: vec![None; chunks.len()],
            previews: vec![None; chunks.len()],
            digests: Digests::default(),
            ready: (0..chunks.len()).map(Reverse).collect(),
            deferred: HashMap::new(),
            settled: 0,
            has_failed_hard: false,
        }
    }

    /// A chunk has no report if a hard failure came before it.
    fn finish(mut self) -> Result<Vec<Option<Map>>> {
        let cx = self.cx;
        std::thread::scope(|threads| {
            let mut parallel = Parallel::new(cx, threads);
            loop {
                while let Some((index, report)) = parallel.take_finished() {
                    self.settle(index, report);
                }
                refuse_if_stopped()?;
                match self.ready.pop().filter(|_| !self.has_failed_hard) {
                    Some(Reverse(index)) => self.step(index, &mut parallel),
                    None if parallel.is_idle() => return Ok(self.reports),
                    None => parallel.wait_for_one(),
                }
            }
        })
    }

    fn step<'scope>(&mut self, index: usize, parallel: &mut Parallel<'scope, '_, 'a>)
    where
        'r: 'scope,
    {
        // The dry run for a `prereq` may have found that it is not to run.
        if self.reports[index].is_some() {
            return;
        }
        let chunk = &self.chunks[index];
        let is_parallel = is_set(&chunk.low, "parallel");
        let blocker = if parallel.is_idle() && self.deferred.is_empty() { None } else { self.blocker(index) };
        if blocker.map_or(is_parallel && parallel.is_full(), |blocker| !is_parallel && parallel.is_running(blocker)) {
            parallel.wait_for_one();
            return self.ready.push(Reverse(index));
        }
        if let Some(blocker) = blocker {
            return self.deferred.entry(blocker).or_default().push(index);
        }
        let obstacle = match pauses::wait_before(self.cx, &chunk.id) {
            Ok(true) => None,
            Ok(false) => Some("The run was ended before this state, by state.soft_kill".into()),
            Err(error) => Some(error.to_string()),
        };
        if let Some(comment) = obstacle {
            self.has_failed_hard = true;
            return self.skip(index, false, &comment);
        }
        events::starting(self.cx, chunk, self.settled, self.chunks.len());
        if is_parallel || !parallel.is_idle() {
            self.shared.reporter.started(index);
        }
        self.preview_prereqs(index);
        let (triggers, is_unmoved) = match self.verdict(index, false) {
            Verdict::Run => (None, false),
            Verdict::RunUnmoved => (None, true),
            Verdict::React(triggers) => (Some(triggers), false),
            Verdict::Skip { result, comment } => return self.skip(index, result, &comment),
        };
        let order =
            Order { chunk, options: self.options, triggers, is_unmoved, marker: self.shared.owed.marker(index) };
        if is_parallel {
            self.shared.count += 1;
            return parallel.start(index, self.shared.count - 1, order);
        }
        let Performed { report, calls } = order.perform(self.cx);
        self.number_and_settle(index, report, calls);
    }

    /// An unfinished chunk that this one, or a dry run that it needs, depends on.
    fn blocker(&self, index: usize) -> Option<usize> {
        let (mut stack, mut seen) = (vec![index], HashSet::new());
        while let Some(current) = stack.pop() {
            let open = self.chunks[current].requisites.iter().filter(|(kind, all)| !self.digests.has(*kind, all));
            for (kind, target) in open.flat_map(|(kind, all)| all.iter().map(|target| (*kind, *target))) {
                match kind {
                    Requisite::Prereq => stack.extend(seen.insert(target).then_some(target)),
                    Requisite::Prerequired if current != index => {}
                    _ if self.reports[target].is_none() && target < index => return Some(target),
                    _ => {}
                }
            }
        }
        None
    }

    /// Makes a dry run of each chunk that this one names in `prereq`, after those that they name in theirs.
    fn preview_prereqs(&mut self, index: usize) {
        let chunks = self.chunks;
        let prereqs = |index: usize, digests: &Digests| -> Vec<_> {
            let lists = chunks[index].requisites.iter();
            let open = lists.filter(|(kind, targets)| *kind == Requisite::Prereq && !digests.has(*kind, targets));
            open.flat_map(|(_, targets)| targets.iter()).rev().map(|target| (*target, false)).collect()
        };
        let (mut stack, mut seen) = (prereqs(index, &self.digests), HashSet::new());
        while let Some((target, is_due)) = stack.pop() {
            if is_due {
                self.preview(target);
            } else if self.previews[target].is_none() && seen.insert(target) {
                stack.push((target, true));
                stack.extend(prereqs(target, &self.digests));
            }
        }
    }

    fn preview(&mut self, index: usize) {
        let (chunk, options) = (&self.chunks[index], self.options);
        let order = |triggers| Order { chunk, options, triggers, is_unmoved: false, marker: None };
        let preview = match self.verdict(index, true) {
            Verdict::Skip { result, comment } => {
                self.skip(index, result, &comment);
                self.reports[index].clone().unwrap_or_default()
            }
            Verdict::React(triggers) => order(Some(triggers)).preview(self.cx),
            Verdict::Run | Verdict::RunUnmoved => order(None).preview(self.cx),
        };
        let preview = self.mark_unknown(index, preview);
        self.previews[index] = Some(preview);
    }

    /// The requisites that can make a difference to the state.
    fn telling(&mut self, index: usize, is_wanted: impl Fn(Requisite) -> bool) -> IndexSet<(Requisite, usize)> {
        let mut telling = IndexSet::new();
        for (kind, targets) in self.chunks[index].requisites.iter().filter(|(kind, _)| is_wanted(*kind)) {
            let reports = if *kind == Requisite::Prereq { &self.previews } else { &self.reports };
            telling.extend(self.digests.telling(*kind, targets, reports).iter().map(|target| (*kind, *target)));
        }
        telling
    }

    fn report_for(&self, kind: Requisite, target: usize) -> Option<&Map> {
        let reports = if kind == Requisite::Prereq { &self.previews } else { &self.reports };
        reports[target].as_ref()
    }

    fn verdict(&mut self, index: usize, is_preview: bool) -> Verdict {
        let telling = self.telling(index, |kind| !is_preview || kind != Requisite::Prerequired).into_iter();
        let requisites =
            telling.filter_map(|(kind, target)| Some((kind, &self.chunks[target], self.report_for(kind, target)?)));
        requisites::judge(requisites, |reaction| self.shared.owed.is_inherited(reaction, &self.chunks[index]))
    }

    fn skip(&mut self, index: usize, result: bool, comment: &str) {
        // If its dry run for a `prereq` failed, that is the cause, and only that report tells why.
        let cause = self.previews[index].as_ref().filter(|preview| !result && is_failure(preview));
        let mut report = cause.cloned().unwrap_or_else(|| call::not_run(&self.chunks[index], result, comment));
        report.insert("changes".into(), Map::new().into());
        self.number_and_settle(index, report, 1);
    }

    /// As in Salt, each call uses up a number, and the report has the last.
    fn number_and_settle(&mut self, index: usize, mut report: Map, calls: usize) {
        self.shared.count += calls;
        report.insert("__run_num__".into(), (self.shared.count - 1).into());
        self.settle(index, report);
    }

    fn settle(&mut self, index: usize, mut report: Map) {
        self.excuse_lack(index, &mut report);
        self.note_triggers(index, &mut report);
        self.note_sources(index, &mut report);
        let mut report = self.mark_unknown(index, report);
        self.shared.owed.incur(index, &report);
        self.shared.owed.settle(&self.chunks[index], &mut report);
        self.shared.reporter.finished(index, &self.chunks[index], &report);
        self.has_failed_hard |= !self.options.test && is_failure(&report) && fails_hard(&self.chunks[index], self.cx);
        self.ready.extend(self.deferred.remove(&index).into_iter().flatten().map(Reverse));
        events::finished(self.cx, &self.chunks[index], &report, self.chunks.len());
        if let Some(reports) = &mut self.cx.run_data.borrow_mut().reports {
            reports.insert(self.chunks[index].tag().into(), report.clone().into());
        }
        self.settled += 1;
        self.reports[index] = Some(report);
    }
}
