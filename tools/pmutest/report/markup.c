#include "markup.h"

void append_markup(GString *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *markup = g_markup_vprintf_escaped(format, args);

	va_end(args);
	g_string_append(out, markup);
}
