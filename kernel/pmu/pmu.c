#include "pmu/pmu.h"

#include "cpu/apic.h"
#include "cpu/msr.h"
#include "pmu/window.h"

/* This many core cycles span several ticks of the 24 MHz crystal at any core frequency. */
#define SLOW_TICK_CYCLES 2000

/*
 * Reads `msr` into `value`, and writes the value back if `is_owned`. Returns false and records the MSR if an
 * access faults. An `msr` of 0 is ignored.
 */
static bool save_msr(struct pmu *pmu, u32 msr, u64 *value, bool is_owned)
{
	if (!msr || (rdmsr_safe(msr, value) && (!is_owned || wrmsr_safe(msr, *value))))
		return true;
	pmu->faulting_msr = msr;
	return false;
}

/*
 * A counter whose registers fault is marked unusable. The platform suite reports it, and the other counters
 * are still tested.
 */
static void save_entry_state(struct pmu *pmu)
{
	pmu->entry.lvtpc = apic_read(APIC_LVTPC);

	if (!save_msr(pmu, pmu->global_ctrl, &pmu->entry.global_ctrl, true) ||
	    !save_msr(pmu, pmu->global_status, &pmu->status_at_entry, false))
		pmu->usable = 0;
	if (!save_msr(pmu, pmu->fixed_ctrl, &pmu->entry.fixed_ctrl, true))
		pmu->usable &= GENERAL_COUNTERS;

	for_each_counter(counter, pmu->present) {
		const struct counter_regs *regs = &pmu->counter[counter];
		bool is_owned = pmu->usable & ~pmu->firmware_counters & BIT(counter);

		if (!save_msr(pmu, regs->control, &pmu->entry.control[counter], is_owned) ||
		    !save_msr(pmu, regs->count, &pmu->entry.count[counter], is_owned))
			pmu->usable &= ~BIT(counter);
	}
}

static bool is_event_counted(struct pmu *pmu, enum event_id event)
{
	struct counter_config config = make_config(pmu, pmu->usable, event, EVTSEL_ALL_RINGS);
	struct window window;
	bool is_counted = false;

	pmu_reset(pmu);
	window_prepare(&window, pmu, &config);
	window_call(1000, 0, spin_cycles, &window);
	for_each_counter(counter, config.counters)
		is_counted |= counter_read(pmu, counter) != 0;
	window_release(pmu, &config);
	pmu->tested = 0;
	return is_counted;
}

/*
 * Returns the reason why the CPU has no PMU, or NULL. Counters that do not count are a test failure on
 * hardware, but hypervisors advertise counters that they do not implement.
 */
static const char *get_absent_reason(struct pmu *pmu)
{
	if (!pmu->driver)
		return "the CPU's vendor is unknown";
	if (!pmu->present)
		return pmu->cpu_info.hypervisor ? "the hypervisor offers no virtual PMU"
						: "CPUID lists no counters";
	if (pmu->cpu_info.hypervisor && !pmu->firmware_counters && !is_event_counted(pmu, EV_INSTRUCTIONS) &&
	    !is_event_counted(pmu, EV_CYCLES))
		return "the hypervisor offers no counter that counts";
	return NULL;
}

void pmu_probe(struct pmu *pmu, bool intrusive)
{
	cpu_info_identify(&pmu->cpu_info, cpuid);
	pmu->driver = pmu_find_driver(pmu->cpu_info.architecture);
	if (pmu->driver) {
		pmu->cpu_info.microcode = pmu->driver->read_microcode();
		pmu->driver->probe(pmu);
		pmu->usable = pmu->present & ~(intrusive ? 0 : pmu->firmware_counters);
		save_entry_state(pmu);
	}

	const char *absent_reason = get_absent_reason(pmu);

	if (absent_reason)
		*pmu = (struct pmu){ .cpu_info = pmu->cpu_info, .absent_reason = absent_reason };
	else
		pmu->driver->find_gaps(pmu);
}

void pmu_clear_status_bits(const struct pmu *pmu, u64 bits)
{
	if (bits)
		wrmsr(pmu->status_clear, bits);
	if (bits & get_sticky_counters(pmu)) {
		spin_cycles(SLOW_TICK_CYCLES);
		wrmsr(pmu->status_clear, get_sticky_counters(pmu));
	}
}

void pmu_clear_status(const struct pmu *pmu)
{
	/* Writing an unimplemented bit can raise #GP, so only the bits that are set are written. */
	if (pmu->global_status)
		pmu_clear_status_bits(pmu, rdmsr(pmu->global_status) & ~pmu_get_reserved_counters(pmu));
}

void pmu_reset(struct pmu *pmu)
{
	if (!pmu->usable)
		return;

	apic_write(APIC_LVTPC, LVT_NMI | LVT_MASKED);
	if (pmu->global_ctrl)
		wrmsr(pmu->global_ctrl, make_global_ctrl(pmu, 0));
	if (pmu->driver->reset)
		pmu->driver->reset(pmu);
	for_each_counter(counter, pmu->usable) {
		counter_write_control(pmu, counter, 0);
		counter_write(pmu, counter, 0);
	}
	pmu_clear_status(pmu);
}

void pmu_restore(struct pmu *pmu)
{
	if (!pmu->usable)
		return;

	pmu_reset(pmu);
	if (pmu->driver->restore)
		pmu->driver->restore(pmu);
	for_each_counter(counter, pmu->usable) {
		counter_write(pmu, counter, pmu->entry.count[counter]);
		if (pmu->counter[counter].control)
			wrmsr(pmu->counter[counter].control, pmu->entry.control[counter]);
	}
	if (pmu->fixed_ctrl && pmu->usable & FIXED_COUNTERS)
		wrmsr(pmu->fixed_ctrl, pmu->entry.fixed_ctrl);
	if (pmu->global_ctrl)
		wrmsr(pmu->global_ctrl, pmu->entry.global_ctrl);
	apic_write(APIC_LVTPC, pmu->entry.lvtpc);
}

u64 pmu_get_changed_firmware_counters(const struct pmu *pmu)
{
	u64 changed = 0;

	for_each_counter(counter, pmu->firmware_counters & ~pmu->usable & GENERAL_COUNTERS)
		if (rdmsr(pmu->counter[counter].control) != pmu->entry.control[counter])
			changed |= BIT(counter);
	return changed;
}

void pmu_describe(const struct pmu *pmu, struct text *text)
{
	u64 general = pmu->present & GENERAL_COUNTERS, fixed = pmu->present >> FIXED(0);

	text_add(text, " general=%u fixed=%u width=%u ibs=%d brs=%d lbr=%d pebs=%d", count_bits(general),
		 count_bits(fixed), pmu->width, pmu->ibs, pmu->brs, pmu->lbr, pmu->pebs);
	text_add(text, " version=%u general_mask=0x%lx fixed_mask=0x%lx", pmu->version, general, fixed);
	if (pmu->driver && pmu->driver->describe)
		pmu->driver->describe(pmu, text);
}

void text_add_counter(struct text *text, unsigned counter)
{
	if (counter < FIXED(0))
		text_add(text, "%u", counter);
	else
		text_add(text, "fixed%u", counter - FIXED(0));
}
