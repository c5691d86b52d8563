//! The master's settings that decide how states are compiled, and so must reach each host.

use super::Settings;
use crate::base::Map;

/// Those that Salt's master gives its minions. They override a minion's own.
const FROM_MASTER: [&str; 15] = [
    "default_top",
    "env_order",
    "failhard",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "renderer",
    "state_aggregate",
    "state_auto_order",
    "state_events",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
];

/// Those that also count under salt-ssh, which compiles states with the master's configuration, and those that
/// restrict a job.
const OVER_SSH: [&str; 32] = [
    "allow_undefined",
    "disable_modules",
    "disable_states",
    "disabled_requisites",
    "environment",
    "extmod_blacklist",
    "extmod_whitelist",
    "features",
    "global_state_conditions",
    "grains_blacklist",
    "hash_type",
    "lock_saltenv",
    "master_tops_first",
    "mine_functions",
    "pillar_mask_output",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
    "pillar_source_merging_strategy",
    "pillarenv",
    "pillarenv_from_saltenv",
    "renderer_blacklist",
    "renderer_whitelist",
    "saltenv",
    "state_max_parallel",
    "state_queue",
    "test",
    "use_superseded",
    "undo_max_age",
    "undo_max_size",
    "undoable",
    "whitelist_modules",
    "whitelist_state_modules",
];

impl Settings {
    /// What a host's `opts` start from, over SSH.
    pub fn for_hosts(&self) -> Map {
        let written = FROM_MASTER.iter().chain(&OVER_SSH).filter_map(|key| Some((*key, self.get(key)?)));
        let mut opts = written.map(|(key, setting)| (key.into(), setting.node.to_value())).collect();
        rename_environment(&mut opts);
        opts
    }
}

/// `environment` is the older name of `saltenv`.
pub fn rename_environment(opts: &mut Map) {
    if let Some(older) = opts.get("environment").filter(|name| name.as_str().is_some()).cloned()
        && opts.get("saltenv").is_none_or(|name| name.is_null())
    {
        opts.insert("saltenv".into(), older);
    }
}

/// Lays the reply to `_master_opts` over a minion's settings.
pub fn adopt_from_master(opts: &mut Map, mut master: Map) {
    // As in Salt, a minion that names a top file's environment, or a default, keeps it where the master has none.
    master.retain(|key, value| key.as_str().is_some_and(|key| FROM_MASTER.contains(&key)) && !value.is_null());
    if opts.get("failhard").is_some_and(|failhard| failhard.is_truthy()) {
        master.shift_remove("failhard");
    }
    opts.extend(master);
}
