#include "runner/report/markup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "model/base.h"
#include "tests/support/check.h"

static void text_stays_text(void)
{
    static const struct {
        const char *text;
        size_t width;
        const char *written;
    } cases[] = {
        {"<b a='1' c=\"2\">&", 99, "&lt;b a=&#39;1&#39; c=&quot;2&quot;&gt;&amp;"},
        {"µs 节点", 5, "µs 节点"},
        {"a\x01\n", 99, "a\\x01\\x0a"},
        {"caf\xe9", 99, "caf\\xe9"},
        {"\xef\xbf\xbf", 99, "\\xef\\xbf\\xbf"}, /* U+FFFF, which XML forbids */
        {"节点节点", 3, "节点…"},
        {"a<b<c", 3, "a&lt;…"},
        {"ab\x01", 5, "ab…"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *written;
        size_t size;
        FILE *stream = open_memstream(&written, &size);
        REQUIRE(stream);
        markup_clipped(stream, cases[i].text, cases[i].width);
        fclose(stream);
        CHECK_TEXT(written, cases[i].written);
        free(written);
    }
}

static void a_format_is_markup_and_its_strings_are_text(void)
{
    char *written;
    size_t size;
    FILE *stream = open_memstream(&written, &size);
    REQUIRE(stream);
    markup_format(stream, "<b>%s</b>%.3s %.*s %u %zu %" PRIu64 " %.1f %g%%", "<%s>", "abcd", 2,
                  "&&", 1U, (size_t)2, UINT64_C(1) << 40, 0.26, 1.5);
    fclose(stream);
    CHECK_TEXT(written, "<b>&lt;%s&gt;</b>ab… &amp;&amp; 1 2 1099511627776 0.3 1.5%");
    free(written);
}

int main(void)
{
    return RUN_TESTS(TEST(text_stays_text), TEST(a_format_is_markup_and_its_strings_are_text));
}
