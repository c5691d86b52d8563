//! Salt's `x509` module in its second version: keys, certificates, requests and revocation lists. natron builds and
//! reads the documents, and the host's `openssl` does all that needs a key.

mod functions;
mod states;
pub mod system;
