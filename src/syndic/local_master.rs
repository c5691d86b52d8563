//! The master on this machine.

use std::collections::HashSet;
use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::below::{Below, News, Reporter};
use crate::base::config::{Settings, Use};
use crate::base::{Context, Map, Result, Value};
use crate::master::bus::{Event, sockets};
use crate::master::client::Client;
use crate::master::jobcache::JobCache;
use crate::master::order::{ExternalUser, Job};
use crate::transport::publish;

const PAUSE: Duration = Duration::from_millis(200);

pub struct LocalMaster {
    client: Client,
    cache: Option<Mutex<JobCache>>,
    has_syndics: bool,
}

impl LocalMaster {
    pub fn start(settings: &Settings, reporter: Reporter) -> Result<Self> {
        settings.admit(&[Use::Publish])?;
        let outlet = settings.socket_dir()?.join(sockets::OUTLET);
        std::thread::Builder::new().spawn(move || listen(&outlet, &reporter)).context(|| "cannot start a thread")?;
        Ok(Self {
            client: Client::new(settings)?,
            cache: JobCache::is_enabled(settings)?.then(|| JobCache::open(settings)).transpose()?.map(Mutex::new),
            has_syndics: settings.is_on("order_masters")?,
        })
    }
}

impl Below for LocalMaster {
    /// A minion that has both masters runs a job once.
    fn hosts(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn publish(&self, jid: &str, load: &Map, _: HashSet<String>, reporter: &Reporter) -> Result<()> {
        let (mut job, is_read_only) = (Job::from_load(load)?, load.contains_key(publish::READ_ONLY));
        if is_read_only {
            // The master here adds it again.
            job.options.shift_remove("module_executors");
        }
        // A salt-master cannot check its user's rules for minions that it does not know, so it sends them along.
        let is_inquiry = load.get("fun") == Some(&"saltutil.find_job".into());
        let rules = load.get("auth_list").and_then(Value::as_list).filter(|_| !is_inquiry).unwrap_or_default().to_vec();
        let name = load.get("user").map(Value::to_string).unwrap_or_default();
        let user = ExternalUser { name, eauth: "syndic".into(), groups: Vec::new(), rules };
        let minions = self.client.relay(job, jid, user, is_read_only)?.minions;
        let _ = reporter.blocking_send(News::reached(jid, minions, !self.has_syndics));
        Ok(())
    }

    fn stores_returns(&self) -> bool {
        self.cache.is_some()
    }

    fn stored(&self, jid: &str, known: &HashSet<String>, take: &mut dyn FnMut(String, Map) -> bool) -> Result<()> {
        let Some(cache) = self.cache.as_ref().map(|it| it.lock().unwrap_or_else(PoisonError::into_inner)) else {
            return Ok(());
        };
        let function = cache.job(jid)?.and_then(|mut job| job.load.swap_remove("fun"));
        for id in cache.returned(jid)?.into_iter().filter(|id| !known.contains(id)) {
            if let Some(Value::Map(fields)) = cache.return_of(jid, &id)?
                && !take(id, fields.with("fun", function.clone().into()))
            {
                break;
            }
        }
        Ok(())
    }
}

/// Follows the master's bus through its restarts, until the syndic stops.
fn listen(outlet: &Path, reporter: &Reporter) -> Option<()> {
    loop {
        let stream = UnixStream::connect(outlet);
        // By then the master has taken the connection, so what is not in its cache comes here.
        std::thread::sleep(PAUSE);
        let Ok(mut stream) = stream.map(BufReader::new) else { continue };
        reporter.blocking_send(News::Listening).ok()?;
        for news in std::iter::from_fn(|| sockets::read(&mut stream).ok()).filter_map(news_of) {
            reporter.blocking_send(news).ok()?;
        }
        log::warn!("The master on this machine has stopped, or the syndic fell behind");
    }
}

fn news_of(event: Event) -> Option<News> {
    let Ok(Value::Map(data)) = event.data() else { return None };
    Some(match event.tag.split('/').collect::<Vec<_>>()[..] {
        ["salt", "job", jid, "ret", id] => News::Returned { jid: jid.into(), id: id.into(), fields: data },
        // The syndic says it by itself, even if no minion matches.
        ["salt", "job", _, "new"] => return None,
        ["salt", "job", jid, ..] => News::OfJob { jid: jid.into(), tag: event.tag, data },
        // Those of the syndics below go up with their prefix.
        ["syndic", .., "salt", "job", jid, "new"] => News::OfJob { jid: jid.into(), tag: event.tag, data },
        _ => News::Event { tag: event.tag, data },
    })
}
