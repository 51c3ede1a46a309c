#include "base/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/imports.h"

#ifdef __aarch64__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE AUDIT_ARCH_X86_64
#endif

/* The first so many must succeed. */
#define ESSENTIAL_CALL_COUNT 4
static const uint32_t own_calls[] = {SYS_rt_sigreturn,
                                     SYS_rt_sigprocmask,
                                     SYS_getpid,
                                     SYS_gettid,
                                     SYS_getppid,
                                     SYS_clock_gettime,
                                     SYS_clock_nanosleep,
                                     SYS_nanosleep,
                                     SYS_futex,
                                     SYS_prctl,
                                     SYS_timer_create,
                                     SYS_timer_settime,
                                     SYS_timer_delete,
                                     SYS_getrandom,
                                     SYS_mmap,
                                     SYS_mprotect,
                                     SYS_mremap,
                                     SYS_munmap,
                                     SYS_brk,
                                     SYS_sigaltstack,
                                     SYS_rt_sigaction,
                                     SYS_tgkill,
                                     SYS_rt_tgsigqueueinfo,
                                     SYS_waitid,
                                     SYS_openat,
                                     SYS_newfstatat,
                                     SYS_getdents64,
                                     SYS_pread64,
                                     SYS_close};

static atomic_bool forbids;
static void (*withdraw_library)(void);

/* It takes any number of words, which these processors pass as they would a fixed number. */
static int (*original_prctl)(int, long, long, long, long);

static bool holds(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

/* Runs the filter. One that looks at more than the call's number and the architecture is taken to kill. */
static uint32_t action_for(const struct sock_fprog *filter, uint32_t number)
{
    uint32_t value = 0;
    for (size_t at = 0; at < filter->len; at++) {
        const struct sock_filter *step = &filter->filter[at];
        if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k <= offsetof(struct seccomp_data, arch))
            value = step->k == offsetof(struct seccomp_data, nr) ? number : ARCHITECTURE;
        else if (step->code == (BPF_JMP | BPF_JA))
            at += step->k;
        else if (BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K)
            at += holds(step, value) ? step->jt : step->jf;
        else if (step->code == (BPF_RET | BPF_K))
            return step->k & SECCOMP_RET_ACTION_FULL;
        else
            break;
    }
    return SECCOMP_RET_KILL_PROCESS;
}

bool sw_seccomp_filter_is_harmless(const struct sock_fprog *filter)
{
    for (size_t at = 0; at < sizeof own_calls / sizeof *own_calls; at++) {
        uint32_t action = action_for(filter, own_calls[at]);
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG &&
            (action != SECCOMP_RET_ERRNO || at < ESSENTIAL_CALL_COUNT))
            return false;
    }
    return true;
}

/* Programs probe for seccomp by giving no filter. */
static void consider(bool is_strict, long argument)
{
    const struct sock_fprog *filter = (const struct sock_fprog *)argument; /* NOLINT(performance-no-int-to-ptr) */
    if (!is_strict && (!filter || !filter->filter || sw_seccomp_filter_is_harmless(filter)))
        return;
    int host_errno = errno;
    if (!forbids)
        withdraw_library();
    forbids = true;
    errno = host_errno;
}

void sw_seccomp_note_call(long number, long first, long second, long third)
{
    if (!withdraw_library)
        return;
    /* They also probe with flags that strict mode does not take. */
    bool is_strict = (unsigned)first == SECCOMP_SET_MODE_STRICT && !(unsigned)second;
    if (number == SYS_seccomp && (is_strict || (unsigned)first == SECCOMP_SET_MODE_FILTER))
        consider(is_strict, third);
    if (number == SYS_prctl && (int)first == PR_SET_SECCOMP)
        consider((unsigned)second == SECCOMP_MODE_STRICT, third);
}

static int hooked_prctl(int option, long second, long third, long fourth, long fifth)
{
    if (option == PR_SET_SECCOMP)
        consider((unsigned)second == SECCOMP_MODE_STRICT, third);
    return original_prctl(option, second, third, fourth, fifth);
}

void sw_seccomp_watch(void (*withdraw)(void))
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(prctl)};
    withdraw_library = withdraw;
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}

bool sw_seccomp_forbids(void)
{
    return forbids;
}
