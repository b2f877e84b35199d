#include "modes/experiment/experiment.h"

#include "lib/number.h"
#include "lib/suggestion.h"

#define DEFAULT_WORKLOAD "rand_switch"
#define DEFAULT_COUNTED	 "cycles,instructions,branches,branch-misses"
#define DEFAULT_SAMPLED	 "cycles"

#define CAUSE_SIZE 384

static bool set_option_error(struct text *error, const struct options *options, enum option option,
			     const char *cause)
{
	text_add_option_origin(error, options, option);
	return event_spec_set_error(error, "%s: %s", option_get_name(option), cause);
}

static bool set_option_item_error(struct text *error, const struct options *options, enum option option,
				  struct span item, const char *cause)
{
	set_option_error(error, options, option, "");
	return event_spec_set_item_error(error, item, cause);
}

static bool find_workload(struct experiment *experiment, const struct options *options, bool has_file,
			  struct text *error)
{
	struct span name = span_from_string(options->workload[0] ? options->workload : DEFAULT_WORKLOAD);
	struct suggestion suggestion = { .input = name };
	TEXT(cause, CAUSE_SIZE);

	for (size_t i = 0; (experiment->workload = get_workload(i)); i++) {
		if (span_equals(name, experiment->workload->name))
			return true;
		suggestion_add_candidate(&suggestion, experiment->workload->name);
	}
	if (has_file)
		return true;
	if (span_contains(name, '.'))
		text_add(&cause, "the boot volume has no such file");
	else
		text_add(&cause, "no such workload; did you mean '%s'? A file's name has a dot or a slash",
			 suggestion.best);
	return set_option_item_error(error, options, OPTION_WORKLOAD, name, cause.data);
}

/*
 * Parses a decimal such as "0.95", "3" or ".5" in units of 1 / BOUND_UNIT. An empty `text` leaves `value`
 * unchanged.
 */
static bool parse_bound(struct span text, u64 *value)
{
	size_t point = span_find(text, '.');
	u64 integer_part = 0, fraction = 0, weight = BOUND_UNIT;

	if (!text.length)
		return true;
	if (span_equals(text, ".") ||
	    (point && !parse_number((struct span){ text.start, point }, &integer_part)) ||
	    integer_part >= UINT64_MAX / BOUND_UNIT)
		return false;
	for (size_t i = point + 1; i < text.length; i++) {
		weight /= 10;
		if (!is_digit(text.start[i]) || (!weight && text.start[i] != '0'))
			return false;
		fraction += parse_hex_digit(text.start[i]) * weight;
	}
	*value = integer_part * BOUND_UNIT + fraction;
	return true;
}

static bool parse_range(struct span text, struct expected_range *bound)
{
	struct span low = text, high = text;

	for (size_t i = 0; i + 1 < text.length && low.length == text.length; i++) {
		if (text.start[i] == '.' && text.start[i + 1] == '.') {
			low = span_trim((struct span){ text.start, i });
			high = span_trim(span_skip(text, i + 2));
		}
	}
	*bound = (struct expected_range){ .high = UINT64_MAX };
	return (low.length || high.length) && parse_bound(low, &bound->low) &&
	       parse_bound(high, &bound->high);
}

static bool is_same_label(struct span a, struct span b)
{
	size_t i = 0;

	while (i < a.length && i < b.length && to_lower(a.start[i]) == to_lower(b.start[i]))
		i++;
	return i == a.length && i == b.length;
}

static bool is_same_event(const struct event_spec *a, const struct event_spec *b)
{
	return a->unit == b->unit && a->event == b->event && a->config == b->config && a->rings == b->rings &&
	       a->precise == b->precise;
}

/*
 * Sets `*event` to the index of the event whose label, or else whose encoding, matches `name`. Appends the
 * event to `specs` if there is no match.
 */
static bool find_event(struct event_spec_list *specs, struct span name, unsigned *event, struct text *error)
{
	unsigned initial_count = specs->count;

	for (*event = 0; *event < initial_count; ++*event)
		if (is_same_label(specs->items[*event].label, name))
			return true;
	if (!event_spec_parse_list(specs, name, error))
		return false;
	if (specs->count != initial_count + 1)
		return event_spec_set_error(error, "a bound is on one event");

	for (*event = 0; !is_same_event(&specs->items[*event], &specs->items[initial_count]);)
		++*event;
	specs->count -= *event < initial_count;
	return true;
}

static bool add_bound(struct experiment *experiment, struct span item, struct text *error)
{
	size_t range = item.length;
	struct expected_range bound;

	while (range && item.start[range - 1] != ':')
		range--;
	if (!range || !parse_range(span_trim(span_skip(item, range)), &bound))
		return event_spec_set_item_error(
			error, item,
			"write EVENT:MIN..MAX, in events an iteration with up to three decimals, as in branch-misses:0.9..1");
	if (bound.low > bound.high)
		return event_spec_set_item_error(error, item, "the minimum is above the maximum");
	if (experiment->bound_count == MAX_EVENTS)
		return event_spec_set_error(error, "there are more than %u bounds", MAX_EVENTS);
	if (!find_event(&experiment->specs, span_trim((struct span){ item.start, range - 1 }), &bound.event,
			error))
		return false;
	experiment->bounds[experiment->bound_count++] = bound;
	return true;
}

static bool parse_events(struct experiment *experiment, const struct options *options, struct text *error)
{
	struct span bounds = span_from_string(options->expect), item;
	TEXT(cause, CAUSE_SIZE);

	if (!event_spec_parse_list(&experiment->specs, span_from_string(options->event), &cause))
		return set_option_error(error, options, OPTION_EVENT, cause.data);
	while (event_spec_get_next_item(&bounds, &item))
		if (!add_bound(experiment, item, &cause))
			return set_option_error(error, options, OPTION_EXPECT, cause.data);
	return experiment->specs.count ||
	       event_spec_parse_list(
		       &experiment->specs,
		       span_from_string(options->period || options->freq ? DEFAULT_SAMPLED : DEFAULT_COUNTED),
		       error);
}

/* Applies period= and freq= to the events that have no rate term, and validates the sampled events. */
static bool apply_default_rates(struct experiment *experiment, const struct options *options,
				struct text *error)
{
	struct event_spec_list *specs = &experiment->specs;
	unsigned sampled = 0;

	for (struct event_spec *spec = specs->items; spec < specs->items + specs->count; spec++) {
		if (!spec->period && !spec->freq) {
			spec->period = options->period;
			spec->freq = options->freq;
		}
		sampled += event_spec_is_sampling(spec);
		if (event_spec_is_sampling(spec) && spec->group)
			return set_option_item_error(
				error, options, OPTION_EVENT, spec->label,
				"a sampled event gets a run of its own; drop the braces");
	}
	for (const struct expected_range *bound = experiment->bounds;
	     bound < experiment->bounds + experiment->bound_count; bound++)
		if (event_spec_is_sampling(&specs->items[bound->event]))
			return set_option_item_error(
				error, options, OPTION_EXPECT, specs->items[bound->event].label,
				"it is sampled, and bounds are on counts; give the sampled events a period of their own, as in cpu/cycles,period=100000/");
	if (sampled <= MAX_SAMPLED_EVENTS)
		return true;
	set_option_error(error, options, OPTION_EVENT, "");
	return event_spec_set_error(error, "at most %u events can be sampled", MAX_SAMPLED_EVENTS);
}

static bool choose_ring(struct experiment *experiment, const struct options *options, struct text *error)
{
	const struct event_spec_list *specs = &experiment->specs;

	experiment->ring = 0;
	for (const struct event_spec *spec = specs->items; spec < specs->items + specs->count; spec++) {
		if (spec->rings & EVTSEL_USR)
			experiment->ring = 3;
		else if (!experiment->workload)
			return set_option_item_error(error, options, OPTION_EVENT, spec->label,
						     "a file's code runs in ring 3 alone; drop k");
	}
	return true;
}

bool experiment_parse(struct experiment *experiment, const struct options *options, bool has_file,
		      const struct cpu_info *cpu_info, struct text *error)
{
	*experiment = (struct experiment){ .specs.cpu_info = cpu_info };
	return find_workload(experiment, options, has_file, error) &&
	       parse_events(experiment, options, error) && apply_default_rates(experiment, options, error) &&
	       choose_ring(experiment, options, error);
}

static unsigned count_counted_events(const struct event_spec_list *specs)
{
	unsigned count = 0;

	for (unsigned i = 0; i < specs->count; i++)
		count += !event_spec_is_sampling(&specs->items[i]);
	return count;
}

bool experiment_plan(const struct experiment *experiment, const struct options *options,
		     const struct pmu *pmu, struct event_plan plans[MAX_EVENTS], struct text *error)
{
	const struct event_spec_list *specs = &experiment->specs;
	struct event_constraint constraints[MAX_EVENTS];
	struct assignment assignment;
	TEXT(cause, CAUSE_SIZE);

	for (unsigned i = 0; i < specs->count; i++) {
		const struct event_spec *spec = &specs->items[i];
		u64 preceding_members = spec->group & make_low_mask(i + 1);

		if (!event_plan_build(spec, pmu, &plans[i], &cause))
			return set_option_item_error(error, options, OPTION_EVENT, spec->label, cause.data);
		if (spec->alone && !event_spec_is_sampling(spec) && count_counted_events(specs) > 1)
			return set_option_item_error(
				error, options, OPTION_EVENT, spec->label,
				"no other counter may count with it (TakenAlone); count it in a run of its own");
		constraints[i] = plans[i].constraint;
		if (schedule_assign_counters(constraints, preceding_members, &assignment))
			continue;
		text_add(&cause, "the other events of its group leave it no counter");
		if (plans[i].workaround)
			text_add(&cause, " (%s: %s)", plans[i].workaround->id,
				 plans[i].workaround->workaround);
		text_add(&cause, "; drop the braces, so that they are multiplexed");
		return set_option_item_error(error, options, OPTION_EVENT, spec->label, cause.data);
	}
	event_plan_apply_optional_workarounds(plans, specs->count);
	return true;
}
