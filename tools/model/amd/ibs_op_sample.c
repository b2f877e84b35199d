/* Fills the IBS op data registers from the op's branch predictor, cache and TLB results. */
#include "model/amd/ibs_op_sample.h"

#include "model/amd/errata.h"
#include "model/seed.h"

#define PIPELINE_CYCLES	  8 /* minimum from tagging to completion */
#define MAX_QUEUE_CYCLES  40
#define INVALID_RIP_ODDS  8 /* one microcoded op in 8 has RipInvalid set */
#define MERGED_MISS_ODDS  16
#define MAX_OPEN_REQUESTS 8
#define MAB_HIT_ODDS	  8 /* erratum 717, as is WRONG_TARGET_ODDS */
#define WRONG_TARGET_ODDS 16
#define WRONG_FIELD_ODDS  32 /* under errata 337, 443 and 1212 */
#define LATE_RIP_BYTES	  16 /* under erratum 337 */
#define L2_TLB_BITS	  (IBS_DC_L2_TLB_MISS | IBS_DC_L2_TLB_HIT_2M | IBS_DC_L2_TLB_HIT_1G)

ERRATUM(337, "zen3", "IBS op samples have late addresses, stale access flags and wrong latencies, as on K10",
	BARCELONA);
ERRATUM_WITHOUT_FAULT(443, FAMILY_10H);
ERRATUM(717, "zen3", "IBS gives wrong branch targets and merged misses for hits, as on Bulldozer",
	BULLDOZER_B2);
ERRATUM(718, "zen3", "IBS never clears the bits of the L2 TLB in op samples, as on Bulldozer", BULLDOZER);
ERRATUM_WITHOUT_FAULT(1047, ZEPPELIN);
ERRATUM_WITHOUT_FAULT(1212, ROME);
ERRATUM(1293, "zen4", "IBS misreports how prefetches and merged misses were served, as on Zen 3", MILAN);

HAZARD(limited_prefetch_data, "ibs-blind-prefetch", "zen4",
       "the sample of a prefetch reports only its L1 miss");

FAULT(rip_skid, "ibs-op-rip-skid", "zen3", "one op sample in 50 has the address of the next instruction");
FAULT(rip_bit, "ibs-op-rip-bit", "zen3", "bit 33 of IbsOpRip flips in one sample in 200");
FAULT(taken_flips, "ibs-op-taken-flips", "zen3", "the taken bit is wrong for one sampled branch in 25");
FAULT(inverted_miss, "ibs-op-mispredict-inverted", "zen3", "the mispredict bit of op samples is inverted");
FAULT(no_return, "ibs-op-no-return", "zen3", "op samples never flag a return");
FAULT(stale_target, "ibs-op-stale-target", "zen3",
      "one sampled branch in 10 keeps the target of the one before");
FAULT(untaken_target, "ibs-op-untaken-target", "zen3",
      "a sampled branch that is not taken has its own address as its target");
FAULT(zero_target, "ibs-op-zero-target", "zen3", "three sampled taken branches in four have the target 0");
FAULT(no_locked, "ibs-op-no-locked", "zen3", "op samples never flag a locked access");
FAULT(store_as_load, "ibs-op-store-as-load", "zen3", "one sampled store in 20 is reported as a load");
FAULT(stale_address, "ibs-op-stale-address", "zen3",
      "one sampled access in 20 keeps the linear address of the one before");
FAULT(physical_bit, "ibs-op-physical-bit", "zen3",
      "bit 12 of the physical data address flips in one sample in 20");
FAULT(wrong_width, "ibs-op-width", "zen3", "op samples report 8-byte accesses as 4 bytes wide");
FAULT(inverted_dc_miss, "ibs-op-dc-miss-inverted", "zen3", "the DcMiss bit of op samples is inverted");
FAULT(no_l2_miss, "ibs-op-no-l2-miss", "zen3", "op samples never flag a miss of the L2");
FAULT(no_tlb_miss, "ibs-op-no-tlb-miss", "zen3", "op samples never flag a miss of the L2 TLB");
FAULT(no_latency, "ibs-op-no-latency", "zen3", "the miss latency of op samples is always 0");
FAULT(wrong_source, "ibs-op-data-source", "zen4",
      "op samples name I/O as the source of data that came from DRAM");
FAULT(wrong_page, "ibs-op-page-size", "zen5", "op samples report data in 2 MiB pages as in 1 GiB pages");

static bool should_corrupt_field(struct cpu *cpu, const struct erratum *erratum)
{
	return has_erratum(cpu, erratum) && is_one_in(cpu, WRONG_FIELD_ODDS);
}

static u64 get_sample_rip(struct cpu *cpu, const struct retired *op)
{
	u64 rip = op->rip;

	if (op->is_branch && op->branch.fused && get_seeded_choice("IBS names a fused compare", 2))
		rip = op->branch.fused_from;
	if (should_inject_fault(cpu, &rip_skid, 50))
		rip = op->next_rip;
	if (should_corrupt_field(cpu, &erratum_337))
		rip += LATE_RIP_BYTES;
	return rip ^ select_bits_if(should_inject_fault(cpu, &rip_bit, 200), BIT(33));
}

static u64 encode_latencies(struct cpu *cpu, const struct access *data)
{
	const u64 load_cycles =
		data->size && data->load && !data->prefetch ? data->latency + data->tlb_latency : 0;
	const u64 to_complete = PIPELINE_CYCLES + load_cycles + get_random(cpu, MAX_QUEUE_CYCLES);
	const u64 to_retire = get_random(cpu, MAX_QUEUE_CYCLES);

	if (should_corrupt_field(cpu, &erratum_1212))
		return get_random(cpu, UINT32_MAX);
	if (data->size && should_corrupt_field(cpu, &erratum_337))
		return FIELD_PREP(IBS_OP_COMP_TO_RET_CTR, get_random(cpu, UINT16_MAX)) |
		       saturate_field(IBS_OP_TAG_TO_RET_CTR, to_complete + to_retire);
	return saturate_field(IBS_OP_COMP_TO_RET_CTR, to_retire) |
	       saturate_field(IBS_OP_TAG_TO_RET_CTR, to_complete + to_retire);
}

/* The target of a branch that is not taken is its fall-through address (APM figure 13-28). */
static u64 get_branch_target(struct cpu *cpu, const struct retired *op, bool taken)
{
	if (!taken && is_injected(cpu, &untaken_target))
		return op->rip;
	return taken && is_injected(cpu, &zero_target) && !is_one_in(cpu, 4) ? 0 : op->next_rip;
}

static void fill_branch_fields(struct cpu *cpu, u32 caps, const struct retired *op, struct op_sample *sample)
{
	const struct branch *branch = &op->branch;
	const bool taken = branch->kind != EV_COND_NOT_TAKEN;

	sample->data |= IBS_OP_BRN_RET;
	sample->data |= select_bits_if(taken != should_inject_fault(cpu, &taken_flips, 25), IBS_OP_BRN_TAKEN);
	sample->data |=
		select_bits_if(branch->mispredicted != is_injected(cpu, &inverted_miss), IBS_OP_BRN_MISP);
	sample->data |=
		select_bits_if(branch->kind == EV_RETURN && !is_injected(cpu, &no_return), IBS_OP_RETURN);
	sample->data |= select_bits_if(branch->fused && (caps & IBS_CAP_OP_BRN_FUSE), IBS_OP_BRN_FUSE);
	if (!should_inject_fault(cpu, &stale_target, 10))
		sample->branch_target = get_branch_target(cpu, op, taken);
	if (has_erratum(cpu, &erratum_717) && is_one_in(cpu, WRONG_TARGET_ODDS))
		sample->branch_target = op->rip;
}

static u64 encode_tlb_result(struct cpu *cpu, u32 caps, const struct access *data)
{
	enum ibs_page_size page = ibs_get_page_size(data);
	u64 bits =
		select_bits_if(data->tlb != LEVEL_L1,
			       IBS_DC_L1_TLB_MISS | saturate_field(IBS_TLB_REFILL_LAT, data->tlb_latency)) |
		select_bits_if(data->tlb == LEVEL_MEMORY && !is_injected(cpu, &no_tlb_miss),
			       IBS_DC_L2_TLB_MISS);

	if (page == IBS_PAGE_2M && is_injected(cpu, &wrong_page))
		page = IBS_PAGE_1G;
	if (caps & IBS_CAP_DTLB_PAGE_SIZE)
		return bits | FIELD_PREP(IBS_DC_PAGE_SIZE, page);
	if (data->tlb == LEVEL_L2)
		bits |= select_bits_if(page == IBS_PAGE_2M, IBS_DC_L2_TLB_HIT_2M) |
			select_bits_if(page == IBS_PAGE_1G, IBS_DC_L2_TLB_HIT_1G);
	/* After a TLB miss the access is replayed, and the replay hits the L1 TLB. */
	if (data->tlb == LEVEL_L1 || get_seeded_choice("IBS reports the TLB hit after a refill", 2))
		bits |= select_bits_if(page == IBS_PAGE_2M, IBS_DC_L1_TLB_HIT_2M) |
			select_bits_if(page == IBS_PAGE_1G, IBS_DC_L1_TLB_HIT_1G);
	return bits;
}

static u64 encode_data_source(struct cpu *cpu, u32 caps, const struct access *data)
{
	if (data->cache == LEVEL_MEMORY)
		return is_injected(cpu, &wrong_source) ? IBS_SRC_IO : IBS_SRC_DRAM;
	/* The model keeps no state for a line, so none is reported as modified. */
	return (caps & IBS_CAP_ZEN4 ? IBS_SRC_EXT_LOCAL_CCX : IBS_SRC_LOCAL_CACHE) |
	       select_bits_if(!is_zen3(cpu), IBS_CACHE_HIT_ST);
}

static void fill_miss_fields(struct cpu *cpu, u32 caps, const struct access *data, struct op_sample *sample)
{
	const bool merged = is_one_in(cpu, MERGED_MISS_ODDS); /* with an outstanding request */

	sample->data3 |= IBS_DC_MISS |
			 select_bits_if(merged && !(has_erratum(cpu, &erratum_1047) && is_one_in(cpu, 2)),
					IBS_DC_MISS_NO_MAB_ALLOC);
	if (data->load && !is_injected(cpu, &no_latency))
		sample->data3 |= saturate_field(IBS_DC_MISS_LAT, data->latency);
	if (data->prefetch && is_injected(cpu, &limited_prefetch_data))
		return;
	if ((merged || data->prefetch) && has_erratum(cpu, &erratum_1293) && is_one_in(cpu, 2)) {
		sample->data2 = get_random(cpu, FIELD_GET(IBS_DATA_SRC_LO, IBS_DATA_SRC_LO) + 1);
		sample->data3 |= get_random(cpu, UINT32_MAX) & IBS_OP_DC_MISS_OPEN_MEM_REQS;
		return;
	}
	if (!merged)
		sample->data3 |= FIELD_PREP(IBS_OP_DC_MISS_OPEN_MEM_REQS,
					    get_random_between(cpu, 1, MAX_OPEN_REQUESTS));
	if (data->cache == LEVEL_L2)
		return;
	sample->data3 |= select_bits_if(!is_injected(cpu, &no_l2_miss), IBS_L2_MISS);
	if (data->load)
		sample->data2 = encode_data_source(cpu, caps, data);
}

static u64 encode_access_type(struct cpu *cpu, const struct access *data)
{
	const unsigned size = data->size == 8 && is_injected(cpu, &wrong_width) ? 4 : data->size;
	const unsigned boundary = LINE_BYTES >> get_seeded_choice("IBS misalignment boundary", 2);
	u64 bits = select_bits_if(data->load || data->prefetch, IBS_LD_OP) |
		   select_bits_if(data->store, IBS_ST_OP);

	if (bits == (IBS_LD_OP | IBS_ST_OP) && should_corrupt_field(cpu, &erratum_443))
		bits = IBS_LD_OP;
	if (bits == IBS_ST_OP && should_inject_fault(cpu, &store_as_load, 20))
		bits = IBS_LD_OP;
	return bits | FIELD_PREP(IBS_OP_MEM_WIDTH, find_last_bit(size) + 1) |
	       select_bits_if(data->prefetch, IBS_SW_PF) |
	       select_bits_if(data->locked && !is_injected(cpu, &no_locked), IBS_DC_LOCKED_OP) |
	       select_bits_if(data->uncached, IBS_DC_UC_MEM_ACC) |
	       select_bits_if(data->address % boundary + data->size > boundary, IBS_DC_MIS_ACC);
}

static void fill_access_fields(struct cpu *cpu, u32 caps, const struct access *data, struct op_sample *sample)
{
	sample->data3 |= encode_access_type(cpu, data) | encode_tlb_result(cpu, caps, data) |
			 IBS_DC_LIN_ADDR_VALID | IBS_DC_PHY_ADDR_VALID;
	if (!should_inject_fault(cpu, &stale_address, 20))
		sample->linear_address = data->address;
	sample->physical_address =
		data->physical ^ select_bits_if(should_inject_fault(cpu, &physical_bit, 20), BIT(12));
	if (data->cache != LEVEL_L1)
		fill_miss_fields(cpu, caps, data, sample);
	else if (has_erratum(cpu, &erratum_717) && is_one_in(cpu, MAB_HIT_ODDS))
		sample->data3 |= IBS_DC_MISS_NO_MAB_ALLOC;
	if (data->load && data->cache == LEVEL_L1 && should_corrupt_field(cpu, &erratum_337))
		sample->data3 |= FIELD_PREP(IBS_DC_MISS_LAT, get_random_between(cpu, 1, MAX_QUEUE_CYCLES));
	sample->data3 ^= select_bits_if(is_injected(cpu, &inverted_dc_miss), IBS_DC_MISS);
}

void ibs_fill_op_sample(struct cpu *cpu, u32 caps, const struct retired *op, struct op_sample *sample)
{
	const bool microcoded = op->ops > 1;

	sample->data = encode_latencies(cpu, &op->data) | select_bits_if(microcoded, IBS_OP_MICROCODE);
	/* Under erratum 337, an op without an access may keep the flags of an earlier one. */
	if (op->data.size || !should_corrupt_field(cpu, &erratum_337))
		sample->data3 &= select_bits_if(has_erratum(cpu, &erratum_718), L2_TLB_BITS);
	if ((caps & IBS_CAP_RIP_INVALID) && microcoded && is_one_in(cpu, INVALID_RIP_ODDS))
		sample->data |= IBS_OP_RIP_INVALID;
	else
		sample->rip = get_sample_rip(cpu, op);
	if (op->is_branch)
		fill_branch_fields(cpu, caps, op, sample);
	if (op->data.size)
		fill_access_fields(cpu, caps, &op->data, sample);
}

REQUIRE_FOR_FILE(ibs_get_caps(cpu) & IBS_CAP_OP, "AMD IBS op sampling");
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_BRN_TRGT, "IBS's branch target MSR", &stale_target, &untaken_target,
	&zero_target);
