use std::fs;

use super::*;
use crate::base::map;

fn open(folder: &Path) -> Result<JobCache> {
    JobCache::open_in(&folder.join("jobs"), USUAL_LIFETIME)
}

#[test]
fn the_first_record_stays_and_only_its_owner_can_read_it() {
    let folder = tempfile::tempdir().unwrap();
    let cache = open(folder.path()).unwrap();
    let added =
        [1, 2].map(|n| (cache.add_job("1", Origin::Ssh, map! { "n" => n }), cache.add_return("1", "a", &n.into())));
    assert_eq!(added, [(Ok(true), Ok(true)), (Ok(false), Ok(false))]);
    let other = open(folder.path()).unwrap();
    assert_eq!(other.jobs().unwrap(), [Job { jid: "1".into(), origin: Origin::Ssh, load: map! { "n" => 1 } }]);
    assert_eq!(other.returns("1").unwrap(), map! { "a" => 1 });
    let modes =
        fs::read_dir(folder.path().join("jobs")).unwrap().map(|file| file.unwrap().metadata().unwrap().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600; 3]);
}

#[test]
fn old_jobs_go_with_their_returns() {
    let folder = tempfile::tempdir().unwrap();
    let cache = open(folder.path()).unwrap();
    for jid in ["new", "old"] {
        cache.add_job(jid, Origin::Master, Map::new()).unwrap();
        cache.add_return(jid, "a", &true.into()).unwrap();
    }
    cache.database.execute("UPDATE jobs SET started = started - 86401 WHERE jid = 'old'", []).unwrap();
    assert_eq!(JobCache::open_in(&folder.path().join("jobs"), Duration::ZERO).unwrap().jobs().unwrap().len(), 2);
    cache.expire().unwrap();
    let left = ["new", "old"].map(|jid| (cache.job(jid).unwrap().is_some(), cache.returns(jid).unwrap().len()));
    assert_eq!(left, [(true, 1), (false, 0)]);
}

#[test]
fn many_can_be_the_first_at_once() {
    let folder = tempfile::tempdir().unwrap();
    std::thread::scope(|threads| {
        for jid in 0..8 {
            let folder = folder.path();
            threads.spawn(move || open(folder).unwrap().add_job(&jid.to_string(), Origin::Ssh, Map::new()).unwrap());
        }
    });
    assert_eq!(open(folder.path()).unwrap().jobs().unwrap().len(), 8);
}

/// Written out, so that it does not follow a change to [`TABLES`].
const VERSION_1: &str = "
    CREATE TABLE jobs (jid TEXT PRIMARY KEY, started INTEGER NOT NULL, origin TEXT NOT NULL, load BLOB NOT NULL);
    CREATE INDEX jobs_by_age ON jobs (started);
    CREATE TABLE returns (jid TEXT NOT NULL, id TEXT NOT NULL, load BLOB NOT NULL, PRIMARY KEY (jid, id));
    INSERT INTO jobs VALUES ('7', unixepoch(), 'elsewhere', x'81a366756ea178');
    INSERT INTO returns VALUES ('7', 'web1', x'81a672657475726ec3');
    PRAGMA user_version = 1;";

#[test]
fn version_1_opens_whole_and_other_files_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = create_private(&folder.path().join("jobs")).unwrap();
    Connection::open(&file).unwrap().execute_batch(VERSION_1).unwrap();
    let cache = open(folder.path()).unwrap();
    assert_eq!(
        cache.jobs().unwrap(),
        [Job { jid: "7".into(), origin: Origin::Elsewhere, load: map! { "fun" => "x" } }]
    );
    assert_eq!(cache.returns("7").unwrap(), map! { "web1" => map! { "return" => true } });

    cache.database.pragma_update(None, "user_version", 2).unwrap();
    drop(cache);
    assert!(open(folder.path()).err().unwrap().message.contains("newer natron"));
    fs::write(&file, [7; 4096]).unwrap();
    assert!(open(folder.path()).err().unwrap().to_string().contains("move its folder away"));
    assert_eq!(fs::read(&file).unwrap(), [7; 4096]);
}

/// All bytes of the cache's files.
fn on_disk(folder: &Path) -> Vec<u8> {
    fs::read_dir(folder.join("jobs")).unwrap().flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect()
}

fn add_old_job(cache: &JobCache) {
    cache.add_job("old", Origin::Ssh, map! { "arg" => "expired-data" }).unwrap();
    cache.add_return("old", "a", &"expired-data".repeat(100_000).into()).unwrap();
    cache.database.execute("UPDATE jobs SET started = 1 WHERE jid = 'old'", []).unwrap();
}

#[track_caller]
fn assert_gone(folder: &Path) {
    let bytes = on_disk(folder);
    assert_eq!(memchr::memmem::find(&bytes, b"expired-data"), None);
    assert!(bytes.len() < 100_000, "{} bytes are left", bytes.len());
}

#[test]
fn an_expired_job_leaves_the_disk_also_in_version_1() {
    for is_older in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        if is_older {
            let database = Connection::open(create_private(&folder.path().join("jobs")).unwrap()).unwrap();
            database.execute_batch(&format!("PRAGMA journal_mode = WAL; {VERSION_1}")).unwrap();
        }
        // It stays open, as a master's does.
        let first = JobCache::open_in(&folder.path().join("jobs"), Duration::ZERO).unwrap();
        first.add_job("new", Origin::Ssh, Map::new()).unwrap();
        add_old_job(&first);
        assert_eq!(open(folder.path()).unwrap().jobs().unwrap().len(), 1 + usize::from(is_older));
        assert_gone(folder.path());
    }
}

#[test]
fn what_a_reader_holds_back_leaves_the_next_time() {
    let folder = tempfile::tempdir().unwrap();
    let [cache, reader] = [(); 2].map(|()| open(folder.path()).unwrap());
    add_old_job(&cache);
    reader.database.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT jid FROM jobs").unwrap();
    cache.expire().unwrap();
    assert!(memchr::memmem::find(&on_disk(folder.path()), b"expired-data").is_some());
    reader.database.execute_batch("COMMIT").unwrap();
    cache.expire().unwrap();
    assert_gone(folder.path());
}
