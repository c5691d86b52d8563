//! OpenSSH's client is the judge of the server.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::*;

fn ssh(demo: &Demo, key: &Path, words: &[&str]) -> Command {
    let mut ssh = Command::new("ssh");
    ssh.arg("-F").arg(demo.ssh_config_file()).arg("-i").arg(key).arg(format!("-p{}", demo.address.port()));
    ssh.arg(format!("-oUserKnownHostsFile={}", demo.folder.path().join(KNOWN_HOSTS_FILE).display()));
    ssh.args(["-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oKexAlgorithms=curve25519-sha256", "127.0.0.1"]);
    ssh.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    ssh
}

fn own_key(demo: &Demo) -> PathBuf {
    demo.folder.path().join(KEY_FILE)
}

async fn finish(mut ssh: Command, input: &[u8]) -> Output {
    let mut child = ssh.spawn().expect("this test needs `ssh`; `sudo tools/test` installs it");
    let mut stdin = child.stdin.take().unwrap();
    let feed = async move { stdin.write_all(input).await };
    let both = async { tokio::join!(feed, child.wait_with_output()).1.unwrap() };
    tokio::time::timeout(Duration::from_secs(180), both).await.expect("it hangs")
}

async fn run(demo: &Demo, line: &str, input: &[u8]) -> Output {
    finish(ssh(demo, &own_key(demo), &[line]), input).await
}

#[tokio::test]
async fn hosts_have_names_grains_and_private_files() {
    let demo = start(3000).await.unwrap();
    let hosts = demo.roster();
    let ids: Vec<&str> = hosts.iter().map(|host| host.id.as_str()).collect();
    assert_eq!(ids[..7], ["web1", "web2", "db1", "web3", "web4", "db2", "web5"]);
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 3000);
    assert_eq!(hosts[2].grains, map! { "role" => "db", "zone" => "east", "demo" => true });
    assert!(demo.address.ip().is_loopback());
    assert_eq!(demo.folder.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn streams_and_status_are_carried() {
    let demo = start(1).await.unwrap();
    let done = run(&demo, r"cat; printf 'a\377' >&2; exit 7", b"in\0put").await;
    assert_eq!((done.status.code(), &*done.stdout, &*done.stderr), (Some(7), &b"in\0put"[..], &b"a\xff"[..]));
    assert_eq!(run(&demo, "kill -9 $$", b"").await.status.code(), Some(255));
    assert_eq!(run(&demo, "exec >&- 2>&-; read -r status; exit $status", b"5\n").await.status.code(), Some(5));
}

#[tokio::test]
async fn bulk_flows_both_ways_at_once_and_may_go_unread() {
    let demo = start(1).await.unwrap();
    let bulk: Vec<u8> = (0..12_000_000_u32).map(|index| (index % 251) as u8).collect();
    assert!(run(&demo, "cat", &bulk).await.stdout == bulk);
    assert_eq!(run(&demo, "head -c 6000000 /dev/zero; wc -c >&2", &bulk).await.stderr, b"12000000\n");
    assert_eq!(run(&demo, "sleep 0.2; exit 4", &bulk).await.status.code(), Some(4));
}

#[tokio::test]
async fn only_its_own_key_logs_in_and_only_to_run_commands() {
    let (demo, other) = (start(1).await.unwrap(), start(1).await.unwrap());
    let refused = finish(ssh(&demo, &own_key(&other), &["true"]), b"").await;
    assert!(text_of(&refused).contains("Permission denied"), "{refused:?}");
    let forward = finish(ssh(&demo, &own_key(&demo), &["-W", &other.address.to_string()]), b"").await;
    assert!(text_of(&forward).contains("administratively prohibited"), "{forward:?}");
    let shell = finish(ssh(&demo, &own_key(&demo), &["-T"]), b"").await;
    assert!(text_of(&shell).contains("shell request failed"), "{shell:?}");
}

fn text_of(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[tokio::test]
async fn dropping_it_stops_commands_and_removes_the_folder() {
    let demo = start(1).await.unwrap();
    let folder = demo.folder.path().to_owned();
    let mut client = ssh(&demo, &own_key(&demo), &["setsid sleep 600 & echo $!; wait"]).spawn().unwrap();
    let pid = BufReader::new(client.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let is_asleep = || std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
    // The line is empty for a moment while one program replaces another.
    assert!((0..1000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(5));
        is_asleep()
    }));
    drop(demo);
    assert!(!is_asleep() && !folder.exists());
    assert!(!client.wait().await.unwrap().success());
}
