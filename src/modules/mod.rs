//! The execution functions, one file or folder for each of Salt's modules. `runtime` lists their tables.

/// Implements functions whose answer is one expression of their arguments and the job.
macro_rules! functions {
    ($($type:ident($arguments:pat, $cx:pat) => $answer:expr,)*) => {$(
        impl $crate::engine::Function for $type {
            type Output = $crate::value::Value;

            fn call(self, $cx: &$crate::engine::Ctx) -> $crate::value::Result<Self::Output> {
                let $arguments = self;
                Ok($answer.into())
            }
        }
    )*};
}

pub mod acl;
pub mod alternatives;
mod answers;
pub mod archive;
pub mod cmd;
pub mod config;
pub mod cp;
pub mod cron;
pub mod debconf;
pub mod defaults;
pub mod disk;
pub mod dns;
pub mod environ;
pub mod event;
pub mod file;
mod firewall;
pub mod git;
pub mod grains;
pub mod group;
pub mod hashutil;
pub mod hosts;
pub mod ini;
pub mod iptables;
pub mod jinja;
pub mod kmod;
pub mod locale;
pub mod log;
pub mod matching;
pub mod mine;
pub mod mount;
pub mod network;
pub mod nftables;
pub mod pillar;
pub mod pip;
pub mod pkg;
pub mod pkgrepo;
pub mod ps;
pub mod random;
pub mod saltutil;
pub mod service;
pub mod shadow;
pub mod slsutil;
pub mod ssh;
pub mod status;
pub mod sys;
pub mod sysctl;
pub mod system;
pub mod test;
pub mod timezone;
pub mod user;

use crate::engine::Ctx;
use crate::value::Result;

/// Implements functions that are one expression each: `Type: Output = |arguments, cx| expression;`.
macro_rules! one_liners {
    ($($function:ty: $output:ty = |$arguments:pat_param, $cx:ident| $body:expr;)*) => {$(
        impl Function for $function {
            type Output = $output;

            fn call(self, $cx: &Ctx) -> Result<$output> {
                let $arguments = self;
                $body
            }
        }
    )*};
}
use one_liners;

/// For the functions that answer a failure with `False`, as Salt's do. The reason goes to the log, and the job fails.
fn succeeded(cx: &Ctx, result: Result<()>) -> bool {
    let Err(error) = result else { return true };
    ::log::error!("{error}");
    if cx.is_called_directly() {
        cx.set_retcode(1);
    }
    false
}
pub mod virtualenv;
