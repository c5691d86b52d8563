//! `<cachedir>/natron/status.json`: how a running minion stands with each of its masters.

use std::path::{Path, PathBuf};

use crate::base::{Error, Result, Value, json, map};
use crate::host::Observer;

const FORMAT: u32 = 1;

/// A daemon removes the file when it stops cleanly. After a crash the file stays, so check that `pid` is alive.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub pid: u32,
    /// The daemon's natron version.
    pub natron: String,
    pub masters: Vec<Master>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Master {
    /// As the configuration spells it.
    pub name: String,
    /// What the name last resolved to.
    pub address: Option<String>,
    /// The request port.
    pub port: u16,
    pub state: State,
    /// Why the last attempt failed; `None` once connected.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Not reached so far, or lost. A failover master that is not in use has this state too.
    Connecting,
    /// The master has not accepted our key yet.
    Pending,
    /// The master rejected our key, or holds another for our id.
    Rejected,
    /// We do not trust the master's key.
    Refused,
    /// Signed in and subscribed: a job that is published now is answered.
    Connected,
}

impl State {
    const ALL: [Self; 5] = [Self::Connecting, Self::Pending, Self::Rejected, Self::Refused, Self::Connected];

    pub fn name(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::Pending => "pending",
            Self::Rejected => "rejected",
            Self::Refused => "refused",
            Self::Connected => "connected",
        }
    }
}

pub fn path(cache_dir: &Path) -> PathBuf {
    cache_dir.join("natron/status.json")
}

/// `None` if no minion has written one.
pub fn read(cache_dir: &Path) -> Result<Option<Status>> {
    let path = path(cache_dir);
    let Some(bytes) = Observer.read(&path)? else { return Ok(None) };
    Status::parse(&String::from_utf8_lossy(&bytes)).map(Some).map_err(|error| error.at(path.display()))
}

impl Status {
    pub fn parse(text: &str) -> Result<Self> {
        let value = json::parse(text)?;
        match value.get("version").and_then(Value::as_int::<u32>) {
            Some(FORMAT) => Self::from_value(&value).ok_or_else(|| Error::config("a field is missing or wrong")),
            _ => Err(Error::config(format!("not a status file of version {FORMAT}"))),
        }
    }

    fn from_value(value: &Value) -> Option<Self> {
        let text = |value: &Value, key| value.get(key)?.as_str().map(String::from);
        let master = |value: &Value| {
            let state = text(value, "state")?;
            Some(Master {
                name: text(value, "name")?,
                address: text(value, "address"),
                port: value.get("port")?.as_int()?,
                state: State::ALL.into_iter().find(|known| known.name() == state)?,
                error: text(value, "error"),
            })
        };
        Some(Self {
            pid: value.get("pid")?.as_int()?,
            natron: text(value, "natron")?,
            masters: value.get("masters")?.as_list()?.iter().map(master).collect::<Option<_>>()?,
        })
    }

    pub fn to_json(&self) -> String {
        let master = |Master { name, address, port, state, error }: &Master| {
            map! {
                "name" => name, "address" => address.as_ref(), "port" => *port,
                "state" => state.name(), "error" => error.as_ref(),
            }
        };
        let masters: Value = self.masters.iter().map(master).collect();
        let all = map! { "version" => FORMAT, "pid" => self.pid, "natron" => &self.natron, "masters" => masters };
        json::to_string(&all.into(), &json::Style { indent: Some(2), ..json::Style::default() }) + "\n"
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn a_status_survives_a_round_trip(name: String, error: Option<String>, port: u16, pid: u32, state in 0..5_usize) {
            let master = Master { name, address: error.clone(), port, state: State::ALL[state], error };
            let status = Status { pid, natron: "1.2.3".into(), masters: vec![master] };
            prop_assert_eq!(Status::parse(&status.to_json()), Ok(status));
        }
    }

    #[test]
    fn another_version_is_refused() {
        assert_eq!(Status::parse(r#"{"version": 2}"#).unwrap_err().message, "not a status file of version 1");
    }
}
