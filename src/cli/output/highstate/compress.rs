//! `state_compress_ids`: the states that `names` made of one id appear as one, if they had the same result.

use indexmap::IndexMap;

use super::Report;
use crate::base::{Map, map};

pub const CHANGES: &str = "compressed changes";

pub fn by_id(reports: Vec<Report<'_>>) -> Vec<Report<'_>> {
    if !reports.iter().all(|report| ["__id__", "__sls__"].iter().all(|key| report.fields.contains_key(*key))) {
        return reports;
    }
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for report in reports {
        let [id, sls, result] = ["__id__", "__sls__", "result"].map(|key| report.field(key).to_string());
        groups.entry((report.parts[0].to_string(), id, sls, result)).or_default().push(report);
    }
    let compressed = groups.into_iter().map(|((_, id, sls, result), mut group)| {
        let count = group.len();
        if count == 1 {
            return group.swap_remove(0);
        }
        let fields = merge(&group);
        let mut first = group.swap_remove(0);
        first.parts[1] = format!("{id} ({count})").into();
        first.parts[2] = format!("state_compressed_{sls}_{id}_{result}").into();
        first.fields.to_mut().extend(fields);
        Report { count, ..first }
    });
    compressed.collect()
}

fn merge(group: &[Report]) -> Map {
    let duration = group.iter().map(Report::milliseconds).sum::<f64>();
    let mut fields = map! {
        "__run_num__" => group.iter().map(Report::number).min(),
        "duration" => (duration * 1000.0).round() / 1000.0,
        "start_time" => group.iter().map(|report| report.field("start_time").to_string()).min(),
    };
    let changed = || group.iter().filter(|report| report.field("changes").is_truthy());
    if group[1..].iter().any(|report| report.field("changes").is_truthy()) {
        let changes: Map = changed().map(|it| (it.field("name").clone(), it.field("changes").clone())).collect();
        fields.insert("changes".into(), map! { CHANGES => changes }.into());
    }
    fields
}
