#include "unit.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "instrument/labels.h"

#define SHARED_COUNT 500

static void *name_all(void *names)
{
    for (int number = 0; number < SHARED_COUNT; number++) {
        char text[32];
        snprintf(text, sizeof text, "shared %d", number);
        ((sw_name *)names)[number] = sw_name_of(text);
    }
    return NULL;
}

static void threads_agree_on_each_name(void **state)
{
    (void)state;
    sw_name ours[SHARED_COUNT];
    sw_name theirs[SHARED_COUNT];
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, name_all, theirs), 0);
    name_all(ours);
    pthread_join(other, NULL);
    assert_memory_equal(ours, theirs, sizeof ours);
    assert_string_equal(sw_name_text(ours[123]), "shared 123");
}

static void labels_nest_and_refuse_what_does_not_fit(void **state)
{
    (void)state;
    sw_labels labels = {0};
    assert_true(sw_labels_push(&labels, 1, sw_name_of("outer"), "12345678"));
    assert_true(sw_labels_push(&labels, 2, sw_name_of("empty"), ""));
    uint64_t scope = 3;
    while (sw_labels_push(&labels, scope, sw_name_of("filler"), "123456789"))
        scope++;
    assert_int_equal(scope - 3, (SW_LABEL_WORDS_MAX - 3) / 3);
    sw_labels_pop(&labels, 3);
    sw_labels_pop(&labels, 4);

    sw_label_list list = sw_labels_in_force(&labels);
    sw_label label;
    assert_true(sw_label_list_take(&list, &label));
    assert_string_equal(sw_name_text(label.name), "outer");
    assert_int_equal(label.value_size, 8);
    assert_memory_equal(label.value, "12345678", 8);
    assert_true(sw_label_list_take(&list, &label));
    assert_int_equal(label.value_size, 0);
    assert_false(sw_label_list_take(&list, &label));
}

static void names_past_the_limit_share_one(void **state)
{
    (void)state;
    sw_name early = sw_name_of("early");
    char text[2 * SW_NAME_BYTES_MAX];
    for (int number = 0; number < 2 * SW_NAMES_MAX; number++) {
        snprintf(text, sizeof text, "%-400d", number);
        sw_name name = sw_name_of(text);
        text[SW_NAME_BYTES_MAX] = '\0';
        if (number < SW_NAMES_MAX / 2 || name)
            assert_string_equal(sw_name_text(name), text);
    }
    assert_string_equal(sw_name_text(sw_name_of("late")), "(other)");
    assert_int_equal(sw_name_of(strcpy(text, "early")), early);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_agree_on_each_name),
        cmocka_unit_test(labels_nest_and_refuse_what_does_not_fit),
        cmocka_unit_test(names_past_the_limit_share_one),
    };
    return cmocka_run_group_tests_name("client names and labels", tests, NULL, NULL);
}
