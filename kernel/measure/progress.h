/* Progress reports keep the SMP watchdog from expiring and update the status display during long tests. */
#pragma once

/* Sets the function that the boot CPU calls to display progress, also while it waits for other CPUs. */
void set_progress_hook(void (*hook)(void));

/* Resets the watchdog. On the boot CPU, also calls the progress hook. Call it outside measurement windows. */
void report_progress(void);
