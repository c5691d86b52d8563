//! `x509.*` states.

mod certificate;
mod documents;
mod key;
