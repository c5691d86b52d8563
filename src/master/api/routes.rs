//! What each path does. All of it runs on a thread that may block.

use std::net::IpAddr;
use std::sync::Arc;

use hyper::StatusCode;
use hyper::header::{self, HeaderName};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;

use super::events::{Events, Subscription};
use super::reply::{self, Failure, Format, Reply};
use super::{Api, body, clients, hooks, lowstate, websocket};
use crate::base::{Context, Error, Map, Value, map};
use crate::engine::orchestrator::{Family, MasterCall};
use crate::master::acl;
use crate::master::external_auth::Origin;
use crate::master::order::ExternalUser;

const TOKEN_HEADER: &str = "x-auth-token";
const COOKIE: &str = "session_id";

type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Call {
    pub api: Arc<Api>,
    pub events: Events,
    pub head: Parts,
    pub body: Vec<u8>,
    pub peer: IpAddr,
}

pub fn answer(call: &Call) -> Result<Reply> {
    let segments = call.head.uri.path().split('/').filter(|it| !it.is_empty()).map(body::percent_decode);
    let segments = segments.collect::<Result<Vec<_>, Error>>()?;
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    // A token there would end up in proxies' logs, and a filter would go unheeded.
    if call.head.uri.query().is_some_and(|it| !it.is_empty()) && path.first() != Some(&"hook") {
        return Err(Error::usage("This path takes no query").into());
    }
    match (call.head.method.as_str(), &path[..]) {
        ("GET", []) => {
            let clients: Value = call.api.config.clients.iter().map(|client| client.name()).collect();
            call.ok(map! { "return" => "Welcome", "clients" => clients })
        }
        ("POST", []) => {
            let user = call.user()?;
            call.ok(map! { "return" => call.run_as(&user, call.commands()?)? })
        }
        ("GET", ["login"]) => call.ok(map! { "status" => Value::Null, "return" => "Please log in" }),
        ("POST", ["login"]) => call.log_in(),
        ("POST", ["token"]) => {
            let tokens = call.commands()?.iter().map(|fields| call.issue_token(fields)).collect::<Result<Vec<_>>>()?;
            Ok(Format::wanted(&call.head.headers).reply(StatusCode::OK, tokens))
        }
        ("POST", ["logout"]) => call.log_out(),
        ("POST", ["run"]) => call.run_with_credentials(),
        ("GET", ["minions", id @ ..]) if id.len() < 2 => {
            let command = map! { "client" => "local", "tgt" => *id.first().unwrap_or(&"*"), "fun" => "grains.items" };
            call.ok(map! { "return" => vec![call.run_one(command)?] })
        }
        ("POST", ["minions"]) => call.start_jobs(),
        ("GET", ["jobs"]) => {
            call.ok(map! { "return" => vec![call.run_one(map! { "client" => "runner", "fun" => "jobs.list_jobs" })?] })
        }
        ("GET", ["jobs", jid]) => call.show_job(jid),
        ("GET", ["keys"]) => call.show_keys(map! { "fun" => "key.list_all" }),
        ("GET", ["keys", id]) => call.show_keys(map! { "fun" => "key.finger", "match" => *id }),
        ("POST", ["keys"]) => call.make_keys(),
        ("GET", ["events"]) => Ok(call.subscribe(call.token())?.into_reply()),
        ("GET", ["ws", token @ ..]) if token.len() < 2 => {
            let subscription = call.subscribe(token.first().copied().or(call.token()))?;
            let upgrade = call.head.extensions.get::<OnUpgrade>().cloned().zip(call.header("sec-websocket-key"));
            let (upgrade, key) = upgrade.ok_or_else(|| Error::usage("This path is a WebSocket"))?;
            Ok(websocket::start(upgrade, key, subscription))
        }
        ("POST", ["hook", rest @ ..]) => call.hook(rest),
        ("GET", ["metrics"]) => {
            if !call.api.config.metrics_are_open {
                call.user()?;
            }
            Ok(reply::whole(StatusCode::OK, "text/plain; version=0.0.4", call.api.metrics.report(&call.api.settings)?))
        }
        _ => Err(Failure::new(StatusCode::NOT_FOUND, "There is no such path for this method")),
    }
}

impl Call {
    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn ok(&self, fields: Map) -> Result<Reply> {
        Ok(Format::wanted(&self.head.headers).reply(StatusCode::OK, fields))
    }

    fn data(&self) -> Result<Value> {
        body::parse(self.header("content-type").unwrap_or_default(), &self.body)
    }

    fn commands(&self) -> Result<Vec<Map>> {
        Ok(lowstate::split(self.data()?)?)
    }

    fn only_command(&self) -> Result<Map> {
        let [fields] = <[Map; 1]>::try_from(self.commands()?).map_err(|_| Error::usage("This path takes one map"))?;
        Ok(fields)
    }

    fn token(&self) -> Option<&str> {
        let bearer = || self.header("authorization")?.strip_prefix("Bearer ");
        self.header(TOKEN_HEADER).or_else(bearer).or_else(|| self.cookie())
    }

    /// A browser sends it with other sites' requests too.
    fn cookie(&self) -> Option<&str> {
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|it| Some(it.1) == self.header("host"));
        let cookies = self.header("cookie").filter(|_| self.header("origin").is_none_or(is_own))?;
        cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='))
    }

    fn user(&self) -> Result<ExternalUser> {
        Ok(self.api.auth.user_of(self.token().unwrap_or_default())?)
    }

    fn user_in(&self, fields: &Map) -> Result<ExternalUser> {
        match fields.get("token") {
            Some(token) => Ok(self.api.auth.user_of(&token.to_string())?),
            None if fields.contains_key("eauth") => Ok(self.api.auth.log_in(fields, Origin::Address(self.peer))?),
            None => self.user(),
        }
    }

    fn run_as(&self, user: &ExternalUser, commands: Vec<Map>) -> Result<Vec<Value>> {
        let read = |fields| Ok((user.clone(), lowstate::read(fields, &self.api.config.clients)?));
        clients::run_all(&self.api, commands.into_iter().map(read).collect::<Result<_>>()?)
    }

    fn run_one(&self, command: Map) -> Result<Value> {
        Ok(self.run_as(&self.user()?, vec![command])?.pop().unwrap_or_default())
    }

    fn run_with_credentials(&self) -> Result<Reply> {
        let read = |fields: Map| Ok((self.user_in(&fields)?, lowstate::read(fields, &self.api.config.clients)?));
        let commands = self.commands()?.into_iter().map(read).collect::<Result<_>>()?;
        self.ok(map! { "return" => clients::run_all(&self.api, commands)? })
    }

    fn issue_token(&self, fields: &Map) -> Result<Map> {
        let user = self.api.auth.log_in(fields, Origin::Address(self.peer))?;
        let (token, record) = self.api.auth.tokens.issue(&user.name, &user.eauth).map_err(|error| {
            log::error!("{error}");
            Error::execution("The token could not be stored")
        })?;
        Ok(map! {
            "token" => token, "expire" => record.expire, "start" => record.start, "user" => &user.name,
            "name" => user.name, "eauth" => user.eauth, "perms" => user.rules,
        })
    }

    fn log_in(&self) -> Result<Reply> {
        let facts = self.issue_token(&self.only_command()?)?;
        let token = facts["token"].to_string();
        let mut reply = self.ok(map! { "return" => vec![facts] })?;
        let secure = if self.api.config.tls.is_some() { "; Secure" } else { "" };
        let cookie = format!("{COOKIE}={token}; Path=/; HttpOnly; SameSite=Strict{secure}");
        reply::set(&mut reply, header::SET_COOKIE, &cookie);
        reply::set(&mut reply, HeaderName::from_static(TOKEN_HEADER), &token);
        Ok(reply)
    }

    fn log_out(&self) -> Result<Reply> {
        self.user()?;
        self.api.auth.tokens.revoke(self.token().unwrap_or_default())?;
        let mut reply = self.ok(map! { "return" => "Your token has been cleared" })?;
        reply::set(&mut reply, header::SET_COOKIE, &format!("{COOKIE}=; Path=/; Max-Age=0"));
        Ok(reply)
    }

    fn start_jobs(&self) -> Result<Reply> {
        let user = self.user()?;
        let commands = self.commands()?.into_iter().map(|it| it.with("client", "local_async".into())).collect();
        let started = self.run_as(&user, commands)?;
        let jids = started.iter().filter_map(|job| job.get("jid"));
        let links: Value = jids.map(|jid| map! { "href" => format!("/jobs/{jid}") }).collect();
        let mut reply = self.ok(map! { "return" => started, "_links" => map! { "jobs" => links } })?;
        *reply.status_mut() = StatusCode::ACCEPTED;
        Ok(reply)
    }

    fn show_job(&self, jid: &str) -> Result<Reply> {
        let job = self.run_one(map! { "client" => "runner", "fun" => "jobs.list_job", "jid" => jid })?;
        let results = job.get("Result").and_then(Value::as_map).into_iter().flatten();
        let returns: Map =
            results.map(|(id, it)| (id.clone(), it.get("return").cloned().unwrap_or_default())).collect();
        self.ok(map! { "info" => vec![job], "return" => vec![returns] })
    }

    fn wheel(&self, user: &ExternalUser, command: Map) -> Result<Value> {
        let answer = self.run_as(user, vec![command.with("client", "wheel".into())])?.pop();
        Ok(answer.and_then(|it| it.get("data")?.get("return").cloned()).unwrap_or_default())
    }

    fn show_keys(&self, command: Map) -> Result<Reply> {
        self.ok(map! { "return" => self.wheel(&self.user()?, command)? })
    }

    fn make_keys(&self) -> Result<Reply> {
        let mut command = self.only_command()?;
        let user = self.user_in(&command)?;
        let id = command.shift_remove("mid").ok_or_else(|| Error::usage("`mid` is missing"))?;
        let pair = self.wheel(&user, command.with("fun", "key.gen_accept".into()).with("id_", id.clone()))?;
        let mut archive = tar::Builder::new(Vec::new());
        for (name, part) in [("minion.pub", "pub"), ("minion.pem", "priv")] {
            let exists = || Failure::new(StatusCode::CONFLICT, "That id has a key; `force` replaces it");
            let (pem, mut entry) = (pair.get(part).and_then(Value::as_str).ok_or_else(exists)?, tar::Header::new_gnu());
            entry.set_size(pem.len() as u64);
            entry.set_mode(0o600);
            entry.set_uid(0);
            entry.set_gid(0);
            archive.append_data(&mut entry, name, pem.as_bytes()).context(|| "cannot pack the keys")?;
        }
        let bytes = archive.into_inner().context(|| "cannot pack the keys")?;
        let mut reply = reply::whole(StatusCode::OK, "application/x-tar", bytes);
        let name = id.to_string().replace(['"', '\\'], "_");
        reply::set(&mut reply, header::CONTENT_DISPOSITION, &format!("attachment; filename=\"saltkeys-{name}.tar\""));
        Ok(reply)
    }

    /// The bus has every job's returns, so logging in is not enough.
    fn subscribe(&self, token: Option<&str>) -> Result<Subscription> {
        let token = token.unwrap_or_default().to_owned();
        let user = self.api.auth.user_of(&token)?;
        let listening = MasterCall { family: Family::Runner, function: "state.event".into(), arguments: Vec::new() };
        if !user.rules.contains(&"@events".into()) && !acl::allows_on_master(&user.rules, &listening)? {
            return Err(acl::refusal(&user.name, "read events").hint("add '@events' in `external_auth`").into());
        }
        Ok(self.events.subscribe(self.api.clone(), token))
    }

    fn hook(&self, path: &[&str]) -> Result<Reply> {
        match &self.api.config.webhook_secret {
            Some(secret) if hooks::is_signed(secret, &self.body, self.header(hooks::SIGNATURE)) => {}
            Some(_) => return Err(Failure::unauthenticated()),
            None if self.api.config.hooks_are_open => {}
            None => drop(self.user()?),
        }
        hooks::fire(&self.api.settings, path, &self.head.headers, &self.body, self.data()?)?;
        self.ok(map! { "success" => true })
    }
}
