//! Hints to the memory system. They change no value.

/// Asks for the cache line of `values[index]` without waiting for it. Any index is harmless.
#[inline(always)]
pub(crate) fn prefetch(values: &[f64], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing and cannot fault, and all x86-64 processors have it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    _ = address;
}

/// Asks Linux for huge pages, with which strided access spends less on translating addresses.
/// It must come before the values are first written.
#[cfg(target_os = "linux")]
pub(crate) fn advise_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let bytes = size_of_val(values).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        let (pages, advice) = (start.wrapping_add(skipped), rustix::mm::Advice::LinuxHugepage);
        // SAFETY: the pages lie within `values`, and this advice leaves their contents alone.
        _ = unsafe { rustix::mm::madvise(pages.cast(), bytes, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages<T>(_: &mut [T]) {}
