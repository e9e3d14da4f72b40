//! [`Floats`] in AVX2 and AVX-512.

use std::arch::x86_64::{
    _mm256_castps_si256 as bits_256, _mm256_castsi256_ps as cast_256, _mm512_castps_si512 as bits_512,
    _mm512_castsi512_ps as cast_512, *,
};
use std::mem::transmute;
use std::ops::{Add, Div, Mul, Sub};

use super::Floats;

// SAFETY: any eight i32 are such a register.
const LANES_8: __m256i = unsafe { transmute([0, 1, 2, 3, 4, 5, 6, 7]) };
// SAFETY: any sixteen i32 are such a register.
const LANES_16: __m512i = unsafe { transmute([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) };

#[derive(Clone, Copy)]
pub struct Avx2(__m256);

arithmetic! { Avx2:
    Add add(a, b) _mm256_add_ps(a, b);
    Sub sub(a, b) _mm256_sub_ps(a, b);
    Mul mul(a, b) _mm256_mul_ps(a, b);
    Div div(a, b) _mm256_div_ps(a, b);
}

impl Floats for Avx2 {
    const WIDTH: usize = 8;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller has the instruction.
        Self(unsafe { _mm256_set1_ps(value) })
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller has the instruction, and a whole vector there.
        Self(unsafe { _mm256_loadu_ps(from) })
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        // SAFETY: the caller has the instructions, and the mask keeps the load to its `count` values.
        Self(unsafe { _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), LANES_8)) })
    }

    #[inline(always)]
    fn first(self) -> f32 {
        // SAFETY: `self` exists.
        unsafe { _mm256_cvtss_f32(self.0) }
    }

    #[inline(always)]
    fn swap(self, distance: usize) -> Self {
        // SAFETY: `self` exists.
        Self(unsafe { _mm256_permutevar8x32_ps(self.0, _mm256_xor_si256(_mm256_set1_epi32(distance as i32), LANES_8)) })
    }

    methods! {
        mul_add(a, b, c) _mm256_fmadd_ps(a, b, c);
        if_differs(a, b, then, otherwise) _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps::<_CMP_NEQ_UQ>(a, b));
        max(a, b) _mm256_max_ps(a, b);
        and(a, b) _mm256_and_ps(a, b);
        sub_bits(a, b) cast_256(_mm256_sub_epi32(bits_256(a), bits_256(b)));
        min_bits(a, b) cast_256(_mm256_min_epi32(bits_256(a), bits_256(b)));
        max_bits(a, b) cast_256(_mm256_max_epi32(bits_256(a), bits_256(b)));
        int_value(a) _mm256_cvtepi32_ps(bits_256(a));
        int_bits(a) cast_256(_mm256_cvttps_epi32(a));
    }
}

#[derive(Clone, Copy)]
pub struct Avx512(__m512);

arithmetic! { Avx512:
    Add add(a, b) _mm512_add_ps(a, b);
    Sub sub(a, b) _mm512_sub_ps(a, b);
    Mul mul(a, b) _mm512_mul_ps(a, b);
    Div div(a, b) _mm512_div_ps(a, b);
}

impl Floats for Avx512 {
    const WIDTH: usize = 16;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller has the instruction.
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller has the instruction, and a whole vector there.
        Self(unsafe { _mm512_loadu_ps(from) })
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        // SAFETY: the caller has the instruction, and the mask keeps the load to its `count` values.
        Self(unsafe { _mm512_maskz_loadu_ps((1 << count) - 1, from) })
    }

    #[inline(always)]
    fn first(self) -> f32 {
        // SAFETY: `self` exists.
        unsafe { _mm512_cvtss_f32(self.0) }
    }

    #[inline(always)]
    fn swap(self, distance: usize) -> Self {
        // SAFETY: `self` exists.
        Self(unsafe { _mm512_permutexvar_ps(_mm512_xor_si512(_mm512_set1_epi32(distance as i32), LANES_16), self.0) })
    }

    methods! {
        mul_add(a, b, c) _mm512_fmadd_ps(a, b, c);
        if_differs(a, b, then, otherwise) _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_NEQ_UQ>(a, b), otherwise, then);
        max(a, b) _mm512_max_ps(a, b);
        and(a, b) _mm512_and_ps(a, b);
        sub_bits(a, b) cast_512(_mm512_sub_epi32(bits_512(a), bits_512(b)));
        min_bits(a, b) cast_512(_mm512_min_epi32(bits_512(a), bits_512(b)));
        max_bits(a, b) cast_512(_mm512_max_epi32(bits_512(a), bits_512(b)));
        int_value(a) _mm512_cvtepi32_ps(bits_512(a));
        int_bits(a) cast_512(_mm512_cvttps_epi32(a));
    }
}
