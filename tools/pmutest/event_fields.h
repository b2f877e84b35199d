/* Translates the fields of one event in a JSON list into terms of event=. */
#pragma once

#include <json-glib/json-glib.h>
#include <stdbool.h>

struct event_definition {
	JsonObject *fields;
	char *path; /* path of its JSON file */
};

/* Returns the string in `field`, or NULL if it is absent or null. Exits with an error on any other type. */
const char *get_string_field(const struct event_definition *event, const char *field);

/*
 * Returns terms such as "event=0xc4,umask=0x40,counters=0xf". If pmutest cannot program the event, returns
 * NULL and sets `*reason` to a phrase that the caller frees. Exits with an error that names the field and its
 * file if a field is malformed.
 */
char *encode_event(const struct event_definition *event, bool is_precise, char **reason);
