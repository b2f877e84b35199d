/* This file runs one test on one CPU, and cleans up after it. */
#include "cpu/machine_check.h"
#include "cpu/paging.h"
#include "cpu/time.h"
#include "harness/pmu_state.h"
#include "harness/registry.h"
#include "harness/result.h"
#include "harness/runner.h"
#include "lib/crc32.h"
#include "lib/fields.h"
#include "lib/log_format.h"

/*
 * After an exception or skip_test(), NMI sources in the test's abandoned stack frames are still attached.
 * This number of bytes is reserved above those frames, so that clean_up_test() does not overwrite them.
 */
#define CLEAN_UP_STACK_SIZE (2 * KIB)

static void run_test_body(void *test)
{
	struct test *t = test;
	char reserved_stack[CLEAN_UP_STACK_SIZE];

	pmu_reset(t->pmu);
	if (!__builtin_setjmp(t->skip_target))
		t->test_case->run(t);
	__asm__ volatile("" : : "m"(reserved_stack));
}

static void clean_up_test(void *test)
{
	struct test *t = test;

	nmi_disable_sources();
	pmu_reset(t->pmu);
	nmi_drain();
	for_each_counter(counter, pmu_get_changed_firmware_counters(t->pmu))
		add_warning(t, "the control of firmware's counter %lu changed during the test", counter);
}

static void verify_pmu_state(void *test)
{
	verify_idle_pmu(test);
}

/* Appends the operands of the instruction at which `trap` occurred, if it accesses an MSR or a counter. */
static void add_faulting_access(struct text *text, const struct trap_frame *trap)
{
	static const u8 wrmsr_opcode[] = { 0x0f, 0x30 }, rdmsr_opcode[] = { 0x0f, 0x32 },
			rdpmc_opcode[] = { 0x0f, 0x33 };
	const void *instruction = (const void *)trap->iret.rip;

	if (trap->vector != VECTOR_GP || !image_contains(trap->iret.rip) ||
	    !image_contains(trap->iret.rip + 1))
		return;
	if (!memcmp(instruction, wrmsr_opcode, sizeof(wrmsr_opcode)))
		text_add(text, " instruction=wrmsr msr=0x%x written=0x%lx", (u32)trap->rcx,
			 trap->rdx << 32 | (u32)trap->rax);
	else if (!memcmp(instruction, rdmsr_opcode, sizeof(rdmsr_opcode)))
		text_add(text, " instruction=rdmsr msr=0x%x", (u32)trap->rcx);
	else if (!memcmp(instruction, rdpmc_opcode, sizeof(rdpmc_opcode)))
		text_add(text, " instruction=rdpmc rdpmc_index=0x%x", (u32)trap->rcx);
}

static void report_exception(struct test *t, const struct trap_frame *trap)
{
	TEXT(registers, 1024);

	/* report_nmi_stats() reports a nested NMI. */
	if (trap->vector == VECTOR_NMI)
		return;
	/* The check context may name another MSR, and a line must not repeat a key. */
	if (fields_find_value(t->result->check_context, "msr").length)
		clear_check_context(t);
	add_faulting_access(&registers, trap);
	text_add_trap_frame(&registers, trap);
	add_failure(t, "exception", "none", trap_get_name(trap->vector), registers.data);
}

/* Warns about each unexpected global status bit once per run, on the first CPU that observes it. */
static void report_unexpected_status(struct test *t)
{
	static u64 reported;
	u64 unexpected = t->pmu->unexpected_status & ~t->pmu->ignored_status;

	if (!(unexpected & ~__atomic_load_n(&reported, __ATOMIC_RELAXED)))
		return;
	for_each_bit(bit, unexpected & ~__atomic_fetch_or(&reported, unexpected, __ATOMIC_RELAXED))
		add_warning(
			t,
			"global status bit %lu was set for no active counter; cleared, and not reported again",
			bit);
}

static void report_nmi_stats(struct test *t)
{
	struct nmi_stats *stats = &t->result->nmi_stats;

	*stats = *nmi_get_stats();
	nmi_reset_stats();

	TEXT(detail, 96);

	text_add(&detail, " claimed=%lu late=%lu unknown=%lu", stats->claimed, stats->late, stats->unknown);
	if (stats->storm_detected)
		add_failure(t, "nmi_storm", "none", "storm", detail.data);
	if (stats->nested)
		mark_inconclusive(
			t,
			"an NMI nested inside the NMI handler, which an SMI can cause, in attempt %u of at most %u",
			t->attempt, MAX_TEST_ATTEMPTS);
	if (stats->platform_masked)
		add_warning(t, "NMIs continued with every source disabled, so LINT1 is now masked");
}

static void enforce_require_option(struct test *t)
{
	enum outcome outcome = t->result->outcome;
	TEXT(detail, 4 * REASON_SIZE + 16); /* An escaped byte takes four characters. */

	text_add_field(&detail, "reason", t->result->reason);
	if ((outcome == OUTCOME_SKIP || outcome == OUTCOME_KNOWN) &&
	    test_is_required(t->test_case, t->options))
		add_failure(t, "required", result_names[RESULT_PASS],
			    result_names[outcome == OUTCOME_SKIP ? RESULT_SKIP : RESULT_KNOWN], detail.data);
}

/* Mixes the test's name and the CPU's index into `t->random_state`, which holds the round's stimulus. */
static void seed_random_state(struct test *t)
{
	const char *name = t->test_case->name;

	t->random_state =
		test_get_random(t) ^ ((u64)crc32_update(0, name, strlen(name)) << 32 | t->cpu->index);
}

/* Replaces this CPU's result if any CPU took a machine check since the count was `initial_count`. */
static void discard_result_after_machine_check(struct test *t, unsigned initial_count)
{
	unsigned count = machine_check_get_count() - initial_count;

	if (!count)
		return;
	test_result_clear(t->result);
	mark_inconclusive(t, "a machine check occurred during the test (count %u, limit 0)", count);
}

void execute_test(void *unused)
{
	struct test *t = get_cpu_test(this_cpu());
	const char *skip_reason = t->test_case->requirement ? t->test_case->requirement(t->pmu) : NULL;
	unsigned machine_check_count = machine_check_get_count();
	struct trap_frame trap, clean_up_trap;

	(void)unused;
	test_result_clear(t->result);
	seed_random_state(t);
	t->started_us = get_time_us();
	if (skip_reason) {
		set_skip_reason(t, "%s", skip_reason);
	} else {
		bool has_body_trapped = trap_catch(run_test_body, t, &trap);
		bool has_clean_up_trapped = trap_catch(clean_up_test, t, &clean_up_trap);

		if (has_body_trapped || has_clean_up_trapped)
			report_exception(t, has_body_trapped ? &trap : &clean_up_trap);

		/* This replaces the check context, so it follows the report of the test's exception. */
		if (!has_clean_up_trapped && trap_catch(verify_pmu_state, t, &trap))
			report_exception(t, &trap);
	}
	t->running = false;

	clear_check_context(t);
	report_nmi_stats(t);
	discard_result_after_machine_check(t, machine_check_count);
	if (t->result->outcome == OUTCOME_SKIP && !t->result->reason[0])
		mark_inconclusive(t, "the test made 0 checks, and at least 1 is required");
	report_unexpected_status(t);
	enforce_require_option(t);
}
