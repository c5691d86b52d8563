//! Read-only mode: what is not declared to change nothing is withheld.

use super::{Ctx, Effect, Scope, Signature};
use crate::base::{Error, Result};

impl Ctx<'_> {
    pub fn is_read_only(&self) -> bool {
        self.host().is_read_only()
    }

    /// Fails in read-only mode. The running state is then not known, whatever becomes of the error.
    pub fn withhold(&self, what: &str) -> Result<()> {
        if !self.is_read_only() {
            return Ok(());
        }
        let (error, scope) = (Error::withheld(what), self.scope());
        self.set_scope(Scope { withheld: scope.withheld.or(Some(error.message.clone())), ..scope });
        Err(error)
    }

    /// Every function and every state passes here, whoever calls it.
    pub(super) fn admit(&self, name: &str, signature: &Signature) -> Result<()> {
        if signature.effect == Effect::Changes { self.withhold(name) } else { Ok(()) }
    }
}
