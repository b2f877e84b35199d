/* Collects the CPUs on which a test failed, for each counter and check. */
#pragma once

#include "lib/cpuset.h"
#include "log.h"

struct failure_site {
	char *name; /* "counter=N check=NAME", without the counter if the failure has none */
	const char *check;
	struct cpuset cpus;
};

struct failure_sites {
	GPtrArray *sites; /* in the order of the log */
	GHashTable *sites_by_name, *checks;
	struct cpuset omitted_cpus; /* CPUs with failures that the kernel did not print */
	struct cpuset failed_cpus;  /* CPUs with any failure, printed or not */
};

struct failure_sites *failure_sites_collect(const struct test *test);
void failure_sites_free(struct failure_sites *failures);

/*
 * Returns the CPUs of `site` on which `failures` has neither the same failure nor an omitted failure that
 * could be the same.
 */
struct cpuset failure_sites_find_missing(const struct failure_sites *failures,
					 const struct failure_site *site);
