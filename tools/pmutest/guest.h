/* Runs QEMU and reads its serial port. QEMU is killed when pmutest exits for any reason. */
#pragma once

#include "log/capture.h"
#include "qemu.h"

enum stop_reason { STOP_NONE, STOP_VERDICT, STOP_TIMEOUT, STOP_IDLE_TIMEOUT, STOP_SIGNAL };

struct guest {
	/* These limit the whole run and the time without serial output, in seconds. 0 disables a limit. */
	guint64 timeout, idle_timeout;

	enum stop_reason stop_reason;
	int wait_status;
	GString *stderr_buffer; /* QEMU's standard error, buffered until the log starts */
};

/* Runs `command` until it exits or a limit in `guest` expires, and feeds its serial output to `serial`. */
void guest_run(struct guest *guest, const struct qemu_command *command, struct capture *serial);

/* Writes the complete lines of `guest->stderr_buffer` to standard error, and removes them from it. */
void guest_forward_stderr(struct guest *guest);
