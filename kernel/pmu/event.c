#include "pmu/event.h"

static const struct {
	const char *name, *summary;
} events[EV_COUNT + 1] = {
	[EV_INSTRUCTIONS] = { "instructions", "retired instructions" },
	[EV_BRANCHES] = { "branches", "retired branches of all types" },
	[EV_TAKEN] = { "taken-branches", "retired branches that were taken" },
	[EV_CONDITIONAL] = { "conditional-branches", "retired conditional branches" },
	[EV_RETURNS] = { "returns", "retired near returns" },
	[EV_FAR] = { "far-transfers", "far calls, jumps and returns, and interrupts" },
	[EV_LOADS] = { "loads", "retired loads (Intel)" },
	[EV_STORES] = { "stores", "retired stores (Intel)" },
	[EV_FLOPS] = { "flops", "floating-point operations, on a merged pair of counters (AMD)" },
	[EV_CYCLES] = { "cycles", "core cycles while not halted" },
	[EV_REF_CYCLES] = { "ref-cycles", "cycles of a clock that is independent of the core frequency" },
	[EV_MISPREDICTS] = { "branch-misses", "retired branches that were mispredicted" },
	[EV_CACHE_REFERENCES] = { "cache-references", "requests to Intel's last-level cache or AMD's L2" },
	[EV_CACHE_MISSES] = { "cache-misses", "cache references that missed" },
	[EV_DTLB_MISSES] = { "dTLB-load-misses", "data TLB misses" },
	[EV_ITLB_MISSES] = { "iTLB-load-misses", "instruction TLB misses" },
	[EV_SLOTS] = { "slots", "issue slots, for top-down analysis (Intel)" },
	[EV_SMIS] = { "smis", "system management interrupts (AMD)" },
	[EV_RAW] = { "raw", "an encoding that the caller gives" },
};

const char *event_get_name(enum event_id event)
{
	return events[event].name;
}

const char *event_get_summary(enum event_id event)
{
	return events[event].summary;
}
