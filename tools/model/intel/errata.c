/* Models HSD29, HSD143 and SRF7, at far higher rates than on silicon. */
#include "model/intel/encodings.h"

FAULT(hsd29_forced, "erratum-hsd29", "skylake",
      "load and store counts leak to the same counter of the SMT sibling, as on Haswell");
FAULT(hsd29_unfixed, "hsd29-workaround-broken", "haswell",
      "load and store counts leak to the SMT sibling's next counter while the same one is unused");
FAULT(hsd143_forced, "erratum-hsd143", "skylake",
      "fixed counter 0 may gain 32 as it starts while its SMT sibling is active, as on Haswell");
FAULT(hsd143_unfixed, "hsd143-workaround-broken", "haswell",
      "with an active SMT sibling, any counter of instructions may gain 32 in either order of enabling");
FAULT(hsd143_steady, "hsd143-every-time", "haswell",
      "fixed counter 0 gains 32 whenever it starts, which no erratum explains");
FAULT(srf7_forced, "erratum-srf7", "icelake",
      "far calls, jumps and returns and IRET count twice as instructions and branches, as on Atoms");
FAULT(srf7_unfixed, "srf7-workaround-broken", "goldmont",
      "one near return in 64 counts twice too, so windows with no far transfer are not exact");
FAULT(hsd29_oversized, "hsd29-oversized", "haswell",
      "each load or store that leaks to the SMT sibling's counter adds 10,000 to it");
FAULT(hsd143_oversized, "hsd143-oversized", "haswell",
      "fixed counter 0 may gain 10,000, not 32, as it starts while its SMT sibling is active");
FAULT(srf7_oversized, "srf7-oversized", "goldmont",
      "far calls, jumps and returns and IRET add 10,000 instructions and branches each");

#define OVERSIZED_EXCESS    10000
#define HSD29_LEAK_ODDS	    64
#define HSD29_LEAK_INTERVAL 5000 /* instructions */
#define HSD143_EXCESS	    32
#define ERRATUM_ODDS	    8

#define SRF7_MODELS		 MODELS(0x4d, 0x5f, 0x86)
/* The branch events of Sierra Forest overcount under the rule for ADL069 in event_errata.c. */
#define SRF7_INSTRUCTIONS_MODELS MODELS(0xaf, 0xdd)

struct errata {
	bool hsd29, hsd143;
	u64 srf7_events;
	u64 running, globally_enabled;
	u64 leaking, overcounting; /* masks of running counters affected by HSD29 and SRF7 */
	struct event_timer leak_timer;
};

static u64 leak_to_sibling(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	const struct errata *errata = self;
	unsigned sibling_index = counter_index;
	u64 leaked;

	if (!(errata->leaking & BIT(counter_index)))
		return count;
	if (!(counters_get_running(cpu->sibling) & BIT(sibling_index)) && is_injected(cpu, &hsd29_unfixed))
		sibling_index ^= 1;
	else if (!(counters_get_running(cpu->sibling) & BIT(sibling_index)))
		return count;
	leaked = (count + get_random(cpu, HSD29_LEAK_ODDS)) / HSD29_LEAK_ODDS;
	counter_add(cpu->sibling, sibling_index,
		    is_injected(cpu, &hsd29_oversized) ? leaked * OVERSIZED_EXCESS : leaked);
	return count - leaked;
}

/*
 * Counters are updated lazily, so this reads the leaking counters every HSD29_LEAK_INTERVAL instructions to
 * apply the leak while the sibling's counter still runs.
 */
static void on_leak_timer(struct cpu *cpu, void *context, const struct retired *retired)
{
	struct errata *errata = context;

	(void)retired;
	for_each_bit(counter_index, errata->leaking)
		counter_read(cpu, counter_index, VIA_MSR);
	event_timer_set(cpu, &errata->leak_timer, HSD29_LEAK_INTERVAL);
}

static void overcount_at_start(struct cpu *cpu, u64 started)
{
	for_each_bit(counter_index, started) {
		bool affected = counter_index == FIXED_COUNTER(FIXED_INSTRUCTIONS) ||
				(is_injected(cpu, &hsd143_unfixed) &&
				 (counter_get_config(cpu, counter_index)->events & EVS(INSTRUCTIONS)));

		if (affected && (is_injected(cpu, &hsd143_steady) ||
				 (!is_halted(cpu->sibling) && is_one_in(cpu, ERRATUM_ODDS))))
			counter_add(cpu, counter_index,
				    is_injected(cpu, &hsd143_oversized) ? OVERSIZED_EXCESS : HSD143_EXCESS);
	}
}

static void overcount_far_transfer(struct cpu *cpu, void *self, const struct branch *branch)
{
	const struct errata *errata = self;

	if (classify_far_transfer(cpu, branch) == NO_FAR_TRANSFER &&
	    !(branch->kind == EV_RETURN && should_inject_fault(cpu, &srf7_unfixed, 64)))
		return;
	for_each_bit(counter_index, errata->overcounting)
		if (counter_get_config(cpu, counter_index)->rings & branch->from_ring)
			counter_add(cpu, counter_index,
				    is_injected(cpu, &srf7_oversized) ? OVERSIZED_EXCESS : 1);
}

void errata_on_controls_changed(struct cpu *cpu)
{
	struct errata *errata = unit_get_state(cpu, "intel_errata");
	u64 running;

	if (!errata)
		return;
	running = counters_get_running(cpu);
	/* HSD143 needs the GLOBAL_CTRL bit to be set last. The other order is the documented workaround. */
	if (errata->hsd143 || is_injected(cpu, &hsd143_steady))
		overcount_at_start(cpu,
				   running & ~(is_injected(cpu, &hsd143_unfixed) ? errata->running
										 : errata->globally_enabled));
	errata->running = running;
	errata->globally_enabled = counters_get_enabled(cpu);
	errata->leaking = errata->overcounting = 0;
	for_each_bit(counter_index, running) {
		const struct counter_config *config = counter_get_config(cpu, counter_index);

		if (errata->hsd29 && counter_index < FIRST_FIXED_COUNTER &&
		    is_memory_retirement(config->select))
			errata->leaking |= BIT(counter_index);
		if ((config->events & errata->srf7_events & EVS(INSTRUCTIONS)) ||
		    (config->events & errata->srf7_events) == EVS_BRANCHES)
			errata->overcounting |= BIT(counter_index);
	}
	if (errata->leaking)
		event_timer_set(cpu, &errata->leak_timer, HSD29_LEAK_INTERVAL);
	else
		event_timer_cancel(cpu, &errata->leak_timer);
	set_watch_flags(cpu, errata, errata->overcounting ? WATCH_BRANCHES : 0);
}

static void errata_reset(struct cpu *cpu, void *self)
{
	const struct intel_core *core = intel_get_pmu_info(cpu)->core;
	struct errata *errata = self;

	errata->hsd29 =
		cpu->sibling && (is_erratum_active(cpu, is_core_in(core, CORES(SNB, HSW)), "hsd29") ||
				 is_injected(cpu, &hsd29_forced) || is_injected(cpu, &hsd29_oversized) ||
				 is_injected(cpu, &hsd29_unfixed));
	errata->hsd143 =
		cpu->sibling && (is_erratum_active(cpu, is_core_in(core, CORE(HSW)), "hsd143") ||
				 is_injected(cpu, &hsd143_forced) || is_injected(cpu, &hsd143_oversized) ||
				 is_injected(cpu, &hsd143_unfixed));
	if (is_erratum_active(cpu, is_intel_model_in(cpu, SRF7_INSTRUCTIONS_MODELS), "srf7"))
		errata->srf7_events = EVS(INSTRUCTIONS);
	if (is_erratum_active(cpu, is_intel_model_in(cpu, SRF7_MODELS), "srf7") ||
	    is_injected(cpu, &srf7_forced) || is_injected(cpu, &srf7_oversized) ||
	    is_injected(cpu, &srf7_unfixed))
		errata->srf7_events = EVS(INSTRUCTIONS) | EVS_BRANCHES;
	errata->leak_timer =
		(struct event_timer){ EVS(INSTRUCTIONS), RING_ANY, on_leak_timer, .context = errata };
}

UNIT(intel_errata, .size = sizeof(struct errata), .applies = has_intel_pmu, .reset = errata_reset,
     .count = leak_to_sibling, .branch = overcount_far_transfer);

REQUIRE_FOR_FILE(has_intel_pmu(cpu), "an Intel PMU");
REQUIRE(cpu->sibling, "an SMT sibling (--smp 2,threads=2)", &hsd29_forced, &hsd29_unfixed, &hsd143_forced,
	&hsd143_unfixed, &hsd29_oversized, &hsd143_oversized);
