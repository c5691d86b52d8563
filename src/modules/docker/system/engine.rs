//! Requests to the engine's socket.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::base::{Context, Error, Map, Result, Value, json, text};
use crate::engine::Probe;
use crate::host::web::{SocketAnswer, SocketRequest};
use crate::host::{Host, Observer};
use crate::modules::common::option;

const SOCKETS: [&str; 2] = ["/var/run/docker.sock", "/run/podman/podman.sock"];
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_ANSWER: u64 = 256 << 20;

pub struct Engine {
    socket: PathBuf,
    /// The API's version as a path has it. Empty means the engine's newest.
    prefix: String,
}

/// A name as one part of a path, or as a query's value.
pub fn escaped(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Leaves out those without a value. A map is sent as JSON.
pub fn query(parameters: Map) -> String {
    let text = |value: &Value| match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::Map(_) => json::to_string(value, &json::Style::default()),
        other => other.to_string(),
    };
    let given = parameters.iter().filter(|(_, value)| !value.is_null());
    format!("?{}", given.map(|(name, value)| format!("{name}={}", escaped(&text(value)))).collect::<Vec<_>>().join("&"))
}

impl Engine {
    pub fn find(probe: &Probe) -> Result<Self> {
        if option(probe, "docker.machine")?.is_truthy() {
            return Err(Error::unsupported("natron does not support the setting docker.machine"));
        }
        let address = option(probe, "docker.url")?.as_str().map(String::from);
        let socket = match address.or_else(|| probe.host().variable("DOCKER_HOST")).filter(|it| !it.is_empty()) {
            Some(address) => {
                let path = address.trim_start_matches("http+").strip_prefix("unix://").ok_or_else(|| {
                    Error::unsupported(format!("natron cannot reach the container engine at {address}"))
                        .hint("name its unix:// socket in docker.url")
                })?;
                Path::new("/").join(path)
            }
            None => {
                SOCKETS.into_iter().find(|socket| probe.host().exists(socket)).map(Into::into).ok_or_else(|| {
                    Error::execution("No container engine is running")
                        .hint("start docker.service or podman.socket, or set docker.url")
                })?
            }
        };
        let version = Some(option(probe, "docker.version")?).filter(|it| it.is_truthy() && *it != "auto".into());
        Ok(Self { socket, prefix: version.map(|version| format!("/v{version}")).unwrap_or_default() })
    }

    /// The answer whatever its status.
    fn fetch(&self, path: &str) -> Result<SocketAnswer> {
        let path = &format!("{}{path}", self.prefix);
        Observer.get_from_socket(&SocketRequest {
            socket: &self.socket,
            path,
            headers: &[],
            timeout: Some(READ_TIMEOUT),
        })
    }

    pub fn download(&self, path: &str) -> Result<Box<dyn Read>> {
        checked(self.fetch(path)?)
    }

    pub fn get_bytes(&self, path: &str) -> Result<Vec<u8>> {
        whole(self.download(path)?)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        parsed(self.get_bytes(path)?)
    }

    /// `None` if there is no such thing.
    pub fn look_up(&self, path: &str) -> Result<Option<Value>> {
        let answer = self.fetch(path)?;
        if answer.status == 404 { Ok(None) } else { parsed(whole(checked(answer)?)?).map(Some) }
    }

    /// A pull or a stop takes as long as it needs.
    pub fn upload(
        &self,
        host: &Host,
        (method, path): (&str, &str),
        headers: &[(&str, &str)],
        body: (&mut dyn Read, u64),
    ) -> Result<Vec<u8>> {
        let path = &format!("{}{path}", self.prefix);
        let request = SocketRequest { socket: &self.socket, path, headers, timeout: None };
        whole(checked(host.send_to_socket(method, &request, body)?)?)
    }

    pub fn post_for_bytes(&self, host: &Host, path: &str, body: Map) -> Result<Vec<u8>> {
        let body = if body.is_empty() { String::new() } else { json::to_string(&body.into(), &Default::default()) };
        self.upload(
            host,
            ("POST", path),
            &[("content-type", "application/json")],
            (&mut body.as_bytes(), body.len() as u64),
        )
    }

    pub fn post(&self, host: &Host, path: &str, body: Map) -> Result<Value> {
        parsed(self.post_for_bytes(host, path, body)?)
    }

    pub fn delete(&self, host: &Host, path: &str) -> Result<()> {
        self.upload(host, ("DELETE", path), &[], (&mut std::io::empty(), 0)).map(drop)
    }
}

fn whole(body: Box<dyn Read>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    body.take(MAX_ANSWER + 1).read_to_end(&mut bytes).context(|| "the container engine's answer broke off")?;
    if bytes.len() as u64 > MAX_ANSWER {
        return Err(Error::execution(format!("the container engine's answer is over {} MiB", MAX_ANSWER >> 20)));
    }
    Ok(bytes)
}

fn parsed(bytes: Vec<u8>) -> Result<Value> {
    let text = text::lossy(bytes);
    if text.trim().is_empty() { Ok(Value::Null) } else { json::parse(&text).map_err(|why| unreadable(&why)) }
}

pub fn unreadable(why: &dyn std::fmt::Display) -> Error {
    Error::execution(format!("the container engine's answer is not JSON: {why}"))
}

fn checked(answer: SocketAnswer) -> Result<Box<dyn Read>> {
    // 304 says that a container had started or stopped already.
    if matches!(answer.status, 200..300 | 304) {
        return Ok(answer.body);
    }
    let said = text::lossy(whole(answer.body)?);
    let message = json::parse(&said).ok().and_then(|it| it.get("message").map(Value::to_string));
    Err(Error::execution(format!("Error {}: {}", answer.status, message.unwrap_or(said).trim())))
}

/// Adds `Size_Human` and its kin.
pub fn with_human_sizes(mut about: Map) -> Map {
    for key in ["Size", "VirtualSize"] {
        let Some(bytes) = about.get(key).and_then(Value::as_int::<u64>) else { continue };
        let power = (bytes.max(1).ilog2() / 10).min(5);
        let size = match power.checked_sub(1) {
            None => format!("{bytes} bytes"),
            Some(unit) => {
                let scaled = bytes as f64 / (1u64 << (10 * power)) as f64;
                format!("{scaled:.1} {}", ["KiB", "MiB", "GiB", "TiB", "PiB"][unit as usize])
            }
        };
        about.insert(format!("{key}_Human").into(), size.into());
    }
    about
}

/// Gives `Created` Salt's two names.
pub fn local_time(mut about: Map) -> Map {
    let Some(created) = about.shift_remove("Created") else { return about };
    let time = created.as_int().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    let zone = jiff::tz::TimeZone::system();
    let local =
        time.map(|it| format!("{} {}", zone.to_datetime(it).strftime("%F %T"), zone.to_offset_info(it).abbreviation()));
    about.with("Time_Created_Epoch", created).with("Time_Created_Local", local.into())
}
