//! Runs one job with every function that natron has.

use crate::engine::{Identity, Upstream};
use crate::job::{Request, Return};
use crate::value::{Error, Result};

/// An error's message is what `salt-call` would print on stderr.
pub fn run(request: &Request, _identity: Identity, _upstream: &dyn Upstream) -> Result<Return> {
    Err(Error::unsupported(&request.function))
}
