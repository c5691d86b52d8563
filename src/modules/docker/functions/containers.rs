//! Functions that look at containers.

use super::{Named, as_map, engine, list_of};
use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Unsupported, functions};
use crate::modules::docker::system::{compare, filters, local_time, query};

functions! {
    /// Describe the running containers, by id.
    struct Ps as "docker.ps", Reads => ps {
        /// The engine's filters, such as `{label: role=web}`.
        filters: Option<Map> = None,
        /// Stopped ones too.
        all: bool = false,
        /// Add all that is known of each, as `Info`.
        verbose: bool = false,
        /// Add the host's interfaces.
        host: bool = false,
    }

    /// List the running containers' names.
    struct ListContainers as "docker.list_containers", Reads => list_containers {
        /// Stopped ones too.
        all: bool = false,
    }

    /// Tell whether there is such a container.
    struct Exists as "docker.exists", Reads => exists { named: Named }

    /// Describe a container.
    struct InspectContainer as "docker.inspect_container", Reads => inspect_container { named: Named }

    /// Return `running`, `paused` or `stopped`.
    struct State as "docker.state", Reads => state { named: Named }

    /// Return the id of a container's first process.
    struct Pid as "docker.pid", Reads => pid { named: Named }

    /// Describe a container's processes.
    struct Top as "docker.top", Reads => top { named: Named }

    /// List the files in which a container differs from its image.
    struct Diff as "docker.diff", Reads => diff { named: Named }

    /// Return where a container's ports are published.
    struct Port as "docker.port", Reads => port {
        /// Its name, or a glob for several.
        name: String,
        /// Only this one, such as `80` or `53/udp`.
        private_port: Option<String> = None,
    }

    /// Return what a container has printed.
    struct Logs as "docker.logs", Reads => logs {
        named: Named,
        /// Its output.
        stdout: bool = true,
        /// Its errors.
        stderr: bool = true,
        /// With the time before each line.
        timestamps: bool = false,
        /// Only so many of the last lines.
        tail: String = "all",
        /// Only from this time on, in seconds since 1970.
        since: Option<u64> = None,
        /// Only up to this time.
        until: Option<u64> = None,
        _follow: Unsupported = false,
    }

    /// Return the settings in which two containers differ.
    struct Compare as "docker.compare_containers" | "docker.compare_container", Reads => compare_containers {
        /// One container.
        first: String,
        /// The other.
        second: String,
        /// The fields to leave out.
        ignore: Value = None,
    }
}

fn ps(args: Ps, cx: &Ctx) -> Result<Map> {
    let (engine, mut all) = (engine(cx)?, Map::new());
    let parameters = query(map! { "all" => args.all, "filters" => filters(&args.filters.unwrap_or_default()) });
    for container in engine.get(&format!("/containers/json{parameters}"))?.as_list().unwrap_or_default() {
        let mut about = local_time(as_map(container.clone()));
        let id = about.shift_remove("Id").unwrap_or_default();
        if args.verbose {
            about.insert("Info".into(), engine.existing(&id.to_string())?.about);
        }
        all.insert(id, about.into());
    }
    if args.host {
        all.insert("host".into(), map! { "interfaces" => cx.call("network.interfaces", Vec::new())? }.into());
    }
    Ok(all)
}

fn list_containers(args: ListContainers, cx: &Ctx) -> Result<Vec<String>> {
    let all = ps(Ps { filters: None, all: args.all, verbose: false, host: false }, cx)?;
    let names = all.values().filter_map(|about| about.get("Names")?.as_list()).flatten();
    let mut names: Vec<String> = names.map(|name| name.to_string().trim_start_matches('/').into()).collect();
    names.sort();
    Ok(names)
}

fn exists(args: Exists, cx: &Ctx) -> Result<bool> {
    Ok(engine(cx)?.container(&args.named.name)?.is_some())
}

fn inspect_container(args: InspectContainer, cx: &Ctx) -> Result<Value> {
    Ok(engine(cx)?.existing(&args.named.name)?.about)
}

fn state(args: State, cx: &Ctx) -> Result<&'static str> {
    Ok(engine(cx)?.existing(&args.named.name)?.state())
}

fn pid(args: Pid, cx: &Ctx) -> Result<Value> {
    Ok(engine(cx)?.existing(&args.named.name)?.field("State:Pid"))
}

fn top(args: Top, cx: &Ctx) -> Result<Vec<Map>> {
    let engine = engine(cx)?;
    let table = engine.get(&engine.existing(&args.named.name)?.path("top", Map::new()))?;
    let [titles, rows] = ["Titles", "Processes"].map(|key| table.get(key).and_then(Value::as_list).unwrap_or_default());
    Ok(rows
        .iter()
        .map(|row| titles.iter().cloned().zip(row.as_list().unwrap_or_default().to_vec()).collect())
        .collect())
}

fn diff(args: Diff, cx: &Ctx) -> Result<Map> {
    let engine = engine(cx)?;
    let changes = engine.get(&engine.existing(&args.named.name)?.path("changes", Map::new()))?;
    let of_kind = |(kind, title): (usize, &str)| {
        let all = changes.as_list().unwrap_or_default().iter().filter(|it| it.get("Kind") == Some(&kind.into()));
        (title.into(), all.filter_map(|it| it.get("Path").cloned()).collect::<Value>())
    };
    Ok(["Changed", "Added", "Deleted"].into_iter().enumerate().map(of_kind).filter(|(_, it)| it.is_truthy()).collect())
}

fn port(args: Port, cx: &Ctx) -> Result<Map> {
    let (engine, port) = (engine(cx)?, args.private_port.unwrap_or("*".into()).to_lowercase());
    let pattern = if port.contains('/') { port } else { format!("{port}/*") };
    let of = |name: &str| -> Result<Map> {
        let all = as_map(engine.existing(name)?.field("NetworkSettings:Ports"));
        Ok(all.into_iter().filter(|(port, _)| glob_matches(&pattern, &port.to_string())).collect())
    };
    if !args.name.contains(['*', '?', '[']) {
        return of(&args.name);
    }
    let names = list_containers(ListContainers { all: true }, cx)?;
    names.iter().filter(|name| glob_matches(&args.name, name)).map(|name| Ok((name.into(), of(name)?.into()))).collect()
}

fn logs(Logs { named, stdout, stderr, timestamps, tail, since, until, .. }: Logs, cx: &Ctx) -> Result<String> {
    engine(cx)?.existing(&named.name)?.logs(map! {
        "stdout" => stdout, "stderr" => stderr, "timestamps" => timestamps, "tail" => tail, "since" => since, "until" => until,
    })
}

fn compare_containers(args: Compare, cx: &Ctx) -> Result<Map> {
    let (engine, ignored) = (engine(cx)?, list_of("ignore", &args.ignore)?);
    let (first, second) = (engine.existing(&args.first)?, engine.existing(&args.second)?);
    let mut found =
        compare::differences(&first.about, &second.about, &ignored.iter().map(|it| &**it).collect::<Vec<_>>());
    let [old, new] = [first, second].map(|container| container.field("Image"));
    if old != new
        && !ignored.iter().any(|key| key == "Image")
        && let Value::Map(config) = found.entry("Config".into()).or_insert(Map::new().into())
    {
        config.insert("Image".into(), map! { "old" => old, "new" => new }.into());
    }
    Ok(found)
}
