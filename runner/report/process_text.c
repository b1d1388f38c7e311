#include "runner/report/process_text.h"

#include <string.h>

#include "runner/report/plain_text.h"

struct outcome_text process_outcome_text(const struct process_result *process)
{
    static const char *const others[] = {[PROCESS_NOT_STARTED] = "never started",
                                         [PROCESS_RUNNING] = "had not ended",
                                         [PROCESS_HOST_KILLED] = "was killed with its host"};
    struct outcome_text words;
    if (process->outcome == PROCESS_EXITED)
        snprintf(words.text, sizeof words.text, "exited with status %d", process->status);
    else if (process->outcome == PROCESS_SIGNALLED)
        snprintf(words.text, sizeof words.text, "was ended by %s", process->signal);
    else
        snprintf(words.text, sizeof words.text, "%s", others[process->outcome]);
    return words;
}

void process_print_line(FILE *stream, const char *host, const char *bytes, size_t count)
{
    if (host) {
        plain_text_print(stream, host);
        fputs(count ? "| " : "|", stream);
    }
    for (size_t at = 0; at < count;) {
        char character[sizeof "\U00010000"] = "";
        memcpy(character, bytes + at, min_u64(count - at, sizeof character - 1));
        /* Tabs stay, since tables are made of them and they can hide nothing. */
        size_t length = *character == '\t' ? 1 : plain_text_printable_bytes(character);
        if (length)
            fwrite(character, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", (uint8_t)*character);
        at += length ? length : 1;
    }
    fputc('\n', stream);
}

void process_print_tail(FILE *stream, const char *host, const struct process_result *process)
{
    for (size_t i = 0; i < COUNT_OF(process->tails); i++) {
        const struct output_tail *tail = &process->tails[i];
        if (tail->is_cut)
            process_print_line(stream, host, "[...]", strlen("[...]"));
        for (const char *at = tail->bytes, *end = at + tail->count; at < end;) {
            const char *newline = memchr(at, '\n', (size_t)(end - at));
            /* The first line of a tail that was cut is not whole. */
            if (!tail->is_cut || at > tail->bytes || !newline || newline + 1 == end)
                process_print_line(stream, host, at, (size_t)((newline ? newline : end) - at));
            at = newline ? newline + 1 : end;
        }
    }
}
