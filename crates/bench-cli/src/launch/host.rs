//! What the operating system says of this process and its node.

use std::fs;
use std::path::Path;

/// The value of `name` in a file of `name: value` lines.
fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) =
        text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_string())
}

pub fn cpu() -> String {
    field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_string())
}

/// The instruction set that the kernels choose at run time.
pub fn simd() -> &'static str {
    commlayer::simd::Cpu::detect().simd().name()
}

/// How many threads this process can run at once, given its binding and any quota.
pub fn parallelism() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The cores that this process may run on, as the kernel writes them: `0-3,8`.
pub fn binding() -> String {
    field("/proc/self/status", "Cpus_allowed_list")
        .unwrap_or_else(|| format!("0-{}", parallelism() - 1))
}

/// The cores that the node has.
pub fn cores() -> usize {
    let online = fs::read_to_string("/sys/devices/system/cpu/online");
    online.map_or_else(|_| parallelism(), |list| core_list(&list).len())
}

/// The cores of a list such as `0-3,8`.
pub fn core_list(list: &str) -> Vec<usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().collect()
}

/// The bytes that this node can still give, within the limits of a container or batch job.
pub fn memory() -> Option<u64> {
    let free = field("/proc/meminfo", "MemAvailable");
    let free = free.and_then(|text| crate::units::parse_bytes(&text).ok());
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().flat_map(|line| {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return Vec::new(),
        };
        let limit = |group: &Path| {
            fs::read_to_string(format!("{root}{}/{file}", group.display()))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Path::new(group).ancestors().filter_map(limit).collect::<Vec<u64>>()
    });
    limits.chain(free).min()
}

/// The bytes of address space that `ulimit -v` leaves this process.
pub fn address_space() -> Option<u64> {
    let limit = rustix::process::getrlimit(rustix::process::Resource::As).current?;
    let used =
        field("/proc/self/status", "VmSize").and_then(|text| crate::units::parse_bytes(&text).ok());
    Some(limit.saturating_sub(used.unwrap_or(0)))
}

/// The id that a batch system gave this job.
pub fn batch_job() -> Option<String> {
    let names = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID"];
    names.iter().find_map(|name| std::env::var(name).ok())
}

/// The thread count that the environment asks for. OpenMP's may be a list, outermost first.
pub fn threads_asked() -> Option<usize> {
    let count = |name: &&str| {
        let count: usize = std::env::var(name).ok()?.split(',').next()?.trim().parse().ok()?;
        (1..=1024).contains(&count).then_some(count)
    };
    ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"].iter().find_map(count)
}
