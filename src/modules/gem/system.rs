//! RubyGems itself.

use crate::base::{Map, Result, Value};
use crate::engine::args;
use crate::host::{Host, Observer, Tool};
use crate::modules::common::Given;

args! {
    pub struct Release {
        /// A version, or a requirement such as `>= 2.1`.
        pub version: Given<String> = None,
        /// With `ri`, also make its documentation.
        rdoc: bool = false,
        /// See `rdoc`.
        ri: bool = false,
        /// Allow versions that are not yet released.
        pre_releases: bool = false,
        /// An HTTP proxy.
        proxy: Given<String> = None,
        /// A further server.
        source: Given<String> = None,
    }
}

pub struct Gem(Tool);

fn parse_list(printed: &str) -> Map {
    let entry = |line: &str| {
        let (name, versions) = line.strip_suffix(')')?.split_once(" (").filter(|(name, _)| !name.contains(' '))?;
        Some((name.into(), versions.split(", ").collect::<Value>()))
    };
    printed.lines().filter_map(entry).collect()
}

impl Gem {
    pub fn new(program: &Given<String>, user: &Given<String>) -> Result<Self> {
        let gem = Tool::new(program.0.as_deref().unwrap_or("gem")).with(|command| command.cwd = Some("/".into()));
        user.0.as_ref().map_or(Ok(gem.clone()), |user| gem.run_by_logged_in(user)).map(Self)
    }

    /// Each one's versions, by its name.
    pub fn list(&self, prefix: Option<&str>) -> Result<Map> {
        Ok(parse_list(&Observer.consult(self.0.clone().args(["list", "--local"]).operands(prefix))?.checked()?))
    }

    /// gem itself judges the requirement.
    pub fn has(&self, name: &str, version: Option<&str>) -> Result<bool> {
        let asking = self.0.clone().args(["list", "--local", "--installed", "--exact"]).operands([name]);
        let reply = Observer.consult(asking.option("--version", version))?;
        if reply.stdout.trim() == "false" { Ok(false) } else { reply.checked().map(|_| true) }
    }

    pub fn sources(&self) -> Result<Vec<String>> {
        let printed = Observer.consult(self.0.clone().args(["sources"]))?.checked()?;
        Ok(printed.lines().filter(|line| line.contains("://")).map(Into::into).collect())
    }

    pub fn run(&self, host: &Host, action: &[&str], names: &[String]) -> Result<String> {
        Ok(host.perform(self.0.clone().args(action).operands(names))?.checked()?.trim_end().into())
    }

    pub fn install(&self, host: &Host, names: &[String], release: &Release) -> Result<String> {
        let gem = self.0.clone().args(["install"]).operands(names).option("--version", release.version.0.as_ref());
        let gem = gem.flag("--no-document", !(release.rdoc && release.ri)).flag("--prerelease", release.pre_releases);
        // An address may hold a password.
        let proxies = release.proxy.0.iter().flat_map(|proxy| [("http_proxy", proxy), ("https_proxy", proxy)]);
        let gem = proxies.fold(gem, |gem, (name, proxy)| gem.env(name, proxy));
        Ok(host.perform(gem.option("--source", release.source.0.as_ref()))?.checked()?.trim_end().into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn a_listed_gem_comes_back(name in "[a-z_-]{1,9}", versions in prop::collection::vec("(default: )?[0-9.]{1,6}", 1..4)) {
            let printed = format!("\n*** LOCAL GEMS ***\n\n{name} ({})\n", versions.join(", "));
            prop_assert_eq!(parse_list(&printed), map! { name => versions });
        }
    }
}
