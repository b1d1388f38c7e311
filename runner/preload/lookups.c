/* The C library would open sockets of its own, past every stand-in: to nscd and for DNS. */
#include <nss.h>

#include "runner/preload/descriptors.h"

/* A database that is configured here is not asked of nscd either. */
void lookups_use_files(void)
{
    static const char *const databases[] = {"passwd",   "group",    "initgroups", "hosts",
                                            "services", "networks", "protocols",  "netgroup"};
    for (size_t i = 0; i < sizeof databases / sizeof *databases; i++)
        __nss_configure_lookup(databases[i], "files");
}
