//! A scratch folder that stands in for the user's machine.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;

use super::system::project_path;
use super::{Cmd, Key};

/// `home/` is HOME and the working folder; `config/` is a Salt config dir whose `root_dir` is `root/`.
pub struct Sandbox {
    folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { folder: tempfile::Builder::new().prefix("natron-test").tempdir().unwrap() };
        for folder in ["home", "tmp", "run", "srv/salt", "srv/pillar"] {
            fs::create_dir_all(sandbox.path(folder)).unwrap();
        }
        sandbox.master("");
        let ssh = sandbox.text_path("home/.ssh");
        let defaults = format!("UserKnownHostsFile {ssh}/known_hosts\nIdentityFile {ssh}/id_ed25519");
        sandbox.write("ssh_config", format!("Include {ssh}/config\n{defaults}\n"));
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// `path`, for use in arguments and file contents.
    pub fn text_path(&self, relative: &str) -> String {
        self.path(relative).to_str().unwrap().to_owned()
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn append(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::File::options().create(true).append(true).open(path).unwrap().write_all(content.as_ref()).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// Writes `config/master`: these lines, after those that keep every path in the sandbox.
    pub fn master(&self, settings: &str) {
        let [root, states, pillar] = ["root", "srv/salt", "srv/pillar"].map(|folder| self.text_path(folder));
        let roots = format!("file_roots: {{base: [{states}]}}\npillar_roots: {{base: [{pillar}]}}");
        self.write("config/master", format!("root_dir: {root}\n{roots}\n{settings}\n"));
    }

    /// Writes `config/roster`.
    pub fn roster(&self, text: impl AsRef<[u8]>) {
        self.write("config/roster", text);
    }

    /// Adds lines to the user's `~/.ssh/known_hosts`.
    pub fn trust(&self, known_hosts: &str) {
        self.append("home/.ssh/known_hosts", known_hosts);
    }

    /// See `Key::generate`.
    pub fn key(&self, relative: &str, options: &[&str]) -> Key {
        Key::generate(self.path(relative), options)
    }

    /// `natron ARGS`.
    pub fn natron(&self, args: &[&str]) -> Cmd {
        self.program(env!("CARGO_BIN_EXE_natron")).args(args)
    }

    /// `natron ssh -c CONFIG ARGS`.
    pub fn ssh(&self, args: &[&str]) -> Cmd {
        self.natron(&["ssh", "-c"]).arg(self.path("config")).args(args)
    }

    /// Any program, with the sandbox as its world. `ssh` and `scp` found on its PATH read the sandbox's `~/.ssh`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Cmd {
        let wrappers = project_path("tests/it/support/bin");
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", wrappers.display());
        let command = Cmd::new(program).current_dir(self.path("home")).env("PATH", path).env("LANG", "C.UTF-8");
        FOLDERS.iter().fold(command, |command, (name, relative)| command.env(name, self.path(relative)))
    }
}

const FOLDERS: &[(&str, &str)] = &[
    ("HOME", "home"),
    ("TMPDIR", "tmp"),
    ("XDG_CACHE_HOME", "home/.cache"),
    ("XDG_CONFIG_HOME", "home/.config"),
    ("XDG_DATA_HOME", "home/.local/share"),
    ("XDG_STATE_HOME", "home/.local/state"),
    ("XDG_RUNTIME_DIR", "run"),
    ("SALT_CONFIG_DIR", "config"),
    ("SANDBOX_SSH_CONFIG", "ssh_config"),
];

/// One host of a flat roster. Each of `changes` is `"key: value"`, which adds or replaces a key, or `"-key"`.
pub fn roster_entry(id: &str, defaults: &[String], changes: &[&str]) -> String {
    fn key_of(line: &str) -> Option<&str> {
        line.trim_start_matches('-').split(':').next()
    }
    let kept = defaults.iter().map(String::as_str).filter(|line| changes.iter().all(|new| key_of(new) != key_of(line)));
    let added = changes.iter().copied().filter(|line| !line.starts_with('-'));
    kept.chain(added).fold(format!("{id}:\n"), |entry, line| format!("{entry}  {line}\n"))
}
