//! The `cache` roster: a master's minions, at the addresses that it has on record.

use std::collections::HashMap;
use std::net::IpAddr;

use ipnet::IpNet;

use super::host::Defaults;
use super::spelling::note_if_unknown;
use super::{Draft, Entry, Problems};
use crate::base::config::{Setting, Settings};
use crate::base::secrets::MASK;
use crate::base::yaml::Content;
use crate::base::{Error, Result, Value, map};
use crate::master::minion_data::{Bank, MinionData};
use crate::pki::{KeyStore, State};
use crate::render::salt_filters::network::is_private;

const ORIGIN: &str = "the master's cache";
const DEFAULT_ORDER: [&str; 4] = ["ipv6-private", "ipv6-global", "ipv4-private", "ipv4-public"];
/// A minion writes its own grains and mine. Other keys would let it run commands here, or use other secrets.
const KEYS_FROM_MINIONS: [&str; 3] = ["host", "port", "user"];

/// How many minions report each address.
type Claims = HashMap<IpAddr, usize>;

/// An item of `roster_order`.
enum Source {
    Id,
    Stored(Bank, Vec<String>),
    Network(IpNet),
    Addresses { is_v4: Option<bool>, scope: Scope },
    Fixed(Value),
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Local,
    Link,
    Private,
    Public,
}

struct Minion {
    id: String,
    addresses: Vec<IpAddr>,
}

pub fn read(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let (order, data) = (read_order(settings, &mut draft.problems)?, MinionData::open(settings)?);
    let ids = KeyStore::open(settings.pki_dir()).list(State::Accepted)?;
    let minions = ids.into_iter().map(|id| Minion::read(id, &data)).collect::<Result<Vec<_>>>()?;
    let mut claims = Claims::new();
    minions.iter().flat_map(|minion| &minion.addresses).for_each(|address| *claims.entry(*address).or_default() += 1);
    let defaults = Defaults::read(settings, &mut Problems::default());
    let has_default_host = settings.map("roster_defaults")?.contains_key("host");
    for minion in &minions {
        let entry = minion.values(&order, &data, &claims).and_then(|values| {
            if !has_default_host && values.iter().all(|(key, _)| *key != "host") {
                return Err(Error::config("no address of its own is on record that roster_order allows"));
            }
            // What one minion has reported must not stop the others.
            let (entry, mut problems) = (Entry::of_values(&minion.id, values, ORIGIN), Problems::default());
            defaults.resolve(&entry, &mut problems);
            problems.first_fatal().map_or(Ok(entry), Err)
        });
        let refused =
            |error: Error| Entry { refusal: Some(error.at(&minion.id)), ..Entry::of_values(&minion.id, [], ORIGIN) };
        draft.add(entry.unwrap_or_else(refused));
    }
    Ok(())
}

fn read_order(settings: &Settings, problems: &mut Problems) -> Result<Vec<(String, Vec<Source>)>> {
    let default = map! { "host" => DEFAULT_ORDER.into_iter().collect::<Value>() };
    let default = Setting::from_value("roster_order", &default.into(), ORIGIN);
    let keys = settings.get("roster_order").unwrap_or(&default).entries()?;
    keys.iter().for_each(|key| note_if_unknown(key, problems));
    keys.iter().map(|key| Ok((key.key.clone(), key.items().iter().map(Source::read).collect::<Result<_>>()?))).collect()
}

impl Source {
    fn read(item: &Setting) -> Result<Self> {
        if let Content::Map(_) = item.node.content {
            let [paths] = &item.entries()?[..] else { return Err(item.expected("one of grain, pillar and mine")) };
            let bank = match paths.key.as_str() {
                "pillar" => Bank::Pillar,
                "grain" => Bank::Grains,
                "mine" => Bank::Mine,
                _ => return Err(paths.fault("is none of grain, pillar and mine")),
            };
            if bank != Bank::Pillar && !KEYS_FROM_MINIONS.contains(&item.key.as_str()) {
                return Err(item.fault("cannot come from what a minion reports").hint("take it from the pillar"));
            }
            return Ok(Self::Stored(bank, paths.list()?));
        }
        let word = item.text()?.unwrap_or_default();
        let (is_v4, scope) = match word.split_once('-') {
            Some((version @ ("ipv4" | "ipv6"), scope)) => (Some(version == "ipv4"), scope),
            _ => (None, word.as_str()),
        };
        Ok(match scope {
            "id" if is_v4.is_none() => Self::Id,
            _ if item.key != "host" => Self::Fixed(word.into()),
            "local" => Self::Addresses { is_v4, scope: Scope::Local },
            "private" => Self::Addresses { is_v4, scope: Scope::Private },
            "public" | "global" => Self::Addresses { is_v4, scope: Scope::Public },
            _ => {
                Self::Network(word.parse().map_err(|_| item.expected("id, a network, or a word such as ipv4-private"))?)
            }
        })
    }
}

impl Scope {
    fn of(address: IpAddr) -> Self {
        match address {
            _ if address.is_loopback() || address.is_unspecified() => Self::Local,
            IpAddr::V4(v4) if v4.is_link_local() => Self::Link,
            IpAddr::V6(v6) if v6.is_unicast_link_local() => Self::Link,
            _ if is_private(address) => Self::Private,
            _ => Self::Public,
        }
    }
}

impl Minion {
    fn read(id: String, data: &MinionData) -> Result<Self> {
        let grains = data.read(Bank::Grains, &id)?.unwrap_or_default();
        let listed = ["ipv4", "ipv6"].into_iter().filter_map(|name| grains.get(name)?.as_list()).flatten();
        let mut addresses: Vec<IpAddr> = listed.filter_map(|address| parse_address(address.as_str()?)).collect();
        addresses.sort_unstable();
        addresses.dedup();
        Ok(Self { id, addresses })
    }

    fn values<'o>(
        &self,
        order: &'o [(String, Vec<Source>)],
        data: &MinionData,
        claims: &Claims,
    ) -> Result<Vec<(&'o str, Value)>> {
        let mut values = Vec::new();
        for (key, sources) in order {
            match sources.iter().find_map(|source| self.look_up(key, source, data, claims).transpose()).transpose()? {
                Some(value) if value.to_string().contains(MASK) => {
                    let error = Error::config(format!("its `{key}` is a secret, which the master does not store"));
                    return Err(error.hint("give it in roster_defaults, or as an sdb:// address"));
                }
                found => values.extend(found.map(|value| (key.as_str(), value))),
            }
        }
        Ok(values)
    }

    fn look_up(&self, key: &str, source: &Source, data: &MinionData, claims: &Claims) -> Result<Option<Value>> {
        let address = |wants_local: bool, fits: &dyn Fn(IpAddr) -> bool| {
            let is_right = |it: &&IpAddr| fits(**it) && (wants_local || self.leads_here(&it.to_string(), claims));
            self.addresses.iter().find(is_right).map(|it| it.to_string().into())
        };
        Ok(match source {
            Source::Id => Some(self.id.as_str().into()),
            Source::Fixed(value) => Some(value.clone()),
            Source::Network(network) => address(network.addr().is_loopback(), &|it| network.contains(&it)),
            Source::Addresses { is_v4, scope } => address(*scope == Scope::Local, &|it| {
                Scope::of(it) == *scope && is_v4.is_none_or(|is_v4| is_v4 == it.is_ipv4())
            }),
            Source::Stored(bank, paths) => {
                let stored = Value::from(data.read(*bank, &self.id)?.unwrap_or_default());
                let mut found = paths.iter().filter_map(|path| stored.traverse(path, ":")).filter(|it| it.is_truthy());
                if key != "host" {
                    return Ok(found.next().cloned());
                }
                let mut hosts = found.flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
                hosts.find(|host| *bank == Bank::Pillar || self.leads_here(&host.to_string(), claims)).cloned()
            }
        })
    }

    /// Loopback leads to the master, and what others have too, such as Docker's bridge, may lead to any of them.
    fn leads_here(&self, host: &str, claims: &Claims) -> bool {
        let Some(address) = parse_address(host) else { return host.split('.').next() != Some("localhost") };
        let own = usize::from(self.addresses.contains(&address));
        Scope::of(address) != Scope::Local && claims.get(&address).is_none_or(|count| *count == own)
    }
}

/// `::ffff:127.0.0.1` is loopback too.
fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().as_ref().map(IpAddr::to_canonical)
}
