//! Thousands of demo hosts in a process of their own, which `tools/bench fleet` starts from the test program.

use std::fmt::Write;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;

use super::*;

/// Below it, each host has a loopback address of its own, since natron paces its logins at any one server.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);

/// Makes `$NATRON_FLEET_DIR` a Salt config dir with `$NATRON_FLEET_HOSTS` hosts, and serves them until its input ends.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "a server for tools/bench"]
async fn serve() {
    let folder = PathBuf::from(std::env::var_os("NATRON_FLEET_DIR").expect("tools/bench starts this"));
    let count: u32 = std::env::var("NATRON_FLEET_HOSTS").unwrap().parse().unwrap();
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();

    let (host_key, user_key) = (keys::generate().unwrap(), keys::generate().unwrap());
    let (commands, mut servers) = (Arc::new(Commands::new()), JoinSet::new());
    let (place, user, shown_key) = (folder.display(), &commands.user, host_key.public_key().to_openssh().unwrap());
    let (mut roster, mut known_hosts) = (String::new(), String::new());
    for index in 0..count {
        let ip = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + index);
        let (listener, address) = server::listen(ip).expect("each host needs a file; see `ulimit -Hn`");
        servers.spawn(server::serve(listener, host_key.clone(), user_key.public_key().clone(), commands.clone()));
        let port = address.port();
        let login = format!("host: {ip}, port: {port}, user: {user}, priv: {place}/{KEY_FILE}");
        writeln!(roster, "sim{index}: {{{login}, thin_dir: {place}/{THIN_FOLDER}}}").unwrap();
        writeln!(known_hosts, "[{ip}]:{port} {shown_key}").unwrap();
    }
    keys::write_private(&folder.join(KEY_FILE), &user_key).unwrap();
    let master = format!("root_dir: {place}\nknown_hosts_file: {place}/{KNOWN_HOSTS_FILE}\n");
    for (name, text) in [("roster", &*roster), (KNOWN_HOSTS_FILE, &known_hosts), ("master", &master), ("ready", "")] {
        keys::write(&folder.join(name), text).unwrap();
    }
    tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin())).await.unwrap().unwrap();
    commands.stop_all();
}
