#include "symbols/source_map/functions.h"

#include "base/search.h"
#include "model/limits.h"
#include "symbols/source_map/lookup.h"
#include "symbols/source_map/script.h"

/* A place in a text is found from the last of the marks before it, which are this many characters apart. */
#define MARK_DISTANCE 128

typedef SW_VEC(sw_script_lexer) text_marks;

typedef struct {
    sw_index_builder *builder;
    const sw_slice *texts;
    text_marks *marks; /* by source; made when first needed */
    sw_buffer name;
} namer;

/* The word that an original file has at a segment, if that could be a name. */
static sw_slice original_word(namer *self, const sw_map_segment *segment)
{
    text_marks *marks = &self->marks[segment->source - 1];
    sw_script_lexer lexer = sw_script_lexer_over(self->texts[segment->source - 1]);
    for (size_t i = 0, had = marks->count; !had && lexer.next < lexer.end; i++, sw_script_step(&lexer))
        self->builder->failed |= i % MARK_DISTANCE == 0 && !SW_VEC_PUSH(marks, lexer);
    uint64_t wanted = sw_position_rank(segment->original);
    SW_SEARCH(after, 0, marks->count, sw_position_rank(marks->items[after].at) <= wanted);
    if (!after)
        return (sw_slice){0};
    for (lexer = marks->items[after - 1]; lexer.next < lexer.end && sw_position_rank(lexer.at) < wanted;)
        sw_script_step(&lexer);
    lexer.end = lexer.next + SW_MIN(lexer.end - lexer.next, MARK_DISTANCE);
    sw_script_token token = sw_script_next_token(&lexer, false);
    bool is_name =
        token.kind == SW_TOKEN_WORD && sw_position_rank(token.at) == wanted &&
        !sw_script_word_is_one_of(token.text, " function class async export default const let var static public "
                                              "private protected abstract readonly override get set this import ");
    return is_name ? token.text : (sw_slice){0};
}

static const sw_map_segment *segment_starting(const namer *self, sw_text_position at)
{
    const sw_map_segment *segment = sw_source_map_segment(&self->builder->index->maps, at);
    return segment && segment->at.column == at.column ? segment : NULL;
}

/* A map need not list names, and one that was composed of several often loses them. Its sources still have them. */
static sw_slice original_name(namer *self, const sw_script_token *token, sw_text_position opener)
{
    if (token->kind != SW_TOKEN_WORD)
        return token->text;
    const sw_map_segment *own = segment_starting(self, token->at);
    const sw_map_segment *named = own && own->name ? own : segment_starting(self, opener);
    if (named && named->name)
        return self->builder->strings.keys.items[named->name - 1];
    sw_slice word = own && !token->is_property && token->text.size <= 3 ? original_word(self, own) : (sw_slice){0};
    return word.size ? word : token->text;
}

static uint32_t join(namer *self, sw_slice owner, const char *prefix, sw_slice name)
{
    sw_buffer_clear(&self->name);
    sw_buffer_printf(&self->name, "%.*s%s%s%.*s", (int)SW_MIN(owner.size, SW_NAME_BYTES_MAX),
                     owner.size ? (const char *)owner.data : "", owner.size ? "." : "", prefix,
                     (int)SW_MIN(name.size, SW_NAME_BYTES_MAX), (const char *)name.data);
    self->builder->failed |= self->name.failed;
    return sw_index_builder_string(self->builder, sw_buffer_slice(&self->name));
}

static bool add_function(void *context, const sw_definition *definition)
{
    static const char *const prefixes[] = {[SW_DEFINES_FUNCTION] = "",
                                           [SW_DEFINES_GETTER] = "get ",
                                           [SW_DEFINES_SETTER] = "set ",
                                           [SW_DEFINES_CLASS] = "new "};
    namer *self = context;
    sw_script_function function = {.start = definition->start, .end = definition->end};
    sw_slice name = original_name(self, &definition->name, definition->opener);
    if (name.size) {
        bool is_class = definition->kind == SW_DEFINES_CLASS;
        sw_slice owner = is_class ? (sw_slice){0} : original_name(self, &definition->owner, definition->owner.at);
        function.minified = sw_index_builder_string(self->builder, definition->running_name);
        function.name = join(self, (sw_slice){0}, is_class ? "" : prefixes[definition->kind], name);
        function.full_name = join(self, owner, prefixes[definition->kind], name);
    }
    return !self->builder->failed && SW_VEC_PUSH(&self->builder->index->maps.functions, function);
}

static int outer_first(const void *left, const void *right)
{
    const sw_script_function *a = left;
    const sw_script_function *b = right;
    int order = SW_ORDER(sw_position_rank(a->start), sw_position_rank(b->start));
    return order ? order : SW_ORDER(sw_position_rank(b->end), sw_position_rank(a->end));
}

static void link_parents(sw_map_tables *maps)
{
    SW_VEC_SORT(&maps->functions, outer_first);
    sw_script_function *functions = maps->functions.items;
    for (uint32_t i = 1; i < maps->functions.count; i++) {
        uint32_t parent = i;
        while (parent && sw_position_rank(functions[parent - 1].end) <= sw_position_rank(functions[i].start))
            parent = functions[parent - 1].parent;
        functions[i].parent = parent;
    }
}

sw_status sw_script_name_functions(sw_index_builder *builder, sw_slice script, const sw_slice *texts, sw_error *error)
{
    sw_map_tables *maps = &builder->index->maps;
    namer self = {.builder = builder, .texts = texts, .marks = sw_alloc(maps->sources.count + 1, sizeof(text_marks))};
    if (!self.marks)
        return SW_FAIL_MEMORY(error);
    sw_status status = sw_script_find_definitions(script, add_function, &self, error);
    link_parents(maps);
    for (size_t i = 0; i < maps->sources.count; i++)
        SW_VEC_FREE(&self.marks[i]);
    sw_free(self.marks);
    sw_buffer_free(&self.name);
    return status;
}
