/* Locates the files that pmutest needs at run time. */
#pragma once

/* Returns the path of `name` in `directory`, or NULL if that is not a regular file. */
char *find_regular_file(const char *directory, const char *name);

/*
 * Returns the path of `name`, which is in the executable's directory in a build tree and in ../lib/pmutest
 * once installed. Exits with an error if it is in neither.
 */
char *find_product_file(const char *name);

/*
 * Returns the path of the program `name`, searching PATH. If it is missing, exits with `hint` in the error.
 */
char *find_program(const char *name, const char *hint);
