//! dpkg's database. Its status file is read directly, so a run that changes nothing starts no package tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Inventory, Packages};
use crate::base::{Error, Map, Result, Value, text};
use crate::host::{Observer, Tool};

pub(super) const STATUS: &str = "/var/lib/dpkg/status";
/// Records that a running or interrupted dpkg has not yet merged into the status file.
pub(super) const JOURNAL: &str = "/var/lib/dpkg/updates";

pub(super) fn inventory(on: &Packages) -> Result<Inventory> {
    let missing = || Error::execution(format!("cannot list the packages: there is no {STATUS}"));
    let mut status = text::lossy(Observer.read(Path::new(STATUS))?.ok_or_else(missing)?);
    for name in Observer.list(JOURNAL).iter().filter(|name| name.bytes().all(|byte| byte.is_ascii_digit())) {
        status.extend(["\n\n", &Observer.peek(Path::new(JOURNAL).join(name)).unwrap_or_default()]);
    }
    Ok(read_status(on, &status))
}

/// The first lines of these fields in one record.
pub(super) fn fields<'a, const N: usize>(record: &'a str, names: [&str; N]) -> [&'a str; N] {
    let mut values = [""; N];
    for (name, value) in record.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.split_once(':')) {
        if let Some(index) = names.iter().position(|wanted| *wanted == name) {
            values[index] = value.trim();
        }
    }
    values
}

pub(super) fn read_status(on: &Packages, status: &str) -> Inventory {
    let records =
        status.split("\n\n").map(|it| fields(it, ["Package", "Architecture", "Version", "Status", "Provides"]));
    let latest: BTreeMap<_, _> = records.map(|record| (on.full_name(record[0], record[1]), record)).collect();
    let mut inventory = Inventory::default();
    for (name, [_, _, version, status, provides]) in latest {
        let [selection, _, state] = status.split(' ').collect::<Vec<_>>()[..] else { continue };
        inventory.selections.insert(name.clone(), selection.into());
        if state == "installed" {
            let provided = provides.split(',').filter_map(|it| it.split_whitespace().next());
            inventory.provisions.extend(provided.map(|it| (it.into(), name.clone())));
        }
        let list = match state {
            "not-installed" => continue,
            "installed" => &mut inventory.installed,
            "config-files" => &mut inventory.removed,
            _ => &mut inventory.broken,
        };
        list.insert(name, vec![version.into()]);
    }
    inventory
}

pub(super) fn select(name: &str, selection: &str) -> Tool {
    Tool::new("dpkg").args(["--set-selections"]).stdin(format!("{name} {selection}\n"))
}

/// The packages that match a glob, by what is selected for them.
pub fn selections(pattern: &str) -> Result<BTreeMap<String, Vec<String>>> {
    let listing = Observer.consult(Tool::new("dpkg").args(["--get-selections"]).operands([pattern]))?.checked()?;
    let mut all = BTreeMap::<_, Vec<_>>::new();
    super::backend::pairs(&listing).for_each(|(name, selection)| all.entry(selection).or_default().push(name));
    Ok(all)
}

pub(super) fn owner(path: &str) -> Result<Option<String>> {
    let listing = Observer.consult(Tool::new("dpkg-query").args(["--search", "--"]).operands([path]))?.stdout;
    let line = listing.lines().find(|line| !line.starts_with("diversion ") && !line.starts_with("local diversion "));
    Ok(line.and_then(|line| line.split(':').next()).map(str::to_owned))
}

pub(super) fn files(on: &Packages, names: &[String]) -> Result<Vec<String>> {
    // dpkg finds a plain name ambiguous if the package is there for two architectures.
    let installed = &on.inventory()?.installed;
    let has_twin = |name: &str| installed.range(format!("{name}:")..format!("{name};")).next().is_some();
    let exact = |name: &String| if has_twin(name) { format!("{name}:{}", on.architecture) } else { name.clone() };
    let tool = Tool::new("dpkg-query").args(["--listfiles", "--"]).operands(names.iter().map(exact));
    let listing = Observer.consult(tool)?.checked()?;
    Ok(listing.lines().filter(|line| line.starts_with('/')).map(str::to_owned).collect())
}

/// What `pkg.info_installed` says of these packages, or of all.
pub fn details(names: &[String], must_exist: bool) -> Result<Map> {
    const FIELDS: [(&str, &str); 12] = [
        ("status", "db:Status-Status"),
        ("name", "Package"),
        ("revision", "binary:Revision"),
        ("architecture", "Architecture"),
        ("packager", "Maintainer"),
        ("source", "source:Package"),
        ("version", "Version"),
        ("group", "Section"),
        ("vendor", "Origin"),
        ("url", "Homepage"),
        ("install_date", "db-fsys:Last-Modified"),
        ("description", "Description"),
    ];
    let format = FIELDS.map(|(_, field)| format!("${{{field}}}")).join("\x1f") + "\x1e";
    let reply = Observer.consult(Tool::new("dpkg-query").args(["--show", "-f", &format, "--"]).operands(names))?;
    if must_exist && !reply.succeeded() {
        return Err(Error::execution(format!("Error getting packages information: {}", reply.complaint())));
    }
    let mut all = Map::new();
    for record in reply.stdout.split('\x1e').filter(|record| record.starts_with("installed\x1f")) {
        let name = record.split('\x1f').nth(1).unwrap_or_default();
        let mut details = Map::new();
        for ((key, _), value) in FIELDS.iter().zip(record.split('\x1f')).skip(1).filter(|it| !it.1.is_empty()) {
            let value = match *key {
                "install_date" => super::rpm::date(value),
                "description" => format!("{value}\n").into(),
                _ => value.into(),
            };
            details.insert((*key).into(), value);
        }
        let copyright = Observer.peek(format!("/usr/share/doc/{name}/copyright")).unwrap_or_default();
        let licenses: BTreeSet<_> =
            copyright.lines().filter_map(|it| it.strip_prefix("License:")).map(str::trim).collect();
        if !licenses.is_empty() {
            details.insert("license".into(), Vec::from_iter(licenses).join(", ").into());
        }
        all.insert(name.into(), Value::from(details));
    }
    Ok(all)
}
