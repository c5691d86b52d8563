//! A minion's settings, from the master's configuration and the host's roster entry.

use std::time::Duration;

use indexmap::IndexSet;

use crate::base::config::{Setting, Settings, Use};
use crate::base::{Error, Result, Value, map};
use crate::minion::Master;
use crate::minion::installer::steps::{Address, Order, SigningKey};
use crate::pki::{self, KeyStore};
use crate::roster::Host;
use crate::transport::sockets::{Protocol, tls};

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(60);
/// Without one, Salt never notices that a master has gone.
const ALIVE_INTERVAL: u32 = 30;
/// These would change who the minion is, whom it obeys, or where its key is.
const NOT_FROM_ROSTER: [&str; 8] =
    ["id", "append_domain", "master", "pki_dir", "root_dir", "conf_file", "default_include", "include"];

/// What is the same for every host.
pub struct Template {
    pub masters: Vec<String>,
    ret_port: u16,
    publish_port: u16,
    common: Order,
    has_tls: bool,
}

impl Template {
    pub fn new(masters: &[&str], settings: &Settings) -> Result<Self> {
        let store = KeyStore::open(settings.pki_dir());
        let ret_port = settings.number("ret_port")?.unwrap_or(4506);
        let publish_port = settings.number("publish_port")?.unwrap_or(4505);
        let masters: Vec<String> = masters.iter().collect::<IndexSet<_>>().iter().map(ToString::to_string).collect();
        let names: Value = match &masters[..] {
            [only] => only.into(),
            several => several.iter().collect(),
        };
        let mut common = Order {
            settings: map! { "master" => names, "master_port" => ret_port },
            master_key: store.master_public()?.to_pem(),
            sign_in_seconds: settings.seconds("sign_in_timeout")?.unwrap_or(SIGN_IN_TIMEOUT).as_secs().max(1),
            ..Order::default()
        };
        if masters.len() > 1 {
            common.settings.extend(map! { "master_type" => "failover", "master_alive_interval" => ALIVE_INTERVAL });
        }
        if Protocol::read(settings)? == Protocol::Tcp {
            common.settings.insert("transport".into(), Protocol::Tcp.name().into());
        }
        if settings.is_on("require_minion_sign_messages")? {
            common.settings.insert("minion_sign_messages".into(), true.into());
        }
        add_signing_key(&mut common, &store, settings)?;
        Ok(Self { masters, ret_port, publish_port, common, has_tls: settings.get("ssl").is_some_and(tls::is_on) })
    }

    pub fn order(&self, host: &Host) -> Result<Order> {
        host.refusals.admit(&[Use::Minion, Use::Jobs])?;
        let mut order = Order { roster_id: host.id.clone(), grains: host.grains.clone(), ..self.common.clone() };
        let mut options = host.minion_opts.clone();
        options.retain(|key, value| {
            key.as_str() != Some("grains") && (key.as_str(), value.as_str()) != (Some("id"), Some(&host.id))
        });
        if let Some(key) = NOT_FROM_ROSTER.iter().find(|key| options.contains_key(**key)) {
            return Err(Error::config(format!(
                "`{key}` cannot be set in the minion_opts of a host that is bootstrapped"
            ))
            .hint("the id is the roster's, the master is --master, and the folders are Salt's usual ones"));
        }
        order.settings.extend(options);
        let is_by_tcp = order.settings.get("transport") == Some(&Protocol::Tcp.name().into());
        if self.has_tls && is_by_tcp && !order.settings.contains_key("ssl") {
            return Err(Error::config("the master has `ssl`, but the host's minion_opts have none")
                .hint("put the certificates on the host first, and name them there"));
        }
        let port = |key: &str, usual: u16| {
            let setting = order.settings.get(key).map(|value| Setting::from_value(key, value, "minion_opts"));
            Ok::<_, Error>(setting.map(|setting| setting.number()).transpose()?.flatten().unwrap_or(usual))
        };
        let (usual_port, publish_port) =
            (port("master_port", self.ret_port)?, port("publish_port", self.publish_port)?);
        let address = |Master { host, port, .. }| {
            // Another master's publish port is known only from its answer.
            Address { host, ports: if port == self.ret_port { vec![port, publish_port] } else { vec![port] } }
        };
        order.masters = self.masters.iter().filter_map(|name| Master::parse(name, usual_port)).map(address).collect();
        Ok(order)
    }
}

fn add_signing_key(order: &mut Order, store: &KeyStore, settings: &Settings) -> Result<()> {
    let named = settings.text("master_sign_key_name")?;
    let name = named.as_deref().unwrap_or("master_sign");
    pki::check_id(name).map_err(|error| error.at("master_sign_key_name"))?;
    let file_name = format!("{name}.pub");
    let key = store.signing_public(name)?;
    // A minion that expects a signature refuses a master that sends none, and the other way round.
    if settings.is_on("master_sign_pubkey")? {
        if key.is_none() {
            let path = store.dir().join(file_name);
            return Err(Error::config(format!("master_sign_pubkey is set, but {} does not exist", path.display()))
                .hint("copy the signing key's public half there"));
        }
        order.settings.insert("verify_master_pubkey_sign".into(), true.into());
        order.settings.extend(named.map(|name| ("master_sign_key_name".into(), name.into())));
    }
    order.signing_key = key.map(|key| SigningKey { file_name, public_key: key.to_pem() });
    Ok(())
}
