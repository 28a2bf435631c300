//! Hints to the memory system. They change no value.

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
