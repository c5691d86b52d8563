//! The `state_*` settings that shape the format.

use crate::base::config::Settings;
use crate::base::{Error, Result};

const FUNCTIONS: [&str; 11] =
    ["apply", "confirm", "highstate", "single", "sls", "sls_id", "template", "template_str", "test", "top", "undo"];

/// Whether the function's results are those of a run.
pub fn is_default_for(function: &str) -> bool {
    function.strip_prefix("state.").is_some_and(|name| FUNCTIONS.contains(&name))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    pub detail: Detail,
    pub names_by_id: bool,
    /// Whether states that succeeded without changes are shown.
    pub verbose: bool,
    pub profile: bool,
    pub percentages: bool,
    pub tabular: bool,
    pub compress_ids: bool,
    /// For [`Detail::Filter`].
    pub terse: Results,
    pub excluded: Results,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Full,
    Terse,
    Mixed,
    Changes,
    Filter,
}

/// Which of `True`, `False` and `None` a setting lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Results([bool; 3]);

impl Results {
    fn read(settings: &Settings, key: &str) -> Result<Self> {
        let listed = settings.list(key)?.join(",");
        Ok(Self(["False", "True", "None"].map(|name| listed.split(',').any(|it| it.trim().eq_ignore_ascii_case(name)))))
    }

    pub(super) fn has(self, result: Option<bool>) -> bool {
        self.0[result.map_or(2, usize::from)]
    }
}

impl Default for Style {
    fn default() -> Self {
        Self {
            detail: Detail::Full,
            names_by_id: false,
            verbose: true,
            profile: true,
            percentages: false,
            tabular: false,
            compress_ids: false,
            terse: Results::default(),
            excluded: Results::default(),
        }
    }
}

impl Style {
    /// Whether states that were already right are shown in full.
    pub fn shows_all(self) -> bool {
        self.verbose && self.detail == Detail::Full
    }

    pub fn read(settings: &Settings) -> Result<Self> {
        let flag = |key, default| settings.flag(key).map(|flag| flag.unwrap_or(default));
        let name = settings.text("state_output")?.unwrap_or_default().trim().to_lowercase();
        let detail = match name.strip_suffix("_id").unwrap_or(&name) {
            "" | "full" => Detail::Full,
            "terse" => Detail::Terse,
            "mixed" => Detail::Mixed,
            "changes" => Detail::Changes,
            "filter" => Detail::Filter,
            _ => {
                let place = settings.get("state_output").map(|setting| setting.place().to_string());
                let error = Error::usage(format!("'{}' is not a style of state output", name.escape_debug()));
                let error = error.hint("use full, terse, mixed, changes or filter, each with or without _id");
                return Err(error.at(place.unwrap_or_default()));
            }
        };
        Ok(Self {
            detail,
            names_by_id: name.ends_with("_id"),
            verbose: flag("state_verbose", true)? && !flag("state_output_diff", false)?,
            profile: flag("state_output_profile", true)?,
            percentages: flag("state_output_pct", false)?,
            tabular: flag("state_tabular", false)?,
            compress_ids: flag("state_compress_ids", false)?,
            terse: Results::read(settings, "state_output_terse")?,
            excluded: Results::read(settings, "state_output_exclude")?,
        })
    }
}
