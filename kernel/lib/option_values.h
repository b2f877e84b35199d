/*
 * Declares the interface between the option tokenizer (options_syntax.c) and the value parsers (options.c).
 */
#pragma once

#include "lib/options.h"

/* Returns the option named `key`, ignoring case, or OPTION_COUNT if there is none. */
enum option find_option(struct span key);

/*
 * Sets option `key` to the unquoted `value`. If either is invalid, appends a message to `error` and returns
 * false.
 */
bool option_set(struct options *options, struct span key, struct span value, struct option_origin origin,
		struct text *error);

/* Appends `input` to `text` in single quotes, truncated to 60 bytes. */
void text_add_user_input(struct text *text, struct span input);

void text_add_origin(struct text *text, struct option_origin origin);
