/* Defines integer types, and bit-field macros that use the high:low notation of the vendors' manuals. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#define BIT(n)		(UINT64_C(1) << (n))
#define BITS(high, low) ((UINT64_MAX >> (63 - (high))) & (UINT64_MAX << (low)))

#define FIELD_GET(mask, value)	((((u64)(value)) & (mask)) >> __builtin_ctzll(mask))
#define FIELD_PREP(mask, value) ((((u64)(value)) << __builtin_ctzll(mask)) & (mask))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* This is 2^64 divided by the golden ratio, the multiplier of Fibonacci hashing. */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

#define PRINTF(string, first) __attribute__((format(printf, string, first)))

/* Runs the loop body for each set bit of `mask` in ascending order, with its index in `bit`. */
#define for_each_bit(bit, mask)                                                  \
	for (u64 bit##_remaining = (mask), (bit);                                \
	     bit##_remaining && ((bit) = find_first_bit(bit##_remaining), true); \
	     bit##_remaining &= bit##_remaining - 1)

static inline unsigned find_first_bit(u64 mask)
{
	return __builtin_ctzll(mask);
}

static inline unsigned find_last_bit(u64 mask)
{
	return 63 - __builtin_clzll(mask);
}

static inline unsigned count_bits(u64 mask)
{
	unsigned count = 0;

	for (; mask; mask &= mask - 1)
		count++;
	return count;
}

/* Returns a mask of the lowest `count` bits. `count` ranges from 0 to 64. */
static inline u64 make_low_mask(unsigned count)
{
	return count < 64 ? BIT(count) - 1 : UINT64_MAX;
}

static inline u64 sign_extend(u64 value, unsigned width)
{
	return (u64)((s64)(value << (64 - width)) >> (64 - width));
}

static inline u64 min_u64(u64 a, u64 b)
{
	return a < b ? a : b;
}

static inline u64 max_u64(u64 a, u64 b)
{
	return a > b ? a : b;
}

static inline u64 div_round_up(u64 value, u64 divisor)
{
	return (value + divisor - 1) / divisor;
}

static inline u64 align_up(u64 value, u64 alignment)
{
	return div_round_up(value, alignment) * alignment;
}
