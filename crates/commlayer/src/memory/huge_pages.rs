//! A hint to the memory system. It changes no value.

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Asks Linux to back `values` with huge pages, with which strided access spends less on translating
/// addresses. Call it before they are first written. Elsewhere, or if Linux declines, it does nothing.
pub fn advise_huge_pages<T>(values: &mut [T]) {
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let bytes = size_of_val(values).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the pages lie within `values`, and this advice leaves their contents alone.
        #[cfg(target_os = "linux")]
        let _ = unsafe {
            let advice = rustix::mm::Advice::LinuxHugepage;
            rustix::mm::madvise(start.add(skipped).cast(), bytes, advice)
        };
    }
}
