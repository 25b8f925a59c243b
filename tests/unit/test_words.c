/* What people read: failures, feature names, and text from elsewhere. */
#include "core/features.h"
#include "core/text.h"
#include "exchange.h"
#include "unit.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

static void test_a_shortfall_names_its_limit(void **state)
{
    static const struct {
        uint8_t side, limit;
        uint32_t value;
        const char *detail, *ending;
    } cases[] = {
        {0, IRDORD_LIMIT_DEVICE, 6, "rxe0", "this host's device rxe0 has max_qp_rd_atom 6"},
        {1, IRDORD_LIMIT_DEVICE, 6, "", "the peer's device has max_qp_init_rd_atom 6"},
        {0, IRDORD_LIMIT_POLICY, 4, "filers", "this host's policy filers has max_ird 4"},
        {1, IRDORD_LIMIT_POLICY, 4, "", "the peer's policy has max_ord 4"},
        {0, IRDORD_LIMIT_QUOTA, 64, "a\n",
         "this host's IRD quota a\\x0a of 64 has no more to give"},
        {1, IRDORD_LIMIT_POOL, 0, "", "the peer's IRD pool has no more to give"},
        {1, IRDORD_LIMIT_PEER_WANT, 4, "", "the peer's application wants an ORD of 4"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct failure failure;
        char expected[FAILURE_TEXT_SIZE];

        failure_detail(&failure, IRDORD_ERR_UNSATISFIABLE, "%s", cases[i].detail);
        failure.side = cases[i].side;
        failure.limit = cases[i].limit;
        failure.limit_value = cases[i].value;
        failure.needed = 8;
        failure.available = 4;
        stpcpy(stpcpy(expected, "IRD: needed 8, available 4; "), cases[i].ending);
        assert_says(&failure, expected);
    }
}

static void test_other_failures_give_their_figures(void **state)
{
    struct failure failure;

    failure_timed_out(&failure, IRDORD_STAGE_ROUTE);
    assert_says(&failure, "timed out resolving the route");
    failure_too_long(&failure, 45, 44);
    assert_says(&failure, "this host's private data is 45 bytes, and there is room for 44");
    failure_system(&failure, "socket", EMFILE);
    assert_says(&failure, "a call failed (socket: Too many open files)");
    assert_int_equal(failure_errno(&failure), EMFILE);
    assert_true(failure.retryable);
    failure_set(&failure, IRDORD_ERR_CONNECTION_LIMIT);
    failure.limit_value = 10;
    failure_mirror(&failure);
    assert_says(&failure, "the peer has reached a rule's max_connections of 10");
}

static void test_every_code_has_a_name_an_errno_and_a_whole_sentence(void **state)
{
    for (unsigned code = IRDORD_OK + 1; code < FAILURE_CODES; code++) {
        struct failure failure = {.code = (uint8_t)code, .features = FEATURES_ALL};
        char text[FAILURE_TEXT_SIZE], clean[FAILURE_TEXT_SIZE];

        memset(failure.detail, '\33', sizeof(failure.detail) - 1);
        assert_in_range(strlen(failure_format(text, &failure)), 10, FAILURE_TEXT_SIZE - 2);
        assert_string_equal(text, text_printable(clean, sizeof(clean), text));
        assert_int_not_equal(failure_errno(&failure), 0);
        for (unsigned other = 0; other < code; other++)
            assert_string_not_equal(code_name(code), code_name(other));
    }
    assert_string_equal(code_name(FAILURE_CODES), "unknown");
}

static void test_a_failure_out_of_range_is_not_valid(void **state)
{
    struct failure bad[] = {{.code = FAILURE_CODES}, {.side = 2},  {.stage = 8},
                            {.quantity = 8},         {.limit = 6}, {0}};

    memset(bad[ARRAY_SIZE(bad) - 1].detail, 'x', sizeof(bad->detail));
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(failure_is_valid(&bad[i]));
}

static void test_features_are_read_from_a_device_and_named(void **state)
{
    static const struct {
        struct ibv_device_attr attr;
        const char *names;
    } cases[] = {
        {{.max_mw = 1}, "none"},
        {{.atomic_cap = IBV_ATOMIC_HCA}, "atomics"},
        {{.atomic_cap = IBV_ATOMIC_GLOB,
          .max_srq = 1,
          .max_mw = 1,
          .device_cap_flags = IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS},
         "atomics,send-invalidate,srq,memory-windows,fast-registration"},
    };
    char text[FEATURES_TEXT_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(features_format(text, features_of_device(&cases[i].attr)),
                            cases[i].names);
}

static void test_only_printable_utf8_passes(void **state)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x98\x80", "caf\xc3\xa9 \xf0\x9f\x98\x80"},
        {"\33[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   /* a C1 control */
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"},          /* a direction mark */
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past Unicode's end */
        {"\xff\xe2\x82", "\\xff\\xe2\\x82"},
    };
    char out[64];

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_string_equal(text_printable(out, sizeof(out), cases[i][0]), cases[i][1]);
        assert_string_equal(text_printable(out, sizeof(out), cases[i][1]), cases[i][1]);
    }
}

static void test_text_is_cut_between_characters(void **state)
{
    char out[5];

    assert_string_equal(text_printable(out, sizeof(out), "abc\xc3\xa9"), "abc");
    assert_string_equal(text_printable(out, sizeof(out), "a\n"), "a");
    assert_string_equal(text_printable(out, sizeof(out), "\na"), "\\x0a");
    assert_string_equal(text_printable(out, 1, "a"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_shortfall_names_its_limit),
        cmocka_unit_test(test_other_failures_give_their_figures),
        cmocka_unit_test(test_every_code_has_a_name_an_errno_and_a_whole_sentence),
        cmocka_unit_test(test_a_failure_out_of_range_is_not_valid),
        cmocka_unit_test(test_features_are_read_from_a_device_and_named),
        cmocka_unit_test(test_only_printable_utf8_passes),
        cmocka_unit_test(test_text_is_cut_between_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
