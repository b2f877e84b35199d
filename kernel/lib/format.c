#include "lib/format.h"

#include "lib/number.h"
#include "lib/string.h"

#define STB_SPRINTF_IMPLEMENTATION
#define STB_SPRINTF_NOFLOAT
#define STB_SPRINTF_NOUNALIGNED
#define STB_SPRINTF_DECORATE(name) text_##name

/*
 * Even with STB_SPRINTF_NOFLOAT, stb_sprintf skips an argument with va_arg(double), which needs a vector
 * register.
 */
#define double long
#include <stb/stb_sprintf.h>
#undef double

struct text text_init(char *buffer, size_t size)
{
	buffer[0] = '\0';
	return (struct text){ .data = buffer, .size = size };
}

static size_t get_free_space(const struct text *text)
{
	return text->size - 1 - text->length;
}

void text_append(struct text *text, const char *bytes, size_t length)
{
	if (length > get_free_space(text)) {
		length = get_free_space(text);
		text->truncated = true;
	}
	memcpy(text->data + text->length, bytes, length);
	text->length += length;
	text->data[text->length] = '\0';
}

static char *append_chunk(const char *chunk, void *text, int length)
{
	text_append(text, chunk, length);
	return (char *)chunk;
}

void text_vadd(struct text *text, const char *format, va_list arguments)
{
	char chunk[STB_SPRINTF_MIN];

	text_vsprintfcb(append_chunk, text, chunk, format, arguments);
}

void text_add(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	text_vadd(text, format, arguments);
	va_end(arguments);
}

void text_add_quoted(struct text *text, const char *string)
{
	if (get_free_space(text) < strlen("\"\"")) {
		text->truncated = true;
		return;
	}
	text_append(text, "\"", 1);
	for (; *string; string++) {
		bool needs_backslash = *string == '"' || *string == '\\';
		size_t escaped_length = !is_printable(*string) ? strlen("\\xNN") : 1u + needs_backslash;

		if (get_free_space(text) <= escaped_length) {
			text->truncated = true;
			break;
		}
		if (!is_printable(*string))
			text_add(text, "\\x%02x", (u8)*string);
		else if (needs_backslash)
			text_add(text, "\\%c", *string);
		else
			text_append(text, string, 1);
	}
	text_append(text, "\"", 1);
}

static bool needs_quotes(const char *value)
{
	for (const char *c = value; *c; c++) {
		if (!is_printable(*c) || strchr(" \"'\\#", *c))
			return true;
	}
	return !*value;
}

void text_add_field(struct text *text, const char *key, const char *value)
{
	text_add(text, " %s=", key);
	if (needs_quotes(value))
		text_add_quoted(text, value);
	else
		text_append(text, value, strlen(value));
}

void text_add_ratio(struct text *text, u64 numerator, u64 denominator, unsigned decimal_places)
{
	u64 scale = 1;

	for (unsigned i = 0; i < decimal_places; i++)
		scale *= 10;
	if (!denominator) {
		numerator = 0;
		denominator = 1;
	}

	u64 fraction = (mul_div_u64(numerator % denominator, 2 * scale, denominator) + 1) / 2;

	text_add(text, "%lu.%0*lu", numerator / denominator + fraction / scale, (int)decimal_places,
		 fraction % scale);
}
