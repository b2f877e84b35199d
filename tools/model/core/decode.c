/* Classifies the instructions that Zydis decodes by cost, role, branch type and event. */
#include "model/core/decode.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <string.h>

#include "model/core/condition.h"
#include "model/guest.h"

#define OPCODE_MOV_TO_CR 0x22 /* in the 0F map */
#define OPCODE_MOVS	 0xa4 /* the byte form; the next opcode is the wider form */
#define OPCODE_STOS	 0xaa /* the byte form; the next opcode is the wider form */
#define OPCODE_IN_DX	 0xec /* the byte form; the next opcode is the wider form */
#define OPCODE_GROUP_3	 0xf6 /* the byte form; the next opcode is the wider form */
#define JCC_CONDITION	 BITS(3, 0)
#define MOD_REGISTER	 3

#define ANY_REP_PREFIX (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

/* Expands to the case labels of the packed and scalar, SSE and AVX forms of a floating-point operation. */
/* clang-format off */
#define CASE_FLOATING_POINT(name)                                       \
	case ZYDIS_MNEMONIC_##name##PS: case ZYDIS_MNEMONIC_V##name##PS: \
	case ZYDIS_MNEMONIC_##name##PD: case ZYDIS_MNEMONIC_V##name##PD: \
	case ZYDIS_MNEMONIC_##name##SS: case ZYDIS_MNEMONIC_V##name##SS: \
	case ZYDIS_MNEMONIC_##name##SD: case ZYDIS_MNEMONIC_V##name##SD
/* clang-format on */

/* The state of Zydis for one instruction. Operands are slow to decode, so they are decoded on demand. */
struct decoding {
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	ZydisDecodedInstruction instruction;
};

/* Every instruction takes at least one cycle, so no dependency chain runs faster than on a real core. */
struct cost {
	u8 cycles, ops;
};

static const struct cost SIMPLE = { 1, 1 }, MULTIPLY = { 3, 1 }, DIVIDE = { 20, 2 }, ATOMIC = { 18, 4 },
			 STRING = { 8, 4 }, PAUSE = { 64, 8 }, MICROCODED = { 80, 24 };

/* The microcoded instructions whose mnemonic alone determines their role. */
static const u8 microcoded_roles[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
	[ZYDIS_MNEMONIC_INT] = ROLE_SOFTWARE_INTERRUPT,
	[ZYDIS_MNEMONIC_INT3] = ROLE_SOFTWARE_INTERRUPT,
	[ZYDIS_MNEMONIC_INVLPG] = ROLE_FLUSH_TLB,
	[ZYDIS_MNEMONIC_XBEGIN] = ROLE_XBEGIN,
	[ZYDIS_MNEMONIC_XABORT] = ROLE_XABORT,
	[ZYDIS_MNEMONIC_XTEST] = ROLE_XTEST,
	[ZYDIS_MNEMONIC_CPUID] = ROLE_CPUID,
	[ZYDIS_MNEMONIC_RDMSR] = ROLE_RDMSR,
	[ZYDIS_MNEMONIC_WRMSR] = ROLE_WRMSR,
	[ZYDIS_MNEMONIC_RDPMC] = ROLE_RDPMC,
	[ZYDIS_MNEMONIC_RDTSC] = ROLE_RDTSC,
	[ZYDIS_MNEMONIC_RDTSCP] = ROLE_RDTSCP,
	[ZYDIS_MNEMONIC_HLT] = ROLE_HLT,
	[ZYDIS_MNEMONIC_MWAIT] = ROLE_MWAIT,
};

static void set_cost(struct insn *insn, struct cost cost)
{
	insn->cycles = cost.cycles;
	insn->ops = cost.ops;
}

static void set_microcoded(struct insn *insn, enum role role)
{
	insn->role = role;
	set_cost(insn, MICROCODED);
}

static void set_event(struct insn *insn, enum event event, unsigned amount)
{
	insn->event = event;
	insn->amount = amount;
}

static void set_far_branch(struct insn *insn)
{
	insn->branch = EV_FAR;
	set_cost(insn, MICROCODED);
}

/* Returns the last explicit operand. The instruction must have at least one. */
static ZydisDecodedOperand decode_last_operand(const struct decoding *decoding)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT_VISIBLE];
	const u8 count = decoding->instruction.operand_count_visible;

	ZydisDecoderDecodeOperands(&decoding->decoder, &decoding->context, &decoding->instruction, operands,
				   count);
	return operands[count - 1];
}

/* Returns the enum reg for the base or index register `reg`, or NO_REGISTER. */
static u8 convert_register(ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_NONE)
		return NO_REGISTER;
	return ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_IP ? RIP : ZydisRegisterGetId(reg);
}

static void classify_cache_control(const struct decoding *decoding, enum event event, struct insn *insn)
{
	const ZydisDecodedOperandMem memory = decode_last_operand(decoding).mem;

	insn->role = ROLE_CACHE_CONTROL;
	set_event(insn, event, 1);
	insn->operand.base = convert_register(memory.base);
	insn->operand.index = convert_register(memory.index);
	insn->operand.scale = memory.scale ? find_first_bit(memory.scale) : 0;
	insn->operand.displacement = decoding->instruction.raw.disp.value;
}

/* The last operand is a source, which has one element in a scalar form. An FMA is two operations. */
static void classify_floating_point(const struct decoding *decoding, enum event event, struct insn *insn)
{
	set_event(insn, event, decode_last_operand(decoding).element_count * (event == EV_FLOP_FMA ? 2 : 1));
	set_cost(insn, event == EV_FLOP_DIVIDE ? DIVIDE : MULTIPLY);
}

static void classify_conditional_branch(const ZydisDecodedInstruction *instruction, struct insn *insn)
{
	insn->branch = EV_COND_NOT_TAKEN;
	insn->operand.displacement = instruction->raw.imm[0].value.s;
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_LOOPE:
	case ZYDIS_MNEMONIC_LOOPNE:
	case ZYDIS_MNEMONIC_JCXZ:
	case ZYDIS_MNEMONIC_JECXZ:
	case ZYDIS_MNEMONIC_JRCXZ:
		return; /* is_condition_true() does not evaluate these. */
	case ZYDIS_MNEMONIC_LOOP:
		insn->condition = CONDITION_RCX_NOT_ZERO;
		break;
	default:
		insn->condition = instruction->opcode & JCC_CONDITION;
	}
	if (!insn->operand.displacement)
		insn->role = ROLE_BRANCH_TO_NEXT;
}

/* Classifies a JMP, CALL or RET. A near one gets the type `direct` or `indirect`. */
static void classify_unconditional_branch(const ZydisDecodedInstruction *instruction, enum event direct,
					  enum event indirect, struct insn *insn)
{
	if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) {
		set_far_branch(insn);
	} else if (instruction->raw.imm[0].is_relative) {
		insn->branch = direct;
		insn->operand.displacement = instruction->raw.imm[0].value.s;
	} else {
		insn->branch = indirect;
	}
}

static bool is_fast_string(const ZydisDecodedInstruction *instruction)
{
	return (instruction->opcode & ~1) == OPCODE_MOVS || (instruction->opcode & ~1) == OPCODE_STOS;
}

static void classify_by_category(const struct decoding *decoding, struct insn *insn)
{
	const ZydisDecodedInstruction *instruction = &decoding->instruction;

	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		classify_conditional_branch(instruction, insn);
		break;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSRET: /* This category includes RSM. */
		set_far_branch(insn);
		break;
	case ZYDIS_CATEGORY_STRINGOP:
	case ZYDIS_CATEGORY_IOSTRINGOP:
		insn->role = instruction->attributes & ANY_REP_PREFIX ? ROLE_REP_STRING : ROLE_NONE;
		if (insn->role == ROLE_REP_STRING && is_fast_string(instruction))
			set_event(insn, EV_FAST_STRING, 1);
		set_cost(insn, STRING);
		break;
	case ZYDIS_CATEGORY_IO:
		set_cost(insn, MICROCODED);
		if ((instruction->opcode & ~1) == OPCODE_IN_DX) {
			insn->role = ROLE_PORT_IN;
			insn->operand_size = MIN(instruction->operand_width / 8, sizeof(u32));
		}
		break;
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
		classify_cache_control(decoding, EV_PREFETCH, insn);
		break;
	case ZYDIS_CATEGORY_VFMA:
		classify_floating_point(decoding, EV_FLOP_FMA, insn);
		break;
	default:
		break;
	}
}

static bool is_test_of_memory_with_immediate(const ZydisDecodedInstruction *instruction)
{
	return (instruction->opcode & ~1) == OPCODE_GROUP_3 && instruction->raw.modrm.mod != MOD_REGISTER;
}

static void classify_by_mnemonic(const struct decoding *decoding, struct insn *insn)
{
	const ZydisDecodedInstruction *instruction = &decoding->instruction;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
		insn->role = is_test_of_memory_with_immediate(instruction) ? ROLE_NONE : ROLE_COMPARE;
		break;
	case ZYDIS_MNEMONIC_MUL:
	case ZYDIS_MNEMONIC_IMUL:
		set_cost(insn, MULTIPLY);
		break;
	case ZYDIS_MNEMONIC_DIV:
	case ZYDIS_MNEMONIC_IDIV:
		set_cost(insn, DIVIDE);
		break;
	case ZYDIS_MNEMONIC_PAUSE:
		set_cost(insn, PAUSE);
		break;
	case ZYDIS_MNEMONIC_MOV:
		if (instruction->opcode_map == ZYDIS_OPCODE_MAP_0F && instruction->opcode == OPCODE_MOV_TO_CR)
			set_microcoded(insn, ROLE_FLUSH_TLB);
		break;
	case ZYDIS_MNEMONIC_JMP:
		classify_unconditional_branch(instruction, EV_JUMP, EV_INDIRECT_JUMP, insn);
		break;
	case ZYDIS_MNEMONIC_CALL:
		classify_unconditional_branch(instruction, EV_CALL, EV_INDIRECT_CALL, insn);
		break;
	case ZYDIS_MNEMONIC_RET:
		classify_unconditional_branch(instruction, EV_RETURN, EV_RETURN, insn);
		break;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
		set_far_branch(insn);
		break;
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_XABORT: /* QEMU has no TSX, and may report no byte after the ModRM byte. */
		insn->length = instruction->length;
		break;
	case ZYDIS_MNEMONIC_XEND: /* Zydis lists it as a branch, but outside a transaction it faults. */
		break;
	case ZYDIS_MNEMONIC_CPUID:
		set_event(insn, EV_CPUID, 1);
		break;
	case ZYDIS_MNEMONIC_CLFLUSH:
	case ZYDIS_MNEMONIC_CLFLUSHOPT:
		classify_cache_control(decoding, EV_CLFLUSH, insn);
		break;
		/* clang-format off */
	CASE_FLOATING_POINT(ADD):
	CASE_FLOATING_POINT(SUB):
		classify_floating_point(decoding, EV_FLOP_ADD, insn);
		break;
	CASE_FLOATING_POINT(MUL):
		classify_floating_point(decoding, EV_FLOP_MULTIPLY, insn);
		break;
	CASE_FLOATING_POINT(DIV):
	CASE_FLOATING_POINT(SQRT):
		classify_floating_point(decoding, EV_FLOP_DIVIDE, insn);
		break;
	/* clang-format on */
	default:
		classify_by_category(decoding, insn);
	}
}

/* XCHG with a memory operand is locked even without a LOCK prefix. */
static bool is_locked(const ZydisDecodedInstruction *instruction)
{
	return (instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
	       (instruction->mnemonic == ZYDIS_MNEMONIC_XCHG &&
		(instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
		instruction->raw.modrm.mod != MOD_REGISTER);
}

void decode_instruction(const u8 *bytes, size_t length, enum code_size code_size, struct insn *insn)
{
	static const struct {
		ZydisMachineMode machine_mode;
		ZydisStackWidth stack_width;
	} modes[] = {
		[CODE_16] = { ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16 },
		[CODE_32] = { ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32 },
		[CODE_64] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
	};
	u8 padded[MAX_INSTRUCTION_LENGTH] = { 0 };
	struct decoding decoding;

	memset(insn, 0, sizeof(*insn));
	insn->length = length;
	insn->branch = insn->event = NO_EVENT;
	set_cost(insn, SIMPLE);

	memcpy(padded, bytes, length);
	ZydisDecoderInit(&decoding.decoder, modes[code_size].machine_mode, modes[code_size].stack_width);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoding.decoder, &decoding.context, padded,
						      sizeof(padded), &decoding.instruction)))
		return;
	if (microcoded_roles[decoding.instruction.mnemonic])
		set_microcoded(insn, microcoded_roles[decoding.instruction.mnemonic]);
	classify_by_mnemonic(&decoding, insn);
	if (is_locked(&decoding.instruction)) {
		set_event(insn, EV_LOCKED, 1);
		set_cost(insn, ATOMIC);
	}
}
