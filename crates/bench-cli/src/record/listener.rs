//! The socket on which the preloaded library reports, and the thread that serves it.

use std::io::{self, BufReader};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use super::ranks::{Job, Words};
use super::{Request, summary};
use crate::error::{Error, Result};
use crate::files;

// The first word on a connection. The same numbers are in library/session.h.
const STARTED: u64 = 1;
const WRONG_LIBRARY: u64 = 2;
const LEDGERS: u64 = 3;

/// The last that was heard of the program.
pub enum Heard {
    Nothing,
    /// The path of the MPI library that the program has loaded.
    WrongLibrary(String),
    Started {
        rank: u64,
    },
    /// Whether the recording was written.
    Ledgers(Result<()>),
}

pub struct Listener {
    address: PathBuf,
    thread: JoinHandle<Heard>,
}

impl Listener {
    /// Listens in `folder`, which only this user can enter.
    pub fn start(folder: &Path, request: &Request) -> Result<Self> {
        let address = folder.join("socket");
        let socket = UnixListener::bind(&address).map_err(|cause| {
            let address = address.display();
            Error::input(format!(
                "cannot create the socket {address}, through which the recorder sends its data: \
                 {cause}; set TMPDIR to a short path on a local file system"
            ))
        })?;
        let output = request.output.clone();
        let program = Path::new(&request.words[0]).file_name().unwrap_or_default();
        let program = program.to_string_lossy().into_owned();
        let thread = std::thread::spawn(move || {
            let calls =
                socket.incoming().map_while(|line| serve(line.ok()?, &program, &output).ok());
            calls.last().unwrap_or(Heard::Nothing)
        });
        Ok(Self { address, thread })
    }

    pub fn address(&self) -> &Path {
        &self.address
    }

    /// Call it once the program has ended.
    pub fn finish(self) -> Heard {
        // A call without a word ends the thread, unless that has ended already.
        let is_ending = UnixStream::connect(&self.address).is_ok() || self.thread.is_finished();
        let lost = || {
            Heard::Ledgers(Err(Error::failed(
                "the recording may not have been saved, because the socket or the thread that \
                 receives its data was lost; record again, and make sure that nothing deletes \
                 files in TMPDIR during the run",
            )))
        };
        is_ending.then(|| self.thread.join().ok()).flatten().unwrap_or_else(lost)
    }
}

/// The program waits until the line is closed, so the file is whole before any rank can exit.
fn serve(line: UnixStream, program: &str, output: &Path) -> io::Result<Heard> {
    let mut words = Words(BufReader::new(line));
    match words.word()? {
        STARTED => Ok(Heard::Started { rank: words.word()? }),
        WRONG_LIBRARY => Ok(Heard::WrongLibrary(words.text()?)),
        LEDGERS => {
            let recording = summary::of(Job::read(&mut words)?, program);
            Ok(Heard::Ledgers(files::write_or_print(output, &recording.to_json())))
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
