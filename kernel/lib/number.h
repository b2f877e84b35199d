/* Provides number parsing, and integer arithmetic without intermediate overflow. */
#pragma once

#include "lib/string.h"

#define INVALID_DIGIT 16

/* Returns the value of the hexadecimal digit `c`, in either case, or INVALID_DIGIT. */
unsigned parse_hex_digit(char c);

/*
 * Parses a decimal number, a hexadecimal one after 0x, or one with an exponent such as 1e9. Returns false for
 * any other `text`, or if the value exceeds 64 bits.
 */
bool parse_number(struct span text, u64 *value);

/*
 * Parses a duration such as 90, 90s, 15m, 8h, 2d or 1h30m into *seconds. Returns false if `text` is invalid.
 */
bool parse_duration(struct span text, u64 *seconds);

/*
 * Returns value * numerator / denominator, rounded down, or UINT64_MAX on overflow or if `denominator` is 0.
 */
u64 mul_div_u64(u64 value, u64 numerator, u64 denominator);

/* Returns the square root of `value`, rounded down. */
u64 int_sqrt(u64 value);
