//! `apache.configfile`, `apache_module.*`, `apache_site.*` and `apache_conf.*`

use std::path::PathBuf;

use super::system::{self, Part};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, states};
use crate::host::TextFile;

states! {
    /// Have a file hold these directives, and nothing else.
    struct ConfigFile as "apache.configfile", Reads {
        /// The file.
        name: PathBuf,
        /// Directives. A map with the key `this` is a section.
        config: OneOrMany<Map>,
    }
}

impl State for ConfigFile {
    type Plan = (TextFile, String);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (file, text) = (TextFile::open(probe.host(), &self.name)?, system::text_of(&self.config.0)?);
        if file.text.trim() == text.trim() {
            return Ok(Check::Satisfied("Configuration is up to date.".into()));
        }
        let preview = Outcome::pending("Configuration will update.", map! { "old" => &file.text, "new" => &text });
        Ok(Check::Change((file, text), preview))
    }

    fn apply(&self, (file, text): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        file.save(cx.host(), &format!("{text}\n"))?;
        *changes = map! { "old" => &file.text, "new" => text };
        Ok("Successfully created configuration.".into())
    }
}

struct Link<'a> {
    part: Part,
    name: &'a str,
    is_wanted: bool,
}

impl Link<'_> {
    fn words(&self) -> (&'static str, &'static str) {
        (["module", "site", "conf"][self.part as usize], if self.is_wanted { "enable" } else { "disable" })
    }

    fn changes(&self) -> Map {
        let [old, new] = [!self.is_wanted, self.is_wanted].map(|is_on| Value::from(is_on.then_some(self.name)));
        map! { "old" => old, "new" => new }
    }

    fn check(&self) -> Check<()> {
        let (name, (noun, verb)) = (self.name, self.words());
        if self.part.is_enabled(name) == self.is_wanted {
            return Check::Satisfied(format!("{name} already {verb}d."));
        }
        Check::Change((), Outcome::pending(format!("Apache {noun} {name} is set to be {verb}d."), self.changes()))
    }

    fn apply(&self, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, (noun, verb)) = (self.name, self.words());
        let switched = cx.host().perform(self.part.switch(name, self.is_wanted)).and_then(|reply| reply.checked());
        switched.map_err(|error| error.at(format_args!("Failed to {verb} {name} Apache {noun}")))?;
        *changes = self.changes();
        Ok(String::new())
    }
}

macro_rules! link_states {
    ($($(#[doc = $doc:literal])+ $type:ident $name:literal $part:ident $is_wanted:literal,)*) => {$(
        states! {
            $(#[doc = $doc])+
            struct $type as $name, Reads {
                /// Its name in `/etc/apache2`.
                name: String,
            }
        }

        impl State for $type {
            type Plan = ();

            fn check(&self, _: &Probe) -> Result<Check<()>> {
                Ok(Link { part: Part::$part, name: &self.name, is_wanted: $is_wanted }.check())
            }

            fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
                Link { part: Part::$part, name: &self.name, is_wanted: $is_wanted }.apply(cx, changes)
            }
        }
    )*};
}

link_states! {
    /// Have a module enabled, on Debian.
    ModuleEnabled "apache_module.enabled" Module true,
    /// Have a module disabled, on Debian.
    ModuleDisabled "apache_module.disabled" Module false,
    /// Have a site enabled, on Debian.
    SiteEnabled "apache_site.enabled" Site true,
    /// Have a site disabled, on Debian.
    SiteDisabled "apache_site.disabled" Site false,
    /// Have a piece of configuration enabled, on Debian.
    ConfEnabled "apache_conf.enabled" Conf true,
    /// Have a piece of configuration disabled, on Debian.
    ConfDisabled "apache_conf.disabled" Conf false,
}
