/*
 * Usage: extract IMAGE.elf >tables.c
 *
 * Prints the linked kernel's test, workload and bound registries as C data without function pointers. The
 * entries are declared beside their code, so the host command could otherwise read them only by linking every
 * test.
 */
#include <elf.h>
#include <glib.h>
#include <stdio.h>

#include "harness/test.h"
#include "measure/workload.h"

struct image {
	const char *file; /* the contents of the ELF file, which is a trusted build product */
	const Elf64_Shdr *sections;
	unsigned section_count;
	char *base; /* the address at which the sections are loaded */
};

static u64 find_symbol_offset(const struct image *image, const char *name)
{
	for (unsigned i = 0; i < image->section_count; i++) {
		const Elf64_Shdr *section = &image->sections[i];
		const Elf64_Sym *symbols = (const void *)(image->file + section->sh_offset);

		if (section->sh_type != SHT_SYMTAB)
			continue;

		const char *names = image->file + image->sections[section->sh_link].sh_offset;

		for (size_t n = 0; n < section->sh_size / sizeof(*symbols); n++)
			if (g_str_equal(names + symbols[n].st_name, name))
				return symbols[n].st_value;
	}
	g_error("the image has no symbol %s", name);
}

/* Applies the relative relocations, which are the only type that linker/make-efi accepts. */
static void apply_relocations(const struct image *image, const Elf64_Shdr *section)
{
	const Elf64_Rela *entries = (const void *)(image->file + section->sh_offset);

	for (size_t i = 0; i < section->sh_size / sizeof(*entries); i++) {
		const char *target = image->base + entries[i].r_addend;

		if (ELF64_R_TYPE(entries[i].r_info) == R_X86_64_RELATIVE)
			memcpy(image->base + entries[i].r_offset, &target, sizeof(target));
	}
}

static void load_image(struct image *image, const char *path)
{
	GError *error = NULL;

	if (!g_file_get_contents(path, (char **)&image->file, NULL, &error))
		g_error("%s", error->message);

	const Elf64_Ehdr *header = (const void *)image->file;

	image->sections = (const void *)(image->file + header->e_shoff);
	image->section_count = header->e_shnum;
	image->base = g_malloc0(find_symbol_offset(image, "image_end"));
	for (unsigned i = 0; i < image->section_count; i++) {
		const Elf64_Shdr *section = &image->sections[i];

		if (section->sh_type == SHT_PROGBITS && (section->sh_flags & SHF_ALLOC))
			memcpy(image->base + section->sh_addr, image->file + section->sh_offset,
			       section->sh_size);
	}
	for (unsigned i = 0; i < image->section_count; i++)
		if (image->sections[i].sh_type == SHT_RELA)
			apply_relocations(image, &image->sections[i]);
}

static void print_string_member(const char *member, const char *value)
{
	g_autofree char *escaped = value ? g_strescape(value, NULL) : NULL;

	if (escaped)
		printf(" .%s = \"%s\",", member, escaped);
}

static void print_test(const void *entry)
{
	const struct test_case *test = entry;

	print_string_member("name", test->name);
	print_string_member("claim", test->claim);
	print_string_member("source", test->source);
	print_string_member("file", test->file);
	printf(" .line = %u, .measurement_only = %d", test->line, test->measurement_only);
}

static void print_workload(const void *entry)
{
	const struct workload *workload = entry;

	print_string_member("name", workload->name);
	print_string_member("summary", workload->summary);
	printf(" .events_per_iteration = {");
	for (size_t i = 0; i < G_N_ELEMENTS(workload->events_per_iteration); i++)
		printf(" %luU,", workload->events_per_iteration[i]);
	printf(" }");
}

static void print_bound(const void *entry)
{
	const struct bound *bound = entry;

	print_string_member("name", bound->name);
	print_string_member("basis", bound->basis);
	printf(" .kind = %d, .gross_percent = %u", bound->kind, bound->gross_percent);
}

/* Prints an array of pointers to `struct type` in the linker section `section`, as the kernel has it. */
static void print_registry(const struct image *image, const char *section, const char *type,
			   void (*print_members)(const void *entry))
{
	g_autofree char *start_symbol = g_strconcat("__start_", section, NULL);
	g_autofree char *stop_symbol = g_strconcat("__stop_", section, NULL);
	const void **entry = (const void **)(image->base + find_symbol_offset(image, start_symbol));
	const void **end = (const void **)(image->base + find_symbol_offset(image, stop_symbol));

	printf("\nstatic const struct %s *%s_entries[] __attribute__((used, section(\"%s\"))) = {\n", type,
	       type, section);
	for (; entry < end; entry++) {
		printf("\t&(const struct %s){", type);
		print_members(*entry);
		puts(" },");
	}
	puts("};");
}

int main(int argc, char **argv)
{
	static struct image image;

	if (argc != 2)
		g_error("usage: extract IMAGE.elf");
	load_image(&image, argv[1]);
	puts("#include \"harness/test.h\"\n#include \"measure/workload.h\"");
	print_registry(&image, "test_registry", "test_case", print_test);
	print_registry(&image, "workload_registry", "workload", print_workload);
	print_registry(&image, "bound_registry", "bound", print_bound);
	return fflush(stdout) != 0;
}
