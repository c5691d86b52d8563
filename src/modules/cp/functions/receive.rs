//! What `natron cp` and `salt-cp` call on a minion.

use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::{Context, Error, Map, Result, Value};
use crate::engine::{Ctx, functions};
use crate::host::{Follow, Ownership};

const MAX_PIECE_BYTES: u64 = 64 << 20;

functions! {
    /// Write text files, each in one step. Returns for each path whether it was written.
    pub struct Receive as "cp.recv" => receive {
        /// The text of each file, under its path at the source.
        files: Map,
        /// The file to write, or a folder.
        dest: PathBuf,
    }

    /// Write one piece of a file, and make the folders above it.
    pub struct ReceivePiece as "cp.recv_chunked" => receive_piece {
        /// The file.
        dest: PathBuf,
        /// The piece, in base64. Without one, `dest` is made as a folder.
        chunk: Option<String>,
        /// Add it to the end of the file.
        append: bool = false,
        /// Whether the piece is gzipped.
        compressed: bool = true,
        /// The file's mode, as a number.
        mode: Option<u32> = None,
    }
}

fn receive(args: Receive, cx: &Ctx) -> Result<Value> {
    let (host, mut written) = (cx.host(), Map::new());
    let is_folder = host.is_dir(&args.dest);
    let has_place = !args.dest.as_os_str().as_encoded_bytes().ends_with(b"/")
        && args.dest.parent().is_some_and(|folder| host.is_dir(folder));
    if !is_folder && !has_place {
        cx.set_retcode(1);
        return Ok("Destination unavailable".into());
    }
    for (source, text) in args.files {
        let source = source.to_string();
        let path = if is_folder {
            args.dest.join(Path::new(&source).file_name().unwrap_or_default())
        } else {
            args.dest.clone()
        };
        let outcome = host.rewrite_file(&path, Follow::Trusted, Ownership::default(), text.to_string().as_bytes());
        if let Err(error) = &outcome {
            log::error!("{error}");
            cx.set_retcode(1);
        }
        written.insert(path.display().to_string().into(), outcome.is_ok().into());
    }
    Ok(written.into())
}

fn receive_piece(args: ReceivePiece, cx: &Ctx) -> Result<bool> {
    let host = cx.host();
    let Some(chunk) = args.chunk else {
        return host.make_folders(&args.dest, Follow::Trusted, Ownership::default()).map(|()| true);
    };
    let mut bytes = STANDARD.decode(chunk.trim()).map_err(|_| Error::invocation("the piece is not base64"))?;
    if args.compressed {
        let packed = std::mem::take(&mut bytes);
        flate2::read::GzDecoder::new(&packed[..])
            .take(MAX_PIECE_BYTES + 1)
            .read_to_end(&mut bytes)
            .context(|| "cannot unpack the piece")?;
    }
    if bytes.len() as u64 > MAX_PIECE_BYTES {
        return Err(Error::invocation("a piece may have at most 64 MiB"));
    }
    if args.append {
        return host.append_to_file(&args.dest, Follow::Trusted, &bytes).map(|()| true);
    }
    args.dest.parent().map_or(Ok(()), |folder| host.make_folders(folder, Follow::Trusted, Ownership::default()))?;
    host.write_file(&args.dest, Follow::Trusted, Ownership { mode: args.mode, ..Ownership::default() }, &bytes)
        .map(|()| true)
}
