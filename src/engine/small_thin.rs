//! What the small thin can run. It spares a host the whole thin until a job needs that.
//!
//! It has no grains, templates or Python: wherever `IS_SMALL_THIN` is tested, the compiler leaves those out.

use super::extensions::{Kind, TreeExtensions};
use super::{Identity, Signature};
use crate::base::job::Request;
use crate::base::{Error, Result};

const FUNCTIONS: [&str; 7] =
    ["cmd.retcode", "cmd.run", "cmd.run_all", "cmd.run_stderr", "cmd.run_stdout", "cmd.shell", "test.ping"];
/// On a host, these name folders of extensions that its controller cannot look into.
pub(super) const OWN_FOLDERS: [&str; 3] = ["module_dirs", "states_dirs", "extension_modules"];

/// Whether this program has the function's code.
pub const fn is_linked(signature: &Signature) -> bool {
    let mut at = 0;
    while at < FUNCTIONS.len() && !FUNCTIONS[at].eq_ignore_ascii_case(signature.names[0]) {
        at += 1;
    }
    !crate::IS_SMALL_THIN || at < FUNCTIONS.len()
}

/// Whether it would do just what the whole thin would.
pub fn can_run(Request { function, arguments, .. }: &Request, identity: &Identity) -> bool {
    let module = function.split('.').next().unwrap_or_default();
    let may_be_replaced = match &identity.extensions {
        TreeExtensions::OnRequest => false,
        TreeExtensions::Listed(index) => index.modules(Kind::Modules, module).next().is_some(),
        TreeExtensions::Served | TreeExtensions::Synced => true,
    };
    // `template` can also be given by its position.
    let may_render = arguments.iter().filter(|given| given.name.is_none()).count() > 1
        || arguments.iter().any(|given| given.name.as_deref() == Some("template"));
    FUNCTIONS.contains(&function.as_str())
        && !may_render
        && !may_be_replaced
        && !OWN_FOLDERS.iter().any(|key| identity.opts.contains_key(*key))
        && identity.policy.proxy_type.is_none()
}

pub fn refusal<T>() -> Result<T> {
    Err(Error::protocol("the small thin was sent a job that needs the whole one"))
}
