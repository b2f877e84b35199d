/* The recorder takes single BRS samples, each from a workload run without an SMI or an unrelated NMI. */
#pragma once

#include "harness/measurement.h"
#include "pmu/amd/brs.h"

#define SOURCE_BRS \
	"Linux arch/x86/events/amd/brs.c and commit ada543459cab, from the PPR for family 19h model 01h"

/* BRS_STATE is the set of DBG_EXTN_CFG bits that a recording changes. */
#define BRS_STATE (DBG_EXTN_CFG_BRSMEN | DBG_EXTN_CFG_VB | DBG_EXTN_CFG_MSROFF)

struct recorder {
	struct test *t;
	struct workload_run run; /* extended until the NMI arrives within it */
	u64 period;
	u64 random_state; /* written to the first data word before each run */
	struct brs_sample sample;
};

/* Returns a recorder that runs `workload` in ring 3 and counts only ring 3 branches. */
struct recorder make_recorder(struct test *t, const struct workload *workload, u64 period);

/*
 * Takes one sample into recorder->sample. Returns false if the check "sampled" failed or the test is
 * inconclusive.
 */
bool record_brs_sample(struct recorder *recorder);

/* Returns a BRS source that copies each sample to `destination`. */
struct sample_source make_saving_source(struct brs_sample *destination);

unsigned count_records_outside(const struct brs_sample *sample, const struct workload *workload);

/* Adds the raw records of `sample` to the failure detail. */
void add_records_to_detail(struct test *t, const struct brs_sample *sample);
