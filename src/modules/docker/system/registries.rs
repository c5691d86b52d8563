//! Logins to registries, kept where the `docker` program keeps them.

use std::path::PathBuf;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};

use super::Engine;
use crate::base::{Error, Map, Result, Value, json, map, text};
use crate::engine::Ctx;
use crate::host::{Follow, Observer, Ownership, Tool};

const HUB: &str = "https://index.docker.io/v1/";

fn host_of(server: &str) -> &str {
    let host = server.split_once("://").map_or(server, |(_, rest)| rest).split('/').next().unwrap_or_default();
    if matches!(host, "hub" | "docker.io") { "index.docker.io" } else { host }
}

/// The name under which a registry's login is kept.
fn server_name(registry: &str) -> &str {
    if host_of(registry) == host_of(HUB) { HUB } else { host_of(registry) }
}

fn registry_of(image: &str) -> &str {
    let first = image.split_once('/').map(|(first, _)| first);
    server_name(first.filter(|first| first.contains(['.', ':']) || *first == "localhost").unwrap_or(HUB))
}

fn json_of(value: Map) -> String {
    json::to_string(&value.into(), &json::Style { indent: Some(2), ..Default::default() })
}

struct Config {
    path: PathBuf,
    content: Map,
}

impl Config {
    fn read() -> Result<Self> {
        let home = || Observer.user_by_id(Observer.own_ids().0).map(|user| user.home.join(".docker"));
        let folder = Observer.variable("DOCKER_CONFIG").map(PathBuf::from).or_else(home).unwrap_or_default();
        let path = folder.join("config.json");
        let text = Observer.read_text(&path)?.filter(|text| !text.trim().is_empty()).unwrap_or("{}".into());
        match json::parse(&text) {
            Ok(Value::Map(content)) => Ok(Self { path, content }),
            _ => Err(Error::execution(format!("{} is not a JSON object", path.display()))),
        }
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = (&str, &Value)> {
        let all = self.content.get(key).and_then(Value::as_map).into_iter().flatten();
        all.filter_map(|(server, value)| Some((server.as_str()?, value)))
    }

    fn entry(&self, key: &str, server: &str) -> Option<&Value> {
        self.entries(key).find(|(name, _)| host_of(name) == host_of(server)).map(|(_, value)| value)
    }

    /// The program that keeps a server's password, if it is not in the file.
    fn helper(&self, server: &str, action: &str) -> Option<Tool> {
        let name = self.entry("credHelpers", server).or(self.content.get("credsStore")).filter(|it| it.is_truthy())?;
        Some(Tool::new(format!("docker-credential-{name}")).args([action]))
    }

    fn login(&self, cx: &Ctx, server: &str) -> Result<Map> {
        let (user, password) = if let Some(helper) = self.helper(server, "get") {
            let found = json::parse(&cx.host().perform(helper.stdin(server))?.stdout).unwrap_or_default();
            found
                .get("Username")
                .map(Value::to_string)
                .zip(found.get("Secret").map(Value::to_string))
                .unwrap_or_default()
        } else if let Some(token) = self.entry("auths", server).and_then(|it| it.get("identitytoken")) {
            ("<token>".into(), token.to_string())
        } else {
            let kept = self.entry("auths", server).and_then(|it| STANDARD.decode(it.get("auth")?.as_str()?).ok());
            text::lossy(kept.unwrap_or_default()).split_once(':').map(|(a, b)| (a.into(), b.into())).unwrap_or_default()
        };
        cx.secrets.add(password.as_bytes());
        Ok(match &*user {
            "" => Map::new(),
            "<token>" => map! { "identitytoken" => password, "serveraddress" => server },
            _ => map! { "username" => user, "password" => password, "serveraddress" => server },
        })
    }

    fn save(mut self, cx: &Ctx, server: &str, entry: Option<Map>) -> Result<()> {
        if let Value::Map(all) = self.content.entry("auths".into()).or_insert(Map::new().into()) {
            all.retain(|name, _| host_of(&name.to_string()) != host_of(server));
            all.extend(entry.map(|entry| (server.into(), entry.into())));
        }
        let private = |mode| Ownership { mode: Some(mode), ..Ownership::default() };
        cx.host().make_folders(self.path.parent().unwrap_or(&self.path), Follow::Trusted, private(0o700))?;
        cx.host().write_file(&self.path, Follow::Trusted, private(0o600), json_of(self.content).as_bytes())
    }
}

/// The login for an image's registry, as the engine wants it.
pub fn header(cx: &Ctx, image: &str) -> Result<String> {
    Ok(URL_SAFE.encode(json_of(Config::read()?.login(cx, registry_of(image))?)))
}

/// The same for every registry, since a build may pull from any.
pub fn header_of_all(cx: &Ctx) -> Result<String> {
    let config = Config::read()?;
    let servers = config.entries("auths").chain(config.entries("credHelpers"));
    let all = servers.map(|(server, _)| Ok((server.into(), config.login(cx, server)?.into())));
    Ok(URL_SAFE.encode(json_of(all.collect::<Result<_>>()?)))
}

pub fn log_in(engine: &Engine, cx: &Ctx, registry: &str, user: &str, password: &str) -> Result<()> {
    let (config, server) = (Config::read()?, server_name(registry));
    engine.post(cx.host(), "/auth", map! { "username" => user, "password" => password, "serveraddress" => server })?;
    let Some(helper) = config.helper(server, "store") else {
        return config.save(cx, server, Some(map! { "auth" => STANDARD.encode(format!("{user}:{password}")) }));
    };
    let login = json_of(map! { "ServerURL" => server, "Username" => user, "Secret" => password });
    cx.host().perform(helper.stdin(login))?.checked()?;
    config.save(cx, server, Some(Map::new()))
}

pub fn log_out(cx: &Ctx, registry: &str) -> Result<()> {
    let (config, server) = (Config::read()?, server_name(registry));
    if config.entry("auths", server).is_none() {
        return Ok(());
    }
    if let Some(helper) = config.helper(server, "erase") {
        cx.host().perform(helper.stdin(server))?.checked()?;
    }
    config.save(cx, server, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let images = ["a", "a/b", "docker.io/a", "r.example/a", "localhost/a", "h:5000/a/b"];
        assert_eq!(images.map(registry_of), [HUB, HUB, HUB, "r.example", "localhost", "h:5000"]);
    }
}
