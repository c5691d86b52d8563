//! `rabbitmq_user.*` states.

use super::states::{from_to, unless_done};
use super::system::{Server, check_password};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, states};
use crate::modules::common::{known, named};

states! {
    /// Have a RabbitMQ user.
    struct Present as "rabbitmq_user.present", Reads {
        /// The user's name.
        name: String,
        /// The password.
        password: Option<String> = None,
        /// Set the password on every run, or remove it if none is given.
        force: bool = false,
        /// All of the user's tags.
        tags: Option<OneOrMany<String>> = None,
        /// For each virtual host, the patterns of what the user may configure, write and read.
        perms: OneOrMany<Map> = None,
        server: Server,
    }

    /// Have no such RabbitMQ user.
    struct Absent as "rabbitmq_user.absent", Reads {
        /// The user's name.
        name: String,
        server: Server,
    }
}

pub enum Action {
    Add,
    SetPassword,
    /// rabbitmqctl's options, and what follows the user's name.
    Other(Vec<String>, Vec<String>),
}

fn words<'a>(all: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    all.into_iter().map(Into::into).collect()
}

impl Present {
    fn permissions(&self) -> Result<Vec<(String, Vec<String>)>> {
        let one = |(vhost, patterns): (&Value, &Value)| {
            let patterns = patterns.as_list().and_then(|it| it.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
            let why = || format!("The perms for {vhost} must be three patterns: configure, write and read");
            Ok((vhost.to_string(), words(patterns.filter(|it| it.len() == 3).ok_or_else(|| Error::execution(why()))?)))
        };
        self.perms.0.iter().flatten().map(one).collect()
    }
}

impl State for Present {
    /// Each with what it adds to `changes`.
    type Plan = Vec<(Action, Map)>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (Self { name, server, .. }, host, permissions) = (self, probe.host(), self.permissions()?);
        self.password.as_deref().map(check_password).transpose()?;
        let (old_tags, mut plan) = (known!(server.users(host)).swap_remove(&**name), Vec::new());
        let exists = old_tags.is_some();
        match &self.password {
            _ if !exists => plan.push((Action::Add, map! { "user" => from_to("", name) })),
            Some(password) if self.force || !server.accepts(host, name, password)? => {
                plan.push((Action::SetPassword, map! { "password" => from_to("", "Set password.") }));
            }
            None if self.force => {
                let change = map! { "password" => from_to("Removed password.", "") };
                plan.push((Action::Other(words(["clear_password"]), Vec::new()), change));
            }
            _ => {}
        }
        let old_tags = words(old_tags.iter().filter_map(Value::as_list).flatten().filter_map(Value::as_str));
        if let Some(tags) = self.tags.as_ref().map(|tags| words(tags.0.iter().flat_map(|it| it.split_whitespace())))
            && !(tags.iter().all(|it| old_tags.contains(it)) && old_tags.iter().all(|it| tags.contains(it)))
        {
            // Salt has no tags as one empty tag.
            let old = if old_tags.is_empty() { words([""]) } else { old_tags };
            plan.push((Action::Other(words(["set_user_tags"]), tags.clone()), map! { "tags" => from_to(old, tags) }));
        }
        let now = if exists && !permissions.is_empty() { server.permissions_of(host, name)? } else { Map::new() };
        let (mut old, mut new) = (Map::new(), Map::new());
        for (vhost, patterns) in permissions {
            let wanted = Value::from(named("configure write read", &patterns));
            if now.get(&*vhost) != Some(&wanted) {
                old.extend(now.get(&*vhost).map(|it| (vhost.as_str().into(), it.clone())));
                new.insert(vhost.as_str().into(), wanted);
                let change = if old.is_empty() {
                    map! { "new" => new.clone() }
                } else {
                    from_to(old.clone(), new.clone())
                };
                plan.push((
                    Action::Other(words(["set_permissions", "-p", &vhost]), patterns),
                    map! { "perms" => change },
                ));
            }
        }
        let comment = match plan.first() {
            None if self.perms.0.is_empty() && self.tags.is_none() => format!("User '{name}' is already present."),
            None => format!("'{name}' is already in the desired state."),
            Some((Action::Add, change)) => {
                let preview = Outcome::pending(format!("User '{name}' is set to be created."), change.clone());
                return Ok(Check::Change(plan, preview));
            }
            Some(_) => {
                let changes = plan.iter().flat_map(|(_, change)| change.clone()).collect();
                return Ok(Check::Change(
                    plan,
                    Outcome::pending(format!("Configuration for '{name}' will change."), changes),
                ));
            }
        };
        Ok(Check::Satisfied(comment))
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Self { name, server, .. }, host, password) = (self, cx.host(), self.password.as_deref());
        for (action, change) in plan {
            match action {
                Action::Add => server.add_user(host, name, password),
                Action::SetPassword => server.set_password(host, "change_password", name, password.unwrap_or_default()),
                Action::Other(options, operands) => {
                    let operands: Vec<_> = [name].into_iter().chain(&operands).map(String::as_str).collect();
                    server.change(host, &options.iter().map(String::as_str).collect::<Vec<_>>(), &operands)
                }
            }?;
            changes.extend(change);
        }
        Ok(format!("'{name}' was configured."))
    }
}

impl State for Absent {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let (exists, it) =
            (known!(self.server.users(probe.host())).contains_key(&*self.name), format!("The user '{}'", self.name));
        let changes = map! { "name" => from_to(&self.name, "") };
        unless_done(!exists, format!("{it} is not present."), format!("{it} will be removed."), changes)
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.server.change(cx.host(), &["delete_user"], &[&self.name])?;
        *changes = plan;
        Ok(format!("The user '{}' was removed.", self.name))
    }
}
