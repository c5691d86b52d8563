//! The SSH side of the demo hosts: one key may log in, and may only run commands.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use russh::keys::{PrivateKey, PublicKey};
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, PublicKeyOffer, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId, MethodKind, MethodSet, Pty};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::command::Commands;

const BACKLOG: u32 = 4096;
/// An accept fails when descriptors run out, and would fail again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);

pub fn listen(address: Ipv4Addr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((address, 0).into())?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

/// Never ends. Dropping it drops every connection.
pub async fn serve(listener: TcpListener, host_key: PrivateKey, user_key: PublicKey, commands: Arc<Commands>) {
    let config = Arc::new(Config {
        keys: vec![host_key],
        methods: MethodSet::from(&[MethodKind::PublicKey][..]),
        auth_rejection_time: Duration::ZERO,
        inactivity_timeout: None,
        channel_buffer_size: 8,
        ..Config::default()
    });
    let mut connections = JoinSet::new();
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let ends =
            [peer, socket.local_addr().unwrap_or(peer)].map(|end| format!("{} {}", end.ip(), end.port())).join(" ");
        let connection =
            Connection { ends, user_key: user_key.clone(), commands: commands.clone(), idle: HashMap::new() };
        connections.spawn(connection.run(config.clone(), socket));
    }
}

struct Connection {
    /// As in `SSH_CONNECTION`.
    ends: String,
    user_key: PublicKey,
    commands: Arc<Commands>,
    /// Channels that have no command yet.
    idle: HashMap<ChannelId, Channel<Msg>>,
}

impl Connection {
    async fn run(self, config: Arc<Config>, socket: TcpStream) -> Result<(), russh::Error> {
        socket.set_nodelay(true)?;
        russh::server::start_stream(config, socket, self).await?.1.await
    }

    fn judge(&self, key: &PublicKey) -> Auth {
        if key.key_data() == self.user_key.key_data() { Auth::Accept } else { Auth::reject() }
    }
}

impl Handler for Connection {
    type Error = russh::Error;

    async fn auth_publickey_offered(&mut self, _: &str, offer: PublicKeyOffer<'_>) -> Result<Auth, Self::Error> {
        Ok(self.judge(offer.public_key))
    }

    async fn auth_publickey(&mut self, _: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        Ok(self.judge(key.public_key))
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.idle.insert(channel.id(), channel);
        reply.accept().await;
        Ok(())
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.idle.remove(&id);
        Ok(())
    }

    async fn exec_request(&mut self, id: ChannelId, line: &[u8], session: &mut Session) -> Result<(), Self::Error> {
        let Some(channel) = self.idle.remove(&id) else { return session.channel_failure(id) };
        tokio::spawn(self.commands.clone().run(line.to_vec(), self.ends.clone(), channel, session.handle()));
        session.channel_success(id)
    }

    async fn shell_request(&mut self, id: ChannelId, session: &mut Session) -> Result<(), Self::Error> {
        session.channel_failure(id)
    }

    async fn subsystem_request(&mut self, id: ChannelId, _: &str, session: &mut Session) -> Result<(), Self::Error> {
        session.channel_failure(id)
    }

    async fn pty_request(
        &mut self,
        id: ChannelId,
        _terminal: &str,
        _columns: u32,
        _rows: u32,
        _width: u32,
        _height: u32,
        _modes: &[(Pty, u32)],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_failure(id)
    }
}
