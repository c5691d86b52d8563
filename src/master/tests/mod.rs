//! A master without sockets, and minions that may lie. The numbers are those of the rules in `docs/master.md`.

mod access;
mod rules;
mod syndics;

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use super::acl::Caller;
use super::order::{Job, Order};
use super::{Master, requests};
use crate::base::config::{Role, Settings, Sources};
use crate::base::job::Argument;
use crate::base::{Map, Result, Value, map, msgpack, yaml};
use crate::master::bus::{Event, Subscription};
use crate::pki::{self, PrivateKey, Signing, State, Wrapping};
use crate::transport::sign_in::{Answer, Session, SignIn};
use crate::transport::trust::Trust;
use crate::transport::{Credentials, request};

static KEYS: LazyLock<[PrivateKey; 3]> = LazyLock::new(|| [(); 3].map(|()| PrivateKey::generate(2048).unwrap()));

const REMOTE: requests::Remote =
    requests::Remote { address: IpAddr::V4(Ipv4Addr::LOCALHOST), is_local: false, publish_port: 4505 };

struct Site {
    master: Arc<Master>,
    runtime: tokio::runtime::Runtime,
    folder: tempfile::TempDir,
}

struct Peer {
    credentials: Credentials,
    session: Session,
}

fn credentials(id: &str, key: usize) -> Credentials {
    Credentials::new(id.into(), KEYS[key].clone(), Wrapping::default(), Signing::default()).unwrap()
}

fn data(text: &str) -> Map {
    yaml::load(text, "test").unwrap().as_map().unwrap().clone()
}

fn packed(value: impl Into<Value>) -> Vec<u8> {
    let mut bytes = Vec::new();
    msgpack::write(&mut bytes, &value.into()).map(|()| bytes).unwrap()
}

impl Site {
    fn new(settings: &str) -> Self {
        Self::try_new(settings).unwrap()
    }

    fn try_new(settings: &str) -> Result<Self> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().display();
        let roots = format!("file_roots: {{base: [{root}/salt]}}\npillar_roots: {{base: [{root}/pillar]}}");
        std::fs::write(
            folder.path().join("master"),
            format!("root_dir: {root}\npki_dir: /pki\ncachedir: /cache\n{roots}\n{settings}"),
        )
        .unwrap();
        std::fs::create_dir(folder.path().join("pki")).unwrap();
        pki::write_key(&folder.path().join("pki/master.pem"), &KEYS[0].to_pem(), 0o400)?;
        let settings = Settings::load(&Sources {
            config_dir: Some(folder.path().into()),
            role: Role::Master,
            ..Sources::default()
        })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        Ok(Self { master: Master::new(&settings, 100)?.into(), runtime, folder })
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    fn write(&self, relative: &str, text: &str) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        pki::write_key(&self.path(relative), text, 0o644).unwrap();
    }

    fn send(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.runtime.block_on(requests::answer(&self.master, bytes, None, REMOTE)).bytes
    }

    fn is_refused(&self, bytes: Vec<u8>) -> bool {
        self.send(bytes) == packed("bad load")
    }

    fn offer_with(&self, minion: &Credentials, grains: Map) -> Answer {
        let (attempt, trust) =
            (SignIn::new(minion, grains).unwrap(), Trust { pinned: Some(KEYS[0].public()), ..Trust::default() });
        attempt.read(&self.send(attempt.message.clone()), minion, &trust).unwrap()
    }

    fn offer(&self, id: &str, key: usize) -> String {
        format!("{:?}", self.offer_with(&credentials(id, key), Map::new())).split('(').next().unwrap().into()
    }

    /// Accepts it first.
    fn join(&self, id: &str, key: usize) -> Peer {
        self.master.keys.minions.store.put(State::Accepted, id, &KEYS[key].public()).unwrap();
        let credentials = credentials(id, key);
        let Answer::Accepted(session) = self.offer_with(&credentials, Map::new()) else {
            panic!("{id} was not let in")
        };
        Peer { credentials, session: *session }
    }

    /// `None` for a refusal.
    fn try_ask(&self, peer: &Peer, command: &str, load: Map) -> Result<Option<Value>> {
        let (message, sent) = request::write(command, load, &peer.credentials, &peer.session).unwrap();
        sent.read(&self.send(message), &peer.credentials, &peer.session)
    }

    #[track_caller]
    fn ask(&self, peer: &Peer, command: &str, load: &str) -> Value {
        self.try_ask(peer, command, data(load)).unwrap().unwrap()
    }

    /// The jid, and the minions that are expected.
    fn submit_as(&self, caller: Caller, job: &str) -> Result<(String, Vec<String>)> {
        let job: Map = data("{fun: test.ping, arg: []}").into_iter().chain(data(job)).collect();
        let (_, selection, started) = self.master.submit(caller, &order(job))?;
        Ok((started.map(|started| started.jid).unwrap_or_default(), selection.expected))
    }

    fn submit(&self, job: &str) -> (String, Vec<String>) {
        self.submit_as(Caller { uid: 0, name: "root".into(), groups: Vec::new(), is_owner: true }, job).unwrap()
    }

    /// All that has come so far.
    fn drain<T: crate::master::bus::ByteSize>(&self, tap: &mut Subscription<T>) -> Vec<Arc<T>> {
        std::iter::from_fn(|| futures_util::FutureExt::now_or_never(tap.next())?).collect()
    }

    fn tags(&self, tap: &mut Subscription<Event>) -> Vec<String> {
        self.drain(tap).iter().map(|event| event.tag.clone()).collect()
    }

    /// Publishes a job, and reads it as `peer` would.
    fn published(&self, peer: &Peer, job: &str) -> Option<crate::transport::publish::Publish> {
        let mut subscriber = self.master.subscribers.join(|_| true);
        self.submit(job);
        peer.open(&self.drain(&mut subscriber)[0].body)
    }
}

impl Peer {
    fn open(&self, body: &[u8]) -> Option<crate::transport::publish::Publish> {
        let signed = crate::transport::publish::Signed::verify(body, &KEYS[0].public()).unwrap();
        signed.open(&self.session.publish_key).unwrap()
    }

    /// A request under its session key, with whatever it likes in the envelope and the load.
    fn forge(&self, envelope: &str, load: Map) -> Vec<u8> {
        let id = &self.credentials.id;
        let (honest, _) = request::write("_mine_flush", Map::new(), &self.credentials, &self.session).unwrap();
        let sealed = msgpack::read(&honest).unwrap().get("load").and_then(crate::transport::as_bytes).unwrap().to_vec();
        let key = &self.session.request_key;
        let Ok(Value::Map(mut inner)) = msgpack::read(&key.open(&sealed).unwrap()[8..]) else { panic!() };
        inner.extend(load);
        let sealed = Value::Bytes(key.seal(&[b"pickle::", &packed(inner)[..]].concat()));
        let outer = map! { "enc" => "aes", "version" => 3, "id" => id, "load" => sealed };
        packed(outer.into_iter().chain(data(envelope)).collect::<Map>())
    }
}

/// From a job in Salt's fields.
fn order(mut load: Map) -> Order {
    let mut take = |key: &str| load.shift_remove(key);
    let mut job = Job::new(take("tgt"), &take("tgt_type").map_or("glob".into(), |kind| kind.to_string()));
    job.delimiter = take("delimiter").map(|text| text.to_string());
    let given = |list: &Value| list.as_list().unwrap_or_default().iter().cloned().map(Argument::positional).collect();
    job.calls = match (take("fun"), take("arg").unwrap_or_default()) {
        (Some(Value::List(functions)), Value::List(lists)) => {
            functions.iter().zip(&lists).map(|(function, list)| (function.to_string(), given(list))).collect()
        }
        (function, list) => function.iter().map(|function| (function.to_string(), given(&list))).collect(),
    };
    Order { job: Job { options: load, ..job }, ..Order::default() }
}
