//! `postgres_cluster.*`, as Salt 3006 has them, and `postgres_initdb.present`.

use std::path::PathBuf;

use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::Tool;
use crate::host::files::Scratch;
use crate::modules::common::{Given, Toggle, not_yet_known};
use crate::modules::postgres::system::{as_user, clusters, program};

states! {
    /// Have one of Debian's clusters. A new one is not started.
    struct Present as "postgres_cluster.present", Reads {
        cluster: Absent,
        /// Its port. Neither this nor `datadir` is changed in one that exists.
        port: Given<i64> = None,
        /// Its character set.
        encoding: Given<String> = None,
        /// Its locale.
        locale: Given<String> = None,
        /// Its folder.
        datadir: Given<String> = None,
        /// Let the server's group read that.
        allow_group_access: Toggle = None,
        /// Keep checksums of its pages.
        data_checksums: Toggle = None,
        /// The size of a segment of its log, in megabytes.
        wal_segsize: Given<String> = None,
    }

    /// Have no such cluster. It is stopped, and its data is deleted.
    struct Absent as "postgres_cluster.absent", Reads {
        /// PostgreSQL's major version.
        version: String,
        /// The cluster's name.
        name: String,
    }

    /// Have a data folder that initdb has made.
    struct Initialised as "postgres_initdb.present", Reads {
        /// The folder.
        name: PathBuf,
        /// The superuser's name; by default that of `runas`.
        user: Given<String> = None,
        /// Its password.
        password: Given<String> = None,
        /// How clients log in.
        auth: String = "password",
        /// The character set.
        encoding: String = "UTF8",
        /// The locale.
        locale: Given<String> = None,
        /// The system's user who owns it; by default `postgres`.
        runas: Given<String> = None,
        /// The folder for the log.
        waldir: Given<String> = None,
        /// Keep checksums of its pages.
        checksums: bool = false,
    }
}

impl Absent {
    fn label(&self) -> String {
        format!("{}/{}", self.version, self.name)
    }
}

fn pending(comment: String) -> Check<()> {
    Check::Change((), Outcome::pending(comment, Map::new()))
}

impl State for Present {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let (label, all) = match clusters::list() {
            Ok(all) => (self.cluster.label(), all),
            Err(error) => return Ok(not_yet_known(&error)),
        };
        let Some(old) = all.get(&*label) else { return Ok(pending(format!("Cluster {label} is set to be created"))) };
        let wanted = [("port", self.port.0.map(Into::into)), ("datadir", self.datadir.0.as_ref().map(Into::into))];
        if wanted.iter().any(|(key, value)| value.is_some() && old.get(key) != value.as_ref()) {
            return Err(Error::execution(format!(
                "Cluster {label} has wrong parameters which couldn't be changed on fly."
            )));
        }
        Ok(Check::Satisfied(format!("Cluster {label} is already present")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let tool = Tool::new("pg_createcluster")
            .option("--port", self.port.0.map(|port| port.to_string()))
            .option("--locale", self.locale.0.as_ref())
            .option("--encoding", self.encoding.0.as_ref())
            .option("--datadir", self.datadir.0.as_ref())
            .operands([&self.cluster.version, &self.cluster.name])
            .args(["--"])
            .flag("--allow-group-access", self.allow_group_access.0 == Some(true))
            .flag("--data-checksums", self.data_checksums.0 == Some(true))
            .option("--wal-segsize", self.wal_segsize.0.as_ref());
        let label = self.cluster.label();
        cx.host()
            .perform(tool)?
            .checked()
            .map_err(|error| error.at(format_args!("Failed to create cluster {label}")))?;
        *changes = map! { &label => "Present" };
        Ok(format!("The cluster {label} has been created"))
    }
}

impl State for Absent {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let label = self.label();
        Ok(match clusters::list() {
            Ok(all) if all.contains_key(&*label) => pending(format!("Cluster {label} is set to be removed")),
            Ok(_) => Check::Satisfied(format!("Cluster {label} is not present, so it cannot be removed")),
            Err(error) => not_yet_known(&error),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        cx.host()
            .perform(Tool::new("pg_dropcluster").args(["--stop"]).operands([&self.version, &self.name]))?
            .checked()?;
        *changes = map! { &self.name => "Absent" };
        Ok(format!("Cluster {} has been removed", self.label()))
    }
}

impl State for Initialised {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let label = format!("Postgres data directory {}", self.name.display());
        Ok(if clusters::has_data(&self.name) {
            Check::Satisfied(format!("{label} is already present"))
        } else {
            pending(format!("{label} is set to be initialized"))
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (runas, folder) = (self.runas.0.as_deref().unwrap_or("postgres"), self.name.display().to_string());
        let owner = cx.host().user(runas).map(|user| user.uid);
        let password = self.password.0.as_ref().map(|it| Scratch::private(it.as_bytes(), owner)).transpose()?;
        let tool = as_user(program(&Probe::new(cx), "initdb")?, runas)?
            .args(["--pgdata", &folder, "--username", self.user.0.as_deref().unwrap_or(runas)])
            .args(["--auth", &self.auth, "--encoding", &self.encoding])
            .option("--locale", self.locale.0.as_ref())
            .option("-X", self.waldir.0.as_ref())
            .option("--pwfile", password.as_ref().map(|file| &file.path))
            .flag("--data-checksums", self.checksums);
        let label = format!("Postgres data directory {folder}");
        cx.host().perform(tool)?.checked().map_err(|error| error.at(format_args!("{label} initialization failed")))?;
        *changes = map! { folder => "Present" };
        Ok(format!("{label} has been initialized"))
    }
}
