/* Provides optimisation helpers for the code that runs at every block or memory access. */
#pragma once

#include "lib/bits.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define ALWAYS_INLINE	  inline __attribute__((always_inline))
#define NEVER_INLINE	  __attribute__((noinline))

/* Returns a multiplicative hash of `value`. Callers must use its high bits. */
static inline u64 hash_u64(u64 value)
{
	return value * GOLDEN_RATIO;
}
