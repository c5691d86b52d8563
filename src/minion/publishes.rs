//! From a published frame to a job that is the master's, and new.

use std::rc::Rc;
use std::time::Instant;

use super::clock::Moment;
use super::duty::Duty;
use super::link::{Link, Problem};
use super::replay;
use super::state::Minion;
use crate::base::{Error, Result};
use crate::transport::publish::{Signed, TOPIC_OF_ALL};
use crate::transport::sockets::Subscriber;

/// Takes a master's jobs until the link is lost.
pub async fn listen(minion: &Rc<Minion>, duty: &impl Duty, link: &Rc<Link>, mut subscriber: Subscriber) -> Problem {
    let topics = [duty.topic(minion), TOPIC_OF_ALL.into()].map(String::into_bytes);
    loop {
        let published = tokio::select! {
            problem = link.broken() => return problem,
            published = subscriber.receive() => match published {
                Ok(published) => published,
                Err(error) => return link.publisher.lost(error),
            },
        };
        if published.topic.is_none_or(|topic| topics.contains(&topic))
            && let Err(error) = take(minion, duty, link, &published.body).await
        {
            log::warn!("Refused a publish from the {}: {error}", link.publisher);
        }
    }
}

async fn take(minion: &Rc<Minion>, duty: &impl Duty, link: &Rc<Link>, frame: &[u8]) -> Result<()> {
    let (session, arrival, moment) = (link.session(), Instant::now(), Moment::now());
    let signed = Signed::verify(frame, &session.master_key)?;
    let open =
        || link.publish_keys().into_iter().find_map(|key| Some(signed.open(&key).transpose()?.map(|job| (job, key))));
    let renew = async || link.renew(minion, &session).await.map_err(|_| Error::protocol("signing in again has failed"));
    let mut opened = open();
    if opened.is_none() {
        // Nothing else announces that the master has rotated its key.
        renew().await?;
        opened = open();
    }
    let (job, key) =
        opened.ok_or_else(|| Error::protocol("it has a key that is no longer in use, so it may be a replay"))??;
    let in_job = |error: Error| error.at(format_args!("job {}", job.jid));
    minion.seen.borrow_mut().advance(&link.place.name, &key, job.serial).map_err(in_job)?;
    match (job.clock, moment) {
        (Some(published), _) if published <= link.made_at.get() => return Err(in_job(replay::missed())),
        (Some(published), _) => {
            let is_overdue =
                || link.session().clock.is_some_and(|now| replay::is_overdue(published, frame.len(), arrival, now));
            // The clocks may have drifted apart, or the master's machine may have slept, so its time is asked for anew.
            if is_overdue() && (renew().await.is_err() || is_overdue()) {
                return Err(in_job(Error::protocol("it was held up for minutes on its way, so it may be a replay")));
            }
        }
        (None, Some(moment)) => {
            let noted =
                minion.seen.borrow_mut().note_time(&link.place.name, &job.jid, link.made.borrow().as_ref(), moment);
            noted.map_err(in_job)?;
            link.made.take();
        }
        (None, None) => {}
    }
    let jid = job.jid.clone();
    duty.take(minion, link, job).await.map_err(|error| error.at(format_args!("job {jid}")))
}
