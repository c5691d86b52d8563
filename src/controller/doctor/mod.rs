//! `natron doctor`: what in a Salt configuration would not work under natron. It reads, and renders no template.

mod arguments;
mod extensions;
mod outline;
mod pillar;
mod references;
mod report;
mod settings;
mod states;
mod templates;

use std::sync::Arc;

pub use report::{Finding, Report, Severity};

use crate::base::Result;
use crate::base::config::Settings;
use crate::base::job::Request;
use crate::engine::fileserver::FileRoots;
use crate::engine::pillar::Source;
use crate::engine::runtime::{self, LocalFiles};

/// With `tries_keys`, what is encrypted must decrypt.
pub fn examine(
    settings: &Settings,
    files: FileRoots,
    pillar: &Source,
    tries_keys: bool,
    report: &mut Report,
) -> Result<()> {
    let files = Arc::new(files);
    settings::examine(settings, &files, report);
    runtime::with_settings(settings, &Request::own("state.apply"), &LocalFiles::of_master(files.clone()), |cx| {
        settings::examine_sources(settings, cx, report);
        extensions::examine(cx, &files, report);
        let pillar_files = pillar::examine(cx, pillar, tries_keys, report);
        states::examine(cx, &files, &pillar_files, tries_keys, report).unwrap_or_else(|error| report.error("", error));
        Ok(())
    })
}
