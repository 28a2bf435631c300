//! Builds the recorder's C library for the program's own MPI, and keeps it for later runs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use commlayer::Launch;

use super::Request;
use crate::error::{Error, Result};

/// The first includes the others.
const SOURCES: [(&str, &str); 7] = [
    ("recorder.c", include_str!("library/recorder.c")),
    ("calls.h", include_str!("library/calls.h")),
    ("describe.h", include_str!("library/describe.h")),
    ("groups.h", include_str!("library/groups.h")),
    ("ledger.h", include_str!("library/ledger.h")),
    ("requests.h", include_str!("library/requests.h")),
    ("session.h", include_str!("library/session.h")),
];
/// Shows which MPI a compiler links.
const PROBE: &str = "#include <mpi.h>\nint probe(void) { return MPI_Finalize(); }\n";
/// Tried in this order, after `$MPICC`. On a Cray, `cc` is the MPI compiler.
const COMPILERS: [&str; 6] = ["mpicc", "mpicc.openmpi", "mpicc.mpich", "mpiicx", "mpiicc", "cc"];

/// Shared libraries by name, with their paths.
type Libraries = BTreeMap<String, String>;

/// The path of the library. `scratch` is a folder that lasts as long as the program.
pub fn provide(request: &Request, scratch: &Path) -> Result<PathBuf> {
    let needed = mpi_of_command(request)?;
    let name = format!("recorder-{:08x}.so", fingerprint(request, &needed));
    let kept = cache().map(|folder| folder.join(&name));
    if let Some(kept) = kept.as_ref().filter(|kept| kept.is_file()) {
        return Ok(kept.clone());
    }
    // The ranks that find no library take turns, so that only the first builds it. Where the lock
    // does not reach other nodes, each node builds the same file.
    let lock = kept.as_ref().and_then(|kept| File::create(kept.with_extension("lock")).ok());
    let Some((kept, lock)) = kept.zip(lock) else { return build(request, &needed, scratch) };
    _ = lock.lock();
    if !kept.is_file() {
        let built = build(request, &needed, scratch)?;
        let bytes = fs::read(&built).map_err(Error::failed)?;
        if halospec::io::files::write_atomically(&kept, &bytes).is_err() {
            return Ok(built);
        }
    }
    Ok(kept)
}

/// The folder for built libraries, if there can be one whose name fits in `LD_PRELOAD`.
fn cache() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|p| p.is_absolute());
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("halospec");
    let fits = !folder.to_string_lossy().contains([' ', ':']);
    (fits && fs::create_dir_all(&folder).is_ok()).then_some(folder)
}

/// Covers all that decides what [`build`] makes.
fn fingerprint(request: &Request, needed: &Libraries) -> u32 {
    let dated = |path: &String| {
        (fs::canonicalize(path).ok(), fs::metadata(path).and_then(|found| found.modified()).ok())
    };
    let files: Vec<_> = needed.values().map(dated).collect();
    let guesses = needed.is_empty().then(|| (std::env::var_os("PATH"), launcher_is_open_mpi()));
    let choices = (std::env::consts::ARCH, &request.mpicc, std::env::var_os("MPICC"));
    crc32fast::hash(format!("{SOURCES:?} {files:?} {guesses:?} {choices:?}").as_bytes())
}

/// `None` where the launcher may serve any MPI.
fn launcher_is_open_mpi() -> Option<bool> {
    match Launch::detect()?.variable {
        "OMPI_COMM_WORLD_SIZE" => Some(true),
        _ => std::env::var_os("MPI_LOCALNRANKS").map(|_| false),
    }
}

/// The MPI libraries of the first word that has any, as in `numactl -l ./app`. A script has none.
fn mpi_of_command(Request { words, .. }: &Request) -> Result<Libraries> {
    for (at, word) in words.iter().enumerate() {
        let Some(path) = find_program(word).filter(|path| is_elf(path)) else { continue };
        match libraries(&path) {
            Some(all) if all.is_empty() && at == 0 => {
                return Err(Error::input(format!(
                    "{} is linked statically, so the recorder cannot intercept its MPI calls; \
                     link the program with the shared MPI library",
                    word.display()
                )));
            }
            Some(all) if !mpi_among(&all).is_empty() => return Ok(mpi_among(&all)),
            _ => {}
        }
    }
    Ok(Libraries::new())
}

fn find_program(word: &OsStr) -> Option<PathBuf> {
    if word.as_encoded_bytes().contains(&b'/') {
        return Some(PathBuf::from(word)).filter(|path| path.is_file());
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(word)).find(|path| path.is_file())
}

fn is_elf(path: &Path) -> bool {
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\x7fELF"
}

/// What `ldd` lists, unless there is no `ldd`.
fn libraries(path: &Path) -> Option<Libraries> {
    let listed = Command::new("ldd").arg(path).output().ok()?.stdout;
    let library = |line: &str| {
        let (name, place) = line.trim().split_once(" => ")?;
        Some((name.into(), place.split(" (0x").next()?.into()))
    };
    Some(String::from_utf8_lossy(&listed).lines().filter_map(library).collect())
}

fn mpi_among(all: &Libraries) -> Libraries {
    all.clone().into_iter().filter(|(name, _)| name.starts_with("libmpi")).collect()
}

fn build(request: &Request, needed: &Libraries, scratch: &Path) -> Result<PathBuf> {
    for (name, text) in SOURCES.into_iter().chain([("probe.c", PROBE)]) {
        fs::write(scratch.join(name), text).map_err(|cause| {
            Error::failed(format!(
                "cannot write the recorder's source files in {}: {cause}; set TMPDIR to a folder \
                 that has free space",
                scratch.display()
            ))
        })?;
    }
    let fits = |compiler: &PathBuf| {
        let Ok(probe) = compile(compiler, &scratch.join("probe.c")) else { return false };
        let linked = libraries(&probe).unwrap_or_default();
        let is_open_mpi = linked.keys().any(|name| name.starts_with("libopen-pal"));
        match needed.is_empty() {
            true => launcher_is_open_mpi().is_none_or(|launcher| launcher == is_open_mpi),
            false => mpi_among(&linked).keys().any(|name| needed.contains_key(name)),
        }
    };
    let usual = std::env::var_os("MPICC").map(PathBuf::from).into_iter();
    let mut usual = usual.chain(COMPILERS.map(PathBuf::from));
    let compiler = request.mpicc.clone().or_else(|| usual.find(fits)).ok_or_else(|| {
        let library = needed.keys().next().map_or("the program's MPI", String::as_str);
        Error::input(format!(
            "the recorder must be compiled for {library}, but no C compiler for that MPI library \
             was found; load the environment module of that library, or name its compiler with \
             --mpicc"
        ))
    })?;
    compile(&compiler, &scratch.join(SOURCES[0].0)).map_err(|cause| {
        Error::input(format!(
            "cannot build the recorder with {}; use --mpicc to name the C compiler of the \
             program's MPI library. The build failed with this message: {cause}",
            compiler.display()
        ))
    })
}

/// Makes a shared library beside `source`, or gives the compiler's first complaints.
fn compile(compiler: &Path, source: &Path) -> std::result::Result<PathBuf, String> {
    let library = source.with_extension("so");
    let mut command = Command::new(compiler);
    command.args(["-std=gnu11", "-O1", "-shared", "-fPIC", "-pthread", "-o"]);
    let done = command.args([&library, source]).arg("-ldl").output().map_err(|e| e.to_string())?;
    let complaints = String::from_utf8_lossy(&done.stderr);
    let complaints = Vec::from_iter(complaints.lines().take(5)).join("\n");
    if done.status.success() { Ok(library) } else { Err(complaints) }
}
