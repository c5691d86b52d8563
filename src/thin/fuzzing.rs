//! The thin's frames, YAML and JSON.

use std::fmt::Debug;

use serde::de::DeserializeOwned;

use crate::base::yaml::dump::{self, Flow};
use crate::base::{ErrorKind, Value, json, message, msgpack, yaml};
use crate::thin::protocol::{self, FromThin, HEADER_BYTES, ToThin};
use crate::thin::read_frame;

/// Of YAML and JSON, as the docs state it.
const MAX_DEPTH: usize = 128;

fn depth(value: &Value) -> usize {
    match value {
        Value::List(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Map(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The input is a frame's body.
pub fn frames(body: &[u8]) {
    let value = match msgpack::read(body) {
        Ok(value) => value,
        Err(error) => return assert_eq!(error.kind, ErrorKind::Protocol),
    };
    assert!(depth(&value) <= msgpack::MAX_DEPTH);
    assert!(msgpack::read(&body[..body.len() - 1]).is_err(), "a part was taken for the whole");
    let mut bytes = Vec::new();
    msgpack::write(&mut bytes, &value).expect("a value can be written");
    assert_eq!(msgpack::encoded_len(&value).ok(), Some(bytes.len() as u64));
    assert_eq!(msgpack::read(&bytes).as_ref(), Ok(&value));
    message_survives::<FromThin>(body);
    message_survives::<ToThin>(body);

    // Whatever a host returns is printed.
    let printed = json::to_string(&value, &json::Style { sort_keys: true, ..json::Style::default() });
    assert!(depth(&value) > MAX_DEPTH || json::parse(&printed).is_ok(), "not JSON: {printed}");
    dump::to_string(&value, &dump::Style { sort_keys: true, ..dump::Style::default() }).expect("YAML can be written");
}

fn message_survives<T: serde::Serialize + DeserializeOwned + Clone + Debug + PartialEq>(body: &[u8]) {
    let Ok(message) = message::read::<T>(body) else { return };
    let mut frame = Vec::new();
    protocol::write_frame(&mut frame, message.clone()).expect("a message can be written");
    let (header, body) = frame.split_first_chunk::<HEADER_BYTES>().expect("a frame has a header");
    assert_eq!(protocol::frame_length(*header, body.len() as u64), Ok(body.len()));
    assert!(protocol::frame_length(*header, body.len() as u64 - 1).is_err());
    assert_eq!(read_frame::<T>(&mut &frame[..]).ok(), Some(message));
}

/// The input is a document, a word of a command line, and a text to be written as YAML.
pub fn yaml(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let flow = [Flow::Never, Flow::Always, Flow::Innermost][input.len() % 3];
    let survives = |value: &Value| {
        let written = dump::to_string(value, &dump::Style { flow, ..dump::Style::default() }).expect("it is written");
        // As text, so that the order of keys and the sign of zero count.
        assert_eq!(yaml::load(&written, "f").map(|again| again.repr()), Ok(value.repr()), "written as {written:?}");
    };
    survives(&text.into());

    let (loaded, word) = (yaml::load(text, "f"), yaml::load_word(text));
    assert!(word.as_str() == Some(text) || text == "None" || loaded.as_ref() == Ok(&word), "the word became {word:?}");
    assert_eq!(yaml::load_standard(text, "f").is_ok(), loaded.is_ok());
    match loaded {
        Ok(value) => {
            assert!(depth(&value) <= MAX_DEPTH);
            survives(&value);
        }
        Err(error) => {
            let line = error.message.strip_prefix("f:").and_then(|rest| rest.split_once(':')?.0.parse().ok());
            let breaks = text.matches(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']).count();
            assert!(line.is_some_and(|line: usize| (1..=breaks + 2).contains(&line)), "no such line: {error}");
            assert!(error.hint.is_some(), "no cure: {error}");
        }
    }
}

pub fn json(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let value = match json::parse(text) {
        Ok(value) => value,
        Err(error) => return assert!(error.message.starts_with("invalid JSON at line "), "{error}"),
    };
    assert!(depth(&value) <= MAX_DEPTH);
    assert_eq!(json::parse_start(text).as_ref(), Some(&value));
    for style in [json::Style::default(), json::Style { indent: Some(1), escape: Some(|_| true), ..Default::default() }]
    {
        assert_eq!(json::parse(&json::to_string(&value, &style)).map(|again| again.repr()), Ok(value.repr()));
    }
}
