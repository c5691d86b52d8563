//! Reads tar and zip archives member by member, in constant memory.

mod compression;
mod pack;
#[cfg(test)]
mod tests;
mod unpack;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

pub use pack::ZipWriter;
use rustix::fs::FileType;
use tar::EntryType;
pub use unpack::Unpacking;

use super::Observer;
use super::process::refuse_if_stopped;
use crate::base::pattern::glob_matches;
use crate::base::{Context, Error, Result};

/// The system's own limit.
const LONGEST_PATH: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Tar,
    Zip,
}

#[derive(Clone)]
pub struct Archive {
    pub path: PathBuf,
    pub format: Format,
    pub password: Option<String>,
    pub selection: Selection,
}

/// Which members count, and where they go.
#[derive(Clone, Default)]
pub struct Selection {
    /// How many leading folders to drop from each name.
    pub strip: usize,
    /// Drop all folders.
    pub flatten: bool,
    /// Globs for members and the folders above them. If there are none, all members count.
    pub only: Vec<String>,
    /// Globs that may match from any folder of a name on, as tar's `--exclude` does.
    pub excluded: Vec<String>,
    pub excluded_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Folder,
    File,
    Link(PathBuf),
    /// To the `path` of an earlier member.
    HardLink(PathBuf),
    /// A pipe, or a device with its major and minor number.
    Special(FileType, u32, u32),
}

#[derive(Clone, Debug)]
pub struct Member {
    /// As the archive has it; a folder's ends in a slash.
    pub name: String,
    /// The same after stripping.
    pub listed: String,
    /// Its place below the destination: plain names only, or none for the destination itself.
    pub path: PathBuf,
    pub kind: Kind,
    pub mode: Option<u32>,
    /// Only tar keeps these.
    origin: Option<Origin>,
}

#[derive(Clone, Debug)]
struct Origin {
    user: (String, u32),
    group: (String, u32),
    modified: i64,
}

type Visit<'a> = &'a mut dyn FnMut(Member, &mut dyn Read) -> Result<()>;

impl Format {
    pub fn guess(name: &str) -> Option<Self> {
        const TAR: [&str; 12] =
            ["tar", "tar.gz", "tgz", "tar.bz2", "tbz2", "tbz", "tar.xz", "txz", "tar.lzma", "tlz", "tar.zst", "tzst"];
        let ends = |ending: &str| name.to_lowercase().ends_with(&format!(".{ending}"));
        if TAR.into_iter().any(ends) { Some(Self::Tar) } else { ends("zip").then_some(Self::Zip) }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Tar, Self::Zip].into_iter().find(|format| format.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        if self == Self::Tar { "tar" } else { "zip" }
    }
}

impl Selection {
    fn includes(&self, name: &str) -> bool {
        let whole = name.trim_end_matches('/');
        let covers = |glob: &String, name: &str| {
            let glob = glob.trim_end_matches('/');
            glob_matches(glob, name) || glob_matches(&format!("{glob}/*"), name)
        };
        let mut tails = [whole].into_iter().chain(whole.match_indices('/').map(|(index, _)| &whole[index + 1..]));
        (self.only.is_empty() || self.only.iter().any(|glob| covers(glob, whole)))
            && !tails.any(|tail| self.excluded.iter().any(|glob| covers(glob, tail)))
            && !self.excluded_names.iter().any(|excluded| excluded == name)
    }

    /// What stripping leaves of a name. Like tar, it takes an absolute name for a relative one.
    fn shorten<'n>(&self, name: &'n [u8]) -> &'n [u8] {
        let unrooted = |name: &'n [u8]| &name[name.iter().take_while(|byte| **byte == b'/').count()..];
        let mut rest = unrooted(name);
        for _ in 0..if self.flatten { LONGEST_PATH } else { self.strip.min(LONGEST_PATH) } {
            match memchr::memchr(b'/', rest) {
                Some(slash) => rest = unrooted(&rest[slash..]),
                None => return if self.flatten { rest } else { b"" },
            }
        }
        rest
    }

    fn place(&self, name: &[u8]) -> Result<PathBuf> {
        let path = Path::new(OsStr::from_bytes(self.shorten(name)));
        let fault = if name.len() > LONGEST_PATH || name.contains(&0) {
            "is no possible path"
        } else if path.components().any(|step| step == Component::ParentDir) {
            "would lead out of the destination"
        } else {
            return Ok(path.components().filter(|step| matches!(step, Component::Normal(_))).collect());
        };
        let shown = String::from_utf8_lossy(&name[..name.len().min(200)]);
        Err(Error::execution(format!("The archive names {shown:?}, which {fault}")))
    }

    /// `None` for one that does not count.
    fn member(&self, mut name: Vec<u8>, kind: Kind, mode: Option<u32>) -> Result<Option<Member>> {
        if kind == Kind::Folder && !name.ends_with(b"/") {
            name.push(b'/');
        }
        let [whole, listed] = [&name, self.shorten(&name)].map(|name| String::from_utf8_lossy(name).into_owned());
        if listed.is_empty() || !self.includes(&whole) {
            return Ok(None);
        }
        let path = self.place(&name)?;
        if kind != Kind::Folder && path.file_name().is_none() {
            return Err(Error::execution(format!("The archive's member {whole:?} would replace the destination")));
        }
        Ok(Some(Member { name: whole, listed, path, kind, mode: mode.map(|mode| mode & 0o7777), origin: None }))
    }
}

impl Archive {
    /// An archive with a member that would leave the destination is refused here, before anything is written.
    pub fn members(&self) -> Result<Vec<Member>> {
        let mut all = Vec::new();
        self.each(&mut |member, _| {
            all.push(member);
            Ok(())
        })?;
        Ok(all)
    }

    /// Reads every member to its end, which is when zip checks it.
    pub fn verify(&self) -> Result<()> {
        self.each(&mut |member, content| {
            io::copy(content, &mut io::sink()).map(drop).context(|| format!("cannot read the member {}", member.name))
        })
    }

    pub fn is_encrypted(&self) -> Result<bool> {
        let zip = self.open_zip()?;
        Ok((0..zip.len()).any(|index| zip.by_index_data(index).is_ok_and(|entry| entry.encrypted())))
    }

    /// Whether a file in `folder` has other content than the member of its name.
    pub fn differs_from(&self, folder: &Path) -> Result<bool> {
        let digest = |content: &mut dyn Read| {
            let mut reader = flate2::CrcReader::new(content);
            io::copy(&mut reader, &mut io::sink()).map(|length| (length, reader.crc().sum())).ok()
        };
        let mut differs = false;
        self.each(&mut |member, content| {
            if member.kind == Kind::File && !differs {
                differs = digest(content) != digest(&mut Observer.open_regular(&folder.join(&member.path))?);
            }
            Ok(())
        })?;
        Ok(differs)
    }

    fn each(&self, visit: Visit) -> Result<()> {
        if self.format == Format::Tar { self.each_of_tar(visit) } else { self.each_of_zip(visit) }
    }

    fn each_of_tar(&self, visit: Visit) -> Result<()> {
        let failure = || "Failed to read from tar archive";
        let mut tar = tar::Archive::new(compression::undo(Observer.open_regular(&self.path)?).context(failure)?);
        for entry in tar.entries().context(failure)? {
            refuse_if_stopped()?;
            let mut entry = entry.context(failure)?;
            let (header, name) = (entry.header(), entry.path_bytes().into_owned());
            let target = entry.link_name_bytes().unwrap_or_default();
            let number = |field: io::Result<Option<u32>>| field.ok().flatten().unwrap_or_default();
            let device = |kind| Kind::Special(kind, number(header.device_major()), number(header.device_minor()));
            let kind = match header.entry_type() {
                EntryType::XGlobalHeader => continue,
                other if other.as_byte() == b'V' => continue,
                EntryType::Symlink => Kind::Link(OsStr::from_bytes(&target).into()),
                EntryType::Link => Kind::HardLink(self.selection.place(&target)?),
                EntryType::Fifo => device(FileType::Fifo),
                EntryType::Char => device(FileType::CharacterDevice),
                EntryType::Block => device(FileType::BlockDevice),
                other if other.is_dir() || name.ends_with(b"/") => Kind::Folder,
                _ => Kind::File,
            };
            if name.windows(14).any(|window| window == b"GNUSparseFile.") {
                return Err(Error::unsupported("natron cannot extract the sparse files of a pax archive"));
            }
            let Some(mut member) = self.selection.member(name, kind, header.mode().ok())? else { continue };
            let account = |name: Option<&[u8]>, id: io::Result<u64>| {
                let id = id.ok().and_then(|id| id.try_into().ok()).unwrap_or_default();
                (String::from_utf8_lossy(name.unwrap_or_default()).into_owned(), id)
            };
            member.origin = Some(Origin {
                user: account(header.username_bytes(), header.uid()),
                group: account(header.groupname_bytes(), header.gid()),
                modified: header.mtime().unwrap_or_default() as i64,
            });
            let size = entry.size();
            visit(member, &mut Exactly(entry.by_ref().take(size)))?;
        }
        // A compressed stream's checksum is at its end. Padding after that is common, and no fault.
        match io::copy(&mut tar.into_inner(), &mut io::sink()) {
            Err(cause) if cause.to_string().contains("checksum") => Err(cause).context(failure),
            _ => Ok(()),
        }
    }

    fn open_zip(&self) -> Result<zip::ZipArchive<BufReader<File>>> {
        let zip = zip::ZipArchive::new(BufReader::new(Observer.open_regular(&self.path)?));
        zip.map_err(|_| Error::execution(format!("{} is not a ZIP file", self.path.display())))
    }

    fn each_of_zip(&self, visit: Visit) -> Result<()> {
        let (mut zip, failure) = (self.open_zip()?, || "Exception encountered unpacking zipfile");
        for index in 0..zip.len() {
            refuse_if_stopped()?;
            let is_encrypted = zip.by_index_data(index).context(failure)?.encrypted();
            let (entry, mut content): (_, Box<dyn Read>) = match &self.password {
                // It can be listed without the password.
                None if is_encrypted => (describe(&zip.by_index_data(index).context(failure)?), Box::new(Locked)),
                password => {
                    let file = match password.as_ref().filter(|_| is_encrypted) {
                        Some(password) => zip.by_index_decrypt(index, password.as_bytes()),
                        None => zip.by_index(index),
                    };
                    let file = file.map_err(|cause| Error::execution(cause.to_string()).at(failure()))?;
                    (describe(&file.entry()), Box::new(file))
                }
            };
            let (name, mode) = entry;
            let kind = match FileType::from_raw_mode(mode as _) {
                FileType::Symlink => {
                    let mut target = Vec::new();
                    content.by_ref().take(LONGEST_PATH as u64).read_to_end(&mut target).context(failure)?;
                    Kind::Link(OsStr::from_bytes(&target).into())
                }
                kind if kind == FileType::Directory || name.ends_with(b"/") => Kind::Folder,
                _ => Kind::File,
            };
            if let Some(member) = self.selection.member(name, kind, Some(mode).filter(|mode| *mode != 0))? {
                visit(member, &mut content)?;
            }
        }
        Ok(())
    }
}

/// A zip entry's name, and its Unix mode or 0.
fn describe(entry: &zip::read::ZipFileEntry) -> (Vec<u8>, u32) {
    let name = entry.name().map_or_else(|_| entry.name_raw().into(), |name| name.as_bytes().into());
    (name, entry.external_attributes() >> 16)
}

/// Makes an early end an error, so that half a file is never taken for the whole.
struct Exactly<R>(io::Take<R>);

impl<R: Read> Read for Exactly<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(io::Error::other("the archive ends too early")),
            count => Ok(count),
        }
    }
}

struct Locked;

impl Read for Locked {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("it is encrypted, and needs a password"))
    }
}
