//! Responses, and the status that each failure gets.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::sync::mpsc;

use crate::base::{Error, ErrorKind, Value, json, map, yaml};
use crate::master::external_auth::Denial;

pub type Reply = Response<Body>;

pub enum Body {
    Whole(Option<Bytes>),
    Stream(mpsc::Receiver<Bytes>),
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready(bytes.take()),
            Self::Stream(pieces) => pieces.poll_recv(cx),
        };
        next.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, |bytes| bytes.len() as u64)),
            Self::Stream(_) => SizeHint::default(),
        }
    }
}

pub fn new(status: StatusCode, content_type: &str, body: Body) -> Reply {
    let mut reply = Response::new(body);
    *reply.status_mut() = status;
    set(&mut reply, header::CONTENT_TYPE, content_type);
    set(&mut reply, header::CACHE_CONTROL, "no-store");
    set(&mut reply, header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    reply
}

pub fn whole(status: StatusCode, content_type: &str, bytes: impl Into<Bytes>) -> Reply {
    new(status, content_type, Body::Whole(Some(bytes.into())))
}

/// Leaves out a value that no header can hold.
pub fn set(reply: &mut Reply, name: HeaderName, value: &str) {
    reply.headers_mut().extend(HeaderValue::from_str(value).ok().map(|value| (name, value)));
}

pub fn to_json(value: &Value) -> String {
    json::to_string(value, &json::Style { finite_only: true, ..json::Style::default() })
}

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    /// The first that the client names.
    pub fn wanted(headers: &HeaderMap) -> Self {
        let accepted = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let first = accepted.split(',').find(|kind| kind.contains("json") || kind.contains("yaml"));
        if first.is_some_and(|kind| kind.contains("yaml")) { Self::Yaml } else { Self::Json }
    }

    pub fn reply(self, status: StatusCode, fields: impl Into<Value>) -> Reply {
        let value = fields.into();
        match self {
            Self::Json => whole(status, "application/json", to_json(&value)),
            // JSON is YAML too, and the work has been done.
            Self::Yaml => whole(status, "application/x-yaml", to_yaml(&value).unwrap_or_else(|| to_json(&value))),
        }
    }
}

fn to_yaml(value: &Value) -> Option<String> {
    yaml::dump::to_string(value, &yaml::dump::Style::default()).ok()
}

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    message: String,
    /// The answers to the request's earlier commands, which have run.
    pub completed: Vec<Value>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), completed: Vec::new() }
    }

    pub fn unauthenticated() -> Self {
        Denial::Unauthenticated.into()
    }

    pub fn busy() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "Too many requests are at work; see `thread_pool`")
    }

    pub fn into_reply(self, format: Format) -> Reply {
        let mut fields = map! { "status" => self.status.as_u16(), "return" => self.message };
        if !self.completed.is_empty() {
            fields = fields.with("completed", self.completed.into());
        }
        format.reply(self.status, fields)
    }
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        let status = match denial {
            Denial::Unauthenticated => StatusCode::UNAUTHORIZED,
            Denial::TooManyFailures => StatusCode::TOO_MANY_REQUESTS,
        };
        Self::new(status, Error::from(denial).to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use ErrorKind as Kind;
        let status = match error.kind {
            Kind::Usage | Kind::Unsupported | Kind::UnknownFunction | Kind::InvalidArguments | Kind::NoMatch => {
                StatusCode::BAD_REQUEST
            }
            Kind::LoginRefused => StatusCode::UNAUTHORIZED,
            Kind::ReadOnly => StatusCode::FORBIDDEN,
            Kind::Unreachable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}
