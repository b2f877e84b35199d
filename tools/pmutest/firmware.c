#include "firmware.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli.h"
#include "lib/bits.h"
#include "paths.h"

#define MAX_FIRMWARE_MIB 8 /* for each file */
#define ROM_ALIGNMENT	 (64 * KIB)

#define TPM_BASE UINT64_C(0xfed40000)
#define TPM_SIZE (20 * KIB)
#define ROM_SIZE (4 * GIB - TPM_BASE)

/*
 * These paths are relative to a data directory such as /usr/share. The combined and the smaller builds come
 * first, because they boot faster.
 */
static const char *const ovmf_names[] = {
	"ovmf/OVMF.fd",		    /* Debian, Ubuntu */
	"OVMF/OVMF_CODE_4M.fd",	    /* Debian, Ubuntu */
	"edk2/ovmf/OVMF_CODE.fd",   /* Fedora */
	"edk2/x64/OVMF.4m.fd",	    /* Arch */
	"edk2/x64/OVMF_CODE.4m.fd", /* Arch */
	"edk2/x64/OVMF_CODE.fd",    /* Arch, before 2024 */
};

static char *find_ovmf_in_directory(const char *directory)
{
	char *path = NULL;

	for (size_t i = 0; !path && i < G_N_ELEMENTS(ovmf_names); i++)
		path = find_regular_file(directory, ovmf_names[i]);
	return path;
}

static char *find_distribution_ovmf(void)
{
	char *path = NULL;

	for (const char *const *directory = g_get_system_data_dirs(); !path && *directory; directory++)
		path = find_ovmf_in_directory(*directory);
	if (!path)
		path = find_ovmf_in_directory("/usr/share");
	if (!path)
		die("cannot find OVMF; install the package ovmf or edk2-ovmf, or pass --ovmf FILE");
	return path;
}

struct firmware find_firmware(const char *path)
{
	struct firmware firmware = { .code = path ? g_strdup(path) : find_distribution_ovmf() };
	const char *slash = strrchr(firmware.code, '/');
	const char *code = strstr(slash ? slash : firmware.code, "_CODE");

	require_file("OVMF", firmware.code);
	if (code) {
		firmware.variables = g_strdup_printf("%.*s_VARS%s", (int)(code - firmware.code),
						     firmware.code, code + strlen("_CODE"));
		require_file("OVMF's variable store", firmware.variables);
	}
	return firmware;
}

static void write_rom(int rom_fd, const void *bytes, gsize size, gsize offset)
{
	if (rom_fd < 0 || pwrite(rom_fd, bytes, size, offset) != (gssize)size)
		die("cannot copy OVMF to memory: %s", g_strerror(errno));
}

/* Copies `path` into the ROM so that it ends at `end_offset`, and returns its start offset. */
static gsize load_rom_file(int rom_fd, const char *path, gsize end_offset)
{
	g_autofree char *bytes = NULL;
	GError *error = NULL;
	gsize size;

	if (require_file("OVMF", path) > (goffset)(MAX_FIRMWARE_MIB * MIB))
		die("%s is not OVMF: it is larger than %d MiB", path, MAX_FIRMWARE_MIB);
	if (!g_file_get_contents(path, &bytes, &size, &error))
		die("%s", error->message);
	write_rom(rom_fd, bytes, size, end_offset - size);
	return end_offset - size;
}

/*
 * OVMF treats the TPM as absent if its registers read as all ones, as unmapped addresses do on a real bus. In
 * QEMU they read as zero, so OVMF waits twice for 750 ms. A ROM ends at 4 GiB, so this one is extended down
 * to TPM_BASE and has all ones there. The APIC's registers, which lie in that range, take precedence over it.
 */
int open_fast_rom(const struct firmware *firmware)
{
	int rom_fd = memfd_create("OVMF", MFD_CLOEXEC);
	u8 no_tpm[TPM_SIZE];

	memset(no_tpm, UINT8_MAX, sizeof(no_tpm));
	write_rom(rom_fd, no_tpm, sizeof(no_tpm), 0);

	gsize start = load_rom_file(rom_fd, firmware->code, ROM_SIZE);

	if (firmware->variables)
		start = load_rom_file(rom_fd, firmware->variables, start);
	if (start == ROM_SIZE || start % ROM_ALIGNMENT)
		die("%s is not OVMF: its size is not a multiple of 64 KiB", firmware->code);
	return rom_fd;
}
