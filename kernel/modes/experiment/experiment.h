/*
 * These functions parse the options event=, workload=, period=, freq= and expect=. See docs/experiments.md.
 */
#pragma once

#include "lib/options.h"
#include "measure/workload.h"
#include "pmu/event_plan.h"

#define MAX_SAMPLED_EVENTS 4

/* Bounds are compared at the number of decimals that the log prints. */
#define BOUND_DECIMALS 3
#define BOUND_UNIT     1000

/* A bound limits the count of an event per iteration, in units of 1 / BOUND_UNIT. */
struct expected_range {
	unsigned event; /* index into experiment.specs */
	u64 low, high;
};

struct experiment {
	struct event_spec_list specs;
	unsigned bound_count;
	struct expected_range bounds[MAX_EVENTS];
	const struct workload *workload; /* NULL for the user's file */
	unsigned ring;			 /* privilege level of the workload */
};

/*
 * Parses and validates `options` as far as possible without a PMU. `has_file` is whether workload= names an
 * existing file. `cpu_info` selects among cpuid= terms; NULL selects the first. The result points into
 * `options`. On failure, returns false and adds the reason to `error`.
 */
bool experiment_parse(struct experiment *experiment, const struct options *options, bool has_file,
		      const struct cpu_info *cpu_info, struct text *error);

/* Fills `plans` with a plan for each event on `pmu`. On failure, returns false and sets `error`. */
bool experiment_plan(const struct experiment *experiment, const struct options *options,
		     const struct pmu *pmu, struct event_plan plans[MAX_EVENTS], struct text *error);
