//! `acl.*`: entries in POSIX access control lists.

use std::slice;

use super::system::{Class, Listing, Rights, Subject};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, OneOrMany, Outcome, Probe, State, states};
use crate::host::Observer;

const RIGHT: &str = "Permissions are in the desired state";

states! {
    /// Give a user or group permissions on a file.
    struct Present as "acl.present", Reads {
        target: Target,
        /// The user or group; the file's own unless given.
        acl_name: String = "",
        grant: Grant,
    }

    /// Give several users or groups the same permissions on a file.
    struct ListPresent as "acl.list_present", Reads {
        target: Target,
        /// The users or groups.
        acl_names: OneOrMany<String> = None,
        grant: Grant,
    }

    /// Remove a user's or group's entry from a file.
    struct Absent as "acl.absent", Reads {
        target: Target,
        /// The user or group.
        acl_name: String = "",
        _perms: Ignored = "",
    }

    /// Remove several users' or groups' entries from a file.
    struct ListAbsent as "acl.list_absent", Reads {
        target: Target,
        /// The users or groups.
        acl_names: OneOrMany<String> = None,
    }

    struct Target {
        /// The file or directory.
        name: String,
        /// `user`, `group`, `mask` or `other`; after `default:` for what new files in a directory get.
        acl_type: String,
        /// Include all that is in the directory.
        recurse: bool = false,
    }

    struct Grant {
        /// Letters of `rwxX-`.
        perms: String = "",
        /// When there is something to change, remove all other entries.
        force: bool = false,
    }
}

/// An entry that is not as wanted.
struct Gap {
    /// What it allows on the named file, if it is there at all.
    rights: Option<u8>,
}

impl Target {
    fn subject(&self) -> Subject<'_> {
        Subject { paths: slice::from_ref(&self.name), recursive: self.recurse }
    }

    /// The class, and the lists that can have entries of it. The named file's comes first.
    fn read(&self, host: &Observer) -> Result<(Class, Vec<Listing>)> {
        if !host.exists(&self.name) {
            return Err(Error::execution(format!("{} does not exist", self.name)));
        }
        let (class, mut listings) = (Class::parse(&self.acl_type)?, self.subject().read(host, true)?);
        listings
            .retain(|it| !class.is_default || it.said("file") == self.name || host.is_dir(it.said("file").as_ref()));
        Ok((class, listings))
    }

    fn gap(&self, host: &Observer, names: &[String], perms: &str) -> Result<Option<Gap>> {
        let (wanted, (class, listings)) = (Rights::parse(perms)?, self.read(host)?);
        Ok(names.iter().find_map(|name| {
            let id = class.id(host, name);
            let rights = |listing: &Listing| listing.rights(class, id.as_ref()?);
            let is_right = |it: &Listing| {
                rights(it).is_some_and(|found| wanted.are_met(found, host.is_dir(it.said("file").as_ref())))
            };
            (!listings.iter().all(is_right)).then(|| Gap { rights: listings.first().and_then(rights) })
        }))
    }

    fn grant(&self, cx: &Ctx, names: &[String], grant: &Grant) -> Result<()> {
        let (class, rights) = (Class::parse(&self.acl_type)?, Rights::parse(&grant.perms)?);
        self.subject().grant(cx.host(), class, names, &rights, grant.force)?;
        self.gap(cx.host(), names, &grant.perms)?
            .map_or(Ok(()), |_| Err(Error::execution("getfacl does not show them")))
    }

    fn describe(&self, name: &str, perms: impl Into<Value>) -> Map {
        map! { "acl_name" => name, "acl_type" => &self.acl_type, "perms" => perms.into() }
    }

    fn has_any(&self, host: &Observer, names: &[String]) -> Result<bool> {
        let (class, listings) = self.read(host)?;
        let mut ids = names.iter().filter_map(|name| class.id(host, name));
        Ok(ids.any(|id| listings.iter().any(|listing| listing.rights(class, &id).is_some())))
    }

    fn check_absence(&self, probe: &Probe, names: &[String]) -> Result<Check<()>> {
        Ok(match self.has_any(probe.host(), names)? {
            true => Check::Change((), Outcome::pending("Removing permissions", Map::new())),
            false => Check::Satisfied(RIGHT.into()),
        })
    }

    /// Like Salt, it reports no changes.
    fn revoke(&self, cx: &Ctx, names: &[String]) -> Result<String> {
        self.subject().revoke(cx.host(), Class::parse(&self.acl_type)?, names)?;
        if self.has_any(cx.host(), names)? {
            Err(Error::execution("getfacl still shows the entry"))
        } else {
            Ok("Removing permissions".into())
        }
    }
}

fn planned(foreseen: String, done: String, changes: Map) -> Check<Outcome> {
    Check::Change(Outcome::settled(true, done, changes.clone()), Outcome::pending(foreseen, changes))
}

impl State for Present {
    type Plan = Outcome;

    fn check(&self, probe: &Probe) -> Result<Check<Outcome>> {
        let Self { target, acl_name: name, grant: Grant { perms, .. } } = self;
        let new = target.describe(name, perms);
        Ok(match target.gap(probe.host(), slice::from_ref(name), perms)? {
            None => Check::Satisfied(RIGHT.into()),
            Some(Gap { rights: None }) => planned(
                format!("New permissions will be applied for {name}: {perms}"),
                format!("Applied new permissions for {name}"),
                map! { "new" => new },
            ),
            Some(Gap { rights: Some(bits) }) => {
                let old = String::from_iter(
                    [(4, 'r'), (2, 'w'), (1, 'x')].map(|(bit, c)| if bits & bit == 0 { '-' } else { c }),
                );
                planned(
                    format!("Updated permissions will be applied for {name}: {old} -> {perms}"),
                    format!("Updated permissions for {name}"),
                    map! { "new" => new, "old" => target.describe(name, old) },
                )
            }
        })
    }

    fn apply(&self, report: Outcome, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let granted = self.target.grant(cx, slice::from_ref(&self.acl_name), &self.grant);
        granted.map_err(|error| error.at(format!("Error updating permissions for {}", self.acl_name)))?;
        report.into_applied(changes)
    }
}

impl State for ListPresent {
    type Plan = Outcome;

    fn check(&self, probe: &Probe) -> Result<Check<Outcome>> {
        let Self { target, acl_names: OneOrMany(names), grant: Grant { perms, .. } } = self;
        let (list, joined) = (Value::from_iter(names), names.join(", "));
        Ok(match target.gap(probe.host(), names, perms)? {
            None => Check::Satisfied(RIGHT.into()),
            Some(Gap { rights: None }) => planned(
                format!("New permissions will be applied for {list}: {perms}"),
                format!("Applied new permissions for {joined}"),
                map! { "new" => target.describe(&joined, perms) },
            ),
            Some(Gap { rights: Some(old) }) => planned(
                format!("Updated permissions will be applied for {list}: {old} -> {perms}"),
                format!("Updated permissions for {list}"),
                map! {
                    "new" => target.describe(&joined, u32::from(Rights::parse(perms)?.bits)),
                    "old" => target.describe(&joined, old.to_string()),
                },
            ),
        })
    }

    fn apply(&self, report: Outcome, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (names, failure) = (&self.acl_names.0, "Error updating permissions for");
        self.target
            .grant(cx, names, &self.grant)
            .map_err(|error| error.at(format!("{failure} {}", Value::from_iter(names))))?;
        report.into_applied(changes)
    }
}

impl State for Absent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        self.target.check_absence(probe, slice::from_ref(&self.acl_name))
    }

    fn apply(&self, (): (), cx: &Ctx, _: &mut Map) -> Result<String> {
        self.target.revoke(cx, slice::from_ref(&self.acl_name))
    }
}

impl State for ListAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        self.target.check_absence(probe, &self.acl_names.0)
    }

    fn apply(&self, (): (), cx: &Ctx, _: &mut Map) -> Result<String> {
        self.target.revoke(cx, &self.acl_names.0)
    }
}
