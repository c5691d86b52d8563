//! certbot, and its folder.

use crate::base::{Error, Map, Result, Value};
use crate::engine::{OneOrMany, Unsupported, args};
use crate::host::{Follow, Host, Observer, Ownership, Tool};
use crate::modules::common::Given;
use crate::modules::file::functions::owner::{Mode, Owner};
use crate::modules::tls::system::describe;
use crate::modules::x509::system::certificate::Certificate;
use crate::modules::x509::system::containers::load_certificate;
use crate::modules::x509::system::time;

pub const LIVE: &str = "/etc/letsencrypt/live";

args! {
    pub struct Order {
        /// The first domain.
        name: String,
        /// Further domains.
        aliases: OneOrMany<String> = None,
        /// The account's address.
        email: Given<String> = None,
        /// The web server's folder, or `True` for the one that certbot knows. Without one, certbot listens itself.
        webroot: Given<String> = None,
        /// Ask the staging server.
        test_cert: bool = false,
        /// Renew it so many days before its end. `True` or `force` always does.
        renew: Value = None,
        /// An RSA key's bits.
        keysize: Given<String> = None,
        /// Another server's directory.
        server: Given<String> = None,
        /// The key's owner.
        owner: Value = "root",
        /// Its group.
        group: Value = "root",
        /// Its mode.
        mode: Mode = "0640",
        /// The certificate's name: the first domain unless given.
        certname: Given<String> = None,
        /// Such as `http` or `dns`.
        preferred_challenges: Given<String> = None,
        _tls_sni_01_port: Unsupported = None,
        _tls_sni_01_address: Unsupported = None,
        /// The port that certbot listens on.
        http_01_port: Given<String> = None,
        /// Its address.
        http_01_address: Given<String> = None,
        /// A certbot plugin, such as `cloudflare`.
        dns_plugin: Given<String> = None,
        /// Its file of credentials.
        dns_plugin_credentials: Given<String> = None,
        /// How long DNS takes to show a record.
        dns_plugin_propagate_seconds: u32 = 10,
    }
}

pub fn find(name: &str) -> Result<Option<Certificate>> {
    let path = format!("{LIVE}/{name}/cert.pem");
    Observer.is_file(path.as_ref()).then(|| load_certificate(&path.into())).transpose()
}

pub fn info(name: &str) -> Result<Map> {
    let Some(certificate) = find(name)? else { return Ok(Map::new()) };
    Ok(describe(&certificate, "sha256")?.with("extensions", certificate.body.extensions.to_map().into_keys().collect()))
}

/// When renewal is due.
pub fn due(certificate: &Certificate, window: &Value) -> Result<i64> {
    match &*window.to_string().to_lowercase() {
        "true" | "force" => Ok(0),
        "none" | "false" | "" => Ok(certificate.body.not_after),
        days => days
            .parse::<u16>()
            .map(|days| certificate.body.not_after - i64::from(days) * time::DAY)
            .map_err(|_| Error::invocation("The time before renewal must be True, force, or a number of days")),
    }
}

impl Order {
    pub fn certificate_name(&self) -> &str {
        self.certname.0.as_deref().unwrap_or(&self.name)
    }

    fn domains(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.aliases.0)
    }

    /// `obtain`, `renew`, or nothing. One that lacks a domain is renewed too.
    pub fn work(&self) -> Result<Option<&'static str>> {
        let Some(certificate) = find(self.certificate_name())? else { return Ok(Some("obtain")) };
        let names = describe(&certificate, "sha256")?.shift_remove("subject_alt_names").unwrap_or_default();
        let is_covered = |domain: &String| names.as_list().unwrap_or_default().contains(&domain.to_lowercase().into());
        Ok((due(&certificate, &self.renew)? <= time::now() || !self.domains().all(is_covered)).then_some("renew"))
    }

    /// Returns what was changed of the key's owner and mode.
    pub fn place(&self, host: &Host, is_renewal: bool) -> Result<Map> {
        let owner = Owner::new(host, &self.owner, &self.group, self.mode.bits);
        owner.lack().map_or(Ok(()), |why| Err(Error::execution(why)))?;
        if self.test_cert && self.server.0.is_some() {
            return Err(Error::execution("Use either server or test_cert, not both"));
        }
        let mut certbot = Tool::new("certbot").args(["certonly", "--non-interactive", "--agree-tos", "--expand"]);
        certbot = certbot.args(["--cert-name", self.certificate_name()]).flag("--force-renewal", is_renewal);
        certbot = match (&self.webroot.0, &self.dns_plugin.0) {
            (Some(folder), _) => certbot
                .args(["--authenticator", "webroot"])
                .option("--webroot-path", Some(folder).filter(|it| *it != "True")),
            (_, Some(plugin)) => (certbot.args(["--authenticator", &format!("dns-{plugin}")]))
                .option(&format!("--dns-{plugin}-credentials"), self.dns_plugin_credentials.0.as_ref())
                .args([format!("--dns-{plugin}-propagation-seconds={}", self.dns_plugin_propagate_seconds)]),
            _ => certbot.args(["--authenticator", "standalone"]),
        };
        for (option, value) in [
            ("--server", &self.server),
            ("--email", &self.email),
            ("--rsa-key-size", &self.keysize),
            ("--preferred-challenges", &self.preferred_challenges),
            ("--http-01-port", &self.http_01_port),
            ("--http-01-address", &self.http_01_address),
        ] {
            certbot = certbot.args(value.0.iter().map(|value| format!("{option}={value}")));
        }
        let certbot = certbot
            .flag("--test-cert", self.test_cert)
            .args(self.domains().map(|domain| format!("--domains={domain}")));
        host.perform(certbot)?
            .checked()
            .map_err(|error| error.at(format_args!("Certificate {} renewal failed", self.name)))?;
        self.protect_key(host)
    }

    fn key(&self) -> std::path::PathBuf {
        format!("{LIVE}/{}/privkey.pem", self.certificate_name()).into()
    }

    /// What is wrong with the key's owner and mode.
    pub fn key_changes(&self, host: &Observer) -> Result<Map> {
        let missing = || Error::execution(format!("certbot has not made {}", self.key().display()));
        let now = host.info(&self.key(), true)?.ok_or_else(missing)?;
        Ok(Owner::new(host, &self.owner, &self.group, self.mode.bits).changes(Ownership::of(&now)))
    }

    pub fn protect_key(&self, host: &Host) -> Result<Map> {
        let (owner, changes) = (Owner::new(host, &self.owner, &self.group, self.mode.bits), self.key_changes(host)?);
        owner.lack().map_or(Ok(()), |why| Err(Error::execution(why)))?;
        host.set_ownership(&self.key(), Follow::Trusted, owner.ids).map(|()| changes)
    }
}
