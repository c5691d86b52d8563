//! `grains.*`: states that keep grains in the grains file.

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};

states! {
    struct Grain {
        /// The grain's name, or a path into it.
        name: String,
        /// What separates the steps of the path.
        delimiter: String = ":",
    }

    /// Fail unless a grain exists.
    struct Exists as "grains.exists", Reads { grain: Grain }

    /// Give a grain a value.
    struct Present as "grains.present", Reads {
        grain: Grain,
        /// The value.
        value: Value,
        /// Allow a list or map to replace another value, or to be replaced.
        force: bool = false,
    }

    /// Set a grain to `None`, or remove it.
    struct Absent as "grains.absent", Reads {
        grain: Grain,
        /// Remove the key too.
        destructive: bool = false,
        /// Do so even to a list or map.
        force: bool = false,
    }

    /// Add a value to a list grain that exists.
    struct Append as "grains.append", Reads {
        grain: Grain,
        /// The value.
        value: Value,
        /// Turn a grain that is no list into one.
        convert: bool = false,
    }

    /// Keep values in a list grain, which is made if need be.
    struct ListPresent as "grains.list_present", Reads {
        grain: Grain,
        /// One value, or a list.
        value: Value,
    }

    /// Keep values out of a list grain.
    struct ListAbsent as "grains.list_absent", Reads {
        grain: Grain,
        /// One value, or a list.
        value: Value,
    }
}

impl Grain {
    fn path(&self) -> String {
        if self.delimiter.is_empty() { self.name.clone() } else { self.name.replace(&self.delimiter, ":") }
    }

    fn read(&self, probe: &Probe) -> Result<Option<Value>> {
        probe.grain(&self.path(), ":")
    }

    /// Returns the whole grain as it was stored, under its name; nothing if it already had the value.
    fn set(&self, cx: &Ctx, value: Value, force: bool, destructive: bool) -> Result<Map> {
        let arguments = [self.path().into(), value, force.into(), destructive.into()].map(Argument::positional);
        let answer = cx.call("grains.set", arguments.into())?;
        if answer.get("result") != Some(&true.into()) {
            return Err(Error::execution(answer.get("comment").cloned().unwrap_or_default().to_string()));
        }
        Ok(answer.get("changes").and_then(Value::as_map).cloned().unwrap_or_default())
    }

    /// `function` answers with text if it stored nothing.
    fn edit_list(&self, cx: &Ctx, function: &str, arguments: &[Value]) -> Result<Value> {
        let arguments = [self.path().into()].into_iter().chain(arguments.iter().cloned()).map(Argument::positional);
        match cx.call(function, arguments.collect())? {
            Value::Str(refusal) => Err(Error::execution(refusal)),
            stored => Ok(stored),
        }
    }

    fn not_a_list(&self) -> Error {
        Error::execution(format!("Grain {} is not a valid list", self.path()))
    }

    fn extra_keys(&self) -> Map {
        map! { "name" => self.path() }
    }
}

fn values(given: &Value) -> &[Value] {
    given.as_list().unwrap_or(std::slice::from_ref(given))
}

impl State for Exists {
    type Plan = std::convert::Infallible;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let exists = self.grain.read(probe)?.is_some();
        let comment = if exists { "Grain exists" } else { "Grain does not exist" };
        Ok(Check::Settled(Outcome::settled(exists, comment, Map::new())))
    }

    fn apply(&self, plan: Self::Plan, _: &Ctx, _: &mut Map) -> Result<String> {
        match plan {}
    }

    fn extra_keys(&self) -> Map {
        self.grain.extra_keys()
    }
}

impl State for Present {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let name = self.grain.path();
        let (verb, changes) = match self.grain.read(probe)? {
            Some(value) if value == self.value => return Ok(Check::Satisfied("Grain is already set".into())),
            Some(_) => ("changed", map! { "changed" => map! { &name => self.value.clone() } }),
            None => ("added", map! { "new" => &name }),
        };
        Ok(Check::Change((), Outcome::pending(format!("Grain {name} is set to be {verb}"), changes)))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        *changes = self.grain.set(cx, self.value.clone(), self.force, false)?;
        Ok(format!("Set grain {} to {}", self.grain.path(), self.value))
    }

    fn extra_keys(&self) -> Map {
        self.grain.extra_keys()
    }
}

impl Absent {
    fn changes(&self) -> Map {
        let name = self.grain.path();
        if self.destructive {
            map! { "deleted" => name }
        } else {
            map! { "grain" => name, "value" => Value::Null }
        }
    }
}

impl State for Absent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let name = self.grain.path();
        let comment = match self.grain.read(probe)? {
            None => return Ok(Check::Satisfied(format!("Grain {name} does not exist"))),
            Some(_) if self.destructive => format!("Grain {name} is set to be deleted"),
            Some(Value::Null) => return Ok(Check::Satisfied("Grain is already set".into())),
            Some(_) => format!("Value for grain {name} is set to be deleted (None)"),
        };
        Ok(Check::Change((), Outcome::pending(comment, self.changes())))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.grain.set(cx, Value::Null, self.force, self.destructive)?;
        *changes = self.changes();
        let name = self.grain.path();
        Ok(if self.destructive {
            format!("Grain {name} was deleted")
        } else {
            format!("Value for grain {name} was set to None")
        })
    }

    fn extra_keys(&self) -> Map {
        self.grain.extra_keys()
    }
}

impl State for Append {
    /// The whole new list, if the grain has to be turned into one.
    type Plan = Option<Value>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, value) = (self.grain.path(), &self.value);
        let (plan, comment) = match self.grain.read(probe)? {
            None => return Err(Error::execution(format!("Grain {name} does not exist"))),
            Some(Value::List(items)) if items.contains(value) => {
                return Ok(Check::Satisfied(format!("Value {value} is already in the list for grain {name}")));
            }
            Some(Value::List(_)) => (None, format!("Value {value} in grain {name} is set to be added")),
            Some(other) if self.convert => (
                Some([other].into_iter().filter(|other| !other.is_null()).chain([value.clone()]).collect()),
                format!("Grain {name} is set to be converted to list and value {value} will be added"),
            ),
            Some(_) => return Err(self.grain.not_a_list()),
        };
        Ok(Check::Change(plan, Outcome::pending(comment, map! { "added" => value.clone() })))
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        match plan {
            Some(list) => drop(self.grain.set(cx, list, true, false)?),
            None => drop(self.grain.edit_list(cx, "grains.append", std::slice::from_ref(&self.value))?),
        }
        *changes = map! { "added" => self.value.clone() };
        Ok(format!("Value {} was added to grain {}", self.value, self.grain.path()))
    }

    fn extra_keys(&self) -> Map {
        self.grain.extra_keys()
    }
}

impl State for ListPresent {
    /// What to append, and the values that are there already.
    type Plan = (Value, Vec<Value>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, grain) = (self.grain.path(), self.grain.read(probe)?.unwrap_or_else(|| "".into()));
        let items = if grain.is_truthy() { grain.as_list().ok_or_else(|| self.grain.not_a_list())? } else { &[] };
        let (mut there, mut lacking) = (Vec::new(), Vec::new());
        for value in values(&self.value) {
            if items.contains(value) || lacking.contains(value) { &mut there } else { &mut lacking }
                .push(value.clone());
        }
        if lacking.is_empty() {
            return Ok(Check::Satisfied(format!("Value {} is already in grain {name} (or pending)", self.value)));
        }
        let new = if self.value.as_list().is_some() { lacking.into() } else { self.value.clone() };
        let comment = match items {
            [] => format!("Grain {name} is set to be added"),
            _ => format!("Value {new} is set to be appended to grain {name}"),
        };
        Ok(Check::Change((new, there), Outcome::pending(comment, map! { "new" => grain })))
    }

    fn apply(&self, (new, there): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        *changes = map! { "new" => self.grain.edit_list(cx, "grains.append", std::slice::from_ref(&new))? };
        let (name, there) = (self.grain.path(), Value::List(there));
        let mut comment = String::new();
        if there.is_truthy() {
            comment = format!("Removed value {there} from update due to value found in \"{name}\" (or pending).\n");
        }
        Ok(format!("{comment}Append value {new} to grain {name}"))
    }

    fn extra_keys(&self) -> Map {
        self.grain.extra_keys()
    }
}

impl ListAbsent {
    fn comment(&self, present: &[Value], about_one: impl Fn(&Value) -> String) -> String {
        let absent = |value| format!("Value {value} is absent from grain {}", self.grain.path());
        let lines = values(&self.value).iter().map(|it| if present.contains(it) { about_one(it) } else { absent(it) });
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl State for ListAbsent {
    /// The values to remove.
    type Plan = Vec<Value>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let name = self.grain.path();
        let Some(grain) = self.grain.read(probe)?.filter(Value::is_truthy) else {
            return Ok(Check::Satisfied(format!("Grain {name} does not exist")));
        };
        let items = grain.as_list().ok_or_else(|| self.grain.not_a_list())?;
        let present: Vec<_> = values(&self.value).iter().filter(|value| items.contains(value)).cloned().collect();
        let comment = self.comment(&present, |value| format!("Value {value} in grain {name} is set to be deleted"));
        if present.is_empty() {
            return Ok(Check::Satisfied(comment));
        }
        Ok(Check::Change(present.clone(), Outcome::pending(comment, map! { "deleted" => present })))
    }

    fn apply(&self, present: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        for (index, value) in present.iter().enumerate() {
            self.grain.edit_list(cx, "grains.remove", std::slice::from_ref(value))?;
            *changes = map! { "deleted" => present[..=index].to_vec() };
        }
        Ok(self.comment(&present, |value| format!("Value {value} was deleted from grain {}", self.grain.path())))
    }

    fn extra_keys(&self) -> Map {
        self.grain.extra_keys()
    }
}
