//! `acme.cert`

use super::system::{Order, info};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};

states! {
    /// Have a certificate for some domains.
    struct Cert as "acme.cert", Reads { order: Order }
}

impl State for Cert {
    type Plan = &'static str;

    fn check(&self, _: &Probe) -> Result<Check<&'static str>> {
        let name = self.order.certificate_name();
        let Some(work) = self.order.work()? else {
            return Ok(Check::Satisfied(format!("Certificate {name} exists and does not need renewal.")));
        };
        let changes = map! { "old" => "current certificate", "new" => "new certificate" };
        Ok(Check::Change(work, Outcome::pending(format!("Certificate {name} would have been {work}ed."), changes)))
    }

    fn apply(&self, work: &'static str, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = self.order.certificate_name();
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
