#include "runner/report/plain_text.h"

#include <stdlib.h>

#include "model/base.h"
#include "tests/support/check.h"

static void only_printable_characters_pass(void)
{
    static const struct {
        const char *text, *printed;
        size_t width;
    } cases[] = {
        {"h0 HCA-1", "h0 HCA-1", 8},
        {"µs 节点 🙂", "µs 节点 🙂", 7},
        {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f", 15},
        {"\xc2\x9b", "\\xc2\\x9b", 8},           /* the one-character form of ESC [ */
        {"\xc0\x9b", "\\xc0\\x9b", 8},           /* ESC, overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80", 12}, /* a surrogate */
        {"caf\xe9", "caf\\xe9", 7},              /* Latin-1 */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *printed;
        size_t size;
        FILE *stream = open_memstream(&printed, &size);
        REQUIRE(stream);
        plain_text_print(stream, cases[i].text);
        fclose(stream);
        CHECK_TEXT(printed, cases[i].printed);
        CHECK_EQUAL(plain_text_width(cases[i].text), cases[i].width);
        free(printed);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(only_printable_characters_pass));
}
