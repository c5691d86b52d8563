//! Tells the audit log how a host is reached.

use super::Work;
use super::plan::JobPlan;
use super::serve::Server;
use super::shell::Script;
use crate::base::{Result, map};
use crate::master::audit::Purpose;
use crate::roster::Host;
use crate::ssh::{Connection, Route};

/// After an error, the host must not be contacted.
pub fn approach(plan: &JobPlan, host: &Host, route: &Route, purpose: Purpose) -> Result<()> {
    let uses_sudo = host.sudo && !matches!(plan.job.work, Work::Raw { sudo: false, .. });
    let sudo_user = uses_sudo.then(|| host.sudo_user.as_deref().unwrap_or("root"));
    let facts =
        map! { "address" => &route.host, "port" => route.port, "user" => &route.user, "sudo_user" => sudo_user };
    plan.trail.note(&host.id, purpose, facts);
    plan.trail.approach(&host.id, purpose)
}

/// After an error, nothing must run on the host.
pub fn login(plan: &JobPlan, host: &Host, connection: &Connection, purpose: Purpose) -> Result<()> {
    let method = match connection.is_native() {
        true if connection.used_password() => "password",
        true => "key",
        false => "openssh",
    };
    let facts = map! { "method" => method, "host_key" => connection.host_key_fingerprint(), "reused" => connection.is_reused() };
    plan.trail.note(&host.id, purpose, facts);
    plan.trail.logged_in(&host.id, purpose)
}

pub async fn thin(plan: &JobPlan, server: &Server, ready: &Script) {
    // A bundle may have to be read for it.
    if !plan.trail.is_kept() {
        return;
    }
    let thin = plan.payloads.for_system(&format!("Linux {}", ready.arch)).await.ok();
    let sha256 = thin.map(|thin| &if ready.is_small { thin.smallest() } else { thin }.sha256);
    plan.trail.note(&server.identity.id, server.purpose(), map! { "thin" => sha256 });
}
