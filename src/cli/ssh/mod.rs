//! `natron ssh`: from the command line to a plan for the controller.

mod chronicle;
pub mod definition;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use chronicle::Chronicle;
use clap::ArgMatches;
pub use definition::define;

use super::evidence::{Evidence, SAFEGUARDS};
use super::flags::{self, is_on};
use super::report::Report;
use super::screen::{self, Screen};
use super::{DEFAULT_MAX_OUTPUT, connections, hosts, logger, prompt, signals};
use crate::config::{Role, Settings, Use};
use crate::controller::{
    self, Caching, Errand, GrainCache, Interrupt, LastRun, Mine, Pace, Plan, Progress, Visit, Work,
};
use crate::engine::{Identity, PROGRESS};
use crate::fileserver::FileRoots;
use crate::job::{self, Request};
use crate::output::{self, Format};
use crate::roster::{self, Host, Roster};
use crate::target::Target;
use crate::value::{Context, Error, Result, map};
use crate::{demo, pillar, runtime};

const DEMO_HOSTS: usize = 3;
const GRAIN_CACHE_LIFETIME: Duration = Duration::from_secs(600);

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let positional = ["TARGET", "FUNCTION", "ARGUMENT"];
    let words: Vec<String> =
        positional.iter().flat_map(|id| matches.get_many(id).into_iter().flatten()).cloned().collect();
    if matches.get_flag("demo") {
        block_on(run_on_demo(matches, words))
    } else {
        block_on(run_on_roster(matches, words))
    }
}

/// Sends another command's errand to the hosts, as if it were a job.
pub fn run_errand(target: &str, errand: Box<dyn Errand>, mut settings: Settings) -> Result<u8> {
    prompt::gather_passwords(&mut settings)?;
    let order = Order { target: target.into(), jid: job::new_jid(), work: Work::Errand(errand) };
    block_on(execute(Some(order), &Roster::load(&settings)?, &settings, None))
}

fn block_on(run: impl Future<Output = Result<u8>>) -> Result<u8> {
    let runtime = tokio::runtime::Runtime::new().context(|| "cannot start threads")?;
    let status = runtime.block_on(run);
    // A name lookup that has outlived its host's deadline must not hold up the exit.
    runtime.shutdown_background();
    status
}

async fn run_on_demo(matches: &ArgMatches, words: Vec<String>) -> Result<u8> {
    let mut typed = flags::typed(matches);
    // Only the trees and the safeguards come from a folder that is named; its logins are for other hosts.
    let named = matches.get_one::<String>("config_dir").map(|_| flags::settings(matches, "salt-ssh", Role::Master));
    let named = named.transpose()?;
    let written = named.iter().flat_map(Settings::to_map);
    typed.extend(written.filter(|(key, _)| matches!(key.as_str(), Some("file_roots" | "pillar_roots"))));
    let mut settings = Settings::from_flags(typed);
    if let Some(named) = &named {
        SAFEGUARDS.iter().for_each(|key| settings.inherit(named, key));
        settings.inherit_refusals(named);
    }
    logger::configure(&settings, "ssh_log_file")?;
    let order = Order::read(words, &settings)?;
    let demo = demo::start(DEMO_HOSTS).await?;
    screen::say(&demo.notice());
    settings.set("ssh_config_file", &demo.ssh_config_file().to_string_lossy());
    execute(order, &Roster::from_hosts(demo.roster()), &settings, None).await
}

async fn run_on_roster(matches: &ArgMatches, words: Vec<String>) -> Result<u8> {
    let mut settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    let order = Order::read(words, &settings)?;
    if order.is_some() {
        prompt::gather_passwords(&mut settings)?;
    }
    let source =
        format!("{:?} {:?}", settings.list("roster")?, std::path::absolute(roster::file_path(&settings)?).ok());
    let last_run = order.as_ref().map(|order| LastRun::new(settings.cache_dir(), &source, &order.work));
    execute(order, &Roster::load(&settings)?, &settings, last_run).await
}

/// What the words of the command line ask for.
struct Order {
    target: String,
    jid: String,
    work: Work,
}

impl Order {
    /// `None` for `-H`, which runs nothing.
    fn read(mut words: Vec<String>, settings: &Settings) -> Result<Option<Self>> {
        if is_on(settings, "list_hosts")? {
            return Ok(None);
        }
        let raw = is_on(settings, "raw_shell")?;
        let starts_with_work =
            words.len() == 1 || words.first().is_some_and(|word| !raw && runtime::doc(word).is_some());
        if settings.was_typed("retry_failed") && starts_with_work {
            words.insert(0, "*".into());
        }
        // salt-ssh splits a function that comes in one word with its arguments.
        if let ([_, call], false) = (&words[..], raw) {
            let parts: Vec<String> = call.split_whitespace().map(str::to_owned).collect();
            words.splice(1.., parts);
        }
        let [target, first, rest @ ..] = &words[..] else {
            return Err(
                Error::usage("a target and a function are needed").hint("for example: natron ssh '*' test.ping")
            );
        };
        let jid = settings.text("jid")?.unwrap_or_else(job::new_jid);
        let work = if raw {
            Work::Raw {
                command: words[1..].join(" "),
                sudo: settings.was_typed("ssh_sudo"),
                watched: settings.was_typed("ssh_wipe"),
            }
        } else {
            let arguments = job::arguments_from_words(rest, &flags::no_parse(settings)?);
            settings.refusals().admit_call(first, &arguments)?;
            Work::Function(Request { jid: jid.clone(), function: first.clone(), arguments })
        };
        settings.admit(&[Use::Ssh, Use::Jobs])?;
        Ok(Some(Self { target: target.clone(), jid, work }))
    }
}

/// Without a `last_run`, nothing is kept on this machine.
async fn execute(
    order: Option<Order>,
    roster: &Roster,
    settings: &Settings,
    mut last_run: Option<LastRun>,
) -> Result<u8> {
    let Some(order) = order else { return list_hosts(roster, settings) };
    let target = hosts::target(&order.target, roster, settings)?;
    let evidence = Evidence::open(&order.work, &order.jid, &order.target, settings)?;
    let plan = Arc::new(evidence.adapt(plan(order.work, target, roster, settings, last_run.is_some())?));
    let mut visits = visits(&plan, roster, settings)?;
    if settings.was_typed("retry_failed") && !visits.is_empty() {
        let last_run = last_run.as_mut().ok_or_else(|| Error::usage("--demo keeps no record for --retry-failed"))?;
        screen::say(&last_run.narrow(&mut visits, &plan.target)?);
        if visits.is_empty() {
            return Ok(0);
        }
    }
    let pace = pace(settings, visits.len())?;
    let page = evidence.page(settings)?;
    let mut screen = Screen::open(settings)?;
    if let Work::Function(request) = &plan.work
        && screen.suit(&request.function, settings)?
        && screen::can_show_progress()
    {
        for visit in &mut visits {
            visit.host.minion_opts.insert(PROGRESS.into(), true.into());
        }
    }
    if is_on(settings, "verbose")? {
        announce(&order.jid, &mut screen);
    }
    warn_of_unused_sudo(&plan.work, &visits);

    let target = (order.target.as_str(), &*hosts::target_type(settings)?);
    let stopped_by = signals::forward_to(&plan.interrupt)?;
    let all_at_once = is_on(settings, "static")?;
    let begun = evidence.begin(&mut visits);
    let start = |()| Chronicle::start(&order.jid, &plan.work, target, &mut visits, last_run.is_some(), settings);
    let chronicle = match begun.and_then(start) {
        Ok(chronicle) => chronicle,
        Err(error) => return evidence.end(Err(error)),
    };
    let mut report = Report::start(screen, visits.len(), all_at_once).with_page(page);
    let mut last_run = last_run.filter(|_| !visits.is_empty());
    if let Some(last_run) = &mut last_run {
        last_run.begin(&visits);
    }
    let on_progress = |progress: Progress| {
        if let (Some(last_run), Progress::Finished(result)) = (&mut last_run, &progress) {
            last_run.note(result, &plan.target);
        }
        chronicle.iter().for_each(|chronicle| chronicle.note(&progress));
        if let Progress::Finished(result) = &progress {
            plan.trail.finished(result);
        }
        report.add(progress);
    };
    controller::run(plan.clone(), visits, pace, on_progress).await;
    chronicle.into_iter().for_each(Chronicle::finish);
    if let Some(last_run) = last_run {
        last_run.record();
    }
    if report.is_empty() {
        return evidence.end(report.finish().and(Err(hosts::no_match(&plan.target, roster))));
    }
    evidence.end(report.finish().map(|status| stopped_by.get().copied().unwrap_or(status)))
}

fn list_hosts(roster: &Roster, settings: &Settings) -> Result<u8> {
    let listing = map! { roster::file_path(settings)?.display().to_string() => roster.address_map()? }.into();
    let mut screen = Screen::open(settings)?;
    screen.show(|out, options| output::write_value(out, &listing, options));
    screen.close().map(|()| 0)
}

fn plan(work: Work, target: Target, roster: &Roster, settings: &Settings, may_cache: bool) -> Result<Plan> {
    let mut caching = Caching::Keep;
    for (key, choice) in
        [("regen_thin", Caching::Replace), ("ssh_wipe", Caching::Wipe), ("rand_thin_dir", Caching::Private)]
    {
        if is_on(settings, key)? {
            caching = choice;
        }
    }
    let lifetime = settings.seconds("ssh_grain_cache_time")?.unwrap_or(GRAIN_CACHE_LIFETIME);
    let (pillar, mut opts) = (pillar::Source::new(settings)?, settings.for_hosts());
    if pillar.is_empty() {
        opts.insert(Identity::NO_PILLAR.into(), true.into());
    }
    Ok(Plan {
        keeper: if may_cache { connections::keeper(settings)? } else { None },
        stream: stream::read(&work, settings)?,
        work,
        target,
        client: hosts::client(settings)?,
        files: FileRoots::new(settings.file_roots()?).with_rules(settings)?.into(),
        extra_filerefs: controller::extra_filerefs(settings)?,
        opts,
        pillar,
        mine: Mine::new(roster.shared_hosts(), roster.target_options(settings)?),
        grain_cache: GrainCache::new(settings.cache_dir(), if may_cache { lifetime } else { Duration::ZERO }),
        payloads: super::bundle::payloads(settings)?,
        caching,
        closes_kept: is_on(settings, "ssh_wipe")?,
        max_output: settings.size("ssh_max_output")?.unwrap_or(DEFAULT_MAX_OUTPUT),
        deadline: settings.seconds("ssh_deadline")?.filter(|deadline| !deadline.is_zero()),
        always_pre_flight: is_on(settings, "ssh_run_pre_flight")?,
        deploy_key: is_on(settings, "ssh_key_deploy")?,
        interrupt: Interrupt::default(),
        trail: Arc::default(),
    })
}

fn visits(plan: &Plan, roster: &Roster, settings: &Settings) -> Result<Vec<Visit>> {
    let selection = roster.select(&plan.target, settings)?;
    if is_on(settings, "ssh_update_roster")? {
        selection
            .matched
            .iter()
            .filter(|host| host.direct)
            .try_for_each(|host| add_to_roster(host.clone(), settings))?;
    }
    let decided = selection.matched.into_iter().map(|host| Visit { host, undecided: false });
    let mut visits: Vec<_> =
        decided.chain(selection.undecided.into_iter().map(|host| Visit { host, undecided: true })).collect();
    if !is_on(settings, "refresh_cache")? {
        visits.retain(|visit| !visit.is_ruled_out(plan));
    }
    for Visit { host, .. } in &mut visits {
        let admitted = host.refusals.admit(&[Use::Ssh]).and_then(|()| match &plan.work {
            Work::Function(Request { function, arguments, .. }) => {
                host.refusals.admit(&[Use::Jobs]).and_then(|()| host.refusals.admit_call(function, arguments))
            }
            Work::Raw { .. } | Work::Errand(_) => Ok(()),
        });
        host.refusal = host.refusal.take().or(admitted.err());
    }
    if let Work::Errand(errand) = &plan.work {
        visits.iter_mut().for_each(|visit| errand.admit(&mut visit.host));
    }
    Ok(visits)
}

fn add_to_roster(mut host: Host, settings: &Settings) -> Result<()> {
    // Whoever types a password at a prompt does not expect to find it in a file.
    if is_on(settings, "ssh_askpass")? {
        host.login.password = None;
    }
    roster::update(settings, &host)
}

fn pace(settings: &Settings, hosts: usize) -> Result<Pace> {
    let share = |key| Ok::<_, Error>(flags::read(settings, key, definition::share)?.map(|share| share.of(hosts)));
    let at_once = [settings.number("ssh_max_procs")?, share("ssh_batch_size")?].into_iter().flatten().min();
    let max_failures = share("ssh_max_failures")?;
    if max_failures.is_some() && at_once.is_none() {
        return Err(Error::usage("--max-failures needs --batch-size").hint("without it, all hosts start at once"));
    }
    Ok(Pace { at_once, max_failures })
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

fn warn_of_unused_sudo(work: &Work, visits: &[Visit]) {
    if matches!(work, Work::Raw { sudo: false, .. }) && visits.iter().any(|visit| visit.host.sudo) {
        log::warn!("-r runs as the login user, whatever the roster's sudo says; add --sudo to go through sudo");
    }
}
