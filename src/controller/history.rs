//! One line for each run over SSH. It holds no result and no argument but SLS names, so it outlives the job cache.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::outcome::HostStatus;
use crate::base::config::Settings;
use crate::base::job::{HostResult, Request};
use crate::base::{Context, Map, Result, Value, json, map, text};
use crate::engine::verdict;
use crate::master::audit::secrets;
use crate::master::runners::calling_user;

const FORMAT: i32 = 1;
/// A file that has grown to this replaces the older one.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Summary {
    pub jid: String,
    pub started: jiff::Timestamp,
    pub user: String,
    pub target: String,
    /// The function, with the SLS names of a state run.
    pub job: String,
    /// Of the tree, for a state run.
    pub revision: Option<String>,
    /// The ids, under the name of each [`HostStatus`].
    pub hosts: Vec<(String, Vec<String>)>,
}

/// A run that is under way.
pub struct Entry {
    summary: Summary,
    is_dry_run: bool,
    hosts: BTreeMap<HostStatus, Vec<String>>,
    files: [PathBuf; 2],
}

/// The older, and the newer.
fn files(settings: &Settings) -> [PathBuf; 2] {
    ["history.old.jsonl", "history.jsonl"].map(|name| settings.cache_dir().join("natron-jobs").join(name))
}

impl Entry {
    pub fn begin(request: &Request, target: &str, settings: &Settings) -> Self {
        let (mut job, is_dry_run) = (secrets::hide_in_text(&request.function), verdict::is_dry_run(request));
        if ["state.apply", "state.sls", "state.test"].contains(&&*job) {
            let names = request.arguments.iter().find(|it| it.name.as_deref().is_none_or(|name| name == "mods"));
            // A slip can put anything there.
            let are_names = |text: &&str| text.chars().all(|c| c.is_alphanumeric() || "_.*/,-".contains(c));
            job.extend(names.and_then(|it| it.value.as_str()).filter(are_names).map(|names| format!(" {names}")));
        }
        let roots = job.starts_with("state.").then(|| settings.file_roots().ok()).flatten();
        let summary = Summary {
            jid: request.jid.clone(),
            started: jiff::Timestamp::now(),
            user: calling_user(),
            target: secrets::hide_in_text(target),
            job: if is_dry_run && request.function != "state.test" { job + " test=True" } else { job },
            revision: roots.and_then(|roots| revision(roots.values().flatten().next()?)),
            hosts: Vec::new(),
        };
        Self { summary, is_dry_run, hosts: BTreeMap::new(), files: files(settings) }
    }

    pub fn note(&mut self, result: &HostResult) {
        let status = HostStatus::of(result, &verdict::states(result), self.is_dry_run);
        self.hosts.entry(status).or_default().push(result.id.clone());
    }

    pub fn record(self) -> Result<()> {
        let Summary { jid, started, user, target, job, revision, .. } = self.summary;
        let hosts: Map = self.hosts.into_iter().map(|(status, ids)| (status.name().into(), ids.into())).collect();
        let fields = map! {
            "version" => FORMAT, "jid" => jid, "started" => started.to_string(), "user" => user, "target" => target,
            "job" => job, "revision" => revision, "hosts" => hosts,
        };
        // The line break in front ends a line that a full disk has cut short.
        let line = format!("\n{}", json::to_string(&fields.into(), &json::Style::default()));
        let [older, newer] = self.files;
        let write = || {
            if newer.metadata().is_ok_and(|info| info.len() > MAX_FILE_BYTES) {
                fs::rename(&newer, older)?;
            }
            let mut file =
                File::options().append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(&newer)?;
            file.write_all(line.as_bytes())
        };
        write().context(|| format!("cannot write {}", newer.display()))
    }
}

fn revision(root: &Path) -> Option<String> {
    root.ancestors().find(|folder| folder.join(".git").exists())?;
    let git = |words: &[&str]| {
        let mut git = Command::new("git");
        let output = git.arg("--no-optional-locks").args(words).current_dir(root).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| text::lossy(output.stdout).trim().to_owned())
    };
    let is_clean = git(&["status", "--porcelain"])?.is_empty();
    Some(git(&["rev-parse", "--short", "HEAD"])? + if is_clean { "" } else { "-dirty" })
}

/// The oldest first. Lines that are damaged, or of a later format, are passed over with a warning.
pub fn read(settings: &Settings) -> Result<Vec<Summary>> {
    let mut runs = Vec::new();
    for file in files(settings) {
        let content = match fs::read(&file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            read => text::lossy(read.context(|| format!("cannot read {}", file.display()))?),
        };
        for (line, number) in content.lines().zip(1..).filter(|(line, _)| !line.is_empty()) {
            match json::parse(line).ok().as_ref().and_then(Summary::read) {
                Some(run) => runs.push(run),
                None => log::warn!("{}:{number} is damaged, or from a newer natron", file.display()),
            }
        }
    }
    runs.sort_by_key(|run| run.started);
    Ok(runs)
}

impl Summary {
    fn read(fields: &Value) -> Option<Self> {
        let text = |key| fields.get(key)?.as_str().map(String::from);
        let hosts = fields.get("hosts")?.as_map().filter(|_| fields.get("version") == Some(&FORMAT.into()))?;
        let ids = |ids: &Value| ids.as_list().unwrap_or_default().iter().map(Value::to_string).collect();
        Some(Self {
            jid: text("jid")?,
            started: text("started")?.parse().ok()?,
            user: text("user")?,
            target: text("target")?,
            job: text("job")?,
            revision: text("revision"),
            hosts: hosts.iter().map(|(status, listed)| (status.to_string(), ids(listed))).collect(),
        })
    }
}
