#pragma once

#include <glib.h>

/* Appends `format` like printf(), with every argument escaped for XML and HTML. */
void append_markup(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
