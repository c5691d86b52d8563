//! Connections: TLS, HTTP, and the limits on both.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body as _, Incoming};
use hyper::{Request, StatusCode};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::Api;
use super::config::TlsFiles;
use super::events::Events;
use super::reply::{Failure, Format, Reply};
use super::routes::{self, Call};
use super::stream::{Duplex, Stream, Timer};
use crate::base::{Error, Result};
use crate::transport::sockets::tls;

/// For the TLS handshake, and for each request's headers.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 64 << 10;

#[expect(deprecated, reason = "ring is in the payload already")]
pub fn load_tls(files: &TlsFiles) -> Result<TlsAcceptor> {
    let chain =
        files.certificates.iter().map(|path| tls::read_certificates(path)).collect::<Result<Vec<_>>>()?.concat();
    let key = tls::read_key(&files.key)?;
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| Error::config(format!("cannot use `ssl_crt` with `ssl_key`: {error}")))?;
    Ok(Arc::new(config).into())
}

pub async fn accept(api: Arc<Api>, events: Events, listener: TcpListener, tls: Option<TlsAcceptor>) {
    let connections = Arc::new(Semaphore::new(api.config.max_connections));
    // Those beyond the limit wait in the kernel's queue.
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let Ok((socket, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        tokio::spawn(serve(api.clone(), events.clone(), socket, peer.ip().to_canonical(), tls.clone(), permit));
    }
}

async fn serve(
    api: Arc<Api>,
    events: Events,
    socket: TcpStream,
    peer: IpAddr,
    tls: Option<TlsAcceptor>,
    permit: OwnedSemaphorePermit,
) {
    let _ = socket.set_nodelay(true);
    // A client that stops reading would keep its place for ever.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(BODY_TIMEOUT));
    let inner: Box<dyn Duplex> = match tls {
        None => Box::new(socket),
        Some(tls) => match timeout(HEAD_TIMEOUT, tls.accept(socket)).await {
            Ok(Ok(secured)) => Box::new(secured),
            _ => return log::debug!("No TLS session came of a connection from {peer}"),
        },
    };
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let (api, events) = (api.clone(), events.clone());
        async move {
            let format = Format::wanted(request.headers());
            let reply = answer(api.clone(), events, request, peer).await.unwrap_or_else(|it| it.into_reply(format));
            api.metrics.count(reply.status());
            Ok::<_, Infallible>(reply)
        }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(Timer).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES).title_case_headers(true);
    let connection = http.serve_connection(Stream { inner, _permit: permit }, service).with_upgrades();
    connection.await.unwrap_or_else(|error| log::debug!("A connection from {peer} ended: {error}"));
}

async fn answer(api: Arc<Api>, events: Events, request: Request<Incoming>, peer: IpAddr) -> Result<Reply, Failure> {
    let (head, body) = request.into_parts();
    let late = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "The body did not arrive in time");
    let body = timeout(BODY_TIMEOUT, read_body(body, api.config.max_body_bytes)).await.map_err(late)??;
    let permit = api.workers.clone().try_acquire_owned().map_err(|_| Failure::busy())?;
    let work = move || {
        let _permit = permit;
        routes::answer(&Call { api, events, head, body, peer })
    };
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(Error::execution("internal error").into()))
}

async fn read_body(mut body: Incoming, limit: usize) -> Result<Vec<u8>, Failure> {
    let too_large = || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("A body may have {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(frame) = std::future::poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
        let data = frame.map_err(|_| Error::usage("The body is cut short"))?.into_data().unwrap_or_default();
        if bytes.len() + data.len() > limit {
            return Err(too_large());
        }
        bytes.extend_from_slice(&data);
    }
    Ok(bytes)
}
