/* Decodes Intel event codes into the model's events and counter constraints for each core generation. */
#pragma once

#include "model/intel/pmu_info.h"

/* CODE() builds the event select and unit mask fields of PERFEVTSELn. */
#define CODE(event, umask) ((event) | (umask) << 8)
#define CODE_BITS	   (EVTSEL_EVENT | EVTSEL_UMASK | EVTSEL_UMASK2)

#define CODE_PRECISE_INSTRUCTIONS CODE(0xc0, 0x01) /* INST_RETIRED.PREC_DIST, up to Skylake */

#define CODE_LOAD_LATENCY CODE(0xcd, 0x01) /* MEM_TRANS_RETIRED.LOAD_LATENCY */

/* A mispredicted branch wastes all top-down slots of this number of cycles. */
#define WASTED_CYCLES_PER_MISS 8

/*
 * These set `events`, `multiplier` and `divisor` in `config`. An event that is not modelled counts nothing.
 */
void decode_general_event(struct cpu *cpu, unsigned counter_index, struct counter_config *config);
void decode_fixed_event(struct cpu *cpu, unsigned fixed_index, struct counter_config *config);

/* Returns true if the vendor defines PEBS for the event in `select` on counter `counter_index`. */
bool is_pebs_allowed(struct cpu *cpu, unsigned counter_index, u64 select);

/* Returns true if `config` counts only the loads that stall beyond the simulated memory latency. */
static inline bool is_counting_stalled_loads(const struct counter_config *config)
{
	return (config->select & CODE_BITS) == CODE_LOAD_LATENCY && config->divisor > 1;
}

/* Returns true if `select` has an event code from 0xD0 to 0xD3 (retired loads and stores). */
bool is_memory_retirement(u64 select);
