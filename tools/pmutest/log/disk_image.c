#include "disk_image.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "each.h"
#include "volume.h"

/* These byte offsets are from the UEFI specification, chapter 5. */
#define MBR_TABLE_OFFSET      446
#define BOOT_SIGNATURE_OFFSET 510

#define MBR_ENTRY_SIZE	16
#define MBR_ENTRY_COUNT 4
#define MBR_ACTIVE	0x80

/* A FAT boot sector starts with one of these x86 opcodes. */
#define JMP_SHORT 0xeb
#define JMP_NEAR  0xe9

bool is_boot_sector(const guint8 *sector)
{
	bool is_mbr = true;

	for (size_t i = 0; i < MBR_ENTRY_COUNT; i++)
		is_mbr &= !(sector[MBR_TABLE_OFFSET + i * MBR_ENTRY_SIZE] & ~MBR_ACTIVE);
	return memcmp(sector + BOOT_SIGNATURE_OFFSET, "\x55\xaa", 2) == 0 &&
	       (is_mbr || sector[0] == JMP_SHORT || sector[0] == JMP_NEAR);
}

static int compare_versions(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool extract_file(const char *volume, const char *path, log_file_reader *read_file, void *context,
			 GError **error)
{
	const char *argv[] = { "mtype", "-i", volume, path, NULL };
	GPid child;
	int output_fd, wait_status;

	if (!g_spawn_async_with_pipes(NULL, (char **)argv, NULL,
				      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &child,
				      NULL, &output_fd, NULL, error))
		return false;
	read_file(path + strlen("::/"), output_fd, context);
	close(output_fd);
	waitpid(child, &wait_status, 0);
	return g_spawn_check_wait_status(wait_status, error);
}

bool disk_image_read_logs(int image_fd, log_file_reader *read_file, void *context, GError **error)
{
	g_autofree char *image_path = g_strdup_printf("/proc/self/fd/%d", image_fd);
	g_autofree char *volume = volume_find(image_path);

	if (!volume)
		return true;

	g_autoptr(GPtrArray) paths = volume_list_logs(volume, error);

	if (!paths) {
		g_prefix_error(error, "mdir cannot list the FAT volume: ");
		return false;
	}
	g_ptr_array_sort(paths, compare_versions);
	for_each_item(char, path, paths) {
		if (has_extension(path, "log") && !strstr(path, "/.") &&
		    !extract_file(volume, path, read_file, context, error)) {
			g_prefix_error(error, "mtype %s: ", path);
			return false;
		}
	}
	return true;
}
