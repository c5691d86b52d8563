//! How git reaches a remote. Secrets go to it through its environment, never its arguments.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::base::value::Secret;
use crate::base::{Error, Result};
use crate::host::files::Scratch;
use crate::host::process::Command;

const ANSWER_PASSWORD: &str =
    r#"credential.helper=!f() { printf 'username=%s\npassword=%s\n' "$NATRON_GIT_USER" "$NATRON_GIT_SECRET"; }; f"#;
const ANSWER_PASSPHRASE: &[u8] = b"#!/bin/sh\ncase $1 in *passphrase*) printf '%s\\n' \"$NATRON_GIT_SECRET\" ;; esac\n";

#[derive(Clone, Debug, Default)]
pub struct Login {
    /// Without a password.
    pub url: String,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub key: Option<PathBuf>,
    pub passphrase: Option<Secret>,
    pub skips_verification: bool,
    pub proxy: Option<String>,
}

impl Login {
    /// Takes a login out of an http address.
    pub fn new(url: &str) -> Self {
        let parts =
            url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")).and_then(|(scheme, rest)| {
                let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
                Some((format!("{scheme}://{}", &rest[login.len() + 1..]), login.split_once(':').unwrap_or((login, ""))))
            });
        let Some((url, (user, password))) = parts else { return Self { url: url.into(), ..Self::default() } };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Self { url, user: Some(decoded(user)), password: Some(Secret::new(decoded(password))), ..Self::default() }
    }

    /// `command` is git, so far without its subcommand. What is returned must last until it has ended.
    pub(super) fn prepare(&self, command: &mut Command) -> Result<Option<Scratch>> {
        let Command { argv, env, .. } = command;
        let mut configure = |setting: &str| argv.extend(["-c".into(), setting.into()]);
        let mut set = |name: &str, value: &str| drop(env.insert(name.into(), value.into()));
        set("GIT_TERMINAL_PROMPT", "0");
        ["http.lowSpeedLimit=1", "http.lowSpeedTime=60"].into_iter().for_each(&mut configure);
        if self.url.starts_with("http") {
            self.skips_verification.then(|| set("GIT_SSL_NO_VERIFY", "1"));
            self.proxy.iter().for_each(|proxy| ["http_proxy", "https_proxy"].iter().for_each(|name| set(name, proxy)));
            if let Some((user, password)) = self.user.as_ref().zip(self.password.as_ref()) {
                // The first drops the user's own helpers, which would store the password.
                ["credential.helper=", ANSWER_PASSWORD].into_iter().for_each(&mut configure);
                set("NATRON_GIT_USER", user);
                set("NATRON_GIT_SECRET", password.expose());
            }
            return Ok(None);
        }
        let Some(key) = &self.key else { return Ok(None) };
        let key = shlex::try_quote(&key.to_string_lossy())
            .map_err(|_| Error::config("`privkey` is not a path"))?
            .into_owned();
        let asker = self.passphrase.as_ref().map(|_| Scratch::private(ANSWER_PASSPHRASE, None)).transpose()?;
        if let Some((asker, passphrase)) = asker.as_ref().zip(self.passphrase.as_ref()) {
            set("SSH_ASKPASS", &asker.path.to_string_lossy());
            set("SSH_ASKPASS_REQUIRE", "force");
            set("DISPLAY", ":0");
            set("NATRON_GIT_SECRET", passphrase.expose());
        }
        let ssh = env.get(std::ffi::OsStr::new("GIT_SSH_COMMAND")).map_or("ssh".into(), |own| own.to_string_lossy());
        let ssh =
            format!("{ssh} -i {key} -o IdentitiesOnly=yes -o PreferredAuthentications=publickey -o ConnectTimeout=30");
        env.insert("GIT_SSH_COMMAND".into(), ssh.into());
        Ok(asker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_leaves_the_address() {
        let login = Login::new("https://me:p%40ss@w@git.example/a@b.git");
        assert_eq!((&*login.url, login.user.as_deref()), ("https://git.example/a@b.git", Some("me")));
        assert_eq!(login.password.unwrap().expose(), "p@ss@w");
        assert_eq!(Login::new("ssh://git@example/a").url, "ssh://git@example/a");
    }
}
