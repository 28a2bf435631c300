//! Opens a NetCDF file, or says what else the file is and how to convert it.

use std::fs::{File, TryLockError};
use std::io::Read;
use std::path::Path;

use crate::io::classic;
use crate::{Error, Result};

/// A GRIB message describes its grid within this many bytes of the file's start.
const HEAD: u64 = 1 << 16;

/// Opens a file that is whole.
pub fn open(path: &Path) -> Result<netcdf::File> {
    let refuse = |why: String| Error::Input(format!("{}: {why}", path.display()));
    classic::check_whole(path).map_err(refuse)?;
    // The library would take a relative path such as `http://x` for an address.
    let absolute = path.canonicalize().map_err(|error| refuse(error.to_string()))?;
    netcdf::open(&absolute).map_err(|error| {
        let unknown = || format!("it is cut off, damaged or not a NetCDF file ({error})");
        refuse(explain(&absolute).unwrap_or_else(unknown))
    })
}

fn explain(path: &Path) -> Option<String> {
    let (file, mut head) = (File::open(path).ok()?, Vec::new());
    (&file).take(HEAD).read_to_end(&mut head).ok()?;
    let packed = |kind: &str, tool: &str| {
        Some(format!("it is a {kind} file; unpack it with {tool} and give the NetCDF files in it"))
    };
    match &head[..] {
        [b'P', b'K', 3, 4, ..] => packed("zip", "unzip"),
        [0x1f, 0x8b, ..] => packed("gzip", "gunzip"),
        [b'B', b'Z', b'h', ..] => packed("bzip2", "bunzip2"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => packed("xz", "unxz"),
        _ if head.get(257..262) == Some(b"ustar") => packed("tar", "tar"),
        [0x89, b'H', b'D', b'F', ..] => matches!(
            file.try_lock_shared(),
            Err(TryLockError::WouldBlock)
        )
        .then(|| {
            "another program has it open for writing, so HDF5 has locked it; close it there, or \
                 set HDF5_USE_FILE_LOCKING=FALSE"
                .into()
        }),
        _ => {
            // A bulletin's header may come before the message.
            let start = head.windows(4).take(256).position(|word| word == b"GRIB")?;
            let operator = cdo_operator(&head[start..])?;
            Some(format!(
                "it is a GRIB file; convert it with `cdo -f nc {operator} IN.grib OUT.nc`"
            ))
        }
    }
}

/// What CDO must do to bring a GRIB message onto a grid that can be read.
fn cdo_operator(message: &[u8]) -> Option<&'static str> {
    let number = |at: usize, len: usize| {
        Some(message.get(at..at + len)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    };
    let (grid, is_reduced, is_vorticity_or_divergence) = match number(7, 1)? {
        // The product section says whether a grid section follows it.
        1 if number(15, 1)? & 0x80 == 0 => return Some("copy"),
        1 => {
            let grid = 8 + number(8, 3)?;
            let is_reduced = number(grid + 6, 2)? == 0xffff;
            (number(grid + 5, 1)?, is_reduced, matches!(number(16, 1)?, 138 | 155))
        }
        2 => {
            let section = |wanted: usize| {
                let next = |&at: &usize| Some(at + number(at, 4).filter(|&len| len > 0)?);
                std::iter::successors(Some(16), next).find(|&at| number(at + 4, 1) == Some(wanted))
            };
            let (grid, product) = (section(3)?, section(4)?);
            // Category 2 is momentum, in which 12 is the vorticity and 13 the divergence.
            let parameter = number(product + 9, 2)?;
            (number(grid + 12, 2)?, number(grid + 10, 1)? > 0, matches!(parameter, 0x20c | 0x20d))
        }
        _ => return None,
    };
    // Grid 0 is regular, 4 (in edition 1) and 40 are Gaussian, and 50 is spherical harmonics.
    Some(match grid {
        50 if is_vorticity_or_divergence => "sp2gp -dv2uv",
        50 => "sp2gp",
        0 if is_reduced => "setgridtype,regular",
        0 | 4 | 40 => "copy",
        _ => "remapnn,r360x180",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn says(bytes: &[u8]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        open(file.path()).map(drop).unwrap_err().to_string()
    }

    /// A message of edition 1 with a product section of 28 bytes.
    fn grib1(parameter: u8, grid: u8, columns: [u8; 2]) -> Vec<u8> {
        let mut message = [b"GRIB\0\0\0\x01".as_slice(), &[0; 60]].concat();
        (message[10], message[15], message[16], message[41]) = (28, 0x80, parameter, grid);
        message[42..44].copy_from_slice(&columns);
        message
    }

    /// A message of edition 2 with sections 1, 3 and 4, of 20 bytes each.
    fn grib2(parameter: u8, grid: u8, list: u8) -> Vec<u8> {
        let mut message = [b"GRIB\0\0\0\x02".as_slice(), &[0; 68]].concat();
        for (at, section) in [(16, 1), (36, 3), (56, 4)] {
            (message[at + 3], message[at + 4]) = (20, section);
        }
        (message[46], message[49], message[65], message[66]) = (list, grid, 2, parameter);
        message
    }

    #[test]
    fn another_format_gets_the_command_that_suits_it() {
        for (bytes, way_out) in [
            (b"PK\x03\x04 and so on".to_vec(), "unzip"),
            (grib1(131, 0, [0, 144]), "cdo -f nc copy"),
            (grib1(131, 0, [255, 255]), "setgridtype,regular"),
            (grib1(131, 4, [255, 255]), "cdo -f nc copy"),
            (grib1(129, 50, [0, 20]), "cdo -f nc sp2gp IN"),
            (grib1(138, 50, [0, 20]), "sp2gp -dv2uv"),
            (grib2(2, 40, 0), "cdo -f nc copy"),
            (grib2(2, 40, 2), "cdo -f nc copy"),
            (grib2(13, 50, 0), "sp2gp -dv2uv"),
            (grib2(2, 101, 0), "remapnn"),
        ] {
            assert!(says(&bytes).contains(way_out), "{way_out}: {}", says(&bytes));
        }
    }
}
