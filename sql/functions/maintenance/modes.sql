-- The kind of an existing mode cannot change, because its fights have been rated as that kind.
CREATE FUNCTION maintenance.add_mode(p_code text, p_kind text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    existing_kind text;
BEGIN
    INSERT INTO modes VALUES (p_code, p_kind) ON CONFLICT DO NOTHING;
    existing_kind := (SELECT kind FROM modes WHERE code = p_code);
    IF existing_kind <> p_kind THEN
        RAISE 'the mode "%" exists already, as %', p_code, existing_kind;
    END IF;
END $$;
