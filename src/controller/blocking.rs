//! Slow work, off the threads that carry other hosts' connections.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use crate::base::{Context, Error, Result};

const CHUNK_BYTES: u64 = 256 << 10;

/// Empty at the end of the file.
pub async fn next_chunk(file: Arc<File>) -> Result<Vec<u8>> {
    blocking(move || {
        let mut bytes = Vec::with_capacity(CHUNK_BYTES as usize);
        file.take(CHUNK_BYTES).read_to_end(&mut bytes).map(|_| bytes).context(|| "cannot read the file")
    })
    .await
}

/// Keeps slow work off the threads that carry other hosts' connections.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|crash| Err(Error::protocol(format!("natron failed to answer the host: {crash}"))))
}
