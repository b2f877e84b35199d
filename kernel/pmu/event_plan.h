/* A plan describes how one PMU counts or samples an event specification. Planning accesses no hardware. */
#pragma once

#include "pmu/errata.h"
#include "pmu/event_spec.h"
#include "pmu/sample_source.h"

struct event_plan {
	enum sample_type sample_type; /* SAMPLE_NONE if the event is counted */

	/* Without a counter, only constraint.select is valid. It holds the unit's control flags. */
	bool needs_counter;
	struct event_constraint constraint;

	const struct erratum *workaround; /* the erratum whose workaround the plan applies, or NULL */
	const struct erratum *erratum;	  /* an erratum that may still affect the results, or NULL */
	u64 min_period, max_period, period_step;

	/* This workaround and its constraint are applied only if they cause no multiplexing. */
	const struct erratum *optional_workaround;
	struct event_constraint optional_constraint;
};

/* Fills `plan` for `spec` on `pmu`. On failure, returns false and adds the cause and a remedy to `error`. */
bool event_plan_build(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
		      struct text *error);

/* Applies each optional workaround with which all `count` events still fit the counters at once. */
void event_plan_apply_optional_workarounds(struct event_plan *plans, unsigned count);

/* Clamps `requested_period` to the range of `plan`, and rounds it up to a multiple of plan->period_step. */
u64 event_plan_round_period(const struct event_plan *plan, u64 requested_period);

/* Returns the event that `spec` names or encodes on `pmu`, or EV_RAW. */
enum event_id event_spec_get_id(const struct event_spec *spec, const struct pmu *pmu);
