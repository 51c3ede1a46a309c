#include "crash/event_details.h"

#include "formats/sentry/values.h"

/* Each thread is compared with each of them. */
#define STACKS_MAX 1024
#define LINES_AROUND 5

static uint32_t line_of(sw_json frame)
{
    int64_t line = 0;
    sw_json_parse_decimal(sw_sentry_text(sw_sentry_get(frame, "lineno")), 0, &line, NULL);
    return line > 0 && line < INT32_MAX ? (uint32_t)line : 0;
}

static bool is_object(sw_json value)
{
    return sw_json_kind_of(value) == SW_JSON_OBJECT;
}

static bool add_stack(sw_event_details *details, sw_json holder)
{
    sw_event_stack stack = {.frames = sw_sentry_list(sw_sentry_get(sw_sentry_get(holder, "stacktrace"), "frames"))};
    SW_JSON_EACH (frame, stack.frames) {
        if (is_object(frame)) {
            stack.count++;
            stack.lines = sw_identity_add_number(stack.lines, line_of(frame));
        }
    }
    return stack.count == 0 || details->stacks.count == STACKS_MAX || SW_VEC_PUSH(&details->stacks, stack);
}

/* In the order of a crash's threads: the exception thrown last, its causes, and then the event's threads. */
bool sw_event_details_open(sw_event_details *details, sw_slice event)
{
    sw_json root = sw_json_open(&details->document, event, 0, &details->problem);
    if (!is_object(root))
        return details->document.status != SW_ERR_MEMORY;
    details->root = root;
    sw_json exceptions = sw_sentry_get(root, "exception");
    bool has_memory = add_stack(details, exceptions);
    SW_JSON_EACH (exception, sw_sentry_list(exceptions))
        has_memory &= add_stack(details, exception);
    for (size_t low = 0, high = details->stacks.count; low + 1 < high; low++, high--) {
        sw_event_stack moved = details->stacks.items[low];
        details->stacks.items[low] = details->stacks.items[high - 1];
        details->stacks.items[high - 1] = moved;
    }
    SW_JSON_EACH (thread, sw_sentry_list(sw_sentry_get(root, "threads")))
        has_memory &= add_stack(details, thread);
    return has_memory && add_stack(details, root);
}

void sw_event_details_close(sw_event_details *details)
{
    sw_json_close(&details->document);
    SW_VEC_FREE(&details->stacks);
}

static bool add_lines(sw_frame_context *context, sw_json lines)
{
    SW_JSON_EACH (line, sw_sentry_list(lines)) {
        if (!SW_VEC_PUSH(&context->lines, sw_sentry_text(line)))
            return false;
    }
    return true;
}

static bool describe_frame(sw_json frame, uint32_t line, sw_frame_context *context)
{
    sw_json variables = sw_sentry_get(frame, "vars");
    sw_json own = sw_sentry_get(frame, "context_line");
    context->variables = is_object(variables) ? variables : (sw_json){0};
    if (context->lines.count || !line || line != line_of(frame) || sw_json_kind_of(own) != SW_JSON_STRING)
        return true;
    if (!add_lines(context, sw_sentry_get(frame, "pre_context")))
        return false;
    context->first_line = (int64_t)line - (int64_t)context->lines.count;
    return SW_VEC_PUSH(&context->lines, sw_json_text(own)) && add_lines(context, sw_sentry_get(frame, "post_context"));
}

bool sw_event_details_describe(sw_event_details *details, const uint32_t *lines, sw_frame_contexts *contexts,
                               bool by_depth)
{
    size_t left = contexts->count;
    sw_identity wanted = {0};
    for (size_t i = left; i > 0; i--)
        wanted = sw_identity_add_number(wanted, lines[i - 1]);
    for (size_t i = 0; left && !contexts->items[0].is_described && i < details->stacks.count; i++) {
        sw_event_stack *stack = &details->stacks.items[i];
        if (stack->count != left || !(by_depth || sw_identity_equal(stack->lines, wanted)))
            continue;
        stack->count = 0;
        SW_JSON_EACH (frame, stack->frames) {
            if (!is_object(frame))
                continue;
            contexts->items[--left].is_described = true;
            if (!describe_frame(frame, lines[left], &contexts->items[left]))
                return false;
        }
    }
    return true;
}

bool sw_frame_context_cut(sw_frame_context *context, sw_slice file, uint32_t line)
{
    context->first_line = SW_MAX((int64_t)line - LINES_AROUND, 1);
    for (int64_t number = 1; line && file.size && number <= (int64_t)line + LINES_AROUND; number++) {
        const uint8_t *end = memchr(file.data, '\n', file.size);
        sw_slice text = sw_slice_of(file.data, end ? (size_t)(end - file.data) : file.size);
        file = sw_slice_after(file, text.size + (end != NULL));
        text.size -= sw_slice_ends_with(text, "\r");
        if (number >= context->first_line && !SW_VEC_PUSH(&context->lines, text))
            return false;
    }
    return true;
}

void sw_frame_contexts_free(sw_frame_contexts *contexts)
{
    for (size_t i = 0; i < contexts->count; i++)
        SW_VEC_FREE(&contexts->items[i].lines);
    SW_VEC_FREE(contexts);
}
