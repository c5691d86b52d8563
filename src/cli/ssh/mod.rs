//! `natron ssh`: from the command line to a job for the controller.

pub mod definition;
mod pace;

use clap::ArgMatches;

use super::page::Page;
use super::{evidence, exit_status_of};
use crate::base::logger;
use crate::controller::{Frontend, Job, Pace, Progress, Run, Source, Stream};

pub use definition::define;
use definition::{PREVIEW, STREAM, SUBSET};

use super::evidence::{DRY_RUN, FAIL_ON_DRIFT, SAFEGUARDS};
use super::report::Report;
use super::screen::{self, Screen};
use super::{flags, hosts, input, notes, plan, prompt, retry, signals, stream, undoable};
use crate::base::config::{Role, Settings, Use};
use crate::base::job::{self, HostResult, Request};
use crate::base::{Context, Error, Result, map};
use crate::cli::output::{self, Format};
use crate::controller::{self, Work, demo};
use crate::engine::{Attachment, runtime, verdict};
use crate::render::gpg;
use crate::roster::{self, Roster};

const DEMO_HOSTS: usize = 3;
pub fn run(matches: &ArgMatches) -> Result<u8> {
    let positional = ["TARGET", "FUNCTION", "ARGUMENT"];
    let words: Vec<String> =
        positional.iter().flat_map(|id| matches.get_many(id).into_iter().flatten()).cloned().collect();
    if matches.get_flag("orchestrate") || matches.get_flag("watch") {
        automate(matches, &words)
    } else if matches.get_flag("demo") {
        block_on(run_on_demo(matches, words))
    } else {
        block_on(run_on_roster(matches, words))
    }
}

fn automate(matches: &ArgMatches, words: &[String]) -> Result<u8> {
    let mut settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    evidence::refuse(&[PREVIEW, SUBSET], "--orchestrate or --watch", &settings)?;
    if matches.get_flag("watch") {
        evidence::refuse(&[DRY_RUN], "--watch", &settings)?;
    }
    prompt::gather_passwords(&mut settings)?;
    match (matches.get_flag("watch"), words) {
        (true, [target]) => super::orchestration::watch(target, settings),
        (true, _) => Err(Error::usage("--watch takes just a target").hint("for example: natron ssh --watch 'web*'")),
        (_, []) => {
            Err(Error::usage("--orchestrate needs an SLS name").hint("for example: natron ssh --orchestrate deploy"))
        }
        _ => super::run::execute("state.orchestrate", words, settings, true),
    }
}

/// Sends another command's work to the hosts, as if it were a job.
pub fn run_work(target: &str, work: Work, mut settings: Settings) -> Result<u8> {
    if !matches!(&work, Work::Function(_)) && !matches!(&work, Work::Copy(copy) if !copy.changes_hosts()) {
        evidence::refuse(&[DRY_RUN], "this command", &settings)?;
    }
    prompt::gather_passwords(&mut settings)?;
    block_on(execute(
        Some(job_for(target, work, &settings)?),
        &Roster::load(&settings)?,
        &settings,
        false,
        Extras::default(),
    ))
}

fn job_for(target: &str, work: Work, settings: &Settings) -> Result<Job> {
    controller::admit(&work, settings.refusals())?;
    Ok(Job { target: target.into(), target_type: hosts::target_type(settings)?, jid: job::new_jid(), work })
}

/// Runs a function as `natron ssh` would, perhaps on only some of the target's hosts. The passwords have been gathered.
pub fn run_function(target: &str, request: Request, only: Option<&[String]>, settings: &Settings) -> Result<u8> {
    let job = Job { jid: request.jid.clone(), ..job_for(target, Work::Function(request), settings)? };
    block_on(execute(Some(job), &Roster::load(settings)?, settings, true, Extras { only, ..Extras::default() }))
}

/// The same for a question, whose answers are not shown.
pub fn ask(target: &str, function: &str, settings: &Settings) -> Result<Vec<HostResult>> {
    let request = Request { jid: job::new_jid(), ..Request::own(function) };
    let (job, roster, mut results) =
        (job_for(target, Work::Function(request), settings)?, Roster::load(settings)?, Vec::new());
    block_on(async {
        let mut run = Run::prepare(job, &roster, settings, |_| Ok(Frontend::new(hosts::client(settings)?.into())))?;
        let pace = Pace { at_once: settings.number("ssh_max_procs")?, ..Pace::default() };
        let recorder = run.begin(settings)?;
        let keep = |progress| {
            if let Progress::Finished(result) = progress {
                results.push(result);
            }
        };
        run.execute(pace, recorder, keep).await;
        let (status, nobody) =
            (results.iter().map(controller::exit_status).max(), hosts::no_match(&run.plan.target, &roster));
        run.end(status.unwrap_or(exit_status_of(&nobody))).and(status.ok_or(nobody))
    })?;
    Ok(results)
}

#[derive(Default)]
struct Extras<'e> {
    only: Option<&'e [String]>,
    plan: Option<plan::Plan>,
    draft: Option<plan::Draft>,
}

pub fn block_on(run: impl Future<Output = Result<u8>>) -> Result<u8> {
    let runtime = tokio::runtime::Runtime::new().context(|| "cannot start threads")?;
    let status = runtime.block_on(run);
    // A name lookup that has outlived its host's deadline must not hold up the exit.
    runtime.shutdown_background();
    status
}

async fn run_on_demo(matches: &ArgMatches, words: Vec<String>) -> Result<u8> {
    // Only the trees and the safeguards come from a project, or a folder that is named; its logins are for other hosts.
    let is_named = matches.contains_id("config_dir") || Settings::finds_project();
    let named = is_named.then(|| flags::settings(matches, "salt-ssh", Role::Master)).transpose()?;
    let mut settings = Settings::from_flags(flags::typed(matches));
    if let Some(named) = &named {
        ["file_roots", "pillar_roots", DRY_RUN, FAIL_ON_DRIFT].iter().for_each(|key| settings.take_over(named, key));
        settings.set("gpg_keydir", &gpg::key_folder(&named.to_opts()).to_string_lossy());
        SAFEGUARDS.iter().for_each(|key| settings.inherit(named, key));
        settings.inherit_refusals(named);
    }
    logger::configure(&settings, "ssh_log_file", None)?;
    let (job, extras) = read_job_and_plan(words, &mut settings)?;
    let demo = demo::start(DEMO_HOSTS).await?;
    screen::say(&demo.notice());
    settings.set("ssh_config_file", &demo.ssh_config_file().to_string_lossy());
    execute(job, &Roster::from_hosts(demo.roster()), &settings, false, extras).await
}

async fn run_on_roster(matches: &ArgMatches, words: Vec<String>) -> Result<u8> {
    let mut settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    let (job, extras) = read_job_and_plan(words, &mut settings)?;
    if job.is_some() {
        prompt::gather_passwords(&mut settings)?;
    }
    execute(job, &Roster::load(&settings)?, &settings, true, extras).await
}

fn read_job_and_plan(mut words: Vec<String>, settings: &mut Settings) -> Result<(Option<Job>, Extras<'static>)> {
    let plan = plan::prepare(settings)?;
    let mut target_type = None;
    if let Some(plan) = plan.as_ref().filter(|_| words.is_empty()) {
        let lack = || Error::usage("the plan's command held a secret, and was not saved").hint("type it again");
        (words, target_type) = (plan.words.clone().ok_or_else(lack)?, Some(plan.target_type.clone()));
    }
    let job = read_job(words.clone(), settings)?
        .map(|job| Job { target_type: target_type.unwrap_or(job.target_type), ..job });
    let draft = job.as_ref().map(|job| plan::Draft::open(job, &words, settings)).transpose()?.flatten();
    Ok((job, Extras { only: None, plan, draft }))
}

/// `None` for `-H`, which runs nothing.
fn read_job(mut words: Vec<String>, settings: &Settings) -> Result<Option<Job>> {
    if settings.is_on("list_hosts")? {
        return Ok(None);
    }
    let raw = settings.is_on("raw_shell")?;
    if settings.is_on(PREVIEW)? && words.len() == 1 {
        words.push("test.ping".into());
    }
    let starts_with_work = words.len() == 1 || words.first().is_some_and(|word| !raw && runtime::doc(word).is_some());
    if settings.was_typed("retry_failed") && starts_with_work {
        words.insert(0, "*".into());
    }
    // salt-ssh splits a function that comes in one word with its arguments.
    if let ([_, call], false) = (&words[..], raw) {
        let parts: Vec<String> = call.split_whitespace().map(str::to_owned).collect();
        words.splice(1.., parts);
    }
    let [target, first, rest @ ..] = &words[..] else {
        return Err(Error::usage("a target and a function are needed").hint("for example: natron ssh '*' test.ping"));
    };
    let jid = settings.text("jid")?.unwrap_or_else(job::new_jid);
    let work = if raw {
        evidence::refuse(&[DRY_RUN, FAIL_ON_DRIFT], "-r", settings)?;
        Work::Raw {
            command: words[1..].join(" "),
            sudo: settings.was_typed("ssh_sudo"),
            watched: settings.was_typed("ssh_wipe"),
        }
    } else {
        let mut arguments = evidence::arguments(first, rest, settings)?;
        undoable::add(&mut arguments, first, settings)?;
        let mut request = Request { jid: jid.clone(), function: first.clone(), arguments };
        plan::admit(&mut request, settings)?;
        Work::Function(request)
    };
    controller::admit(&work, settings.refusals())?;
    settings.admit(&[Use::Jobs])?;
    Ok(Some(Job { target: target.clone(), target_type: hosts::target_type(settings)?, jid, work }))
}

async fn execute(
    job: Option<Job>,
    roster: &Roster,
    settings: &Settings,
    keeps_records: bool,
    extras: Extras<'_>,
) -> Result<u8> {
    let Extras { only, plan, mut draft } = extras;
    let Some(job) = job else { return list_hosts(roster, settings) };
    let mut run =
        Run::prepare(job, roster, settings, |job| Ok(Frontend { keeps_records, ..frontend(job, settings)? }))?;
    run.hosts.retain(|it| only.is_none_or(|ids| ids.contains(&it.host.id)));
    plan.iter().for_each(|plan| plan.hold(&mut run));
    if settings.was_typed("retry_failed") && !run.hosts.is_empty() {
        screen::say(&run.keep_failed_hosts()?);
        if run.hosts.is_empty() {
            return Ok(0);
        }
    }
    if let Some(size) = settings.number(SUBSET)? {
        let all = run.hosts.len();
        run.keep_subset(size)?;
        screen::say(&format!("{} of {all} hosts are picked at random.", run.hosts.len()));
    }
    if settings.is_on(PREVIEW)? {
        return preview(&run, roster, settings);
    }
    let pace = pace::read(settings, run.hosts.len(), verdict::is_dry_run(&run.request))?;
    let page = Page::open(settings, &run.request, &run.plan.job.target, run.plan.policy.read_only)?;
    let mut screen = Screen::open(settings)?;
    if let Work::Function(request) = &run.plan.job.work
        && screen.suit(&request.function, settings)?
        && screen::can_show_progress()
    {
        run.hosts.iter_mut().for_each(|host| host.reports_progress = true);
    }
    if screen.options.format == Format::Bare && run.request.function == "state.render" && run.hosts.len() > 1 {
        screen.options.format = Format::Grouped;
    }
    if settings.is_on("verbose")? {
        announce(&run.request.jid, &mut screen);
    }
    let stopped_by = signals::forward_to(run.interrupt())?;
    let outcome = async {
        let recorder = run.begin(settings)?;
        let mut report = Report::start(screen, run.hosts.len(), &run.request, settings)?.with_page(page);
        let can_retry = !matches!(run.plan.job.work, Work::Bootstrap(_)) && run.request.function != "state.render";
        let has_input = run.plan.attachments.iter().any(|(kind, _)| *kind == Attachment::Input);
        report.recap.retry = (keeps_records && can_retry).then(|| retry::line(&run.request, has_input, settings));
        let show = |mut progress| {
            if let (Progress::Finished(result), true) = (&mut progress, plan::is_used(settings)) {
                draft.iter_mut().for_each(|draft| draft.add(result));
                plan::remove_digests(result);
            }
            report.add(progress);
        };
        run.execute(pace, recorder, show).await;
        if report.is_empty() {
            return report.finish().and(Err(hosts::no_match(&run.plan.target, roster)));
        }
        let status = report.finish();
        draft.map_or(Ok(()), plan::Draft::finish).and(status).map(|status| stopped_by.get().copied().unwrap_or(status))
    };
    let outcome = outcome.await;
    match (run.end(outcome.as_ref().map_or_else(exit_status_of, |status| *status)), outcome) {
        (Err(unlogged), Err(error)) => Err(unlogged.reworded(|why| format!("{}; and {why}", error.message))),
        (logged, outcome) => logged.and(outcome),
    }
}

fn frontend(job: &Job, settings: &Settings) -> Result<Frontend> {
    let request = job.describe();
    let follow = |printer: stream::Printer| {
        Stream::new(Box::new(move |id, source, lines| printer.print(id, source == Source::Stderr, lines)))
    };
    Ok(Frontend {
        stream: stream::Printer::read(STREAM, &request.function, settings)?.map(follow),
        counts_verdicts: evidence::wants_verdicts(settings)? || plan::is_used(settings),
        confirm: undoable::confirm(settings)?
            .filter(|_| evidence::applies_states(&request.function) && !verdict::is_dry_run(&request)),
        notes: notes::wanted(&request.function, settings)?,
        attachments: if settings.is_on(PREVIEW)? { Vec::new() } else { input::attachments(&request, settings)? },
        ..Frontend::new(hosts::client(settings)?.into())
    })
}

fn list_hosts(roster: &Roster, settings: &Settings) -> Result<u8> {
    let listing = map! { roster::file_path(settings)?.display().to_string() => roster.address_map()? }.into();
    let mut screen = Screen::open(settings)?;
    screen.show(|out, options| output::write_value(out, &listing, options));
    screen.close().map(|()| 0)
}

fn preview(run: &Run, roster: &Roster, settings: &Settings) -> Result<u8> {
    let (undecided, ids): (Vec<_>, Vec<_>) = run.hosts.iter().partition(|it| it.undecided);
    if run.hosts.is_empty() {
        return Err(hosts::no_match(&run.plan.target, roster));
    }
    let mut screen = Screen::open(settings)?;
    screen.show(|out, options| output::write_value(out, &ids.iter().map(|it| &it.host.id).collect(), options));
    if !undecided.is_empty() {
        let ids: Vec<_> = undecided.iter().map(|it| &*it.host.id).collect();
        screen::say(&format!("These may match too, but must be asked: {}", output::host_ranges::fold(&ids)));
    }
    screen.close().map(|()| 0)
}

/// Salt prints this among the results; a format that programs read is kept free of it.
fn announce(jid: &str, screen: &mut Screen) {
    let line = format!("Executing job with jid {jid}");
    if matches!(screen.options.format, Format::Json | Format::Jsonl | Format::Junit | Format::Yaml) {
        screen::say(&line);
    } else {
        screen.show(|out, _| write!(out, "{line}\n{}\n\n\n", "-".repeat(line.len())));
    }
}
