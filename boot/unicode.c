#include "unicode.h"

#define CONTINUATION	  0x80
#define CONTINUATION_MASK 0xc0
#define LEAD_OF_TWO	  0xc0
#define LEAD_OF_THREE	  0xe0
#define PAYLOAD		  BITS(5, 0)
#define BYTE_ORDER_MARK	  0xfeff

static void append_utf8_character(struct text *text, u16 c)
{
	if (c < BIT(7))
		text_add(text, "%c", c);
	else if (c < BIT(11))
		text_add(text, "%c", LEAD_OF_TWO | c >> 6);
	else
		text_add(text, "%c%c", LEAD_OF_THREE | c >> 12, (int)(CONTINUATION | (c >> 6 & PAYLOAD)));
	if (c >= BIT(7))
		text_add(text, "%c", (int)(CONTINUATION | (c & PAYLOAD)));
}

void text_add_ucs2(struct text *text, const void *characters, size_t count)
{
	const struct table string = { characters, count * sizeof(u16) };

	for (size_t offset = 0; !text->truncated && table_read_field(string, offset, sizeof(u16));
	     offset += sizeof(u16))
		append_utf8_character(text, table_read_field(string, offset, sizeof(u16)));
}

static u16 consume_utf8_character(struct span *utf8)
{
	u8 lead = utf8->start[0];
	unsigned continuation_count = lead >= LEAD_OF_THREE ? 2 : lead >= LEAD_OF_TWO;
	u16 c = continuation_count ? lead & make_low_mask(6 - continuation_count) : lead;

	for (*utf8 = span_skip(*utf8, 1); continuation_count;
	     continuation_count--, *utf8 = span_skip(*utf8, 1)) {
		if (!utf8->length || (utf8->start[0] & CONTINUATION_MASK) != CONTINUATION)
			return '?';
		c = c << 6 | (utf8->start[0] & PAYLOAD);
	}
	return c;
}

void utf8_to_ucs2(u16 *destination, size_t capacity, struct span utf8)
{
	size_t length = 0;

	while (utf8.length && length + 1 + (utf8.start[0] == '\n') < capacity) {
		if (utf8.start[0] == '\n')
			destination[length++] = '\r';
		destination[length++] = consume_utf8_character(&utf8);
	}
	destination[length] = 0;
}

/*
 * Returns whether `data` is text with characters of `width` bytes: it starts with two ASCII characters, which
 * is very unlikely for a GUID, and has no control characters other than whitespace.
 */
static bool is_text(struct table data, size_t width)
{
	size_t count = 0;

	for (u64 c; (c = table_read_field(data, count * width, width)); count++) {
		bool ascii = c < BIT(7);

		if (ascii ? !is_printable((char)c) && !is_space((char)c) : count < 2)
			return false;
	}
	return count >= 2;
}

void text_add_load_options(struct text *text, struct table load_options)
{
	if (table_read_field(load_options, 0, sizeof(u16)) == BYTE_ORDER_MARK)
		load_options = table_slice(load_options, sizeof(u16), load_options.size - sizeof(u16));
	if (is_text(load_options, sizeof(u16))) {
		text_add_ucs2(text, load_options.bytes, load_options.size / sizeof(u16));
		return;
	}

	/* efibootmgr stores ASCII by default. Firmware-specific ASCII tags contain no equals sign. */
	struct span ascii = { (const char *)load_options.bytes, load_options.size };

	ascii.length = span_find(ascii, '\0');
	if (is_text(load_options, sizeof(char)) && span_contains(ascii, '='))
		text_append(text, ascii.start, ascii.length);
}
