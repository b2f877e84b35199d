#include "log/diagnosis_line.h"

#include "harness/result.h"
#include "log/log.h"

void collect_test_failures(const struct runner *runner, struct test_failures *failures)
{
	for_each_cpu(cpu, &runner->online_cpus) {
		const struct test_result *result = get_cpu_test(cpu)->result;

		if (result->outcome == OUTCOME_FAIL)
			test_failures_add(failures, cpu->index, &result->failure_summary);
	}
}

void report_diagnosis(const struct runner *runner, const struct test_failures *tests, size_t test_count,
		      struct text *screen_text)
{
	struct diagnosis diagnosis;
	TEXT(sentence, 192);
	TEXT(cpus, 48);

	if (!decide_diagnosis(tests, test_count, cpuset_count_cpus(&runner->online_cpus), &diagnosis))
		return;
	text_add_diagnosis_sentence(&sentence, &diagnosis);

	struct text *line = log_begin(LOG_PREFIX(LOG_KIND_DIAGNOSIS));

	text_add_cpus(line, &diagnosis.cpus);
	text_add_diagnosis_subjects(line, &diagnosis);
	text_add(line, " tests=%u", diagnosis.matching_count);
	text_add_field(line, "text", sentence.data);
	log_end();

	text_add_cpuset(&cpus, &diagnosis.cpus);
	text_add(screen_text, "Diagnosis: cpus=%s%s", cpus.data, cpus.truncated ? "..." : "");
	text_add_diagnosis_subjects(screen_text, &diagnosis);
	text_add(screen_text, ": %s. ", sentence.data);
}
