//! Which files, folders and links `file.recurse` takes from its sources, and where each goes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::fail;
use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{FromArgument, OneOrMany, Probe, Url, args};
use crate::modules::file::functions::paths::{normpath, text};

args! {
    pub struct Selection {
        /// A `salt://` directory; or a list of them, of which the first that exists is taken.
        pub source: OneOrMany<String>,
        /// Take from all of the list. Of two files with one name, the earlier counts.
        merge: bool = false,
        /// Take only paths that match one of these globs, or regular expressions after `E@`.
        include_pat: Patterns = None,
        /// Neither take nor clean paths that match one of these.
        pub exclude_pat: Patterns = None,
        /// How many levels of directories to descend.
        maxdepth: Option<u32> = None,
        /// Make directories that hold no files too.
        include_empty: bool = false,
        /// Make links where the source has links, in place of copies of what they point to.
        keep_symlinks: bool = false,
    }
}

#[derive(Default)]
pub struct Layout {
    pub folders: BTreeSet<PathBuf>,
    pub files: BTreeMap<PathBuf, Url>,
    /// Each with what it holds.
    pub links: BTreeMap<PathBuf, String>,
}

impl Layout {
    fn is_free(&self, path: &Path) -> bool {
        let is_above_others = self.folders.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path));
        !is_above_others && !path.ancestors().any(|path| self.files.contains_key(path) || self.links.contains_key(path))
    }
}

fn goal_of(link: &Path, target: &str) -> PathBuf {
    normpath(&text(&link.with_file_name(target))).into()
}

impl Selection {
    /// From another state's arguments.
    pub fn of_state(low: &Map) -> Result<Self> {
        fn take<T: FromArgument>(low: &Map, key: &str) -> Result<T> {
            let taken = T::from_argument(low.get(key).cloned().unwrap_or_default(), None);
            taken.map_err(|reason| Error::execution(format!("'{key}' of a required file.recurse {reason}")))
        }
        Ok(Self {
            source: take(low, "source")?,
            merge: take(low, "merge")?,
            include_pat: take(low, "include_pat")?,
            exclude_pat: take(low, "exclude_pat")?,
            maxdepth: take(low, "maxdepth")?,
            include_empty: take(low, "include_empty")?,
            keep_symlinks: take(low, "keep_symlinks")?,
        })
    }

    pub fn layout(&self, probe: &Probe, top: &Path, saltenv: &str) -> Result<Layout> {
        let mut roots = Vec::new();
        for source in self.source.0.iter().map(|source| source.trim_end_matches('/')) {
            let (true, Ok(Url::Salt { saltenv, path })) = (source.starts_with("salt://"), Url::parse(source, saltenv))
            else {
                return fail(format!("Recurse failed: Invalid source '{source}' (must be a salt:// URI)"));
            };
            let listing = probe.files().listing_of(&saltenv, &path)?;
            if listing.has_dir(&path) && (self.merge || roots.is_empty()) {
                roots.push((saltenv, format!("{path}/"), listing));
            }
        }
        if roots.is_empty() {
            return fail("Recurse failed: none of the specified sources were found");
        }
        let mut layout = Layout::default();
        for (saltenv, root, listing) in roots {
            let place = |layout: &Layout, path: &str| -> Result<Option<PathBuf>> {
                let Some(below) = path.strip_prefix(&root) else { return Ok(None) };
                Ok(self.takes(below)?.then(|| top.join(below)).filter(|place| layout.is_free(place)))
            };
            let links = listing.symlinks.iter().filter(|_| self.keep_symlinks);
            let links: BTreeMap<_, _> =
                links.filter_map(|(link, target)| Some((link.as_str()?, target.as_str()?))).collect();
            let is_behind_link = |path: &str| {
                let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
                ends.filter(|end| *end >= root.len()).any(|end| links.contains_key(&path[..end]))
            };
            for (link, target) in &links {
                let Some(place) = place(&layout, link)? else { continue };
                // With `merge`, an earlier source may have put a file where this one's link expects a folder.
                let (goal, is_to_folder) =
                    (goal_of(&place, target), !listing.files_with_prefix(&format!("{link}/")).is_empty());
                if !(if is_to_folder { layout.files.contains_key(&goal) } else { layout.folders.contains(&goal) }) {
                    layout.links.insert(place, (*target).to_owned());
                }
            }
            for file in listing.files_with_prefix(&root).iter().filter(|file| !is_behind_link(file)) {
                if let Some(place) = place(&layout, file)? {
                    layout.folders.extend(place.parent().map(Path::to_owned));
                    layout.files.insert(place, Url::salt(&saltenv, file)?);
                }
            }
            for folder in listing.dirs.iter().filter(|folder| self.include_empty && !is_behind_link(folder)) {
                layout.folders.extend(place(&layout, folder)?);
            }
            // A link to a folder that is not taken would lead nowhere, and so would a link to that link.
            let dangles = |layout: &Layout, (place, target): (&PathBuf, &String)| {
                let goal = goal_of(place, target);
                let is_folder =
                    goal.strip_prefix(top).is_ok_and(|below| listing.has_dir(&format!("{root}{}", below.display())));
                is_folder && layout.is_free(&goal)
            };
            while let Some((place, _)) = layout.links.iter().find(|link| !self.include_empty && dangles(&layout, *link))
            {
                layout.links.remove(&place.clone());
            }
        }
        Ok(layout)
    }

    /// Salt counts the source itself among the empty directories, as `NAME/.`.
    pub fn takes_itself(&self) -> Result<bool> {
        Ok(self.include_empty && self.takes(".")?)
    }

    fn takes(&self, path: &str) -> Result<bool> {
        let is_inside = !path.split('/').any(|step| matches!(step, "" | ".."));
        let is_near = self.maxdepth.is_none_or(|most| path.matches('/').count() <= most as usize);
        Ok(is_inside
            && is_near
            && (self.include_pat.is_empty() || self.include_pat.cover(path)?)
            && !self.exclude_pat.cover(path)?)
    }
}

/// Globs, and regular expressions after `E@`.
pub struct Patterns(Vec<(String, Option<Regex>)>);

impl FromArgument for Patterns {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let all =
            OneOrMany::<String>::from_argument(value, spelling)?.0.into_iter().filter(|pattern| !pattern.is_empty());
        let compile = |pattern: String| {
            let regex = pattern.strip_prefix("E@").map(Regex::new).transpose();
            Ok((pattern, regex.map_err(|error| format!("holds an {error}"))?))
        };
        all.map(compile).collect::<Result<_, String>>().map(Self)
    }
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cover(&self, path: &str) -> Result<bool> {
        for (glob, regex) in &self.0 {
            if regex.as_ref().map_or_else(|| Ok(glob_matches(glob, path)), |regex| regex.occurs_in(path))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
