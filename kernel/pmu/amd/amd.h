/* This header declares the AMD-specific part of struct pmu and the AMD driver's functions. */
#pragma once

#include "pmu/amd/regs.h"
#include "pmu/cpu_info.h"

#define FAMILY_ZEN 0x17

/* Encodes an event's 12-bit `code` and its `umask` as bits of PERF_CTL. */
#define AMD_EVENT(code, umask) ((((u64)(code)) & 0xff) | ((((u64)(code)) >> 8) << 32) | (((u64)(umask)) << 8))

struct amd_pmu {
	u32 ibs_caps;	    /* CPUID 0x8000001B EAX, also where firmware hides IBS */
	unsigned lbr_depth; /* number of LBRv2 entries */
	bool lbr_freeze;
	bool irperf;

	/* These fields are private to the IBS driver. */
	const char *ibs_lvt_error; /* reason why IBS has no interrupt, or NULL */
	unsigned ibs_lvt;	   /* APIC register offset of the IBS LVT entry */
	u32 ibs_lvt_at_entry;
	bool ibs_lvt_is_busy; /* firmware uses the LVT entry, so even polling is unsafe */
	u64 ibs_started;      /* a mask of engines */
};

struct event_plan;
struct event_spec;
struct pmu;
struct text;

extern const struct pmu_driver amd_driver;
extern const struct lbr_driver amd_lbr_driver;

/* These implement operations of struct pmu_driver. */
void amd_find_gaps(struct pmu *pmu);
bool amd_plan_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
		    struct text *error);

/* Disables LBRv2 and clears its filter and freeze bits. */
void amd_lbr_reset(const struct pmu *pmu);

/* Sets the counters, events and features of `pmu` from CPUID. pmu->cpu_info must be set. */
void amd_decode_cpuid(struct pmu *pmu, cpuid_reader *read);
