/* Stacks that a file gives as bare addresses, beside a list of what was mapped where.
 *
 * The collector stores each address as a module and an offset, for symbols to name later. `push` runs the same readers
 * with the machine's own binaries at hand (sw_local_code), and gets names and unwound stacks at once. */
#pragma once

#include "base/key_set.h"
#include "model/recording.h"

typedef enum {
    SW_CODE_IN_FILE,
    SW_CODE_IN_KERNEL,
    SW_CODE_COMPILED_AT_RUN_TIME,
} sw_code_kind;

/* What a mapping holds. Its text is the recording's. */
typedef struct {
    uint64_t inode;          /* 0 if unknown, as is the next */
    uint64_t generation;     /* tells apart the files that have had one inode */
    uint64_t kernel_address; /* of the symbol `_text`; only for the kernel itself */
    sw_id path;
    sw_id build_id;
    uint64_t kind; /* sw_code_kind; this wide so that the struct has no padding */
} sw_code_file;

typedef struct {
    uint64_t bias; /* an address plus this is its offset in the file */
    uint32_t file; /* from sw_native_stacks_add_file; 0 where nothing is mapped */
} sw_code_mapping;

/* A process's mappings at one moment. It never changes, so a child may share its parent's. NULL is empty. */
typedef struct sw_address_space sw_address_space;

sw_code_mapping sw_address_space_find(const sw_address_space *space, uint64_t address);

typedef struct {
    uint64_t address;
    bool is_return; /* it follows a call. Otherwise the thread was stopped there */
    bool in_kernel;
} sw_native_frame;

/* A thread's registers and the top of its stack. */
typedef struct {
    bool is_arm64;          /* otherwise x86-64 */
    uint64_t registers[33]; /* by their DWARF numbers */
    sw_slice bytes;         /* from the stack pointer on */
} sw_copied_stack;

typedef SW_VEC(sw_id) sw_code_frame_ids;
typedef struct sw_native_stacks sw_native_stacks;

/* Each reports a lack of memory with sw_recording_fail. */
typedef struct sw_local_code {
    /* Appends the code frames that `bare` stands for, outermost first; or none. */
    void (*name)(struct sw_local_code *self, sw_native_stacks *stacks, uint32_t file, sw_native_frame frame,
                 sw_code_frame bare, sw_code_frame_ids *named);
    /* Appends the callers to `stacks->frames`. False unless the outermost was reached. */
    bool (*unwind)(struct sw_local_code *self, sw_native_stacks *stacks, const sw_copied_stack *copy);
} sw_local_code;

/* Start with the first two members. A lack of memory fails the recording. */
struct sw_native_stacks {
    sw_recording *recording;
    sw_local_code *local; /* or NULL */

    /* The stack that is being made. */
    const sw_address_space *user;
    const sw_address_space *kernel;
    uint32_t process_id;
    SW_VEC(sw_native_frame) frames; /* innermost first */

    SW_VEC(sw_code_file) files; /* file N is at N - 1 */
    sw_key_set file_keys;
    sw_arena spaces;
    sw_key_set places;
    SW_VEC(size_t) place_ends; /* in `code_frames` */
    sw_code_frame_ids code_frames;
    bool lacks_build_ids; /* a stack runs through a file that has none */
};

/* The same file has the same number. */
uint32_t sw_native_stacks_add_file(sw_native_stacks *stacks, sw_code_file file);

/* `space` with [start, end) mapped over whatever was there. It lives as long as `stacks`. */
const sw_address_space *sw_native_stacks_map(sw_native_stacks *stacks, const sw_address_space *space, uint64_t start,
                                             uint64_t end, sw_code_mapping mapping);

static inline void sw_native_stacks_push(sw_native_stacks *stacks, sw_native_frame frame)
{
    if (!SW_VEC_PUSH(&stacks->frames, frame))
        sw_recording_fail(stacks->recording);
}

/* Makes a stack of `frames`, and empties them. */
sw_id sw_native_stacks_take(sw_native_stacks *stacks, bool is_cut);

void sw_native_stacks_free(sw_native_stacks *stacks);

/* The module of a mapping's path. "[vdso]" loses its brackets, which queries put around any module's name. */
sw_id sw_native_module(sw_recording *recording, sw_slice path, sw_id build_id);
