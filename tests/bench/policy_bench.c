/* Times the loading of a configuration, and the questions asked of it for each connection. */
#include "config/config.h"
#include "util/clock.h"

#include <err.h>
#include <stdlib.h>

#define SUBJECTS 1024
#define QUESTIONS (200 * SUBJECTS)

struct shape {
    const char *name;
    void (*select)(FILE *out, unsigned i);
};

static void by_host(FILE *out, unsigned i)
{
    fprintf(out, "peer = \"10.%u.%u.%u\";", i >> 16, (i >> 8) & 255, i & 255);
}

/* Subnets of 64 lengths, nested as deeply as they can be. */
static void by_nested_subnet(FILE *out, unsigned i)
{
    fprintf(out, "peer = \"2001:db8:%x::/%u\";", i / 64, 48 + i % 64);
}

static void by_port(FILE *out, unsigned i)
{
    fprintf(out, "port = %u;", 1 + i % UINT16_MAX);
}

static void by_uid(FILE *out, unsigned i)
{
    fprintf(out, "user = %u;", i);
}

static void by_user_name(FILE *out, unsigned i)
{
    fputs("user = \"root\";", out);
}

static void by_pattern(FILE *out, unsigned i)
{
    fprintf(out, "device = \"*[_-]%u\";", i);
}

/* Every combination of selectors. */
static void by_mixture(FILE *out, unsigned i)
{
    if (i & 1)
        by_host(out, i / 16);
    if (i & 2)
        by_port(out, i / 16);
    if (i & 4)
        by_uid(out, i / 16);
    if (i & 8)
        fputs(i & 16 ? "device = \"mlx5_*\";" : "device = \"*\";", out);
}

static const struct shape shapes[] = {
    {"hosts", by_host},      {"nested subnets", by_nested_subnet}, {"ports", by_port},
    {"uids", by_uid},        {"one user name", by_user_name},      {"device globs", by_pattern},
    {"mixture", by_mixture},
};

static void complain(bool is_error, const char *message, void *arg)
{
    errx(EXIT_FAILURE, "%s", message);
}

static struct policy *load(const struct shape *shape, unsigned rules, double *ms)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        err(EXIT_FAILURE, "open_memstream");
    fputs("rules = (\n", out);
    for (unsigned i = 0; i < rules; i++) {
        fprintf(out, "{ name = \"rule-%u\"; max_ord = %u; ird_quota = 4096; ", i, 1U << i % 8);
        shape->select(out, i);
        fputs(" },\n", out);
    }
    fputs(");\n", out);
    fclose(out);

    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct policy *policy = config_parse(shape->name, text, size, complain, NULL);
    *ms = (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / NS_PER_MS;
    free(text);
    return policy;
}

/* Spread over the rules, so that the questions do not all meet the same cache lines. */
static void make_subjects(struct policy_subject *subjects, const struct shape *shape,
                          unsigned rules)
{
    static const char *const devices[] = {"mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"};

    for (unsigned i = 0; i < SUBJECTS; i++) {
        unsigned n = i * 7919 % (shape->select == by_mixture ? rules / 16 + 1 : rules);
        struct address v4 = {{10, n >> 16, n >> 8, n}, .family = AF_INET};
        struct address v6 = {{0x20, 1, 0xd, 0xb8, n >> 14, n >> 6, [15] = 1}, .family = AF_INET6};

        subjects[i] = (struct policy_subject){
            .device = devices[i % ARRAY_SIZE(devices)],
            .peer = shape->select == by_nested_subnet ? v6 : v4,
            .uid = shape->select == by_user_name ? 0 : n,
            .port = (uint16_t)(1 + n % UINT16_MAX),
        };
    }
}

static void count_budget(const struct policy_budget *budget, void *count)
{
    ++*(uint64_t *)count;
}

static void measure(const struct shape *shape, unsigned rules)
{
    static struct policy_subject subjects[SUBJECTS];
    struct policy_verdict verdict;
    uint64_t budgets = 0, at[4];
    double load_ms;
    struct policy *policy = load(shape, rules, &load_ms);

    make_subjects(subjects, shape, rules);
    at[0] = clock_read(CLOCK_THREAD_CPUTIME_ID);
    policy_decide(policy, subjects, &verdict);
    at[1] = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned i = 0; i < QUESTIONS; i++)
        policy_decide(policy, &subjects[i % SUBJECTS], &verdict);
    at[2] = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned i = 0; i < QUESTIONS; i++)
        policy_each_budget(policy, &subjects[i % SUBJECTS], count_budget, &budgets);
    at[3] = clock_read(CLOCK_THREAD_CPUTIME_ID);

    printf("%-15s %6u %8.2f %9.1f %10.0f %11.0f %8.1f\n", shape->name, rules, load_ms,
           (double)(at[1] - at[0]) / NS_PER_US, (double)(at[2] - at[1]) / QUESTIONS,
           (double)(at[3] - at[2]) / QUESTIONS, (double)budgets / QUESTIONS);
    policy_free(policy);
}

int main(void)
{
    static const unsigned sizes[] = {10, 1000, 10000, CONFIG_MAX_ENTRIES};

    puts("shape            rules  load ms  first us  decide ns  budgets ns  budgets");
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
        for (size_t j = 0; j < ARRAY_SIZE(sizes); j++)
            measure(&shapes[i], sizes[j]);
    return 0;
}
