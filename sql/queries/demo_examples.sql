-- The leader of the largest damage board, for the demo's curl lines.
SELECT world, opponent_id, difficulty, entity_id, fight_id
FROM (SELECT * FROM boards WHERE metric = 'damage' AND class = '' AND band = -1
      ORDER BY total DESC, world, opponent_id, difficulty LIMIT 1) AS board
JOIN leaderboard_entries ON board_id = board.id
ORDER BY sort_value, ended_at, fight_id, entity_id
LIMIT 1
