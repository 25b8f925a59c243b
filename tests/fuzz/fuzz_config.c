/* Any text is refused in printable words, or loads and prints as a file that means the same. */
#include "config/config.h"
#include "core/text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_message(bool is_error, const char *message, void *refused)
{
    char printable[CONFIG_MESSAGE_SIZE];

    require(strcmp(text_printable(printable, sizeof(printable), message), message) == 0);
    require(strncmp(message, "f:", 2) == 0);
    *(bool *)refused |= is_error;
}

/* Returns the effective configuration, or NULL. */
static char *reprint(const char *text, size_t size)
{
    bool refused = false;
    struct policy *policy = config_parse("f", text, size, check_message, &refused);
    struct policy_verdict verdict;
    char *printed;

    require(refused == !policy);
    if (!policy)
        return NULL;
    policy_decide(policy,
                  &(struct policy_subject){"mlx5_0", {{192, 0, 2}, .family = AF_INET}, 0, 1},
                  &verdict);
    require(verdict.cap[0].value <= 128 && verdict.cap[1].value <= 128);

    FILE *out = open_memstream(&printed, &size);
    require(out && config_print(policy, out) == 0 && fclose(out) == 0);
    policy_free(policy);
    return printed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *first = reprint((const char *)data, size);

    if (!first)
        return 0;

    char *second = reprint(first, strlen(first));
    require(second && strcmp(first, second) == 0);
    free(first);
    free(second);
    return 0;
}
