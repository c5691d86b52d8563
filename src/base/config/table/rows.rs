//! Every setting that Salt 3008.4 has, and natron's own.

use super::File::{Both, Master as MasterFile, Minion as MinionFile};
use super::Use::{
    Call, Files, History, Jobs, Keys, Master, Minion, Module, Named, Pillar, Publish, Runners, Ssh, States, Top,
};
use super::{Row, ignored, obeyed, refused};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    obeyed(Both, &[], "cachedir cli_summary color conf_file config_dir force_color keysize log_file log_level \
        log_level_logfile no_color output output_file output_file_append output_indent pidfile show_jid show_timeout \
        sock_dir state_compress_ids state_output state_output_diff state_output_exclude state_output_pct \
        state_output_profile state_output_terse state_tabular state_verbose static verbose report_file timeout"),
    obeyed(Both, &[Ssh, Master, Minion, Call, Publish, Keys], "default_include include pki_dir root_dir"),
    obeyed(Both, &[Master, Minion], "append_domain hash_type id ipv6 master_sign_key_name publish_port ssl \
        transport user"),
    obeyed(Both, &[], "syndic_finger syndic_log_file syndic_master syndic_master_port syndic_mode syndic_pidfile"),
    obeyed(MasterFile, &[Master], "order_masters syndic_acl syndic_wait transport_opts"),
    obeyed(Both, &[Master, Jobs], "disable_modules disable_states environment features grains_blacklist mine_functions \
        nodegroups pillar_mask_output pillar_raise_on_missing pillarenv pillarenv_from_saltenv saltenv test \
        whitelist_modules whitelist_state_modules"),
    obeyed(Both, &[States], "undo_max_age undo_max_size undoable"),
    obeyed(MinionFile, &[Minion], "beacons schedule"),
    obeyed(Both, &[States], "allow_undefined default_top disabled_requisites env_order failhard \
        global_state_conditions jinja_env jinja_lstrip_blocks jinja_sls_env jinja_trim_blocks lock_saltenv renderer \
        renderer_blacklist renderer_whitelist state_auto_order state_events state_max_parallel state_queue state_top \
        state_top_saltenv top_file_merging_strategy"),
    obeyed(Both, &[Files], "extra_filerefs file_acl file_ignore_glob file_ignore_regex file_roots"),
    obeyed(Both, &[Files], "git_allow_stale gitfs_base gitfs_disable_saltenv_mapping gitfs_env_blacklist \
        gitfs_env_whitelist \
        gitfs_fallback gitfs_insecure_auth gitfs_mountpoint gitfs_passphrase gitfs_password gitfs_privkey gitfs_proxy \
        gitfs_ref_types gitfs_refspecs gitfs_remotes gitfs_root gitfs_saltenv gitfs_saltenv_blacklist \
        gitfs_saltenv_whitelist gitfs_ssl_verify gitfs_update_interval gitfs_user"),
    obeyed(Both, &[Pillar], "git_pillar_base git_pillar_branch git_pillar_env git_pillar_fallback git_pillar_includes \
        git_pillar_insecure_auth git_pillar_passphrase git_pillar_password git_pillar_privkey git_pillar_proxy \
        git_pillar_ref_types git_pillar_refspecs git_pillar_root git_pillar_ssl_verify git_pillar_update_interval \
        git_pillar_user nacl.config pillar_dirs"),
    obeyed(Both, &[Top], "master_tops master_tops_first top_dirs"),
    obeyed(Both, &[Jobs], "autoload_dynamic_modules beacons_dirs clean_dynamic_modules extension_modules extmod_blacklist \
        extmod_whitelist grains_dirs module_dirs proxy_dirs python_interpreter render_dirs returner_dirs sdb_dirs serializers_dirs \
        states_dirs utils_dirs"),
    obeyed(Both, &[], "roster_dirs runner_dirs vault"),
    obeyed(Both, &[Pillar], "decrypt_pillar decrypt_pillar_default decrypt_pillar_delimiter exclude_ext_pillar \
        ext_pillar ext_pillar_first gpg_keydir pillar_includes_override_sls pillar_merge_lists pillar_opts \
        pillar_roots pillar_safe_render_error pillar_source_merging_strategy"),

    obeyed(MasterFile, &[Ssh, Master, Publish], "audit_log read_only"),
    obeyed(MasterFile, &[Ssh, Master], "peer reactor reactor_worker_hwm reactor_worker_threads"),
    obeyed(MasterFile, &[Ssh], "accept_new_host_keys ignore_host_keys known_hosts_file no_host_keys roster \
        roster_defaults roster_dir roster_domain roster_file roster_order ssh_scan_ports ssh_scan_timeout \
        ssh_batch_size ssh_config_file ssh_deadline ssh_grains \
        ssh_identities_only ssh_key_deploy ssh_known_hosts_file ssh_list_nodegroups ssh_max_failures ssh_max_procs \
        ssh_minion_opts ssh_options ssh_passwd ssh_port ssh_priv ssh_priv_passwd ssh_remote_port_forwards \
        ssh_run_pre_flight ssh_sudo ssh_sudo_passwd ssh_sudo_passwd_file ssh_sudo_user ssh_transport ssh_tty \
        ssh_use_home_key ssh_user ssh_wipe rand_thin_dir thin_dir"),
    obeyed(MasterFile, &[], "batch_safe_limit batch_safe_size batch_wait delimiter gather_job_timeout payload_bundle \
        regen_thin salt_cp_chunk_size sign_in_timeout ssh_ask_sudo_pass ssh_askpass ssh_grain_cache_time ssh_keepalive \
        ssh_keepalive_count_max ssh_keepalive_interval ssh_log_file ssh_max_output ssh_persist ssh_stream ssh_timeout \
        ssh_update_roster worker_threads"),
    obeyed(MasterFile, &[Master], "allow_minion_key_revoke auth_events auto_accept autoreject_file autosign_file \
        autosign_grains_dir autosign_timeout drop_messages_signature_fail enforce_mine_cache file_recv \
        file_recv_max_size interface master_id master_pubkey_signature master_sign_pubkey master_use_pubkey_signature \
        max_minions mine_get minion_data_cache minion_data_cache_events permissive_pki_access publish_session \
        publish_signing_algorithm publisher_acl publisher_acl_blacklist request_server_ttl \
        require_minion_sign_messages ret_port sudo_acl zmq_filtering"),
    obeyed(MasterFile, &[Master], "event_return event_return_blacklist event_return_whitelist peer_run presence_events \
        schedule"),
    obeyed(Both, &[], "loop_interval rawfile_json rawfile_json.* returner.pgjsonb returner.pgjsonb.* returner.postgres \
        returner.postgres.* syslog syslog.* webhook webhook.*"),
    obeyed(MasterFile, &[], "api_logfile api_pidfile auth.pam.confdir auth.pam.service external_auth \
        netapi_enable_clients permissive_acl rest_cherrypy sharedsecret token_expire token_file"),
    obeyed(MasterFile, &[], "exec_deadline exec_max_failures exec_stream ssh_batch_wait ssh_preview_target ssh_subset"),
    obeyed(Both, &[], "dry_run fail_on_drift"),
    obeyed(MasterFile, &[Master, Keys], "preserve_minion_cache rotate_aes_key"),
    obeyed(MasterFile, &[Master, Jobs], "job_cache keep_jobs keep_jobs_seconds"),

    obeyed(MinionFile, &[Minion], "always_verify_signature autosign_grains enable_legacy_startup_events \
        encryption_algorithm grains_refresh_every master master_failback master_finger master_port master_shuffle \
        master_type mine_enabled mine_interval minion_sign_messages multifunc_ordered process_count_max random_master \
        signing_algorithm sls_list start_event_grains startup_states top_file verify_master_pubkey_sign"),
    obeyed(Both, &[], "proxy proxy_always_alive proxy_merge_grains_in_module"),
    obeyed(MinionFile, &[Minion, Call], "id_function local minion_id_caching minion_id_lowercase \
        minion_id_remove_domain"),
    obeyed(MinionFile, &[], "acceptance_wait_time acceptance_wait_time_max auth_timeout enable_fqdns_grains \
        enable_gpu_grains enable_lspci http_connect_timeout http_request_timeout master_alive_interval \
        master_failback_interval max_output pkg_lock_timeout random_reauth_delay random_startup_delay recon_default \
        recon_max request_channel_timeout"),
    obeyed(MinionFile, &[Jobs], "aliases.file backup_mode ca_bundle cmd_blacklist_glob cmd_safe cmd_whitelist_glob \
        docker.url docker.version grains grains_deep_merge hosts.file iptables.save_filters no_proxy obfuscate_templates proxy_host \
        proxy_password proxy_port proxy_username return venv_bin verify_ssl"),

    refused(Both, &[Files], "only file_roots and git are served",
        "fileserver_backend=roots|git|gitfs hgfs_remotes svnfs_remotes disable_fileservers"),
    refused(Both, &[Files], "links that stay inside file_roots would be served",
        "fileserver_followsymlinks=true fileserver_ignoresymlinks"),
    refused(Both, &[Pillar], "gpg and nacl would still decrypt, and nothing else would", "decrypt_pillar_renderers=gpg|nacl"),
    refused(Both, &[Pillar], "those external pillars would be used", "disable_pillars"),
    refused(Both, &[States, Pillar], "files would be rendered in another way",
        "disable_renders use_yamlloader_old"),
    refused(Both, &[Ssh, Master, Minion, Publish], "algorithms would not be restricted", "fips_mode"),
    refused(Both, &[Master, Minion], "no engine would run", "engines"),
    refused(MinionFile, &[Minion], "only a master or `natron ssh --watch` reacts to events", "reactor"),
    refused(Both, &[Master, Minion], "masters are found only by their names", "discovery"),
    refused(Both, &[Master, Jobs], "those kinds of target would still match", "disable_matchers"),

    refused(MasterFile, &[Master, Jobs, History], "results would not be stored there",
        "ext_job_cache master_job_cache=local_cache"),
    refused(MasterFile, &[Master, Keys, Module("mine")], "grains, pillars and the mine are kept only in cachedir",
        "cache=localfs pillar.cache_driver=localfs"),
    refused(MasterFile, &[Master, Keys], "keys are kept only in this master's pki_dir",
        "cluster_id cluster_peers cluster_pki_dir keys.cache_driver=localfs_key"),
    refused(MasterFile, &[Master], "a private key cannot have a passphrase", "key_pass signing_key_pass"),
    refused(MasterFile, &[Master], "keys are always checked; `auto_accept` accepts new ones", "open_mode"),
    refused(MasterFile, &[Master, Publish], "the roster's hosts would be left out", "enable_ssh_minions"),
    refused(MasterFile, &[Master], "those events would not be fired", "fileserver_events"),
    refused(MasterFile, &[Master], "version 3 of the protocol would be let in", "minimum_auth_version=0|1|2|3"),
    refused(MasterFile, &[Ssh], "those would be usable", "disable_rosters disable_wrappers"),
    refused(MasterFile, &[Runners], "those runners would be usable", "disable_runners"),

    refused(MinionFile, &[Jobs], "jobs would run directly, as the minion's own user",
        "module_executors=direct_call sudo_user"),
    refused(MinionFile, &[Jobs], "the grains would be other than asked for", "disable_grains fibre_channel_grains \
        grain_opts iscsi_grains metadata_server_grains nvme_grains"),
    refused(MinionFile, &[Jobs], "returns would not be stored there", "ext_job_cache"),
    refused(MinionFile, &[Named], "the usual modules would be used", "providers"),
    refused(MinionFile, &[Module("pkg")], "the usual package manager would be used", "yum_provider"),
    refused(MinionFile, &[States], "no snapshot would be taken", "snapper_states"),
    refused(MinionFile, &[States, Module("cp")], "larger downloads would be taken", "http_max_body=107374182400"),
    refused(MinionFile, &[Jobs], "jobs could take more memory", "modules_max_memory=-1"),
    refused(MinionFile, &[Minion], "the minion would take its files from the master", "file_client=remote"),
    refused(MinionFile, &[Call], "`natron call --local` never asks a master", "use_master_when_local"),
    refused(MinionFile, &[Minion, Call], "other keys and another cache would be used", "append_minionid_config_dirs"),
    refused(MinionFile, &[Minion], "the master's external pillars would lack those values", "pass_to_ext_pillars"),
    refused(MinionFile, &[Minion], "the master would get other returns than asked for",
        "mine_return_job pub_ret=true"),
    refused(MinionFile, &[Minion], "a proxy's modules would not find those in `__opts__`",
        "add_proxymodule_to_opts proxy_merge_pillar_in_opts"),
    refused(MinionFile, &[Minion], "the system would pick the address and the ports",
        "source_address source_interface_name source_publish_port source_ret_port"),

    ignored(Both, "They only adjust a file server or pillar that is refused", "hgfs_* minionfs_* s3fs_* \
        svnfs_* fileserver_verify_config"),
    ignored(Both, "The system's git fetches whole histories, under a lock that cannot go stale", "git_pillar_* gitfs_* \
        pillar_gitfs_ssl_verify"),
    ignored(Both, "They only adjust something else that is refused", "beacons_before_connect cluster_* \
        event_return_* master_job_cache.* reactor_* scheduler_before_connect \
        snapper_states_config thorium_* thoriumenv"),
    ignored(Both, "What they adjust fails when a job, file or flag names it", "disable_returners docker.* \
        master_roots on_demand_ext_pillar outputter_dirs pass_dir pass_gnupghome pass_strict_fetch \
        pass_variable_prefix queue_dirs range_server resource_index_* resource_pillar_key \
        sqlite_queue_dir cache_jobs \
        update_restart_services update_url"),
    ignored(Both, "They are for Salt's other programs: cloud and spm", "bootstrap_delay rest_timeout rosters spm_* userdata_template"),
    ignored(Both, "A proxy logs in again when it must, and reads `mine_functions` from its pillar", "metaproxy \
        proxy_deep_merge_pillar_in_opts proxy_keep_alive proxy_keep_alive_interval proxy_merge_* proxy_mines_pillar"),
    ignored(Both, "They are for Windows", "win_gitrepos win_repo win_repo_* winrepo_*"),
    ignored(Both, "They are for logging users in, which is refused if one of them would change how", "client_acl_verify \
        django_auth_* eauth_* keep_acl_in_token netapi_* token_expire_user_override"),
    ignored(Both, "Only plain Python files are loaded, and the thin is one static program", "cython_enable \
        enable_zip_modules \
        lazy_loader_strict_matching min_extra_mods optimization_order relenv saltpip_* ssh_ext_alternatives \
        thin_exclude_saltexts thin_extra_mods thin_saltext_allowlist thin_saltext_blocklist yaml_utf8"),
    ignored(Both, "natron always does the safer thing: it signs and checks jobs, checks keys, and fails on what does \
        not decrypt", "auth_mode disable_aes_with_tls gpg_decrypt_must_succeed open_mode sign_pub_messages verify_env"),
    ignored(Both, "Files, grains and pillars are read when they are needed", "con_cache fileserver_interval \
        fileserver_list_cache_time gpg_cache gpg_cache_* grains_cache grains_cache_expiration grains_refresh_pre_exec \
        key_cache memcache_* minion_pillar_cache pillar_cache pillar_cache_* roots_update_interval skip_grains"),
    ignored(Both, "A minion keeps trying, and notices a lost master by `master_alive_interval`", "auth_retries \
        auth_safemode auth_tries master_tries master_uri_format minion_restart_command ping_interval ping_on_rotate \
        recon_randomize rejected_retry request_channel_tries resolve_dns_fallback restart_on_error retry_dns \
        retry_dns_count return_retry_* tcp_authentication_retries tcp_keepalive tcp_keepalive_* tcp_reconnect_backoff"),
    ignored(Both, "A syndic sends each return at once, to the master of its job, until that has taken it", "syndic_*"),
    ignored(Both, "They tune Salt's processes, sockets and buffers", "cache_sreqs event_match_type \
        event_publisher_niceness file_buffer_size fileserver_update_niceness ipc_mode ipc_write_buffer \
        ipc_write_timeout maintenance_interval maintenance_niceness master_async_mworker \
        master_mworker_max_inflight max_event_size max_open_files minion_jid_queue_hwm multiprocessing mworker_* \
        pub_hwm pub_server_* publish_drain_timeout publish_timeout req_server_niceness sock_pool_size tcp_master_* \
        tcp_pub_port tcp_pull_port worker_pools worker_pools_enabled zmq_backlog zmq_monitor"),
    ignored(Both, "They shape logs, colours, statistics and the details of records", "archive_jobs \
        auth_events_autosign_grains auth_events_pend_autosign_grains color_theme detect_remote_minions \
        job_cache_store_endtime key_logfile log_datefmt log_datefmt_* log_fmt_* log_granular_levels log_levels \
        log_rotate_* master_stats master_stats_event_iter metrics remote_minions_port runner_returns strip_colors \
        tracing unique_jid"),
    ignored(Both, "The outcome is the same either way", "pillar_version ssh_merge_pillar state_aggregate \
        systemd.scope use_os_truststore use_superseded"),
    ignored(Both, "Salt does not act on them either", "dummy_pub enable_whitelist_modules password \
        request_server_aes_session search serial username"),
];
