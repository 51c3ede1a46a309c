/* Computes a stored crash's variant: what the grouping rules (rules.h) make of the best stacks that there are for it.
 *
 * Those are its stored stacks, with two exceptions. One from a minidump whose modules' symbols have changed since gives
 * way to the walk that reprocessing has kept, if that is still current, or else to a new walk. Those of an event that
 * release 0.1.0 stored give way to a new reading of it. If the report is gone, the stored stacks count after all.
 *
 * Invariants:
 * - A memo's key holds all that the rules read of a crash, so they run once for each distinct key. Messages often hold
 *   ids and seldom count, so they are in a key only once the rules have read those of a crash that is otherwise alike.
 * - A key's ids are those of one segment, and so of one service. The memo is emptied when the segment changes.
 * - Variants outlive segments: they own their text, are distinct, and keep their positions. */
#include "crash/grouping/classifier.h"

#include "crash/exception_class.h"
#include "crash/grouping/fingerprint.h"
#include "crash/regrouping.h"
#include "crash/report/to_recording.h"
#include "model/crash_words.h"

/* In place of a variant: the stack was walked with other symbols than there are now; or the key needs the messages. */
#define OUTDATED SIZE_MAX
#define BY_MESSAGES (SIZE_MAX - 1)

/* One scan reads so many old events itself. It leaves the rest to crash/grouping/upgrade.h. */
#define EVENTS_READ_MAX 2000

/* Where a crash's stacks are taken from. */
typedef struct {
    enum {
        STORED,
        STORED_IF_CURRENT,
        WALK,
        READING
    } kind;
    int64_t number; /* the stamp of the stored walk; or the number of the one that is kept, or 0 if it is not kept */
    sw_slice bytes;
} origin;

bool sw_layout_is_of_reports(const sw_layout *layout)
{
    return sw_slice_is(layout->format, "sentry") || sw_slice_is(layout->format, "minidump");
}

bool sw_visit_is_old_event(const sw_visit *visit, const sw_symbols *strings)
{
    sw_id attributes = (sw_id)visit->upload->attributes;
    return sw_layout_is_of_reports(visit->layout) &&
           !sw_attribute_find(strings, attributes, sw_text(SW_EVENT_PLATFORM_KEY)) &&
           !sw_attribute_find(strings, attributes, sw_text(SW_WALK_STAMP_KEY));
}

static void empty_memo(sw_crash_classifier *classifier)
{
    sw_key_set_free(&classifier->memo_keys);
    classifier->memo_keys = (sw_key_set){0};
    classifier->memo.count = 0;
}

void sw_crash_classifier_rewind(sw_crash_classifier *classifier)
{
    if (classifier->has_walked)
        sw_crash_walks_save(classifier->walks, classifier->resolver.tenant);
    classifier->has_walked = false;
    classifier->segment_serial = 0;
    classifier->events_read = 0;
    empty_memo(classifier);
}

static sw_status enter_segment(sw_crash_classifier *classifier, sw_visit *visit, sw_error *error)
{
    empty_memo(classifier);
    SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_ALL, &classifier->symbols, error));
    if (classifier->dependencies) {
        const sw_symbols *stored = NULL;
        SW_TRY(sw_visit_strings(visit, &stored, error));
        sw_symbol_dependencies_add(classifier->dependencies, stored);
    }
    classifier->segment_serial = visit->segment_serial;
    return SW_OK;
}

/* Adds a variant's texts to its digest, or with an arena, copies them there. */
typedef struct {
    sw_identity digest;
    sw_arena *arena;
    bool failed;
} text_visitor;

static void visit_text(text_visitor *visitor, sw_slice *text)
{
    if (!visitor->arena) {
        visitor->digest = sw_identity_add(visitor->digest, *text);
        return;
    }
    *text = text->size ? sw_arena_copy(visitor->arena, *text) : sw_text("");
    visitor->failed |= !text->data;
}

static void visit_frame(text_visitor *visitor, sw_crash_frame *frame)
{
    sw_slice *texts[] = {&frame->function, &frame->scope, &frame->file, &frame->module};
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        visit_text(visitor, texts[i]);
    frame->module_path = frame->module;
    visitor->digest = sw_identity_add_number(visitor->digest, frame->line);
}

static void visit_variant(text_visitor *visitor, sw_crash_variant *variant)
{
    sw_crash_signature *signature = &variant->signature;
    visit_text(visitor, &variant->title);
    visit_text(visitor, &variant->name);
    visit_text(visitor, &signature->explanation.fingerprint);
    visit_frame(visitor, &signature->top);
    for (size_t i = 0; i < signature->part_count; i++)
        visit_text(visitor, &signature->parts[i]);
    for (size_t i = 0; i < signature->explanation.count; i++) {
        sw_explained_exception *exception = &signature->explanation.exceptions[i];
        visitor->digest =
            sw_identity_add_number(visitor->digest, exception->rule * SW_EXCEPTION_ROLES + exception->role);
        visit_text(visitor, &exception->name);
        visit_text(visitor, &exception->message);
        for (size_t j = 0; j < exception->frame_count; j++) {
            visit_frame(visitor, &exception->frames[j]);
            visit_text(visitor, &exception->counts_as[j]);
        }
    }
}

/* Gives the variant's position, and adds a copy of it if it is new. */
static sw_status add_variant(sw_crash_classifier *classifier, sw_crash_variant made, size_t *variant, sw_error *error)
{
    sw_crash_explanation *explanation = &made.signature.explanation;
    text_visitor visitor = {.digest = sw_identity_add_number(made.signature.id, (int64_t)made.former_id.low)};
    visitor.digest = sw_identity_add_number(visitor.digest,
                                            (int64_t)explanation->exception_count * 2 + made.signature.needs_symbols);
    visit_variant(&visitor, &made);
    sw_identity digest = visitor.digest;
    *variant = sw_key_set_find(&classifier->variant_digests, sw_slice_of(&digest, sizeof digest));
    if (*variant != SW_NO_KEY)
        return SW_OK;

    sw_explained_exception *copy = sw_arena_alloc(&classifier->text, explanation->count, sizeof *copy);
    if (!copy || !SW_VEC_RESERVE(&classifier->variants, 1))
        return SW_FAIL_MEMORY(error);
    explanation->exceptions = memcpy(copy, explanation->exceptions, explanation->count * sizeof *copy);
    visitor.arena = &classifier->text;
    visit_variant(&visitor, &made);
    if (visitor.failed ||
        sw_key_set_add(&classifier->variant_digests, sw_slice_of(&digest, sizeof digest)) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    *variant = classifier->variants.count++;
    classifier->variants.items[*variant] = made;
    return SW_OK;
}

/* Gives the facts their code frames, and the variant its former id. */
static sw_status add_frames(sw_crash_classifier *classifier, origin from, sw_applied_reading *reading,
                            sw_crash_variant *made, sw_error *error)
{
    sw_crash_facts *facts = &classifier->facts;
    if (from.kind == WALK)
        SW_TRY(sw_crash_walk_name(from.bytes, &classifier->resolver, facts, error));
    else if (!sw_crash_facts_add_frames(facts, classifier->symbols))
        return SW_FAIL_MEMORY(error);
    if (!facts->platform.size || from.kind != STORED)
        made->former_id = sw_crash_former_id(facts);
    if (from.kind == READING)
        SW_TRY(sw_event_reading_apply(from.bytes, &classifier->resolver, facts, reading, error));
    if (reading->symbols && !sw_crash_facts_add_frames(facts, reading->symbols))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; from.kind != WALK && i < facts->exceptions.count; i++) {
        sw_crash_exception *each = &facts->exceptions.items[i];
        SW_TRY(sw_exception_class_restore(&classifier->resolver,
                                          reading->symbols ? reading->symbols : classifier->symbols, each->stack,
                                          &each->module, &each->name, error));
    }
    return SW_OK;
}

static sw_status apply_rules(sw_crash_classifier *classifier, origin from, size_t *variant, sw_error *error)
{
    sw_crash_variant made = {0};
    sw_applied_reading reading = {0};
    sw_name_pool pool = {0};
    sw_buffer_clear(&classifier->title);
    /* These may have modules that the segment lacks. */
    if (classifier->dependencies && (from.kind == WALK || from.kind == READING))
        classifier->dependencies->is_unknown = true;
    sw_status status = add_frames(classifier, from, &reading, &made, error);
    if (status == SW_OK && !sw_crash_sign(&classifier->facts, &pool, &made.signature, &classifier->title))
        status = SW_FAIL_MEMORY(error);
    made.name = classifier->facts.exceptions.items[0].name;
    made.title = sw_buffer_slice(&classifier->title);
    if (sw_identity_equal(made.former_id, made.signature.id))
        made.former_id = (sw_identity){0};
    if (status == SW_OK)
        status = add_variant(classifier, made, variant, error);
    sw_arena_free(&pool.arena);
    sw_applied_reading_free(&reading);
    return status;
}

/* Writes the key, and returns the size of its start, which is the key without the messages. */
static size_t write_key(const sw_crash_facts *facts, origin from, sw_buffer *key)
{
    sw_buffer_clear(key);
    sw_buffer_put_varint(key, from.kind);
    sw_buffer_put_signed(key, from.number);
    const sw_slice texts[] = {facts->platform, facts->template, facts->error_code, facts->fingerprint};
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        sw_buffer_put_sized(key, texts[i]);
    sw_buffer_put_varint(key, facts->exceptions.count);
    for (size_t i = 0; i < facts->exceptions.count; i++) {
        const sw_crash_exception *exception = &facts->exceptions.items[i];
        sw_buffer_put_sized(key, exception->name);
        sw_buffer_put_sized(key, exception->module);
        sw_buffer_put_varint(key, from.kind == WALK ? 0 : exception->stack);
        sw_buffer_put_varint(key, ((uint64_t)exception->parent * SW_EXCEPTION_ROLES + exception->role) * 2 +
                                      exception->is_no_overflow);
    }
    /* No text is 0xff, in UTF-8. */
    sw_fingerprint_fill(facts, NULL, key);
    sw_buffer_put_byte(key, 0xff);
    return key->size;
}

static void add_messages_to_key(const sw_crash_facts *facts, sw_buffer *key)
{
    for (size_t i = 0; i < facts->exceptions.count; i++)
        sw_buffer_put_sized(key, facts->exceptions.items[i].message);
}

static bool remember(sw_crash_classifier *classifier, sw_slice key, size_t variant)
{
    size_t number = SW_VEC_RESERVE(&classifier->memo, 1) ? sw_key_set_add(&classifier->memo_keys, key) : SW_NO_KEY;
    if (number == classifier->memo.count)
        classifier->memo.items[classifier->memo.count++] = variant;
    return number != SW_NO_KEY;
}

static sw_status check_current(sw_crash_classifier *classifier, origin from, bool *is_current, sw_error *error)
{
    *is_current = true;
    if (from.kind == WALK)
        return sw_crash_walk_is_current(from.bytes, &classifier->resolver, is_current, error);
    if (from.kind != STORED_IF_CURRENT)
        return SW_OK;
    int64_t now = 0;
    sw_id stack = classifier->facts.exceptions.items[0].stack;
    SW_TRY(sw_walk_stamp_of(&classifier->resolver, classifier->symbols, stack, &now, error));
    *is_current = now == from.number;
    return SW_OK;
}

/* The variant of the facts, or OUTDATED; from the memo if the segment has had their key before. */
static sw_status look_up(sw_crash_classifier *classifier, origin from, size_t *variant, sw_error *error)
{
    sw_buffer *key = &classifier->key;
    size_t short_size = write_key(&classifier->facts, from, key);
    size_t known = sw_key_set_find(&classifier->memo_keys, sw_buffer_slice(key));
    if (known == SW_NO_KEY || classifier->memo.items[known] == BY_MESSAGES) {
        add_messages_to_key(&classifier->facts, key);
        known = sw_key_set_find(&classifier->memo_keys, sw_buffer_slice(key));
    }
    if (key->failed)
        return SW_FAIL_MEMORY(error);
    *variant = known == SW_NO_KEY ? OUTDATED : classifier->memo.items[known];
    if (known != SW_NO_KEY)
        return SW_OK;

    bool is_current = false;
    SW_TRY(check_current(classifier, from, &is_current, error));
    if (is_current)
        SW_TRY(apply_rules(classifier, from, variant, error));
    bool by_messages = is_current && classifier->variants.items[*variant].signature.reads_messages;
    bool ok = remember(classifier, sw_slice_of(key->data, short_size), by_messages ? BY_MESSAGES : *variant) &&
              (!by_messages || remember(classifier, sw_buffer_slice(key), *variant));
    return ok ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status note_lack(sw_visit *visit, sw_slice what, sw_error *error)
{
    return sw_key_set_add(&sw_scan_coverage(visit->scan)->unreadable, what) == SW_NO_KEY ? SW_FAIL_MEMORY(error)
                                                                                         : SW_OK;
}

static sw_status find_kept(sw_crash_classifier *classifier, const sw_visit *visit, origin *kept, sw_error *error)
{
    uint32_t number = 0;
    SW_TRY(sw_crash_walks_find(classifier->walks, classifier->resolver.tenant, visit->upload, &number, &kept->bytes,
                               error));
    kept->number = number;
    return SW_OK;
}

/* Goes on from an attempt to make a walk or a reading, which ended with `status`. */
static sw_status classify_new(sw_crash_classifier *classifier, sw_visit *visit, sw_status status, origin made,
                              size_t *variant, sw_error *error)
{
    if (status == SW_ERR_IO)
        SW_TRY(note_lack(visit, sw_text("the files of crashes"), error));
    if (status == SW_ERR_IO || status == SW_ERR_NOT_FOUND)
        return look_up(classifier, (origin){.kind = STORED}, variant, error);
    SW_TRY(status);
    classifier->has_walked = true;
    made.bytes = sw_buffer_slice(&classifier->walk);
    return apply_rules(classifier, made, variant, error);
}

static sw_status classify_dump(sw_crash_classifier *classifier, sw_visit *visit, int64_t stamp, size_t *variant,
                               sw_error *error)
{
    SW_TRY(look_up(classifier, (origin){.kind = STORED_IF_CURRENT, .number = stamp}, variant, error));
    if (*variant != OUTDATED)
        return SW_OK;
    origin kept = {.kind = WALK};
    SW_TRY(find_kept(classifier, visit, &kept, error));
    if (kept.number)
        SW_TRY(look_up(classifier, kept, variant, error));
    if (*variant != OUTDATED)
        return SW_OK;
    sw_status status =
        sw_crash_walks_redo(classifier->walks, &classifier->resolver, visit->upload, &classifier->walk, error);
    return classify_new(classifier, visit, status, kept, variant, error);
}

static sw_status classify_old_event(sw_crash_classifier *classifier, sw_visit *visit, size_t *variant, sw_error *error)
{
    origin kept = {.kind = READING};
    SW_TRY(find_kept(classifier, visit, &kept, error));
    if (kept.number)
        return look_up(classifier, kept, variant, error);
    if (classifier->events_read++ >= EVENTS_READ_MAX) {
        sw_crash_walks_set_behind(classifier->walks);
        SW_TRY(note_lack(visit, sw_text("events that are not regrouped yet"), error));
        return look_up(classifier, (origin){.kind = STORED}, variant, error);
    }
    sw_status status =
        sw_event_read_again(classifier->walks, &classifier->resolver, visit->upload, &classifier->walk, error);
    return classify_new(classifier, visit, status, kept, variant, error);
}

static sw_status read_facts(sw_crash_classifier *classifier, sw_visit *visit, sw_crash_rows rows, sw_error *error)
{
    rows.is_report = sw_layout_is_of_reports(visit->layout);
    SW_TRY(sw_visit_read(visit, SW_TABLE_CRASH_THREADS, SW_ALL_BITS, &rows.threads, error));
    if (rows.threads->rows)
        SW_TRY(sw_visit_read(visit, SW_TABLE_TRACKS, SW_ALL_BITS, &rows.tracks, error));
    classifier->facts.service = visit->partition->service;
    classifier->facts.labels = visit->labels;
    return sw_crash_facts_read(&classifier->facts, &rows) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_crash_classify(sw_crash_classifier *classifier, sw_visit *visit, const sw_table *crashes, size_t row,
                            size_t *variant, sw_error *error)
{
    if (classifier->segment_serial != visit->segment_serial)
        SW_TRY(enter_segment(classifier, visit, error));
    sw_crash_rows rows = {
        .symbols = classifier->symbols, .attributes = (sw_id)visit->upload->attributes, .crashes = crashes, .row = row};
    SW_TRY(read_facts(classifier, visit, rows, error));

    const sw_attribute *stamp = sw_attribute_find(rows.symbols, rows.attributes, sw_text(SW_WALK_STAMP_KEY));
    if (stamp)
        SW_TRY(classify_dump(classifier, visit, stamp->value, variant, error));
    else if (sw_visit_is_old_event(visit, rows.symbols) &&
             !sw_slice_is(classifier->facts.exceptions.items[0].name, SW_UNREADABLE_CRASH))
        SW_TRY(classify_old_event(classifier, visit, variant, error));
    else
        SW_TRY(look_up(classifier, (origin){.kind = STORED}, variant, error));
    for (size_t i = 0; i < classifier->resolver.unreadable.keys.count; i++)
        SW_TRY(note_lack(visit, classifier->resolver.unreadable.keys.items[i], error));
    return SW_OK;
}

void sw_crash_classifier_free(sw_crash_classifier *classifier)
{
    sw_crash_classifier_rewind(classifier);
    sw_resolver_free(&classifier->resolver);
    SW_VEC_FREE(&classifier->variants);
    sw_key_set_free(&classifier->variant_digests);
    sw_arena_free(&classifier->text);
    SW_VEC_FREE(&classifier->memo);
    sw_crash_facts_free(&classifier->facts);
    sw_buffer_free(&classifier->key);
    sw_buffer_free(&classifier->walk);
    sw_buffer_free(&classifier->title);
}
