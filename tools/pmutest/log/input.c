#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "cli.h"
#include "decoder.h"
#include "disk_image.h"
#include "progress.h"

/*
 * Progress is shown once a source has blocked for LIVE_AFTER_WAITING_US. After a verdict, a followed source
 * is closed when it has blocked for WAIT_AFTER_VERDICT_US, or delivered only noise for READ_AFTER_VERDICT_US.
 */
#define LIVE_AFTER_WAITING_US (200 * G_TIME_SPAN_MILLISECOND)
#define WAIT_AFTER_VERDICT_US (1 * G_TIME_SPAN_SECOND)
#define READ_AFTER_VERDICT_US (5 * G_TIME_SPAN_SECOND)
#define POLL_MS		      100

struct stream {
	int fd;
	bool follow, has_printed_hint;
	GTimeSpan blocked_us;
	GTimeSpan blocked_us_at_last_line;
	gint64 last_line_us;
};

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int signal_number G_GNUC_UNUSED)
{
	is_interrupted = true;
}

static void on_live_line(const struct log *log, const char *line, void *context)
{
	struct stream *stream = context;

	stream->blocked_us_at_last_line = stream->blocked_us;
	stream->last_line_us = g_get_monotonic_time();
	if (stream->blocked_us > LIVE_AFTER_WAITING_US)
		progress_show(log, line);
}

/*
 * Waits until `stream` is readable. Returns false on SIGINT, or when a followed source is idle after a
 * verdict.
 */
static bool wait_for_input(struct stream *stream, const struct capture *capture)
{
	struct pollfd input = { .fd = stream->fd, .events = POLLIN };

	while (!is_interrupted) {
		gint64 start = g_get_monotonic_time();

		if (capture_is_at_verdict(capture) &&
		    (stream->blocked_us - stream->blocked_us_at_last_line > WAIT_AFTER_VERDICT_US ||
		     start - stream->last_line_us > READ_AFTER_VERDICT_US)) {
			if (stream->follow) {
				print_error("%s is still open; input after this verdict is not read",
					    capture->file);
				return false;
			}
			if (!stream->has_printed_hint)
				print_error(
					"waiting for EOF on %s; 'report --follow' stops at the verdict of a live console",
					capture->file);
			stream->has_printed_hint = true;
		}

		int ready = poll(&input, 1, POLL_MS);

		stream->blocked_us += g_get_monotonic_time() - start;
		if (ready > 0)
			return true;
	}
	return false;
}

/* Feeds `fd` to `decoder`. `stream` is NULL for a seekable file. Returns 0 or an errno value. */
static int read_to_eof(int fd, struct decoder *decoder, struct stream *stream)
{
	static guint8 buffer[1 << 16];

	while (!decoder->error && (!stream || wait_for_input(stream, decoder->capture))) {
		ssize_t count = read(fd, buffer, sizeof(buffer));

		if (count == 0)
			break;
		if (count > 0)
			decoder_feed(decoder, buffer, count);
		else if (errno != EINTR && errno != EAGAIN)
			return errno;
	}
	return 0;
}

/*
 * Reads a pipe or terminal, and returns 0 or an errno value. SIGINT stops the read. That gives EINTR unless
 * the source is followed, since unread input may contain a failure.
 */
static int read_stream(int fd, struct decoder *decoder, bool follow)
{
	struct capture *capture = decoder->capture;
	struct termios saved_settings, raw_settings;
	bool is_terminal = tcgetattr(fd, &saved_settings) == 0;
	struct stream stream = { .fd = fd, .follow = follow || is_terminal };
	sighandler_t previous_handler = signal(SIGINT, on_interrupt);

	/* An echo would reach the machine as key presses. The baud rate stays as the user set it. */
	if (is_terminal && tcgetsid(fd) < 0) {
		raw_settings = saved_settings;
		cfmakeraw(&raw_settings);
		raw_settings.c_cflag |= CLOCAL | CREAD;
		tcsetattr(fd, TCSANOW, &raw_settings);
	}
	capture->on_line = on_live_line;
	capture->context = &stream;

	int error = read_to_eof(fd, decoder, &stream);

	if (is_interrupted && !stream.follow)
		error = EINTR;
	capture->on_line = NULL;
	capture->context = NULL;
	progress_clear();
	signal(SIGINT, previous_handler);
	if (is_terminal)
		tcsetattr(fd, TCSANOW, &saved_settings);
	return is_terminal && error == EIO ? 0 : error; /* EIO means a terminal hangup. */
}

/* Records `message` as a problem of the last log, and raises its verdict to at least `verdict`. */
static void add_read_error(GPtrArray *logs, enum log_verdict verdict, const char *message)
{
	struct log *last = logs->pdata[logs->len - 1];
	g_autofree char *printable = escape_unprintable(message);

	if (!last->is_recognised)
		g_ptr_array_set_size(last->problems, 0);
	log_add_problem(last, verdict == VERDICT_REFUSED ? "cannot read it: %s" : "%s", printable);
	last->verdict = MAX(last->verdict, verdict);
}

/* Returns one log for an input that gave none, with `message` as its problem. */
static GPtrArray *create_error_log(const char *name, enum log_verdict verdict, const char *message)
{
	GPtrArray *logs = g_ptr_array_new_with_free_func((GDestroyNotify)log_free);

	g_ptr_array_add(logs, log_new(name));
	add_read_error(logs, verdict, message);
	return logs;
}

struct image_logs {
	const char *image_name;
	GPtrArray *logs;
};

static void read_image_file(const char *name, int fd, void *context)
{
	static struct capture capture;
	struct image_logs *image = context;
	struct decoder decoder = { .capture = &capture };
	g_autofree char *file = g_strconcat(image->image_name, ":", name, NULL);

	capture_start(&capture, file);

	int error = read_to_eof(fd, &decoder, NULL);

	decoder_finish(&decoder);
	g_ptr_array_extend_and_steal(image->logs, capture_finish(&capture));
	if (error || decoder.error)
		add_read_error(image->logs, VERDICT_REFUSED, error ? g_strerror(error) : decoder.error);
}

static GPtrArray *read_disk_image(const char *name, int fd)
{
	struct image_logs image = { name, g_ptr_array_new_with_free_func((GDestroyNotify)log_free) };
	g_autoptr(GError) error = NULL;
	bool succeeded = disk_image_read_logs(fd, read_image_file, &image, &error);

	assign_boot_numbers(image.logs);
	if (!succeeded)
		g_ptr_array_extend_and_steal(image.logs,
					     create_error_log(name, VERDICT_REFUSED, error->message));
	else if (!image.logs->len)
		g_ptr_array_extend_and_steal(
			image.logs, create_error_log(name, VERDICT_INCOMPLETE,
						     "the disk image has no FAT volume with logs/*.log"));
	return image.logs;
}

static GPtrArray *read_descriptor(const char *name, int fd, bool follow)
{
	static struct capture capture;
	struct decoder decoder = { .capture = &capture };
	struct stat file;

	if (fd < 0 || fstat(fd, &file) != 0)
		return create_error_log(name, VERDICT_REFUSED, g_strerror(errno));
	capture_start(&capture, name);

	bool is_seekable = S_ISREG(file.st_mode) || S_ISBLK(file.st_mode);
	int error = is_seekable ? read_to_eof(fd, &decoder, NULL) : read_stream(fd, &decoder, follow);
	g_autoptr(GPtrArray) logs = capture_finish(&capture);

	decoder_finish(&decoder);
	if (decoder.is_disk_image && is_seekable && !decoder.is_gzip)
		return read_disk_image(name, fd);
	if (error == EINTR)
		add_read_error(
			logs, VERDICT_INCOMPLETE,
			"reading was interrupted before EOF; use 'report --follow' for a live console");
	else if (error || decoder.error)
		add_read_error(logs, VERDICT_REFUSED, error ? g_strerror(error) : decoder.error);
	return g_steal_pointer(&logs);
}

GPtrArray *read_logs(const char *path, bool follow)
{
	if (g_str_equal(path, "-"))
		return read_descriptor("standard input", STDIN_FILENO, follow);

	/* Without O_NONBLOCK, opening a serial port waits for a carrier that a null-modem cable may lack. */
	int fd = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK);
	GPtrArray *logs = read_descriptor(path, fd, follow);

	if (fd >= 0)
		close(fd);
	return logs;
}
