/* Marks a truncated `struct text`. Both functions do nothing unless `text->truncated` is set. */
#pragma once

#include "lib/format.h"

#define TRUNCATION_FIELD " truncated=yes"

/*
 * Marks a list of `key=value` fields: drops the incomplete number or word, closes an open quote and appends
 * TRUNCATION_FIELD. The buffer must be larger than that field.
 */
void text_mark_truncated_fields(struct text *text);

/* Marks free-form text by ending it with "...". */
void text_mark_truncated_prose(struct text *text);
