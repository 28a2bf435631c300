//! One file written and read by all ranks.

use crate::{assert_says, strictly};
use commlayer::{Comm, ParallelFile};
use std::path::PathBuf;

fn check_file(comm: Comm) {
    let folder = (comm.rank() == 0).then(|| tempfile::tempdir().unwrap());
    let path = folder.as_ref().map(|folder| folder.path().join("data"));
    let path: PathBuf = comm.broadcast_value(0, path.as_ref()).unwrap();
    assert_says(ParallelFile::open(&comm, &path), "cannot open");

    // The first two ranks take turns by the byte, and the third has nothing.
    let rank = comm.rank() as u64;
    let places = (rank..10).step_by(2).filter(|_| rank < 2);
    let extents = Vec::from_iter(places.clone().map(|at| at..at + 1));
    let bytes = Vec::from_iter(places.map(|at| b'a' + at as u8));
    let mut file = ParallelFile::create(&comm, &path).unwrap();
    file.write(&extents, &bytes).unwrap();
    file.close().unwrap();
    assert_eq!(std::fs::read(&path).unwrap(), b"abcdefghij");

    let mut file = ParallelFile::open(&comm, &path).unwrap();
    let mut read = [0; 3];
    file.read(&[rank..rank + 1, 7..9], &mut read).unwrap();
    assert_eq!(read, [b'a' + rank as u8, b'h', b'i']);
    assert_says(file.read(&[0..1, 7 + rank..9 + rank], &mut read), "it has 10 bytes");
    assert_says(file.read(&[4..6, 0..1], &mut read), "must ascend");
    file.close().unwrap();
}

#[test]
fn ranks_share_a_file_in_strict_mode() {
    strictly(3, check_file);
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_share_a_file_on_mpi() {
    crate::on_mpi(&[3], check_file);
}

#[cfg(feature = "mpi")]
#[test]
fn a_size_limit_fails_the_write_on_mpi() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    crate::on_mpi(&[2], |comm| {
        let folder = tempfile::tempdir().unwrap();
        let path: PathBuf = comm.broadcast_value(0, Some(&folder.path().join("data"))).unwrap();
        let mut file = ParallelFile::create(&comm, &path).unwrap();
        let before = getrlimit(Resource::Fsize);
        setrlimit(Resource::Fsize, Rlimit { current: Some(1500), ..before }).unwrap();
        let start = 1000 * comm.rank() as u64;
        let outcome = file.write(std::slice::from_ref(&(start..start + 1000)), &[7; 1000]);
        setrlimit(Resource::Fsize, before).unwrap();
        assert_says(outcome, "the file size limit is 1500");
        file.close().unwrap();
    });
}
