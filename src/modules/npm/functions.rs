//! `npm.*`

use std::path::PathBuf;

use super::system::Place;
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, Ignored, OneOrMany, functions};
use crate::modules::common::{Given, succeeded};

functions! {
    struct Location {
        /// The project's folder. Without one, packages are global.
        dir: Given<PathBuf> = None,
        /// The user who runs npm.
        runas: Given<String> = None,
        /// Variables for it.
        env: OneOrMany<Map> = None,
    }

    /// Install packages, or with none those of the folder's `package.json`.
    struct Install as "npm.install" => install {
        /// A package, perhaps with `@` and a version.
        pkg: Given<String> = None,
        /// Several.
        pkgs: OneOrMany<String> = None,
        location: Location,
        /// Where they come from.
        registry: Given<String> = None,
        /// Only say what would be done.
        dry_run: bool = false,
        _silent: Ignored = true,
    }

    /// Remove a package.
    struct Uninstall as "npm.uninstall" => uninstall {
        /// Its name.
        pkg: String,
        location: Location,
    }

    /// Describe the installed packages.
    struct List as "npm.list", Reads => list {
        /// Only this one.
        pkg: Given<String> = None,
        location: Location,
        /// How many levels of their dependencies.
        depth: Option<u32> = None,
    }
}

impl Location {
    fn place(&self) -> Place<'_> {
        Place { dir: self.dir.0.as_ref(), user: self.runas.0.as_deref(), env: Some(&self.env) }
    }
}

fn install(args: Install, cx: &Ctx) -> Result<Value> {
    let packages = args.pkg.0.map_or(args.pkgs.0, |one| vec![one]);
    args.location.place().install(cx.host(), &packages, args.registry.0.as_deref(), args.dry_run)
}

fn uninstall(args: Uninstall, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, args.location.place().uninstall(cx.host(), &args.pkg)))
}

fn list(args: List, _: &Ctx) -> Result<Map> {
    args.location.place().list(args.pkg.0.as_deref(), args.depth)
}
