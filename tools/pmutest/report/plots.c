#include "plots.h"

#include "log/measurement.h"
#include "markup.h"

#define PLOT_WIDTH  360U
#define BAR_HEIGHT  90U
#define LINE_HEIGHT 14U
#define MAX_LABELS  10U
#define MIN_BARS    8U
#define ROW_HEIGHT  32U

/* These are the ownership classes of PEBS records, and also the CSS classes for their colours. */
static const char *const ownerships[] = { "unique", "ambiguous", "merged", "miscredited" };

static guint scale_to_pixels(guint64 value, guint64 full_scale, guint full_pixels)
{
	return value ? (guint)MAX(1, (double)value / (double)MAX(full_scale, value) * full_pixels) : 0;
}

/* Bucket bounds are powers of two, so a bucket's index is the bit length of its lower bound `low`. */
static guint get_bucket_index(guint64 low)
{
	return low ? g_bit_storage(low) : 0;
}

static void append_axis_label(GString *out, guint x, guint bucket_index)
{
	static const char *const suffixes[] = { "", "K", "M", "G", "T", "P", "E" };
	guint exponent = bucket_index ? MIN(bucket_index - 1, 63) : 0;

	append_markup(out, "<text x=\"%u\" y=\"%u\">%u%s</text>", x, BAR_HEIGHT + LINE_HEIGHT,
		      bucket_index ? 1U << exponent % 10 : 0, suffixes[exponent / 10]);
}

static void append_histogram(GString *out, const struct record *record)
{
	struct histogram histogram = histogram_parse(record);
	guint first = G_MAXUINT, last = 0;
	guint64 max_count = 0;

	for (guint i = 0; i < histogram.bucket_count; i++) {
		first = MIN(first, get_bucket_index(histogram.low[i]));
		last = MAX(last, get_bucket_index(histogram.low[i]));
		max_count = MAX(max_count, histogram.count[i]);
	}
	if (!max_count)
		return;

	guint bar_count = MAX(last - first + 1, MIN_BARS), step = PLOT_WIDTH / bar_count;
	const char *unit = record_get_text(record, "unit"), *cpus = record_get_text(record, "cpus");

	append_markup(out, "<figure><figcaption><b>%s</b> in %s: %s %s%s%s<br>%lu samples</figcaption>",
		      record_get_text(record, "name"), unit, record_get_text(record, "test"),
		      record_get_text(record, "case"), *cpus ? " CPUs " : "", cpus, histogram.total);
	append_markup(out, "<svg role=\"img\" width=\"%u\" height=\"%u\"><path d=\"M0 %uH%u\"/>", PLOT_WIDTH,
		      BAR_HEIGHT + LINE_HEIGHT + 4, BAR_HEIGHT, PLOT_WIDTH);
	for (guint i = 0; i < histogram.bucket_count; i++) {
		guint height = scale_to_pixels(histogram.count[i], max_count, BAR_HEIGHT);

		append_markup(
			out,
			"<rect x=\"%u\" y=\"%u\" width=\"%u\" height=\"%u\"><title>%lu from %lu</title></rect>",
			(get_bucket_index(histogram.low[i]) - first) * step, BAR_HEIGHT - height, step - 1,
			height, histogram.count[i], histogram.low[i]);
	}
	for (guint i = 0; i < bar_count; i += (bar_count + MAX_LABELS - 1) / MAX_LABELS)
		append_axis_label(out, i * step, first + i);
	g_string_append(out, "</svg></figure>\n");
}

static void append_ownership_row(GString *out, const struct record *record, guint y)
{
	guint64 counts[G_N_ELEMENTS(ownerships)], total = 0, cumulative_count = 0;
	const char *cpus = record_get_text(record, "cpus");

	for (size_t i = 0; i < G_N_ELEMENTS(ownerships); i++)
		total += counts[i] = g_ascii_strtoull(record_get_text(record, ownerships[i]), NULL, 10);
	append_markup(out, "<text x=\"0\" y=\"%u\">%s%s%s: %lu</text>", y + LINE_HEIGHT - 3,
		      record_get_text(record, "case"), *cpus ? ", CPUs " : "", cpus, total);
	for (size_t i = 0; i < G_N_ELEMENTS(ownerships); cumulative_count += counts[i++])
		if (counts[i])
			append_markup(out,
				      "<rect class=\"%s\" x=\"%u\" y=\"%u\" width=\"%u\" height=\"%u\">"
				      "<title>%lu %s</title></rect>",
				      ownerships[i], scale_to_pixels(cumulative_count, total, PLOT_WIDTH - 1),
				      y + LINE_HEIGHT, scale_to_pixels(counts[i], total, PLOT_WIDTH) + 1,
				      LINE_HEIGHT, counts[i], ownerships[i]);
}

static void append_ownership(GString *out, const struct test *test)
{
	g_autoptr(GString) rows = g_string_new(NULL);
	guint height = 0;

	for_each_item(struct record, record, test->records) {
		if (!record_has_kind(record, LOG_KIND_DATA) || !record_find_value(record, ownerships[0]))
			continue;
		append_ownership_row(rows, record, height);
		height += ROW_HEIGHT;
	}
	if (!height)
		return;
	append_markup(out, "<figure><figcaption><b>PEBS record ownership</b>: %s<br>", test->name);
	for (size_t i = 0; i < G_N_ELEMENTS(ownerships); i++)
		append_markup(out, "<i class=\"key %s\"></i>%s ", ownerships[i], ownerships[i]);
	append_markup(out, "</figcaption><svg role=\"img\" width=\"%u\" height=\"%u\">", PLOT_WIDTH, height);
	g_string_append(out, rows->str);
	g_string_append(out, "</svg></figure>\n");
}

void append_plots(GString *out, const struct log *log)
{
	const struct test *demux = g_hash_table_lookup(log->tests_by_name, "pebs.demux");

	for_each_item(struct record, record, log->records)
		if (record_has_kind(record, LOG_KIND_HISTOGRAM))
			append_histogram(out, record);
	if (demux)
		append_ownership(out, demux);
}
