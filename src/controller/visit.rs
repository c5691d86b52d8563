//! One host's part in a run, from login to result.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc::Sender;

use super::halt::{Halt, Heartbeats, silence_limit};
use super::outcome::Answer;
use super::raw::Runner;
use super::serve::Server;
use super::session::Session;
use super::shell::Script;
use super::{
    Caching, GrainCache, HostEvent, Interrupt, Mine, Stream, deploy, kept, key_deploy, payload, pre_flight, witness,
};
use crate::audit::{Purpose, Trail};
use crate::engine::{Identity, OUTPUT, PillarRequest};
use crate::fileserver::FileRoots;
use crate::job::{Argument, HostResult, Request};
use crate::modules::mine::TYPED_FUNCTION;
use crate::pillar;
use crate::roster::Host;
use crate::ssh::keeper::Keeper;
use crate::ssh::{Client, Connection, Route};
use crate::target::{ANY_GRAIN, KnownGrains, Target};
use crate::thin::protocol::Setup;
use crate::value::{Error, ErrorKind, Map, Result, Value};

pub enum Work {
    Function(Request),
    /// A command for the login shell. It goes through sudo only if `sudo` is set here as well as for the host.
    Raw {
        command: String,
        sudo: bool,
        /// It must not outlast its connection, so the host needs `/bin/sh`.
        watched: bool,
    },
    Errand(Box<dyn Errand>),
}

impl Work {
    fn heartbeats(&self, route: &Route, host: &Host, wipes: bool) -> Option<Heartbeats> {
        const BRISK: Heartbeats = (Duration::from_secs(10), 4);
        // An errand may hold a lock on the host, which a dead connection must not keep for long.
        if let Self::Errand(_) = self {
            return Some(BRISK);
        }
        // Without them, a cut network would leave the thin there for ever.
        let interval = host.login.keepalive_interval.filter(|interval| !interval.is_zero()).unwrap_or(BRISK.0);
        route.keepalive.or(wipes.then_some((interval, host.login.keepalive_count_max.unwrap_or(BRISK.1))))
    }

    fn program(&self) -> &'static str {
        if let Self::Errand(errand) = self { errand.program() } else { payload::THIN }
    }
}

/// Work that takes several requests, to a payload of its choice.
pub trait Errand: Send + Sync {
    fn program(&self) -> &'static str;

    /// A name and arguments, as a function would have. A dry run has `test=True`.
    fn describe(&self) -> (String, Vec<Argument>);

    /// Adapts a selected host before the login, or gives it a `refusal`.
    fn admit(&self, host: &mut Host);

    /// Returns the host's result.
    fn run<'a>(&'a self, host: &'a Host, session: Session, halt: &'a Halt) -> BoxFuture<'a, Result<Value>>;
}

/// What is the same for every host of a run.
pub struct Plan {
    pub work: Work,
    pub target: Target,
    pub client: Client,
    /// `None` if no kept connection is to be used.
    pub keeper: Option<Keeper>,
    pub stream: Option<Stream>,
    pub files: Arc<FileRoots>,
    /// What hosts may have of them beside what their jobs name.
    pub extra_filerefs: Vec<String>,
    /// The master's settings that hosts get.
    pub opts: Map,
    pub pillar: pillar::Source,
    pub mine: Mine,
    pub grain_cache: GrainCache,
    pub payloads: payload::Payloads,
    pub caching: Caching,
    /// `--wipe` was asked for, even if `caching` says otherwise.
    pub closes_kept: bool,
    pub max_output: u64,
    pub deadline: Option<Duration>,
    pub always_pre_flight: bool,
    pub deploy_key: bool,
    pub interrupt: Interrupt,
    pub trail: Arc<Trail>,
}

pub struct Visit {
    pub host: Host,
    /// Only the host's own grains can tell whether the target matches it.
    pub undecided: bool,
}

impl Visit {
    /// `None` if the host turns out not to match.
    pub async fn run(&self, plan: &Arc<Plan>, events: Sender<HostEvent>) -> Option<HostResult> {
        let halt = Halt::starting_now(plan.interrupt.clone(), plan.deadline);
        let mut server = Server::new(plan.clone(), self.identity(plan), Some(events));
        let streaming = plan.stream.as_ref().map(|stream| stream.tap(&self.host.id, plan.max_output));
        server.tap = streaming.as_ref().map(|(tap, _)| tap.clone());
        let answer = self.connect_and_work(&server, &halt).await.unwrap_or_else(|error| Some(Answer::of_error(error)));
        let seconds = halt.elapsed().as_secs_f64();
        if let Some((tap, showing)) = streaming {
            tap.close();
            let _ = showing.await;
        }
        if answer.is_none() {
            plan.trail.left(&self.host.id, Purpose::Job, "not_matched", Map::new);
        }
        Some(answer?.with_account(&server.account).without(&server.access.secrets).for_host(&self.host.id, seconds))
    }

    /// Whether recently cached grains show that there is no need to log in.
    pub fn is_ruled_out(&self, plan: &Plan) -> bool {
        self.undecided
            && plan
                .grain_cache
                .recall(&self.host, &plan.target.grain_names())
                .is_some_and(|grains| self.matches(plan, &grains) == Ok(Some(false)))
    }

    /// `None` if the answer hangs on the pillar.
    fn matches(&self, plan: &Plan, grains: &Map) -> Result<Option<bool>> {
        plan.target.matches(&self.host.id, &KnownGrains { values: grains, complete: true })
    }

    async fn connect(&self, plan: &Plan, halt: &Halt, purpose: Purpose) -> Result<(Route, Connection)> {
        self.host.refusal.clone().map_or(Ok(()), Err)?;
        let route = plan.client.route(&self.host.login)?;
        witness::approach(plan, &self.host, &route, purpose)?;
        let connection = halt.guard(kept::connect(plan, &self.host, &route)).await?;
        witness::login(plan, &self.host, &connection, purpose)?;
        if let Some(fingerprint) = connection.host_key_fingerprint() {
            let means = if connection.used_password() { "password" } else { "key" };
            let when = if connection.is_reused() { "still " } else { "" };
            log::info!("{}: {when}logged in as {} by {means}; the host key is {fingerprint}", self.host.id, route.user);
        }
        Ok((route, connection))
    }

    async fn connect_and_work(&self, server: &Server, halt: &Halt) -> Result<Option<Answer>> {
        let (route, connection) = self.connect(&server.plan, halt, Purpose::Job).await?;
        let answer = self.work(server, halt, &route, &connection).await;
        connection.close().await;
        answer
    }

    async fn work(
        &self,
        server: &Server,
        halt: &Halt,
        route: &Route,
        connection: &Connection,
    ) -> Result<Option<Answer>> {
        let (host, plan) = (&self.host, &*server.plan);
        let runner = Runner { connection, halt, max_output: plan.max_output, tap: None };
        let stub = deploy::stub_for(plan.work.program(), host, &route.user, plan.caching);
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
            let mut asked = self.start_session(server.clone(), &runner, route, caching).await?;
            if !self.ask_whether_matched(server, halt, &mut asked).await? {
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

        let resume = async |session| match session {
            Some(session) => Ok(session),
            None => self.start_session(server.clone(), &runner, route, plan.caching).await,
        };
        Ok(Some(match &plan.work {
            Work::Function(request) => {
                Answer::of_function(&request.function, resume(session).await?.run(request.clone(), true, halt).await?)
            }
            Work::Errand(errand) => {
                let value = errand.run(host, resume(session).await?, halt).await?;
                Answer { value, retcode: Some(0), error: None, masked: None }
            }
            Work::Raw { command, sudo, watched } => {
                drop(session);
                let runner = Runner { tap: server.tap.as_ref(), ..runner };
                let (sudo, watched) = (*sudo && host.sudo, *watched && !host.disable_wipe);
                let output = if sudo || (watched && !host.tty) {
                    let heartbeats = plan.work.heartbeats(route, host, true).filter(|_| watched);
                    runner.run_watched(host, command, sudo, heartbeats).await?
                } else {
                    runner.run(command, Bytes::new(), host.tty).await?
                };
                Answer::of_command(output, ErrorKind::Failed, "the command")
            }
        }))
    }

    /// Logs in only to run `mine_functions`, and `also` if it is given. Returns the host's grains.
    pub async fn update_mine(&self, plan: &Arc<Plan>, also: Option<String>) -> Result<Map> {
        let halt = &Halt::starting_now(plan.interrupt.clone(), plan.deadline);
        let (route, connection) = self.connect(plan, halt, Purpose::Mine).await?;
        let runner = Runner { connection: &connection, halt, max_output: plan.max_output, tap: None };
        let mut identity = self.identity(plan);
        identity.opts.extend(also.map(|function| (TYPED_FUNCTION.into(), function.into())));
        let job = |function: &str| Request { jid: String::new(), function: function.into(), arguments: Vec::new() };
        let work = async {
            let stub = deploy::stub_for(payload::THIN, &self.host, &route.user, plan.caching);
            let pre_flight_due = pre_flight::is_due(&runner, &self.host, &stub, false).await?;
            let caching = if pre_flight_due { Caching::Private } else { plan.caching };
            let server = Server::new(plan.clone(), identity, None);
            let mut session = self.start_session(server, &runner, &route, caching).await?;
            session.run(job("mine.update"), false, halt).await??;
            session.run(job("grains.items"), true, halt).await?
        };
        let grains = work.await;
        connection.close().await;
        grains?.value.as_map().cloned().ok_or_else(|| Error::protocol("the host's grains are not a map"))
    }

    async fn start_session(
        &self,
        server: Server,
        runner: &Runner<'_>,
        route: &Route,
        caching: Caching,
    ) -> Result<Session> {
        let wipes = kept::wipes(caching, &self.host);
        let heartbeats = server.plan.work.heartbeats(route, &self.host, wipes);
        let kept_for = runner.connection.kept_for().filter(|_| !wipes);
        let program = server.plan.work.program();
        let mut stub = deploy::stub_for(program, &self.host, &route.user, caching);
        (stub.stays, stub.patience) = (kept_for.is_some(), heartbeats.filter(|_| wipes).map(silence_limit));
        let starting = async {
            if stub.stays
                && let Some((channel, arch)) = runner.connection.resume().await?
            {
                log::debug!("{}: its thin is still running", self.host.id);
                return Ok(Script::resumed(channel, arch));
            }
            deploy::start_thin(runner.connection, &self.host, stub, &server.plan.payloads).await
        };
        let ready = runner.halt.guard(starting).await?;
        witness::thin(&server, program, &ready.arch).await;
        let setup = self.setup((*server.identity).clone(), heartbeats);
        let mut session = Session::new(ready, setup, heartbeats.map(|(interval, _)| interval), server)?;
        session.kept_for = kept_for;
        Ok(session)
    }

    async fn ask_whether_matched(&self, server: &Server, halt: &Halt, session: &mut Session) -> Result<bool> {
        let (plan, names) = (&server.plan, server.plan.target.grain_names());
        let grains = ask_for_grains(&names, halt, session).await?;
        if let Some(matched) = self.matches(plan, &grains)? {
            if !matched {
                plan.grain_cache.remember(&self.host, &names, grains);
            }
            return Ok(matched);
        }
        let all = ask_for_grains(&[ANY_GRAIN.into()], halt, session).await?;
        let pillar =
            halt.guard(server.clone().pillar(PillarRequest { grains: all, ..PillarRequest::default() })).await?;
        if let Some(errors) = pillar.get("_errors") {
            return Err(Error::execution(format!("its pillar is broken, so the target cannot be matched: {errors}")));
        }
        let known = |values| KnownGrains { values, complete: true };
        Ok(plan.target.matches_with_pillar(&self.host.id, &known(&grains), &known(&pillar))? == Some(true))
    }

    /// The roster's settings win over the master's.
    fn identity(&self, plan: &Plan) -> Identity {
        let host = &self.host;
        let mut opts = plan.opts.clone();
        opts.extend(host.minion_opts.clone());
        host.refusals.add_to(&mut opts);
        opts.insert("max_output".into(), plan.max_output.into());
        opts.extend(plan.stream.as_ref().map(|_| (OUTPUT[0].into(), true.into())));
        opts.extend(kept::wipes(plan.caching, host).then(|| (Identity::NO_TRACE.into(), true.into())));
        if !host.mine_functions.is_empty() {
            let mut functions = opts.get("mine_functions").and_then(Value::as_map).cloned().unwrap_or_default();
            functions.extend(host.mine_functions.clone());
            opts.insert("mine_functions".into(), functions.into());
        }
        Identity { id: host.id.clone(), grains: host.grains.clone(), opts }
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

async fn ask_for_grains(names: &[String], halt: &Halt, session: &mut Session) -> Result<Map> {
    let mut arguments: Vec<_> =
        names.iter().map(|name| Argument { name: None, value: name.into(), spelling: None }).collect();
    arguments.push(Argument { name: Some("default".into()), value: Value::Null, spelling: None });
    let wants_all = names.iter().any(|name| name == ANY_GRAIN);
    let (function, arguments) = if wants_all { ("grains.items", Vec::new()) } else { ("grains.item", arguments) };
    let request = Request { jid: String::new(), function: function.into(), arguments };
    let Value::Map(mut grains) = session.run(request, false, halt).await??.value else {
        return Err(Error::protocol("the host's grains are not a map"));
    };
    grains.retain(|_, value| !value.is_null());
    Ok(grains)
}
