//! The state functions, one file or folder for each of Salt's modules. `runtime` lists their tables.

pub mod acl;
pub mod alternatives;
pub mod archive;
pub mod cmd;
pub mod cron;
pub mod debconf;
pub mod environ;
pub mod event;
pub mod file;
pub mod git;
pub mod grains;
pub mod group;
pub mod host;
pub mod ini;
pub mod iptables;
pub mod kmod;
pub mod locale;
pub mod module;
pub mod mount;
pub mod nftables;
pub mod pip;
pub mod pkg;
pub mod pkgrepo;
pub mod saltutil;
pub mod service;
pub mod ssh_auth;
pub mod ssh_known_hosts;
pub mod sysctl;
pub mod test;
pub mod timezone;
pub mod user;
pub mod virtualenv;

/// Makes a state that does nothing until something that it watches changes, and then acts as the state in its field.
macro_rules! waiting {
    ($state:ty, $field:ident: $acting:ty) => {
        impl State for $state {
            type Plan = <$acting as State>::Plan;
            const REACTS: bool = true;

            fn check(&self, _: &Probe) -> Result<Check<Self::Plan>> {
                Ok(Check::Satisfied(String::new()))
            }

            fn check_reaction(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
                self.$field.check(probe)
            }

            fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
                self.$field.apply(plan, cx, changes)
            }

            fn sources(&self) -> Vec<String> {
                self.$field.sources()
            }
        }
    };
}
use waiting;
