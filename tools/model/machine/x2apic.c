/*
 * Maps the x2APIC MSRs onto the registers of QEMU's xAPIC. QEMU's APIC enters x2APIC mode with the guest only
 * if an APIC ID is too large for xAPIC mode, which QEMU 7.2 does not support.
 */
#include "model/machine/apic.h"
#include "model/machine/apic_state.h"
#include "model/machine/cpuid.h"
#include "model/machine/machine.h"
#include "model/qemu/qemu.h"
#include "model/unit.h"

HAZARD(x2apic_locked, "x2apic-locked", "zen4", "firmware starts in x2APIC mode, which cannot be left");

#define APIC_PPR	 0xa0
#define APIC_LDR	 0xd0
#define APIC_IRR_LAST	 0x270
#define APIC_ESR	 0x280
#define SPIV_AT_RESET	 0xff
#define X2APIC_BROADCAST UINT32_MAX
#define X2APIC_CLUSTER	 BITS(31, 16)
#define X2APIC_MSRS	 256

static u32 get_logical_id(const struct cpu *cpu)
{
	return FIELD_PREP(X2APIC_CLUSTER, cpu->apic_id / 16) | BIT(cpu->apic_id % 16);
}

static void send_x2apic_ipi(struct cpu *cpu, u32 destination, u32 command)
{
	cpu->apic->x2apic_icr = (u64)destination << 32 | command;
	if ((command & ICR_SHORTHAND) || destination == X2APIC_BROADCAST) {
		apic_send_ipi(cpu, X2APIC_BROADCAST, command & ~ICR_LOGICAL);
		return;
	}
	for (unsigned i = 0; i < machine_get_cpu_count(); i++) {
		const struct cpu *other = machine_get_cpu(i);
		const u32 id = get_logical_id(other);
		const bool in_group =
			!((id ^ destination) & X2APIC_CLUSTER) && (id & destination & ~X2APIC_CLUSTER);

		if (command & ICR_LOGICAL ? in_group : other->apic_id == destination)
			apic_send_ipi(cpu, other->apic_id, command & ~ICR_LOGICAL);
	}
}

enum { READABLE = 1, WRITABLE = 2 };

static unsigned get_x2apic_permissions(const struct apic *apic, u32 offset)
{
	if (!apic->x2apic || (offset >= APIC_EFEAT && !apic->extended))
		return 0;
	switch (offset) {
	case APIC_ID:
	case APIC_LVR:
	case APIC_PPR:
	case APIC_LDR:
	case APIC_ISR ... APIC_IRR_LAST:
	case APIC_TMCCT:
	case APIC_EFEAT:
		return READABLE;
	case APIC_EOI:
	case APIC_SELF_IPI:
		return WRITABLE;
	case APIC_TASKPRI:
	case APIC_SPIV:
	case APIC_ESR:
	case APIC_ICR:
	case APIC_LVTT ... APIC_TMICT:
	case APIC_TDCR:
	case APIC_ECTRL:
	case APIC_EILVT(0)... APIC_END - 1:
		return READABLE | WRITABLE;
	default:
		return 0;
	}
}

static bool is_x2apic_msr(u32 msr)
{
	return msr - MSR_X2APIC_FIRST < X2APIC_MSRS;
}

static u64 read_apic_base(const struct apic *apic)
{
	const u64 base = qemu.cpu_get_apic_base(qemu.cpu_get_current_apic());

	return apic->disabled ? base & ~APIC_BASE_ENABLE : base | (apic->x2apic ? APIC_BASE_X2APIC : 0);
}

static enum access_result x2apic_read_msr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct apic *apic = cpu->apic;
	const u32 offset = (msr - MSR_X2APIC_FIRST) * REGISTER_STEP;

	(void)self;
	if (msr == MSR_APIC_BASE)
		*value = read_apic_base(apic);
	else if (!is_x2apic_msr(msr))
		return UNHANDLED;
	else if (!(get_x2apic_permissions(apic, offset) & READABLE))
		return RAISE_GP;
	else if (offset == APIC_ID)
		*value = cpu->apic_id;
	else if (offset == APIC_LDR)
		*value = get_logical_id(cpu);
	else
		*value = offset == APIC_ICR ? apic->x2apic_icr : apic_read_register(cpu, offset);
	return HANDLED;
}

/* Writes IA32_APIC_BASE. The guest can leave x2APIC mode only by disabling the APIC. */
static enum access_result write_apic_base(struct cpu *cpu, struct apic *apic, u64 value)
{
	const bool x2apic = value & APIC_BASE_X2APIC, enabled = value & APIC_BASE_ENABLE;

	if (x2apic && (!enabled || !(get_guest_cpuid(cpu, LEAF_FEATURES, 0).ecx & FEATURES_ECX_X2APIC)))
		return RAISE_GP;
	if (!x2apic && apic->x2apic && (enabled || is_injected(cpu, &x2apic_locked)))
		return RAISE_GP;
	apic->x2apic = x2apic;
	apic->disabled = !enabled;
	/* QEMU cannot re-enable a globally disabled APIC, so the model only software-disables it. */
	if (!enabled)
		apic_write_register(cpu, APIC_SPIV, SPIV_AT_RESET);
	qemu_set_apic_base((apic_has_wide_ids() ? value : value & ~APIC_BASE_X2APIC) | APIC_BASE_ENABLE);
	return HANDLED;
}

static enum access_result x2apic_write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	const u32 offset = (msr - MSR_X2APIC_FIRST) * REGISTER_STEP;

	(void)self;
	if (msr == MSR_APIC_BASE)
		return write_apic_base(cpu, cpu->apic, value);
	if (!is_x2apic_msr(msr))
		return UNHANDLED;
	if (!(get_x2apic_permissions(cpu->apic, offset) & WRITABLE) ||
	    (offset != APIC_ICR && value > UINT32_MAX))
		return RAISE_GP;
	if (offset == APIC_ICR)
		send_x2apic_ipi(cpu, value >> 32, value);
	else if (offset == APIC_SELF_IPI)
		apic_interrupt_self(cpu, value);
	else
		apic_write_register(cpu, offset, value);
	return HANDLED;
}

static void x2apic_amend_cpuid(const struct cpu *cpu, u32 leaf, u32 subleaf, struct cpuid *value)
{
	(void)subleaf;
	if (leaf == LEAF_FEATURES && (is_injected(cpu, &x2apic_locked) || apic_has_wide_ids()))
		value->ecx |= FEATURES_ECX_X2APIC;
}

/* If the APIC IDs need x2APIC mode, the firmware enables it, which also switches QEMU's APIC. */
static void x2apic_reset(struct cpu *cpu, void *self)
{
	(void)self;
	cpu->apic->x2apic = is_injected(cpu, &x2apic_locked) && !apic_has_wide_ids();
}

UNIT(x2apic_mode, .cpuid = x2apic_amend_cpuid, .reset = x2apic_reset, .rdmsr = x2apic_read_msr,
     .wrmsr = x2apic_write_msr);

REQUIRE(is_on_all_cpus(&x2apic_locked), "every CPU, so give it without @CPU", &x2apic_locked);
