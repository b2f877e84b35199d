/* Parses SMBIOS structures (DMTF DSP0134). A field macro expands to an offset and a size in bytes. */
#include "smbios.h"

#define ENTRY_SIZE	 0x1f
#define ENTRY_LENGTH	 0x16, 2
#define ENTRY_ADDRESS	 0x18, 4
#define ENTRY_3_SIZE	 0x18
#define ENTRY_3_LENGTH	 0x0c, 4
#define ENTRY_3_ADDRESS	 0x10, 8
#define STRUCTURES_LIMIT (1 * MIB)

#define HEADER_SIZE   4
#define HEADER_TYPE   0, 1
#define HEADER_LENGTH 1, 1

/* These string fields hold the manufacturer and the product name (types 1 and 2) or version (type 0). */
#define MANUFACTURER_STRING 4, 1
#define PRODUCT_STRING	    5, 1

enum structure_type { TYPE_FIRMWARE, TYPE_SYSTEM, TYPE_BOARD, TYPE_END = 127 };

struct names {
	struct span manufacturer;
	struct span product; /* the version, for TYPE_FIRMWARE */
};

static struct table load_structures(memory_reader read, u64 address)
{
	struct table entry = table_map(read, address, ENTRY_3_SIZE);

	if (table_starts_with(entry, "_SM3_"))
		return table_map(read, table_read_field(entry, ENTRY_3_ADDRESS),
				 min_u64(table_read_field(entry, ENTRY_3_LENGTH), STRUCTURES_LIMIT));
	entry = table_map(read, address, ENTRY_SIZE);
	if (table_starts_with(entry, "_SM_"))
		return table_map(read, table_read_field(entry, ENTRY_ADDRESS),
				 table_read_field(entry, ENTRY_LENGTH));
	return (struct table){ 0 };
}

/* Returns the string set that starts at `offset`, without the two NUL bytes that terminate it. */
static struct span get_string_set(struct table structures, size_t offset)
{
	struct span strings = { (const char *)structures.bytes + offset, 0 };

	while (table_read_field(structures, offset + strings.length, 2))
		strings.length++;
	return strings;
}

/* Returns string `number` of `strings`, counted from 1, or an empty span if it does not exist. */
static struct span get_string(struct span strings, unsigned number)
{
	struct span string = span_from_string("");

	for (; number; number--) {
		if (!span_pop_item(&strings, '\0', &string))
			return span_from_string("");
	}
	return string;
}

/* Board vendors fill the system name with a placeholder, which system integrators rarely replace. */
static bool is_placeholder(struct span name)
{
	static const char *const placeholders[] = {
		"",
		"All Series",
		"Default string",
		"INVALID",
		"N/A",
		"None",
		"Not Applicable",
		"Not Specified",
		"O.E.M.",
		"OEM",
		"Super Server",
		"System Name",
		"System Product Name",
		"Undefined",
		"Unknown",
	};

	for (size_t i = 0; i < ARRAY_SIZE(placeholders); i++) {
		if (span_equals(name, placeholders[i]))
			return true;
	}
	return span_strip_prefix(&name, "To be filled");
}

void smbios_parse(memory_reader read, u64 entry_point, struct boot_info *info)
{
	struct table structures = load_structures(read, entry_point);
	struct names names[TYPE_BOARD + 1] = { 0 };

	for (size_t offset = 0;;) {
		struct table header = table_slice(structures, offset, HEADER_SIZE);
		struct table fields =
			table_slice(structures, offset, table_read_field(header, HEADER_LENGTH));
		u64 type = table_read_field(fields, HEADER_TYPE);

		if (fields.size < HEADER_SIZE || type == TYPE_END)
			break;

		struct span strings = get_string_set(structures, offset + fields.size);

		if (type <= TYPE_BOARD && !names[type].manufacturer.start)
			names[type] = (struct names){
				get_string(strings, table_read_field(fields, MANUFACTURER_STRING)),
				get_string(strings, table_read_field(fields, PRODUCT_STRING))
			};
		offset += fields.size + strings.length + 2;
	}

	bool use_board_name =
		is_placeholder(names[TYPE_SYSTEM].product) && !is_placeholder(names[TYPE_BOARD].product);
	const struct names *machine = &names[use_board_name ? TYPE_BOARD : TYPE_SYSTEM];
	const struct names *firmware = &names[TYPE_FIRMWARE];

	if (machine->manufacturer.start) {
		span_copy(info->vendor, sizeof(info->vendor), machine->manufacturer);
		span_copy(info->product, sizeof(info->product), machine->product);
	}
	if (firmware->product.length) {
		struct text text = text_init(info->firmware, sizeof(info->firmware));

		/*
		 * The version distinguishes machines, so the manufacturer's name is truncated to leave space
		 * for it.
		 */
		text_append(&text, firmware->manufacturer.start,
			    min_u64(firmware->manufacturer.length, sizeof(info->firmware) / 2));
		if (text.length)
			text_add(&text, " ");
		text_append(&text, firmware->product.start, firmware->product.length);
	}
}
