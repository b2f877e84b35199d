/* Converts between UEFI's UCS-2 and the kernel's UTF-8. */
#pragma once

#include "lib/format.h"
#include "table.h"

/* Appends at most `count` little-endian UCS-2 `characters` to `text` as UTF-8, stopping at a NUL. */
void text_add_ucs2(struct text *text, const void *characters, size_t count);

/*
 * Converts `utf8` to a NUL-terminated string of at most `capacity` characters, truncating it if necessary. LF
 * becomes CR LF.
 */
void utf8_to_ucs2(u16 *destination, size_t capacity, struct span utf8);

/*
 * Appends `load_options` to `text` if they are a command line. A boot entry may contain arbitrary binary
 * data.
 */
void text_add_load_options(struct text *text, struct table load_options);
