// The index, the OpenAPI document and the health checks.
#include "base/embedded.h"
#include "base/json_writer.h"
#include "handlers/resources.h"
#include "handlers/response/respond.h"
#include "storage/postgres/schema.h"

static void write_route(struct buffer *json, const struct route *route) {
    write_open(json, '{');
    write_key(json, "path");
    write_text(json, route->path);
    write_key(json, "parameters");
    write_open(json, '[');
    for (enum parameter parameter = 0; parameter < PARAMETER_COUNT; parameter++) {
        if (route->query_parameters & PARAMETER_BIT(parameter)) {
            write_text(json, parameter_rules[parameter].name);
        }
    }
    write_close(json, ']');
    write_close(json, '}');
}

void handle_index(const struct request *, struct database *, struct response *response) {
    struct buffer *json = &response->body;
    buffer_append_text(json,
                       "{\"name\":\"Chronicles\",\"version\":\"" CHRONICLES_VERSION "\",\"links\":{"
                       "\"worlds\":\"v1/worlds\","
                       "\"find_a_hero\":\"v1/worlds/{world}/heroes?name={start_of_name}\","
                       "\"ranks_of_a_hero\":\"v1/worlds/{world}/heroes/{hero}\","
                       "\"openapi\":\"v1/openapi.json\"},\"routes\":[");
    for (const struct route *route = routes; route->path; route++) {
        write_route(json, route);
    }
    buffer_append_text(json, "]}");
}

void handle_openapi(const struct request *, struct database *, struct response *response) {
    const struct embedded_file *document = embedded_find("handlers/openapi.json");
    buffer_append(&response->body, document->data, document->length);
}

void handle_liveness(const struct request *, struct database *, struct response *response) {
    buffer_append_text(&response->body, "{\"status\":\"ok\"}");
    response->ttl = TTL_NONE;
}

// The schema check also reports a process as not ready once `migrate` has removed its functions.
void handle_readiness(const struct request *request, struct database *database,
                      struct response *response) {
    enum database_status status = schema_check(database);
    if (status == DATABASE_OK) {
        handle_liveness(request, database, response);
    } else if (status == DATABASE_QUERY_ERROR) {
        response_set_problem(response, 503, "the database's schema is not this program's");
    } else {
        respond_with_database_error(database, status, response);
    }
}
