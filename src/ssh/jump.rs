//! Jump hosts: one connection to each, shared by all the hosts behind it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use russh::{ChannelMsg, ChannelOpenFailure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::cache::Cache;
use super::session::Session;
use super::socket::Stream;
use super::{Route, tcp};
use crate::base::{Error, ErrorKind, Result};

/// How long a jump host that could not be reached is left alone. One that refused us is not asked again.
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// The most that may wait for one host to read it. A host that keeps to SSH's flow control stays far below.
const MAX_BACKLOG: usize = 32 << 20;
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Jumps(Cache<Route, Arc<tokio::sync::Mutex<Slot>>>);

#[derive(Default)]
struct Slot {
    session: Option<Arc<Session>>,
    failures: HashMap<Route, (Instant, Error)>,
}

impl Jumps {
    /// The open connection to `jump`. `log_in` runs only if there is none, while other callers wait.
    pub async fn share(&self, jump: &Route, log_in: impl Future<Output = Result<Session>>) -> Result<Arc<Session>> {
        let slot = self.0.get(identity_of(jump), Arc::default);
        let mut slot = slot.lock().await;
        if let Some(session) = slot.session.as_ref().filter(|session| session.is_open()) {
            return Ok(session.clone());
        }
        if let Some((when, error)) = slot.failures.get(jump)
            && (when.elapsed() < RETRY_AFTER || error.kind == ErrorKind::LoginRefused)
        {
            return Err(error.clone());
        }
        match log_in.await {
            Ok(session) => Ok(slot.session.insert(Arc::new(session)).clone()),
            Err(error) => {
                let error = error.at(format_args!("jump host {}", jump.host));
                slot.failures.insert(jump.clone(), (Instant::now(), error.clone()));
                Err(error)
            }
        }
    }
}

/// The route, less what it inherits from the particular host behind it.
fn identity_of(jump: &Route) -> Route {
    let mut route = Route { timeout: Duration::ZERO, keepalive: None, ..jump.clone() };
    (route.credentials.borrowed_key, route.credentials.passphrase) = (None, None);
    if let super::route::Via::Jump(earlier) = &mut route.via {
        **earlier = identity_of(earlier);
    }
    route
}

/// A stream to `route`'s host. A task keeps emptying the channel, because one that is left unread would stall every
/// other host behind this jump host.
pub async fn tunnel(jump: Arc<Session>, route: &Route) -> Result<Box<dyn Stream>> {
    let opened = jump.handle.channel_open_direct_tcpip(&route.host, route.port.into(), "127.0.0.1", 65535).await;
    let (mut incoming, outgoing) = opened.map_err(|cause| not_opened(&jump, route, &cause))?.split();
    let (near, far) = tokio::io::duplex(MAX_BACKLOG);
    tokio::spawn(async move {
        let (mut reader, mut writer) = tokio::io::split(far);
        let receive = async {
            loop {
                match incoming.wait().await? {
                    ChannelMsg::Data { data } => {
                        tokio::time::timeout(BACKLOG_TIMEOUT, writer.write_all(&data)).await.ok()?.ok()?;
                    }
                    ChannelMsg::Eof | ChannelMsg::Close => return Some(()),
                    _ => {}
                }
            }
        };
        let send = async {
            let mut buffer = BytesMut::new();
            loop {
                buffer.reserve(32 << 10);
                if reader.read_buf(&mut buffer).await.ok()? == 0 {
                    return Some(());
                }
                outgoing.data_bytes(buffer.split().freeze()).await.ok()?;
            }
        };
        tokio::select! { _ = receive => {}, _ = send => {} }
        drop((incoming, reader, writer));
        let _ = outgoing.close().await;
        drop(jump);
    });
    Ok(Box::new(near))
}

fn not_opened(jump: &Session, route: &Route, cause: &russh::Error) -> Error {
    match cause {
        russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited) => {
            tcp::unreachable(route, &format!("the jump host {} does not allow it", jump.host))
                .hint("see AllowTcpForwarding and PermitOpen in the jump host's sshd_config")
        }
        russh::Error::ChannelOpenFailure(_) => {
            tcp::unreachable(route, &format!("the jump host {} could not connect", jump.host))
        }
        _ => jump.lost(),
    }
}
