/* Reads the `key=value` fields of a log line. Each field follows a space, and a value may be quoted. */
#pragma once

#include "lib/string.h"

/* Returns the value of the first field `key`, with its quotes if it has any, or an empty span. */
struct span fields_find_value(const char *fields, const char *key);

/* Returns true, and stores the value in `*value`, if the field `key` is a hexadecimal number with 0x. */
bool fields_find_hex(const char *fields, const char *key, u64 *value);
