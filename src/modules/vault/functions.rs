//! `vault.read_secret` and `vault.list_secrets`.

use crate::base::{Error, Result, Value, map};
use crate::engine::{Ctx, Unsupported, functions};

const NO_DEFAULT: &str = "__unset__";

functions! {
    /// Return a secret from one of Vault's key-value stores, or one of its fields.
    struct Read as "vault.read_secret", Reads => read {
        /// The secret's path.
        path: String,
        /// The field.
        key: Option<String> = None,
        _metadata: Unsupported = false,
        /// What to return if there is no such secret or field. It does not hide a Vault that cannot be reached.
        default: Value = "__unset__",
        _version: Unsupported = None,
    }

    /// List the secrets below a path.
    struct List as "vault.list_secrets", Reads => list {
        /// The path.
        path: String,
        /// What to return if there are none.
        default: Value = "__unset__",
        /// Return the list alone, not under `keys`.
        keys_only: bool = false,
    }
}

fn or_default(found: Option<Value>, default: Value, what: &str) -> Result<Value> {
    let default = Some(default).filter(|default| default.as_str() != Some(NO_DEFAULT));
    found.or(default).ok_or_else(|| Error::execution(format!("Vault has no {what}")))
}

fn read(args: Read, cx: &Ctx) -> Result<Value> {
    let secret = cx.vault()?.read(&args.path)?.map(Value::from);
    let found = args.key.iter().fold(secret, |secret, key| secret?.get(key).cloned());
    found.iter().for_each(|value| cx.secrets.add_all(value));
    or_default(found, args.default, &args.key.map_or(args.path.clone(), |key| format!("'{key}' in {}", args.path)))
}

fn list(args: List, cx: &Ctx) -> Result<Value> {
    let keys = cx.vault()?.list(&args.path)?;
    let shaped = keys.map(|keys| if args.keys_only { keys } else { map! { "keys" => keys }.into() });
    or_default(shaped, args.default, &format!("secrets below {}", args.path))
}
