# Each function makes one call, whose return address is NAME_returns.
	.macro function name
	.globl \name, \name\()_returns
	.type \name, @function
\name:
	.cfi_startproc
	.endm
	.macro calls name
	call callee
\name\()_returns:
	ret
	.cfi_endproc
	.endm

	.text
callee:
	ret

	function passing
	mov $7, %edi
	lea 1(%rbx), %esi
	mov 8(%rsp), %edx
	mov %eax, %ecx		# Nothing keeps this.
	push %rax
	calls passing

	function changing
	mov %ebx, %edi
	mov (%rsp), %esi
	add $1, %ebx
	addl $1, (%rsp)
	mov $7, %edx
	idiv %ebp
	calls changing

	function joining
	mov $1, %edi
	test %eax, %eax
	je 1f
	mov $2, %edi
1:	mov $7, %esi
	calls joining

	function keeping
	sub $24, %rsp
	mov %edi, %ebx
	mov %esi, 8(%rsp)
	mov %edx, %ebp
	mov %ecx, (%rsp)
1:	test %eax, %eax
	je 2f
	xchg %eax, %ebp		# On one way round the loop, the third and fourth are lost.
	movb $0, 1(%rsp)
	jmp 1b
2:	calls keeping

	.section .note.GNU-stack, "", @progbits
