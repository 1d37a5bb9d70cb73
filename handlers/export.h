// Writes the public data as one packet on each line, which `import` can read. It holds one page of
// fights at a time and no transaction, so it may run for hours beside the daemons. One thread.
#pragma once

#include <stdio.h>

#include "config/settings.h"
#include "handlers/response/record_schema.h"
#include "storage/postgres/database.h"

struct export_request {
    const char *world; // nullptr for all
    bool has_month;
    int64_t month;
    // Write a fight without its details if their object is missing or has another hash.
    bool skip_missing;
    FILE *output;
};

struct export_report {
    int64_t fights;
    int64_t with_details;
    int64_t lost_details;
    int64_t skipped_details;
};

// api.export_page_response.
extern const struct record_schema export_page_schema;

// Orders by world, start and id. After an error the output is incomplete.
bool export_fights(struct database *database, const struct settings *settings,
                   const struct export_request *request, struct export_report *report,
                   struct error *error);
