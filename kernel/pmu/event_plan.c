/* This is the vendor-independent part of event planning. */
#include "pmu/event_plan.h"

enum event_id event_spec_get_id(const struct event_spec *spec, const struct pmu *pmu)
{
	if (spec->event != EV_RAW)
		return spec->event;
	for (enum event_id event = 0; event < EV_COUNT; event++)
		if (pmu->event[event].counters & GENERAL_COUNTERS && pmu->event[event].select == spec->config)
			return event;
	return EV_RAW;
}

u64 event_plan_round_period(const struct event_plan *plan, u64 requested_period)
{
	u64 period = min_u64(max_u64(requested_period, plan->min_period), plan->max_period);

	return align_up(period, plan->period_step);
}

static struct event_plan make_default_plan(const struct event_spec *spec, const struct pmu *pmu)
{
	enum event_id event = event_spec_get_id(spec, pmu);
	struct event encoding = event == EV_RAW ? (struct event){ 0, GENERAL_COUNTERS } : pmu->event[event];

	return (struct event_plan){
		.sample_type = event_spec_is_sampling(spec) ? SAMPLE_OVERFLOW : SAMPLE_NONE,
		.needs_counter = true,
		.constraint = { .select = encoding.select | spec->config | spec->rings,
				.counters = encoding.counters & pmu->present,
				.group = spec->group },
		.min_period = pmu->min_period,
		.max_period = MAX_PERIOD,
		.period_step = 1,
	};
}

static bool check_rate(const struct event_spec *spec, const struct event_plan *plan, struct text *error)
{
	if (spec->freq > MAX_FREQ)
		return event_spec_set_error(error, "freq must be at most %u", MAX_FREQ);
	if (spec->period && (spec->period < plan->min_period || spec->period > plan->max_period))
		return event_spec_set_error(error, "the period must be from %lu to %lu here",
					    plan->min_period, plan->max_period);
	return true;
}

static bool check_counters(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
			   struct text *error)
{
	struct event_constraint *constraint = &plan->constraint;

	if (!plan->needs_counter)
		return true;
	if (!constraint->counters)
		return event_spec_set_error(
			error, "this core has no such event that pmutest knows; give its code, as in "
			       "cpu/event=0xc4,umask=0/, or choose other cores with cpus=");
	if (spec->counters && !(constraint->counters & spec->counters))
		return event_spec_set_error(
			error, "it is limited to counters=0x%lx, and this core can count it only on 0x%lx",
			spec->counters, constraint->counters);
	constraint->counters &= spec->counters ?: UINT64_MAX;
	constraint->counters &= pmu->usable & (constraint->paired ? pmu->usable >> 1 : UINT64_MAX);
	return constraint->counters ||
	       event_spec_set_error(error,
				    "the firmware uses the counters that it needs; intrusive=yes takes them");
}

/* Removes the counters on which an erratum breaks the event, and names an erratum that may remain. */
static bool apply_errata(const struct pmu *pmu, struct event_plan *plan, struct text *error)
{
	struct event_constraint *constraint = &plan->constraint;

	if (!plan->needs_counter)
		return true;

	const struct erratum *avoided = erratum_find_avoided(pmu, constraint->select, constraint->counters);
	u64 pebs_fields = plan->sample_type == SAMPLE_PEBS ? FIELD_PEBS_RECORDS | FIELD_PEBS_IP : 0;

	constraint->counters = erratum_filter_counters(pmu, constraint->select, constraint->counters);
	if (avoided && !constraint->counters)
		return event_spec_set_error(error, "%s affects all the counters left for it: %s; %s",
					    avoided->id, avoided->symptom, avoided->workaround);
	plan->workaround = plan->workaround ?: avoided;
	plan->erratum = plan->erratum
				?: erratum_find_for_event(pmu, constraint->select, constraint->counters,
							  FIELD_COUNT | pebs_fields);
	return true;
}

bool event_plan_build(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
		      struct text *error)
{
	*plan = make_default_plan(spec, pmu);
	return pmu->driver->plan_event(spec, pmu, plan, error) && check_counters(spec, pmu, plan, error) &&
	       apply_errata(pmu, plan, error) && check_rate(spec, plan, error);
}

void event_plan_apply_optional_workarounds(struct event_plan *plans, unsigned count)
{
	struct event_constraint constraints[MAX_EVENTS];
	struct assignment assignment;
	u64 events = 0;

	for (unsigned i = 0; i < count; i++) {
		constraints[i] = plans[i].constraint;
		events |= plans[i].needs_counter ? BIT(i) : 0;
	}
	for (unsigned i = 0; i < count; i++) {
		if (!plans[i].optional_workaround)
			continue;
		constraints[i] = plans[i].optional_constraint;
		if (schedule_assign_counters(constraints, events, &assignment)) {
			plans[i].constraint = constraints[i];
			plans[i].workaround = plans[i].optional_workaround;
			plans[i].erratum = NULL;
		}
		constraints[i] = plans[i].constraint;
	}
}
