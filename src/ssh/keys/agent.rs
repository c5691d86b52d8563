//! Reaches the user's ssh-agent.

use std::path::Path;
use std::time::Duration;

use russh::keys::agent::AgentSessionBinding;
use russh::keys::agent::client::AgentClient;
use tokio::net::UnixStream;

pub type Agent = AgentClient<UnixStream>;

/// The binding tells the agent which host this is for, so that it can keep to a key's `ssh-add -h` limits.
pub async fn connect(socket: &Path, binding: Option<&AgentSessionBinding>, forwarded: bool) -> std::io::Result<Agent> {
    let stream = loop {
        match UnixStream::connect(socket).await {
            // Many hosts at once fill the agent's backlog.
            Err(busy) if busy.kind() == std::io::ErrorKind::WouldBlock => {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            other => break other?,
        }
    };
    let mut agent = AgentClient::connect(stream);
    if let Some(binding) = binding {
        // Agents that know no such limits refuse this.
        let _ = agent.bind_session(binding, forwarded).await;
    }
    Ok(agent)
}
