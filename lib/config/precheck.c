#include "config/precheck.h"

#include "config/token.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* libconfig's time is quadratic in a group's keys, and it recurses on nesting. */
#define MAX_KEYS 64
#define MAX_DEPTH 8
#define BAD_VALUE "0.0"
#define SHOWN(token) MIN((token)->length, 48), (token)->text

enum due {
    DUE_KEY,
    DUE_EQUALS,
    DUE_VALUE,
    DUE_SEPARATOR,
};

/* The file itself, or an open bracket. */
struct level {
    struct token opener;
    char closer;
    unsigned count; /* of keys, or of a list's entries */
    struct token keys[MAX_KEYS];
};

struct checker {
    struct diagnostics *diagnostics;
    struct level levels[MAX_DEPTH];
    struct level *level;
    enum due due;
    bool after_string;
    unsigned values;

    char *out;
    size_t length, room;
    unsigned line;
    bool out_of_memory;
};

static void put(struct checker *checker, const char *text, size_t length)
{
    if (checker->out_of_memory)
        return;
    if (!checker->out || checker->length + length >= checker->room) {
        size_t room = 2 * (checker->length + length) + BUFSIZ;
        char *out = realloc(checker->out, room);

        if (!out) {
            checker->out_of_memory = true;
            return;
        }
        checker->out = out;
        checker->room = room;
    }
    *(char *)mempcpy(checker->out + checker->length, text, length) = '\0';
    checker->length += length;
}

static void put_text(struct checker *checker, const char *text)
{
    put(checker, text, strlen(text));
}

static bool is_mark(const struct token *token, const char *marks)
{
    return token->kind == TOKEN_MARK && strchr(marks, token->text[0]);
}

static bool is_word(const struct token *token, const char *word)
{
    return (size_t)token->length == strlen(word) &&
           strncasecmp(token->text, word, (size_t)token->length) == 0;
}

static bool is_key(const struct token *token)
{
    for (int i = 0; i < token->length; i++) {
        char c = token->text[i];

        if (!isascii(c) || !(isalpha(c) || (i > 0 && (isdigit(c) || c == '_' || c == '-'))))
            return false;
    }
    return token->kind == TOKEN_WORD && !is_word(token, "true") && !is_word(token, "false");
}

static bool is_list(const struct level *level)
{
    return level->closer == ')' || level->closer == ']';
}

/* The key whose value is being read. */
static const struct token *current_key(const struct checker *checker)
{
    const struct level *level = checker->level;

    while (is_list(level))
        level--;
    return &level->keys[level->count - 1];
}

static int expected(const struct checker *checker, const struct token *token, const char *what)
{
    const char *quote = token->kind == TOKEN_STRING ? "" : "\"";

    if (token->kind == TOKEN_END)
        return diagnose_error(checker->diagnostics, checker->line,
                              "syntax error: expected %s, but the file ends", what);
    return diagnose_error(checker->diagnostics, token->line,
                          "syntax error: expected %s, found %s%.*s%s", what, quote, SHOWN(token),
                          quote);
}

static int check_key(struct checker *checker, const struct token *token)
{
    struct level *level = checker->level;

    if (!is_key(token))
        return expected(checker, token, token->kind == TOKEN_STRING ? "an unquoted key" : "a key");
    if (level->count == MAX_KEYS)
        return diagnose_error(checker->diagnostics, token->line, "more than %d keys in one group",
                              MAX_KEYS);

    for (const struct token *key = level->keys; key < level->keys + level->count; key++) {
        char prefix[16];

        if (key->length != token->length ||
            memcmp(key->text, token->text, (size_t)key->length) != 0)
            continue;
        diagnose_error(checker->diagnostics, token->line, "duplicate key %.*s, first on line %u",
                       SHOWN(token), key->line);
        (void)snprintf(prefix, sizeof(prefix), "*%u*", level->count);
        put_text(checker, prefix);
        break;
    }
    level->keys[level->count++] = *token;
    put(checker, token->text, (size_t)token->length);
    checker->due = DUE_EQUALS;
    return 0;
}

/* Returns what is wrong with the word as a number, or NULL. */
static const char *parse_number(const struct token *token, long long *number)
{
    char text[64], *end;

    (void)snprintf(text, sizeof(text), "%.*s", token->length, token->text);

    const char *digits = text + (text[0] == '-' || text[0] == '+');
    bool is_hex = strncasecmp(digits, "0x", 2) == 0;

    errno = 0;
    *number = strtoll(text, &end, is_hex ? 16 : 10);
    if (errno == ERANGE)
        return "is out of range";
    if (end == text || (*end && strcmp(end, "L") != 0 && strcmp(end, "LL") != 0))
        return "is not a whole number, true or false; text needs \" quotes";
    if (digits[0] == '0' && isdigit((unsigned char)digits[1]))
        return "has a leading zero, which could mean octal; write it in decimal";
    return (size_t)token->length < sizeof(text) ? NULL : "is too long for a number";
}

static void check_word(struct checker *checker, const struct token *token)
{
    char text[32];
    long long number;

    if (is_word(token, "true") || is_word(token, "false")) {
        put(checker, token->text, (size_t)token->length);
        return;
    }

    const char *fault = parse_number(token, &number);
    if (fault)
        diagnose_error(checker->diagnostics, token->line, "%.*s: %.*s %s",
                       SHOWN(current_key(checker)), SHOWN(token), fault);
    (void)snprintf(text, sizeof(text), "%lldL", number);
    put_text(checker, fault ? BAD_VALUE : text);
}

static int open_level(struct checker *checker, const struct token *token)
{
    char opener = token->text[0];

    if (checker->level == &checker->levels[MAX_DEPTH - 1])
        return diagnose_error(checker->diagnostics, token->line, "brackets are nested too deeply");
    if (opener == '[')
        diagnose_error(checker->diagnostics, token->line,
                       "%.*s: no key takes [ ]; devices and rules are lists in ( )",
                       SHOWN(current_key(checker)));

    struct level *level = ++checker->level;
    level->opener = *token;
    level->closer = strchr("{}()[]", opener)[1];
    level->count = 0;
    put_text(checker, is_list(level) ? "(" : "{");
    checker->due = is_list(level) ? DUE_VALUE : DUE_KEY;
    return 0;
}

static int close_level(struct checker *checker, const struct token *token)
{
    const struct level *level = checker->level;

    if (level == checker->levels)
        return token->kind == TOKEN_END ? 0 : expected(checker, token, "a key");
    if (token->kind == TOKEN_END)
        return diagnose_error(checker->diagnostics, level->opener.line,
                              "syntax error: this \"%c\" is never closed", level->opener.text[0]);
    if (token->text[0] != level->closer)
        return diagnose_error(
            checker->diagnostics, token->line,
            "syntax error: expected \"%c\" for the \"%c\" on line %u, found \"%c\"", level->closer,
            level->opener.text[0], level->opener.line, token->text[0]);
    put_text(checker, is_list(level) ? ")" : "}");
    checker->level--;
    checker->due = DUE_SEPARATOR;
    return 0;
}

static int check_value(struct checker *checker, const struct token *token)
{
    struct level *level = checker->level;

    if (!is_list(level) && is_key(token) && token->line > current_key(checker)->line) {
        diagnose_error(checker->diagnostics, current_key(checker)->line, "%.*s has no value",
                       SHOWN(current_key(checker)));
        put_text(checker, BAD_VALUE ";");
        return check_key(checker, token);
    }
    if (token->kind != TOKEN_WORD && token->kind != TOKEN_STRING && !is_mark(token, "{(["))
        return expected(checker, token, "a value");
    if (++checker->values > CONFIG_MAX_VALUES)
        return diagnose_error(checker->diagnostics, token->line,
                              "the file holds more than %d values", CONFIG_MAX_VALUES);
    if (is_list(level) && ++level->count > CONFIG_MAX_ENTRIES)
        return diagnose_error(checker->diagnostics, token->line, "%.*s: more than %d entries",
                              SHOWN(current_key(checker)), CONFIG_MAX_ENTRIES);
    if (is_list(level) && level->count > 1)
        put_text(checker, ",");

    if (token->kind == TOKEN_MARK)
        return open_level(checker, token);
    if (token->kind == TOKEN_WORD)
        check_word(checker, token);
    else
        put(checker, token->text, (size_t)token->length);
    checker->due = DUE_SEPARATOR;
    return 0;
}

static int check_separator(struct checker *checker, const struct token *token)
{
    bool in_list = is_list(checker->level);

    if (token->kind == TOKEN_STRING && checker->after_string) { /* libconfig joins them */
        put(checker, token->text, (size_t)token->length);
        return 0;
    }
    checker->due = in_list ? DUE_VALUE : DUE_KEY;
    if (!in_list) {
        put_text(checker, ";");
        return is_mark(token, ";,") ? 0 : check_key(checker, token);
    }
    if (is_mark(token, ","))
        return 0;
    expected(checker, token, "\",\" or \")\" after an entry");
    if (is_mark(token, "{"))
        return check_value(checker, token);
    return is_mark(token, ";") ? 0 : -1;
}

static int check_token(struct checker *checker, const struct token *token)
{
    bool may_close =
        checker->due != DUE_EQUALS && (checker->due != DUE_VALUE || is_list(checker->level));

    if (may_close && (token->kind == TOKEN_END || is_mark(token, "})]")))
        return close_level(checker, token);
    if (checker->due == DUE_KEY)
        return check_key(checker, token);
    if (checker->due == DUE_VALUE)
        return check_value(checker, token);
    if (checker->due == DUE_SEPARATOR)
        return check_separator(checker, token);

    if (!is_mark(token, "=:")) {
        char what[80];

        (void)snprintf(what, sizeof(what), "\"=\" after %.*s", SHOWN(current_key(checker)));
        return expected(checker, token, what);
    }
    put_text(checker, "=");
    checker->due = DUE_VALUE;
    return 0;
}

static int check_all(struct checker *checker, struct scanner *scanner)
{
    struct token token;

    do {
        token = scanner_next(scanner, checker->due == DUE_VALUE);
        for (; token.kind != TOKEN_END && checker->line < token.line; checker->line++)
            put_text(checker, "\n");
        if (token.kind == TOKEN_FAULT || check_token(checker, &token) < 0)
            return -1;
        checker->after_string = token.kind == TOKEN_STRING;
    } while (token.kind != TOKEN_END);

    put_text(checker, "\n" PRECHECK_SENTINEL "=true;\n");
    return checker->out_of_memory ? diagnose_no_memory(checker->diagnostics) : 0;
}

char *precheck(const char *text, size_t size, struct diagnostics *diagnostics)
{
    struct checker checker = {.diagnostics = diagnostics, .line = 1};
    struct scanner scanner;

    checker.level = checker.levels;
    if (scanner_start(&scanner, text, size, diagnostics) == 0 && check_all(&checker, &scanner) == 0)
        return checker.out;
    free(checker.out);
    return NULL;
}
