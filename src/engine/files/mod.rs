//! A job's view of its source files: `salt://`, local and http(s).

pub mod cache;
mod served;
pub mod stored;
mod url;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

pub use served::Expect;
use served::Served;
pub use url::Url;

use super::remote::Traces;
use super::{Grains, Upstream};
use crate::base::{Context, Error, Map, Result};
use crate::engine::fileserver::{FileInfo, Hashing, Listing};
use crate::host::web;

/// The largest file that is read into memory, as a template is.
const MAX_LOADED: usize = 256 << 20;
/// What a download counts as having.
const PLAIN_MODE: u32 = 0o100_644;
/// Each is an open file.
const MAX_DOWNLOADS_KEPT: usize = 16;

pub struct Files<'a> {
    served: Served<'a>,
    is_on_controller: bool,
    opts: &'a Map,
    verifies: Cell<bool>,
    /// Downloads that were hashed, in files that have no name.
    downloads: RefCell<HashMap<String, (FileInfo, File)>>,
    noted_reads: RefCell<Option<Vec<Url>>>,
}

impl<'a> Files<'a> {
    pub fn new(upstream: &'a dyn Upstream, opts: &'a Map, grains: &'a dyn Grains) -> Self {
        Self {
            served: Served::new(upstream, grains),
            is_on_controller: upstream.remote_host().is_some(),
            opts,
            verifies: true.into(),
            downloads: RefCell::default(),
            noted_reads: None.into(),
        }
    }

    /// A whole `salt://` file, for those that are rendered; `None` if there is none.
    pub fn read(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        let url = Url::salt(saltenv, path)?;
        self.noted_reads.borrow_mut().iter_mut().for_each(|noted| noted.push(url.clone()));
        self.load(&url)
    }

    /// Also returns what `work` asked [`Self::read`] for.
    pub fn noting_reads<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Url>) {
        let outer = self.noted_reads.replace(Some(Vec::new()));
        (work(), self.noted_reads.replace(outer).unwrap_or_default())
    }

    /// The same for any source.
    pub fn load(&self, url: &Url) -> Result<Option<Rc<[u8]>>> {
        if let Url::Salt { saltenv, path } = url {
            return self.served.load(saltenv, path);
        }
        let mut memory = Memory::default();
        Ok(self.copy_to(url, &mut memory)?.then(|| memory.0.into()))
    }

    /// A file's SHA-256, size and mode; `None` if there is no such file. A `salt://` file is not transferred for
    /// this. An http(s) one is downloaded, and kept for `copy_to`; any failure of that is an error.
    pub fn hash(&self, url: &Url) -> Result<Option<FileInfo>> {
        match self.reachable(url)? {
            Url::Salt { saltenv, path } => self.served.info(saltenv, path),
            Url::Local(path) => {
                let hash =
                    |mut file: File| file.metadata().and_then(|stat| FileInfo::of_stream(&mut file, stat.mode()));
                open_local(path)?.map(hash).transpose().context(|| format!("cannot read {url}"))
            }
            Url::Web(address) => self.download(address).map(Some),
        }
    }

    /// Streams a file of any size; `false` if there is none. After an error, what `sink` got must be discarded.
    pub fn copy_to(&self, url: &Url, sink: &mut dyn Write) -> Result<bool> {
        let copied = match self.reachable(url)? {
            Url::Salt { saltenv, path } => return self.served.copy_to(saltenv, path, sink),
            Url::Local(path) => match open_local(path)? {
                Some(mut file) => io::copy(&mut file, sink),
                None => return Ok(false),
            },
            Url::Web(address) => match self.downloads.borrow_mut().get_mut(address) {
                Some((_, file)) => file.rewind().and_then(|()| io::copy(file, sink)),
                None => return self.web().download(address, sink).map(|()| true),
            },
        };
        copied.map(|_| true).context(|| format!("cannot copy {url}"))
    }

    /// Streams an http(s) source, unless it still has this ETag.
    pub fn download_unless(&self, etag: Option<&str>, url: &Url, sink: &mut dyn Write) -> Result<web::Download> {
        let Url::Web(address) = self.reachable(url)? else {
            return Err(Error::execution(format!("{url} has no ETag")));
        };
        self.web().download_unless(etag, address, sink)
    }

    /// Empty for an environment that does not exist.
    pub fn listing(&self, saltenv: &str) -> Result<Rc<Listing>> {
        self.listing_of(saltenv, "")
    }

    /// A listing that covers at least this folder. Over SSH, a host gets no other kind.
    pub fn listing_of(&self, saltenv: &str, folder: &str) -> Result<Rc<Listing>> {
        self.served.listing(saltenv, folder)
    }

    pub fn environments(&self) -> Result<Vec<String>> {
        self.served.environments()
    }

    /// Says which files will be needed, in order. It costs nothing: they come along with the next one that is.
    pub fn prefetch(&self, urls: &[Url], expect: Expect) {
        for url in urls {
            if let Url::Salt { saltenv, path } = url {
                self.served.expect(saltenv, path, expect);
            }
        }
    }

    /// Runs `work` with a `verify_ssl` argument in force.
    pub fn verifying<T>(&self, verify: bool, work: impl FnOnce() -> T) -> T {
        let usual = self.verifies.replace(verify && self.verifies.get());
        let outcome = work();
        self.verifies.set(usual);
        // What came from an unchecked server must not be taken for checked.
        if !verify {
            self.downloads.borrow_mut().clear();
        }
        outcome
    }

    pub(super) fn traces(&self) -> &Traces<'a> {
        &self.served.traces
    }

    /// A second line of defence, against a function that is wrongly placed on the controller.
    fn reachable<'u>(&self, url: &'u Url) -> Result<&'u Url> {
        if self.is_on_controller && !matches!(url, Url::Salt { .. }) {
            return Err(Error::execution(format!("only the host can read {url}")));
        }
        Ok(url)
    }

    fn web(&self) -> web::Client<'a> {
        web::Client::new(self.opts, self.verifies.get())
    }

    fn download(&self, address: &str) -> Result<FileInfo> {
        let mut downloads = self.downloads.borrow_mut();
        if let Some((info, _)) = downloads.get(address) {
            return Ok(info.clone());
        }
        if downloads.len() == MAX_DOWNLOADS_KEPT {
            downloads.clear();
        }
        // /tmp is often memory.
        let file = tempfile::tempfile_in("/var/tmp").or_else(|_| tempfile::tempfile());
        let mut file = file.context(|| "cannot make a temporary file")?;
        let mut hashing = Hashing::new(&mut file);
        self.web().download(address, &mut hashing)?;
        let info = hashing.finish(PLAIN_MODE);
        downloads.insert(address.into(), (info.clone(), file));
        Ok(info)
    }
}

fn open_local(path: &Path) -> Result<Option<File>> {
    match path.metadata() {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
        // A pipe or a device might never end.
        Ok(stat) if !stat.is_file() && path != Path::new("/dev/null") => {
            Err(Error::execution(format!("The source {} is not a regular file", path.display())))
        }
        _ => File::open(path).map(Some).context(|| format!("cannot read {}", path.display())),
    }
}

#[derive(Default)]
struct Memory(Vec<u8>);

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_LOADED {
            return Err(io::Error::other(format!("only {} MiB can be read into memory", MAX_LOADED >> 20)));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
