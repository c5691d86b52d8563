//! The bonding driver's settings. Salt's defaults differ between the two families.

use super::edit::{Edit, Family};
use crate::base::{Error, Result};
use crate::engine::Words;
use crate::host::Observer;
use crate::modules::options::Options;

const MODES: [&str; 7] =
    ["balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"];

pub fn settings(family: Family, options: &mut Options) -> Result<Vec<(&'static str, String)>> {
    let given = options.required("mode", "bond interfaces")?;
    let mode = (0..MODES.len()).find(|at| MODES[*at] == given || at.to_string() == given).ok_or_else(|| {
        Error::execution(format!("'mode' cannot be {given}")).hint(format!("use one of: {}", MODES.join(" ")))
    })?;
    let (is_debian, may_use_arp) = (family == Family::Debian, matches!(mode, 0 | 2));
    let has_downdelay = options.0.contains_key("downdelay");
    let mut number = |name, usual: Option<u32>| Ok::<_, Error>(options.take::<u32>(name)?.or(usual));
    let usual = |value| (is_debian && !may_use_arp).then_some(value);
    let miimon = number("miimon", usual(100))?;
    let downdelay = number("downdelay", usual(200).or(miimon.map(|it| it.saturating_mul(2))))?;
    let (updelay, ad_select) = (number("updelay", usual(0))?, number("ad_select", (mode == 4).then_some(0))?);
    let arp_interval = number("arp_interval", (is_debian && miimon.is_none()).then_some(250))?;
    let targets = options.take::<Words>("arp_ip_target")?.map(|it| it.0.join(","));
    if arp_interval.is_some() != targets.is_some() || (miimon.is_none() && targets.is_none()) {
        return Err(Error::execution("A bond needs miimon, or arp_interval with arp_ip_target"));
    }
    let rate = options.choice("lacp_rate", "fast 1 slow 0")?.map(|rate| u32::from(rate == "fast" || rate == "1"));
    let usual_carrier = miimon.map(|_| if is_debian { "on" } else { "0" }.into());
    let text = |number: Option<u32>| number.map(|it| it.to_string());
    let all = [
        ("mode", Some(mode.to_string())),
        ("miimon", text(miimon)),
        ("downdelay", text(downdelay.filter(|_| has_downdelay))),
        ("updelay", text(updelay)),
        // Salt has a default one later in the line.
        ("downdelay", text(downdelay.filter(|_| !has_downdelay))),
        ("use_carrier", options.switch("use_carrier", ["1", "0"])?.or(usual_carrier)),
        ("lacp_rate", text(rate.or((mode == 4).then_some(0)))),
        ("ad_select", text(ad_select)),
        ("arp_interval", text(arp_interval)),
        ("arp_ip_target", targets),
        ("primary", options.text("primary")?),
        (
            "xmit_hash_policy",
            options.choice("hashing-algorithm", "layer2 layer2+3 layer3+4 encap2+3 encap3+4 vlan+srcmac")?,
        ),
    ];
    let mut all: Vec<_> = all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    if is_debian {
        // Salt's order there, so that a file of Salt's needs no change.
        let order = if mode == 1 { "primary use_carrier" } else { "use_carrier primary" };
        let order = format!(
            "mode miimon downdelay updelay lacp_rate ad_select arp_ip_target arp_interval {order} xmit_hash_policy"
        );
        all.sort_by_key(|(name, _)| order.find(name));
    }
    Ok(all)
}

pub fn module_file(name: &str) -> String {
    format!("/etc/modprobe.d/{name}.conf")
}

/// Debian has the settings a second time, for modprobe.
pub fn module_options(host: &Observer, name: &str, options: &mut Options) -> Result<Edit> {
    let words: String =
        settings(Family::Debian, options)?.iter().map(|(key, value)| format!("{key}={value} ")).collect();
    crate::host::lines::one_line("A bond's setting", &words)?;
    let text = format!("alias {name} bonding\noptions {name} {words}");
    Ok(Edit { package: Some("ifenslave"), ..Edit::replacing(host, Family::Debian, vec![(module_file(name), text)])? })
}
