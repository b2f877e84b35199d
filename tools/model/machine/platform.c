/* These events are timed in simulated cycles, so host load does not affect them. */
#include "model/machine/platform.h"

#include "model/core/timeline_state.h"
#include "model/counter_set.h"
#include "model/lvt.h"
#include "model/machine/units.h"
#include "model/qemu/qemu.h"
#include "model/seed.h"

HAZARD(smi_storm, "smi-storm", "zen4", "SMIs occur continuously, at a mean interval of 20,000 cycles");
HAZARD(smi_unblocks, "smi-unblocks-nmis", "zen4",
       "SMIs are frequent, and an SMI inside an NMI handler unblocks NMIs");
HAZARD(foreign_nmi, "foreign-nmi", "zen4", "the board raises NMIs at a mean interval of 2 million cycles");
HAZARD(hypervisor, "hypervisor", "zen4",
       "KVM's virtual PMU: counters only, late interrupts, counted VM exits");
HAZARD(firmware_counter, "firmware-counter", "zen4", "firmware has left a counter running for its own use");
HAZARD(stale_status, "stale-status", "zen4", "overflow status bits are already set at entry");

FAULT(hypervisor_loses, "hypervisor-loses-counts", "zen4", "under KVM, counter 1 loses one in 10 events");

/* These are mean intervals in cycles. */
#define SMI_STORM_INTERVAL	20000
#define UNBLOCKING_SMI_INTERVAL 150000
#define FOREIGN_NMI_INTERVAL	2000000
#define HOST_INTERRUPT_INTERVAL 2000000

/* Default SMIs occur in bursts: one interval in PAUSE_ONE_IN is PAUSE_FACTOR times longer. */
#define PAUSE_ONE_IN 3
#define PAUSE_FACTOR 32

#define EXIT_CYCLES 1500

struct platform {
	struct periodic_event {
		struct event_timer timer;
		u64 interval;
		bool is_bursty;
		void (*callback)(struct cpu *cpu);
	} smi, nmi, host_interrupt;
};

bool is_counter_owned_by_firmware(const struct cpu *cpu)
{
	return is_injected(cpu, &firmware_counter);
}

bool is_status_stale(const struct cpu *cpu)
{
	return is_injected(cpu, &stale_status);
}

bool is_hypervisor_enabled(const struct cpu *cpu)
{
	return is_injected(cpu, &hypervisor) || is_injected(cpu, &hypervisor_loses);
}

u64 count_hypervisor_loss(struct cpu *cpu, unsigned counter_index, u64 count)
{
	return counter_index == 1 ? count_injected_faults(cpu, &hypervisor_loses, count, 10) : 0;
}

/* AMD counts the VMRUN that resumes the guest as one of the guest's instructions, and as a branch. */
void exit_to_hypervisor(struct cpu *cpu)
{
	const bool counted = cpu->vendor == VENDOR_AMD;
	u32 counts[EVENT_KINDS] = {
		[EV_CYCLES] = EXIT_CYCLES,
		[EV_INSTRUCTIONS] = counted,
		[EV_OPS] = counted,
		[EV_FAR] = counted,
	};

	if (cpu->timeline->instrumented)
		timeline_inject_events(cpu, counts);
}

/*
 * Returns the length of an SMI handler in units of 10 instructions and 30 cycles. The longest handler takes
 * 150 microseconds at 3 GHz. It is not combined with the hazards of frequent SMIs, where it would leave the
 * guest almost no time.
 */
static u32 get_smi_length(struct cpu *cpu)
{
	static const struct {
		u32 min, max;
	} lengths[] = { { 50, 1000 }, { 40, 60 }, { 1000, 15000 } };
	const bool frequent = is_injected(cpu, &smi_storm) || is_injected(cpu, &smi_unblocks);
	const unsigned index = get_seeded_variant("SMI length", ARRAY_SIZE(lengths) - frequent);

	return get_random_between(cpu, lengths[index].min, lengths[index].max);
}

static void run_smi_handler(struct cpu *cpu)
{
	const u32 scale = get_smi_length(cpu);
	u32 handler[EVENT_KINDS] = {
		[EV_INSTRUCTIONS] = 10 * scale, [EV_OPS] = 12 * scale,	   [EV_CYCLES] = 30 * scale,
		[EV_FETCHES] = 3 * scale,	[EV_COND_TAKEN] = scale,   [EV_COND_NOT_TAKEN] = scale / 2,
		[EV_CALL] = scale / 4,		[EV_RETURN] = scale / 4,   [EV_FAR] = 1,
		[EV_MISSED_TAKEN] = scale / 8,	[EV_LOAD] = 2 * scale,	   [EV_STORE] = scale,
		[EV_L1D_MISS] = scale / 8,	[EV_L2_MISS] = scale / 16, [EV_L3_MISS] = scale / 16,
		[EV_DTLB_WALK] = scale / 32,
	};
	u32 smi_entry[EVENT_KINDS] = { [EV_SMI] = 1, [EV_CYCLES] = 1 };
	u32 cycles_only[EVENT_KINDS] = { [EV_CYCLES] = handler[EV_CYCLES] };
	const bool counted = cpu->vendor == VENDOR_INTEL || get_seeded_choice("AMD counts in SMM", 3);

	timeline_inject_events(cpu, smi_entry);
	CALL_UNITS(cpu, smm, true);
	timeline_inject_events(cpu, counted ? handler : cycles_only);
	CALL_UNITS(cpu, smm, false);

	/*
	 * See Intel SDM vol. 3, "NMI Handling While in SMM". The empty request makes QEMU check for a latched
	 * NMI.
	 */
	if (is_injected(cpu, &smi_unblocks)) {
		cpu->qemu->state->hflags2 &= ~HF2_NMI_MASK;
		qemu_request_interrupt(cpu->qemu, 0);
	}
}

static void schedule_event(struct cpu *cpu, struct periodic_event *periodic_event)
{
	const u64 interval = periodic_event->interval *
			     (periodic_event->is_bursty && is_one_in(cpu, PAUSE_ONE_IN) ? PAUSE_FACTOR : 1);

	event_timer_set(cpu, &periodic_event->timer, get_random_between(cpu, interval / 2, interval * 3 / 2));
}

static void on_periodic_timer(struct cpu *cpu, void *context, const struct retired *retired)
{
	struct periodic_event *periodic_event = context;

	(void)retired;
	periodic_event->callback(cpu);
	schedule_event(cpu, periodic_event);
}

static void start_periodic_event(struct cpu *cpu, struct periodic_event *periodic_event, u64 interval,
				 void (*callback)(struct cpu *cpu))
{
	*periodic_event = (struct periodic_event){
		.timer = { .events = EVS(CYCLES),
			   .rings = RING_ANY,
			   .fire = on_periodic_timer,
			   .context = periodic_event },
		.interval = interval,
		.callback = callback,
	};
	if (interval)
		schedule_event(cpu, periodic_event);
}

static u64 get_smi_interval(const struct cpu *cpu)
{
	static const u64 intervals[] = { 0, 4000000, 16000000 };

	if (is_injected(cpu, &smi_storm))
		return SMI_STORM_INTERVAL;
	if (is_injected(cpu, &smi_unblocks))
		return UNBLOCKING_SMI_INTERVAL;
	return cpu->virtual ? 0 : intervals[get_seeded_choice("SMI rate", ARRAY_SIZE(intervals))];
}

static void platform_reset(struct cpu *cpu, void *self)
{
	struct platform *platform = self;

	start_periodic_event(cpu, &platform->smi, get_smi_interval(cpu), run_smi_handler);
	platform->smi.is_bursty = !is_injected(cpu, &smi_storm) && !is_injected(cpu, &smi_unblocks);
	start_periodic_event(cpu, &platform->nmi, is_injected(cpu, &foreign_nmi) ? FOREIGN_NMI_INTERVAL : 0,
			     nmi_raise);
	start_periodic_event(cpu, &platform->host_interrupt, cpu->virtual ? HOST_INTERRUPT_INTERVAL : 0,
			     exit_to_hypervisor);
}

UNIT(platform, .size = sizeof(struct platform), .reset = platform_reset);

REQUIRE(is_on_all_cpus(&hypervisor), "every CPU, so give it without @CPU", &hypervisor);
REQUIRE(has_counter(cpu, 1), "a PMU", &firmware_counter, &hypervisor_loses);
REQUIRE(has_global_registers(cpu), "a global status register (PerfMonV2, or Intel's PMU version 2)",
	&stale_status);
