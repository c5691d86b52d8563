//! `--auth`: a command acts for a user of `external_auth`.

use std::io::Write;
use std::path::PathBuf;

use clap::Arg;

use super::flags::{option, switch, under};
use super::prompt;
use crate::base::config::Settings;
use crate::base::{Context, Error, Result, text};
use crate::master::client::Client;
use crate::master::external_auth;

pub fn flags() -> Vec<Arg> {
    under(
        "Logging in",
        [
            option("eauth", "auth", "BACKEND", "Act for a user of `external_auth`: pam, file or sharedsecret")
                .short('a')
                .aliases(["eauth", "external-auth"]),
            option("username", "username", "NAME", "That user; asked for otherwise").requires("eauth"),
            option("password", "password", "TEXT", "The password, which other users can then see; asked for otherwise")
                .requires("eauth"),
            switch("mktoken", "make-token", "Keep a token in ~/.salt_token, so that later commands need no login")
                .short('T')
                .requires("eauth"),
        ],
    )
}

/// A client that has a token if the user logs in, or has kept one.
pub fn client(settings: &Settings) -> Result<Client> {
    let mut client = Client::new(settings)?;
    let file = settings.path("token_file")?.or_else(|| Some(std::env::home_dir()?.join(".salt_token")));
    let Some(eauth) = settings.text("eauth")? else {
        // As in Salt, the master's owners need none, so theirs is not used.
        let lifetime = settings.seconds("token_expire")?.unwrap_or(external_auth::USUAL_LIFETIME);
        let age = |file: &PathBuf| file.metadata().ok()?.modified().ok().map(|time| time.elapsed().unwrap_or_default());
        let kept = file.filter(|file| client.is_guest() && age(file).is_some_and(|age| age < lifetime));
        client.token = kept.map(|file| text::read_file(&file)).transpose()?.map(|token| token.trim().into());
        return Ok(client);
    };
    let name = settings.text("username")?.map_or_else(|| prompt::ask_line("username: ", "--auth"), Ok)?;
    let asked = || prompt::ask_on_request("password: ", "--auth").map(|secret| secret.expose().to_owned());
    let token = client.log_in(&eauth, &name, &settings.text("password")?.map_or_else(asked, Ok)?)?;
    if settings.is_on("mktoken")? {
        keep(&token, file.ok_or_else(|| Error::config("there is no home folder").hint("set `token_file`"))?)?;
    }
    (client.token, client.logs_out) = (Some(token), !settings.is_on("mktoken")?);
    Ok(client)
}

fn keep(token: &str, file: PathBuf) -> Result<()> {
    let write = || {
        let mut private = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
        private.write_all(token.as_bytes())?;
        private.persist(&file).map(drop).map_err(|failed| failed.error)
    };
    write().context(|| format!("cannot write {}", file.display()))
}
