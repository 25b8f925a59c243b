/* Loads text and keeps what was said about it. */
#pragma once

#include "config/config.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Of the latest load. */
static struct {
    unsigned errors, warnings;
    char text[8192];
} said;

static inline void hear(bool is_error, const char *message, void *arg)
{
    size_t used = strlen(said.text);

    ++*(is_error ? &said.errors : &said.warnings);
    snprintf(said.text + used, sizeof(said.text) - used, "%s\n", message);
}

static inline struct policy *parse_bytes(const char *text, size_t size)
{
    memset(&said, 0, sizeof(said));
    return config_parse("f", text, size, hear, NULL);
}

static inline struct policy *parse(const char *text)
{
    return parse_bytes(text, strlen(text));
}

static inline struct policy *load(const char *path)
{
    memset(&said, 0, sizeof(said));
    return config_load(path, hear, NULL);
}

static inline struct policy *clean(struct policy *policy)
{
    assert_string_equal(said.text, "");
    assert_non_null(policy);
    return policy;
}

static inline void assert_said(const char *part)
{
    if (!strstr(said.text, part))
        fail_msg("expected \"%s\" in:\n%s", part, said.text);
}

/* Frees the policy. */
static inline char *printed(struct policy *policy)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert_non_null(policy);
    assert_int_equal(config_print(policy, out), 0);
    fclose(out);
    policy_free(policy);
    return text;
}

/* Frees the policy. */
static inline void assert_means(struct policy *policy, const char *text)
{
    char *actual = printed(policy), *expected = printed(clean(parse(text)));

    assert_string_equal(actual, expected);
    free(actual);
    free(expected);
}

static inline char *file_text(const char *path)
{
    FILE *file = fopen(path, "r");
    char *text = NULL;
    size_t size;

    assert_non_null(file);
    assert_true(getdelim(&text, &size, '\0', file) > 0);
    fclose(file);
    return text;
}
