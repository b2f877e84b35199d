#include "event_fields.h"

#include "cli.h"
#include "lib/bits.h"

#define FIRST_FIXED_COUNTER 32
#define MAX_FIXED_COUNTERS  16

/* These fields are copied to a term unchanged, and are omitted when 0. */
static const struct {
	const char *field, *term;
	u64 max;
} selector_fields[] = {
	{ "CounterMask", "cmask", 0xff }, { "Invert", "inv", 1 }, { "EdgeDetect", "edge", 1 },
	{ "AnyThread", "any", 1 },	  { "Equal", "eq", 1 },	  { "TakenAlone", "alone", 1 },
};

/* These fields are interpreted by other functions of this file or by its callers. */
static const char *const decoded_fields[] = {
	"EventName", "Unit",	     "EventCode",    "UMask", "UMaskExt",	   "UMask2", "MSRIndex",
	"Counter",   "CounterHTOff", "PEBScounters", "PEBS",  "CollectPEBSRecord", NULL,
};

/* These fields do not affect what is counted. Some of AMD's lists misspell BriefDescription. */
#define DESCRIPTIVE_FIELDS                                                                                    \
	"Descript|^(Metric|RetirementLatency)|^(SampleAfterValue|Precise|PRECISE_STORE|PDISTCounter|"         \
	"PDIR_COUNTER|Data_LA|L1_Hit_Indication|ELLC|Errata|Deprecated|Experimental|Speculative|CounterType|" \
	"PerPkg|ScaleUnit|Topic)$"

/* Older lists number the fixed counters from 1 or give no pseudo-encoding, so the name takes precedence. */
static const struct {
	const char *name;
	unsigned counter;
} fixed_events[] = {
	{ "inst_retired.any", 0 },	   { "inst_retired.prec_dist", 0 },
	{ "cpu_clk_unhalted.thread", 1 },  { "cpu_clk_unhalted.thread_any", 1 },
	{ "cpu_clk_unhalted.core", 1 },	   { "cpu_clk_unhalted.ref", 2 },
	{ "cpu_clk_unhalted.ref_tsc", 2 }, { "topdown.slots", 3 },
};

static JsonNode *get_field(const struct event_definition *event, const char *field)
{
	JsonNode *node = json_object_get_member(event->fields, field);

	return node && !JSON_NODE_HOLDS_NULL(node) ? node : NULL;
}

static G_NORETURN void die_invalid_field(const struct event_definition *event, const char *field,
					 const char *expected)
{
	JsonNode *name = get_field(event, "EventName");

	die("%s: event %s: %s is %s; expected %s", event->path, json_to_string(name, FALSE), field,
	    json_to_string(get_field(event, field), FALSE), expected);
}

const char *get_string_field(const struct event_definition *event, const char *field)
{
	JsonNode *node = get_field(event, field);

	if (node && json_node_get_value_type(node) != G_TYPE_STRING)
		die_invalid_field(event, field, "a string");
	return node ? json_node_get_string(node) : NULL;
}

/* Returns a string's contents, or any other value as JSON. An absent field gives "". */
static char *format_field(const struct event_definition *event, const char *field)
{
	JsonNode *node = get_field(event, field);

	if (node && json_node_get_value_type(node) != G_TYPE_STRING)
		return json_to_string(node, FALSE);
	return g_strstrip(g_strdup(node ? json_node_get_string(node) : ""));
}

static bool parse_unsigned(char *text, u64 max, guint64 *value)
{
	bool is_hex = !g_ascii_strncasecmp(g_strstrip(text), "0x", 2);

	return g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, max, value, NULL);
}

/* Returns the first of the field's comma-separated numbers, or 0 if the field is absent. */
static u64 get_number_field(const struct event_definition *event, const char *field, u64 max)
{
	g_autofree char *text = format_field(event, field);
	g_auto(GStrv) items = g_strsplit(text, ",", -1);
	bool is_valid = items[0] || !get_field(event, field);
	guint64 value = 0;

	for (guint i = g_strv_length(items); is_valid && i--;)
		is_valid = parse_unsigned(items[i], max, &value);
	if (!is_valid)
		die_invalid_field(event, field, g_strdup_printf("a number from 0 to %#lx", max));
	return value;
}

/* Returns a mask in which fixed counter n is bit 32 + n, or 0 if the field is absent. */
static u64 get_counters_field(const struct event_definition *event, const char *field)
{
	static const char fixed_prefix[] = "Fixed counter";
	g_autofree char *text = format_field(event, field);
	g_auto(GStrv) items = g_strsplit(text, ",", -1);
	u64 counters = 0;

	for (char **item = items; *item; item++) {
		bool is_fixed = !g_ascii_strncasecmp(g_strstrip(*item), fixed_prefix, strlen(fixed_prefix));
		guint64 index;

		if (!parse_unsigned(*item + (is_fixed ? strlen(fixed_prefix) : 0),
				    MAX_FIXED_COUNTERS - 1 + (is_fixed ? 0 : FIRST_FIXED_COUNTER), &index))
			die_invalid_field(event, field,
					  "counter indexes such as \"0,1,2,3\", or \"Fixed counter 0\"");
		counters |= BIT(index + (is_fixed ? FIRST_FIXED_COUNTER : 0));
	}
	return counters;
}

static bool is_known_field(const char *field)
{
	for (size_t i = 0; i < G_N_ELEMENTS(selector_fields); i++)
		if (g_str_equal(field, selector_fields[i].field))
			return true;
	return g_strv_contains(decoded_fields, field) ||
	       g_regex_match_simple(DESCRIPTIVE_FIELDS, field, G_REGEX_RAW, 0);
}

/*
 * Returns the reason why `event` cannot be programmed, or NULL. An unknown field is such a reason unless it
 * has a default value, because it may change what is counted.
 */
static char *check_fields(const struct event_definition *event)
{
	g_autoptr(GList) fields = json_object_get_members(event->fields);
	u64 msr = get_number_field(event, "MSRIndex", UINT32_MAX);

	if (msr)
		return g_strdup_printf("needs MSR %#lx besides its counter, which pmutest does not program",
				       msr);
	for (const GList *field = fields; field; field = field->next) {
		g_autofree char *value = format_field(event, field->data);

		if (!is_known_field(field->data)) {
			if (!g_regex_match_simple("^(|(0x)?0+|null|none|na|false)$", value, G_REGEX_CASELESS,
						  0))
				return g_strdup_printf(
					"has %s \"%s\", a field that pmutest does not implement",
					(char *)field->data, value);
		} else if (strchr(value, ',') &&
			   g_regex_match_simple("^(EventCode|UMask)", field->data, 0, 0)) {
			return g_strdup_printf("has %s \"%s\", whose alternatives each need another MSR",
					       (char *)field->data, value);
		}
	}
	return NULL;
}

/* Returns the index of the fixed counter, or -1 if the list does not identify one. */
static int find_fixed_counter(const struct event_definition *event, u64 code, u64 umask, u64 counters)
{
	for (size_t i = 0; i < G_N_ELEMENTS(fixed_events); i++)
		if (!g_ascii_strcasecmp(get_string_field(event, "EventName"), fixed_events[i].name))
			return (int)fixed_events[i].counter;
	return counters && !code && umask <= MAX_FIXED_COUNTERS ? (int)umask - 1 : -1;
}

/* Linux's lists omit fields that are 0, so only an explicit 0 excludes PEBS. */
static bool is_pebs_excluded(const struct event_definition *event)
{
	const char *field = get_field(event, "CollectPEBSRecord") ? "CollectPEBSRecord" : "PEBS";

	return get_field(event, field) && !get_number_field(event, field, 3);
}

static bool is_pebs_required(const struct event_definition *event)
{
	return get_number_field(event, "PEBS", 3) == 2 ||
	       get_number_field(event, "CollectPEBSRecord", 3) == 3;
}

char *encode_event(const struct event_definition *event, bool is_precise, char **reason)
{
	u64 code = get_number_field(event, "EventCode", 0xfff);
	u64 umask = get_number_field(event, "UMask", 0xffff) |
		    (get_number_field(event, "UMaskExt", 0xff) | get_number_field(event, "UMask2", 0xff))
			    << 8;
	/* The additional counters of CounterHTOff exist only while SMT is off. */
	u64 counters = get_counters_field(event, "Counter") |
		       (get_counters_field(event, "CounterHTOff") & BITS(FIRST_FIXED_COUNTER - 1, 4));
	u64 pebs_counters = get_counters_field(event, "PEBScounters");
	g_autoptr(GString) terms = g_string_new(NULL);

	if ((*reason = check_fields(event)))
		return NULL;
	if (is_precise && is_pebs_excluded(event)) {
		*reason = g_strdup("does not support PEBS; drop p");
		return NULL;
	}
	if (is_precise && pebs_counters)
		counters = pebs_counters;
	if (!get_field(event, "EventCode") ||
	    (counters && !(counters & make_low_mask(FIRST_FIXED_COUNTER)))) {
		int fixed_counter = counters & make_low_mask(FIRST_FIXED_COUNTER)
					    ? -1
					    : find_fixed_counter(event, code, umask, counters);

		if (fixed_counter < 0) {
			*reason = g_strdup("has no event code, and no known fixed counter");
			return NULL;
		}
		/* This pseudo-encoding selects the fixed counter by itself. */
		code = counters = 0;
		umask = fixed_counter + 1;
	}

	g_string_printf(terms, "event=0x%lx,umask=0x%lx", code, umask);
	for (size_t i = 0; i < G_N_ELEMENTS(selector_fields); i++) {
		u64 value = get_number_field(event, selector_fields[i].field, selector_fields[i].max);

		if (value)
			g_string_append_printf(terms, ",%s=%lu", selector_fields[i].term, value);
	}
	if (counters)
		g_string_append_printf(terms, ",counters=0x%lx", counters);
	if (is_pebs_required(event) && !is_precise)
		g_string_append(terms, ",pebs_only=1");
	return g_strdup(terms->str);
}
