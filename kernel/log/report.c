#include "log/report.h"

#include "console/screen.h"
#include "harness/result.h"
#include "lib/crc32.h"
#include "log/log.h"
#include "log/register_fields.h"

#define MAX_LOCATION_LINES 16
#define MAX_WARNINGS	   256
#define MAX_NMI_LINES	   256

/* This holds the distinct messages of one message_kind, each with the set of CPUs that reported it. */
static struct {
	struct {
		const struct message *message;
		struct cpuset cpus;
	} lines[MAX_MESSAGES];
	unsigned count;
	struct cpuset omitted_cpus;
	u64 omitted;
} merged;

static const struct test_result *get_cpu_result(const struct cpu *cpu)
{
	return get_cpu_test(cpu)->result;
}

static void merge_message(const struct message *message, const struct cpu *cpu)
{
	unsigned same_check_count = 0, i = 0;

	for (; i < merged.count && !string_equals(merged.lines[i].message->text, message->text); i++)
		same_check_count +=
			message->check && string_equals(merged.lines[i].message->check, message->check);

	if (i == merged.count) {
		/* A `check` line shows only the values of the first CPU that reported the check. */
		if (message->kind == MESSAGE_CHECK && same_check_count)
			return;
		if (i == ARRAY_SIZE(merged.lines) || same_check_count >= MAX_FAILURES_PER_CHECK) {
			cpuset_add(&merged.omitted_cpus, cpu->index);
			merged.omitted++;
			return;
		}
		merged.lines[i].message = message;
		merged.lines[i].cpus = (struct cpuset){ 0 };
		merged.count++;
	}
	cpuset_add(&merged.lines[i].cpus, cpu->index);
}

static void merge_messages(const struct runner *runner, enum message_kind kind)
{
	merged.count = 0;
	merged.omitted = 0;
	merged.omitted_cpus = (struct cpuset){ 0 };
	for_each_cpu(cpu, &runner->online_cpus) {
		const struct test_result *result = get_cpu_result(cpu);

		for (unsigned i = 0; i < result->message_count; i++)
			if (result->messages[i].kind == kind)
				merge_message(&result->messages[i], cpu);
	}
}

void report_cpu_locations(const struct cpuset *cpus)
{
	unsigned remaining_lines = MAX_LOCATION_LINES;

	for_each_cpu(cpu, cpus) {
		if (!remaining_lines--)
			break;
		log_line(LOG_PREFIX(LOG_KIND_WHERE) " cpu=%u apic=%u socket=%u core=%u thread=%u", cpu->index,
			 cpu->apic_id, cpu->socket, cpu->core, cpu->thread);
	}
}

void report_failures(const struct runner *runner, const struct test_case *test)
{
	struct cpuset failed = { 0 };
	struct text *line;

	merge_messages(runner, MESSAGE_FAILURE);
	for (unsigned i = 0; i < merged.count; i++) {
		line = log_begin(LOG_PREFIX(LOG_KIND_FAILED) " test=%s", test->name);
		text_add_cpus(line, &merged.lines[i].cpus);
		text_add(line, "%s", merged.lines[i].message->text);
		if (i == 0)
			screen_add_failure(strchr(line->data, '=') + 1);
		text_add_decoded_registers(line, merged.lines[i].message->text,
					   runner->cpu_groups->pmu->cpu_info.architecture);
		log_end();
	}

	for_each_cpu(cpu, &runner->online_cpus) {
		if (get_cpu_result(cpu)->outcome == OUTCOME_FAIL)
			cpuset_add(&failed, cpu->index);
		if (get_cpu_result(cpu)->dropped_failure_count)
			cpuset_add(&merged.omitted_cpus, cpu->index);
		merged.omitted += get_cpu_result(cpu)->dropped_failure_count;
	}
	if (merged.omitted) {
		text_add_cpus(log_begin(LOG_PREFIX(LOG_KIND_OMITTED) " test=%s failures=%lu", test->name,
					merged.omitted),
			      &merged.omitted_cpus);
		log_end();
	}

	report_cpu_locations(&failed);
	if (test->source) {
		text_add_quoted(log_begin(LOG_PREFIX(LOG_KIND_SOURCE) " test=%s text=", test->name),
				test->source);
		log_end();
	}
}

void report_missed_estimates(const struct runner *runner, const struct test_case *test)
{
	merge_messages(runner, MESSAGE_ESTIMATE);
	for (unsigned i = 0; i < merged.count; i++) {
		struct text *line = log_begin(LOG_PREFIX(LOG_KIND_ESTIMATE) " test=%s", test->name);

		text_add_cpus(line, &merged.lines[i].cpus);
		text_add(line, "%s", merged.lines[i].message->text);
		log_end();
	}
}

/* Records `text` as logged. Returns false if it is a duplicate, or if MAX_WARNINGS were already logged. */
static bool register_warning(const char *text)
{
	static u32 printed_crcs[MAX_WARNINGS];
	static unsigned count;
	static bool is_limit_reported;
	u32 crc = crc32_update(0, text, strlen(text));

	for (unsigned i = 0; i < count; i++)
		if (printed_crcs[i] == crc)
			return false;
	if (count == MAX_WARNINGS) {
		if (!is_limit_reported)
			log_warning(NULL, NULL, "further warnings of tests are not logged");
		is_limit_reported = true;
		return false;
	}
	printed_crcs[count++] = crc;
	return true;
}

static void report_unknown_nmis(const struct runner *runner, const struct test_case *test)
{
	static unsigned line_count;
	struct cpuset cpus = { 0 };
	u64 count = 0;

	for_each_cpu(cpu, &runner->online_cpus) {
		count += get_cpu_result(cpu)->nmi_stats.unknown;
		if (get_cpu_result(cpu)->nmi_stats.unknown)
			cpuset_add(&cpus, cpu->index);
	}
	if (!count || line_count == MAX_NMI_LINES)
		return;

	const struct cpu *first = get_cpu(cpuset_find_next(&cpus, 0));
	const struct nmi_stats *nmi_stats = &get_cpu_result(first)->nmi_stats;

	text_add_cpus(log_begin(LOG_PREFIX(LOG_KIND_NMI) " test=%s cpu=%u rip=0x%lx reason=0x%02x count=%lu",
				test->name, first->index, nmi_stats->unknown_rip, nmi_stats->unknown_reason,
				count),
		      &cpus);
	log_end();
	if (++line_count == MAX_NMI_LINES)
		log_warning(NULL, NULL, "further unknown NMIs are not logged");
}

/* Warns, once for each test, if `dropped_count` is not 0. */
static void report_dropped_messages(const struct test_case *test, u64 dropped_count)
{
	TEXT(text, 128);

	if (!dropped_count)
		return;
	text_add(&text, "%s has more warnings and checks than the log lists; the limit is %u", test->name,
		 MAX_MESSAGES);
	if (register_warning(text.data))
		log_warning(test->name, NULL, text.data);
}

void report_warnings(const struct runner *runner, const struct test_case *test)
{
	merge_messages(runner, MESSAGE_WARNING);
	for (unsigned i = 0; i < merged.count; i++)
		if (register_warning(merged.lines[i].message->text))
			log_warning(test->name, &merged.lines[i].cpus, merged.lines[i].message->text);

	u64 dropped_count = merged.omitted;

	for_each_cpu(cpu, &runner->online_cpus)
		dropped_count += get_cpu_result(cpu)->dropped_message_count;
	report_dropped_messages(test, dropped_count);
	report_unknown_nmis(runner, test);
}

void report_checks(const struct runner *runner, const struct test_case *test)
{
	merge_messages(runner, MESSAGE_CHECK);
	for (unsigned i = 0; i < merged.count; i++)
		log_line(LOG_PREFIX(LOG_KIND_CHECK) " test=%s%s", test->name, merged.lines[i].message->text);
	report_dropped_messages(test, merged.omitted);
}
