/* Models the IBS capabilities and the interrupt that the fetch and op engines share. */
#include "model/amd/ibs.h"

#include "model/counter_set.h"
#include "model/lvt.h"
#include "model/seed.h"
#include "pmu/amd/regs.h"

#define TAG_LEAD_EVENTS	   32	/* events by which tagging runs ahead of a WRMSR */
#define SPURIOUS_NMI_DELAY 5000 /* cycles */

ERRATUM(1215, "zen4", "IBS raises NMIs without a valid sample on entering CC6, as on Zen 2", ROME,
	{ 0x17, 0x60, 0x7f, 0 }, { 0x17, 0x90, 0x9f, 0 });
ERRATUM_WITHOUT_FAULT(541, LLANO, BOBCAT, JAGUAR);

HAZARD(unassigned, "ibs-lvt-unassigned", "zen3", "firmware has given IBS no entry of the extended LVT");

FAULT(wrong_entry, "ibs-wrong-lvt", "zen3",
      "IBS signals the extended LVT entry next to the one that IBS_CTL names");
FAULT(ignores_mask, "ibs-ignores-lvt-mask", "zen3",
      "IBS raises its NMI even while its extended LVT entry is masked");
FAULT(dead, "ibs-dead", "zen5", "CPUID advertises both IBS engines, but neither counts");
FAULT(nmis_after_stop, "ibs-stop-echo", "zen3", "stopping an engine that runs raises two late interrupts");
FAULT(lost_nmi, "ibs-lost-nmi", "zen3", "one IBS sample in 200 raises no interrupt");
FAULT(spurious_nmi, "ibs-ghost-nmi", "zen3", "one IBS sample in 20 raises a second, late interrupt");

u32 ibs_get_caps(struct cpu *cpu)
{
	if (cpu->vendor != VENDOR_AMD ||
	    !(get_guest_cpuid(cpu, CPUID_AMD_FEATURES, 0).ecx & AMD_FEATURES_ECX_IBS))
		return 0;

	const u32 caps = get_guest_cpuid(cpu, CPUID_IBS, 0).eax;

	return caps & IBS_CAP_VALID ? caps : IBS_CAPS_DEFAULT;
}

static unsigned get_lvt_offset(void)
{
	return get_seeded_choice("IBS LVT offset", EXTENDED_LVTS);
}

/*
 * Tracks IBS interrupts that have no sample. They use a separate timer so that they do not coalesce with the
 * interrupt of a real sample.
 */
struct spurious_nmis {
	struct event_timer timer;
	unsigned pending_count;
};

static void raise_spurious_nmi(struct cpu *cpu, void *self, G_GNUC_UNUSED const struct retired *retired)
{
	struct spurious_nmis *spurious = self;

	lvt_signal(cpu, LVT_EXTENDED + get_lvt_offset(), 0);
	if (--spurious->pending_count)
		event_timer_set(cpu, &spurious->timer, SPURIOUS_NMI_DELAY);
}

static void queue_spurious_nmis(struct cpu *cpu, unsigned count)
{
	struct spurious_nmis *spurious = unit_get_state(cpu, "amd_ibs");

	if (!spurious->pending_count)
		event_timer_set(cpu, &spurious->timer, SPURIOUS_NMI_DELAY);
	spurious->pending_count += count;
}

void ibs_raise_interrupt(struct cpu *cpu)
{
	const enum lvt entry = LVT_EXTENDED + (get_lvt_offset() ^ is_injected(cpu, &wrong_entry));

	if (is_injected(cpu, &unassigned) || should_inject_fault(cpu, &lost_nmi, 200))
		return;
	if (is_injected(cpu, &ignores_mask))
		nmi_raise(cpu);
	else
		lvt_signal(cpu, entry, get_random_skid(cpu));
	if (should_inject_fault(cpu, &spurious_nmi, 20))
		queue_spurious_nmis(cpu, 1);
}

bool ibs_can_count(const struct cpu *cpu)
{
	return !is_injected(cpu, &dead) && !is_pmu_dead(cpu);
}

void ibs_on_stop(struct cpu *cpu)
{
	if (is_injected(cpu, &nmis_after_stop))
		queue_spurious_nmis(cpu, 2);
}

/* The model has no CC6 before Zen, so one halt in two stands for it. */
bool ibs_loses_sample_in_halt(struct cpu *cpu)
{
	return has_erratum(cpu, &erratum_541) && is_one_in(cpu, 2);
}

void ibs_counter_start(struct cpu *cpu, struct ibs_counter *counter, u64 period, u64 events_to_tag)
{
	counter->period = period;
	counter->events_to_tag = events_to_tag;
	event_timer_set(cpu, &counter->timer, events_to_tag);
}

void ibs_counter_stop(struct cpu *cpu, struct ibs_counter *counter)
{
	counter->count = ibs_counter_read(cpu, counter);
	event_timer_cancel(cpu, &counter->timer);
}

u64 ibs_counter_read(struct cpu *cpu, const struct ibs_counter *counter)
{
	if (!counter->timer.armed)
		return counter->count;
	return min_u64(counter->count + counter->events_to_tag -
			       event_timer_get_remaining(cpu, &counter->timer),
		       counter->period);
}

bool ibs_is_tag_in_flight(struct cpu *cpu, const struct ibs_counter *counter)
{
	return counter->timer.armed && event_timer_get_remaining(cpu, &counter->timer) <= TAG_LEAD_EVENTS;
}

enum ibs_page_size ibs_get_page_size(const struct access *access)
{
	if (BIT(access->page_shift) == GIB)
		return IBS_PAGE_1G;
	return BIT(access->page_shift) == 2 * MIB ? IBS_PAGE_2M : IBS_PAGE_4K;
}

static enum access_result read_msr(struct cpu *cpu, G_GNUC_UNUSED void *self, u32 msr, u64 *value)
{
	if (msr != MSR_IBS_CTL)
		return UNHANDLED;
	*value = select_bits_if(!is_injected(cpu, &unassigned), IBS_CTL_LVT_OFFSET_VAL | get_lvt_offset());
	return HANDLED;
}

static enum access_result write_msr(G_GNUC_UNUSED struct cpu *cpu, G_GNUC_UNUSED void *self, u32 msr,
				    G_GNUC_UNUSED u64 value)
{
	return msr == MSR_IBS_CTL ? RAISE_GP : UNHANDLED;
}

static bool is_supported(struct cpu *cpu)
{
	return ibs_get_caps(cpu);
}

static void reset_unit(G_GNUC_UNUSED struct cpu *cpu, void *self)
{
	struct spurious_nmis *spurious = self;

	spurious->timer = (struct event_timer){
		.events = EVS(CYCLES), .rings = RING_ANY, .fire = raise_spurious_nmi, .context = spurious
	};
}

UNIT(amd_ibs, .size = sizeof(struct spurious_nmis), .applies = is_supported, .reset = reset_unit,
     .rdmsr = read_msr, .wrmsr = write_msr);

REQUIRE_FOR_FILE(is_supported(cpu), "AMD IBS");
REQUIRE(is_bare_zen(cpu), "the CC6 state of an AMD Zen CPU", &fault_1215);
