#include "storage/s3/store_endpoint.h"

#include <curl/curl.h>
#include <fnmatch.h>

#include "base/memory.h"

// What follows "BUCKET." in a virtual-hosted-style host. A host such as minio.example.com may
// start with the bucket's name by coincidence, so the first label alone proves nothing.
static const char *const service_host_patterns[] = {
    "s3[.-]*",
    "*.r2.cloudflarestorage.com",
    "*.digitaloceanspaces.com",
    "storage.googleapis.com",
    "storage.yandexcloud.net",
};

// Returns what follows `bucket` and `separator` at the start of `text`, or nullptr.
static const char *skip_bucket(const char *text, const char *bucket, char separator) {
    size_t length = strlen(bucket);
    if (strncmp(text, bucket, length) != 0 || (text[length] && text[length] != separator)) {
        return nullptr;
    }
    return text + length + (text[length] != '\0');
}

static bool is_bucket_host(const char *host, const char *bucket) {
    const char *service_host = skip_bucket(host, bucket, '.');
    for (size_t i = 0; service_host && i < COUNT_OF(service_host_patterns); i++) {
        if (fnmatch(service_host_patterns[i], service_host, 0) == 0) {
            return true;
        }
    }
    return false;
}

static bool validate_parts(const struct settings *settings, const char *host, const char *path,
                           struct error *error) {
    const char *bucket = settings->s3_bucket;
    path += strspn(path, "/");
    bool is_in_host = is_bucket_host(host, bucket);
    const char *key_prefix = is_in_host ? path : skip_bucket(path, bucket, '/');
    if (!key_prefix) {
        return true;
    }
    return set_error(
        error,
        "S3_ENDPOINT already names the bucket \"%s\" in its %s, so objects would be stored "
        "under %s/%s/. Remove the bucket from S3_ENDPOINT. If details were already "
        "uploaded with this endpoint, also set S3_PREFIX=%s%s%s/%s to keep reading them",
        bucket, is_in_host ? "host" : "path", bucket, bucket, key_prefix,
        *key_prefix && key_prefix[strlen(key_prefix) - 1] != '/' ? "/" : "", bucket,
        settings->s3_prefix ? settings->s3_prefix : "");
}

bool store_endpoint_validate(const struct settings *settings, struct error *error) {
    if (!settings->s3_endpoint) {
        return true;
    }
    CURLU *url = abort_if_null(curl_url());
    char *host = nullptr;
    char *path = nullptr;
    bool is_parsed = curl_url_set(url, CURLUPART_URL, settings->s3_endpoint, 0) == CURLUE_OK &&
                     curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                     curl_url_get(url, CURLUPART_PATH, &path, CURLU_URLDECODE) == CURLUE_OK;
    bool is_valid = is_parsed ? validate_parts(settings, host, path, error)
                              : set_error(error, "S3_ENDPOINT is not a valid URL");
    curl_free(host);
    curl_free(path);
    curl_url_cleanup(url);
    return is_valid;
}
