#include "ingest/partial_uploads.h"

static sw_identity take_seed(sw_partial_uploads *self, sw_identity content)
{
    sw_identity seed = sw_identity_random();
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < SW_PARTIAL_UPLOADS_MAX; i++) {
        if (sw_identity_equal(self->failed[i].content, content)) {
            seed = self->failed[i].seed;
            self->failed[i] = (sw_partial_upload){0};
            break;
        }
    }
    pthread_mutex_unlock(&self->lock);
    return seed;
}

sw_partial_upload sw_partial_uploads_identify(sw_partial_uploads *self, sw_decoded *decoded)
{
    sw_partial_upload upload = {0};
    for (const sw_decoded *each = decoded; each; each = each->next) {
        if (each->recording->repeatable)
            continue;
        upload.content = sw_identity_add(upload.content, sw_slice_of(&each->content, sizeof each->content));
        upload.content =
            sw_identity_add(sw_identity_add(upload.content, each->recording->tenant), each->recording->series);
    }
    if (!sw_identity_is_set(upload.content))
        return upload;
    upload.seed = take_seed(self, upload.content);
    for (int64_t number = 1; decoded; decoded = decoded->next, number++) {
        if (!decoded->recording->repeatable)
            decoded->recording->identity = sw_identity_add_number(upload.seed, number);
        decoded->recording->repeatable = true;
    }
    return upload;
}

void sw_partial_uploads_remember(sw_partial_uploads *self, sw_partial_upload upload)
{
    if (!sw_identity_is_set(upload.content))
        return;
    pthread_mutex_lock(&self->lock);
    self->failed[self->next++ % SW_PARTIAL_UPLOADS_MAX] = upload;
    pthread_mutex_unlock(&self->lock);
}
