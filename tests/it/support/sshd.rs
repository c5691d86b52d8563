//! A real SSH server on loopback, run as the current user. Its sessions run on this machine: keep them to scratch.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::system::{Cleanup, eventually, is_root, stdout_of};
use super::{Key, Ports, Sandbox, roster_entry, tool, user_name};

#[derive(Default)]
#[must_use]
pub struct SshdBuilder {
    settings: Vec<String>,
    host_key_types: Vec<String>,
    host_keys: Vec<Key>,
    environment: Vec<String>,
}

impl SshdBuilder {
    /// A line of sshd_config, which wins over the defaults. `{dir}` is the server's folder; `{port}` its port.
    pub fn setting(mut self, line: &str) -> Self {
        self.settings.push(line.into());
        self
    }

    /// Host keys to generate: `ed25519` (the default), `rsa`, `ecdsa`.
    pub fn host_key_types(mut self, types: &[&str]) -> Self {
        self.host_key_types = types.iter().map(|name| name.to_string()).collect();
        self
    }

    /// A host key made beforehand, such as one with a certificate.
    pub fn host_key(mut self, key: &Key) -> Self {
        self.host_keys.push(key.clone());
        self
    }

    /// A variable for OpenSSH's sessions, such as PATH. `{dir}` is the server's folder.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push(format!("\"{name}={value}\""));
        self
    }

    pub fn start(self) -> Sshd {
        self.launch(Self::openssh, "Server listening")
    }

    /// Dropbear in place of OpenSSH.
    pub fn start_dropbear(self) -> Sshd {
        assert!(self.settings.is_empty() && self.environment.is_empty(), "Dropbear has no sshd_config");
        self.launch(Self::dropbear, "Not backgrounding")
    }

    fn launch(mut self, prepare: fn(&Self, &Sandbox, u16) -> Command, ready: &str) -> Sshd {
        let (files, ports) = (Sandbox::new(), Ports::reserve(1));
        if self.host_keys.is_empty() && self.host_key_types.is_empty() {
            self.host_key_types.push("ed25519".into());
        }
        self.host_keys.extend(self.host_key_types.iter().map(|kind| files.key(&format!("host_{kind}"), &["-t", kind])));
        let key = files.key("key", &[]);
        files.write(AUTHORIZED_KEYS, key.public() + "\n");

        let mut server = prepare(&self, &files, ports.first());
        let log = File::options().create(true).append(true).open(files.path("log")).unwrap();
        let mut process = Reaped(server.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap());
        let listening = || files.read("log").contains(ready);
        eventually(|| listening() || process.0.try_wait().unwrap().is_some());
        assert!(listening(), "{server:?} did not start:\n{}", files.read("log"));
        let stop = Cleanup::new(&["kill", "-KILL", &process.0.id().to_string()]);
        Sshd { _stop: stop, process, ports, key, host_keys: self.host_keys, files }
    }

    fn openssh(&self, files: &Sandbox, port: u16) -> Command {
        if is_root() {
            // sshd wants this folder as root, and only its service makes it.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let host_keys: String = self.host_keys.iter().map(|key| format!("HostKey {}\n", key.path.display())).collect();
        let config = format!("{OPENSSH_DEFAULTS}{host_keys}SetEnv HOME={{dir}}/home {}\n", self.environment.join(" "));
        let folder = files.text_path("");
        let fill =
            |text: &str| text.replace("{dir}", folder.trim_end_matches('/')).replace("{port}", &port.to_string());
        files.write("settings", fill(&self.settings.join("\n")) + "\n");
        let mut sshd = Command::new(tool("sshd"));
        sshd.env_clear().args(["-D", "-e", "-f"]).arg(files.write("sshd_config", fill(&config)));
        sshd
    }

    /// Dropbear takes the home folder, and so authorized_keys, from the password database: nss_wrapper gives it ours.
    fn dropbear(&self, files: &Sandbox, port: u16) -> Command {
        let complaint = Command::new("true").env("LD_PRELOAD", NSS_WRAPPER).output().unwrap().stderr;
        assert!(complaint.is_empty(), "this test needs {NSS_WRAPPER}; `sudo tools/test` installs it");
        let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let (user, home) = (user_name(), files.text_path("home"));
        stdout_of(Command::new("chmod").args(["-R", "go-w", &home]));

        let mut dropbear = Command::new(tool("dropbear"));
        dropbear.env_clear().env("LD_PRELOAD", NSS_WRAPPER);
        dropbear.env("NSS_WRAPPER_PASSWD", files.write("passwd", format!("{user}:x:{uid}:{gid}::{home}:/bin/sh\n")));
        dropbear.env("NSS_WRAPPER_GROUP", files.write("group", format!("{user}:x:{gid}:\n")));
        dropbear.args(["-F", "-E", "-s", "-p", &format!("127.0.0.1:{port}"), "-P"]).arg(files.path("pid"));
        for (index, key) in self.host_keys.iter().enumerate() {
            let converted = files.path(&format!("dropbear_key{index}"));
            stdout_of(
                Command::new(tool("dropbearconvert")).args(["openssh", "dropbear"]).arg(&key.path).arg(&converted),
            );
            dropbear.arg("-r").arg(converted);
        }
        dropbear
    }
}

const NSS_WRAPPER: &str = "libnss_wrapper.so";
const AUTHORIZED_KEYS: &str = "home/.ssh/authorized_keys";
/// sshd keeps the first value it reads, and a `Match` block ends with its included file.
const OPENSSH_DEFAULTS: &str = "\
Include {dir}/settings
ListenAddress 127.0.0.1:{port}
PidFile none
AuthorizedKeysFile {dir}/home/.ssh/authorized_keys
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
PrintMotd no
PrintLastLog no
LogLevel VERBOSE
";

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Stops listening when dropped. Sessions have `files`' `home/` as HOME, but OpenSSH starts them in the real one.
pub struct Sshd {
    _stop: Cleanup,
    process: Reaped,
    ports: Ports,
    /// A key that may log in.
    pub key: Key,
    pub host_keys: Vec<Key>,
    /// The server's own folder.
    pub files: Sandbox,
}

impl Sshd {
    /// OpenSSH with the defaults.
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> SshdBuilder {
        SshdBuilder::default()
    }

    pub fn port(&self) -> u16 {
        self.ports.first()
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn thin_dir(&self) -> PathBuf {
        self.files.path("thin")
    }

    /// Lets another key log in.
    pub fn authorize(&self, key: &Key) {
        self.files.append(AUTHORIZED_KEYS, key.public() + "\n");
    }

    /// A known_hosts line for each host key.
    pub fn known_hosts(&self) -> String {
        self.host_keys.iter().map(|key| format!("[127.0.0.1]:{} {}\n", self.port(), key.public())).collect()
    }

    pub fn log(&self) -> String {
        self.files.read("log")
    }

    /// How many logins have succeeded.
    pub fn logins(&self) -> usize {
        let openssh = |line: &str| line.starts_with("Accepted ") && line.contains(" ssh2");
        self.log().lines().filter(|line| openssh(line) || line.contains("auth succeeded")).count()
    }

    /// A roster entry with `host`, `port`, `user`, `priv` and `thin_dir`; see `roster_entry` for `changes`.
    pub fn entry(&self, id: &str, changes: &[&str]) -> String {
        let defaults = [
            "host: 127.0.0.1".to_owned(),
            format!("port: {}", self.port()),
            format!("user: {}", user_name()),
            format!("priv: {}", self.key.path.display()),
            format!("thin_dir: {}", self.thin_dir().display()),
        ];
        roster_entry(id, &defaults, changes)
    }

    /// A user's machine that trusts this server and has it in its roster as `web1`.
    pub fn sandbox(&self, changes: &[&str]) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.trust(&self.known_hosts());
        sandbox.roster(self.entry("web1", changes));
        sandbox
    }
}
