/*
 * Implements the plugin's entry point, which parses the arguments and instruments each block as QEMU
 * translates it.
 */
#include <string.h>

#include "model/core/delivery.h"
#include "model/core/intercept.h"
#include "model/core/stream.h"
#include "model/machine/apic.h"
#include "model/machine/machine.h"
#include "model/qemu/qemu.h"

#define EXPORT __attribute__((visibility("default")))

#define MAX_BLOCK_INSTRUCTIONS 512

EXPORT int qemu_plugin_version;
EXPORT int qemu_plugin_install(u64 id, const struct qemu_info *info, int argc, char **argv);

static struct settings settings;

__attribute__((constructor)) static void set_plugin_version(void)
{
	qemu_plugin_version = qemu_get_plugin_version();
}

static void on_system_reset(void *unused)
{
	(void)unused;
	machine_reset();
}

static void install_machine_hooks(void *object, void *unused)
{
	(void)object;
	(void)unused;
	apic_install_overlays();
	qemu.qemu_register_reset(on_system_reset, NULL);
}

/* Attaches the model at the first translation, because QEMU's CPUs do not exist when the plugin is loaded. */
static void attach_model(void)
{
	static const struct cpu_hooks hooks = { on_exception, on_interrupt, on_unwound };
	static gsize attached;

	if (!g_once_init_enter(&attached))
		return;
	machine_create(&settings);
	qemu_hook_cpus(&hooks);
	qemu.async_run_on_cpu(qemu_get_current_cpu(), install_machine_hooks, NULL);
	g_once_init_leave(&attached, true);
}

static enum code_size get_code_size(const struct cpu *cpu)
{
	const u32 hflags = cpu->qemu->state->hflags;

	return hflags & HF_CS64 ? CODE_64 : hflags & HF_CS32 ? CODE_32 : CODE_16;
}

static void on_translate(void *first_argument, void *second_argument)
{
	void *tb = qemu_get_translated_block(qemu_plugin_version, first_argument, second_argument);
	const size_t count = qemu.qemu_plugin_tb_n_insns(tb);
	struct insn insns[MAX_BLOCK_INSTRUCTIONS];
	bool has_tsx = false;

	attach_model();
	const struct cpu *cpu = machine_get_current_cpu();
	const unsigned variant = stream_get_variant(cpu);

	for (size_t i = 0; i < count; i++) {
		void *handle = qemu.qemu_plugin_tb_get_insn(tb, i);
		u8 bytes[MAX_INSTRUCTION_LENGTH];
		const size_t length = qemu_get_instruction_bytes(handle, bytes, sizeof(bytes));

		decode_instruction(bytes, length, get_code_size(cpu), &insns[i]);
		has_tsx |= insns[i].role == ROLE_XBEGIN || insns[i].role == ROLE_XABORT;
		if (is_intercepted(&insns[i], variant & VARIANT_COUNTED))
			qemu.qemu_plugin_register_vcpu_insn_exec_cb(handle, on_intercept,
								    CALLBACK_WRITES_REGISTERS,
								    intercept_make_data(&insns[i], i));
		if (variant & VARIANT_MEMORY)
			qemu.qemu_plugin_register_vcpu_mem_cb(handle, on_access, CALLBACK_NO_REGISTERS,
							      MEMORY_READS_AND_WRITES, GSIZE_TO_POINTER(i));
	}
	/* TSX emulation needs single-stepping, so a TSX instruction also starts the instrumentation. */
	if ((variant & VARIANT_COUNTED) || has_tsx)
		qemu.qemu_plugin_register_vcpu_tb_exec_cb(
			tb, on_block, CALLBACK_NO_REGISTERS,
			(void *)block_intern(qemu.qemu_plugin_tb_vaddr(tb), insns, count));
}

int qemu_plugin_install(u64 id, const struct qemu_info *info, int argc, char **argv)
{
	if (!info->system_emulation || strcmp(info->target, "x86_64") != 0)
		die("the model needs qemu-system-x86_64");
	if (info->max_cpus != info->cpus)
		die("CPUs cannot be added later: leave maxcpus out of -smp");

	g_autofree const char **arguments = g_new0(const char *, argc + 1);

	for (int i = 0; i < argc; i++)
		arguments[i] = argv[i];
	const char *error = settings_parse(arguments, info->cpus, &settings);

	if (!error)
		error = qemu_resolve_symbols(info->interface);
	if (error)
		die("%s", error);
	qemu.qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate, NULL);
	return 0;
}
