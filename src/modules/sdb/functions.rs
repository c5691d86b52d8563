//! `sdb.get`.

use crate::base::{Result, Value};
use crate::engine::{Ctx, functions, sdb};

functions! {
    /// Return the value at an address, or `None` if there is none. Text that is no address comes back as it is.
    struct Get as "sdb.get", Reads => get {
        /// `sdb://PROFILE/KEY`, where the settings or the pillar have the profile.
        uri: Value,
        /// Fail for text that is no address.
        strict: bool = false,
    }
}

fn get(args: Get, cx: &Ctx) -> Result<Value> {
    let is_address = args.uri.as_str().is_some_and(|text| text.starts_with(sdb::SCHEME));
    if is_address || args.strict { cx.sdb_get(&args.uri.to_string()) } else { Ok(args.uri) }
}
