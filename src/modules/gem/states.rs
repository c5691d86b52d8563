//! `gem.*` states.

use super::system::{Gem, Release};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, Unsupported, states};
use crate::modules::common::{Given, not_yet_known};

states! {
    struct Named {
        /// The gem's name, or the server's address.
        name: String,
        _ruby: Unsupported = None,
        /// Another program than `gem`.
        gem_bin: Given<String> = None,
        /// The user who runs it.
        user: Given<String> = None,
    }

    /// Have a gem installed.
    struct Installed as "gem.installed", Reads { named: Named, release: Release }

    /// Have no version of a gem.
    struct Removed as "gem.removed", Reads { named: Named }

    /// Have gems come from a server too.
    struct SourceAdded as "gem.sources_add", Reads { named: Named }

    /// Have no gems come from a server.
    struct SourceRemoved as "gem.sources_remove", Reads { named: Named }
}

impl Named {
    fn check(&self, is_right: impl FnOnce(&Gem) -> Result<bool>, right: &str, pending: String) -> Check<Gem> {
        match Gem::new(&self.gem_bin, &self.user).and_then(|gem| Ok((is_right(&gem)?, gem))) {
            Ok((true, _)) => Check::Satisfied(right.into()),
            Ok((false, gem)) => Check::Change(gem, Outcome::pending(pending, Map::new())),
            Err(error) => not_yet_known(&error),
        }
    }

    fn is_source(&self, gem: &Gem) -> Result<bool> {
        Ok(gem.sources()?.iter().any(|source| source.trim_end_matches('/') == self.name.trim_end_matches('/')))
    }

    fn names(&self) -> &[String] {
        std::slice::from_ref(&self.name)
    }
}

impl State for Installed {
    type Plan = Gem;

    fn check(&self, _: &Probe) -> Result<Check<Gem>> {
        let (name, version) = (&self.named.name, self.release.version.0.as_deref());
        let is_range = version.is_some_and(|version| version.starts_with(['<', '>']));
        let right = if is_range { "Installed Gem meets version requirements." } else { "Gem is already installed." };
        Ok(self.named.check(|gem| gem.has(name, version), right, format!("The gem {name} would have been installed")))
    }

    fn apply(&self, gem: Gem, cx: &Ctx, changes: &mut Map) -> Result<String> {
        gem.install(cx.host(), self.named.names(), &self.release)?;
        *changes = map! { &self.named.name => "Installed" };
        Ok("Gem was successfully installed".into())
    }
}

impl State for Removed {
    type Plan = Gem;

    fn check(&self, _: &Probe) -> Result<Check<Gem>> {
        let (name, right) = (&self.named.name, "Gem is not installed.");
        Ok(self.named.check(|gem| Ok(!gem.has(name, None)?), right, format!("The gem {name} would have been removed")))
    }

    fn apply(&self, gem: Gem, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let said = gem.run(cx.host(), &["uninstall", "--all", "--executables"], self.named.names())?;
        // gem exits 0 for one that belongs to Ruby itself.
        if gem.has(&self.named.name, None)? {
            return Err(Error::execution(format!("Could not remove gem: {said}")));
        }
        *changes = map! { &self.named.name => "Removed" };
        Ok("Gem was successfully removed.".into())
    }
}

impl State for SourceAdded {
    type Plan = Gem;

    fn check(&self, _: &Probe) -> Result<Check<Gem>> {
        let pending = format!("The gem source {} would have been added.", self.named.name);
        Ok(self.named.check(|gem| self.named.is_source(gem), "Gem source is already added.", pending))
    }

    fn apply(&self, gem: Gem, cx: &Ctx, changes: &mut Map) -> Result<String> {
        gem.run(cx.host(), &["sources", "--add"], self.named.names())?;
        *changes = map! { &self.named.name => "Installed" };
        Ok("Gem source was successfully added.".into())
    }
}

impl State for SourceRemoved {
    type Plan = Gem;

    fn check(&self, _: &Probe) -> Result<Check<Gem>> {
        let pending = "The gem source would have been removed.".into();
        Ok(self.named.check(|gem| Ok(!self.named.is_source(gem)?), "Gem source is already removed.", pending))
    }

    fn apply(&self, gem: Gem, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let is_meant = |source: &String| source.trim_end_matches('/') == self.named.name.trim_end_matches('/');
        gem.run(cx.host(), &["sources", "--remove"], gem.sources()?.into_iter().find(is_meant).as_slice())?;
        *changes = map! { &self.named.name => "Removed" };
        Ok("Gem source was successfully removed.".into())
    }
}
