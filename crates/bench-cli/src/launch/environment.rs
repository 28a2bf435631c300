//! The environment variables that steer MPI and threads, without any that may hold a secret.

use std::collections::BTreeMap;

/// Names that start with one of these are recorded.
const STEERING: &[&str] = &[
    "OMPI_MCA_",
    "UCX_",
    "FI_",
    "MPICH_",
    "MPIR_CVAR_",
    "I_MPI_",
    "MV2_",
    "MVP_",
    "UCC_",
    "HCOLL_",
    "SHARP_",
    "PSM2_",
    "PSM3_",
    "SHMEM_",
    "SMA_",
    "OMP_",
    "RAYON_",
    "KMP_AFFINITY",
    "GOMP_CPU_AFFINITY",
];

/// What launchers set for their own use. It changes with every launch, and includes their
/// addresses and the job's key.
const OF_THE_LAUNCHER: &[&str] = &[
    "OMPI_MCA_ORTE_",
    "OMPI_MCA_ESS",
    "OMPI_MCA_PMIX",
    "OMPI_MCA_INITIAL_WDIR",
    "OMPI_MCA_NUM_PROCS",
    "OMPI_MCA_CPU_TYPE",
    "OMPI_MCA_SHMEM_RUNTIME_QUERY_HINT",
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
    "I_MPI_INFO_",
];

/// A variable is left out if its name or value has one of these. `ENV_LIST`, `_ARGS` and `_AGENT`
/// pass on other variables or whole commands.
const SUSPECT: &[&str] = &[
    "KEY", "TOKEN", "SECRET", "PASS", "PWD", "CRED", "AUTH", "COOKIE", "CERT", "PRIVATE",
    "LICENSE", "ENV_LIST", "_ARGS", "_AGENT", "://", "UUID",
];

/// Words of real settings that happen to contain a suspect one.
const HARMLESS: &[&str] = &["PASSIVE", "BYPASS", "CREDIT", "PKEY"];

/// This process's variables that steer MPI and threads.
pub fn steering() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let all = std::env::vars_os().filter_map(as_text);
    all.filter(|(name, value)| is_recorded(name, value)).collect()
}

fn is_recorded(name: &str, value: &str) -> bool {
    let line = format!("{name}={value}").to_uppercase();
    let line = HARMLESS.iter().fold(line, |line, word| line.replace(word, ""));
    STEERING.iter().any(|start| name.starts_with(start))
        && !OF_THE_LAUNCHER.iter().any(|start| line.starts_with(start))
        && !SUSPECT.iter().any(|word| line.contains(word))
        && !has_login(value)
}

/// Whether a value holds `user@host`. Intel's `0-100@16` and UCC's `allreduce:@ring` do not.
fn has_login(value: &str) -> bool {
    let ends_word = |letter: char| !letter.is_alphanumeric();
    value.match_indices('@').any(|(at, _)| {
        let before = value[..at].rsplit(ends_word).next().unwrap_or_default();
        let after = value[at + 1..].split(ends_word).next().unwrap_or_default();
        !before.is_empty() && [before, after].iter().any(|word| word.contains(char::is_alphabetic))
    })
}

#[cfg(test)]
mod tests {
    use super::is_recorded;

    #[test]
    fn settings_are_kept_and_secrets_are_not() {
        let is_kept = |line: &str| line.split_once('=').is_some_and(|(a, b)| is_recorded(a, b));
        for line in [
            "OMPI_MCA_btl=self,tcp",
            "UCX_TLS=rc",
            "OMP_WAIT_POLICY=passive",
            "I_MPI_ADJUST_ALLREDUCE=4:0-100@16;3",
            "UCC_TL_UCP_TUNE=allreduce:0-4k:@knomial",
            "HCOLL_ENABLE_SHARP=3",
            "PSM3_FLOW_CREDITS=64",
            "MVP_ENABLE_AFFINITY=0",
        ] {
            assert!(is_kept(line), "{line}");
        }
        let left_out = [
            "HOME=/root",
            "PSM3_UUID=1a2b",
            "I_MPI_HYDRA_HOST=me1@10.0.0.1",
            "FIREBASE_URL=x",
            "OMPI_MCA_orte_precondition_transports=1a2b",
            "OMPI_MCA_mca_base_env_list=A=b",
            "I_MPI_AUTH_METHOD=x",
            "UCX_api_token=x",
            "FI_PROXY=https://a:b@c",
            "MPICH_EXTRA=--password x",
        ];
        for line in left_out {
            assert!(!is_kept(line), "{line}");
        }
    }
}
