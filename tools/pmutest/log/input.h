#pragma once

#include "log.h"

/*
 * Reads the logs in a file, pipe, serial device or disk image to EOF; "-" is standard input. With `follow`,
 * which a terminal implies, a source that stays open is closed after a verdict. An input that cannot be read
 * gives a log that is REFUSED and names the error.
 */
GPtrArray *read_logs(const char *path, bool follow);
