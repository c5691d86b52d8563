//! Keeps a download in the cache for as long as its server gives it the same ETag.

use std::path::Path;

use crate::base::Result;
use crate::engine::{Ctx, Url};
use crate::host::web::Download;
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::checksum;

/// Starts the note beside the copy. The copy's SHA-256 follows, since other states replace it too, and then its ETag.
const VERSION: &str = "natron-etag-1";

pub fn refresh(cx: &Ctx, url: &Url, copy: &Path) -> Result<()> {
    let (host, note) = (cx.host(), format!("{}.etag", copy.display()));
    let start = || checksum::of_file(host, copy, "sha256").map(|digits| format!("{VERSION} {digits} "));
    let known = host.peek(&note).and_then(|text| Some(text.strip_prefix(&start().ok()?)?.trim_end().to_owned()));
    let mut draft = host.draft(copy, Follow::Trusted, Ownership::default())?;
    let Download::New { etag } = cx.files.download_unless(known.as_deref(), url, &mut draft)? else { return Ok(()) };
    draft.commit()?;
    let Some(etag) = etag else { return host.remove(note.as_ref()).map(drop) };
    host.write_file(note.as_ref(), Follow::Trusted, Ownership::default(), format!("{}{etag}\n", start()?).as_bytes())
}
