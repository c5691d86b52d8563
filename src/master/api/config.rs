//! `rest_cherrypy` and `netapi_enable_clients`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use super::lowstate::ClientKind;
use crate::base::config::{Setting, Settings};
use crate::base::{Error, Result};
use crate::master::external_auth;

const REFUSED: [&str; 3] = ["netapi_allow_raw_shell", "rest_tornado", "rest_wsgi"];

pub struct Config {
    pub address: SocketAddr,
    /// `None` with `disable_ssl`.
    pub tls: Option<TlsFiles>,
    pub clients: Vec<ClientKind>,
    pub workers: usize,
    pub max_body_bytes: usize,
    pub max_connections: usize,
    pub max_failed_logins: usize,
    pub webhook_secret: Option<String>,
    pub hooks_are_open: bool,
    pub metrics_are_open: bool,
}

pub struct TlsFiles {
    /// The server's own comes first.
    pub certificates: Vec<PathBuf>,
    pub key: PathBuf,
}

impl Config {
    pub fn read(settings: &Settings) -> Result<Self> {
        external_auth::refuse_any_of(&REFUSED, settings)?;
        let section = settings.get("rest_cherrypy").ok_or_else(|| {
            Error::config("`rest_cherrypy` is not set").hint("give it `port`, `ssl_crt` and `ssl_key`; see docs/api.md")
        })?;
        let mut config = Self {
            address: SocketAddr::from(([0, 0, 0, 0], 0)),
            tls: None,
            clients: read_clients(settings)?,
            workers: 100,
            max_body_bytes: 1 << 20,
            max_connections: 512,
            max_failed_logins: external_auth::USUAL_FAILED_LOGINS,
            webhook_secret: None,
            hooks_are_open: false,
            metrics_are_open: false,
        };
        let (mut port, mut certificate, mut chain, mut key, mut is_plain) = (None, None, None, None, false);
        for option in section.entries()? {
            let is_on = || option.flag().map(Option::unwrap_or_default);
            match option.key.as_str() {
                "host" => {
                    let resolve = |host: &str| (host.trim_matches(['[', ']']), 0).to_socket_addrs().ok()?.next();
                    config.address = given(&option, option.parsed("an address of this machine", resolve)?)?;
                }
                "port" => port = option.number()?,
                "ssl_crt" => certificate = option.path()?,
                "ssl_chain" => chain = option.path()?,
                "ssl_key" => key = option.path()?,
                "disable_ssl" => is_plain = is_on()?,
                "thread_pool" => config.workers = count(&option)?,
                "max_request_body_size" => config.max_body_bytes = count(&option)?,
                "max_connections" => config.max_connections = count(&option)?,
                "max_failed_logins" => config.max_failed_logins = count(&option)?,
                "webhook_secret" => config.webhook_secret = Some(given(&option, option.text()?)?),
                "webhook_disable_auth" => config.hooks_are_open = is_on()?,
                "metrics_disable_auth" => config.metrics_are_open = is_on()?,
                "socket_queue_size" => {}
                "collect_stats" | "debug" | "expire_responses" if !is_on()? => {}
                _ => {
                    return Err(option
                        .fault("is not supported in `rest_cherrypy`")
                        .hint("docs/api.md has the options"));
                }
            }
        }
        config.address.set_port(port.ok_or_else(|| section.fault("needs a `port`"))?);
        if !is_plain {
            let (certificate, key) = certificate.zip(key).ok_or_else(|| {
                section.fault("needs `ssl_crt` and `ssl_key`").hint("behind a proxy that does TLS, set `disable_ssl`")
            })?;
            config.tls = Some(TlsFiles { certificates: [certificate].into_iter().chain(chain).collect(), key });
        }
        Ok(config)
    }
}

fn given<T>(option: &Setting, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| option.fault("is empty"))
}

fn count(option: &Setting) -> Result<usize> {
    let number = option.number::<u32>()?.filter(|number| *number > 0);
    number.map(|number| number as usize).ok_or_else(|| option.expected("a number above 0"))
}

fn read_clients(settings: &Settings) -> Result<Vec<ClientKind>> {
    let Some(setting) = settings.get("netapi_enable_clients") else { return Ok(Vec::new()) };
    let read = |name: &String| {
        ClientKind::from_name(name).ok_or_else(|| setting.fault(format_args!("names {name}, which is not supported")))
    };
    setting.list()?.iter().map(read).collect()
}
