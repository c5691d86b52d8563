//! Containers.

use super::{Engine, compare, escaped, query};
use crate::base::{Error, Map, Result, Value, map, text};
use crate::host::Host;

pub struct Container<'e> {
    engine: &'e Engine,
    pub id: String,
    /// As it was when it was found.
    pub about: Value,
}

impl Engine {
    /// By its name or id. Unlike the engine, this does not take the name `db` for the start of an id.
    pub fn container(&self, name: &str) -> Result<Option<Container<'_>>> {
        let about = self.look_up(&format!("/containers/{}/json", escaped(name)))?;
        let is_meant = |about: &Value| {
            let own = about.get("Name").map(Value::to_string).unwrap_or_default();
            own.trim_start_matches('/') == name || name.len() >= 12
        };
        let id = |about: &Value| about.get("Id").map(Value::to_string).unwrap_or_default();
        Ok(about.filter(is_meant).map(|about| Container { engine: self, id: id(&about), about }))
    }

    pub fn existing(&self, name: &str) -> Result<Container<'_>> {
        self.container(name)?.ok_or_else(|| Error::execution(format!("Container '{name}' does not exist")))
    }

    pub fn create(&self, host: &Host, name: Option<&str>, request: Map) -> Result<Container<'_>> {
        let made = self.post(host, &format!("/containers/create{}", query(map! { "name" => name })), request)?;
        self.existing(&made.get("Id").map(Value::to_string).unwrap_or_default())
    }
}

impl Container<'_> {
    pub fn field(&self, path: &str) -> Value {
        self.about.traverse(path, ":").cloned().unwrap_or_default()
    }

    pub fn name(&self) -> String {
        self.field("Name").to_string().trim_start_matches('/').into()
    }

    pub fn state(&self) -> &'static str {
        match ["State:Paused", "State:Running"].map(|flag| self.field(flag).is_truthy()) {
            [true, _] => "paused",
            [_, true] => "running",
            _ => "stopped",
        }
    }

    /// `None` if it is gone.
    pub fn state_now(&self) -> Result<Option<&'static str>> {
        Ok(self.engine.container(&self.id)?.map(|now| now.state()))
    }

    /// Salt's report of a change of state.
    pub fn transition(&self, goal: &str) -> Result<Map> {
        let now = self.state_now()?;
        Ok(map! { "result" => now == Some(goal), "state" => map! { "old" => self.state(), "new" => now } })
    }

    /// Salt's report of a new container.
    pub fn report(&self, more: Map) -> Map {
        more.with("Id", (&self.id).into()).with("Name", self.name().into()).with("Warnings", Value::List(Vec::new()))
    }

    /// Puts a new container on just these networks.
    pub fn join(&self, host: &Host, endpoints: Option<&Map>) -> Result<()> {
        let Some(wanted) = endpoints else { return Ok(()) };
        let mut own = compare::endpoints(&self.about);
        for (network, _) in own.extract_if(.., |network, endpoint| wanted.get(network) != Some(endpoint)) {
            self.engine.disconnect(host, &self.id, &network.to_string())?;
        }
        let mut missing = wanted.iter().filter(|(network, _)| !own.contains_key(*network));
        missing.try_for_each(|(network, endpoint)| self.engine.connect(host, &self.id, &network.to_string(), endpoint))
    }

    pub fn path(&self, action: &str, parameters: Map) -> String {
        format!("/containers/{}/{action}{}", self.id, query(parameters))
    }

    pub fn act(&self, host: &Host, action: &str, parameters: Map) -> Result<Value> {
        self.engine.post(host, &self.path(action, parameters), Map::new())
    }

    /// Without a time limit, its own counts.
    pub fn stop(&self, host: &Host, seconds: Option<u32>) -> Result<()> {
        if self.state() == "paused" {
            self.act(host, "unpause", Map::new())?;
        }
        self.act(host, "stop", map! { "t" => seconds }).map(drop)
    }

    pub fn remove(&self, host: &Host, force: bool, with_volumes: bool) -> Result<()> {
        let path = format!("/containers/{}{}", self.id, query(map! { "force" => force, "v" => with_volumes }));
        let Err(error) = self.engine.delete(host, &path) else { return Ok(()) };
        // One with `auto_remove` goes by itself once it has stopped.
        for _ in 0..if self.field("HostConfig:AutoRemove").is_truthy() { 100 } else { 1 } {
            if self.state_now()?.is_none() {
                return Ok(());
            }
            host.sleep(std::time::Duration::from_millis(100))?;
        }
        Err(error)
    }

    pub fn logs(&self, parameters: Map) -> Result<String> {
        let bytes = self.engine.get_bytes(&self.path("logs", parameters))?;
        let is_plain = self.field("Config:Tty").is_truthy();
        Ok(text::lossy(if is_plain { bytes } else { frames(&bytes).flat_map(|(_, it)| it).copied().collect() }))
    }

    /// Runs a command in it. Returns the exit status, the output and the errors.
    pub fn exec(&self, host: &Host, words: Vec<String>) -> Result<(Value, [String; 2])> {
        let request = map! { "Cmd" => words, "AttachStdout" => true, "AttachStderr" => true };
        let made = self.engine.post(host, &self.path("exec", Map::new()), request)?;
        let path = format!("/exec/{}", made.get("Id").unwrap_or(&Value::Null));
        let bytes = self.engine.post_for_bytes(host, &format!("{path}/start"), map! { "Detach" => false })?;
        let of = |stream| frames(&bytes).filter(|(it, _)| *it == stream).flat_map(|(_, it)| it).copied().collect();
        let status = self.engine.get(&format!("{path}/json"))?.get("ExitCode").cloned().filter(|it| !it.is_null());
        let status = status.ok_or_else(|| Error::execution("the command's exit status is not known"))?;
        Ok((status, [1, 2].map(|stream| text::lossy(of(stream)).trim_end().into())))
    }
}

/// The pieces of a container's output, each with its stream's number.
fn frames(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let ([stream, _, _, _, length @ ..], rest) = bytes.split_first_chunk::<8>()?;
        let (piece, rest) = rest.split_at((u32::from_be_bytes(*length) as usize).min(rest.len()));
        bytes = rest;
        Some((*stream, piece))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn frames_come_apart(pieces in prop::collection::vec((1..3u8, any::<Vec<u8>>()), 0..4)) {
            let frame = |(stream, it): &(u8, Vec<u8>)| [&[*stream, 0, 0, 0][..], &(it.len() as u32).to_be_bytes(), it].concat();
            let bytes: Vec<u8> = pieces.iter().flat_map(frame).collect();
            prop_assert_eq!(frames(&bytes).map(|(stream, it)| (stream, it.to_vec())).collect::<Vec<_>>(), pieces);
        }
    }
}
