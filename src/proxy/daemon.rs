//! Starts a minion for each device, and has it learn of its device before it takes a job.

use std::cell::RefCell;
use std::convert::Infallible;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::task::spawn_local;

use super::terminal_socket;
use crate::base::config::{Refusals, Role, Settings, Use};
use crate::base::{Context, Error, Map, Result, Value, logger, map};
use crate::engine::Refresh;
use crate::minion::{self, Daemon, Duty, Link, MasterClient, Minion, RunJobs, service};
use crate::pki::{self, Owner};
use crate::transport::publish::Publish;

const MANY_DEVICES: &str = "deltaproxy";
const RETRY_AFTER: Duration = Duration::from_secs(15);
/// Each has the value `proxy`, unless the device gives another.
const SYSTEM_GRAINS: [&str; 7] =
    ["kernel", "kernelrelease", "kernelversion", "os", "os_family", "osfullname", "osrelease"];

/// All the minions of this process.
struct Proxies {
    flags: Map,
    config_dir: Option<PathBuf>,
    running: RefCell<IndexMap<String, Rc<Minion>>>,
}

/// One device's duty.
struct Proxy {
    all: Rc<Proxies>,
    /// `proxy` in the configuration, which wins over the pillar's.
    configured: Option<Map>,
    takes_grains: bool,
    /// Those of its settings alone.
    refusals: Refusals,
}

/// Runs until it is told to stop. `flags` are what was typed, under their configuration keys.
pub fn run(flags: Map) -> Result<()> {
    service::prepare();
    let id = flags.get("id").map(Value::to_string).unwrap_or_default();
    let config_dir = flags.get("config_dir").map(|folder| PathBuf::from(folder.to_string()));
    let all = Rc::new(Proxies { flags, config_dir, running: RefCell::default() });
    let settings = all.settings(&id)?;
    logger::configure(&settings, "log_file", Some("/var/log/salt/proxy"))?;
    let stop = async {
        for minion in all.running.take().into_values() {
            minion.stop().await;
        }
    };
    let start = || service::run(&settings, &format!("/var/run/{id}/salt-proxy.pid"), all.prepare(&settings)?, stop);
    start().inspect_err(logger::note_in_file)
}

impl Proxies {
    fn settings(&self, id: &str) -> Result<Settings> {
        pki::check_id(id)?;
        minion::load_settings(self.config_dir.clone(), Role::Proxy, self.flags.clone().with("id", id.into()))
    }

    /// What can be checked is checked before the result is awaited.
    fn prepare(self: &Rc<Self>, settings: &Settings) -> Result<impl Future<Output = Result<Infallible>> + use<>> {
        let daemon = Daemon::new(settings)?;
        let minion = daemon.minion.clone();
        let (id, is_first) = (&minion.credentials.id, self.running.borrow().is_empty());
        let is_its_own =
            |given: &Map| !given.is_empty() && (is_first || given.get("proxytype") != Some(&MANY_DEVICES.into()));
        let proxy = Proxy {
            all: self.clone(),
            configured: Some(settings.map("proxy")?).filter(is_its_own),
            takes_grains: settings.flag("proxy_merge_grains_in_module")? != Some(false),
            refusals: minion.identity.borrow().policy.refusals.clone(),
        };
        let mut identity = minion.identity.borrow_mut();
        identity.fixed_grains = placeholder_grains("it has not been asked yet");
        identity.opts.extend(map! { "proxyid" => id, "default_include" => format!("proxy.d/{id}/*.conf") });
        drop(identity);
        // Its grains and its schedule are written there. A proxy that may not do that can still run.
        let _ = pki::make_folder(&settings.config_dir().join("proxy.d").join(id), 0o755, Owner::Caller);
        let terminal = terminal_socket::Server::bind(settings, minion.clone())?;
        self.running.borrow_mut().insert(id.clone(), minion.clone());
        Ok(async move {
            let terminal = terminal.serve();
            tokio::select! {
                failure = daemon.serve(proxy) => failure,
                failure = terminal => failure.context(|| "cannot listen for jobs"),
            }
        })
    }

    /// One device's fault does not stop the others.
    fn add(self: &Rc<Self>, id: String) {
        if !self.running.borrow().contains_key(&id) {
            let prepared = self.settings(&id).and_then(|settings| self.prepare(&settings));
            spawn_local(async move {
                let Err(error) = async { prepared?.await }.await;
                log::error!("There is no proxy for {id}: {error}");
            });
        }
    }
}

fn system_grains() -> Map {
    SYSTEM_GRAINS.iter().map(|name| ((*name).into(), "proxy".into())).collect()
}

/// No target by grains decides on these.
fn placeholder_grains(why: &str) -> Map {
    system_grains().with("_errors", vec![format!("The device's grains are not known: {why}")].into())
}

impl Proxy {
    /// Copies the tree's extensions, and takes the device's grains.
    async fn learn(&self, minion: &Minion, link: &Link) -> Result<()> {
        let learned = async {
            minion::call(minion, link, "saltutil.sync_all").await?;
            if self.takes_grains { minion::call(minion, link, "device.grains").await } else { Ok(Value::Null) }
        };
        let learned = learned.await;
        {
            let mut identity = minion.identity.borrow_mut();
            identity.policy.refusals = self.refusals.clone();
            match &learned {
                Ok(grains) => {
                    identity.fixed_grains =
                        system_grains().into_iter().chain(grains.as_map().cloned().unwrap_or_default()).collect()
                }
                // A top file or a template would take the device for another kind.
                Err(error) => {
                    identity.fixed_grains = placeholder_grains("it could not be asked; the proxy's log says why");
                    identity.policy.refusals.add(Use::States, error.clone().at("the device's grains are not known"))
                }
            }
        }
        let refreshed = minion::refresh(minion, Refresh { grains: true, pillar: true, clean_cache: false }).await;
        learned.and(refreshed)
    }
}

impl Duty for Proxy {
    fn topic(&self, minion: &Minion) -> String {
        RunJobs.topic(minion)
    }

    async fn introduce(&self, client: &mut MasterClient<'_>) -> Result<()> {
        minion::refresh_pillar(client, false).await?;
        let in_pillar = || client.link.pillar.borrow().get("proxy")?.as_map().cloned();
        let settings = self.configured.clone().or_else(in_pillar).unwrap_or_default();
        let Some(proxy_type) = settings.get("proxytype").and_then(Value::as_str) else {
            return Err(Error::config(format!("{} has no `proxy:proxytype`", client.minion.credentials.id))
                .hint("give it one in its pillar; if the pillar has one, the master's log says why it failed"));
        };
        if proxy_type == MANY_DEVICES {
            settings
                .get("ids")
                .and_then(Value::as_list)
                .unwrap_or_default()
                .iter()
                .for_each(|id| self.all.add(id.to_string()));
        }
        let mut identity = client.minion.identity.borrow_mut();
        identity.policy.proxy_type = Some(proxy_type.into());
        identity.opts.insert("proxy".into(), settings.into());
        Ok(())
    }

    async fn take(&self, minion: &Rc<Minion>, link: &Rc<Link>, job: Publish) -> Result<()> {
        RunJobs.take(minion, link, job).await
    }

    /// A device that is down does not keep its proxy from saying so.
    async fn while_connected(&self, minion: &Rc<Minion>, link: &Link) -> Infallible {
        let (id, mut learned) = (&minion.credentials.id, self.learn(minion, link).await);
        let _ = minion.is_ready.set(());
        let announced = minion::announce_start(&mut MasterClient::new(minion, link)).await;
        announced.unwrap_or_else(|error| log::warn!("{id}: {error}"));
        while let Err(error) = learned {
            log::warn!("{id}: {error}");
            tokio::time::sleep(RETRY_AFTER).await;
            learned = self.learn(minion, link).await;
        }
        RunJobs.while_connected(minion, link).await
    }
}
