//! The two things about NetCDF-3 files that the NetCDF library does not offer: noticing that one
//! is cut off (it reads the missing part as zeros), and dropping its last records.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Where a variable's values lie.
struct Extent {
    name: String,
    begin: u64,
    /// Of one record, if the variable has records.
    bytes: u64,
    has_records: bool,
}

/// What the header of a NetCDF-3 file says about the rest.
struct Layout {
    /// Bytes in a count: 8 in the CDF-5 variant, else 4.
    width: usize,
    records: u64,
    variables: Vec<Extent>,
}

impl Layout {
    /// `None` for a file of another format.
    fn read(file: &File) -> io::Result<Option<Self>> {
        let mut header = Header { input: BufReader::new(file), width: 4 };
        let (width, offset_width) = match &header.number(4)?.to_be_bytes()[4..] {
            b"CDF\x01" => (4, 4),
            b"CDF\x02" => (4, 8),
            b"CDF\x05" => (8, 8),
            _ => return Ok(None),
        };
        header.width = width;
        let records = header.count()?;
        let mut dimensions = Vec::new();
        for _ in 0..header.list()? {
            header.name()?;
            dimensions.push(header.count()?);
        }
        header.skip_attributes()?;
        let mut variables = Vec::new();
        for _ in 0..header.list()? {
            variables.push(header.variable(&dimensions, offset_width)?);
        }
        Ok(Some(Self { width, records, variables }))
    }

    /// The offset just past a variable's last value.
    fn end(&self, variable: &Extent) -> u64 {
        let first = variable.begin.saturating_add(variable.bytes);
        if !variable.has_records {
            return first;
        }
        let parts: Vec<_> = self.variables.iter().filter(|v| v.has_records).collect();
        let record = match parts[..] {
            [only] => only.bytes,
            _ => parts.iter().map(|v| padded(v.bytes)).fold(0, u64::saturating_add),
        };
        self.records.checked_sub(1).map_or(0, |n| first.saturating_add(n.saturating_mul(record)))
    }
}

fn padded(bytes: u64) -> u64 {
    bytes.saturating_add(3) & !3
}

struct Header<'a> {
    input: BufReader<&'a File>,
    width: usize,
}

impl Header<'_> {
    fn number(&mut self, width: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.input.read_exact(&mut bytes[8 - width..])?;
        Ok(u64::from_be_bytes(bytes))
    }

    fn count(&mut self) -> io::Result<u64> {
        self.number(self.width)
    }

    /// The length of a tagged list.
    fn list(&mut self) -> io::Result<u64> {
        self.number(4)?;
        self.count()
    }

    fn padded_bytes(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.input.by_ref().take(padded(len)).read_to_end(&mut bytes)? as u64 != padded(len) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        bytes.truncate(len as usize);
        Ok(bytes)
    }

    fn name(&mut self) -> io::Result<String> {
        let len = self.count()?;
        Ok(String::from_utf8_lossy(&self.padded_bytes(len)?).into_owned())
    }

    fn type_size(&mut self) -> io::Result<u64> {
        match self.number(4)? {
            1 | 2 | 7 => Ok(1),
            3 | 8 => Ok(2),
            4 | 5 | 9 => Ok(4),
            6 | 10 | 11 => Ok(8),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn skip_attributes(&mut self) -> io::Result<()> {
        for _ in 0..self.list()? {
            self.name()?;
            let bytes = self.type_size()?.saturating_mul(self.count()?);
            self.padded_bytes(bytes)?;
        }
        Ok(())
    }

    fn variable(&mut self, dimensions: &[u64], offset_width: usize) -> io::Result<Extent> {
        let name = self.name()?;
        let (mut values, mut has_records) = (1u64, false);
        for _ in 0..self.count()? {
            match *dimensions.get(self.count()? as usize).ok_or(io::ErrorKind::InvalidData)? {
                0 => has_records = true,
                len => values = values.saturating_mul(len),
            }
        }
        self.skip_attributes()?;
        let bytes = values.saturating_mul(self.type_size()?);
        self.count()?;
        Ok(Extent { name, begin: self.number(offset_width)?, bytes, has_records })
    }
}

/// Says why a file cannot be whole, unless it is or has another format.
pub fn check_whole(path: &Path) -> Result<(), String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let size = file.metadata().map_err(|error| error.to_string())?.len();
    let layout = Layout::read(&file).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData => {
            "the file is cut off or damaged within its header; copy it again".to_owned()
        }
        _ => error.to_string(),
    })?;
    let Some(layout) = layout else { return Ok(()) };
    let short = layout.variables.iter().filter(|variable| layout.end(variable) > size);
    let names: Vec<_> = short.clone().map(|variable| format!("`{}`", variable.name)).collect();
    match short.map(|variable| layout.end(variable)).max() {
        None => Ok(()),
        Some(end) => Err(format!(
            "the file is cut off at {size} of {end} bytes, so {} lack values; copy it again",
            names.join(", ")
        )),
    }
}

/// Drops all records but the first `records` of a NetCDF-3 file that nobody has open.
pub fn keep_records(path: &Path, records: u64) -> io::Result<()> {
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let mut layout = Layout::read(&file)?
        .ok_or_else(|| io::Error::other("it is not in the NetCDF-3 format of model output"))?;
    if records < layout.records {
        layout.records = records;
        file.write_all_at(&records.to_be_bytes()[8 - layout.width..], 4)?;
    }
    let ends = layout.variables.iter().map(|variable| layout.end(variable));
    match ends.max() {
        Some(end) if end > 0 && end < file.metadata()?.len() => file.set_len(end),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use netcdf::Options;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::testing::seeded;

    const FORMATS: [Options; 3] = [Options::empty(), Options::_64BIT_OFFSET, Options::_64BIT_DATA];

    /// A file with a constant and three records of two variables, one of which needs padding.
    fn sample(path: &Path, format: usize) -> netcdf::Result<Vec<u8>> {
        let mut file = netcdf::create_with(path, FORMATS.into_iter().nth(format).unwrap())?;
        file.add_attribute("title", "three")?;
        file.add_unlimited_dimension("time")?;
        file.add_dimension("x", 3)?;
        file.add_variable::<f32>("x", &["x"])?.put_attribute("units", "m")?;
        file.add_variable::<i16>("short", &["time", "x"])?;
        file.add_variable::<f64>("time", &["time"])?;
        file.enddef()?;
        file.variable_mut("time").unwrap().put_values(&[1.0, 2.0, 3.0], 0..3)?;
        file.close()?;
        Ok(std::fs::read(path).unwrap())
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_cut_anywhere_is_noticed(format in 0..FORMATS.len(), cut: Index) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let bytes = sample(file.path(), format).unwrap();
            prop_assert_eq!(check_whole(file.path()), Ok(()));
            std::fs::write(&file, &bytes[..cut.index(bytes.len())]).unwrap();
            prop_assert!(check_whole(file.path()).unwrap_err().contains("cut off"));
        }

        #[test]
        fn a_damaged_header_never_makes_the_file_grow(format in 0..FORMATS.len(), at: Index, byte: u8) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut bytes = sample(file.path(), format).unwrap();
            *at.get_mut(&mut bytes) = byte;
            std::fs::write(&file, &bytes).unwrap();
            if check_whole(file.path()).is_ok() && keep_records(file.path(), 1).is_ok() {
                prop_assert!(std::fs::read(&file).unwrap().len() <= bytes.len());
                prop_assert_eq!(check_whole(file.path()), Ok(()));
            }
        }
    }
}
