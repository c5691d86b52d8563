//! The syslog socket, a file that several jobs add to, and psql.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::time::Duration;

use crate::base::{Context, Error, Result};
use crate::host::{Host, Tool};
use crate::modules::postgres::system::literal;

/// In the order of their numbers.
const FACILITIES: &str = "KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP - - - - LOCAL0 LOCAL1 LOCAL2 \
    LOCAL3 LOCAL4 LOCAL5 LOCAL6 LOCAL7";
const LEVELS: &str = "EMERG ALERT CRIT ERR WARNING NOTICE INFO DEBUG";
/// A socket may refuse a larger datagram.
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);
/// Each of the returner's settings, with psql's variable for it and Salt's default.
const CONNECTION: [(&str, &str, Option<&str>); 12] = [
    ("host", "PGHOST", Some("localhost")),
    ("port", "PGPORT", Some("5432")),
    ("db", "PGDATABASE", Some("salt")),
    ("user", "PGUSER", Some("salt")),
    ("pass", "PGPASSWORD", Some("salt")),
    ("passwd", "PGPASSWORD", None),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Some("30")),
    ("sslmode", "PGSSLMODE", None),
    ("sslcert", "PGSSLCERT", None),
    ("sslkey", "PGSSLKEY", None),
    ("sslrootcert", "PGSSLROOTCERT", None),
    ("sslcrl", "PGSSLCRL", None),
];

pub fn priority(facility: &str, level: &str) -> Result<usize> {
    let number = |names: &str, given: &str| {
        let found = names.split(' ').position(|name| given.strip_prefix("LOG_") == Some(name));
        found.ok_or_else(|| Error::config(format!("syslog has no {given}")).hint("write it like LOG_USER or LOG_INFO"))
    };
    Ok(number(FACILITIES, facility)? * 8 + number(LEVELS, level)?)
}

pub fn log(socket: &str, message: &str) -> Result<()> {
    let send = || {
        let sender = UnixDatagram::unbound()?;
        sender.set_write_timeout(Some(TIMEOUT))?;
        sender.send_to(&message.as_bytes()[..message.len().min(MAX_MESSAGE_BYTES)], socket)
    };
    send().map(drop).context(|| format!("cannot write to {socket}"))
}

/// A new file is private.
pub fn append(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let mut file =
            File::options().create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)?;
        file.lock()?;
        file.write_all(text.as_bytes())
    };
    write().context(|| format!("cannot write to {}", path.display()))
}

/// `table` has its columns.
pub fn insert(
    host: &Host,
    setting: &dyn Fn(&str) -> Result<Option<String>>,
    table: &str,
    rows: &[Vec<String>],
) -> Result<()> {
    let mut psql = Tool::new("psql").args([
        "--no-psqlrc",
        "--no-password",
        "--quiet",
        "--set=ON_ERROR_STOP=1",
        "--set=VERBOSITY=terse",
    ]);
    for (name, variable, usual) in CONNECTION {
        if let Some(value) = setting(name)?.or(usual.map(Into::into)) {
            psql = psql.env(variable, value);
        }
    }
    // Neither text nor jsonb can hold a NUL.
    let value = |text: &String| literal(&text.replace("\\u0000", "\\ufffd").replace('\0', "\u{fffd}"));
    let rows: Vec<_> =
        rows.iter().map(|row| format!("({})", Vec::from_iter(row.iter().map(value)).join(", "))).collect();
    let statement = format!("INSERT INTO {table} VALUES {};", rows.join(", "));
    host.perform(psql.env("PGCLIENTENCODING", "UTF8").stdin(statement))?.checked().map(drop)
}
