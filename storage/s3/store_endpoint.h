// Validation of S3_ENDPOINT against S3_BUCKET.
#pragma once

#include "config/settings.h"

// Fails if the endpoint already names the bucket, since requests append the bucket to it. The
// error gives the S3_PREFIX under which objects stored with such an endpoint are found.
bool store_endpoint_validate(const struct settings *settings, struct error *error);
