//! Downloads over http and https.

use std::io::Write;

use crate::value::{Error, Result};

pub fn download(address: &str, _sink: &mut dyn Write) -> Result<()> {
    Err(Error::unsupported(format!("natron does not support http sources: {}", redact(address))))
}

/// The address with `<redacted>` for its user and password, as Salt shows it.
pub fn redact(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.into() };
    // A password may hold a bare `/`, so the first `@` counts if a `:` precedes it that starts no port.
    let authority = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
    let has_bad_port =
        authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
    match authority.rfind('@').or_else(|| rest.find('@').filter(|_| has_bad_port)) {
        Some(end) => format!("{scheme}://<redacted>{}", &rest[end..]),
        None => address.into(),
    }
}
