#include "pmu/intel/pebs_record.h"

#include "pmu/intel/regs.h"

static unsigned get_lbr_entry_count(u64 groups)
{
	return groups & PEBS_DATA_LBRS ? FIELD_GET(PEBS_DATA_LBR_ENTRIES, groups) + 1 : 0;
}

size_t pebs_get_record_size(unsigned format, u64 groups)
{
	static const size_t sizes[] = { PEBS_RECORD_SIZE_0, PEBS_RECORD_SIZE_1, PEBS_RECORD_SIZE_2,
					PEBS_RECORD_SIZE_3 };

	if (format < PEBS_FORMAT_ADAPTIVE)
		return sizes[format];
	return sizeof(struct pebs_basic) + (groups & PEBS_DATA_MEMORY ? sizeof(struct pebs_memory) : 0) +
	       (groups & PEBS_DATA_GPRS ? sizeof(struct pebs_gprs) : 0) +
	       (groups & PEBS_DATA_XMMS ? sizeof(struct pebs_xmms) : 0) +
	       get_lbr_entry_count(groups) * sizeof(struct pebs_lbr);
}

static void parse_legacy_record(unsigned format, const struct pebs_record *r, struct pebs_sample *sample)
{
	bool has_eventing_ip = format >= PEBS_FORMAT_EVENTING_IP;

	*sample = (struct pebs_sample){
		.status = r->status,
		.ip = has_eventing_ip ? r->eventing_ip : r->rip,
		.tsc = format >= PEBS_FORMAT_APPLICABLE ? r->tsc : 0,
		.groups = PEBS_DATA_MEMORY | PEBS_DATA_GPRS,
		.memory = { r->data_address, r->data_source, r->latency, has_eventing_ip ? r->tsx_info : 0 },
		.gprs = { r->rflags, r->rip, r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
			  r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 },
	};
}

/* Returns the group at `*next`, and advances `*next` by `size` bytes. */
static const void *consume_group(const u8 **next, size_t size)
{
	*next += size;
	return *next - size;
}

static void parse_adaptive_record(const struct pebs_basic *basic, struct pebs_sample *sample)
{
	u64 groups = FIELD_GET(PEBS_HEADER_GROUPS, basic->header);
	const u8 *next = (const u8 *)(basic + 1);

	*sample = (struct pebs_sample){
		.status = basic->applicable,
		.ip = basic->eventing_ip,
		.tsc = basic->tsc,
		.groups = groups,
		.lbr_entries = get_lbr_entry_count(groups),
	};
	if (groups & PEBS_DATA_MEMORY)
		sample->memory =
			*(const struct pebs_memory *)consume_group(&next, sizeof(struct pebs_memory));
	if (groups & PEBS_DATA_GPRS)
		sample->gprs = *(const struct pebs_gprs *)consume_group(&next, sizeof(struct pebs_gprs));
	if (groups & PEBS_DATA_XMMS)
		sample->xmms = consume_group(&next, sizeof(struct pebs_xmms));
	if (groups & PEBS_DATA_LBRS)
		sample->lbr = (const struct pebs_lbr *)next;
}

size_t pebs_parse_record(unsigned format, const void *record, size_t available, struct pebs_sample *sample)
{
	const struct pebs_basic *basic = record;
	size_t size = pebs_get_record_size(format, 0);

	if (available < size)
		return 0;
	if (format < PEBS_FORMAT_ADAPTIVE) {
		parse_legacy_record(format, record, sample);
		return size;
	}

	size = pebs_get_record_size(format, FIELD_GET(PEBS_HEADER_GROUPS, basic->header));
	if (available < size || size != FIELD_GET(PEBS_HEADER_SIZE, basic->header))
		return 0;
	parse_adaptive_record(basic, sample);
	return size;
}

u64 pebs_get_owners(unsigned format, u64 status, u64 enabled)
{
	u64 candidates = status & enabled;

	if (format >= PEBS_FORMAT_APPLICABLE)
		return candidates;
	if (count_bits(enabled) == 1)
		return enabled;
	return count_bits(candidates) == 1 ? candidates : 0;
}

unsigned pebs_get_reset_index(unsigned format, unsigned counter)
{
	unsigned general = format >= PEBS_FORMAT_WIDE_RESET ? DS_GENERAL_RESETS_WIDE : DS_GENERAL_RESETS;

	return counter < GLOBAL_FIXED_SHIFT ? counter : general + counter - GLOBAL_FIXED_SHIFT;
}
