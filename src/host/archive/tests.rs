use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};

use proptest::prelude::*;

use super::*;
use crate::base::testing::seeded;
use crate::host::Host;

/// A name, a type, and the target of a link.
type Item<'a> = (&'a str, EntryType, &'a str);

/// Written field by field, since the library's builder refuses the names that matter here.
fn tar_of(items: &[Item]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, kind, target) in items {
        let (mut header, content) = (tar::Header::new_ustar(), if kind.is_file() { &b"new"[..] } else { b"" });
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_mode(0o750);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap()
}

/// A destination `in`, and beside it a folder `out` that must never change.
struct Site(tempfile::TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        ["in", "out"].iter().for_each(|name| fs::create_dir(site.path(name)).unwrap());
        fs::write(site.path("out/secret"), "old").unwrap();
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn outside(&self) -> String {
        let facts = |name| fs::metadata(self.path(name)).map(|it| (it.mode(), it.nlink(), it.mtime())).unwrap();
        let names = ["", "out"].map(|name| Observer.list(self.path(name).to_str().unwrap()));
        format!("{names:?} {:?} {:?}", ["", "out", "out/secret"].map(facts), fs::read(self.path("out/secret")))
    }

    #[track_caller]
    fn unpack(&self, format: Format, content: &[u8]) -> Result<()> {
        fs::write(self.path("archive"), content).unwrap();
        let archive = Archive { path: self.path("archive"), format, password: None, selection: Selection::default() };
        let before = self.outside();
        let outcome = Host::for_tests().unpack(&archive, &self.path("in"), Unpacking::default(), &mut Vec::new());
        assert_eq!(self.outside(), before);
        outcome
    }
}

#[test]
fn no_member_leaves_the_destination() {
    use EntryType::{Directory, Link, Regular, Symlink};
    let refused: [&[Item]; 9] = [
        &[("../out/secret", Regular, "")],
        &[("a/../../out/x", Regular, "")],
        &[("up", Symlink, "../out"), ("up/secret", Regular, "")],
        &[("up", Symlink, "../out"), ("up/new/x", Regular, "")],
        &[("up", Symlink, "../out"), ("up", Directory, "")],
        &[("a", Symlink, "."), ("b", Symlink, "a/.."), ("b/out/x", Regular, "")],
        &[("hard", Link, "../out/secret")],
        &[("up", Symlink, "../out"), ("hard", Link, "up/secret")],
        &[(".", Symlink, "../out")],
    ];
    for items in refused {
        assert!(Site::new().unpack(Format::Tar, &tar_of(items)).is_err(), "{items:?}");
    }

    let site = Site::new();
    let absolute = site.path("out/secret").display().to_string();
    let replaced = [("l", Symlink, &*absolute), ("l", Regular, ""), (&absolute, Regular, "")];
    site.unpack(Format::Tar, &tar_of(&replaced)).unwrap();
    assert_eq!(fs::read(site.path(&format!("in{absolute}"))).unwrap(), b"new");
    assert!(fs::symlink_metadata(site.path("in/l")).unwrap().is_file());
}

#[test]
fn links_on_disk_are_followed_only_within_the_destination() {
    let site = Site::new();
    fs::create_dir(site.path("in/real")).unwrap();
    for (link, target) in [("in/away", "out"), ("in/near", "in/real"), ("in/soft", "out/secret")] {
        symlink(site.path(target), site.path(link)).unwrap();
    }
    let file = |name| tar_of(&[(name, EntryType::Regular, "")]);
    assert!(site.unpack(Format::Tar, &file("away/x")).unwrap_err().message.contains("leads out of"));
    for name in ["near/x", "soft"] {
        site.unpack(Format::Tar, &file(name)).unwrap();
    }
    assert_eq!(fs::read(site.path("in/real/x")).unwrap(), b"new");
}

#[test]
fn a_zip_is_held_to_the_same_rules() {
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for name in ["../out/x", "up/x"] {
        let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        zip.add_symlink("up", "../out", options).unwrap();
        zip.start_file(name, options).unwrap();
        let error = Site::new().unpack(Format::Zip, &zip.finish().unwrap().into_inner()).unwrap_err();
        assert!(error.message.contains("out of"), "{error}");
    }
}

#[test]
fn damage_is_an_error_and_leaves_no_part_of_a_file() {
    let (site, whole) = (Site::new(), tar_of(&[("f", EntryType::Regular, "")]));
    assert!(site.unpack(Format::Tar, &whole[..514]).is_err());
    assert!(Observer.list(site.path("in").to_str().unwrap()).is_empty());

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&whole).unwrap();
    let mut gzip = gzip.finish().unwrap();
    site.unpack(Format::Tar, &[&gzip[..], &[0; 20]].concat()).unwrap();
    let checksum = gzip.len() - 8;
    gzip[checksum] ^= 1;
    assert!(site.unpack(Format::Tar, &gzip).is_err());
}

#[test]
fn zstd_may_have_several_frames() {
    let (site, whole) = (Site::new(), tar_of(&[("a", EntryType::Regular, ""), ("b", EntryType::Regular, "")]));
    let frame = |part: &[u8]| ruzstd::encoding::compress_to_vec(part, ruzstd::encoding::CompressionLevel::Fastest);
    let skipped = vec![0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 7];
    site.unpack(Format::Tar, &[skipped, frame(&whole[..1024]), frame(&whole[1024..])].concat()).unwrap();
    assert_eq!(Observer.list(site.path("in").to_str().unwrap()), ["a", "b"]);
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn no_mix_of_links_changes_anything_outside(
        items in prop::collection::vec((
            "(a|b|\\.)(/(a|b|out|secret)){0,2}",
            prop::sample::select(&[EntryType::Regular, EntryType::Directory, EntryType::Symlink, EntryType::Link][..]),
            "(a|b|\\.|\\.\\.)(/(a|out|out/secret)){0,1}",
        ), 1..6),
    ) {
        let items: Vec<Item> = items.iter().map(|(name, kind, target)| (&**name, *kind, &**target)).collect();
        // `unpack` compares what is outside, before and after.
        let _ = Site::new().unpack(Format::Tar, &tar_of(&items));
    }
}
