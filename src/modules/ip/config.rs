//! Hands a change to the code for the host's family, and refuses the options that it leaves.

use super::edit::{Edit, Family, Interface, check_name};
use super::{debian, redhat};
use crate::base::Result;
use crate::host::Observer;
use crate::modules::options::Options;

pub fn interface(host: &Observer, family: Family, wanted: &Interface, mut options: Options) -> Result<Edit> {
    check_name(wanted.name)?;
    let edit = match family {
        Family::Debian => debian::interface(host, wanted, &mut options)?,
        Family::RedHat { .. } => redhat::interface(host, family, wanted, &mut options)?,
    };
    options.refuse_rest(&format!("On this system, an interface of type {}", wanted.kind))?;
    Ok(edit)
}

pub fn settings(host: &Observer, family: Family, mut options: Options) -> Result<Edit> {
    options.0 = options.0.into_iter().map(|(name, value)| (name.to_string().to_lowercase().into(), value)).collect();
    let edit = match family {
        Family::Debian => debian::settings(host, &mut options)?,
        Family::RedHat { .. } => redhat::settings(host, family, &mut options)?,
    };
    options.refuse_rest("On this system, network.system")?;
    Ok(edit)
}
