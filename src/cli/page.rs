//! `--report`: gathers results on disk as they come, and puts the page in place at the end.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Arg;

use super::flags::option;
use crate::base::config::Settings;
use crate::base::job::{HostResult, Request};
use crate::base::terminal::printable_line;
use crate::base::{Context, Error, ErrorKind, Result, map};
use crate::cli::output::page::{self, Rows};
use crate::master::audit::secrets;

pub const KEY: &str = "report_file";

const TIME: &str = "%Y-%m-%d %H:%M:%S UTC";

pub fn flag() -> Arg {
    option(KEY, "report", "FILE", "Also write the results as one self-contained HTML page")
}

pub struct Page {
    path: PathBuf,
    title: String,
    facts: Vec<String>,
    /// `None` if the run is not this command's.
    started: Option<Instant>,
    rows: Rows,
    /// It has no name, so a run that is killed leaves nothing behind.
    spool: io::Result<BufWriter<File>>,
}

impl Page {
    /// `None` unless a page is asked for. One that could not be written fails now, before the job.
    pub fn open(settings: &Settings, request: &Request, target: &str, is_read_only: bool) -> Result<Option<Self>> {
        let Some(path) = settings.path(KEY)? else {
            return if settings.was_typed(KEY) {
                Err(Error::usage("--report needs the name of a file"))
            } else {
                Ok(None)
            };
        };
        let is_unfit = match path.symlink_metadata() {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause).context(|| failure(&path)),
            info => info.is_ok_and(|info| !info.is_file()),
        };
        if is_unfit || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(Error::new(ErrorKind::Io, "it is not a regular file").at(failure(&path)));
        }
        if path.exists() {
            File::options().write(true).open(&path).context(|| failure(&path))?;
        }
        let spool = tempfile::tempfile_in(folder(&path)).context(|| failure(&path))?;
        let mut facts = vec![
            format!("target {}", printable_line(&secrets::hide_in_text(target))),
            jiff::Timestamp::now().strftime(TIME).to_string(),
            format!("jid {}", printable_line(&request.jid)),
        ];
        facts.extend(is_read_only.then(|| "read-only".into()));
        let title = printable_line(&secrets::describe(request)).into_owned();
        Ok(Some(Self {
            path,
            title,
            facts,
            started: Some(Instant::now()),
            rows: Rows::default(),
            spool: Ok(BufWriter::new(spool)),
        }))
    }

    pub fn of_earlier_run(mut self, time: jiff::Timestamp) -> Self {
        self.facts[1] = time.strftime(TIME).to_string();
        Self { started: None, ..self }
    }

    /// A failure is kept for [`Self::finish`].
    pub fn add(&mut self, result: &HostResult) {
        if let Ok(spool) = &mut self.spool
            && let Err(cause) = spool.write_all(self.rows.line(result).as_bytes())
        {
            self.spool = Err(cause);
        }
    }

    /// The file has mode 0600, and replaces an older one only once it is whole.
    pub fn finish(self) -> Result<()> {
        let Self { path, title, mut facts, started, spool, .. } = self;
        facts.splice(2..2, started.map(|started| format!("took {:.1} s", started.elapsed().as_secs_f64())));
        let write = || -> io::Result<()> {
            let mut rows = spool?.into_inner()?;
            rows.rewind()?;
            let mut file = tempfile::Builder::new().prefix(".natron-").tempfile_in(folder(&path))?;
            page::write(
                &mut BufWriter::new(file.as_file_mut()),
                map! { "title" => title, "facts" => facts },
                &mut rows,
            )?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().context(|| failure(&path))
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn failure(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}
