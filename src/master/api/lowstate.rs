//! What a request may ask for: Salt's "lowstate". Each client takes a fixed list of fields, so no field can become a
//! setting, an SSH option or a path on the master.

use std::time::Duration;

use super::body::refuse_aliases;
use crate::base::job::{self, Argument, Request, Share};
use crate::base::target::{Kind, Options, Target};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::orchestrator::{Family, MasterCall};
use crate::master::order::Job;
use crate::transport::publish;

const MAX_COMMANDS: usize = 100;
const MAX_SECONDS: f64 = 86_400.0;
const CREDENTIALS: [&str; 4] = ["token", "eauth", "username", "password"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClientKind {
    Local,
    LocalAsync,
    LocalBatch,
    Runner,
    RunnerAsync,
    Ssh,
    Wheel,
    WheelAsync,
}

impl ClientKind {
    const ALL: [(Self, &str); 8] = [
        (Self::Local, "local"),
        (Self::LocalAsync, "local_async"),
        (Self::LocalBatch, "local_batch"),
        (Self::Runner, "runner"),
        (Self::RunnerAsync, "runner_async"),
        (Self::Ssh, "ssh"),
        (Self::Wheel, "wheel"),
        (Self::WheelAsync, "wheel_async"),
    ];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|it| it.1 == name).map(|it| it.0)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

pub struct Command {
    pub work: Work,
    pub is_async: bool,
    pub full_return: bool,
    pub timeout: Option<Duration>,
}

pub enum Work {
    Job(Job),
    Batches { job: Job, size: Share, wait: Duration },
    OnMaster(MasterCall),
    OverSsh { target: Value, target_type: String, call: Request },
}

/// A body has one command or a list of them. A field without a value counts as absent.
pub fn split(body: Value) -> Result<Vec<Map>> {
    let fields = |item| match item {
        Value::Map(fields) => Ok(fields.into_iter().filter(|(_, value)| !value.is_null()).collect::<Map>()),
        _ => Err(Error::usage("Lowstates must be a list of maps")),
    };
    match body {
        Value::List(items) if items.is_empty() || items.len() > MAX_COMMANDS => {
            Err(Error::usage(format!("A request must have 1 to {MAX_COMMANDS} commands")))
        }
        Value::List(items) => items.into_iter().map(fields).collect(),
        one => Ok(vec![fields(one)?]),
    }
}

pub fn read(mut fields: Map, enabled: &[ClientKind]) -> Result<Command> {
    fields.retain(|key, _| !key.as_str().is_some_and(|key| CREDENTIALS.contains(&key)));
    let mut fields = Fields(fields);
    let name = fields.text("client")?.unwrap_or_default();
    let client = ClientKind::from_name(&name).ok_or_else(|| Error::usage(format!("Invalid client: {name:?}")))?;
    if !enabled.contains(&client) {
        return Err(Error::usage(format!("Client disabled: '{name}'")).hint("name it in `netapi_enable_clients`"));
    }
    let (full_return, timeout) = (fields.flag("full_return")?, fields.seconds("timeout")?);
    let work = match client {
        ClientKind::Local | ClientKind::LocalAsync => Work::Job(fields.job()?),
        ClientKind::LocalBatch => {
            let size = fields.take("batch").map_or(Some(Share::Percent(10.0)), |it| Share::parse(&it.to_string()));
            let size = size.ok_or_else(|| Error::usage(format!("`batch` must be {}", Share::EXPECTED)))?;
            Work::Batches { job: fields.job()?, size, wait: fields.seconds("batch_wait")?.unwrap_or_default() }
        }
        ClientKind::Runner | ClientKind::RunnerAsync => Work::OnMaster(fields.master_call(Family::Runner)?),
        ClientKind::Wheel | ClientKind::WheelAsync => Work::OnMaster(fields.master_call(Family::Wheel)?),
        ClientKind::Ssh => fields.over_ssh()?,
    };
    if let Some(key) = fields.0.keys().next() {
        return Err(Error::unsupported(format!("The client {name} does not take {}", key.repr()))
            .hint("a function's own arguments go in `arg` and `kwarg`"));
    }
    let is_async = matches!(client, ClientKind::LocalAsync | ClientKind::RunnerAsync | ClientKind::WheelAsync);
    Ok(Command { work, is_async, full_return, timeout })
}

/// Those that have not been read yet.
struct Fields(Map);

impl Fields {
    fn take(&mut self, key: &str) -> Option<Value> {
        self.0.shift_remove(key)
    }

    fn text(&mut self, key: &str) -> Result<Option<String>> {
        match self.take(key) {
            Some(Value::Str(text)) => Ok(Some(text)),
            Some(other) => Err(Error::usage(format!("`{key}` must be text, not {}", other.kind()))),
            None => Ok(None),
        }
    }

    fn flag(&mut self, key: &str) -> Result<bool> {
        match self.take(key).map(|it| it.to_string().to_ascii_lowercase()).as_deref() {
            None | Some("false" | "0") => Ok(false),
            Some("true" | "1") => Ok(true),
            _ => Err(Error::usage(format!("`{key}` must be true or false"))),
        }
    }

    fn seconds(&mut self, key: &str) -> Result<Option<Duration>> {
        let read = |value: Value| {
            let number = value.to_string().parse().ok().filter(|it| (0.0..=MAX_SECONDS).contains(it));
            number
                .map(Duration::from_secs_f64)
                .ok_or_else(|| Error::usage(format!("`{key}` must be up to a day, in seconds")))
        };
        self.take(key).map(read).transpose()
    }

    fn target(&mut self) -> Result<(Value, String)> {
        let target = self.take("tgt").filter(Value::is_truthy).ok_or_else(|| Error::usage("`tgt` is missing"))?;
        let (new, old) = (self.text("tgt_type")?, self.text("expr_form")?);
        Ok((target, new.or(old).unwrap_or_else(|| "glob".into())))
    }

    /// The function, and the arguments as they were given.
    fn call(&mut self) -> Result<Request> {
        let function = self.text("fun")?.unwrap_or_default();
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !function.split_once('.').is_some_and(|(module, name)| is_word(module) && is_word(name)) {
            return Err(Error::usage("`fun` must name one function, such as test.ping"));
        }
        let positional = match self.take("arg") {
            Some(Value::List(items)) => items,
            one => Vec::from_iter(one),
        };
        // A word such as `name=value` is read as YAML, here and on the master.
        positional.iter().filter_map(Value::as_str).try_for_each(refuse_aliases)?;
        let keywords = match self.take("kwarg") {
            Some(Value::Map(keywords)) => keywords,
            Some(other) => return Err(Error::usage(format!("`kwarg` must be a map, not {}", other.kind()))),
            None => Map::new(),
        };
        let arguments = positional.into_iter().map(Argument::positional).chain(named(keywords)).collect();
        Ok(Request { arguments, ..Request::own(&function) })
    }

    fn job(&mut self) -> Result<Job> {
        let ((target, target_type), call) = (self.target()?, self.call()?);
        as_received(&call)?;
        let options = self.take("metadata").map(|it| map! { "metadata" => it }).unwrap_or_default();
        let job = Job { delimiter: self.text("delimiter")?, options, ..Job::new(target, &target_type) };
        Ok(job.calling(&call.function, call.arguments))
    }

    /// Every other field is a keyword of the function, which refuses those that it lacks.
    fn master_call(&mut self, family: Family) -> Result<MasterCall> {
        let mut call = self.call()?;
        if call.function == "state.event" {
            return Err(Error::unsupported("state.event would never answer").hint("read /events"));
        }
        call.arguments.extend(named(std::mem::take(&mut self.0)));
        let Request { function, arguments, .. } = as_received(&call)?;
        Ok(MasterCall { family, function, arguments })
    }

    fn over_ssh(&mut self) -> Result<Work> {
        let ((target, target_type), mut call) = (self.target()?, as_received(&self.call()?)?);
        // The rules must see what `ssh.cmd` passes on.
        call.arguments.retain(|it| it.name.is_none() || !it.value.is_null());
        call.arguments.iter_mut().for_each(|it| it.spelling = None);
        // A plain name that the roster lacks would be taken for an address, and get the roster's default password.
        let (target, target_type) = match (&*target_type, target) {
            ("glob", Value::Str(glob))
                if Target::parse(&glob, Kind::Glob, &Options::default())?.plain_name().is_none() =>
            {
                (glob.into(), target_type)
            }
            ("glob" | "list", ids) => (ids, "list".into()),
            ("pcre" | "grain" | "grain_pcre", pattern) => (pattern, target_type),
            _ => return Err(Error::unsupported("Over SSH, `tgt_type` must be glob, list, pcre, grain or grain_pcre")),
        };
        Ok(Work::OverSsh { target, target_type, call })
    }
}

fn named(keywords: Map) -> impl Iterator<Item = Argument> {
    keywords.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value))
}

/// The call as a minion would read it, with the keywords that were among the positional arguments.
fn as_received(call: &Request) -> Result<Request> {
    let load = map! { "fun" => &call.function, "arg" => job::arguments::to_list(&call.arguments) };
    let call = publish::requests("", &load)?.pop().ok_or_else(|| Error::usage("`fun` is missing"))?;
    // Salt's functions believe `__pub_user` and its kin.
    match call.arguments.iter().filter_map(|it| it.name.as_ref()).find(|name| name.starts_with("__")) {
        Some(name) => Err(Error::usage(format!("The keyword {name:?} is reserved"))),
        None => Ok(call),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::ErrorKind;
    use crate::base::testing::{any_value, seeded};

    fn read_with(client: &str, key: &str, value: Value) -> Result<Command> {
        let fields = map! { "client" => client, "tgt" => "*", "fun" => "test.ping" };
        read(fields.with(key, value), &ClientKind::ALL.map(|it| it.0))
    }

    /// CVE-2017-5200, CVE-2019-17361, CVE-2020-16846, CVE-2021-3148 and CVE-2021-3197 all began with such a field.
    #[test]
    fn no_field_becomes_a_setting() {
        let fields = "ssh_priv ssh_options ssh_port ssh_user roster roster_file rosters raw_shell thin_extra_mods \
            ssh_remote_port_forwards conf_file user key jid ret module_executors";
        for client in ["ssh", "local", "local_async", "local_batch"] {
            assert!(read_with(client, "arg", "x".into()).is_ok());
            for key in fields.split_whitespace() {
                assert_eq!(read_with(client, key, "x".into()).err().unwrap().kind, ErrorKind::Unsupported, "{key}");
            }
        }
    }

    #[test]
    fn reserved_keywords_are_refused_in_every_form() {
        let marked = map! { "__kwarg__" => true, "__pub_user" => "root" };
        for (_, client) in ClientKind::ALL {
            assert!(read_with(client, "arg", "__pub_user=root".into()).is_err());
            assert!(read_with(client, "arg", marked.clone().into()).is_err());
            assert!(read_with(client, "kwarg", map! { "__user__" => "root" }.into()).is_err());
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_bad_field_is_the_clients_fault(
            client in "local|local_batch|runner|ssh",
            key in "tgt|tgt_type|fun|arg|kwarg|timeout|batch|full_return",
            value in any_value(),
        ) {
            let error = read_with(&client, &key, value).err();
            prop_assert!(error.is_none_or(|it| matches!(it.kind, ErrorKind::Usage | ErrorKind::Unsupported)));
        }
    }
}
