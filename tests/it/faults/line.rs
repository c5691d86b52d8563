//! A loopback port that leads to a server, until something happens to the connection.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(20);

pub enum Harm {
    Cut,
    /// Nothing passes, and neither end is told.
    Silence,
    /// The client gets these bytes, and is then cut off.
    Garbage(Vec<u8>),
}

pub enum Moment {
    /// When the client has sent this many.
    AfterBytes(usize),
    /// When this file is no longer empty.
    Written(PathBuf),
}

/// Dropping it closes its connections.
pub struct Line {
    port: u16,
    state: Arc<State>,
}

struct State {
    harm: Harm,
    moment: Moment,
    is_over: AtomicBool,
}

impl Line {
    pub fn to(server: u16, harm: Harm, moment: Moment) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let state = Arc::new(State { harm, moment, is_over: false.into() });
        let line = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.is_over.load(SeqCst)) {
                let (state, server) = (state.clone(), TcpStream::connect((Ipv4Addr::LOCALHOST, server)).unwrap());
                thread::spawn(move || state.carry(&client, &server));
            }
        });
        line
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.state.is_over.store(true, SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl State {
    fn carry(&self, mut client: &TcpStream, server: &TcpStream) {
        let sent = AtomicUsize::new(0);
        let has_come = || match &self.moment {
            Moment::AfterBytes(count) => sent.load(SeqCst) >= *count,
            Moment::Written(file) => file.metadata().is_ok_and(|file| file.len() > 0),
        };
        let wait_for = |done: &dyn Fn() -> bool| {
            while !done() && !self.is_over.load(SeqCst) {
                thread::sleep(POLL);
            }
        };
        thread::scope(|scope| {
            let (has_come, sent) = (&has_come, &sent);
            scope.spawn(move || copy(client, server, has_come, sent));
            scope.spawn(move || copy(server, client, has_come, &AtomicUsize::new(0)));
            wait_for(has_come);
            match &self.harm {
                Harm::Cut => {}
                Harm::Silence => wait_for(&|| false),
                Harm::Garbage(bytes) => drop(client.write_all(bytes)),
            }
            for end in [client, server] {
                let _ = end.shutdown(Shutdown::Both);
            }
        });
    }
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, is_harmed: &impl Fn() -> bool, count: &AtomicUsize) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if is_harmed() || to.write_all(&buffer[..length]).is_err() {
            return;
        }
        count.fetch_add(length, SeqCst);
    }
}
