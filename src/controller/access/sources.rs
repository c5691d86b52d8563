//! What the controller serves to hosts.

use std::sync::Arc;

use super::named::extra_filerefs;
use crate::base::Result;
use crate::base::config::Settings;
use crate::engine::fileserver::FileRoots;
use crate::engine::pillar;

pub struct Sources {
    pub files: Arc<FileRoots>,
    /// What hosts may have of them beside what their jobs name.
    pub extra_filerefs: Vec<String>,
    pub pillar: pillar::Source,
}

impl Sources {
    pub fn read(settings: &Settings) -> Result<Self> {
        Ok(Self {
            pillar: pillar::Source::new(settings)?,
            files: FileRoots::read(settings)?.into(),
            extra_filerefs: extra_filerefs(settings)?,
        })
    }
}
