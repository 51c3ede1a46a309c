#include "api/v1/profile_params.h"

#include "api/v1/profile_json.h"
#include "query/inventory/inventory.h"

sw_status sw_query_type(const sw_request *request, sw_query *query, sw_slice *type, sw_error *error)
{
    *type = sw_request_parameter(request, "type");
    if (type->size)
        return SW_OK;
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

sw_status sw_query_detail(const sw_request *request, sw_detail *detail, bool *script_leaves, sw_error *error)
{
    static const char *const details[] = {
        [SW_DETAIL_FUNCTIONS] = "functions", [SW_DETAIL_LINES] = "lines", [SW_DETAIL_ADDRESSES] = "addresses", NULL};
    static const char *const leaves[] = {"any", "script", NULL};
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "granularity", details, &choice, error));
    if (sw_request_parameter(request, "granularity").size)
        *detail = (sw_detail)choice;
    SW_TRY(sw_query_choice(request, "leaf", leaves, &choice, error));
    *script_leaves = choice == 1;
    return SW_OK;
}

sw_status sw_flame_spec_read(const sw_request *request, sw_flame_spec *spec, sw_error *error)
{
    static const char *const directions[] = {"callees", "callers", NULL};
    int64_t nodes_max = SW_FLAME_NODES_DEFAULT;
    size_t direction = 0;
    SW_TRY(sw_request_integer(request, "max_nodes", 0, INT64_MAX, &nodes_max, error));
    SW_TRY(sw_query_choice(request, "direction", directions, &direction, error));
    spec->nodes_max = (size_t)nodes_max;
    spec->function = sw_request_parameter(request, "function");
    spec->search = sw_request_parameter(request, "q");
    spec->callers = direction == 1;
    sw_slice name;
    for (size_t at = 0; sw_request_next_parameter(request, "root", &at, &name);) {
        if (name.size && !SW_VEC_PUSH(&spec->root, name))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_flame_draw(const sw_request *request, const sw_profile *profile, const sw_profile_sums *base,
                        sw_json_writer *json, sw_error *error)
{
    sw_flame_spec spec = {.base = base};
    sw_flame flame = {0};
    sw_status status = sw_flame_spec_read(request, &spec, error);
    if (status == SW_OK)
        status = sw_flame_build(profile, &spec, &flame, error);
    if (status == SW_OK)
        sw_flame_write(&flame, json);
    SW_VEC_FREE(&flame.nodes);
    SW_VEC_FREE(&spec.root);
    return status;
}
