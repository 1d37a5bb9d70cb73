SELECT set_config('chronicles.normalized_codes', $1, true)
