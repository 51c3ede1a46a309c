#include "query/profile/profile_view.h"

#include "query/profile/packed_views.h"

static bool pack(const void *context, const sw_profile *part, sw_packed_stacks *packed)
{
    const sw_profile_spec *spec = context;
    return spec->kind == SW_PROFILE_VIEW_TOP ? sw_packed_top_add(packed, part)
                                             : sw_packed_flame_add(packed, part, &spec->flame);
}

static sw_status build_from_packed(const sw_profile_spec *spec, sw_profile_view *view, sw_error *error)
{
    sw_status status =
        spec->kind == SW_PROFILE_VIEW_TOP
            ? sw_packed_top_build(&view->packed, &view->profile, &spec->top, &view->top, &view->top_count, error)
            : sw_packed_flame_build(&view->packed, &view->profile, &spec->flame, &view->flame, error);
    sw_packed_free(&view->packed);
    return status;
}

sw_status sw_profile_view_query(sw_scan *scan, const sw_profile_spec *spec, sw_profile_view *view, sw_error *error)
{
    sw_profile *profile = &view->profile;
    if (!sw_profile_init(profile, spec->detail))
        return SW_FAIL_MEMORY(error);
    profile->script_leaves = spec->script_leaves;
    bool may_pack = spec->kind != SW_PROFILE_VIEW_STACKS && spec->kind != SW_PROFILE_VIEW_LINES;
    sw_packing packing = {.pack = pack, .context = spec, .packed = &view->packed};
    SW_TRY(sw_profile_query_packing(scan, spec->type, spec->filter, may_pack ? &packing : NULL, profile, &view->type,
                                    error));
    if (spec->kind == SW_PROFILE_VIEW_STACKS || spec->kind == SW_PROFILE_VIEW_EXPORT)
        return SW_OK;
    if (view->packed.count)
        return build_from_packed(spec, view, error);
    if (spec->kind == SW_PROFILE_VIEW_FLAME)
        return sw_flame_build(profile, &spec->flame, &view->flame, error);
    if (spec->kind == SW_PROFILE_VIEW_LINES)
        return sw_lines_build(profile, &spec->lines, &view->lines, error);
    SW_TRY(sw_top_list(profile, &spec->top, &view->top, error));
    view->top_count = view->top.count;
    return SW_OK;
}

void sw_profile_view_free(sw_profile_view *view)
{
    sw_profile_free(&view->profile);
    sw_packed_free(&view->packed);
    SW_VEC_FREE(&view->top);
    SW_VEC_FREE(&view->flame.nodes);
    SW_VEC_FREE(&view->lines.entries);
}
