//! A Python process that runs the shim.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use super::{codec, shim};
use crate::base::{Error, Map, Result, Value, text};
use crate::host::process::{Command, Environment, Peer};
use crate::host::{DEFAULT_MAX_OUTPUT, Observer};

const SETTING: &str = "python_interpreter";
/// Salt's own comes first, since it has the libraries that were installed for the extensions.
const USUAL: [&str; 3] = ["/opt/saltstack/salt/bin/python3", "python3", "/usr/libexec/platform-python"];
const READY: &[u8] = b"natron is ready\n";
const MAX_LINES_BEFORE_READY: usize = 200;

/// `machine` is its name in a message.
pub fn find_python(opts: &Map, machine: &str) -> Result<PathBuf> {
    if let Some(named) = opts.get(SETTING).and_then(Value::as_str) {
        let missing =
            || Error::execution(format!("{machine} has no program {named}")).hint(format!("correct `{SETTING}`"));
        return Observer.which(named).ok_or_else(missing);
    }
    USUAL.iter().find_map(|name| Observer.which(name)).ok_or_else(|| {
        Error::execution(format!("it needs Python, and {machine} has no python3"))
            .hint(format!("install python3 on {machine}, or name another program in the setting `{SETTING}`"))
    })
}

pub struct Interpreter {
    pub peer: RefCell<Peer>,
    /// How many requests are under way.
    pub depth: Cell<u32>,
    /// What it was last told.
    pub generation: Cell<Option<u32>>,
    pub environment: RefCell<Environment>,
    pub pillar: RefCell<Option<Rc<Value>>>,
}

impl Interpreter {
    pub fn start(python: PathBuf, umask: Option<u32>) -> Result<Self> {
        let command = Command { umask, ..Command::new([python.as_os_str(), "-c".as_ref(), shim::BOOT.as_ref()]) };
        let (mut peer, mut said) = (Peer::start(&command)?, Vec::new());
        loop {
            let ending = match peer.receive(1 << 20)? {
                Ok(line) if line == READY => break,
                Ok(line) if said.len() < MAX_LINES_BEFORE_READY => {
                    said.push(text::lossy(line));
                    continue;
                }
                other => other.err().unwrap_or_else(|| "does not act like Python".into()),
            };
            let error = Error::execution(format!("{} {ending}: {}", python.display(), said.concat().trim()));
            return Err(error.hint("it must be Python 3.6 or later, with its standard library"));
        }
        peer.send(&codec::encode(shim::FILES.iter().map(|(name, text)| ((*name).into(), (*text).into())).collect()));
        let (depth, generation, pillar) = Default::default();
        Ok(Self { peer: peer.into(), environment: command.env.into(), depth, generation, pillar })
    }

    /// Sends a message, if there is one, and waits for the next.
    pub fn exchange(peer: &mut Peer, message: Option<Map>) -> Result<Value> {
        message.into_iter().for_each(|message| peer.send(&codec::encode(message)));
        let line = peer.receive(DEFAULT_MAX_OUTPUT)?;
        codec::decode(&line.map_err(|ending| Error::execution(format!("Python {ending} before it had answered")))?)
    }
}
