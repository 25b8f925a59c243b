/* Commits the named fault, so that a test can show that the lab notices a sanitizer's report. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block;

int main(int argc, char **argv)
{
    volatile int largest = INT_MAX;

    if (argc != 2)
        return 2;
    block = calloc(1, 1);
    if (strcmp(argv[1], "overrun") == 0)
        block[argc] = 1;
    if (strcmp(argv[1], "overflow") == 0)
        largest += argc;
    if (strcmp(argv[1], "leak") != 0)
        free(block);
    block = NULL;
    return 0;
}
