/* Parses a record, which is a log line of the form `# KIND: key=value key="quoted value"`. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A value is valid UTF-8 without control characters: other bytes keep the log's \xNN form. */
struct field {
	const char *key;
	const char *value;
	bool is_quoted;
};

struct record {
	const char *kind;
	guint field_count;
	struct field fields[];
};

#define for_each_field(item, record)                        \
	for (const struct field *(item) = (record)->fields; \
	     (item) < (record)->fields + (record)->field_count; (item)++)

/* Returns the length of KIND if `text` starts with `# KIND:`, or 0 otherwise. */
size_t record_get_kind_length(const char *text);

/*
 * Returns the parsed record, for g_free(), or NULL if `line` is not a record. Trailing text that is not
 * key=value becomes the field `text`.
 */
struct record *record_parse(const char *line);

bool record_has_kind(const struct record *record, const char *kind);

/*
 * Both return the value of `key`, and accept a NULL `record`. If the key is missing, the first returns NULL
 * and the second "".
 */
const char *record_find_value(const struct record *record, const char *key);
const char *record_get_text(const struct record *record, const char *key);

/* Appends the fields in the log's syntax, except those in the NULL-terminated list `omitted_keys`. */
void record_append_fields(GString *out, const struct record *record, const char *const *omitted_keys);

/*
 * Returns whether `field` is a decimal number, as opposed to a word, a CPU list or a register value. Stores
 * the value in `*number` unless `number` is NULL.
 */
bool field_parse_number(const struct field *field, double *number);

/* Returns a copy of `text`, such as a file name, with each unprintable byte escaped as \xNN. */
char *escape_unprintable(const char *text);
