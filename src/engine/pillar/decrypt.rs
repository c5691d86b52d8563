//! The `decrypt_pillar` setting: parts of the finished pillar that go through gpg or nacl.

use crate::base::{Error, Map, Result, Value};
use crate::engine::Ctx;
use crate::render::gpg;
use crate::render::nacl::Keys;

/// A part that cannot be decrypted becomes `None`, so that nothing takes its ciphertext for the secret.
pub fn decrypt(pillar: &mut Map, Ctx { opts, secrets, .. }: &Ctx, errors: &mut Vec<String>) -> Result<()> {
    let text = |key, default| opts.get(key).and_then(Value::as_str).filter(|text| !text.is_empty()).unwrap_or(default);
    for (path, renderer) in wanted(opts.get("decrypt_pillar"))? {
        let path = path.to_string();
        let Some(part) = find(pillar, &path, text("decrypt_pillar_delimiter", ":")) else { continue };
        let mut encrypted = std::mem::take(part);
        let plain = match renderer.as_str().unwrap_or(text("decrypt_pillar_default", "gpg")) {
            "gpg" => gpg::decrypt(encrypted, opts, secrets),
            "nacl" => Keys::new(opts, Map::new()).decrypt_within(&mut encrypted, secrets).map(|()| encrypted),
            other => Err(Error::unsupported(format!(
                "'{other}' is not a valid decryption renderer. Valid choices are: gpg, nacl"
            ))),
        };
        match plain {
            Ok(plain) => *part = plain,
            Err(error) => errors.push(format!("Failed to decrypt pillar key '{path}': {error}")),
        }
    }
    Ok(())
}

/// Each path with its renderer, if it names one.
fn wanted(setting: Option<&Value>) -> Result<Map> {
    let Some(setting) = setting.filter(|setting| setting.is_truthy()) else { return Ok(Map::new()) };
    let mut paths = Map::new();
    for item in setting.as_list().unwrap_or(std::slice::from_ref(setting)) {
        match item {
            Value::Map(map) => paths.extend(map.clone()),
            Value::Str(_) | Value::Int(_) => paths.extend([(item.clone(), Value::Null)]),
            _ => return Err(Error::config("decrypt_pillar config option is malformed").hint("make it a list of keys")),
        }
    }
    Ok(paths)
}

fn find<'a>(map: &'a mut Map, path: &str, delimiter: &str) -> Option<&'a mut Value> {
    let Some((key, below)) = path.split_once(delimiter) else { return map.get_mut(path) };
    let Value::Map(inner) = map.get_mut(key)? else { return None };
    find(inner, below, delimiter)
}
