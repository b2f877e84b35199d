/* Reports guest operations that the vendor documents as undefined. */
#include <glib.h>
#include <stdio.h>

#include "model/cpu.h"

#define MAX_REPORTS_PER_FORMAT 4

void report_misuse(const struct cpu *cpu, const char *format, ...)
{
	static GMutex lock;
	static GHashTable *reports;
	va_list arguments;

	g_mutex_lock(&lock);
	if (!reports)
		reports = g_hash_table_new(NULL, NULL);
	const unsigned report_count = GPOINTER_TO_UINT(g_hash_table_lookup(reports, format));

	if (report_count < MAX_REPORTS_PER_FORMAT) {
		va_start(arguments, format);
		g_autofree char *message = g_strdup_vprintf(format, arguments);
		va_end(arguments);
		fprintf(stderr, "model: misuse: cpu %u: %s\n", cpu->index, message);
		g_hash_table_insert(reports, (void *)format, GUINT_TO_POINTER(report_count + 1));
	}
	g_mutex_unlock(&lock);
}
