/*
 * This file parses the subset of perf's event syntax that needs no operating system:
 *
 *	list:	item, ...
 *	item:	event | {event, ...}[:MODIFIERS]
 *	event:	NAME[:MODIFIERS] | rHEX[:MODIFIERS] | UNIT/term, .../[MODIFIERS]
 *	term:	KEY[=VALUE] | NAME | rHEX
 *
 * The terms after a cpuid= term, up to the next one, apply only if it is the first that matches the CPU.
 */
#include "lib/number.h"
#include "lib/suggestion.h"
#include "pmu/amd/regs.h"
#include "pmu/event_spec.h"
#include "pmu/intel/regs.h"

/* Raw codes from libpfm have these bits set. They are ignored, as in perf. */
#define IGNORED_RAW_BITS (EVTSEL_ALL_RINGS | EVTSEL_INT | EVTSEL_EN)

#define MAX_QUOTED_LENGTH 100

#define CORE BIT(UNIT_CORE)
#define IBS  (BIT(UNIT_IBS_OP) | BIT(UNIT_IBS_FETCH))

static const struct alias {
	struct event_alias description;
	enum event_id event;
	enum unit unit;
} aliases[] = {
	{ { "cpu-cycles", "the same as cycles" }, EV_CYCLES, UNIT_CORE },
	{ { "branch-instructions", "the same as branches" }, EV_BRANCHES, UNIT_CORE },
	{ { "branch-brs", "samples of 16 taken branches in a row (AMD Branch Sampling)" },
	  EV_TAKEN,
	  UNIT_BRS },
	{ { "ibs_op//", "samples of single ops (AMD IBS)" }, EV_RAW, UNIT_IBS_OP },
	{ { "ibs_fetch//", "samples of instruction fetches (AMD IBS)" }, EV_RAW, UNIT_IBS_FETCH },
};

static const char *const unit_names[] = {
	[UNIT_CORE] = "cpu", [UNIT_IBS_OP] = "ibs_op", [UNIT_IBS_FETCH] = "ibs_fetch"
};

#define FIELD(name) offsetof(struct event_spec, name)

/*
 * A term's value is deposited into the bits of `mask`, lowest first, in the event_spec field at offset
 * `field`.
 */
static const struct term {
	const char *key;
	u64 units;
	size_t field;
	u64 mask;
} terms[] = {
	{ "event", CORE, FIELD(config), EVTSEL_EVENT | AMD_EVTSEL_EVENT_HIGH },
	{ "umask", CORE, FIELD(config), EVTSEL_UMASK | EVTSEL_UMASK2 },
	{ "cmask", CORE, FIELD(config), EVTSEL_CMASK },
	{ "edge", CORE, FIELD(config), EVTSEL_EDGE },
	{ "inv", CORE, FIELD(config), EVTSEL_INV },
	{ "any", CORE, FIELD(config), EVTSEL_ANYTHREAD },
	{ "eq", CORE, FIELD(config), EVTSEL_EQ },
	{ "config", CORE, FIELD(config), UINT64_MAX },
	{ "counters", CORE, FIELD(counters), UINT64_MAX },
	{ "alone", CORE, FIELD(alone), 1 },
	{ "pebs_only", CORE, FIELD(pebs_only), 1 },
	{ "cnt_ctl", BIT(UNIT_IBS_OP), FIELD(cnt_ctl), 1 },
	{ "l3missonly", IBS, FIELD(l3missonly), 1 },
	{ "rand_en", BIT(UNIT_IBS_FETCH), FIELD(rand_en), 1 },
	{ "period", CORE | IBS, FIELD(period), UINT64_MAX },
	{ "freq", CORE | IBS, FIELD(freq), UINT64_MAX },
};

bool event_spec_set_error(struct text *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	text_vadd(error, format, arguments);
	va_end(arguments);
	return false;
}

bool event_spec_set_item_error(struct text *error, struct span item, const char *cause)
{
	return event_spec_set_error(error, "'%.*s': %s", (int)min_u64(item.length, MAX_QUOTED_LENGTH),
				    item.start, cause);
}

const struct event_alias *get_event_alias(size_t index)
{
	return index < ARRAY_SIZE(aliases) ? &aliases[index].description : NULL;
}

static struct span get_text_before(struct span span, size_t length)
{
	return span_trim((struct span){ span.start, length });
}

/* Returns the trimmed text after the character at `index`, which may equal span.length. */
static struct span get_text_after(struct span span, size_t index)
{
	return span_trim(span_skip(span, min_u64(index + 1, span.length)));
}

bool event_spec_get_next_item(struct span *rest, struct span *item)
{
	bool in_slashes = false, in_braces = false;
	size_t end = 0;

	while (rest->length && (*rest->start == ',' || is_space(*rest->start)))
		*rest = span_skip(*rest, 1);
	for (; end < rest->length && (rest->start[end] != ',' || in_slashes || in_braces); end++) {
		in_slashes ^= rest->start[end] == '/';
		in_braces = rest->start[end] == '{' || (in_braces && rest->start[end] != '}');
	}
	*item = get_text_before(*rest, end);
	*rest = span_skip(*rest, end);
	return item->length;
}

static bool parse_raw_code(struct span word, u64 *config)
{
	u64 value = 0;

	if (!span_strip_prefix(&word, "r"))
		return false;
	span_strip_prefix(&word, "0x");
	if (!word.length || word.length > 2 * sizeof(value))
		return false;
	for (size_t i = 0; i < word.length; i++) {
		if (parse_hex_digit(word.start[i]) == INVALID_DIGIT)
			return false;
		value = value << 4 | parse_hex_digit(word.start[i]);
	}
	*config |= value;
	return true;
}

static bool parse_event_name(struct event_spec *spec, struct span name)
{
	for (enum event_id event = 0; event < EV_COUNT; event++) {
		if (span_equals(name, event_get_name(event))) {
			spec->event = event;
			return true;
		}
	}
	for (const struct alias *alias = aliases; alias < aliases + ARRAY_SIZE(aliases); alias++) {
		if (span_equals(name, alias->description.name)) {
			spec->event = alias->event;
			spec->unit = alias->unit;
			return true;
		}
	}
	return parse_raw_code(name, &spec->config);
}

static void add_name_candidates(struct suggestion *suggestion)
{
	for (enum event_id event = 0; event < EV_COUNT; event++)
		suggestion_add_candidate(suggestion, event_get_name(event));
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		suggestion_add_candidate(suggestion, aliases[i].description.name);
}

static bool set_unknown_name_error(struct span name, struct text *error)
{
	struct suggestion suggestion = { .input = name };

	add_name_candidates(&suggestion);
	if (suggestion.distance > name.length / 2)
		return event_spec_set_error(
			error,
			"no such event; 'pmutest list events' shows the names, and --events DIR adds a vendor's");
	return event_spec_set_error(error, "no such event; did you mean '%s'?", suggestion.best);
}

static bool set_unknown_term_error(struct span key, enum unit unit, struct text *error)
{
	text_add(error, "%s/ has no term '%.*s'; it takes ", unit_names[unit], SPAN_ARGS(key));
	for (const struct term *term = terms; term < terms + ARRAY_SIZE(terms); term++)
		if (term->units & BIT(unit))
			text_add(error, "%s, ", term->key);
	return event_spec_set_error(error, "name%s", unit == UNIT_CORE ? ", cpuid and an event's name" : "");
}

static bool parse_term_value(struct event_spec *spec, const struct term *term, struct span text,
			     struct text *error)
{
	u64 *field = (u64 *)((u8 *)spec + term->field);
	u64 value, min = field == &spec->counters || field == &spec->period || field == &spec->freq;
	u64 max = make_low_mask(count_bits(term->mask));

	if (!parse_number(text, &value))
		return event_spec_set_error(error, "%s needs a number such as 196 or 0xc4, not '%.*s'",
					    term->key, SPAN_ARGS(text));
	if (value < min)
		return event_spec_set_error(error, "%s must be at least 1", term->key);
	if (value > max)
		return event_spec_set_error(error, "%s must be at most 0x%lx", term->key, max);

	*field &= ~term->mask;
	for_each_bit(bit, term->mask) {
		*field |= (value & 1) << bit;
		value >>= 1;
	}
	return true;
}

static bool parse_label(struct event_spec *spec, struct span name, struct text *error)
{
	if (span_strip_prefix(&name, "'"))
		span_strip_suffix(&name, "'");
	spec->label = name;
	return name.length || event_spec_set_error(error, "name= is empty");
}

static bool parse_term(struct event_spec *spec, enum unit unit, struct span text, struct text *error)
{
	size_t equals = span_find(text, '=');
	struct span key = get_text_before(text, equals), value = get_text_after(text, equals);
	bool has_no_value = equals == text.length;

	if (span_equals(key, "name"))
		return parse_label(spec, value, error);
	for (const struct term *term = terms; term < terms + ARRAY_SIZE(terms); term++)
		if (term->units & BIT(unit) && span_equals(key, term->key))
			return parse_term_value(
				spec, term,
				has_no_value && count_bits(term->mask) == 1 ? span_from_string("1") : value,
				error);
	if (has_no_value && unit == UNIT_CORE && spec->event != EV_RAW)
		return event_spec_set_error(error, "it names two events; put a comma between whole events");
	return (has_no_value && unit == UNIT_CORE && parse_event_name(spec, key)) ||
	       set_unknown_term_error(key, unit, error);
}

static bool parse_modifiers(struct event_spec *spec, struct span modifiers, struct text *error)
{
	for (size_t i = 0; i < modifiers.length; i++) {
		char letter = modifiers.start[i];

		if (letter == 'u' || letter == 'k')
			spec->rings |= letter == 'u' ? EVTSEL_USR : EVTSEL_OS;
		else if (letter == 'p')
			spec->precise++;
		else if (letter != ':')
			return event_spec_set_error(
				error, "'%.*s' are not valid modifiers; there are u, k and p, in lower case",
				SPAN_ARGS(modifiers));
	}
	return spec->precise <= MAX_PRECISE_LEVEL ||
	       event_spec_set_error(error, "the most precise level is ppp");
}

static bool parse_unit(struct event_spec *spec, struct span name, struct text *error)
{
	for (enum unit unit = 0; unit < ARRAY_SIZE(unit_names); unit++) {
		if (unit_names[unit] && span_equals(name, unit_names[unit])) {
			spec->unit = unit;
			return true;
		}
	}
	if (span_equals(name, "cpu_core") || span_equals(name, "cpu_atom"))
		return event_spec_set_error(error, "write cpu/.../, and choose the core type with cpus=");
	return event_spec_set_error(error,
				    "the units are cpu, ibs_op and ibs_fetch, as in cpu/event=0xc4,umask=0/");
}

static bool set_unsupported_cpu_error(const struct cpu_info *cpu_info, struct text *error)
{
	text_add(error, "it has no usable encoding for this CPU, %s-%u-%X:%X", cpu_info->vendor,
		 cpu_info->family, cpu_info->model, cpu_info->stepping);
	if (cpu_info->core_type)
		text_add(error, "@%08X", cpu_info->core_type);
	return event_spec_set_error(error,
				    "; give --events this CPU's list, or choose other cores with cpus=");
}

static bool parse_terms(struct event_spec *spec, struct span list, const struct cpu_info *cpu_info,
			struct text *error)
{
	const enum unit unit = spec->unit;
	struct event_spec discarded, *target = spec;
	bool has_cpuid = false, has_match = false;
	struct span term;

	while (span_pop_item(&list, ',', &term)) {
		size_t equals = span_find(term, '=');
		bool matches;

		if (unit != UNIT_CORE || !span_equals(get_text_before(term, equals), "cpuid")) {
			if (term.length && !parse_term(target, unit, term, error))
				return false;
			continue;
		}
		if (!event_spec_match_cpuid(get_text_after(term, equals), cpu_info, &matches))
			return event_spec_set_error(
				error, "cpuid needs CPUs such as GenuineIntel-6-8F+55:0..4+97@40");
		discarded = (struct event_spec){ .event = EV_RAW };
		target = matches && !has_match ? spec : &discarded;
		has_cpuid = true;
		has_match |= matches;
	}
	return !has_cpuid || has_match || set_unsupported_cpu_error(cpu_info, error);
}

static bool parse_event_with_terms(struct event_spec *spec, struct span text, const struct cpu_info *cpu_info,
				   struct text *error)
{
	size_t open = span_find(text, '/');
	struct span inside = get_text_after(text, open);
	size_t close = span_find(inside, '/');

	if (!parse_unit(spec, get_text_before(text, open), error))
		return false;
	if (close == inside.length)
		return event_spec_set_error(error, "the closing / is missing");
	return parse_terms(spec, get_text_before(inside, close), cpu_info, error) &&
	       parse_modifiers(spec, get_text_after(inside, close), error);
}

static bool parse_named_event(struct event_spec *spec, struct span text, struct text *error)
{
	size_t colon = span_find(text, ':');
	struct span name = get_text_before(text, colon);

	return (parse_event_name(spec, name) || set_unknown_name_error(name, error)) &&
	       parse_modifiers(spec, get_text_after(text, colon), error);
}

static bool finalize_spec(struct event_spec *spec, struct text *error)
{
	bool has_encoding =
		spec->config & (EVTSEL_EVENT | EVTSEL_UMASK | AMD_EVTSEL_EVENT_HIGH | EVTSEL_UMASK2);

	spec->config &= ~IGNORED_RAW_BITS;
	if (!spec->rings)
		spec->rings = EVTSEL_ALL_RINGS;

	if (spec->unit == UNIT_CORE && spec->event == EV_RAW && !has_encoding)
		return event_spec_set_error(error, "it gives no event, as cpu/event=0xc4/ and rc4 do");
	if (spec->event != EV_RAW && has_encoding)
		return event_spec_set_error(error,
					    "it has both an event's name and a code; give one of them");
	if (spec->period && spec->freq)
		return event_spec_set_error(error,
					    "period and freq both set the sampling rate; give one of them");
	return true;
}

static bool add_event(struct event_spec_list *specs, struct span text, struct span group_modifiers,
		      struct text *error)
{
	struct event_spec spec = { .label = text, .event = EV_RAW };
	TEXT(cause, 272);

	if (specs->count == MAX_EVENTS)
		return event_spec_set_error(error, "there are more than %u events", MAX_EVENTS);
	if (!(span_contains(text, '/') ? parse_event_with_terms(&spec, text, specs->cpu_info, &cause)
				       : parse_named_event(&spec, text, &cause)) ||
	    !parse_modifiers(&spec, group_modifiers, &cause) || !finalize_spec(&spec, &cause))
		return event_spec_set_item_error(error, spec.label.length ? spec.label : text, cause.data);
	specs->items[specs->count++] = spec;
	return true;
}

static bool add_group(struct event_spec_list *specs, struct span text, struct text *error)
{
	size_t close = span_find(text, '}');
	struct span rest = get_text_after(get_text_before(text, close), 0), event;
	unsigned first = specs->count;

	if (close == text.length)
		return event_spec_set_error(error, "a group lacks its closing }");
	while (event_spec_get_next_item(&rest, &event))
		if (!add_event(specs, event, get_text_after(text, close), error))
			return false;
	for (unsigned i = first; i < specs->count; i++)
		specs->items[i].group = make_low_mask(specs->count) & ~make_low_mask(first);
	return specs->count > first || event_spec_set_error(error, "a group is empty");
}

bool event_spec_parse_list(struct event_spec_list *specs, struct span list, struct text *error)
{
	struct span item;

	while (event_spec_get_next_item(&list, &item))
		if (!(*item.start == '{' ? add_group(specs, item, error)
					 : add_event(specs, item, span_from_string(""), error)))
			return false;
	return true;
}
