/* page.css and page.js, which the build embeds. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_ASSETS_H
#define IBTWIN_RUNNER_REPORT_PAGE_ASSETS_H

extern const char page_css[], page_js[];

#endif
