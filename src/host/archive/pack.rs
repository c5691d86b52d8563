//! Writes a zip archive, in constant memory. The `zip` crate's writer would be a large part of the thin.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;

use flate2::read::DeflateEncoder;
use flate2::{Compression, CrcReader};
use jiff::tz::TimeZone;

/// Zip 2.0, made on Unix.
const VERSIONS: [u16; 2] = [0x0314, 20];
/// The sizes follow the content, and the name is UTF-8.
const FLAGS: u16 = 0x0808;
const DEFLATE: u16 = 8;

pub struct ZipWriter<W> {
    out: W,
    zone: TimeZone,
    written: u64,
    count: u64,
    /// The central directory so far.
    directory: Vec<u8>,
}

/// The largest number of each size says that Zip64 has the true one.
fn within<T: TryFrom<u64>>(number: u64) -> io::Result<T> {
    let too_large = || io::Error::other("more than 4 GiB or 65,534 members need Zip64, which archive.cmd_zip has");
    T::try_from(number + 1).and_then(|_| T::try_from(number)).map_err(|_| too_large())
}

fn shorts(numbers: &[u16]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn longs(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// The local time and date, as MS-DOS has them: from 1980 to 2107.
fn dos_time(zone: &TimeZone, seconds: i64) -> [u16; 2] {
    let local = jiff::Timestamp::from_second(seconds).map(|time| zone.to_datetime(time));
    let Some(time) = local.ok().filter(|time| (1980..2108).contains(&time.year())) else { return [0, 0x21] };
    let [hour, minute, second, month, day] =
        [time.hour(), time.minute(), time.second(), time.month(), time.day()].map(|part| part as u16);
    [(hour << 11) | (minute << 5) | (second / 2), ((time.year() as u16 - 1980) << 9) | (month << 5) | day]
}

impl<W: Write> ZipWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, zone: TimeZone::system(), written: 0, count: 0, directory: Vec::new() }
    }

    /// A folder's name ends with a slash. A link's content is its target.
    pub fn add(&mut self, name: &str, info: &Metadata, content: &mut dyn Read) -> io::Result<()> {
        let (start, [time, date]) = (within(self.written)?, dos_time(&self.zone, info.mtime()));
        let (how, lengths) = (shorts(&[FLAGS, DEFLATE, time, date]), shorts(&[within(name.len() as u64)?, 0]));
        self.write(&[b"PK\x03\x04", &shorts(&VERSIONS[1..]), &how, &longs(&[0; 3]), &lengths, name.as_bytes()])?;
        let mut encoder = DeflateEncoder::new(CrcReader::new(content), Compression::default());
        let packed = io::copy(&mut encoder, &mut self.out)?;
        self.written += packed;
        let sizes = longs(&[encoder.get_ref().crc().sum(), within(packed)?, within(encoder.total_in())?]);
        self.write(&[b"PK\x07\x08", &sizes])?;
        let place = longs(&[(info.mode() << 16) | if info.is_dir() { 0x10 } else { 0 }, start]);
        let parts: [&[u8]; 8] =
            [b"PK\x01\x02", &shorts(&VERSIONS), &how, &sizes, &lengths, &[0; 6], &place, name.as_bytes()];
        self.directory.extend(parts.concat());
        self.count += 1;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        let (directory, count) = (std::mem::take(&mut self.directory), within(self.count)?);
        let place = longs(&[within(directory.len() as u64)?, within(self.written)?]);
        self.write(&[&directory, b"PK\x05\x06", &shorts(&[0, 0, count, count]), &place, &[0; 2]])?;
        Ok(self.out)
    }

    fn write(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let bytes = parts.concat();
        self.written += bytes.len() as u64;
        self.out.write_all(&bytes)
    }
}
