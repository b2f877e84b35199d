/* Records the files that a command reads, so that its output never overwrites one of them. */
#pragma once

/* Records `path` as an input if it is an existing regular file. require_file() calls this function. */
void register_input_file(const char *description, const char *path);

/* Exits with an error if `path`, the value of `flag`, is a registered input under any name or link. */
void check_output_is_not_input(const char *flag, const char *path);
