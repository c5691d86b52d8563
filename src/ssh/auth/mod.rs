//! Logs in: keys, then the password by whichever method the server takes.

mod key;

use std::sync::Arc;

use russh::MethodKind;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Challenge};

use super::credentials::Method;
use super::handler::Handler;
use super::keys::{KeyFile, Keyring, Offers};
use super::{Route, USE_OPENSSH};
use crate::base::{Error, ErrorKind};

/// Servers hang up after a few failures, so a full agent must not keep the password from its turn.
const KEYS_BEFORE_PASSWORD: usize = 3;
const MAX_CHALLENGES: usize = 8;

pub enum Failure {
    Refused(Error),
    /// The connection ended. These are the problems with keys so far.
    HungUp(Vec<String>),
    /// Worth another connection, once the user has given this key's passphrase.
    Locked(Arc<KeyFile>),
}

impl From<russh::Error> for Failure {
    fn from(_: russh::Error) -> Self {
        Self::HungUp(Vec::new())
    }
}

/// Returns whether the password was used. Without `may_send_password`, only keys are tried.
pub async fn log_in(
    handle: &mut Handle<Handler>,
    route: &Route,
    keyring: &Keyring,
    may_send_password: bool,
) -> Result<bool, Failure> {
    let credentials = &route.credentials;
    let offers = Offers::new(keyring, credentials, handle.agent_session_binding().cloned());
    let password = credentials.password.as_ref().filter(|_| may_send_password).map(|password| password.expose());
    let mut untried = credentials.methods.clone();
    untried.retain(|method| *method == Method::Key || password.is_some());
    let password = password.unwrap_or_default();
    let mut login =
        Attempt { handle, route, offers, password, untried, allowed: None, keys_offered: 0, used_password: false };
    match login.run().await {
        Ok(()) => Ok(login.used_password),
        Err(Failure::HungUp(_)) => Err(Failure::HungUp(login.offers.problems)),
        Err(other) => Err(other),
    }
}

struct Attempt<'a> {
    handle: &'a mut Handle<Handler>,
    route: &'a Route,
    offers: Offers<'a>,
    password: &'a str,
    untried: Vec<Method>,
    /// Unknown until the server has refused something. Asking first would cost every key login a round trip.
    allowed: Option<Vec<MethodKind>>,
    keys_offered: usize,
    used_password: bool,
}

impl Attempt<'_> {
    async fn run(&mut self) -> Result<(), Failure> {
        loop {
            let method = self.next_method();
            let answer = match method {
                Some(Method::Key) => self.try_next_key().await?,
                _ if self.allowed.is_none() => Some(self.handle.authenticate_none(&self.route.user).await?),
                Some(method) => Some(self.try_password(method).await?),
                None => return Err(Failure::Refused(self.refusal())),
            };
            match answer {
                Some(AuthResult::Success) => return Ok(()),
                Some(AuthResult::Failure { remaining_methods, .. }) if remaining_methods.is_empty() => {
                    return Err(Failure::HungUp(Vec::new()));
                }
                Some(AuthResult::Failure { remaining_methods, .. }) => self.allowed = Some(remaining_methods.to_vec()),
                None => {}
            }
        }
    }

    fn next_method(&self) -> Option<Method> {
        let kind = |method| match method {
            Method::Key => MethodKind::PublicKey,
            Method::Password => MethodKind::Password,
            Method::Interactive => MethodKind::KeyboardInteractive,
        };
        let is_allowed = |method: &Method| self.allowed.as_ref().is_none_or(|allowed| allowed.contains(&kind(*method)));
        let open = self.untried.iter().copied().filter(is_allowed);
        open.min_by_key(|method| *method == Method::Key && self.keys_offered >= KEYS_BEFORE_PASSWORD)
    }

    async fn try_next_key(&mut self) -> Result<Option<AuthResult>, Failure> {
        let Some(offer) = self.offers.next().await.map_err(Failure::Locked)? else {
            self.untried.retain(|method| *method != Method::Key);
            return Ok(None);
        };
        self.keys_offered += 1;
        let answer = key::present(self.handle, self.route, &offer, &mut self.offers).await?;
        // A server may want keys only after the password.
        if let Some(AuthResult::Failure { remaining_methods, partial_success: false }) = &answer
            && !remaining_methods.contains(&MethodKind::PublicKey)
        {
            self.offers.put_back(offer);
        }
        Ok(answer)
    }

    async fn try_password(&mut self, method: Method) -> Result<AuthResult, Failure> {
        self.untried.retain(|untried| *untried != method);
        let answer = match method {
            Method::Password => self.handle.authenticate_password(&self.route.user, self.password).await?,
            _ => self.answer_challenges().await?,
        };
        self.used_password |= !matches!(answer, AuthResult::Failure { partial_success: false, .. });
        Ok(answer)
    }

    /// The password answers one hidden question. We have nothing for a one-time code or a new password.
    async fn answer_challenges(&mut self) -> Result<AuthResult, Failure> {
        let mut challenge = self.handle.authenticate_keyboard_interactive_start(&self.route.user, None).await?;
        let mut password = Some(self.password.to_owned());
        for _ in 0..MAX_CHALLENGES {
            let questions = match challenge {
                Challenge::Success => return Ok(AuthResult::Success),
                Challenge::Failure { remaining_methods, partial_success } => {
                    return Ok(AuthResult::Failure { remaining_methods, partial_success });
                }
                Challenge::InfoRequest { prompts, .. } => prompts,
            };
            let answers = questions.iter().map(|question| {
                let text = question.prompt.to_lowercase();
                let wants_code =
                    ["code", "token", "otp"].iter().any(|word| text.contains(word)) && !text.contains("password");
                password
                    .take()
                    .filter(|_| !question.echo && !wants_code)
                    .ok_or_else(|| self.unanswerable(&question.prompt))
            });
            let answers = answers.collect::<Result<_, _>>()?;
            challenge = self.handle.authenticate_keyboard_interactive_respond(answers).await?;
        }
        Err(Failure::Refused(self.refusal()))
    }

    fn unanswerable(&self, question: &str) -> Failure {
        let question: String = question.trim().chars().take(200).collect();
        let cure =
            format!("the host asks {question:?}, which only a person can answer; log in by hand, or {USE_OPENSSH}");
        Failure::Refused(self.refusal().hint(cure))
    }

    fn refusal(&self) -> Error {
        let allowed = self.allowed.as_deref().unwrap_or_default();
        let names: Vec<&str> = allowed.iter().map(Into::into).collect();
        let Route { user, host, credentials, .. } = self.route;
        let takes_password =
            allowed.contains(&MethodKind::Password) || allowed.contains(&MethodKind::KeyboardInteractive);
        let mut cures = self.offers.problems.clone();
        cures.push(match &credentials.own_key {
            _ if credentials.password.is_some() && takes_password => "check `user` and `passwd`".to_owned(),
            Some(key) if credentials.generates_key => format!(
                "authorize {}.pub on the host (--key-deploy does, given a password), or name another key in `priv`",
                key.display()
            ),
            Some(_) => "check `user` and `priv`, or log in with a password (`passwd`, --askpass)".to_owned(),
            None => {
                "check the user, and that the agent or an IdentityFile holds a key that the host accepts".to_owned()
            }
        });
        if allowed.contains(&MethodKind::GssapiWithMic) {
            cures.push(format!("for Kerberos, {USE_OPENSSH}"));
        }
        Error::new(ErrorKind::LoginRefused, format!("{user}@{host}: Permission denied ({}).", names.join(",")))
            .hint(cures.join("; "))
    }
}
