#include "lib/crc32.h"

#define REFLECTED_POLYNOMIAL 0xedb88320u

#define SHIFT(crc)	((crc) >> 1 ^ ((crc) % 2 ? REFLECTED_POLYNOMIAL : 0))
#define NIBBLE(n)	SHIFT(SHIFT(SHIFT(SHIFT((u32)(n)))))
#define FOUR_NIBBLES(n) NIBBLE(n), NIBBLE((n) + 1), NIBBLE((n) + 2), NIBBLE((n) + 3)

static const u32 nibble_table[16] = { FOUR_NIBBLES(0), FOUR_NIBBLES(4), FOUR_NIBBLES(8), FOUR_NIBBLES(12) };

u32 crc32_update(u32 crc, const void *bytes, size_t size)
{
	const u8 *byte = bytes;

	crc = ~crc;
	for (size_t i = 0; i < size; i++) {
		crc ^= byte[i];
		crc = crc >> 4 ^ nibble_table[crc % 16];
		crc = crc >> 4 ^ nibble_table[crc % 16];
	}
	return ~crc;
}
