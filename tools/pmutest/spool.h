/* Copies an input that is readable only once, such as a pipe, for both this process and QEMU. */
#pragma once

#include <stddef.h>

/*
 * Returns the descriptor of an in-memory copy of path. Stops after max_bytes + 1 bytes, so that the reader of
 * the copy sees that its limit is exceeded. On an error, exits with a message that starts with description.
 */
int spool_file(const char *description, const char *path, size_t max_bytes);
