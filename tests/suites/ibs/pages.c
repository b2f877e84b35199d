/* These tests check the address translation fields of fetch and op samples. */
#include "suites/ibs/pages.h"

#include "cpu/paging.h"
#include "lib/string.h"
#include "workloads/marked.h"
#include "workloads/walk.h"

/* The offset is far into the large page, so that the upper offset bits contribute to the physical address. */
#define RING_OFFSET (LARGE_PAGE_SIZE / 2 + PAGE_SIZE)

ESTIMATED_BOUND(ibs_tlb_misses, 400,
		"At least 1 in 8 loads from more pages than the TLBs hold misses both: coalesced "
		"entries and TLB prefetching hide the others");
ESTIMATED_BOUND(ibs_stray_fetches, 400,
		"At most 1 in 8 fetches of a physical page has another linear address: a wrong path "
		"may use the other mapping");
ESTIMATED_BOUND(ibs_fetch_coverage, 300,
		"100 fetch samples cover at least 1/4 of a loop's lines: the period may resonate with "
		"the loop");

static struct page_mapping small_page_mapping;
struct page_mapping large_page_mapping;

static const struct page_mapping *const mappings[] = { &small_page_mapping, &large_page_mapping };

static struct page_mapping make_page_mapping(const u8 *start, const u8 *physical, u64 page_size)
{
	struct page_mapping mapping = { page_size, (u64)physical, jump_ring_workload };

	mapping.ring.end = start + (mapping.ring.end - mapping.ring.start);
	mapping.ring.start = start;
	return mapping;
}

void prepare_page_mappings(void)
{
	if (small_page_mapping.page_size)
		return;

	u8 *block = memory_reserve(LARGE_PAGE_SIZE, LARGE_PAGE_SIZE), *ring = block + RING_OFFSET;
	const u8 *large = paging_map_alias(block, LARGE_PAGE_SIZE, PAGE_EXEC | PAGE_LARGE);

	memcpy(ring, jump_ring_workload.start, jump_ring_workload.end - jump_ring_workload.start);
	small_page_mapping = make_page_mapping(paging_map_alias(ring, PAGE_SIZE, PAGE_EXEC), ring, PAGE_SIZE);
	large_page_mapping = make_page_mapping(large + RING_OFFSET, ring, LARGE_PAGE_SIZE);
}

static void set_mapping_context(struct test *t, const struct page_mapping *mapping)
{
	set_check_context(t, "page_size=0x%lx", mapping->page_size);
	add_failure_detail(t, "linear_start=0x%lx physical_start=0x%lx", (u64)mapping->ring.start,
			   mapping->physical);
}

/*
 * A TLB may cache part of a large page as a small page, so only a majority of the samples must match. The
 * small page has no mapped neighbours, so the CPU cannot coalesce it into a larger entry.
 */
static void expect_page_size(struct stream *stream, const struct page_mapping *mapping,
			     u64 (*get_page_size)(const struct pmu *, const struct ibs_sample *))
{
	struct test *t = stream->t;
	struct violations too_large = { 0 };
	u64 matching_count = 0, split_count = 0;
	u64 fields = stream->ibs.engine == IBS_OP ? FIELD_IBS_OP_TLB : 0;

	set_mapping_context(t, mapping);
	for_each_sample(sample, stream) {
		matching_count += get_page_size(t->pmu, sample) == mapping->page_size;
		split_count += mapping->page_size > PAGE_SIZE && get_page_size(t->pmu, sample) == PAGE_SIZE;
		record_violation_if(&too_large, sample, get_page_size(t->pmu, sample) > mapping->page_size);
	}
	expect_no_violations(t, "page_too_large", fields, &too_large);
	if (!has_model_specific_fields(t->pmu) && split_count >= get_majority(stream->count))
		mark_inconclusive(
			t,
			"%lu of %lu samples of a 2 MiB page report 4 KiB; the TLB of this unknown core may split pages",
			split_count, stream->count);
	else
		expect_majority(t, "page_size", fields, matching_count, stream->count, &ibs_majority_bound);
}

void expect_fetch_page_sizes(struct test *t)
{
	bool encoding_unknown = erratum_match_cpu(AMD_1347, &t->pmu->cpu_info) == ERRATUM_SAME_GENERATION;

	for (size_t i = 0; i < (encoding_unknown ? 1 : ARRAY_SIZE(mappings)); i++) {
		struct stream fetches = make_fetch_stream(t, &mappings[i]->ring, 32);

		expect_page_size(&fetches, mappings[i], ibs_get_fetch_page_size);
	}
}

TEST(ibs, op_page_size, "A load reports the size of the page that it read",
     .requirement = require_op_sampling, .source = SOURCE_IBS_OP, .prepare = prepare_page_mappings)
{
	for (size_t i = 0; i < ARRAY_SIZE(mappings); i++) {
		struct stream ops = make_op_stream(t, &indexed_loads_workload, 32);

		ops.run.data = (void *)mappings[i]->ring.start;
		expect_page_size(&ops, mappings[i], ibs_get_data_page_size);
	}
}

struct tlb_stats {
	u64 loads, missed_both, missed_either;
};

static struct tlb_stats collect_tlb_stats(struct stream *ops)
{
	const u64 misses =
		IBS_DC_L1_TLB_MISS | (has_model_specific_fields(ops->t->pmu) ? IBS_DC_L2_TLB_MISS : 0);
	const u64 translated_load = IBS_LD_OP | IBS_DC_LIN_ADDR_VALID | IBS_DC_PHY_ADDR_VALID;
	struct tlb_stats stats = { 0 };

	set_check_context(ops->t, "workload=%s", ops->run.workload->name);
	for_each_sample(sample, ops) {
		if ((sample->data3 & translated_load) != translated_load)
			continue;
		stats.loads++;
		stats.missed_both += (sample->data3 & misses) == misses;
		stats.missed_either += (sample->data3 & misses) != 0;
	}
	return stats;
}

/* One op in eight of load_walk is the load. The TLB hits are sampled last, to detect a sticky miss bit. */
TEST(ibs, op_tlb,
     "Loads from more pages than any TLB holds report TLB misses, and loads from one page do not",
     .requirement = require_op_counting, .source = SOURCE_IBS_OP, .prepare = map_walk_pages)
{
	struct walk walk = { walk_pages, PAGES_BEYOND_TLB - 1 };
	struct stream many_pages = make_op_stream(t, &load_walk_workload, 256);
	struct stream single_page = make_op_stream(t, &indexed_loads_workload, 32);

	many_pages.run.data = &walk;
	many_pages.run.iterations = PAGES_BEYOND_TLB;

	struct tlb_stats forced = collect_tlb_stats(&many_pages);

	expect_at_least(t, "forced", forced.missed_both, forced.loads / 8 + 1, &ibs_tlb_misses_bound);
	record_ratio(t, "misses_in_walk", forced.missed_both, forced.loads);

	struct tlb_stats avoided = collect_tlb_stats(&single_page);

	expect_minority(t, "avoided", FIELD_IBS_OP_TLB, avoided.missed_either, avoided.loads,
			&ibs_minority_bound);
}

ESTIMATED_BOUND(ibs_fetch_tlb_misses, 400,
		"At least 1 in 16 completed fetches from more pages than the L1 ITLB holds misses it: "
		"repeated fetches and TLB prefetching hide the others");

/* This is 8 times the L1 ITLB capacity of Zen 1 to Zen 5. It must match page_chain.asm. */
#define CHAIN_PAGES 512

extern const u8 page_chain[], page_chain_end[];

static struct workload page_chain_workload = { .name = "page_chain",
					       .events_per_iteration[EV_INSTRUCTIONS] = 2 * CHAIN_PAGES + 3 };

/* Every page of the chain maps the same physical page, so the CPU cannot coalesce their TLB entries. */
static void prepare_fetch_pages(void)
{
	prepare_page_mappings();
	if (page_chain_workload.start)
		return;

	const size_t size = CHAIN_PAGES * PAGE_SIZE;
	u8 *page = memory_reserve(PAGE_SIZE, PAGE_SIZE);

	memcpy(page, page_chain, page_chain_end - page_chain);
	page_chain_workload.start = paging_map_alias(page, size, PAGE_EXEC | PAGE_REPEAT);
	page_chain_workload.end = page_chain_workload.start + size;
}

static void expect_fetch_tlb_misses(struct test *t)
{
	const u64 translated_fetch = IBS_FETCH_COMP | IBS_FETCH_PHY_ADDR_VALID;
	struct stream fetches = make_fetch_stream(t, &page_chain_workload, 64);
	u64 fetch_count = 0, miss_count = 0;

	set_check_context(t, "workload=%s", page_chain_workload.name);
	for_each_sample(sample, &fetches) {
		if ((sample->ctl & translated_fetch) != translated_fetch)
			continue;
		fetch_count++;
		miss_count += (sample->ctl & IBS_FETCH_L1_TLB_MISS) != 0;
	}
	expect_at_least(t, "l1_tlb_misses", miss_count, fetch_count / 16, &ibs_fetch_tlb_misses_bound);
}

TEST(ibs, fetch_page_size, "A fetch reports the size of the page that it read, and on Zen an L1 TLB miss",
     .requirement = require_fetch_sampling, .source = SOURCE_IBS_FETCH, .prepare = prepare_fetch_pages)
{
	expect_fetch_page_sizes(t);
	if (is_known_zen(t->pmu))
		expect_fetch_tlb_misses(t);
}

ESTIMATED_BOUND(
	ibs_fetch_line, 150,
	"Both addresses of most fetches are in the same 64-byte line of their page: the size of a fetch block is model-specific");

static bool is_fetch_from_mapping(const struct stream *stream, const struct ibs_sample *sample)
{
	const struct page_mapping *mapping = stream->context;

	return sample->physical - mapping->physical < (u64)(mapping->ring.end - mapping->ring.start);
}

/*
 * Wrong-path fetches are architecturally permitted. They need not be on instruction boundaries, and a few may
 * use the other mapping.
 */
TEST(ibs, fetch_address, "Fetches throughout a loop report their linear and physical addresses",
     .requirement = require_fetch_sampling, .source = SOURCE_IBS_FETCH, .prepare = prepare_page_mappings)
{
	for (size_t i = 0; i < ARRAY_SIZE(mappings); i++) {
		const struct page_mapping *mapping = mappings[i];
		struct stream fetches = make_fetch_stream(t, &mapping->ring, 100);
		struct violations wrong_physical = { 0 };
		struct histogram latency = { 0 };
		u64 slots = 0, translated = 0, completed = 0, wrong_linear = 0, wrong_lines = 0;

		fetches.accepts_sample = is_fetch_from_mapping;
		fetches.context = mapping;
		set_mapping_context(t, mapping);
		for_each_sample(sample, &fetches) {
			if (!workload_contains(&mapping->ring, sample->rip)) {
				wrong_linear++;
				continue;
			}
			slots |= BIT((sample->rip - (u64)mapping->ring.start) / RING_SLOT_SIZE);
			if (sample->ctl & IBS_FETCH_PHY_ADDR_VALID) {
				translated++;
				wrong_lines += ((sample->physical ^ sample->rip) & BITS(11, 6)) != 0;
				record_violation_if(&wrong_physical, sample,
						    (sample->physical ^ mapping->physical) >= PAGE_SIZE);
			}
			if (sample->ctl & IBS_FETCH_COMP) {
				completed++;
				histogram_add(&latency, FIELD_GET(IBS_FETCH_LAT, sample->ctl));
			}
		}
		expect_at_most(t, "linear_elsewhere", wrong_linear, fetches.count / 8,
			       &ibs_stray_fetches_bound);
		if (!report_ibs_symptom(t, FIELD_IBS_FETCH_SPREAD,
					slots && count_bits(slots) < RING_SLOTS / 4, fetches.count))
			expect_at_least(t, "lines", count_bits(slots), RING_SLOTS / 4,
					&ibs_fetch_coverage_bound);
		expect_nonzero(t, "completed", completed);
		expect_nonzero(t, "translated", translated);
		expect_no_violations(t, "physical", FIELD_IBS_FETCH_ADDRESS, &wrong_physical);
		if (is_known_zen(t->pmu))
			expect_minority(t, "physical_line", 0, wrong_lines, translated,
					&ibs_fetch_line_bound);
		record_histogram(t, "latency", "cycles", &latency);
	}
}
