//! Answers what a server does of its own accord. It gets no channel that we did not offer.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use russh::client::{ChannelOpenHandle, DisconnectReason, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::keys::agent::AgentSessionBinding;

use super::cache::lock;
use super::forward::{self, Address, Forward};
use super::host_keys::{Admitted, Verifier};
use super::keys::connect_agent;
use crate::base::{Context, Error, ErrorKind, Result, text};

type Channel = russh::Channel<Msg>;

/// What a connection's task and its owner tell each other.
#[derive(Default)]
pub struct Shared {
    pub host_key: OnceLock<Result<Admitted>>,
    /// Why the connection ended, if more is known than that it did.
    pub ending: OnceLock<String>,
    pub forwards: Mutex<Vec<Forward>>,
    pub agent: OnceLock<(PathBuf, Option<AgentSessionBinding>)>,
}

pub struct Handler {
    pub verifier: Verifier,
    pub shared: Arc<Shared>,
}

impl Handler {
    fn forward(&self, channel: Channel, reply: ChannelOpenHandle, arrived_at: &Address) {
        let forwards = lock(&self.shared.forwards);
        // Servers differ in how they spell the address that they listen on.
        let same_port = |forward: &&Forward| matches!((&forward.listen, arrived_at), (Address::Tcp(_, ours), Address::Tcp(_, theirs)) if ours == theirs);
        let exact = forwards.iter().find(|forward| forward.listen == *arrived_at);
        if let Some(forward) = exact.or_else(|| forwards.iter().find(same_port)) {
            forward::serve(channel, reply, forward.target.clone().connect());
        }
    }
}

/// A `ChannelOpenHandle` that is dropped refuses its channel.
impl russh::client::Handler for Handler {
    type Error = russh::Error;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(self.shared.host_key.get_or_init(|| self.verifier.verify(key)).is_ok())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Self::Error>) -> Result<(), Self::Error> {
        let _ = self.shared.ending.set(match reason {
            DisconnectReason::ReceivedDisconnect(farewell) => {
                farewell.message.chars().filter(|c| !c.is_control()).take(200).collect()
            }
            DisconnectReason::Error(russh::Error::KeepaliveTimeout | russh::Error::InactivityTimeout) => {
                "Timeout, server not responding".to_owned()
            }
            DisconnectReason::Error(russh::Error::IO(cause)) if cause.raw_os_error().is_some() => {
                text::os_error(&cause)
            }
            DisconnectReason::Error(russh::Error::IO(_) | russh::Error::Disconnect) => return Ok(()),
            DisconnectReason::Error(other) => other.to_string(),
        });
        Ok(())
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel,
        address: &str,
        port: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        if let Ok(port) = port.try_into() {
            self.forward(channel, reply, &Address::Tcp(address.to_owned(), port));
        }
        Ok(())
    }

    async fn server_channel_open_forwarded_streamlocal(
        &mut self,
        channel: Channel,
        path: &str,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.forward(channel, reply, &Address::Unix(path.to_owned()));
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        if let Some((socket, binding)) = self.shared.agent.get().cloned() {
            forward::serve(channel, reply, async move {
                let agent = connect_agent(&socket, binding.as_ref(), true).await;
                Ok(agent.context(|| format!("cannot forward the agent at {}", socket.display()))?.into_inner())
            });
        }
        Ok(())
    }

    async fn server_channel_open_session(
        &mut self,
        _: Channel,
        _: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        Ok(())
    }

    async fn server_channel_open_direct_tcpip(
        &mut self,
        _: Channel,
        _: &str,
        _: u32,
        _: &str,
        _: u32,
        _: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        Ok(())
    }

    async fn server_channel_open_direct_streamlocal(
        &mut self,
        _: Channel,
        _: &str,
        _: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        Ok(())
    }

    async fn server_channel_open_x11(
        &mut self,
        _: Channel,
        _: &str,
        _: u32,
        _: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        Ok(())
    }
}

pub fn lost(host: &str, shared: &Shared) -> Error {
    let message = match shared.ending.get() {
        Some(reason) => format!("Connection to {host} lost: {reason}"),
        None => format!("Connection to {host} closed by remote host."),
    };
    Error::new(ErrorKind::ConnectionLost, message)
}
