//! A master on loopback: Salt's own, unmodified, or natron's on the same configuration.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::system::{Cleanup, eventually, stdout_of};
use super::{Cmd, Ports, Running, Salt, Sandbox, tool, user_name, wait_until};

/// One worker, no name look-ups, and a rotation is noticed within a second.
const LIGHT: &str = "\
interface: 127.0.0.1
worker_threads: 1
loop_interval: 1
enable_fqdns_grains: false
enable_gpu_grains: false
log_level: quiet
log_level_logfile: info
";

/// A key pair with which masters sign their public keys.
pub struct SigningKey {
    pub private_pem: String,
    pub public_pem: String,
}

impl SigningKey {
    pub fn generate() -> Self {
        let files = Sandbox::new();
        let keygen = || Command::new(tool("ssh-keygen"));
        stdout_of(keygen().args(["-q", "-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "", "-f"]).arg(files.path("key")));
        let public_pem = stdout_of(keygen().args(["-e", "-m", "PKCS8", "-f"]).arg(files.path("key.pub"))) + "\n";
        Self { private_pem: files.read("key"), public_pem }
    }
}

#[must_use]
pub struct MasterBuilder(Master);

impl MasterBuilder {
    /// Lines of YAML for the master's configuration. They win over the defaults.
    pub fn setting(self, lines: &str) -> Self {
        self.0.files.append("config/master.d/test.conf", format!("{lines}\n"));
        self
    }

    /// Turns on `master_sign_pubkey`, with this key as `master_sign`.
    pub fn signing_key(self, key: &SigningKey) -> Self {
        let private = self.0.files.write(&format!("{}/master_sign.pem", Master::PKI), &key.private_pem);
        fs::set_permissions(private, fs::Permissions::from_mode(0o400)).unwrap();
        self.0.files.write(&format!("{}/master_sign.pub", Master::PKI), &key.public_pem);
        self.setting("master_sign_pubkey: true")
    }

    /// Returns once a worker answers.
    #[track_caller]
    pub fn start(self) -> Master {
        let mut master = self.0;
        master.start_again();
        master
    }

    /// `natron master`, in place of Salt's.
    #[track_caller]
    pub fn start_natron(self) -> Master {
        let mut master = self.0;
        master.start_natron();
        master
    }

    /// Its configuration and ports, with nothing running until `start_again`.
    pub fn stopped(self) -> Master {
        self.0
    }
}

/// Stops when dropped. `files`' `config/` is its configuration, so `files.natron(..)` and `files.roster(..)` share it.
pub struct Master {
    process: Option<(Cleanup, Running)>,
    ports: Ports,
    pub salt: Salt,
    pub files: Sandbox,
}

impl Master {
    pub const V3008: &str = "3008.4";
    pub const V3006: &str = "3006.28";
    /// Its `pki_dir` and `cachedir`, within `files`.
    pub const PKI: &str = "root/etc/salt/pki/master";
    pub const CACHE: &str = "root/var/cache/salt/master";

    #[track_caller]
    pub fn start(version: &str) -> Self {
        Self::builder(version).start()
    }

    pub fn builder(version: &str) -> MasterBuilder {
        let master =
            Self { process: None, ports: Ports::reserve(2), salt: Salt::version(version), files: Sandbox::new() };
        let (user, publish, ret) = (user_name(), master.publish_port(), master.ret_port());
        // A socket's path must be short.
        master.files.master(&format!("{LIGHT}user: {user}\npublish_port: {publish}\nret_port: {ret}\nsock_dir: /sock"));
        MasterBuilder(master)
    }

    pub fn publish_port(&self) -> u16 {
        self.ports.first()
    }

    /// A minion's `master_port`.
    pub fn ret_port(&self) -> u16 {
        self.ports.first() + 1
    }

    /// A path in its `pki_dir`, such as `minions/web1`.
    pub fn pki(&self, relative: &str) -> PathBuf {
        self.files.path(Self::PKI).join(relative)
    }

    pub fn public_pem(&self) -> String {
        fs::read_to_string(self.pki("master.pub")).unwrap()
    }

    /// `salt -c CONFIG ARGS`.
    pub fn salt(&self, args: &[&str]) -> Cmd {
        self.program("salt", args)
    }

    /// `salt-key -c CONFIG ARGS`.
    pub fn salt_key(&self, args: &[&str]) -> Cmd {
        self.program("salt-key", args)
    }

    /// Another of Salt's commands, such as `salt-run`.
    pub fn program(&self, name: &str, args: &[&str]) -> Cmd {
        self.salt.program(name, &self.files).arg("-c").arg(self.files.path("config")).args(args)
    }

    /// At level `info`, over all its starts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.files.path("root/var/log/salt/master")).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        assert!(eventually(|| self.log().contains(text)), "the master never logged {text:?}:\n{}", self.log());
    }

    /// Has it make a new AES key, with no minion's key removed.
    #[track_caller]
    pub fn rotate_aes_key(&self) {
        let key_file = self.pki("master.pem").canonicalize().unwrap();
        let settings = fs::read_to_string(self.files.path("config/master.d/test.conf")).unwrap_or_default();
        let own_id = settings.lines().find_map(|line| line.strip_prefix("id: ")).map(str::to_owned);
        let id = own_id.unwrap_or_else(|| format!("{}_master", key_file.file_stem().unwrap().display()));
        let request = self.files.write(&format!("{}/.dfn-next", Self::CACHE), id);
        fs::set_permissions(&request, fs::Permissions::from_mode(0o400)).unwrap();
        fs::rename(&request, request.with_file_name(".dfn")).unwrap();
        self.wait_for_rotation();
    }

    /// Waits until it has taken up a request for a new AES key.
    #[track_caller]
    pub fn wait_for_rotation(&self) {
        wait_until("the master rotates its AES key", || !self.files.path(Self::CACHE).join(".dfn").exists());
    }

    pub fn answers(&self) -> bool {
        answers_ping(self.ret_port()).is_some()
    }

    /// Kills all its processes. Its ports stay reserved, and refuse connections.
    pub fn stop(&mut self) {
        if self.process.take().is_some() {
            let refuses = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err();
            wait_until("the master's ports close", || refuses(self.ret_port()) && refuses(self.publish_port()));
        }
    }

    /// `natron COMMAND -c CONFIG ARGS`.
    pub fn natron(&self, command: &str, args: &[&str]) -> Cmd {
        self.files.natron(&[command, "--log-level=warning", "-c"]).arg(self.files.path("config")).args(args)
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().1.pid()
    }

    #[track_caller]
    pub fn start_natron(&mut self) {
        self.launch(self.natron("master", &["--log-level=error"]));
    }

    #[track_caller]
    pub fn start_again(&mut self) {
        self.launch(self.program("salt-master", &["--log-level=error"]));
    }

    #[track_caller]
    fn launch(&mut self, command: Cmd) {
        assert!(self.process.is_none(), "the master is running");
        // Its own session makes it the leader of a process group.
        let mut process = command.spawn();
        let stop = Cleanup::new(&["kill", "-s", "KILL", "--", &format!("-{}", process.pid())]);
        let settings = fs::read_to_string(self.files.path("config/master.d/test.conf")).unwrap_or_default();
        let (is_by_tcp, mut ready) = (settings.lines().any(|line| line == "transport: tcp"), false);
        eventually(|| {
            ready = if is_by_tcp {
                TcpStream::connect((Ipv4Addr::LOCALHOST, self.ret_port())).is_ok()
            } else {
                self.answers()
            };
            ready || process.has_ended()
        });
        if !ready {
            drop(stop);
            panic!("the master did not start:\n{}\n{}", process.wait(), self.log());
        }
        self.process = Some((stop, process));
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.start_again();
    }
}

/// Its ports open before its workers are ready, so this sends the clear `ping` that a worker echoes.
fn answers_ping(port: u16) -> Option<()> {
    const READY: &[u8] = b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03REQ";
    const PING: &[u8] = b"\x83\xa3enc\xa5clear\xa7version\x03\xa4load\x81\xa3cmd\xa4ping";
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL".to_vec();
    greeting.resize(64, 0);
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()?;
    socket.set_read_timeout(Some(Duration::from_secs(5))).ok()?;
    socket.write_all(&greeting).ok()?;
    socket.read_exact(&mut greeting).ok()?;
    socket.write_all(READY).ok()?;
    read_until(&mut socket, b"READY")?;
    socket.write_all(&[&[1, 0, 0, PING.len() as u8], PING].concat()).ok()?;
    read_until(&mut socket, b"ping")
}

fn read_until(socket: &mut TcpStream, wanted: &[u8]) -> Option<()> {
    let (mut received, mut chunk) = (Vec::new(), [0; 256]);
    while memchr::memmem::find(&received, wanted).is_none() {
        let length = socket.read(&mut chunk).ok().filter(|length| *length > 0)?;
        received.extend(&chunk[..length]);
    }
    Some(())
}
