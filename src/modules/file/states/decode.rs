//! `file.decode`.

use super::fail;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::checksum;
use crate::modules::file::functions::paths::Name;
use crate::modules::hashutil::functions::decoded;
use crate::render::salt_filters::digests::hex_digest;

states! {
    /// Give a file the content that some base64 stands for.
    pub struct Decode as "file.decode", Reads {
        /// The file.
        name: Name,
        /// The base64.
        encoded_data: Option<String> = None,
        /// The pillar key that holds it.
        contents_pillar: Option<String> = None,
        /// Only `base64`.
        encoding_type: String = "base64",
        /// The kind of checksum that reports the change.
        checksum: String = "md5",
    }
}

impl State for Decode {
    /// The content, and the changes.
    type Plan = (Vec<u8>, Map);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        if self.encoding_type != "base64" {
            return Err(Error::unsupported(format!(
                "natron does not support the encoding_type '{}'",
                self.encoding_type
            )));
        }
        let encoded =
            match [&self.encoded_data, &self.contents_pillar].map(|it| it.as_deref().filter(|it| !it.is_empty())) {
                [None, None] => return fail("Specify either the 'encoded_data' or 'contents_pillar' argument."),
                [Some(_), Some(_)] => return fail("Specify only one 'encoded_data' or 'contents_pillar' argument."),
                [Some(data), None] => data.into(),
                [None, Some(key)] => match probe.pillar()?.traverse(key, ":") {
                    Some(Value::Str(data)) => data.clone().into_bytes(),
                    Some(Value::Bytes(data)) => data.clone(),
                    Some(other) => return fail(format!("Pillar {key} must be base64 text, not {}", other.kind())),
                    None => return fail("Pillar data not found."),
                },
            };
        let (host, content) = (probe.host(), decoded(&encoded)?);
        if self.contents_pillar.is_some() {
            [&encoded, &content].iter().for_each(|secret| probe.secrets().add(secret));
        }
        host.refuse_planted(&self.name, Follow::Trusted)?;
        let old = host.is_file(&self.name).then(|| checksum::of_file(host, &self.name, &self.checksum)).transpose()?;
        let new = hex_digest(&self.checksum, &content)?;
        if old.as_deref() == new.as_str() {
            return Ok(Check::Satisfied("File is in the correct state.".into()));
        }
        let changes = map! { "old" => old.clone(), "new" => new };
        let preview = Outcome::pending("File is set to be updated.", old.map(|_| changes.clone()).unwrap_or_default());
        Ok(Check::Change((content, changes), preview))
    }

    fn apply(&self, (content, planned): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        cx.host().rewrite_file(&self.name, Follow::Trusted, Ownership::default(), &content)?;
        *changes = planned;
        Ok("File was updated.".into())
    }
}
