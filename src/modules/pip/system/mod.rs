//! One Python installation's packages, through its pip.

pub mod requirement;

use std::path::Path;

use requirement::normalize;

use crate::base::{Error, Map, Result, Value, json};
use crate::host::actor::Actor;
use crate::host::{Observer, Tool};
use crate::modules::git::system::redacted;

pub struct Pip {
    pub actor: Actor,
    tool: Tool,
}

impl Pip {
    /// `bin_env` is a virtual environment, a Python or a pip. Without it, this is the system's `python3`.
    pub fn find(actor: Actor, bin_env: Option<&str>, cwd: Option<&str>, variables: Option<&Map>) -> Result<Self> {
        let place = bin_env.filter(|place| !place.is_empty()).unwrap_or("python3");
        let is_folder = place.contains('/') && Observer.is_dir(place.as_ref());
        let program = if is_folder {
            let inside = ["python", "bin/python", "bin/python3"].map(|name| Path::new(place).join(name));
            let found = inside.into_iter().find(|path| Observer.is_executable(path));
            found.ok_or_else(|| Error::execution(format!("Could not find a pip binary in virtualenv {place}")))?
        } else {
            let found = Observer.which(place);
            found.ok_or_else(|| Error::execution(format!("Access denied to {place}, could not find a pip binary")))?
        };
        let is_python = program.file_name().is_some_and(|name| name.to_string_lossy().contains("python"));
        let mut tool =
            actor.tool(&program.to_string_lossy(), cwd)?.args(if is_python { &["-m", "pip"][..] } else { &[] });
        tool = tool.env("PIP_DISABLE_PIP_VERSION_CHECK", "1").env("PIP_NO_INPUT", "1").env("PYTHONUTF8", "1");
        if is_folder {
            tool = tool.env("VIRTUAL_ENV", place);
        }
        for (name, value) in variables.into_iter().flatten() {
            tool = tool.env(&name.to_string(), value.to_string());
        }
        Ok(Self { actor, tool })
    }

    pub fn command(&self, words: &[&str]) -> Tool {
        self.tool.clone().args(words)
    }

    fn ask(tool: Tool) -> Result<String> {
        Observer.consult(tool)?.checked().map_err(|error| Error::execution(redacted(&error.message)))
    }

    pub fn version(&self) -> Result<Option<String>> {
        Ok(Self::ask(self.command(&["--version"]))?.split_whitespace().nth(1).map(Into::into))
    }

    fn rows(tool: Tool) -> Result<Vec<Value>> {
        match json::parse_start(&Self::ask(tool.args(["--format=json"]))?) {
            Some(Value::List(rows)) => Ok(rows),
            _ => Err(Error::execution("pip list did not print JSON")),
        }
    }

    /// Each package's version by its normalized name. With a `folder`, those that were installed into that.
    pub fn installed(&self, folder: Option<&str>) -> Result<Map> {
        let row = |row: &Value| Some((normalize(row.get("name")?.as_str()?).into(), row.get("version")?.clone()));
        Ok(Self::rows(self.command(&["list"]).option("--path", folder))?.iter().filter_map(row).collect())
    }

    /// Each outdated package's newest version, as `1.2 [wheel]`.
    pub fn upgrades(&self) -> Result<Map> {
        let row = |row: &Value| {
            let newest = format!("{} [{}]", row.get("latest_version")?, row.get("latest_filetype")?);
            Some((row.get("name")?.clone(), newest.into()))
        };
        Ok(Self::rows(self.command(&["list", "--outdated"]))?.iter().filter_map(row).collect())
    }

    /// The versions that the index has, oldest first.
    pub fn offered<'v>(
        &self,
        name: &str,
        with_early: bool,
        variables: impl Iterator<Item = (&'v str, &'v String)>,
    ) -> Result<Vec<String>> {
        let pip = variables.fold(self.tool.clone(), |tool, (name, value)| tool.env(name, value));
        let ask = |tool: Tool| Observer.consult(tool).map(|reply| reply.stdout + &reply.stderr);
        let said = ask(pip.clone().args(["index", "versions"]).flag("--pre", with_early).operands([name]))?;
        if let Some(line) = said.lines().find_map(|line| line.strip_prefix("Available versions: ")) {
            return Ok(line.rsplit(", ").map(Into::into).collect());
        }
        if !said.contains("unknown command") {
            let is_unknown = said.contains("No matching distribution") && !said.contains("Retrying");
            return if is_unknown { Ok(Vec::new()) } else { Err(Error::execution(redacted(said.trim_end()))) };
        }
        // Before 21.2, pip lists them only when it cannot find the one that is asked for.
        let said = ask(pip.args(["download", "--no-deps"]).operands([format!("{name}===no-such-version")]))?;
        let listed = said.split_once("(from versions: ").and_then(|(_, rest)| rest.split_once(')'));
        let (listed, _) = listed.ok_or_else(|| Error::execution(redacted(said.trim_end())))?;
        Ok(listed.split(", ").filter(|version| !["", "none"].contains(version)).map(Into::into).collect())
    }

    pub fn freeze(&self) -> Result<Vec<String>> {
        Ok(Self::ask(self.command(&["freeze", "--all"]))?.lines().map(Into::into).collect())
    }
}
