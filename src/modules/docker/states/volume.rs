//! `docker_volume.*`

use super::with_engine;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, State, states};
use crate::modules::docker::system::{Engine, text_map};

states! {
    /// Have a volume.
    struct Present as "docker_volume.present", Reads {
        /// Its name.
        name: String,
        /// Its driver.
        driver: Option<String> = None,
        /// The driver's options.
        driver_opts: Value = None,
        /// Replace one that has another driver. Its data is lost.
        force: bool = false,
    }

    /// Have no such volume, nor its data.
    struct Absent as "docker_volume.absent", Reads {
        /// Its name.
        name: String,
        _driver: Ignored = None,
    }
}

impl State for Present {
    /// With whether one is to be removed first.
    type Plan = (Engine, bool);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let name = &self.name;
        with_engine(probe, |engine| {
            let Some(volume) = engine.volume(name)? else {
                let preview = Outcome::pending(format!("The volume '{name}' will be created"), Map::new());
                return Ok(Check::Change((engine, false), preview));
            };
            let own = volume.get("Driver").map(Value::to_string).unwrap_or_default();
            let has = |(key, value): (&Value, &Value)| {
                volume.get("Options").and_then(|all| all.as_map()?.get(key)) == Some(value)
            };
            match self.driver.as_ref().filter(|driver| **driver != own) {
                None if text_map(&self.driver_opts).iter().all(has) => {
                    Ok(Check::Satisfied(format!("Volume '{name}' already exists.")))
                }
                None => Err(Error::execution(format!("Volume '{name}' exists with other driver_opts"))
                    .hint("they cannot be changed; save its data and remove it")),
                Some(driver) if self.force => {
                    let comment =
                        format!("The volume '{name}' will be replaced with a new one using the driver '{driver}'");
                    Ok(Check::Change((engine, true), Outcome::pending(comment, Map::new())))
                }
                Some(driver) => Err(Error::execution(format!(
                    "Driver for existing volume '{name}' ('{own}') does not match specified driver ('{driver}') and force is False"
                ))),
            }
        })
    }

    fn apply(&self, (engine, replaces): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        if replaces {
            engine.remove_volume(cx.host(), &self.name)?;
            changes.insert("removed".into(), true.into());
        }
        let made = engine.create_volume(cx.host(), &self.name, self.driver.as_deref(), &self.driver_opts)?;
        changes.insert("created".into(), made);
        Ok(String::new())
    }
}

impl State for Absent {
    type Plan = Engine;

    fn check(&self, probe: &Probe) -> Result<Check<Engine>> {
        let name = &self.name;
        with_engine(probe, |engine| {
            Ok(match engine.volume(name)? {
                None => Check::Satisfied(format!("Volume '{name}' already absent")),
                Some(_) => {
                    Check::Change(engine, Outcome::pending(format!("Volume '{name}' will be removed"), Map::new()))
                }
            })
        })
    }

    fn apply(&self, engine: Engine, cx: &Ctx, changes: &mut Map) -> Result<String> {
        engine.remove_volume(cx.host(), &self.name)?;
        changes.insert("removed".into(), true.into());
        Ok(String::new())
    }
}
