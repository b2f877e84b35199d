#include "log/header.h"

#include "console/console.h"
#include "console/screen.h"
#include "cpu/time.h"
#include "lib/glob.h"
#include "log/log.h"
#include "log/report.h"

const char *get_platform_name(void)
{
	struct cpu_info cpu_info;

	cpu_info_identify(&cpu_info, cpuid);
	if (glob_match(span_from_string("PMU model*"), cpu_info.brand))
		return "model";
	return cpu_info.hypervisor ? "hypervisor" : "hardware";
}

static void add_cpu_info(struct text *text, const struct cpu_info *cpu_info)
{
	text_add_field(text, "vendor", cpu_info->vendor);
	text_add(text, " family=0x%x model=0x%x stepping=0x%x microcode=0x%x brand=", cpu_info->family,
		 cpu_info->model, cpu_info->stepping, cpu_info->microcode);
	text_add_quoted(text, cpu_info->brand);
	text_add(text, " core=%s core_type=0x%x", core_get_name(cpu_info->core), cpu_info->core_type);
}

static bool is_same_cpu_info(const struct cpu_info *a, const struct cpu_info *b)
{
	return string_equals(a->vendor, b->vendor) && string_equals(a->brand, b->brand) &&
	       a->family == b->family && a->model == b->model && a->stepping == b->stepping &&
	       a->core_type == b->core_type && a->microcode == b->microcode;
}

bool is_same_cpu_group(const struct pmu *a, const struct pmu *b)
{
	return is_same_cpu_info(&a->cpu_info, &b->cpu_info) && a->present == b->present &&
	       a->usable == b->usable && a->firmware_counters == b->firmware_counters &&
	       a->version == b->version && a->width == b->width && a->ibs == b->ibs && a->brs == b->brs &&
	       a->lbr == b->lbr && a->pebs == b->pebs && coverage_are_gaps_equal(&a->gaps, &b->gaps);
}

static void warn_untested_counters(const struct cpu_group *group, u64 counters, const char *reason)
{
	TEXT(text, 512);

	for_each_counter(counter, counters) {
		text_add(&text, text.length ? ", " : count_bits(counters) > 1 ? "counters " : "counter ");
		text_add_counter(&text, counter);
	}
	text_add(&text, " not tested: %s", reason);
	if (counters)
		log_warning(NULL, &group->cpus, text.data);
}

static void warn_core_type_mismatch(const struct runner *runner, const struct cpu_group *group)
{
	const struct cpu_info *cpu_info = &group->pmu->cpu_info;

	for (const struct cpu_group *other = runner->cpu_groups; other != group; other = other->next) {
		const struct cpu_info *other_info = &other->pmu->cpu_info;
		TEXT(text, 128);

		if (other_info->core_type != cpu_info->core_type)
			continue;
		text_add(&text, "these cores have the same core type as CPU %u, but differ in %s",
			 cpuset_find_next(&other->cpus, 0),
			 other_info->microcode != cpu_info->microcode ? "microcode"
								      : "their CPUID or their free counters");
		log_warning(NULL, &group->cpus, text.data);
		return;
	}
}

static void describe_cpu_group(const struct runner *runner, const struct cpu_group *group)
{
	const struct pmu *pmu = group->pmu;
	struct text *line = log_begin(LOG_PREFIX(LOG_KIND_CPU));
	TEXT(summary, 160);

	text_add_cpus(line, &group->cpus);
	add_cpu_info(line, &pmu->cpu_info);
	log_end();

	line = log_begin(LOG_PREFIX(LOG_KIND_PMU));
	text_add_cpus(line, &group->cpus);
	pmu_describe(pmu, line);
	log_end();

	warn_untested_counters(group, pmu_get_reserved_counters(pmu),
			       "in use by firmware; intrusive=yes would take them");
	warn_core_type_mismatch(runner, group);

	text_add(&summary, "%u x %s, microcode 0x%x, %u counters", cpuset_count_cpus(&group->cpus),
		 pmu->cpu_info.brand, pmu->cpu_info.microcode, count_bits(pmu->present));
	screen_add_machine_line(summary.data);
}

static void add_quoted_field(struct text *text, const char *key, const char *value)
{
	text_add(text, " %s=", key);
	text_add_quoted(text, value);
}

void describe_machine(const struct boot_info *boot, const struct runner *runner)
{
	struct text *line = log_begin(LOG_PREFIX(LOG_KIND_PMUTEST) " format=" LOG_FORMAT_VERSION
								   " version=%s build=%s platform=%s",
				      VERSION, BUILD_ID, get_platform_name());
	struct cpuset offline_cpus = runner->selected_cpus;
	TEXT(summary, 320);

	if (boot->options.label[0])
		add_quoted_field(line, "label", boot->options.label);
	log_end();

	text_add_options(log_begin(LOG_PREFIX(LOG_KIND_OPTIONS)), &boot->options);
	log_end();

	line = log_begin(LOG_PREFIX(LOG_KIND_MACHINE));
	add_quoted_field(line, "vendor", boot->vendor);
	add_quoted_field(line, "product", boot->product);
	add_quoted_field(line, "firmware", boot->firmware);
	console_describe(line);
	text_add_field(line, "timer", get_time_source());
	log_end();

	text_add(&summary, "%s %s (%s) %s", boot->vendor, boot->product, get_platform_name(),
		 boot->options.label);
	screen_add_machine_line(summary.data);

	for_each_cpu_group(group, runner)
		describe_cpu_group(runner, group);
	for (unsigned i = 0; i < boot->warning_count; i++)
		log_warning(NULL, NULL, boot->warnings[i]);

	cpuset_subtract(&offline_cpus, &runner->online_cpus);
	if (!cpuset_is_empty(&offline_cpus))
		log_warning(NULL, &offline_cpus, "did not start, and marked offline");
	report_cpu_locations(&offline_cpus);
}
