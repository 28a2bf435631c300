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
    "SHMEM_",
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
    "I_MPI_HYDRA_UUID",
    "FI_PSM2_UUID",
    "FI_PSM3_UUID",
    "FI_OPX_UUID",
];

/// A variable is left out if its name or value has one of these. `ENV_LIST`, `_ARGS` and `_AGENT`
/// pass on other variables or whole commands, and `@` marks a login in an address.
const SUSPECT: &[&str] = &[
    "KEY", "TOKEN", "SECRET", "PASS", "PWD", "CRED", "AUTH", "COOKIE", "CERT", "PRIVATE",
    "LICENSE", "ENV_LIST", "_ARGS", "_AGENT", "://", "@",
];

/// This process's variables that steer MPI and threads.
pub fn steering() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let all = std::env::vars_os().filter_map(as_text);
    all.filter(|(name, value)| is_recorded(name, value)).collect()
}

fn is_recorded(name: &str, value: &str) -> bool {
    let line = format!("{name}={value}").to_uppercase().replace("PASSIVE", "");
    STEERING.iter().any(|start| name.starts_with(start))
        && !OF_THE_LAUNCHER.iter().any(|start| line.starts_with(start))
        && !SUSPECT.iter().any(|word| line.contains(word))
}

#[cfg(test)]
mod tests {
    use super::is_recorded;

    #[test]
    fn settings_are_kept_and_secrets_are_not() {
        let is_kept = |line: &str| line.split_once('=').is_some_and(|(a, b)| is_recorded(a, b));
        for line in ["OMPI_MCA_btl=self,tcp", "UCX_TLS=rc", "OMP_WAIT_POLICY=passive"] {
            assert!(is_kept(line), "{line}");
        }
        let left_out = [
            "HOME=/root",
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
