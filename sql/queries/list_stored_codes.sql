-- The codes of a database at the schema of 0.1.0. `terms` also has those of dropped months.
SELECT DISTINCT code
FROM (SELECT ARRAY[opponent_id, difficulty] FROM fights GROUP BY opponent_id, difficulty
      UNION ALL SELECT ARRAY[class, spec] FROM fighters GROUP BY class, spec
      UNION ALL SELECT ARRAY[code, detail] FROM terms
      UNION ALL SELECT ARRAY[code] FROM modes) stored (codes),
     unnest(codes) code
WHERE code IS NOT NULL
