//! Compares the host with an order. Nothing here changes the host.

use std::path::{Path, PathBuf};

use rustix::fs::StatVfsMountFlags;

use super::disk::{self, Content};
use super::record::Record;
use super::salt_minion::{self, Predecessor};
use super::service::{self, Manager};
use super::sign_in;
use super::steps::{Order, Survey};
use crate::base::config::{Role, Setting, Settings, Sources};
use crate::base::yaml::dump;
use crate::base::{Context, Error, ErrorKind, Map, Result, map};
use crate::host::Observer;
use crate::minion;
use crate::minion::status::State;
use crate::pki::{self, PublicKey};

const CONFIG_DIR: &str = "/etc/salt";
/// Of the files in that folder, the last one counts.
const CONFIG_FILE: &str = "minion.d/zz-natron.conf";
const CONFIG_HEADING: &str =
    "# Written by `natron bootstrap`, which replaces it. Change the roster, or add another file.\n";
/// The second is for systems whose /usr cannot be written.
const PROGRAM_FOLDERS: [&str; 2] = ["/usr/local/bin", "/opt/bin"];

pub struct InstallPlan {
    pub order: Order,
    /// As it will be; it is saved by the first step that changes something.
    pub record: Record,
    pub public_key: Option<PublicKey>,
    pub salt_minion: Option<Predecessor>,
    pub writes: Vec<(PathBuf, Content)>,
    /// What is wrong with each master that the host cannot connect to.
    pub unreachable: Vec<String>,
    /// Of the host's own settings.
    warnings: Vec<String>,
    pub is_running: bool,
    pub must_enable: bool,
    /// The minion does not run, or not as the files will describe it.
    pub must_start: bool,
}

impl InstallPlan {
    pub fn draw_up(order: Order) -> Result<Self> {
        let known = Record::read()?;
        // A service stays with its manager; only the lack of one can be made good.
        let manager = known.as_ref().map(|record| record.manager).filter(|known| *known != Manager::Detached);
        let manager = manager.unwrap_or_else(Manager::detect);
        let (salt_minion, its_folder) = salt_minion::find(manager)?.unzip();
        if salt_minion.is_some() && !order.adopt {
            return Err(conflict("Python's salt-minion runs on this host, or starts at boot".into())
                .hint("--adopt takes over its id, key and settings, and stops it"));
        }
        let mut record = match known {
            Some(record) if record.roster_id != order.roster_id => {
                return Err(conflict(format!("this host was bootstrapped as {}", record.roster_id))
                    .hint("if it has a new name, first run with --remove --force"));
            }
            Some(record) => record,
            None => first_record(&order, manager, &its_folder.flatten().unwrap_or(CONFIG_DIR.into()))?,
        };
        let service = record.service();
        let is_running = service.is_running();
        let public_key = pki::read_private_key(&record.key_files()[0])?.map(|key| key.public());
        record.key_is_adopted &= public_key.is_some();
        record.unfinished |= record.manager != manager;
        record.manager = manager;
        if salt_minion.is_some() {
            salt_minion::require_idle(&record.cache_dir)?;
        }
        let warnings = check_own_settings(&order, &record.config_dir)?;
        let writes = writes(&order, &record)?;
        let must_enable = manager != Manager::Detached && !record.service().is_enabled();
        let must_start = !is_running || record.unfinished || !writes.is_empty() || is_stuck(&record);
        let unreachable = sign_in::probe(&order.masters)?;
        Ok(Self {
            order,
            record,
            public_key,
            salt_minion,
            writes,
            unreachable,
            warnings,
            is_running,
            must_enable,
            must_start,
        })
    }

    pub fn survey(&self) -> Survey {
        let mut warnings = self.unreachable.clone();
        warnings.extend(self.warnings.clone());
        if !self.record.manager.starts_at_boot() {
            let script = self.record.service().path();
            warnings.push(format!(
                "no service manager will start the minion at boot; have `{} start` run then",
                script.display()
            ));
        }
        Survey {
            id: self.record.id.clone(),
            public_key: self.public_key.as_ref().map(PublicKey::to_pem),
            key_is_adopted: self.record.key_is_adopted,
            has_worked: self.record.has_worked,
            service: Some(self.record.manager.name().into()),
            changes: self.changes(),
            warnings,
        }
    }

    pub fn changes(&self) -> Vec<String> {
        let verb = |path: &Path| if disk::exists(path) { "replace" } else { "write" };
        let mut changes: Vec<_> =
            self.writes.iter().map(|(path, _)| format!("{} {}", verb(path), path.display())).collect();
        changes.extend(self.salt_minion.as_ref().map(|_| "stop and disable salt-minion".into()));
        changes.extend(self.must_enable.then(|| format!("enable {}", service::NAME)));
        let start = if self.is_running { "restart" } else { "start" };
        changes.extend(self.must_start.then(|| format!("{start} {}", service::NAME)));
        changes
    }
}

pub fn load_settings(config_dir: &Path) -> Result<Settings> {
    Settings::load(&Sources { config_dir: Some(config_dir.into()), role: Role::Minion, ..Sources::default() })
}

/// Fails if the host's own files would keep the minion from starting. Ours is about to be replaced.
fn check_own_settings(order: &Order, config_dir: &Path) -> Result<Vec<String>> {
    if !config_dir.exists() {
        return Ok(Vec::new());
    }
    let stays =
        |setting: &Setting| !setting.origin.contains(CONFIG_FILE) && !order.settings.contains_key(&*setting.key);
    let refusals = minion::check_settings(&load_settings(config_dir)?, stays)?;
    Ok(refusals.warnings().map(|warning| warning.message.clone()).collect())
}

/// Looks at what Salt has left here, if anything.
fn first_record(order: &Order, manager: Manager, config_dir: &Path) -> Result<Record> {
    let mut record = Record {
        roster_id: order.roster_id.clone(),
        id: order.roster_id.clone(),
        manager,
        program: program_folder()?.join(service::NAME),
        config_dir: config_dir.into(),
        pki_dir: "/etc/salt/pki/minion".into(),
        cache_dir: "/var/cache/salt/minion".into(),
        key_is_adopted: false,
        earlier_grains: Map::new(),
        predecessor: None,
        has_worked: false,
        unfinished: true,
        made: Vec::new(),
        replaced: Vec::new(),
        folders: Vec::new(),
    };
    if !config_dir.exists() {
        return Ok(record);
    }
    let settings = load_settings(config_dir)?;
    record.pki_dir = settings.pki_dir().into();
    record.cache_dir = settings.cache_dir().into();
    record.earlier_grains = settings.map("grains")?;
    let [key, _] = record.key_files();
    record.key_is_adopted = disk::exists(&key);
    // Hosts that were cloned from one image would otherwise share it.
    if record.key_is_adopted && !order.adopt {
        return Err(conflict(format!("{} is a minion's key that bootstrap did not make", key.display()))
            .hint("--adopt takes over that minion's id, key and settings; or delete the file"));
    }
    if record.key_is_adopted {
        record.id = salt_minion::configured_id(&settings)?.unwrap_or(record.id);
    }
    Ok(record)
}

#[cfg(target_os = "linux")]
const UNFIT_MOUNT: StatVfsMountFlags = StatVfsMountFlags::RDONLY.union(StatVfsMountFlags::NOEXEC);
#[cfg(not(target_os = "linux"))]
const UNFIT_MOUNT: StatVfsMountFlags = StatVfsMountFlags::RDONLY;

fn program_folder() -> Result<&'static Path> {
    let is_fit = |folder: &&Path| {
        let mount = folder.ancestors().find_map(|nearest| rustix::fs::statvfs(nearest).ok());
        mount.is_some_and(|mount| !mount.f_flag.intersects(UNFIT_MOUNT))
    };
    PROGRAM_FOLDERS.into_iter().map(Path::new).find(is_fit).ok_or_else(|| {
        Error::new(ErrorKind::Deploy, format!("{} are both read-only or noexec", PROGRAM_FOLDERS.join(" and ")))
    })
}

/// The files that are not yet as they should be.
fn writes(order: &Order, record: &Record) -> Result<Vec<(PathBuf, Content)>> {
    let program = std::fs::read("/proc/self/exe").context(|| "cannot read /proc/self/exe")?;
    let wanted = [
        (record.program.clone(), Content { bytes: program, mode: 0o755 }),
        (record.config_dir.join(CONFIG_FILE), configuration(order, record)?),
        (record.service().path(), record.service().definition(&record.program, &record.config_dir)?),
    ];
    let mut writes = master_keys(order, &record.pki_dir)?;
    for (path, content) in wanted {
        if disk::read(&path)?.as_ref() != Some(&content) {
            writes.push((path, content));
        }
    }
    Ok(writes)
}

fn configuration(order: &Order, record: &Record) -> Result<Content> {
    let mut settings = map! { "id" => &record.id };
    settings.extend(order.settings.clone());
    if !order.grains.is_empty() {
        let mut grains = record.earlier_grains.clone();
        grains.extend(order.grains.clone());
        settings.insert("grains".into(), grains.into());
    }
    let text = dump::to_string(&settings.into(), &dump::Style::default())?;
    // `minion_opts` may hold passwords.
    Ok(Content { bytes: format!("{CONFIG_HEADING}{text}").into(), mode: 0o600 })
}

fn master_keys(order: &Order, pki_dir: &Path) -> Result<Vec<(PathBuf, Content)>> {
    // `None` if the host has no such key.
    let agrees = |path: &Path, pem: &str| {
        Observer.peek(path).map(|held| PublicKey::from_pem(&held).ok() == PublicKey::from_pem(pem).ok())
    };
    let file = |path, pem: &str| (path, Content { bytes: pem.into(), mode: 0o644 });
    let (pin, mut writes) = (pki_dir.join("minion_master.pub"), Vec::new());
    let mut shares_signing_key = false;
    if let Some(signing) = &order.signing_key {
        let path = pki_dir.join(&signing.file_name);
        if agrees(&path, &signing.public_key) == Some(true) {
            shares_signing_key = order.settings.get("verify_master_pubkey_sign").is_some_and(|flag| flag.is_truthy());
        } else {
            writes.push(file(path, &signing.public_key));
        }
    }
    match agrees(&pin, &order.master_key) {
        Some(true) => {}
        // The minion has failed over, and pinned the other master.
        Some(false) if shares_signing_key => {}
        Some(false) if !order.force => {
            return Err(conflict(format!("the host trusts another master's key, in {}", pin.display()))
                .hint("--force moves it to this master"));
        }
        _ => writes.push(file(pin, &order.master_key)),
    }
    Ok(writes)
}

/// A minion that was turned away may wait long before it asks again, or never do so.
fn is_stuck(record: &Record) -> bool {
    sign_in::live_status(record).is_none_or(|status| {
        status.masters.iter().all(|master| master.state != State::Connected)
            && status.masters.iter().any(sign_in::has_said_no)
    })
}

fn conflict(message: String) -> Error {
    Error::new(ErrorKind::Conflict, message)
}
