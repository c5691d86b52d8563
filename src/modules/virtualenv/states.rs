//! `virtualenv.managed`.

use super::functions::Creation;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, Url, registry, states};
use crate::host::Observer;
use crate::host::actor::Actor;
use crate::modules::pip::functions::items;
use crate::modules::pip::system::Pip;

states! {
    /// Have a Python virtual environment, with packages in it.
    struct Managed as "virtualenv.managed" | "virtualenv.manage" {
        /// Its folder.
        name: String,
        /// Requirements files: paths, addresses or `salt://` sources.
        requirements: Value = None,
        /// Packages to install.
        pip_pkgs: Value = None,
        creation: Creation,
        /// Arguments for `pip.install`. Those that could be taken for the environment's own start with `pip_`, as `pip_upgrade` does.
        kwargs: Keywords,
    }
}

impl Managed {
    fn python(&self) -> String {
        format!("{}/bin/python", self.name.trim_end_matches('/'))
    }

    /// Only Python 2 prints it there, so Salt's reports of it are mostly empty.
    fn version(&self, host: &Observer) -> Result<String> {
        Ok(host.query(self.actor(host)?.tool(&self.python(), None)?.args(["-V"]))?.stderr.trim().into())
    }

    fn actor(&self, host: &Observer) -> Result<Actor> {
        host.actor(self.creation.user.as_deref())
    }

    fn freeze(&self, host: &Observer) -> Result<Vec<String>> {
        Pip::find(self.actor(host)?, Some(&self.name), None, None)?.freeze()
    }

    fn pip_arguments(&self) -> Vec<Argument> {
        let own = map! {
            "pkgs" => self.pip_pkgs.clone(), "requirements" => self.requirements.clone(),
            "bin_env" => &self.name, "user" => self.creation.user.clone(),
        };
        let passed = self.kwargs.0.iter().filter_map(|given| Some((given.name.as_deref()?, given.value.clone())));
        let passed = passed.map(|(name, value)| Argument::named(name.strip_prefix("pip_").unwrap_or(name), value));
        passed.chain(own.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value))).collect()
    }

    fn install(&self, cx: &Ctx, comment: &str, changes: &mut Map) -> Result<()> {
        let (before, retcode) = (self.freeze(cx.host())?, cx.retcode());
        let answer = cx.call("pip.install", self.pip_arguments())?;
        cx.set_retcode(retcode);
        let after = self.freeze(cx.host())?;
        let only_in = |these: &[String], those: &[String]| {
            let lines: Value = these.iter().filter(|line| !those.contains(line)).collect();
            if lines.is_truthy() { lines } else { "".into() }
        };
        if before != after {
            let packages = map! { "new" => only_in(&after, &before), "old" => only_in(&before, &after) };
            changes.insert("packages".into(), packages.into());
        }
        let [retcode, stdout, stderr] =
            ["retcode", "stdout", "stderr"].map(|key| answer.get(key).cloned().unwrap_or_default());
        if retcode.is_truthy() { Err(Error::execution(format!("{comment}\n{stdout}\n{stderr}"))) } else { Ok(()) }
    }
}

impl State for Managed {
    /// Whether it exists, and what clearing it loses.
    type Plan = (bool, Map);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, host) = (&self.name, probe.host());
        let takes = registry::function("pip.install")?.signature.flattened();
        for Argument { name, .. } in self.pip_arguments() {
            if let Some(name) = name.filter(|name| takes.iter().all(|parameter| parameter.name() != name)) {
                return Err(Error::invocation(format!(
                    "'{name}' is an invalid keyword argument for 'virtualenv.managed'"
                )));
            }
        }
        for file in self.sources().iter().filter(|file| file.starts_with("salt://")) {
            if probe.files().hash(&Url::parse(file, &probe.saltenv())?)?.is_none() {
                return Err(Error::execution(format!("pip requirements file '{file}' not found")));
            }
        }
        let exists = host.exists(self.python());
        let preview = match (exists, self.creation.clear) {
            (false, _) => Outcome::pending(format!("Virtualenv {name} is set to be created"), Map::new()),
            (true, false) => Outcome::settled(true, format!("Virtualenv {name} is already created"), Map::new()),
            (true, true) => {
                let lost = map! { "cleared_packages" => self.freeze(host)?, "old" => self.version(host)? };
                Outcome::pending(format!("Virtualenv {name} is set to be cleared"), lost)
            }
        };
        Ok(Check::Change((exists, preview.changes.clone()), preview))
    }

    fn apply(&self, (exists, lost): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let mut comment = "virtualenv exists";
        if !exists || self.creation.clear {
            let reply =
                self.creation.create(cx, &self.name).map_err(|error| error.at("Failed to create virtualenv"))?;
            *changes = lost;
            if !reply.succeeded() {
                return Err(Error::execution(format!("{}{}", reply.stdout.trim_end(), reply.stderr.trim_end())));
            }
            changes.insert("new".into(), self.version(cx.host())?.into());
            comment = if self.creation.clear { "Cleared existing virtualenv" } else { "Created new virtualenv" };
        }
        if self.requirements.is_truthy() || self.pip_pkgs.is_truthy() {
            self.install(cx, comment, changes)?;
        }
        Ok(comment.into())
    }

    fn sources(&self) -> Vec<String> {
        items(&self.requirements)
    }
}
