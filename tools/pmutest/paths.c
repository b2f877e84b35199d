#include "paths.h"

#include "cli.h"
#include "inputs.h"

char *find_regular_file(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);

	return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&path) : NULL;
}

char *find_product_file(const char *name)
{
	GError *error = NULL;
	g_autofree char *executable_path = g_file_read_link("/proc/self/exe", &error);

	if (!executable_path)
		die("%s", error->message);

	g_autofree char *executable_directory = g_path_get_dirname(executable_path);
	g_autofree char *library_directory = g_canonicalize_filename("../lib/pmutest", executable_directory);
	char *path = find_regular_file(executable_directory, name);

	if (!path)
		path = find_regular_file(library_directory, name);
	if (!path)
		die("%s is in neither %s nor %s; run 'make' or reinstall", name, executable_directory,
		    library_directory);
	register_input_file("the file", path);
	return path;
}

char *find_program(const char *name, const char *hint)
{
	char *path = g_find_program_in_path(name);

	if (!path)
		die("cannot find the program %s; %s", name, hint);
	register_input_file("the program", path);
	return path;
}
