SELECT version, EXISTS (SELECT FROM function_sets WHERE digest = $1) AS is_installed
FROM schema_version;
