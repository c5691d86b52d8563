//! Holds, which keep a package at its version.

use super::arguments::{read_list, wanted};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Keywords, Outcome, Probe, Unsupported, functions};
use crate::host::Host;
use crate::modules::pkg::system::{Manager, Packages, Want, dpkg};

functions! {
    pub struct Targets {
        /// The package.
        name: Option<String> = None,
        /// In place of `name`: a list of names. With zypper, `NAME: VERSION` holds that version.
        pkgs: Value = None,
        /// In place of `name`: a list of `NAME: SOURCE`, of which only the names count.
        sources: Value = None,
        _root: Unsupported = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// apt, dnf, zypper: keep packages at their versions. dnf 4 and yum need the versionlock plugin.
    pub struct Hold as "pkg.hold" => hold {
        targets: Targets,
    }

    /// Lift the holds on packages.
    pub struct Unhold as "pkg.unhold" => unhold {
        targets: Targets,
    }

    /// Return the holds.
    pub struct ListHolds as "pkg.list_holds", Reads => list_holds {
        /// Only of the packages whose names match this regular expression.
        pattern: Option<String> = None,
        /// Give each as the manager writes it, which may be with a version.
        full: bool = true,
    }

    /// apt: return the packages under `install`, `hold`, `deinstall` and `purge`, as dpkg has them marked.
    pub struct GetSelections as "pkg.get_selections", Reads => get_selections {
        /// Only the packages that match this glob.
        pattern: Option<String> = None,
        /// Only those with this mark.
        state: Option<String> = None,
    }
}

/// Whether a package is held as wanted, in the words of a dry run. The result is `None` if there is work to do.
pub fn compare_hold(packages: &Packages, name: &str, hold: bool) -> Result<Outcome> {
    if hold && matches!(packages.manager, Manager::Pacman | Manager::Apk) {
        return Err(packages.lacks("holds"));
    }
    let is_held = packages.hold_on(name)?.is_some();
    let is_known = || Ok::<_, Error>(packages.inventory()?.selections.contains_key(packages.plain_name(name)));
    let (result, words) = match (hold, is_held, packages.manager) {
        (true, true, _) => (Some(true), "is already set to be held"),
        (true, false, _) => (None, "is set to be held"),
        (false, true, Manager::Apt) => (None, "is set not to be held"),
        (false, true, _) => (None, "is set to be unheld"),
        (false, false, Manager::Apt) if !is_known()? => (Some(false), "does not have a state"),
        (false, false, Manager::Apt) => (Some(true), "is already set not to be held"),
        (false, false, Manager::Zypper) => (Some(true), "was already unheld"),
        (false, false, _) => (Some(true), "is not being held"),
    };
    Ok(Outcome { result, comment: format!("Package {name} {words}."), ..Outcome::default() })
}

pub fn set_hold(packages: &Packages, host: &Host, want: &Want, hold: bool) -> Result<Outcome> {
    let (name, now) = (&want.name, compare_hold(packages, &want.name, hold)?);
    if now.result.is_some() {
        return Ok(now);
    }
    let is_apt = packages.manager == Manager::Apt;
    let free = if is_apt { "install" } else { "" };
    let (done, words, changes) = match packages.hold_on(name)? {
        None => {
            let old = if is_apt {
                packages.inventory()?.selections.get(packages.plain_name(name)).into()
            } else {
                Value::from("")
            };
            (packages.hold(host, want), "is now being held", map! { "old" => old, "new" => "hold" })
        }
        Some(held) if want.version.is_some() && packages.manager == Manager::Zypper && held.version != want.version => {
            let comment = format!("Unable to unhold package {name} as it is held with the other version.");
            return Ok(Outcome::settled(false, comment, Map::new()));
        }
        Some(held) => {
            let words = if is_apt { "is no longer being held" } else { "is no longer held" };
            (packages.unhold(host, &held), words, map! { "old" => "hold", "new" => free })
        }
    };
    let changes = if done.is_ok() { changes } else { Map::new() };
    Ok(Outcome::of(done.map(|()| format!("Package {name} {words}.")), changes))
}

/// One package's entry in what `pkg.hold` returns.
pub fn report(name: &str, Outcome { result, comment, changes, .. }: Outcome) -> (Value, Value) {
    (name.into(), map! { "name" => name, "changes" => changes, "result" => result, "comment" => comment }.into())
}

impl Targets {
    fn set(self, cx: &Ctx, hold: bool) -> Result<Map> {
        let wants = match (self.name.filter(|name| !name.is_empty()), self.pkgs.is_truthy(), self.sources.is_truthy()) {
            (_, true, true) => return Err(Error::invocation("Only one of pkgs or sources can be specified.")),
            (None, false, false) => return Err(Error::invocation("One of name, pkgs, or sources must be specified.")),
            (_, _, true) => read_list("sources", &self.sources)?.into_iter().map(|it| Want::any(it.name)).collect(),
            (name, ..) => wanted(&name.unwrap_or_default(), None, &self.pkgs)?,
        };
        let (packages, mut reports) = (super::packages(&Probe::new(cx))?, Map::new());
        for want in wants {
            let outcome = if cx.is_dry_run() {
                compare_hold(&packages, &want.name, hold)?
            } else {
                set_hold(&packages, cx.host(), &want, hold)?
            };
            if outcome.result == Some(false) {
                cx.set_retcode(1);
            }
            reports.extend([report(&want.name, outcome)]);
        }
        Ok(reports)
    }
}

fn hold(args: Hold, cx: &Ctx) -> Result<Map> {
    args.targets.set(cx, true)
}

fn unhold(args: Unhold, cx: &Ctx) -> Result<Map> {
    args.targets.set(cx, false)
}

fn list_holds(args: ListHolds, cx: &Ctx) -> Result<Vec<String>> {
    let pattern = args.pattern.map(|pattern| Regex::new(&format!("(?:{pattern})$"))).transpose()?;
    let mut listed = Vec::new();
    for hold in super::packages(&Probe::new(cx))?.holds()? {
        if pattern.as_ref().map_or(Ok(true), |pattern| pattern.matches_start(&hold.name))? {
            listed.push(if args.full { hold.entry } else { hold.name });
        }
    }
    Ok(listed)
}

fn get_selections(args: GetSelections, cx: &Ctx) -> Result<Map> {
    let packages = super::packages(&Probe::new(cx))?;
    if packages.manager != Manager::Apt {
        return Err(packages.lacks("pkg.get_selections"));
    }
    let mut all = dpkg::selections(args.pattern.as_deref().filter(|it| !it.is_empty()).unwrap_or("*"))?;
    Ok(match args.state {
        Some(state) => map! { &state => all.remove(&state).unwrap_or_default() },
        None => all.into_iter().map(|(state, names)| (state.into(), names.into())).collect(),
    })
}
