// The input of the migration that converts stored codes to NFC. PostgreSQL's normalize() does not
// work in a SQL_ASCII database, and must agree with text_append_code in any case.
#pragma once

#include "storage/postgres/database.h"

// Call it in the transaction of each migration, before the file at `migration_path` runs. For that
// one migration it sets chronicles.normalized_codes to a JSON object from old codes to new ones.
enum database_status normalized_codes_prepare(struct database *database,
                                              const char *migration_path);
