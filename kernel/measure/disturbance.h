/*
 * This module detects disturbances and defines the retry policy. A run is clean if no SMI and no foreign NMI
 * occurred during it. An NMI is foreign if it exceeds the number that the measurement itself raises.
 */
#pragma once

#include "lib/format.h"
#include "pmu/window.h"

/* A measurement is abandoned after this number of consecutive attempts without a clean run. */
#define MAX_RUN_ATTEMPTS 24

/* With this `own_nmi_limit`, only the NMIs that no source claims or expects are foreign. */
#define OWN_NMIS_UNLIMITED UINT64_MAX

enum smi_detection {
	SMIS_UNDETECTED,
	SMIS_INFERRED, /* A spare counter counts instructions, which works only if the CPU counts in SMM. */
	SMIS_COUNTED,  /* An MSR or a spare counter counts SMIs. */
};

struct disturbance_counts {
	u64 smi_counter;  /* value of `smi_msr` */
	u64 nmis;	  /* all NMIs */
	u64 unknown_nmis; /* NMIs that no source claimed or expected */
};

struct disturbance_detector {
	enum smi_detection smi_detection;
	u32 smi_msr;	      /* MSR that reveals SMIs, or 0 with SMIS_UNDETECTED */
	u64 smi_counter_mask; /* implemented bits of `smi_msr` */
	u64 own_nmi_limit;    /* maximum number of NMIs that one run raises itself */
	u64 max_instructions; /* upper bound on one run's instructions, set by the caller for SMIS_INFERRED */
	bool is_running;
	struct disturbance_counts start, end;
};

/* Returns the event that detects SMIs: EV_SMIS if the CPU has it, else EV_INSTRUCTIONS. */
enum event_id get_smi_detection_event(const struct pmu *pmu);

/*
 * Initializes and starts `detector`. If the CPU has no SMI count MSR, adds a spare counter of SMIs to
 * `config`, which the caller must then program and enable during the run.
 */
void detector_init(struct disturbance_detector *detector, const struct pmu *pmu,
		   struct counter_config *config, u64 own_nmi_limit);

/*
 * Acts like detector_init(), but falls back to a spare counter of instructions if the CPU cannot count SMIs.
 * The caller must set `detector->max_instructions` for each run.
 */
void detector_init_with_inference(struct disturbance_detector *detector, const struct pmu *pmu,
				  struct counter_config *config, u64 own_nmi_limit);

/* Starts a new observation interval, and discards the previous one. */
void detector_start(struct disturbance_detector *detector);

/* Ends the observation interval. Does nothing if the interval has already ended. */
void detector_stop(struct disturbance_detector *detector);

/* These predicates describe the interval that detector_stop() ended. They access no hardware. */
bool detector_has_smi(const struct disturbance_detector *detector);
bool detector_has_foreign_nmi(const struct disturbance_detector *detector);

/*
 * Runs a measurement once. Returns false if the result is unusable for a reason that `detector` cannot
 * observe, such as skid past the end of the workload. It may initialize `detector`, and may narrow the
 * observation interval with detector_start() and detector_stop().
 */
typedef bool attempt_function(struct disturbance_detector *detector, void *context);

/* Each discarded attempt is counted once, under the first cause that applies. */
struct retry_result {
	bool is_clean;
	unsigned smi_attempts, nmi_attempts, unusable_attempts;
};

/*
 * Calls attempt(detector, context) until a run is clean and usable, at most MAX_RUN_ATTEMPTS times.
 * `detector` must be initialized, or be zeroed if `attempt` initializes it.
 */
struct retry_result retry_until_clean(struct disturbance_detector *detector, attempt_function *attempt,
				      void *context);

/* Appends the reason for an inconclusive test, given a `result` that is not clean. */
void text_add_retry_failure(struct text *text, const struct retry_result *result);
