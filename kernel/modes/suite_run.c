/* This file selects the tests, runs their rounds, and prints the results and the verdict. */
#include "modes/suite_run.h"

#include "console/screen.h"
#include "cpu/machine_check.h"
#include "cpu/memory.h"
#include "cpu/time.h"
#include "harness/registry.h"
#include "log/diagnosis_line.h"
#include "log/header.h"
#include "log/log.h"
#include "log/report.h"
#include "log/status.h"
#include "measure/progress.h"
#include "modes/soak.h"

#define PROGRESS_INTERVAL_US (5 * US_PER_SECOND)

static struct {
	const struct options *options;
	struct runner runner;
	struct test_stats *test_stats;	     /* one entry per selected test */
	struct test_failures *test_failures; /* one entry per selected test */
	size_t test_count;
	size_t test_index;
	u64 round;
	u64 started_us, printed_us;
	struct summary summary;
} run;

static bool is_soak(void)
{
	return run.options->repeat > 1 || run.options->duration;
}

/* Returns the value of stimulus= that replays `round`. */
static u64 get_round_stimulus(u64 round)
{
	return run.options->stimulus + round - 1;
}

/* Returns true, and fills `error`, if a selected test rejects the options on some CPU group. */
static bool find_rejecting_test(const struct boot_info *boot, struct text *error)
{
	const struct test_case *test;

	for (size_t i = 0; (test = get_test(i)); i++) {
		if (!test->rejects_options || !test_is_selected(test, run.options))
			continue;
		for_each_cpu_group(group, &run.runner)
			if (test->rejects_options(boot, group->pmu, error))
				return true;
	}
	return false;
}

/* Returns true, and fills `error`, if the options are invalid on this machine. */
static bool find_options_error(const struct boot_info *boot, struct text *error)
{
	unsigned nonexistent_cpu = cpuset_find_next(&boot->options.cpus, get_cpu_count());

	if (boot->options_error) {
		text_add(error, "%s", boot->options_error);
		return true;
	}
	if (nonexistent_cpu != MAX_CPUS) {
		text_add_option_origin(error, run.options, OPTION_CPUS);
		text_add(error, "cpus: there is no CPU %u; the last is %u", nonexistent_cpu,
			 get_cpu_count() - 1);
		return true;
	}
	return !check_test_selection(run.options, error) || find_rejecting_test(boot, error);
}

static void select_tests(void)
{
	size_t registered_count = 0;

	while (get_test(registered_count))
		registered_count++;
	run.test_stats = memory_alloc(registered_count * sizeof(*run.test_stats), CACHE_LINE);
	run.test_failures = memory_alloc(registered_count * sizeof(*run.test_failures), CACHE_LINE);
	for (size_t i = 0; i < registered_count; i++)
		if (test_is_selected(get_test(i), run.options))
			run.test_stats[run.test_count++] = (struct test_stats){
				.test = get_test(i), .is_required = test_is_required(get_test(i), run.options)
			};
}

static bool is_suite_selected(const char *suite)
{
	for (size_t i = 0; i < run.test_count; i++)
		if (span_equals(get_suite_name(run.test_stats[i].test), suite))
			return true;
	return false;
}

/* Prints the `untested` lines, and records the first blocking gap for the verdict. */
static void report_coverage_gaps(const struct cpu_group *group)
{
	for (unsigned i = 0; i < group->pmu->gaps.count; i++) {
		const struct coverage_gap *gap = &group->pmu->gaps.list[i];

		if (!is_suite_selected(gap->suite))
			continue;

		struct text *line = log_begin(LOG_PREFIX(LOG_KIND_UNTESTED) " feature=%s", gap->feature);

		text_add_cpus(line, &group->cpus);
		text_add_field(line, "cause", coverage_get_cause_name(gap->cause));
		text_add_field(line, "reason", gap->reason);
		log_end();
		if (gap->is_blocking && !run.summary.untested_feature) {
			static char buffer[sizeof(gap->reason) + 64];
			struct text reason = text_init(buffer, sizeof(buffer));

			text_add(&reason, "%s is advertised but untested (cause: %s): %s", gap->feature,
				 coverage_get_cause_name(gap->cause), gap->reason);
			run.summary.untested_feature = reason.data;
		}
	}
}

static void print_progress(void)
{
	u64 now = get_time_us();
	unsigned failed = 0;

	if (now - run.printed_us < PROGRESS_INTERVAL_US)
		return;
	run.printed_us = now;
	for (size_t i = 0; i < run.test_count; i++)
		failed += run.test_stats[i].rounds[OUTCOME_FAIL] != 0;
	log_line(LOG_PREFIX(LOG_KIND_PROGRESS) " round=%lu elapsed=%lu failed=%u test=%s", run.round,
		 (now - run.started_us) / US_PER_SECOND, failed, run.test_stats[run.test_index].test->name);
}

static void print_soak_line(const struct test_stats *stats)
{
	u64 rounds = 0;

	for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		rounds += stats->rounds[outcome];

	struct text *line = log_begin(
		LOG_PREFIX(LOG_KIND_SOAK) " test=%s rounds=%lu failed=%lu inconclusive=%lu",
		stats->test->name, rounds, stats->rounds[OUTCOME_FAIL], stats->rounds[OUTCOME_INCONCLUSIVE]);

	if (stats->first_failed_round)
		text_add(line, " first_round=%lu stimulus=%lu", stats->first_failed_round,
			 get_round_stimulus(stats->first_failed_round));
	log_end();
}

static void print_result(size_t index)
{
	static const char *const directives[OUTCOME_COUNT] = { [OUTCOME_SKIP] = LOG_DIRECTIVE_SKIP,
							       [OUTCOME_KNOWN] = LOG_DIRECTIVE_KNOWN,
							       [OUTCOME_INCONCLUSIVE] =
								       LOG_DIRECTIVE_INCONCLUSIVE };
	const struct test_stats *stats = &run.test_stats[index];
	enum outcome outcome = test_stats_get_outcome(stats);

	if (is_soak())
		print_soak_line(stats);

	struct text *line = log_begin("%s%zu %s", outcome == OUTCOME_FAIL ? LOG_NOT_OK : LOG_OK, index + 1,
				      stats->test->name);

	if (directives[outcome])
		text_add(line, " # %s %s", directives[outcome], stats->reason[outcome]);
	log_end();
	run.summary.tests[outcome]++;
}

/*
 * Stores the most severe outcome of any CPU in `outcome`, and counts it in `stats`. Returns true if this is
 * the test's first round with that outcome.
 */
static bool record_round_outcome(struct test_stats *stats, bool has_hung_cpus, enum outcome *outcome)
{
	const char *reason = NULL;
	TEXT(hung_reason, REASON_SIZE);

	if (has_hung_cpus || cpuset_is_empty(&run.runner.online_cpus)) {
		*outcome = OUTCOME_INCONCLUSIVE;
		text_add(&hung_reason, "a CPU stopped responding: %u of %u selected CPUs are online",
			 cpuset_count_cpus(&run.runner.online_cpus),
			 cpuset_count_cpus(&run.runner.selected_cpus));
		reason = hung_reason.data;
	}
	for_each_cpu(cpu, &run.runner.online_cpus) {
		const struct test_result *result = get_cpu_test(cpu)->result;

		if (!reason || result->outcome > *outcome) {
			*outcome = result->outcome;
			reason = result->reason;
		}
	}
	if (stats->rounds[*outcome]++)
		return false;
	span_copy(stats->reason[*outcome], REASON_SIZE, span_from_string(reason ?: ""));
	return true;
}

/* Compares the estimated bounds within each CPU group, and logs the first round in which one is missed. */
static void resolve_estimates(struct test_stats *stats)
{
	static struct test_result *results[MAX_CPUS];
	bool has_miss = false;

	for_each_cpu_group(group, &run.runner) {
		struct cpuset cpus = group->cpus;
		unsigned count = 0;

		cpuset_intersect(&cpus, &run.runner.online_cpus);
		for_each_cpu(cpu, &cpus)
			results[count++] = get_cpu_test(cpu)->result;
		has_miss |= resolve_missed_estimates(results, count);
	}
	if (has_miss && !stats->has_missed_estimate)
		report_missed_estimates(&run.runner, stats->test);
	stats->has_missed_estimate |= has_miss;
}

static void aggregate_cpu_groups(const struct test_case *test)
{
	for_each_cpu_group(group, &run.runner) {
		struct cpuset cpus = group->cpus;

		cpuset_intersect(&cpus, &run.runner.online_cpus);
		if (!cpuset_is_empty(&cpus))
			test->aggregate(&cpus);
	}
}

/* Logs a warning for each queued MCA record. `test_name` may be NULL. */
static void log_machine_checks(const char *test_name)
{
	for (;;) {
		TEXT(record, MACHINE_CHECK_TEXT_SIZE);

		if (!machine_check_pop_record(&record))
			return;
		log_warning(test_name, NULL, record.data);
	}
}

static void run_test(struct test_stats *stats)
{
	const struct test_case *test = stats->test;
	enum outcome outcome = OUTCOME_SKIP;

	show_run_status(run.test_stats, run.test_count, run.test_index);
	print_progress();
	log_save();
	if (run.round == 1 && test->prepare)
		test->prepare();

	struct cpuset hung = runner_run_test(&run.runner, test, run.round, get_round_stimulus(run.round));

	resolve_estimates(stats);

	bool is_first = record_round_outcome(stats, !cpuset_is_empty(&hung), &outcome);

	if (!cpuset_is_empty(&hung)) {
		log_warning(test->name, &hung, "stopped responding, and was marked offline");
		report_cpu_locations(&hung);
	}
	if (test->aggregate)
		aggregate_cpu_groups(test);
	collect_test_failures(&run.runner, &run.test_failures[run.test_index]);
	log_machine_checks(test->name);
	report_warnings(&run.runner, test);
	if (run.round == 1)
		report_checks(&run.runner, test);
	if (run.round == 1 || (is_first && (outcome == OUTCOME_FAIL || outcome == OUTCOME_KNOWN)))
		report_data(&run.runner, test);
	if (is_first && outcome == OUTCOME_FAIL) {
		stats->first_failed_round = run.round;
		report_failures(&run.runner, test);
		if (is_soak())
			print_soak_line(stats);
	}
}

static u64 get_remaining_us(void)
{
	u64 duration_us = run.options->duration * US_PER_SECOND;

	return duration_us ? duration_us - min_u64(get_time_us() - run.started_us, duration_us) : UINT64_MAX;
}

/* Returns true once duration= has elapsed, except in the first round, which every test completes. */
static bool is_duration_over(void)
{
	return run.round > 1 && !get_remaining_us();
}

/* Announces the rounds of `test` from run.round to `last_round`. */
static void print_running_line(const struct test_case *test, u64 last_round)
{
	struct text *line = log_begin(LOG_PREFIX(LOG_KIND_RUNNING) " test=%s", test->name);

	if (is_soak())
		text_add(line, " round=%lu", run.round);
	if (last_round > run.round)
		text_add(line, " last_round=%lu", last_round);
	if (is_soak())
		text_add(line, " stimulus=%lu", get_round_stimulus(run.round));
	log_end();
	if (run.round == 1)
		run.printed_us = get_time_us();
}

static void run_batch(struct test_stats *stats, u64 first_round, u64 last_round)
{
	u64 announced_round = 0;

	for (run.round = first_round; run.round <= last_round && !is_duration_over(); run.round++) {
		if (run.round > announced_round) {
			announced_round =
				stats->last_round_us < SOAK_LINE_INTERVAL_US ? last_round : run.round;
			print_running_line(stats->test, announced_round);
		}

		u64 start_us = get_time_us();

		run_test(stats);
		stats->last_round_us = get_time_us() - start_us;
	}
}

static void run_rounds(void)
{
	u64 rounds = run.options->repeat ? run.options->repeat : run.options->duration ? UINT64_MAX : 1;
	struct soak_state soak = { .test_count = run.test_count,
				   .remaining_rounds = rounds,
				   .remaining_us = UINT64_MAX };

	run.started_us = run.printed_us = get_time_us();
	set_progress_hook(print_progress);
	while (soak.remaining_rounds && soak.remaining_us) {
		u64 start_us = get_time_us();

		soak.batch_rounds = soak_get_batch_size(&soak);
		for (run.test_index = 0; run.test_index < run.test_count; run.test_index++) {
			run_batch(&run.test_stats[run.test_index], soak.completed_rounds + 1,
				  soak.completed_rounds + soak.batch_rounds);
			if (!is_soak())
				print_result(run.test_index);
		}
		soak.batch_us = get_time_us() - start_us;
		soak.completed_rounds += soak.batch_rounds;
		soak.remaining_rounds -= soak.batch_rounds;
		soak.remaining_us = get_remaining_us();
	}
	set_progress_hook(NULL);

	for (size_t i = 0; i < run.test_count && is_soak(); i++)
		print_result(i);
	show_run_status(run.test_stats, run.test_count, run.test_count);
}

/* Appends the number of tested CPUs, and the counter coverage of the CPU with the most untested counters. */
static void add_coverage(struct text *text)
{
	unsigned tested = 0, present = 0;

	for_each_cpu(cpu, &run.runner.online_cpus) {
		const struct pmu *pmu = cpu->pmu;
		unsigned present_count = count_bits(pmu->present),
			 gap = present_count - count_bits(pmu->tested);

		if (gap > present - tested || (gap == present - tested && present_count > present)) {
			tested = present_count - gap;
			present = present_count;
		}
	}
	text_add(text, "cpus=%u/%u counters=%u/%u",
		 run.summary.options_error ? 0 : cpuset_count_cpus(&run.runner.online_cpus), get_cpu_count(),
		 tested, present);
}

static void summarize_cpus(void)
{
	bool has_pmu = false;

	run.summary.cpus_missing =
		cpuset_count_cpus(&run.runner.selected_cpus) - cpuset_count_cpus(&run.runner.online_cpus);
	for_each_cpu_group(group, &run.runner) {
		has_pmu |= !group->pmu->absent_reason;
		run.summary.no_counter_usable |= !group->pmu->usable;
	}
	if (run.runner.cpu_groups && !has_pmu)
		run.summary.no_pmu = run.runner.cpu_groups->pmu->absent_reason;
}

static void print_verdict(void)
{
	static const struct {
		enum log_result result;
		enum outcome outcome;
	} keys[] = {
		{ RESULT_PASS, OUTCOME_PASS },
		{ RESULT_FAIL, OUTCOME_FAIL },
		{ RESULT_KNOWN, OUTCOME_KNOWN },
		{ RESULT_SKIP, OUTCOME_SKIP },
		{ RESULT_INCONCLUSIVE, OUTCOME_INCONCLUSIVE },
	};
	struct verdict verdict = decide_verdict(&run.summary);
	TEXT(counts, 96);
	TEXT(coverage, 64);
	TEXT(screen_text, 640);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		text_add(&counts, "%s%s=%u", i ? " " : "", result_names[keys[i].result],
			 run.summary.tests[keys[i].outcome]);
	add_coverage(&coverage);
	report_diagnosis(&run.runner, run.test_failures, run.test_count, &screen_text);

	/* The checksum does not cover the verdict line, so the coverage and completeness also precede it. */
	log_line(LOG_PREFIX(LOG_KIND_TESTED) " %s", coverage.data);
	log_line("%s%zu " LOG_LAST_TEST, verdict.reason ? LOG_NOT_OK : LOG_OK, run.test_count + 1);

	struct text *line =
		log_begin(LOG_PREFIX(LOG_KIND_VERDICT) " result=%s platform=%s %s %s",
			  verdict_names[verdict.result], get_platform_name(), counts.data, coverage.data);

	if (verdict.reason) {
		text_add(line, " reason=");
		text_add_quoted(line, verdict.reason);
	}
	text_add(line, " crc32=%0*x", LOG_CRC32_DIGITS, log_get_crc());
	log_end();
	text_add(&screen_text, "%s", verdict.reason ? verdict.reason : counts.data);
	screen_show_verdict(verdict_names[verdict.result], screen_text.data);
}

void run_selected_tests(const struct boot_info *info)
{
	TEXT(error, 512);

	run.options = &info->options;
	log_open(info);
	nmi_init();
	runner_init(&run.runner, info, is_same_cpu_group);
	if (find_options_error(info, &error))
		run.summary.options_error = error.data;
	else
		select_tests();

	log_line(LOG_PLAN_PREFIX "%zu", run.test_count + 1);
	describe_machine(info, &run.runner);
	for_each_cpu_group(group, &run.runner)
		report_coverage_gaps(group);
	if (run.test_count)
		run_rounds();
	runner_restore_pmus(&run.runner);
	log_machine_checks(NULL);
	run.summary.machine_check_count = machine_check_get_count();
	summarize_cpus();
	print_verdict();
}
