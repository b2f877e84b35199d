/* Tests the classification of instructions and blocks. The instruction bytes were assembled with NASM. */
#include "case.h"

#include <glib.h>
#include <string.h>

#include "model/core/block.h"
#include "model/core/condition.h"
#include "model/guest.h"

#define DECODE(text) decode_bytes((const u8 *)(text), sizeof(text) - 1)

static struct insn decode_bytes(const u8 *bytes, size_t length)
{
	struct insn insn;

	decode_instruction(bytes, length, CODE_64, &insn);
	return insn;
}

CASE(classifies_branch_types)
{
	assert_int_equal(DECODE("\x75\xfb").branch, EV_COND_NOT_TAKEN);		/* jnz */
	assert_int_equal(DECODE("\x0f\x84\0\1\0\0").branch, EV_COND_NOT_TAKEN); /* jz near */
	assert_int_equal(DECODE("\xe2\xfe").branch, EV_COND_NOT_TAKEN);		/* loop */
	assert_int_equal(DECODE("\xeb\0").branch, EV_JUMP);
	assert_int_equal(DECODE("\x3e\x41\xff\xe3").branch, EV_INDIRECT_JUMP); /* notrack jmp r11 */
	assert_int_equal(DECODE("\xe8\0\0\0\0").branch, EV_CALL);
	assert_int_equal(DECODE("\xff\x10").branch, EV_INDIRECT_CALL); /* call [rax] */
	assert_int_equal(DECODE("\xf3\xc3").branch, EV_RETURN);	       /* rep ret */
	assert_int_equal(DECODE("\x48\xcf").branch, EV_FAR);	       /* iretq */
	assert_int_equal(DECODE("\x0f\x05").branch, EV_FAR);	       /* syscall */
	assert_int_equal(DECODE("\xff\x28").branch, EV_FAR);	       /* jmp far [rax] */
	assert_int_equal(DECODE("\xff\x30").branch, NO_EVENT);	       /* push qword [rax] */
	assert_int_equal(DECODE("\xc5\xf8\x77").branch, NO_EVENT);     /* vzeroupper, with Jcc's opcode */
}

CASE(decodes_rex_and_vex_as_opcodes_outside_long_mode)
{
	struct insn insn;

	decode_instruction((const u8 *)"\x48", 1, CODE_32, &insn); /* dec eax */
	assert_int_equal(insn.branch, NO_EVENT);
	decode_instruction((const u8 *)"\xc5\x05", 2, CODE_16, &insn); /* lds ax, [di] */
	assert_int_equal(insn.branch, NO_EVENT);
}

CASE(classifies_roles_and_port_sizes)
{
	assert_int_equal(DECODE("\xec").operand_size, 1);	       /* in al, dx */
	assert_int_equal(DECODE("\x66\xed").operand_size, 2);	       /* in ax, dx */
	assert_int_equal(DECODE("\xed").operand_size, 4);	       /* in eax, dx */
	assert_int_equal(DECODE("\xe4\x60").role, ROLE_NONE);	       /* in al, 0x60 */
	assert_int_equal(DECODE("\x0f\x22\xd8").role, ROLE_FLUSH_TLB); /* mov cr3, rax */
	assert_int_equal(DECODE("\x0f\x20\xd8").role, ROLE_NONE);      /* mov rax, cr3 */
	assert_int_equal(DECODE("\xf3\xaa").role, ROLE_REP_STRING);    /* rep stosb */
	assert_int_equal(DECODE("\x74\0").role, ROLE_BRANCH_TO_NEXT);  /* jz $ + 2 */
	assert_int_equal(DECODE("\x0f\x01\xd5").branch, NO_EVENT);     /* xend */
}

CASE(fuses_test_unless_it_has_a_memory_operand_and_an_immediate)
{
	assert_int_equal(DECODE("\xf6\xc1\x01").role, ROLE_COMPARE);	     /* test cl, 1 */
	assert_int_equal(DECODE("\x48\xf7\xc1\1\0\0\0").role, ROLE_COMPARE); /* test rcx, 1 */
	assert_int_equal(DECODE("\x85\x03").role, ROLE_COMPARE);	     /* test [rbx], eax */
	assert_int_equal(DECODE("\xf6\x03\x01").role, ROLE_NONE);	     /* test byte [rbx], 1 */
}

CASE(detects_fast_strings)
{
	assert_int_equal(DECODE("\xf3\xaa").event, EV_FAST_STRING);	/* rep stosb */
	assert_int_equal(DECODE("\xf3\x48\xa5").event, EV_FAST_STRING); /* rep movsq */
	assert_int_equal(DECODE("\xa4").event, NO_EVENT);		/* movsb */
	assert_int_equal(DECODE("\xf3\xa6").event, NO_EVENT);		/* repe cmpsb */
}

CASE(detects_locked_instructions)
{
	assert_int_equal(DECODE("\xf0\x48\x01\x03").event, EV_LOCKED); /* lock add [rbx], rax */
	assert_int_equal(DECODE("\x87\x03").event, EV_LOCKED);	       /* xchg [rbx], eax */
	assert_int_equal(DECODE("\x87\xcb").event, NO_EVENT);	       /* xchg ebx, ecx */
}

CASE(counts_flops_by_element)
{
	assert_int_equal(DECODE("\x0f\x58\xc1").amount, 4);	     /* addps */
	assert_int_equal(DECODE("\x66\x0f\x59\xc1").amount, 2);	     /* mulpd */
	assert_int_equal(DECODE("\xf2\x0f\x5e\xc1").amount, 1);	     /* divsd */
	assert_int_equal(DECODE("\xc5\xfc\x58\xc1").amount, 8);	     /* vaddps ymm */
	assert_int_equal(DECODE("\xc4\xe2\x7d\xb8\xc1").amount, 16); /* vfmadd231ps ymm */
	assert_int_equal(DECODE("\xc4\xe2\xf9\xb9\xc1").amount, 2);  /* vfmadd231sd */
}

static void expect_operand(struct insn insn, u8 base, u8 index, u8 scale, s32 displacement)
{
	assert_int_equal(insn.role, ROLE_CACHE_CONTROL);
	assert_int_equal(insn.operand.base, base);
	assert_int_equal(insn.operand.index, index);
	assert_int_equal(insn.operand.scale, scale);
	assert_int_equal(insn.operand.displacement, displacement);
}

CASE(decodes_clflush_operand)
{
	expect_operand(DECODE("\x0f\xae\x7e\xc0"), RSI, NO_REGISTER, 0, -64);
	expect_operand(DECODE("\x43\x0f\xae\x7c\xe5\x08"), R13, R12, 3, 8);
	expect_operand(DECODE("\x0f\xae\x3c\x24"), RSP, NO_REGISTER, 0, 0);
	expect_operand(DECODE("\x0f\xae\x3d\0\1\0\0"), RIP, NO_REGISTER, 0, 256);
	expect_operand(DECODE("\x0f\xae\x3c\x25\0\1\0\0"), NO_REGISTER, NO_REGISTER, 0, 256);
	assert_int_equal(DECODE("\x0f\xae\xf8").event, NO_EVENT); /* sfence */
}

CASE(extends_truncated_xbegin)
{
	assert_int_equal(DECODE("\xc7\xf8").length, 6);
	assert_int_equal(DECODE("\xc7\xf8\1\0\0\0").length, 6);
	assert_int_equal(DECODE("\xc7\xc0\1\0\0\0").role, ROLE_NONE); /* mov eax, 1 */
}

CASE(evaluates_condition_codes)
{
	enum { BELOW = 2, EQUAL = 4, ABOVE = 7, LESS = 12, GREATER = 15 };

	for (int a = INT8_MIN; a <= INT8_MAX; a++) {
		for (int b = INT8_MIN; b <= INT8_MAX; b++) {
			const int8_t difference = (int8_t)(a - b);
			const u64 flags = ((u8)a < (u8)b) | (a == b) << 6 | (difference < 0) << 7 |
					  (difference != a - b) << 11;

			assert_int_equal(is_condition_true(BELOW, flags, 0), (u8)a < (u8)b);
			assert_int_equal(is_condition_true(EQUAL, flags, 0), a == b);
			assert_int_equal(is_condition_true(ABOVE, flags, 0), (u8)a > (u8)b);
			assert_int_equal(is_condition_true(LESS, flags, 0), a < b);
			assert_int_equal(is_condition_true(GREATER, flags, 0), a > b);
		}
	}
}

/* The timeline relies on this invariant to compute the deadline of other events from cycles alone. */
CASE(bounds_ops_by_cycles)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (unsigned iteration = 0; iteration < 300000; iteration++) {
		u8 bytes[MAX_INSTRUCTION_LENGTH];

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = g_rand_int_range(random, 0, 4) ? g_rand_int(random) : 0x0f;
		const struct insn insn = decode_bytes(bytes, g_rand_int_range(random, 1, sizeof(bytes) + 1));

		assert_in_range(insn.ops, 1, insn.cycles);
	}
}

CASE(sums_and_interns_blocks)
{
	const struct insn loop[] = { DECODE("\x48\xff\xc9"), DECODE("\x85\xc9"), DECODE("\x75\xf9") };
	const struct block *block = block_intern(0x1000, loop, ARRAY_SIZE(loop));

	assert_int_equal(block->common[EV_INSTRUCTIONS], 3);
	assert_true(block->loops && block->fused);
	assert_ptr_equal(block_intern(0x1000, loop, ARRAY_SIZE(loop)), block);
	assert_false(block_intern(0x1003, loop + 1, 2)->loops);
	assert_true(block_intern(0x1ff9, loop, ARRAY_SIZE(loop))->may_exit_early);
}
