//! The master's own settings.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::Result;
use crate::base::config::{Settings, Use};
use crate::pki::Signing;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Config {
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
    pub requires_signed_returns: bool,
    pub drops_wrongly_signed_returns: bool,
}

impl Config {
    pub fn read(settings: &Settings) -> Result<Self> {
        let flag = |key, usual| Ok::<_, crate::base::Error>(settings.flag(key)?.unwrap_or(usual));
        let signing = match settings.get("publish_signing_algorithm") {
            Some(setting) => {
                setting.parsed("PKCS1v15-SHA1 or PKCS1v15-SHA224", |name| Signing::from_name(name).ok())?
            }
            None => None,
        };
        let megabytes: u64 = settings.number("file_recv_max_size")?.unwrap_or(100);
        Ok(Self {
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
            requires_signed_returns: flag("require_minion_sign_messages", false)?,
            drops_wrongly_signed_returns: flag("drop_messages_signature_fail", false)?,
        })
    }
}

/// A master cannot know what its minions' jobs will ask for, so it must be able to serve all of it.
pub fn check(settings: &Settings) -> Result<()> {
    settings.admit(&[Use::Master, Use::States, Use::Top, Use::Files, Use::Pillar])?;
    if let Some(setting) = settings.get("minimum_auth_version")
        && setting.number::<u32>()?.is_some_and(|version| version < 3)
    {
        log::warn!("{}", setting.fault("is not supported: minions before 3006.12 and 3007.4 are refused"));
    }
    Ok(())
}
