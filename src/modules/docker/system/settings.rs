//! Turns Salt's options for a container into the engine's request to create one.

use super::values::{self, Reading, bytes, capitalised, integer, pairs, records, text, text_map, texts};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::FromArgument;

type Read = fn(&Value) -> Reading<Value>;

/// Each row has a way to read a value, and `option|alias=Field` for those that are read so.
const CONFIG: &[(Read, &str)] = &[
    (one_text, "domainname=Domainname hostname=Hostname mac_address=MacAddress stop_signal=StopSignal user=User"),
    (one_text, "working_dir|workdir=WorkingDir"),
    (flag, "network_disabled=NetworkDisabled stdin_open|interactive=OpenStdin tty=Tty detach=Detach"),
    (number, "stop_timeout=StopTimeout"),
    (command, "command|cmd=Cmd entrypoint=Entrypoint"),
    (environment, "environment|env=Env"),
    (healthcheck, "healthcheck=Healthcheck"),
    (labels, "labels|label=Labels"),
    (exposed, "ports|expose=ExposedPorts"),
    (|value| Ok(set_of(texts(value)?).into()), "volumes|volume=Volumes"),
];

const HOST_CONFIG: &[(Read, &str)] = &[
    (one_text, "cgroup_parent=CgroupParent cgroupns=CgroupnsMode cpuset_cpus|cpuset=CpusetCpus cpuset_mems=CpusetMems"),
    (one_text, "ipc_mode|ipc=IpcMode isolation=Isolation network_mode=NetworkMode pid_mode=PidMode runtime=Runtime"),
    (one_text, "userns_mode|user_ns_mode=UsernsMode uts_mode=UTSMode volume_driver=VolumeDriver log_driver=LogDriver"),
    (flag, "auto_remove|rm=AutoRemove init=Init oom_kill_disable=OomKillDisable privileged=Privileged"),
    (flag, "publish_all_ports|publish_all=PublishAllPorts read_only=ReadonlyRootfs"),
    (number, "blkio_weight=BlkioWeight cpu_period=CpuPeriod cpu_quota=CpuQuota cpu_shares=CpuShares"),
    (number, "cpu_rt_period=CpuRealtimePeriod cpu_rt_runtime=CpuRealtimeRuntime nano_cpus=NanoCpus"),
    (number, "mem_swappiness=MemorySwappiness oom_score_adj=OomScoreAdj pids_limit=PidsLimit"),
    (size, "kernel_memory=KernelMemory mem_limit|memory=Memory mem_reservation=MemoryReservation shm_size=ShmSize"),
    (size, "memswap_limit|memory_swap=MemorySwap"),
    (list, "cap_add=CapAdd cap_drop=CapDrop device_cgroup_rules=DeviceCgroupRules dns=Dns dns_search=DnsSearch"),
    (list, "dns_opt|dns_option=DnsOptions group_add=GroupAdd security_opt|security_opts=SecurityOpt"),
    (list, "volumes_from=VolumesFrom"),
    (labels, "log_opt=LogOptions storage_opt=StorageOpt sysctls|sysctl=Sysctls"),
    (joined_pairs, "extra_hosts=ExtraHosts links=Links"),
    (rates, "device_read_bps=BlkioDeviceReadBps device_read_iops=BlkioDeviceReadIOps"),
    (rates, "device_write_bps=BlkioDeviceWriteBps device_write_iops=BlkioDeviceWriteIOps"),
    (|value| records(value, ["Path", "Weight"], integer).map(Into::into), "blkio_weight_device=BlkioWeightDevice"),
    (|value| values::binds(value).map(Into::into), "binds=Binds"),
    (|value| values::port_bindings(value).map(Into::into), "port_bindings|publish=PortBindings"),
    (|value| values::ulimits(value).map(Into::into), "ulimits|ulimit=Ulimits"),
    (devices, "devices=Devices"),
    (engines_own, "device_requests=DeviceRequests log_config=LogConfig mounts=Mounts"),
    (restart_policy, "restart_policy|restart=RestartPolicy"),
    (tmpfs, "tmpfs=Tmpfs"),
];

fn one_text(value: &Value) -> Reading<Value> {
    text(value).map(Into::into)
}

fn flag(value: &Value) -> Reading<Value> {
    bool::from_argument(value.clone(), None).map(Into::into)
}

fn number(value: &Value) -> Reading<Value> {
    integer(value).map(Into::into)
}

fn size(value: &Value) -> Reading<Value> {
    bytes(value).map(Into::into)
}

fn list(value: &Value) -> Reading<Value> {
    texts(value).map(Into::into)
}

fn labels(value: &Value) -> Reading<Value> {
    Ok(text_map(value).into())
}

fn rates(value: &Value) -> Reading<Value> {
    records(value, ["Path", "Rate"], bytes).map(Into::into)
}

fn command(value: &Value) -> Reading<Value> {
    match value {
        Value::List(_) => list(value),
        other => shlex::split(&text(other)?).map(Into::into).ok_or_else(|| "has a quote that is not closed".into()),
    }
}

fn environment(value: &Value) -> Reading<Value> {
    let all: Map = pairs(value, '=').into_iter().map(|(name, value)| (name.into(), value)).collect();
    let line =
        |(name, value): (&Value, &Value)| if value.is_null() { name.to_string() } else { format!("{name}={value}") };
    Ok(all.iter().map(line).collect())
}

fn joined_pairs(value: &Value) -> Reading<Value> {
    let join = |(name, value): (String, Value)| if value.is_null() { name } else { format!("{name}:{value}") };
    let mut all: Vec<_> = pairs(value, ':').into_iter().map(join).collect();
    all.sort();
    Ok(all.into())
}

fn set_of(names: impl IntoIterator<Item: Into<Value>>) -> Map {
    names.into_iter().map(|name| (name.into(), Map::new().into())).collect()
}

fn exposed(value: &Value) -> Reading<Value> {
    let all = texts(value)?.iter().map(|spec| values::ports(spec)).collect::<Reading<Vec<_>>>()?;
    Ok(set_of(all.concat()).into())
}

/// Maps whose keys are the engine's, in its spelling or in Python's.
fn engines_own(value: &Value) -> Reading<Value> {
    match value {
        Value::List(items) => items.iter().map(engines_own).collect::<Reading<Vec<_>>>().map(Into::into),
        Value::Map(map) => Ok(Value::Map(map.iter().map(|(key, it)| (capitalised(key).into(), it.clone())).collect())),
        other => Err(format!("needs a map where it has {}", other.kind())),
    }
}

fn healthcheck(value: &Value) -> Reading<Value> {
    let given = pairs(value, '=').into_iter().map(|(key, value)| (capitalised(&key.into()), value));
    let field = |(key, value): (String, Value)| {
        let value = match (&*key, value) {
            ("Test", Value::List(words)) => words.iter().map(Value::to_string).collect(),
            ("Test", line) => vec!["CMD-SHELL".into(), line.to_string()].into(),
            ("Interval" | "Timeout" | "Retries" | "StartPeriod" | "StartInterval", count) => number(&count)?,
            _ => return Err(format!("has the unknown key '{key}'")),
        };
        Ok((key.into(), value))
    };
    given.map(field).collect::<Reading<Map>>().map(Into::into)
}

fn devices(value: &Value) -> Reading<Value> {
    let device = |spec: String| {
        let parts: Vec<_> = spec.split(':').collect();
        let (inside, rights) = (*parts.get(1).unwrap_or(&parts[0]), *parts.get(2).unwrap_or(&"rwm"));
        map! { "PathOnHost" => parts[0], "PathInContainer" => inside, "CgroupPermissions" => rights }
    };
    Ok(texts(value)?.into_iter().map(device).collect())
}

fn restart_policy(value: &Value) -> Reading<Value> {
    // YAML reads `no` as false.
    let value = if *value == false.into() { &"no".into() } else { value };
    let [policy] =
        <[_; 1]>::try_from(records(value, ["Name", "MaximumRetryCount"], integer)?).or(Err("must be one policy"))?;
    Ok(policy)
}

fn tmpfs(value: &Value) -> Reading<Value> {
    let all = pairs(value, ':').into_iter().map(|(path, options)| (path.into(), options));
    Ok(text_map(&all.collect::<Map>().into()).into())
}

fn rows() -> impl Iterator<Item = (bool, Read, &'static str, &'static str)> {
    let all = CONFIG.iter().map(|row| (false, row)).chain(HOST_CONFIG.iter().map(|row| (true, row)));
    all.flat_map(|(is_hosts, (read, fields))| {
        let fields = fields.split(' ').filter_map(|field| field.split_once('='));
        fields.map(move |(names, field)| (is_hosts, *read, names, field))
    })
}

/// The body of the request. An option without a value is left out.
pub fn request(image: &str, options: &Map) -> Result<Map> {
    let (mut config, mut host) = (map! { "Image" => image }, Map::new());
    for (name, value) in options {
        let name = &name.to_string();
        let Some((is_hosts, read, _, field)) = rows().find(|row| row.2.split('|').any(|own| own == name)) else {
            let near = crate::base::text::nearest(name, rows().flat_map(|row| row.2.split('|')));
            let refusal = Error::unsupported(format!("natron does not support the container option '{name}'"));
            return Err(near
                .into_iter()
                .fold(refusal, |refusal, near| refusal.hint(format!("did you mean '{near}'?"))));
        };
        if value.is_null() {
            continue;
        }
        let value = read(value).map_err(|why| Error::invocation(format!("'{name}' {why}")))?;
        if (if is_hosts { &mut host } else { &mut config }).insert(field.into(), value).is_some() {
            return Err(Error::invocation(format!("'{name}' is given under two of its names")));
        }
    }
    // These follow Salt's client, so that a container which Salt made is found to be the same.
    let is_attached = !config.shift_remove("Detach").is_some_and(|it| it.is_truthy());
    let has_input = is_attached && config.get("OpenStdin").is_some_and(Value::is_truthy);
    config.extend(map! {
        "AttachStdout" => is_attached, "AttachStderr" => is_attached, "AttachStdin" => has_input, "StdinOnce" => has_input,
    });
    host.entry("NetworkMode".into()).or_insert("default".into());
    let binds = host.get("Binds").and_then(Value::as_list).unwrap_or_default();
    let mounted = set_of(binds.iter().filter_map(|bind| bind.as_str()?.split(':').nth(1)));
    let published =
        set_of(host.get("PortBindings").and_then(Value::as_map).into_iter().flat_map(|it| it.keys().cloned()));
    for (field, more) in [("Volumes", mounted), ("ExposedPorts", published)] {
        if let (false, Value::Map(all)) = (more.is_empty(), config.entry(field.into()).or_insert(Map::new().into())) {
            all.extend(more);
        }
    }
    config.retain(|_, value| value.as_map().is_none_or(|map| !map.is_empty()));
    if let [driver @ Some(_), options] | [driver, options @ Some(_)] =
        ["LogDriver", "LogOptions"].map(|it| host.shift_remove(it))
    {
        let log = map! { "Type" => driver.unwrap_or("".into()), "Config" => options.unwrap_or(Map::new().into()) };
        host.entry("LogConfig".into()).or_insert(log.into());
    }
    Ok(config.with("HostConfig", host.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    fn of(options: &str) -> Result<Value> {
        request("img", yaml::load(options, "test").unwrap().as_map().unwrap()).map(Into::into)
    }

    #[test]
    fn options_reach_the_engines_fields() {
        let made = of(r#"{cmd: "sh -c 'a b'", env: [A=1, {B: 2}], publish: ['80:81'], binds: ['/a:/b:ro'], memory: 1k,
            restart: 'on-failure:3', ulimits: [nofile=1:2], log_opt: [max-size=1m], healthcheck: [test: ok], user: null}"#);
        let expected = "{Image: img, Cmd: [sh, -c, a b], Env: [A=1, B=2], Healthcheck: {Test: [CMD-SHELL, ok]},
            AttachStdout: true, AttachStderr: true, AttachStdin: false, StdinOnce: false, Volumes: {/b: {}},
            ExposedPorts: {81/tcp: {}}, HostConfig: {PortBindings: {81/tcp: [{HostIp: '', HostPort: '80'}]},
            Binds: ['/a:/b:ro'], Memory: 1024, RestartPolicy: {Name: on-failure, MaximumRetryCount: 3},
            Ulimits: [{Name: nofile, Soft: 1, Hard: 2}], NetworkMode: default, LogConfig: {Type: '', Config: {max-size: 1m}}}}";
        assert_eq!(made.unwrap(), yaml::load(expected, "test").unwrap());
    }

    #[test]
    fn a_misspelt_option_is_refused() {
        assert_eq!(of("{read_onyl: true}").unwrap_err().hint.as_deref(), Some("did you mean 'read_only'?"));
    }
}
