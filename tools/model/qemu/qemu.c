#include "model/qemu/qemu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SUPPORTED_RELEASES "7.2 to 11.1"

#define OVERLAY_PRIORITY   0x2000 /* higher than the priority of the APIC's region */
#define MEMORY_REGION_SIZE 1024	  /* upper bound on sizeof(MemoryRegion) */

struct qemu_functions qemu;

static int interface_version;
static void (*big_lock)(const char *file, int line), (*big_unlock)(void);
static bool (*big_locked)(void);

/* QEMU 9.0 added apic_msr_read() and apic_msr_write(), and 10.2 gave them the `apic` parameter. */
static bool apic_is_parameter;
static union {
	int (*current)(int index, u64 *value);
	int (*with_apic)(void *apic, int index, u64 *value);
} apic_msr_read;
static union {
	int (*current)(int index, u64 value);
	int (*with_apic)(void *apic, int index, u64 value);
} apic_msr_write;

/* public API from QEMU 10.1 */
static int (*read_memory_hwaddr)(u64 address, GByteArray *data, size_t size);
static int (*write_memory_hwaddr)(u64 address, GByteArray *data);
static void (*physical_memory_rw)(u64 address, void *data, u64 size, bool write); /* until QEMU 10.0 */
void die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fprintf(stderr, "model: %s\n", message);
	_exit(2);
}

static void *look_up_symbol(const char *name, const char **missing)
{
	void *symbol = dlsym(RTLD_DEFAULT, name);

	if (!symbol && !*missing)
		*missing = name;
	return symbol;
}

char *qemu_resolve_symbols(int interface)
{
	const bool renamed = interface >= INTERFACE_9_0;
	const char *missing = NULL;

	if (interface > INTERFACE_NEWEST)
		return g_strdup_printf("this QEMU has plugin interface %d; the model supports QEMU %s",
				       interface, SUPPORTED_RELEASES);
	interface_version = interface;
#define LOOK_UP(result, name, ...) qemu.name = look_up_symbol(#name, &missing);
	QEMU_FUNCTIONS(LOOK_UP)
	big_lock = look_up_symbol(renamed ? "bql_lock_impl" : "qemu_mutex_lock_iothread_impl", &missing);
	big_unlock = look_up_symbol(renamed ? "bql_unlock" : "qemu_mutex_unlock_iothread", &missing);
	big_locked = look_up_symbol(renamed ? "bql_locked" : "qemu_mutex_iothread_locked", &missing);
	if (interface >= INTERFACE_10_1) {
		read_memory_hwaddr = look_up_symbol("qemu_plugin_read_memory_hwaddr", &missing);
		write_memory_hwaddr = look_up_symbol("qemu_plugin_write_memory_hwaddr", &missing);
	} else {
		physical_memory_rw = look_up_symbol("cpu_physical_memory_rw", &missing);
	}
	apic_is_parameter = qemu_get_release() >= QEMU_RELEASE(10, 2);
	apic_msr_read.current = dlsym(RTLD_DEFAULT, "apic_msr_read");
	apic_msr_write.current = dlsym(RTLD_DEFAULT, "apic_msr_write");
	look_up_symbol("current_cpu", &missing);
	/* This symbol and the TCGCPUOps layout date from QEMU 7.2. */
	look_up_symbol("cpu_unwind_state_data", &missing);
	const int *icount = look_up_symbol("use_icount", &missing);

	if (!missing)
		return *icount ? g_strdup("the model does not work with -icount") : NULL;
	return g_strdup_printf(
		"this QEMU does not export %s; the model needs qemu-system-x86_64 %s, built with modules",
		missing, SUPPORTED_RELEASES);
}

void *qemu_get_current_cpu(void)
{
	static __thread void **current;

	if (!current)
		current = dlsym(RTLD_DEFAULT, "current_cpu");
	return *current;
}

void qemu_read_register(const struct qemu_cpu *cpu, enum gdb_register reg, void *value, size_t size)
{
	g_byte_array_set_size(cpu->scratch, 0);
	qemu.x86_cpu_gdb_read_register(cpu->object, cpu->scratch, reg);
	memcpy(value, cpu->scratch->data, MIN(size, cpu->scratch->len));
}

void qemu_read_physical(u64 address, void *data, size_t size)
{
	if (physical_memory_rw) {
		physical_memory_rw(address, data, size, false);
		return;
	}
	/* The array already has the length that QEMU sets, so `data` is not reallocated. */
	GByteArray *array = g_byte_array_new_take(data, size);

	read_memory_hwaddr(address, array, size);
	g_byte_array_free(array, FALSE);
}

void qemu_write_physical(u64 address, const void *data, size_t size)
{
	if (physical_memory_rw)
		physical_memory_rw(address, (void *)data, size, true);
	else
		write_memory_hwaddr(address, &(GByteArray){ .data = (u8 *)data, .len = size });
}

void qemu_leave_block(struct qemu_cpu *cpu)
{
	cpu->interrupted = false;
	qemu.cpu_loop_exit_noexc(cpu->object);
	__builtin_unreachable();
}

/* Acquires the big QEMU lock unless this thread holds it. Returns whether the caller must release it. */
static bool acquire_big_lock(void)
{
	if (big_locked())
		return false;
	big_lock(__FILE__, __LINE__);
	return true;
}

void qemu_request_interrupt(struct qemu_cpu *cpu, enum interrupt_request request)
{
	const bool acquired = acquire_big_lock();

	qemu.cpu_interrupt(cpu->object, request);
	cpu->interrupted = true;
	if (acquired)
		big_unlock();
}

void qemu_set_apic_base(u64 value)
{
	const bool acquired = acquire_big_lock();

	qemu.cpu_set_apic_base(qemu.cpu_get_current_apic(), value);
	if (acquired)
		big_unlock();
}

bool qemu_read_x2apic(u32 offset, u64 *value)
{
	if (!apic_msr_read.current)
		return false;

	const bool acquired = acquire_big_lock();
	const int index = offset >> 4;
	const int error = apic_is_parameter
				  ? apic_msr_read.with_apic(qemu.cpu_get_current_apic(), index, value)
				  : apic_msr_read.current(index, value);

	if (acquired)
		big_unlock();
	return !error;
}

void qemu_write_x2apic(u32 offset, u64 value)
{
	const bool acquired = acquire_big_lock();
	const int index = offset >> 4;

	if (!apic_msr_write.current ||
	    (apic_is_parameter ? apic_msr_write.with_apic(qemu.cpu_get_current_apic(), index, value)
			       : apic_msr_write.current(index, value)))
		die("this QEMU has no x2APIC, which APIC ids above 254 need");
	if (acquired)
		big_unlock();
}

struct cpuid qemu_get_cpuid(const struct qemu_cpu *cpu, u32 leaf, u32 subleaf)
{
	struct cpuid value = { 0 };

	qemu.cpu_x86_cpuid(cpu->regs, leaf, subleaf, &value.eax, &value.ebx, &value.ecx, &value.edx);
	return value;
}

size_t qemu_get_instruction_bytes(const void *insn, u8 *bytes, size_t capacity)
{
	const size_t size = MIN(qemu.qemu_plugin_insn_size(insn), capacity);

	qemu_copy_instruction(interface_version, qemu.qemu_plugin_insn_data, insn, bytes, size);
	return size;
}

void qemu_add_mmio_overlay(u64 address, u64 size, u64 (*read)(void *base, u64 offset, unsigned size),
			   void (*write)(void *base, u64 offset, u64 value, unsigned size), void *base)
{
	/* This is a MemoryRegionOps. All members but `read` and `write` default to 0. */
	void **ops = g_new0(void *, 16);
	void *region = g_malloc0(MEMORY_REGION_SIZE);

	ops[0] = read;
	ops[1] = write;
	qemu.memory_region_init_io(region, NULL, ops, base, "pmu-model", size);
	qemu.memory_region_add_subregion_overlap(qemu.get_system_memory(), address, region, OVERLAY_PRIORITY);
}
