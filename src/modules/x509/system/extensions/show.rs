//! An extension as Salt's `read_*` functions give it, misspelt keys included. `None` if it is malformed.

use super::{ACCESS_METHODS, FEATURES, KEY_USAGES, PURPOSES, REASON_BITS, REASONS};
use crate::base::{Map, Value, map};
use crate::modules::x509::system::der::{self, FIELD, Item, NESTED_FIELD, pretty_hex};
use crate::modules::x509::system::names::{show_general, show_part};
use crate::modules::x509::system::time;

fn value(value: impl Into<Value>) -> Option<Map> {
    Some(map! { "value" => value.into() })
}

fn general_names(list: Option<Item>) -> Vec<String> {
    list.unwrap_or_default().children().into_iter().map(show_general).collect()
}

fn name_of(oid: Item, known: &[(&str, &str)]) -> String {
    let oid = oid.oid();
    known.iter().find(|(_, own)| *own == oid).map_or(oid.clone(), |(name, _)| (*name).into())
}

fn is_set(item: Item, tag: u8) -> bool {
    item.find(tag).is_some_and(|flag| flag.content != [0])
}

pub fn basic_constraints(item: Item) -> Option<Map> {
    Some(map! { "ca" => is_set(item, der::BOOLEAN), "pathlen" => item.find(der::INTEGER).and_then(Item::number) })
}

pub fn key_usage(item: Item) -> Option<Map> {
    let set = item.bits();
    Some(KEY_USAGES.into_iter().enumerate().map(|(bit, name)| (name.into(), set.contains(&bit).into())).collect())
}

pub fn purposes(item: Item) -> Option<Map> {
    value(item.children().into_iter().map(|oid| name_of(oid, &PURPOSES)).collect::<Value>())
}

pub fn subject_key(item: Item) -> Option<Map> {
    value(pretty_hex(item.content))
}

pub fn authority_key(item: Item) -> Option<Map> {
    Some(map! {
        "keyid" => item.find(FIELD).map(|it| pretty_hex(it.content)),
        "issuer" => item.find(NESTED_FIELD + 1).map(|it| general_names(Some(it))),
        "issuer_sn" => item.find(FIELD + 2).map(|it| pretty_hex(it.magnitude())),
    })
}

pub fn names(item: Item) -> Option<Map> {
    value(general_names(Some(item)))
}

pub fn access(item: Item) -> Option<Map> {
    let one = |it: Item| {
        let place = show_general(it.child(1)?);
        Some(map! { name_of(it.child(0)?, &ACCESS_METHODS) => place.split_once(':')?.1 })
    };
    value(item.children().into_iter().map(one).collect::<Option<Vec<_>>>()?)
}

fn point(item: Item, reasons_key: &str, reasons_tag: u8) -> Map {
    let name = item.find(NESTED_FIELD).unwrap_or_default();
    let bits = item.find(reasons_tag).unwrap_or_default().bits();
    let mut reasons: Vec<_> = bits.into_iter().filter_map(|bit| REASON_BITS.get(bit).copied()).collect();
    reasons.sort();
    map! {
        "fullname" => general_names(name.find(NESTED_FIELD)),
        "relativename" => name.find(NESTED_FIELD + 1).map(show_part),
        reasons_key => reasons,
    }
}

pub fn points(item: Item) -> Option<Map> {
    let one =
        |it: Item| point(it, "reasons", FIELD + 1).with("crlissuer", general_names(it.find(NESTED_FIELD + 2)).into());
    value(item.children().into_iter().map(one).collect::<Value>())
}

pub fn issuing_point(item: Item) -> Option<Map> {
    let mut all = point(item, "onysomereasons", FIELD + 3);
    let flags = [("onlyuser", 1), ("onlyCA", 2), ("indirectCRL", 4), ("onlyAA", 5)];
    all.extend(flags.map(|(name, number)| (name.into(), is_set(item, FIELD + number).into())));
    Some(all)
}

fn qualifier(item: Item) -> Option<Map> {
    let content = item.child(1)?;
    if content.tag != der::SEQUENCE {
        return Some(map! { "practice_statement" => content.text() });
    }
    let reference = content.find(der::SEQUENCE);
    let numbers =
        reference.and_then(|it| it.child(1)).map(|all| all.children().into_iter().map(Item::number).collect::<Value>());
    Some(map! {
        "organizataion" => reference.and_then(|it| it.child(0)).map(Item::text),
        "notice_numbers" => numbers,
        "explicit_text" => content.children().into_iter().find(|it| it.tag != der::SEQUENCE).map(Item::text),
    })
}

pub fn policies(item: Item) -> Option<Map> {
    let one = |it: Item| {
        let qualifiers =
            it.child(1).unwrap_or_default().children().into_iter().map(qualifier).collect::<Option<Vec<_>>>()?;
        Some(map! { it.child(0)?.oid() => qualifiers })
    };
    value(item.children().into_iter().map(one).collect::<Option<Vec<_>>>()?)
}

pub fn policy_constraints(item: Item) -> Option<Map> {
    let [explicit, mapping] = [FIELD, FIELD + 1].map(|tag| item.find(tag).and_then(Item::number));
    Some(map! { "inhibitPolicyMapping" => mapping, "requireExplicitPolicy" => explicit })
}

pub fn number(item: Item) -> Option<Map> {
    value(item.number()?)
}

pub fn name_constraints(item: Item) -> Option<Map> {
    let [permitted, excluded] = [NESTED_FIELD, NESTED_FIELD + 1].map(|tag| {
        let subtrees = item.find(tag).unwrap_or_default().children();
        subtrees.into_iter().filter_map(|subtree| subtree.child(0)).map(show_general).collect::<Value>()
    });
    Some(map! { "excluded" => excluded, "permitted" => permitted })
}

pub fn no_check(_: Item) -> Option<Map> {
    value(true)
}

pub fn features(item: Item) -> Option<Map> {
    let name =
        |it: Item| FEATURES.iter().find(|(_, number)| it.number() == Some((*number).into())).map(|(name, _)| *name);
    value(item.children().into_iter().map(name).collect::<Option<Vec<_>>>()?)
}

pub fn reason(item: Item) -> Option<Map> {
    value(*REASONS.get(usize::try_from(item.number()?).ok()?)?)
}

pub fn date(item: Item) -> Option<Map> {
    value(time::show(time::decode(item)?))
}
