#include "log.h"

#include "core/text.h"
#include "util/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define LINE_SIZE 1024
#define WINDOW_NS (10 * NS_PER_S)
#define LINES_PER_WINDOW 100

static bool to_journal;
static uint64_t window_start, suppressed, suppressed_in_window;
static unsigned lines_in_window;

void log_open(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    char ours[48];
    struct stat status;

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return;
    (void)snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev,
                   (uintmax_t)status.st_ino);
    to_journal = strcmp(ours, stream) == 0;
}

static struct iovec field(const char *text)
{
    return (struct iovec){.iov_base = (char *)text, .iov_len = strlen(text)};
}

void log_fields(int priority, const char *message, const char *const *fields, size_t count)
{
    char line[LINE_SIZE] = "MESSAGE=", level[] = "PRIORITY=0";
    char *text = line + strlen(line);
    struct iovec vector[LOG_FIELDS_MAX + 3];

    text_printable(text, sizeof(line) - strlen(line), message);
    if (!to_journal) {
        (void)fprintf(stderr, "irdordd: %s\n", text);
        return;
    }
    level[sizeof(level) - 2] = (char)('0' + priority);
    vector[0] = field(line);
    vector[1] = field(level);
    vector[2] = field("SYSLOG_IDENTIFIER=irdordd");
    for (size_t i = 0; i < count; i++)
        vector[3 + i] = field(fields[i]);
    (void)sd_journal_sendv(vector, (int)count + 3);
}

void log_message(int priority, const char *format, ...)
{
    char message[LINE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    log_fields(priority, message, NULL, 0);
}

bool log_admits(void)
{
    uint64_t now = clock_now();

    if (now - window_start >= WINDOW_NS) {
        if (suppressed_in_window)
            log_message(LOG_NOTICE, "%ju repeated or surplus messages were left out",
                        (uintmax_t)suppressed_in_window);
        window_start = now;
        lines_in_window = 0;
        suppressed_in_window = 0;
    }
    if (lines_in_window == LINES_PER_WINDOW) {
        log_suppress();
        return false;
    }
    lines_in_window++;
    return true;
}

void log_suppress(void)
{
    suppressed++;
    suppressed_in_window++;
}

uint64_t log_suppressed(void)
{
    return suppressed;
}
