//! One attribute, or a folder of them.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::{Context, Map, Result, Value};
use crate::host::{Host, Observer};

/// `None` if there is no such attribute.
pub fn target(key: &str) -> Option<PathBuf> {
    let path = if key.starts_with("/sys") { key.into() } else { Path::new("/sys").join(key.trim_start_matches('/')) };
    Observer.exists(&path).then(|| Observer.real_path(&path))
}

/// `None` if it is empty or cannot be read. Links are not followed into other devices.
pub fn read(path: &Path) -> Option<Value> {
    if Observer.is_dir(path) {
        let children = Observer.children(path).ok()?.into_iter().filter(|(_, info)| !info.is_symlink());
        let entry = |(path, _): (PathBuf, _)| Some((path.file_name()?.to_str()?.into(), read(&path)?));
        return Some(children.filter_map(entry).collect::<Map>().into()).filter(Value::is_truthy);
    }
    let text = Observer.peek(path)?;
    let (text, number) = (text.trim(), text.trim().parse::<i128>().ok());
    let fraction = || text.parse::<f64>().ok().filter(|_| text.contains('.')).map(Value::from);
    number.map(Value::from).or_else(fraction).or((!text.is_empty()).then(|| text.into()))
}

pub fn write(host: &Host, path: &Path, value: &str) -> Result<()> {
    let mut file = host.open_in_place(path)?;
    file.set_len(0)
        .and_then(|()| file.write_all(format!("{value}\n").as_bytes()))
        .context(|| format!("cannot set {}", path.display()))
}
