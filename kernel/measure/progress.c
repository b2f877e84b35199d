#include "measure/progress.h"

#include "cpu/smp.h"

static void (*progress_hook)(void);

void set_progress_hook(void (*hook)(void))
{
	progress_hook = hook;
	smp_set_waiting_hook(hook);
}

void report_progress(void)
{
	smp_touch_watchdog();

	if (this_cpu()->index == 0 && progress_hook)
		progress_hook();
}
