//! All the builds that a run can give its hosts: the embedded ones, and then those in bundles.

use std::path::PathBuf;

use indexmap::IndexSet;
use tokio::sync::OnceCell;

use super::blocking::blocking;
use super::bundle;
use super::bundle::USUAL_NAME;
use super::payload::{ALL, Payload};
use crate::base::config::{Settings, expand_home};
use crate::base::{Cause, Error, ErrorKind, Result};

pub const BUNDLE_KEY: &str = "payload_bundle";

/// All that a run can give its hosts.
#[derive(Default)]
pub struct Payloads {
    /// Each is read when the first host needs it.
    bundles: Vec<(PathBuf, OnceCell<Result<Vec<Payload>>>)>,
}

impl Payloads {
    /// With the bundles that are named, or else those in the usual places.
    pub fn read(settings: &Settings) -> Result<Self> {
        let mut paths: Vec<_> = settings.list(BUNDLE_KEY)?.iter().map(|path| expand_home(path)).collect();
        if paths.is_empty() {
            // macOS gives the path of the link that the program was started through.
            let program = std::env::current_exe().and_then(|path| path.canonicalize());
            paths.extend(program.map(|program| program.with_file_name(USUAL_NAME)));
            paths.extend(
                Some(settings.config_dir()).filter(|folder| *folder != "").map(|folder| folder.join(USUAL_NAME)),
            );
            paths.retain(|path| path.exists());
        }
        Ok(Self { bundles: paths.into_iter().map(|path| (path, OnceCell::new())).collect() })
    }

    /// Changes when a bundle does, so that a kept thin is always the one that this run would have started.
    pub fn bundle_versions(&self) -> String {
        let version = |path: &PathBuf| path.metadata().map(|file| (file.len(), file.modified().ok())).ok();
        format!("{:?}", self.bundles.iter().map(|(path, _)| version(path)).collect::<Vec<_>>())
    }

    /// The build for a host that gave `system` as its `uname -sm`.
    pub async fn for_system(&self, system: &str) -> Result<&Payload> {
        let arch = match system.strip_prefix("Linux ") {
            Some("amd64") => "x86_64",
            Some("arm64") => "aarch64",
            // The last is how that payload names itself.
            Some("armv7l" | "armv8l" | "arm") => "armv7",
            Some(other) => other,
            None if system.is_empty() => "",
            None => {
                let message = format!("this natron has no payload for {system}: the thin runs only on Linux");
                return Err(Error::new(ErrorKind::Deploy, message).because(Cause::NoPayload));
            }
        };
        // A host without `uname` gets what we have; if that is wrong, it will not start.
        let fits = |payload: &&Payload| payload.arch == arch || system.is_empty();
        let mut known: Vec<&Payload> = ALL.iter().collect();
        for (path, read) in &self.bundles {
            if known.iter().any(fits) {
                break;
            }
            let path = path.clone();
            known.extend(
                read.get_or_init(|| blocking(move || bundle::read(&path))).await.as_ref().map_err(Error::clone)?,
            );
        }
        known.iter().copied().find(fits).ok_or_else(|| missing(system, &known))
    }
}

fn missing(system: &str, known: &[&Payload]) -> Error {
    let carried: IndexSet<_> = known.iter().map(|it| it.arch.as_str()).collect();
    let others = match Vec::from_iter(carried).join(", ") {
        none if none.is_empty() => "nor for any other system".to_owned(),
        some => format!("only for Linux {some}"),
    };
    let system = if system.is_empty() { "this host" } else { system };
    Error::new(ErrorKind::Deploy, format!("this natron has no payload for {system}, {others}"))
        .hint("name a bundle with --payload-bundle (`natron bundle` writes one where that target is built)")
        .because(Cause::NoPayload)
}
