#include "lib/string.h"

#if !__STDC_HOSTED__

/* Copies 8-byte words before the remaining bytes, because an emulator executes REP one element at a time. */
void *memcpy(void *restrict destination, const void *restrict source, size_t size)
{
	void *next = destination;
	size_t words = size / sizeof(u64);
	size_t bytes = size % sizeof(u64);

	__asm__ volatile("rep movsq" : "+D"(next), "+S"(source), "+c"(words) : : "memory");
	__asm__ volatile("rep movsb" : "+D"(next), "+S"(source), "+c"(bytes) : : "memory");
	return destination;
}

void *memset(void *destination, int byte, size_t size)
{
	void *next = destination;
	u64 pattern = (u8)byte * (UINT64_MAX / UINT8_MAX);
	size_t words = size / sizeof(u64);
	size_t bytes = size % sizeof(u64);

	__asm__ volatile("rep stosq" : "+D"(next), "+c"(words) : "a"(pattern) : "memory");
	__asm__ volatile("rep stosb" : "+D"(next), "+c"(bytes) : "a"(pattern) : "memory");
	return destination;
}

void *memmove(void *destination, const void *source, size_t size)
{
	u8 *destination_bytes = destination;
	const u8 *source_bytes = source;

	if (destination_bytes < source_bytes) {
		for (size_t i = 0; i < size; i++)
			destination_bytes[i] = source_bytes[i];
	} else {
		while (size--)
			destination_bytes[size] = source_bytes[size];
	}
	return destination;
}

int memcmp(const void *a, const void *b, size_t size)
{
	const u8 *left = a;
	const u8 *right = b;

	for (size_t i = 0; i < size; i++) {
		if (left[i] != right[i])
			return left[i] - right[i];
	}
	return 0;
}

size_t strlen(const char *string)
{
	size_t length = 0;

	while (string[length])
		length++;
	return length;
}

int strncmp(const char *a, const char *b, size_t size)
{
	for (size_t i = 0; i < size && (a[i] || b[i]); i++) {
		if (a[i] != b[i])
			return (u8)a[i] - (u8)b[i];
	}
	return 0;
}

int strcmp(const char *a, const char *b)
{
	return strncmp(a, b, INT32_MAX);
}

char *strchr(const char *string, int character)
{
	for (; *string != (char)character; string++) {
		if (!*string)
			return NULL;
	}
	return (char *)string;
}

#endif

bool span_equals(struct span span, const char *word)
{
	return span_strip_prefix(&span, word) && !span.length;
}

bool span_strip_prefix(struct span *span, const char *prefix)
{
	size_t length = 0;

	for (; prefix[length]; length++) {
		if (length == span->length || to_lower(span->start[length]) != to_lower(prefix[length]))
			return false;
	}
	*span = span_skip(*span, length);
	return true;
}

bool span_strip_suffix(struct span *span, const char *suffix)
{
	size_t length = strlen(suffix);

	if (length > span->length || !span_equals(span_skip(*span, span->length - length), suffix))
		return false;
	span->length -= length;
	return true;
}

size_t span_find(struct span span, char character)
{
	size_t index = 0;

	while (index < span.length && span.start[index] != character)
		index++;
	return index;
}

bool span_contains(struct span span, char character)
{
	return span_find(span, character) < span.length;
}

struct span span_trim(struct span span)
{
	while (span.length && is_space(span.start[0]))
		span = span_skip(span, 1);
	while (span.length && is_space(span.start[span.length - 1]))
		span.length--;
	return span;
}

bool span_pop_item(struct span *rest, char separator, struct span *item)
{
	if (!rest->start)
		return false;

	size_t length = span_find(*rest, separator);

	*item = span_trim((struct span){ rest->start, length });
	*rest = length < rest->length ? span_skip(*rest, length + 1) : (struct span){ 0 };
	return true;
}

bool span_copy(char *destination, size_t size, struct span span)
{
	size_t length = min_u64(span.length, size - 1);

	memmove(destination, span.start, length);
	destination[length] = '\0';
	return length == span.length;
}
