#include "signals.h"

#include <glib.h>
#include <signal.h>
#include <stdio.h>

static const int fatal_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
static volatile sig_atomic_t deferred_signal;

static void record_signal(int signal_number)
{
	deferred_signal = signal_number;
}

/* An ignored SIGHUP, as under nohup, stays ignored. */
static void set_signal_handler(sighandler_t handler)
{
	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
		if (signal(fatal_signals[i], handler) == SIG_IGN && fatal_signals[i] == SIGHUP)
			signal(SIGHUP, SIG_IGN);
}

void defer_fatal_signals(void)
{
	set_signal_handler(record_signal);
}

void restore_fatal_signals(void)
{
	set_signal_handler(SIG_DFL);
}

int get_deferred_signal(void)
{
	return deferred_signal;
}

void raise_deferred_signal(void)
{
	if (!deferred_signal)
		return;
	fflush(stdout);
	raise(deferred_signal);
}
