// Builds a response from one call of the route's SQL function, which returns a record of the
// route's response schema.
#pragma once

#include "handlers/resources.h"
#include "handlers/response/serializer.h"

// resources.h declares respond_from_function(), the default handler.

// Like respond_from_function(), but leaves the JSON object open. Returns a result whose only value
// is the record, for the caller to free. Returns nullptr if the response is a problem.
struct result *begin_response_from_function(const struct request *request,
                                            struct database *database, struct response *response);

// Sets a 500 or a 503 for a `status` other than DATABASE_OK.
void respond_with_database_error(struct database *database, enum database_status status,
                                 struct response *response);

extern const struct record_schema problem_schema;
