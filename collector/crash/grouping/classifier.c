/* Computes a stored crash's variant: what the grouping rules (rules.c) make of the best stack that there is for it.
 *
 * That is its stored stack, unless that came from a minidump whose modules' symbols have changed since. Then it is the
 * walk that reprocessing has kept, if that is still current; or else a new walk of the dump; or, if the dump is gone,
 * the stored stack after all.
 *
 * Invariants:
 * - A memo_key holds all that the rules read of a crash, so they run once for each distinct key.
 * - A key's ids are those of one segment, and so of one service. The memo is emptied when the segment changes.
 * - Variants outlive segments: they own their text, are distinct, and keep their positions. */
#include "crash/grouping/classifier.h"

#include "crash/report/to_recording.h"
#include "model/crash_words.h"

/* In place of a variant: the stack was walked with other symbols than there are now. */
#define OUTDATED SIZE_MAX

/* It has no padding. */
typedef struct {
    sw_id name;
    sw_id message;     /* 0 where the rules ignore it */
    sw_id fingerprint; /* a string */
    sw_id stack;
    uint32_t walk; /* if not 0, the kept walk that takes the stack's place */
    uint16_t is_no_overflow;
    uint16_t has_stamp;
    int64_t stamp; /* of the symbols that `stack` was walked with */
} memo_key;

void sw_crash_classifier_rewind(sw_crash_classifier *classifier)
{
    classifier->segment_serial = 0;
    sw_key_set_free(&classifier->memo_keys);
    classifier->memo_keys = (sw_key_set){0};
    classifier->memo.count = 0;
}

static sw_status enter_segment(sw_crash_classifier *classifier, sw_visit *visit, sw_error *error)
{
    sw_crash_classifier_rewind(classifier);
    if (!classifier->facts)
        classifier->facts = sw_alloc(1, sizeof *classifier->facts);
    if (!classifier->facts)
        return SW_FAIL_MEMORY(error);
    classifier->facts->service = visit->partition->service;
    SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_ALL, &classifier->symbols, error));
    classifier->has_fingerprints = false;
    for (size_t i = 0; i < visit->directory->attribute_key_count; i++)
        classifier->has_fingerprints |= sw_slice_is(visit->directory->attribute_keys[i], SW_FINGERPRINT_KEY);
    classifier->segment_serial = visit->segment_serial;
    return SW_OK;
}

/* Runs the rules over `walk`, or over the key's stack if that is empty, and adds the variant if it is new. */
static sw_status apply_rules(sw_crash_classifier *classifier, memo_key key, sw_slice walk, size_t *variant,
                             sw_error *error)
{
    const sw_symbols *symbols = classifier->symbols;
    sw_crash_facts *facts = classifier->facts;
    facts->name = sw_symbols_string(symbols, key.name);
    facts->message = sw_symbols_string(symbols, key.message);
    facts->fingerprint = sw_symbols_string(symbols, key.fingerprint);
    facts->is_no_overflow = key.is_no_overflow;
    facts->depth = 0;
    if (walk.size)
        SW_TRY(sw_crash_walk_name(walk, &classifier->resolver, facts, error));
    else
        for (sw_id at = key.stack; at && facts->depth < SW_SIGNATURE_DEPTH_MAX; at = symbols->stacks.items[at].parent)
            facts->frames[facts->depth++] = sw_crash_frame_of(symbols, symbols->stacks.items[at].code_frame);

    sw_crash_variant made = {.signature = sw_crash_sign(facts), .name = facts->name};
    sw_buffer_clear(&classifier->title);
    sw_crash_title(facts, &made.signature, &classifier->title);
    made.title = sw_buffer_slice(&classifier->title);

    sw_crash_frame *top = &made.signature.top;
    sw_slice *texts[5 + SW_SIGNATURE_PARTS_MAX] = {&made.title, &made.name, &top->function, &top->file, &top->module};
    size_t text_count = 5;
    for (size_t i = 0; i < made.signature.part_count; i++)
        texts[text_count++] = &made.signature.parts[i];
    sw_identity digest =
        sw_identity_add_number(made.signature.id, (int64_t)top->line * 2 + made.signature.needs_symbols);
    for (size_t i = 0; i < text_count; i++)
        digest = sw_identity_add(digest, *texts[i]);
    *variant = sw_key_set_add(&classifier->variant_digests, sw_slice_of(&digest, sizeof digest));
    if (*variant == SW_NO_KEY || classifier->title.failed)
        return SW_FAIL_MEMORY(error);
    if (*variant < classifier->variants.count)
        return SW_OK;

    for (size_t i = 0; i < text_count; i++) {
        *texts[i] = sw_arena_copy(&classifier->text, *texts[i]);
        if (!texts[i]->data)
            return SW_FAIL_MEMORY(error);
    }
    return SW_VEC_PUSH(&classifier->variants, made) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* The key's variant, or OUTDATED; from the memo if the segment has had the key before. `walk` is the key's. */
static sw_status look_up(sw_crash_classifier *classifier, memo_key key, sw_slice walk, size_t *variant, sw_error *error)
{
    size_t known = sw_key_set_find(&classifier->memo_keys, sw_slice_of(&key, sizeof key));
    *variant = known == SW_NO_KEY ? OUTDATED : classifier->memo.items[known];
    if (known != SW_NO_KEY)
        return SW_OK;

    bool is_current = true;
    if (key.walk) {
        SW_TRY(sw_crash_walk_is_current(walk, &classifier->resolver, &is_current, error));
    } else if (key.has_stamp) {
        int64_t now = 0;
        SW_TRY(sw_walk_stamp_of(&classifier->resolver, classifier->symbols, key.stack, &now, error));
        is_current = now == key.stamp;
    }
    if (is_current)
        SW_TRY(apply_rules(classifier, key, walk, variant, error));
    if (!SW_VEC_PUSH(&classifier->memo, *variant) ||
        sw_key_set_add(&classifier->memo_keys, sw_slice_of(&key, sizeof key)) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    return SW_OK;
}

sw_status sw_crash_classify(sw_crash_classifier *classifier, sw_visit *visit, const sw_table *crashes, size_t row,
                            size_t *variant, sw_error *error)
{
    if (classifier->segment_serial != visit->segment_serial)
        SW_TRY(enter_segment(classifier, visit, error));
    const sw_symbols *symbols = classifier->symbols;
    memo_key key = {.name = sw_table_ref(crashes, SW_NAME, row), .stack = sw_table_ref(crashes, SW_CRASH_STACK, row)};
    sw_slice name = sw_symbols_string(symbols, key.name);
    sw_id message = sw_table_ref(crashes, SW_CRASH_MESSAGE, row);
    if (!key.stack || sw_crash_message_counts(name))
        key.message = message;
    key.is_no_overflow = sw_crash_rules_out_overflow(name, sw_symbols_string(symbols, message),
                                                     sw_table_number(crashes, SW_CRASH_ADDRESS, row));
    sw_id annotations = classifier->has_fingerprints ? sw_table_ref(crashes, SW_ATTRIBUTES, row) : 0;
    const sw_attribute *fingerprint = sw_attribute_find(symbols, annotations, sw_text(SW_FINGERPRINT_KEY));
    if (fingerprint && fingerprint->kind == SW_ATTRIBUTE_TEXT)
        key.fingerprint = (sw_id)fingerprint->value;

    /* The stored stack. */
    const sw_attribute *stamp =
        sw_attribute_find(symbols, (sw_id)visit->upload->attributes, sw_text(SW_WALK_STAMP_KEY));
    sw_slice walk = {0};
    memo_key stored = key;
    stored.has_stamp = stamp != NULL;
    stored.stamp = stamp ? stamp->value : 0;
    SW_TRY(look_up(classifier, stored, walk, variant, error));
    if (*variant != OUTDATED)
        return SW_OK;

    /* The walk that is kept. */
    memo_key kept = key;
    kept.stack = 0;
    SW_TRY(
        sw_crash_walks_find(classifier->walks, classifier->resolver.tenant, visit->upload, &kept.walk, &walk, error));
    if (kept.walk)
        SW_TRY(look_up(classifier, kept, walk, variant, error));
    if (*variant != OUTDATED)
        return SW_OK;

    /* A new walk; or without the dump, the stored stack whatever its stamp. */
    sw_status status =
        sw_crash_walks_redo(classifier->walks, &classifier->resolver, visit->upload, &classifier->walk, error);
    if (status == SW_ERR_NOT_FOUND)
        return look_up(classifier, key, (sw_slice){0}, variant, error);
    SW_TRY(status);
    classifier->has_walked = true;
    return apply_rules(classifier, key, sw_buffer_slice(&classifier->walk), variant, error);
}

void sw_crash_classifier_free(sw_crash_classifier *classifier)
{
    if (classifier->has_walked)
        sw_crash_walks_save(classifier->walks, classifier->resolver.tenant);
    sw_resolver_free(&classifier->resolver);
    SW_VEC_FREE(&classifier->variants);
    sw_key_set_free(&classifier->variant_digests);
    sw_arena_free(&classifier->text);
    sw_key_set_free(&classifier->memo_keys);
    SW_VEC_FREE(&classifier->memo);
    sw_free(classifier->facts);
    sw_buffer_free(&classifier->walk);
    sw_buffer_free(&classifier->title);
}
