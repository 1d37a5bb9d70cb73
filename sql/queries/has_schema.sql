SELECT to_regclass('schema_version') IS NOT NULL AS has_schema_version,
       to_regclass('function_sets') IS NOT NULL AS has_function_sets;
