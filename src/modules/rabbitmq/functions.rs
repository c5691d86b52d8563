//! `rabbitmq.*`

use super::system::{Server, Upstream, json_text};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, Rest, functions};
use crate::modules::common::Given;

functions! {
    struct Named {
        /// Its name.
        name: String,
    }

    struct Vhost {
        /// The virtual host.
        vhost: String,
    }

    struct Queues {
        server: Server,
        /// rabbitmqctl's columns. The first gives the keys.
        args: Rest<String>,
    }

    /// Return the node's status, as text.
    struct Status as "rabbitmq.status", Reads => status { server: Server }

    /// Return the cluster's status, as text.
    struct ClusterStatus as "rabbitmq.cluster_status", Reads => cluster_status { server: Server }

    /// Stop RabbitMQ, and leave its Erlang node running.
    struct StopApp as "rabbitmq.stop_app" => stop_app { server: Server }

    /// Start RabbitMQ on its Erlang node.
    struct StartApp as "rabbitmq.start_app" => start_app { server: Server }

    /// Take the node out of its cluster, and discard its data.
    struct Reset as "rabbitmq.reset" => reset { server: Server }

    /// Discard the node's data, whatever state its cluster is in.
    struct ForceReset as "rabbitmq.force_reset" => force_reset { server: Server }

    /// Join a cluster. This discards the node's own data.
    struct JoinCluster as "rabbitmq.join_cluster" => join_cluster {
        /// The host of a node that is in the cluster.
        host: String,
        /// The part of that node's name before the `@`.
        user: String = "rabbit",
        /// Join as a RAM node.
        ram_node: bool = false,
        server: Server,
    }

    /// Return each user's tags.
    struct ListUsers as "rabbitmq.list_users", Reads => list_users { server: Server }

    /// List the virtual hosts.
    struct ListVhosts as "rabbitmq.list_vhosts", Reads => list_vhosts { server: Server }

    /// Return each federation upstream's settings, as JSON text.
    struct ListUpstreams as "rabbitmq.list_upstreams", Reads => list_upstreams { server: Server }

    /// Return whether a user exists.
    struct UserExists as "rabbitmq.user_exists", Reads => user_exists { named: Named, server: Server }

    /// Return whether a virtual host exists.
    struct VhostExists as "rabbitmq.vhost_exists", Reads => vhost_exists { named: Named, server: Server }

    /// Return whether a federation upstream exists.
    struct UpstreamExists as "rabbitmq.upstream_exists", Reads => upstream_exists { named: Named, server: Server }

    /// Add a user.
    struct AddUser as "rabbitmq.add_user" => add_user {
        named: Named,
        /// The password. Without one, no password is accepted.
        password: Option<String> = None,
        server: Server,
    }

    /// Remove a user.
    struct DeleteUser as "rabbitmq.delete_user" => delete_user { named: Named, server: Server }

    /// Set a user's password.
    struct ChangePassword as "rabbitmq.change_password" => change_password {
        named: Named,
        /// The password.
        password: String,
        server: Server,
    }

    /// Remove a user's password.
    struct ClearPassword as "rabbitmq.clear_password" => clear_password { named: Named, server: Server }

    /// Return whether a password is a user's.
    struct CheckPassword as "rabbitmq.check_password", Reads => check_password {
        named: Named,
        /// The password.
        password: String,
        server: Server,
    }

    /// Replace a user's tags.
    struct SetUserTags as "rabbitmq.set_user_tags" => set_user_tags {
        named: Named,
        /// The tags.
        tags: OneOrMany<String>,
        server: Server,
    }

    /// Add a virtual host.
    struct AddVhost as "rabbitmq.add_vhost" => add_vhost { vhost: Vhost, server: Server }

    /// Remove a virtual host, with all that is in it.
    struct DeleteVhost as "rabbitmq.delete_vhost" => delete_vhost { vhost: Vhost, server: Server }

    /// Set what a user may do in a virtual host.
    struct SetPermissions as "rabbitmq.set_permissions" => permit {
        vhost: Vhost,
        /// The user.
        user: String,
        /// A pattern for what the user may configure.
        conf: String = ".*",
        /// For what the user may write to.
        write: String = ".*",
        /// For what the user may read.
        read: String = ".*",
        server: Server,
    }

    /// Return each user's permissions in a virtual host.
    struct ListPermissions as "rabbitmq.list_permissions", Reads => list_permissions { vhost: Vhost, server: Server }

    /// Return a user's permissions in each virtual host.
    struct ListUserPermissions as "rabbitmq.list_user_permissions", Reads => list_user_permissions { named: Named, server: Server }

    /// Describe the queues of the virtual host `/`.
    struct ListQueues as "rabbitmq.list_queues", Reads => list_queues { queues: Queues }

    /// Describe the queues of a virtual host.
    struct ListQueuesVhost as "rabbitmq.list_queues_vhost", Reads => list_queues_vhost { vhost: Vhost, queues: Queues }

    /// Describe a virtual host's policies.
    struct ListPolicies as "rabbitmq.list_policies", Reads => list_policies {
        /// The virtual host.
        vhost: String = "/",
        server: Server,
    }

    /// Return whether a policy exists.
    struct PolicyExists as "rabbitmq.policy_exists", Reads => policy_exists { vhost: Vhost, named: Named, server: Server }

    /// Add or replace a policy.
    struct SetPolicy as "rabbitmq.set_policy" => set_policy {
        vhost: Vhost,
        named: Named,
        /// A regular expression for the queues and exchanges that it is for.
        pattern: String,
        /// Its settings, as a dict or JSON text.
        definition: Value,
        /// The highest of those that match wins.
        priority: Option<i64> = None,
        server: Server,
        /// `queues`, `exchanges` or `all`.
        apply_to: Given<String> = None,
    }

    /// Remove a policy.
    struct DeletePolicy as "rabbitmq.delete_policy" => delete_policy { vhost: Vhost, named: Named, server: Server }

    /// List the plugins.
    struct ListAvailablePlugins as "rabbitmq.list_available_plugins", Reads => list_available_plugins { server: Server }

    /// List the plugins that are enabled.
    struct ListEnabledPlugins as "rabbitmq.list_enabled_plugins", Reads => list_enabled_plugins { server: Server }

    /// Return whether a plugin is enabled.
    struct PluginIsEnabled as "rabbitmq.plugin_is_enabled", Reads => plugin_is_enabled { named: Named, server: Server }

    /// Enable a plugin.
    struct EnablePlugin as "rabbitmq.enable_plugin" => enable_plugin { named: Named, server: Server }

    /// Disable a plugin.
    struct DisablePlugin as "rabbitmq.disable_plugin" => disable_plugin { named: Named, server: Server }

    /// Add or replace a federation upstream.
    struct SetUpstream as "rabbitmq.set_upstream" => set_upstream { upstream: Upstream }

    /// Remove a federation upstream.
    struct DeleteUpstream as "rabbitmq.delete_upstream" => delete_upstream { named: Named, server: Server }
}

fn under(key: &str, said: Result<String>) -> Result<Map> {
    Ok(map! { key => said? })
}

impl Queues {
    fn list(&self, cx: &Ctx, vhost: &str) -> Result<Map> {
        let columns: Vec<_> = self.args.0.iter().map(String::as_str).collect();
        let listed = self.server.ask(cx.host(), &["list_queues", "--silent", "-p", vhost], &columns)?;
        let row = |line: &str| match line.split_once('\t') {
            Some((key, rest)) => (key.into(), rest.split('\t').collect()),
            None => (line.into(), "".into()),
        };
        Ok(listed.lines().map(row).collect())
    }
}

fn status(args: Status, cx: &Ctx) -> Result<String> {
    args.server.ask(cx.host(), &["status"], &[])
}

fn cluster_status(args: ClusterStatus, cx: &Ctx) -> Result<String> {
    args.server.ask(cx.host(), &["cluster_status"], &[])
}

fn stop_app(args: StopApp, cx: &Ctx) -> Result<String> {
    args.server.change(cx.host(), &["stop_app"], &[])
}

fn start_app(args: StartApp, cx: &Ctx) -> Result<String> {
    args.server.change(cx.host(), &["start_app"], &[])
}

fn reset(args: Reset, cx: &Ctx) -> Result<String> {
    args.server.change(cx.host(), &["reset"], &[])
}

fn force_reset(args: ForceReset, cx: &Ctx) -> Result<String> {
    args.server.change(cx.host(), &["force_reset"], &[])
}

fn join_cluster(args: JoinCluster, cx: &Ctx) -> Result<Map> {
    under("Join", args.server.join(cx.host(), &format!("{}@{}", args.user, args.host), args.ram_node))
}

fn list_users(args: ListUsers, cx: &Ctx) -> Result<Map> {
    // Salt has no tags as one empty tag.
    let shown = |tags: Value| if tags.is_truthy() { tags } else { vec![""].into() };
    Ok(args.server.users(cx.host())?.into_iter().map(|(name, tags)| (name, shown(tags))).collect())
}

fn list_vhosts(args: ListVhosts, cx: &Ctx) -> Result<Value> {
    Ok(args.server.vhosts(cx.host())?.into_keys().collect())
}

fn list_upstreams(args: ListUpstreams, cx: &Ctx) -> Result<Map> {
    args.server.upstreams(cx.host())
}

fn user_exists(args: UserExists, cx: &Ctx) -> Result<bool> {
    Ok(args.server.users(cx.host())?.contains_key(&*args.named.name))
}

fn vhost_exists(args: VhostExists, cx: &Ctx) -> Result<bool> {
    Ok(args.server.vhosts(cx.host())?.contains_key(&*args.named.name))
}

fn upstream_exists(args: UpstreamExists, cx: &Ctx) -> Result<bool> {
    Ok(args.server.upstreams(cx.host())?.contains_key(&*args.named.name))
}

fn add_user(args: AddUser, cx: &Ctx) -> Result<Map> {
    under("Added", args.server.add_user(cx.host(), &args.named.name, args.password.as_deref()))
}

fn delete_user(args: DeleteUser, cx: &Ctx) -> Result<Map> {
    under("Deleted", args.server.change(cx.host(), &["delete_user"], &[&args.named.name]))
}

fn change_password(args: ChangePassword, cx: &Ctx) -> Result<Map> {
    under("Password Changed", args.server.set_password(cx.host(), "change_password", &args.named.name, &args.password))
}

fn clear_password(args: ClearPassword, cx: &Ctx) -> Result<Map> {
    under("Password Cleared", args.server.change(cx.host(), &["clear_password"], &[&args.named.name]))
}

fn check_password(args: CheckPassword, cx: &Ctx) -> Result<bool> {
    args.server.accepts(cx.host(), &args.named.name, &args.password)
}

fn set_user_tags(args: SetUserTags, cx: &Ctx) -> Result<Map> {
    let operands: Vec<_> = [&args.named.name].into_iter().chain(&args.tags.0).map(String::as_str).collect();
    under("Tag(s) set", args.server.change(cx.host(), &["set_user_tags"], &operands))
}

fn add_vhost(args: AddVhost, cx: &Ctx) -> Result<Map> {
    under("Added", args.server.change(cx.host(), &["add_vhost"], &[&args.vhost.vhost]))
}

fn delete_vhost(args: DeleteVhost, cx: &Ctx) -> Result<Map> {
    under("Deleted", args.server.change(cx.host(), &["delete_vhost"], &[&args.vhost.vhost]))
}

fn permit(args: SetPermissions, cx: &Ctx) -> Result<Map> {
    let operands = [&*args.user, &args.conf, &args.write, &args.read];
    under("Permissions Set", args.server.change(cx.host(), &["set_permissions", "-p", &args.vhost.vhost], &operands))
}

fn list_permissions(args: ListPermissions, cx: &Ctx) -> Result<Map> {
    args.server.table(cx.host(), &["list_permissions", "-p", &args.vhost.vhost], &[], "user")
}

fn list_user_permissions(args: ListUserPermissions, cx: &Ctx) -> Result<Map> {
    args.server.permissions_of(cx.host(), &args.named.name)
}

fn list_queues(args: ListQueues, cx: &Ctx) -> Result<Map> {
    args.queues.list(cx, "/")
}

fn list_queues_vhost(args: ListQueuesVhost, cx: &Ctx) -> Result<Map> {
    args.queues.list(cx, &args.vhost.vhost)
}

fn list_policies(args: ListPolicies, cx: &Ctx) -> Result<Map> {
    let policies = args.server.policies(cx.host(), &args.vhost)?;
    Ok(if policies.is_empty() {
        policies
    } else {
        map! { args.vhost => policies }
    })
}

fn policy_exists(args: PolicyExists, cx: &Ctx) -> Result<bool> {
    Ok(args.server.policies(cx.host(), &args.vhost.vhost)?.contains_key(&*args.named.name))
}

fn set_policy(args: SetPolicy, cx: &Ctx) -> Result<Map> {
    let (operands, priority) =
        ([&*args.named.name, &args.pattern, &json_text(&args.definition)], args.priority.unwrap_or(0));
    under("Set", args.server.set_policy(cx.host(), &args.vhost.vhost, operands, priority, args.apply_to.0.as_deref()))
}

fn delete_policy(args: DeletePolicy, cx: &Ctx) -> Result<Map> {
    under("Deleted", args.server.change(cx.host(), &["clear_policy", "-p", &args.vhost.vhost], &[&args.named.name]))
}

fn list_available_plugins(args: ListAvailablePlugins, cx: &Ctx) -> Result<Vec<String>> {
    args.server.plugins(cx.host(), false)
}

fn list_enabled_plugins(args: ListEnabledPlugins, cx: &Ctx) -> Result<Vec<String>> {
    args.server.plugins(cx.host(), true)
}

fn plugin_is_enabled(args: PluginIsEnabled, cx: &Ctx) -> Result<bool> {
    Ok(args.server.plugins(cx.host(), true)?.contains(&args.named.name))
}

fn enable_plugin(args: EnablePlugin, cx: &Ctx) -> Result<Map> {
    under("Enabled", args.server.switch_plugin(cx.host(), "enable", &args.named.name))
}

fn disable_plugin(args: DisablePlugin, cx: &Ctx) -> Result<Map> {
    under("Disabled", args.server.switch_plugin(cx.host(), "disable", &args.named.name))
}

fn set_upstream(args: SetUpstream, cx: &Ctx) -> Result<bool> {
    args.upstream.set(cx.host()).map(|()| true)
}

fn delete_upstream(args: DeleteUpstream, cx: &Ctx) -> Result<bool> {
    args.server.change(cx.host(), &["clear_parameter", "federation-upstream"], &[&args.named.name]).map(|_| true)
}
