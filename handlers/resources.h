// Declares the handlers and the response schemas that routes.def names.
#pragma once

#include "handlers/routes.h"

#define DECLARE_RESPONSE_SCHEMA(function, schema, ...) extern const struct record_schema schema;
#define ROUTE(path, kind, handle, ...)                                                             \
    handler handle;                                                                                \
    __VA_OPT__(DECLARE_RESPONSE_SCHEMA(__VA_ARGS__))
#include "handlers/routes.def"
