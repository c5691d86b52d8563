//! `natron call` with a master. It signs in by itself, so it works whether or not the daemon runs.

use std::cell::RefCell;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::rc::Rc;

use tokio::sync::{mpsc, oneshot};

use super::client::{MasterClient, reach, sign_in};
use super::config::Config;
use super::job_calls::{self, Call, Caller, PROTOCOL};
use super::link::{Link, Problem};
use super::state::Minion;
use super::{checks, delivery, grains, identity, reconnect, requests, returns};
use crate::base::config::{self, Settings};
use crate::base::job::{self, Request, Return};
use crate::base::{Context, Error, Map, Result, Value, map};
use crate::engine::progress::RunProgress;
use crate::engine::{Identity, PROGRESS, RUN, notes};
use crate::pki;
use crate::thin::protocol::{FromThin, ToThin};
use crate::thin::{Channel, read_frame};

/// For the thread that has the link. It closes the stream when it is done.
enum Errand {
    Ask(FromThin),
    Return(Map),
}

type Errands = mpsc::UnboundedReceiver<(Errand, UnixStream)>;

pub struct OwnMaster {
    errands: mpsc::UnboundedSender<(Errand, UnixStream)>,
    answer: RefCell<Option<UnixStream>>,
    cache_dir: PathBuf,
    identity: Identity,
    pub progress: RunProgress,
    pub on_progress: fn(&Value),
}

impl OwnMaster {
    /// With the first of the masters that lets this minion in.
    pub fn connect(settings: &Settings) -> Result<Self> {
        let ((errands, waiting), (ready, connected)) = (mpsc::unbounded_channel(), oneshot::channel());
        let (cache_dir, settings) = (settings.cache_dir().into(), settings.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context(|| "cannot start")?;
        let work = move || {
            tokio::task::LocalSet::new().block_on(&runtime, async {
                match start(&settings).await {
                    Ok((minion, link)) => {
                        let _ = ready.send(Ok(minion.identity.borrow().clone()));
                        serve(&minion, &link, waiting).await;
                    }
                    Err(error) => drop(ready.send(Err(error))),
                }
            });
        };
        std::thread::Builder::new().spawn(work).context(|| "cannot start a thread")?;
        let identity = connected.blocking_recv().map_err(|_| lost())??;
        let (answer, progress) = Default::default();
        Ok(Self { errands, answer, cache_dir, identity, progress, on_progress: |_| {} })
    }

    /// Who the job is, and for states with the master's settings.
    pub fn identity_for(&self, request: &Request) -> Result<Identity> {
        let mut identity = self.identity.clone();
        if request.function.starts_with("state.") {
            config::adopt_from_master(&mut identity.opts, self.table(FromThin::Settings)?);
        }
        Ok(identity)
    }

    /// As salt-call does, so that the master's job cache has it.
    pub fn hand_in(&self, request: &Request, mut outcome: Result<Return>) {
        outcome
            .iter_mut()
            .filter(|_| request.function.starts_with("state."))
            .for_each(|it| notes::remove(&mut it.value));
        let job =
            map! { "jid" => "req", "fun" => &request.function, "arg" => job::arguments::to_list(&request.arguments) };
        let load = returns::build(&job, vec![returns::of_function(&request.function, outcome)], false);
        self.order(Errand::Return(load)).and_then(await_end).unwrap_or_else(|error| log::warn!("{error}"));
    }

    fn order(&self, errand: Errand) -> Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair().context(|| "cannot open a socket")?;
        self.errands.send((errand, theirs)).map_err(|_| lost()).map(|()| ours)
    }
}

fn lost() -> Error {
    Error::protocol("the link to the master has ended")
}

fn await_end(mut stream: UnixStream) -> Result<()> {
    io::copy(&mut stream, &mut io::sink()).map(drop).map_err(|_| lost())
}

impl Channel for OwnMaster {
    fn send(&self, request: FromThin) -> Result<()> {
        // It is the daemon, if one runs, that remembers grains and pillar.
        if matches!(request, FromThin::Refresh { .. }) {
            let call = Call::Ask { protocol: PROTOCOL, master: String::new(), request: request.clone() };
            let _ = job_calls::call(&self.cache_dir, call).map(await_end);
        }
        self.answer.replace(Some(self.order(Errand::Ask(request))?));
        Ok(())
    }

    fn notify(&self, request: FromThin) -> Result<()> {
        match &request {
            FromThin::Event { tag, data } if tag == RUN => self.progress.note(data),
            FromThin::Event { tag, data } if tag == PROGRESS => (self.on_progress)(data),
            _ => await_end(self.order(Errand::Ask(request))?)?,
        }
        Ok(())
    }

    fn receive(&self) -> Result<ToThin> {
        self.answer.borrow_mut().as_mut().and_then(|stream| read_frame(stream).ok()).ok_or_else(lost)
    }
}

async fn start(settings: &Settings) -> Result<(Minion, Rc<Link>)> {
    let (config, mut identity) = (Config::new(settings)?, identity::lasting_identity(settings)?);
    identity.policy.refusals.extend(&checks::check_settings(settings, |_| true)?);
    let key = pki::load_or_generate_sized(&config.pki_dir, "minion", config.key_bits)?;
    let minion = Minion::assemble(settings, config, identity, key)?;
    grains::gather_first(&minion).await;
    let mut first_failure = None;
    for index in reconnect::order(&minion.config) {
        let signed_in = async {
            let (place, mut requester) = reach(&minion.config, &minion.config.masters[index]).await?;
            let session = sign_in(&minion, &place, &mut requester).await?;
            Ok::<_, Problem>(Link::new(place.clone(), place, session, None))
        };
        match signed_in.await {
            Ok(link) => {
                // Its standing is left as it is, so the daemon's status file is too.
                minion.masters.set(index, Some(link.clone()), |_| {});
                requests::refresh_pillar(&mut MasterClient::new(&minion, &link), false).await?;
                minion
                    .identity
                    .borrow_mut()
                    .opts
                    .extend(map! { "file_client" => "remote", "master" => &link.place.name });
                return Ok((minion, link));
            }
            Err(problem) => drop(first_failure.get_or_insert(problem.error)),
        }
    }
    let mut error = first_failure.unwrap_or_else(lost);
    error.hint.get_or_insert_with(|| "to run without a master, add --local".into());
    Err(error)
}

async fn serve(minion: &Minion, link: &Link, mut errands: Errands) {
    while let Some((errand, stream)) = errands.recv().await {
        let done = async {
            let stream = stream.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(stream));
            let mut caller = Caller(stream.context(|| "cannot use a socket")?);
            match errand {
                Errand::Ask(request) => requests::answer(minion, &link.place.name, request, &mut caller).await,
                Errand::Return(load) => delivery::send(MasterClient::new(minion, link), &load).await.map(drop),
            }
        };
        done.await.unwrap_or_else(|error| log::warn!("{error}"));
    }
}
