/* Shows the progress of a live log on standard error. */
#pragma once

#include "log.h"

/* Updates the progress display for `line`, which log_add_line() has already added to `log`. */
void progress_show(const struct log *log, const char *line);

/* Clears the name of the running test from a terminal, so that something else can be printed. */
void progress_clear(void);
