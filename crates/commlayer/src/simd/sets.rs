//! The instruction sets, on top of pulp. A value of one of its types proves that the CPU has them.

use bytemuck::{cast_slice, cast_slice_mut};

use super::MAX_LANES;

/// The proof of one instruction set.
#[derive(Clone, Copy, Debug)]
pub enum Proof {
    /// Plain arithmetic needs none.
    Scalar,
    /// Arm's NEON.
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// x86's AVX2 and FMA.
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    /// x86's AVX-512.
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
}

/// One of pulp's instruction sets, and the shuffles that pulp has no portable name for.
pub trait InstructionSet: pulp::Simd {
    /// Without the instruction, a fused multiply-add is a slow library call.
    const HAS_FMA: bool = true;

    /// # Safety
    /// The CPU must have these instructions.
    unsafe fn assume() -> Self;

    /// # Safety
    /// As for [`Vector::stream`](super::Vector::stream).
    #[inline(always)]
    unsafe fn stream(self, value: Self::f64s, place: *mut Self::f64s) {
        // SAFETY: the caller's.
        unsafe { place.write(value) };
    }

    /// Reads as many `values` as there are. Two lanes of `f32` also serve for one of `f64`.
    ///
    /// On x86, pulp's own version calls a function for each length.
    #[inline(always)]
    fn load_some(self, values: &[f32]) -> Self::f32s {
        self.partial_load_f32s(values)
    }

    /// The reverse of [`Self::load_some`]. AVX2 keeps pulp's version, since its masked store is slow on AMD.
    #[inline(always)]
    fn store_some(self, values: &mut [f32], vector: Self::f32s) {
        self.partial_store_f32s(values, vector);
    }

    #[inline(always)]
    fn interleave(self, a: Self::f64s, b: Self::f64s) -> [Self::f64s; 2] {
        let mut both = [a, b];
        let values: &mut [f64] = cast_slice_mut(&mut both);
        for lane in (0..Self::F64_LANES).step_by(2) {
            values.swap(lane + 1, Self::F64_LANES + lane);
        }
        both
    }

    #[inline(always)]
    fn interleave_singles(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let mut both = [a, b];
        let values: &mut [f32] = cast_slice_mut(&mut both);
        for lane in (0..Self::F32_LANES).step_by(2) {
            values.swap(lane + 1, Self::F32_LANES + lane);
        }
        both
    }

    #[inline(always)]
    fn zip(self, a: Self::f64s, b: Self::f64s) -> [Self::f64s; 2] {
        let (old, mut halves) = ([a, b], [a, b]);
        let old: &[f64] = cast_slice(&old);
        for (lane, pair) in cast_slice_mut::<_, [f64; 2]>(&mut halves).iter_mut().enumerate() {
            *pair = [old[lane], old[Self::F64_LANES + lane]];
        }
        halves
    }

    /// `None` unless one instruction does it.
    #[inline(always)]
    fn no_larger_than(self, _: Self::f64s, _: Self::f64s) -> Option<Self::f64s> {
        None
    }

    #[inline(always)]
    fn predecessors(self, before: Self::f64s, a: Self::f64s) -> Self::f64s {
        let both = [before, a];
        let values: &[f64] = cast_slice(&both);
        bytemuck::pod_read_unaligned(cast_slice(&values[Self::F64_LANES - 1..][..Self::F64_LANES]))
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [Self::f64s; MAX_LANES]) {
        let values: &mut [f64] = cast_slice_mut(rows);
        for i in 0..Self::F64_LANES {
            for j in 0..i {
                values.swap(i * Self::F64_LANES + j, j * Self::F64_LANES + i);
            }
        }
    }
}

impl InstructionSet for pulp::Scalar128b {
    const HAS_FMA: bool = false;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self
    }
}

#[cfg(target_arch = "aarch64")]
impl InstructionSet for pulp::aarch64::Neon {
    #[inline(always)]
    unsafe fn assume() -> Self {
        // SAFETY: the caller's.
        unsafe { Self::new_unchecked() }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm256_maskload_ps, _mm512_mask_storeu_ps, _mm512_maskz_loadu_ps};

    use bytemuck::cast;

    use super::{InstructionSet, MAX_LANES};

    /// Selects the first `count` lanes of 16.
    #[inline(always)]
    fn first_of_sixteen(count: usize) -> u16 {
        ((1u32 << count.min(16)) - 1) as u16
    }

    impl InstructionSet for pulp::x86::V3 {
        #[inline(always)]
        unsafe fn assume() -> Self {
            // SAFETY: the caller's.
            unsafe { Self::new_unchecked() }
        }

        #[inline(always)]
        unsafe fn stream(self, value: Self::f64s, place: *mut Self::f64s) {
            // SAFETY: the caller's, and `self` proves that the CPU has AVX.
            unsafe { std::arch::x86_64::_mm256_stream_pd(place.cast(), cast(value)) };
        }

        #[inline(always)]
        fn load_some(self, values: &[f32]) -> Self::f32s {
            let count = self.avx._mm256_set1_epi32(values.len().min(8) as i32);
            let mask = self.avx2._mm256_cmpgt_epi32(count, cast([0, 1, 2, 3, 4, 5, 6, 7]));
            // SAFETY: only the lanes within `values` are read, and `self` proves that the CPU has AVX.
            cast(unsafe { _mm256_maskload_ps(values.as_ptr(), mask) })
        }

        #[inline(always)]
        fn interleave(self, a: Self::f64s, b: Self::f64s) -> [Self::f64s; 2] {
            let (avx, a, b) = (self.avx, cast(a), cast(b));
            [cast(avx._mm256_unpacklo_pd(a, b)), cast(avx._mm256_unpackhi_pd(a, b))]
        }

        #[inline(always)]
        fn interleave_singles(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
            let (avx, a, b) = (self.avx, cast(a), cast(b));
            cast([
                avx._mm256_blend_ps::<0xaa>(a, avx._mm256_moveldup_ps(b)),
                avx._mm256_blend_ps::<0x55>(b, avx._mm256_movehdup_ps(a)),
            ])
        }

        #[inline(always)]
        fn zip(self, a: Self::f64s, b: Self::f64s) -> [Self::f64s; 2] {
            let [even, odd] = cast(self.interleave(a, b));
            cast([
                self.avx._mm256_permute2f128_pd::<0x20>(even, odd),
                self.avx._mm256_permute2f128_pd::<0x31>(even, odd),
            ])
        }

        #[inline(always)]
        fn predecessors(self, before: Self::f64s, a: Self::f64s) -> Self::f64s {
            let middle = self.avx._mm256_permute2f128_pd::<0x21>(cast(before), cast(a));
            cast(self.avx._mm256_shuffle_pd::<0b0101>(middle, cast(a)))
        }

        #[inline(always)]
        fn transpose(self, rows: &mut [Self::f64s; MAX_LANES]) {
            let top = self.interleave(rows[0], rows[1]);
            let bottom = self.interleave(rows[2], rows[3]);
            for i in 0..2 {
                let (a, b) = (cast(top[i]), cast(bottom[i]));
                rows[i] = cast(self.avx._mm256_permute2f128_pd::<0x20>(a, b));
                rows[i + 2] = cast(self.avx._mm256_permute2f128_pd::<0x31>(a, b));
            }
        }
    }

    impl InstructionSet for pulp::x86::V4 {
        #[inline(always)]
        unsafe fn assume() -> Self {
            // SAFETY: the caller's.
            unsafe { Self::new_unchecked() }
        }

        #[inline(always)]
        unsafe fn stream(self, value: Self::f64s, place: *mut Self::f64s) {
            // SAFETY: the caller's, and `self` proves that the CPU has AVX-512.
            unsafe { std::arch::x86_64::_mm512_stream_pd(place.cast(), cast(value)) };
        }

        #[inline(always)]
        fn load_some(self, values: &[f32]) -> Self::f32s {
            // SAFETY: only the lanes within `values` are read, and `self` proves that the CPU has AVX-512.
            cast(unsafe { _mm512_maskz_loadu_ps(first_of_sixteen(values.len()), values.as_ptr()) })
        }

        #[inline(always)]
        fn store_some(self, values: &mut [f32], vector: Self::f32s) {
            let mask = first_of_sixteen(values.len());
            // SAFETY: as in `load_some`.
            unsafe { _mm512_mask_storeu_ps(values.as_mut_ptr(), mask, cast(vector)) };
        }

        #[inline(always)]
        fn interleave(self, a: Self::f64s, b: Self::f64s) -> [Self::f64s; 2] {
            let (avx, a, b) = (self.avx512f, cast(a), cast(b));
            [cast(avx._mm512_unpacklo_pd(a, b)), cast(avx._mm512_unpackhi_pd(a, b))]
        }

        #[inline(always)]
        fn interleave_singles(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
            let (avx, a, b) = (self.avx512f, cast(a), cast(b));
            cast([
                avx._mm512_mask_moveldup_ps(a, 0xaaaa, b),
                avx._mm512_mask_movehdup_ps(b, 0x5555, a),
            ])
        }

        #[inline(always)]
        fn zip(self, a: Self::f64s, b: Self::f64s) -> [Self::f64s; 2] {
            let (avx, a, b) = (self.avx512f, cast(a), cast(b));
            cast([
                avx._mm512_permutex2var_pd(a, cast([0u64, 8, 1, 9, 2, 10, 3, 11]), b),
                avx._mm512_permutex2var_pd(a, cast([4u64, 12, 5, 13, 6, 14, 7, 15]), b),
            ])
        }

        #[inline(always)]
        fn predecessors(self, before: Self::f64s, a: Self::f64s) -> Self::f64s {
            cast(self.avx512f._mm512_alignr_epi64::<7>(cast(a), cast(before)))
        }

        #[inline(always)]
        fn no_larger_than(self, a: Self::f64s, limit: Self::f64s) -> Option<Self::f64s> {
            // SAFETY: `self` proves that the CPU has AVX-512DQ.
            Some(cast(unsafe {
                std::arch::x86_64::_mm512_range_pd::<0b0010>(cast(a), cast(limit))
            }))
        }

        #[inline(always)]
        fn transpose(self, rows: &mut [Self::f64s; MAX_LANES]) {
            for i in [0, 2, 4, 6] {
                [rows[i], rows[i + 1]] = self.interleave(rows[i], rows[i + 1]);
            }
            // The even and the odd quarters of two rows, first two apart and then four.
            for (i, j) in [(0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7)] {
                let (a, b) = (cast(rows[i]), cast(rows[j]));
                rows[i] = cast(self.avx512f._mm512_shuffle_f64x2::<0x88>(a, b));
                rows[j] = cast(self.avx512f._mm512_shuffle_f64x2::<0xdd>(a, b));
            }
        }
    }
}
