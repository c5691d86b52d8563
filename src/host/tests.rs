use std::fs;
use std::path::Path;

use super::process::Command;
use super::*;
use crate::base::ErrorKind;

fn listing(folder: &Path) -> String {
    let entries = Observer.children(folder).unwrap().into_iter();
    entries
        .map(|(path, info)| format!("{path:?} {:?} {:?} {}\n", Ownership::of(&info), info.modified(), info.len()))
        .collect()
}

#[test]
fn a_read_only_host_refuses_every_change() {
    let folder = tempfile::tempdir().unwrap();
    let [file, empty, new] = ["file", "empty", "new"].map(|name| folder.path().join(name));
    fs::write(&file, "text").and_then(|()| fs::create_dir(&empty)).unwrap();
    let before = listing(folder.path());
    let (host, any) = (Host { is_read_only: true, ..Host::for_tests() }, Follow::Any);
    let mode = Ownership { mode: Some(0o711), ..Ownership::default() };
    let touch = Command::new([Path::new("touch"), &new]);
    let itself = Observer.task(Observer.own_pid().cast_signed()).unwrap();
    let outcomes = [
        host.set_ownership(&file, any, mode),
        host.make_folders(&new, any, mode),
        host.make_link(&new, &file, mode),
        host.make_hard_link(&new, &file),
        host.make_node(&new, rustix::fs::FileType::Fifo, [0, 0], mode),
        host.rename(&file, &new).map(drop),
        host.remove(&file).map(drop),
        host.set_times(&file, any, [Some((1, 0)); 2]),
        host.set_file_flags(&file, any, "d"),
        host.write_file(&file, any, mode, b""),
        host.append_to_file(&file, any, b"more"),
        host.copy_file(&file, &new, any, mode),
        host.open_in_place(&file).map(drop),
        host.edit(&file, &mut |_| Ok(String::new())),
        host.scratch_path(Some(folder.path()), "").map(drop),
        host.scratch_file(b"", "", Some(folder.path()), None).map(drop),
        host.run(&touch).map(drop),
        host.start_detached(&touch).map(drop),
        host.perform(Tool::new("touch").args([&new])).map(drop),
        host.set_variable("NATRON_NEVER_SET", Some("1")),
        host.signal_task(&itself, 0).map(drop),
    ];
    for (index, outcome) in outcomes.into_iter().enumerate() {
        assert_eq!(outcome.map_err(|error| error.kind), Err(ErrorKind::ReadOnly), "number {index}");
    }
    assert!(host.remove_empty_folder(&empty).is_err());
    assert_eq!(listing(folder.path()), before);
}

#[test]
fn an_observer_starts_only_programs_that_look() {
    let folder = tempfile::tempdir().unwrap();
    let new = folder.path().join("new").display().to_string();
    assert!(Observer.query(Tool::new("touch").args([&new])).is_err());
    assert!(Observer.query(Tool::new("patch").args(["-o", &new, "--dry-run"])).is_err());
    assert_eq!(Observer.ask(&["mkdir", &new], std::time::Duration::from_secs(60)), None);
    assert_eq!(listing(folder.path()), "");
    assert!(Observer.query(Tool::new("stat").args([folder.path()])).unwrap().succeeded());
}
