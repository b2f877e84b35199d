/* Reads the FAT volume of an existing disk image, with mtools. */
#pragma once

#include <glib.h>

/*
 * Returns the mtools -i argument for the first FAT volume in the file `path`, or NULL if it has none. The
 * argument is valid until the next call: it names a file descriptor, since mtools interprets "@@" in a path.
 */
char *volume_find(const char *path);

/* Returns the mtools paths of the files under logs/, or NULL with `error` set if the volume is unreadable. */
GPtrArray *volume_list_logs(const char *volume, GError **error);
