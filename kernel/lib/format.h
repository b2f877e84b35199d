/* Builds a string in the caller's buffer. Format strings are those of printf(), without floating point. */
#pragma once

#include <stdarg.h>

#include "lib/bits.h"

/* `data` is always NUL-terminated. Output that exceeds `size` is dropped, and sets `truncated`. */
struct text {
	char *data;
	size_t size;
	size_t length;
	bool truncated;
};

/* Returns an empty text that uses `buffer`. `size` must be at least 1. */
struct text text_init(char *buffer, size_t size);

/* Declares an empty `struct text name` with a buffer of `size` bytes on the stack. */
#define TEXT(name, size)          \
	char name##_buffer[size]; \
	struct text name = text_init(name##_buffer, size)

void text_add(struct text *text, const char *format, ...) PRINTF(2, 3);
void text_vadd(struct text *text, const char *format, va_list arguments) PRINTF(2, 0);
void text_append(struct text *text, const char *bytes, size_t length);

/*
 * Appends `string` in double quotes, escaped as in docs/log.md. A truncated string keeps its closing quote.
 */
void text_add_quoted(struct text *text, const char *string);

/* Appends " key=value". `value` is quoted only if it is empty or contains a special character. */
void text_add_field(struct text *text, const char *key, const char *value);

/* Appends numerator / denominator, rounded to `decimal_places` (1 to 9). A `denominator` of 0 yields 0. */
void text_add_ratio(struct text *text, u64 numerator, u64 denominator, unsigned decimal_places);
