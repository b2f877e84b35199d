/* Computes the CRC-32 that zlib uses. */
#pragma once

#include "lib/bits.h"

/* Returns `crc` updated with `size` bytes. `crc` is 0 for the first call, and then the previous result. */
u32 crc32_update(u32 crc, const void *bytes, size_t size);
