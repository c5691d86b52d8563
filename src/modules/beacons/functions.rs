//! `beacons.*`

use super::edits::{self, beacon, open};
use super::watcher::Watcher;
use super::{config, kinds};
use crate::base::fields::mismatch;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::extensions::Kind;
use crate::engine::{Ctx, Ignored, Probe, functions};
use crate::host::minion_socket::Table;
use crate::modules::tables::{answer, difference, to_yaml};

functions! {
    struct Changing {
        /// Only say what would be done.
        test: bool = false,
        _timeout: Ignored = None,
    }

    struct Named {
        /// The beacon's name.
        name: String,
    }

    struct Configured {
        beacon: Named,
        /// Its configuration: a list of maps.
        beacon_data: Value,
        changing: Changing,
    }

    /// Run the beacons of the settings and the pillar until the job is stopped. Once they watch, it sends the event
    /// `salt/beacon/ID/watching`. A minion runs its own without this.
    struct Watch as "beacons.watch", Reads => watch {}

    /// List a running minion's beacons.
    struct List as "beacons.list", Reads => list {
        /// Return YAML text, and not a map.
        return_yaml: bool = true,
        /// Those of the pillar.
        include_pillar: bool = true,
        /// Those of the configuration, and those that were added.
        include_opts: bool = true,
        _timeout: Ignored = None,
    }

    /// List natron's beacons, and those of the tree.
    struct ListAvailable as "beacons.list_available", Reads => list_available {
        /// Return YAML text, and not a list.
        return_yaml: bool = true,
        _timeout: Ignored = None,
    }

    /// Add a beacon, until the minion stops.
    struct Add as "beacons.add" => add { wanted: Configured }

    /// Replace a beacon's configuration, until the minion stops.
    struct Modify as "beacons.modify" => modify { wanted: Configured }

    /// Remove a beacon, until the minion stops.
    struct Delete as "beacons.delete" => delete { beacon: Named, changing: Changing }

    /// Remove every beacon but those of the pillar, until the minion stops.
    struct Reset as "beacons.reset" => reset { changing: Changing }

    /// Let beacons run.
    struct Enable as "beacons.enable" => enable { changing: Changing }

    /// Keep every beacon from running.
    struct Disable as "beacons.disable" => disable { changing: Changing }

    /// Let one beacon run.
    struct EnableBeacon as "beacons.enable_beacon" => enable_beacon { beacon: Named, changing: Changing }

    /// Keep one beacon from running.
    struct DisableBeacon as "beacons.disable_beacon" => disable_beacon { beacon: Named, changing: Changing }

    /// Write the changes to `minion.d/beacons.conf`, so that they outlast a restart.
    struct Save as "beacons.save" => save { changing: Changing }
}

fn watch(_: Watch, cx: &Ctx) -> Result<Value> {
    let (pillar, nothing) = (cx.pillar()?, Map::new());
    let pillar = pillar.as_map().unwrap_or(&nothing);
    if let Some(errors) = pillar.get("_errors") {
        return Err(Error::execution(format!("the pillar, which may have beacons, has errors: {errors}")));
    }
    let mut tables = [cx.opts, pillar].into_iter().filter_map(|it| it.get("beacons"));
    if let Some(other) = tables.find(|it| it.is_truthy() && it.as_map().is_none()) {
        return Err(mismatch("beacons", "a map", other));
    }
    let beacons = config::enabled(&Table::Beacons.within(cx.opts), pillar);
    if beacons.is_empty() {
        return Err(
            Error::config("there are no beacons to run").hint("set `beacons` in the pillar or the minion's settings")
        );
    }
    beacons.iter().try_for_each(|(name, given)| config::check_fully(cx, &name.to_string(), given))?;
    let watching = map! { "id" => cx.id, "beacons" => beacons.keys().cloned().collect::<Value>() };
    let mut watcher = Watcher::default();
    watcher.configure(cx, beacons);
    let mut findings = watcher.look(cx);
    if let Some((name, error)) = findings.faults.pop() {
        return Err(config::about(&name, error));
    }
    cx.upstream.event(&format!("salt/beacon/{}/watching", cx.id), watching.into());
    loop {
        findings.send(cx);
        watcher.wait()?;
        findings = watcher.look(cx);
    }
}

fn listed(value: impl Into<Value>, as_yaml: bool) -> Result<Value> {
    if as_yaml { to_yaml("beacons", value).map(Into::into) } else { Ok(value.into()) }
}

fn list(args: List, cx: &Ctx) -> Result<Value> {
    let listing = open(&Probe::new(cx))?.listing;
    let parts = [args.include_pillar.then_some(listing.pillar), args.include_opts.then_some(listing.own)];
    listed(parts.into_iter().flatten().flatten().collect::<Map>(), args.return_yaml)
}

fn list_available(args: ListAvailable, cx: &Ctx) -> Result<Value> {
    let index = cx.whole_index();
    let of_tree = index.modules(Kind::Beacons, "").map(|file| file.stem());
    let names: std::collections::BTreeSet<_> = of_tree.chain(kinds::BUILT_IN.map(|(name, _)| name)).collect();
    listed(names.into_iter().collect::<Value>(), args.return_yaml)
}

impl Configured {
    fn put(self, cx: &Ctx, is_new: bool) -> Result<Map> {
        let (name, entries) = (&self.beacon.name, open(&Probe::new(cx))?);
        match beacon(&entries, name) {
            Some(_) if is_new => return Ok(answer(false, format!("Beacon {name} is already configured."))),
            None if !is_new => return Ok(answer(false, format!("Beacon {name} is not configured."))),
            Some(old) if edits::is_same(old, &self.beacon_data) => {
                return Ok(answer(true, format!("Job {name} in correct state")));
            }
            _ => {}
        }
        let verdict = match &self.beacon_data {
            Value::List(_) => config::check_fully(cx, name, &self.beacon_data),
            other => Err(mismatch("beacon_data", "a list", other)),
        };
        if let Err(error) = verdict {
            let doing = if is_new { "adding" } else { "modifying" };
            return Ok(answer(false, format!("Beacon {name} configuration invalid, not {doing}.\n{error}")));
        }
        edits::put(entries, name, self.beacon_data)?.answer(cx, self.changing.test)
    }
}

fn add(args: Add, cx: &Ctx) -> Result<Map> {
    args.wanted.put(cx, true)
}

fn modify(args: Modify, cx: &Ctx) -> Result<Map> {
    args.wanted.put(cx, false)
}

fn delete(args: Delete, cx: &Ctx) -> Result<Map> {
    let (name, entries) = (&args.beacon.name, open(&Probe::new(cx))?);
    if beacon(&entries, name).is_none() {
        return Ok(answer(true, format!("Beacon {name} is not configured.")));
    }
    edits::delete(entries, name)?.answer(cx, args.changing.test)
}

fn reset(args: Reset, cx: &Ctx) -> Result<Map> {
    let entries = open(&Probe::new(cx))?;
    if args.changing.test {
        return Ok(answer(true, "Beacons would be reset."));
    }
    entries.change(cx, difference(&entries.listing.own, &Map::new()), false)?;
    Ok(answer(true, "Beacon configuration reset."))
}

impl Changing {
    fn switch_all(&self, cx: &Ctx, is_on: bool) -> Result<Map> {
        let (word, title) = if is_on { ("enabled", "Enabled") } else { ("disabled", "Disabled") };
        let mut edit = open(&Probe::new(cx))?.edit("enabled", is_on.into(), false)?;
        (edit.pending, edit.done) = (format!("Beacons would be {word}."), format!("{title} beacons on minion."));
        edit.changes = map! { "beacons" => word };
        edit.answer(cx, self.test)
    }

    fn switch_one(&self, cx: &Ctx, name: &str, is_on: bool) -> Result<Map> {
        let entries = open(&Probe::new(cx))?;
        if beacon(&entries, name).is_none() {
            return Ok(answer(false, format!("Beacon {name} is not currently configured.")));
        }
        let edit = edits::switch(entries, name, is_on)?;
        if is_on {
            config::check_one(name, &edit.value)?;
        }
        edit.answer(cx, self.test)
    }
}

fn enable(args: Enable, cx: &Ctx) -> Result<Map> {
    args.changing.switch_all(cx, true)
}

fn disable(args: Disable, cx: &Ctx) -> Result<Map> {
    args.changing.switch_all(cx, false)
}

fn enable_beacon(args: EnableBeacon, cx: &Ctx) -> Result<Map> {
    args.changing.switch_one(cx, &args.beacon.name, true)
}

fn disable_beacon(args: DisableBeacon, cx: &Ctx) -> Result<Map> {
    args.changing.switch_one(cx, &args.beacon.name, false)
}

fn save(args: Save, cx: &Ctx) -> Result<Map> {
    let probe = &Probe::new(cx);
    let entries = open(probe)?;
    if args.changing.test {
        return Ok(answer(true, "Beacons would be saved."));
    }
    // A minion would not start with a faulty one.
    config::check(&entries.listing.own)?;
    entries.save_all(cx).map(|()| answer(true, format!("Beacons saved to {}.", entries.saved_file(probe).display())))
}
