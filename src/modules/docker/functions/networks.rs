//! Functions for networks and volumes.

use super::{Named, engine, list_of};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Keywords, functions};
use crate::modules::docker::system::specification::Translation;
use crate::modules::docker::system::{filters, networks, query};

functions! {
    /// Describe the networks.
    struct Networks as "docker.networks", Reads => list {
        /// Only those with these names.
        names: Value = None,
        /// Only those with these ids.
        ids: Value = None,
    }

    struct Network {
        /// Its name or id.
        network_id: String,
    }

    /// Describe a network.
    struct InspectNetwork as "docker.inspect_network", Reads => inspect_network { network: Network }

    /// Make a network.
    struct CreateNetwork as "docker.create_network" => create_network {
        named: Named,
        _translation: Translation,
        /// The options of `docker_network.present`.
        options: Keywords,
    }

    /// Remove a network.
    struct RemoveNetwork as "docker.remove_network" => remove_network { network: Network }

    /// List the running containers on a network.
    struct Connected as "docker.connected", Reads => connected {
        named: Named,
        /// Describe each.
        verbose: bool = false,
    }

    /// Put a container on a network.
    struct Connect as "docker.connect_container_to_network" => connect {
        /// The container.
        container: String,
        /// The network.
        net_id: String,
        /// `aliases`, `links`, `ipv4_address`, `ipv6_address` and `link_local_ips`.
        options: Keywords,
    }

    /// Take a container off a network.
    struct Disconnect as "docker.disconnect_container_from_network" => disconnect {
        /// The container.
        container: String,
        network: Network,
    }

    /// Take every running container off a network.
    struct DisconnectAll as "docker.disconnect_all_containers_from_network" => disconnect_all { network: Network }

    /// Describe the volumes.
    struct Volumes as "docker.volumes", Reads => volumes {
        /// The engine's filters, such as `{dangling: True}`.
        filters: Option<Map> = None,
    }

    /// Describe a volume.
    struct InspectVolume as "docker.inspect_volume", Reads => inspect_volume { named: Named }

    /// Make a volume.
    struct CreateVolume as "docker.create_volume" => create_volume {
        named: Named,
        /// Its driver.
        driver: Option<String> = None,
        /// The driver's options.
        driver_opts: Value = None,
    }

    /// Remove a volume, with its data.
    struct RemoveVolume as "docker.remove_volume" => remove_volume { named: Named }
}

fn list(args: Networks, cx: &Ctx) -> Result<Vec<Value>> {
    let mut wanted = map! { "name" => list_of("names", &args.names)?, "id" => list_of("ids", &args.ids)? };
    wanted.retain(|_, values| values.is_truthy());
    let engine = engine(cx)?;
    let listed = engine.get(&format!("/networks{}", query(map! { "filters" => filters(&wanted) })))?;
    // A list leaves out the containers.
    let in_full = |network: &Value| {
        Ok(engine.network(&network.get("Name").map(Value::to_string).unwrap_or_default())?.unwrap_or(network.clone()))
    };
    listed.as_list().unwrap_or_default().iter().map(in_full).collect()
}

fn inspect_network(args: InspectNetwork, cx: &Ctx) -> Result<Value> {
    engine(cx)?.existing_network(&args.network.network_id)
}

fn create_network(args: CreateNetwork, cx: &Ctx) -> Result<Value> {
    engine(cx)?.post(cx.host(), "/networks/create", networks::request(&args.named.name, &args.options.into_map())?)
}

fn remove_network(args: RemoveNetwork, cx: &Ctx) -> Result<bool> {
    engine(cx)?.remove_network(cx.host(), &args.network.network_id).map(|()| true)
}

fn connected(args: Connected, cx: &Ctx) -> Result<Value> {
    let network = engine(cx)?.existing_network(&args.named.name)?;
    let described = |(id, name): (String, String)| {
        let mut about = network.get("Containers").and_then(|all| all.get(&id)?.as_map()).cloned().unwrap_or_default();
        about.shift_remove("Name");
        (name.into(), about.with("Id", id.into()).into())
    };
    let all: Map = networks::members(&network).into_iter().map(described).collect();
    Ok(if args.verbose { all.into() } else { all.into_keys().collect() })
}

fn connect(args: Connect, cx: &Ctx) -> Result<bool> {
    let endpoint = networks::endpoint(&args.options.into_map().into())?;
    engine(cx)?.connect(cx.host(), &args.container, &args.net_id, &endpoint).map(|()| true)
}

fn disconnect(args: Disconnect, cx: &Ctx) -> Result<bool> {
    engine(cx)?.disconnect(cx.host(), &args.container, &args.network.network_id).map(|()| true)
}

fn disconnect_all(args: DisconnectAll, cx: &Ctx) -> Result<Vec<String>> {
    let (engine, network) = (engine(cx)?, &args.network.network_id);
    let members = networks::members(&engine.existing_network(network)?);
    members.into_iter().map(|(id, name)| engine.disconnect(cx.host(), &id, network).map(|()| name)).collect()
}

fn volumes(args: Volumes, cx: &Ctx) -> Result<Value> {
    engine(cx)?.get(&format!("/volumes{}", query(map! { "filters" => filters(&args.filters.unwrap_or_default()) })))
}

fn inspect_volume(InspectVolume { named: Named { name } }: InspectVolume, cx: &Ctx) -> Result<Value> {
    engine(cx)?.volume(&name)?.ok_or_else(|| Error::execution(format!("Error 404: no such volume: {name}")))
}

fn create_volume(args: CreateVolume, cx: &Ctx) -> Result<Value> {
    engine(cx)?.create_volume(cx.host(), &args.named.name, args.driver.as_deref(), &args.driver_opts)
}

fn remove_volume(args: RemoveVolume, cx: &Ctx) -> Result<bool> {
    engine(cx)?.remove_volume(cx.host(), &args.named.name).map(|()| true)
}
