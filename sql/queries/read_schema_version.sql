-- For a schema that has no function_sets yet.
SELECT version, false AS is_installed FROM schema_version;
