//! The master's events, for the clients that listen.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::StatusCode;
use tokio::sync::{broadcast, mpsc};

use super::Api;
use super::reply::{self, Body, Reply};
use crate::base::{Context, Result, map};
use crate::master::bus::sockets::Listener;

const EVENTS_WAITING: usize = 1024;
const CHECK_TOKEN_EVERY: Duration = Duration::from_secs(1);

pub struct Message {
    tag: String,
    /// `data: `, the event as JSON, and an empty line.
    pub data: String,
}

#[derive(Clone)]
pub struct Events(broadcast::Sender<Arc<Message>>);

impl Events {
    pub fn start(folder: &Path) -> Result<Self> {
        let (listener, sender) = (Listener::start(folder)?, broadcast::Sender::new(EVENTS_WAITING));
        let events = Self(sender.clone());
        let pass_on = move || {
            for event in listener.events.iter().filter(|_| sender.receiver_count() > 0) {
                let Ok(data) = event.data() else { continue };
                let json = reply::to_json(&map! { "tag" => &event.tag, "data" => data }.into());
                let tag = event.tag.replace(char::is_control, " ");
                let _ = sender.send(Arc::new(Message { tag, data: format!("data: {json}\n\n") }));
            }
        };
        std::thread::Builder::new().spawn(pass_on).context(|| "cannot start a thread")?;
        Ok(events)
    }

    pub fn subscribe(&self, api: Arc<Api>, token: String) -> Subscription {
        Subscription { messages: self.0.subscribe(), api, token, checked: Instant::now() }
    }
}

pub struct Subscription {
    messages: broadcast::Receiver<Arc<Message>>,
    api: Arc<Api>,
    token: String,
    checked: Instant,
}

impl Subscription {
    /// `None` once the token has ended, or the client has fallen behind and so would miss events.
    pub async fn next(&mut self) -> Option<Arc<Message>> {
        loop {
            let message = tokio::time::timeout(CHECK_TOKEN_EVERY, self.messages.recv()).await;
            if self.checked.elapsed() >= CHECK_TOKEN_EVERY {
                self.api.auth.tokens.find(&self.token)?;
                self.checked = Instant::now();
            }
            if let Ok(message) = message {
                return message.ok();
            }
        }
    }

    /// As server-sent events.
    pub fn into_reply(mut self) -> Reply {
        let (sender, pieces) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut piece = Bytes::from_static(b"retry: 400\n");
            while sender.send(piece).await.is_ok() {
                let message = tokio::select! {
                    message = self.next() => message,
                    () = sender.closed() => None,
                };
                let Some(message) = message else { break };
                piece = format!("tag: {}\n{}", message.tag, message.data).into();
            }
        });
        reply::new(StatusCode::OK, "text/event-stream", Body::Stream(pieces))
    }
}
