#include "lib/fields.h"

#include "lib/number.h"

/* Returns the length of the field at `start`, which ends at the first space outside quotes. */
static size_t get_field_length(const char *start)
{
	bool is_quoted = false;
	size_t length = 0;

	for (; start[length] && (is_quoted || start[length] != ' '); length++) {
		if (start[length] == '\\' && start[length + 1])
			length++;
		else if (start[length] == '"')
			is_quoted = !is_quoted;
	}
	return length;
}

struct span fields_find_value(const char *fields, const char *key)
{
	while (*fields) {
		struct span field = { fields, get_field_length(fields) };

		fields += field.length ? field.length : 1;
		if (span_strip_prefix(&field, key) && span_strip_prefix(&field, "="))
			return field;
	}
	return (struct span){ "", 0 };
}

bool fields_find_hex(const char *fields, const char *key, u64 *value)
{
	struct span text = fields_find_value(fields, key), digits = text;

	return span_strip_prefix(&digits, "0x") && parse_number(text, value);
}
