//! Keeps the minion connected: to all its masters at once, or to one after another.

use std::convert::Infallible;
use std::future::pending;
use std::net::SocketAddr;
use std::rc::Rc;

use tokio::task::JoinSet;
use tokio::time::sleep;

use super::client::{MasterClient, reach, sign_in, subscribe};
use super::clock::{Moment, jittered, random, up_to};
use super::config::Config;
use super::duty::Duty;
use super::link::{Link, Place, Problem};
use super::state::Minion;
use super::status::State;
use super::{grains, publishes};
use crate::base::Result;
use crate::base::daemon::release_memory;
use crate::transport::sockets::Subscriber;

pub async fn keep_connected(minion: &Rc<Minion>, duty: Rc<impl Duty>) -> Infallible {
    let config = &minion.config;
    sleep(up_to(config.startup_delay)).await;
    grains::gather_first(minion).await;
    let order = order(config);
    let mut tasks = JoinSet::new();
    for group in order.chunks(if config.failover { order.len() } else { 1 }) {
        tasks.spawn_local(keep_one_connected(minion.clone(), duty.clone(), group.to_vec()));
    }
    // A task ends only by a panic. A minion that looks alive and hears nothing is worse than one that init restarts.
    match tasks.join_next().await {
        Some(Err(failure)) if failure.is_panic() => std::panic::resume_unwind(failure.into_panic()),
        _ => pending().await,
    }
}

/// The indices of the masters, as they are tried. The one to fail back to stays first.
pub fn order(config: &Config) -> Vec<usize> {
    let mut order: Vec<usize> = (0..config.masters.len()).collect();
    if config.shuffle {
        order[usize::from(config.failback.is_some())..].sort_by_cached_key(|_| random());
    }
    order
}

/// Goes round `group`, and stays with a master for as long as it is there.
async fn keep_one_connected(minion: Rc<Minion>, duty: Rc<impl Duty>, group: Vec<usize>) {
    let (config, masters) = (&minion.config, &minion.masters);
    let (mut turn, mut failed_rounds, mut waits) = (0, 0, Vec::new());
    loop {
        let index = group[turn % group.len()];
        match connect(&minion, &*duty, index).await {
            Ok(connection) => {
                let lost = stay(&minion, &*duty, index, connection).await;
                turn = group.iter().position(|index| *index == lost).unwrap_or(turn);
                (failed_rounds, waits) = (0, Vec::new());
                // All minions lose a master at the same moment.
                sleep(jittered(config.reconnect.first)).await;
            }
            Err(problem) => {
                masters.set_failed(index, &problem);
                let backoff = if problem.state == State::Connecting { config.reconnect } else { config.acceptance };
                waits.push(backoff.after(failed_rounds));
            }
        }
        turn = (turn + 1) % group.len();
        if waits.len() == group.len() {
            sleep(jittered(waits.drain(..).min().unwrap_or_default())).await;
            failed_rounds = failed_rounds.saturating_add(1);
        }
    }
}

/// Takes jobs until the connection is lost. Returns the master that was in use by then.
async fn stay(
    minion: &Rc<Minion>,
    duty: &impl Duty,
    mut index: usize,
    mut connection: (Rc<Link>, Subscriber),
) -> usize {
    loop {
        let (link, subscriber) = connection;
        minion.masters.set_connected(index, &link);
        release_memory();
        tokio::select! {
            problem = publishes::listen(minion, duty, &link, subscriber) => {
                minion.masters.set_failed(index, &problem);
                return index;
            }
            never = duty.while_connected(minion, &link) => match never {},
            first = fail_back(minion, duty, index) => {
                minion.masters.set(index, None, |master| master.state = State::Connecting);
                (index, connection) = (0, first);
            }
        }
    }
}

/// Ends once the first master is back. Only a whole sign-in counts, since anyone can answer Salt's clear ping.
async fn fail_back(minion: &Minion, duty: &impl Duty, in_use: usize) -> (Rc<Link>, Subscriber) {
    let Some(interval) = minion.config.failback.filter(|_| in_use != 0) else { return pending().await };
    loop {
        sleep(jittered(interval)).await;
        match connect(minion, duty, 0).await {
            Ok(connection) => return connection,
            Err(problem) => minion.masters.set_failed(0, &problem),
        }
    }
}

/// Once this succeeds, the subscriber gets every job that the master publishes.
async fn connect(minion: &Minion, duty: &impl Duty, index: usize) -> Result<(Rc<Link>, Subscriber), Problem> {
    let config = &minion.config;
    let (place, mut requester) = reach(config, &config.masters[index]).await?;
    let session = sign_in(minion, &place, &mut requester).await?;
    let peer = SocketAddr::new(place.peer.ip(), config.publish_port.unwrap_or(session.publish_port));
    let publisher = Place { peer, ..place.clone() };
    let made = Moment::now();
    let subscriber =
        subscribe(config, &minion.credentials, &publisher, &session).await.map_err(|error| publisher.lost(error))?;
    let link = Link::new(place, publisher, session, made);
    let mut client = MasterClient { minion, link: &link, requester: Some(requester) };
    if let Err(error) = duty.introduce(&mut client).await {
        let lost = Problem { state: State::Connecting, address: Some(peer.ip()), error };
        return Err(link.fault.take().unwrap_or(lost));
    }
    Ok((link.clone(), subscriber))
}
