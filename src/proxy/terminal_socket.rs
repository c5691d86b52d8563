//! Takes the lines that jobs have for a device's command line, one job at a time.

use std::convert::Infallible;
use std::io;
use std::os::unix::net as blocking;
use std::rc::Rc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::session::{Device, Session};
use crate::base::config::Settings;
use crate::base::{Context, Result, Value, message};
use crate::host::minion_socket;
use crate::minion::Minion;
use crate::modules::device::system::terminal::SOCKET;
use crate::ssh::{Client, ClientSettings};

pub struct Server {
    listener: blocking::UnixListener,
    terminal: Terminal,
}

struct Terminal {
    minion: Rc<Minion>,
    client: Client,
    stays_logged_in: bool,
    /// With the settings that it was opened under.
    session: Option<(Session, Value)>,
}

impl Server {
    /// Only the daemon's user can enter the folder.
    pub fn bind(settings: &Settings, minion: Rc<Minion>) -> Result<Self> {
        let listener = minion_socket::with_path(settings.cache_dir(), SOCKET, |path| {
            let _ = std::fs::remove_file(&path);
            blocking::UnixListener::bind(path)
        });
        let generated_key = settings.pki_dir().join("ssh/salt-ssh.rsa");
        let terminal = Terminal {
            minion,
            client: Client::new(ClientSettings { config_file: None, generated_key, prompt: None })?,
            stays_logged_in: settings.flag("proxy_always_alive")? != Some(false),
            session: None,
        };
        Ok(Self {
            listener: listener.context(|| format!("cannot listen in {}", settings.cache_dir().display()))?,
            terminal,
        })
    }

    pub async fn serve(self) -> io::Result<Infallible> {
        let Self { listener, mut terminal } = self;
        let listener = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener))?;
        loop {
            match listener.accept().await {
                Ok((stream, _)) => terminal.attend(stream).await.unwrap_or_else(|error| log::info!("{error}")),
                Err(_) => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
            }
        }
    }
}

impl Terminal {
    async fn attend(&mut self, mut stream: UnixStream) -> Result<()> {
        let (mut request, gone) = (Vec::new(), || "the job has ended");
        stream.read_to_end(&mut request).await.context(gone)?;
        // This fails if the job was stopped while it waited for its turn.
        rustix::io::write(&stream, &[]).context(gone)?;
        let printed = self.send(message::read(&request)?).await;
        stream.write_all(&message::to_bytes(&printed)?).await.context(gone)
    }

    /// After any failure the device may be in another mode, or still printing, so the next job gets a new login.
    async fn send(&mut self, lines: Vec<String>) -> Result<Vec<String>> {
        let settings = self.minion.identity.borrow().opts.get("proxy").cloned().unwrap_or_default();
        let device = Device::read(&settings)?;
        let kept = match self.session.take() {
            Some((mut session, earlier)) if earlier == settings => session.is_alive().await.then_some(session),
            _ => None,
        };
        let mut session = match kept {
            Some(session) => session,
            None => Session::open(&self.client, &device).await?,
        };
        let printed = session.send(&device, &lines).await;
        if printed.is_ok() && self.stays_logged_in {
            self.session = Some((session, settings));
        } else {
            session.close().await;
        }
        printed
    }
}
