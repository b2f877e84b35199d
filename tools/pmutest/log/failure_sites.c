#include "failure_sites.h"

static void free_site(struct failure_site *site)
{
	g_free(site->name);
	g_free(site);
}

static struct failure_site *get_site(struct failure_sites *failures, const struct record *record)
{
	const char *counter = record_find_value(record, "counter"), *check = record_get_text(record, "check");
	g_autofree char *name = counter ? g_strdup_printf("counter=%s check=%s", counter, check)
					: g_strdup_printf("check=%s", check);
	struct failure_site *site = g_hash_table_lookup(failures->sites_by_name, name);

	if (!site) {
		site = g_new0(struct failure_site, 1);
		site->name = g_steal_pointer(&name);
		site->check = check;
		g_ptr_array_add(failures->sites, site);
		g_hash_table_insert(failures->sites_by_name, site->name, site);
		g_hash_table_add(failures->checks, (char *)check);
	}
	return site;
}

struct failure_sites *failure_sites_collect(const struct test *test)
{
	struct failure_sites *failures = g_new0(struct failure_sites, 1);

	failures->sites = g_ptr_array_new_with_free_func((GDestroyNotify)free_site);
	failures->sites_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	failures->checks = g_hash_table_new(g_str_hash, g_str_equal);
	for_each_item(struct record, record, test->records) {
		bool is_omitted = record_has_kind(record, LOG_KIND_OMITTED);
		struct cpuset cpus = { 0 };

		if ((!is_omitted && !record_has_kind(record, LOG_KIND_FAILED)) ||
		    !cpuset_parse(&cpus, span_from_string(record_get_text(record, "cpus"))))
			continue;
		cpuset_merge(is_omitted ? &failures->omitted_cpus : &get_site(failures, record)->cpus, &cpus);
		cpuset_merge(&failures->failed_cpus, &cpus);
	}
	return failures;
}

void failure_sites_free(struct failure_sites *failures)
{
	g_hash_table_unref(failures->checks);
	g_hash_table_unref(failures->sites_by_name);
	g_ptr_array_unref(failures->sites);
	g_free(failures);
}

struct cpuset failure_sites_find_missing(const struct failure_sites *failures,
					 const struct failure_site *site)
{
	const struct failure_site *match = g_hash_table_lookup(failures->sites_by_name, site->name);
	struct cpuset missing = site->cpus;

	if (match)
		cpuset_subtract(&missing, &match->cpus);
	/*
	 * The kernel prints the first failures of each check, so an omitted failure has a check that was
	 * printed.
	 */
	if (g_hash_table_contains(failures->checks, site->check))
		cpuset_subtract(&missing, &failures->omitted_cpus);
	return missing;
}
