//! What a signed-in daemon is for. A minion runs the jobs that it hears, and a syndic passes them on.

use std::convert::Infallible;
use std::rc::Rc;

use super::client::MasterClient;
use super::link::Link;
use super::state::Minion;
use crate::base::Result;
use crate::transport::publish::Publish;

pub trait Duty: 'static {
    /// Its own, under `zmq_filtering`.
    fn topic(&self, minion: &Minion) -> String;

    /// No job is taken before this has succeeded.
    async fn introduce(&self, client: &mut MasterClient<'_>) -> Result<()>;

    /// `job` is the master's, and no replay. It may be meant for others.
    async fn take(&self, minion: &Rc<Minion>, link: &Rc<Link>, job: Publish) -> Result<()>;

    /// Dropped when the link is lost.
    async fn while_connected(&self, minion: &Rc<Minion>, link: &Link) -> Infallible;
}
