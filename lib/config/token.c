#include "config/token.h"

#include <ctype.h>
#include <string.h>

#define TOKEN_MAX 1024

/*
 * ASCII's, then the no-break, narrow and zero-width spaces of pasted text, and a byte-order mark.
 */
static const char *const spaces[] = {" ",      "\t",     "\f",     "\v", "\u00a0",
                                     "\u202f", "\u200b", "\ufeff", NULL};
/* A lone CR counts, or one comment would swallow a file whose lines end that way. */
static const char *const line_ends[] = {"\r\n", "\n", "\r", "\u2028", "\u2029", NULL};
static const char *const line_comments[] = {"#", "//", NULL};
static const char *const comment_start[] = {"/*", NULL};
static const char *const comment_end[] = {"*/", NULL};
static const char *const latin1_space[] = {"\xa0", NULL};
static const char *const curly_quotes[] = {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019",
                                           "\u00ab", "\u00bb", "\x93",   "\x94",   NULL};

static const struct {
    const char *const *texts;
    const char *message;
} strangers[] = {
    {curly_quotes, "typographic quotes, as from a word processor or mail; use plain \" quotes"},
    {(const char *const[]){"'", NULL}, "single quotes; a string needs \" quotes"},
    {(const char *const[]){">", NULL}, "a \">\", as in quoted mail; remove the quoting"},
    {(const char *const[]){"```", "~~~", NULL}, "a Markdown code fence; remove this line"},
    {(const char *const[]){"@include", NULL},
     "@include is not supported; keep the whole configuration in one file"},
    {(const char *const[]){"\x1b", NULL}, "a terminal's colour code; save the text without colour"},
    {latin1_space, "a no-break space in Latin-1; use a plain space"},
    {comment_end, "a \"*/\" that closes no comment; comments do not nest"},
};

/* The length of whichever of texts comes next, or 0. */
static size_t peek(const struct scanner *scanner, const char *const *texts)
{
    if (scanner->at == scanner->end)
        return 0;
    for (; *texts; texts++) {
        if (**texts != *scanner->at)
            continue;

        size_t length = strlen(*texts);
        if (length <= (size_t)(scanner->end - scanner->at) &&
            memcmp(scanner->at, *texts, length) == 0)
            return length;
    }
    return 0;
}

static bool take(struct scanner *scanner, const char *const *texts)
{
    size_t length = peek(scanner, texts);

    scanner->at += length;
    scanner->line += length && texts == line_ends;
    return length != 0;
}

static bool at_line_end(const struct scanner *scanner)
{
    return scanner->at == scanner->end || peek(scanner, line_ends);
}

static int skip_block_comment(struct scanner *scanner)
{
    unsigned line = scanner->line;

    while (!take(scanner, comment_end)) {
        if (scanner->at == scanner->end)
            return diagnose_error(scanner->diagnostics, line, "this \"/*\" is never closed");
        if (peek(scanner, comment_start))
            diagnose_warning(
                scanner->diagnostics, scanner->line,
                "\"/*\" inside the comment from line %u; is that one's \"*/\" missing?", line);
        if (!take(scanner, line_ends))
            scanner->at++;
    }
    return 0;
}

static int skip_blanks(struct scanner *scanner)
{
    for (;;) {
        if (take(scanner, line_comments)) {
            while (!at_line_end(scanner))
                scanner->at++;
        } else if (take(scanner, comment_start)) {
            if (skip_block_comment(scanner) < 0)
                return -1;
        } else if (!take(scanner, spaces) && !take(scanner, line_ends)) {
            return 0;
        }
    }
}

/* Versions of libconfig differ on the other escapes, and all of them drop \x00. */
static void skip_escape(struct scanner *scanner)
{
    const char *at = scanner->at;
    bool is_hex = scanner->end - at >= 3 && at[0] == 'x' && isxdigit((unsigned char)at[1]) &&
                  isxdigit((unsigned char)at[2]);

    if (at_line_end(scanner))
        return;
    if (is_hex && at[1] == '0' && at[2] == '0')
        diagnose_error(scanner->diagnostics, scanner->line, "a string cannot hold \\x00");
    else if (!is_hex && !strchr("\\\"fnrt", *at))
        diagnose_error(scanner->diagnostics, scanner->line,
                       "unknown escape \\%c; write a backslash as \\\\", *at);
    scanner->at++;
}

static int skip_string(struct scanner *scanner)
{
    bool curly = false;

    for (scanner->at++; !at_line_end(scanner);) {
        curly = curly || peek(scanner, curly_quotes);

        char c = *scanner->at++;
        if (c == '"')
            return 0;
        if (c == '\\')
            skip_escape(scanner);
    }
    return diagnose_error(scanner->diagnostics, scanner->line, "%s",
                          curly ? strangers[0].message
                                : "a string is not closed on this line; is a \" missing or stray?");
}

static int refuse_stranger(const struct scanner *scanner)
{
    for (size_t i = 0; i < ARRAY_SIZE(strangers); i++)
        if (peek(scanner, strangers[i].texts))
            return diagnose_error(scanner->diagnostics, scanner->line, "%s", strangers[i].message);
    return 0;
}

static bool is_mark(char c)
{
    return strchr("{}()[]=:;,", c);
}

static void skip_word(struct scanner *scanner, bool value_due)
{
    do {
        scanner->at++;
    } while (!at_line_end(scanner) && *scanner->at != '"' &&
             (!is_mark(*scanner->at) || (value_due && *scanner->at == ':')) &&
             !(isascii(scanner->at[-1]) && peek(scanner, latin1_space)) && !peek(scanner, spaces) &&
             !peek(scanner, line_comments) && !peek(scanner, comment_start));
}

struct token scanner_next(struct scanner *scanner, bool value_due)
{
    const struct token fault = {.kind = TOKEN_FAULT};

    if (skip_blanks(scanner) < 0)
        return fault;

    struct token token = {.text = scanner->at, .line = scanner->line};
    if (scanner->at == scanner->end)
        return token;
    if (*scanner->at == '"') {
        token.kind = TOKEN_STRING;
        if (skip_string(scanner) < 0)
            return fault;
    } else if (is_mark(*scanner->at) && !(value_due && *scanner->at == ':')) {
        token.kind = TOKEN_MARK;
        scanner->at++;
    } else {
        token.kind = TOKEN_WORD;
        if (refuse_stranger(scanner) < 0)
            return fault;
        skip_word(scanner, value_due);
    }

    token.length = (int)(scanner->at - token.text);
    if (token.length <= TOKEN_MAX)
        return token;
    diagnose_error(scanner->diagnostics, token.line, "a word or string of more than %d bytes",
                   TOKEN_MAX);
    return fault;
}

int scanner_start(struct scanner *scanner, const char *text, size_t size,
                  struct diagnostics *diagnostics)
{
    static const char *const wide_marks[] = {"\xff\xfe", "\xfe\xff", NULL};
    const char *nul = memchr(text, '\0', size);

    *scanner = (struct scanner){text, text + size, 1, diagnostics};
    if (peek(scanner, wide_marks) || (nul && nul < text + 2))
        return diagnose_error(diagnostics, 0,
                              "the file is in UTF-16 or UTF-32, or is not text; save it as UTF-8");
    if (!nul)
        return 0;
    while (scanner->at < nul)
        if (!take(scanner, line_ends))
            scanner->at++;
    return diagnose_error(diagnostics, scanner->line,
                          "a NUL byte; the file is damaged or not text");
}
