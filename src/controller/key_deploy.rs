//! `--key-deploy`: adds our public key to the login user's `authorized_keys`.

use bytes::Bytes;

use super::raw::Runner;
use crate::base::{Error, ErrorKind, Result, text};

/// `$1` is the whole line and `$2` the key itself. A last line without its newline must not swallow ours.
const AUTHORIZE: &str = concat!(
    r#"umask 077; f=$HOME/.ssh/authorized_keys; grep -v "^ *#" "$f" 2>/dev/null | grep -qF "$2" && exit; "#,
    r#"mkdir -p "$HOME/.ssh" && { [ -z "$(tail -c 1 "$f" 2>/dev/null)" ] || echo >>"$f"; } && "#,
    r#"printf "%s\n" "$1" >>"$f" || exit; restorecon -F "$HOME/.ssh" "$f" 2>/dev/null; exit 0"#,
);

pub async fn authorize(runner: &Runner<'_>, public_key: &str) -> Result<()> {
    let line = public_key.trim();
    let key = line.split_whitespace().nth(1).unwrap_or(line);
    let output = runner.run_script(AUTHORIZE, &[line, key], Bytes::new()).await?;
    if output.status != 0 {
        let cause = text::lossy(output.stderr);
        return Err(Error::new(ErrorKind::Deploy, format!("the key could not be deployed: {}", cause.trim())));
    }
    Ok(())
}
