/*
 * This QEMU plugin measures the boot CPU. It shares only interface.h with the model that it measures.
 *
 *   out=FILE      output file, with one name and one value per line
 *   program=FILE  start at this EFI program's entry point, which excludes the firmware's boot
 *   count=on      count instructions, whose overhead invalidates the times
 *
 * seconds       QEMU's CPU time from the start to its exit
 * interval      CPU time of the vCPU thread between two XCHG BX, BX markers, in seconds
 * instructions  all executed instructions; `waiting` is the subset in PAUSE spin loops
 * nmi           instructions from an NMI's entry to its IRET
 */
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "self/benchmark/qemu.h"

#define PAGE_SIZE	      4096
#define ENTRY_BYTES	      32  /* bytes compared to identify the entry point */
#define MAX_POLL_INSTRUCTIONS 400 /* instructions from one PAUSE to the next */
#define NMI_VECTOR	      2

#define MAX_INSTRUCTION_LENGTH 15

static const uint8_t MARKER[] = { 0x66, 0x87, 0xdb }, PAUSE[] = { 0xf3, 0x90 }, IRETQ[] = { 0x48, 0xcf };

struct gate {
	uint16_t low, segment, flags, middle;
	uint32_t high, reserved;
};

int qemu_plugin_version;

static uint64_t plugin_id;
static int interface_version;
static FILE *out;
static bool counting, started;
static double start_time, interval_start;
static uint8_t entry_code[ENTRY_BYTES];
static uint32_t entry_offset;
static uint64_t instructions, waiting, last_pause, idt, nmi_entry, nmi_start;

__attribute__((constructor)) static void set_plugin_version(void)
{
	qemu_plugin_version = qemu_get_plugin_version();
}

/* Reads the boot CPU's virtual memory from one of its callbacks. Returns false if `address` is unmapped. */
static bool read_guest_memory(uint64_t address, void *data, size_t size)
{
	if (!qemu_plugin_read_memory_vaddr)
		return !cpu_memory_rw_debug(qemu_get_cpu(0), address, data, size, false);

	g_autoptr(GByteArray) array = g_byte_array_new();

	if (!qemu_plugin_read_memory_vaddr(address, array, size))
		return false;
	memcpy(data, array->data, size);
	return true;
}

static double get_cpu_seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void on_marker(G_GNUC_UNUSED unsigned cpu, G_GNUC_UNUSED void *data)
{
	const double now = get_cpu_seconds(CLOCK_THREAD_CPUTIME_ID);

	if (interval_start)
		fprintf(out, "interval %.6f\n", now - interval_start);
	interval_start = interval_start ? 0 : now;
}

static void on_instruction(unsigned cpu, void *address)
{
	if (cpu)
		return;
	if ((uintptr_t)address == nmi_entry)
		nmi_start = instructions;
	instructions++;
}

static void on_pause(unsigned cpu, G_GNUC_UNUSED void *data)
{
	if (cpu)
		return;
	if (instructions - last_pause <= MAX_POLL_INSTRUCTIONS)
		waiting += instructions - last_pause;
	last_pause = instructions;
}

static void find_nmi_entry(void)
{
	struct gate gate;

	if (read_guest_memory(idt + NMI_VECTOR * sizeof(gate), &gate, sizeof(gate)))
		nmi_entry = (uint64_t)gate.high << 32 | (uint64_t)gate.middle << 16 | gate.low;
}

/* LIDT reads the 2-byte limit and then the 8-byte base. Only the second access is used. */
static void on_lidt(unsigned cpu, uint32_t access, uint64_t address, G_GNUC_UNUSED void *data)
{
	if (cpu || 1u << qemu_plugin_mem_size_shift(access) != sizeof(idt))
		return;
	read_guest_memory(address, &idt, sizeof(idt));
	find_nmi_entry();
}

/*
 * Ends the measurement of an NMI. A kernel may fill its IDT after LIDT, so each IRET also rereads the NMI
 * gate.
 */
static void on_iret(unsigned cpu, G_GNUC_UNUSED void *data)
{
	if (cpu)
		return;
	if (nmi_start)
		fprintf(out, "nmi %" G_GUINT64_FORMAT "\n", instructions - nmi_start);
	nmi_start = 0;
	find_nmi_entry();
}

/* Copies the bytes of `insn` to `code`, and returns their count. */
static size_t read_instruction(const void *insn, uint8_t code[MAX_INSTRUCTION_LENGTH])
{
	const size_t size = MIN(qemu_plugin_insn_size(insn), MAX_INSTRUCTION_LENGTH);

	qemu_copy_instruction(interface_version, qemu_plugin_insn_data, insn, code, size);
	return size;
}

static bool is_instruction(const void *insn, const uint8_t *code, size_t size)
{
	uint8_t actual[MAX_INSTRUCTION_LENGTH];

	return read_instruction(insn, actual) == size && !memcmp(actual, code, size);
}

/* Returns true for LIDT, which is 0F 01 /3 with a memory operand and an optional REX prefix. */
static bool is_lidt(const void *insn)
{
	uint8_t bytes[MAX_INSTRUCTION_LENGTH] = { 0 };
	const size_t size = read_instruction(insn, bytes);
	const size_t rex = (bytes[0] & 0xf0) == 0x40;
	const uint8_t *code = bytes + rex;

	return size >= rex + 3 && code[0] == 0x0f && code[1] == 0x01 && (code[2] >> 3 & 7) == 3 &&
	       code[2] >> 6 != 3;
}

static void instrument_block(void *first_argument, void *second_argument)
{
	const void *block = qemu_get_translated_block(interface_version, first_argument, second_argument);

	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		void *insn = qemu_plugin_tb_get_insn(block, i);

		if (is_instruction(insn, MARKER, sizeof(MARKER)))
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_marker, 0, NULL);
		if (!counting)
			continue;
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_instruction, 0,
						       (void *)qemu_plugin_insn_vaddr(insn));
		if (is_instruction(insn, PAUSE, sizeof(PAUSE)))
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_pause, 0, NULL);
		else if (is_instruction(insn, IRETQ, sizeof(IRETQ)))
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_iret, 0, NULL);
		else if (is_lidt(insn))
			qemu_plugin_register_vcpu_mem_cb(insn, on_lidt, 0, QEMU_PLUGIN_MEM_RW, NULL);
	}
}

static void write_totals(void)
{
	if (started) {
		fprintf(out, "seconds %.6f\n", get_cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - start_time);
		fprintf(out, "instructions %" G_GUINT64_FORMAT "\n", instructions);
		fprintf(out, "waiting %" G_GUINT64_FORMAT "\n", waiting);
	}
	fflush(out);
}

static void start_measuring(void)
{
	started = true;
	start_time = get_cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
	qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, instrument_block, NULL);
	qemu_plugin_register_atexit_cb(plugin_id, write_totals, NULL);
}

/*
 * Starts measuring when the program's entry point is translated. The plugin reset flushes QEMU's translation
 * cache, so later calls into the firmware are also counted.
 */
static void detect_entry_point(void *first_argument, void *second_argument)
{
	const void *block = qemu_get_translated_block(interface_version, first_argument, second_argument);
	const void *first = qemu_plugin_tb_get_insn(block, 0);
	const void *code = qemu_plugin_insn_haddr(first);

	if (code && qemu_plugin_insn_vaddr(first) % PAGE_SIZE == entry_offset &&
	    !memcmp(code, entry_code, MIN(ENTRY_BYTES, PAGE_SIZE - entry_offset)))
		qemu_plugin_reset(plugin_id, start_measuring, NULL);
}

/*
 * PE_HEADER is a file offset, the other PE_* are offsets in the PE header, and SECTION_* are offsets in a
 * section header.
 */
enum { PE_HEADER = 0x3c, PE_SECTIONS = 6, PE_OPTIONAL_SIZE = 20, PE_OPTIONAL = 24, PE_ENTRY = 40 };
enum { SECTION_ADDRESS = 12, SECTION_SIZE = 16, SECTION_DATA = 20, SECTION_HEADER_SIZE = 40 };

/*
 * Returns the little-endian integer of `size` bytes at `offset`, or 0 if it extends past the end of `file`.
 */
static uint32_t read_le_integer(const GString *file, size_t offset, size_t size)
{
	uint32_t value = 0;

	if (offset + size <= file->len)
		memcpy(&value, file->str + offset, size);
	return value;
}

static bool read_entry_point(const char *path)
{
	GString file = { 0 };
	bool found = false;

	if (!g_file_get_contents(path, &file.str, &file.len, NULL))
		return false;

	const size_t header = read_le_integer(&file, PE_HEADER, 4);
	const uint32_t entry = read_le_integer(&file, header + PE_ENTRY, 4);
	size_t section = header + PE_OPTIONAL + read_le_integer(&file, header + PE_OPTIONAL_SIZE, 2);

	for (unsigned remaining = read_le_integer(&file, header + PE_SECTIONS, 2); remaining && !found;
	     remaining--) {
		const uint32_t section_offset = entry - read_le_integer(&file, section + SECTION_ADDRESS, 4);
		const size_t offset =
			(size_t)read_le_integer(&file, section + SECTION_DATA, 4) + section_offset;

		found = section_offset < read_le_integer(&file, section + SECTION_SIZE, 4) &&
			offset + ENTRY_BYTES <= file.len;
		if (found)
			memcpy(entry_code, file.str + offset, ENTRY_BYTES);
		section += SECTION_HEADER_SIZE;
	}
	entry_offset = entry % PAGE_SIZE;
	g_free(file.str);
	return found;
}

static const char *find_argument(char **argv, int argc, const char *key)
{
	for (int i = 0; i < argc; i++) {
		if (g_str_has_prefix(argv[i], key))
			return argv[i] + strlen(key);
	}
	return NULL;
}

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv)
{
	const char *path = find_argument(argv, argc, "out="),
		   *program = find_argument(argv, argc, "program=");

	if (info->interface > INTERFACE_NEWEST) {
		fprintf(stderr, "profiler: QEMU has plugin interface %d; the newest supported is %d\n",
			info->interface, INTERFACE_NEWEST);
		return 1;
	}
	plugin_id = id;
	interface_version = info->interface;
	counting = find_argument(argv, argc, "count=on");
	out = path ? fopen(path, "w") : NULL;
	if (!out || (program && !read_entry_point(program))) {
		fputs("profiler: out= must be a writable file, and program= an EFI program\n", stderr);
		return 1;
	}
	if (program)
		qemu_plugin_register_vcpu_tb_trans_cb(id, detect_entry_point, NULL);
	else
		start_measuring();
	return 0;
}
