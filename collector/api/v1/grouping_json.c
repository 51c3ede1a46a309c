#include "api/v1/grouping_json.h"

static const char *const rule_names[SW_GROUPING_RULES] = {
    [SW_RULE_STACK] = "stack",           [SW_RULE_RECURSION] = "recursion",
    [SW_RULE_MESSAGE] = "message",       [SW_RULE_NAME] = "name",
    [SW_RULE_WRAPPER] = "wrapper",       [SW_RULE_REPEAT] = "repeat",
    [SW_RULE_SUPPRESSED] = "suppressed", [SW_RULE_FINGERPRINT] = "fingerprint",
    [SW_RULE_CAUSES] = "causes"};

static const char *const role_names[SW_EXCEPTION_ROLES] = {[SW_EXCEPTION_THROWN] = "thrown",
                                                           [SW_EXCEPTION_CAUSE] = "cause",
                                                           [SW_EXCEPTION_MEMBER] = "member",
                                                           [SW_EXCEPTION_SUPPRESSED] = "suppressed"};

static void put_text_or_null(sw_json_writer *json, const char *name, sw_slice text)
{
    if (text.size)
        sw_json_put_string(json, name, text);
    else
        sw_json_put_null(json, name);
}

static void write_exception(const sw_explained_exception *exception, sw_json_writer *json)
{
    sw_json_open_object(json, NULL);
    put_text_or_null(json, "name", exception->name);
    sw_json_put_text(json, "role", role_names[exception->role]);
    sw_json_put_bool(json, "counts", sw_rule_counts(exception->rule));
    sw_json_put_text(json, "rule", rule_names[exception->rule]);
    put_text_or_null(json, "message", exception->message);
    sw_json_open_array(json, "code_frames");
    for (size_t i = 0; i < exception->frame_count; i++) {
        const sw_crash_frame *frame = &exception->frames[i];
        sw_json_open_object(json, NULL);
        put_text_or_null(json, "function", frame->function);
        put_text_or_null(json, "scope", frame->scope);
        put_text_or_null(json, "file", frame->file);
        if (frame->line)
            sw_json_put_integer(json, "line", frame->line);
        else
            sw_json_put_null(json, "line");
        put_text_or_null(json, "module", frame->module);
        sw_json_put_string(json, "counts_as", exception->counts_as[i]);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    sw_json_close_object(json);
}

void sw_crash_explanation_write(const sw_crash_explanation *explanation, sw_json_writer *json)
{
    sw_json_open_object(json, "grouping");
    sw_json_put_text(json, "rule", rule_names[explanation->rule]);
    put_text_or_null(json, "fingerprint", explanation->fingerprint);
    sw_json_put_integer(json, "exception_count", explanation->exception_count);
    sw_json_open_array(json, "exceptions");
    for (size_t i = 0; i < explanation->count; i++)
        write_exception(&explanation->exceptions[i], json);
    sw_json_close_array(json);
    sw_json_close_object(json);
}
