//! The master's own settings, and those of Salt's that it does not act on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::time::Duration;

use crate::config::Settings;
use crate::config::lacking::{Row, in_use};
use crate::pki::Signing;
use crate::value::Result;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Ignoring one of these would let in whom it should not, or serve something else than asked.
const REFUSED: &[Row] = &[
    ("open_mode", None, "keys are always checked; `auto_accept` accepts new ones"),
    ("order_masters", None, "syndics are not served"),
    ("ssl", None, "the connections would not use TLS"),
    ("transport", Some("zeromq"), "natron speaks only zeromq"),
    ("fileserver_ignoresymlinks", None, "links would be served"),
];

const WARNED: &[Row] = &[
    ("audit_log", None, "it records work over SSH; minions' jobs are only in the job cache"),
    ("cache", Some("localfs"), "grains and the mine are kept in cachedir"),
    ("engines", None, "no engine runs"),
    ("external_auth", None, "only publisher_acl grants access"),
    ("fileserver_followsymlinks", None, "a link that leads out of file_roots is not followed"),
    ("peer", None, "minions cannot publish jobs"),
    ("peer_run", None, "minions cannot call runners"),
    ("presence_events", None, "no presence event is fired"),
    ("reactor", None, "no reactor runs"),
    ("require_minion_sign_messages", None, "a return is proven by its minion's session key alone"),
    ("schedule", None, "no scheduled job runs"),
    ("syndic_master", None, "no syndic runs"),
];

pub struct Config {
    pub interface: IpAddr,
    pub publish_port: u16,
    pub request_port: u16,
    pub cache_dir: PathBuf,
    pub worker_threads: usize,
    /// How long the publish key and each session key last. Zero is for ever.
    pub key_lifetime: Duration,
    pub rotates_on_removal: bool,
    pub signing: Signing,
    pub filters_by_topic: bool,
    pub master_id: Option<String>,
    /// Zero leaves the two clocks out of it.
    pub request_ttl: Duration,
    pub allows_revocation: bool,
    /// `None` unless `file_recv` is on.
    pub max_upload: Option<u64>,
    pub announces_refreshes: bool,
}

impl Config {
    pub fn read(settings: &Settings) -> Result<Self> {
        let flag = |key, usual| Ok::<_, crate::value::Error>(settings.flag(key)?.unwrap_or(usual));
        let address = |text: &str| text.trim_matches(['[', ']']).parse().ok();
        let interface =
            settings.get("interface").map(|setting| setting.parsed("an IP address", address)).transpose()?;
        let everywhere = if flag("ipv6", false)? { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        let signing = match settings.get("publish_signing_algorithm") {
            Some(setting) => {
                setting.parsed("PKCS1v15-SHA1 or PKCS1v15-SHA224", |name| Signing::from_name(name).ok())?
            }
            None => None,
        };
        let megabytes: u64 = settings.number("file_recv_max_size")?.unwrap_or(100);
        Ok(Self {
            interface: interface.flatten().unwrap_or(everywhere),
            publish_port: settings.number("publish_port")?.unwrap_or(4505),
            request_port: settings.number("ret_port")?.unwrap_or(4506),
            cache_dir: settings.cache_dir().into(),
            worker_threads: settings.number("worker_threads")?.unwrap_or(5_usize).clamp(1, 128),
            key_lifetime: settings.seconds("publish_session")?.unwrap_or(DAY),
            rotates_on_removal: flag("rotate_aes_key", true)?,
            signing: signing.unwrap_or_default(),
            filters_by_topic: flag("zmq_filtering", false)?,
            master_id: settings.text("master_id")?,
            request_ttl: settings.seconds("request_server_ttl")?.unwrap_or_default(),
            allows_revocation: flag("allow_minion_key_revoke", true)?,
            max_upload: flag("file_recv", false)?.then_some(megabytes.saturating_mul(1 << 20)),
            announces_refreshes: flag("minion_data_cache_events", true)?,
        })
    }
}

pub fn check_what_is_lacking(settings: &Settings) -> Result<()> {
    if let Some(refused) = in_use(settings, REFUSED).next() {
        return Err(refused.hint("remove the setting, or keep salt-master"));
    }
    in_use(settings, WARNED).for_each(|ignored| log::warn!("{ignored}"));
    if let Some(setting) = settings.get("minimum_auth_version")
        && setting.number::<u32>()?.is_some_and(|version| version < 3)
    {
        log::warn!("{}", setting.fault("is not supported: minions before 3006.12 and 3007.4 are refused"));
    }
    Ok(())
}
