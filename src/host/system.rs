//! What the kernel says of the machine and of this process.

use std::ffi::CStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Host, Observer};
use crate::base::{Context, Result};

pub struct Uname {
    pub kernel: String,
    pub nodename: String,
    pub release: String,
    pub version: String,
    pub machine: String,
}

impl Observer {
    pub fn uname(&self) -> Uname {
        let uname = rustix::system::uname();
        let text = |field: &CStr| field.to_string_lossy().into_owned();
        Uname {
            kernel: text(uname.sysname()),
            nodename: text(uname.nodename()),
            release: text(uname.release()),
            version: text(uname.version()),
            machine: text(uname.machine()),
        }
    }

    pub fn own_pid(&self) -> u32 {
        std::process::id()
    }

    pub fn working_folder(&self) -> Option<String> {
        Some(std::env::current_dir().ok()?.display().to_string())
    }

    /// The local time zone's present abbreviation, such as `CEST`.
    pub fn time_zone(&self) -> String {
        unsafe extern "C" {
            fn tzset();
        }
        // SAFETY: `localtime_r` fills a structure that we own, and its zone name is null or lasts as long as libc.
        unsafe {
            tzset();
            let mut time: libc::tm = std::mem::zeroed();
            if libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut time).is_null() || time.tm_zone.is_null() {
                return "unknown".into();
            }
            CStr::from_ptr(time.tm_zone).to_string_lossy().into_owned()
        }
    }

    /// In the local zone, to the microsecond.
    pub fn time_of_day(&self) -> String {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        // SAFETY: `localtime_r` fills a structure that we own, for which zeros are valid.
        let time = unsafe {
            let mut time: libc::tm = std::mem::zeroed();
            libc::localtime_r(&(now.as_secs() as _), &mut time);
            time
        };
        format!("{:02}:{:02}:{:02}.{:06}", time.tm_hour, time.tm_min, time.tm_sec, now.subsec_micros())
    }

    /// Whether our root folder differs from that of process 1. Only root can tell.
    pub fn is_chrooted(&self) -> bool {
        let identity = |path| Path::new(path).metadata().map(|folder| (folder.dev(), folder.ino()));
        matches!((identity("/"), identity("/proc/1/root/.")), (Ok(ours), Ok(theirs)) if ours != theirs)
    }
}

impl Host {
    /// Until the next boot.
    pub fn set_nodename(&self, name: &str) -> Result<()> {
        self.note_lasting("the host's running name")?;
        rustix::system::sethostname(name.as_bytes()).context(|| "cannot set the host's name")
    }
}
