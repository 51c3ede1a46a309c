#include "api/v1/profile_params.h"

#include "query/inventory/inventory.h"

static sw_status refuse_missing_type(sw_query *query, sw_error *error)
{
    sw_type_set types = {0};
    sw_buffer list = {0};
    sw_status status = sw_inventory_types(query->scan, &types, error);
    if (status == SW_OK) {
        sw_buffer_put(&list, sw_text(types.choices.count ? "the selection has " : "nothing selected has samples"));
        sw_type_set_list(&types, &list);
        const char *text = sw_buffer_text(&list);
        status = text ? SW_FAIL(error, SW_ERR_MALFORMED, "parameter type is missing, as in type=cpu; %s", text)
                      : SW_FAIL_MEMORY(error);
    }
    sw_buffer_free(&list);
    sw_type_set_free(&types);
    return status;
}

sw_status sw_query_type(const sw_request *request, sw_query *query, sw_slice *type, sw_error *error)
{
    *type = sw_request_parameter(request, "type");
    return type->size ? SW_OK : refuse_missing_type(query, error);
}

sw_status sw_query_granularity(const sw_request *request, sw_detail *detail, sw_error *error)
{
    static const char *const names[] = {
        [SW_DETAIL_FUNCTIONS] = "functions", [SW_DETAIL_LINES] = "lines", [SW_DETAIL_ADDRESSES] = "addresses", NULL};
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "granularity", names, &choice, error));
    *detail = (sw_detail)choice;
    return SW_OK;
}

sw_status sw_profile_begin(const sw_request *request, sw_detail detail, sw_profile *profile, sw_error *error)
{
    static const char *const leaves[] = {"any", "script", NULL};
    if (!sw_profile_init(profile, detail))
        return SW_FAIL_MEMORY(error);
    size_t leaf = 0;
    SW_TRY(sw_query_choice(request, "leaf", leaves, &leaf, error));
    profile->script_leaves = leaf == 1;
    return SW_OK;
}

sw_status sw_flame_draw(const sw_request *request, const sw_profile *profile, const sw_profile_sums *base,
                        sw_json_writer *json, sw_error *error)
{
    static const char *const directions[] = {"callees", "callers", NULL};
    int64_t nodes_max = SW_FLAME_NODES_DEFAULT;
    size_t direction = 0;
    SW_TRY(sw_request_integer(request, "max_nodes", 0, INT64_MAX, &nodes_max, error));
    SW_TRY(sw_query_choice(request, "direction", directions, &direction, error));
    sw_slice *root = sw_alloc(request->parameter_count, sizeof *root);
    if (!root)
        return SW_FAIL_MEMORY(error);
    sw_flame_options options = {.nodes_max = (size_t)nodes_max,
                                .function = sw_request_parameter(request, "function"),
                                .callers = direction == 1,
                                .root = root,
                                .base = base};
    sw_slice name;
    for (size_t at = 0; sw_request_next_parameter(request, "root", &at, &name);) {
        if (name.size)
            root[options.root_depth++] = name;
    }
    sw_status status = sw_flame_write(profile, &options, json, error);
    sw_free(root);
    return status;
}
