#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli.h"
#include "lib/bits.h"
#include "paths.h"

#define SECTOR_SIZE	  512
#define MAX_VOLUME_OFFSET (4 * MIB)
#define LOG_PATH_PREFIX	  "::/logs/"

/* These are byte offsets in a FAT boot sector. */
#define FAT16_TYPE_OFFSET 54
#define FAT32_TYPE_OFFSET 82
#define SIGNATURE_OFFSET  510

static bool is_fat_boot_sector(const char *sector)
{
	return g_str_has_prefix(sector + SIGNATURE_OFFSET, "\x55\xaa") &&
	       (g_str_has_prefix(sector + FAT16_TYPE_OFFSET, "FAT") ||
		g_str_has_prefix(sector + FAT32_TYPE_OFFSET, "FAT"));
}

/* A scan covers MBR, GPT, ISO and unpartitioned images without a parser for each. */
char *volume_find(const char *path)
{
	static int fd = -1;
	char sector[SECTOR_SIZE + 1] = { 0 };

	if (fd >= 0)
		close(fd);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		die("cannot read %s: %s", path, g_strerror(errno));
	for (gsize offset = 0; offset <= MAX_VOLUME_OFFSET && read(fd, sector, SECTOR_SIZE) == SECTOR_SIZE;
	     offset += SECTOR_SIZE)
		if (is_fat_boot_sector(sector))
			return g_strdup_printf("/proc/%d/fd/%d@@%lu", getpid(), fd, offset);
	return NULL;
}

/* Returns the paths that mdir prints with `flags`, one per line, or NULL with `error` set. */
static char *run_mdir(const char *volume, const char *flags, GError **error)
{
	g_autofree char *program = find_program("mdir", "install the package mtools");
	const char *argv[] = { program, flags, "-i", volume, "::", NULL };
	g_autofree char *listing = NULL;
	int wait_status;

	if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &listing, NULL,
			  &wait_status, error) ||
	    !g_spawn_check_wait_status(wait_status, error))
		return NULL;
	return g_steal_pointer(&listing);
}

GPtrArray *volume_list_logs(const char *volume, GError **error)
{
	/* A recursive listing of an empty volume fails, so the root directory is listed first. */
	g_autofree char *root_listing = run_mdir(volume, "-ab", error);
	g_autofree char *listing =
		root_listing && *root_listing ? run_mdir(volume, "-ab/", error) : g_strdup(root_listing);

	if (!listing)
		return NULL;

	g_auto(GStrv) paths = g_strsplit(listing, "\n", -1);
	GPtrArray *logs = g_ptr_array_new_with_free_func(g_free);

	for (char **path = paths; *path; path++)
		if (g_ascii_strncasecmp(*path, LOG_PATH_PREFIX, strlen(LOG_PATH_PREFIX)) == 0 &&
		    !g_str_has_suffix(*path, "/"))
			g_ptr_array_add(logs, g_strdup(*path));
	return logs;
}
