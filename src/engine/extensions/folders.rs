//! Extensions in this machine's own folders: `module_dirs` and its kin, `extension_modules`, and a minion's copies.

use std::path::{Path, PathBuf};

use super::index::{Extension, Index, KINDS, Kind, Side};
use crate::base::config::expand_home;
use crate::base::{Map, Result, Value, text};
use crate::host::Observer;

/// Deeper folders are taken for a loop of links.
const MAX_DEPTH: usize = 8;

/// Where `saltutil.sync_*` copies to, as in Salt.
pub fn synced_folder(cache: &Path) -> PathBuf {
    cache.join("extmods")
}

/// Those of the tree come after `module_dirs`, and before all others.
pub fn in_folders(opts: &Map, tree: Index, synced: Option<&Path>) -> Index {
    let listed = |key: &str| -> Vec<PathBuf> {
        let given = opts.get(key).into_iter().flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
        given.filter_map(Value::as_str).map(expand_home).collect()
    };
    let mut index = Index { files: Vec::new(), fault: tree.fault };
    let (module_dirs, mut later) = (listed("module_dirs"), listed("extension_modules"));
    later.splice(..0, synced.filter(|folder| Observer.is_dir(folder)).map(Into::into));
    for (kind, name, setting, _) in KINDS.iter().filter(|row| row.3 != Side::Nowhere) {
        let add = |index: &mut Index, folder: PathBuf| {
            let found = add_folder(index, *kind, &folder, "");
            index.fault = index.fault.take().or(found.err());
        };
        for folder in module_dirs.iter().rev() {
            [name.to_string(), format!("_{name}")].iter().for_each(|name| add(&mut index, folder.join(name)));
        }
        tree.files.iter().filter(|file| file.kind == *kind).for_each(|file| index.add(file.clone()));
        later.iter().map(|folder| folder.join(name)).chain(listed(setting)).for_each(|it| add(&mut index, it));
    }
    index.files.extend(tree.files.into_iter().filter(|file| file.kind.side() == Side::Nowhere));
    index
}

fn add_folder(index: &mut Index, kind: Kind, folder: &Path, below: &str) -> Result<()> {
    if !Observer.is_dir(folder) || below.matches('/').count() > MAX_DEPTH {
        return Ok(());
    }
    for (file, _) in Observer.children(folder)? {
        let path = format!("{below}{}", file.file_name().unwrap_or_default().display());
        if path.ends_with(".py") && Observer.is_file(&file) {
            let (text, file) = (text::lossy(Observer.read(&file)?.unwrap_or_default()), std::path::absolute(&file));
            index.add(Extension::scan(kind, &path, file.unwrap_or_default().display().to_string(), "", &text));
        } else if Observer.is_file(&file.join("__init__.py")) || kind == Kind::Utils {
            add_folder(index, kind, &file, &(path + "/"))?;
        }
    }
    Ok(())
}
