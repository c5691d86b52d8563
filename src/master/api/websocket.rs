//! Events over a WebSocket (RFC 6455). A client has nothing to say but that it is ready, so only short frames are read.

use std::io;

use base64::Engine;
use hyper::upgrade::OnUpgrade;
use hyper::{StatusCode, header};
use sha1::{Digest, Sha1};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::events::Subscription;
use super::reply::{self, Body, Reply};
use super::stream::Stream;

const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const TEXT: u8 = 1;
const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;
const MAX_SHORT: u8 = 125;

pub fn start(upgrade: OnUpgrade, key: &str, subscription: Subscription) -> Reply {
    tokio::spawn(async move {
        let Some(mut parts) = upgrade.await.ok().and_then(|it| it.downcast::<Stream>().ok()) else { return };
        let (input, output) = tokio::io::split(&mut parts.io.inner);
        let (sender, pings) = mpsc::channel(1);
        let mut input = io::Cursor::new(parts.read_buf.clone()).chain(input);
        let reading = async move {
            while let Ok((kind, payload)) = read_frame(&mut input).await {
                if kind == CLOSE || kind == PING && sender.send(payload).await.is_err() {
                    break;
                }
            }
            // The writer sees this, and says goodbye.
            drop(sender);
            std::future::pending().await
        };
        tokio::select! {
            () = reading => {}
            _ = write_events(output, subscription, pings) => {}
        }
    });
    let accept = base64::engine::general_purpose::STANDARD.encode(Sha1::digest(format!("{key}{KEY_SUFFIX}")));
    let mut reply = Reply::new(Body::Whole(None));
    *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    reply::set(&mut reply, header::CONNECTION, "Upgrade");
    reply::set(&mut reply, header::UPGRADE, "websocket");
    reply::set(&mut reply, header::SEC_WEBSOCKET_ACCEPT, &accept);
    reply
}

async fn write_events(
    mut output: impl AsyncWrite + Unpin,
    mut subscription: Subscription,
    mut pings: mpsc::Receiver<Vec<u8>>,
) -> io::Result<()> {
    loop {
        let next = tokio::select! {
            message = subscription.next() => message.map(|it| frame(TEXT, it.data.as_bytes())),
            ping = pings.recv() => ping.map(|payload| frame(PONG, &payload)),
        };
        let Some(bytes) = next else { break };
        output.write_all(&bytes).await?;
        output.flush().await?;
    }
    output.write_all(&frame(CLOSE, &[])).await?;
    output.shutdown().await
}

async fn read_frame(input: &mut (impl AsyncRead + Unpin)) -> io::Result<(u8, Vec<u8>)> {
    let [first, second] = input.read_u16().await?.to_be_bytes();
    let length = second.checked_sub(0x80).filter(|length| *length <= MAX_SHORT).ok_or(io::ErrorKind::InvalidData)?;
    let (mask, mut payload) = (input.read_u32().await?.to_be_bytes(), vec![0; length.into()]);
    input.read_exact(&mut payload).await?;
    payload.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
    Ok((first & 0x0f, payload))
}

fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(payload.len()) {
        Ok(short) if short <= MAX_SHORT.into() => vec![short as u8],
        Ok(medium) => [&[126][..], &medium.to_be_bytes()].concat(),
        Err(_) => [&[127][..], &(payload.len() as u64).to_be_bytes()].concat(),
    };
    [&[0x80 | kind][..], &length, payload].concat()
}
