//! One host's part in a run, from login to result.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc::Sender;

use super::blocking::blocking;
use super::cancel::{Cancel, Heartbeats, silence_limit};
use super::confirm::Confirm;
use super::fallback::Fallback;
use super::mine::Gather;
use super::outcome::Answer;
use super::plan::JobPlan;
use super::raw::Runner;
use super::serve::{AskMine, AskPeer, Server};
use super::session::Session;
use super::shell::Script;
use super::{Caching, HostEvent, Work, audit, deploy, interactive, kept, key_deploy, logins, pre_flight};
use crate::base::job::{Argument, HostResult, Request, Return};
use crate::base::target::{ANY_GRAIN, KnownGrains};
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::extensions::TreeExtensions;
use crate::engine::{Attachment, Identity, JobPolicy, Notes, PeerRequest, PillarRequest, small_thin};
use crate::master::audit::Purpose;
use crate::roster::Host;
use crate::ssh::{Connection, Route};
use crate::thin::protocol::Setup;

pub struct HostRun {
    pub host: Host,
    /// Only the host's own grains can tell whether the target matches it.
    pub undecided: bool,
    pub reports_progress: bool,
    /// For this host alone, beside the job's.
    pub arguments: Vec<Argument>,
}

impl HostRun {
    pub fn new(host: Host, undecided: bool) -> Self {
        Self { host, undecided, reports_progress: false, arguments: Vec::new() }
    }

    /// `None` if the host turns out not to match.
    pub async fn run(&self, plan: &Arc<JobPlan>, events: Sender<HostEvent>) -> Option<HostResult> {
        let cancel = Cancel::starting_now(plan.interrupt.clone(), plan.deadline);
        let mut server = server(plan, self.identity(plan), Some(events));
        let streaming = plan.stream.as_ref().map(|stream| stream.sink(&self.host.id, plan.max_output));
        server.sink = streaming.as_ref().map(|(sink, _)| sink.clone());
        server.attachments.clone_from(&plan.attachments);
        let answer =
            self.connect_and_work(plan, &server, &cancel).await.unwrap_or_else(|error| Some(Answer::of_error(error)));
        let seconds = cancel.elapsed().as_secs_f64();
        if let Some((sink, showing)) = streaming {
            sink.close();
            let _ = showing.await;
        }
        if answer.is_none() {
            plan.trail.left(&self.host.id, Purpose::Job, "not_matched", Map::new);
        }
        let mut answer = answer?.with_progress(&server.progress);
        if let Some(confirm) = &plan.confirm {
            let ask = |request| Box::pin(self.run_afresh(plan, request, confirm.login_timeout()));
            confirm.follow(&plan.job.jid, &mut answer, &plan.interrupt, ask).await;
        }
        if answer.error.is_some()
            && plan.policy.notes != Notes::None
            && let Value::Map(reports) = &mut answer.value
        {
            tokio::task::block_in_place(|| server.access.suggest_sources(reports));
        }
        Some(answer.without(&server.access.secrets).for_host(&self.host.id, seconds))
    }

    /// Whether recently cached grains show that there is no need to log in.
    pub fn is_ruled_out(&self, plan: &JobPlan) -> bool {
        self.undecided
            && plan
                .grain_cache
                .recall(&self.host, &plan.target.grain_names())
                .is_some_and(|grains| self.matches(plan, &grains) == Ok(Some(false)))
    }

    /// `None` if the answer hangs on the pillar.
    fn matches(&self, plan: &JobPlan, grains: &Map) -> Result<Option<bool>> {
        plan.target.matches(&self.host.id, &KnownGrains { values: grains, complete: true })
    }

    async fn connect(&self, plan: &JobPlan, cancel: &Cancel, purpose: Purpose) -> Result<(Route, Arc<Connection>)> {
        self.host.refusal.clone().map_or(Ok(()), Err)?;
        let route = plan.client.route(&self.host.login)?;
        audit::approach(plan, &self.host, &route, purpose)?;
        let connection = cancel.guard(kept::connect(plan, &self.host, &route)).await?;
        audit::login(plan, &self.host, &connection, purpose)?;
        if let Some(fingerprint) = connection.host_key_fingerprint() {
            let means = if connection.used_password() { "password" } else { "key" };
            let when = if connection.is_reused() { "still " } else { "" };
            log::info!("{}: {when}logged in as {} by {means}; the host key is {fingerprint}", self.host.id, route.user);
        }
        Ok((route, connection))
    }

    async fn connect_and_work(&self, plan: &JobPlan, server: &Server, cancel: &Cancel) -> Result<Option<Answer>> {
        let (route, connection) = self.connect(plan, cancel, Purpose::Job).await?;
        let answer = self.work(plan, server, cancel, &route, &connection).await;
        logins::release(connection).await;
        answer
    }

    async fn work(
        &self,
        plan: &JobPlan,
        server: &Server,
        cancel: &Cancel,
        route: &Route,
        connection: &Connection,
    ) -> Result<Option<Answer>> {
        let host = &self.host;
        let runner = Runner { connection, cancel, max_output: plan.max_output, sink: None };
        let stub = deploy::stub_for(host, &route.user, plan.caching);
        let pre_flight_due = pre_flight::is_due(&runner, host, &stub, plan.always_pre_flight).await?;
        if pre_flight_due && !plan.always_pre_flight {
            // Only a thin that starts anew makes the folder which says that the script has run.
            connection.unpark().await?;
        }

        // Nothing of the user's runs on a host until it is known to match.
        let mut session = None;
        if self.undecided {
            // A thin left in place would tell the next run that the pre-flight script has run.
            let caching = if pre_flight_due { Caching::Private } else { plan.caching };
            let mut asked = self.start_session(plan, server.clone(), &runner, route, caching, None).await?;
            if !self.ask_whether_matched(plan, server, cancel, &mut asked).await? {
                asked.leave().await;
                return Ok(None);
            }
            session = Some(asked).filter(|_| !pre_flight_due && host.pre_hook.is_none());
        }
        plan.grain_cache.forget(host);
        if plan.deploy_key && host.login.password.is_some() {
            key_deploy::authorize(&runner, &plan.client.public_key(route)?).await?;
        }
        if let Some(failure) = pre_flight::prepare(&runner, host, pre_flight_due).await? {
            return Ok(Some(failure));
        }

        let resume = async |session, only_job| match session {
            Some(session) => Ok(session),
            None => self.start_session(plan, server.clone(), &runner, route, plan.caching, only_job).await,
        };
        Ok(Some(match &plan.job.work {
            Work::Function(request) => {
                let own = Request { arguments: [&request.arguments[..], &self.arguments].concat(), ..request.clone() };
                let outcome = match resume(session, Some(&own)).await {
                    Ok(mut session) => session.run(own, true, cancel).await?,
                    Err(no_thin) => {
                        let (identity, runner) =
                            (&self.identity(plan), Runner { sink: server.sink.as_ref(), ..runner });
                        let heartbeats = heartbeats(&plan.job.work, route, host, false);
                        let fallback = Fallback { plan, host, identity, route, runner, heartbeats };
                        Ok(Box::pin(fallback.run(&own, no_thin)).await?)
                    }
                };
                Answer::of_function(&request.function, outcome)
            }
            Work::Bootstrap(bootstrap) => {
                Answer::of(bootstrap.run(host, resume(session, None).await?, cancel).await?, 0)
            }
            Work::Copy(copy) => {
                Answer::of(Box::pin(copy.run(&host.id, resume(session, None).await?, cancel)).await?, 0)
            }
            Work::Shell(console) => {
                Answer::of(Value::Null, cancel.guard(Box::pin(interactive::run(connection, host, &**console))).await?)
            }
            Work::Raw { command, sudo, watched } => {
                drop(session);
                let runner = Runner { sink: server.sink.as_ref(), ..runner };
                let (sudo, watched) = (*sudo && host.sudo, *watched && !host.disable_wipe);
                let input = plan.attachments.iter().find(|it| it.0 == Attachment::Input).map(|it| it.1.clone());
                if input.is_some() && (sudo || watched || host.tty) {
                    return Err(Error::unsupported("-r takes no input through sudo, with --wipe or on a terminal")
                        .hint("use cmd.run in its place"));
                }
                let output = if sudo || (watched && !host.tty) {
                    let heartbeats = heartbeats(&plan.job.work, route, host, true).filter(|_| watched);
                    runner.run_watched(host, "", command, sudo, heartbeats).await?
                } else {
                    runner.run(command, input.unwrap_or_default(), host.tty).await?
                };
                Answer::of_command(output, ErrorKind::Failed, "the command")
            }
        }))
    }

    /// Runs a function through a login that nothing else has used. The outer error is that login's.
    pub(super) async fn run_afresh(
        &self,
        plan: &Arc<JobPlan>,
        request: Request,
        login_timeout: Duration,
    ) -> Result<Result<Return>> {
        let mut login = self.host.login.clone();
        // The system's ssh could share an older connection.
        login.options.insert(0, "ControlPath=none".into());
        let (route, cancel) = (plan.client.route(&login)?, &Cancel::starting_now(plan.interrupt.clone(), None));
        let connection = tokio::time::timeout(login_timeout, plan.client.connect(&route)).await;
        let connection = connection.map_err(|_| Error::new(ErrorKind::Unreachable, "no login in time"))??;
        let runner = Runner { connection: &connection, cancel, max_output: plan.max_output, sink: None };
        let work = async {
            let server = server(plan, self.identity(plan), None);
            self.start_session(plan, server, &runner, &route, plan.caching, None)
                .await?
                .run(request, true, cancel)
                .await
        };
        let outcome = work.await;
        connection.close().await;
        outcome
    }

    /// Logs in only to run `mine_functions`. Returns the host's grains.
    async fn update_mine(&self, plan: &Arc<JobPlan>) -> Result<Map> {
        let mut identity = self.identity(plan);
        identity.policy.typed_mine_function = typed_function(&plan.job.work);
        let grains =
            self.run_for_another(plan, identity, &[Request::own("mine.update"), Request::own("grains.items")]).await?;
        grains.as_map().cloned().ok_or_else(|| Error::protocol("the host's grains are not a map"))
    }

    /// Logs in on another host's behalf. Returns the last function's value.
    async fn run_for_another(
        &self,
        plan: &Arc<JobPlan>,
        mut identity: Identity,
        requests: &[Request],
    ) -> Result<Value> {
        (identity.policy.has_input, identity.policy.has_local_script) = (false, false);
        let (cancel, server) =
            (&Cancel::starting_now(plan.interrupt.clone(), plan.deadline), server(plan, identity, None));
        let (route, connection) = self.connect(plan, cancel, server.purpose()).await?;
        let runner = Runner { connection: &connection, cancel, max_output: plan.max_output, sink: None };
        let work = async {
            let stub = deploy::stub_for(&self.host, &route.user, plan.caching);
            let pre_flight_due = pre_flight::is_due(&runner, &self.host, &stub, false).await?;
            let caching = if pre_flight_due { Caching::Private } else { plan.caching };
            let (mut session, mut value) =
                (self.start_session(plan, server, &runner, &route, caching, None).await?, Value::Null);
            for (index, request) in requests.iter().enumerate() {
                value = session.run(request.clone(), index + 1 == requests.len(), cancel).await??.value;
            }
            Ok(value)
        };
        let value = work.await;
        logins::release(connection).await;
        value
    }

    async fn start_session(
        &self,
        plan: &JobPlan,
        server: Server,
        runner: &Runner<'_>,
        route: &Route,
        caching: Caching,
        only_job: Option<&Request>,
    ) -> Result<Session> {
        let wipes = kept::wipes(caching, &self.host);
        let usual = heartbeats(&plan.job.work, route, &self.host, wipes);
        let heartbeats = plan.confirm.as_ref().map(Confirm::heartbeats).or(usual);
        let kept_for = runner.connection.kept_for().filter(|_| !wipes);
        let mut stub = deploy::stub_for(&self.host, &route.user, caching);
        (stub.stays, stub.timeout) = (kept_for.is_some(), heartbeats.filter(|_| wipes).map(silence_limit));
        let identity = server.access.identity_for_host();
        stub.may_be_small = !stub.stays && only_job.is_some_and(|request| small_thin::can_run(request, &identity));
        let starting = async {
            if stub.stays
                && let Some((channel, arch)) = runner.connection.resume().await?
            {
                log::debug!("{}: its thin is still running", self.host.id);
                return Ok(Script::resumed(channel, arch));
            }
            deploy::start_thin(runner.connection, &self.host, stub, &plan.payloads).await
        };
        let ready = runner.cancel.guard(starting).await?;
        audit::thin(plan, &server, &ready).await;
        let setup = self.setup(identity, heartbeats);
        let mut session = Session::new(ready, setup, heartbeats.map(|(interval, _)| interval), server)?;
        session.kept_for = kept_for;
        Ok(session)
    }

    async fn ask_whether_matched(
        &self,
        plan: &JobPlan,
        server: &Server,
        cancel: &Cancel,
        session: &mut Session,
    ) -> Result<bool> {
        let names = plan.target.grain_names();
        let grains = ask_for_grains(&names, cancel, session).await?;
        if let Some(matched) = self.matches(plan, &grains)? {
            if !matched {
                plan.grain_cache.remember(&self.host, &names, grains);
            }
            return Ok(matched);
        }
        let all = ask_for_grains(&[ANY_GRAIN.into()], cancel, session).await?;
        let pillar =
            cancel.guard(server.clone().pillar(PillarRequest { grains: all, ..PillarRequest::default() })).await?;
        if let Some(errors) = pillar.get("_errors") {
            return Err(Error::execution(format!("its pillar is broken, so the target cannot be matched: {errors}")));
        }
        let known = |values| KnownGrains { values, complete: true };
        Ok(plan.target.matches_with_pillar(&self.host.id, &known(&grains), &known(&pillar))? == Some(true))
    }

    /// The roster's settings win over the master's.
    fn identity(&self, plan: &JobPlan) -> Identity {
        let host = &self.host;
        let mut opts = plan.opts.clone();
        opts.extend(host.minion_opts.clone());
        let (leaves_no_trace, reports_progress) = (kept::wipes(plan.caching, host), self.reports_progress);
        let mut policy = JobPolicy { leaves_no_trace, reports_progress, ..plan.policy.clone() };
        policy.refusals.extend(&host.refusals);
        if !host.mine_functions.is_empty() {
            let mut functions = opts.get("mine_functions").and_then(Value::as_map).cloned().unwrap_or_default();
            functions.extend(host.mine_functions.clone());
            opts.insert("mine_functions".into(), functions.into());
        }
        let withheld = plan.sources.files.withheld_from(&host.id, &host.grains);
        let extensions = TreeExtensions::Listed(withheld.leave_out_of(plan.extensions.clone()));
        Identity { id: host.id.clone(), grains: host.grains.clone(), opts, policy, extensions, ..Identity::default() }
    }

    fn setup(&self, identity: Identity, heartbeats: Option<Heartbeats>) -> Setup {
        let host = &self.host;
        Setup {
            identity,
            path: host.set_path.clone(),
            umask: host.umask,
            log_level: log::max_level().to_string(),
            silence_limit: heartbeats.map(silence_limit),
        }
    }
}

async fn ask_for_grains(names: &[String], cancel: &Cancel, session: &mut Session) -> Result<Map> {
    let mut arguments: Vec<_> =
        names.iter().map(|name| Argument { name: None, value: name.into(), spelling: None }).collect();
    arguments.push(Argument { name: Some("default".into()), value: Value::Null, spelling: None });
    let wants_all = names.iter().any(|name| name == ANY_GRAIN);
    let (function, arguments) = if wants_all { ("grains.items", Vec::new()) } else { ("grains.item", arguments) };
    let request = Request { jid: String::new(), function: function.into(), arguments };
    let Value::Map(mut grains) = session.run(request, false, cancel).await??.value else {
        return Err(Error::protocol("the host's grains are not a map"));
    };
    grains.retain(|_, value| !value.is_null());
    Ok(grains)
}

fn heartbeats(work: &Work, route: &Route, host: &Host, wipes: bool) -> Option<Heartbeats> {
    const FREQUENT: Heartbeats = (Duration::from_secs(10), 4);
    // Bootstrap holds a lock on the host, which a dead connection must not keep for long.
    if let Work::Bootstrap(_) = work {
        return Some(FREQUENT);
    }
    // Without them, a cut network would leave the thin there for ever.
    let interval = host.login.keepalive_interval.filter(|interval| !interval.is_zero()).unwrap_or(FREQUENT.0);
    route.keepalive.or(wipes.then_some((interval, host.login.keepalive_count_max.unwrap_or(FREQUENT.1))))
}

fn server(plan: &Arc<JobPlan>, identity: Identity, events: Option<Sender<HostEvent>>) -> Server {
    let (sources, plan, for_peers) = (plan.sources.clone(), plan.clone(), plan.clone());
    let peer: AskPeer = Arc::new(move |asker, request| ask_peer(for_peers.clone(), asker, request));
    let mine: AskMine = Arc::new(move |asker, request| {
        let plan = plan.clone();
        Box::pin(async move { plan.mine.answer(&asker, request, |host| gather_mine(plan.clone(), host)).await })
    });
    Server::new(sources, mine, peer, identity, events)
}

fn ask_peer(plan: Arc<JobPlan>, asker: String, request: PeerRequest) -> BoxFuture<'static, Result<Value>> {
    Box::pin(async move {
        let Some(host) = plan.peers.signer(&asker, &request)? else {
            return blocking(move || plan.peers.sign_here(&asker, &request, plan.policy.read_only)).await;
        };
        let (host_run, _turn) = (HostRun::new(host.clone(), false), plan.peers.turn().await);
        let identity = Identity { published: Some(map! { "id" => asker }), ..host_run.identity(&plan) };
        let answer = Box::pin(host_run.run_for_another(&plan, identity, &[request.to_request()])).await;
        plan.trail.left(
            &host.id,
            Purpose::Peer,
            answer.as_ref().map_or_else(|error| error.kind.name(), |_| "ok"),
            Map::new,
        );
        answer.map_err(|error| error.at(format_args!("ca_server {}", host.id)))
    })
}

fn gather_mine(plan: Arc<JobPlan>, host: Host) -> Gather {
    Box::pin(async move {
        let host_run = HostRun::new(host, false);
        // The whole roster may be waiting for its turn, so the large future is made only now.
        let grains = Box::pin(host_run.update_mine(&plan)).await;
        let outcome = grains.as_ref().map_or_else(|error| error.kind.name(), |_| "ok");
        plan.trail.left(&host_run.host.id, Purpose::Mine, outcome, Map::new);
        let mut grains = grains?;
        grains.extend(host_run.host.grains);
        Ok(grains.into())
    })
}

/// A host can make others run only their `mine_functions`. The user may name any function.
fn typed_function(work: &Work) -> Option<String> {
    let Work::Function(request) = work else { return None };
    let named = request.arguments.iter().find(|argument| argument.name.as_deref() == Some("fun"));
    let argument = named.or(request.arguments.iter().filter(|argument| argument.name.is_none()).nth(1))?;
    argument.value.as_str().filter(|_| request.function == "mine.get").map(Into::into)
}
