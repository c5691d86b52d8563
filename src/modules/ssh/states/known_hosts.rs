//! `ssh_known_hosts.present` and `ssh_known_hosts.absent`.

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::ssh::functions::Fingerprints;
use crate::modules::ssh::functions::known_hosts::{Config, Setting, Trust, Whose, find, full_name, remove};
use crate::modules::ssh::system::KeyFile;

states! {
    /// Trust a server's host key. Without `key` or `fingerprint`, each run trusts whatever the server shows.
    struct Present as "ssh_known_hosts.present", Reads {
        /// The server's name or address.
        name: String,
        whose: Whose,
        trust: Trust,
    }

    /// Forget a server's host keys.
    struct Absent as "ssh_known_hosts.absent", Reads {
        /// The server's name or address; `[name]:port` for a port other than 22.
        name: String,
        whose: Whose,
        config: Config,
    }
}

fn path<'a>(config: &'a Config, whose: &Whose) -> Result<&'a str> {
    let path = config.text(whose);
    if whose.is_system() && !path.starts_with('/') {
        return Err(Error::execution("If not specifying a \"user\", specify an absolute \"config\"."));
    }
    Ok(path)
}

impl State for Present {
    type Plan = ();

    /// A dry run does not ask the server, so only `apply` knows whether there is work.
    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (Self { name, whose, trust }, host) = (self, probe.host());
        let path = path(&trust.config, whose)?;
        let advice = match (&trust.key.0, &trust.fingerprint.0, &trust.enc.0) {
            (Some(_), Some(_), _) => Err(Error::execution("Specify either \"key\" or \"fingerprint\", not both.")),
            (Some(_), _, None) => Err(Error::execution("Required argument \"enc\" if using \"key\" argument.")),
            _ => trust.config.file(host, whose).and_then(|file| trust.advice(host, &file, name)),
        };
        let preview = match advice {
            Ok("add") => Outcome::pending(format!("Key for {name} is set to be added to {path}"), Map::new()),
            Ok("update") => Outcome::pending(format!("Key for {name} is set to be updated in {path}"), Map::new()),
            other => Outcome::of(other.map(|_| format!("Host {name} is already in {path}")), Map::new()),
        };
        Ok(Check::Change((), preview))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { name, whose, trust } = self;
        let path = trust.config.text(whose);
        let Setting::Updated { old, new } = trust.set(cx.host(), &trust.config.file(cx.host(), whose)?, name)? else {
            return Ok(format!("{name} already exists in {path}"));
        };
        let key = new.as_list().and_then(|keys| keys.first()?.get("key")).cloned().unwrap_or_default();
        *changes = map! { "old" => old, "new" => new };
        Ok(match (&trust.key.0, &trust.fingerprint.0, &trust.enc.0) {
            (Some(_), ..) => format!("{name}'s key saved to {path} (key: {key})"),
            (_, Some(fingerprint), _) => format!("{name}'s key saved to {path} (fingerprint: {fingerprint})"),
            (.., Some(kind)) => format!("{name}'s {kind} key saved to {path} (key: {key})"),
            _ => format!("{name}'s key(s) saved to {path}"),
        })
    }
}

impl State for Absent {
    /// The file, and what it has for the server.
    type Plan = (KeyFile, Value);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, path) = (full_name(&self.name, None)?, path(&self.config, &self.whose)?);
        let preview = Outcome::pending(format!("Key for {name} is set to be removed from {path}"), Map::new());
        let file = match self.config.file(probe.host(), &self.whose) {
            Ok(file) => file,
            Err(error) => return Ok(Check::Unmet { why: error.to_string(), preview }),
        };
        Ok(match Fingerprints::USUAL.describe(&find(probe.host(), &file, &name)?)? {
            Value::Null => Check::Satisfied("Host is already absent".into()),
            known => Check::Change((file, known), preview),
        })
    }

    fn apply(&self, (file, known): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let comment = remove(cx.host(), &file, &self.name)?;
        *changes = map! { "old" => known, "new" => Value::Null };
        Ok(comment)
    }
}
