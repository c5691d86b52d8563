//! Returners: results and events to syslog, a file of JSON, PostgreSQL, or an HTTP endpoint.

mod system;

use crate::base::{Error, Map, Result, Value, json};
use crate::engine::runtime::returners::{Delivery, Records, Returner};
use crate::engine::{Ctx, Probe};
use crate::host::web::{Client, redact};
use crate::host::{Follow, Ownership};
use crate::modules::common::option;

inventory::submit!(Returner { names: &["syslog"], store: to_syslog });
inventory::submit!(Returner { names: &["rawfile_json"], store: to_file });
inventory::submit!(Returner { names: &["pgjsonb", "postgres"], store: to_postgres });
inventory::submit!(Returner { names: &["webhook"], store: to_webhook });

/// The job's `ret_kwargs`; else `SECTION.NAME`, or `NAME` in the map `SECTION`, first below the job's `ret_config`.
fn setting(cx: &Ctx, delivery: &Delivery, section: &str, name: &str) -> Result<Option<String>> {
    let of_job = |key| if let Records::Result(result) = delivery.records { result.get(key) } else { None };
    let (probe, mut found) = (Probe::new(cx), of_job("ret_kwargs").and_then(|all| all.get(name)).cloned());
    let other = of_job("ret_config").filter(|it| it.is_truthy()).map(|config| format!("{config}.{section}"));
    for section in other.iter().map(|it| &**it).chain([section]) {
        let nested = option(&probe, section)?.get(name).cloned();
        found = found.or(Some(option(&probe, &format!("{section}.{name}"))?).filter(|it| !it.is_null())).or(nested);
    }
    found.iter().for_each(|value| cx.secrets.add_argument(name, value));
    Ok(found.filter(|it| !it.is_null()).map(|it| it.to_string()))
}

fn as_json(value: &Value) -> String {
    json::to_string(value, &json::Style { finite_only: true, ..json::Style::default() })
}

/// Without the returner's own options, which may hold its password.
fn whole(result: &Map) -> String {
    as_json(&Value::Map(result.clone().into_iter().filter(|(key, _)| key.as_str() != Some("ret_kwargs")).collect()))
}

fn each_as_json(delivery: &Delivery) -> Vec<String> {
    match delivery.records {
        Records::Result(result) => vec![whole(result)],
        Records::Events(events) => events.iter().map(as_json).collect(),
    }
}

fn to_syslog(cx: &Ctx, delivery: &Delivery) -> Result<()> {
    let get = |name, usual: &str| Ok::<_, Error>(setting(cx, delivery, "syslog", name)?.unwrap_or(usual.into()));
    let priority = system::priority(&get("facility", "LOG_USER")?, &get("level", "LOG_INFO")?)?;
    let (socket, tag) = (get("socket", "/dev/log")?, get("tag", "salt")?);
    cx.withhold("syslog")?;
    each_as_json(delivery).iter().try_for_each(|line| system::log(&socket, &format!("<{priority}>{tag}: {line}")))
}

fn to_file(cx: &Ctx, delivery: &Delivery) -> Result<()> {
    let path = setting(cx, delivery, "rawfile_json", "filename")?.unwrap_or("/var/log/salt/events".into());
    let (host, path) = (cx.host(), std::path::Path::new(&path));
    host.make_folders(path.parent().unwrap_or(path), Follow::Trusted, Ownership::default())?;
    cx.withhold("rawfile_json")?;
    system::append(path, &(each_as_json(delivery).join("\n") + "\n"))
}

fn to_postgres(cx: &Ctx, delivery: &Delivery) -> Result<()> {
    let section = format!("returner.{}", delivery.returner);
    let rows = match delivery.records {
        Records::Result(result) => {
            let field = |key| result.get(key).cloned().unwrap_or_default();
            let ([function, jid, id], success) =
                (["fun", "jid", "id"].map(|key| field(key).to_string()), field("success"));
            let row = vec![function, jid, as_json(&field("return")), id, as_json(&success), whole(result)];
            ("salt_returns (fun, jid, return, id, success, full_ret)", vec![row])
        }
        Records::Events(events) => {
            let field = |event: &Value, key| event.get(key).cloned().unwrap_or_default();
            let tag = |event| field(event, "tag").to_string().chars().take(255).collect();
            let row = |event| vec![tag(event), as_json(&field(event, "data")), cx.id.into()];
            ("salt_events (tag, data, master_id)", events.iter().map(row).collect())
        }
    };
    system::insert(cx.host(), &|name| setting(cx, delivery, &section, name), rows.0, &rows.1)
}

fn to_webhook(cx: &Ctx, delivery: &Delivery) -> Result<()> {
    let address = setting(cx, delivery, "webhook", "url")?.ok_or_else(|| Error::config("`webhook.url` is not set"))?;
    let token = setting(cx, delivery, "webhook", "token")?.map(|token| format!("Bearer {token}"));
    let headers =
        [("content-type", "application/json")].into_iter().chain(token.as_deref().map(|it| ("authorization", it)));
    let body = format!("[{}]", each_as_json(delivery).join(", "));
    cx.withhold("webhook")?;
    match Client::new(cx.opts, true).ask(&address, &Vec::from_iter(headers), Some(&body))?.0 {
        200..300 => Ok(()),
        // To send these again would hold up all later ones for good.
        status @ (400 | 413 | 422) if matches!(delivery.records, Records::Events(_)) => {
            log::error!("{} answers some events with the status {status}, so they are dropped", redact(&address));
            Ok(())
        }
        status => Err(Error::execution(format!("{} answers with the status {status}", redact(&address)))),
    }
}
