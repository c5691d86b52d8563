//! Who signs a certificate that a host asks for: another host of the roster, or the controller.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::base::config::Settings;
use crate::base::pattern::glob_matches;
use crate::base::{Result, Value};
use crate::engine::{PeerRequest, PeerRules, runtime};
use crate::roster::Host;

/// A whole fleet may ask at once, and sshd drops logins beyond ten that are under way.
const LOGINS_AT_ONCE: usize = 8;

pub struct Peers {
    hosts: Arc<Vec<Host>>,
    settings: Settings,
    logins: Semaphore,
}

impl Peers {
    pub fn new(hosts: Arc<Vec<Host>>, settings: &Settings) -> Self {
        Self { hosts, settings: settings.clone(), logins: Semaphore::new(LOGINS_AT_ONCE) }
    }

    /// `None` if it names no host.
    pub fn signer(&self, asker: &str, request: &PeerRequest) -> Result<Option<&Host>> {
        let host = self.hosts.iter().find(|host| glob_matches(&request.target, &host.id));
        let rules = PeerRules::read(&self.settings, "peer")?;
        if host.is_some_and(|host| !rules.allow(asker, &request.function, &host.id)) {
            Err(request.unanswered())
        } else {
            Ok(host)
        }
    }

    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.logins.acquire().await.ok()
    }

    pub fn sign_here(&self, asker: &str, request: &PeerRequest, is_read_only: bool) -> Result<Value> {
        runtime::sign_on_master(&self.settings, asker, request, is_read_only)?.ok_or_else(|| request.unanswered())
    }
}
