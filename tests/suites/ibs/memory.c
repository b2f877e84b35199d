/* These tests check the load and store fields of op samples. */
#include "suites/ibs/memory.h"

#include "workloads/retire.h"

#define MIN_MEMORY_LATENCY 16
DERIVED_BOUND(ibs_memory_latency, "At least 16 core cycles for a DRAM access, at any clock frequency");

static const struct access {
	const char *name;
	const u8 *address;
	u64 kind;
	u64 width;
} accesses[] = {
	{ "none", widths_no_access, 0, 0 },	     { "load_1", widths_load_1, IBS_LD_OP, 1 },
	{ "store_2", widths_store_2, IBS_ST_OP, 2 }, { "load_4", widths_load_4, IBS_LD_OP, 4 },
	{ "store_8", widths_store_8, IBS_ST_OP, 8 }, { "load_16", widths_load_16, IBS_LD_OP, 16 },
};

struct access_stats {
	u64 samples;
	struct violations kind, linear, physical, width;
};

static void validate_access_sample(struct test *t, const struct ibs_sample *sample,
				   const struct access *access, struct access_stats *stats)
{
	const u8 *address = (u8 *)test_get_workload_data(t) + access->width * WIDTHS_STRIDE;
	u64 width = is_known_zen(t->pmu) ? ibs_get_data_width(sample) : 0;

	stats->samples++;
	record_violation_if(&stats->kind, sample, (sample->data3 & (IBS_LD_OP | IBS_ST_OP)) != access->kind);
	if (!access->kind)
		return;
	if (sample->data3 & IBS_DC_LIN_ADDR_VALID)
		record_violation_if(&stats->linear, sample, sample->linear != (u64)address);
	if (sample->data3 & IBS_DC_PHY_ADDR_VALID)
		record_violation_if(&stats->physical, sample,
				    sample->physical != test_get_physical_address(t, address));
	record_violation_if(&stats->width, sample, width && width != access->width);
}

ESTIMATED_BOUND(ibs_locked_ops, 400,
		"At least 1 in 8 memory ops of a locked instruction has IbsDcLockedOp: no document "
		"says which of its ops report the lock");

static void expect_locked_flag(struct test *t)
{
	struct stream ops = make_op_stream(t, &locked_add_workload, 32);
	u64 memory_ops = 0, locked_ops = 0;

	ops.target_address = locked_add_workload.start;
	set_check_context(t, "access=locked_add");
	for_each_sample(sample, &ops) {
		if (!is_sample_at(sample, ops.target_address) || !(sample->data3 & (IBS_LD_OP | IBS_ST_OP)))
			continue;
		memory_ops++;
		locked_ops += (sample->data3 & IBS_DC_LOCKED_OP) != 0;
	}
	expect_at_least(t, "locked", locked_ops, memory_ops / 8, &ibs_locked_ops_bound);
}

TEST(ibs, op_accesses, "Loads and stores report their type, width, and linear and physical address",
     .requirement = require_op_sampling, .source = SOURCE_IBS_OP)
{
	const u64 both_addresses = IBS_DC_LIN_ADDR_VALID | IBS_DC_PHY_ADDR_VALID;
	struct stream ops = make_op_stream(t, &widths_workload, 300);
	struct access_stats stats[ARRAY_SIZE(accesses)] = { 0 };
	u64 memory_ops = 0, with_addresses = 0, with_width = 0;

	for_each_sample(sample, &ops) {
		for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
			if (!is_sample_at(sample, accesses[i].address))
				continue;
			validate_access_sample(t, sample, &accesses[i], &stats[i]);
			memory_ops += accesses[i].kind != 0;
			with_addresses += (sample->data3 & both_addresses) == both_addresses;
			with_width += ibs_get_data_width(sample) != 0;
		}
	}

	expect_majority(t, "with_addresses", FIELD_IBS_OP_RIP, with_addresses, memory_ops,
			&ibs_majority_bound);
	record_ratio(t, "with_width", with_width, memory_ops);
	for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
		set_check_context(t, "access=%s", accesses[i].name);
		add_failure_detail(t, "data=0x%lx data_physical=0x%lx", (u64)ops.run.data,
				   test_get_physical_address(t, ops.run.data));
		expect_instruction_tagged(&ops, stats[i].samples);
		expect_no_violations(t, "kind", FIELD_IBS_OP_RIP | FIELD_IBS_OP_KIND, &stats[i].kind);
		expect_no_violations(t, "linear", FIELD_IBS_OP_RIP, &stats[i].linear);
		expect_no_violations(t, "physical", FIELD_IBS_OP_RIP, &stats[i].physical);
		expect_no_violations(t, "width", 0, &stats[i].width);
	}
	if (is_known_zen(t->pmu) && is_counting_ops(&ops))
		expect_locked_flag(t);
}

static bool is_from_memory(const struct pmu *pmu, const struct ibs_sample *sample)
{
	enum ibs_data_src source = ibs_get_data_source(pmu, sample);

	return source == IBS_SRC_DRAM || source == IBS_SRC_EXT_PMEM || source == IBS_SRC_EXT_MEMORY;
}

TEST(ibs, op_misses, "A load after CLFLUSH reports a miss, its latency and memory as its source",
     .requirement = require_op_sampling, .source = SOURCE_IBS_OP, .needs_idle_sibling = true)
{
	struct stream ops = make_flushed_load_stream(t, 32);
	struct histogram latency = { 0 };
	u64 misses = 0, primary_misses = 0, slow_misses = 0, l2_misses = 0, memory_sourced = 0, hits = 0,
	    false_misses = 0, other_ops = 0;

	for_each_sample(sample, &ops) {
		bool missed = sample->data3 & IBS_DC_MISS;

		misses += missed && is_sample_at(sample, flushed_lines_miss);
		other_ops += !(sample->data3 & IBS_LD_OP) && is_sample_at(sample, flushed_lines_miss);
		if (is_primary_miss(sample)) {
			primary_misses++;
			slow_misses += get_miss_latency(sample) >= MIN_MEMORY_LATENCY;
			l2_misses += (sample->data3 & IBS_L2_MISS) != 0;
			memory_sourced += is_from_memory(t->pmu, sample);
			histogram_add(&latency, get_miss_latency(sample));
		} else if (is_sample_at(sample, flushed_lines_hit)) {
			hits++;
			false_misses += missed;
		}
	}

	expect_minority(t, "hits_as_misses", FIELD_IBS_OP_CACHE, false_misses, hits, &ibs_minority_bound);
	if (!ops.count)
		return;
	/* With biased tags and wrong RIPs, most samples at the load's address may belong to another op. */
	if (misses < get_majority(ops.count) && other_ops >= ops.count / 2 &&
	    report_ibs_symptom(t, FIELD_IBS_OP_SPREAD, other_ops, ops.count))
		return;
	if (!expect_majority(t, "misses", FIELD_IBS_OP_CACHE, misses, ops.count, &ibs_majority_bound))
		return;
	if (primary_misses < get_majority(misses)) {
		mark_inconclusive(t, "only %lu of %lu misses allocated a miss buffer, and %lu are required",
				  primary_misses, misses, get_majority(misses));
		return;
	}
	expect_majority(t, "latency", FIELD_IBS_MISS_LATENCY, slow_misses, primary_misses,
			&ibs_majority_bound);
	if (has_model_specific_fields(t->pmu))
		expect_majority(t, "from_memory", FIELD_IBS_DATA_SOURCE, memory_sourced, primary_misses,
				&ibs_majority_bound);
	if (is_known_zen(t->pmu))
		expect_majority(t, "l2_misses", 0, l2_misses, primary_misses, &ibs_majority_bound);
	record_histogram(t, "latency", "cycles", &latency);
}
