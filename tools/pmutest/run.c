/* Implements `pmutest run`. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"
#include "inputs.h"
#include "lib/number.h"
#include "log/progress.h"
#include "media.h"
#include "report/formats.h"
#include "signals.h"

/* Without --timeout, a guest is treated as hung after this many seconds without serial output. */
#define QUICK_IDLE_TIMEOUT   60
#define LONG_IDLE_TIMEOUT    1800
#define IDLE_TIMEOUT_PER_CPU 2

struct run_flags {
	struct machine_flags machine;
	char *log, *timeout, *event_directory;
};

/*
 * The log's lines are written to --log as they arrive. Without --log they are buffered, and saved to a
 * temporary file if the log is truncated or damaged.
 */
struct transcript {
	const char *path;
	FILE *file;
	bool has_old_contents; /* `file` is truncated only when the first line arrives */
	GString *buffered_lines;
};

/* Terminates `args` at `--`, and returns the arguments that follow it. */
static char **split_off_qemu_arguments(char **args)
{
	while (*args && !g_str_equal(*args, "--"))
		args++;
	if (*args)
		*args++ = NULL;
	return args;
}

static GStrv parse_run_flags(char **args, struct run_flags *run)
{
	struct machine_flags *machine = &run->machine;
	const GOptionArg string_arg = G_OPTION_ARG_FILENAME, array_arg = G_OPTION_ARG_FILENAME_ARRAY,
			 no_arg = G_OPTION_ARG_NONE;
	const GOptionEntry flags[] = {
		{ "cpu", 0, 0, string_arg, &machine->profile, "Model this CPU (zen3); see 'list cpus'",
		  "PROFILE" },
		{ "cpuid", 0, 0, string_arg, &machine->cpuid_dump, "Model the CPU in this CPUID dump",
		  "DUMP" },
		{ "no-model", 0, 0, no_arg, &machine->no_model, "Use plain QEMU, which has no PMU", NULL },
		{ "kvm", 0, 0, no_arg, &machine->kvm, "Test this host's virtual PMU", NULL },
		{ "smp", 0, 0, string_arg, &machine->smp, "CPUs (2), or a topology such as 4,threads=2",
		  "N" },
		{ "seed", 0, 0, string_arg, &machine->seed, "Seed the model's permitted variation (1)", "N" },
		{ "fault", 0, 0, array_arg, &machine->faults, "Inject a defect; see 'list faults'",
		  "NAME[@CPU]" },
		{ "hazard", 0, 0, array_arg, &machine->hazards,
		  "Add valid but adverse behaviour; see 'list hazards'", "NAME[@CPU]" },
		{ "log", 0, 0, string_arg, &run->log, "Write the log to FILE", "FILE" },
		{ "timeout", 0, 0, string_arg, &run->timeout, "Stop QEMU after TIME, such as 90s or 2h",
		  "TIME" },
		EVENTS_FLAG(&run->event_directory),
		{ "image", 0, 0, string_arg, &machine->image, "Boot this .img, .iso or .efi", "FILE" },
		{ "qemu", 0, 0, string_arg, &machine->qemu, "Run PROGRAM instead of qemu-system-x86_64",
		  "PROGRAM" },
		{ "ovmf", 0, 0, string_arg, &machine->ovmf, "Use this OVMF.fd or OVMF_CODE.fd", "FILE" },
		{ "dry-run", 0, 0, no_arg, &machine->dry_run, "Print an equivalent QEMU command line", NULL },
		G_OPTION_ENTRY_NULL,
	};

	machine->extra_arguments = split_off_qemu_arguments(args);
	return parse_flags(args, "[OPTION=VALUE]... [-- QEMU-ARGUMENTS]",
			   "Boots the tests under QEMU and reports. The options are those of pmutest.cfg,\n"
			   "such as tests='count.*' or effort=full; the effort is quick unless given.\n"
			   "'pmutest list options' names them, and the manual page explains them.",
			   flags);
}

static void parse_boot_options(struct boot_options *options, char **operands, const struct run_flags *flags)
{
	const char *image = flags->machine.image;

	if (image && get_medium_type(image) != MEDIUM_PROGRAM && operands[0])
		die("%s boots with the options in its pmutest.cfg; set them with 'pmutest image'", image);
	if (flags->event_directory)
		options->cpu_model = get_machine_cpu_model(&flags->machine);
	boot_options_parse(options, operands, flags->event_directory);
	if (image && get_medium_type(image) != MEDIUM_PROGRAM)
		return;
	boot_options_set_default(options, OPTION_EFFORT, "quick");
	boot_options_set_default(options, OPTION_FINISH, "poweroff");
	boot_options_set_default(options, OPTION_SAVE, "no");
}

static struct guest choose_timeouts(const char *timeout, const struct options *options, guint cpu_count)
{
	struct guest guest = { 0 };
	bool is_quick = options->effort == EFFORT_QUICK && !options->iterations;

	if (!timeout)
		guest.idle_timeout = (is_quick ? QUICK_IDLE_TIMEOUT : LONG_IDLE_TIMEOUT) +
				     IDLE_TIMEOUT_PER_CPU * cpu_count;
	else if (!parse_duration(span_from_string(timeout), &guest.timeout) || !guest.timeout)
		die("--timeout takes a time such as 90s, 15m or 2h, not '%s'", timeout);
	return guest;
}

/* Registers the files that only QEMU opens: the CPUID dump, and any that an argument after `--` names. */
static void register_qemu_inputs(const struct machine_flags *machine)
{
	register_input_file("the CPUID dump", machine->cpuid_dump);
	for (char **argument = machine->extra_arguments; *argument; argument++) {
		g_auto(GStrv) values = g_strsplit_set(*argument, ",=", -1);

		register_input_file("QEMU's argument", *argument);
		for (char **value = values; *value; value++)
			register_input_file("QEMU's argument", *value);
	}
}

static void print_command(const struct qemu_command *command)
{
	for (char **argument = (char **)command->argv->pdata; *argument; argument++) {
		g_autofree char *word = quote_shell_word(*argument);

		printf("%s%c", word, argument[1] ? ' ' : '\n');
	}
}

/* Opens `transcript->path` without truncating it, so that an unusable path is reported before QEMU starts. */
static void open_log_file(struct transcript *transcript)
{
	struct stat file;

	check_output_is_not_input("--log", transcript->path);

	int fd = open(transcript->path, O_WRONLY | O_CREAT | O_CLOEXEC, DEFFILEMODE);

	if (fd < 0 || fstat(fd, &file) != 0 || !(transcript->file = fdopen(fd, "w")))
		die("cannot write the log %s: %s", transcript->path, g_strerror(errno));
	transcript->has_old_contents = S_ISREG(file.st_mode) && file.st_size;
}

static void on_line(const struct log *log, const char *line, void *context)
{
	struct transcript *transcript = context;

	if (transcript->has_old_contents && ftruncate(fileno(transcript->file), 0) != 0)
		die("cannot truncate the log %s: %s", transcript->path, g_strerror(errno));
	transcript->has_old_contents = false;
	if (transcript->file) {
		fprintf(transcript->file, "%s\n", line);
		fflush(transcript->file);
	} else {
		g_string_append_printf(transcript->buffered_lines, "%s\n", line);
	}
	progress_show(log, line);
}

static void save_temporary_log(struct log *log, const GString *lines)
{
	g_autofree char *path = NULL;
	g_autoptr(GError) error = NULL;
	int fd = g_file_open_tmp("pmutest-XXXXXX.log", &path, &error);

	if (fd >= 0 && close(fd) == 0 && g_file_set_contents(path, lines->str, lines->len, &error))
		log_add_problem(log, "the log so far is kept in %s", path);
	else if (error)
		log_add_problem(log, "cannot save the log: %s", error->message);
}

/* Exits with QEMU's first error message. Later messages are usually consequences of the first. */
static G_NORETURN void die_qemu_failure(const struct guest *guest, const struct machine_flags *flags)
{
	g_auto(GStrv) lines = g_strsplit(guest->stderr_buffer->str, "\n", -1);
	char **cause = lines;

	while (*cause && (!**cause || strstr(*cause, "warning:")))
		cause++;
	if (!*cause)
		die("QEMU ended with status %d before the tests began", WEXITSTATUS(guest->wait_status));
	if (g_str_has_prefix(*cause, "model: "))
		die("%s", *cause);
	if (strstr(guest->stderr_buffer->str, "plugin"))
		die("this QEMU cannot load the model: %s", *cause);
	die("QEMU could not start%s: %s", flags->kvm ? " with KVM" : "", *cause);
}

static void add_stop_reason(struct log *log, const struct guest *guest)
{
	int status = guest->wait_status;

	if (guest->stop_reason == STOP_SIGNAL)
		log_add_problem(log, "the run was interrupted");
	else if (guest->stop_reason == STOP_TIMEOUT)
		log_add_problem(log, "the run hung, or needs more than its --timeout of %lu s",
				guest->timeout);
	else if (guest->stop_reason == STOP_IDLE_TIMEOUT)
		log_add_problem(log, "the machine hung: no serial output for %lu s; --timeout allows longer",
				guest->idle_timeout);
	else if (WIFSIGNALED(status))
		log_add_problem(log, "QEMU was killed by a signal: %s", g_strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		log_add_problem(log, "QEMU ended with status %d", WEXITSTATUS(status));
	else
		log_add_problem(log, "the machine reset or powered off");
}

static int run_guest_and_report(struct guest *guest, const struct qemu_command *command,
				const struct run_flags *flags, const struct boot_options *options)
{
	static struct capture serial;
	g_autoptr(GString) buffered_lines = g_string_new(NULL);
	struct transcript transcript = { .path = flags->log, .buffered_lines = buffered_lines };

	if (flags->log)
		open_log_file(&transcript);
	boot_options_print_warnings(options, flags->event_directory);
	capture_start(&serial, flags->log ? flags->log : "QEMU");
	serial.on_line = on_line;
	serial.context = &transcript;
	guest_run(guest, command, &serial);

	g_autoptr(GPtrArray) logs = capture_finish(&serial);
	struct log *log = logs->pdata[logs->len - 1];

	serial.context = NULL;
	if (!log->is_recognised && guest->stop_reason == STOP_NONE && WIFEXITED(guest->wait_status) &&
	    WEXITSTATUS(guest->wait_status))
		die_qemu_failure(guest, &flags->machine);
	guest_forward_stderr(guest);
	if (!log->has_ended)
		add_stop_reason(log, guest);
	if (!log->is_recognised && option_is_set(&options->values, OPTION_CONSOLE))
		log_add_problem(log, "console= may have sent the log elsewhere; run reads only COM1");
	if (transcript.has_old_contents)
		log_add_problem(log, "this run produced no log, so %s still has its previous contents",
				flags->log);
	if (log->problems->len && buffered_lines->len)
		save_temporary_log(log, buffered_lines);
	write_text_report(logs);
	if (transcript.file && (ferror(transcript.file) | fclose(transcript.file)))
		die("cannot write the log %s: %s", flags->log, g_strerror(errno));
	return verdict_get_exit_status(get_worst_verdict(logs));
}

int run_boot_command(char **args)
{
	static struct run_flags flags;
	static struct boot_options options;
	g_auto(GStrv) operands = parse_run_flags(args, &flags);

	parse_boot_options(&options, operands, &flags);
	register_qemu_inputs(&flags.machine);

	struct qemu_command command = build_qemu_command(&flags.machine, &options);
	struct guest guest = choose_timeouts(flags.timeout, &options.values, command.cpu_count);

	if (flags.machine.dry_run) {
		boot_options_print_warnings(&options, flags.event_directory);
		print_command(&command);
		return 0;
	}

	set_rerun_machine(&flags.machine, options.workload_path);

	int status = run_guest_and_report(&guest, &command, &flags, &options);

	raise_deferred_signal();
	return status;
}
