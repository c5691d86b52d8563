//! `external_auth`: who a user is, and which rules are that user's.

mod backends;
mod failures;
mod pam;
mod tokens;

use std::net::IpAddr;
use std::time::Duration;

use hyper::StatusCode;

use super::reply::Failure;
use crate::base::config::{Setting, Settings};
use crate::base::job::Request;
use crate::base::pattern::glob_matches;
use crate::base::target::Options;
use crate::base::{Map, Result, Value};
use crate::master::acl::{self, Acl, Caller};
use crate::master::order::ExternalUser;
use backends::Backend;

const USUAL_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
const MAX_CREDENTIAL_BYTES: usize = 512;

pub struct Auth {
    providers: Vec<Provider>,
    /// The rules for `*` are added to a user's own, and do not only stand in for them.
    is_permissive: bool,
    /// For its blacklist.
    acl: Acl,
    target_options: Options,
    failures: failures::Failures,
    pub tokens: tokens::Tokens,
}

struct Provider {
    name: String,
    backend: Backend,
    /// Each for a glob of users, or for a group with `%` after its name.
    grants: Vec<(String, Vec<Value>)>,
}

impl Auth {
    pub fn read(settings: &Settings, max_failed_logins: usize) -> Result<Self> {
        let target_options = Options { nodegroups: settings.map("nodegroups")?, ..Options::default() };
        let sections = settings.get("external_auth").map_or(Ok(Vec::new()), Setting::entries)?;
        let lifetime = settings.seconds("token_expire")?.unwrap_or(USUAL_LIFETIME);
        Ok(Self {
            providers: sections
                .iter()
                .map(|it| Provider::read(it, settings, &target_options))
                .collect::<Result<_>>()?,
            is_permissive: settings.is_on("permissive_acl")?,
            acl: Acl::read(settings, &target_options)?,
            failures: failures::Failures::new(max_failed_logins),
            tokens: tokens::Tokens::new(settings.cache_dir(), lifetime),
            target_options,
        })
    }

    /// `fields` has `eauth`, `username` and `password`.
    pub fn log_in(&self, fields: &Map, peer: IpAddr) -> Result<ExternalUser, Failure> {
        let too_many = || Failure::new(StatusCode::TOO_MANY_REQUESTS, "Too many failed logins; try again later");
        let attempt = self.failures.begin(peer).ok_or_else(too_many)?;
        let Some(user) = self.check(fields, peer) else {
            // Without the name, where a password is often typed by mistake.
            log::warn!("A login from {peer} failed");
            return Err(Failure::unauthenticated());
        };
        attempt.succeed();
        log::info!("The user {} logged in from {peer} with {}", user.name, user.eauth);
        Ok(user)
    }

    fn check(&self, fields: &Map, peer: IpAddr) -> Option<ExternalUser> {
        let is_sound = |text: &&str| !text.is_empty() && text.len() <= MAX_CREDENTIAL_BYTES && !text.contains('\0');
        let text = |key: &str| fields.get(key)?.as_str().filter(is_sound);
        let (provider, password) = (self.provider(text("eauth")?)?, text("password")?);
        let name = text("username").filter(|name| !name.contains(char::is_control) && !name.starts_with('-'))?;
        let is_right =
            provider.backend.verify(name, password, peer).inspect_err(|error| log::error!("{error}")).ok()?;
        is_right.then(|| self.user(provider, name))?
    }

    /// A token holds only a name, so the groups and the rules are those of today.
    pub fn user_of(&self, token: &str) -> Result<ExternalUser, Failure> {
        let user = self.tokens.find(token).and_then(|record| self.user(self.provider(&record.eauth)?, &record.name));
        user.ok_or_else(Failure::unauthenticated)
    }

    pub fn allows_everywhere(&self, user: &ExternalUser, call: &Request) -> Result<bool> {
        Ok(self.acl.with_only(&user.rules, &self.target_options)?.allows_everywhere(&as_caller(user), call))
    }

    fn provider(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name == name)
    }

    /// `None` for one who has no rule, or is on the blacklist.
    fn user(&self, provider: &Provider, name: &str) -> Option<ExternalUser> {
        let groups = provider.backend.groups(name)?;
        let is_own = |who: &str| match who.strip_suffix('%') {
            Some(group) => groups.iter().any(|it| it == group),
            None => who != "*" && (who == name || glob_matches(who, name)),
        };
        let takes_common = self.is_permissive || !provider.grants.iter().any(|(who, _)| is_own(who));
        let grants = provider.grants.iter().filter(|(who, _)| is_own(who) || takes_common && who == "*");
        let rules = grants.flat_map(|(_, rules)| rules.iter().cloned()).collect();
        let user = ExternalUser { name: name.into(), eauth: provider.name.clone(), groups, rules };
        (!user.rules.is_empty() && !self.acl.bars(&as_caller(&user))).then_some(user)
    }
}

fn as_caller(user: &ExternalUser) -> Caller {
    Caller::external(user, rustix::process::geteuid().as_raw())
}

impl Provider {
    fn read(section: &Setting, settings: &Settings, target_options: &Options) -> Result<Self> {
        let (options, users): (Vec<_>, Vec<_>) = section.entries()?.into_iter().partition(|it| it.key.starts_with('^'));
        let backend = Backend::read(section, &options, settings)?;
        let mut grants = Vec::new();
        for user in users {
            if user.key.ends_with('%') && !matches!(backend, Backend::Pam(_)) {
                return Err(user.fault("names a group, but only pam knows of groups"));
            }
            let items: Vec<_> = user.items().into_iter().filter(|item| !item.is_null()).collect();
            items.iter().try_for_each(|item| acl::check_rule(item, target_options))?;
            grants.push((user.key.clone(), items.iter().map(as_spelled).collect::<Result<_>>()?));
        }
        Ok(Self { name: section.key.clone(), backend, grants })
    }
}

/// A rule is made of patterns, so `010` and `yes` must reach the master as they were written.
fn as_spelled(setting: &Setting) -> Result<Value> {
    use crate::base::yaml::Content;
    Ok(match setting.node.content {
        Content::Scalar { .. } => setting.text()?.into(),
        Content::List(_) => setting.items().iter().map(as_spelled).collect::<Result<Vec<_>>>()?.into(),
        Content::Map(_) => {
            let entry = |entry: &Setting| Ok((Value::from(&entry.key), as_spelled(entry)?));
            setting.entries()?.iter().map(entry).collect::<Result<Map>>()?.into()
        }
    })
}
