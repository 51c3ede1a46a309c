#include "crash/grouping/classifier.h"

#include "crash/report_recording.h"
#include "model/crash_words.h"

enum {
    WALK_IS_CURRENT = 1,
    WALK_IS_STALE
};

/* All that a signature depends on, within one segment. */
typedef struct {
    sw_id name;
    sw_id stack;
    uint32_t walk; /* in the stack's place */
    sw_id message;
    sw_id fingerprint; /* a string */
    uint32_t is_no_overflow;
} question;

void sw_crash_classifier_rewind(sw_crash_classifier *classifier)
{
    classifier->segment_serial = 0;
    sw_key_set_free(&classifier->questions);
    classifier->questions = (sw_key_set){0};
    sw_id_map_free(&classifier->stamped_stacks);
    classifier->stamped_stacks = (sw_id_map){0};
    classifier->answers.count = classifier->stamps.count = 0;
}

static sw_status enter_segment(sw_crash_classifier *classifier, sw_visit *visit, sw_error *error)
{
    if (classifier->segment_serial == visit->segment_serial)
        return SW_OK;
    sw_crash_classifier_rewind(classifier);
    if (!classifier->facts)
        classifier->facts = sw_alloc(1, sizeof *classifier->facts);
    if (!classifier->facts)
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_ALL, &classifier->symbols, error));
    classifier->has_fingerprints = false;
    for (size_t i = 0; i < visit->directory->attribute_key_count; i++)
        classifier->has_fingerprints |= sw_slice_is(visit->directory->attribute_keys[i], SW_FINGERPRINT_KEY);
    classifier->segment_serial = visit->segment_serial;
    return SW_OK;
}

/* Whether the stored stack came from a minidump, and the symbols of its modules have changed since. */
static sw_status is_outdated(sw_crash_classifier *classifier, const sw_visit *visit, sw_id stack, bool *outdated,
                             sw_error *error)
{
    const sw_attribute *then =
        sw_attribute_find(classifier->symbols, (sw_id)visit->upload->attributes, sw_text(SW_WALK_STAMP_KEY));
    *outdated = false;
    if (!then)
        return SW_OK;
    uint32_t number = sw_id_map_get(&classifier->stamped_stacks, stack);
    if (!number) {
        int64_t now = 0;
        SW_TRY(sw_walk_stamp_of(&classifier->resolver, classifier->symbols, stack, &now, error));
        number = (uint32_t)classifier->stamps.count + 1;
        if (!SW_VEC_PUSH(&classifier->stamps, now) || !sw_id_map_set(&classifier->stamped_stacks, stack, number))
            return SW_FAIL_MEMORY(error);
    }
    *outdated = classifier->stamps.items[number - 1] != then->value;
    return SW_OK;
}

/* The number of a walk that is kept and current, or 0. */
static sw_status find_walk(sw_crash_classifier *classifier, const sw_visit *visit, uint32_t *number, sw_error *error)
{
    SW_TRY(sw_crash_walks_find(classifier->walks, classifier->resolver.tenant, visit->upload, number, error));
    if (!*number)
        return SW_OK;
    uint32_t state = sw_id_map_get(&classifier->walk_states, *number);
    if (!state) {
        bool is_current = false;
        SW_TRY(sw_crash_walk_is_current(sw_crash_walks_get(classifier->walks, *number), &classifier->resolver,
                                        &is_current, error));
        state = is_current ? WALK_IS_CURRENT : WALK_IS_STALE;
        if (!sw_id_map_set(&classifier->walk_states, *number, state))
            return SW_FAIL_MEMORY(error);
    }
    *number = state == WALK_IS_CURRENT ? *number : 0;
    return SW_OK;
}

static sw_crash_variant unpack_variant(sw_slice packed, sw_crash_signature signature)
{
    sw_cursor in = sw_cursor_over(packed);
    sw_crash_variant variant = {.signature = signature};
    sw_crash_place *top = &variant.signature.top;
    sw_slice *const texts[] = {&variant.title, &variant.name, &top->function, &top->file, &top->module};
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        *texts[i] = sw_cursor_sized(&in);
    for (size_t i = 0; i < signature.part_count; i++)
        variant.signature.parts[i] = sw_cursor_sized(&in);
    return variant;
}

/* Signs the facts, and keeps a copy of the result. */
static sw_status add_variant(sw_crash_classifier *classifier, size_t *variant, sw_error *error)
{
    sw_crash_signature signature = sw_crash_sign(classifier->facts);
    sw_buffer title = {0};
    sw_crash_title(classifier->facts, &signature, &title);
    sw_buffer *packed = &classifier->scratch;
    sw_buffer_clear(packed);
    const sw_slice texts[] = {sw_buffer_slice(&title), classifier->facts->name, signature.top.function,
                              signature.top.file, signature.top.module};
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        sw_buffer_put_sized(packed, texts[i]);
    for (size_t i = 0; i < signature.part_count; i++)
        sw_buffer_put_sized(packed, signature.parts[i]);
    sw_buffer_put(packed, sw_slice_of(&signature.id, sizeof signature.id));
    sw_buffer_put_varint(packed, signature.top.line);
    sw_buffer_put_byte(packed, signature.needs_symbols);
    bool failed = title.failed || packed->failed || !SW_VEC_RESERVE(&classifier->variants, 1);
    sw_buffer_free(&title);

    *variant = failed ? SW_NO_KEY : sw_key_set_add(&classifier->packed_variants, sw_buffer_slice(packed));
    if (*variant == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    if (*variant == classifier->variants.count)
        classifier->variants.items[classifier->variants.count++] =
            unpack_variant(classifier->packed_variants.keys.items[*variant], signature);
    return SW_OK;
}

/* `walk` is empty for the stored stack. */
static sw_status work_out(sw_crash_classifier *classifier, const sw_visit *visit, question asked, sw_slice walk,
                          size_t *variant, sw_error *error)
{
    const sw_symbols *symbols = classifier->symbols;
    sw_crash_facts *facts = classifier->facts;
    facts->service = visit->partition->service;
    facts->name = sw_symbols_string(symbols, asked.name);
    facts->message = sw_symbols_string(symbols, asked.message);
    facts->fingerprint = sw_symbols_string(symbols, asked.fingerprint);
    facts->is_no_overflow = asked.is_no_overflow;
    if (walk.size)
        SW_TRY(sw_crash_walk_name(walk, &classifier->resolver, facts, error));
    else
        sw_crash_facts_set_stack(facts, symbols, asked.stack);
    return add_variant(classifier, variant, error);
}

static sw_status answer(sw_crash_classifier *classifier, const sw_visit *visit, question asked, size_t *variant,
                        sw_error *error)
{
    sw_slice key = sw_slice_of(&asked, sizeof asked);
    size_t known = sw_key_set_find(&classifier->questions, key);
    if (known != SW_NO_KEY) {
        *variant = classifier->answers.items[known];
        return SW_OK;
    }
    sw_slice walk = asked.walk ? sw_crash_walks_get(classifier->walks, asked.walk) : (sw_slice){0};
    SW_TRY(work_out(classifier, visit, asked, walk, variant, error));
    if (!SW_VEC_RESERVE(&classifier->answers, 1) || sw_key_set_add(&classifier->questions, key) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    classifier->answers.items[classifier->answers.count++] = *variant;
    return SW_OK;
}

sw_status sw_crash_classify(sw_crash_classifier *classifier, sw_visit *visit, const sw_table *crashes, size_t row,
                            size_t *variant, sw_error *error)
{
    SW_TRY(enter_segment(classifier, visit, error));
    const sw_symbols *symbols = classifier->symbols;
    question asked = {.name = sw_table_ref(crashes, SW_NAME, row), .stack = sw_table_ref(crashes, SW_CRASH_STACK, row)};
    sw_slice name = sw_symbols_string(symbols, asked.name);
    sw_id message = sw_table_ref(crashes, SW_CRASH_MESSAGE, row);
    if (!asked.stack || sw_crash_message_counts(name))
        asked.message = message;
    asked.is_no_overflow = sw_crash_rules_out_overflow(name, sw_symbols_string(symbols, message),
                                                       sw_table_number(crashes, SW_CRASH_ADDRESS, row));
    const sw_attribute *fingerprint =
        classifier->has_fingerprints
            ? sw_attribute_find(symbols, sw_table_ref(crashes, SW_ATTRIBUTES, row), sw_text(SW_FINGERPRINT_KEY))
            : NULL;
    if (fingerprint && fingerprint->kind == SW_ATTRIBUTE_TEXT)
        asked.fingerprint = (sw_id)fingerprint->value;

    bool outdated = false;
    SW_TRY(is_outdated(classifier, visit, asked.stack, &outdated, error));
    if (outdated)
        SW_TRY(find_walk(classifier, visit, &asked.walk, error));
    if (outdated && !asked.walk) {
        sw_status status =
            sw_crash_walks_redo(classifier->walks, &classifier->resolver, visit->upload, &classifier->walk, error);
        classifier->has_walked |= status == SW_OK;
        if (status == SW_OK)
            return work_out(classifier, visit, asked, sw_buffer_slice(&classifier->walk), variant, error);
        if (status != SW_ERR_NOT_FOUND)
            return status;
    }
    asked.stack = asked.walk ? 0 : asked.stack;
    return answer(classifier, visit, asked, variant, error);
}

void sw_crash_classifier_free(sw_crash_classifier *classifier)
{
    if (classifier->has_walked)
        sw_crash_walks_save(classifier->walks, classifier->resolver.tenant);
    sw_crash_classifier_rewind(classifier);
    sw_resolver_free(&classifier->resolver);
    sw_key_set_free(&classifier->packed_variants);
    SW_VEC_FREE(&classifier->variants);
    SW_VEC_FREE(&classifier->answers);
    SW_VEC_FREE(&classifier->stamps);
    sw_id_map_free(&classifier->walk_states);
    sw_free(classifier->facts);
    sw_buffer_free(&classifier->walk);
    sw_buffer_free(&classifier->scratch);
}
