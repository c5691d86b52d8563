//! npm itself.

use std::path::PathBuf;

use crate::base::{Error, Map, Result, Value, json};
use crate::engine::OneOrMany;
use crate::host::{Host, Observer, Tool};

/// Where packages go, and who puts them there.
pub struct Place<'a> {
    /// Without one they are global.
    pub dir: Option<&'a PathBuf>,
    pub user: Option<&'a str>,
    pub env: Option<&'a OneOrMany<Map>>,
}

/// A package's name, and what follows its `@`.
pub fn split(package: &str) -> (&str, Option<&str>) {
    let at = package.char_indices().skip(1).find(|(_, c)| *c == '@').filter(|_| !package.contains(':'));
    at.map_or((package, None), |(at, _)| (&package[..at], Some(&package[at + 1..])))
}

impl Place<'_> {
    fn npm(&self, action: &str) -> Result<Tool> {
        let npm = Tool::new("npm").args([action, "--json"]).flag("--global", self.dir.is_none());
        let npm = self.user.map_or(Ok(npm.clone()), |user| npm.run_by_logged_in(user))?;
        let variables = self.env.iter().flat_map(|it| &it.0).flatten();
        let npm = variables.fold(npm, |npm, (name, value)| npm.env(&name.to_string(), value.to_string()));
        Ok(npm.with(|command| command.cwd = Some(self.dir.cloned().unwrap_or("/".into()))))
    }

    /// npm fails when a dependency is missing, but lists the rest.
    pub fn list(&self, package: Option<&str>, depth: Option<u32>) -> Result<Map> {
        let npm = self.npm("list")?.option("--depth", depth.map(|it| it.to_string())).operands(package);
        let reply = Observer.consult(npm)?;
        match json::parse(&reply.stdout) {
            Ok(listed) if listed.get("dependencies").is_some() || listed.get("error").is_none() => {
                Ok(listed.get("dependencies").and_then(Value::as_map).cloned().unwrap_or_default())
            }
            // A prefix has no `lib` before its first package.
            Ok(listed) if listed.traverse("error:code", ":") == Some(&"ENOENT".into()) => Ok(Map::new()),
            _ => Err(Error::execution(format!("npm cannot list its packages: {}", reply.complaint()))),
        }
    }

    fn installing(&self, packages: &[String], registry: Option<&str>) -> Result<Tool> {
        Ok(self.npm("install")?.option("--registry", registry).operands(packages))
    }

    /// What npm says that it has done.
    pub fn install(&self, host: &Host, packages: &[String], registry: Option<&str>, is_dry_run: bool) -> Result<Value> {
        let printed = host.perform(self.installing(packages, registry)?.flag("--dry-run", is_dry_run))?.checked()?;
        Ok(printed.find('{').and_then(|at| json::parse_start(&printed[at..])).unwrap_or(printed.into()))
    }

    pub fn uninstall(&self, host: &Host, package: &str) -> Result<()> {
        host.perform(self.npm("uninstall")?.operands([package]))?.checked().map(drop)
    }

    /// Whether the folder has all that its `package.json` asks for.
    pub fn is_complete(&self) -> Result<bool> {
        Ok(Observer.consult(self.npm("list")?.args(["--all"]))?.succeeded())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_told_from_a_scope_and_a_login() {
        let expected =
            [("a", None), ("a", Some("1.2")), ("@s/a", None), ("@s/a", Some("^2")), ("git+ssh://git@h/a", None)];
        assert_eq!(["a", "a@1.2", "@s/a", "@s/a@^2", "git+ssh://git@h/a"].map(split), expected);
    }
}
