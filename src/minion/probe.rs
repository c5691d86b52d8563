//! Asks each of a minion's masters whether it would let the minion in. Under failover, the daemon talks only to one.

use super::config::Config;
use super::link::Place;
use super::{client, identity};
use crate::base::config::Settings;
use crate::base::{Context, Error, Map, Result};
use crate::engine::Grains;
use crate::engine::grains::HostGrains;
use crate::pki;
use crate::transport::Credentials;
use crate::transport::sign_in::{Answer, SignIn};

/// What is wrong with each master that would not. One that did not know the key holds it as pending afterwards.
pub fn masters_that_refuse(settings: &Settings) -> Result<Vec<String>> {
    let (config, identity) = (Config::new(settings)?, identity::identity(settings)?);
    let key = pki::read_private_key(&config.pki_dir.join("minion.pem"))?;
    let key = key.ok_or_else(|| Error::config(format!("{} has no minion.pem", config.pki_dir.display())))?;
    let credentials = Credentials::new(identity.id.clone(), key, config.wrapping, config.signing)?;
    let grains = HostGrains::new(&identity);
    let offered: Map =
        config.autosign_grains.iter().filter_map(|name| Some((name.into(), grains.get(name).ok()??))).collect();
    let ask = async |master| {
        let (place, mut requester) = client::reach(&config, master).await.map_err(|problem| problem.error)?;
        let asked = async {
            let mut attempt = SignIn::new(&credentials, offered.clone())?;
            let reply = requester.ask(std::mem::take(&mut attempt.message), config.auth_timeout).await?;
            let session = match attempt.read(&reply, &credentials, &config.trust()?)? {
                Answer::Accepted(session) => session,
                Answer::Pending => return Err(Error::protocol("it has not accepted the key")),
                Answer::Rejected => {
                    return Err(Error::protocol("it has rejected the key, or holds another for this id"));
                }
                Answer::Full => return Err(Error::protocol("it has reached its `max_minions`")),
                Answer::Untrusted(reason) => return Err(reason),
            };
            let port = config.publish_port.unwrap_or(session.publish_port);
            let publisher = Place { peer: (place.peer.ip(), port).into(), ..place.clone() };
            let subscribed = client::subscribe(&config, &credentials, &publisher, &session);
            subscribed.await.map(drop).map_err(|error| error.at(format_args!("its publish port {port}")))
        };
        asked.await.map_err(|error| error.at(&place))
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context(|| "cannot start")?;
    let faults =
        config.masters.iter().filter_map(|master| tokio::task::LocalSet::new().block_on(&runtime, ask(master)).err());
    Ok(faults.map(|fault| fault.into_details().message).collect())
}
