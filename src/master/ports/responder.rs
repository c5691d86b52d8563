//! Answers the requests of one connection.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::limits::Share;
use crate::master::Master;
use crate::master::requests::{self, Remote};
use crate::transport::serve;
use crate::transport::sockets::{Connection, Framing, MAX_MESSAGE_BYTES, Message, Side, Writer};

/// How long a request is still worked on after its sender has hung up.
const AFTER_HANG_UP: Duration = Duration::from_secs(1);

/// One request at a time is worked on. The next is read meanwhile, to answer pings and to notice a peer that gave up.
pub async fn serve<F: Framing>(master: &Arc<Master>, mut connection: Connection, remote: Remote) -> io::Result<()> {
    Box::pin(F::shake_hands(&mut connection, Side::Responder)).await?;
    let Connection { mut reader, writer } = connection;
    let mut last = None;
    loop {
        let mut answering = last.take().map(|request| Box::pin(answer::<F>(master, &writer, request, remote)));
        let mut share = master.limits.share(remote.address);
        let next = {
            let mut reading = std::pin::pin!(F::read_message(&mut reader, &writer, &mut share));
            loop {
                let Some(work) = &mut answering else { break reading.await };
                tokio::select! {
                    next = &mut reading => break next,
                    sent = work => sent.map(|()| answering = None)?,
                }
            }
        };
        match (answering, &next) {
            (Some(work), Ok(_)) => work.await?,
            (Some(work), Err(_)) => drop(tokio::time::timeout(AFTER_HANG_UP, work).await),
            (None, _) => {}
        }
        last = Some((next?, share));
    }
}

async fn answer<F: Framing>(
    master: &Arc<Master>,
    writer: &Writer,
    (Message { head, body }, share): (Message, Share),
    remote: Remote,
) -> io::Result<()> {
    let reply = match body {
        Some(bytes) => requests::answer(master, bytes, share.permit, remote).await,
        None => {
            let limit = MAX_MESSAGE_BYTES >> 20;
            master.warnings.note(format_args!("Refused a message from {}; the limit is {limit} MiB", remote.address));
            serve::too_large().into()
        }
    };
    writer.send_after(F::lead(Some(&head), reply.bytes.len()), &reply.bytes).await
}
