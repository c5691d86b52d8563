//! The `file_tree` external pillar: folders become maps, and files their values.

use std::path::{Path, PathBuf};

use super::Compiler;
use super::source::MAX_FOLDER_DEPTH;
use crate::base::pattern::glob_matches;
use crate::base::target::Kind;
use crate::base::value::merge;
use crate::base::{Context, Error, Map, Result, Value, text};
use crate::host::Observer;
use crate::render::Template;

const OPTIONS: [&str; 6] = ["root_dir", "follow_dir_links", "keep_newline", "template", "render_default", "debug"];

impl Compiler<'_> {
    pub(super) fn file_tree(&self, options: &Value) -> Result<Map> {
        let mut names = options.as_map().into_iter().flat_map(|map| map.keys());
        if let Some(name) = names.find(|name| !OPTIONS.contains(&name.as_str().unwrap_or_default())) {
            return Err(Error::unsupported(format!("the file_tree pillar's option '{name}' is not supported")));
        }
        let root = Path::new(
            options.get("root_dir").and_then(Value::as_str).ok_or_else(|| Error::config("root_dir is missing"))?,
        );
        let roots = match self.pillarenv() {
            _ if root.is_absolute() => vec![root.to_owned()],
            Some(saltenv) => self.source.folders(saltenv, saltenv).iter().map(|folder| folder.join(root)).collect(),
            None => return Err(Error::config("a relative root_dir needs a pillarenv")),
        };
        let mut pillar = Map::new();
        for root in roots {
            for folder in self.folders_for_host(&root)? {
                merge::recursive(&mut pillar, self.read_folder(&folder, "", 0, options)?);
            }
        }
        Ok(pillar)
    }

    /// Those of its nodegroups, then its own. Names are compared, so that no id or group becomes a path.
    fn folders_for_host(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        for (group, folder) in entries(&root.join("nodegroups"))? {
            let is_defined = self.cx.opts.get("nodegroups").is_some_and(|groups| groups.get(&group).is_some());
            if is_defined && self.cx.matches(self.cx.id, &group, Kind::Nodegroup, ":")? {
                folders.push(folder);
            }
        }
        folders.extend(
            entries(&root.join("hosts"))?.into_iter().filter(|(id, _)| id == self.cx.id).map(|(_, folder)| folder),
        );
        Ok(folders)
    }

    fn read_folder(&self, folder: &Path, prefix: &str, depth: usize, options: &Value) -> Result<Map> {
        if depth > MAX_FOLDER_DEPTH {
            return Err(Error::config(format!("{} is more than {MAX_FOLDER_DEPTH} folders deep", folder.display())));
        }
        let follows_links = options.get("follow_dir_links").is_some_and(Value::is_truthy);
        let mut map = Map::new();
        for (name, path) in entries(folder)? {
            let value = if path.is_file() {
                self.read_value(&path, &format!("{}{name}", if depth == 0 { "./" } else { prefix }), options)?
            } else if !path.is_dir() {
                continue;
            } else if follows_links || !path.is_symlink() {
                self.read_folder(&path, &format!("{prefix}{name}/"), depth + 1, options)?.into()
            } else {
                Map::new().into()
            };
            map.insert(name.into(), value);
        }
        Ok(map)
    }

    fn read_value(&self, path: &Path, relative: &str, options: &Value) -> Result<Value> {
        let mut bytes = Observer
            .read(path)?
            .ok_or_else(|| Error::execution(format!("cannot read {}: it is gone, or a broken link", path.display())))?;
        let keeps_newline = match options.get("keep_newline") {
            Some(Value::List(patterns)) => patterns.iter().any(|pattern| glob_matches(&pattern.to_string(), relative)),
            flag => flag.is_some_and(Value::is_truthy),
        };
        bytes.pop_if(|last| *last == b'\n' && !keeps_newline);
        if !options.get("template").is_some_and(Value::is_truthy) {
            return Ok(String::from_utf8(bytes).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str));
        }
        let (text, origin) = (text::lossy(bytes), path.display().to_string());
        let template = Template { text: &text, origin: &origin, saltenv: "base", ..Template::default() };
        self.renderer.data(
            self,
            options.get("render_default").and_then(Value::as_str).unwrap_or("jinja|yaml"),
            &template,
        )
    }
}

/// Sorted by name; none if there is no such folder.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let listing = match folder.read_dir() {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.and_then(Iterator::collect::<Result<Vec<_>, _>>),
    };
    let listing = listing.context(|| format!("cannot read {}", folder.display()))?;
    let mut entries: Vec<_> =
        listing.iter().map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect();
    entries.sort();
    Ok(entries)
}
