/*
 * AMD Branch Sampling as a sample source. When counter 0 overflows, the CPU delays the NMI until it has
 * recorded the next 16 taken branches, of any type and in any ring. The rings in the counter configuration
 * select only which branches are counted.
 *
 *	struct counter_config config = brs_make_config(pmu, EVTSEL_ALL_RINGS);
 *	struct brs brs = { .source = make_sample_source(&brs_ops, on_sample, context), .period = 100003 };
 *
 *	sample_source_start(&brs.source, pmu, &config);
 *	run_workload_in_window(&run, brs.source.window);
 *	sample_source_stop(&brs.source);
 *
 * A halted CPU takes no branches and would delay the NMI indefinitely, so stop the source before any sleep.
 */
#pragma once

#include "pmu/amd/branch_regs.h"
#include "pmu/sampler.h"

#define BRS_FAMILY  0x19 /* the only family whose depth is known; CPUID does not report it */
#define BRS_COUNTER 0

struct brs_sample {
	u64 config;				 /* DBG_EXTN_CFG at handler entry */
	u64 rip;				 /* the address that the NMI interrupted */
	u64 branches_since_overflow;		 /* taken branches between the overflow and the handler */
	unsigned count;				 /* valid records; below BRS_DEPTH if recording ended early */
	struct branch_record records[BRS_DEPTH]; /* oldest first */
};

struct brs {
	struct sample_source source;
	struct sampler sampler; /* the overflow source of BRS_COUNTER; the caller may set its one_shot */

	/* This must exceed BRS_DEPTH. Apart from skid, the records are the last branches of a period. */
	u64 period;

	volatile u64 samples;
	volatile bool running;
};

extern const struct sample_source_ops brs_ops;

/* Returns NULL if BRS is usable on `pmu`, or else a reason that starts with "needs". */
const char *brs_check_usable(const struct pmu *pmu);

/* Returns a configuration that counts taken branches in `rings`. The caller may add non-sampling counters. */
struct counter_config brs_make_config(const struct pmu *pmu, u64 rings);

/* Disables BRS and poisons the first record. The AMD driver's reset calls it. */
void brs_reset(const struct pmu *pmu);
