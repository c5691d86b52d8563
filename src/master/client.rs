//! Submits jobs to the master on this machine, and reads their returns.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::order::{Ask, ExternalUser, Job, Order, Purpose, RunnerAnswer, Timeouts};
use super::{audit, safeguards};
use crate::base::config::Settings;
use crate::base::job::HostResult;
use crate::base::{Context, Error, ErrorKind, Map, Result, Value, map, message, msgpack};
use crate::engine::OUTPUT;
use crate::engine::orchestrator::MasterCall;
use crate::master::bus::sockets;
use crate::transport::publish::status_of;

pub(super) const SOCKET: &str = "natron.sock";
pub(super) const PROTOCOL: i32 = 5;
pub(super) const MAX_FRAME_BYTES: u32 = 128 << 20;
const NO_RETURN: &str = "Minion did not return.";

/// A length, then MessagePack.
pub(super) fn frame(message: Map) -> Result<Vec<u8>> {
    let mut bytes = vec![0; 4];
    msgpack::write(&mut bytes, &message.into()).context(|| "cannot encode a message")?;
    let length = u32::try_from(bytes.len() - 4).ok().filter(|length| *length <= MAX_FRAME_BYTES);
    bytes[..4].copy_from_slice(&length.ok_or_else(|| Error::usage("the job is too large"))?.to_be_bytes());
    Ok(bytes)
}

/// Takes a minion's id, whether the text is from standard error, and some whole lines.
pub type OnOutput = Arc<dyn Fn(&str, bool, &str) + Send + Sync>;

pub struct Client {
    socket: PathBuf,
    pub timeout: Duration,
    pub gather: Duration,
    /// What this command's own settings ask of the master.
    safeguards: Order,
    /// Of the user of `external_auth` whom it acts for.
    pub token: Option<String>,
    /// The token ends with this client.
    pub logs_out: bool,
    /// How long a followed job may run before it is told to end.
    pub deadline: Option<Duration>,
    pub on_output: Option<OnOutput>,
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(token) = self.token.take().filter(|_| self.logs_out) {
            // Nobody else knows it, so one that stays does no harm.
            let _ = self.send(&Ask::LogOut(token)).and_then(|mut stream| receive(&mut stream));
        }
    }
}

/// A job that the master has taken. As an iterator, it gives one result for each expected or missing minion.
pub struct Submitted {
    /// `None` if nothing was published.
    pub jid: Option<String>,
    pub minions: Vec<String>,
    /// Named in a list, but without an accepted key.
    pub missing: Vec<String>,
    /// Gets the further minions that syndics pass the job on to.
    pub on_expected: Option<mpsc::Sender<Vec<String>>>,
    stream: Option<BufReader<UnixStream>>,
    silent: Vec<HostResult>,
    started: Instant,
    on_output: Option<OnOutput>,
}

impl Client {
    pub fn new(settings: &Settings) -> Result<Self> {
        let own = settings.socket_dir()?.join(SOCKET);
        let time = |key, usual| {
            Ok::<_, Error>(settings.seconds(key)?.filter(|time| !time.is_zero()).unwrap_or(Duration::from_secs(usual)))
        };
        Ok(Self {
            socket: if own.exists() { own } else { settings.configured_socket_dir()?.join(SOCKET) },
            timeout: time("timeout", 5)?,
            gather: time("gather_job_timeout", 10)?,
            safeguards: Order {
                read_only: audit::is_read_only(settings)?,
                audit_logs: safeguards::logs(settings)?.iter().map(|log| log.display().to_string()).collect(),
                ..Order::default()
            },
            token: None,
            logs_out: false,
            deadline: None,
            on_output: None,
        })
    }

    /// The master then holds each job to this user's rules, and records it under that name.
    #[must_use]
    pub fn on_behalf_of(mut self, user: ExternalUser) -> Self {
        self.safeguards.external = Some(user);
        self
    }

    pub fn has_socket(&self) -> bool {
        self.socket.try_exists().unwrap_or(true)
    }

    /// Whether the master runs as another user, and this is not root.
    pub fn is_guest(&self) -> bool {
        let uid = rustix::process::geteuid().as_raw();
        let is_others = |path: &Path| path.metadata().is_ok_and(|info| info.uid() != uid);
        uid != 0 && self.socket.ancestors().take(2).all(is_others)
    }

    fn send(&self, ask: &Ask) -> Result<BufReader<UnixStream>> {
        // The version stays readable by any release.
        let bytes = frame(map! { "version" => PROTOCOL, "order" => Value::Bytes(message::to_bytes(ask)?) })?;
        let mut stream = UnixStream::connect(&self.socket).map_err(|cause| self.unreachable(cause))?;
        // A master that refuses the caller does not read on, and its answer says why.
        let _ = stream.write_all(&bytes);
        Ok(BufReader::with_capacity(64 << 10, stream))
    }

    /// Returns a token.
    pub fn log_in(&self, eauth: &str, name: &str, password: &str) -> Result<String> {
        let fields = map! { "eauth" => eauth, "username" => name, "password" => password };
        let answer = receive(&mut self.send(&Ask::LogIn(fields))?)?;
        answer.get("token").map(Value::to_string).ok_or_else(|| Error::protocol("the master gave no token"))
    }

    /// Has the master call a runner. `None` once `print` has said that nobody reads on.
    pub fn call_runner(
        &self,
        call: MasterCall,
        token: String,
        print: &dyn Fn(&str) -> bool,
    ) -> Result<Option<RunnerAnswer>> {
        let mut stream = self.send(&Ask::Runner { call, token, read_only: self.safeguards.read_only })?;
        loop {
            let reply = receive(&mut stream)?;
            match (reply.get("answer"), reply.get("printed")) {
                (Some(Value::Bytes(answer)), _) => return message::read(answer).map(Some),
                (_, Some(line)) if print(&line.to_string()) => {}
                _ => return Ok(None),
            }
        }
    }

    pub fn submit(&self, job: Job, purpose: Purpose) -> Result<Submitted> {
        let follows = matches!(purpose, Purpose::Follow | Purpose::RollCall);
        let timeouts = follows.then_some(Timeouts { timeout: self.timeout, gather: self.gather });
        let order =
            Order { job, purpose, timeouts, sudo_user: std::env::var("SUDO_USER").ok(), ..self.safeguards.clone() };
        self.place(order)
    }

    /// Publishes another master's job under its own jid. `rules` are that master's for the job's user, if any.
    pub fn relay(&self, job: Job, jid: &str, user: ExternalUser, read_only: bool) -> Result<Submitted> {
        self.place(Order {
            job,
            purpose: Purpose::Start,
            jid: Some(jid.into()),
            relayed_for: Some(user.name.clone()),
            external: Some(user).filter(|user| !user.rules.is_empty()),
            read_only: read_only || self.safeguards.read_only,
            ..self.safeguards.clone()
        })
    }

    fn place(&self, order: Order) -> Result<Submitted> {
        let (follows, started) = (order.timeouts.is_some(), Instant::now());
        let mut stream = self.send(&Ask::Job { order: order.into(), token: self.token.clone() })?;
        let answer = receive(&mut stream)?;
        let ids = |key| ids(&answer, key);
        let jid = answer.get("jid").and_then(Value::as_str).map(String::from);
        let stream = (follows && jid.is_some()).then_some(stream);
        let (minions, missing, on_output) = (ids("minions"), ids("missing"), self.on_output.clone());
        Ok(Submitted { jid, minions, missing, on_expected: None, stream, silent: Vec::new(), started, on_output })
    }

    /// Runs a function without arguments, and waits.
    pub fn ask(&self, function: &str, target: Job) -> Result<Vec<HostResult>> {
        self.follow(target.calling(function, Vec::new()))
    }

    pub fn follow(&self, job: Job) -> Result<Vec<HostResult>> {
        self.submit(job, Purpose::Follow)?.collect()
    }

    /// The ids that answer, sorted, and the results of those that do not.
    pub fn roll_call(&self, job: &Job) -> Result<(Vec<String>, Vec<HostResult>)> {
        let results: Vec<_> = self.submit(job.clone(), Purpose::RollCall)?.collect::<Result<_>>()?;
        let (up, down): (Vec<_>, _) = results.into_iter().partition(has_returned);
        let mut up: Vec<_> = up.into_iter().map(|result| result.id).collect();
        up.sort();
        Ok((up, down))
    }

    fn unreachable(&self, cause: io::Error) -> Error {
        let cure = if cause.kind() == io::ErrorKind::PermissionDenied {
            "only root, the master's user and those in `publisher_acl` or `external_auth` may publish jobs"
        } else if UnixStream::connect(self.socket.with_file_name(sockets::INTAKE)).is_ok() {
            "salt-master is running there; it takes jobs only from Salt's own commands"
        } else {
            "start it with `natron master`, or name its configuration with -c"
        };
        let reason = crate::base::text::os_error(&cause);
        Error::new(ErrorKind::Unreachable, format!("cannot reach the master at {}: {reason}", self.socket.display()))
            .hint(cure)
    }
}

fn receive(stream: &mut impl Read) -> Result<Map> {
    let mut read = || {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut bytes = vec![0; u32::from_be_bytes(length).min(MAX_FRAME_BYTES) as usize];
        stream.read_exact(&mut bytes).map(|()| bytes)
    };
    let bytes = read().map_err(|_| Error::new(ErrorKind::ConnectionLost, "the master has stopped answering"))?;
    let Value::Map(message) = msgpack::read(&bytes)? else {
        return Err(Error::protocol("the master's answer is no map"));
    };
    let Some(error) = message.get("error") else { return Ok(message) };
    let text = |key| error.get(key).and_then(Value::as_str);
    let kind = text("kind").and_then(ErrorKind::from_name).unwrap_or(ErrorKind::Protocol);
    let mut error = Error::new(kind, text("message").unwrap_or_default());
    error.hint = text("hint").map(Into::into);
    Err(error)
}

fn ids(message: &Map, key: &str) -> Vec<String> {
    message.get(key).and_then(Value::as_list).unwrap_or_default().iter().map(Value::to_string).collect()
}

pub fn has_returned(result: &HostResult) -> bool {
    result.retcode.is_some()
}

impl Submitted {
    fn result(&self, returned: Value) -> HostResult {
        let (status, text) = (status_of(&returned), |key| returned.get(key).map(Value::to_string).unwrap_or_default());
        let error =
            (status != 0).then(|| Error::new(ErrorKind::Failed, format!("{} returned status {status}", text("fun"))));
        let id = text("id");
        let masked = returned.get(crate::base::secrets::MASKED_RETURN).cloned();
        let value = if let Value::Map(mut fields) = returned { fields.swap_remove("return") } else { None };
        HostResult {
            id,
            value: value.unwrap_or_default(),
            retcode: Some(status),
            error,
            masked,
            seconds: self.started.elapsed().as_secs_f64(),
        }
    }

    fn silence(&self, id: &str, state: &str, error: Error) -> HostResult {
        let value = format!("{NO_RETURN} [{state}]").into();
        HostResult {
            id: id.into(),
            value,
            retcode: None,
            error: Some(error),
            masked: None,
            seconds: self.started.elapsed().as_secs_f64(),
        }
    }

    fn look_up_later(&self) -> String {
        format!(
            "it may still run; `natron run jobs.lookup_jid {}` shows what has come",
            self.jid.as_deref().unwrap_or_default()
        )
    }

    fn end(&mut self, silent: &Map) {
        let error = |message: &str| Error::new(ErrorKind::Unreachable, message);
        let of_silent = silent.iter().map(|(id, is_connected)| match is_connected.is_truthy() {
            true => self.silence(
                &id.to_string(),
                "No response",
                error("the minion did not return").hint(self.look_up_later()),
            ),
            false => self.silence(&id.to_string(), "Not connected", error("the minion is not connected")),
        });
        let unknown =
            || Error::new(ErrorKind::NoMatch, "no key is accepted under this id").hint("`natron key` lists the keys");
        let of_missing = self.missing.iter().map(|id| self.silence(id, "Not connected", unknown()));
        self.silent = of_silent.chain(of_missing).rev().collect();
    }
}

impl Iterator for Submitted {
    type Item = Result<HostResult>;

    fn next(&mut self) -> Option<Self::Item> {
        while let Some(mut stream) = self.stream.take() {
            let mut message = match receive(&mut stream) {
                Ok(message) => message,
                Err(error) => return Some(Err(error.at("the job is no longer followed").hint(self.look_up_later()))),
            };
            if let Some(returned) = message.swap_remove("returned") {
                self.stream = Some(stream);
                return Some(Ok(self.result(returned)));
            }
            if let Some(event) = message.get("streamed") {
                let [id, tag, text] =
                    ["id", "tag", "data"].map(|key| event.get(key).and_then(Value::as_str).unwrap_or_default());
                self.on_output.iter().for_each(|show| show(id, tag.ends_with(OUTPUT[1]), text));
                self.stream = Some(stream);
                continue;
            }
            if message.contains_key("expected") {
                self.on_expected.iter().for_each(|sender| drop(sender.send(ids(&message, "expected"))));
                self.stream = Some(stream);
                continue;
            }
            self.missing = ids(&message, "missing");
            self.end(message.get("silent").and_then(Value::as_map).unwrap_or(&Map::new()));
        }
        self.silent.pop().map(Ok)
    }
}
