//! From a roster host to a running minion whose key is accepted, and back.
//!
//! The steps are ordered so that the run may be cut anywhere: the master accepts a key only once it is on the host's
//! disk, the minion starts only once its key is accepted, and the host loses its key only after the master has.

mod master_keys;
mod settings;

use serde::de::DeserializeOwned;

use crate::base::job::Return;
use crate::base::message;
pub use master_keys::KeyFolders;
pub use settings::Template;

use crate::base::job::{Argument, Request};
use crate::base::{Error, ErrorKind, Result, Value, map};
use crate::controller::cancel::Cancel;
use crate::controller::session::Session;
use crate::minion::installer::steps::{FUNCTION, Installed, Order, Step, Survey};
use crate::pki::{self, PublicKey, State};
use crate::roster::Host;

pub struct Bootstrap {
    pub keys: KeyFolders,
    /// `None` removes the minions.
    pub template: Option<Template>,
    pub adopt: bool,
    pub force: bool,
    pub test: bool,
}

impl Bootstrap {
    pub fn removes(&self) -> bool {
        self.template.is_none()
    }

    /// A name and arguments, as a function would have.
    pub fn describe(&self) -> (String, Vec<Argument>) {
        let Self { template, adopt, force, test, .. } = self;
        let switches = [("remove", template.is_none()), ("adopt", *adopt), ("force", *force), ("test", *test)];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| Argument::named(name, true));
        let masters = template.iter().map(|template| Argument::named("master", template.masters.clone()));
        ("bootstrap".into(), masters.chain(switches).collect())
    }

    /// Adapts a selected host before the login, or gives it a `refusal`.
    pub fn admit(&self, host: &mut Host) {
        let fit =
            pki::check_id(&host.id).and_then(|()| self.template.iter().try_for_each(|all| all.order(host).map(drop)));
        host.refusal = host.refusal.take().or(fit.err());
        if self.test || self.template.is_none() {
            host.pre_flight = None;
        }
    }

    /// Returns the host's result.
    pub async fn run(&self, host: &Host, session: Session, cancel: &Cancel) -> Result<Value> {
        let mut installer = Installer { id: &host.id, session, cancel };
        let outcome = match &self.template {
            Some(template) => self.install(template.order(host)?, &mut installer).await,
            None => self.remove(&mut installer).await,
        };
        for warning in outcome.iter().filter_map(|result| result.get("warnings")?.as_list()).flatten() {
            log::warn!("{}: {}", host.id, warning.to_string().replace('\n', " "));
        }
        outcome.map_err(|error| match error.kind {
            ErrorKind::Interrupted | ErrorKind::Deadline | ErrorKind::ConnectionLost if !self.test => {
                error.hint("the host finishes the step that it is in; run this again to complete the rest")
            }
            _ => error,
        })
    }

    async fn install(&self, order: Order, installer: &mut Installer<'_>) -> Result<Value> {
        let order = Order { adopt: self.adopt, force: self.force, test: self.test, ..order };
        let survey: Survey = installer.ask(Step::Inspect { order }).await??;
        let (id, old_key) = (&survey.id, public_key(&survey)?);
        let roster_id = installer.id;
        let decide = |key: Option<&PublicKey>| self.keys.decide(id, roster_id, key, self.force);
        let planned = decide(old_key.as_ref())?;
        let mut changes = Vec::from_iter(old_key.is_none().then(|| "generate the key pair".to_owned()));
        if self.test {
            let restarts = !planned.is_empty() && !survey.changes.iter().any(|change| change.contains("start "));
            changes.extend(planned.changes().into_iter().chain(survey.changes.clone()));
            changes.extend(restarts.then(|| "restart natron-minion".into()));
            return Ok(self.result(&survey, old_key.as_ref(), None, changes));
        }

        let key = match old_key {
            Some(key) => key,
            None => PublicKey::from_pem(&installer.ask::<String>(Step::MakeKey).await??)?,
        };
        let acceptance = decide(Some(&key))?;
        let installed = match self.keys.accept(&acceptance, &key) {
            Ok(()) => installer.ask::<Installed>(Step::Install { newly_accepted: !acceptance.is_empty() }).await?,
            Err(error) => Err(error),
        };
        match installed {
            Ok(installed) => {
                if !acceptance.is_empty() {
                    self.keys.announce(id, Some(State::Accepted));
                }
                if !installed.refusals.is_empty() {
                    let (master, refusals) = (installed.master, installed.refusals.join("; "));
                    let message = format!(
                        "the minion runs and has signed in to {master}, but not every master lets it in: {refusals}"
                    );
                    let cure = format!(
                        "run this command there too, or `natron key -a {id}`; its fingerprint is {}",
                        key.fingerprint()
                    );
                    return Err(Error::new(ErrorKind::SignIn, message).hint(cure));
                }
                changes.extend(acceptance.changes().into_iter().chain(installed.changes));
                Ok(self.result(&survey, Some(&key), Some(installed.master), changes))
            }
            Err(error) => {
                let keeps_key = survey.has_worked || survey.key_is_adopted;
                let undone = async {
                    self.keys.withdraw(&acceptance, (!keeps_key).then_some(&key))?;
                    if survey.has_worked { Ok(Value::Null) } else { installer.ask(Step::Remove).await? }
                };
                Err(match undone.await {
                    Ok(_) => error,
                    Err(second) => error.reworded(|first| format!("{first}; and then: {}", second.message)),
                })
            }
        }
    }

    async fn remove(&self, installer: &mut Installer<'_>) -> Result<Value> {
        let roster_id = installer.id;
        let inspect = Step::InspectForRemoval { roster_id: roster_id.into(), force: self.force, test: self.test };
        let found: Option<Survey> = installer.ask(inspect).await??;
        let mut survey = found.unwrap_or_else(|| Survey { id: roster_id.into(), ..Survey::default() });
        let (id, key) = (&survey.id, public_key(&survey)?);
        // A public key is no secret, so a host must not be able to have another's deleted by naming it.
        let doomed = key.as_ref().filter(|_| !survey.key_is_adopted && (id == roster_id || self.force));
        let mut changes = survey.changes.clone();
        changes.extend(self.keys.deletions(id, doomed)?);
        if self.keys.keeps_accepted(id, doomed)? {
            survey
                .warnings
                .push(format!("bootstrap did not make the key that the master has accepted for {id}, so it stays"));
        }
        if !self.test {
            installer.ask::<Value>(Step::Retire).await??;
            doomed.map_or(Ok(()), |key| self.keys.delete(id, key))?;
            installer.ask::<Value>(Step::Remove).await??;
        }
        Ok(self.result(&survey, key.as_ref(), None, changes))
    }

    fn result(&self, survey: &Survey, key: Option<&PublicKey>, master: Option<String>, changes: Vec<String>) -> Value {
        let mut result = map! {
            "id" => &survey.id,
            "fingerprint" => key.map(PublicKey::fingerprint),
            "service" => survey.service.as_ref(),
            "master" => master,
            if self.test { "planned" } else { "changes" } => changes,
            "warnings" => Some(survey.warnings.clone()).filter(|warnings| !warnings.is_empty()),
        };
        result.retain(|_, value| !value.is_null());
        result.into()
    }
}

fn public_key(survey: &Survey) -> Result<Option<PublicKey>> {
    survey.public_key.as_deref().map(PublicKey::from_pem).transpose()
}

/// The payload on one host.
struct Installer<'a> {
    id: &'a str,
    session: Session,
    cancel: &'a Cancel,
}

impl Installer<'_> {
    /// After the outer error, nothing is known of the step; the inner one is the host's own account.
    async fn ask<T: DeserializeOwned>(&mut self, step: Step) -> Result<Result<T>> {
        log::debug!("{}: step {}", self.id, step.name());
        let last = step == Step::Remove;
        let arguments = vec![Argument::positional(Value::Bytes(message::to_bytes(&step)?))];
        let request = Request { jid: String::new(), function: FUNCTION.into(), arguments };
        match self.session.run(request, last, self.cancel).await? {
            Ok(Return { value: Value::Bytes(answer), .. }) => message::read(&answer).map(Ok),
            Ok(_) => Err(Error::protocol("the installer's answer makes no sense")),
            Err(error) => Ok(Err(error)),
        }
    }
}
