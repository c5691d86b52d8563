//! Keys of Salt's that affect safety or results, and that natron does not act on.

use super::Settings;

/// The key, the one value besides an empty one that changes nothing, and what follows from ignoring it.
const UNSUPPORTED: &[(&str, Option<&str>, &str)] = &[
    ("event_return", None, "events are not stored"),
    ("ext_job_cache", None, "results are not stored there"),
    ("fileserver_backend", Some("roots"), "only file_roots is served"),
    ("fips_mode", None, "algorithms are not restricted"),
    ("gitfs_remotes", None, "only file_roots is served"),
    ("grains_blacklist", None, "those grains are still gathered"),
    ("master_job_cache", Some("local_cache"), "results are not stored there"),
    ("master_tops", None, "states from those sources are missing"),
    ("min_extra_mods", None, "no Python runs on targets"),
    ("module_dirs", None, "modules written in Python are not loaded"),
    ("roster_dirs", None, "rosters written in Python are not loaded"),
    ("pillar_opts", None, "the pillar does not hold the master's settings"),
    ("ssh_ext_alternatives", None, "no Python runs on targets"),
    ("thin_extra_mods", None, "no Python runs on targets"),
];

pub fn warnings(settings: &Settings) -> Vec<String> {
    let warning = |(key, harmless, outcome): &(&str, Option<&str>, &str)| {
        let setting = settings.get(key).filter(|setting| setting.node.to_value().is_truthy())?;
        let is_harmless = setting.list().is_ok_and(|items| items.iter().all(|item| Some(item.as_str()) == *harmless));
        (!is_harmless).then(|| setting.fault(format_args!("is not supported: {outcome}")).into_details().message)
    };
    UNSUPPORTED.iter().filter_map(warning).collect()
}
