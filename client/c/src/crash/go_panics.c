#include "crash/go_panics.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "crash/events.h"
#include "crash/panic_text.h"
#include "stack/walk.h"

static uintptr_t find_function(const sw_go_table *table, const char *name)
{
    sw_go_function function;
    for (size_t number = 0; number < table->function_count; number++) {
        if (sw_go_table_function(table, number, &function) && strcmp(function.name, name) == 0)
            return function.start;
    }
    return 0;
}

#if defined(__x86_64__) || defined(__aarch64__)

static sw_go_table go;

uintptr_t sw_go_rest_of_write;
void sw_go_write_detour(void);
void sw_go_exit_detour(void);
void sw_go_see_write(const uintptr_t *stack);
void sw_go_see_exit(const uintptr_t *stack, uintptr_t frame_pointer, uintptr_t return_address);

#ifdef __x86_64__

/* runtime.write1 loads its three arguments from the stack, and runtime.exit its one, for exit_group. */
static const uint8_t write_code[] = {0x48, 0x8b, 0x7c, 0x24, 0x08, 0x48, 0x8b,
                                     0x74, 0x24, 0x10, 0x8b, 0x54, 0x24, 0x18};
static const uint8_t exit_code[] = {0x8b, 0x7c, 0x24, 0x08, 0xb8, 0xe7, 0x00, 0x00, 0x00, 0x0f, 0x05, 0xc3};

static const uint8_t jump_code[] = {0x48, 0xb8, [10] = 0xff, 0xe0}; /* mov $detour, %rax; jmp *%rax */
#define JUMP_TARGET_AT 2

/* A goroutine's stack has no room for C, so each detour has one of its own, which one thread uses at a time while
 * others pass by. Go expects these two functions to keep no register but the frame pointer. */
__asm__(".macro sw_go_call function\n"
        "    .local \\function\\()_stack\n"
        "    .comm \\function\\()_stack, 65536, 32\n"
        "    .lcomm \\function\\()_busy, 4\n"
        "    lock btsl $0, \\function\\()_busy(%rip)\n"
        "    jc 1f\n"
        "    mov %rsp, %rbx\n"
        "    mov %rsp, %rdi\n"
        "    mov %rbp, %rsi\n"
        "    mov (%rsp), %rdx\n"
        "    lea \\function\\()_stack + 65536(%rip), %rsp\n"
        "    and $-16, %rsp\n"
        "    call \\function\n"
        "    mov %rbx, %rsp\n"
        "    movl $0, \\function\\()_busy(%rip)\n"
        ".endm\n"
        ".pushsection .text\n"
        ".hidden sw_go_write_detour, sw_go_exit_detour\n"
        ".globl sw_go_write_detour, sw_go_exit_detour\n"
        "sw_go_write_detour:\n"
        "    cmpq $2, 8(%rsp)\n"
        "    jne 1f\n"
        "    sw_go_call sw_go_see_write\n"
        "1:  mov 8(%rsp), %rdi\n"
        "    mov 16(%rsp), %rsi\n"
        "    mov 24(%rsp), %edx\n"
        "    jmp *sw_go_rest_of_write(%rip)\n"
        "sw_go_exit_detour:\n"
        "    cmpl $2, 8(%rsp)\n"
        "    jne 1f\n"
        "    sw_go_call sw_go_see_exit\n"
        "1:  mov 8(%rsp), %edi\n"
        "    mov $231, %eax\n"
        "    syscall\n"
        "    ret\n"
        ".popsection\n");

static void set_registers(ucontext_t *context, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
    context->uc_mcontext.gregs[REG_RBP] = (greg_t)fp;
}

#else

/* The same for arm64, where Go also expects the link register and x28 to be kept. */
static const uint32_t write_code[] = {0xf94007e0, 0xf9400be1, 0xb9801be2, 0xb27a03e8};
static const uint32_t exit_code[] = {0xb9800be0, 0xd2800bc8, 0xd4000001, 0xd65f03c0};

static const uint32_t jump_code[4] = {0x58000050, 0xd61f0200}; /* ldr x16, .+8; br x16 */
#define JUMP_TARGET_AT 8

/* hint 34 is bti c, which lets a jump land where branch targets are checked. */
__asm__(".macro sw_go_call function\n"
        "    .local \\function\\()_stack, \\function\\()_busy\n"
        "    .comm \\function\\()_stack, 65536, 32\n"
        "    .comm \\function\\()_busy, 4, 4\n"
        "    adrp x21, \\function\\()_busy\n"
        "    add x21, x21, :lo12:\\function\\()_busy\n"
        "    mov w1, 1\n"
        "2:  ldaxr w0, [x21]\n"
        "    cbnz w0, 1f\n"
        "    stxr w0, w1, [x21]\n"
        "    cbnz w0, 2b\n"
        "    mov x19, sp\n"
        "    mov x20, x30\n"
        "    mov x0, sp\n"
        "    mov x1, x29\n"
        "    mov x2, x30\n"
        "    adrp x3, \\function\\()_stack + 65536\n"
        "    add sp, x3, :lo12:\\function\\()_stack + 65536\n"
        "    bl \\function\n"
        "    mov sp, x19\n"
        "    mov x30, x20\n"
        "    stlr wzr, [x21]\n"
        ".endm\n"
        ".pushsection .text\n"
        ".balign 4\n"
        ".hidden sw_go_write_detour, sw_go_exit_detour\n"
        ".globl sw_go_write_detour, sw_go_exit_detour\n"
        "sw_go_write_detour:\n"
        "    hint 34\n"
        "    ldr x0, [sp, 8]\n"
        "    cmp x0, 2\n"
        "    b.ne 1f\n"
        "    sw_go_call sw_go_see_write\n"
        "1:  ldp x0, x1, [sp, 8]\n"
        "    ldrsw x2, [sp, 24]\n"
        "    mov x8, 64\n"
        "    adrp x16, sw_go_rest_of_write\n"
        "    ldr x16, [x16, :lo12:sw_go_rest_of_write]\n"
        "    ret x16\n"
        "sw_go_exit_detour:\n"
        "    hint 34\n"
        "    ldr w0, [sp, 8]\n"
        "    cmp w0, 2\n"
        "    b.ne 1f\n"
        "    sw_go_call sw_go_see_exit\n"
        "1:  ldrsw x0, [sp, 8]\n"
        "    mov x8, 94\n"
        "    svc 0\n"
        "    ret\n"
        ".popsection\n");

static void set_registers(ucontext_t *context, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    context->uc_mcontext.pc = pc;
    context->uc_mcontext.sp = sp;
    context->uc_mcontext.regs[SW_REGISTER_FP] = fp;
}

#endif

/* The arguments begin at the second word of `stack`. */
__attribute__((used)) void sw_go_see_write(const uintptr_t *stack)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the stack holds integers. */
    sw_panic_text_read_go((const char *)stack[2], (uint32_t)stack[3]);
}

/* The status is 2, as it also is after os.Exit(2) and SIGQUIT. */
__attribute__((used)) void sw_go_see_exit(const uintptr_t *stack, uintptr_t frame_pointer, uintptr_t return_address)
{
    ucontext_t context = {0};
    set_registers(&context, return_address - 1, (uintptr_t)stack + SW_CALL_BYTES, frame_pointer);
    sw_go_function caller;
    if (sw_crash_check_exit(&context, true) || !sw_go_table_find(&go, return_address - 1, &caller) ||
        strncmp(caller.name, "runtime.fatal", strlen("runtime.fatal")) != 0)
        return;
    sw_crash_note_panic(&context, return_address, true);
    sw_crash_confirm_panic(true);
}

/* The code stays executable throughout, so a refusal leaves it as it was. */
static void divert(uintptr_t function, const void *expected, size_t size, void (*detour)(void))
{
    uint8_t *code = (uint8_t *)function; /* NOLINT(performance-no-int-to-ptr): the table holds integers. */
    size_t into_page = function % (size_t)getpagesize();
    if (!code || memcmp(code, expected, size) != 0 ||
        mprotect(code - into_page, into_page + sizeof jump_code, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    memcpy(code, jump_code, sizeof jump_code);
    memcpy(code + JUMP_TARGET_AT, &detour, sizeof detour);
    __builtin___clear_cache((char *)code, (char *)code + sizeof jump_code);
    mprotect(code - into_page, into_page + sizeof jump_code, PROT_READ | PROT_EXEC);
}

static void divert_runtime(const sw_go_table *table)
{
    go = *table;
    uintptr_t write_function = find_function(table, "runtime.write1");
    sw_go_rest_of_write = write_function + sizeof write_code;
    divert(write_function, write_code, sizeof write_code, sw_go_write_detour);
    divert(find_function(table, "runtime.exit"), exit_code, sizeof exit_code, sw_go_exit_detour);
}

#else

static void divert_runtime(const sw_go_table *table)
{
    (void)table;
}

#endif

sw_go_runtime sw_go_panics_watch(void)
{
    sw_module_map *modules = sw_module_map_create(NULL);
    const sw_module *program = sw_module_map_find(modules, getauxval(AT_ENTRY));
    sw_go_runtime runtime = SW_GO_ABSENT;
    if (program && program->go.function_count)
        runtime = find_function(&program->go, "crosscall2") ? SW_GO_WITH_LIBC : SW_GO_WITHOUT_LIBC;
    if (runtime == SW_GO_WITH_LIBC && sw_crash_is_watching())
        divert_runtime(&program->go);
    sw_module_map_destroy(modules);
    return runtime;
}
