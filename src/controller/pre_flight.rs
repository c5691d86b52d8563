//! `ssh_pre_hook` and `ssh_pre_flight`: what prepares a host before the job. Both run as the login user.

use bytes::Bytes;

use super::outcome::Answer;
use super::raw::Runner;
use super::stub::Stub;
use crate::base::{Context, ErrorKind, Result};
use crate::roster::Host;

/// The script is kept in a file, so that commands in it which read their input do not eat the rest of it.
const RUN_UPLOADED: &str = concat!(
    r#"t=$(mktemp 2>/dev/null || mktemp /var/tmp/natron.XXXXXX 2>/dev/null || mktemp "$HOME/.natron.XXXXXX") || exit; "#,
    r#"trap 'rm -f "$t"' 0; trap 'exit 130' 1 13 15; cat >"$t" && [ "$(($(wc -c <"$t")))" = "$1" ] && shift && "#,
    r#"/bin/sh "$t" "$@" </dev/null"#,
);

/// The script runs on a host that has no thin yet, or `always`.
pub async fn is_due(runner: &Runner<'_>, host: &Host, stub: &Stub<'_>, always: bool) -> Result<bool> {
    Ok(host.pre_flight.is_some()
        && (always || runner.run_script(&stub.folder_test(), &[], Bytes::new()).await?.status != 0))
}

/// Returns the host's answer if a step failed, in which case the job must not run.
pub async fn prepare(runner: &Runner<'_>, host: &Host, script_due: bool) -> Result<Option<Answer>> {
    if let Some(hook) = &host.pre_hook {
        let output = runner.run(hook, Bytes::new(), false).await?;
        if output.status != 0 {
            return Ok(Some(Answer::of_command(output, ErrorKind::PreFlight, "ssh_pre_hook")));
        }
    }
    let Some(path) = host.pre_flight.as_ref().filter(|_| script_due) else { return Ok(None) };
    let script = std::fs::read(path).context(|| format!("cannot read the ssh_pre_flight script {}", path.display()))?;
    let length = script.len().to_string();
    let arguments: Vec<&str> = [&length].into_iter().chain(&host.pre_flight_args).map(String::as_str).collect();
    let output = runner.run_script(RUN_UPLOADED, &arguments, script.into()).await?;
    Ok((output.status != 0).then(|| Answer::of_command(output, ErrorKind::PreFlight, "ssh_pre_flight")))
}
