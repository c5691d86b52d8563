//! Counts in Prometheus's text format. They name no minion and no user.

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use hyper::StatusCode;

use crate::base::Result;
use crate::base::config::Settings;
use crate::master::bus::sockets;
use crate::master::lock;
use crate::pki::{MasterKeys, State};

#[derive(Default)]
pub struct Metrics {
    responses: Mutex<BTreeMap<u16, u64>>,
}

impl Metrics {
    pub fn count(&self, status: StatusCode) {
        *lock(&self.responses).entry(status.as_u16()).or_default() += 1;
    }

    pub fn report(&self, settings: &Settings) -> Result<String> {
        let is_up = UnixStream::connect(settings.socket_dir()?.join(sockets::INTAKE)).is_ok();
        let mut text = format!("# TYPE natron_master_up gauge\nnatron_master_up {}\n", u8::from(is_up));
        text += "# TYPE natron_keys gauge\n";
        let store = MasterKeys::open(settings)?.store;
        let states = [
            (State::Accepted, "accepted"),
            (State::Pending, "pending"),
            (State::Rejected, "rejected"),
            (State::Denied, "denied"),
        ];
        for (state, name) in states {
            text += &format!("natron_keys{{state=\"{name}\"}} {}\n", store.list(state)?.len());
        }
        text += "# TYPE natron_api_responses_total counter\n";
        for (code, count) in &*lock(&self.responses) {
            text += &format!("natron_api_responses_total{{code=\"{code}\"}} {count}\n");
        }
        Ok(text)
    }
}
