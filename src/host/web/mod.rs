//! Downloads over http and https.

mod address;
pub mod certificates;
mod socket;
mod transport;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use address::{Address, redact};
use base64::Engine;
use rustls::ClientConfig;
pub use socket::{SocketAnswer, SocketRequest};
use ureq::config::Config;
use ureq::http::{Request, Response, Uri};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, NextTimeout, SocksConnector, TcpConnector};
use ureq::{Agent, Body, Proxy, ProxyProtocol};

use super::Observer;
use crate::base::{Error, Map, Result, Value, text};
use certificates::Verifier;
use transport::{AbsoluteForm, Tls};

const MAX_REDIRECTS: usize = 10;
const MAX_ANSWER: u64 = 100 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The longest silence of a server.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Answer {
    pub status: u16,
    pub reason: &'static str,
    /// Spelled as `Content-Type` is.
    pub headers: Map,
    pub body: Vec<u8>,
}

pub enum Download {
    New { etag: Option<String> },
    NotModified,
}

fn titled(name: &str) -> String {
    let word = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    name.split_inclusive('-').filter_map(word).collect()
}

/// Follows Salt's settings `ca_bundle`, `verify_ssl`, `proxy_*`, `no_proxy` and `http_*_timeout`.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    opts: &'a Map,
    /// Whether a server's certificate is checked.
    verify: bool,
}

impl<'a> Client<'a> {
    pub fn new(opts: &'a Map, verify: bool) -> Self {
        Self { opts, verify: verify && opts.get("verify_ssl") != Some(&Value::Bool(false)) }
    }

    /// Streams the body into `sink`. One that ends early is an error.
    pub fn download(&self, address: &str, sink: &mut dyn Write) -> Result<()> {
        self.download_unless(None, address, sink).map(drop)
    }

    /// The same, unless the server says that it still has this ETag.
    pub fn download_unless(&self, etag: Option<&str>, address: &str, sink: &mut dyn Write) -> Result<Download> {
        let condition = etag.map(|etag| ("if-none-match", etag));
        let failure = |cause: String| Error::execution(format!("Error: {cause} reading {}", redact(address)));
        let mut next = Address::parse(address);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.request("GET", &next, condition.as_slice(), None).map_err(failure)?;
            let status = response.status();
            let location = response.headers().get("location").filter(|_| status.is_redirection());
            if status.as_u16() == 304 && etag.is_some() {
                return Ok(Download::NotModified);
            } else if let Some(location) = location {
                next = next.follow(&String::from_utf8_lossy(location.as_bytes()));
            } else if status.is_success() {
                let etag = response.headers().get("etag").and_then(|etag| etag.to_str().ok()).map(Into::into);
                let copied = io::copy(&mut response.into_body().into_reader(), sink);
                return copied.map(|_| Download::New { etag }).map_err(|cause| failure(text::os_error(&cause)));
            } else {
                return Err(failure(format!("HTTP {}: {}", status.as_u16(), status.canonical_reason().unwrap_or("?"))));
            }
        }
        Err(failure(format!("more than {MAX_REDIRECTS} redirects")))
    }

    /// A GET, or with a body a POST, whose answer is a short text. A redirect is not followed, since the headers may hold
    /// a secret.
    pub fn ask(&self, address: &str, headers: &[(&str, &str)], body: Option<&str>) -> Result<(u16, String)> {
        let failure = |cause: String| Error::execution(format!("cannot reach {}: {cause}", redact(address)));
        let mut response = self
            .request(if body.is_some() { "POST" } else { "GET" }, &Address::parse(address), headers, body)
            .map_err(failure)?;
        Ok((
            response.status().as_u16(),
            response.body_mut().read_to_string().map_err(|cause| failure(cause.to_string()))?,
        ))
    }

    /// Follows redirects. Only a GET goes on to another server, and without the headers, which may hold a secret.
    pub fn send<'m>(
        &self,
        mut method: &'m str,
        address: &str,
        mut headers: &[(&str, &str)],
        mut body: Option<&'m str>,
    ) -> Result<Answer> {
        let failure = |cause: String| Error::execution(format!("cannot reach {}: {cause}", redact(address)));
        let mut next = Address::parse(address);
        for _ in 0..=MAX_REDIRECTS {
            let mut response = self.request(method, &next, headers, body).map_err(failure)?;
            let status = response.status();
            let Some(location) = response.headers().get("location").filter(|_| status.is_redirection()) else {
                let content = response.body_mut().with_config().limit(MAX_ANSWER).read_to_vec();
                return Ok(Answer {
                    status: status.as_u16(),
                    reason: status.canonical_reason().unwrap_or("Unknown"),
                    headers: response
                        .headers()
                        .iter()
                        .map(|(name, value)| {
                            (titled(name.as_str()).into(), text::lossy(value.as_bytes().into()).into())
                        })
                        .collect(),
                    body: content.map_err(|cause| failure(cause.to_string()))?,
                });
            };
            let target = next.follow(&String::from_utf8_lossy(location.as_bytes()));
            let is_elsewhere =
                target.authority != next.authority || (target.scheme != next.scheme && target.scheme != "https");
            if is_elsewhere {
                headers = &[];
            }
            if (is_elsewhere || status.as_u16() < 307) && method != "HEAD" {
                (method, body) = ("GET", None);
            }
            next = target;
        }
        Err(failure(format!("more than {MAX_REDIRECTS} redirects")))
    }

    fn request(
        &self,
        method: &str,
        address: &Address,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> Result<Response<Body>, String> {
        let seconds = |key| Duration::try_from_secs_f64(self.setting(key)?.parse().ok()?).ok();
        let mut proxy = self.proxy(address)?;
        let tls = Tls(Arc::new(self.tls([address].into_iter().chain(proxy.as_ref().map(|it| &it.0)))?));
        let forwarder = proxy.take_if(|(_, proxy)| {
            address.scheme == "http" && matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)
        });
        let config = Config::builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("natron/", env!("CARGO_PKG_VERSION")))
            .proxy(proxy.map(|it| it.1))
            .timeout_connect(seconds("http_connect_timeout").or(Some(CONNECT_TIMEOUT)))
            .timeout_global(seconds("http_request_timeout"))
            .timeout_per_read(Some(READ_TIMEOUT));
        let connector =
            SocksConnector::default().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
        let origin = forwarder.is_some().then(|| format!("http://{}", address.authority));
        let agent = Agent::with_parts(config.build(), connector.chain(tls).chain(AbsoluteForm(origin)), HostNames);
        let request = headers.iter().fold(Request::builder(), |request, (name, value)| request.header(*name, *value));
        let mut request = match &forwarder {
            None => request.uri(address.to_send()),
            Some((proxy, _)) => {
                let at_proxy = Address { path: address.path.clone(), ..proxy.clone() };
                request.uri(at_proxy.to_send()).header("host", &address.authority)
            }
        };
        let proxy_login = forwarder.and_then(|it| it.0.login);
        for (header, login) in [("authorization", &address.login), ("proxy-authorization", &proxy_login)] {
            if let Some(login) = login {
                request = request
                    .header(header, format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(login)));
            }
        }
        let send = || match body {
            Some(body) => agent.run(request.method(method).body(body)?),
            None => agent.run(request.method(method).body(())?),
        };
        send().map_err(|cause| match cause {
            ureq::Error::Io(cause) => certificate_fault(&cause).unwrap_or_else(|| text::os_error(&cause)),
            other => other.to_string(),
        })
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.opts.get(key).filter(|value| value.is_truthy()).map(Value::to_string)
    }

    /// `peers` are the server and any proxy.
    #[expect(deprecated, reason = "the other provider, aws-lc, is too large for the thin")]
    fn tls<'p>(&self, mut peers: impl Iterator<Item = &'p Address>) -> Result<ClientConfig, String> {
        let trusted = match self.setting("ca_bundle").or_else(|| variable("SSL_CERT_FILE")) {
            _ if !self.verify || !peers.any(|peer| peer.scheme == "https") => Vec::new(),
            Some(file) => certificates::in_bundle(
                &std::fs::read(&file).map_err(|cause| format!("{file}: {}", text::os_error(&cause)))?,
            ),
            None => certificates::of_system()
                .ok_or("this host has no CA certificates (install ca-certificates, or set ca_bundle)")?,
        };
        let trusted = self.verify.then_some(trusted);
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Arc::new(Verifier::new(trusted, provider.signature_verification_algorithms));
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|cause| cause.to_string())?;
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }

    fn proxy(&self, address: &Address) -> Result<Option<(Address, Proxy)>, String> {
        let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase()));
        let listed = self.opts.get("no_proxy").and_then(Value::as_list).unwrap_or_default();
        if listed.iter().map(Value::to_string).chain(either_case("no_proxy")).any(|list| address.is_listed_in(&list)) {
            return Ok(None);
        }
        let proxy = proxy_setting(self.opts).or_else(|| either_case(&format!("{}_proxy", address.scheme)));
        let proxy = proxy.or_else(|| either_case("all_proxy"));
        let Some(proxy) = proxy.map(|it| if it.contains("://") { it } else { format!("http://{it}") }) else {
            return Ok(None);
        };
        let parsed = Proxy::new(&proxy).map_err(|_| format!("the proxy {} is not usable", redact(&proxy)))?;
        Ok(Some((Address::parse(&proxy), parsed)))
    }
}

/// The library's words would send people to `verify_ssl: False`.
fn certificate_fault(cause: &io::Error) -> Option<String> {
    let rustls::Error::InvalidCertificate(fault) = cause.get_ref()?.downcast_ref()? else { return None };
    let why = match fault {
        rustls::CertificateError::UnknownIssuer => {
            "this host does not trust the server's certificate (add it or its authority to the host's, or set ca_bundle)".into()
        }
        rustls::CertificateError::NotValidForName => "the server's certificate is not valid for that name".into(),
        rustls::CertificateError::Expired => "the server's certificate has expired".into(),
        _ => cause.to_string(),
    };
    // OpenSSL's name for it, which is what people search for.
    Some(format!("[SSL: CERTIFICATE_VERIFY_FAILED] {why}"))
}

/// The address of the proxy that the `proxy_*` settings name, with its login.
pub fn proxy_setting(opts: &Map) -> Option<String> {
    let setting = |key| Client::new(opts, true).setting(key);
    let escaped = |key| {
        let text = setting(key)?;
        Some(percent_encoding::utf8_percent_encode(&text, percent_encoding::NON_ALPHANUMERIC).to_string())
    };
    let login = escaped("proxy_username").zip(escaped("proxy_password"));
    let login = login.map(|(user, password)| format!("{user}:{password}@")).unwrap_or_default();
    Some(format!("http://{login}{}:{}", setting("proxy_host")?, setting("proxy_port")?))
}

fn variable(name: &str) -> Option<String> {
    Observer.variable(name)
}

/// The usual resolver would make a static program load NSS modules.
#[derive(Debug)]
struct HostNames;

impl Resolver for HostNames {
    fn resolve(&self, uri: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        const MOST_ADDRESSES: usize = 8;
        let name = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let addresses = name.parse().map_or_else(|_| Observer.resolve(name, false), |address| vec![address]);
        let mut found = self.empty();
        addresses.into_iter().take(MOST_ADDRESSES).for_each(|address| found.push(SocketAddr::new(address, port)));
        if found.is_empty() { Err(ureq::Error::HostNotFound) } else { Ok(found) }
    }
}
