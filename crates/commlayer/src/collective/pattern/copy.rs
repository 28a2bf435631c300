//! Copies a row between an array and a message, whose alignments may differ.

/// `memcpy` copies up to this many bytes with vector instructions, and more with a string instruction.
const PIECE_BYTES: usize = 2048;

/// Whether the string instruction runs at half speed unless both rows have the same alignment. That
/// is so in AMD's family 19h. On Zen 5, it beats the vector instructions by a tenth at any alignment.
#[cfg(target_arch = "x86_64")]
fn minds_alignment() -> bool {
    static MINDS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        raw_cpuid::CpuId::new().get_feature_info().is_some_and(|cpu| cpu.family_id() == 0x19)
    });
    *MINDS
}

#[cfg(not(target_arch = "x86_64"))]
fn minds_alignment() -> bool {
    false
}

#[inline(always)]
pub(super) fn copy_row<T: Copy>(to: &mut [T], from: &[T]) {
    let is_aligned = to.as_ptr().addr() % 64 == from.as_ptr().addr() % 64;
    if size_of_val(from) <= PIECE_BYTES || is_aligned || !minds_alignment() {
        return to.copy_from_slice(from);
    }
    let piece = (PIECE_BYTES / size_of::<T>()).max(1);
    to.chunks_mut(piece).zip(from.chunks(piece)).for_each(|(to, from)| to.copy_from_slice(from));
}
