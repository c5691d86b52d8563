//! `acme.cert`

use super::system::{Order, info};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};

states! {
    /// Have a certificate for some domains.
    struct Cert as "acme.cert", Reads { order: Order }
}

fn is_current(name: &str) -> String {
    format!("Certificate {name} exists and does not need renewal.")
}

impl State for Cert {
    /// `None` if only the key's owner or mode is wrong.
    type Plan = Option<&'static str>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let name = self.order.certificate_name();
        let Some(work) = self.order.work()? else {
            return Ok(match self.order.key_changes(probe.host())? {
                none if none.is_empty() => Check::Satisfied(is_current(name)),
                changes => Check::Change(None, Outcome::pending(is_current(name), changes)),
            });
        };
        let changes = map! { "old" => "current certificate", "new" => "new certificate" };
        Ok(Check::Change(
            Some(work),
            Outcome::pending(format!("Certificate {name} would have been {work}ed."), changes),
        ))
    }

    fn apply(&self, work: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = self.order.certificate_name();
        let Some(work) = work else {
            *changes = self.order.protect_key(cx.host())?;
            return Ok(is_current(name));
        };
        let (old, placed) = (info(name)?, self.order.place(cx.host(), work == "renew"));
        let new = info(name)?;
        for (title, these, those) in [("old", &old, &new), ("new", &new, &old)] {
            let own: Map = these.clone().into_iter().filter(|(key, value)| those.get(key) != Some(value)).collect();
            changes.extend((!own.is_empty()).then(|| (title.into(), own.into())));
        }
        placed.map(|_| format!("Certificate {name} {work}ed"))
    }

    fn extra_keys(&self) -> Map {
        map! { "name" => self.order.certificate_name() }
    }
}
