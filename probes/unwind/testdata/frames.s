# Functions with each kind of unwind rule, and the stack that they would leave. It is never run.
	.macro begin name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	nop
	.endm
	.macro end name
	nop
after_\name:
	.cfi_endproc
	.size \name, . - \name
	.endm

	.text
	begin _start
	.cfi_undefined rip
	end _start

	begin framed
	.cfi_def_cfa rbp, 16
	end framed

	begin realigned
	.cfi_escape 0x0f, 3, 0x76, 0x78, 0x06	# The frame's address lies at rbp - 8,
	.cfi_escape 0x10, 6, 2, 0x76, 0		# and the caller's rbp at rbp.
	end realigned

	begin inner
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	.cfi_remember_state
	nop
	.cfi_def_cfa_offset 8
	.cfi_restore rbp
	nop
	.cfi_restore_state
	.globl stands
stands:
	end inner

	.data
	.globl stack
stack:	.quad 1f, after_realigned
	.quad 0, 2f
1:	.quad 3f, 0, 0, after_framed
2:	.quad 0
3:	.quad 0, after__start

	.section .note.GNU-stack, "", @progbits
