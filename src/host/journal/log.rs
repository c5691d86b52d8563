//! A journal's file. After its first line, each frame has a file's old content, which may be empty, and a record:
//!
//! ```text
//! content's length (8 bytes) | content | record's length (4) | record's CRC-32 (4) | record
//! ```
//!
//! Numbers are big-endian. A frame that a kill has cut short counts as never written.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

const FIRST_LINE: &[u8] = b"natron undo journal 1\n";
/// The length of a content that is still being copied.
const UNFINISHED: u64 = u64::MAX;

/// Where a frame's content lies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    start: u64,
    pub length: u64,
}

pub struct Log {
    pub file: File,
    /// Of the last whole frame.
    pub end: u64,
}

impl Log {
    /// Gives each record to `take`. An empty file is an empty log.
    pub fn read(file: File, take: &mut dyn FnMut(&[u8], Extent) -> io::Result<()>) -> io::Result<Self> {
        let (size, mut first) = (file.metadata()?.len(), Vec::new());
        (&file).take(FIRST_LINE.len() as u64).read_to_end(&mut first)?;
        if !FIRST_LINE.starts_with(&first) {
            return Err(io::Error::other("it is not a journal of version 1"));
        }
        let mut log = Self { file, end: if first == FIRST_LINE { first.len() as u64 } else { 0 } };
        while log.end > 0
            && let Some((record, content)) = log.next_frame(size)?
        {
            take(&record, content)?;
            log.end += 16 + content.length + record.len() as u64;
        }
        Ok(log)
    }

    fn next_frame(&self, size: u64) -> io::Result<Option<(Vec<u8>, Extent)>> {
        let bytes_at = |start: u64, count: u64| {
            let mut bytes = start.checked_add(count).filter(|end| *end <= size).map(|_| vec![0; count as usize]);
            bytes.iter_mut().try_for_each(|bytes| self.file.read_exact_at(bytes, start)).map(|()| bytes)
        };
        let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        let Some(length) = bytes_at(self.end, 8)? else { return Ok(None) };
        let content = Extent { start: self.end + 8, length: number(&length) };
        let after = content.start.saturating_add(content.length);
        // After a power cut, what had not reached the disk may read as zeros.
        let Some(head) = bytes_at(after, 8)?.filter(|head| number(head) != 0) else { return Ok(None) };
        match bytes_at(after + 8, number(&head[..4]))? {
            Some(record) if u64::from(crc32fast::hash(&record)) == number(&head[4..]) => Ok(Some((record, content))),
            Some(record) if record.last() != Some(&0) => Err(io::Error::other("it is damaged")),
            _ => Ok(None),
        }
    }

    /// Removes a frame that was cut short, so that others can follow.
    pub fn prepare_to_append(&mut self) -> io::Result<()> {
        self.file.set_len(self.end)?;
        if self.end == 0 {
            self.file.write_all_at(FIRST_LINE, 0)?;
            self.end = FIRST_LINE.len() as u64;
        }
        Ok(())
    }

    pub fn append(&mut self, record: &[u8]) -> io::Result<()> {
        self.finish(self.end, &[&0_u64.to_be_bytes()[..], &framed(record)].concat())
    }

    /// `copy` writes the content, and returns the record.
    pub fn append_with(&mut self, copy: impl FnOnce(&mut dyn Write) -> io::Result<Vec<u8>>) -> io::Result<Extent> {
        let (frame, start) = (self.end, self.end + 8);
        let write = || {
            let mut file = &self.file;
            file.seek(SeekFrom::Start(frame))?;
            file.write_all(&UNFINISHED.to_be_bytes())?;
            let record = copy(&mut file)?;
            let length = file.stream_position()? - start;
            file.write_all_at(&length.to_be_bytes(), frame).map(|()| (record, length))
        };
        let (record, length) = write().inspect_err(|_| drop(self.file.set_len(frame)))?;
        self.finish(start + length, &framed(&record)).map(|()| Extent { start, length })
    }

    fn finish(&mut self, start: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, start).inspect_err(|_| drop(self.file.set_len(self.end)))?;
        self.end = start + bytes.len() as u64;
        Ok(())
    }

    pub fn content(&self, Extent { start, length }: Extent) -> io::Result<impl Read + '_> {
        (&self.file).seek(SeekFrom::Start(start)).map(|_| (&self.file).take(length))
    }
}

fn framed(record: &[u8]) -> Vec<u8> {
    [&(record.len() as u32).to_be_bytes(), &crc32fast::hash(record).to_be_bytes(), record].concat()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    type Frame = (Vec<u8>, Vec<u8>);

    fn frames(path: &std::path::Path) -> io::Result<(Log, Vec<Frame>)> {
        let mut found = Vec::new();
        let file = File::options().read(true).write(true).open(path)?;
        let log = Log::read(file, &mut |record, extent| {
            found.push((record.to_vec(), extent));
            Ok(())
        })?;
        let whole = |(record, extent)| {
            let mut content = Vec::new();
            log.content(extent).unwrap().read_to_end(&mut content).unwrap();
            (record, content)
        };
        let found = found.into_iter().map(whole).collect();
        Ok((log, found))
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded(128))]

        #[test]
        fn a_log_that_is_cut_anywhere_keeps_its_whole_frames(
            written in vec((vec(any::<u8>(), 1..9), vec(any::<u8>(), 0..9)), 0..5),
            cut in 0..150_u64,
        ) {
            let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
            let (mut log, mut ends) = (frames(&path).unwrap().0, Vec::new());
            log.prepare_to_append().unwrap();
            for (record, content) in &written {
                log.append_with(|sink| sink.write_all(content).map(|()| record.clone())).unwrap();
                ends.push(log.end);
            }
            log.file.set_len(cut.min(log.end)).unwrap();
            let mut log = frames(&path).unwrap().0;
            log.prepare_to_append().and_then(|()| log.append(b"last")).unwrap();
            let kept = &written[..ends.partition_point(|end| *end <= cut)];
            prop_assert_eq!(frames(&path).unwrap().1, [kept, &[(b"last".into(), Vec::new())]].concat());
        }
    }

    #[test]
    fn damage_and_other_versions_are_refused() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let damaged = [FIRST_LINE, &[0; 8], &framed(b"record")[..13], b"x"].concat();
        for (bytes, why) in [(&damaged[..], "damaged"), (b"natron undo journal 2\n", "version 1")] {
            std::fs::write(&path, bytes).unwrap();
            assert!(frames(&path).err().unwrap().to_string().contains(why));
        }
    }
}
