//! rabbitmqctl and rabbitmq-plugins, as RabbitMQ 3.8 and later have them.

use crate::base::{Error, Map, Result, Value, json, map, text};
use crate::engine::args;
use crate::host::{Host, Observer, Tool};
use crate::modules::common::Given;

args! {
    pub struct Server {
        /// The user who runs RabbitMQ's tools.
        pub runas: Given<String> = None,
    }

    pub struct Upstream {
        /// The upstream's name.
        pub name: String,
        /// Its AMQP address, or several.
        uri: Value,
        /// The most messages that may wait to be acknowledged.
        prefetch_count: Option<u64> = None,
        /// Seconds before it reconnects.
        reconnect_delay: Option<u64> = None,
        /// `on-confirm`, `on-publish` or `no-ack`.
        ack_mode: Option<String> = None,
        /// Pass on the user ids that the upstream has checked.
        trust_user_id: Option<bool> = None,
        /// The upstream's exchange.
        exchange: Option<String> = None,
        /// The most links that a message may cross.
        max_hops: Option<u64> = None,
        /// Milliseconds until the upstream's queue is removed, once the link is lost.
        expires: Option<u64> = None,
        /// Milliseconds that a message lasts in that queue.
        message_ttl: Option<u64> = None,
        /// That queue's `x-ha-policy`.
        ha_policy: Option<String> = None,
        /// The upstream's queue.
        queue: Option<String> = None,
        pub server: Server,
    }
}

pub const ANYONE: Server = Server { runas: Given(None) };

pub fn json_text(value: &Value) -> String {
    value.as_str().map_or_else(|| json::to_string(value, &json::Style::default()), Into::into)
}

impl Server {
    fn tool(&self, program: &str) -> Result<Tool> {
        let (tool, user) = (Tool::new(program).env("LC_ALL", "C.UTF-8"), self.runas.0.as_deref());
        // For root, Debian's wrapper hands the arguments to a shell, which expands `$` and `\` in them.
        let is_wrapped = program == "rabbitmqctl" && Observer.exists("/usr/lib/rabbitmq/bin/rabbitmqctl");
        let is_root = Observer.own_ids().0 == 0 && user.is_none_or(|user| user == "root");
        let user = if is_wrapped && is_root && Observer.user("rabbitmq").is_some() { Some("rabbitmq") } else { user };
        let tool = tool.with(|command| command.cwd = Some("/".into()));
        user.map_or(Ok(tool.clone()), |user| tool.run_by(user))
    }

    /// `options` are our own words and the values of options.
    fn ctl(&self, options: &[&str], operands: &[&str]) -> Result<Tool> {
        Ok(self.tool("rabbitmqctl")?.args(options).args((!operands.is_empty()).then_some("--")).operands(operands))
    }

    pub fn ask(&self, host: &Observer, options: &[&str], operands: &[&str]) -> Result<String> {
        Ok(host.consult(self.ctl(options, operands)?)?.checked()?.trim_end().into())
    }

    pub fn change(&self, host: &Host, options: &[&str], operands: &[&str]) -> Result<String> {
        Ok(host.perform(self.ctl(options, operands)?)?.checked()?.trim_end().into())
    }

    fn json(&self, host: &Observer, options: &[&str], operands: &[&str]) -> Result<Value> {
        let printed = self.ask(host, &[options, &["--formatter=json"]].concat(), operands)?;
        json::parse(&printed).map_err(|error| error.at(format_args!("The answer of rabbitmqctl {}", options[0])))
    }

    /// A listing's rows by one of their columns.
    pub fn table(&self, host: &Observer, options: &[&str], operands: &[&str], key: &str) -> Result<Map> {
        let row = |row: &Value| row.as_map().cloned().and_then(|mut row| Some((row.shift_remove(key)?, row.into())));
        let rows = self.json(host, options, operands)?.as_list().and_then(|rows| rows.iter().map(row).collect());
        rows.ok_or_else(|| Error::execution(format!("rabbitmqctl {} gave no list with a {key}", options[0])))
    }

    /// Each with its tags.
    pub fn users(&self, host: &Observer) -> Result<Map> {
        let users = self.table(host, &["list_users"], &[], "user")?.into_iter();
        Ok(users.map(|(name, row)| (name, row.get("tags").cloned().unwrap_or_default())).collect())
    }

    pub fn vhosts(&self, host: &Observer) -> Result<Map> {
        self.table(host, &["list_vhosts"], &[], "name")
    }

    pub fn permissions_of(&self, host: &Observer, user: &str) -> Result<Map> {
        self.table(host, &["list_user_permissions"], &[user], "vhost")
    }

    pub fn policies(&self, host: &Observer, vhost: &str) -> Result<Map> {
        let about = |row: Value| {
            let [pattern, apply_to, definition, priority] =
                ["pattern", "apply-to", "definition", "priority"].map(|key| row.get(key).map(json_text));
            map! { "pattern" => pattern, "apply_to" => apply_to, "definition" => definition, "priority" => priority }
        };
        let rows = self.table(host, &["list_policies", "-p", vhost], &[], "name")?;
        Ok(rows.into_iter().map(|(name, row)| (name, about(row).into())).collect())
    }

    /// Each with its settings, as JSON text.
    pub fn upstreams(&self, host: &Observer) -> Result<Map> {
        let rows = self.json(host, &["list_parameters"], &[])?;
        let is_upstream = |row: &&Value| row.get("component").and_then(Value::as_str) == Some("federation-upstream");
        let rows = rows.as_list().unwrap_or_default().iter().filter(is_upstream);
        Ok(rows.filter_map(|row| Some((row.get("name")?.clone(), json_text(row.get("value")?).into()))).collect())
    }

    pub fn nodes(&self, host: &Observer) -> Result<Vec<Value>> {
        let status = self.json(host, &["cluster_status"], &[])?;
        Ok(["disk_nodes", "ram_nodes"].iter().filter_map(|key| status.get(key)?.as_list()).flatten().cloned().collect())
    }

    fn with_password(&self, action: &str, user: &str, password: &str) -> Result<Tool> {
        check_password(password)?;
        Ok(self.ctl(&[action], &[user])?.stdin(format!("{password}\n")))
    }

    /// For `add_user` and `change_password`.
    pub fn set_password(&self, host: &Host, action: &str, user: &str, password: &str) -> Result<String> {
        let said = host.perform(self.with_password(action, user, password)?)?.checked()?;
        Ok(said.lines().filter(|line| line.trim() != "Password:").collect::<Vec<_>>().join("\n"))
    }

    pub fn add_user(&self, host: &Host, user: &str, password: Option<&str>) -> Result<String> {
        let said = self.set_password(host, "add_user", user, password.unwrap_or(&text::random_hex(24)?))?;
        if password.is_none() {
            self.change(host, &["clear_password"], &[user])?;
        }
        Ok(said)
    }

    pub fn accepts(&self, host: &Observer, user: &str, password: &str) -> Result<bool> {
        const REFUSED: i32 = 65;
        let reply = host.consult(self.with_password("authenticate_user", user, password)?)?;
        if reply.status == REFUSED { Ok(false) } else { reply.checked().map(|_| true) }
    }

    pub fn set_policy(
        &self,
        host: &Host,
        vhost: &str,
        operands: [&str; 3],
        priority: i64,
        apply_to: Option<&str>,
    ) -> Result<String> {
        let priority = format!("--priority={priority}");
        self.change(host, &["set_policy", "-p", vhost, &priority, "--apply-to", apply_to.unwrap_or("all")], &operands)
    }

    /// The application is started again whether or not the node could join.
    pub fn join(&self, host: &Host, node: &str, is_in_memory: bool) -> Result<String> {
        self.change(host, &["stop_app"], &[])?;
        let joined =
            self.change(host, if is_in_memory { &["join_cluster", "--ram"] } else { &["join_cluster"] }, &[node]);
        let started = self.change(host, &["start_app"], &[]);
        joined.and_then(|said| started.map(|_| said))
    }

    pub fn plugins(&self, host: &Observer, only_enabled: bool) -> Result<Vec<String>> {
        let listed =
            host.consult(self.tool("rabbitmq-plugins")?.args(["list", "-m"]).flag("-e", only_enabled))?.checked()?;
        Ok(listed
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.contains(' '))
            .map(Into::into)
            .collect())
    }

    pub fn switch_plugin(&self, host: &Host, action: &str, name: &str) -> Result<String> {
        Ok(host.perform(self.tool("rabbitmq-plugins")?.args([action]).operands([name]))?.checked()?.trim_end().into())
    }
}

/// rabbitmqctl reads one line, and trims it.
pub fn check_password(password: &str) -> Result<()> {
    if password.is_empty() || password.trim() != password || password.contains(['\n', '\r']) {
        return Err(Error::execution(
            "A RabbitMQ password must be one line, not empty, and with no space at either end",
        ));
    }
    Ok(())
}

impl Upstream {
    pub fn settings(&self) -> Map {
        let mut settings = map! {
            "uri" => self.uri.clone(), "prefetch-count" => self.prefetch_count,
            "reconnect-delay" => self.reconnect_delay, "ack-mode" => self.ack_mode.clone(),
            "trust-user-id" => self.trust_user_id, "exchange" => self.exchange.clone(), "max-hops" => self.max_hops,
            "expires" => self.expires, "message-ttl" => self.message_ttl, "ha-policy" => self.ha_policy.clone(),
            "queue" => self.queue.clone(),
        };
        settings.retain(|_, value| value.is_truthy());
        settings
    }

    /// The address may hold a password, and `set_parameter` takes it only as an argument. `eval` reads its input.
    pub fn set(&self, host: &Host) -> Result<()> {
        let binary = |text: &str| format!("list_to_binary({:?})", text.as_bytes());
        let words =
            ["/", "federation-upstream", &self.name, &json_text(&self.settings().into()), "rmq-cli"].map(binary);
        let code = format!("rabbit_runtime_parameters:parse_set({}).\n", words.join(", "));
        match host.perform(self.server.ctl(&["eval"], &[])?.stdin(code))?.checked()?.trim() {
            "ok" => Ok(()),
            why => Err(Error::execution(format!("RabbitMQ refused the upstream: {why}"))),
        }
    }
}
