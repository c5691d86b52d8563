//! The daemon's settings, checked once at the start.

use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::config::{Setting, Settings};
use crate::base::{Error, Map, Result, Value, map};
use crate::pki::{self, HashType, Signing, Wrapping};
use crate::transport::sockets::Connector;
use crate::transport::trust::Trust;

const DEFAULT_REQUEST_PORT: u16 = 4506;
const DEFAULT_PUBLISH_PORT: u16 = 4505;
/// Keeps a wait that is set to nothing from becoming a busy loop.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq)]
pub struct Master {
    /// As the configuration spells it.
    pub name: String,
    pub host: String,
    pub port: u16,
}

/// A wait that doubles with each failure.
#[derive(Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

pub struct Config {
    pub cache_dir: PathBuf,
    pub pki_dir: PathBuf,
    /// Where the master's key is kept.
    pub pinned_file: PathBuf,
    pub masters: Vec<Master>,
    pub connector: Connector,
    /// One master at a time, not all at once.
    pub failover: bool,
    pub shuffle: bool,
    /// How often to try the first master while another is in use.
    pub failback: Option<Duration>,
    pub prefers_ipv6: bool,
    /// Overrides the one that the master names.
    pub publish_port: Option<u16>,

    pub key_bits: usize,
    pub wrapping: Wrapping,
    pub signing: Signing,
    finger: Option<(String, HashType)>,
    signer_file: Option<PathBuf>,
    always_verify: bool,

    pub startup_delay: Duration,
    pub alive_interval: Duration,
    pub auth_timeout: Duration,
    pub request_timeout: Duration,
    pub reauth_delay: Duration,
    pub reconnect: Backoff,
    pub acceptance: Backoff,

    pub autosign_grains: Vec<String>,
    pub start_event_grains: Vec<String>,
    pub legacy_start_event: bool,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub nodegroups: Map,
    pub multifunc_ordered: bool,
    pub signs_messages: bool,
    /// `process_count_max`
    pub most_jobs: Option<usize>,
    /// The `fun` and `arg` of `startup_states`.
    pub startup_job: Option<Map>,
    pub grains_refresh: Option<Duration>,
}

impl Config {
    pub fn new(settings: &Settings) -> Result<Self> {
        let is_on = |key| settings.is_on(key);
        // As in Salt, 0 means that the setting is off.
        let time = |key| Ok::<_, Error>(settings.seconds(key)?.filter(|time| !time.is_zero()));
        let seconds = |key, usual| Ok::<_, Error>(time(key)?.unwrap_or(Duration::from_secs(usual)).max(SHORTEST_WAIT));
        let millis = |key, usual: u32| {
            Ok::<_, Error>(Duration::from_millis(settings.number(key)?.unwrap_or(usual).into()).max(SHORTEST_WAIT))
        };
        let failover = is_failover(settings)?;
        let alive_interval = seconds("master_alive_interval", 30)?;
        let failback = time("master_failback_interval")?.unwrap_or(alive_interval).max(SHORTEST_WAIT);
        let hash = named(settings, "hash_type", HashType::from_name)?;
        let signer = settings.text("master_sign_key_name")?.unwrap_or_else(|| "master_sign".into());
        let acceptance = seconds("acceptance_wait_time", 10)?;
        let saltenv = settings.text("saltenv")?.or(settings.text("environment")?);
        let implied_pillarenv = if is_on("pillarenv_from_saltenv")? { saltenv.clone() } else { None };
        let config = Self {
            cache_dir: settings.cache_dir().into(),
            pki_dir: settings.pki_dir().into(),
            pinned_file: settings.pki_dir().join("minion_master.pub"),
            masters: masters(settings)?,
            connector: Connector::read(settings)?,
            failover,
            shuffle: is_on("master_shuffle")? || is_on("random_master")?,
            failback: (is_on("master_failback")? && failover).then_some(failback),
            prefers_ipv6: is_on("ipv6")?,
            publish_port: settings.number("publish_port")?.filter(|port| *port != DEFAULT_PUBLISH_PORT),
            key_bits: settings.number("keysize")?.unwrap_or(2048),
            wrapping: named(settings, "encryption_algorithm", Wrapping::from_name)?,
            signing: named(settings, "signing_algorithm", Signing::from_name)?,
            finger: settings.text("master_finger")?.map(|finger| (finger, hash)),
            signer_file: is_on("verify_master_pubkey_sign")?.then(|| settings.pki_dir().join(signer + ".pub")),
            always_verify: is_on("always_verify_signature")?,
            startup_delay: time("random_startup_delay")?.unwrap_or_default(),
            alive_interval,
            auth_timeout: seconds("auth_timeout", 20)?,
            request_timeout: seconds("request_channel_timeout", 60)?,
            reauth_delay: settings.seconds("random_reauth_delay")?.unwrap_or_default(),
            reconnect: Backoff { first: millis("recon_default", 1000)?, longest: millis("recon_max", 10_000)? },
            acceptance: Backoff { first: acceptance, longest: time("acceptance_wait_time_max")?.unwrap_or(acceptance) },
            autosign_grains: settings.list("autosign_grains")?,
            start_event_grains: settings.list("start_event_grains")?,
            legacy_start_event: settings.flag("enable_legacy_startup_events")? != Some(false),
            pillarenv: settings.text("pillarenv")?.or(implied_pillarenv),
            saltenv,
            nodegroups: settings.map("nodegroups")?,
            multifunc_ordered: is_on("multifunc_ordered")?,
            signs_messages: is_on("minion_sign_messages")?,
            most_jobs: settings
                .number::<i64>("process_count_max")?
                .and_then(|most| most.try_into().ok())
                .filter(|most| *most > 0),
            startup_job: startup_job(settings)?,
            // Salt counts it in minutes.
            grains_refresh: time("grains_refresh_every")?.map(|minutes| (minutes * 60).max(SHORTEST_WAIT)),
        };
        match settings.get("always_verify_signature").filter(|_| config.always_verify && config.signer_file.is_none()) {
            Some(setting) => Err(setting.fault("needs `verify_master_pubkey_sign: true`")),
            None => Ok(config),
        }
    }

    /// Read for each sign-in, so that removing the pinned key needs no restart.
    pub fn trust(&self) -> Result<Trust> {
        let signer = |file: &PathBuf| {
            pki::read_public_key(file)?.ok_or_else(|| {
                Error::config(format!("`verify_master_pubkey_sign` needs {}", file.display()))
                    .hint("copy it from the master's pki_dir")
            })
        };
        Ok(Trust {
            pinned: pki::read_public_key(&self.pinned_file)?,
            pinned_file: self.pinned_file.clone(),
            finger: self.finger.clone(),
            signer: self.signer_file.as_ref().map(signer).transpose()?,
            always_verify: self.always_verify,
        })
    }
}

impl Backoff {
    pub fn after(self, failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(failures)).min(self.longest.max(self.first))
    }
}

fn named<T: Default>(settings: &Settings, key: &str, from_name: fn(&str) -> Result<T>) -> Result<T> {
    let (Some(setting), Some(name)) = (settings.get(key), settings.text(key)?) else { return Ok(T::default()) };
    from_name(&name).map_err(|error| error.at(format_args!("{}: `{key}`", setting.place())))
}

fn startup_job(settings: &Settings) -> Result<Option<Map>> {
    let Some(setting) = settings.get("startup_states").filter(|setting| setting.node.to_value().is_truthy()) else {
        return Ok(None);
    };
    let needing = |key: &str, value: Value| match value.is_truthy() {
        true => Ok(vec![value]),
        false => Err(setting.fault(format_args!("needs `{key}`"))),
    };
    let (function, arguments) = match setting.text()?.as_deref() {
        Some("sls") => ("state.sls", needing("sls_list", settings.list("sls_list")?.into())?),
        Some("top") => ("state.top", needing("top_file", settings.text("top_file")?.into())?),
        // As in Salt, any other word means the highstate.
        _ => ("state.highstate", Vec::new()),
    };
    Ok(Some(map! { "fun" => function, "arg" => arguments }))
}

fn is_failover(settings: &Settings) -> Result<bool> {
    let read = |setting: &Setting| {
        setting.parsed("str or failover; natron has no other type", |name| match name.to_lowercase().as_str() {
            "str" => Some(false),
            "failover" => Some(true),
            _ => None,
        })
    };
    Ok(settings.get("master_type").map(read).transpose()?.flatten().unwrap_or(false))
}

fn masters(settings: &Settings) -> Result<Vec<Master>> {
    let port = settings.number("master_port")?.unwrap_or(DEFAULT_REQUEST_PORT);
    let Some(setting) = settings.get("master") else { return Ok(Master::parse("salt", port).into_iter().collect()) };
    let mut masters: Vec<Master> = Vec::new();
    for name in setting.list()? {
        let master = Master::parse(name.trim(), port).ok_or_else(|| {
            setting
                .fault(format_args!("has {name:?}, which is no host name or address"))
                .hint("write NAME, NAME:PORT or [IPV6]:PORT, and several masters as a list")
        })?;
        if !masters.iter().any(|known| (&known.host, known.port) == (&master.host, master.port)) {
            masters.push(master);
        }
    }
    if masters.is_empty() { Err(setting.fault("names no master")) } else { Ok(masters) }
}

impl Master {
    pub fn parse(name: &str, usual_port: u16) -> Option<Self> {
        let is_ipv6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
        let (host, port) = match name.rsplit_once(':').filter(|_| !is_ipv6(name) && !name.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (name, usual_port),
        };
        let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        ((is_name || is_ipv6(host)) && port != 0).then(|| Self { name: name.into(), host: host.into(), port })
    }
}
