//! SELinux's mode, booleans and modules, and the programs that list and apply its policy.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Probe, Url};
use crate::host::files::ScratchFolder;
use crate::host::lines::{assigned, with_assignment};
use crate::host::{Follow, Host, Observer, Ownership, Reply, TextFile, Tool};

const CONFIG: &str = "/etc/selinux/config";
pub const MODES: [&str; 3] = ["Enforcing", "Permissive", "Disabled"];

pub fn file_system(host: &Observer) -> Option<&'static str> {
    ["/sys/fs/selinux", "/selinux"].into_iter().find(|folder| host.exists(format!("{folder}/enforce")))
}

pub fn mode(host: &Observer) -> &'static str {
    let enforce = file_system(host).and_then(|folder| host.peek(format!("{folder}/enforce")));
    MODES[enforce.map_or(2, |text| usize::from(text.trim() == "0"))]
}

pub fn mode_named(name: &str) -> Option<&'static str> {
    MODES.into_iter().find(|mode| mode.eq_ignore_ascii_case(name))
}

pub fn mode_at_boot(host: &Observer) -> Option<&'static str> {
    mode_named(assigned(&host.peek(CONFIG)?, "SELINUX")?)
}

/// Turning SELinux on or off takes a reboot.
pub fn set_mode(host: &Host, wanted: &str) -> Result<()> {
    let config = TextFile::open(host, CONFIG)?;
    if !config.exists {
        return Err(Error::execution(format!("There is no {CONFIG}")).hint("install a policy"));
    }
    if mode(host) != "Disabled" {
        host.perform(Tool::new("setenforce").args([if wanted == "Enforcing" { "1" } else { "0" }]))?.checked()?;
    }
    config.save(host, &with_assignment(&config.text, "SELINUX", &wanted.to_lowercase()))
}

/// By their arguments, each with the number of the policy store's commit that it shows.
#[derive(Default)]
struct Listings(RefCell<HashMap<&'static str, Listed>>);
type Listed = (Vec<u8>, Rc<str>);

/// semanage is slow, so what it lists is kept until the store changes.
pub fn listing(probe: &Probe, words: &'static str) -> Result<Rc<str>> {
    let (host, listings) = (probe.host(), probe.run_data().cache::<Listings>());
    let config = host.peek(CONFIG).unwrap_or_default();
    let policy = assigned(&config, "SELINUXTYPE").unwrap_or("targeted");
    let commit_in = |root| host.read(format!("{root}/selinux/{policy}/active/commit_num").as_ref()).ok()?;
    let commit = commit_in("/var/lib").or_else(|| commit_in("/etc"));
    if let Some((_, text)) = listings.0.borrow().get(words).filter(|(known, _)| Some(known) == commit.as_ref()) {
        return Ok(text.clone());
    }
    let text: Rc<str> = host.consult(Tool::new("semanage").args(words.split(' ')))?.checked()?.into();
    listings.0.borrow_mut().extend(commit.map(|commit| (words, (commit, text.clone()))));
    Ok(text)
}

pub fn booleans(probe: &Probe) -> Result<Map> {
    let live = file_system(probe.host());
    let boolean = |line: &str| {
        let (name, rest) = line.split_once('(')?;
        let (name, (values, description)) = (name.trim(), rest.split_once(')')?);
        let (state, default) = values.split_once(',')?;
        // This value changes without a commit.
        let now = live.and_then(|folder| probe.host().peek(format!("{folder}/booleans/{name}")));
        let state = now.map_or(state.trim(), |now| if now.starts_with('1') { "on" } else { "off" });
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        Some((name.into(), map! { "State" => state, "Default" => default.trim(), "Description" => description }.into()))
    };
    Ok(listing(probe, "boolean --list")?.lines().filter_map(boolean).collect())
}

pub fn on_or_off(value: &Value) -> Option<&'static str> {
    match value.to_string().to_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => Some("on"),
        "0" | "off" | "no" | "false" => Some("off"),
        _ => None,
    }
}

pub fn set_booleans(host: &Host, values: &Map, persist: bool) -> Result<()> {
    let words =
        values.iter().map(|(name, value)| format!("{name}={}", on_or_off(value).map_or(value.clone(), Into::into)));
    host.perform(Tool::new("setsebool").flag("-P", persist).operands(words))?.checked().map(drop)
}

/// Whether each is enabled.
pub fn modules(host: &Observer) -> Result<Vec<(String, bool)>> {
    let listed = host.consult(Tool::new("semodule").args(["--list-modules=full"]))?.checked()?;
    let module = |line: &str| Some((line.split_whitespace().nth(1)?.into(), !line.trim_end().ends_with(" disabled")));
    Ok(listed.lines().filter_map(module).collect())
}

pub fn semodule(host: &Host, action: &str, operand: impl AsRef<std::ffi::OsStr>) -> Result<()> {
    host.perform(Tool::new("semodule").args([action]).operands([operand]))?.checked().map(drop)
}

fn restorecon(options: &str, path: &str, recursive: bool) -> Tool {
    Tool::new("restorecon").args([options]).flag("-R", recursive).operands([path])
}

/// What restorecon says of the files whose labels are wrong.
pub fn wrong_labels(host: &Observer, path: &str, recursive: bool) -> Result<String> {
    Ok(host.consult(restorecon("-nv", path, recursive))?.checked()?.trim_end().into())
}

pub fn relabel(host: &Host, path: &str, recursive: bool) -> Result<Reply> {
    host.perform(restorecon("-vF", path, recursive))
}

/// A module's `.pp` or `.cil` file.
pub struct Package {
    file_name: String,
    content: Vec<u8>,
}

impl Package {
    pub fn load(probe: &Probe, source: &str) -> Result<Self> {
        let url = Url::parse(source, &probe.saltenv())?;
        let content = match url {
            Url::Local(_) => probe.host().read(source.trim_start_matches("file://").as_ref())?,
            _ => probe.files().load(&url)?.map(|content| content.to_vec()),
        };
        let content = content.ok_or_else(|| Error::execution(format!("Module file {source} was not found")))?;
        Ok(Self { file_name: url.file_name().into(), content })
    }

    /// Whether the store has this very file, as the module that the file is named after.
    pub fn is_installed(&self, host: &Observer) -> Result<bool> {
        let (folder, name) = (ScratchFolder::new(false)?, Path::new(&self.file_name).file_stem().unwrap_or_default());
        let extract = Tool::new("semodule").args(["--priority=400", "--hll", "--extract"]).operands([name]);
        host.consult(extract.with(|command| command.cwd = Some(folder.path().into())))?;
        Ok(host.read(&folder.path().join(&self.file_name))?.as_ref() == Some(&self.content))
    }

    pub fn install(&self, host: &Host) -> Result<()> {
        let folder = ScratchFolder::new(false)?;
        let path = folder.path().join(&self.file_name);
        host.write_file(&path, Follow::Trusted, Ownership::default(), &self.content)?;
        semodule(host, "--install", &path)
    }
}
