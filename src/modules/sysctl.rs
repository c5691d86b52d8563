//! `sysctl.*`: kernel parameters.

use crate::engine::{Entry, args};
use crate::host::Tool;
use crate::host::settings::TextFile;
use crate::host::settings::sysctl::{self, Parameter};
use crate::value::{Error, Map, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<DefaultConfig>(),
    Entry::of::<Show>(),
    Entry::of::<Get>(),
    Entry::of::<Assign>(),
    Entry::of::<Persist>(),
];

args! {
    /// Return the file that parameters are kept in unless another is named.
    struct DefaultConfig as "sysctl.default_config", Reads {}

    /// Return all kernel parameters.
    struct Show as "sysctl.show", Reads {
        /// Return those that this file sets instead.
        config_file: Value = false,
    }

    /// Return a kernel parameter.
    struct Get as "sysctl.get", Reads {
        /// Its name.
        name: String,
    }

    /// Set a kernel parameter until the next boot.
    struct Assign as "sysctl.assign" {
        /// Its name.
        name: String,
        /// Its value.
        value: String,
    }

    /// Set a kernel parameter, now and at boot.
    struct Persist as "sysctl.persist" {
        /// Its name.
        name: String,
        /// Its value.
        value: String,
        /// The file to keep it in.
        config: Option<String> = None,
    }
}

functions! {
    DefaultConfig(_it, cx) => sysctl::default_file(cx.host()),
    Show(it, cx) => match it.config_file.as_str().map(|path| TextFile::open(cx.host(), path)).transpose()? {
        Some(file) if file.exists => settings(&file.text),
        Some(_) => Value::List(Vec::new()),
        // It fails if a single parameter is unreadable.
        None => settings(&cx.host().query(Tool::new("sysctl").args(["-a"]))?.stdout),
    },
    Get(it, cx) => {
        let missing = || Error::execution(format!("sysctl {} does not exist, or cannot be read", it.name));
        sysctl::get(cx.host(), &it.name)?.ok_or_else(missing)?
    },
    Assign(it, cx) => sysctl::assign(cx.host(), &it.name, &it.value).map(|()| map! { &it.name => &it.value })?,
    Persist(it, cx) => match Parameter::examine(cx.host(), &it.name, &it.value, it.config.as_deref())? {
        parameter if parameter.is_live() && parameter.is_stored() => "Already set",
        parameter => parameter.persist(cx.host()).map(|()| "Updated")?,
    },
}

fn settings(text: &str) -> Value {
    text.lines().filter_map(sysctl::setting).map(|(name, value)| (name.into(), value.into())).collect::<Map>().into()
}
