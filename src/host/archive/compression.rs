//! Tells a tar file's compression from its first bytes, and undoes it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// In KiB. `xz -9` needs 65 MiB.
const MOST_MEMORY: u32 = 1 << 20;

pub fn undo(file: File) -> io::Result<Box<dyn Read>> {
    let mut input = BufReader::with_capacity(64 << 10, file);
    let start = input.fill_buf()?;
    // A plain archive starts with a name, which may look like anything.
    let is_plain = start.get(257..262) == Some(b"ustar");
    Ok(match start {
        _ if is_plain => Box::new(input),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, MOST_MEMORY)),
        [0x5d, 0, 0, ..] => Box::new(lzma_rust2::LzmaReader::new_mem_limit(input, MOST_MEMORY, None)?),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Zstd { input, frame: FrameDecoder::new(), is_in_frame: false })
        }
        _ => Box::new(input),
    })
}

/// The library's own reader stops after the first frame, and checks no checksum.
struct Zstd {
    input: BufReader<File>,
    frame: FrameDecoder,
    is_in_frame: bool,
}

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.is_in_frame {
                if self.input.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                match self.frame.reset(&mut self.input) {
                    Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                        length, ..
                    })) => {
                        self.input.seek_relative(length.into())?;
                    }
                    begun => self.is_in_frame = begun.map(|()| true).map_err(io::Error::other)?,
                }
            } else if self.frame.can_collect() > 0 {
                return self.frame.read(buffer);
            } else if self.frame.is_finished() {
                self.is_in_frame = false;
                let stated = self.frame.get_checksum_from_data();
                if stated.is_some() && stated != self.frame.get_calculated_checksum() {
                    return Err(io::Error::other("its checksum is wrong"));
                }
            } else {
                let some = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.input, some).map_err(io::Error::other)?;
            }
        }
    }
}
