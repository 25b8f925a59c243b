/* Starts a program with the preload library, once the daemon has answered. */
#include "core/text.h"
#include "irdord.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The last two are the shell's. */
enum {
    EXIT_USAGE = 2,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

static const char usage[] =
    "usage: irdord-run [--socket PATH] PROGRAM [ARG...]\n"
    "Runs an unmodified librdmacm program, and has irdordd agree its read depths.\n";

static const char *printable(const char *text)
{
    static char out[PATH_MAX];

    text_printable(out, sizeof(out), text);
    return out;
}

static void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) < 0)
        err(EXIT_FAILURE, "setenv");
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"socket", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    int option;

    while ((option = getopt_long(argc, argv, "+h", options, NULL)) == 's')
        set_variable("IRDORD_SOCKET", optarg);
    if (option == 'h' || option == 'V') {
        fputs(option == 'h' ? usage : "irdord-run " IRDORD_VERSION "\n", stdout);
        exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    if (option != -1 || optind == argc) {
        fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
}

/* The loader has found libirdord from this program's own place. The two libraries lie together. */
static char *find_preload(void)
{
    char library[PATH_MAX], *path;
    Dl_info info;

    if (!dladdr(dlsym(RTLD_NEXT, "irdord_open"), &info) || !realpath(info.dli_fname, library))
        errx(EXIT_FAILURE, "cannot tell where libirdord is");
    if (asprintf(&path, "%s/irdord/%s", dirname(library), PRELOAD_NAME) < 0)
        err(EXIT_FAILURE, "asprintf");
    /* In either case the loader would only warn, and run the program unwrapped. */
    if (access(path, R_OK) < 0)
        err(EXIT_FAILURE, "%s", printable(path));
    if (strpbrk(path, " :"))
        errx(EXIT_FAILURE, "%s: LD_PRELOAD cannot hold a space or a colon", printable(path));
    return path;
}

/* Ours goes last: a sanitizer's runtime must be first, and other wrappers then call through us. */
static void add_preload(void)
{
    const char *others = getenv("LD_PRELOAD") ?: "";
    char *path = find_preload(), *list;

    if (asprintf(&list, "%s%s%s", others, *others ? ":" : "", path) < 0)
        err(EXIT_FAILURE, "asprintf");
    if (!strstr(others, path))
        set_variable("LD_PRELOAD", list);
    free(list);
    free(path);
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);

    const char *program = argv[optind];
    struct irdord *ctx = irdord_open(NULL);
    if (!ctx)
        errx(EXIT_FAILURE, "%s was not started: %s", printable(program),
             irdord_last_error()->message);
    irdord_close(ctx);

    add_preload();
    execvp(program, &argv[optind]);

    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    err(status, "%s", printable(program));
}
