#include "inputs.h"

#include <sys/stat.h>

#include "cli.h"

/* Maps the result of get_file_id() to a description that includes the path. */
static GHashTable *inputs;

/* Returns "DEVICE:INODE", or NULL unless `path` is a regular file. */
static char *get_file_id(const char *path)
{
	struct stat file;

	if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
		return NULL;
	return g_strdup_printf("%lu:%lu", file.st_dev, file.st_ino);
}

void register_input_file(const char *description, const char *path)
{
	char *file_id = get_file_id(path);

	if (!inputs)
		inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	if (file_id)
		g_hash_table_insert(inputs, file_id, g_strdup_printf("%s %s", description, path));
}

void check_output_is_not_input(const char *flag, const char *path)
{
	g_autofree char *file_id = get_file_id(path);
	const char *input = file_id && inputs ? g_hash_table_lookup(inputs, file_id) : NULL;

	if (input)
		die("%s %s would overwrite an input: %s", flag, path, input);
}
