//! An extension's bytes, from OpenSSL's text for it or from Salt's data.

use super::{ACCESS_METHODS, FEATURES, KEY_USAGES, PRACTICE_STATEMENT, PURPOSES, REASON_BITS, REASONS, USER_NOTICE};
use crate::base::{Error, Map, Result, Value};
use crate::engine::FromArgument;
use crate::modules::x509::system::der::{self, FIELD, INTEGER, NESTED_FIELD, SEQUENCE, item, optional, sequence};
use crate::modules::x509::system::keys::PublicKey;
use crate::modules::x509::system::{names, time};

#[derive(Default)]
pub struct Context<'a> {
    pub subject_key: Option<&'a PublicKey>,
    pub authority: Option<Authority>,
}

/// What extensions copy from the certificate of the key that signs.
pub struct Authority {
    pub key_identifier: Vec<u8>,
    /// Its issuer's name and its serial number, unless it is the certificate being made.
    pub issued: Option<(Vec<u8>, Vec<u8>)>,
    pub alternative_names: Option<Vec<u8>>,
}

pub fn without_critical(value: &Value) -> (bool, Value) {
    let mut rest = value.clone();
    let is_critical = match &mut rest {
        Value::Str(text) => text
            .strip_prefix("critical")
            .map(|it| it.trim_start_matches([' ', ',']).to_owned())
            .map(|it| *text = it)
            .is_some(),
        Value::List(items) => items.extract_if(.., |item| item.as_str() == Some("critical")).count() > 0,
        Value::Map(map) => map.shift_remove("critical").is_some_and(|it| it.is_truthy()),
        _ => false,
    };
    (is_critical, rest)
}

fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::List(items) => items.clone(),
        Value::Str(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect(),
        one => vec![one.clone()],
    }
}

/// `key:value` items, or the entries of maps. A key alone has no value.
fn pairs(value: &Value, delimiter: char) -> Vec<(String, Value)> {
    let of_item = |item: Value| match (&item, item.to_string().split_once(delimiter)) {
        (Value::Map(map), _) => map.iter().map(|(key, value)| (key.to_string(), value.clone())).collect(),
        (_, Some((key, value))) => vec![(key.trim().into(), value.trim().into())],
        _ => vec![(item.to_string(), Value::Null)],
    };
    items(value).into_iter().flat_map(of_item).collect()
}

fn unknown(word: &dyn std::fmt::Display) -> Error {
    Error::execution(format!("'{word}' is not known here"))
}

/// The values of these keys, in any letter case. There may be no others.
fn fields<const N: usize>(value: &Value, keys: [&str; N]) -> Result<[Option<Value>; N]> {
    let mut found = [const { None }; N];
    for (key, value) in pairs(value, ':') {
        found[keys.iter().position(|own| own.eq_ignore_ascii_case(&key)).ok_or_else(|| unknown(&key))?] = Some(value);
    }
    Ok(found)
}

fn is_true(value: Option<Value>) -> Result<bool> {
    bool::from_argument(value.unwrap_or_default(), None).map_err(Error::execution)
}

fn count(tag: u8, value: Option<Value>) -> Result<Vec<u8>> {
    let count = Option::<u64>::from_argument(value.unwrap_or_default(), None).map_err(Error::execution)?;
    Ok(count.map(|count| der::number(tag, count)).unwrap_or_default())
}

fn positions(value: &Value, known: &[&str]) -> Result<Vec<usize>> {
    let words: Vec<_> = items(value).iter().map(Value::to_string).collect();
    let words = words.iter().flat_map(|item| item.split_whitespace());
    words.map(|word| known.iter().position(|own| *own == word).ok_or_else(|| unknown(&word))).collect()
}

fn oid_named(name: &str, known: &[(&str, &str)]) -> Result<Vec<u8>> {
    der::oid(known.iter().find(|(own, _)| *own == name).map_or(name, |(_, oid)| oid))
}

/// A sequence, which may not be empty.
fn each<T>(all: Vec<T>, build: impl Fn(T) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    if all.is_empty() {
        return Err(Error::execution("it needs at least one value"));
    }
    Ok(sequence(&all.into_iter().map(build).collect::<Result<Vec<_>>>()?))
}

/// A list of names, or one name that may hold commas.
fn general_names(value: Option<Value>) -> Result<Vec<Vec<u8>>> {
    let value = value.map(|it| if it.as_str().is_some() { vec![it].into() } else { it }).unwrap_or_default();
    pairs(&value, ':').iter().map(|(kind, name)| names::general(kind, name)).collect()
}

pub fn basic_constraints(value: &Value, _: &Context) -> Result<Vec<u8>> {
    let [is_authority, length] = fields(value, ["ca", "pathlen"])?;
    let is_authority = is_true(Some(is_authority.ok_or_else(|| Error::execution("it needs CA"))?))?;
    match (is_authority, count(INTEGER, length)?) {
        (false, length) if !length.is_empty() => Err(Error::execution("only a CA can have a pathlen")),
        (_, length) => Ok(sequence(&[der::flag(der::BOOLEAN, is_authority), length])),
    }
}

pub fn key_usage(value: &Value, _: &Context) -> Result<Vec<u8>> {
    Ok(der::bits(der::BITS, &positions(value, &KEY_USAGES)?))
}

pub fn purposes(value: &Value, _: &Context) -> Result<Vec<u8>> {
    each(items(value), |purpose| oid_named(&purpose.to_string(), &PURPOSES))
}

pub fn subject_key(value: &Value, context: &Context) -> Result<Vec<u8>> {
    let identifier = match (value, context.subject_key) {
        (Value::Bytes(bytes), _) => bytes.clone(),
        (_, Some(key)) if value.as_str() == Some("hash") => key.identifier(),
        _ => hex::decode(value.to_string().replace(':', ""))
            .map_err(|_| Error::execution("Value must be precomputed hash"))?,
    };
    Ok(item(der::OCTETS, &identifier))
}

pub fn authority_key(value: &Value, context: &Context) -> Result<Vec<u8>> {
    let [key, issuer] = fields(value, ["keyid", "issuer"])?;
    let authority = context.authority.as_ref().ok_or_else(|| Error::execution("it needs a signing_cert"))?;
    let is_always = issuer == Some("always".into());
    let issued = match &authority.issued {
        None if is_always => return Err(Error::execution("issuer:always needs a signing_cert")),
        Some((name, serial)) if is_always || (issuer.is_some() && key.is_none()) => {
            [item(NESTED_FIELD + 1, &item(NESTED_FIELD + 4, name)), der::unsigned(FIELD + 2, serial)].concat()
        }
        _ => Vec::new(),
    };
    Ok(sequence(&[key.map(|_| item(FIELD, &authority.key_identifier)).unwrap_or_default(), issued]))
}

pub fn names(value: &Value, context: &Context) -> Result<Vec<u8>> {
    each(pairs(value, ':'), |(kind, name)| match (&*kind, name.as_str()) {
        ("issuer", Some("copy")) => (context.authority.as_ref().and_then(|it| it.alternative_names.clone()))
            .ok_or_else(|| Error::execution("the signing_cert has no subjectAltName to copy")),
        _ => names::general(&kind, &name),
    })
}

pub fn access(value: &Value, _: &Context) -> Result<Vec<u8>> {
    each(pairs(value, ';'), |(method, place)| {
        Ok(sequence(&[oid_named(&method, &ACCESS_METHODS)?, general_names(Some(place))?.concat()]))
    })
}

fn point_name(full: Option<Value>, relative: Option<Value>) -> Result<Vec<u8>> {
    let relative = relative.filter(Value::is_truthy).map(|it| names::parse_parts(&it.to_string())).transpose()?;
    match (general_names(full)?.concat(), relative.as_deref()) {
        (full, None) => Ok(optional(NESTED_FIELD, &optional(NESTED_FIELD, &full))),
        (full, Some([part])) if full.is_empty() => Ok(item(NESTED_FIELD, &item(NESTED_FIELD + 1, part))),
        _ => Err(Error::execution("give either a fullname, or a relativename of one part")),
    }
}

fn reasons(tag: u8, value: Option<Value>) -> Result<Vec<u8>> {
    value.filter(Value::is_truthy).map_or(Ok(Vec::new()), |value| Ok(der::bits(tag, &positions(&value, &REASON_BITS)?)))
}

pub fn points(value: &Value, _: &Context) -> Result<Vec<u8>> {
    each(items(value), |point| {
        if point.as_map().is_none() {
            return Ok(sequence(&[point_name(Some(point), None)?]));
        }
        let [full, relative, why, issuer] = fields(&point, ["fullname", "relativename", "reasons", "crlissuer"])?;
        let issuer = optional(NESTED_FIELD + 2, &general_names(issuer)?.concat());
        Ok(sequence(&[point_name(full, relative)?, reasons(FIELD + 1, why)?, issuer]))
    })
}

pub fn issuing_point(value: &Value, _: &Context) -> Result<Vec<u8>> {
    let keys = ["fullname", "relativename", "onlyuser", "onlyCA", "onlysomereasons", "indirectCRL", "onlyAA"];
    let [full, relative, users, authorities, why, indirect, attributes] = fields(value, keys)?;
    let flag = |number, value| is_true(value).map(|is_set| der::flag(FIELD + number, is_set));
    let why = reasons(FIELD + 3, why)?;
    Ok(sequence(&[
        point_name(full, relative)?,
        flag(1, users)?,
        flag(2, authorities)?,
        why,
        flag(4, indirect)?,
        flag(5, attributes)?,
    ]))
}

fn qualifier(given: Value) -> Result<Vec<u8>> {
    if let Value::Str(address) = &given {
        return Ok(sequence(&[der::oid(PRACTICE_STATEMENT)?, item(der::IA5, address.as_bytes())]));
    }
    let [organization, numbers, notice] = fields(&given, ["organization", "noticeNumbers", "text"])?;
    let text = |value: Option<Value>| value.map(|it| item(der::UTF8, it.to_string().as_bytes())).unwrap_or_default();
    let numbers = numbers.map(|numbers| each(items(&numbers), |number| count(INTEGER, Some(number)))).transpose()?;
    let reference = numbers.map(|numbers| sequence(&[text(organization.or(Some("".into()))), numbers]));
    Ok(sequence(&[der::oid(USER_NOTICE)?, sequence(&[reference.unwrap_or_default(), text(notice)])]))
}

pub fn policies(value: &Value, _: &Context) -> Result<Vec<u8>> {
    each(pairs(value, ':'), |(oid, qualifiers)| {
        let all =
            qualifiers.as_list().unwrap_or_default().iter().cloned().map(qualifier).collect::<Result<Vec<_>>>()?;
        Ok(sequence(&[der::oid(&oid)?, optional(SEQUENCE, &all.concat())]))
    })
}

pub fn policy_constraints(value: &Value, _: &Context) -> Result<Vec<u8>> {
    let [explicit, mapping] = fields(value, ["requireExplicitPolicy", "inhibitPolicyMapping"])?;
    Ok(sequence(&[count(FIELD, explicit)?, count(FIELD + 1, mapping)?]))
}

pub fn number(value: &Value, _: &Context) -> Result<Vec<u8>> {
    count(INTEGER, Some(value.get("value").unwrap_or(value).clone()))
}

pub fn name_constraints(value: &Value, _: &Context) -> Result<Vec<u8>> {
    let mut subtrees =
        Map::new().with("permitted", Value::Bytes(Vec::new())).with("excluded", Value::Bytes(Vec::new()));
    for (scope, given) in pairs(value, ';') {
        let Some(Value::Bytes(all)) = subtrees.get_mut(&*scope) else { return Err(unknown(&scope)) };
        all.extend(general_names(Some(given))?.into_iter().flat_map(|name| sequence(&[name])));
    }
    let field = |(number, all): (u8, &Value)| {
        if let Value::Bytes(all) = all { optional(NESTED_FIELD + number, all) } else { Vec::new() }
    };
    each((0..).zip(subtrees.values()).map(field).filter(|it| !it.is_empty()).collect(), Ok)
}

pub fn no_check(_: &Value, _: &Context) -> Result<Vec<u8>> {
    Ok(item(der::NULL, &[]))
}

pub fn features(value: &Value, _: &Context) -> Result<Vec<u8>> {
    each(positions(value, &FEATURES.map(|(name, _)| name))?, |at| Ok(der::number(INTEGER, FEATURES[at].1)))
}

pub fn reason(value: &Value, _: &Context) -> Result<Vec<u8>> {
    let [number] = positions(value, &REASONS)?[..] else { return Err(Error::execution("it needs one reason")) };
    Ok(der::number(der::ENUMERATED, number as u64))
}

pub fn date(value: &Value, _: &Context) -> Result<Vec<u8>> {
    time::parse(&value.to_string()).map(time::generalized)
}
