//! HTTP over a Unix socket, as container engines speak it.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::config::Config;
use ureq::http::{Request, Uri};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport};
use ureq::{Agent, SendBody};

use crate::base::{Error, Result, text};
use crate::host::{Host, Observer};

pub struct SocketRequest<'a> {
    pub socket: &'a Path,
    /// With its query.
    pub path: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    /// The longest silence. Without one, the server may take as long as it needs.
    pub timeout: Option<Duration>,
}

pub struct SocketAnswer {
    pub status: u16,
    pub body: Box<dyn Read>,
}

impl Observer {
    pub fn get_from_socket(&self, request: &SocketRequest) -> Result<SocketAnswer> {
        request.send("GET", None)
    }
}

impl Host {
    /// The body comes with its length.
    pub fn send_to_socket(
        &self,
        method: &str,
        request: &SocketRequest,
        body: (&mut dyn Read, u64),
    ) -> Result<SocketAnswer> {
        self.note_lasting("what a server was asked to do")?;
        request.send(method, Some(body))
    }
}

impl SocketRequest<'_> {
    fn send(&self, method: &str, body: Option<(&mut dyn Read, u64)>) -> Result<SocketAnswer> {
        let config = Config::builder().max_redirects(0).http_status_as_error(false).proxy(None).build();
        let agent = Agent::with_parts(config, Socket(self.socket.into(), self.timeout), NoLookup);
        let request = Request::builder().method(method).uri(format!("http://localhost{}", self.path));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let send = || match body {
            None | Some((_, 0)) => agent.run(request.body(SendBody::none())?),
            Some((body, length)) => {
                agent.run(request.header("content-length", length).body(SendBody::from_reader(body))?)
            }
        };
        let response = send().map_err(|cause| {
            let why = if let ureq::Error::Io(cause) = &cause { text::os_error(cause) } else { cause.to_string() };
            Error::execution(format!("cannot reach {}: {why}", self.socket.display()))
        })?;
        Ok(SocketAnswer { status: response.status().as_u16(), body: Box::new(response.into_body().into_reader()) })
    }
}

#[derive(Debug)]
struct Socket(PathBuf, Option<Duration>);

#[derive(Debug)]
struct Connection {
    stream: UnixStream,
    buffers: LazyBuffers,
}

impl Connector for Socket {
    type Out = Connection;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Connection>, ureq::Error> {
        let stream = UnixStream::connect(&self.0)?;
        stream.set_read_timeout(self.1)?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Connection { stream, buffers }))
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        let amount = match self.stream.read(self.buffers.input_append_buf()) {
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => return self.await_input(timeout),
            Err(cause) if cause.kind() == std::io::ErrorKind::WouldBlock => Err(ureq::Error::Timeout(timeout.reason)),
            read => read.map_err(Into::into),
        }?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        false
    }
}

/// The library wants an address, which nothing then uses.
#[derive(Debug)]
struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        addresses.push(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)));
        Ok(addresses)
    }
}
