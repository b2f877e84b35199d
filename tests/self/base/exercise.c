/*
 * Replaces the harness in a test image. It prints the boot information, runs the self-tests of cpu/ that
 * tests= selects, and prints "ok NAME" or the first failed condition. Slow and destructive self-tests run
 * only if tests= has their exact name.
 */
#include "console/screen.h"
#include "cpu/apic.h"
#include "cpu/machine_check.h"
#include "cpu/msr.h"
#include "cpu/paging.h"
#include "cpu/smp.h"
#include "cpu/takeover.h"
#include "cpu/time.h"
#include "cpu/user.h"
#include "lib/crc32.h"
#include "lib/glob.h"
#include "modes/suite_run.h"

#define TIMEOUT_US     (60 * US_PER_SECOND)
#define SHORT_DELAY_US (20 * US_PER_MS)
#define LINE_SIZE      2048

#define FIRMWARE_CALL_COUNT 2000
#define FIRMWARE_NMI_COUNT  20000

#define BANNER_X 12
#define BANNER_Y 280

#define MSR_PKRS 0x6e1 /* one of the few MSRs whose reserved bits QEMU checks */

#define MSR_MTRR_FIRST 0x200
#define MSR_MTRR_LAST  0x2ff

#define PF_WRITE BIT(1)
#define PF_USER	 BIT(2)
#define PF_FETCH BIT(4)

#define CHECK(condition) check_condition(condition, #condition)

extern const u8 add_arguments[], get_current_ring[], read_address[], write_address[], loop_forever[],
	clobber_registers[], use_vector_registers[];
void nmi_stub(void);
void on_nmi(const struct iret_frame *frame);

struct cpu_state {
	volatile unsigned nmi_count;
	volatile bool should_abort;
	unsigned run_count;
	u32 apic_id;
};

struct call {
	const void *function;
	u64 a, b;
	u64 timeout_us;
	u64 result;
};

static const struct boot_info *boot;
static const char *volatile first_failure;
static unsigned hook_call_count;
static struct cpu_state cpu_states[MAX_CPUS];

static PRINTF(1, 2) void print_line(const char *format, ...)
{
	va_list arguments;
	TEXT(line, LINE_SIZE);

	va_start(arguments, format);
	text_vadd(&line, format, arguments);
	va_end(arguments);
	text_add(&line, "\n");
	console_write(line.data, line.length);
}

static void check_condition(bool is_true, const char *condition)
{
	if (!is_true && !first_failure)
		first_failure = condition;
}

static struct cpu_state *get_cpu_state(const struct cpu *cpu)
{
	return &cpu_states[cpu->index];
}

void on_nmi(const struct iret_frame *frame)
{
	struct cpu_state *state = get_cpu_state(this_cpu());

	state->nmi_count++;
	if (state->should_abort) {
		state->should_abort = false;
		trap_abort(frame);
	}
}

static void call_in_ring_0(void *argument)
{
	struct call *call = argument;

	call->result = ((u64(*)(u64, u64))call->function)(call->a, call->b);
}

static void call_in_ring_3(void *argument)
{
	struct call *call = argument;

	call->result = call->timeout_us ? user_call_with_timeout(call->a, call->b, 0, 0, call->function,
								 call->timeout_us)
					: user_call(call->a, call->b, 0, 0, call->function);
}

static bool raises_page_fault(void (*call_in_ring)(void *), const void *function, const void *address,
			      u64 expected_error_code)
{
	struct call call = { .function = function, .a = (u64)address };
	struct trap_frame trap;

	return trap_catch(call_in_ring, &call, &trap) && trap.vector == VECTOR_PF &&
	       trap.cr2 == (u64)address &&
	       (trap.error_code & (PF_WRITE | PF_USER | PF_FETCH)) == expected_error_code;
}

static void check_safe_msr_accesses(void *unused)
{
	u64 value = 1;

	(void)unused;
	CHECK(rdmsr_safe(MSR_APIC_BASE, &value) && value == rdmsr(MSR_APIC_BASE));
	CHECK(wrmsr_safe(MSR_APIC_BASE, value));
	CHECK(!wrmsr_safe(MSR_PKRS, UINT64_MAX));
}

static void overflow_stack(void *unused)
{
	(void)unused;
	__asm__ volatile("1: push %rax; jmp 1b");
}

static void raise_invalid_opcode(void *marker)
{
	__asm__ volatile("mov %0, %%r11; ud2" : : "r"(marker) : "r11");
}

static void raise_after_nested_catch(void *marker)
{
	struct trap_frame inner;

	CHECK(trap_catch(raise_invalid_opcode, NULL, &inner) && inner.r11 == 0);
	raise_invalid_opcode(marker);
}

static void check_exceptions(void *unused)
{
	struct trap_frame trap;

	CHECK(!trap_catch(check_safe_msr_accesses, unused, &trap));
	CHECK(trap_catch(raise_after_nested_catch, &trap, &trap) && trap.vector == VECTOR_UD &&
	      trap.r11 == (u64)&trap);
	CHECK(image_contains(trap.iret.rip) && frame_get_ring(&trap.iret) == 0);
	CHECK(trap_catch(overflow_stack, NULL, &trap) && trap.vector == VECTOR_DF);
}

static void check_page_permissions(void *unused)
{
	(void)unused;
	CHECK(raises_page_fault(call_in_ring_0, read_address, NULL, 0));
	CHECK(raises_page_fault(call_in_ring_0, write_address, nmi_stub, PF_WRITE));
	CHECK(raises_page_fault(call_in_ring_0, write_address, loop_forever, PF_WRITE));
	CHECK(raises_page_fault(call_in_ring_0, &hook_call_count, &hook_call_count, PF_FETCH));
	CHECK(raises_page_fault(call_in_ring_3, read_address, this_cpu(), PF_USER));
	CHECK(raises_page_fault(call_in_ring_3, read_address, &hook_call_count, PF_USER));
	CHECK(raises_page_fault(call_in_ring_3, nmi_stub, nmi_stub, PF_USER | PF_FETCH));
}

static void check_ring_3_calls(void *unused)
{
	struct call infinite_loop = { .function = loop_forever, .timeout_us = SHORT_DELAY_US };
	struct trap_frame trap;
	u64 start = get_time_us();

	(void)unused;
	CHECK(trap_catch(call_in_ring_3, &infinite_loop, &trap) && trap.vector == VECTOR_TIMER &&
	      trap.iret.rip == (u64)loop_forever);
	CHECK(get_time_us() - start >= SHORT_DELAY_US);
	CHECK(user_call(1, 20, 300, 4000, add_arguments) == 4321);
	CHECK(user_call(0, 0, 0, 0, get_current_ring) == 3);
	CHECK(user_call(start, 0, 0, 0, clobber_registers) == start);
	CHECK(user_call_with_timeout(21, 0, 0, 0, use_vector_registers, TIMEOUT_US) == 42);
}

static void check_aliases(void *unused)
{
	u64 *page = memory_alloc(PAGE_SIZE, PAGE_SIZE);
	const u8 *writable = paging_map_alias(page, PAGE_SIZE, PAGE_USER | PAGE_WRITE);
	const u8 *repeated = paging_map_alias(page, 3 * LARGE_PAGE_SIZE, PAGE_USER | PAGE_REPEAT);
	const u8 *code = paging_map_alias(page, PAGE_SIZE, PAGE_USER | PAGE_EXEC);

	(void)unused;
	user_call((u64)writable, (u64)page, 0, 0, write_address);
	CHECK(*page == (u64)page);
	CHECK(user_call((u64)repeated + 3 * LARGE_PAGE_SIZE - PAGE_SIZE, 0, 0, 0, read_address) == (u64)page);
	CHECK(raises_page_fault(call_in_ring_3, write_address, repeated, PF_USER | PF_WRITE));
	CHECK(raises_page_fault(call_in_ring_3, read_address, writable + PAGE_SIZE, PF_USER));
	CHECK(raises_page_fault(call_in_ring_3, writable, writable, PF_USER | PF_FETCH));
	memcpy(page, get_current_ring, (u64)read_address - (u64)get_current_ring);
	CHECK(user_call(0, 0, 0, 0, code) == 3);
}

static bool wait_for_nmi_count(const struct cpu *cpu, unsigned count)
{
	u64 deadline = get_time_us() + TIMEOUT_US;

	while (get_cpu_state(cpu)->nmi_count < count && get_time_us() < deadline)
		cpu_sleep_us(US_PER_MS);
	return get_cpu_state(cpu)->nmi_count == count;
}

static void send_nmi_to_self(void *unused)
{
	unsigned previous_count = get_cpu_state(this_cpu())->nmi_count;

	(void)unused;
	apic_send_nmi(this_cpu());
	CHECK(wait_for_nmi_count(this_cpu(), previous_count + 1));
}

static void check_nmi_aborts(void *unused)
{
	struct trap_frame trap;

	get_cpu_state(this_cpu())->should_abort = true;
	CHECK(trap_catch(send_nmi_to_self, NULL, &trap) && trap.vector == VECTOR_NMI);

	/*
	 * Without an enclosing trap_catch() execution continues. The previous abort must have unblocked NMIs.
	 */
	get_cpu_state(this_cpu())->should_abort = true;
	send_nmi_to_self(unused);
}

static void check_sleep_duration(void *unused)
{
	u64 start = get_time_us();

	(void)unused;
	cpu_sleep_us(SHORT_DELAY_US);
	cpu_deep_sleep_us(SHORT_DELAY_US);
	CHECK(get_time_us() - start >= 2 * SHORT_DELAY_US);
}

static void count_run(void *unused)
{
	u32 id = apic_read(APIC_ID);

	(void)unused;
	get_cpu_state(this_cpu())->run_count++;
	get_cpu_state(this_cpu())->apic_id = apic_is_x2apic() ? id : FIELD_GET(XAPIC_ID, id);
}

static void run_on_cpus(const struct cpuset *cpus, void (*function)(void *))
{
	struct cpuset failed_cpus = smp_run(cpus, function, NULL, TIMEOUT_US);

	CHECK(cpuset_is_empty(&failed_cpus));
}

static void check_smp_dispatch(void *unused)
{
	struct cpuset odd_cpus = { 0 };

	(void)unused;
	for (unsigned index = 1; index < MAX_CPUS; index += 2)
		cpuset_add(&odd_cpus, index);
	for (unsigned iteration = 0; iteration < 20; iteration++)
		run_on_cpus(iteration % 2 ? &odd_cpus : get_present_cpus(), count_run);
	for_each_cpu(cpu, get_online_cpus()) {
		unsigned previous_count = get_cpu_state(cpu)->nmi_count;

		CHECK(get_cpu_state(cpu)->run_count == (cpu->index % 2 ? 20 : 10) &&
		      get_cpu_state(cpu)->apic_id == cpu->apic_id);
		apic_send_nmi(cpu);
		CHECK(wait_for_nmi_count(cpu, previous_count + 1));
	}
}

static void hang_or_crash_ap(void *unused)
{
	if (this_cpu()->index == 1)
		halt_forever();
	if (this_cpu()->index == 2)
		raise_invalid_opcode(unused);
}

static void count_hook_call(void)
{
	hook_call_count++;
}

static void check_failed_cpus_go_offline(void *unused)
{
	smp_set_waiting_hook(count_hook_call);

	struct cpuset failed_cpus =
		smp_run(get_present_cpus(), hang_or_crash_ap, unused, 3 * US_PER_SECOND / 2);

	CHECK(failed_cpus.words[0] == (BIT(1) | BIT(2)) && !get_cpu(1)->online && !get_cpu(2)->online);
	CHECK(hook_call_count == 1);
	run_on_cpus(get_present_cpus(), check_sleep_duration);
}

static void run_longer_than_timeout(void *unused)
{
	(void)unused;
	for (unsigned step = 0; this_cpu()->index && step < 15; step++) {
		cpu_sleep_us(US_PER_SECOND / 10);
		smp_touch_watchdog();
	}
}

static void check_watchdog_restarts_timeout(void *unused)
{
	struct cpuset failed_cpus =
		smp_run(get_present_cpus(), run_longer_than_timeout, unused, 5 * US_PER_SECOND / 4);

	CHECK(cpuset_is_empty(&failed_cpus));
}

static void check_platform_nmi(void *unused)
{
	unsigned previous_count = get_cpu_state(this_cpu())->nmi_count;

	(void)unused;
	print_line("waiting for an NMI");
	CHECK(wait_for_nmi_count(this_cpu(), previous_count + 1));
}

static volatile bool firmware_calls_done;
static volatile unsigned sent_nmi_count;

/* Runs in the firmware's environment, and sends an NMI to the boot CPU, whose APIC id is *apic_id. */
static void send_nmi_in_firmware(void *apic_id)
{
	apic_send_ipi(*(const u32 *)apic_id, ICR_NMI | ICR_ASSERT);
}

static void call_firmware_or_send_nmis(void *unused)
{
	(void)unused;
	if (this_cpu()->index == 0) {
		for (unsigned call = 0; call < FIRMWARE_CALL_COUNT || sent_nmi_count < FIRMWARE_NMI_COUNT;
		     call++)
			cpu_call_firmware(send_nmi_in_firmware, &get_cpu(0)->apic_id);
		firmware_calls_done = true;
	}
	while (!firmware_calls_done) {
		apic_send_nmi(get_cpu(0));
		spin_cycles(sent_nmi_count++ % 64 * 256);
	}
}

/* CPU 1 sends NMIs at varying intervals, so that they arrive throughout the switch of descriptor tables. */
static void send_nmis_during_firmware_calls(void *unused)
{
	(void)unused;
	run_on_cpus(get_present_cpus(), call_firmware_or_send_nmis);
	CHECK(get_cpu_state(get_cpu(0))->nmi_count > 0);
}

/* The mask bit must survive a firmware call, since the NMI dispatcher sets it to end a storm. */
static void check_lint1(void *unused)
{
	u32 expected = this_cpu()->index ? LVT_NMI | LVT_MASKED : LVT_NMI;

	(void)unused;
	CHECK(apic_read(APIC_LVT1) == expected);
	if (this_cpu()->index)
		return;
	apic_write(APIC_LVT1, LVT_NMI | LVT_MASKED);
	cpu_call_firmware(send_nmi_in_firmware, &this_cpu()->apic_id);
	CHECK(apic_read(APIC_LVT1) == (LVT_NMI | LVT_MASKED));
	apic_write(APIC_LVT1, expected);
}

static u32 read_mtrr_checksum(void)
{
	u32 checksum = 0;

	for (u32 msr = MSR_MTRR_FIRST; msr <= MSR_MTRR_LAST; msr++) {
		u64 value;

		rdmsr_safe(msr, &value);
		checksum = crc32_update(checksum, &value, sizeof(value));
	}
	return checksum;
}

static void compare_mtrrs(void *expected_checksum)
{
	CHECK(read_mtrr_checksum() == *(const u32 *)expected_checksum);
}

static void check_mtrrs(void *unused)
{
	u32 checksum = read_mtrr_checksum();
	struct cpuset failed_cpus = smp_run(get_present_cpus(), compare_mtrrs, &checksum, TIMEOUT_US);

	(void)unused;
	CHECK(cpuset_is_empty(&failed_cpus));
}

/* A 24-bit PM timer wraps within 4.7 s. Read with a 32-bit mask, it then advances by 1,195 s. */
static void check_clock_wraparound(void *unused)
{
	u64 start_us = get_time_us();

	(void)unused;
	cpu_sleep_us(5 * US_PER_SECOND);
	CHECK(get_time_us() - start_us < 1000 * US_PER_SECOND);
}

static volatile bool is_in_firmware;

static void wait_for_machine_check(void *previous_count)
{
	is_in_firmware = true;
	while (machine_check_get_count() == *(const unsigned *)previous_count)
		cpu_relax();
}

static void wait_in_firmware_or_print_prompt(void *previous_count)
{
	if (this_cpu()->index == 0) {
		cpu_call_firmware(wait_for_machine_check, previous_count);
		return;
	}
	while (!is_in_firmware)
		cpu_relax();
	print_line("waiting for a machine check in the firmware");
}

static void print_machine_check(void)
{
	TEXT(record, MACHINE_CHECK_TEXT_SIZE);

	while (!machine_check_pop_record(&record))
		cpu_sleep_us(US_PER_MS);

	/* Waits until every CPU has left the handler, which clears MCG_STATUS last. */
	run_on_cpus(get_present_cpus(), count_run);
	print_line("%s", record.data);
}

static void print_machine_checks(void *unused)
{
	(void)unused;
	print_line("waiting for machine checks");
	for (unsigned i = 0; i < boot->options.iterations; i++)
		print_machine_check();
}

static void take_machine_check_in_firmware(void *unused)
{
	unsigned previous_count = machine_check_get_count();

	(void)unused;
	smp_run(get_present_cpus(), wait_in_firmware_or_print_prompt, &previous_count, TIMEOUT_US);
	print_machine_check();
}

static void hang_boot_cpu(void *unused)
{
	(void)unused;
	print_line("hanging");
	halt_forever();
}

static void flood_console(void *unused)
{
	(void)unused;
	for (unsigned line = 1; line <= max_u64(boot->options.iterations, 100); line++) {
		print_line("%04u %0995u", line, 0);
		if (line % 1000 == 0)
			CHECK(!boot->save_log());
	}
}

static void draw_screen(void *unused)
{
	(void)unused;
	screen_add_machine_line("a machine");
	screen_set_suite("suite", SCREEN_FAIL, "1/2");
	screen_set_progress(1, 2, "suite.test");
	for (unsigned i = 0; i < 100; i++)
		screen_add_failure("a failure");
	screen_show_verdict("FAIL", "detail");

	const struct framebuffer *frame = &boot->framebuffer;

	/* This pixel is inside the verdict banner, to the left of its text. */
	if (frame->address)
		print_line("band: pixel=%06x above_4g=%d",
			   ((u32 *)frame->address)[BANNER_Y * frame->pitch + BANNER_X],
			   frame->address >= 4 * GIB);
}

enum scope { EVERY_CPU, BOOT_CPU, ON_REQUEST };

static const struct self_test {
	const char *name;
	void (*run)(void *unused);
	enum scope scope;
} self_tests[] = {
	{ "exceptions", check_exceptions, EVERY_CPU },
	{ "page_permissions", check_page_permissions, EVERY_CPU },
	{ "ring_3", check_ring_3_calls, EVERY_CPU },
	{ "aliases", check_aliases, EVERY_CPU },
	{ "aborts", check_nmi_aborts, EVERY_CPU },
	{ "sleeps", check_sleep_duration, EVERY_CPU },
	{ "lint1", check_lint1, EVERY_CPU },
	{ "dispatch", check_smp_dispatch, BOOT_CPU },
	{ "draw", draw_screen, BOOT_CPU },
	{ "slow_cpus", check_watchdog_restarts_timeout, ON_REQUEST },
	{ "lose_cpus", check_failed_cpus_go_offline, ON_REQUEST },
	{ "platform_nmi", check_platform_nmi, ON_REQUEST },
	{ "firmware_nmis", send_nmis_during_firmware_calls, ON_REQUEST },
	{ "mtrrs", check_mtrrs, ON_REQUEST },
	{ "clock_wraparound", check_clock_wraparound, ON_REQUEST },
	{ "machine_checks", print_machine_checks, ON_REQUEST },
	{ "firmware_machine_check", take_machine_check_in_firmware, ON_REQUEST },
	{ "flood", flood_console, ON_REQUEST },
	{ "crash", raise_invalid_opcode, ON_REQUEST },
	{ "hang", hang_boot_cpu, ON_REQUEST },
};

static void print_machine(void)
{
	TEXT(line, LINE_SIZE);

	text_add_field(&line, "vendor", boot->vendor);
	text_add_field(&line, "product", boot->product);
	text_add_field(&line, "firmware", boot->firmware);
	console_describe(&line);
	text_add(&line, " time=%s x2apic=%d la57=%d image_above_4g=%d heap_above_4g=%d", get_time_source(),
		 apic_is_x2apic(), !!(read_cr4() & CR4_LA57), get_image_base() >= 4 * GIB,
		 boot->machine.heap.start >= 4 * GIB);
	print_line("machine:%s", line.data);
	print_line("clock: started_us=%lu tsc_hz=%lu", get_time_us(), get_tsc_hz());

	line = text_init(line.data, line.size);
	text_add_cpuset(&line, get_online_cpus());
	print_line("cpus: present=%u online=%s", get_cpu_count(), line.data);
	for_each_cpu(cpu, get_present_cpus())
		print_line("cpu %u: apic=%u socket=%u core=%u thread=%u", cpu->index, cpu->apic_id,
			   cpu->socket, cpu->core, cpu->thread);
}

static void print_options(void)
{
	TEXT(line, LINE_SIZE);

	text_add_options(&line, &boot->options);
	text_add_option(&line, &boot->options, OPTION_LABEL);
	print_line("options:%s", line.data);
	for (unsigned i = 0; i < boot->warning_count; i++)
		print_line("warning: %s", boot->warnings[i]);
	if (boot->options_error)
		print_line("refused: %s", boot->options_error);
	if (boot->workload)
		print_line("workload: size=%zu crc32=%08x", boot->workload_size,
			   crc32_update(0, boot->workload, boot->workload_size));
}

static bool is_selected(const struct self_test *self_test)
{
	struct span rest = span_from_string(boot->options.tests);
	struct span name;

	if (self_test->scope != ON_REQUEST)
		return glob_list_selects(boot->options.tests, self_test->name);
	while (span_pop_item(&rest, ',', &name)) {
		if (span_equals(name, self_test->name))
			return true;
	}
	return false;
}

static void run_self_test(const struct self_test *self_test)
{
	print_line("running %s", self_test->name);

	const char *warning = boot->save_log();

	if (warning)
		print_line("warning: %s", warning);
	first_failure = NULL;
	if (self_test->scope == EVERY_CPU)
		run_on_cpus(get_present_cpus(), self_test->run);
	else
		self_test->run(NULL);
	if (first_failure)
		print_line("not ok %s: %s", self_test->name, first_failure);
	else
		print_line("ok %s", self_test->name);
}

void run_selected_tests(const struct boot_info *info)
{
	boot = info;
	print_line("begin");
	print_machine();
	print_options();
	trap_set_nmi_entry(nmi_stub);

	for (size_t i = 0; i < ARRAY_SIZE(self_tests) && !info->options_error; i++) {
		if (is_selected(&self_tests[i]))
			run_self_test(&self_tests[i]);
	}
	print_line("end");
}
