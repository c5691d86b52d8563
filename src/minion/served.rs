//! A job's files, pillar and mine, as requests to its master.

use sha2::{Digest, Sha256};

use std::time::{Duration, Instant};

use super::client::MasterClient;
use super::job_calls::Caller;
use super::state::Minion;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::fileserver::{Bundle, BundledFile, FileInfo, Listing, Need, Wanted};
use crate::engine::{MineAnswer, MineRequest, PeerRequest, PeerWork, PillarRequest, Upload};
use crate::thin::protocol::ToThin;
use crate::transport::{as_bytes, request};

/// Sends a file to `caller`, if there is one. Returns its SHA-256 and size; `None` if there is no such file.
pub async fn fetch(
    client: &mut MasterClient<'_>,
    saltenv: &str,
    path: &str,
    mut caller: Option<&mut Caller>,
) -> Result<Option<(String, u64)>> {
    let (mut offset, mut chunks, mut hash) = (0, 0, Sha256::new());
    loop {
        let reply =
            client.ask("_serve_file", || map! { "path" => path, "saltenv" => saltenv, "loc" => offset }).await?;
        let data = reply.get("data").and_then(as_bytes).ok_or_else(|| unserved("file"))?;
        if !reply.get("dest").is_some_and(Value::is_truthy) {
            return if chunks == 0 { Ok(None) } else { Err(changed()) };
        }
        if data.is_empty() {
            break;
        }
        (offset, chunks) = (offset + data.len() as u64, chunks + 1);
        hash.update(data);
        if let Some(caller) = &mut caller {
            caller.send(ToThin::Chunk { bytes: data.to_vec() }).await?;
        }
    }
    let sha256 = hex::encode(hash.finalize());
    // The master opens the file anew for each chunk, so two of them could come from different versions.
    if chunks > 1 {
        let reply = client.ask("_file_hash", || map! { "path" => path, "saltenv" => saltenv }).await?;
        if stated_sha256(&reply).is_some_and(|stated| stated != sha256) {
            return Err(changed());
        }
    }
    Ok(Some((sha256, offset)))
}

fn stated_sha256(reply: &Value) -> Option<&str> {
    reply.get("hsum")?.as_str().filter(|_| reply.get("hash_type").and_then(Value::as_str) == Some("sha256"))
}

fn changed() -> Error {
    Error::execution("the file changed on the master while it was being fetched")
}

fn unserved(what: &str) -> Error {
    Error::protocol(format!("the master could not serve the {what}")).hint("its log says why")
}

/// A master answers about one file at a time, so nothing is fetched ahead.
pub async fn gather(client: &mut MasterClient<'_>, Wanted { saltenv, need, .. }: Wanted) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    match need {
        Need::Environments => bundle.environments = Some(names(client.ask("_file_envs", Map::new).await?)?),
        Need::Listing { .. } => {
            let load = || map! { "saltenv" => &saltenv, "prefix" => "" };
            let mut files = names(client.ask("_file_list", load).await?)?;
            let mut dirs = names(client.ask("_dir_list", load).await?)?;
            let symlinks = client.ask("_symlink_list", load).await?.as_map().cloned().unwrap_or_default();
            dirs.retain(|dir| dir != ".");
            files.sort();
            dirs.sort();
            bundle.listing = Some(Listing { folders: vec![String::new()], files, dirs, symlinks, is_current: false });
        }
        Need::Info { path } => {
            bundle.bundled_files.push(BundledFile { info: info(client, &saltenv, &path).await?, path, content: None })
        }
        Need::Content { .. } => {}
    }
    Ok(bundle)
}

fn names(reply: Value) -> Result<Vec<String>> {
    Ok(reply.as_list().ok_or_else(|| unserved("list"))?.iter().map(Value::to_string).collect())
}

async fn info(client: &mut MasterClient<'_>, saltenv: &str, path: &str) -> Result<Option<FileInfo>> {
    let reply = client.ask("_file_hash_and_stat", || map! { "path" => path, "saltenv" => saltenv }).await?;
    let Some([hash, stat]) = reply.as_list() else { return Err(unserved("file's hash")) };
    if !hash.is_truthy() {
        return Ok(None);
    }
    // Python's `stat_result`. Some backends give only the mode, or nothing.
    let field = |index: usize| stat.as_list()?.get(index)?.as_int::<u64>();
    let mode = field(0).and_then(|mode| mode.try_into().ok()).unwrap_or(0o100_644);
    let found = match stated_sha256(hash) {
        Some(sha256) => Some((sha256.into(), field(6).unwrap_or(0))),
        None => fetch(client, saltenv, path, None).await?,
    };
    Ok(found.map(|(sha256, size)| FileInfo { sha256, size, mode }))
}

pub async fn pillar(client: &mut MasterClient<'_>, wanted: &PillarRequest, clean_cache: bool) -> Result<Map> {
    let load = || {
        map! {
            "grains" => wanted.grains.clone(), "saltenv" => wanted.saltenv.as_ref(),
            "pillarenv" => wanted.pillarenv.as_ref(), "pillar_override" => wanted.overrides.clone(),
            "extra_minion_data" => Map::new(), "clean_cache" => clean_cache, "ver" => "2", crate::base::secrets::IN_PILLAR => true,
        }
    };
    match client.ask(request::PILLAR, load).await? {
        Value::Map(pillar) => Ok(pillar),
        _ => Err(Error::protocol("the pillar is not a map").at(&client.link.place)),
    }
}

pub async fn mine(client: &mut MasterClient<'_>, request: MineRequest) -> Result<MineAnswer> {
    let (command, load) = match request {
        MineRequest::Get { target, target_type, function } => {
            ("_mine_get", map! { "tgt" => target, "tgt_type" => target_type, "fun" => function })
        }
        MineRequest::Store { data, clear } => ("_mine", map! { "data" => data, "clear" => clear }),
        MineRequest::Delete { function } => ("_mine_delete", map! { "fun" => function }),
        MineRequest::Flush => ("_mine_flush", Map::new()),
    };
    match client.ask(command, || load.clone()).await? {
        Value::Map(values) => Ok(MineAnswer { values, missing: Map::new() }),
        Value::Bool(true) => Ok(MineAnswer::default()),
        _ => Err(unserved("mine")),
    }
}

pub async fn ask_peer(client: &mut MasterClient<'_>, request: PeerRequest) -> Result<Value> {
    const SIGNING_TIMEOUT: Duration = Duration::from_secs(60);
    let load = map! { "fun" => &request.function, "arg" => request.arguments.clone() };
    // An empty answer is how a master refuses.
    let refusal = |setting| {
        Error::execution(format!("The master has not run {}", request.function))
            .hint(format!("see its `{setting}` setting"))
    };
    let (target_type, timeout) = match &request.work {
        PeerWork::Runner => {
            let answer = client.ask("minion_runner", || load.clone()).await?;
            return if answer == Map::new().into() { Err(refusal("peer_run")) } else { Ok(answer) };
        }
        PeerWork::Signing => ("glob", SIGNING_TIMEOUT),
        PeerWork::Everyone { target_type, timeout } => (&**target_type, *timeout),
    };
    let more = map! { "tgt" => &request.target, "tgt_type" => target_type, "ret" => "", "tmo" => timeout.as_secs(), "form" => "clean" };
    let published = client.ask("minion_pub", || load.clone().into_iter().chain(more.clone()).collect()).await?;
    let is_signing = request.work == PeerWork::Signing;
    if let Some(masters_own) = published.get("answer").filter(|_| is_signing) {
        return Ok(masters_own.clone());
    }
    let count = published.get("minions").and_then(Value::as_list).map_or(0, <[_]>::len);
    let jid = published.get("jid").filter(|_| count > 0);
    let jid = jid.ok_or_else(|| if is_signing { request.unanswered() } else { refusal("peer") })?;
    let (started, mut returns) = (Instant::now(), Map::new());
    while returns.len() < if is_signing { 1 } else { count } && started.elapsed() < timeout {
        tokio::time::sleep(Duration::from_millis(50)).await;
        returns = client.ask("pub_ret", || map! { "jid" => jid.clone() }).await?.as_map().cloned().unwrap_or_default();
    }
    let first = returns.first().and_then(|(_, it)| it.get("ret").cloned());
    if is_signing { first.ok_or_else(|| request.unanswered()) } else { Ok(returns.into()) }
}

pub async fn upload(client: &mut MasterClient<'_>, Upload { path, offset, size, bytes }: Upload) -> Result<()> {
    let parts: Value = path.split('/').map(Value::from).collect();
    let load = map! { "path" => parts, "loc" => offset, "size" => size, "data" => Value::Bytes(bytes) };
    if client.ask("_file_recv", || load.clone()).await? == Value::Bool(true) {
        return Ok(());
    }
    Err(Error::execution(format!("The master refuses the file {path}"))
        .hint("it needs `file_recv: True`, and takes no file larger than `file_recv_max_size`"))
}

pub async fn settings(client: &mut MasterClient<'_>) -> Result<Map> {
    client.ask("_master_opts", Map::new).await?.as_map().cloned().ok_or_else(|| unserved("settings"))
}

pub async fn tops(client: &mut MasterClient<'_>) -> Result<Map> {
    let Minion { config, credentials, grains, .. } = client.minion;
    let opts =
        map! { "id" => &credentials.id, "grains" => grains.values().clone(), "saltenv" => config.saltenv.as_ref() };
    let tops = client.ask("_master_tops", || map! { "opts" => opts.clone() }).await?;
    tops.as_map().cloned().ok_or_else(|| unserved("states of master_tops"))
}
