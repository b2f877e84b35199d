#include "guest.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "log/progress.h"
#include "signals.h"

#define POLL_MS 100

/*
 * FINISH_GRACE_US is the time that the guest has to save its log and power off after the verdict.
 * EXIT_GRACE_US is the time that QEMU has to exit after SIGTERM.
 */
#define FINISH_GRACE_US (2 * G_TIME_SPAN_SECOND)
#define EXIT_GRACE_US	(2 * G_TIME_SPAN_SECOND)

#define MAX_BUFFERED_STDERR  (64 * KIB)
#define QEMU_SIGTERM_MESSAGE ": terminating on signal 15"

enum { CHANNEL_SERIAL, CHANNEL_STDERR, CHANNEL_COUNT };

struct monitor {
	struct guest *guest;
	struct capture *serial;
	GPid pid;
	struct pollfd channels[CHANNEL_COUNT];
	gint64 start_us, last_output_us, verdict_us, sigterm_us;
};

/*
 * Puts QEMU in a new process group, so that signals to the group reach a wrapper script's children, and the
 * terminal's SIGINT reaches only pmutest.
 */
static void prepare_child(void *parent_pid)
{
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != GPOINTER_TO_INT(parent_pid))
		_exit(1);
}

static void spawn_qemu(struct monitor *monitor, const struct qemu_command *command)
{
	const char *const *argv = (const char *const *)command->argv->pdata;
	GError *error = NULL;

	if (!g_spawn_async_with_pipes_and_fds(NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
					      GINT_TO_POINTER(getpid()), -1, -1, -1, command->descriptors,
					      command->descriptors, command->descriptor_count, &monitor->pid,
					      NULL, &monitor->channels[CHANNEL_SERIAL].fd,
					      &monitor->channels[CHANNEL_STDERR].fd, &error))
		die("cannot start QEMU: %s", error->message);
	monitor->channels[CHANNEL_SERIAL].events = monitor->channels[CHANNEL_STDERR].events = POLLIN;
	monitor->start_us = monitor->last_output_us = g_get_monotonic_time();
}

void guest_forward_stderr(struct guest *guest)
{
	GString *messages = guest->stderr_buffer;
	const char *end = memrchr(messages->str, '\n', messages->len);
	gsize length = end ? (gsize)(end + 1 - messages->str) : 0;

	if (messages->len > MAX_BUFFERED_STDERR)
		length = messages->len;
	for (char *line = messages->str, *next; line < messages->str + length; line = next) {
		next = MIN(strchrnul(line, '\n') + 1, messages->str + length);
		if (g_strstr_len(line, next - line, QEMU_SIGTERM_MESSAGE))
			continue;
		progress_clear();
		fwrite(line, 1, next - line, stderr);
	}
	g_string_erase(messages, 0, length);
}

static void read_channel(struct monitor *monitor, int channel)
{
	struct pollfd *source = &monitor->channels[channel];
	GString *messages = monitor->guest->stderr_buffer;
	char buffer[16 * KIB];
	ssize_t count = read(source->fd, buffer, sizeof(buffer));

	if (count < 0 && errno == EINTR)
		return;
	if (count <= 0) {
		close(source->fd);
		source->fd = -1;
	} else if (channel == CHANNEL_SERIAL) {
		capture_feed(monitor->serial, buffer, count);
		monitor->last_output_us = g_get_monotonic_time();
	} else {
		g_string_append_len(messages, buffer, count);
	}
	if (monitor->serial->current || monitor->serial->logs->len || messages->len > MAX_BUFFERED_STDERR)
		guest_forward_stderr(monitor->guest);
}

static bool has_timed_out(gint64 since_us, guint64 timeout_seconds)
{
	return timeout_seconds &&
	       (guint64)(g_get_monotonic_time() - since_us) / G_TIME_SPAN_SECOND >= timeout_seconds;
}

static enum stop_reason check_stop_conditions(struct monitor *monitor)
{
	if (get_deferred_signal())
		return STOP_SIGNAL;
	if (!monitor->verdict_us && monitor->serial->logs->len)
		monitor->verdict_us = g_get_monotonic_time();
	if (monitor->verdict_us)
		return g_get_monotonic_time() - monitor->verdict_us > FINISH_GRACE_US ? STOP_VERDICT
										      : STOP_NONE;
	if (has_timed_out(monitor->start_us, monitor->guest->timeout))
		return STOP_TIMEOUT;
	if (has_timed_out(monitor->last_output_us, monitor->guest->idle_timeout))
		return STOP_IDLE_TIMEOUT;
	return STOP_NONE;
}

/*
 * Sends SIGTERM once a stop condition is met, so that QEMU closes its disks and the model prints its final
 * messages. Returns false when EXIT_GRACE_US has elapsed after that.
 */
static bool enforce_timeouts(struct monitor *monitor)
{
	if (monitor->sigterm_us)
		return g_get_monotonic_time() - monitor->sigterm_us < EXIT_GRACE_US;
	monitor->guest->stop_reason = check_stop_conditions(monitor);
	if (monitor->guest->stop_reason != STOP_NONE) {
		kill(-monitor->pid, SIGTERM);
		monitor->sigterm_us = g_get_monotonic_time();
	}
	return true;
}

static bool has_exited(GPid pid)
{
	siginfo_t child = { 0 };

	return waitid(P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid;
}

void guest_run(struct guest *guest, const struct qemu_command *command, struct capture *serial)
{
	struct monitor monitor = { .guest = guest, .serial = serial };

	guest->stderr_buffer = g_string_new(NULL);
	defer_fatal_signals();
	spawn_qemu(&monitor, command);
	while (enforce_timeouts(&monitor)) {
		bool has_open_channel =
			monitor.channels[CHANNEL_SERIAL].fd >= 0 || monitor.channels[CHANNEL_STDERR].fd >= 0;
		int ready = poll(monitor.channels, CHANNEL_COUNT, has_open_channel ? POLL_MS : 1);

		for (int channel = 0; ready > 0 && channel < CHANNEL_COUNT; channel++)
			if (monitor.channels[channel].revents)
				read_channel(&monitor, channel);
		if (ready == 0 && has_exited(monitor.pid))
			break;
	}
	kill(-monitor.pid, SIGKILL);
	waitpid(monitor.pid, &guest->wait_status, 0);
	restore_fatal_signals();
	progress_clear();
}
