//! `publisher_acl` and `publisher_acl_blacklist`: which local user may publish what. The rules of
//! `external_auth` are in the same language.

use super::autosign::fits;
use super::minion_data::MinionData;
use super::order::ExternalUser;
use super::targeting;
use crate::base::config::{Setting, Settings};
use crate::base::job::Request;
use crate::base::pattern::Regex;
use crate::base::target::{Kind, Options, Target};
use crate::base::yaml::Content;
use crate::base::{Error, ErrorKind, Result, Value};
use crate::engine::orchestrator::MasterCall;

/// As the kernel names it.
#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    pub uid: u32,
    pub groups: Vec<String>,
    /// Root, or the master's own user.
    pub is_owner: bool,
}

impl Caller {
    /// `uid` is that of the process which asks for the user.
    pub fn external(user: &ExternalUser, uid: u32) -> Self {
        Self { name: user.name.clone(), uid, groups: user.groups.clone(), is_owner: false }
    }
}

pub struct Acl {
    /// Each for a pattern of users, or for a group with `%` after its name.
    grants: Vec<(String, Vec<Rule>)>,
    barred_users: Vec<String>,
    barred_functions: Vec<String>,
    pub applies_to_sudo: bool,
    /// The setting that the grants come from.
    source: &'static str,
}

struct Rule {
    /// `None` for all.
    minions: Option<Target>,
    functions: Vec<Function>,
}

struct Function {
    name: Regex,
    /// One must fit, unless there is none.
    forms: Vec<Form>,
}

/// `None` stands for any value, but the argument must be given.
#[derive(Default)]
struct Form {
    positional: Vec<Option<Regex>>,
    named: Vec<(String, Option<Regex>)>,
}

pub enum Scope {
    AnyMinion,
    /// Only the minions that were checked.
    TheseMinions,
}

impl Acl {
    pub fn read(settings: &Settings, options: &Options) -> Result<Self> {
        let entries = |key| settings.get(key).map_or(Ok(Vec::new()), Setting::entries);
        let mut acl = Self {
            grants: Vec::new(),
            barred_users: Vec::new(),
            barred_functions: Vec::new(),
            applies_to_sudo: settings.is_on("sudo_acl")?,
            source: "publisher_acl",
        };
        for grant in entries("publisher_acl")? {
            let items = grant.items().into_iter().filter(|item| !item.is_null());
            let rules = items.map(|item| read_rule(&item, options)).collect::<Result<_>>()?;
            acl.grants.push((grant.key.trim().into(), rules));
        }
        for list in entries("publisher_acl_blacklist")? {
            match list.key.as_str() {
                "users" => acl.barred_users = list.list()?,
                "modules" => acl.barred_functions = list.list()?,
                _ => return Err(list.fault("is unknown here").hint("the blacklist has `users` and `modules`")),
            }
        }
        Ok(acl)
    }

    /// The same blacklist, with one external user's rules in place of all grants.
    pub fn with_only(&self, rules: &[Value], options: &Options) -> Result<Self> {
        let rules = rules.iter().map(|rule| read_rule(&external_rule(rule), options)).collect::<Result<_>>()?;
        Ok(Self {
            grants: vec![("*".into(), rules)],
            barred_users: self.barred_users.clone(),
            barred_functions: self.barred_functions.clone(),
            applies_to_sudo: false,
            source: "external_auth",
        })
    }

    pub fn bars(&self, caller: &Caller) -> bool {
        self.barred_users.iter().any(|who| means(who, caller))
    }

    /// For hosts that the master knows nothing of, where a rule with a target cannot be checked.
    pub fn allows_everywhere(&self, caller: &Caller, call: &Request) -> bool {
        !self.bars(caller)
            && !self.barred_functions.iter().any(|pattern| fits(pattern, &call.function))
            && self.rules_of(caller).any(|rule| rule.minions.is_none() && rule.functions.iter().any(|f| f.allows(call)))
    }

    pub fn is_empty(&self) -> bool {
        self.grants.is_empty()
    }

    fn rules_of<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Rule> {
        self.grants.iter().filter(|(who, _)| means(who, caller)).flat_map(|(_, rules)| rules)
    }

    pub fn knows(&self, caller: &Caller) -> bool {
        caller.is_owner || self.rules_of(caller).next().is_some()
    }

    /// Every call must be allowed on all of `minions`, each by one rule.
    pub fn check(&self, caller: &Caller, calls: &[Request], minions: &[String], data: &MinionData) -> Result<Scope> {
        let refuse = |what: String, setting| Err(refusal(&caller.name, &what).hint(format!("see `{setting}`")));
        if self.bars(caller) {
            return refuse("publish jobs".into(), "publisher_acl_blacklist");
        }
        let mut scope = Scope::AnyMinion;
        for call in calls {
            if self.barred_functions.iter().any(|pattern| fits(pattern, &call.function)) {
                return refuse(format!("run {}", call.function), "publisher_acl_blacklist");
            }
            let fitting: Vec<_> =
                self.rules_of(caller).filter(|rule| rule.functions.iter().any(|f| f.allows(call))).collect();
            if caller.is_owner || fitting.iter().any(|rule| rule.minions.is_none()) {
                continue;
            }
            let covers =
                |allowed: &Target| minions.iter().all(|id| targeting::matches(allowed, id, data) == Ok(Some(true)));
            if !fitting.iter().filter_map(|rule| rule.minions.as_ref()).any(covers) {
                return refuse(format!("run {} with these arguments on these minions", call.function), self.source);
            }
            scope = Scope::TheseMinions;
        }
        Ok(scope)
    }
}

pub fn refusal(user: &str, what: &str) -> Error {
    Error::new(ErrorKind::LoginRefused, format!("Authorization error occurred: the user {user} may not {what}"))
}

fn external_rule(rule: &Value) -> Setting {
    Setting::from_value("external_auth", rule, "the master's configuration")
}

/// Finds the faults of a rule before anyone depends on it.
pub fn check_rule(item: &Setting, options: &Options) -> Result<()> {
    read_rule(item, options)?;
    if is_map(item) {
        only_entry(item)?.items().iter().try_for_each(|function| read_function(function).map(drop))?;
    }
    Ok(())
}

/// Whether a rule such as `@runner`, `@wheel` or `@jobs` allows the call. Each may have a list of functions.
pub fn allows_on_master(rules: &[Value], call: &MasterCall) -> Result<bool> {
    let Some((module, short_name)) = call.function.split_once('.') else { return Ok(false) };
    let family = call.family.name();
    // The function's name as the list below that key spells it.
    let name_below = |key: &str| match key.strip_prefix('@')? {
        word if word == family || word.strip_suffix('s') == Some(family) => Some(&*call.function),
        "runner" | "runners" | "wheel" | "wheels" => None,
        word => (word == module).then_some(short_name),
    };
    for rule in rules {
        if rule.as_str().and_then(name_below).is_some() {
            return Ok(true);
        }
        if rule.as_map().is_none() {
            continue;
        }
        let entry = only_entry(&external_rule(rule))?;
        let Some(name) = name_below(&entry.key) else { continue };
        let request = Request { arguments: call.arguments.clone(), ..Request::own(name) };
        for item in entry.items() {
            if read_function(&item)?.allows(&request) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn means(who: &str, caller: &Caller) -> bool {
    match who.strip_suffix('%') {
        Some(group) => caller.groups.iter().any(|name| name == group),
        None => {
            fits(who, &caller.name)
                || caller.name.strip_prefix("sudo_").is_some_and(|name| !caller.is_owner && fits(who, name))
        }
    }
}

impl Function {
    fn allows(&self, call: &Request) -> bool {
        self.name.matches_start(&call.function) == Ok(true)
            && (self.forms.is_empty() || self.forms.iter().any(|form| form.allows(call)))
    }
}

impl Form {
    fn allows(&self, call: &Request) -> bool {
        let fits = |pattern: &Option<Regex>, given: Option<&crate::base::job::Argument>| {
            given.is_some_and(|given| {
                let text = given.spelling.clone().unwrap_or_else(|| given.value.to_string());
                pattern.as_ref().is_none_or(|pattern| pattern.matches_start(&text) == Ok(true))
            })
        };
        let mut positional = call.arguments.iter().filter(|given| given.name.is_none());
        let named = |name| call.arguments.iter().find(|given| given.name.as_ref() == Some(name));
        self.positional.iter().all(|pattern| fits(pattern, positional.next()))
            && self.named.iter().all(|(name, pattern)| fits(pattern, named(name)))
    }
}

fn is_map(setting: &Setting) -> bool {
    matches!(setting.node.content, Content::Map(_))
}

fn only_entry(setting: &Setting) -> Result<Setting> {
    let [entry] =
        <[_; 1]>::try_from(setting.entries()?).map_err(|_| setting.fault("must have one key in each item"))?;
    Ok(entry)
}

fn compile(source: &str, place: &Setting) -> Result<Regex> {
    Regex::new(source)
        .map_err(|error| place.fault(&error.message).hint("it is a regular expression: `.*` means anything"))
}

fn pattern(setting: &Setting) -> Result<Option<Regex>> {
    setting.text()?.map(|source| compile(&source, setting)).transpose()
}

fn read_rule(item: &Setting, options: &Options) -> Result<Rule> {
    if !is_map(item) {
        return Ok(Rule { minions: None, functions: vec![read_function(item)?] });
    }
    let entry = only_entry(item)?;
    // `@runner` and its kin grant no job.
    if entry.key.starts_with('@') {
        return Ok(Rule { minions: None, functions: Vec::new() });
    }
    let parse = || Target::parse(&entry.key, Kind::Compound, options).map_err(|error| entry.fault(&error.message));
    let functions = entry.items().iter().map(read_function).collect::<Result<_>>()?;
    Ok(Rule { minions: (entry.key.trim() != "*").then(parse).transpose()?, functions })
}

fn read_function(item: &Setting) -> Result<Function> {
    if !is_map(item) {
        return Ok(Function { name: pattern(item)?.ok_or_else(|| item.expected("a function"))?, forms: Vec::new() });
    }
    let entry = only_entry(item)?;
    let forms: Vec<_> = entry.items().iter().map(read_form).collect::<Result<_>>()?;
    if forms.is_empty() {
        return Err(entry.expected("a map of `args` and `kwargs`"));
    }
    Ok(Function { name: compile(&entry.key, &entry)?, forms })
}

fn read_form(item: &Setting) -> Result<Form> {
    if !is_map(item) {
        return Err(item.expected("a map of `args` and `kwargs`"));
    }
    let mut form = Form::default();
    for part in item.entries()? {
        let named = |entry: &Setting| Ok((entry.key.clone(), pattern(entry)?));
        match part.key.as_str() {
            "args" => form.positional = part.items().iter().map(pattern).collect::<Result<_>>()?,
            "kwargs" => form.named = part.entries()?.iter().map(named).collect::<Result<_>>()?,
            _ => return Err(part.fault("is unknown here").hint("a function is limited by `args` and `kwargs`")),
        }
    }
    Ok(form)
}
