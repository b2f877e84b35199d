/*
 * AMD Instruction-Based Sampling as a sample source. A CPU has a fetch engine and an op engine, which may run
 * at the same time. Neither has a privilege filter, so everything that the CPU executes between start and
 * stop is sampled, including the NMI handler. sample_source.h has an example.
 *
 * Starting sets `polled` if IBS has no interrupt. The callback runs before the engine restarts. Stopping
 * waits for an NMI that races with it, and restores the APIC's LVT entry.
 */
#pragma once

#include "nmi/nmi.h"
#include "pmu/amd/ibs_regs.h"
#include "pmu/sample_source.h"

enum ibs_engine { IBS_FETCH, IBS_OP, IBS_ENGINES };

/* A field is 0 if the CPU lacks its register, the value is invalid, or an erratum corrupts it. */
struct ibs_sample {
	u64 ctl;
	u64 rip;      /* address of the op's instruction, or linear address of the fetch */
	u64 physical; /* physical address of the op's data or of the fetch */

	/* Only op samples have these fields. */
	u64 data, data2, data3;
	u64 linear;
	u64 target;
};

struct ibs {
	struct nmi_source nmi_source;
	struct sample_source source;

	/* The caller sets these. */
	u64 period;	   /* a multiple of IBS_PERIOD_STEP, from ibs_get_min_period to ibs_get_max_period */
	u64 flags;	   /* additional control bits; without IBS_OP_CNT_CTL the op period is in cycles */
	u64 initial_count; /* initial op count, below the period; needs IBS_CAP_RDWR_OP_CNT */
	u64 sample_limit;  /* number of samples after which the engine stops, or 0 for no limit */
	enum ibs_engine engine;
	bool omits_workarounds; /* apply no erratum workaround to the samples */

	/*
	 * A polled engine raises no NMI, and the caller collects samples with sample_source_drain(). The
	 * engines share one LVT entry, so both must have the same setting.
	 */
	bool polled;

	/* These are results. */
	volatile u64 samples;
	u64 dropped; /* samples that the workaround for erratum 1197 discarded; not included in `samples` */

	struct pmu *pmu;
	u64 control;		     /* control value that restarts the engine */
	u64 random_state;	     /* generates the count from which the op engine restarts */
	u64 random_bits;	     /* control bits that a restart randomizes */
	u64 preserved_bits;	     /* control bits that a restart copies from the last sample */
	u64 workarounds;	     /* a mask of enum erratum_id */
	u64 rip_invalid, has_target; /* bits of IBS_OP_DATA, each 0 if the CPU lacks the feature */
	volatile bool running;
};

extern const struct sample_source_ops ibs_ops;

/* Finds the LVT entry of IBS. The AMD driver's probe calls it. */
void ibs_probe(struct pmu *pmu);

/* Disables the engines that a test left running. The AMD driver's reset calls it. */
void ibs_reset(struct pmu *pmu);

/* Returns NULL if CPUID advertises IBS, or else a reason that starts with "needs". */
const char *ibs_check_present(const struct pmu *pmu);

/* Returns NULL if `engine` can take samples, at least by polling, or else a reason. */
const char *ibs_check_sampling(const struct pmu *pmu, enum ibs_engine engine);

/* Returns NULL if `engine` can take samples and raise NMIs, or else a reason. */
const char *ibs_check_usable(const struct pmu *pmu, enum ibs_engine engine);

/* Returns whether the CPU has every IBS_CAP_* bit in `capabilities`. */
bool ibs_has_caps(const struct pmu *pmu, u32 capabilities);
u64 ibs_get_min_period(enum ibs_engine engine);
u64 ibs_get_max_period(const struct pmu *pmu, enum ibs_engine engine);

/* The MSR addresses and control bits that differ between the two engines. */
struct ibs_layout {
	const char *name; /* "fetch" or "op" */
	u32 ctl, rip;	  /* MSR addresses */
	u64 enable, valid, max_count;
};

extern const struct ibs_layout ibs_layout[IBS_ENGINES];

/* Sets the period with which the engine restarts, from the sample callback. ibs->period is unchanged. */
void ibs_set_next_period(struct ibs *ibs, u64 period);

/* Writes `control` with the enable bit clear. Where erratum 420 applies, it clears MaxCnt first. */
void ibs_disable(const struct pmu *pmu, enum ibs_engine engine, u64 control);

/* Disables the engine but leaves the NMI handler attached. This is the first step of stopping the source. */
void ibs_stop_sampling(struct ibs *ibs);

/*
 * These return a size in bytes, or 0 if `sample` does not report it. The fetch page size uses the encoding of
 * erratum 1347 where that applies.
 */
u64 ibs_get_fetch_page_size(const struct pmu *pmu, const struct ibs_sample *sample);
u64 ibs_get_data_page_size(const struct pmu *pmu, const struct ibs_sample *sample);
u64 ibs_get_data_width(const struct ibs_sample *sample);

enum ibs_data_src ibs_get_data_source(const struct pmu *pmu, const struct ibs_sample *sample);
