/* Declares the kernel's string functions. In host builds the standard ones come from libc. */
#pragma once

#include "lib/bits.h"

#if __STDC_HOSTED__
#include <string.h>
#else
void *memcpy(void *restrict destination, const void *restrict source, size_t size);
void *memmove(void *destination, const void *source, size_t size);
void *memset(void *destination, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *string);
int strcmp(const char *a, const char *b);
int strncmp(const char *a, const char *b, size_t size);
char *strchr(const char *string, int character);
#endif

/* A span is a substring without a NUL terminator. Print it with "%.*s" and SPAN_ARGS. */
struct span {
	const char *start;
	size_t length;
};

#define SPAN_ARGS(span) (int)(span).length, (span).start

static inline bool string_equals(const char *a, const char *b)
{
	return a == b || strcmp(a, b) == 0;
}

static inline char to_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool is_printable(char c)
{
	return c >= ' ' && c <= '~';
}

static inline struct span span_from_string(const char *string)
{
	return (struct span){ string, strlen(string) };
}

/* Returns `span` without its first `count` characters. `count` must not exceed its length. */
static inline struct span span_skip(struct span span, size_t count)
{
	/* `start` may be NULL in an empty span, and adding even 0 to a null pointer is undefined. */
	if (!count)
		return span;
	return (struct span){ span.start + count, span.length - count };
}

/* Returns whether `span` equals `word`, ignoring case. */
bool span_equals(struct span span, const char *word);

/* If `span` starts with `prefix` or ends with `suffix`, ignoring case, these remove it and return true. */
bool span_strip_prefix(struct span *span, const char *prefix);
bool span_strip_suffix(struct span *span, const char *suffix);

/* Returns the index of the first occurrence of `character`, or span.length if there is none. */
size_t span_find(struct span span, char character);
bool span_contains(struct span span, char character);
struct span span_trim(struct span span);

/*
 * Removes the text up to the next `separator` from `rest`, and stores it in `item` without surrounding
 * whitespace. Returns false if no item remains. "a,,b," has four items, and "" has one.
 */
bool span_pop_item(struct span *rest, char separator, struct span *item);

/* Copies `span` and a NUL terminator to a buffer of `size` bytes. Returns false if it was truncated. */
bool span_copy(char *destination, size_t size, struct span span);
