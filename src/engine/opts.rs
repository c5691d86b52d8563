//! Salt's defaults for the settings that templates read from `opts` and `config.get`.

use crate::base::{Map, Value, map};
use crate::host::Observer;

/// Only templates and `config.*` see the result: natron's own code knows its own defaults.
pub fn with_defaults(id: &str, configured: &Map) -> Map {
    let text = |key| configured.get(key).and_then(Value::as_str);
    let root = text("root_dir").unwrap_or("/");
    let rooted = |path: &str| format!("{}/{path}", root.trim_end_matches('/'));
    let conf_file = text("conf_file").unwrap_or("/etc/salt/minion");
    let host = Observer;
    let (nothing, no_map) = (|| Value::Null, Map::new);
    let mut opts = map! {
        "__cli" => "salt-call",
        "__role" => "minion",
        "root_dir" => root,
        "conf_file" => conf_file,
        "default_include" => "minion.d/*.conf",
        "cachedir" => rooted("var/cache/salt/minion"),
        "extension_modules" => rooted("var/cache/salt/minion/extmods"),
        "pki_dir" => rooted("etc/salt/pki/minion"),
        "sock_dir" => rooted("var/run/salt/minion"),
        "pidfile" => rooted("var/run/salt-minion.pid"),
        "log_file" => rooted("var/log/salt/minion"),
        "log_level" => "warning",
        "user" => host.user_by_id(host.own_ids().0).map_or("root".into(), |user| user.name),
        "sudo_user" => "",
        "master" => "salt",
        "master_port" => 4506,
        "master_type" => "str",
        "transport" => "zeromq",
        "ipv6" => nothing(),
        "file_client" => "local",
        "file_roots" => map! { "base" => vec!["/srv/salt", "/srv/spm/salt"] },
        "pillar_roots" => map! { "base" => vec!["/srv/pillar", "/srv/spm/pillar"] },
        "fileserver_backend" => vec!["roots"],
        "hash_type" => "sha256",
        "renderer" => "jinja|yaml",
        "saltenv" => configured.get("environment").cloned(),
        "pillarenv" => nothing(),
        "lock_saltenv" => false,
        "pillarenv_from_saltenv" => false,
        "pillar_merge_lists" => false,
        "pillar_source_merging_strategy" => "smart",
        "pillar_raise_on_missing" => false,
        "state_top" => "top.sls",
        "state_output" => "full",
        "state_verbose" => true,
        "startup_states" => "",
        "test" => false,
        "failhard" => false,
        "backup_mode" => "",
        "mine_interval" => 60,
        "providers" => no_map(),
        "nodegroups" => no_map(),
    };
    opts.extend(configured.clone());
    let config_dir = text("config_dir").unwrap_or(conf_file.rsplit_once('/').map_or(".", |(folder, _)| folder));
    opts.extend(map! { "id" => id, "config_dir" => config_dir });
    opts
}
