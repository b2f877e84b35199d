#include "spool.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli.h"

int spool_file(const char *description, const char *path, size_t max_bytes)
{
	g_autofree char *contents = g_malloc(max_bytes + 1);
	FILE *file = fopen(path, "rbe");
	size_t length = file ? fread(contents, 1, max_bytes + 1, file) : 0;
	int fd;

	if (!file || ferror(file))
		die("%s %s: %s", description, path, g_strerror(errno));
	fclose(file);
	fd = memfd_create("pmutest-input", MFD_CLOEXEC);
	if (fd < 0 || write(fd, contents, length) != (ssize_t)length)
		die("%s %s: cannot copy it to memory: %s", description, path, g_strerror(errno));
	return fd;
}
