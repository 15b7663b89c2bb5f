# Functions of the shapes that compilers give. A label NAME.entry, NAME.exitN or NAME.tail marks where a probe belongs.
        .macro function name
        .globl \name
        .type \name, @function
\name:  .cfi_startproc
        .endm
        .text

        function plain
plain.entry:
        push %rbx
        call work@plt
        mov %eax, %ebx
        test %eax, %eax
plain.exit1:
        jne 1f
        xor %ebx, %ebx
2:      mov %ebx, %eax
        pop %rbx
        ret
1:      call work@plt
plain.exit2:
        jmp 2b
        .cfi_endproc

# The shape of libcuda's wrappers, built with -fcf-protection.
        function guarded
        endbr64
        sub $24, %rsp
        cmpl $0, flag(%rip)
guarded.entry:
        je 1f
        call work@plt
1:      call work@plt
guarded.exit1:
        add $24, %rsp
        ret
        .cfi_endproc

        function clobbering
clobbering.entry:
        mov %edi, %edi
        push %rbx
        call work@plt
clobbering.exit1:
        pop %rbx
        ret
        .cfi_endproc

# The push is passed again on every turn, and so is the jump before the end.
        function looping
looping.entry:
        xor %eax, %eax
1:      push %rdi
        call work@plt
        pop %rdi
        test %eax, %eax
        jne 1b
looping.exit1:
        ret
        .cfi_endproc

        function storing
storing.entry:
        push %rbx
        call work@plt
        test %eax, %eax
        js 1f
        mov %eax, (%rbx)
storing.exit1:
        pop %rbx
        ret
1:      ud2
        .cfi_endproc

        function dispatching
dispatching.entry:
        push %rbx
        mov 8(%rdi), %rax
        pop %rbx
dispatching.tail:
        jmp *%rax
        .cfi_endproc

# This pop leaves a word on the stack, so a return probe there would overwrite it.
        function unbalanced
unbalanced.entry:
        push %rbx
        push %rbp
        pop %rbp
        jmp *%rax
        .cfi_endproc

        function overlapping
        jmp 1f + 1
1:      mov $0xc3c3c3c3, %eax
        ret
        .cfi_endproc

# Answers with the field at 0x10 of what the field at 0x28 points to, after a check and through a call.
        function accessor
        test %rdi, %rdi
        je 1f
        push %rsi
        mov 0x28(%rdi), %rdi
        call 2f
        pop %rsi
        mov %eax, (%rsi)
1:      ret
2:      mov 0x10(%rdi), %eax
        ret
        .cfi_endproc

        .data
flag:   .long 0
        .section .note.GNU-stack, "", @progbits
