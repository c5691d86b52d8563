use std::fs;

use super::*;

#[test]
fn serves_the_first_root_that_has_the_file_and_no_path_above() {
    let scratch = tempfile::tempdir().unwrap();
    let [first, second] = ["first", "second"].map(|name| scratch.path().join(name));
    for (folder, name) in [(&first, "both"), (&second, "both"), (&second, "only")] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(name), folder.file_name().unwrap().as_encoded_bytes()).unwrap();
    }
    fs::write(scratch.path().join("secret"), "").unwrap();
    std::os::unix::fs::symlink("../secret", first.join("linked")).unwrap();
    std::os::unix::fs::symlink("../second/only", first.join("across")).unwrap();
    let roots = FileRoots::new([("base".to_owned(), vec![first, second])].into());
    let read = |env, path| {
        roots.open(&Withheld::default(), env, path).map(|file| file.map(|f| std::io::read_to_string(f).unwrap()))
    };

    assert_eq!(read("base", "both"), Ok(Some("first".into())));
    assert_eq!(read("base", "a/.././/only"), Ok(Some("second".into())));
    assert_eq!(read("base", "across"), Ok(Some("second".into())));
    assert_eq!(read("base", "linked"), Ok(Some(String::new())));
    for (env, path) in [("base", "none"), ("base", "both/below"), ("base", ""), ("..", "secret")] {
        assert_eq!(read(env, path), Ok(None), "{env} {path}");
    }
    for path in ["../secret", "a/../../secret", "/etc/passwd", "a\0b"] {
        assert!(read("base", path).unwrap_err().message.contains("outside file_roots"), "{path}");
    }
}
