/* A profile's `drop_frames` names functions that are of no interest, such as an allocator's, and `keep_frames` makes
 * exceptions. As in pprof, a stack ends before the outermost such function that some other location calls. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "formats/pprof/reader.h"

/* Each name is matched once, in steps that grow with its size, so the whole work grows with the profile's. */
#define MATCH_STEPS_LEAST 4096
#define MATCH_STEPS_PER_BYTE 128
#define MATCH_HEAP_KIB_MAX 1024

enum {
    UNTESTED,
    KEPT,
    DROPPED
};

typedef struct {
    sw_pprof_reader *in;
    pcre2_compile_context *compiling;
    pcre2_match_context *matching;
    pcre2_match_data *match;
    pcre2_code *drop;
    pcre2_code *keep;
    uint8_t *verdicts; /* by string */
} pruner;

static void *take_memory(PCRE2_SIZE size, void *context)
{
    (void)context;
    return sw_alloc(size, 1);
}

static void return_memory(void *memory, void *context)
{
    (void)context;
    sw_free(memory);
}

/* Empty if the profile has none. A reference past the strings is refused later, with the other notes. */
static sw_slice pattern_in(const sw_pprof_reader *in, uint64_t field)
{
    sw_slice pattern = {0};
    for (size_t i = 0; i < in->notes.count; i++) {
        if (in->notes.items[i].number == field && in->notes.items[i].value < in->string_count)
            pattern = in->symbols->strings.items[in->notes.items[i].value];
    }
    return pattern;
}

/* Leaves `*code` NULL if the pattern is not valid, in which case pprof drops nothing either. */
static sw_status compile(pruner *self, sw_slice pattern, pcre2_code **code)
{
    int problem = 0;
    PCRE2_SIZE offset = 0;
    uint32_t options = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C;
    if ((*code = pcre2_compile(pattern.data, pattern.size, options, &problem, &offset, self->compiling)))
        return SW_OK;
    if (problem == PCRE2_ERROR_HEAP_FAILED)
        return SW_FAIL_MEMORY(self->in->error);
    sw_recording_warn(self->in->recording, "drop_frames was ignored: \"%.*s\" is not a valid regular expression",
                      SW_QUOTE(pattern));
    return SW_OK;
}

/* Patterns see a name without its arguments, and without the dot that PowerPC puts before it. */
static sw_slice bare_name(sw_slice name)
{
    static const char *const with_brackets[] = {"(anonymous namespace)", "operator()"};
    name = sw_slice_after(name, sw_slice_starts_with(name, "."));
    size_t size = 0;
    while (size < name.size) {
        sw_slice rest = sw_slice_after(name, size);
        size_t step = rest.data[0] != '(';
        for (size_t i = 0; i < SW_COUNT(with_brackets); i++)
            step = sw_slice_starts_with(rest, with_brackets[i]) ? strlen(with_brackets[i]) : step;
        if (step == 0)
            break;
        size += step;
    }
    return sw_slice_of(name.data, size);
}

static sw_status test(pruner *self, const pcre2_code *pattern, sw_slice name, bool *matches)
{
    pcre2_set_match_limit(self->matching, (uint32_t)(MATCH_STEPS_LEAST + MATCH_STEPS_PER_BYTE * name.size));
    int result = pcre2_match(pattern, name.data, name.size, 0, 0, self->match, self->matching);
    *matches = result >= 0;
    if (result == PCRE2_ERROR_NOMEMORY)
        return SW_FAIL_MEMORY(self->in->error);
    if (result < PCRE2_ERROR_NOMATCH)
        return SW_FAIL(self->in->error, SW_ERR_LIMIT,
                       "drop_frames or keep_frames passes the limit of steps for matching \"%.*s\"", SW_QUOTE(name));
    return SW_OK;
}

static sw_status judge(pruner *self, sw_id code_frame, bool *dropped)
{
    const sw_symbols *symbols = self->in->symbols;
    sw_id name = symbols->functions.items[symbols->code_frames.items[code_frame].function].name;
    if (name && self->verdicts[name] == UNTESTED) {
        sw_slice bare = bare_name(sw_symbols_string(symbols, name));
        bool drops = false;
        bool keeps = false;
        SW_TRY(test(self, self->drop, bare, &drops));
        if (drops && self->keep)
            SW_TRY(test(self, self->keep, bare, &keeps));
        self->verdicts[name] = drops && !keeps ? DROPPED : KEPT;
    }
    *dropped = self->verdicts[name] == DROPPED;
    return SW_OK;
}

static sw_status prune_location(pruner *self, sw_pprof_location *place, sw_pprof_pruning *pruning)
{
    uint32_t inner = place->frame_count;
    bool dropped = false;
    for (; inner > 0; inner--) {
        SW_TRY(judge(self, place->first_frame + inner - 1, &dropped));
        if (dropped)
            break;
    }
    *pruning = !dropped ? SW_PPROF_UNPRUNED : inner == place->frame_count ? SW_PPROF_DROPPED : SW_PPROF_LAST;
    if (*pruning == SW_PPROF_LAST) {
        place->first_frame += inner;
        place->frame_count -= inner;
    }
    return SW_OK;
}

static sw_status prune_locations(pruner *self, sw_slice drop, sw_slice keep)
{
    sw_pprof_reader *in = self->in;
    if (!self->compiling || !self->matching || !self->match || !self->verdicts)
        return SW_FAIL_MEMORY(in->error);
    pcre2_set_heap_limit(self->matching, MATCH_HEAP_KIB_MAX);
    SW_TRY(compile(self, drop, &self->drop));
    if (keep.size)
        SW_TRY(compile(self, keep, &self->keep));
    if (!self->drop || (keep.size && !self->keep))
        return SW_OK;
    if (!SW_VEC_EXTEND(&in->prunings, in->locations.count))
        return SW_FAIL_MEMORY(in->error);
    for (size_t i = 0; i < in->locations.count; i++)
        SW_TRY(prune_location(self, &in->locations.items[i], &in->prunings.items[i]));
    return SW_OK;
}

sw_status sw_pprof_prune_locations(sw_pprof_reader *in)
{
    sw_slice drop = pattern_in(in, SW_PPROF_DROP_FRAMES);
    if (drop.size == 0)
        return SW_OK;
    pcre2_general_context *allocator = pcre2_general_context_create(take_memory, return_memory, NULL);
    if (!allocator)
        return SW_FAIL_MEMORY(in->error);
    pruner self = {.in = in,
                   .compiling = pcre2_compile_context_create(allocator),
                   .matching = pcre2_match_context_create(allocator),
                   .match = pcre2_match_data_create(1, allocator),
                   .verdicts = sw_alloc(in->symbols->strings.count, 1)};
    sw_status status = prune_locations(&self, drop, pattern_in(in, SW_PPROF_KEEP_FRAMES));
    sw_free(self.verdicts);
    pcre2_code_free(self.keep);
    pcre2_code_free(self.drop);
    pcre2_match_data_free(self.match);
    pcre2_match_context_free(self.matching);
    pcre2_compile_context_free(self.compiling);
    pcre2_general_context_free(allocator);
    return status;
}

void sw_pprof_prune_callers(sw_pprof_reader *in)
{
    uint32_t *callers = in->callers.items;
    const sw_pprof_pruning *prunings = in->prunings.items;
    size_t inner = in->callers.count;
    while (inner > 0 && prunings[callers[inner - 1]] != SW_PPROF_UNPRUNED)
        inner--;
    while (inner > 0 && prunings[callers[inner - 1]] == SW_PPROF_UNPRUNED)
        inner--;
    if (inner == 0)
        return;
    inner -= prunings[callers[inner - 1]] == SW_PPROF_LAST;
    in->callers.count -= inner;
    memmove(callers, callers + inner, in->callers.count * sizeof *callers);
}
