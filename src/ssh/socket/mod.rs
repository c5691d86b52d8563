//! The byte stream under an SSH connection.

pub mod command;

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::oneshot;

use super::cache::lock;

const GREETING_BYTES: usize = 8192;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

/// russh gives its stream to a task that we cannot cancel. This one ends when its [`CloseGuard`] is dropped.
pub struct Socket {
    stream: Box<dyn Stream>,
    close_guard: Option<oneshot::Receiver<()>>,
    greeting: Option<Arc<Mutex<Vec<u8>>>>,
}

pub struct CloseGuard {
    held: oneshot::Sender<()>,
    greeting: Arc<Mutex<Vec<u8>>>,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>) -> (Self, CloseGuard) {
        let ((held, close_guard), greeting) = (oneshot::channel(), Arc::default());
        (
            Self { stream, close_guard: Some(close_guard), greeting: Some(Arc::clone(&greeting)) },
            CloseGuard { held, greeting },
        )
    }

    fn stream(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut dyn Stream>> {
        self.close_guard.take_if(|close_guard| Pin::new(close_guard).poll(context).is_ready());
        self.close_guard.as_ref().ok_or(io::ErrorKind::ConnectionAborted)?;
        Ok(Pin::new(&mut *self.stream))
    }
}

impl CloseGuard {
    pub fn saw_banner(&self) -> bool {
        has_banner(&lock(&self.greeting))
    }

    /// The first line from something that is no SSH server, or that turned us away.
    pub fn greeting(&self) -> String {
        String::from_utf8_lossy(&lock(&self.greeting)).lines().next().unwrap_or_default().chars().take(80).collect()
    }

    /// Waits until russh has let go of the stream.
    pub async fn released(&mut self) {
        self.held.closed().await;
    }
}

fn has_banner(greeting: &[u8]) -> bool {
    greeting.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"SSH-"))
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(self.stream(context)?.poll_read(context, buffer))?;
        self.greeting.take_if(|greeting| {
            let mut greeting = lock(greeting);
            greeting.extend(&buffer.filled()[start..]);
            greeting.len() > GREETING_BYTES || has_banner(&greeting)
        });
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.stream(context)?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_flush(context)
    }

    /// Dropping closes the stream. An error here would only hide from russh's handler why the connection ended.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
