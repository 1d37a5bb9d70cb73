// Reads the rows of sql/functions/store/ that describe an object.
#pragma once

#include "storage/postgres/database.h"
#include "storage/s3/details.h"

// Reads the columns of store.uploaded_objects. Returns false if `hash` is null.
bool object_rows_read_identity(const struct result *rows, size_t row,
                               struct details_identity *identity);
