//! Every metric: its type, its name in result files, and how a table writes its unit.

use super::{
    Candidate, LinkMatrix, Mean, Metric, PairTime, Phases, RankTime, SlowLink, SlowNode,
    TrafficMatrix,
};
use crate::units::{format_rate, format_seconds, percent};

macro_rules! metrics {
    ($($(#[$doc:meta])* $key:ident: $type:ty = $name:literal $(in $unit:ident)?;)*) => {$(
        $(#[$doc])*
        pub const $key: Metric<$type> = metrics!(@new $name $($unit)?);
    )*};
    (@new $name:literal) => { Metric::new($name) };
    (@new $name:literal $unit:ident) => { Metric::with_unit($name, $unit) };
}

// Of every row.
metrics! {
    /// What the busiest rank sends in one operation.
    MESSAGES: Mean = "messages";
    BYTES_SENT: Mean = "bytes_sent";
    /// The messages of all ranks that go to another node, in one operation.
    INTERNODE_MESSAGES: Mean = "internode_messages";
    SHARED_MESSAGES: usize = "shared_messages";
    /// The transport that `auto` or `measure` became.
    TRANSPORT_USED: String = "transport_used";
    HALO_TRANSPORT_USED: String = "halo_transport_used";
    /// The share of the sampled time in which a thread waited for a core.
    DISTURBED_SHARE: f64 = "disturbed_share" in percent;
}

// Of the workloads that are split into phases.
metrics! {
    PHASE_SECONDS: Phases = "phase_seconds";
    /// The share of the phases `pack` and `wait`.
    COMMUNICATION_SHARE: f64 = "communication_share" in percent;
    /// The part of the phase `wait` that is due to load imbalance: the mean wait of the ranks, less
    /// that of the rank which waited least.
    IDLE_SECONDS: f64 = "idle_seconds" in format_seconds;
}

// Rates.
metrics! {
    BYTES_PER_SECOND: f64 = "bytes_per_second" in format_rate;
    TOTAL_BYTES_PER_SECOND: f64 = "total_bytes_per_second" in format_rate;
    MESSAGES_PER_SECOND: f64 = "messages_per_second";
    CELL_UPDATES_PER_SECOND: f64 = "cell_updates_per_second";
    COLUMNS_PER_SECOND: f64 = "columns_per_second";
    MFLOPS: f64 = "mflops";
    DAYS_PER_DAY: f64 = "days_per_day";
    YEARS_PER_DAY: f64 = "years_per_day";
}

// Of single exchanges and collectives.
metrics! {
    ROUNDS: usize = "rounds";
    /// The share of a nonblocking collective's time that computing hides.
    OVERLAP_SHARE: f64 = "overlap_share" in percent;
    /// The time of one sample of `ghost`, and that time in units of its pause.
    WALL_SECONDS: f64 = "wall_seconds" in format_seconds;
    PAUSES: f64 = "pauses";
}

// Of the search for slow parts of a machine.
metrics! {
    /// The time of a typical rank or link.
    USUAL_SECONDS: f64 = "usual_seconds" in format_seconds;
    PAIRS: Vec<PairTime> = "pairs";
    PAIRS_LEFT_OUT: usize = "pairs_left_out";
    LINK_MATRIX: LinkMatrix = "link_matrix";
    SLOW_NODES: Vec<SlowNode> = "slow_nodes";
    SLOW_LINKS: Vec<SlowLink> = "slow_links";
    SLOW_RANKS: Vec<RankTime> = "slow_ranks";
    SLOWEST_RANKS: Vec<RankTime> = "slowest_ranks";
}

// Of a replayed pattern.
metrics! {
    TOTAL_MESSAGES: u64 = "total_messages";
    TOTAL_BYTES: u64 = "total_bytes";
    INTERNODE_BYTES: u64 = "internode_bytes";
    SELF_MESSAGES: u64 = "self_messages";
    COLLECTIVE_CALLS: usize = "collective_calls";
    COLLECTIVE_BYTES: u64 = "collective_bytes";
    TRAFFIC_MATRIX: TrafficMatrix = "traffic_matrix";
    /// The MPI calls of the replay, in words.
    CALLS: String = "calls";
    /// Whether those are the calls that the recorded program makes.
    IS_BASELINE: bool = "is_baseline";
    /// The share of the recorded run that MPI took, without the waiting for late ranks.
    RECORDED_MESSAGE_SHARE: f64 = "recorded_message_share" in percent;
    RECORDED_MPI_SHARE: f64 = "recorded_mpi_share" in percent;
}

// Of the choice that `tune` made.
metrics! {
    CANDIDATES: Vec<Candidate> = "candidates";
    /// How many candidates did not fit into the budget.
    UNTRIED: usize = "untried";
}

// Of transforms and models. The manual's page on each workload gives the units.
metrics! {
    CHECKSUM: String = "checksum";
    DAYS: f64 = "days";
    LEGENDRE_TABLES: bool = "legendre_tables";
    ROUNDTRIP_ERROR: f64 = "roundtrip_error";
    ADJOINT_ERROR: f64 = "adjoint_error";
    L1_ERROR: f64 = "l1_error";
    L2_ERROR: f64 = "l2_error";
    LINF_ERROR: f64 = "linf_error";
    MIN: f64 = "min";
    MAX: f64 = "max";
    MASS: f64 = "mass";
    MASS_CHANGE: f64 = "mass_change";
    TRACER_MASS_CHANGE: f64 = "tracer_mass_change";
    MEAN_DEPTH: f64 = "mean_depth";
    ENERGY: f64 = "energy";
    ENSTROPHY: f64 = "enstrophy";
    KINETIC_ENERGY_SPECTRUM: Vec<f64> = "kinetic_energy_spectrum";
    HEIGHT_MIN: f64 = "height_min";
    HEIGHT_MAX: f64 = "height_max";
    VORTICITY_MIN: f64 = "vorticity_min";
    VORTICITY_MAX: f64 = "vorticity_max";
    PS_MIN: f64 = "ps_min";
    PS_MAX: f64 = "ps_max";
    Q_MIN: f64 = "q_min";
    Q_MAX: f64 = "q_max";
    SPEED_MAX: f64 = "speed_max";
    WIND_MAX: f64 = "wind_max";
    SMALL_STEPS: usize = "small_steps";
    BAROCLINIC_SECONDS: f64 = "baroclinic_seconds" in format_seconds;
    BAROTROPIC_SECONDS: f64 = "barotropic_seconds" in format_seconds;
    ITERATIONS: usize = "iterations";
    /// The relative error of a test case of `pop`.
    ERROR: f64 = "error";
    HEAT_CHANGE: f64 = "heat_change";
    SALT_CHANGE: f64 = "salt_change";
    LAND_SHARE: f64 = "land_share" in percent;
    TIME: f64 = "time";
    GROWTH_RATE: f64 = "growth_rate";
    FREQUENCY: f64 = "frequency";
    HEAT_FLUX: f64 = "heat_flux";
    FREE_ENERGY: f64 = "free_energy";
    REDISTRIBUTIONS: u64 = "redistributions";
    BUFFER_BYTES: usize = "buffer_bytes";
    RESIDUAL: f64 = "residual";
}
