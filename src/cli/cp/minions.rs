//! Copies files to minions inside jobs, as `salt-cp` does.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::config::Settings;
use crate::base::job::{Argument, HostResult};
use crate::base::{Context, Error, Map, Result, Value, map};
use crate::cli::exec::{self, job};
use crate::cli::screen::Screen;
use crate::cli::{EXIT_ERROR, evidence, output};
use crate::master::client::Client;
use crate::master::order::{Job, Purpose};

const MAX_TEXT_BYTES: u64 = 32 << 20;
const CHUNK_BYTES: u64 = 1 << 20;
const MAX_FOLDER_DEPTH: usize = 40;

pub fn run(target: &str, sources: &[String], destination: &str, settings: &Settings) -> Result<u8> {
    settings.admit(&[crate::base::config::Use::Publish])?;
    evidence::refuse(&[evidence::DRY_RUN], "natron cp", settings)?;
    let (client, mut screen, job) = (Client::new(settings)?, Screen::open(settings)?, job::target(target, settings)?);
    let copied = match settings.is_on("chunked")? {
        true => in_pieces(&client, job, &list(sources, destination)?, settings)?,
        false => as_text(&client, job, sources, destination)?,
    };
    if copied.is_empty() {
        return exec::no_match();
    }
    let is_good = |answer: &Value| answer.as_map().is_some_and(|files| files.values().all(|done| *done == true.into()));
    let status = if copied.values().all(is_good) { 0 } else { EXIT_ERROR };
    screen.show(|out, options| output::write_value(out, &copied.into(), options));
    screen.close().map(|()| status)
}

/// By keyword, since a minion takes a positional `a=b` for one.
fn calling(job: Job, function: &str, arguments: Map) -> Job {
    job.calling(
        function,
        arguments.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value)).collect(),
    )
}

fn as_text(client: &Client, job: Job, sources: &[String], destination: &str) -> Result<Map> {
    let (mut files, mut room) = (Map::new(), MAX_TEXT_BYTES);
    for source in sources {
        let needs_pieces = |why| Error::usage(format!("{source} {why}")).hint("copy it with --chunked");
        if Path::new(source).is_dir() {
            return Err(needs_pieces("is a folder"));
        }
        let mut bytes = Vec::new();
        File::open(source)
            .and_then(|file| file.take(room + 1).read_to_end(&mut bytes))
            .context(|| format!("cannot read {source}"))?;
        room = room.checked_sub(bytes.len() as u64).ok_or_else(|| needs_pieces("takes the job over 32 MiB"))?;
        files.insert(source.into(), String::from_utf8(bytes).map_err(|_| needs_pieces("is not UTF-8 text"))?.into());
    }
    refuse_clashes(
        sources.iter().map(|source| Path::new(source).file_name().unwrap_or_default().display().to_string()),
    )?;
    // Salt would write each over the one before.
    let destination =
        if files.len() > 1 && !destination.ends_with('/') { format!("{destination}/") } else { destination.into() };
    let results =
        client.submit(calling(job, "cp.recv", map! { "files" => files, "dest" => destination }), Purpose::Follow)?;
    results.map(|result| result.map(|result| (result.id.into(), result.value))).collect()
}

struct Transfer {
    /// `None` for an empty folder.
    source: Option<(PathBuf, u32)>,
    destination: String,
}

fn list(sources: &[String], destination: &str) -> Result<Vec<Transfer>> {
    let mut transfers = Vec::new();
    for source in sources.iter().map(Path::new) {
        let is_into_folder = sources.len() > 1 || destination.ends_with('/') || source.is_dir();
        // As in Salt, `site/` is copied without its own name.
        let name = source.file_name().filter(|_| is_into_folder && !source.to_string_lossy().ends_with('/'));
        walk(source, &name.map_or(destination.into(), |name| Path::new(destination).join(name)), 0, &mut transfers)?;
    }
    refuse_clashes(transfers.iter().filter(|it| it.source.is_some()).map(|it| it.destination.clone()))?;
    Ok(transfers)
}

fn refuse_clashes(mut destinations: impl Iterator<Item = String>) -> Result<()> {
    let mut seen = HashSet::new();
    destinations.find_map(|destination| seen.replace(destination)).map_or(Ok(()), |twice| {
        Err(Error::usage(format!("two files would both become {twice}")).hint("copy them with separate commands"))
    })
}

fn walk(source: &Path, to: &Path, depth: usize, transfers: &mut Vec<Transfer>) -> Result<()> {
    let reading = || format!("cannot read {}", source.display());
    let destination =
        to.to_str().ok_or_else(|| Error::usage(format!("the name {} is not UTF-8", to.display())))?.to_owned();
    let info = source.metadata().context(reading)?;
    if info.is_file() {
        File::open(source).context(reading)?;
        transfers.push(Transfer { source: Some((source.into(), info.mode() & 0o7777)), destination });
        return Ok(());
    }
    if depth == MAX_FOLDER_DEPTH {
        return Err(Error::usage(format!("{} is more than {MAX_FOLDER_DEPTH} folders deep", source.display())));
    }
    let names = fs::read_dir(source).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = names.context(reading)?;
    names.sort();
    transfers.extend(names.is_empty().then_some(Transfer { source: None, destination }));
    names.iter().try_for_each(|name| walk(&source.join(name), &to.join(name), depth + 1, transfers))
}

/// A minion that misses a piece gets no later one, which would leave a file that looks whole.
fn in_pieces(client: &Client, job: Job, transfers: &[Transfer], settings: &Settings) -> Result<Map> {
    let size = settings.size("salt_cp_chunk_size")?.unwrap_or(CHUNK_BYTES).clamp(1, MAX_TEXT_BYTES);
    let is_compressed = settings.flag("gzip")? != Some(false);
    let (mut up, down) = client.roll_call(&calling(job.clone(), "cp.recv_chunked", Map::new()))?;
    let mut copied: BTreeMap<String, Map> = BTreeMap::new();
    for Transfer { source, destination } in transfers {
        let mut file = source
            .as_ref()
            .map(|(path, _)| File::open(path).context(|| format!("cannot read {}", path.display())))
            .transpose()?;
        let (mut takers, mut is_first) = (up.clone(), true);
        while !takers.is_empty() {
            let piece = file.as_mut().map(|file| read_piece(file, size, is_compressed)).transpose();
            let piece = piece.context(|| format!("cannot read the source of {destination}"))?;
            let is_last = piece.as_ref().is_none_or(|(_, length)| *length < size);
            let arguments = map! {
                "dest" => destination, "chunk" => piece.map(|(text, _)| text), "append" => !is_first,
                "compressed" => is_compressed, "mode" => source.as_ref().map(|(_, mode)| *mode),
            };
            let sent = client.submit(calling(job.narrowed(&takers), "cp.recv_chunked", arguments), Purpose::Follow)?;
            for id in std::mem::take(&mut takers) {
                copied.entry(id).or_default().insert(destination.into(), "No piece was confirmed.".into());
            }
            for result in sent {
                let HostResult { id, value, retcode, .. } = result?;
                takers.extend((value == true.into() && !is_last).then(|| id.clone()));
                if retcode.is_none() {
                    up.retain(|other| *other != id);
                }
                copied.entry(id).or_default().insert(destination.into(), value);
            }
            is_first = false;
        }
    }
    let copied = copied.into_iter().map(|(id, files)| (id.into(), files.into()));
    Ok(copied.chain(down.into_iter().map(|result| (result.id.into(), result.value))).collect())
}

/// In base64, and its length in the file.
fn read_piece(file: &mut File, size: u64, is_compressed: bool) -> std::io::Result<(String, u64)> {
    let mut bytes = Vec::new();
    let length = file.take(size).read_to_end(&mut bytes)? as u64;
    if is_compressed {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&bytes)?;
        bytes = encoder.finish()?;
    }
    Ok((STANDARD.encode(bytes), length))
}
