//! A beacon of the tree's `_beacons`.

use super::Beacon;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value};
use crate::engine::Ctx;
use crate::engine::extensions::Kind;

pub struct Python {
    pub module: String,
    pub config: Vec<Value>,
}

impl Python {
    fn arguments(&self) -> Vec<Argument> {
        vec![Argument::positional(self.config.clone())]
    }

    pub fn validate(&self, cx: &Ctx) -> Result<()> {
        let module = &self.module;
        if cx.whole_index().modules(Kind::Beacons, module).next().is_none() {
            return Err(Error::config(format!("there is no beacon module {module}"))
                .hint("beacons.list_available names them; saltutil.sync_beacons brings a minion those of the tree"));
        }
        match cx.call_if_defined(Kind::Beacons, &format!("{module}.validate"), &self.arguments())? {
            Some((Value::List(verdict), _)) => match &verdict[..] {
                [Value::Bool(false), why] => Err(Error::config(why.to_string())),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}

impl Beacon for Python {
    fn look(&mut self, cx: &Ctx, events: &mut Vec<Map>) -> Result<()> {
        // A sync may have replaced the module.
        self.validate(cx)?;
        let found = cx.call_extension(Kind::Beacons, &format!("{}.beacon", self.module), self.arguments())?;
        events.extend(found.as_list().unwrap_or_default().iter().filter_map(Value::as_map).cloned());
        Ok(())
    }
}
