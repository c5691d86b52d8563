//! `sdb://PROFILE/KEY`: a value that is kept outside the configuration.

use super::Ctx;
use super::extensions::Kind;
use super::vault::Vault;
use crate::base::job::Argument;
use crate::base::value::merge::Strategy;
use crate::base::{Error, Map, Result, Value, text, yaml};
use crate::render::gpg;

pub const SCHEME: &str = "sdb://";

fn split(address: &str) -> Option<(&str, &str)> {
    address.strip_prefix(SCHEME)?.split_once('/').filter(|(_, key)| !key.is_empty())
}

impl Ctx<'_> {
    /// The settings with this machine's profiles and keys. A controller that compiles for a host has the master's.
    pub fn own_settings(&self) -> &Map {
        self.upstream.remote_host().map_or(self.opts, |host| host.master_settings())
    }

    /// Whether a controller answers a call in a host's SLS file itself, since the master's settings have what it needs.
    pub(super) fn is_masters_secret(&self, function: &str, arguments: &[Argument]) -> bool {
        let key = match function {
            "sdb.get" => arguments.first().and_then(|given| split(given.value.as_str()?)).map(|(profile, _)| profile),
            "vault.read_secret" | "vault.list_secrets" => Some("vault"),
            _ => None,
        };
        let is_compiling =
            self.upstream.remote_host().is_some_and(|host| !host.is_replay() && !host.is_running_its_code());
        key.is_some_and(|key| is_compiling && !self.opts.contains_key(key) && self.own_settings().contains_key(key))
    }

    /// `Null` if the driver has no such key.
    pub fn sdb_get(&self, address: &str) -> Result<Value> {
        let malformed = || Error::invocation(format!("'{address}' is not of the form sdb://PROFILE/KEY"));
        let (name, key) = split(address).ok_or_else(malformed)?;
        let profile = match self.own_settings().get(name) {
            Some(profile) => Some(profile.clone()),
            None => self.pillar()?.get(name).cloned(),
        };
        let driver = profile.as_ref().and_then(|profile| profile.get("driver")).map(Value::to_string);
        let (Some(profile), Some(driver)) = (profile, driver) else {
            let error = Error::config(format!("{address}: there is no profile '{name}' in the settings or the pillar"));
            let advice = "over SSH, the master's profiles serve only SLS files and the pillar";
            return Err(error.hint(format!("add `{name}: {{driver: env}}`, or yaml, or vault; {advice}")));
        };
        let function = format!("{driver}.get");
        self.nested(|| match driver.as_str() {
            _ if self.may_be_extension(Kind::Sdb, &function) => {
                let arguments = vec![Argument::positional(key), Argument::named("profile", profile.clone())];
                self.call_extension(Kind::Sdb, &function, arguments).inspect(|value| self.secrets.add_all(value))
            }
            "env" => Ok(self.host().variable(key).into()),
            "yaml" => self.in_yaml_files(&profile, key),
            "vault" => self.in_vault(key).inspect(|value| self.secrets.add_all(value)),
            other => Err(Error::unsupported(format!("the sdb driver '{other}' is not supported"))
                .hint("natron has env, yaml and vault, and those in the tree's _sdb")),
        })
        .inspect(|value| self.secrets.add_argument(key.rsplit(['/', ':', '?']).next().unwrap_or(key), value))
        .map_err(|error| error.at(address))
    }

    fn in_yaml_files(&self, profile: &Value, key: &str) -> Result<Value> {
        let strategy = profile.traverse("merge:strategy", ":").and_then(Value::as_str).unwrap_or("smart");
        let (strategy, mut all) = (Strategy::from_name(strategy)?, Map::new());
        for file in profile.get("files").and_then(Value::as_list).unwrap_or_default().iter().map(Value::to_string) {
            if let Value::Map(data) = yaml::load(&text::read_file(file.as_ref())?, &file)? {
                strategy.merge(
                    &mut all,
                    data,
                    profile.traverse("merge:merge_lists", ":").is_some_and(Value::is_truthy),
                );
            }
        }
        let found = Value::Map(all).traverse(key, ":").cloned().unwrap_or_default();
        let is_encrypted = profile.get("gpg").is_some_and(Value::is_truthy);
        if is_encrypted { gpg::decrypt(found, self.own_settings(), &self.secrets) } else { Ok(found) }
    }

    /// `path/field`, `path?field`, or a whole secret's path.
    fn in_vault(&self, key: &str) -> Result<Value> {
        let malformed = || Error::invocation("a key in Vault is a secret's path, and then its field");
        let ((path, field), vault) =
            (key.rsplit_once('?').or(key.rsplit_once('/')).ok_or_else(malformed)?, self.vault()?);
        Ok(match vault.read(path)? {
            Some(secret) => secret.get(field).cloned().into(),
            None => vault.read(key)?.into(),
        })
    }

    pub fn vault(&self) -> Result<Vault> {
        let mut config = self.own_settings().get("vault").cloned();
        config.iter_mut().try_for_each(|config| self.fill_from_sdb(config))?;
        Vault::new(config, self.own_settings())
    }

    fn fill_from_sdb(&self, value: &mut Value) -> Result<()> {
        match value {
            Value::Map(map) => map.values_mut().try_for_each(|inner| self.fill_from_sdb(inner)),
            Value::Str(address) if address.starts_with(SCHEME) => self.sdb_get(address).map(|found| *value = found),
            _ => Ok(()),
        }
    }
}
