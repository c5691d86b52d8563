//! What one run writes to the logs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::file::LogFile;
use super::secrets;
use crate::base::job::{HostResult, Request};
use crate::base::{Error, Map, Result, Value, map, text};
use crate::engine::progress::{CUT_SHORT, IN_FLIGHT, NOT_REACHED};
use crate::engine::verdict::{self, Verdict};
use crate::host::Observer;

/// Every `host` line has these, as null if the visit did not get that far.
const FACTS: [&str; 8] = ["address", "port", "user", "sudo_user", "method", "host_key", "reused", "thin"];
/// The kernel's login id of a process that belongs to no login.
const NO_LOGIN: u32 = u32::MAX;

/// Why a host is logged in to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Job,
    /// Another host's job reads its `mine_functions`.
    Mine,
    /// It signs a certificate for another host.
    Peer,
}

pub struct Intent<'a> {
    /// As it was typed; its secrets are hidden here.
    pub request: &'a Request,
    pub target: &'a str,
    pub is_read_only: bool,
}

/// With no logs, it does nothing.
#[derive(Default)]
pub struct Trail {
    run: String,
    /// Who asked for the run, if that is not this process.
    caller: Option<Map>,
    shared: Mutex<Shared>,
}

#[derive(Default)]
struct Shared {
    files: Vec<LogFile>,
    /// What is known of each visit that has not ended.
    visits: HashMap<(String, Purpose), Map>,
    failure: Option<Error>,
    lost_lines: usize,
}

impl Trail {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut files: Vec<LogFile> = Vec::new();
        for path in paths {
            let file = LogFile::open(path)?;
            if files.iter().all(|known| known.identity() != file.identity()) {
                files.push(file);
            }
        }
        Ok(Self { run: text::random_hex(8)?, caller: None, shared: Mutex::new(Shared { files, ..Shared::default() }) })
    }

    pub fn on_behalf_of(self, caller: Map) -> Self {
        Self { caller: Some(caller), ..self }
    }

    pub fn is_kept(&self) -> bool {
        !self.shared().files.is_empty()
    }

    /// The `undecided` hosts are asked for their grains, and get the job only if those match.
    pub fn begin(&self, intent: &Intent, hosts: Vec<&str>, undecided: Vec<&str>) -> Result<()> {
        let fields = || intent.fields(self).with("hosts", hosts.into()).with("undecided", undecided.into());
        self.write("intent", fields, true).map_err(|error| error.reworded(|why| format!("{why}; nothing was run")))
    }

    /// A job that was not let near any host.
    pub fn refuse(&self, intent: &Intent, why: &Error) -> Result<()> {
        self.write("refused", || intent.fields(self).with("error", why.kind.name().into()), true)
    }

    /// Comes before a host is contacted, which it must not be after an error.
    pub fn approach(&self, id: &str, purpose: Purpose) -> Result<()> {
        let failure = self.shared().failure.clone();
        let written = match purpose {
            Purpose::Mine | Purpose::Peer if failure.is_none() => {
                self.write(purpose.name(), || map! { "host" => id }, true)
            }
            _ => failure.map_or(Ok(()), Err),
        };
        written.map_err(|error| error.at("not contacted"))
    }

    /// Keeps some of [`FACTS`] for the visit's lines.
    pub fn note(&self, id: &str, purpose: Purpose, facts: Map) {
        let mut shared = self.shared();
        if !shared.files.is_empty() {
            shared.visits.entry((id.into(), purpose)).or_default().extend(facts);
        }
    }

    /// Comes before anything runs on the host, which nothing must after an error.
    pub fn logged_in(&self, id: &str, purpose: Purpose) -> Result<()> {
        let facts = self.shared().visits.get(&(id.into(), purpose)).cloned().unwrap_or_default();
        let fields = || purpose.of(id).into_iter().chain(facts).collect();
        self.write("login", fields, false).map_err(|error| error.at("nothing was run"))
    }

    pub fn finished(&self, result: &HostResult) {
        self.left(&result.id, Purpose::Job, result.error.as_ref().map_or("ok", |error| error.kind.name()), || {
            let states = verdict::states(result);
            let counts = Verdict::ALL.map(|verdict| (verdict.name().into(), verdict::count(&states, verdict).into()));
            map! {
                "retcode" => result.retcode,
                "states" => (!states.is_empty()).then(|| Map::from_iter(counts)),
                "seconds" => (result.seconds * 1000.0).round() / 1000.0,
            }
            .into_iter()
            .chain(cut_short(&states))
            .collect()
        });
    }

    /// Ends a visit. Only the kind of an outcome is kept, since messages and answers may hold secrets.
    pub fn left(&self, id: &str, purpose: Purpose, outcome: &str, more: impl FnOnce() -> Map) {
        let known = self.shared().visits.remove(&(id.into(), purpose)).unwrap_or_default();
        let facts = FACTS.map(|key| (key.into(), known.get(key).cloned().unwrap_or_default()));
        let fields =
            || purpose.of(id).into_iter().chain(facts).chain(map! { "outcome" => outcome }).chain(more()).collect();
        // `end` reports the failure.
        let _ = self.write("host", fields, false);
    }

    /// Fails if any line of the run was lost.
    pub fn end(&self, status: u8) -> Result<()> {
        let lost = self.shared().lost_lines;
        let _ = self.write("end", || map! { "status" => u32::from(status), "lost_lines" => lost }, true);
        // A visit for the mine may outlive the host that asked for it, and must not go on unrecorded.
        let ended = Shared { failure: Some(Error::execution("the run has ended")), ..Shared::default() };
        let Shared { failure, lost_lines, .. } = std::mem::replace(&mut *self.shared(), ended);
        let incomplete = |why: &str| format!("{why}; the log lacks {lost_lines} of this run's lines");
        failure.map_or(Ok(()), |error| Err(error.reworded(incomplete)))
    }

    fn write(&self, event: &str, fields: impl FnOnce() -> Map, durable: bool) -> Result<()> {
        if !self.is_kept() {
            return self.shared().failure.clone().map_or(Ok(()), Err);
        }
        let fields: Map = map! { "event" => event, "run" => &self.run }.into_iter().chain(fields()).collect();
        let mut shared = self.shared();
        let outcomes: Vec<_> = shared.files.iter_mut().map(|file| file.append(fields.clone(), durable)).collect();
        outcomes.into_iter().collect::<Result<()>>().inspect_err(|error| {
            shared.lost_lines += 1;
            shared.failure.get_or_insert_with(|| error.clone());
        })
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Purpose {
    fn name(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::Mine => "mine",
            Self::Peer => "peer",
        }
    }

    fn of(self, id: &str) -> Map {
        map! { "host" => id, "purpose" => self.name() }
    }
}

impl Intent<'_> {
    fn fields(&self, trail: &Trail) -> Map {
        let Request { jid, function, .. } = self.request;
        let (named, positional): (Vec<_>, Vec<_>) =
            secrets::hide(self.request).into_iter().partition(|argument| argument.name.is_some());
        map! {
            "who" => trail.caller.clone().unwrap_or_else(who),
            "natron" => env!("CARGO_PKG_VERSION"),
            "jid" => jid,
            "function" => secrets::hide_in_text(function),
            "args" => Value::from_iter(positional.into_iter().map(|argument| argument.value)),
            "kwargs" => Map::from_iter(named.into_iter().map(|argument| (argument.name.into(), argument.value))),
            "target" => secrets::hide_in_text(self.target),
            "read_only" => self.is_read_only,
        }
    }
}

static REQUESTER: std::sync::OnceLock<String> = std::sync::OnceLock::new();

/// For a process that a daemon has started on someone's behalf.
pub fn note_requester(name: &str) {
    REQUESTER.get_or_init(|| name.into());
}

/// Anyone can set `SUDO_USER`, but only root can change the kernel's login id.
fn who() -> Map {
    let host = Observer;
    let (uid, name) = (host.own_ids().0, |uid| host.user_by_id(uid).map(|user| user.name));
    let login_uid = host.peek("/proc/self/loginuid").and_then(|text| text.trim().parse().ok());
    let mut who = map! {
        "user" => name(uid),
        "uid" => uid,
        "sudo_user" => host.variable("SUDO_USER").or_else(|| host.variable("DOAS_USER")),
        "login_uid" => login_uid.filter(|uid: &u32| *uid != NO_LOGIN),
        "machine" => host.uname().nodename,
        "pid" => host.own_pid(),
    };
    who.extend(REQUESTER.get().map(|name| ("requested_by".into(), name.into())));
    who
}

/// How many of the states that count as failed did not finish, if any.
fn cut_short(states: &[verdict::Judged]) -> Option<(Value, Value)> {
    let count = |how| states.iter().filter(|state| state.text(CUT_SHORT) == how).count();
    let [in_flight, not_reached] = [IN_FLIGHT, NOT_REACHED].map(count);
    (in_flight > 0).then(|| ("cut_short".into(), map! { IN_FLIGHT => in_flight, NOT_REACHED => not_reached }.into()))
}
