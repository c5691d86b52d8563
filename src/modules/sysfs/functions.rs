//! `sysfs.*`

use super::system::{self, target};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, functions};

functions! {
    /// Return an attribute's value, or all those of a folder. `False` if there is none.
    struct Read as "sysfs.read", Reads => read {
        /// Its path below /sys, or a list of them.
        key: Value,
        /// A folder that they are below.
        root: String = "",
    }

    /// Set an attribute.
    struct Write as "sysfs.write" => write {
        /// Its path below /sys.
        key: String,
        /// Its value.
        value: String,
    }

    /// Return an attribute's value, or set it.
    struct Attr as "sysfs.attr" => attr {
        /// Its path below /sys.
        key: String,
        /// The value to set.
        value: Option<String> = None,
    }

    /// Return an attribute's path without links, or `False`.
    struct Target as "sysfs.target", Reads => resolve {
        /// Its path below /sys.
        key: String,
        /// If false, only its last part.
        full: bool = true,
    }
}

fn read(Read { key, root }: Read, _: &Ctx) -> Result<Value> {
    let one =
        |key: &Value| system::read(&target(&std::path::Path::new(&root).join(key.to_string()).to_string_lossy())?);
    let several = |keys: &[Value]| keys.iter().filter_map(|key| Some((key.clone(), one(key)?))).collect::<Map>().into();
    Ok(key.as_list().map_or_else(|| one(&key).unwrap_or(false.into()), several))
}

fn write(Write { key, value }: Write, cx: &Ctx) -> Result<bool> {
    let path = target(&key).ok_or_else(|| Error::execution(format!("SysFS attribute {key} doesn't exist.")))?;
    system::write(cx.host(), &path, &value).map(|()| true)
}

fn attr(Attr { key, value }: Attr, cx: &Ctx) -> Result<Value> {
    match (target(&key), value) {
        (Some(folder), _) if cx.host().is_dir(&folder) => Ok(folder.display().to_string().into()),
        (_, Some(value)) => write(Write { key, value }, cx).map(Into::into),
        _ => read(Read { key: key.into(), root: String::new() }, cx),
    }
}

fn resolve(Target { key, full }: Target, _: &Ctx) -> Result<Value> {
    let path = target(&key).map(|path| if full { path } else { path.file_name().unwrap_or_default().into() });
    Ok(path.map_or(false.into(), |path| path.display().to_string().into()))
}
