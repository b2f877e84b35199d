/* Enumerates the CPUs in the MADT (ACPI 6.5, 5.2.12). */
#include "acpi.h"

#define MADT_ENTRIES 44

#define ENTRY_TYPE   0, 1
#define ENTRY_LENGTH 1, 1

#define CPU_ENABLED BIT(0)

/* Type 0 has an 8-bit APIC id, and type 9 a 32-bit one. */
struct entry_layout {
	u8 type, length, id_size;
	u8 flags_offset, id_offset;
};

static const struct entry_layout local_apic = { 0, 8, 1, .flags_offset = 4, .id_offset = 3 };
static const struct entry_layout local_x2apic = { 9, 16, 4, .flags_offset = 8, .id_offset = 4 };

struct madt_parser {
	struct processors *processors;
	bool has_local_apics;
	bool has_cpus;
};

struct processor *processors_add(struct processors *processors, u32 apic_id)
{
	for (unsigned i = 0; i < processors->count; i++) {
		if (processors->list[i].apic_id == apic_id)
			return &processors->list[i];
	}
	if (processors->count == MAX_CPUS) {
		processors->omitted_count++;
		return NULL;
	}
	processors->list[processors->count] = (struct processor){ .apic_id = apic_id };
	return &processors->list[processors->count++];
}

static const struct entry_layout *get_entry_layout(struct table entry)
{
	const struct entry_layout *layout =
		table_read_field(entry, ENTRY_TYPE) == local_apic.type ? &local_apic : &local_x2apic;

	return table_read_field(entry, ENTRY_TYPE) == layout->type && entry.size >= layout->length ? layout
												   : NULL;
}

/* Returns the all-ones APIC id, which marks a placeholder entry of this `layout`. */
static u32 get_placeholder_id(const struct entry_layout *layout)
{
	return make_low_mask(8 * layout->id_size);
}

static const struct entry_layout *parse_enabled_cpu(struct table entry, u32 *apic_id)
{
	const struct entry_layout *layout = get_entry_layout(entry);

	if (!layout || !(table_read_field(entry, layout->flags_offset, 4) & CPU_ENABLED))
		return NULL;
	*apic_id = table_read_field(entry, layout->id_offset, layout->id_size);
	return *apic_id == get_placeholder_id(layout) ? NULL : layout;
}

static void detect_local_apic(struct madt_parser *parser, struct table entry)
{
	u32 apic_id;

	if (parse_enabled_cpu(entry, &apic_id) == &local_apic)
		parser->has_local_apics = true;
}

static void add_cpu(struct madt_parser *parser, struct table entry)
{
	u32 apic_id;
	const struct entry_layout *layout = parse_enabled_cpu(entry, &apic_id);

	/*
	 * APIC ids below 255 belong in type 0 entries. Some firmware that has type 0 entries also lists
	 * nonexistent CPUs with such ids in type 9 entries.
	 */
	if (!layout ||
	    (layout == &local_x2apic && parser->has_local_apics && apic_id < get_placeholder_id(&local_apic)))
		return;

	processors_add(parser->processors, apic_id);
	parser->has_cpus = true;
}

/* Calls `visit` for each entry. Returns false unless the last entry ends exactly at the end of `madt`. */
static bool walk_entries(struct table madt, struct madt_parser *parser,
			 void (*visit)(struct madt_parser *, struct table))
{
	size_t offset = MADT_ENTRIES;

	while (offset < madt.size) {
		struct table entry = table_slice(
			madt, offset, table_read_field(table_slice(madt, offset, 2), ENTRY_LENGTH));

		if (entry.size < 2)
			return false;
		visit(parser, entry);
		offset += entry.size;
	}
	return offset == madt.size;
}

bool madt_parse(struct table madt, struct processors *processors)
{
	struct madt_parser parser = { .processors = processors };
	bool is_well_formed = walk_entries(madt, &parser, detect_local_apic);

	walk_entries(madt, &parser, add_cpu);
	return is_well_formed && parser.has_cpus;
}
