#include "model/machine/apic.h"

#include "model/machine/apic_state.h"
#include "model/machine/machine.h"
#include "model/pmu/signal.h"
#include "model/qemu/qemu.h"
#include "model/unit.h"
#include "pmu/amd/regs.h"

FAULT(self_nmi_lost, "self-nmi-lost", "zen4", "one in 7 NMIs that a CPU sends to itself is lost");
FAULT(self_nmi_doubled, "self-nmi-doubled", "zen4", "one in 7 NMIs that a CPU sends to itself arrives twice");
FAULT(ipi_nmi_lost, "ipi-nmi-lost", "zen4", "one in 7 NMIs that a CPU sends to another is lost");

#define IPI_FAULT_PERIOD 7

#define APIC_ADDRESS	0xfee00000
#define MSI_DESTINATION BITS(19, 12)

/* QEMU ignores the low bits of a register offset, so adding this value bypasses the overlays. */
#define OVERLAY_BYPASS_OFFSET 4

#define EILVT_WRITABLE (LVT_VECTOR | LVT_DELIVERY | LVT_MASKED)
#define ICR_DELIVERY   BITS(10, 8)
#define ICR_TO_SELF    FIELD_PREP(ICR_SHORTHAND, 1)

static u32 qemu_apic_read(u32 offset)
{
	u64 msr_value;
	u32 value;

	/* In x2APIC mode, QEMU 11.1 returns all ones for the memory-mapped registers. */
	if (apic_has_wide_ids() && qemu_read_x2apic(offset, &msr_value))
		return msr_value;
	qemu_read_physical(APIC_ADDRESS + offset + OVERLAY_BYPASS_OFFSET, &value, sizeof(value));
	return value;
}

static void qemu_apic_write(u32 offset, u32 value)
{
	qemu_write_physical(APIC_ADDRESS + offset + OVERLAY_BYPASS_OFFSET, &value, sizeof(value));
}

bool apic_has_wide_ids(void)
{
	return machine_get_cpu(machine_get_cpu_count() - 1)->apic_id > LAST_XAPIC_ID;
}

static void write_icr(const struct cpu *cpu, u32 destination, u32 command)
{
	if (cpu->apic->x2apic && apic_has_wide_ids()) {
		qemu_write_x2apic(APIC_ICR, (u64)destination << 32 | command);
		return;
	}
	if (cpu->apic->x2apic)
		qemu_apic_write(APIC_ICR2, FIELD_PREP(ICR2_DESTINATION, destination));
	qemu_apic_write(APIC_ICR, command);
}

void apic_send_ipi(struct cpu *cpu, u32 destination, u32 command)
{
	if ((command & ICR_DELIVERY) == ICR_NMI) {
		const u32 shorthand = command & ICR_SHORTHAND;
		const bool self = shorthand ? shorthand == ICR_TO_SELF : destination == cpu->apic_id;

		if (should_inject_fault(cpu, self ? &self_nmi_lost : &ipi_nmi_lost, IPI_FAULT_PERIOD))
			return;
		if (self && should_inject_fault(cpu, &self_nmi_doubled, IPI_FAULT_PERIOD))
			__atomic_store_n(&cpu->duplicate_next_nmi, true, __ATOMIC_RELAXED);
	}
	write_icr(cpu, destination, command);
}

static u32 *find_extended_register(struct apic *apic, u32 offset)
{
	if (offset == APIC_ECTRL)
		return &apic->control;
	if (offset >= APIC_EILVT(0) && offset < APIC_END)
		return &apic->extended_lvts[(offset - APIC_EILVT(0)) / REGISTER_STEP];
	return NULL;
}

u32 apic_read_register(struct cpu *cpu, u32 offset)
{
	struct apic *apic = cpu->apic;
	const u32 *extended = find_extended_register(apic, offset);

	if (offset == APIC_LVR)
		return qemu_apic_read(offset) | (apic->extended ? APIC_LVR_EXT_SPACE : 0);
	if (offset < APIC_EFEAT)
		return qemu_apic_read(offset);
	if (!apic->extended)
		return 0;
	if (offset == APIC_EFEAT)
		return FIELD_PREP(EFEAT_LVT_COUNT, EXTENDED_LVTS);
	return extended ? *extended : 0;
}

void apic_write_register(struct cpu *cpu, u32 offset, u32 value)
{
	u32 *extended = find_extended_register(cpu->apic, offset);

	if (offset == APIC_ICR)
		apic_send_ipi(cpu, FIELD_GET(ICR2_DESTINATION, qemu_apic_read(APIC_ICR2)), value);
	else if (offset < APIC_EFEAT)
		qemu_apic_write(offset, value);
	else if (!cpu->apic->extended)
		report_misuse(cpu, "wrote APIC register %#x, and CPUID shows no extended APIC space", offset);
	else if (extended)
		*extended = offset == APIC_ECTRL ? value : value & EILVT_WRITABLE;
	if (offset == APIC_LVTPC && !(value & LVT_MASKED))
		signals_on_unmask(cpu);
}

u32 apic_read_lvt(struct cpu *cpu, enum lvt entry)
{
	return entry == LVT_PERFORMANCE ? qemu_apic_read(APIC_LVTPC) : cpu->apic->extended_lvts[entry];
}

void apic_mask_performance_lvt(void)
{
	qemu_apic_write(APIC_LVTPC, qemu_apic_read(APIC_LVTPC) | LVT_MASKED);
}

/* Sends the interrupt as an MSI, so that the guest's ICR is not modified. */
void apic_interrupt_self(const struct cpu *cpu, u8 vector)
{
	u32 message = vector;

	if (cpu->apic->x2apic && apic_has_wide_ids()) {
		qemu_write_x2apic(APIC_SELF_IPI, vector);
		return;
	}
	qemu_write_physical(APIC_ADDRESS | FIELD_PREP(MSI_DESTINATION, cpu->apic_id), &message,
			    sizeof(message));
}

/* Returns the CPU that is accessing an MMIO register, or NULL if there is none or it is in x2APIC mode. */
static struct cpu *get_mmio_cpu(void)
{
	struct cpu *cpu = machine_get_current_cpu();

	if (!cpu || !cpu->apic->x2apic)
		return cpu;
	report_misuse(cpu, "used the APIC's memory-mapped registers in x2APIC mode");
	return NULL;
}

static u64 read_overlay(void *base, u64 offset, unsigned size)
{
	struct cpu *cpu = get_mmio_cpu();

	return cpu && size == sizeof(u32) ? apic_read_register(cpu, GPOINTER_TO_UINT(base) + offset) : 0;
}

static void write_overlay(void *base, u64 offset, u64 value, unsigned size)
{
	struct cpu *cpu = get_mmio_cpu();

	if (cpu && size == sizeof(u32))
		apic_write_register(cpu, GPOINTER_TO_UINT(base) + offset, value);
}

static void install_overlay(u32 offset, u32 size)
{
	qemu_add_mmio_overlay(APIC_ADDRESS + offset, size, read_overlay, write_overlay,
			      GUINT_TO_POINTER(offset));
}

void apic_install_overlays(void)
{
	install_overlay(APIC_LVR, sizeof(u32));
	install_overlay(APIC_ICR, sizeof(u32));
	install_overlay(APIC_LVTPC, sizeof(u32));
	install_overlay(APIC_EFEAT, APIC_END - APIC_EFEAT);
}

static void apic_init(struct cpu *cpu, void *self)
{
	struct apic *apic = self;

	(void)cpu;
	for (unsigned i = 0; i < EXTENDED_LVTS; i++)
		apic->extended_lvts[i] = LVT_MASKED;
}

static void apic_reset(struct cpu *cpu, void *self)
{
	cpu->apic = self;
	cpu->apic->extended = get_guest_cpuid(cpu, CPUID_AMD_FEATURES, 0).ecx & AMD_FEATURES_ECX_EXT_APIC &&
			      cpu->vendor == VENDOR_AMD;
	apic_init(cpu, self);
}

UNIT(local_apic, .size = sizeof(struct apic), .order = -1, .reset = apic_reset, .init = apic_init);

REQUIRE(machine_get_cpu_count() > 1, "a second CPU (--smp 2)", &ipi_nmi_lost);
