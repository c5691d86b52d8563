//! The command line that makes ssh do what a route says.

use std::path::Path;

use crate::ssh::{HostKeyPolicy, Login, Route};

/// A configuration written for interactive logins must not bend the byte stream.
const FIXED: [&str; 5] =
    ["EscapeChar=none", "LogLevel=INFO", "NumberOfPasswordPrompts=1", "RemoteCommand=none", "ForwardX11=no"];

/// Up to the host's name. ssh keeps the first value of an option, so the strongest come first.
pub fn arguments(login: &Login, route: &Route, config_file: Option<&Path>) -> Vec<String> {
    let mut options = FIXED.map(str::to_owned).to_vec();
    options.push(format!("ConnectTimeout={}", route.timeout.as_secs().max(1)));
    if let Some((interval, count)) = route.keepalive {
        options.push(format!("ServerAliveInterval={}", interval.as_secs().max(1)));
        options.push(format!("ServerAliveCountMax={count}"));
    }
    let checking = match route.host_keys.policy {
        HostKeyPolicy::Strict => "yes",
        HostKeyPolicy::AcceptNew => "accept-new",
        HostKeyPolicy::Ignore => "no",
        HostKeyPolicy::Off => {
            options.extend(["UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null"].map(str::to_owned));
            "no"
        }
    };
    options.push(format!("StrictHostKeyChecking={checking}"));
    options.extend(login.known_hosts_file.iter().map(|path| format!("UserKnownHostsFile={}", quoted(path))));
    let credentials = &route.credentials;
    let key = credentials.own_key.iter().filter(|key| !credentials.generates_key || key.exists());
    options.extend(key.map(|path| format!("IdentityFile={}", quoted(path))));
    options.extend(login.identities_only.then(|| "IdentitiesOnly=yes".to_owned()));
    options.extend(login.password.is_none().then(|| "PasswordAuthentication=no".to_owned()));
    options.extend(login.options.iter().cloned());

    let flags = [("-l", route.user.clone())]
        .into_iter()
        .chain(login.port.map(|port| ("-p", port.to_string())))
        .chain(config_file.map(|path| ("-F", path.to_string_lossy().into_owned())))
        .chain(options.into_iter().map(|option| ("-o", option)))
        .chain(login.remote_forwards.iter().map(|forward| ("-R", forward.clone())));
    flags.flat_map(|(flag, value)| [flag.to_owned(), value]).chain(["--".to_owned(), login.host.clone()]).collect()
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}
