/* Changes to crash groups. */
#include "api/v1/crash_json.h"
#include "api/v1/crash_routes.h"
#include "api/v1/query_params.h"
#include "base/trusted_clock.h"

#define OTHERS_MAX 100

sw_status sw_request_group_id(const sw_request *request, sw_identity *id, sw_error *error)
{
    if (sw_identity_parse(request->path_part, id) && sw_identity_is_set(*id))
        return SW_OK;
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "no crash group has the id \"%.*s\": an id has %d hexadecimal digits",
                   SW_QUOTE(request->path_part), SW_IDENTITY_TEXT_SIZE - 1);
}

static sw_status check_size(const char *name, sw_slice text, size_t most, sw_error *error)
{
    return text.size <= most ? SW_OK : SW_FAIL(error, SW_ERR_LIMIT, "parameter %s: the limit is %zu bytes", name, most);
}

static sw_status answer_change(const sw_request *request, sw_triage_change change, sw_response *response,
                               sw_error *error)
{
    change.has_note = sw_request_next_parameter(request, "note", &(size_t){0}, &change.note);
    change.now_ns = sw_clock_correct_arrival(request->now_ns);
    SW_TRY(check_size("note", change.note, SW_GROUP_NOTE_BYTES_MAX, error));
    SW_TRY(sw_request_group_id(request, &change.group, error));
    if (change.action == SW_TRIAGE_NOTE && !change.has_note)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter state: give open, resolved or ignored; or give a note");

    sw_selection selection = sw_request_selection(request, SW_ALL_TIME);
    sw_arena memory = {0};
    sw_identity id;
    sw_group_decision decision;
    sw_status status = sw_triage_change_group(request->triage, &selection, &change, &memory, &id, &decision, error);
    if (status == SW_OK) {
        sw_json_writer json;
        sw_json_begin(&json, &response->body);
        sw_json_open_object(&json, NULL);
        sw_group_decision_write(id, &decision, &json);
        sw_json_close_object(&json);
        sw_json_end(&json);
    }
    sw_arena_free(&memory);
    return status;
}

static sw_status post_state(const sw_request *request, sw_response *response, sw_error *error)
{
    size_t state = 0;
    SW_TRY(sw_query_choice(request, "state", sw_group_state_names, &state, error));
    sw_triage_change change = {.action =
                                   sw_request_parameter(request, "state").size ? SW_TRIAGE_SET_STATE : SW_TRIAGE_NOTE,
                               .state = (sw_group_state)state,
                               .release = sw_request_parameter(request, "release")};
    if (change.release.size && change.state != SW_GROUP_RESOLVED)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter release: it goes only with state=resolved");
    SW_TRY(check_size("release", change.release, SW_GROUP_RELEASE_BYTES_MAX, error));
    return answer_change(request, change, response, error);
}

static sw_status move_groups(const sw_request *request, sw_triage_action action, sw_response *response, sw_error *error)
{
    sw_identity others[OTHERS_MAX];
    sw_triage_change change = {.action = action, .others = others};
    sw_slice text;
    for (size_t at = 0; sw_request_next_parameter(request, "group", &at, &text);) {
        if (change.other_count == OTHERS_MAX)
            return SW_FAIL(error, SW_ERR_LIMIT, "parameter group: the limit is %d at a time", OTHERS_MAX);
        if (!sw_identity_parse(text, &others[change.other_count++]))
            return SW_FAIL(error, SW_ERR_MALFORMED, "parameter group: \"%.*s\" is not a group's id", SW_QUOTE(text));
    }
    if (action == SW_TRIAGE_MERGE && change.other_count == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter group: give the id of each group to merge into this one");
    return answer_change(request, change, response, error);
}

static sw_status post_merge(const sw_request *request, sw_response *response, sw_error *error)
{
    return move_groups(request, SW_TRIAGE_MERGE, response, error);
}

static sw_status post_unmerge(const sw_request *request, sw_response *response, sw_error *error)
{
    return move_groups(request, SW_TRIAGE_UNMERGE, response, error);
}

#define POST .method = "POST", .scope = SW_SCOPE_TRIAGE

static const sw_route routes[] = {
    {POST, .path = "/v1/crashes/groups/{}", .parameters = "state release note", .handle = post_state},
    {POST, .path = "/v1/crashes/groups/{}/merge", .parameters = "group* note", .handle = post_merge},
    {POST, .path = "/v1/crashes/groups/{}/unmerge", .parameters = "group* note", .handle = post_unmerge},
};

const sw_route_group sw_triage_routes = {routes, SW_COUNT(routes)};
