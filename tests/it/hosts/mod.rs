//! Each case in this folder runs on a throwaway host of its own, and gives what real Salt gave there.

mod departures;
mod postgres;
mod repos;
mod servers;

mod as_root {
    use std::sync::Mutex;

    use crate::support::hosts::HostCase;

    /// Hosts mostly wait: for a boot, a service or the disk.
    const AT_ONCE: usize = 3;

    #[test]
    fn cases_agree_with_salt() {
        let (waiting, differences) = (Mutex::new(HostCase::selected()), Mutex::new(Vec::new()));
        let next = || waiting.lock().unwrap().pop();
        std::thread::scope(|threads| {
            for _ in 0..AT_ONCE {
                threads.spawn(|| {
                    while let Some(case) = next() {
                        if std::env::var_os("RECORD_STATES").is_some() {
                            case.record();
                        }
                        let found = case.differences();
                        differences.lock().unwrap().extend(found);
                    }
                });
            }
        });
        let differences = differences.into_inner().unwrap();
        assert!(differences.is_empty(), "natron differs from Salt:\n{}", differences.join("\n"));
    }
}
