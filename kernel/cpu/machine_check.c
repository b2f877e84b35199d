/* Handles #MC as in Intel SDM vol. 3, Machine-Check Architecture, and AMD APM vol. 2, ch. 9. */
#include "cpu/machine_check.h"

#include "cpu/internal.h"

#define FEATURES_MCA BIT(14) /* EDX */

#define CPUID_AMD_RAS 0x80000007
#define RAS_SMCA      BIT(3) /* EBX */

#define MSR_MCG_CAP	   0x179
#define MCG_CAP_BANK_COUNT BITS(7, 0)
#define MSR_MCG_STATUS	   0x17a
#define MCG_STATUS_RIPV	   BIT(0)

#define MSR_MC_CTL(bank)   (0x400 + 4 * (bank))
#define MSR_SMCA_CTL(bank) (0xc0002000 + 0x10 * (bank))
#define LEGACY_BANK_COUNT  32

/* These offsets from a bank's CTL register are the same in the legacy and SMCA address ranges. */
enum bank_register { BANK_STATUS = 1, BANK_ADDRESS, BANK_MISC };

#define MC_STATUS_AR	BIT(55) /* action required; on AMD, task context corrupt */
#define MC_STATUS_PCC	BIT(57)
#define MC_STATUS_ADDRV BIT(58)
#define MC_STATUS_MISCV BIT(59)
#define MC_STATUS_UC	BIT(61)
#define MC_STATUS_VAL	BIT(63)

static unsigned exception_count;

/* Counts the records in all queues, so that an error-free run does not scan the queues. */
static unsigned pending_count;

static u32 get_bank_msr(unsigned bank)
{
	if (bank >= LEGACY_BANK_COUNT && cpuid(CPUID_AMD_RAS, 0).ebx & RAS_SMCA)
		return MSR_SMCA_CTL(bank);
	return MSR_MC_CTL(bank);
}

/* Returns false, and drops the record, if the queue is full. */
static bool push_record(struct machine_check_queue *queue, struct machine_check_record record)
{
	if (queue->tail - __atomic_load_n(&queue->head, __ATOMIC_ACQUIRE) == ARRAY_SIZE(queue->records)) {
		__atomic_fetch_add(&queue->dropped_count, 1, __ATOMIC_RELAXED);
		return false;
	}
	queue->records[queue->tail % ARRAY_SIZE(queue->records)] = record;
	__atomic_store_n(&queue->tail, queue->tail + 1, __ATOMIC_RELEASE);
	__atomic_fetch_add(&pending_count, 1, __ATOMIC_RELEASE);
	return true;
}

bool machine_check_handle(struct machine_check_queue *queue, u64 rip)
{
	bool has_mca = cpuid(CPUID_FEATURES, 0).edx & FEATURES_MCA;
	unsigned bank_count = has_mca ? FIELD_GET(MCG_CAP_BANK_COUNT, rdmsr(MSR_MCG_CAP)) : 0;
	struct machine_check_record record = { .rip = rip,
					       .mcg_status = has_mca ? rdmsr(MSR_MCG_STATUS) : 0 };
	bool is_restartable = record.mcg_status & MCG_STATUS_RIPV;
	bool is_queued = true;

	__atomic_fetch_add(&exception_count, 1, __ATOMIC_RELAXED);
	for (unsigned bank = 0; bank < bank_count; bank++) {
		u32 msr = get_bank_msr(bank);
		u64 status = rdmsr(msr + BANK_STATUS);

		if (!(status & MC_STATUS_VAL))
			continue;
		record.bank = bank;
		record.status = status;
		record.address = status & MC_STATUS_ADDRV ? rdmsr(msr + BANK_ADDRESS) : 0;
		record.misc = status & MC_STATUS_MISCV ? rdmsr(msr + BANK_MISC) : 0;
		is_queued &= push_record(queue, record);
		wrmsr(msr + BANK_STATUS, 0);
		if (status & MC_STATUS_UC && status & (MC_STATUS_PCC | MC_STATUS_AR))
			is_restartable = false;
	}
	if (!record.status)
		is_queued = push_record(queue, record);

	/* A second machine check while MCIP is set shuts the processor down. */
	if (has_mca)
		wrmsr(MSR_MCG_STATUS, 0);

	/* A full queue ends the loop of an instruction that raises #MC at every restart. */
	return is_restartable && is_queued;
}

unsigned machine_check_get_count(void)
{
	return __atomic_load_n(&exception_count, __ATOMIC_RELAXED);
}

static void format_record(struct text *text, const struct machine_check_record *record)
{
	text_add(text, " rip=0x%lx mcg_status=0x%lx", record->rip, record->mcg_status);
	if (!record->status) {
		text_add(text, " bank=none");
		return;
	}
	text_add(text, " bank=%u status=0x%lx", record->bank, record->status);
	if (record->status & MC_STATUS_ADDRV)
		text_add(text, " address=0x%lx", record->address);
	if (record->status & MC_STATUS_MISCV)
		text_add(text, " misc=0x%lx", record->misc);
}

bool machine_check_pop_record(struct text *text)
{
	if (!__atomic_load_n(&pending_count, __ATOMIC_ACQUIRE))
		return false;
	for_each_cpu(cpu, get_present_cpus()) {
		struct machine_check_queue *queue = &get_cpu_area(cpu)->machine_checks;

		if (queue->head == __atomic_load_n(&queue->tail, __ATOMIC_ACQUIRE))
			continue;

		unsigned dropped_count = __atomic_exchange_n(&queue->dropped_count, 0, __ATOMIC_RELAXED);

		text_add(text, "machine check: cpu=%u", cpu->index);
		format_record(text, &queue->records[queue->head % ARRAY_SIZE(queue->records)]);
		if (dropped_count)
			text_add(text, " dropped_records=%u", dropped_count);
		__atomic_store_n(&queue->head, queue->head + 1, __ATOMIC_RELEASE);
		__atomic_fetch_sub(&pending_count, 1, __ATOMIC_RELAXED);
		return true;
	}
	return false;
}
