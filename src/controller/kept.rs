//! Which logins are kept between commands, and how a kept thin is woken.

use std::sync::{Arc, Once};

use super::plan::JobPlan;
use super::{Caching, Work};
use crate::base::{Context, Map, Result, text};
use crate::roster::Host;
use crate::ssh::keeper::{self, Choice, LoginRequest, Wake};
use crate::ssh::{Connection, Route, Transport};
use crate::thin::protocol::{self, READY, ToThin};

/// Whether nothing of this run may stay on the host.
pub fn wipes(caching: Caching, host: &Host) -> bool {
    caching == Caching::Private || (caching == Caching::Wipe && !host.disable_wipe)
}

/// A kept login if the plan allows one, else one for this command alone.
pub async fn connect(plan: &JobPlan, host: &Host, route: &Route) -> Result<Arc<Connection>> {
    if plan.closes_kept && !host.disable_wipe {
        // An earlier command's thin is a trace too.
        if let Err(error) = keeper::close(Choice { ids: "*".into(), address: Some(route.address()) }).await {
            log::warn!("{}: a kept connection may still be open: {error}", host.id);
        }
    }
    match (borrow(plan, host, route).await?, &plan.logins) {
        (Some(connection), _) => Ok(connection.into()),
        (None, Some(logins)) => logins.connect(&plan.client, &host.id, route).await,
        (None, None) => plan.client.connect(route).await.map(Into::into),
    }
}

async fn borrow(plan: &JobPlan, host: &Host, route: &Route) -> Result<Option<Connection>> {
    let Some(keeper) = plan.keeper.as_ref().filter(|_| !wipes(plan.caching, host)) else { return Ok(None) };
    let is_raw = matches!(plan.job.work, Work::Raw { .. });
    let own_login = is_raw && host.login.transport == Transport::OpenSsh;
    let hindrance = own_login.then_some("the system's ssh logs in for each -r; its own ControlPersist avoids that");
    if let Some(why) = hindrance.or(route.hindrance_to_keeping()) {
        static WARNED: Once = Once::new();
        let mut level = log::Level::Info;
        if keeper.keeps_new_logins() {
            WARNED.call_once(|| level = log::Level::Warn);
        }
        log::log!(level, "{}: its connection is not kept: {why}", host.id);
        return Ok(None);
    }
    let request = || {
        let wake = (!is_raw && plan.caching != Caching::Replace).then(wake).transpose()?;
        Ok(LoginRequest {
            id: host.id.clone(),
            route: route.clone(),
            entry: entry(host) + &plan.payloads.bundle_versions(),
            wake,
        })
    };
    keeper.borrow(&plan.client, request).await
}

/// The roster entry, less what travels with each job.
fn entry(host: &Host) -> String {
    let lasting = Host { login: Default::default(), minion_opts: Map::new(), tty: false, ..host.clone() };
    format!("{lasting:?} {:?}", host.sudo_password.as_ref().map(|password| password.expose()))
}

/// The answer comes from the process that will run the job, so it tells a dead connection from a lost job.
fn wake() -> Result<Wake> {
    let (nonce, mut call) = (text::random_hex(8)?, Vec::new());
    let reply = format!("\n{nonce}:{READY}").into();
    protocol::write_frame(&mut call, ToThin::Wake { nonce }).context(|| "cannot encode a message")?;
    Ok(Wake { call, reply })
}
