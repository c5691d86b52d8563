//! Jobs from Salt's own `salt`, `salt-run` and `LocalClient`.
//!
//! They come to the request port, from this machine only, with a key that only the master's owners can read.

use std::path::PathBuf;

use subtle::ConstantTimeEq;

use super::acl::Caller;
use super::jobcache::salts::SaltsCache;
use super::order::{Job, Order, Purpose};
use super::{Master, lock, masking};
use crate::base::config::Settings;
use crate::base::{ErrorKind, Map, Result, Value, job, map};
use crate::host::Observer;
use crate::pki::{self, Crypticle, Owner};

pub struct SaltCommands {
    key: String,
    owner: Caller,
    key_file: PathBuf,
    pub cache: SaltsCache,
}

impl SaltCommands {
    pub fn read(settings: &Settings) -> Result<Self> {
        let uid = rustix::process::geteuid().as_raw();
        let name = Observer.user_by_id(uid).map_or_else(|| uid.to_string(), |user| user.name);
        Ok(Self {
            key: Crypticle::generate().key_string().to_owned(),
            key_file: settings.cache_dir().join(format!(".{name}_key")),
            owner: Caller { name, uid, groups: Vec::new(), is_owner: true },
            cache: SaltsCache::new(settings)?,
        })
    }

    /// With the folder in which salt-run notes its process.
    pub fn write_key(&self) -> Result<()> {
        pki::make_folder(&self.key_file.with_file_name("proc"), 0o700, Owner::Caller)?;
        pki::write_key(&self.key_file, &self.key, 0o600)
    }

    /// The reply to a request that is not to be carried out.
    pub fn refusal(&self, load: &Map) -> Option<Map> {
        let has = |key| load.get("kwargs").and_then(|options| options.get(key)).is_some_and(Value::is_truthy);
        let key = load.get("key").and_then(Value::as_str).unwrap_or_default();
        let why = if load.get("cmd") != Some(&"publish".into()) || has("eauth") || has("token") {
            "natron's master does not log Salt's commands in; use `natron exec -a`, `natron run -a` or `natron api`"
        } else if !bool::from(key.as_bytes().ct_eq(self.key.as_bytes())) {
            "Salt's commands work only for root and the master's user; others have `natron exec`"
        } else {
            return None;
        };
        Some(failure("AuthenticationError", why))
    }
}

fn failure(name: &str, message: &str) -> Map {
    map! { "error" => map! { "name" => name, "message" => message } }
}

impl Master {
    /// `load` has passed [`SaltCommands::refusal`].
    pub fn answer_command(&self, load: Map) -> Map {
        match self.publish_for_command(load) {
            Ok(answer) => map! { "enc" => "clear", "load" => answer },
            Err(error) if error.kind == ErrorKind::LoginRefused => failure("AuthorizationError", &error.message),
            Err(error) => map! { "error" => error.to_string() },
        }
    }

    fn publish_for_command(&self, mut load: Map) -> Result<Map> {
        let SaltCommands { owner, cache, .. } = &self.salt_commands;
        let mut fields = if let Some(Value::Map(options)) = load.swap_remove("kwargs") { options } else { Map::new() };
        fields.extend(load);
        let text = |key| fields.get(key).filter(|it| it.is_truthy()).map(Value::to_string);
        let (job, jid, user) = (Job::from_load(&fields)?, text("jid").unwrap_or_else(job::new_jid), text("user"));
        // The command asks this by itself, and `sudo_acl` must not keep it from waiting for its job.
        let is_inquiry = text("fun").is_some_and(|function| function == "saltutil.find_job");
        let sudo_user =
            user.as_deref().and_then(|user| user.strip_prefix("sudo_")).filter(|_| !is_inquiry).map(Into::into);
        let is_first_batch = !cache.has(&jid);
        if is_first_batch {
            let mut record =
                job.to_load().with("jid", (&jid).into()).with("user", user.unwrap_or(owner.name.clone()).into());
            masking::hide_in_record(&mut record);
            // It is there before the first return is.
            cache.add_job(&jid, record)?;
        }
        let order = Order { job, purpose: Purpose::Start, jid: Some(jid.clone()), sudo_user, ..Order::default() };
        let submitted = self.submit(owner.clone(), &order);
        match &submitted {
            Ok((_, _, Some(_))) => {
                let job = lock(&self.jobs.cache).job(&jid);
                let minions =
                    job.map(|job| job.and_then(|mut job| job.load.swap_remove("minions")).unwrap_or_default());
                minions.and_then(|ids| cache.add_minions(&jid, ids)).unwrap_or_else(|error| log::error!("{error}"));
            }
            _ if is_first_batch => cache.remove(&jid),
            _ => {}
        }
        let (_, selection, started) = submitted?;
        Ok(map! { "jid" => started.map(|it| it.jid), "minions" => selection.expected, "missing" => selection.missing })
    }
}
