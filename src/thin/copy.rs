//! The host's part in `natron cp`.

use std::path::{Path, PathBuf};

use super::bridge::{Channel, out_of_turn};
use super::protocol::{FromThin, ToThin};
use super::transfer::{Order, Piece, Sources, Summary, Writer};
use crate::base::job::{Argument, Request, Return};
use crate::base::pattern::glob_matches;
use crate::base::{Context, Error, Result, Value, message};
use crate::host::Observer;

const MOST_FAULTS_NAMED: usize = 100;

pub fn serve(request: &Request, link: &impl Channel) -> Result<Return> {
    let [Argument { value: Value::Bytes(order), .. }] = &request.arguments[..] else { return Err(out_of_turn()) };
    let value = match message::read(order)? {
        Order::Send { paths } => {
            send(&paths, link)?;
            Value::Null
        }
        Order::Receive { destination, may_rename } => {
            Value::Bytes(message::to_bytes(&receive(Writer::on_host(in_home(&destination)?, may_rename), link)?)?)
        }
    };
    Ok(Return { value, retcode: 0, masked: None })
}

/// Sends all that can be read, and then fails if that is not all.
fn send(paths: &[String], link: &impl Channel) -> Result<()> {
    let found: Vec<_> = paths.iter().map(|path| expand(&in_home(path)?)).collect::<Result<_>>()?;
    let named = |source: PathBuf| (source.clone(), source.file_name().unwrap_or_default().into());
    let mut faults = Vec::new();
    let mut note = |error: Error| {
        faults.push(error.message.clone());
        Ok(())
    };
    let sources = Sources::list(found.concat().into_iter().map(named), &mut note)?;
    sources.send(&mut |piece| link.send(FromThin::Piece { piece }), &mut note)?;
    let (count, shown) = (faults.len(), faults[..faults.len().min(MOST_FAULTS_NAMED)].join("\n"));
    if count == 0 { Ok(()) } else { Err(Error::execution(format!("{shown}\nNot fetched: {count}. Anything else is."))) }
}

fn in_home(path: &str) -> Result<PathBuf> {
    let below_home = path.strip_prefix("~/").or(["", "~"].contains(&path).then_some(""));
    let path =
        below_home.map_or(path.into(), |rest| Path::new(&Observer.variable("HOME").unwrap_or(".".into())).join(rest));
    std::path::absolute(&path).context(|| format!("cannot find {}", path.display()))
}

fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let glob = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains(['*', '?', '[']));
    let (Some(glob), Some(folder), false) = (glob, path.parent(), path.exists()) else { return Ok(vec![path.into()]) };
    let fits = |name: &str| glob_matches(glob, name) && (glob.starts_with('.') || !name.starts_with('.'));
    let matches = |child: &PathBuf| child.file_name().is_some_and(|name| fits(&name.to_string_lossy()));
    let found: Vec<_> = Observer.children(folder)?.into_iter().map(|(child, _)| child).filter(matches).collect();
    if found.is_empty() { Err(Error::execution(format!("nothing matches {}", path.display()))) } else { Ok(found) }
}

fn receive(mut writer: Writer, link: &impl Channel) -> Result<Summary> {
    let next = || if let ToThin::Piece { piece } = link.receive()? { Ok(piece) } else { Err(out_of_turn()) };
    link.send(FromThin::Wants { pieces: true })?;
    loop {
        match writer.take(next()?) {
            Ok(Some(summary)) => return Ok(summary),
            Ok(None) => {}
            Err(error) => {
                // What is on its way would be taken for the next job.
                link.send(FromThin::Wants { pieces: false })?;
                while next()? != Piece::End {}
                return Err(error);
            }
        }
    }
}
