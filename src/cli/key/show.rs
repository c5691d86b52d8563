//! Lists, public keys and fingerprints.

use super::{Pattern, display, find, ids_of, states_in_order};
use crate::base::config::Settings;
use crate::base::{Map, Result, Value};
use crate::cli::screen::{self, Screen};
use crate::cli::{EXIT_ERROR, EXIT_NO_MATCH};
use crate::pki::{HashType, KeyStore, State};

/// As in Salt, the first letters are enough.
pub fn states_named(name: &str) -> Option<&'static [State]> {
    const NAMES: [(&str, &[State]); 6] = [
        ("acc", &[State::Accepted]),
        ("pre", &[State::Pending]),
        ("un", &[State::Pending]),
        ("rej", &[State::Rejected]),
        ("den", &[State::Denied]),
        ("all", &State::ALL),
    ];
    NAMES.iter().find(|(start, _)| name.trim().to_lowercase().starts_with(start)).map(|(_, states)| *states)
}

pub fn list(store: &KeyStore, name: &str, screen: &mut Screen) -> Result<u8> {
    let wanted = states_named(name).unwrap_or_default();
    let states = states_in_order(store).into_iter().filter(|state| wanted.contains(state));
    display(screen, states.map(|state| Ok((state.folder().into(), store.list(state)?.into()))).collect::<Result<_>>()?);
    Ok(0)
}

pub fn keys(store: &KeyStore, pattern: Pattern<'_>, screen: &mut Screen) -> Result<u8> {
    describe(store, pattern, &[], &str::to_owned, screen)
}

pub fn fingerprints(store: &KeyStore, pattern: Pattern<'_>, settings: &Settings, screen: &mut Screen) -> Result<u8> {
    let mut own = store.list_own()?;
    own.retain(|name| pattern.matches(name));
    let hash = hash_type(settings)?;
    describe(store, pattern, &own, &|pem| hash.fingerprint(pem), screen)
}

pub fn hash_type(settings: &Settings) -> Result<HashType> {
    let Some(setting) = settings.get("hash_type") else { return Ok(HashType::default()) };
    setting
        .text()?
        .map_or(Ok(HashType::default()), |name| HashType::from_name(&name).map_err(|e| e.at(setting.place())))
}

/// `own` names files of the master's. A file that cannot be read does not hide the others.
fn describe(
    store: &KeyStore,
    pattern: Pattern<'_>,
    own: &[String],
    detail: &dyn Fn(&str) -> String,
    screen: &mut Screen,
) -> Result<u8> {
    let found = find(store, &states_in_order(store), pattern)?;
    let mut status = 0;
    let mut section = |names: &[String], read: &dyn Fn(&str) -> Result<Option<String>>| {
        let mut rows = Map::new();
        for name in names {
            match read(name) {
                Ok(pem) => rows.extend(pem.map(|pem| (name.into(), detail(&pem).into()))),
                Err(error) => {
                    screen::say(&format!("error: {error}"));
                    status = EXIT_ERROR;
                }
            }
        }
        Value::Map(rows)
    };
    let mut document = Map::new();
    for (state, ids) in &found {
        document.insert(state.folder().into(), section(ids, &|id| store.read_text(*state, id)));
    }
    if !own.is_empty() {
        document.insert("local".into(), section(own, &|name| store.read_own(name)));
    }
    display(screen, document);
    let names: Vec<&str> = ids_of(&found).into_iter().chain(own.iter().map(String::as_str)).collect();
    for glob in pattern.misses(&names) {
        screen::say(&format!("The key glob '{glob}' does not match any keys."));
        status = EXIT_NO_MATCH;
    }
    Ok(status)
}
