"""The names of Salt's settings, each with its defaults."""

import json
from collections.abc import Mapping
from importlib import import_module

# Those that salt.config lacks, but that the manual of 3008.4 or its sample files have, or that its loader reads.
DOCUMENTED = """
api_logfile api_pidfile append_domain autoreject_file autosign_file autosign_grains autosign_grains_dir batch_safe_limit
batch_safe_size cmd_blacklist_glob cmd_whitelist_glob color color_theme disable_grains disable_states
docker.compare_container_networks docker.update_mine enable_whitelist_modules environment ext_pillar_first
fibre_channel_grains fileserver_events fileserver_list_cache_time git_pillar_provider gitfs_provider include
ipc_write_timeout iscsi_grains lazy_loader_strict_matching log_levels master_id metadata_server_grains mine_functions
mine_get minion_pillar_cache netapi_disable_clients nvme_grains output output_file peer_run pillar_gitfs_ssl_verify
pillar_raise_on_missing presence_events resource_index_primary_capacity resource_index_primary_slot_size roster
roster_defaults roster_file rosters skip_grains ssh_minion_opts ssh_update_roster strip_colors syndic_master_port
transport_opts userdata_template win_gitrepos win_repo win_repo_cachefile win_repo_mastercachefile
winrepo_mastercachefile winrepo_provider yaml_utf8
"""
# Their defaults follow the machine.
UNSTEADY = {"ipc_write_buffer", "ssh_config_file", "user"}


def plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value)  # type: ignore[call-overload]


def listed() -> str:
    config = import_module("salt.config")
    sides = {"master": config.DEFAULT_MASTER_OPTS, "minion": config.DEFAULT_MINION_OPTS}
    names = {*config.VALID_OPTS, *sides["master"], *sides["minion"], *DOCUMENTED.split()}

    def line(name: str) -> str:
        defaults = {side: values[name] for side, values in sides.items() if name in values and name not in UNSTEADY}
        return json.dumps({"name": name, **defaults}, default=plain) + "\n"

    return "".join(map(line, sorted(names)))
