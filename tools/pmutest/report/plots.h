#pragma once

#include "log/log.h"

/* Appends an SVG figure for each histogram of `log`, and one for the ownership of PEBS records. */
void append_plots(GString *out, const struct log *log);
