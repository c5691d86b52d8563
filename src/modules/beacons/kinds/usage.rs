//! The beacons `load`, `memusage`, `diskusage` and `status`.

use super::{Built, for_all, polled};
use crate::base::fields::{Fields, mismatch, number, required};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value, map};
use crate::host::procfs::number_after;

const AVERAGES: [&str; 3] = ["1m", "5m", "15m"];
const USUAL_STATUS: [&str; 5] = ["loadavg", "cpustats", "meminfo", "vmstats", "time"];

pub fn load(fields: &mut Fields) -> Built {
    let limits = fields.each("averages", |name, ends| {
        let index = AVERAGES.iter().position(|known| *known == name);
        let ends = ends.as_list().and_then(|ends| ends.iter().map(number).collect::<Option<Vec<_>>>());
        match (index, ends.as_deref()) {
            (Some(index), Some(&[low, high])) => Ok((index, low, high)),
            _ => Err(Error::config("the averages are 1m, 5m and 15m, each with a list of two numbers")),
        }
    })?;
    let only_changes = fields.flag("onchangeonly")?.unwrap_or(false);
    let tells_first = fields.flag("emitatstartup")?.unwrap_or(true);
    let mut before: Option<Vec<_>> = None;
    polled(move |cx, events| {
        let text = cx.host().kernel_file("/proc/loadavg")?;
        let loads: Vec<f64> = text.split(' ').take(3).filter_map(|word| word.parse().ok()).collect();
        let side = |&(index, low, high): &(usize, f64, f64)| {
            loads.get(index).and_then(|load| (*load < low || *load > high).then_some(*load > high))
        };
        let sides: Vec<_> = limits.iter().map(side).collect();
        let is_news = match before.replace(sides.clone()).filter(|_| only_changes) {
            Some(before) => sides.iter().zip(before).any(|(now, before)| now.is_some() && *now != before),
            None => (tells_first || !only_changes) && sides.iter().any(Option::is_some),
        };
        events
            .extend(is_news.then(|| AVERAGES.iter().zip(loads).map(|(key, it)| ((*key).into(), it.into())).collect()));
        Ok(())
    })
}

fn threshold(key: &str, value: &Value) -> Result<f64> {
    number(&value.to_string().replace('%', "").into()).ok_or_else(|| mismatch(key, "a percentage", value))
}

/// To one decimal.
fn percent(part: u64, whole: u64) -> f64 {
    (part as f64 * 1000.0 / whole.max(1) as f64).round() / 10.0
}

pub fn memusage(fields: &mut Fields) -> Built {
    let limit = threshold("percent", &fields.take("percent").ok_or_else(|| required("percent"))?)?;
    polled(move |cx, events| {
        let text = cx.host().kernel_file("/proc/meminfo")?;
        let total = number_after(&text, "MemTotal");
        let used = percent(total.saturating_sub(number_after(&text, "MemAvailable")), total);
        events.extend((used >= limit).then(|| map! { "memusage" => used }));
        Ok(())
    })
}

pub fn diskusage(fields: &mut Fields) -> Built {
    let read = |(mount, limit): (Value, Value)| {
        let mount = mount.to_string();
        Ok((Regex::new(&format!("{}$", mount.trim_end_matches('$')))?, threshold(&mount, &limit)?))
    };
    let limits = fields.rest().into_iter().map(read).collect::<Result<Vec<_>>>()?;
    if limits.is_empty() {
        return Err(Error::config("it needs a mount point with a percentage, such as `/: 90%`"));
    }
    polled(move |cx, events| {
        let mounts: indexmap::IndexSet<_> = cx.host().volumes()?.into_iter().map(|volume| volume.path).collect();
        for_all(
            limits.iter().flat_map(|limit| mounts.iter().map(move |it| (limit, it))),
            |((pattern, limit), mount)| {
                if pattern.matches_start(mount)? {
                    let space = cx.host().space(mount.as_ref())?;
                    let taken = space.f_blocks.saturating_sub(space.f_bfree);
                    let used = percent(taken, taken.saturating_add(space.f_bavail));
                    events.extend((used >= *limit).then(|| map! { "diskusage" => used, "mount" => mount }));
                }
                Ok(())
            },
        )
    })
}

pub fn status(fields: &mut Fields) -> Built {
    let mut wanted = fields.rest();
    if wanted.is_empty() {
        wanted = USUAL_STATUS.iter().map(|name| ((*name).into(), "all".into())).collect();
    }
    for name in wanted.keys() {
        crate::engine::registry::function(&format!("status.{name}")).map_err(|it| Error::config(it.to_string()))?;
    }
    polled(move |cx, events| {
        let mut data = Map::new();
        let outcome = for_all(&wanted, |(name, items)| {
            let all = cx.call(&format!("status.{name}"), Vec::new())?;
            let items = items.as_list().unwrap_or(std::slice::from_ref(items));
            let pick = |item: &Value| {
                let found = all.get(&item.to_string()).or_else(|| all.as_list()?.get(item.as_int::<usize>()?));
                let found = found.ok_or_else(|| Error::config(format!("status.{name} has no {item}")))?;
                Ok((item.clone(), found.clone()))
            };
            let picked = match items.contains(&"all".into()) {
                true => all.clone(),
                false => items.iter().map(pick).collect::<Result<Map>>()?.into(),
            };
            data.insert(name.clone(), picked);
            Ok(())
        });
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string();
        events.push(map! { "tag" => now, "data" => data });
        outcome
    })
}
