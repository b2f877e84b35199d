/*
 * The kernel initializes the consoles, starts the other CPUs, runs the tests and performs the finish= action.
 */
#include "boot_info.h"
#include "console/screen.h"
#include "cpu/machine_check.h"
#include "cpu/smp.h"
#include "cpu/takeover.h"
#include "cpu/time.h"
#include "cpu/trap.h"
#include "lib/log_format.h"
#include "modes/suite_run.h"

#define KEY_POLL_US (50 * US_PER_MS)
#define LINE_SIZE   1024

static void print_warning(const char *warning)
{
	TEXT(line, LINE_SIZE);

	text_add(&line, LOG_PREFIX(LOG_KIND_WARNING) " text=");
	text_add_quoted(&line, warning);
	text_add(&line, "\n");
	console_write(line.data, line.length);
}

/* Reports the fatal exception `trap`. No verdict line follows, so readers treat the log as truncated. */
static void print_bail_out(const struct trap_frame *trap)
{
	TEXT(line, LINE_SIZE);

	for (;;) {
		TEXT(record, MACHINE_CHECK_TEXT_SIZE);

		if (!machine_check_pop_record(&record))
			break;
		print_warning(record.data);
	}
	text_add(&line, LOG_BAIL_OUT "%s:",
		 trap->vector == VECTOR_MC ? LOG_BAIL_OUT_MACHINE_CHECK : LOG_BAIL_OUT_CRASH);
	text_add_trap_frame(&line, trap);
	screen_show_verdict(verdict_names[VERDICT_INCOMPLETE], line.data);
	text_add(&line, "\n");
	console_write(line.data, line.length);
}

static void run_tests(void *argument)
{
	const struct boot_info *info = argument;

	screen_init(&info->framebuffer);
	smp_start(info->machine.low_pages);
	run_selected_tests(info);
}

static void run_kernel(void *argument)
{
	const struct boot_info *info = argument;
	struct trap_frame trap;

	console_init(&info->uarts);
	if (trap_catch_exceptions(run_tests, argument, &trap))
		print_bail_out(&trap);

	const char *warning = info->save_log();

	if (warning)
		print_warning(warning);
	console_flush();

	if (info->options.finish != FINISH_HALT) {
		info->finish_run(info->options.finish);
		print_warning("the firmware did not power the machine off");
	}
	for (;;) {
		cpu_sleep_us(KEY_POLL_US);
		console_replay_on_key();
	}
}

_Noreturn void kernel_main(struct boot_info *info)
{
	cpu_take_over(&info->machine, run_kernel, info);
}
