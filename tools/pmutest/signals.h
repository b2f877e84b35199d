/* Defers SIGINT, SIGTERM, SIGHUP and SIGQUIT while a child process or a temporary directory needs cleanup. */
#pragma once

void defer_fatal_signals(void);
void restore_fatal_signals(void);

/* Returns the number of the last signal that arrived while signals were deferred, or 0. */
int get_deferred_signal(void);

/* Terminates the process with the deferred signal, if any, so that a calling shell stops its loop too. */
void raise_deferred_signal(void);
