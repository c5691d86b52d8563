//! The beacon `inotify`.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use super::{Beacon, Built, for_all};
use crate::base::fields::{Fields, mismatch};
use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::Ctx;
use crate::host::Observer;
use crate::modules::beacons::system::inotify::{
    IN_CREATE, IN_DELETE, IN_IGNORED, IN_ISDIR, IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO, IN_Q_OVERFLOW, Inotify, Notice,
};

const MASKS: [(&str, u32); 17] = [
    ("access", libc::IN_ACCESS),
    ("attrib", libc::IN_ATTRIB),
    ("close_nowrite", libc::IN_CLOSE_NOWRITE),
    ("close_write", libc::IN_CLOSE_WRITE),
    ("create", IN_CREATE),
    ("delete", IN_DELETE),
    ("delete_self", libc::IN_DELETE_SELF),
    ("excl_unlink", libc::IN_EXCL_UNLINK),
    ("ignored", IN_IGNORED),
    ("modify", IN_MODIFY),
    ("moved_from", IN_MOVED_FROM),
    ("moved_to", IN_MOVED_TO),
    ("move_self", libc::IN_MOVE_SELF),
    ("oneshot", libc::IN_ONESHOT),
    ("onlydir", libc::IN_ONLYDIR),
    ("open", libc::IN_OPEN),
    ("unmount", libc::IN_UNMOUNT),
];
/// Told whatever the mask. `IN_IGNORED` is all that shows of a file that was replaced by another.
const ALWAYS: u32 = IN_IGNORED | libc::IN_UNMOUNT;

enum Exclusion {
    Pattern(Box<Regex>),
    Glob(String),
    Start(String),
}

/// One of the `files`.
struct Root {
    path: PathBuf,
    mask: u32,
    recurses: bool,
    adds_folders: bool,
    exclusions: Vec<Exclusion>,
}

/// What a watch is for. A file that several roots reach has several.
#[derive(Clone, PartialEq)]
struct Place {
    root: usize,
    path: PathBuf,
}

struct Files {
    roots: Vec<Root>,
    coalesces: bool,
    inotify: Option<Inotify>,
    places: HashMap<i32, Vec<Place>>,
    /// The watch of each root, by its index.
    root_watches: HashMap<usize, i32>,
}

impl Exclusion {
    fn read(item: &Value) -> Result<Self> {
        let plain = |text: String| if text.contains('*') { Self::Glob(text) } else { Self::Start(text) };
        match (item, item.as_map().and_then(Map::first)) {
            (Value::Str(text), _) => Ok(plain(text.clone())),
            (_, Some((text, options))) => {
                let mut fields = Fields::of(options)?;
                let (text, is_pattern) = (text.to_string(), fields.flag("regex")?.unwrap_or(false));
                fields.finish()?;
                if is_pattern { Ok(Self::Pattern(Regex::new(&text)?.into())) } else { Ok(plain(text)) }
            }
            _ => Err(mismatch("exclude", "a list of paths", item)),
        }
    }
}

impl Root {
    fn read(path: String, options: &Value) -> Result<Self> {
        if !path.starts_with('/') {
            return Err(Error::config("the path must be absolute"));
        }
        let mut fields = Fields::of(options)?;
        let bit = |name: &Value| {
            let known = MASKS.iter().find(|(known, _)| name.as_str() == Some(known));
            known.map(|(_, bit)| *bit).ok_or_else(|| {
                let all = MASKS.map(|(name, _)| name).join(", ");
                Error::config(format!("`mask` has {name}, which inotify does not know"))
                    .hint(format!("there are: {all}"))
            })
        };
        let mask = fields.list("mask")?.map(|names| names.iter().try_fold(0, |mask, it| bit(it).map(|it| mask | it)));
        let exclusions = fields.list("exclude")?.unwrap_or_default();
        let root = Self {
            path: Path::new(&path).components().collect(),
            mask: mask.transpose()?.unwrap_or(IN_CREATE | IN_DELETE | IN_MODIFY),
            recurses: fields.flag("recurse")?.unwrap_or(false),
            adds_folders: fields.flag("auto_add")?.unwrap_or(false),
            exclusions: exclusions.iter().map(Exclusion::read).collect::<Result<_>>()?,
        };
        fields.finish().map(|()| root)
    }

    fn excludes(&self, path: &Path) -> bool {
        let path = &*path.to_string_lossy();
        self.exclusions.iter().any(|exclusion| match exclusion {
            Exclusion::Pattern(pattern) => pattern.occurs_in(path).unwrap_or(false),
            Exclusion::Glob(glob) => glob_matches(glob, path),
            Exclusion::Start(start) => path.starts_with(start),
        })
    }

    /// With what is needed to follow its folders.
    fn kernel_mask(&self) -> u32 {
        let added = if self.adds_folders { IN_CREATE } else { 0 };
        self.mask | added | if self.recurses || self.adds_folders { IN_MOVED_FROM | IN_MOVED_TO } else { 0 }
    }

    fn event(&self, watched: &Path, path: &Path, mask: u32) -> Option<Map> {
        let (name, _) = MASKS.iter().find(|(_, bit)| bit & mask & (self.mask | ALWAYS) != 0)?;
        let change = format!("IN_{}{}", name.to_uppercase(), if mask & IN_ISDIR == 0 { "" } else { "|IN_ISDIR" });
        (!self.excludes(path)).then(|| event(watched, path, &change))
    }
}

fn event(watched: &Path, path: &Path, change: &str) -> Map {
    map! { "tag" => watched.display().to_string(), "path" => path.display().to_string(), "change" => change }
}

pub fn inotify(fields: &mut Fields) -> Built {
    let (roots, coalesces) = (fields.each("files", Root::read)?, fields.flag("coalesce")?.unwrap_or(false));
    Ok(Box::new(Files { roots, coalesces, inotify: None, places: HashMap::new(), root_watches: HashMap::new() }))
}

impl Files {
    fn watch(&mut self, inotify: &Inotify, place: Place, flags: u32) -> Result<Option<i32>> {
        let Some(watch) = inotify.watch(&place.path, self.roots[place.root].kernel_mask() | flags)? else {
            return Ok(None);
        };
        let places = self.places.entry(watch).or_default();
        places.retain(|known| known.root != place.root);
        places.push(place);
        Ok(Some(watch))
    }

    /// Watches the folders below `top`, but none behind a link. What a new folder holds may be older than its watch,
    /// so that goes to `created`.
    fn descend(&mut self, inotify: &Inotify, top: Place, created: &mut dyn FnMut(Option<Map>)) -> Result<()> {
        let (root, mut folders, mut outcome) = (top.root, vec![top.path], Ok(()));
        while let Some(folder) = folders.pop() {
            for (path, info) in Observer.children(&folder).unwrap_or_default() {
                created(self.roots[root].event(&folder, &path, IN_CREATE | if info.is_dir() { IN_ISDIR } else { 0 }));
                if info.is_dir() && !self.roots[root].excludes(&path) {
                    match self.watch(inotify, Place { root, path: path.clone() }, libc::IN_DONT_FOLLOW) {
                        Ok(watch) => folders.extend(watch.map(|_| path)),
                        Err(error) => outcome = outcome.and(Err(error)),
                    }
                }
            }
        }
        outcome
    }

    /// Ends the watches of a folder that has moved, and of those below it: their paths are no longer true.
    fn forget(&mut self, inotify: &Inotify, root: usize, is_stale: impl Fn(&Path) -> bool) {
        self.places.retain(|watch, places| {
            places.retain(|place| place.root != root || !is_stale(&place.path));
            if places.is_empty() {
                inotify.unwatch(*watch);
            }
            !places.is_empty()
        });
    }

    /// Watches whatever has the root's path by now.
    fn renew(&mut self, inotify: &Inotify, root: usize, events: &mut Vec<Map>) -> Result<()> {
        let place = Place { root, path: self.roots[root].path.clone() };
        let now = inotify.watch(&place.path, self.roots[root].kernel_mask())?;
        if now == self.root_watches.get(&root).copied() {
            return Ok(());
        }
        if self.root_watches.remove(&root).is_some() {
            events.extend(self.roots[root].event(&place.path, &place.path, IN_IGNORED));
        }
        self.forget(inotify, root, |_| true);
        let Some(watch) = self.watch(inotify, place.clone(), 0)? else { return Ok(()) };
        self.root_watches.insert(root, watch);
        if self.roots[root].recurses { self.descend(inotify, place, &mut drop) } else { Ok(()) }
    }

    fn take(&mut self, inotify: &Inotify, Notice { watch, mask, name }: Notice, events: &mut Vec<Map>) -> Result<()> {
        if mask & IN_Q_OVERFLOW != 0 {
            events.extend(self.roots.iter().map(|root| event(&root.path, &root.path, "IN_Q_OVERFLOW")));
            // New folders may be among what was lost.
            self.root_watches.clear();
            return Ok(());
        }
        let is_over = mask & IN_IGNORED != 0;
        let places = if is_over { self.places.remove(&watch) } else { self.places.get(&watch).cloned() };
        let (places, mut is_told) = (places.unwrap_or_default(), false);
        self.root_watches.retain(|_, known| !is_over || *known != watch);
        for_all(places, |Place { root, path: watched }| {
            let path = name.as_ref().map_or_else(|| watched.clone(), |name| watched.join(name));
            if let Some(event) = self.roots[root].event(&watched, &path, mask).filter(|_| !is_told) {
                is_told = true;
                events.push(event);
            }
            if mask & IN_ISDIR == 0 || self.roots[root].excludes(&path) {
                return Ok(());
            }
            if mask & IN_MOVED_FROM != 0 {
                self.forget(inotify, root, |known| known.starts_with(&path));
            }
            // A folder that was only renamed must stay watched, even without `auto_add`.
            let Root { recurses, adds_folders, .. } = self.roots[root];
            let is_new =
                (mask & IN_CREATE != 0 && adds_folders) || (mask & IN_MOVED_TO != 0 && (adds_folders || recurses));
            let place = Place { root, path };
            if is_new && self.watch(inotify, place.clone(), libc::IN_DONT_FOLLOW)?.is_some() {
                self.descend(inotify, place, &mut |created| events.extend(created.filter(|_| mask & IN_CREATE != 0)))?;
            }
            Ok(())
        })
    }

    fn collect(&mut self, events: &mut Vec<Map>) -> Result<()> {
        let inotify = self.inotify.take().map_or_else(Inotify::open, Ok)?;
        let taken = for_all(inotify.read(), |notice| self.take(&inotify, notice, events));
        let renewed = for_all(0..self.roots.len(), |root| self.renew(&inotify, root, events));
        self.inotify = Some(inotify);
        taken.and(renewed)
    }
}

impl Beacon for Files {
    fn look(&mut self, _: &Ctx, events: &mut Vec<Map>) -> Result<()> {
        let outcome = self.collect(events);
        if self.coalesces {
            let mut seen = std::collections::HashSet::new();
            events.retain(|event| seen.insert([event["path"].to_string(), event["change"].to_string()]));
        }
        outcome
    }

    /// What a state run changes is dropped.
    fn skip(&mut self) -> Option<Result<()>> {
        Some(self.collect(&mut Vec::new()))
    }

    fn signal(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().filter(|_| !self.coalesces).map(Inotify::signal)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::base::yaml;

    /// What is done, and what is told of it.
    type Step = (fn(&Path), &'static str);

    /// In a folder that holds `file` and `sub/`. `D` stands for it.
    fn check(files: &str, steps: &[Step]) {
        let folder = tempfile::tempdir().unwrap();
        let at = folder.path().to_str().unwrap();
        fs::write(folder.path().join("file"), "").unwrap();
        fs::create_dir(folder.path().join("sub")).unwrap();
        let config = yaml::load(&format!("files: {files}").replace('D', at), "test").unwrap();
        let roots = Fields::of(&config).unwrap().each("files", Root::read).unwrap();
        let mut beacon =
            Files { roots, coalesces: false, inotify: None, places: HashMap::new(), root_watches: HashMap::new() };
        beacon.collect(&mut Vec::new()).unwrap();
        for (step, expected) in steps {
            let mut events = Vec::new();
            step(folder.path());
            beacon.collect(&mut events).unwrap();
            let told: Vec<_> =
                events.iter().map(|it| format!("{} {} {}", it["tag"], it["path"], it["change"])).collect();
            assert_eq!(told.join(", ").replace(at, "D"), *expected);
        }
    }

    fn write(path: PathBuf) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "x").unwrap();
    }

    fn rename(folder: &Path, from: &str, to: &str) {
        fs::rename(folder.join(from), folder.join(to)).unwrap();
    }

    #[test]
    fn a_file_stays_watched_when_it_is_replaced_or_comes_back() {
        let replace = |at: &Path| {
            write(at.join("new"));
            rename(at, "new", "file");
        };
        let modified = "D/file D/file IN_MODIFY";
        let ignored = "D/file D/file IN_IGNORED";
        check(
            "{D/file: {mask: [modify]}}",
            &[
                (|at| write(at.join("file")), modified),
                (replace, ignored),
                (|at| write(at.join("file")), modified),
                (|at| rename(at, "file", "old"), ignored),
                (|at| write(at.join("old")), ""),
                (replace, ""),
                (|at| write(at.join("file")), modified),
            ],
        );
    }

    #[test]
    fn folders_are_followed_as_they_come_and_move() {
        check(
            "{D: {mask: [create], recurse: true, auto_add: true, exclude: [D/no, '*.swp', {'~$': {regex: true}}]}}",
            &[
                (|at| write(at.join("sub/a")), "D/sub D/sub/a IN_CREATE"),
                (|at| write(at.join("new/b")), "D D/new IN_CREATE|IN_ISDIR, D/new D/new/b IN_CREATE"),
                (|at| ["no/a", "a.swp", "a~"].into_iter().for_each(|name| write(at.join(name))), ""),
                (|at| rename(at, "new", "sub/moved"), ""),
                (|at| write(at.join("sub/moved/c")), "D/sub/moved D/sub/moved/c IN_CREATE"),
            ],
        );
        check(
            "{D: {mask: [create], recurse: true}}",
            &[
                (|at| rename(at, "sub", "moved"), ""),
                (|at| write(at.join("moved/a")), "D/moved D/moved/a IN_CREATE"),
                (|at| write(at.join("new/b")), "D D/new IN_CREATE|IN_ISDIR"),
            ],
        );
    }
}
