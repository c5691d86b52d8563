//! `docker.*`

mod containers;
mod images;
mod lifecycle;
mod networks;

use super::system::{Engine, filters, query, registries, texts};
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Keywords, Probe, Rest, functions};

functions! {
    struct Named {
        /// Its name or id.
        name: String,
    }

    /// Describe the engine's version.
    struct Version as "docker.version", Reads => version {}

    /// Describe the engine.
    struct Info as "docker.info", Reads => info {}

    /// Describe a container, or else an image, a volume or a network.
    struct Inspect as "docker.inspect", Reads => inspect { named: Named }

    /// Log in to the registries of the `docker-registries` setting or pillar.
    struct Login as "docker.login" => login {
        /// Only these. `hub` is Docker's own.
        registries: Rest<String>,
    }

    /// Forget those logins.
    struct Logout as "docker.logout" => logout { which: Login }

    /// Remove what is not in use. With no kind named, all but volumes.
    struct Prune as "docker.prune" => prune {
        /// Stopped containers.
        containers: bool = false,
        /// Networks.
        networks: bool = false,
        /// Images without a tag.
        images: bool = false,
        /// The builder's cache.
        build: bool = false,
        /// Volumes.
        volumes: bool = false,
        /// All but volumes.
        system: Option<bool> = None,
        /// Such as `until` and `label`.
        filters: Keywords,
    }
}

fn engine(cx: &Ctx) -> Result<Engine> {
    Engine::find(&Probe::new(cx))
}

fn as_map(value: Value) -> Map {
    if let Value::Map(map) = value { map } else { Map::new() }
}

fn list_of(name: &str, value: &Value) -> Result<Vec<String>> {
    texts(value).map_err(|why| Error::invocation(format!("'{name}' {why}")))
}

fn version(_: Version, cx: &Ctx) -> Result<Map> {
    let mut about = as_map(engine(cx)?.get("/version")?);
    for key in ["Version", "ApiVersion"] {
        let Some(version) = about.get(key).map(Value::to_string) else { continue };
        let numbers = version.split(|c: char| c != '.' && !c.is_ascii_digit()).next().unwrap_or_default().split('.');
        about.insert(format!("{key}Info").into(), numbers.filter_map(|it| it.parse::<u32>().ok()).collect());
    }
    Ok(about)
}

fn info(_: Info, cx: &Ctx) -> Result<Value> {
    engine(cx)?.get("/info")
}

fn inspect(args: Inspect, cx: &Ctx) -> Result<Value> {
    let (engine, name) = (engine(cx)?, &args.named.name);
    let container = |engine: &Engine, name: &str| Ok(engine.container(name)?.map(|found| found.about));
    type LookUp = fn(&Engine, &str) -> Result<Option<Value>>;
    let kinds: [LookUp; 4] = [container, Engine::image, Engine::volume, Engine::network];
    let found = kinds.iter().find_map(|look_up| look_up(&engine, name).transpose());
    found.unwrap_or_else(|| Err(Error::execution(format!("Error 404: No such image/container/volume/network: {name}"))))
}

impl Login {
    fn for_each(self, cx: &Ctx, work: impl Fn(&str, &Value) -> Result<()>) -> Result<Map> {
        let mut known = as_map(cx.call("config.get", vec![Argument::positional("docker-registries")])?);
        let further = vec![Argument::positional("*-docker-registries"), Argument::named("wildcard", true)];
        known.extend(as_map(cx.call("config.option", further)?).into_values().flat_map(as_map));
        let names =
            if self.registries.0.is_empty() { known.keys().map(Value::to_string).collect() } else { self.registries.0 };
        let (mut results, mut errors) = (Map::new(), Vec::new());
        for name in names {
            let missing = || Error::execution(format!("No match found for registry '{name}'"));
            let done = known.get(&*name).ok_or_else(missing).and_then(|about| work(&name, about));
            results.insert(name.into(), done.is_ok().into());
            errors.extend(done.err().map(|error| error.to_string()));
        }
        let report =
            map! { "retcode" => i32::from(!errors.is_empty()), "Errors" => errors.clone(), "Results" => results };
        Ok(if errors.is_empty() { report } else { cx.failing(report) })
    }
}

fn login(args: Login, cx: &Ctx) -> Result<Map> {
    let engine = engine(cx)?;
    args.for_each(cx, |name, about| {
        let field = |key| {
            let missing = || Error::execution(format!("Missing '{key}' for registry '{name}'"));
            about.get(key).map(Value::to_string).ok_or_else(missing)
        };
        registries::log_in(&engine, cx, name, &field("username")?, &field("password")?)
    })
}

fn logout(args: Logout, cx: &Ctx) -> Result<Map> {
    args.which.for_each(cx, |name, _| registries::log_out(cx, name))
}

fn prune(args: Prune, cx: &Ctx) -> Result<Map> {
    let (engine, filters) = (engine(cx)?, query(map! { "filters" => filters(&args.filters.into_map()) }));
    let named =
        [("containers", args.containers), ("images", args.images), ("networks", args.networks), ("build", args.build)];
    let all = args.system.unwrap_or(!args.volumes && !named.iter().any(|(_, is_named)| *is_named));
    let kinds = named.map(|(kind, is_named)| (kind, is_named || all)).into_iter().chain([("volumes", args.volumes)]);
    let prune = |kind: &str| engine.post(cx.host(), &format!("/{kind}/prune{filters}"), Map::new());
    kinds.filter(|(_, is_wanted)| *is_wanted).map(|(kind, _)| Ok((kind.into(), prune(kind)?))).collect()
}
