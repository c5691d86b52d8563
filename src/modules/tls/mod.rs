//! Salt's `tls` module: a small certificate authority in a folder, and a state that watches a certificate.

#[expect(non_snake_case, reason = "the arguments have Salt's names")]
mod functions;
mod states;
pub mod system;
