//! `external_auth`: who a user is, and which rules are that user's.

mod backends;
mod failures;
mod pam;
mod tokens;

use std::net::IpAddr;
use std::time::Duration;

use crate::base::config::{Setting, Settings};
use crate::base::job::Request;
use crate::base::pattern::glob_matches;
use crate::base::target::Options;
use crate::base::{Error, ErrorKind, Map, Result, Value};
use crate::engine::orchestrator::MasterCall;
use crate::master::acl::{self, Acl, Caller};
use crate::master::order::ExternalUser;
use backends::Backend;

pub const USUAL_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
const MAX_CREDENTIAL_BYTES: usize = 512;

/// Salt's settings that would change who is let in, or how.
const REFUSED: [&str; 3] = ["eauth_acl_module", "keep_acl_in_token", "token_expire_user_override"];
pub const USUAL_FAILED_LOGINS: usize = 10;

/// Where a login comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Address(IpAddr),
    /// A command on this machine, by its uid.
    Local(u32),
}

impl std::fmt::Display for Origin {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Address(address) => address.fmt(out),
            Self::Local(uid) => write!(out, "the uid {uid}"),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Denial {
    /// The same for every cause, so that it tells a stranger nothing.
    Unauthenticated,
    TooManyFailures,
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        Self::new(
            ErrorKind::LoginRefused,
            match denial {
                Denial::Unauthenticated => "Authentication failed",
                Denial::TooManyFailures => "Too many failed logins; try again later",
            },
        )
    }
}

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
        refuse_any_of(&REFUSED, settings)?;
        if let Some(store) =
            settings.get("eauth_tokens").filter(|it| it.node.to_value().as_str().is_some_and(|it| it != "localfs"))
        {
            return Err(store.fault("is not supported").hint("remove it"));
        }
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
    pub fn log_in(&self, fields: &Map, peer: Origin) -> Result<ExternalUser, Denial> {
        let attempt = self.failures.begin(peer).ok_or(Denial::TooManyFailures)?;
        let Some(user) = self.check(fields, peer) else {
            // Without the name, where a password is often typed by mistake.
            log::warn!("A login from {peer} failed");
            return Err(Denial::Unauthenticated);
        };
        attempt.succeed();
        log::info!("The user {} logged in from {peer} with {}", user.name, user.eauth);
        Ok(user)
    }

    fn check(&self, fields: &Map, peer: Origin) -> Option<ExternalUser> {
        let is_sound = |text: &&str| !text.is_empty() && text.len() <= MAX_CREDENTIAL_BYTES && !text.contains('\0');
        let text = |key: &str| fields.get(key)?.as_str().filter(is_sound);
        let (provider, password) = (self.provider(text("eauth")?)?, text("password")?);
        let name = text("username").filter(|name| !name.contains(char::is_control) && !name.starts_with('-'))?;
        let is_right =
            provider.backend.verify(name, password, peer).inspect_err(|error| log::error!("{error}")).ok()?;
        is_right.then(|| self.user(provider, name))?
    }

    /// A token holds only a name, so the groups and the rules are those of today.
    pub fn user_of(&self, token: &str) -> Result<ExternalUser, Denial> {
        let user = self.tokens.find(token).and_then(|record| self.user(self.provider(&record.eauth)?, &record.name));
        user.ok_or(Denial::Unauthenticated)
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

impl ExternalUser {
    pub fn authorize(&self, call: &MasterCall) -> Result<()> {
        if acl::allows_on_master(&self.rules, call)? {
            return Ok(());
        }
        let what = format!("call the {} function {}", call.family.name(), call.function);
        Err(acl::refusal(&self.name, &what).hint("see `external_auth`"))
    }
}

pub fn refuse_any_of(keys: &[&str], settings: &Settings) -> Result<()> {
    let set = keys.iter().filter_map(|key| settings.get(key)).find(|it| it.node.to_value().is_truthy());
    set.map_or(Ok(()), |setting| Err(setting.fault("is not supported").hint("remove it")))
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
