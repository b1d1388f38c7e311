#include "runner/report/page/html.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/text_stream.h"
#include "runner/report/page/assets.h"

struct html html_begin(FILE *stream, const char *title, const char *description)
{
    markup_format(stream,
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                  "<title>ibtwin: %s%s%.80s</title>\n",
                  title, *description ? " · " : "", description);
    fprintf(stream, "<style>\n%s</style>\n</head>\n<body>\n<main>\n", page_css);
    return (struct html){.stream = stream};
}

bool html_end(struct html *html)
{
    fprintf(html->stream, "</main>\n<script>\n%s</script>\n</body>\n</html>\n", page_js);
    bool is_whole = !html->arena.failed;
    arena_free(&html->arena);
    return is_whole;
}

void html_begin_section(struct html *html, const char *id, const char *heading)
{
    markup_format(html->stream, "<section id=\"%s\">\n<h2>%s</h2>\n", id, heading);
}

void html_end_section(struct html *html)
{
    fputs("</section>\n", html->stream);
}

void html_begin_table(struct html *html, const char *headings)
{
    fputs("<div class=\"table\"><table>\n<thead><tr>", html->stream);
    while (*headings) {
        bool is_figure = *headings == '>';
        headings += is_figure;
        size_t length = strcspn(headings, "|");
        fprintf(html->stream, "<th%s>%.*s</th>", is_figure ? " class=\"n\"" : "", (int)length,
                headings);
        headings += length + (headings[length] != '\0');
    }
    fputs("</tr></thead>\n<tbody>\n", html->stream);
}

void html_end_table(struct html *html)
{
    fputs("</tbody></table></div>\n", html->stream);
}

void html_figure_cell(struct html *html, const char *text)
{
    markup_format(html->stream, "<td class=\"n\">%s</td>", text);
}

void html_count_cell(struct html *html, uint64_t count)
{
    fprintf(html->stream, "<td class=\"n\">%" PRIu64 "</td>", count);
}

void html_share_cell(struct html *html, double share)
{
    markup_format(
        html->stream,
        "<td class=\"n\">%s <span class=\"bar\"><i style=\"width:%.0f%%\"></i></span></td>",
        percent_text(share).text, 100 * fmin(share, 1));
}

void html_quote(struct html *html, const char *before, void (*print)(FILE *, const void *),
                const void *subject, const char *after)
{
    struct text_stream memory;
    if (text_stream_open(&memory))
        print(memory.file, subject);
    char *text = text_stream_close(&memory);
    if (!text) {
        html->arena.failed = true;
    } else if (*text) {
        fputs(before, html->stream);
        for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
            *end = '\0';
            markup_text(html->stream, line);
            fputs(end[1] ? "\n" : "", html->stream);
        }
        fputs(after, html->stream);
    }
    free(text);
}

struct figure_text percent_text(double share)
{
    struct figure_text result = {"<0.01%"};
    if (share == 0 || share >= 1e-4)
        snprintf(result.text, sizeof result.text, share < 0.1 ? "%.2g%%" : "%.0f%%", 100 * share);
    return result;
}
