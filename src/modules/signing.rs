//! Signing policies, which `x509` and `ssh_pki` share: a host asks another, or the controller, for a certificate.

use std::cell::RefCell;

use crate::base::target::{KnownGrains, Options};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, PeerRequest, Probe, args, mine};

/// They name the signer's own files.
const SIGNERS_OPTIONS: [&str; 6] =
    ["signing_private_key", "signing_private_key_passphrase", "signing_cert", "copypath", "prepend_cn", "private_key"];

/// Those of other hosts, for the length of a run.
#[derive(Default)]
struct KnownPolicies(RefCell<Map>);

pub struct Service {
    /// The pillar key, or else the setting, that holds the policies.
    pub setting: &'static str,
    /// What the signer runs.
    pub function: &'static str,
}

args! {
    pub struct RemoteRequest {
        /// The policy's name.
        signing_policy: String,
        /// The certificate's options.
        kwargs: Map,
        /// Return the policy, without its keys, and sign nothing.
        get_signing_policy_only: bool = false,
    }
}

pub fn refuse_signers_options(options: &Map) -> Result<()> {
    match SIGNERS_OPTIONS.into_iter().find(|name| options.get(*name).is_some_and(Value::is_truthy)) {
        Some(name) => {
            Err(Error::execution(format!("'{name}' cannot be asked of a ca_server"))
                .hint("put it into the signing policy"))
        }
        None => Ok(()),
    }
}

fn data_of(answer: Value) -> Result<Value> {
    let errors = answer.get("errors").and_then(Value::as_list).unwrap_or_default();
    match answer.get("data").filter(|_| errors.is_empty()) {
        Some(data) => Ok(data.clone()),
        None if errors.is_empty() => {
            Err(Error::execution(format!("Received invalid return value from ca_server: {answer}")))
        }
        None => Err(Error::execution(
            errors.iter().fold("ca_server reported errors:".into(), |all, it| format!("{all}\n{it}")),
        )),
    }
}

impl Service {
    fn own_policy(&self, probe: &Probe, name: &str) -> Result<Map> {
        let pillar = probe.pillar()?;
        let found = [pillar.get(self.setting), probe.opts().get(self.setting)]
            .into_iter()
            .flatten()
            .find_map(|all| all.get(name));
        let found = found
            .ok_or_else(|| Error::execution(format!("There is no signing policy '{name}' in {}", self.setting)))?;
        Ok(found
            .as_list()
            .unwrap_or(std::slice::from_ref(found))
            .iter()
            .filter_map(Value::as_map)
            .flat_map(Map::clone)
            .collect())
    }

    fn request(&self, server: &str, policy: Option<&str>, options: Map, is_for_policy: bool) -> Result<PeerRequest> {
        let policy = policy.ok_or_else(|| {
            Error::execution("signing_policy must be specified to request a certificate from a remote ca_server")
        })?;
        let arguments = vec![policy.into(), options.into(), is_for_policy.into()];
        Ok(PeerRequest {
            target: server.into(),
            function: self.function.into(),
            arguments,
            work: crate::engine::PeerWork::Signing,
        })
    }

    /// Empty if none is named.
    pub fn policy(&self, probe: &Probe, server: Option<&str>, name: Option<&str>) -> Result<Map> {
        let Some(server) = server else { return name.map_or(Ok(Map::new()), |name| self.own_policy(probe, name)) };
        let (request, key) =
            (self.request(server, name, Map::new(), true)?, format!("{} {server} {name:?}", self.setting));
        let known = probe.run_data().cache::<KnownPolicies>();
        if let Some(Value::Map(policy)) = known.0.borrow().get(&*key) {
            return Ok(policy.clone());
        }
        let policy = data_of(probe.ask_peer(request)?)?.as_map().cloned().unwrap_or_default();
        known.0.borrow_mut().insert(key.into(), policy.clone().into());
        Ok(policy)
    }

    pub fn ask(&self, cx: &Ctx, server: &str, policy: Option<&str>, options: Map) -> Result<Value> {
        cx.host().refuse_if_read_only()?;
        data_of(cx.upstream.ask_peer(self.request(server, policy, options, false)?)?)
    }

    /// The signer's side. `publish` replaces what is secret or local in a policy; `sign` gets the policy and the options.
    pub fn answer(
        &self,
        cx: &Ctx,
        request: RemoteRequest,
        publish: impl FnOnce(&mut Map) -> Result<()>,
        sign: impl FnOnce(Map, Map) -> Result<Value>,
    ) -> Map {
        let answer = || {
            let mut policy = self.own_policy(&Probe::new(cx), &request.signing_policy)?;
            if let Some(allowed) = policy.shift_remove("minions") {
                // Only the master or controller can put an id there.
                let asker = cx.identity.published.as_ref().and_then(|job| job.get("id")?.as_str());
                let asker =
                    asker.ok_or_else(|| Error::execution("minion sending this request could not be identified"))?;
                let kind = allowed.as_str().map_or("list", |text| if text.contains('@') { "compound" } else { "glob" });
                let unknown = KnownGrains { values: &Map::new(), complete: false };
                match mine::target(&allowed, kind, &Options::default())?.matches(asker, &unknown)? {
                    Some(true) => {}
                    Some(false) => {
                        return Err(Error::execution("minion not permitted to use specified signing policy"));
                    }
                    None => {
                        return Err(Error::execution(
                            "the policy's `minions` may name only ids, since a host chooses its own grains",
                        ));
                    }
                }
            }
            if request.get_signing_policy_only {
                publish(&mut policy)?;
                policy.retain(|name, _| !name.to_string().starts_with("signing_private_key"));
                return Ok(policy.into());
            }
            refuse_signers_options(&request.kwargs)?;
            let is_path =
                |name| request.kwargs.get(name).and_then(Value::as_str).is_some_and(|it| cx.host().exists(it));
            if is_path("public_key") || is_path("csr") {
                return Err(Error::execution("a request must hold its key, and not name a file"));
            }
            sign(policy, request.kwargs)
        };
        match answer() {
            Ok(data) => map! { "data" => data, "errors" => Value::List(Vec::new()) },
            Err(error) => map! { "data" => Value::Null, "errors" => vec![error.to_string()] },
        }
    }
}
