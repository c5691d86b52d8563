//! Each section of a `.case` file here is a shell script that exits with 0 if natron does the right thing.

mod as_root {
    use std::path::Path;

    use crate::support::recorded::CaseFile;
    use crate::support::{Kind, Lab};

    const PRELUDE: &str = include_str!("prelude.sh");

    fn check(name: &str) {
        let natron = Path::new(env!("CARGO_BIN_EXE_natron"));
        let packages = "debconf-utils dirmngr git gnupg python3-venv unzip zstd";
        let lab = Lab::start_with(Kind::Systemd, 1, packages, natron.parent().unwrap().to_str().unwrap());
        let mut faults = Vec::new();
        for (title, script) in CaseFile::named("tests/it/regressions", name).sections {
            let output = lab.try_sh(1, &format!("CALL='{} call --local'\n{PRELUDE}{script}", natron.display()));
            faults.extend((output.status != 0).then(|| format!("{title}: {}{}", output.stdout, output.stderr)));
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }

    #[test]
    fn files() {
        check("files");
    }

    #[test]
    fn system() {
        check("system");
    }
}
