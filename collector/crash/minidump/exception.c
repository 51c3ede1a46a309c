/* Names a minidump's exception as its operating system does. */
#include <stdio.h>

#include "crash/minidump/reader.h"

#define REQUESTED "DUMP_REQUESTED"

typedef struct {
    uint32_t code;
    const char *name;
} named_code;

#define NAME_IN(table, code) name_in((table), SW_COUNT(table), (code))
#define NAME_AT(list, code) ((code) < SW_COUNT(list) ? (list)[code] : NULL)

static const char *name_in(const named_code *table, size_t count, uint32_t code)
{
    for (size_t i = 0; i < count; i++) {
        if (table[i].code == code)
            return table[i].name;
    }
    return NULL;
}

static const char *linux_reason(uint32_t signal, uint32_t code)
{
    static const named_code senders[] = {
        {0, "SI_USER"}, {0x80, "SI_KERNEL"}, {(uint32_t)-1, "SI_QUEUE"}, {(uint32_t)-6, "SI_TKILL"}};
    static const char *const faults[][9] = {
        [4] = {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC", "ILL_PRVREG", "ILL_COPROC",
               "ILL_BADSTK"},
        [5] = {"TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT"},
        [7] = {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"},
        [8] = {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND", "FPE_FLTRES", "FPE_FLTINV",
               "FPE_FLTSUB"},
        [11] = {"SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR", [7] = "SEGV_MTEAERR", "SEGV_MTESERR"},
        [31] = {"SYS_SECCOMP"},
    };
    /* Older writers leave the code at 0, whatever it was. */
    if (code == 0)
        return NULL;
    const char *fault = signal < SW_COUNT(faults) ? NAME_AT(faults[signal], code - 1) : NULL;
    return fault ? fault : NAME_IN(senders, code);
}

static const char *linux_signal(uint32_t code)
{
    static const char *const names[] = {
        NULL,        "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGBUS",
        "SIGFPE",    "SIGKILL", "SIGUSR1",   "SIGSEGV", "SIGUSR2",  "SIGPIPE", "SIGALRM", "SIGTERM",
        "SIGSTKFLT", "SIGCHLD", "SIGCONT",   "SIGSTOP", "SIGTSTP",  "SIGTTIN", "SIGTTOU", "SIGURG",
        "SIGXCPU",   "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO",   "SIGPWR",  "SIGSYS"};
    return code == UINT32_MAX ? REQUESTED : NAME_AT(names, code);
}

static const char *apple_exception(uint32_t code)
{
    static const char *const names[] = {NULL,
                                        "EXC_BAD_ACCESS",
                                        "EXC_BAD_INSTRUCTION",
                                        "EXC_ARITHMETIC",
                                        "EXC_EMULATION",
                                        "EXC_SOFTWARE",
                                        "EXC_BREAKPOINT",
                                        "EXC_SYSCALL",
                                        "EXC_MACH_SYSCALL",
                                        "EXC_RPC_ALERT",
                                        "EXC_CRASH",
                                        "EXC_RESOURCE",
                                        "EXC_GUARD"};
    static const named_code crashpad[] = {{0x43507378, REQUESTED}, {0x43506E78, "NSException"}};
    return code < SW_COUNT(names) ? names[code] : NAME_IN(crashpad, code);
}

static const char *apple_reason(uint32_t exception, uint32_t code)
{
    static const named_code bad_access[] = {{1, "KERN_INVALID_ADDRESS"}, {2, "KERN_PROTECTION_FAILURE"},
                                            {8, "KERN_NO_ACCESS"},       {9, "KERN_MEMORY_FAILURE"},
                                            {10, "KERN_MEMORY_ERROR"},   {13, "EXC_I386_GPFLT"},
                                            {50, "KERN_CODESIGN_ERROR"}};
    static const named_code software[] = {{0x10000, "SIGSYS"}, {0x10001, "SIGPIPE"}, {0x10002, "SIGABRT"}};
    if (exception == 1)
        return NAME_IN(bad_access, code);
    return exception == 5 ? NAME_IN(software, code) : NULL;
}

/* The first parameter of __fastfail, as winnt.h names it. */
static sw_slice fast_fail_name(sw_minidump_reader *in, uint64_t code)
{
    static const char *const names[] = {"LEGACY_GS_VIOLATION",
                                        "VTGUARD_CHECK_FAILURE",
                                        "STACK_COOKIE_CHECK_FAILURE",
                                        "CORRUPT_LIST_ENTRY",
                                        "INCORRECT_STACK",
                                        "INVALID_ARG",
                                        "GS_COOKIE_INIT",
                                        "FATAL_APP_EXIT",
                                        "RANGE_CHECK_FAILURE",
                                        "UNSAFE_REGISTRY_ACCESS",
                                        "GUARD_ICALL_CHECK_FAILURE",
                                        "GUARD_WRITE_CHECK_FAILURE",
                                        "INVALID_FIBER_SWITCH",
                                        "INVALID_SET_OF_CONTEXT",
                                        "INVALID_REFERENCE_COUNT",
                                        [18] = "INVALID_JUMP_BUFFER",
                                        "MRDATA_MODIFIED",
                                        "CERTIFICATION_FAILURE",
                                        "INVALID_EXCEPTION_CHAIN",
                                        "CRYPTO_LIBRARY",
                                        "INVALID_CALL_IN_DLL_CALLOUT",
                                        "INVALID_IMAGE_BASE",
                                        "DLOAD_PROTECTION_FAILURE",
                                        "UNSAFE_EXTENSION_CALL",
                                        "DEPRECATED_SERVICE_INVOKED",
                                        "INVALID_BUFFER_ACCESS",
                                        "INVALID_BALANCED_TREE",
                                        "INVALID_NEXT_THREAD",
                                        "GUARD_ICALL_CHECK_SUPPRESSED",
                                        "APCS_DISABLED",
                                        "INVALID_IDLE_STATE",
                                        "MRDATA_PROTECTION_FAILURE",
                                        "UNEXPECTED_HEAP_EXCEPTION",
                                        "INVALID_LOCK_STATE",
                                        "GUARD_JUMPTABLE",
                                        "INVALID_LONGJUMP_TARGET",
                                        "INVALID_DISPATCH_CONTEXT",
                                        "INVALID_THREAD",
                                        "INVALID_SYSCALL_NUMBER",
                                        "INVALID_FILE_OPERATION",
                                        "LPAC_ACCESS_DENIED",
                                        "GUARD_SS_FAILURE",
                                        "LOADER_CONTINUITY_FAILURE",
                                        "GUARD_EXPORT_SUPPRESSION_FAILURE",
                                        "INVALID_CONTROL_STACK",
                                        "SET_CONTEXT_DENIED",
                                        "INVALID_IAT",
                                        "HEAP_METADATA_CORRUPTION",
                                        "PAYLOAD_RESTRICTION_VIOLATION",
                                        "LOW_LABEL_ACCESS_DENIED",
                                        "ENCLAVE_CALL_FAILURE",
                                        "UNHANDLED_LSS_EXCEPTON",
                                        "ADMINLESS_ACCESS_DENIED",
                                        "UNEXPECTED_CALL",
                                        "CONTROL_INVALID_RETURN_ADDRESS",
                                        "UNEXPECTED_HOST_BEHAVIOR",
                                        "FLAGS_CORRUPTION",
                                        "VEH_CORRUPTION",
                                        "ETW_CORRUPTION",
                                        "RIO_ABORT",
                                        "INVALID_PFN",
                                        "GUARD_ICALL_CHECK_FAILURE_XFG",
                                        "CAST_GUARD",
                                        "HOST_VISIBILITY_CHANGE",
                                        "KERNEL_CET_SHADOW_STACK_ASSIST",
                                        "PATCH_CALLBACK_FAILED",
                                        "NTDLL_PATCH_FAILED",
                                        "INVALID_FLS_DATA"};
    char text[64];
    const char *name = NAME_AT(names, code);
    if (name)
        snprintf(text, sizeof text, "FAST_FAIL_%s", name);
    else
        snprintf(text, sizeof text, "FAST_FAIL_%u", (unsigned)code);
    return sw_minidump_keep(in, sw_text(text));
}

#define FAST_FAIL 0xC0000409
#define ACCESS_VIOLATION 0xC0000005
#define IN_PAGE_ERROR 0xC0000006

static const char *windows_exception(sw_minidump *dump, sw_slice stream)
{
    static const named_code names[] = {
        {0x0517A7ED, REQUESTED},
        {0x40000015, "STATUS_FATAL_APP_EXIT"},
        {0x80000001, "EXCEPTION_GUARD_PAGE"},
        {0x80000002, "EXCEPTION_DATATYPE_MISALIGNMENT"},
        {0x80000003, "EXCEPTION_BREAKPOINT"},
        {0x80000004, "EXCEPTION_SINGLE_STEP"},
        {ACCESS_VIOLATION, "EXCEPTION_ACCESS_VIOLATION"},
        {IN_PAGE_ERROR, "EXCEPTION_IN_PAGE_ERROR"},
        {0xC0000008, "EXCEPTION_INVALID_HANDLE"},
        {0xC000000D, "STATUS_INVALID_PARAMETER"},
        {0xC000001D, "EXCEPTION_ILLEGAL_INSTRUCTION"},
        {0xC0000025, "EXCEPTION_NONCONTINUABLE_EXCEPTION"},
        {0xC000008C, "EXCEPTION_BOUNDS_EXCEEDED"},
        {0xC000008E, "EXCEPTION_FLT_DIVIDE_BY_ZERO"},
        {0xC0000090, "EXCEPTION_FLT_INVALID_OPERATION"},
        {0xC0000091, "EXCEPTION_FLT_OVERFLOW"},
        {0xC0000094, "EXCEPTION_INT_DIVIDE_BY_ZERO"},
        {0xC0000095, "EXCEPTION_INT_OVERFLOW"},
        {0xC0000096, "EXCEPTION_PRIV_INSTRUCTION"},
        {0xC00000FD, "EXCEPTION_STACK_OVERFLOW"},
        {0xC0000374, "EXCEPTION_HEAP_CORRUPTION"},
        {FAST_FAIL, "EXCEPTION_STACK_BUFFER_OVERRUN"},
        {0xE0000008, "EXCEPTION_OUT_OF_MEMORY"},
        {0xE06D7363, "Unhandled C++ Exception"},
    };
    static const named_code accesses[] = {{0, "EXCEPTION_ACCESS_VIOLATION_READ"},
                                          {1, "EXCEPTION_ACCESS_VIOLATION_WRITE"},
                                          {8, "EXCEPTION_ACCESS_VIOLATION_EXEC"}};
    /* The exception's own address is the instruction's. Two parameters say what it did, and where. */
    bool has_access =
        (dump->code == ACCESS_VIOLATION || dump->code == IN_PAGE_ERROR) && sw_number_at(stream, 32, 4) > 1;
    if (has_access)
        dump->address = sw_number_at(stream, 48, 8);
    const char *access =
        has_access && dump->code == ACCESS_VIOLATION ? NAME_IN(accesses, (uint32_t)sw_number_at(stream, 40, 4)) : NULL;
    return access ? access : NAME_IN(names, dump->code);
}

void sw_minidump_read_exception(sw_minidump_reader *in, sw_slice stream)
{
    sw_minidump *dump = in->dump;
    dump->has_exception = stream.size > 0;
    dump->code = (uint32_t)sw_number_at(stream, 8, 4);
    dump->address = sw_number_at(stream, 24, 8);
    uint32_t detail = (uint32_t)sw_number_at(stream, 12, 4);

    const char *name = NULL;
    const char *reason = NULL;
    if (!dump->has_exception) {
        name = REQUESTED;
    } else if (in->os == SW_OS_LINUX) {
        name = linux_signal(dump->code);
        reason = linux_reason(dump->code, detail);
    } else if (in->os == SW_OS_APPLE) {
        name = apple_exception(dump->code);
        reason = apple_reason(dump->code, detail);
    } else if (in->os == SW_OS_WINDOWS) {
        name = windows_exception(dump, stream);
    }
    char digits[sizeof "0x12345678"];
    snprintf(digits, sizeof digits, "0x%08x", dump->code);
    dump->signal = name ? sw_text(name) : sw_minidump_keep(in, sw_text(digits));
    /* Every fast fail has the code of a buffer overrun, which few of them are. */
    if (in->os == SW_OS_WINDOWS && dump->code == FAST_FAIL && sw_number_at(stream, 32, 4) > 0)
        dump->signal = fast_fail_name(in, sw_number_at(stream, 40, 4));
    dump->reason = sw_text(reason ? reason : "");
}
