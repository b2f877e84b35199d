/* Finds the event lists of a --events directory, and the CPUs that mapfile.csv assigns to each. */
#pragma once

#include <glib.h>

/* This is a range of CPUs, split into the components of one item of the event term cpuid=. */
struct cpu_range {
	char *family; /* "GenuineIntel-6" */
	char *models; /* "4E", "20..2F" or, with steppings, "55:0..4" */
};

struct event_list {
	char *path;	    /* one of Intel's JSON files, or a directory of Linux's */
	char *core_type;    /* hexadecimal, from CPUID leaf 0x1A; NULL if the mapfile gives none */
	GArray *cpu_ranges; /* of struct cpu_range; empty if no mapfile names the list */
};

/*
 * Returns a struct event_list for each list in `directory`, at least one. A `cpu_model` such as
 * "GenuineIntel-6-8F" limits them to that model; NULL does not. Exits with an error on a malformed mapfile.
 */
GPtrArray *find_event_lists(const char *directory, const char *cpu_model);

/*
 * Returns the text of a list or mapfile without its byte order mark. Exits with an error if `path` is
 * unreadable, too large or binary.
 */
char *read_event_file(const char *path);
