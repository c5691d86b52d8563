//! A network between natron and a host, which a test can cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;

struct Line {
    ends: [TcpStream; 2],
    /// The bytes that may still go to the host. After them nothing passes either way, not even a FIN.
    allowance: AtomicI64,
}

impl Line {
    fn pump(&self, to_host: bool) {
        let (mut from, mut to) = (&self.ends[usize::from(!to_host)], &self.ends[usize::from(to_host)]);
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let spent = if to_host { length as i64 } else { 0 };
            if self.allowance.fetch_sub(spent, SeqCst) > 0 && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if self.allowance.load(SeqCst) > 0 {
            let _ = to.shutdown(Shutdown::Both);
        }
    }
}

pub struct Relay {
    port: u16,
    host_port: u16,
    lines: Arc<Mutex<Vec<Arc<Line>>>>,
}

impl Relay {
    /// Each connection falls silent once `allowance` bytes have gone to the host.
    pub fn to(host_port: u16, allowance: i64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), host_port, lines: Arc::default() };
        let lines = relay.lines.clone();
        thread::spawn(move || {
            for caller in listener.incoming() {
                let ends = [caller.unwrap(), TcpStream::connect(("127.0.0.1", host_port)).unwrap()];
                ends.iter().for_each(|end| end.set_nodelay(true).unwrap());
                let line = Arc::new(Line { ends, allowance: allowance.into() });
                lines.lock().unwrap().push(line.clone());
                for (line, to_host) in [(line.clone(), true), (line, false)] {
                    thread::spawn(move || line.pump(to_host));
                }
            }
        });
        relay
    }

    /// For the roster.
    pub fn port_key(&self) -> String {
        format!("port: {}", self.port)
    }

    pub fn known_hosts(&self, of_host: &str) -> String {
        of_host.replace(&format!("]:{}", self.host_port), &format!("]:{}", self.port))
    }

    /// Later connections work again.
    pub fn fall_silent(&self) {
        self.lines.lock().unwrap().iter().for_each(|line| line.allowance.store(0, SeqCst));
    }

    pub fn hang_up(&self) {
        for end in self.lines.lock().unwrap().iter().flat_map(|line| &line.ends) {
            let _ = end.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.hang_up();
    }
}
