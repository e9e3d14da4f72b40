// Types and constants for every kernel. The kernels are compiled with no standard headers.
#pragma once

using u8 = unsigned char;
using i8 = signed char;
using u32 = unsigned int;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;

constexpr u32 FULL_WARP = 0xffffffffu;
