//! Two steps of a connection that ureq does otherwise than servers and proxies need.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

/// TLS with our own settings, since ureq's take no verifier.
#[derive(Debug)]
pub struct Tls(pub Arc<ClientConfig>);

pub struct Encrypted {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl<In: Transport> Connector<In> for Tls {
    type Out = Either<In, Encrypted>;

    fn connect(&self, details: &ConnectionDetails, plain: Option<In>) -> Result<Option<Self::Out>, Error> {
        let plain = match plain {
            Some(plain) if details.needs_tls() => plain,
            other => return Ok(other.map(Either::A)),
        };
        let name = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let mut conn = ClientConnection::new(self.0.clone(), name.try_into().map_err(|_| Error::HostNotFound)?)?;
        let mut sock = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        sock.set_timeout(details.timeout);
        conn.complete_io(&mut sock)?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(Encrypted { buffers, stream: StreamOwned { conn, sock } })))
    }
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Encrypted")
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

/// Puts this `http://HOST` before the path of a GET that goes to a proxy. ureq would ask for a tunnel, which proxies
/// allow only to port 443.
#[derive(Debug)]
pub struct AbsoluteForm(pub Option<String>);

#[derive(Debug)]
pub struct Prefixed<T> {
    inner: T,
    /// Until the request line has gone.
    origin: Option<String>,
}

impl<In: Transport> Connector<In> for AbsoluteForm {
    type Out = Prefixed<In>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<In>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| Prefixed { inner, origin: self.0.clone() }))
    }
}

impl<T: Transport> Transport for Prefixed<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Some(origin) = self.origin.take() else { return self.inner.transmit_output(amount, timeout) };
        let mut output = self.inner.buffers().output();
        let head = [b"GET ", origin.as_bytes(), output[..amount].strip_prefix(b"GET ").unwrap_or_default()].concat();
        output.write_all(&head)?;
        self.inner.transmit_output(head.len(), timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
