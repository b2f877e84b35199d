/*
 * Gives each CPU the boot CPU's MTRRs, as Linux does. Firmware may leave an AP's memory uncached, which would
 * fail the cache tests. Intel SDM vol. 3, MTRR Considerations in MP Systems.
 */
#include "cpu/internal.h"
#include "cpu/msr.h"

#define FEATURES_MTRR BIT(12) /* EDX */

#define MSR_MTRR_CAP		0xfe
#define MTRR_CAP_VARIABLE_COUNT BITS(7, 0)
#define MTRR_CAP_FIXED		BIT(8)
#define MSR_MTRR_BASE(index)	(0x200 + 2 * (index))
#define MSR_MTRR_MASK(index)	(0x201 + 2 * (index))
#define MTRR_MASK_VALID		BIT(11)
#define MSR_MTRR_DEFAULT_TYPE	0x2ff
#define MTRR_ENABLE		BIT(11)

/* The variable-range MSRs end where the fixed-range ones begin. */
#define MAX_VARIABLE_COUNT 40

/* On AMD the other bits are RdMem and WrMem, whose visibility depends on each CPU's SYSCFG. */
#define FIXED_TYPE_BITS UINT64_C(0x0707070707070707)

#define CR0_CD BIT(30)

static const u16 fixed_msrs[] = {
	0x250, 0x258, 0x259, 0x268, 0x269, 0x26a, 0x26b, 0x26c, 0x26d, 0x26e, 0x26f
};

/* MSR_MTRR_DEFAULT_TYPE is last, since it enables the others. */
static struct saved_mtrr {
	u32 msr;
	u64 value;
	u64 compared_bits;
} saved_mtrrs[ARRAY_SIZE(fixed_msrs) + 2 * MAX_VARIABLE_COUNT + 1];
static unsigned saved_count;

static void save_mtrr(u32 msr, u64 compared_bits)
{
	u64 value;

	if (rdmsr_safe(msr, &value))
		saved_mtrrs[saved_count++] = (struct saved_mtrr){ msr, value & compared_bits, compared_bits };
}

void mtrr_save_boot_cpu(void)
{
	u64 capabilities;

	if (!(cpuid(CPUID_FEATURES, 0).edx & FEATURES_MTRR) || !rdmsr_safe(MSR_MTRR_CAP, &capabilities))
		return;
	for (size_t i = 0; capabilities & MTRR_CAP_FIXED && i < ARRAY_SIZE(fixed_msrs); i++)
		save_mtrr(fixed_msrs[i], FIXED_TYPE_BITS);

	unsigned variable_count =
		min_u64(FIELD_GET(MTRR_CAP_VARIABLE_COUNT, capabilities), MAX_VARIABLE_COUNT);

	for (unsigned i = 0; i < variable_count; i++) {
		u64 mask;

		/* Apart from the valid bit, a disabled range's registers are undefined after reset. */
		rdmsr_safe(MSR_MTRR_MASK(i), &mask);
		if (mask & MTRR_MASK_VALID)
			save_mtrr(MSR_MTRR_BASE(i), UINT64_MAX);
		save_mtrr(MSR_MTRR_MASK(i), mask & MTRR_MASK_VALID ? UINT64_MAX : MTRR_MASK_VALID);
	}
	save_mtrr(MSR_MTRR_DEFAULT_TYPE, UINT64_MAX);
}

static bool has_different_mtrrs(void)
{
	for (const struct saved_mtrr *saved = saved_mtrrs; saved < saved_mtrrs + saved_count; saved++) {
		u64 value;

		if (rdmsr_safe(saved->msr, &value) && (value & saved->compared_bits) != saved->value)
			return true;
	}
	return false;
}

static void flush_caches_and_tlb(void)
{
	__asm__ volatile("wbinvd" : : : "memory");
	flush_tlb();
}

void mtrr_synchronize(void)
{
	u64 cr0 = read_cr0();
	u64 value;

	if (!has_different_mtrrs())
		return;
	write_cr0(cr0 | CR0_CD);
	flush_caches_and_tlb();
	rdmsr_safe(MSR_MTRR_DEFAULT_TYPE, &value);
	wrmsr_safe(MSR_MTRR_DEFAULT_TYPE, value & ~MTRR_ENABLE);
	for (const struct saved_mtrr *saved = saved_mtrrs; saved < saved_mtrrs + saved_count; saved++) {
		if (rdmsr_safe(saved->msr, &value))
			wrmsr_safe(saved->msr, (value & ~saved->compared_bits) | saved->value);
	}
	flush_caches_and_tlb();
	write_cr0(cr0);
}
