/* A crash is a tree of exceptions: the thrown one, and under each its causes or members. Each is signed by itself, and
 * the crash's signature is the set of those that count, so neither their order nor their repeats matter.
 *
 * One does not count if it only carries others: an ExecutionException says nothing of the bug, and the same bug may
 * come with or without it. One of a type with a meaning of its own does count. */
#include "crash/grouping/rules.h"

#include "base/key_set.h"
#include "base/utf8.h"
#include "crash/grouping/fingerprint.h"
#include "crash/grouping/messages.h"
#include "model/crash_words.h"

#define TITLE_MESSAGE_BYTES_MAX 160

typedef struct {
    const sw_crash_exception *exception;
    const sw_crash_exception *holder; /* of its stack: itself, or the nearest that it led to that has one */
    sw_stack_parts parts;
    sw_grouping_rule rule;
    sw_slice message; /* if it counts */
    bool counts_message;
    bool has_causes;
    bool has_members;
    bool failed_in_handler;
    sw_code_owner owner_below; /* of the most telling stack among its causes */
} node;

static sw_slice short_name(const sw_crash_exception *exception)
{
    return sw_name_after_last(exception->name, '.');
}

static bool is_wrapper(const node *self)
{
    sw_slice name = short_name(self->exception);
    if (self->has_members ||
        sw_name_is_any(
            name, SW_WORDS("ExecutionException", "UncheckedExecutionException", "CompletionException",
                           "InvocationTargetException", "UndeclaredThrowableException", "ExceptionInInitializerError",
                           "PrivilegedActionException", "UncheckedIOException", "ServletException",
                           "NestedServletException", "AndroidRuntimeException", "CompositeException",
                           "UndeliverableException", "OnErrorNotImplementedException", "TargetInvocationException",
                           "TypeInitializationException", "AggregateException", "AggregateError", "ExceptionGroup",
                           "BaseExceptionGroup", "wrapError", "wrapErrors", "joinError", "withStack", "withMessage")))
        return true;
    return !self->failed_in_handler &&
           sw_name_is_any(name, SW_WORDS("RuntimeException", "RuntimeError", "Exception", "Throwable", "Error"));
}

/* Python chains an exception to whichever was being handled. That one's traceback starts at the function that caught
 * it. A wrapper is raised by that function, or later; an exception from one that it called is a failure of its own. */
static bool failed_in_handler(const sw_crash_facts *facts, const sw_crash_exception *later,
                              const sw_crash_exception *earlier)
{
    if (!earlier->depth || !(sw_slice_is(facts->platform, "python") ||
                             sw_slice_ends_with(facts->frames.items[earlier->first].file, ".py")))
        return false;
    sw_slice catcher = facts->frames.items[earlier->first + earlier->depth - 1].function;
    for (size_t i = 0; i < later->depth; i++) {
        if (sw_slice_equal(facts->frames.items[later->first + i].function, catcher))
            return i > 0;
    }
    return false;
}

/* Go's errors and Rust's have no stack: theirs is of the place that reported them, which many share. */
static bool has_plain_errors(const sw_crash_facts *facts)
{
    return sw_name_is_any(facts->platform, SW_WORDS("go", "rust", "native"));
}

/* Whether the message is all that says what went wrong. */
static bool is_told_by_message(const sw_crash_facts *facts, const node *self)
{
    sw_slice name = self->exception->name;
    bool is_plain = has_plain_errors(facts) &&
                    sw_name_is_any(name, SW_WORDS("*errors.errorString", "*fmt.wrapError", "*fmt.fmtError",
                                                  "syscall.Errno", "string", "Error", "Custom", "Os"));
    return !self->parts.count || sw_slice_is(name, SW_MESSAGE_CRASH) || is_plain ||
           (sw_slice_is(name, "panic") && self->parts.items[0].is_unnamed);
}

static bool counts_message(const sw_crash_facts *facts, const node *self)
{
    return is_told_by_message(facts, self) || (self->parts.count == 1 && self->parts.items[0].is_anonymous) ||
           (self->holder != self->exception && !has_plain_errors(facts));
}

static void judge(const sw_crash_facts *facts, sw_name_pool *pool, node *nodes)
{
    for (size_t i = 0; i < facts->exceptions.count; i++) {
        node *self = &nodes[i];
        const sw_crash_exception *exception = self->exception = &facts->exceptions.items[i];
        node *parent = i ? &nodes[exception->parent] : NULL;
        self->holder = exception->depth || !parent ? exception : parent->holder;
        self->owner_below = SW_CODE_PLUMBING;
        /* React's SDK passes the stack of components off as a cause. */
        if (parent && (exception->role == SW_EXCEPTION_SUPPRESSED || parent->rule == SW_RULE_SUPPRESSED ||
                       sw_slice_starts_with(exception->name, "React ErrorBoundary") ||
                       sw_slice_is(short_name(exception), "DiagnosticCoroutineContextException"))) {
            self->rule = SW_RULE_SUPPRESSED;
            continue;
        }
        self->parts = sw_stack_parts_of(facts, exception, self->holder, pool);
        self->counts_message = counts_message(facts, self);
        if (self->counts_message)
            self->message = !parent && facts->template.size ? facts->template : exception->message;
        self->rule = self->message.size     ? SW_RULE_MESSAGE
                     : self->parts.is_cycle ? SW_RULE_RECURSION
                     : self->parts.count    ? SW_RULE_STACK
                                            : SW_RULE_NAME;
        if (parent) {
            parent->has_causes = true;
            parent->has_members |= exception->role == SW_EXCEPTION_MEMBER;
            parent->failed_in_handler |= failed_in_handler(facts, parent->exception, exception);
        }
    }
    /* A wrapper still counts if it is nearer to the application than its causes, as where a driver's thread timed out.
     */
    for (size_t i = facts->exceptions.count; i-- > 0;) {
        node *self = &nodes[i];
        if (self->rule == SW_RULE_SUPPRESSED)
            continue;
        if (self->has_causes && is_wrapper(self) && self->parts.owner >= self->owner_below)
            self->rule = SW_RULE_WRAPPER;
        node *parent = &nodes[self->exception->parent];
        parent->owner_below = SW_MIN(parent->owner_below, SW_MIN(self->owner_below, self->parts.owner));
    }
}

static sw_identity scope_of(const sw_crash_facts *facts, sw_slice fingerprint)
{
    return sw_identity_add(sw_identity_add((sw_identity){0}, facts->service), fingerprint);
}

static int compare_ids(const void *left, const void *right)
{
    const sw_identity *a = left;
    const sw_identity *b = right;
    return a->high != b->high ? SW_ORDER(a->high, b->high) : SW_ORDER(a->low, b->low);
}

/* Replaces `id`, the scope, with the id of the set of exceptions that count. It also marks their repeats. */
static bool identify(const sw_crash_facts *facts, node *nodes, sw_identity *id)
{
    sw_key_set seen = {0};
    SW_VEC(sw_identity) ids = {0};
    bool ok = true;
    for (node *self = nodes; ok && self < nodes + facts->exceptions.count; self++) {
        if (!sw_rule_counts(self->rule))
            continue;
        sw_identity own = sw_stack_parts_add(sw_identity_add(*id, self->exception->name), &self->parts);
        own = sw_message_add(own, self->message, sw_slice_is(facts->platform, "go"));
        if (self == nodes && facts->error_code.size)
            own = sw_identity_add(own, facts->error_code);
        size_t number = sw_key_set_add(&seen, sw_slice_of(&own, sizeof own));
        if (number < ids.count)
            self->rule = SW_RULE_REPEAT;
        else
            ok = number != SW_NO_KEY && SW_VEC_PUSH(&ids, own);
    }
    SW_VEC_SORT(&ids, compare_ids);
    for (size_t i = 0; i < ids.count; i++)
        *id = i ? sw_identity_add_number(*id, (int64_t)ids.items[i].low) : ids.items[0];
    SW_VEC_FREE(&ids);
    sw_key_set_free(&seen);
    return ok;
}

/* "Cart.total" for shop.Cart's total, and "cart.Total" for the Total of Go's package example.com/shop/cart. */
static sw_slice label_of(const sw_part *part, sw_name_pool *pool)
{
    sw_slice place = sw_name_after_last(sw_name_after_last(part->place, '/'), '.');
    return part->is_member ? sw_name_join(pool, place, part->text) : part->text;
}

static void put_title(const sw_crash_facts *facts, const node *self, sw_slice name, sw_name_pool *pool, sw_buffer *out)
{
    sw_buffer_put(out, name.size ? name : sw_text("Crash"));
    sw_slice message = self->exception->message;
    if (message.size && is_told_by_message(facts, self)) {
        uint8_t line[TITLE_MESSAGE_BYTES_MAX];
        sw_buffer_put(out, sw_text(": "));
        sw_buffer_put(out, sw_slice_of(line, sw_utf8_repair(sw_name_before(message, "\n"), line, sizeof line)));
    } else if (self->parts.count) {
        sw_buffer_put(out, sw_text(" in "));
        sw_buffer_put(out, label_of(self->parts.items, pool));
    }
}

/* `lead` is the outermost exception that counts. The title adds the last that does. */
static void put_titles(const sw_crash_facts *facts, const node *nodes, const node *lead, sw_name_pool *pool,
                       sw_buffer *out)
{
    /* A function that catches its own exception and throws another has chosen what to call it. */
    bool is_renamed = lead->holder == lead->exception && lead->exception->role == SW_EXCEPTION_CAUSE &&
                      nodes->parts.count && lead->parts.count &&
                      sw_slice_equal(nodes->parts.items[0].text, lead->parts.items[0].text);
    put_title(facts, lead, (is_renamed ? nodes : lead)->exception->name, pool, out);
    const node *last = nodes + facts->exceptions.count - 1;
    while (!sw_rule_counts(last->rule))
        last--;
    if (last != lead) {
        sw_buffer_put(out, sw_text(last->exception->role == SW_EXCEPTION_MEMBER ? ", with " : ", caused by "));
        put_title(facts, last, last->exception->name, pool, out);
    }
}

static void explain(const node *self, sw_name_pool *pool, sw_explained_exception *out)
{
    *out = (sw_explained_exception){.name = self->exception->name, .role = self->exception->role, .rule = self->rule};
    if (!sw_rule_counts(self->rule))
        return;
    out->message = self->message;
    for (; out->frame_count < self->parts.count; out->frame_count++) {
        const sw_part *part = &self->parts.items[out->frame_count];
        out->frames[out->frame_count] = *part->frame;
        out->counts_as[out->frame_count] = sw_name_join(pool, part->place, part->text);
    }
}

bool sw_crash_sign(const sw_crash_facts *facts, sw_name_pool *pool, sw_crash_signature *signature, sw_buffer *title)
{
    size_t count = facts->exceptions.count;
    *signature = (sw_crash_signature){
        .explanation = {.exception_count = count, .count = SW_MIN(count, SW_EXPLAINED_EXCEPTIONS_MAX)}};
    sw_crash_explanation *explanation = &signature->explanation;
    node *nodes = sw_arena_alloc(&pool->arena, count, sizeof *nodes);
    explanation->exceptions = sw_arena_alloc(&pool->arena, explanation->count, sizeof *explanation->exceptions);
    if (!nodes || !explanation->exceptions)
        return false;
    judge(facts, pool, nodes);

    sw_buffer filled = {0};
    bool extends = sw_fingerprint_fill(facts, nodes->parts.count ? nodes->parts.items[0].frame : NULL, &filled);
    if (sw_slice_is(sw_buffer_slice(&filled), SW_DEFAULT_FINGERPRINT))
        filled.size = 0;
    explanation->fingerprint = sw_arena_copy(&pool->arena, sw_buffer_slice(&filled));
    bool ok = !filled.failed && explanation->fingerprint.data;
    sw_buffer_free(&filled);
    sw_identity scope = signature->id = scope_of(facts, explanation->fingerprint);
    if (!ok || !identify(facts, nodes, &signature->id))
        return false;

    /* An exception without causes always counts, or one like it does. */
    const node *lead = nodes;
    while (!sw_rule_counts(lead->rule))
        lead++;
    put_titles(facts, nodes, lead, pool, title);
    for (; signature->part_count < lead->parts.count; signature->part_count++)
        signature->parts[signature->part_count] = label_of(&lead->parts.items[signature->part_count], pool);
    if (lead->parts.count)
        signature->top = *lead->parts.items[0].frame;

    bool is_replaced = facts->fingerprint.size && !extends;
    explanation->rule = is_replaced ? SW_RULE_FINGERPRINT : count > 1 ? SW_RULE_CAUSES : lead->rule;
    if (is_replaced)
        signature->id = scope;
    for (size_t i = 0; i < count; i++) {
        node *self = &nodes[i];
        signature->reads_messages |= self->counts_message && self->rule != SW_RULE_WRAPPER;
        for (size_t j = 0; sw_rule_counts(self->rule) && j < self->parts.count; j++)
            signature->needs_symbols |= self->parts.items[j].is_unnamed;
        self->rule = is_replaced ? SW_RULE_FINGERPRINT : self->rule;
        if (i < explanation->count)
            explain(self, pool, &explanation->exceptions[i]);
    }
    return !pool->failed && !title->failed;
}

sw_identity sw_crash_former_id(const sw_crash_facts *facts)
{
    const sw_crash_exception *thrown = &facts->exceptions.items[0];
    sw_identity id = scope_of(facts, facts->fingerprint);
    if (facts->fingerprint.size && !sw_slice_contains(facts->fingerprint, SW_DEFAULT_FINGERPRINT))
        return id;
    sw_stack_parts parts = sw_stack_parts_of(facts, thrown, thrown, NULL);
    id = sw_stack_parts_add(sw_identity_add(id, thrown->name), &parts);
    return thrown->depth && !sw_slice_is(thrown->name, SW_MESSAGE_CRASH) ? id
                                                                         : sw_message_add_words(id, thrown->message);
}
