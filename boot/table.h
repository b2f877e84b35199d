/* Provides bounds-checked access to firmware tables, whose pointers and lengths may be invalid. */
#pragma once

#include "lib/string.h"

/* Returns a pointer to `size` bytes at physical `address`, or NULL if they are not readable. */
typedef const void *(*memory_reader)(u64 address, size_t size);

/* An absent table has `bytes` NULL and `size` 0. */
struct table {
	const u8 *bytes;
	size_t size;
};

static inline struct table table_map(memory_reader read, u64 address, size_t size)
{
	const u8 *bytes = address && size ? read(address, size) : NULL;

	return (struct table){ bytes, bytes ? size : 0 };
}

/* Returns `size` bytes at `offset`, or an absent table unless the whole range is inside `table`. */
static inline struct table table_slice(struct table table, size_t offset, size_t size)
{
	if (!size || offset > table.size || size > table.size - offset)
		return (struct table){ 0 };
	return (struct table){ table.bytes + offset, size };
}

/*
 * Reads a little-endian field of `size` bytes, at most 8. A field past the end of `table` reads as 0, which
 * is the default for fields of a later table revision.
 */
static inline u64 table_read_field(struct table table, size_t offset, size_t size)
{
	struct table field = table_slice(table, offset, size);
	u64 value = 0;

	while (field.size--)
		value = value << 8 | field.bytes[field.size];
	return value;
}

static inline bool table_starts_with(struct table table, const char *signature)
{
	return table.size && table.size >= strlen(signature) &&
	       !memcmp(table.bytes, signature, strlen(signature));
}
