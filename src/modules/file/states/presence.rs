//! States about whether a path exists at all.

use std::convert::Infallible;

use super::{fail, require_absolute, require_name};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};
use crate::host::Follow;
use crate::modules::file::functions::paths::{Name, normpath};

states! {
    /// Remove a file, a link, or a directory with all that it holds.
    ///
    /// Example:
    ///
    ///     /etc/nginx/sites-enabled/default:
    ///       file.absent
    pub struct Absent as "file.absent", Reads {
        /// The path. A link is removed, never what it points to.
        name: Name,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Fail unless a path exists.
    pub struct Exists as "file.exists", Reads {
        /// The path.
        name: Name,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Fail if a path exists.
    pub struct Missing as "file.missing", Reads {
        /// The path.
        name: Name,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }
}

impl State for Absent {
    /// What kind of thing is there.
    type Plan = &'static str;

    fn check(&self, probe: &Probe) -> Result<Check<&'static str>> {
        let name = &self.name;
        require_absolute(name, "absent")?;
        if matches!(&*normpath(&name.0), "/" | "//") {
            return fail("Refusing to make \"/\" absent");
        }
        let Some(info) = probe.host().info(name, false)? else {
            return Ok(Check::Satisfied(format!("File {name} is not present")));
        };
        // An empty variable in `{{ link }}/{{ name }}` must not remove the link, nor what it leads to.
        if name.0.ends_with("/.")
            || name.0.ends_with('/') && probe.host().link_target(name.components().as_path()).is_some()
        {
            return fail(format!("Refusing to make {name} absent: name the link or the directory itself"));
        }
        probe.host().refuse_planted(name, Follow::Folders)?;
        let (kind, title) = if info.is_dir() { ("directory", "Directory") } else { ("file", "File") };
        let preview = Outcome::pending(format!("{title} {name} is set for removal"), map! { "removed" => &name.0 });
        Ok(Check::Change(kind, preview))
    }

    fn apply(&self, kind: &'static str, cx: &Ctx, changes: &mut Map) -> Result<String> {
        cx.host().remove(&self.name)?;
        *changes = map! { "removed" => &self.name.0 };
        Ok(format!("Removed {kind} {}", self.name))
    }
}

impl State for Exists {
    type Plan = Infallible;

    fn check(&self, probe: &Probe) -> Result<Check<Infallible>> {
        require_name(&self.name, "exists")?;
        match probe.host().info(&self.name, true)? {
            Some(_) => Ok(Check::Satisfied(format!("Path {} exists", self.name))),
            None => Err(Error::absent(format!("Specified path {} does not exist", self.name))),
        }
    }

    fn apply(&self, never: Infallible, _: &Ctx, _: &mut Map) -> Result<String> {
        match never {}
    }
}

impl State for Missing {
    type Plan = Infallible;

    fn check(&self, probe: &Probe) -> Result<Check<Infallible>> {
        require_name(&self.name, "missing")?;
        match probe.host().info(&self.name, true)? {
            Some(_) => fail(format!("Specified path {} exists", self.name)),
            None => Ok(Check::Satisfied(format!("Path {} is missing", self.name))),
        }
    }

    fn apply(&self, never: Infallible, _: &Ctx, _: &mut Map) -> Result<String> {
        match never {}
    }
}
