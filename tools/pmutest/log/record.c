#include "record.h"

#define HEX_ESCAPE_LENGTH 4 /* \xNN */
#define UTF8_MAX_BYTES	  4

static size_t get_name_length(const char *text)
{
	size_t length = 0;

	while (g_ascii_isalnum(text[length]) || text[length] == '_' || text[length] == '-' ||
	       text[length] == '.')
		length++;
	return length;
}

size_t record_get_kind_length(const char *text)
{
	if (text[0] != '#' || text[1] != ' ')
		return 0;

	size_t length = get_name_length(text + 2);

	const char *colon = text + 2 + length;

	return colon[0] == ':' && (colon[1] == ' ' || !colon[1]) ? length : 0;
}

/* Returns the length of the printable UTF-8 character at the start of `bytes`, or 0 if there is none. */
static size_t get_printable_length(const char *bytes, gssize available)
{
	gunichar c = g_utf8_get_char_validated(bytes, available);

	return g_unichar_validate(c) && g_unichar_isprint(c) ? g_unichar_to_utf8(c, NULL) : 0;
}

char *escape_unprintable(const char *text)
{
	GString *copy = g_string_new(NULL);

	while (*text) {
		size_t length = get_printable_length(text, -1);

		if (length)
			g_string_append_len(copy, text, length);
		else
			g_string_append_printf(copy, "\\x%02x", (guchar)*text);
		text += MAX(length, 1);
	}
	return g_string_free(copy, FALSE);
}

static bool is_hex_escape(const char *text)
{
	return text[0] == '\\' && text[1] == 'x' && g_ascii_isxdigit(text[2]) && g_ascii_isxdigit(text[3]);
}

/* Decodes the \xNN escapes of one printable character to `out`, and returns the number of bytes. */
static size_t decode_character(const char *text, char *out)
{
	char bytes[UTF8_MAX_BYTES];
	size_t count = 0;

	for (; count < sizeof(bytes) && is_hex_escape(text); text += HEX_ESCAPE_LENGTH)
		bytes[count++] = g_ascii_xdigit_value(text[2]) << 4 | g_ascii_xdigit_value(text[3]);
	count = count ? get_printable_length(bytes, count) : 0;
	memcpy(out, bytes, count);
	return count;
}

/*
 * Decodes in place the value at `text`, which follows an opening quote. Returns the position after the
 * closing quote.
 */
static char *unquote_value(char *text)
{
	char *out = text;

	while (*text && *text != '"') {
		size_t decoded = *text == '\\' ? decode_character(text, out) : 0;

		if (decoded) {
			out += decoded;
			text += decoded * HEX_ESCAPE_LENGTH;
			continue;
		}
		if (text[0] == '\\' && (text[1] == '"' || text[1] == '\\'))
			text++;
		*out++ = *text++;
	}
	text += *text == '"';
	*out = '\0';
	return text;
}

static char *parse_field(char *text, struct field *field)
{
	size_t length = get_name_length(text);

	if (!length || text[length] != '=') {
		*field = (struct field){ .key = "text", .value = text, .is_quoted = true };
		return text + strlen(text);
	}

	char *value = text + length + 1;

	text[length] = '\0';
	*field = (struct field){ .key = text, .value = value, .is_quoted = *value == '"' };
	if (field->is_quoted) {
		field->value++;
		return unquote_value(value + 1);
	}
	text = value + strcspn(value, " ");
	if (*text)
		*text++ = '\0';
	return text;
}

struct record *record_parse(const char *line)
{
	size_t kind_length = record_get_kind_length(line);
	size_t max_field_count = 1;

	if (!kind_length)
		return NULL;
	line += strlen("# ");
	for (const char *c = line; (c = strchr(c, '=')); c++)
		max_field_count++;

	size_t size = strlen(line) + 1;
	struct record *record = g_malloc(sizeof(*record) + max_field_count * sizeof(struct field) + size);
	char *text = memcpy(record->fields + max_field_count, line, size);

	record->kind = text;
	record->field_count = 0;
	text[kind_length] = '\0';
	for (text += kind_length + 1; *text;)
		text = *text == ' ' ? text + 1 : parse_field(text, &record->fields[record->field_count++]);
	return record;
}

bool record_has_kind(const struct record *record, const char *kind)
{
	return strcmp(record->kind, kind) == 0;
}

const char *record_find_value(const struct record *record, const char *key)
{
	for (guint i = 0; record && i < record->field_count; i++)
		if (strcmp(record->fields[i].key, key) == 0)
			return record->fields[i].value;
	return NULL;
}

const char *record_get_text(const struct record *record, const char *key)
{
	const char *value = record_find_value(record, key);

	return value ? value : "";
}

void record_append_fields(GString *out, const struct record *record, const char *const *omitted_keys)
{
	const char *separator = "";

	for_each_field(field, record) {
		const char *quote = field->is_quoted ? "\"" : "";

		if (omitted_keys && g_strv_contains(omitted_keys, field->key))
			continue;
		g_string_append(out, separator);
		g_string_append(out, field->key);
		g_string_append_c(out, '=');
		g_string_append(out, quote);
		g_string_append(out, field->value);
		g_string_append(out, quote);
		separator = " ";
	}
}

static const char *skip_digits(const char *text)
{
	while (g_ascii_isdigit(*text))
		text++;
	return text;
}

bool field_parse_number(const struct field *field, double *number)
{
	static const char *const text_keys[] = { "cpus",  "case",    "name",	 "id", "label",
						 "build", "product", "firmware", NULL };
	const char *digits = field->value + (field->value[0] == '-');
	const char *end = skip_digits(digits);

	if (field->is_quoted || end == digits || (digits[0] == '0' && end > digits + 1))
		return false;
	if (end[0] == '.' && g_ascii_isdigit(end[1]))
		end = skip_digits(end + 1);
	if (*end || g_strv_contains(text_keys, field->key))
		return false;
	if (number)
		*number = g_ascii_strtod(field->value, NULL);
	return true;
}
