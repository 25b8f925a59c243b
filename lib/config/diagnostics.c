#include "config/diagnostics.h"

#include "core/text.h"

#include <stdarg.h>

static void emit(const struct diagnostics *diagnostics, bool is_error, unsigned line,
                 const char *text)
{
    char raw[CONFIG_MESSAGE_SIZE], message[CONFIG_MESSAGE_SIZE], file[CONFIG_MESSAGE_SIZE / 2];

    text_printable(file, sizeof(file), diagnostics->file);
    if (line)
        (void)snprintf(raw, sizeof(raw), "%s:%u: %s", file, line, text);
    else
        (void)snprintf(raw, sizeof(raw), "%s: %s", file, text);
    diagnostics->report(is_error, text_printable(message, sizeof(message), raw), diagnostics->arg);
}

__attribute__((format(printf, 4, 0))) static void diagnose(struct diagnostics *diagnostics,
                                                           bool is_error, unsigned line,
                                                           const char *format, va_list args)
{
    unsigned count = is_error ? ++diagnostics->errors : ++diagnostics->warnings;
    char text[CONFIG_MESSAGE_SIZE / 4];

    if (count <= CONFIG_MAX_MESSAGES) {
        (void)vsnprintf(text, sizeof(text), format, args);
        emit(diagnostics, is_error, line, text);
    } else if (count == CONFIG_MAX_MESSAGES + 1) {
        emit(diagnostics, is_error, 0,
             is_error ? "further errors are not listed" : "further warnings are not listed");
    }
}

int diagnose_error(struct diagnostics *diagnostics, unsigned line, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    diagnose(diagnostics, true, line, format, args);
    va_end(args);
    return -1;
}

void diagnose_warning(struct diagnostics *diagnostics, unsigned line, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    diagnose(diagnostics, false, line, format, args);
    va_end(args);
}

int diagnose_no_memory(struct diagnostics *diagnostics)
{
    diagnostics->ran_short = true;
    return diagnose_error(diagnostics, 0, "out of memory");
}

bool diagnostics_full(const struct diagnostics *diagnostics)
{
    return diagnostics->errors > CONFIG_MAX_MESSAGES;
}
