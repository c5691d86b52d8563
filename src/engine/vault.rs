//! Reads secrets from Vault's key-value stores, with the `vault` setting in its newer or its older form.

use std::cell::{OnceCell, RefCell};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::base::{Error, Map, Result, Value, json, map};
use crate::host::web;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub struct Vault {
    config: Value,
    url: String,
    /// For the web client.
    opts: Map,
    token: OnceCell<String>,
    /// The path of each store that was met, and whether it has version 2.
    mounts: RefCell<Vec<(String, bool)>>,
}

impl Vault {
    /// `config` is the setting, without `sdb://` values.
    pub fn new(config: Option<Value>, opts: &Map) -> Result<Self> {
        let (config, mut opts) = (config.unwrap_or_default(), opts.clone());
        let server = |key: &str| config.get("server").and_then(|server| server.get(key)).or(config.get(key));
        let url = server("url").and_then(Value::as_str).map(|url| url.trim_end_matches('/').to_owned());
        let url = url.ok_or_else(|| {
            Error::config("this machine's settings have no `vault:server:url`").hint(
                "natron's master issues no tokens, so a host reads Vault through its pillar, or by settings of its own",
            )
        })?;
        opts.extend(match server("verify") {
            Some(Value::Bool(verifies)) => map! { "verify_ssl" => *verifies },
            Some(Value::Str(file)) => map! { "ca_bundle" => file },
            _ => Map::new(),
        });
        let vault = Self { config, url, opts, token: OnceCell::new(), mounts: RefCell::default() };
        match vault.setting(&["auth:method"]).as_deref() {
            None | Some("token" | "approle") => Ok(vault),
            Some(other) => Err(Error::unsupported(format!("natron logs in to Vault by token or approle, not {other}"))),
        }
    }

    fn setting(&self, paths: &[&str]) -> Option<String> {
        paths.iter().find_map(|path| self.config.traverse(path, ":").filter(|it| it.is_truthy())).map(Value::to_string)
    }

    /// `None` if Vault has nothing there.
    fn request(&self, path: &str, token: Option<&str>, body: Option<Map>) -> Result<Option<Value>> {
        let namespace = self.setting(&["server:namespace", "namespace"]);
        let headers = [("x-vault-token", token), ("x-vault-namespace", namespace.as_deref())];
        let headers: Vec<_> = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let (address, body) =
            (format!("{}/v1/{path}", self.url), body.map(|it| json::to_string(&it.into(), &Default::default())));
        let (status, text) = web::Client::new(&self.opts, true).ask(&address, &headers, body.as_deref())?;
        let answer = json::parse(&text).ok().filter(|answer| answer.as_map().is_some());
        match (status, answer) {
            (200, Some(answer)) => Ok(Some(answer)),
            // Any server has a 404, but only Vault's has these.
            (404, Some(answer))
                if answer.get("errors").is_some_and(|it| !it.is_truthy()) || answer.get("data").is_some() =>
            {
                Ok(None)
            }
            (_, answer) => {
                let errors = answer.and_then(|it| it.get("errors").map(|errors| format!(": {errors}")));
                Err(Error::execution(format!(
                    "Vault answers {status} for {}{}",
                    web::redact(&address),
                    errors.unwrap_or_default()
                )))
            }
        }
    }

    fn token(&self) -> Result<&str> {
        if let Some(token) = self.token.get() {
            return Ok(token);
        }
        let token = if self.setting(&["auth:method"]).as_deref() == Some("approle") {
            let mount = self.setting(&["auth:approle_mount"]).unwrap_or("approle".into());
            let [role, secret] = ["auth:role_id", "auth:secret_id"].map(|key| self.setting(&[key]));
            let login = map! { "role_id" => role, "secret_id" => secret };
            let answer = self.request(&format!("auth/{mount}/login"), None, Some(login))?;
            answer.and_then(|it| it.traverse("auth:client_token", ":").map(Value::to_string))
        } else {
            self.setting(&["auth:token"])
        };
        let token = token.ok_or_else(|| Error::config("there is no token for Vault").hint("see `vault:auth`"))?;
        Ok(self.token.get_or_init(|| token))
    }

    /// The path to ask for, and whether its store has version 2. `section` is `data` or `metadata`.
    fn locate(&self, path: &str, section: &str) -> Result<(String, bool)> {
        if path.split('/').any(|step| step == ".." || step == ".") {
            return Err(Error::execution(format!("'{path}' is not a path in Vault")));
        }
        let path = format!("{}/", utf8_percent_encode(path.trim_matches('/'), IN_PATH));
        let known = self.mounts.borrow().iter().find(|(mount, _)| path.starts_with(mount)).cloned();
        let (mount, is_versioned) = if let Some(known) = known {
            known
        } else {
            let address = format!("sys/internal/ui/mounts/{}", path.trim_end_matches('/'));
            let about = self.request(&address, Some(self.token()?), None)?.unwrap_or_default();
            let field = |path| about.traverse(path, ":").map(Value::to_string);
            let found =
                (field("data:path").unwrap_or(path.clone()), field("data:options:version").as_deref() == Some("2"));
            self.mounts.borrow_mut().push(found.clone());
            found
        };
        let below =
            path.strip_prefix(&mount).filter(|below| is_versioned && !below.starts_with(&format!("{section}/")));
        let located = below.map_or(path.clone(), |below| format!("{mount}{section}/{below}"));
        Ok((located.trim_end_matches('/').into(), is_versioned))
    }

    pub fn read(&self, path: &str) -> Result<Option<Map>> {
        let (path, is_versioned) = self.locate(path, "data")?;
        let answer = self.request(&path, Some(self.token()?), None)?;
        Ok(answer.and_then(|it| it.traverse(if is_versioned { "data:data" } else { "data" }, ":")?.as_map().cloned()))
    }

    pub fn list(&self, path: &str) -> Result<Option<Value>> {
        let answer = self.request(&(self.locate(path, "metadata")?.0 + "?list=true"), Some(self.token()?), None)?;
        Ok(answer.and_then(|it| it.traverse("data:keys", ":").cloned()))
    }
}
