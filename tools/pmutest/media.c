#include "media.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "embed.h"
#include "inputs.h"
#include "paths.h"
#include "signals.h"

#define VOLUME_LABEL  "PMUTEST"
#define VOLUME_SERIAL "504d5554"
#define FILE_TIME     "1704067200" /* 2024-01-01 00:00 UTC, for reproducible images */

#define TOOL_POLL_US 500

/* These paths are relative to the staging directory. */
#define TREE	     "tree"
#define BOOT_PROGRAM "EFI/BOOT/BOOTX64.EFI"
#define CD_VOLUME    "efiboot.img"
#define RESULT	     "result"

#define SECTOR_SIZE	  512
#define HEADS		  64
#define SECTORS_PER_TRACK 32	 /* 1 MiB per cylinder */
#define USB_START_SECTOR  2048	 /* 1 MiB alignment */
#define USB_SECTOR_COUNT  131072 /* 64 MiB: FAT32 needs 65,525 clusters, and some firmware reads no FAT16 */

#define MBR_BOOT_CODE_SIZE 440 /* size of mbr.asm's output */
#define MBR_ACTIVE	   0x80
#define MBR_TYPE_FAT32_LBA 0x0c /* unlike an EFI system partition, desktops mount this */
#define MBR_SIGNATURE	   0xaa55
#define MBR_DISK_ID	   0x504d5554

struct mbr {
	u8 boot_code[MBR_BOOT_CODE_SIZE];
	u32 disk_id;
	u16 reserved;
	struct mbr_partition {
		u8 status;
		u8 first_head, first_sector, first_cylinder;
		u8 type;
		u8 last_head, last_sector, last_cylinder;
		u32 start, sector_count;
	} partitions[4];
	u16 signature;
} __attribute__((packed));

G_STATIC_ASSERT(sizeof(struct mbr) == SECTOR_SIZE);

EMBED_TEXT(options_template, "tools/pmutest/pmutest.cfg");
EMBED_TEXT(mbr_boot_code, "build/mbr.bin");

#define run_tool(package, ...) run_in_staging_directory(package, (const char *[]){ __VA_ARGS__, NULL })

static char *staging_directory;

static int remove_entry(const char *path, const struct stat *file G_GNUC_UNUSED, int type G_GNUC_UNUSED,
			struct FTW *position G_GNUC_UNUSED)
{
	return remove(path);
}

/* Removes the staging directory, and then raises any fatal signal that arrived while it existed. */
static void remove_staging_directory(void)
{
	if (!staging_directory)
		return;
	nftw(staging_directory, remove_entry, FOPEN_MAX, FTW_DEPTH | FTW_PHYS);
	g_clear_pointer(&staging_directory, g_free);
	restore_fatal_signals();
	raise_deferred_signal();
}

static void create_staging_directory(const char *parent)
{
	g_autofree char *absolute = g_canonicalize_filename(parent, NULL);
	char *path = g_build_filename(absolute, ".pmutest-XXXXXX", NULL);

	defer_fatal_signals();
	if (!g_mkdtemp(path))
		die("cannot write in %s: %s", parent, g_strerror(errno));
	staging_directory = path;
	atexit(remove_staging_directory);
}

/* Returns the wait status of `pid`. A deferred signal terminates the tool, and then this process. */
static int wait_for_tool(GPid pid)
{
	int wait_status = 0;

	while (waitpid(pid, &wait_status, WNOHANG) == 0) {
		if (get_deferred_signal())
			kill(pid, SIGTERM);
		g_usleep(TOOL_POLL_US);
	}
	if (get_deferred_signal())
		remove_staging_directory();
	return wait_status;
}

static void run_in_staging_directory(const char *package, const char **argv)
{
	g_autofree char *hint = g_strconcat("install the package ", package, NULL);
	g_autofree char *program = find_program(argv[0], hint);
	g_autofree char *messages = NULL;
	g_auto(GStrv) environment = g_get_environ();
	GError *error = NULL;
	int stderr_fd = memfd_create("stderr", MFD_CLOEXEC);
	GPid pid;

	environment = g_environ_setenv(environment, "SOURCE_DATE_EPOCH", FILE_TIME, FALSE);
	environment = g_environ_setenv(environment, "TZ", "UTC", TRUE);
	argv[0] = program;
	if (!g_spawn_async_with_fds(staging_directory, (char **)argv, environment,
				    G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, &pid,
				    -1, -1, stderr_fd, &error) ||
	    !g_spawn_check_wait_status(wait_for_tool(pid), &error)) {
		g_autofree char *stderr_path = g_strdup_printf("/proc/self/fd/%d", stderr_fd);

		g_file_get_contents(stderr_path, &messages, NULL, NULL);
		die("%s failed: %s", program,
		    messages && *messages ? g_strdelimit(g_strstrip(messages), "\n", ' ') : error->message);
	}
	close(stderr_fd);
}

static void stage_bytes(const char *name, const char *bytes, gssize size)
{
	g_autofree char *path = g_build_filename(staging_directory, TREE, name, NULL);
	g_autofree char *directory = g_path_get_dirname(path);
	GError *error = NULL;

	g_mkdir_with_parents(directory, ACCESSPERMS);
	if (!g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, DEFFILEMODE, &error))
		die("%s", error->message);
}

static gsize stage_file(const char *name, const char *source)
{
	g_autofree char *bytes = NULL;
	GError *error = NULL;
	gsize size;

	if (!g_file_get_contents(source, &bytes, &size, &error))
		die("%s", error->message);
	stage_bytes(name, bytes, size);
	return size;
}

static void sign_program(const char *program, const struct signing_key *signing_key)
{
	g_autofree char *key = g_canonicalize_filename(signing_key->key, NULL);
	g_autofree char *certificate = g_canonicalize_filename(signing_key->certificate, NULL);

	run_tool("sbsigntool", "sbsign", "--key", key, "--cert", certificate, "--output",
		 (TREE "/" BOOT_PROGRAM), program);
}

/* Copies the boot volume's files to TREE, and returns their approximate total size in bytes. */
static gsize stage_tree(const struct boot_options *options, const struct signing_key *signing_key)
{
	g_autofree char *program = find_product_file("pmutest.efi");
	g_autofree char *assignments = boot_options_format(options, '\n');
	g_autofree char *text = g_strconcat(options_template, *assignments ? "\n" : "", assignments, NULL);
	gsize size = stage_file(BOOT_PROGRAM, program);

	if (signing_key && signing_key->key)
		sign_program(program, signing_key);
	stage_bytes(OPTIONS_FILE, text, -1);
	if (options->workload_path)
		size += stage_file(options->values.workload, options->workload_path);
	return size;
}

/* Copies the files to `volume` in a fixed order, because the order of a directory listing varies. */
static void fill_volume(const char *volume, const struct boot_options *options)
{
	const char *names[] = { BOOT_PROGRAM, OPTIONS_FILE,
				options->workload_path ? options->values.workload : NULL };

	run_tool("mtools", "mmd", "-i", volume, "::EFI", "::EFI/BOOT");
	for (size_t i = 0; i < G_N_ELEMENTS(names) && names[i]; i++) {
		g_autofree char *source_path = g_strconcat(TREE "/", names[i], NULL);
		g_autofree char *target_path = g_strconcat("::", names[i], NULL);

		run_tool("mtools", "mcopy", "-i", volume, source_path, target_path);
	}
}

static void write_partition_table(const char *path)
{
	const u32 cylinder = HEADS * SECTORS_PER_TRACK, end = USB_START_SECTOR + USB_SECTOR_COUNT;
	const struct mbr mbr = {
		.disk_id = MBR_DISK_ID,
		.partitions[0] = {
			.status = MBR_ACTIVE,
			.first_sector = 1,
			.first_cylinder = USB_START_SECTOR / cylinder,
			.type = MBR_TYPE_FAT32_LBA,
			.last_head = HEADS - 1,
			.last_sector = SECTORS_PER_TRACK,
			.last_cylinder = end / cylinder - 1,
			.start = USB_START_SECTOR,
			.sector_count = USB_SECTOR_COUNT,
		},
		.signature = MBR_SIGNATURE,
	};
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, DEFFILEMODE);

	if (fd < 0 || write(fd, &mbr, sizeof(mbr)) != sizeof(mbr) ||
	    ftruncate(fd, (off_t)end * SECTOR_SIZE) != 0 || close(fd) != 0)
		die("cannot write %s: %s", path, g_strerror(errno));
}

/* Both the USB image and the ISO start with an MBR, which a legacy BIOS executes. */
static void write_boot_code(const char *path)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, mbr_boot_code, MBR_BOOT_CODE_SIZE) != MBR_BOOT_CODE_SIZE || close(fd) != 0)
		die("cannot write %s: %s", path, g_strerror(errno));
}

static void make_usb_image(const char *result, const struct boot_options *options)
{
	const char *volume = RESULT "@@" G_STRINGIFY(USB_START_SECTOR) "s";

	write_partition_table(result);
	run_tool("mtools", "mformat", "-i", volume, "-F", "-c", "1", "-T", G_STRINGIFY(USB_SECTOR_COUNT),
		 "-h", G_STRINGIFY(HEADS), "-s", G_STRINGIFY(SECTORS_PER_TRACK), "-H",
		 G_STRINGIFY(USB_START_SECTOR), "-v", VOLUME_LABEL, "-N", VOLUME_SERIAL, "::");
	fill_volume(volume, options);
}

/*
 * Firmware boots from a FAT volume inside the ISO. A partition entry for that volume makes the ISO bootable
 * from a USB drive too.
 */
static void make_iso_image(gsize content_size, const struct boot_options *options)
{
	const char *volume = TREE "/" CD_VOLUME;
	g_autofree char *sector_count =
		g_strdup_printf("%lu", (align_up(content_size, MIB) + MIB) / SECTOR_SIZE);

	run_tool("mtools", "mformat", "-C", "-i", volume, "-T", sector_count, "-h", G_STRINGIFY(HEADS), "-s",
		 G_STRINGIFY(SECTORS_PER_TRACK), "-v", VOLUME_LABEL, "-N", VOLUME_SERIAL, "::");
	fill_volume(volume, options);
	run_tool("xorriso", "xorriso", "-no_rc", "-report_about", "SORRY", "-as", "mkisofs", "-r", "-J", "-V",
		 VOLUME_LABEL, "-e", CD_VOLUME, "-no-emul-boot", "-efi-boot-part", "--efi-boot-image",
		 "--set_all_file_dates", ("=" FILE_TIME), "-o", RESULT, TREE);
}

enum medium get_medium_type(const char *path)
{
	if (has_extension(path, "img"))
		return MEDIUM_USB;
	if (has_extension(path, "iso"))
		return MEDIUM_CD;
	if (!has_extension(path, "efi"))
		die("the name %s must end in .img (USB drive), .iso (virtual media) or .efi (UEFI executable)",
		    path);
	return MEDIUM_PROGRAM;
}

/* Builds an image of type `medium` in the staging directory, and returns its path. */
static char *build_medium(enum medium medium, const struct boot_options *options,
			  const struct signing_key *signing_key)
{
	char *result = g_build_filename(staging_directory,
					medium == MEDIUM_PROGRAM ? TREE "/" BOOT_PROGRAM : RESULT, NULL);
	gsize content_size = stage_tree(options, signing_key);

	if (medium == MEDIUM_USB)
		make_usb_image(result, options);
	else if (medium == MEDIUM_CD)
		make_iso_image(content_size, options);
	if (medium != MEDIUM_PROGRAM)
		write_boot_code(result);
	return result;
}

void media_write(const char *output, const struct boot_options *options,
		 const struct signing_key *signing_key)
{
	enum medium medium = get_medium_type(output);
	g_autofree char *existing = realpath(output, NULL);
	const char *target = existing ? existing : output;
	g_autofree char *directory = g_path_get_dirname(target);

	create_staging_directory(directory);

	g_autofree char *result = build_medium(medium, options, signing_key);

	check_output_is_not_input("--output", output);
	if (rename(result, target) != 0)
		die("cannot write %s: %s", output, g_strerror(errno));
	remove_staging_directory();
}

int media_open_temporary_image(const struct boot_options *options)
{
	create_staging_directory(g_get_tmp_dir());

	g_autofree char *result = build_medium(MEDIUM_USB, options, NULL);
	int fd = open(result, O_RDWR);

	if (fd < 0)
		die("cannot open %s: %s", result, g_strerror(errno));
	remove_staging_directory();
	return fd;
}
