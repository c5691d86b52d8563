//! What a job has when it is for a device. Nothing that manages a machine's system may reach the proxy's own.

use std::borrow::Cow;

use super::{Ctx, Effect, registry};
use crate::base::{Error, ErrorKind, Result};

/// As in Salt, these run on the proxy's machine.
const OWN_MODULES: &str = "archive beacons cmd config cp data defaults device device_pkg device_service dig dnsutil \
    environ event file git gpg grains hashutil http ini jinja key log loop match mine module nacl pillar publish random saltutil \
    schedule sdb slsutil state sys test tls vault x509";
const OWN_FUNCTIONS: &str = "network.calc_net network.connect network.convert_cidr network.ip_in_subnet network.ping";

impl Ctx<'_> {
    pub fn built_in_effect(&self, function: &str) -> Result<Effect> {
        Ok(registry::function(&self.built_in_name(function)?)?.signature.effect)
    }

    /// What natron's own function or state of this name is registered as.
    pub fn built_in_name<'n>(&self, name: &'n str) -> Result<Cow<'n, str>> {
        let (Some(proxy_type), Some((module, _))) = (&self.policy.proxy_type, name.split_once('.')) else {
            return Ok(name.into());
        };
        let exists = |name: &str| registry::has_function(name) || registry::state(name).is_some();
        let of_device = format!("device_{name}");
        let is_own = OWN_MODULES.split(' ').any(|own| own == module) || OWN_FUNCTIONS.split(' ').any(|own| own == name);
        if exists(&of_device) {
            Ok(of_device.into())
        } else if is_own || !exists(name) {
            Ok(name.into())
        } else {
            Err(Error::new(ErrorKind::UnknownFunction, format!("'{name}' is not available.")).hint(format!(
                "this is a proxy of the type {proxy_type}, and that would act on the proxy's own machine"
            )))
        }
    }
}
