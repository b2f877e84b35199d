#include "qemu.h"

#include "cpu/apic_regs.h"
#include "each.h"
#include "firmware.h"
#include "media.h"
#include "model/catalog.h"
#include "model/dump/parse.h"
#include "paths.h"
#include "spool.h"

#define DEFAULT_PROFILE "zen3"
#define DEFAULT_SMP	"2"

/* The base size covers OVMF, a boot loader and the kernel. Each CPU adds its stacks and buffers. */
#define BASE_MEMORY_MIB	   256
#define MEMORY_PER_CPU_MIB 1

#define add_arguments(argv, ...) add_argument_array(argv, (const char *[]){ __VA_ARGS__, NULL })

struct topology {
	guint threads_per_core;
	guint cpu_count;
	guint apic_id_count;
};

static void add_argument_array(GPtrArray *argv, const char *const *arguments)
{
	for (; arguments && *arguments; arguments++)
		g_ptr_array_add(argv, g_strdup(*arguments));
}

/* Appends `value` to `option` with each comma doubled, as QEMU's option syntax requires. */
static void append_escaped(GString *option, const char *value)
{
	for (; *value; value++)
		g_string_append_len(option, *value == ',' ? ",," : value, *value == ',' ? 2 : 1);
}

static void add_drive(GPtrArray *argv, const char *settings, const char *path)
{
	g_autoptr(GString) drive = g_string_new(settings);

	g_string_append(drive, ",format=raw,file.filename=");
	append_escaped(drive, path);
	add_arguments(argv, "-drive", drive->str);
}

/*
 * Parses N or QEMU's syntax, such as [N,]sockets=S,cores=C,threads=T. Each level of the topology occupies a
 * whole number of bits in an APIC id.
 */
static struct topology parse_smp(const char *smp)
{
	g_auto(GStrv) terms = g_strsplit(*smp ? smp : "0", ",", -1);
	guint64 total = 0, product = 1, id_count = 1, threads = 0;

	for (char **term = terms; *term; term++) {
		const char *equals = strchr(*term, '=');
		guint64 count = parse_flag_number("--smp", equals ? equals + 1 : *term, 1, MAX_CPUS);

		if (!equals || g_str_has_prefix(*term, "cpus=") || g_str_has_prefix(*term, "maxcpus=")) {
			total = MAX(total, count);
			continue;
		}
		if (g_str_has_prefix(*term, "threads="))
			threads = count;
		product *= count;
		id_count *= g_str_has_prefix(*term, "sockets=") || count == 1 ? count
									      : BIT(g_bit_storage(count - 1));
		if (product > MAX_CPUS)
			die("--smp %s is more than %d CPUs", smp, MAX_CPUS);
	}
	g_assert(product > 0);
	total = MAX(total, product);
	/* QEMU derives the threads only if both the sockets and the cores are given. */
	if (!threads)
		threads = strstr(smp, "sockets=") && strstr(smp, "cores=") ? total / product : 1;
	return (struct topology){ .cpu_count = total,
				  .threads_per_core = threads,
				  .apic_id_count = id_count * div_round_up(total, product) };
}

/*
 * The i440FX chipset boots faster. APIC ids above LAST_XAPIC_ID need Q35, and interrupt remapping under KVM.
 */
static void add_board(GPtrArray *argv, const struct machine_flags *flags, struct topology topology)
{
	if (topology.apic_id_count - 1 <= LAST_XAPIC_ID)
		add_arguments(argv, "-machine", "pc,i8042=off");
	else if (flags->kvm)
		add_arguments(argv, "-machine", "q35,i8042=off,kernel-irqchip=split", "-device",
			      "intel-iommu,intremap=on,eim=on");
	else
		add_arguments(argv, "-machine", "q35,i8042=off");
	add_arguments(argv, "-smp", flags->smp ? flags->smp : DEFAULT_SMP, "-m");
	add_string(argv, "%uM", BASE_MEMORY_MIB + MEMORY_PER_CPU_MIB * topology.cpu_count);
	add_arguments(argv, "-nodefaults", "-no-user-config", "-nic", "none", "-display", "none",
		      "-no-reboot", "-serial", "stdio");
}

static char *pass_descriptor(struct qemu_command *command, int fd)
{
	command->descriptors[command->descriptor_count++] = fd;
	return g_strdup_printf("/proc/self/fd/%d", fd);
}

/* Returns the path from which catalog_check() and the plugin each read the dump, or NULL without --cpuid. */
static char *pass_cpuid_dump(struct qemu_command *command, const struct machine_flags *flags)
{
	if (!flags->cpuid_dump || flags->dry_run)
		return g_strdup(flags->cpuid_dump);
	return pass_descriptor(command, spool_file("CPUID dump", flags->cpuid_dump, DUMP_MAX_BYTES));
}

static G_NORETURN void die_invalid_model_settings(const char *message, const char *dump_path,
						  const char *user_path)
{
	GString *text = g_string_new(message);

	if (dump_path)
		g_string_replace(text, dump_path, user_path, 1);
	die("%s", text->str);
}

static GPtrArray *build_model_settings(const struct machine_flags *flags, const char *dump_path)
{
	GPtrArray *settings = g_ptr_array_new_with_free_func(g_free);

	if (dump_path)
		add_string(settings, "cpuid=%s", dump_path);
	else
		add_string(settings, "cpu=%s", flags->profile ? flags->profile : DEFAULT_PROFILE);
	add_string(settings, "seed=%lu",
		   flags->seed ? parse_flag_number("--seed", flags->seed, 0, G_MAXUINT64) : 1);
	for (char **fault = flags->faults; fault && *fault; fault++)
		add_string(settings, "fault=%s", *fault);
	for (char **hazard = flags->hazards; hazard && *hazard; hazard++)
		add_string(settings, "hazard=%s", *hazard);
	g_ptr_array_add(settings, NULL);
	return settings;
}

static void add_model(struct qemu_command *command, const struct machine_flags *flags,
		      struct topology topology)
{
	g_autofree char *dump_path = pass_cpuid_dump(command, flags);
	g_autoptr(GPtrArray) settings = build_model_settings(flags, dump_path);
	g_autofree char *error_message = catalog_check((const char *const *)settings->pdata,
						       topology.cpu_count, topology.threads_per_core);
	g_autofree char *model = find_product_file("pmu-model.so");
	g_autoptr(GString) plugin = g_string_new("file=");

	if (error_message)
		die_invalid_model_settings(error_message, dump_path, flags->cpuid_dump);
	append_escaped(plugin, model);
	for_each_item(char, setting, settings) {
		g_string_append_c(plugin, ',');
		append_escaped(plugin, setting);
	}
	add_arguments(command->argv, "-plugin", plugin->str);
}

char *get_machine_cpu_model(const struct machine_flags *flags)
{
	/* A pipe can be read only once, and the model needs it. */
	if (flags->kvm || flags->no_model ||
	    (flags->cpuid_dump && !g_file_test(flags->cpuid_dump, G_FILE_TEST_IS_REGULAR)))
		return NULL;
	return catalog_get_cpu_model(flags->profile ? flags->profile : DEFAULT_PROFILE, flags->cpuid_dump);
}

static void add_processor(struct qemu_command *command, const struct machine_flags *flags,
			  struct topology topology)
{
	bool with_model = !flags->no_model && !flags->kvm;

	if (!!flags->profile + !!flags->cpuid_dump + flags->no_model + flags->kvm > 1)
		die("give only one of --cpu, --cpuid, --no-model and --kvm");
	if (!with_model && (flags->seed || flags->faults || flags->hazards))
		die("--seed, --fault and --hazard need the model, which %s disables",
		    flags->kvm ? "--kvm" : "--no-model");
	if (flags->kvm)
		add_arguments(command->argv, "-accel", "kvm", "-cpu", "host,pmu=on");
	else
		add_arguments(command->argv, "-accel", "tcg", "-cpu", "max");
	if (with_model)
		add_model(command, flags, topology);
}

/*
 * --dry-run and --kvm cannot use open_fast_rom(): the ROM has no path for a printed command, and its address
 * range overlaps pages that KVM reserves.
 */
static void add_firmware(struct qemu_command *command, const struct machine_flags *flags)
{
	const char *flash = "if=pflash,readonly=on";
	struct firmware firmware = find_firmware(flags->ovmf);

	if (!flags->kvm && !flags->dry_run) {
		add_arguments(command->argv, "-bios");
		g_ptr_array_add(command->argv, pass_descriptor(command, open_fast_rom(&firmware)));
	} else if (firmware.variables) {
		add_drive(command->argv, flash, firmware.code);
		add_drive(command->argv, flash, firmware.variables);
	} else {
		add_arguments(command->argv, "-bios", firmware.code);
	}
	g_free(firmware.code);
	g_free(firmware.variables);
}

static void add_program(GPtrArray *argv, const char *program, const struct boot_options *options)
{
	g_autofree char *arguments = boot_options_format(options, ' ');

	add_arguments(argv, "-kernel", program, "-append", g_strchomp(arguments));
}

static void add_usb_drive(GPtrArray *argv, const char *settings, const char *path)
{
	add_drive(argv, settings, path);
	add_arguments(argv, "-device", "qemu-xhci", "-device", "usb-storage,drive=boot,bootindex=0");
}

/* QEMU opens `path` read-only. With snapshot=on, the guest's writes go to a temporary overlay. */
static void add_medium(GPtrArray *argv, enum medium medium, const char *path)
{
	if (medium == MEDIUM_CD) {
		add_drive(argv, "if=none,id=boot,media=cdrom,readonly=on", path);
		add_arguments(argv, "-device", "ide-cd,drive=boot,bootindex=0");
	} else {
		add_usb_drive(argv, "if=none,id=boot,snapshot=on", path);
	}
}

/* The firmware loads the program directly, unless a workload file or save=yes needs a boot volume. */
static void add_boot_source(struct qemu_command *command, const struct machine_flags *flags,
			    const struct boot_options *options)
{
	bool can_use_temporary_image = !flags->image && !flags->dry_run;
	g_autofree char *path = NULL;

	if (options->workload_path && !can_use_temporary_image)
		die("%s cannot copy a workload file to the guest; put it in an image with 'pmutest image'",
		    flags->image ? "--image" : "--dry-run");
	if (can_use_temporary_image && (options->workload_path || options->values.save)) {
		path = pass_descriptor(command, media_open_temporary_image(options));
		add_usb_drive(command->argv, "if=none,id=boot", path);
		return;
	}
	path = flags->image ? g_strdup(flags->image) : find_product_file("pmutest.efi");
	require_file("the image", path);
	if (get_medium_type(path) == MEDIUM_PROGRAM)
		add_program(command->argv, path, options);
	else
		add_medium(command->argv, get_medium_type(path), path);
}

struct qemu_command build_qemu_command(const struct machine_flags *flags, const struct boot_options *options)
{
	struct topology topology = parse_smp(flags->smp ? flags->smp : DEFAULT_SMP);
	struct qemu_command command = { .argv = g_ptr_array_new_with_free_func(g_free),
					.cpu_count = topology.cpu_count };

	g_ptr_array_add(command.argv,
			find_program(flags->qemu ? flags->qemu : "qemu-system-x86_64",
				     "install QEMU (the package qemu-system-x86), or pass --qemu PROGRAM"));
	add_board(command.argv, flags, topology);
	add_processor(&command, flags, topology);
	add_firmware(&command, flags);
	add_boot_source(&command, flags, options);
	add_argument_array(command.argv, (const char *const *)flags->extra_arguments);
	g_ptr_array_add(command.argv, NULL);
	return command;
}
