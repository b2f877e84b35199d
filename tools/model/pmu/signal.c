/* Delivers PMU interrupts to the core through an LVT entry, after a skid. */
#include "model/pmu/signal.h"

#include "cpu/apic_regs.h"
#include "model/machine/apic.h"
#include "model/machine/units.h"
#include "model/pmu/counter.h"
#include "model/qemu/qemu.h"
#include "model/seed.h"

HAZARD(long_skid, "long-skid", "zen4", "every overflow interrupt has at least 2/3 of the maximum skid");

FAULT(lost_nmi, "lost-nmi", "zen4", "one overflow interrupt in 97 is never delivered");
FAULT(spurious_nmi, "ghost-nmi", "zen4",
      "an armed counter raises NMIs without overflowing, 100,000 cycles apart");
FAULT(duplicate_nmi, "crowded-nmi-doubled", "zen4",
      "while several counters are armed, one overflow interrupt in 5 is delivered twice");
FAULT(nmi_storm, "nmi-storm", "zen4", "after an overflow, NMIs never stop until the LVT entry is masked");
FAULT(mask_ignored, "lvt-mask-ignored", "zen4", "the performance LVT entry delivers although it is masked");
FAULT(masks_itself, "lvt-masks-itself", "zen4", "one delivery in 31 masks AMD's performance LVT entry");
FAULT(stays_unmasked, "lvt-stays-unmasked", "skylake",
      "a delivery does not mask Intel's performance LVT entry");

#define SPURIOUS_NMI_INTERVAL 100000
#define NMI_STORM_INTERVAL    20
#define DUPLICATE_NMI_DELAY   3000

/* These skids are in cycles. AMD's maximum is the value that users of rr have reported on Threadripper. */
#define AMD_MAX_SKID	 30000
#define INTEL_MAX_SKID	 1000
#define INJECTION_DELAY	 3000 /* interrupt injection latency of a hypervisor */
#define LONG_SKID_ONE_IN 64

#define MAX_IN_FLIGHT 4

struct signals {
	struct pending_interrupt {
		struct event_timer timer;
		enum lvt entry;
	} in_flight[LVT_ENTRIES][MAX_IN_FLIGHT];
	unsigned held, deferred; /* bitmasks of LVT entries */
	/* With `latches_masked_pmi`, a masked PMI sets `pmi_latched` and is delivered on unmasking. */
	bool latches_masked_pmi, pmi_latched;
	bool merges; /* A new interrupt merges with one that is in flight. */
	u64 min_skid, typical_skid, max_skid;
	struct event_timer spurious_nmi_timer;
};

void nmi_raise(struct cpu *cpu)
{
	qemu_request_interrupt(cpu->qemu, REQUEST_NMI);
}

static bool should_mask_on_delivery(struct cpu *cpu)
{
	if (cpu->vendor == VENDOR_INTEL)
		return !is_injected(cpu, &stays_unmasked);
	return should_inject_fault(cpu, &masks_itself, 31);
}

/* Intel masks the LVT entry at each delivery, so the nmi-storm fault must latch its next PMI. */
static bool is_storm_latched(const struct cpu *cpu)
{
	return cpu->vendor == VENDOR_INTEL && is_injected(cpu, &nmi_storm);
}

static void deliver_interrupt(struct cpu *cpu, enum lvt entry)
{
	const bool performance = entry == LVT_PERFORMANCE;

	if (cpu->signals->held & BIT(entry)) {
		cpu->signals->deferred |= BIT(entry);
		return;
	}
	const u32 lvt = apic_read_lvt(cpu, entry);

	if ((lvt & LVT_MASKED) && !(performance && is_injected(cpu, &mask_ignored) && (lvt & LVT_DELIVERY))) {
		cpu->signals->pmi_latched |=
			performance && (cpu->signals->latches_masked_pmi || is_storm_latched(cpu));
		return;
	}
	if (performance && should_inject_fault(cpu, &lost_nmi, 97))
		return;
	if (performance && should_mask_on_delivery(cpu))
		apic_mask_performance_lvt();
	if (performance && is_injected(cpu, &nmi_storm))
		lvt_signal(cpu, entry, NMI_STORM_INTERVAL);
	if (performance && count_bits(counters_get_armed(cpu)) > 1 &&
	    should_inject_fault(cpu, &duplicate_nmi, 5))
		lvt_signal(cpu, entry, DUPLICATE_NMI_DELAY);

	if ((lvt & LVT_DELIVERY) == LVT_NMI)
		nmi_raise(cpu);
	else if ((lvt & LVT_DELIVERY) == LVT_FIXED)
		apic_interrupt_self(cpu, lvt & LVT_VECTOR);
	else
		report_misuse(
			cpu,
			"a PMU interrupt was signalled to LVT entry %#x, whose delivery mode is neither NMI nor fixed",
			lvt);
}

static void on_skid_elapsed(struct cpu *cpu, void *context, const struct retired *retired)
{
	const struct pending_interrupt *pending_interrupt = context;

	(void)retired;
	deliver_interrupt(cpu, pending_interrupt->entry);
}

void lvt_signal(struct cpu *cpu, enum lvt entry, u64 delay)
{
	struct pending_interrupt *in_flight = cpu->signals->in_flight[entry];

	for (unsigned i = 0; i < (cpu->signals->merges ? 1 : MAX_IN_FLIGHT); i++) {
		if (in_flight[i].timer.armed)
			continue;
		in_flight[i] = (struct pending_interrupt){
			.timer = { .events = EVS(CYCLES),
				   .rings = RING_ANY,
				   .fire = on_skid_elapsed,
				   .context = &in_flight[i] },
			.entry = entry,
		};
		event_timer_set(cpu, &in_flight[i].timer, delay);
		return;
	}
}

void lvt_hold(struct cpu *cpu, unsigned entries)
{
	struct signals *signals = cpu->signals;
	const unsigned released = signals->deferred & ~entries;

	signals->held = entries;
	signals->deferred &= entries;
	for_each_bit(entry, released)
		deliver_interrupt(cpu, entry);
}

void signals_flush(struct cpu *cpu)
{
	for (enum lvt entry = 0; entry < LVT_ENTRIES; entry++) {
		for (unsigned i = 0; i < MAX_IN_FLIGHT; i++) {
			struct event_timer *timer = &cpu->signals->in_flight[entry][i].timer;

			if (timer->armed) {
				event_timer_cancel(cpu, timer);
				deliver_interrupt(cpu, entry);
			}
		}
	}
}

u64 get_random_skid(struct cpu *cpu)
{
	const struct signals *signals = cpu->signals;

	if (is_injected(cpu, &long_skid))
		return get_random_between(cpu, signals->max_skid * 2 / 3, signals->max_skid);
	return get_random_between(cpu, signals->min_skid,
				  is_one_in(cpu, LONG_SKID_ONE_IN) ? signals->max_skid
								   : signals->typical_skid);
}

void pmi_raise(struct cpu *cpu)
{
	CALL_UNITS(cpu, pmi);
	lvt_signal(cpu, LVT_PERFORMANCE, get_random_skid(cpu));
}

static void on_spurious_nmi_timer(struct cpu *cpu, void *context, const struct retired *retired)
{
	(void)context;
	(void)retired;
	if (counters_get_armed(cpu))
		deliver_interrupt(cpu, LVT_PERFORMANCE);
	event_timer_set(cpu, &cpu->signals->spurious_nmi_timer, SPURIOUS_NMI_INTERVAL);
}

void signals_on_unmask(struct cpu *cpu)
{
	if (cpu->signals->pmi_latched)
		lvt_signal(cpu, LVT_PERFORMANCE, 0);
	cpu->signals->pmi_latched = false;
}

void signals_on_arm(struct cpu *cpu)
{
	if (is_injected(cpu, &spurious_nmi) && !cpu->signals->spurious_nmi_timer.armed)
		event_timer_set(cpu, &cpu->signals->spurious_nmi_timer, SPURIOUS_NMI_INTERVAL);
}

void signals_reset(struct cpu *cpu)
{
	static const u64 typical_skids[] = { 40, 300, 2000 };
	const bool amd = cpu->vendor == VENDOR_AMD;
	const u64 typical =
		typical_skids[get_seeded_choice("skid", ARRAY_SIZE(typical_skids))] / (amd ? 1 : 8);
	const u64 injection_delay = cpu->virtual ? INJECTION_DELAY : 0;

	g_free(cpu->signals);
	cpu->signals = g_new(struct signals, 1);
	*cpu->signals = (struct signals){
		.latches_masked_pmi = !amd && !cpu->virtual && seed_get() > 1 &&
				      get_seeded_choice("a masked PMI waits", 4) == 0,
		.merges = get_seeded_choice("interrupts in flight merge", 2),
		.min_skid = typical / 8,
		.typical_skid = typical + injection_delay,
		.max_skid = amd ? AMD_MAX_SKID : INTEL_MAX_SKID + injection_delay,
		.spurious_nmi_timer = { .events = EVS(CYCLES),
					.rings = RING_ANY,
					.fire = on_spurious_nmi_timer },
	};
}

REQUIRE_FOR_FILE(has_counter(cpu, 0), "a PMU");
REQUIRE(cpu->vendor == VENDOR_AMD, "an AMD CPU", &masks_itself);
REQUIRE(cpu->vendor == VENDOR_INTEL, "an Intel CPU", &stays_unmasked);
