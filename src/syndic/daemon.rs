//! Starts and stops the syndic. As in Salt, it reads the master's configuration, and the minion's for who it is.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::below::Below;
use super::local_master::LocalMaster;
use super::relay::Relay;
use super::roster_hosts::RosterHosts;
use crate::base::config::{Refusals, Role, Settings, Sources, Use};
use crate::base::{Error, Map, Result, logger};
use crate::engine::runtime;
use crate::minion::{Config, Minion, keep_connected, lasting_identity, service};
use crate::ssh::Client;

const NEWS_WAITING: usize = 256;
/// Each stands for a setting of a minion.
const RENAMED: [(&str, &str); 4] = [
    ("syndic_master", "master"),
    ("syndic_master_port", "master_port"),
    ("syndic_finger", "master_finger"),
    ("syndic_pidfile", "pidfile"),
];

/// Runs until it is told to stop. With `make_client`, the roster's hosts take the place of the master's minions.
pub fn run(flags: Map, make_client: Option<fn(&Settings) -> Result<Client>>) -> Result<()> {
    service::prepare();
    let load = |role| {
        let config_dir = flags.get("config_dir").map(|folder| PathBuf::from(folder.to_string()));
        runtime::load_settings(&Sources {
            config_dir,
            saltfile: None,
            command: "salt-syndic",
            role,
            flags: flags.clone(),
        })
    };
    let masters = load(Role::Master)?;
    logger::configure(&masters, "syndic_log_file", Some("/var/log/salt/syndic"))?;
    load(Role::Minion).and_then(|minions| start(&masters, minions, make_client)).inspect_err(logger::note_in_file)
}

fn start(masters: &Settings, minions: Settings, make_client: Option<fn(&Settings) -> Result<Client>>) -> Result<()> {
    let mut own = own_settings(masters, minions)?;
    let (cache, pid_file) = match make_client {
        Some(_) => {
            // It may run beside this machine's minion and its other syndic.
            let id = lasting_identity(&own)?.id;
            own.set("id", &format!("{id}-roster"));
            own.remove(&["pidfile"]);
            ("natron-roster-syndic", "/var/run/natron-roster-syndic.pid")
        }
        None => ("natron-syndic", "/var/run/salt-syndic.pid"),
    };
    let mut config = Config::new(&own)?;
    config.cache_dir = masters.cache_dir().join(cache);
    config.pinned_file = config.pki_dir.join("syndic_master.pub");
    let mode = |name: &str| ["cluster", "sync"].iter().position(|known| *known == name).map(|place| place == 1);
    let passes_all = masters.get("syndic_mode").map(|it| it.parsed("sync or cluster", mode)).transpose()?.flatten();
    let minion = Rc::new(Minion::new(&own, config)?);
    let work = async {
        let (reporter, news) = mpsc::channel(NEWS_WAITING);
        let below: Arc<dyn Below> = match make_client {
            Some(make_client) => Arc::new(RosterHosts::start(masters, make_client(masters)?)?),
            None => Arc::new(LocalMaster::start(masters, reporter.clone())?),
        };
        let relay = Rc::new(Relay::new(&minion, below, reporter, passes_all.unwrap_or(true))?);
        log::info!("natron {} starts as the syndic {}", env!("CARGO_PKG_VERSION"), minion.credentials.id);
        tokio::select! {
            never = relay.gather(news) => Ok(never),
            never = keep_connected(&minion, relay.clone()) => Ok(never),
        }
    };
    service::run(&own, pid_file, work, async { log::info!("The syndic stops") })
}

/// The minion's, with the syndic's masters in place of its own.
fn own_settings(masters: &Settings, mut own: Settings) -> Result<Settings> {
    Refusals::find(own.written().filter(|it| it.key != "file_client"), Role::Minion).admit(&[Use::Minion])?;
    own.remove(&["master", "master_finger", "master_type", "pidfile"]);
    for (key, minions_key) in RENAMED {
        if let Some(setting) = own.get(key).or(masters.get(key)).filter(|setting| !setting.is_null()).cloned() {
            own.put(minions_key, setting);
        }
    }
    if own.get("master").is_none() {
        let file = masters.config_dir().join("master");
        return Err(
            Error::config("`syndic_master` is not set").hint(format!("name the higher master in {}", file.display()))
        );
    }
    if let Some(user) = masters.get("syndic_user").filter(|user| !user.is_null()) {
        return Err(user.fault("is not supported").hint("start the syndic as that user"));
    }
    Ok(own)
}
